//! Merges two of a column's own rules into one, which no single move of the search can do.

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::rule::{Bins, Rule, Test};
use super::state::State;
use crate::glm::{Feature, Target};
use crate::{Result, bits};

impl<'a> LocalSearch<'a> {
    /// Makes a step up and back down into a range, and two sets of one weight into one set,
    /// wherever that lowers the objective.
    pub fn merged(&self, target: &Target, mut state: State<'a>) -> Result<State<'a>> {
        while let Some(better) = self.first_merge(target, &state)? {
            state = better;
        }
        Ok(state)
    }

    fn first_merge(&self, target: &Target, state: &State<'a>) -> Result<Option<State<'a>>> {
        let covariances = state.covariances(self.workers.isa)?;
        for (first, second) in (0..state.members.len()).flat_map(|a| (0..a).map(move |b| (b, a))) {
            let (one, other) = (&state.members[first], &state.members[second]);
            let Some(rule) = self.either(one, other) else { continue };
            // Where one rule lies within the other, their weights must cancel; if not, be equal.
            let factor = if are_nested(one, other) { 1.0 } else { -1.0 };
            let loss = state.cost_of_tying(&covariances, (first, factor, second));
            if loss > state.cost(first) + state.cost(second) {
                continue;
            }
            let Some(term) = self.factory.rule(rule) else { continue };
            let mut members = state.members.clone();
            members.remove(second);
            members.remove(first);
            if members.iter().all(|member| member.key != term.key) {
                if members.iter().any(|member| self.factory.clash(member, &term)) {
                    continue;
                }
                members.push(term);
            }
            let trial = self.fit(target, members, None, state.shrinkage)?;
            if trial.objective() < state.objective() {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }

    /// The rule for the rows on which two terms differ, if each is one condition on one column.
    fn either(&self, one: &Candidate, other: &Candidate) -> Option<Rule> {
        let (&[a], &[b]) = (one.own_rule()?.tests(), other.own_rule()?.tests()) else {
            return None;
        };
        let column = Some(a.column).filter(|&column| column == b.column)?;
        let binned = &self.factory.sample.binned[column];
        let upward =
            |test: Test| if let Bins::AtMost(_) = test.bins { test.opposite(binned) } else { test };
        let (a, b) = (upward(a), upward(b));
        let test = |bins| Test { column, bins, missing: a.missing != b.missing };
        match (a.bins, b.bins) {
            (Bins::Among(a), Bins::Among(b)) => Some(Rule::default().and(test(Bins::Among(a ^ b)))),
            (Bins::Above(a @ 1..), Bins::Above(b @ 1..)) if self.allows_ranges => Some(
                Rule::default().and(test(Bins::Above(a.min(b)))).and(test(Bins::AtMost(a.max(b)))),
            ),
            _ => None,
        }
    }
}

fn are_nested(one: &Candidate, other: &Candidate) -> bool {
    let (Feature::Bits(a), Feature::Bits(b)) = (&*one.feature, &*other.feature) else {
        return false;
    };
    bits::is_subset(a, b) || bits::is_subset(b, a)
}
