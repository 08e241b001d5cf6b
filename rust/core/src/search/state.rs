//! Where a local search stands.

use ndarray::Array2;

use super::candidate::Candidate;
use super::reading::{Reading, ReadingCost};
use crate::Result;
use crate::cholesky::Cholesky;
use crate::glm::{Fit, Shrinkage};
use crate::simd::Isa;

/// Terms and their fit.
#[derive(Clone)]
pub struct State<'a> {
    pub members: Vec<Candidate>,
    pub fit: Fit,
    pub shrinkage: Shrinkage<'a>,
    /// The solver's last Gram matrices, whose curvatures may be those of a nearby fit.
    pub grams: Vec<Array2<f64>>,
    /// What a model pays as a whole.
    pub reading_cost: &'a ReadingCost,
}

/// Where a fit may start: near its coefficients and, if known, its Gram matrices.
pub struct Guess {
    pub coefficients: Vec<f64>,
    pub grams: Vec<Array2<f64>>,
}

impl Guess {
    /// The same with `more` members of weight zero after the `present` ones.
    pub fn with_more(self, more: usize, present: usize) -> Self {
        let longer = |run: &[f64]| [run, &vec![0.0; more]].concat();
        Self {
            coefficients: self.coefficients.chunks(present).flat_map(longer).collect(),
            grams: Vec::new(),
        }
    }

    /// The same without one member.
    pub fn without(mut self, member: usize) -> Self {
        for (output, gram) in self.grams.iter_mut().enumerate().rev() {
            self.coefficients.remove(output * gram.nrows() + member);
            let kept: Vec<usize> = (0..gram.nrows()).filter(|&at| at != member).collect();
            *gram = Array2::from_shape_fn([kept.len(); 2], |(a, b)| gram[(kept[a], kept[b])]);
        }
        self
    }
}

impl State<'_> {
    /// A start for another fit of the members.
    pub fn guess(&self) -> Guess {
        Guess { coefficients: self.fit.coefficients.clone(), grams: self.grams.clone() }
    }

    /// For each output, about the covariance of the members' weights, in units of the dispersion.
    pub fn covariances(&self, isa: Isa) -> Result<Vec<Vec<Vec<f64>>>> {
        let inverse = |mut gram: Array2<f64>| {
            for (own, term) in gram.diag_mut().into_iter().zip(&self.members) {
                *own += term.ridge(&self.shrinkage) + 1e-9;
            }
            Ok(Cholesky::new(gram, isa)?.inverse())
        };
        self.grams.iter().cloned().map(inverse).collect()
    }

    /// About the log-likelihood that would be lost if `factor` times one weight had to cancel
    /// another: half their Wald statistic.
    pub fn cost_of_tying(
        &self,
        covariances: &[Vec<Vec<f64>>],
        (one, factor, other): (usize, f64, usize),
    ) -> f64 {
        let runs = self.fit.coefficients.chunks(self.members.len()).zip(covariances);
        let test = |(weights, of): (&[f64], &Vec<Vec<f64>>)| {
            let variance =
                factor * (factor * of[one][one] + 2.0 * of[one][other]) + of[other][other];
            (factor * weights[one] + weights[other]).powi(2) / variance
        };
        runs.map(test).sum::<f64>() / (2.0 * self.shrinkage.dispersion)
    }

    /// What the member at a position adds to the objective, besides its ridge.
    pub fn cost(&self, member: usize) -> f64 {
        let (before, after) = (&self.members[..member], &self.members[member + 1..]);
        let (cost, others) = (self.reading_cost, Reading::of(before.iter().chain(after)));
        self.own_cost(member) + cost.total_with(&others, &self.members[member])
            - cost.total(&others)
    }

    /// What its last printed value costs.
    pub fn price(&self) -> f64 {
        self.reading_cost.price(&Reading::of(&self.members))
    }

    fn own_cost(&self, member: usize) -> f64 {
        self.members[member].cost(self.fit.coefficients[member], &self.shrinkage)
    }

    /// What the search minimises, in units of log-likelihood. Every move is judged by this.
    pub fn objective(&self) -> f64 {
        self.fit.objective() / self.shrinkage.dispersion + self.penalty()
    }

    /// The part of that which the members cost.
    pub fn penalty(&self) -> f64 {
        let own: f64 = (1..self.members.len()).map(|member| self.own_cost(member)).sum();
        own + self.reading_cost.total(&Reading::of(&self.members))
    }
}
