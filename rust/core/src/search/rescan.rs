//! Looks in the residuals of all the rows for what a sample held too few rows to show.

use std::sync::Arc;

use super::candidate::{Candidate, Shape};
use super::local_search::LocalSearch;
use super::propose::forest::{self, Plan, Ranking};
use super::propose::split::Node;
use super::rule::Rule;
use super::sample::Sample;
use super::state::{Guess, State};
use super::{Found, Search};
use crate::data::Table;
use crate::glm::products::combination;
use crate::glm::{Design, Feature, Pilot, Target};
use crate::simd::Isa;
use crate::term::Derivation;
use crate::tuning::rescan::{RARE, TREES};
use crate::tuning::terms::LINEAR_SPREAD;
use crate::workers::Workers;
use crate::{Column, Result};

/// Where a rescan ended.
pub struct Rescan {
    pub terms: Vec<Found>,
    /// Over all the rows.
    pub objective: f64,
    pub pilot: Pilot,
}

impl Rescan {
    fn new(terms: Vec<Found>, state: State, workers: Workers) -> Result<Self> {
        let (objective, State { members, fit, .. }) = (state.objective(), state);
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let runs = fit.coefficients.chunks(features.len());
        let scores =
            runs.map(|weights| combination(&features, weights, fit.means[0].len(), workers));
        let scores = scores.collect::<Result<_>>()?;
        Ok(Self { terms, objective, pilot: Pilot { scores, means: fit.means } })
    }
}

impl Search {
    /// Lets rules enter, or take the place of some of those `found`, on the evidence of all rows.
    /// They come with the members that they were on the sample, and those members' weights.
    pub(super) fn rescan(
        &self,
        table: Table,
        target: Target,
        ranking: &Ranking,
        (found, derived): (Vec<Found>, &[Derivation]),
        (sampled, coefficients): (Vec<Candidate>, Vec<f64>),
        workers: Workers,
    ) -> Result<Rescan> {
        let sample = Sample::whole(table, &self.kinds, target, &self.settings.tuning, workers)?;
        let values: Vec<Vec<f64>> = derived.iter().map(|it| it.values(table.columns)).collect();
        let columns: Vec<Column> =
            table.columns.iter().copied().chain(values.iter().map(Column::from)).collect();
        let target = &sample.target;
        let terms: Vec<_> = found.iter().map(|(term, _)| term.clone()).collect();
        let features = Design::new(&terms, &columns, target, workers)?.features;
        let dependent = table.groups.map(|_| sample.weighted_residuals()).unwrap_or_default();
        let partials = vec![None; sample.binned.len()];
        let relevance =
            self.relevance(&sample, ranking.explained, &partials, &dependent, workers)?;
        let factory = self.factory(&sample, &relevance);
        let mut members = vec![factory.intercept()];
        for (at, (mut feature, old)) in features.into_iter().zip(sampled).skip(1).enumerate() {
            if let Feature::Dense(values) = &mut feature {
                values.iter_mut().for_each(|value| *value *= LINEAR_SPREAD);
            }
            let (key, feature) = (factory.key(&feature).unwrap_or(old.key), Arc::new(feature));
            members.push(Candidate { shape: Shape::Given(at), feature, key, ..old });
        }

        let budget = 1 + self.settings.max_terms;
        let search = LocalSearch::among(&factory, &[], budget, workers);
        let start = search.start(members, Some(Guess { coefficients, grams: Vec::new() }))?;
        let shrinkage = start.shrinkage.after(&start.fit, target);
        let start = State { shrinkage, ..start };
        let (means, all) = (&start.fit.means, Vec::from_iter(0..sample.binned.len()));
        let residuals = target.pseudo_residuals(means);
        let mut rules = Vec::new();
        for residuals in target.weighted(residuals.clone()) {
            let splits = Node::of_all(&residuals, &target.weights[..target.rows])
                .splits(&all, &sample, workers)?;
            rules.extend(splits.into_iter().flatten().map(|(_, test)| Rule::default().and(test)));
        }
        let plan = Plan {
            trees: TREES,
            depth: self.settings.max_conditions,
            learning_rate: 1.0,
            seed: None,
        };
        rules.extend(forest::grow(&sample, all, residuals, plan, workers)?.0.rules);

        // Most tables hide nothing, and a score test spares them the search.
        let mut pool: Vec<Candidate> =
            workers.map(rules, |rule| factory.rule(rule))?.into_iter().flatten().collect();
        pool.retain(|term| {
            let share = term.feature.dot(workers.isa, &target.weights) / target.total_weight();
            share.min(1.0 - share) < RARE
        });
        let mut gains = vec![0.0; pool.len()];
        for (output, means) in means.iter().enumerate() {
            let sums =
                |values: &[f64]| workers.map(&pool, |it| it.feature.dot(workers.isa, values));
            let (scores, curvatures) =
                (sums(&target.residuals(output, means))?, sums(&target.curvatures(means))?);
            for ((gain, score), curvature) in gains.iter_mut().zip(scores).zip(curvatures) {
                *gain +=
                    0.5 * score * score / (curvature + shrinkage.rule()) / shrinkage.dispersion;
            }
        }
        let is_full = start.members.len() > self.settings.max_terms;
        let deletion = cheapest_deletion(&start, workers.isa)?;
        let room = if is_full { deletion } else { deletion.min(2.0 * start.price()).max(0.0) };
        let mut gains = gains.into_iter();
        pool.retain(|term| gains.next().is_some_and(|gain| gain > term.penalty.total() + room));
        if pool.is_empty() {
            return Rescan::new(found, start, workers);
        }
        let to_found = |term: &Candidate| match term.shape {
            Shape::Given(at) => Some(found[at].clone()),
            _ => self.to_found(term, &[], &sample),
        };
        // One round takes all that the pool has to give.
        let mut search =
            LocalSearch { rounds: 1, ..LocalSearch::among(&factory, &pool, budget, workers) };
        let (state, _) = search.run(start)?;
        Rescan::new(state.members.iter().filter_map(to_found).collect(), state, workers)
    }
}

/// About what the objective would rise by without the weakest member that may leave.
fn cheapest_deletion(state: &State, isa: Isa) -> Result<f64> {
    let covariances = state.covariances(isa)?;
    let optional = (0..state.members.len()).filter(|&at| !state.members[at].required);
    let costs =
        optional.map(|at| state.cost_of_tying(&covariances, (at, 0.0, at)) - state.cost(at));
    Ok(costs.fold(f64::INFINITY, f64::min))
}
