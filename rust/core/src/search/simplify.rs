//! Puts one slope in the place of all the terms that imitate it, which no single move can do: the
//! first would only add to the penalty.

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::quadratic::Quadratic;
use super::state::State;
use super::stepwise::Stepwise;
use crate::Result;

/// A slope, and the columns whose own terms it might replace.
type Replacement = (Candidate, Vec<usize>);

impl<'a> LocalSearch<'a> {
    /// Tries a logarithm for each column that has a curve, or steps beside a line.
    pub fn with_logarithms(&self, state: State<'a>) -> Result<State<'a>> {
        let slopes = state.members.iter().filter_map(Candidate::lone_slope);
        let mut columns: Vec<usize> =
            slopes.filter(|slope| !slope.clip.is_log()).map(|slope| slope.column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns.retain(|&it| self.factory.demands[it].may_log && has_several(&state, &[it]));
        let logarithm = |column: usize| Some((self.factory.logarithm(column)?, vec![column]));
        self.with_replacements(columns.into_iter().filter_map(logarithm).collect(), state)
    }

    /// Tries each derived column's line and logarithm for the own terms of its two operands.
    pub fn with_derived_slopes(&self, state: State<'a>) -> Result<State<'a>> {
        let mut replacements = Vec::new();
        for (column, discovery) in self.factory.sample.derived() {
            if has_several(&state, &discovery.columns) {
                let slopes = [self.factory.line(column), self.factory.logarithm(column)];
                let slopes = slopes.into_iter().flatten();
                replacements.extend(slopes.map(|slope| (slope, discovery.columns.to_vec())));
            }
        }
        self.with_replacements(replacements, state)
    }

    /// Makes those replacements that lower the objective. The quadratic model puts them in order,
    /// and spares the exact fit of any that it finds hopeless.
    fn with_replacements(
        &self,
        mut replacements: Vec<Replacement>,
        state: State<'a>,
    ) -> Result<State<'a>> {
        replacements.retain(|(slope, _)| !self.barred.holds(slope));
        if replacements.is_empty() {
            return Ok(state);
        }
        let (target, mut state) = self.refreshed(state)?;
        let State { members, fit, shrinkage, .. } = &state;
        let quadratic = Quadratic::new(&target, members, fit, *shrinkage, self.workers)?;
        let pool: Vec<&Candidate> =
            members.iter().chain(replacements.iter().map(|(slope, _)| slope)).collect();
        let mut stepwise =
            Stepwise::new(&pool, members.len(), &quadratic, self.factory, self.workers)?;
        let mut hopeful: Vec<(f64, &Replacement)> = Vec::new();
        for (at, replacement) in replacements.iter().enumerate() {
            let leaving: Vec<usize> =
                (0..members.len()).filter(|&it| is_own(&members[it], &replacement.1)).collect();
            let freed: f64 = leaving.iter().map(|&member| state.cost(member)).sum();
            let lost = stepwise.loss_in_exchange(&leaving, members.len() + at)?;
            if lost < freed {
                hopeful.push((lost - freed, replacement));
            }
        }
        hopeful.sort_by(|a, b| a.0.total_cmp(&b.0));

        for (_, (slope, columns)) in hopeful {
            let mut members = state.members.clone();
            members.retain(|term| !is_own(term, columns));
            let clashes = members.iter().any(|member| self.factory.clash(member, slope));
            if has_several(&state, columns) && !clashes {
                members.push(slope.clone());
                let trial = self.fit(&target, members, None, state.shrinkage)?;
                if trial.objective() < state.objective() {
                    state = trial;
                }
            }
        }
        Ok(state)
    }
}

/// Whether a term may leave, and reads just one of some columns.
fn is_own(term: &Candidate, columns: &[usize]) -> bool {
    !term.required && term.reads_one_of(columns)
}

fn has_several(state: &State, columns: &[usize]) -> bool {
    state.members.iter().filter(|term| is_own(term, columns)).count() > 1
}
