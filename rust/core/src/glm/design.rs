//! Fits the weights of known terms on all the rows.

use std::borrow::Cow;

use super::{Feature, Pilot, Prior, Shrinkage, Solver, Target, robustified, with_excess};
use crate::error::require;
use crate::score::{Evaluated, evaluate};
use crate::term::Term;
use crate::tuning::Tuning;
use crate::tuning::refit::{MAX_FITS, SETTLED_RIDGE};
use crate::tuning::terms::LINEAR_SPREAD;
use crate::workers::Workers;
use crate::{Column, Result};

/// How a term is distributed over the rows.
#[derive(Debug, Clone)]
pub struct Summary {
    /// The share of the weight that meets its conditions and lies within its bounds.
    pub support: f64,
    /// Its weighted mean.
    pub mean: f64,
    /// Its standard deviation.
    pub spread: f64,
    /// If it has conditions, each output's mean over the rows that meet them.
    pub outcome: Vec<f64>,
}

/// An intercept and terms, all but the rules standardised.
pub struct Design<'a> {
    pub(crate) target: &'a Target,
    pub(crate) features: Vec<Feature>,
    /// One for each term.
    pub summaries: Vec<Summary>,
    pub(crate) workers: Workers<'a>,
}

impl<'a> Design<'a> {
    /// Evaluates and summarises the terms.
    pub fn new(
        terms: &[Term],
        columns: &[Column],
        target: &'a Target,
        workers: Workers<'a>,
    ) -> Result<Self> {
        let (isa, total) = (workers.isa, target.total_weight());
        let evaluated = evaluate(terms, columns, target.rows, workers)?;
        let weighted = (!target.uniform).then(|| target.weighted(target.values.clone()));
        let weighted = weighted.as_ref().unwrap_or(&target.values);
        let build = |(term, Evaluated { rows, inside, values }): (&Term, Evaluated)| {
            let has_outcome = term.conditions().next().is_some();
            let weight = if has_outcome { isa.sum_where(&rows, &target.weights) } else { total };
            let mean = |y: &Vec<f64>| isa.sum_where(&rows, y) / weight.max(f64::MIN_POSITIVE);
            let outcome = weighted.iter().filter(|_| has_outcome).map(mean).collect();
            if term.is_rule() {
                let support = (weight / total).min(1.0);
                let spread = (support * (1.0 - support)).sqrt();
                return (Feature::Bits(rows), Summary { support, mean: support, spread, outcome });
            }
            let (values, mean, spread) =
                Feature::standardized(values, &target.weights, target.rows);
            let support = (isa.sum_where(&inside, &target.weights) / total).min(1.0);
            (Feature::Dense(values), Summary { support, mean, spread, outcome })
        };
        let built =
            workers.for_work(terms.len() * target.rows).map(terms.iter().zip(evaluated), build)?;
        let (mut features, summaries): (Vec<_>, _) = built.into_iter().unzip();
        features.insert(0, Feature::intercept(target.rows));
        Ok(Self { target, features, summaries, workers })
    }

    fn priors(&self, signs: &[f64], shrinkage: &Shrinkage) -> Vec<Prior> {
        let prior = |(feature, &sign): (&Feature, &f64)| match feature {
            Feature::Bits(_) => Prior { ridge: shrinkage.rule(), sign },
            Feature::Dense(_) => Prior { ridge: shrinkage.linear() / LINEAR_SPREAD.powi(2), sign },
        };
        [Prior::default()]
            .into_iter()
            .chain(self.features[1..].iter().zip(signs).map(prior))
            .collect()
    }

    /// The weights under a light ridge, a run for each output, the intercept first in each,
    /// and how far a row strays from its score. `signs` holds for each term the sign that its weight must have, or 0.
    pub fn refit(
        &self,
        signs: &[f64],
        pilot: Option<&Pilot>,
        tuning: &Tuning,
    ) -> Result<(Vec<f64>, f64)> {
        require(signs.len() == self.summaries.len(), "wrong number of signs")?;
        let features: Vec<&Feature> = self.features.iter().collect();
        let (mut shrinkage, mut grams) = (Shrinkage::usual(self.target, tuning), Vec::new());
        let mut solve = |target: &Target, shrinkage: &Shrinkage, start: Option<Vec<f64>>| {
            let mut solver =
                Solver::new(target, &features, self.priors(signs, shrinkage), self.workers);
            solver.grams = std::mem::take(&mut grams);
            let start = match (start, pilot) {
                (None, Some(pilot)) => Some(solver.nearest(pilot)?),
                (start, _) => start,
            };
            let fit = solver.minimize(start, None, 1e-4 * shrinkage.dispersion);
            grams = solver.grams;
            fit
        };
        let (mut fit, mut fits) = (solve(self.target, &shrinkage, None)?, 1);
        // The ridge and the outliers follow the noise, which only a fit can tell.
        let target = loop {
            let target = robustified(self.target, &fit, tuning);
            let next = shrinkage.after(&fit, &target);
            let change = next.rule() / std::mem::replace(&mut shrinkage, next).rule() - 1.0;
            let is_current = fits > 1 || matches!(target, Cow::Borrowed(_));
            if fits == MAX_FITS || (change.abs() < SETTLED_RIDGE && is_current) {
                break target;
            }
            (fit, fits) = (solve(&target, &shrinkage, Some(fit.coefficients))?, fits + 1);
        };
        if let Cow::Owned(winsorised) = &target {
            let priors = self.priors(signs, &shrinkage);
            fit = with_excess(
                (self.target, winsorised),
                (&features, priors),
                fit,
                tuning,
                self.workers,
            )?;
        }
        // The intercept takes up the rest of what winsorising cut off, and what a loss leaves
        // unbalanced.
        let freedom = tuning.selection_bias * signs.len() as f64;
        fit.coefficients[0] += target.loss.balance(self.target, &fit.means, freedom);
        let curvature = target.sum(&target.curvatures(&fit.means[0])) / target.total_weight();
        Ok((fit.coefficients, (shrinkage.dispersion / curvature).sqrt()))
    }
}
