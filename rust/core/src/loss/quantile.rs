//! The pinball loss, smoothed by convolution with a logistic kernel so that it has curvature
//! (Fernandes, Guerre and Horta, 2021).

use super::squared::Squared;
use super::*;
use crate::simd::math::exp;
use crate::tuning::losses::{MOST_SHORTFALL, POOLED_SHARE};

#[derive(Debug)]
pub struct Quantile {
    level: f64,
    bandwidth: f64,
}

impl Quantile {
    /// For errors of a robust standard deviation `spread` on some `rows`. The smoothing's bias goes
    /// with the bandwidth's square, and so vanishes faster than the sampling error.
    pub fn new(level: f64, spread: f64, rows: usize) -> Self {
        Self { level, bandwidth: spread * exp(-ln(rows as f64) / 3.0) }
    }

    /// The smoothed indicator that a value lies below its prediction.
    #[inline(always)]
    fn below(&self, mean: f64, y: f64) -> f64 {
        1.0 / (1.0 + exp(((y - mean) / self.bandwidth).min(40.0)))
    }

    fn observed_curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        weighted_rows(
            target,
            means,
            #[inline(always)]
            |mean, y| {
                let below = self.below(mean, y);
                below * (1.0 - below) / self.bandwidth
            },
        )
    }
}

impl Loss for Quantile {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        vec![weighted_quantile(target, target.values[0].iter().copied(), self.level)]
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(
            workers,
            target,
            scores,
            #[inline(always)]
            |score, y| {
                let error = y - score;
                let excess = ln(1.0 + exp((-error.abs() / self.bandwidth).max(-40.0)));
                (score, self.level * error - error.min(0.0) + self.bandwidth * excess)
            },
        )
    }

    fn residuals(&self, target: &Target, _: usize, means: &[f64]) -> Vec<f64> {
        weighted_rows(
            target,
            means,
            #[inline(always)]
            |mean, y| self.level - self.below(mean, y),
        )
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        toward_mean(target, self.observed_curvatures(target, means), POOLED_SHARE)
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
        // Where the target has two scales, the errors near the level may be far wider than most.
        let (level, reach) = (self.level, self.level.min(1.0 - self.level) / 2.0);
        let errors = || target.values[0].iter().zip(&means[0]).map(|(y, mean)| y - mean);
        let [low, high] =
            [level - reach, level + reach].map(|at| weighted_quantile(target, errors(), at));
        let local = (high - low) / (2.0 * reach) * level * (1.0 - level);
        Some(Arc::new(Self::new(level, robust_spread(target, &means[0]).max(local), target.rows)))
    }

    /// A fitted quantile covers new rows less often than its own, by `(level - 1/2) freedom / rows`
    /// (Bai, Mei, Wang and Xiong, 2021). Aiming that much further out undoes it.
    fn balance(&self, target: &Target, means: &Outputs, freedom: f64) -> f64 {
        let most = MOST_SHORTFALL * self.level.min(1.0 - self.level);
        let shortfall = ((self.level - 0.5) * freedom / target.rows as f64).clamp(-most, most);
        let errors = target.values[0].iter().zip(&means[0]).map(|(y, mean)| y - mean);
        weighted_quantile(target, errors, self.level + shortfall)
    }
}
