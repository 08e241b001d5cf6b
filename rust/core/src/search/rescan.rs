//! Looks in the residuals of all the rows for what a sample held too few rows to show.

use std::sync::Arc;

use super::candidate::{Candidate, Shape};
use super::local_search::LocalSearch;
use super::propose::forest;
use super::propose::split::best_splits;
use super::rule::Rule;
use super::sample::Sample;
use super::state::{Guess, State};
use super::{Found, Search};
use crate::glm::{Design, Feature, LINEAR_SPREAD, Target};
use crate::simd::Isa;
use crate::tuning::Tuning;
use crate::workers::Workers;
use crate::{Column, Result};

/// Trees on the residuals, for the rare rules that need several conditions.
const TREES: f64 = 2.0;
/// To take a place, a rule must promise this many times what its holder gains. The sample has
/// settled the close calls.
const CLEAR_SWAP: f64 = 2.0;

impl Search {
    /// Lets rules enter, or take the place of some of those `found`, on the evidence of all rows.
    /// They come with the members that they were on the sample, and those members' weights.
    pub(super) fn rescan(
        &self,
        columns: &[Column],
        target: Target,
        found: Vec<Found>,
        (sampled, coefficients): (Vec<Candidate>, Vec<f64>),
        workers: Workers,
    ) -> Result<Vec<Found>> {
        let mut sample = Sample::whole(columns, &self.kinds, target, workers)?;
        let gains = self.marginal_gains(&sample, workers)?;
        sample.residuals.clear(); // They are as large as the target, and have served.
        let (factory, target) = (self.factory(&sample, &gains), &sample.target);
        let terms: Vec<_> = found.iter().map(|(term, _)| term.clone()).collect();
        let features = Design::new(&terms, columns, target, workers)?.features;
        let mut members = vec![factory.intercept()];
        for (at, (mut feature, old)) in features.into_iter().zip(sampled).skip(1).enumerate() {
            if let Feature::Dense(values) = &mut feature {
                values.iter_mut().for_each(|value| *value *= LINEAR_SPREAD);
            }
            let (key, feature) = (factory.key(&feature).unwrap_or(old.key), Arc::new(feature));
            members.push(Candidate { shape: Shape::Given(at), feature, key, ..old });
        }

        let mut search = LocalSearch::among(&factory, &[], 1 + self.max_terms, workers);
        let start = search.start(members, Some(Guess { coefficients, grams: Vec::new() }))?;
        let means = &start.fit.means;
        let splits =
            best_splits(&sample, target.weighted(target.pseudo_residuals(means)), workers)?;
        let mut rules: Vec<Rule> = splits.iter().map(|it| Rule::default().and(it.1)).collect();
        let tuning =
            Tuning { trees: TREES, tree_rows: f64::MAX, learning_rate: 1.0, ..self.tuning };
        let (all, plan) = (0..sample.binned.len(), (self.max_conditions, self.seed, &tuning));
        let residuals = target.pseudo_residuals(means);
        rules.extend(forest::grow(&sample, all.collect(), residuals, plan, workers)?.0.rules);

        // Most tables hide nothing, and two score tests spare them the search: under the empirical
        // variance a rule must be real, and under the model's it must be worth another's place.
        let mut pool: Vec<Candidate> =
            workers.map(rules, |rule| factory.rule(rule))?.into_iter().flatten().collect();
        let mut tests = vec![(0.0, 0.0); pool.len()];
        for (output, means) in means.iter().enumerate() {
            let sums =
                |values: &[f64]| workers.map(&pool, |it| it.feature.dot(workers.isa, values));
            let expected = sums(&target.curvatures(means))?;
            let mut residuals = target.residuals(output, means);
            let scores = sums(&residuals)?;
            residuals.iter_mut().for_each(|residual| *residual *= *residual);
            for (at, (test, observed)) in tests.iter_mut().zip(sums(&residuals)?).enumerate() {
                let square = scores[at].powi(2);
                *test = (test.0 + square / observed, test.1 + square / expected[at]);
            }
        }
        let is_full = start.members.len() > self.max_terms;
        let least =
            if is_full { 2.0 * CLEAR_SWAP * cheapest_deletion(&start, workers.isa)? } else { 0.0 };
        let mut tests = tests.into_iter();
        pool.retain(|term| {
            let needed = 2.0 * term.penalty.min(self.tuning.sandwich_test);
            tests.next().is_some_and(|(empirical, model)| empirical > needed && model > least)
        });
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

/// About what the loss would rise by without the weakest member that may leave.
fn cheapest_deletion(state: &State, isa: Isa) -> Result<f64> {
    let covariances = state.covariances(isa)?;
    let optional = (0..state.members.len()).filter(|&at| !state.members[at].required);
    let costs = optional.map(|at| state.cost_of_tying(&covariances, (at, 0.0, at)));
    Ok(costs.fold(f64::INFINITY, f64::min))
}
