//! The parts of a fit whose rows come a block at a time.
//!
//! Nothing here is standardised, since each block would have a scale of its own. So what is summed
//! over one block adds to what is summed over another.

use super::{Design, Feature, Outputs, Prior, Solver, Summary, Target, padded};
use crate::data::input::Response;
use crate::error::require;
use crate::score::cover;
use crate::term::Term;
use crate::workers::Workers;
use crate::{Column, Result};

/// A loss and its derivatives at some scores. All but the means include the rows' weights.
#[derive(Debug, Clone)]
pub struct Derivatives {
    /// The sum of the loss.
    pub loss: f64,
    /// The predicted means.
    pub means: Outputs,
    /// Minus the gradient in each row's scores.
    pub residuals: Outputs,
    /// The Hessian's expected diagonal.
    pub curvatures: Outputs,
}

impl Target {
    /// A response in its own units. With an exposure, the values are rates.
    pub fn unscaled(response: &Response) -> Result<Self> {
        let mut values = response.values.to_vec();
        let mut weights = response.weights.as_ref().map(|weights| weights.to_vec());
        if let Some(exposures) = &response.exposures {
            values.iter_mut().zip(exposures).for_each(|(value, exposure)| *value /= exposure);
            let weights = weights.get_or_insert_with(|| vec![1.0; values.len()]);
            weights.iter_mut().zip(exposures).for_each(|(weight, exposure)| *weight *= exposure);
        }
        let target = Self::new(&response.loss, response.parameter, &values, weights.as_deref())?;
        match &response.offsets {
            Some(offsets) => target.with_offset(&offsets.to_vec()),
            None => Ok(target),
        }
    }

    fn check(&self, columns: &[Column]) -> Result<()> {
        require(columns.iter().all(|column| column.len() == self.rows), "ragged columns")
    }

    /// The derivatives at each output's `scores`, to which any offset is added.
    pub fn derivatives(&self, scores: &[Column], workers: Workers) -> Result<Derivatives> {
        self.check(scores)?;
        require(scores.len() == self.outputs(), "wrong number of scores")?;
        let mut means: Outputs = scores.iter().map(|own| padded(own.iter().copied())).collect();
        if let Some(offset) = &self.offset {
            workers.isa.add_scaled(1.0, offset, &mut means[0]);
        }
        let loss = self.loss.evaluate(workers, self, &mut means)?;
        let residuals = (0..).zip(&means).map(|(at, means)| self.residuals(at, means)).collect();
        let curvatures = means.iter().map(|means| self.curvatures(means)).collect();
        Ok(Derivatives { loss, means, residuals, curvatures })
    }

    /// Each term's summary, and the weight of the rows that meet its conditions.
    pub fn summaries(
        &self,
        terms: &[Term],
        columns: &[Column],
        workers: Workers,
    ) -> Result<Vec<(Summary, f64)>> {
        self.check(columns)?;
        let sets = cover(terms, columns, self.rows, workers)?;
        let weights = sets.iter().map(|set| workers.isa.sum_where(set, &self.weights));
        Ok(Design::new(terms, columns, self, workers)?.summaries.into_iter().zip(weights).collect())
    }

    /// The coefficients of some `features` under `priors` about a `centre`, from a `start`.
    pub fn solve(
        &self,
        features: &[Column],
        priors: Vec<Prior>,
        (start, centre): (Vec<f64>, &[f64]),
        tolerance: f64,
        workers: Workers,
    ) -> Result<Vec<f64>> {
        self.check(features)?;
        let size = features.len() * self.outputs();
        let fits = priors.len() == features.len() && start.len() == size && centre.len() == size;
        require(fits, "wrong number of coefficients")?;
        let feature = |values: &Column| {
            if values.iter().all(|&value| value == 0.0 || value == 1.0) {
                Feature::Bits(crate::bits::pack(values.iter().map(|&value| value == 1.0)))
            } else {
                Feature::Dense(padded(values.iter().copied()))
            }
        };
        let features: Vec<Feature> = features.iter().map(feature).collect();
        let features: Vec<&Feature> = features.iter().collect();
        let mut solver = Solver::new(self, &features, priors, workers);
        Ok(solver.minimize(Some(start), Some(centre), tolerance)?.coefficients)
    }
}
