//! What a search may spend, and how it weighs evidence.

use super::Scaling;
use crate::tuning::Tuning;
use crate::tuning::budgets::USUAL_CANDIDATES;
use crate::tuning::penalties::FEW_SHARE;

/// The budgets and the tuned numbers.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Whether to grow the default forest.
    pub grow: bool,
    /// Whether number columns may be linear terms.
    pub linear: bool,
    /// The most terms.
    pub max_terms: usize,
    /// The most numbers and category names that the terms print, if that is limited.
    pub max_length: Option<usize>,
    /// The most conditions in a rule.
    pub max_conditions: usize,
    /// The fewest rows behind a term, if not the usual number.
    pub min_rows: Option<usize>,
    /// Their least share, or zero.
    pub min_share: f64,
    /// The most rules that SR3 chooses among.
    pub r_max: usize,
    /// Where the path of penalties stops, if not at the budget.
    pub lambda: Option<f64>,
    /// The weight that ties beta to w.
    pub kappa: f64,
    /// How much simple, recurring terms are preferred.
    pub stability: f64,
    /// Whether the local search runs, or SR3's choice stands.
    pub polish: bool,
    /// If the model is a scorecard, what its points may be.
    pub scaling: Option<Scaling>,
    /// Seeds the sample and the forest.
    pub seed: u64,
    /// The tuned numbers.
    pub tuning: Tuning,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            grow: true,
            linear: true,
            max_terms: 20,
            max_length: None,
            max_conditions: 3,
            min_rows: None,
            min_share: 0.0,
            r_max: USUAL_CANDIDATES.0,
            lambda: None,
            kappa: 1.0,
            stability: 1.0,
            polish: true,
            scaling: None,
            seed: 0,
            tuning: Tuning::DEFAULT,
        }
    }
}

impl Settings {
    /// Whether the search may make terms of its own, and choose how many.
    pub(super) fn is_free(&self) -> bool {
        self.grow && self.polish && self.lambda.is_none()
    }

    /// The fewest of some `rows` behind a term, if the caller has a number or a share.
    pub fn least_rows(&self, rows: usize) -> Option<usize> {
        let share = (self.min_share * rows as f64 * (1.0 - 1e-12)).ceil() as usize;
        self.min_rows.or((share > 0).then_some(share))
    }

    /// Of some `rows`, fewer than this are too few to rest anything on.
    pub fn few_rows(&self, rows: usize) -> usize {
        let few = (FEW_SHARE * rows as f64).clamp(1.0, self.tuning.min_rows) as usize;
        few.min(self.min_rows.unwrap_or(usize::MAX))
    }
}
