//! SR3 as published: minimises `mean loss(Z beta) + lambda |w|_1 + kappa/2 |beta - w|^2` by
//! solving for beta and soft-thresholding w in turn, under squared or logistic loss.

use super::Relaxation;
use crate::Result;
use crate::error::require;
use crate::glm::{Design, Prior, Solver, Trace};

const MAX_ALTERNATIONS: usize = 100_000;

/// The objective's constants, and when to stop.
#[derive(Debug, Clone, Copy)]
pub struct Alternation {
    /// The weight of `|w|_1`.
    pub lambda: f64,
    /// The weight that ties beta to w.
    pub kappa: f64,
    /// Stop when the objective changes by less than this share of itself.
    pub tolerance: f64,
}

impl Alternation {
    /// Solves for one output. Each vector starts with the intercept, which is not penalised.
    pub fn solve(&self, design: &Design) -> Result<(Relaxation, Trace)> {
        let (target, features): (_, Vec<_>) = (design.target, design.features.iter().collect());
        require(target.outputs() == 1, "the alternation fits one output at a time")?;
        let total = target.total_weight();
        let mut priors = vec![Prior { ridge: self.kappa * total, sign: 0.0 }; features.len()];
        priors[0].ridge = 0.0;
        let mut solver = Solver::new(target, &features, priors, design.workers);
        let (mut beta, mut w) = (Vec::new(), vec![0.0; features.len()]);
        let mut trace = Trace { objective: f64::INFINITY, rounds: 0, converged: false };
        while !trace.converged && trace.rounds < MAX_ALTERNATIONS {
            let fit = solver.minimize(
                (trace.rounds > 0).then_some(beta),
                Some(&w),
                0.1 * self.tolerance * total,
            )?;
            beta = fit.coefficients;
            let mut objective = fit.loss / total;
            for (w, &beta) in w.iter_mut().zip(&beta).skip(1) {
                *w = beta - beta.clamp(-self.lambda / self.kappa, self.lambda / self.kappa);
                objective += self.lambda * w.abs() + 0.5 * self.kappa * (beta - *w).powi(2);
            }
            let converged = (trace.objective - objective).abs() <= self.tolerance * objective.abs();
            trace = Trace { objective, rounds: trace.rounds + 1, converged };
        }
        let factors = (0..features.len()).map(|term| f64::from(term > 0)).collect();
        Ok((Relaxation { beta, w, lambda: self.lambda, factors, iterations: trace.rounds }, trace))
    }
}
