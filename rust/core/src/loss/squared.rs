//! Half the squared error.

use super::*;

#[derive(Debug)]
pub struct Squared;

impl Loss for Squared {
    fn constant_scores(&self, target: &Target) -> Vec<f64> {
        target.means()
    }

    fn evaluate(&self, workers: Workers, target: &Target, scores: &mut Outputs) -> Result<f64> {
        evaluate_rows(workers, target, scores, |score, y| (score, 0.5 * (score - y) * (score - y)))
    }

    fn residuals(&self, target: &Target, output: usize, means: &[f64]) -> Vec<f64> {
        canonical_residuals(target, output, means)
    }

    fn curvatures(&self, target: &Target, _: &[f64]) -> Vec<f64> {
        target.weights.clone()
    }

    fn balance(&self, target: &Target, means: &Outputs, _: f64) -> f64 {
        target.sum(&self.residuals(target, 0, &means[0])) / target.total_weight()
    }

    fn is_additive(&self) -> bool {
        true
    }

    fn has_exact_curvatures(&self) -> bool {
        true
    }

    fn scale(&self) -> Scale {
        Scale { curvature: 1.0, is_event: false, vanishes: true, is_amount: true }
    }

    fn has_unit_curvature(&self) -> bool {
        true
    }
}
