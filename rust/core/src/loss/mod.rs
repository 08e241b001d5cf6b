//! Losses, a file for each. The solver and the search know only [`Loss`].

mod cox;
mod family;
mod gamma;
mod huber;
mod logistic;
mod poisson;
mod quantile;
mod rows;
mod softmax;
mod squared;
mod tweedie;

use std::fmt::Debug;
use std::sync::Arc;

pub use cox::cumulative_hazard;
pub use family::{FAMILIES, Family, Link};
use rows::*;
pub use rows::{multiply, quantile_of};

use crate::Result;
use crate::glm::{Outputs, Target, padded};
use crate::simd::Isa;
use crate::simd::math::ln;
use crate::workers::Workers;

/// The sum over a target's rows of how badly scores fit it.
///
/// Each method sees all the rows, so a loss need not separate by row. Derivatives are in the
/// scores and include the rows' weights. `means` is whatever [`Loss::evaluate`] left.
pub trait Loss: Debug + Send + Sync {
    /// The scores of the best constant model, or a start near them.
    fn constant_scores(&self, target: &Target) -> Vec<f64>;

    /// Returns the loss of `scores`, and turns them into predicted means.
    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64>;

    /// Minus the gradient in one output's scores.
    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64>;

    /// The Hessian's expected diagonal for one output: the weights of the search's least squares.
    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64>;

    /// The loss that one unit of log-likelihood is worth, after a fit of some `parameters`.
    fn dispersion(&self, target: &Target, means: &Outputs, parameters: usize) -> f64 {
        pearson_dispersion(target, means, parameters)
    }

    /// The rows' weights, each over the mean of its class if there are classes.
    fn weights_within_classes(&self, target: &Target) -> Vec<f64> {
        target.weights[..target.rows].to_vec()
    }

    /// Each row's own dispersion for one output, if the fit implies that they differ.
    fn dispersions(&self, _: &Target, _output: usize, _means: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// What the penalties must know of it.
    fn scale(&self) -> Scale;

    /// The values that each output is to predict.
    fn encode(&self, y: &[f64]) -> Outputs {
        vec![padded(y.iter().copied())]
    }

    /// Multiplies changes of the scores by the Hessian, by default its expected diagonal.
    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        for (changes, means) in changes.iter_mut().zip(means) {
            multiply(changes, &self.curvatures(target, means));
        }
    }

    /// Whether the Hessian is just the `curvatures`, as under a canonical link with one output.
    fn has_exact_curvatures(&self) -> bool {
        false
    }

    /// Whether the Hessian's diagonal is the rows' weights, so that products can be popcounts.
    fn has_unit_curvature(&self) -> bool {
        false
    }

    /// Whether its scores are the predictions themselves.
    fn is_additive(&self) -> bool {
        false
    }

    /// Removes from a step, a run of coefficients for each output, what changes no prediction.
    fn identify(&self, _step: &mut [f64]) {}

    /// How far each row is from the constant model, given its `residuals` there. A sample favours
    /// those that are far.
    fn influences(&self, _: &Target, residuals: &Outputs) -> Vec<f64> {
        residuals[0].iter().map(|residual| residual.abs()).collect()
    }

    /// The loss on some of the rows, if it holds anything about them.
    fn restricted(&self, _rows: &[usize]) -> Option<Arc<dyn Loss>> {
        None
    }

    /// The loss for errors of the size that a fit leaves, if it has a scale of its own.
    fn rescaled(&self, _: &Target, _means: &Outputs) -> Option<Arc<dyn Loss>> {
        None
    }

    /// What the first intercept lacks for predictions to be right on the whole, as in their total,
    /// after a fit with some degrees of `freedom`.
    fn balance(&self, _: &Target, _means: &Outputs, _freedom: f64) -> f64 {
        0.0
    }

    /// Each row's part of minus the gradient in the weight of a feature with these `values`.
    fn row_scores(
        &self,
        target: &Target,
        output: usize,
        means: &Outputs,
        values: &[f64],
    ) -> Vec<f64> {
        let mut scores = self.residuals(target, output, &means[output]);
        multiply(&mut scores, values);
        scores
    }
}

/// What the penalties must know of a loss.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    /// What a usual row tells of its score, which is one for a standardised amount.
    pub curvature: f64,
    /// Whether each row is a class or an event.
    pub is_event: bool,
    /// Whether a perfect fit takes the loss to zero, and leaves only the ridge.
    pub vanishes: bool,
    /// Whether the target is an amount, whose outliers can be winsorised.
    pub is_amount: bool,
}

/// A logarithm that stays finite at zero.
#[inline(always)]
fn log(mean: f64) -> f64 {
    ln(mean.max(1e-300))
}
