//! A normal law over the cells' log-odds, on which linear constraints are imposed one at a time.

use std::ops::Range;

/// A variance below this means that a constraint holds already.
const SETTLED: f64 = 1e-13;

/// Positions and their coefficients, whose weighted sum must be zero.
pub type Constraint = Vec<(usize, f64)>;

/// The estimates and their covariance.
#[derive(Debug, Clone)]
pub struct Normal {
    pub mean: Vec<f64>,
    pub covariance: Vec<Vec<f64>>,
}

impl Normal {
    /// The law of some of the estimates, with all the others free to follow them.
    pub fn marginal(&self, range: Range<usize>) -> Self {
        let rows = self.covariance[range.clone()].iter();
        Self {
            mean: self.mean[range.clone()].to_vec(),
            covariance: rows.map(|row| row[range.clone()].to_vec()).collect(),
        }
    }

    /// Conditions on a constraint. Returns the log-likelihood lost, which is half of Wald's
    /// statistic, or none if the constraint held already.
    pub fn impose(&mut self, constraint: &Constraint) -> Option<f64> {
        let apply = |values: &Vec<f64>| constraint.iter().map(|&(at, by)| by * values[at]).sum();
        let along: Vec<f64> = self.covariance.iter().map(apply).collect();
        let (excess, variance): (f64, f64) = (apply(&self.mean), apply(&along));
        if variance < SETTLED {
            return None;
        }
        for ((mean, row), own) in self.mean.iter_mut().zip(&mut self.covariance).zip(&along) {
            *mean -= own * excess / variance;
            row.iter_mut().zip(&along).for_each(|(value, other)| *value -= own * other / variance);
        }
        Some(0.5 * excess * excess / variance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tying_two_independent_estimates_gives_their_precision_weighted_mean() {
        let covariance = vec![vec![1.0, 0.0], vec![0.0, 3.0]];
        let mut normal = Normal { mean: vec![0.0, 4.0], covariance };
        let tie = vec![(0, 1.0), (1, -1.0)];
        assert_eq!(normal.impose(&tie), Some(2.0));
        assert_eq!(normal.mean, [1.0, 1.0]);
        assert_eq!(normal.impose(&tie), None);
    }
}
