//! The Tweedie loss of an amount that is often zero, from the logarithm of its mean.

use super::gamma::Gamma;
use super::poisson::{Poisson, zeros_per_event};
use super::*;
use crate::simd::math::exp;

/// The variance is in proportion to the mean to this power, between one and two.
#[derive(Debug)]
pub struct Tweedie(f64);

impl Tweedie {
    /// The loss for a power from one to two; the ends have formulas of their own.
    pub fn of_power(power: f64) -> Arc<dyn Loss> {
        match power {
            1.0 => Arc::new(Poisson),
            2.0 => Arc::new(Gamma),
            _ => Arc::new(Self(power)),
        }
    }

    /// The mean over its variance.
    #[inline(always)]
    fn precision(&self, mean: f64) -> f64 {
        exp((1.0 - self.0) * ln(mean))
    }
}

impl Loss for Tweedie {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        Poisson.constant_scores(target)
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        let power = self.0;
        evaluate_rows(
            workers,
            target,
            scores,
            #[inline(always)]
            |score, y| {
                let (mean, precision) = (exp(score), exp((1.0 - power) * score));
                (mean, precision * (mean / (2.0 - power) + y / (power - 1.0)))
            },
        )
    }

    fn residuals(&self, target: &Target, _: usize, means: &[f64]) -> Vec<f64> {
        weighted_rows(
            target,
            means,
            #[inline(always)]
            |mean, y| (y - mean) * self.precision(mean),
        )
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        weighted_rows(
            target,
            means,
            #[inline(always)]
            |mean, _| mean * self.precision(mean),
        )
    }

    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        let observed = weighted_rows(
            target,
            &means[0],
            #[inline(always)]
            |mean, y| ((2.0 - self.0) * mean + (self.0 - 1.0) * y) * self.precision(mean),
        );
        multiply(&mut changes[0], &observed);
    }

    fn dispersion(&self, target: &Target, means: &Outputs, parameters: usize) -> f64 {
        // A zero costs this loss 1 / (2 - power) times what it costs Poisson's.
        pearson_dispersion(target, means, parameters).max(zeros_per_event(target) / (2.0 - self.0))
    }

    fn scale(&self) -> Scale {
        Poisson.scale()
    }

    fn balance(&self, target: &Target, means: &Outputs, freedom: f64) -> f64 {
        Poisson.balance(target, means, freedom)
    }
}
