//! The unpenalised fit of known terms, and the two matrices of its sandwich covariance.

use super::{Design, Feature, Prior, Solver};
use crate::Result;
use crate::error::require;

/// The Newton decrement, for each row, below which the coefficients have all their digits.
const TOLERANCE: f64 = 1e-18;
/// A robust loss's scale follows the fit, and settles within this many fits.
const RESCALINGS: usize = 12;

/// An M-estimate. Matrices are square and flat, in the layout of the coefficients.
#[derive(Debug, Clone)]
pub struct Estimate {
    /// A run for each output, the intercept first in each.
    pub coefficients: Vec<f64>,
    /// The loss's Hessian.
    pub hessian: Vec<f64>,
    /// The sum over clusters of the outer products of their scores.
    pub score_products: Vec<f64>,
}

impl Design<'_> {
    /// Fits without a ridge or winsorising. `clusters` numbers each row's, from zero.
    pub fn unpenalized(&self, clusters: &[usize]) -> Result<Estimate> {
        let (mut target, isa) = (self.target.clone(), self.workers.isa);
        let are_numbered = clusters.iter().all(|&cluster| cluster < target.rows);
        require(clusters.len() == target.rows && are_numbered, "wrong clusters")?;
        let features: Vec<&Feature> = self.features.iter().collect();
        let solve = |target: &_, start| {
            Solver::new(target, &features, vec![Prior::default(); features.len()], self.workers)
                .minimize(start, None, TOLERANCE * self.target.rows as f64)
        };
        let mut fit = solve(&target, None)?;
        for _ in 0..RESCALINGS {
            let Some(loss) = target.loss.rescaled(&target, &fit.means) else { break };
            target.loss = loss;
            fit = solve(&target, Some(fit.coefficients))?;
        }

        let directions =
            (0..target.outputs()).flat_map(|at| features.iter().map(move |it| (at, it)));
        let parts = self.workers.map(directions, |(output, feature)| {
            let mut changes = vec![vec![0.0; target.weights.len()]; target.outputs()];
            feature.add_to(isa, 1.0, &mut changes[output]);
            let mut scores = vec![0.0; clusters.iter().max().map_or(0, |last| last + 1)];
            let own = target.loss.row_scores(&target, output, &fit.means, &changes[output]);
            clusters.iter().zip(own).for_each(|(&cluster, score)| scores[cluster] += score);
            target.loss.hessian_times(&target, &fit.means, &mut changes);
            let products =
                changes.iter().flat_map(|run| features.iter().map(|it| it.dot(isa, run)));
            (products.collect::<Vec<_>>(), scores)
        })?;
        let pairs = parts.iter().flat_map(|a| parts.iter().map(|b| isa.dot(&a.1, &b.1)));
        Ok(Estimate {
            coefficients: fit.coefficients,
            score_products: pairs.collect(),
            hessian: parts.into_iter().flat_map(|(products, _)| products).collect(),
        })
    }
}
