//! The log loss of a 0/1 target, from its log-odds.

use super::*;
use crate::simd::math::exp;
use crate::tuning::losses::CLASS_CURVATURE;

#[derive(Debug)]
pub struct Logistic;

impl Loss for Logistic {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        target.means().into_iter().map(|mean| log(mean) - log(1.0 - mean)).collect()
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(workers, target, scores, row)
    }

    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
        canonical_residuals(target, output, means)
    }

    fn curvatures(&self, target: &Target, means: &[f64]) -> Vec<f64> {
        let rows = means.iter().zip(&target.weights);
        rows.map(|(mean, weight)| weight * mean * (1.0 - mean)).collect()
    }

    /// Classes have no noise to estimate: only unequal weights move this from one.
    fn dispersion(&self, target: &Target, means: &Outputs, _: usize) -> f64 {
        let (isa, mut observed, mut expected) = (Isa::best(), 0.0, 0.0);
        for (output, (means, values)) in means.iter().zip(&target.values).enumerate() {
            let residuals = self.residuals(target, output, means);
            observed += isa.dot(&residuals, &residuals);
            expected += isa.dot(&residuals, values) - isa.dot(&residuals, means);
        }
        observed / expected
    }

    fn weights_within_classes(&self, target: &Target) -> Vec<f64> {
        over_class_means(target, 2, |row| usize::from(target.values[0][row] > 0.5))
    }

    /// Where one class has the heavier rows, a residual varies most where that class is unlikely.
    fn dispersions(&self, target: &Target, output: usize, means: &[f64]) -> Option<Vec<f64>> {
        if target.uniform {
            return None;
        }
        let (isa, weights) = (Isa::best(), &target.weights);
        let mut own = target.values[output].clone();
        multiply(&mut own, weights);
        let others: Vec<f64> = weights.iter().zip(&own).map(|(all, own)| all - own).collect();
        let [own, others] = [own, others].map(|weights| {
            isa.dot(&weights, &weights) / weights.iter().sum::<f64>().max(f64::MIN_POSITIVE)
        });
        Some(means.iter().map(|mean| (1.0 - mean) * own + mean * others).collect())
    }

    fn has_exact_curvatures(&self) -> bool {
        true
    }

    fn scale(&self) -> Scale {
        Scale { curvature: CLASS_CURVATURE, is_event: true, vanishes: true, is_amount: false }
    }
}

#[inline(always)]
fn row(score: f64, y: f64) -> (f64, f64) {
    let odds = exp(score);
    (odds / (1.0 + odds), ln(1.0 + odds) + (score - 700.0).max(0.0) - y * score)
}
