//! Looks in the residuals of all the rows for what a sample held too few rows to show.

use super::candidate::{Candidate, Shape};
use super::local_search::LocalSearch;
use super::propose::forest;
use super::propose::split::best_splits;
use super::rule::Rule;
use super::sample::Sample;
use super::{Found, Search};
use crate::glm::{Design, Feature, LINEAR_SPREAD, Target};
use crate::tuning::Tuning;
use crate::workers::Workers;
use crate::{Column, Result};

/// Trees on the residuals, for the rare rules that need several conditions.
const TREES: f64 = 2.0;

impl Search {
    /// Lets rules enter, or take the place of some of the `chosen`, on the evidence of all rows.
    /// Each of those comes with the candidate that it was on the sample.
    pub(super) fn rescan(
        &self,
        columns: &[Column],
        target: Target,
        chosen: Vec<(Found, &Candidate)>,
        workers: Workers,
    ) -> Result<Vec<Found>> {
        let sample = Sample::new(columns, &self.kinds, target, (usize::MAX, self.seed), workers)?;
        let factory = self.factory(&sample, workers)?;
        let (found, sampled): (Vec<Found>, Vec<_>) = chosen.into_iter().unzip();
        let terms: Vec<_> = found.iter().map(|(term, _)| term.clone()).collect();
        let features = Design::new(&terms, columns, &sample.target, workers)?.features;
        let mut members = vec![factory.intercept()];
        for (at, (mut feature, old)) in features.into_iter().skip(1).zip(sampled).enumerate() {
            if let Feature::Dense(values) = &mut feature {
                values.iter_mut().for_each(|value| *value *= LINEAR_SPREAD);
            }
            let key = factory.key(&feature).unwrap_or(old.key);
            members.push(Candidate { shape: Shape::Given(at), feature, key, ..*old });
        }

        let mut search = LocalSearch::among(&factory, &[], 1 + self.max_terms, workers);
        let start = search.start(members)?;
        let residuals = sample.target.pseudo_residuals(&start.fit.means);
        let splits = best_splits(&sample, sample.target.weighted(residuals.clone()), workers)?;
        let mut rules: Vec<Rule> = splits.iter().map(|it| Rule::default().and(it.1)).collect();
        let tuning = Tuning { trees: TREES, learning_rate: 1.0, ..self.tuning };
        let all = (0..sample.binned.len()).collect();
        let plan = (self.max_conditions, self.seed, &tuning);
        rules.extend(forest::grow(&sample, all, residuals.clone(), plan, workers)?.rules);

        // Most tables hide nothing, and this spares them the search.
        let residuals = sample.target.weighted(residuals);
        let squares: Vec<Vec<f64>> =
            residuals.iter().map(|run| run.iter().map(|value| value * value).collect()).collect();
        let is_promising = |term: &Candidate| {
            let sum = |values| term.feature.dot(workers.isa, values);
            let tests = residuals
                .iter()
                .zip(&squares)
                .map(|(run, squares)| sum(run).powi(2) / sum(squares));
            tests.sum::<f64>() / 2.0 > term.penalty.min(self.tuning.sandwich_test)
        };
        let pool: Vec<Candidate> =
            rules.into_iter().filter_map(|rule| factory.rule(rule)).filter(is_promising).collect();
        if pool.is_empty() {
            return Ok(found);
        }
        search.pool_rules = &pool;
        let to_found = |term: &Candidate| match term.shape {
            Shape::Given(at) => Some(found[at].clone()),
            _ => self.to_found(term, &sample),
        };
        Ok(search.run(start)?.0.members.iter().filter_map(to_found).collect())
    }
}
