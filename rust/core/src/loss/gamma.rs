//! The gamma loss of a positive amount, from the logarithm of its mean.

use super::poisson::Poisson;
use super::*;
use crate::simd::math::exp;

#[derive(Debug)]
pub struct Gamma;

impl Loss for Gamma {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        Poisson.constant_scores(target)
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(workers, target, scores, row)
    }

    fn residuals(&self, target: &Target, _: usize, means: &[f64]) -> Vec<f64> {
        weighted_rows(target, means, |mean, y| y / mean - 1.0)
    }

    fn curvatures(&self, target: &Target, _: &[f64]) -> Vec<f64> {
        target.weights.clone()
    }

    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        multiply(&mut changes[0], &weighted_rows(target, &means[0], |mean, y| y / mean));
    }

    fn has_unit_curvature(&self) -> bool {
        true
    }

    fn scale(&self) -> Scale {
        Poisson.scale()
    }

    fn balance(&self, target: &Target, means: &Outputs, freedom: f64) -> f64 {
        Poisson.balance(target, means, freedom)
    }
}

#[inline(always)]
fn row(score: f64, y: f64) -> (f64, f64) {
    let mean = exp(score);
    (mean, y / mean + score)
}
