//! Merges two of a column's own rules into one, which no single move of the search can do.

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::rule::{Bins, Rule, Test};
use super::state::State;
use crate::glm::{Feature, Target};
use crate::{Result, bits};

/// Weights whose sizes differ by more than this factor are not worth a trial fit.
const LIKE_WEIGHTS: f64 = 1.6;
/// Nor are those whose tie would cost about this many times the penalty that it frees.
const LEEWAY: f64 = 2.0;

impl<'a> LocalSearch<'a> {
    /// Makes a step up and back down into a range, and two sets of one weight into one set.
    pub fn merged(&self, target: &Target, mut state: State<'a>) -> Result<State<'a>> {
        'again: loop {
            let covariances = state.covariances(self.workers.isa)?;
            for (first, second) in
                (0..state.members.len()).flat_map(|a| (0..a).map(move |b| (b, a)))
            {
                let Some(term) = self.either(&state, first, second) else { continue };
                let (one, other) = (&state.members[first], &state.members[second]);
                let is_new = state.members.iter().all(|member| member.key != term.key);
                let freed = one.penalty + other.penalty - f64::from(is_new) * term.penalty;
                let worth = (freed + state.shrinkage.separation_penalty).max(1.0);
                // Where one rule lies within the other, their weights must cancel; if not, be equal.
                let factor = if Self::are_nested(one, other) { 1.0 } else { -1.0 };
                let cost = state.cost_of_tying(&covariances, (first, factor, second));
                if cost > LEEWAY * worth * state.shrinkage.dispersion {
                    continue;
                }
                let mut members = state.members.clone();
                members.remove(second);
                members.remove(first);
                if is_new {
                    if members.iter().any(|member| self.factory.clash(member, &term)) {
                        continue;
                    }
                    members.push(term);
                }
                let trial = self.fit(target, members, None, state.shrinkage)?;
                if trial.objective() < state.objective() {
                    state = trial;
                    continue 'again;
                }
            }
            return Ok(state);
        }
    }

    fn are_nested(one: &Candidate, other: &Candidate) -> bool {
        let (Feature::Bits(a), Feature::Bits(b)) = (&*one.feature, &*other.feature) else {
            return false;
        };
        bits::is_subset(a, b) || bits::is_subset(b, a)
    }

    /// The rule for the rows on which two members differ, if they are such a pair.
    fn either(&self, state: &State, first: usize, second: usize) -> Option<Candidate> {
        let (one, other) = (&state.members[first], &state.members[second]);
        let (&[a], &[b]) = (one.own_rule()?.tests(), other.own_rule()?.tests()) else {
            return None;
        };
        let size = |at: usize| {
            let weights = state.fit.coefficients[at..].iter().step_by(state.members.len());
            weights.map(|weight| weight * weight).sum::<f64>().sqrt()
        };
        let are_alike = (1.0 / LIKE_WEIGHTS..LIKE_WEIGHTS).contains(&(size(first) / size(second)));
        if a.column != b.column || !are_alike {
            return None;
        }
        let (column, binned) = (a.column, &self.factory.sample.binned[a.column]);
        let upward =
            |test: Test| if let Bins::AtMost(_) = test.bins { test.opposite(binned) } else { test };
        let (a, b) = (upward(a), upward(b));
        let test = |bins| Test { column, bins, missing: a.missing != b.missing };
        let rule = match (a.bins, b.bins) {
            (Bins::Among(a), Bins::Among(b)) => Rule::default().and(test(Bins::Among(a ^ b))),
            (Bins::Above(a @ 1..), Bins::Above(b @ 1..)) if self.max_conditions > 1 => {
                Rule::default().and(test(Bins::Above(a.min(b)))).and(test(Bins::AtMost(a.max(b))))
            }
            _ => return None,
        };
        let term = self.factory.rule(rule)?;
        // The two have paid for the search that found them, and are a line more to read.
        let paid = one.penalty + other.penalty - self.factory.tuning.rule;
        Some(Candidate { penalty: term.penalty.min(paid), ..term })
    }
}
