//! The budget on a printout's length, counted in the numbers and category names that it holds.
//!
//! The budget is a barrier in the objective: the nearer a model comes to it, the more each further
//! value costs. So a long term must be worth several short ones, wherever the model stands.

use crate::tuning::Tuning;

/// The price of a value beyond the budget, in log-likelihood.
const PROHIBITIVE: f64 = 1e7;

/// What a model pays for its length.
#[derive(Debug, Clone, Default)]
pub struct LengthCost {
    /// For each length up to the budget; none without one.
    totals: Vec<f64>,
}

impl LengthCost {
    /// The cost under any `budget`, given the unit of the penalty on description.
    pub fn new(budget: Option<usize>, detail: f64, tuning: &Tuning) -> Self {
        let Some(budget) = budget else { return Self::default() };
        let add = |total: &mut f64, length: usize| {
            let odds = length as f64 / (budget + 1 - length) as f64;
            *total += tuning.value * detail * odds.powf(tuning.value_power);
            Some(*total)
        };
        Self { totals: (0..=budget).scan(0.0, add).collect() }
    }

    /// What a model of some length pays.
    #[inline(always)]
    pub fn total(&self, length: usize) -> f64 {
        match (self.totals.get(length), self.totals.last()) {
            (Some(&total), _) => total,
            (None, Some(last)) => last + PROHIBITIVE * (length + 1 - self.totals.len()) as f64,
            (None, None) => 0.0,
        }
    }

    /// What the last value of such a model costs.
    pub fn price(&self, length: usize) -> f64 {
        self.total(length) - self.total(length.saturating_sub(1))
    }
}
