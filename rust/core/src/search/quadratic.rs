//! The loss near a fit, as one weighted least-squares problem (as in IRLS) for each output.
//!
//! That is exact for squared loss. Classes are treated apart, as if raising one lowered no other.

use super::candidate::Candidate;
use crate::glm::{Fit, Shrinkage, Target};
use crate::simd::Isa;

/// Keeps each problem solvable where every row is predicted with certainty.
const LEAST_CURVATURE: f64 = 1e-9;

/// One output's least-squares problem.
pub struct Output {
    /// The rows' weights.
    pub curvatures: Vec<f64>,
    /// The fit's scores.
    pub scores: Vec<f64>,
    /// The weighted residuals of the fit.
    pub residuals: Vec<f64>,
    /// The weighted response: the fit's scores plus its residuals.
    pub working: Vec<f64>,
}

/// A second-order model of the loss.
pub struct Quadratic<'a> {
    /// What was fitted.
    pub target: &'a Target,
    /// The noise and the ridge.
    pub shrinkage: Shrinkage<'a>,
    /// A problem for each output.
    pub outputs: Vec<Output>,
}

impl<'a> Quadratic<'a> {
    /// The model at `fit`, whose features were those of `members`.
    pub fn new(
        target: &'a Target,
        members: &[Candidate],
        fit: &Fit,
        shrinkage: Shrinkage<'a>,
    ) -> Self {
        let isa = Isa::best();
        let runs = fit.coefficients.chunks_exact(members.len());
        let outputs = fit.means.iter().zip(runs).enumerate().map(|(output, (means, weights))| {
            let (residuals, mut curvatures) =
                (target.residuals(output, means), target.curvatures(means));
            if !target.has_unit_curvature() {
                isa.add_scaled(LEAST_CURVATURE, &target.weights, &mut curvatures);
            }
            let mut scores = vec![0.0; residuals.len()];
            for (term, &weight) in members.iter().zip(weights) {
                term.feature.add_to(isa, weight, &mut scores);
            }
            let rows = scores.iter().zip(&curvatures).zip(&residuals);
            let working = rows.map(|((score, h), residual)| score * h + residual).collect();
            Output { curvatures, scores, residuals, working }
        });
        Self { target, shrinkage, outputs: outputs.collect() }
    }
}
