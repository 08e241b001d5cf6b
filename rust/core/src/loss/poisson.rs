//! The Poisson loss of a rate, from its logarithm. Exposure is part of the weight.

use super::*;
use crate::simd::math::exp;

#[derive(Debug)]
pub struct Poisson;

impl Loss for Poisson {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        target.means().into_iter().map(log).collect()
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(workers, target, scores, row)
    }

    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
        canonical_residuals(target, output, means)
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        means.iter().zip(&target.weights).map(|(mean, weight)| weight * mean).collect()
    }

    fn dispersion(&self, target: &Target, means: &Outputs, parameters: usize) -> f64 {
        pearson_dispersion(target, means, parameters).max(zeros_per_event(target))
    }

    fn balance(&self, target: &Target, means: &Outputs, _: f64) -> f64 {
        let total = |values| Isa::best().dot(values, &target.weights);
        log(total(&target.values[0]) / total(&means[0]))
    }

    fn has_exact_curvatures(&self) -> bool {
        true
    }

    fn scale(&self) -> Scale {
        Scale { curvature: 1.0, is_event: false, vanishes: false, is_amount: true }
    }
}

#[inline(always)]
fn row(score: f64, y: f64) -> (f64, f64) {
    let rate = exp(score);
    (rate, rate - y * score)
}

/// The dispersion at which a Poisson loss gives the zeros their true likelihood. It is the least
/// that is safe: however well they are fitted, a few events are only so much evidence.
pub fn zeros_per_event(target: &Target) -> f64 {
    let events = target.values[0].iter().filter(|&&rate| rate > 0.0).count().max(1);
    (target.rows - events) as f64 / events as f64
}
