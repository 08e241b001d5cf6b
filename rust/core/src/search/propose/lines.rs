//! Proposes linear terms.

use super::knots::Knots;
use super::resting::Resting;
use super::{Proposer, Round};
use crate::Result;
use crate::search::candidate::{Candidate, Factory, Shape};
use crate::search::local_search::NEGLIGIBLE;
use crate::workers::Workers;

/// Offers each column's best linear term, where that is promising and not the present one.
pub struct Lines(Vec<Knots>);

impl Lines {
    /// For the columns of some linear terms, but for those that are required as they are.
    pub fn new(lines: &[Candidate], factory: &Factory, workers: Workers) -> Result<Self> {
        let knots = |term: &Candidate| {
            Knots::new(term.linear_column().filter(|_| !term.required)?, factory)
        };
        let knots = workers.for_work(lines.len() * factory.sample.rows() * 16).map(lines, knots)?;
        Ok(Self(knots.into_iter().flatten().collect()))
    }
}

impl Proposer for Lines {
    fn propose(&self, round: &Round, resting: &mut Resting) -> Result<Vec<Candidate>> {
        let Round { members, projection, factory, workers, .. } = *round;
        let (sample, hopeful) = (factory.sample, resting.hopeful(&None));
        let work = self.0.len() * sample.rows() * projection.stride;
        let lines = workers.for_work(work).map(&self.0, |knots| {
            let member = members.iter().position(|term| term.linear_column() == Some(knots.column));
            if member.is_none() && hopeful.is_some_and(|it| !it.contains(&knots.column)) {
                return None;
            }
            let (gain, bounds) = sample.isa.vectorize(
                #[inline(always)]
                || knots.best_bounds(projection, factory, member),
            )?;
            let least = if member.is_some() { NEGLIGIBLE } else { 0.0 };
            (gain > least as f32).then(|| factory.linear(knots.column, Some(bounds)))?
        })?;
        let lines: Vec<Candidate> = lines.into_iter().flatten().collect();
        let columns = lines.iter().chain(members).filter_map(Candidate::linear_column);
        resting.note(None, columns.collect());
        Ok(lines)
    }

    fn makes_rules(&self) -> bool {
        false
    }

    fn takes_back(&mut self, term: &Candidate) -> bool {
        let Shape::Linear(column, clip) = term.shape else { return false };
        let knots = self.0.iter_mut().find(|knots| knots.column == column);
        knots.map(|knots| knots.retreat(clip.bounds)).is_some()
    }
}
