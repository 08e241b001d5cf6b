//! What a model pays as a whole, for what there is to read.
//!
//! Its length is the numbers and category names that its terms print. A budget on that is a barrier
//! in the objective: the nearer a model comes to it, the more each further value costs. So a long
//! term must be worth several short ones, wherever the model stands.
//!
//! A bend or a step in a column that has a slope pays extra. The best place for such a patch always
//! gains a little, as does sharing a large weight under the ridge.

use super::candidate::Candidate;
use crate::tuning::Tuning;

/// The price of a value beyond the budget, in log-likelihood.
const PROHIBITIVE: f64 = 1e7;

/// The prices.
#[derive(Debug, Clone, Default)]
pub struct ReadingCost {
    /// For each length up to the budget; none without one.
    totals: Vec<f64>,
    patch: f64,
}

/// What some terms print, as a tally that terms can join.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    counts: Counts,
    /// The column of each lone slope, and of each rule on one column.
    slopes: Vec<usize>,
    steps: Vec<usize>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Counts {
    /// The numbers and category names.
    length: usize,
    /// The bends, and the steps in columns that have a slope.
    patches: usize,
}

impl Reading {
    /// That of some terms.
    pub fn of<'a>(terms: impl IntoIterator<Item = &'a Candidate>) -> Self {
        let mut reading = Self::default();
        for term in terms {
            reading.counts = reading.with(term);
            reading.slopes.extend(term.lone_slope().map(|slope| slope.column));
            reading.steps.extend(term.step_column());
        }
        reading
    }

    /// The counts with one more term.
    fn with(&self, term: &Candidate) -> Counts {
        let mut counts = Counts { length: self.counts.length + term.length, ..self.counts };
        match (term.lone_slope().map(|slope| slope.column), term.step_column()) {
            // A bend has one of its knots in common with the curve.
            (Some(column), _) if self.slopes.contains(&column) => {
                (counts.length, counts.patches) = (counts.length - 1, counts.patches + 1)
            }
            (Some(column), _) => {
                counts.patches += self.steps.iter().filter(|&&it| it == column).count()
            }
            (_, Some(column)) => counts.patches += usize::from(self.slopes.contains(&column)),
            _ => {}
        }
        counts
    }
}

impl ReadingCost {
    /// The prices under any `budget`, given the units of the penalty on description.
    pub fn new(budget: Option<usize>, (detail, occam): (f64, f64), tuning: &Tuning) -> Self {
        let totals = |budget: usize| {
            let add = |total: &mut f64, length: usize| {
                let odds = length as f64 / (budget + 1 - length) as f64;
                *total += tuning.value * detail * odds * odds;
                Some(*total)
            };
            (0..=budget).scan(0.0, add).collect()
        };
        Self {
            totals: budget.map(totals).unwrap_or_default(),
            patch: tuning.patch * (detail + occam),
        }
    }

    /// What a model pays.
    pub fn total(&self, reading: &Reading) -> f64 {
        self.at(reading.counts)
    }

    /// What it would pay with one more term.
    pub fn total_with(&self, reading: &Reading, term: &Candidate) -> f64 {
        self.at(reading.with(term))
    }

    /// What its last value costs.
    pub fn price(&self, reading: &Reading) -> f64 {
        let shorter = Counts { length: reading.counts.length.saturating_sub(1), ..reading.counts };
        self.at(reading.counts) - self.at(shorter)
    }

    fn at(&self, Counts { length, patches }: Counts) -> f64 {
        let for_length = match (self.totals.get(length), self.totals.last()) {
            (Some(&total), _) => total,
            (None, Some(last)) => last + PROHIBITIVE * (length + 1 - self.totals.len()) as f64,
            (None, None) => 0.0,
        };
        for_length + self.patch * patches as f64
    }
}
