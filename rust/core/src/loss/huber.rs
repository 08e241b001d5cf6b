//! Huber's loss: squared for small errors, and absolute for those past a threshold.

use super::squared::Squared;
use super::*;
use crate::tuning::outliers::HUBER_THRESHOLD;

/// For errors of this robust standard deviation.
#[derive(Debug)]
pub struct Huber(pub f64);

impl Huber {
    fn threshold(&self) -> f64 {
        HUBER_THRESHOLD * self.0
    }

    fn observed_curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        weighted_rows(target, means, |mean, y| f64::from((y - mean).abs() <= self.threshold()))
    }
}

impl Loss for Huber {
    fn constant_scores(&self, _: &Target) -> Vec<f64> {
        vec![0.0]
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(workers, target, scores, |score, y| {
            let (error, held) = ((y - score).abs(), (y - score).abs().min(self.threshold()));
            (score, held * (error - 0.5 * held))
        })
    }

    fn residuals(&self, target: &Target, _: usize, means: &[f64]) -> Vec<f64> {
        weighted_rows(target, means, |mean, y| {
            (y - mean).min(self.threshold()).max(-self.threshold())
        })
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        toward_mean(target, self.observed_curvatures(target, means), 1.0)
    }

    fn hessian_times(&self, target: &Target, means: &Outputs, changes: &mut Outputs) {
        multiply(&mut changes[0], &self.observed_curvatures(target, &means[0]));
    }

    fn is_additive(&self) -> bool {
        true
    }

    fn scale(&self) -> Scale {
        Scale { is_amount: false, ..Squared.scale() }
    }

    fn rescaled(&self, target: &Target, means: &Outputs) -> Option<Arc<dyn Loss>> {
        Some(Arc::new(Self(robust_spread(target, &means[0]))))
    }
}
