//! Bars the terms that a few rows made, or a corner of the table where the noise is large.
//!
//! The objective takes the noise to be the same everywhere. So each member must also pay for its
//! search under the noise that its own rows show.

use super::candidate::Candidate;
use super::local_search::LocalSearch;
use super::slope::Slope;
use super::state::State;
use crate::Result;
use crate::glm::{Feature, Target, sandwiches};

/// The terms that lacked support, and may not come back.
#[derive(Default)]
pub struct Barred {
    keys: Vec<u64>,
    /// Those that were their column's only slope. They reached too far, into too few rows.
    pub overreached: Vec<Slope>,
}

impl Barred {
    /// Whether a term is one of them.
    pub fn holds(&self, term: &Candidate) -> bool {
        self.keys.contains(&term.key)
    }

    fn add(&mut self, term: &Candidate, others: &[Candidate]) {
        self.keys.push(term.key);
        let is_only = |slope: &&Slope| {
            others.iter().filter_map(Candidate::lone_slope).all(|it| it.column != slope.column)
        };
        // An incumbent's bounds need not be among today's knots.
        self.overreached
            .extend(term.lone_slope().filter(|it| !term.is_incumbent && is_only(it)).cloned());
    }
}

impl<'a> LocalSearch<'a> {
    /// Drops and bars the members that lack support, the worst first.
    pub fn without_unsupported(
        &mut self,
        target: &Target,
        mut state: State<'a>,
    ) -> Result<State<'a>> {
        while let Some(worst) = self.least_supported(target, &state)? {
            let (guess, term) = (state.guess().without(worst), state.members.remove(worst));
            self.barred.add(&term, &state.members);
            state = self.fit(target, state.members, Some(guess), state.shrinkage)?;
        }
        Ok(state)
    }

    /// The member that falls furthest short of the evidence that it needs, if any does.
    fn least_supported(&self, target: &Target, state: &State) -> Result<Option<usize>> {
        let State { members, fit, shrinkage, .. } = state;
        let tuning = self.factory.tuning;
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let ridges: Vec<f64> = members.iter().map(|term| term.ridge(shrinkage)).collect();
        let outputs =
            sandwiches(target, (&features, &ridges), fit, shrinkage.dispersion, self.workers)?;
        let shortfall = |(at, term): (usize, &Candidate)| {
            let shown: f64 = outputs.iter().map(|it| it[at].gain(tuning.prior_rows)).sum();
            let needed = term.penalty.search;
            (!term.required && shown < needed).then_some((shown / needed, at))
        };
        let short = members.iter().enumerate().filter_map(shortfall);
        Ok(short.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at))
    }
}
