//! SR3 under squared loss, along a path of penalties:
//!
//! `1/2 mean |y - Z beta|^2 + lambda sum_j c_j |w_j| + kappa/2 |beta - w|^2`,
//!
//! where `w_j` holds a term's weights for all outputs, so that classes share their terms.
//! With `G = Z'Z`, `H = G + kappa I` (centred, as means), eliminating beta leaves a group lasso in
//! w whose Gram matrix is `kappa I - kappa^2 H^-1` and whose linear term is `kappa H^-1 Z'y`.
//! Soft-thresholded coordinate updates solve that, each penalty starting from the last one's w.

use ndarray::Array2;

use super::Relaxation;
use crate::Result;
use crate::cholesky::Cholesky;
use crate::glm::products::{Weights, gram};
use crate::glm::{Feature, Outputs, Target};
use crate::simd::Isa;
use crate::tuning::start::{PATH_LENGTH, PENALTY_STEP};
use crate::workers::Workers;

const MAX_SWEEPS: usize = 10_000;

/// How one term is penalised.
#[derive(Debug, Clone, Copy)]
pub struct Penalty {
    /// Its multiple of lambda; zero for a term that must be kept.
    pub factor: f64,
    /// 1 or -1 if its weight may not have the opposite sign, otherwise 0.
    pub sign: f64,
}

/// The lasso in w, and its current solution.
pub struct Path<'a> {
    penalties: &'a [Penalty],
    kappa: f64,
    quadratic: Vec<Vec<f64>>,
    /// For each output, minus the objective's slope in each w.
    slopes: Vec<Vec<f64>>,
    w: Vec<Vec<f64>>,
    lambda: f64,
    sweeps: usize,
    isa: Isa,
}

impl<'a> Path<'a> {
    /// Fits a target's weighted `residuals` under the constant model, in one pass over the rows.
    pub fn new(
        features: &[&Feature],
        (target, residuals): (&Target, Outputs),
        penalties: &'a [Penalty],
        kappa: f64,
        workers: Workers,
    ) -> Result<Self> {
        let (isa, size, total) = (workers.isa, features.len(), target.total_weight());
        let means: Vec<f64> =
            features.iter().map(|feature| feature.dot(isa, &target.weights) / total).collect();
        let products =
            gram(features, Weights { values: &target.weights, uniform: target.uniform }, workers)?;
        let ridge = |row: usize, column| if row == column { kappa } else { 0.0 };
        let shifted = Array2::from_shape_fn((size, size), |(row, column)| {
            products[(row, column)] / total - means[row] * means[column] + ridge(row, column)
        });
        let inverse = Cholesky::new(shifted, isa)?.inverse();
        let slopes = residuals.into_iter().map(|residuals| {
            let covariances: Vec<f64> =
                features.iter().map(|feature| feature.dot(isa, &residuals) / total).collect();
            (0..size).map(|term| kappa * isa.dot(&inverse[term], &covariances)).collect()
        });
        let quadratic =
            |row| (0..size).map(|at| ridge(row, at) - kappa * kappa * inverse[row][at]).collect();
        Ok(Self {
            penalties,
            kappa,
            slopes: slopes.collect(),
            quadratic: (0..size).map(quadratic).collect(),
            w: vec![vec![0.0; size]; target.outputs()],
            lambda: f64::MAX,
            sweeps: 0,
            isa,
        })
    }

    /// Lowers the penalty until `budget` terms are in, or to `least`; returns the strongest terms.
    pub fn descend(
        &mut self,
        budget: usize,
        least: Option<f64>,
        workers: Workers,
    ) -> Result<Vec<usize>> {
        self.solve(f64::MAX, 1e-6, workers)?;
        let entry = |term: usize| norm(&self.slopes, term) / self.penalties[term].factor;
        let optional = (0..self.penalties.len()).filter(|&term| self.penalties[term].factor > 0.0);
        let mut lambda = optional.map(entry).fold(0.0, f64::max);
        for step in 1..=PATH_LENGTH {
            lambda = least.map_or(lambda * PENALTY_STEP, |least| {
                if step == PATH_LENGTH { least } else { least.max(lambda * PENALTY_STEP) }
            });
            self.solve(
                lambda,
                if least == Some(lambda) { 1e-9 } else { (1e-2 * lambda).max(1e-9) },
                workers,
            )?;
            if self.selected().count() >= budget || least == Some(lambda) {
                break;
            }
        }
        let strength = |term: usize| norm(&self.w, term) / self.penalties[term].factor;
        let mut terms: Vec<usize> = self.selected().collect();
        terms.sort_by(|&a, &b| strength(b).abs().total_cmp(&strength(a).abs()));
        terms.truncate(budget);
        Ok(terms)
    }

    /// Sweeps until no coordinate's slope is further than `tolerance` from optimality.
    pub fn solve(&mut self, lambda: f64, tolerance: f64, workers: Workers) -> Result<()> {
        self.lambda = lambda;
        let everyone: Vec<usize> = (0..self.penalties.len()).collect();
        let last_sweep = self.sweeps + MAX_SWEEPS;
        while self.sweep(&everyone) > tolerance && self.sweeps < last_sweep {
            let selected: Vec<usize> = self.selected().collect();
            while self.sweep(&selected) > tolerance && self.sweeps < last_sweep {
                workers.check()?;
            }
        }
        Ok(())
    }

    /// The solution at the last penalty.
    pub fn relaxation(&self) -> Relaxation {
        let w = self.w.concat();
        let beta =
            w.iter().zip(self.slopes.concat()).map(|(w, slope)| w + slope / self.kappa).collect();
        let factors = self.penalties.iter().map(|penalty| penalty.factor).collect();
        Relaxation { beta, w, lambda: self.lambda, factors, iterations: self.sweeps }
    }

    fn selected(&self) -> impl Iterator<Item = usize> {
        (0..self.penalties.len()).filter(|&term| {
            self.penalties[term].factor == 0.0 || self.w.iter().any(|w| w[term] != 0.0)
        })
    }

    /// Updates each term in turn, and returns the largest change in a slope.
    fn sweep(&mut self, terms: &[usize]) -> f64 {
        self.sweeps += 1;
        let mut largest: f64 = 0.0;
        for &term in terms {
            let (Penalty { factor, sign }, curvature) =
                (self.penalties[term], self.quadratic[term][term]);
            let pull = |w: &[f64], slopes: &[f64]| {
                let pull = slopes[term] + curvature * w[term];
                if sign * pull < 0.0 { 0.0 } else { pull }
            };
            let size = self
                .w
                .iter()
                .zip(&self.slopes)
                .map(|(w, slopes)| pull(w, slopes).powi(2))
                .sum::<f64>()
                .sqrt();
            let excess = size - self.lambda * factor;
            let scale =
                if excess > 0.0 && curvature > 1e-12 { excess / (size * curvature) } else { 0.0 };
            for (w, slopes) in self.w.iter_mut().zip(&mut self.slopes) {
                let new = scale * pull(w, slopes);
                let change = new - std::mem::replace(&mut w[term], new);
                if change != 0.0 {
                    self.isa.add_scaled(-change, &self.quadratic[term], slopes);
                    largest = largest.max(change.abs() * curvature);
                }
            }
        }
        largest
    }
}

fn norm(runs: &[Vec<f64>], term: usize) -> f64 {
    runs.iter().map(|run| run[term].powi(2)).sum::<f64>().sqrt()
}
