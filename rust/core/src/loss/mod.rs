//! Losses, a file for each. The solver and the search know only [`Loss`].

mod logistic;
mod poisson;
mod softmax;
mod squared;

use std::fmt::Debug;
use std::sync::Arc;

use crate::glm::{Outputs, Target, padded};
use crate::simd::Isa;
use crate::simd::math::ln;
use crate::tuning::Tuning;

/// Each loss's name, the link of the models that it fits, and how to make it for some outputs.
pub const LOSSES: &[(&str, &str, Make)] = &[
    ("squared_error", "identity", |_| Arc::new(squared::Squared)),
    ("poisson", "log", |_| Arc::new(poisson::Poisson)),
    ("logistic", "logit", |_| Arc::new(logistic::Logistic)),
    ("softmax", "softmax", |classes| Arc::new(softmax::Softmax(classes))),
];
type Make = fn(usize) -> Arc<dyn Loss>;

/// The sum over a target's rows of how badly scores fit it.
///
/// Each method sees all the rows, so a loss need not separate by row. Derivatives are in the
/// scores and include the rows' weights. `means` is whatever [`Loss::evaluate`] left.
pub trait Loss: Debug + Send + Sync {
    /// The scores of the best constant model.
    fn constant_scores(&self, target: &Target) -> Vec<f64>;

    /// Returns the loss of `scores`, and turns them into predicted means.
    fn evaluate(&self, isa: Isa, target: &Target, scores: &mut Outputs) -> f64;

    /// Minus the gradient in one output's scores.
    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64>;

    /// The Hessian's diagonal for one output. A loss without curvature gives a majoriser's.
    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64>;

    /// The loss that one unit of log-likelihood is worth, after a fit of some `parameters`.
    fn dispersion(&self, target: &Target, means: &Outputs, parameters: usize) -> f64;

    /// Those of the tuned numbers that suit the scale of its scores.
    fn scale(&self, tuning: &Tuning) -> Scale;

    /// The values that each output is to predict.
    fn encode(&self, y: &[f64]) -> Outputs {
        vec![padded(y.iter().copied())]
    }

    /// Multiplies changes of the scores by the Hessian, by default its diagonal.
    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        for (changes, means) in changes.iter_mut().zip(means) {
            let curvatures = self.curvatures(target, means);
            changes.iter_mut().zip(curvatures).for_each(|(change, by)| *change *= by);
        }
    }

    /// Whether the Hessian's diagonal is the rows' weights, so that products can be popcounts.
    fn has_unit_curvature(&self) -> bool {
        false
    }

    /// Removes from a step, a run of coefficients for each output, what changes no prediction.
    fn identify(&self, _step: &mut [f64]) {}

    /// Each row's unweighted residual under the constant model, which the start is fitted to.
    fn pseudo_residuals(&self, target: &Target) -> Outputs {
        let centred = |(values, mean): (&Vec<f64>, f64)| values.iter().map(|y| y - mean).collect();
        target.values.iter().zip(target.means()).map(centred).collect()
    }

    /// How far each row is from the constant model. A sample favours those that are far.
    fn influences(&self, target: &Target) -> Vec<f64> {
        self.pseudo_residuals(target).swap_remove(0).into_iter().map(f64::abs).collect()
    }
}

/// What the penalties must know of a loss.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    /// The usual precision of a rule's weight.
    pub precision: f64,
    /// The penalty on detail for each row.
    pub detail: f64,
    /// Whether a perfect fit takes the loss to zero, and leaves only the ridge.
    pub vanishes: bool,
    /// Whether the target is an amount, whose outliers can be winsorised.
    pub is_amount: bool,
}

/// [`Loss::evaluate`] for one output, from a row's mean and loss given its score and value.
#[inline(always)]
fn evaluate_rows(
    isa: Isa,
    target: &Target,
    scores: &mut Outputs,
    row: impl Fn(f64, f64) -> (f64, f64),
) -> f64 {
    let mut losses = vec![0.0; target.weights.len()];
    isa.vectorize(
        #[inline(always)]
        || {
            for ((score, &y), loss) in scores[0].iter_mut().zip(&target.values[0]).zip(&mut losses)
            {
                (*score, *loss) = row(*score, y);
            }
        },
    );
    isa.dot(&losses, &target.weights)
}

/// [`Loss::residuals`] of an exponential family under its canonical link.
fn canonical_residuals(target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
    let rows = target.values[output].iter().zip(means).zip(&target.weights);
    rows.map(|((y, mean), weight)| weight * (y - mean)).collect()
}

/// Pearson's estimate of the dispersion of one output.
fn pearson_dispersion(target: &Target, means: &Outputs, parameters: usize) -> f64 {
    let freedom = target.rows.saturating_sub(parameters).max(1) as f64;
    let residuals = target.residuals(0, &means[0]);
    let expected = target.sum(&target.curvatures(&means[0])) * freedom / target.rows as f64;
    Isa::best().dot(&residuals, &residuals) / expected
}

/// A logarithm that stays finite at zero.
fn log(mean: f64) -> f64 {
    ln(mean.max(1e-300))
}
