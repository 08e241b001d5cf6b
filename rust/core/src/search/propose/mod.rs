//! Where candidate terms come from: a forest at the start, and then each round's [`Proposer`]s.

mod conditional;
pub mod forest;
pub(super) mod knots;
mod lines;
pub mod pairs;
pub(super) mod resting;
mod rule_edits;
mod scan;
pub mod split;

pub(super) use conditional::ConditionalSlopes;
pub(super) use lines::{Lines, StraightLines};
use resting::Resting;
pub(super) use rule_edits::RuleEdits;

use super::candidate::{Candidate, Factory};
use super::projection::Projection;
use super::support::Barred;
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
    /// What lacked support in earlier rounds.
    pub barred: &'a Barred,
    /// The threads.
    pub workers: Workers<'a>,
}

/// A source of candidates. The search judges them all by one objective.
pub(super) trait Proposer: Sync {
    /// The most promising neighbours of the members.
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>>;

    /// Whether its candidates are rules, which can carry a scorecard's points.
    fn makes_rules(&self) -> bool;
}
