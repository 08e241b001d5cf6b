//! The loss near a fit, as one weighted least-squares problem (as in IRLS) for each output.
//!
//! That is exact for squared loss. Classes are treated apart, as if raising one lowered no other.

use ndarray::Array2;

use super::candidate::Candidate;
use crate::Result;
use crate::glm::products::{combination, gram};
use crate::glm::{Feature, Fit, Shrinkage, Target};
use crate::workers::Workers;

/// Keeps each problem solvable where every row is predicted with certainty.
const LEAST_CURVATURE: f64 = 1e-9;

/// One output's least-squares problem.
pub struct Output {
    /// The rows' weights.
    pub curvatures: Vec<f64>,
    /// The weighted residuals of the fit.
    pub residuals: Vec<f64>,
    /// The weighted response: the fit's scores plus its residuals.
    pub working: Vec<f64>,
    /// The members' weighted products with one another.
    pub gram: Array2<f64>,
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
        workers: Workers,
    ) -> Result<Self> {
        let features: Vec<&Feature> = members.iter().map(|term| &*term.feature).collect();
        let runs = fit.means.iter().zip(fit.coefficients.chunks_exact(members.len()));
        let workers = workers.for_work(fit.coefficients.len() * target.rows);
        let outputs = workers.map(runs.enumerate(), |(output, (means, weights))| {
            let (residuals, mut curvatures) =
                (target.residuals(output, means), target.curvatures(means));
            if !target.has_unit_curvature() {
                workers.isa.add_scaled(LEAST_CURVATURE, &target.weights, &mut curvatures);
            }
            let scores = combination(&features, weights, residuals.len(), workers)?;
            let rows = scores.iter().zip(&curvatures).zip(&residuals);
            let working = rows.map(|((score, h), residual)| score * h + residual).collect();
            let gram = gram(&features, target.weighing(&curvatures), workers)?;
            Ok(Output { curvatures, residuals, working, gram })
        })?;
        Ok(Self { target, shrinkage, outputs: outputs.into_iter().collect::<Result<_>>()? })
    }
}
