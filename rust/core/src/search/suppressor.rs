//! Suppressors: terms that mostly take back what other terms gave.
//!
//! A suppressor's weight has the opposite sign to its correlation with the score or, for a step, to
//! its own column's slope. It pays a further penalty, so that it stays only where it plainly helps.

use super::candidate::{Candidate, Factory};
use super::quadratic::Quadratic;
use super::rule::{Bins, Rule, Test};
use crate::glm::{Feature, LINEAR_SPREAD};

/// Below this size, a correlation with the score has no direction.
const LEAST_CORRELATION: f64 = 0.04;

/// What a term would pay as a suppressor.
#[derive(Debug, Clone, Copy, Default)]
pub struct Suppression {
    /// The sign of weight that pays nothing, or 0 if neither pays.
    direction: f64,
    penalty: f64,
}

impl Suppression {
    /// The penalty at a weight.
    pub fn at(self, weight: f64) -> f64 {
        if weight * self.direction < 0.0 { self.penalty } else { 0.0 }
    }
}

/// The score of a fit, which its terms may go with or against.
pub struct Trend<'a> {
    factory: &'a Factory<'a>,
    quadratic: &'a Quadratic<'a>,
    /// The rows' weights times their standardised scores; empty if there is no one score.
    weighted: Vec<f64>,
    total_weight: f64,
    /// Each linear term's column, and the sign of its weight.
    slopes: Vec<(usize, f64)>,
}

impl<'a> Trend<'a> {
    /// That of the `members` with these `coefficients`, for which `quadratic` was made.
    pub fn new(
        factory: &'a Factory,
        quadratic: &'a Quadratic,
        members: &[Candidate],
        coefficients: &[f64],
    ) -> Self {
        let (target, mut weighted) = (quadratic.target, Vec::new());
        if let [output] = &quadratic.outputs[..] {
            let scores = output.scores[..target.rows].iter().copied();
            weighted = Feature::standardized(scores, &target.weights).0;
            weighted.iter_mut().zip(&target.weights).for_each(|(score, weight)| *score *= weight);
        }
        let slope =
            |(term, weight): (&Candidate, &f64)| Some((term.linear_column()?, weight.signum()));
        let slopes = members.iter().zip(coefficients).filter_map(slope).collect();
        Self { factory, quadratic, weighted, total_weight: target.total_weight(), slopes }
    }

    /// What a term would pay.
    pub fn suppression(&self, term: &Candidate) -> Suppression {
        if self.weighted.is_empty() || term.required || term.is_incumbent() {
            return Suppression::default();
        }
        Suppression {
            direction: self.along_slope(term).unwrap_or_else(|| self.along_score(term)),
            penalty: self.factory.complexity.suppressor,
        }
    }

    fn along_slope(&self, term: &Candidate) -> Option<f64> {
        let &[Test { column, bins, .. }] = term.own_rule().map(Rule::tests)? else { return None };
        let (_, sign) = self.slopes.iter().find(|slope| slope.0 == column)?;
        match bins {
            Bins::Above(1..) => Some(*sign),
            Bins::AtMost(1..) => Some(-sign),
            _ => None,
        }
    }

    fn along_score(&self, term: &Candidate) -> f64 {
        let mean = |values| term.feature.dot(self.factory.sample.isa, values) / self.total_weight;
        let spread = match *term.feature {
            Feature::Bits(ref rows) => {
                let target = self.quadratic.target;
                let support = if target.uniform {
                    self.factory.sample.isa.count_both(rows, rows) as f64 / self.total_weight
                } else {
                    mean(&target.weights)
                };
                (support * (1.0 - support)).sqrt()
            }
            Feature::Dense(_) => LINEAR_SPREAD,
        };
        let covariance = mean(&self.weighted);
        if covariance.abs() > LEAST_CORRELATION * spread { covariance.signum() } else { 0.0 }
    }
}
