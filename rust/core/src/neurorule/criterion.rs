//! The one criterion by which lists are compared: log loss plus an L0 penalty.
//!
//! A list divides the rows into cells, each with its own class shares. As in SR4-Fit, a condition
//! pays for the *search* that found it, by the logarithm of its alternatives, and for its
//! *description*, in shares of all that the networks explain.

use super::data::{Input, Targets};
use crate::bits;
use crate::simd::math::ln;

/// The two parts of a penalty.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Penalty {
    /// For the search: the evidence that is needed.
    pub search: f64,
    /// For what there is to read.
    pub description: f64,
}

/// The share that a list states for a class: its own, after one more row of the `prior` share.
#[inline(always)]
pub fn smoothed_share(count: f64, total: f64, prior: f64) -> f64 {
    (count + prior) / (total + 1.0)
}

/// The log loss of a cell with these weights of the classes.
#[inline(always)]
pub fn log_loss(counts: &[f64], prior: &[f64]) -> f64 {
    let total: f64 = counts.iter().sum();
    let present = counts.iter().zip(prior).filter(|(count, _)| **count > 1e-9);
    present.map(|(&count, &prior)| -count * ln(smoothed_share(count, total, prior))).sum()
}

/// The penalties of one fit.
#[derive(Debug, Clone)]
pub struct Criterion {
    /// Each class's share of all the rows.
    pub prior: Vec<f64>,
    /// On the description of a rule's outcome.
    pub rule: f64,
    /// On the search for its class shares.
    pub shares: f64,
    /// On each condition of a rule after the first: narrow rules follow noise most easily.
    pub further: f64,
    /// On a condition's choice of a column.
    pub column: f64,
    /// For each column, the factor on a condition's search.
    pub search_factors: Vec<f64>,
    /// On the description of one cut or category.
    pub description: f64,
    /// On a connection, where a network is a shorter account of the search than its rules are.
    pub link: f64,
    /// The fewest rows in a cell.
    pub min_rows: f64,
}

impl Criterion {
    /// The penalty on a condition that reads some `inputs` of one column.
    pub fn condition<'a>(&self, inputs: impl Iterator<Item = &'a Input>) -> Penalty {
        let (mut total, mut factor) = (Penalty { search: self.column, description: 0.0 }, 0.0);
        for Input { column, penalty, .. } in inputs {
            total.search += penalty.search;
            total.description += penalty.description;
            factor = self.search_factors[*column];
        }
        Penalty { search: factor * total.search, description: self.description * total.description }
    }
}

/// The factor by which dependence within `groups` inflates the variance of a column's scores, taken
/// over some of its `inputs` and all the classes: the cluster-robust variance over the plain one.
pub fn design_effect<'a>(
    inputs: impl Iterator<Item = &'a Input>,
    targets: Targets,
    groups: &[u32],
) -> f64 {
    let (shares, n_rows) = (targets.shares(), groups.len() as f64);
    let mut totals = vec![0.0; groups.iter().max().map_or(0, |&last| last as usize + 1)];
    let (mut robust, mut plain) = (0.0, f64::MIN_POSITIVE);
    for input in inputs {
        let share_on = bits::rows(&input.rows).count() as f64 / n_rows;
        for (class, share) in shares.iter().enumerate() {
            let score = |row: usize| {
                let residual =
                    targets.weights[row] * (f64::from(targets.labels[row] == class) - share);
                residual * (f64::from(bits::contains(&input.rows, row)) - share_on)
            };
            let mean = (0..groups.len()).map(score).sum::<f64>() / n_rows;
            for (row, &group) in groups.iter().enumerate() {
                totals[group as usize] += score(row) - mean;
                plain += (score(row) - mean).powi(2);
            }
            robust += totals.iter_mut().map(|total| std::mem::take(total).powi(2)).sum::<f64>();
        }
    }
    (robust / plain).max(1.0)
}
