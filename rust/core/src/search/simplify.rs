//! Puts one slope in the place of all the terms that imitate it, which no single move can do: the
//! first would only add to the penalty.

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::state::State;
use crate::Result;
use crate::glm::Target;

impl<'a> LocalSearch<'a> {
    /// Tries a logarithm for each column that has a curve, or steps beside a line.
    pub fn with_logarithms(&self, target: &Target, mut state: State<'a>) -> Result<State<'a>> {
        let slopes = state.members.iter().filter_map(Candidate::lone_slope);
        let mut columns: Vec<usize> =
            slopes.filter(|slope| !slope.clip.is_log()).map(|it| it.column).collect();
        columns.sort_unstable();
        columns.dedup();
        for column in columns.into_iter().filter(|&it| self.factory.demands[it].may_log) {
            let logarithm = || self.factory.logarithm(column);
            state = self.with_replaced(target, &[column], logarithm, state)?;
        }
        Ok(state)
    }

    /// Tries each derived column's slope for the own terms of its two operands.
    pub fn with_derived_slopes(&self, target: &Target, mut state: State<'a>) -> Result<State<'a>> {
        for (column, discovery) in self.factory.sample.derived() {
            let (operands, factory) = (&discovery.columns, self.factory);
            let line =
                self.with_replaced(target, operands, || factory.line(column), state.clone())?;
            let log = self.with_replaced(target, operands, || factory.logarithm(column), state)?;
            state = if log.objective() < line.objective() { log } else { line };
        }
        Ok(state)
    }

    /// The state with a slope for the own terms of some columns, if they are several and that
    /// lowers the objective.
    fn with_replaced(
        &self,
        target: &Target,
        columns: &[usize],
        slope: impl FnOnce() -> Option<Candidate>,
        state: State<'a>,
    ) -> Result<State<'a>> {
        let mut members = state.members.clone();
        members.retain(|term| term.required || !term.reads_one_of(columns));
        let is_new = |slope: &Candidate| {
            !self.barred.holds(slope) && !members.iter().any(|it| self.factory.clash(it, slope))
        };
        let are_several = members.len() + 1 < state.members.len();
        let Some(slope) = are_several.then(slope).flatten().filter(is_new) else {
            return Ok(state);
        };
        members.push(slope);
        let trial = self.fit(target, members, None, state.shrinkage)?;
        Ok(if trial.objective() < state.objective() { trial } else { state })
    }
}
