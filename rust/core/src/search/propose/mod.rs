//! Where candidate terms come from: a forest at the start, and then each round's [`Proposer`]s.

pub mod forest;
pub(super) mod knots;
mod lines;
pub mod pairs;
pub(super) mod resting;
mod rule_edits;
pub mod split;

pub(super) use lines::Lines;
use resting::Resting;
pub(super) use rule_edits::RuleEdits;

use super::candidate::{Candidate, Factory};
use super::projection::Projection;
use crate::Result;
use crate::workers::Workers;

/// The model that a proposer is to improve.
pub(super) struct Round<'a> {
    /// Its terms, the intercept first.
    pub members: &'a [Candidate],
    /// What scores a candidate against them.
    pub projection: &'a Projection,
    /// Makes the candidates.
    pub factory: &'a Factory<'a>,
    /// The most members.
    pub budget: usize,
    /// The threads.
    pub workers: Workers<'a>,
}

/// A source of candidates. The search judges them all by one objective.
pub(super) trait Proposer: Sync {
    /// The most promising neighbours of the members.
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>>;

    /// Whether its candidates are rules, which can carry a scorecard's points.
    fn makes_rules(&self) -> bool;

    /// Told of a member that lacked support, says whether it will offer a safer form of that term.
    /// A term that no proposer takes back is barred.
    fn takes_back(&mut self, _term: &Candidate) -> bool {
        false
    }
}
