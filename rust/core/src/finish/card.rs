//! From the points that the search chose to a scorecard, as it prints.

use std::f64::consts::LN_2;

use super::{Ensemble, Finisher, Limits};
use crate::Result;
use crate::decimal::{to_decimals, to_digits};
use crate::glm::Design;
use crate::search::{Points, Scaling};
use crate::term::Term;

/// A total of `points` is `odds` to one against the positive class; `pdo` more double those.
#[derive(Debug, Clone, Copy)]
pub struct CreditScale {
    /// The points that double the odds.
    pub pdo: f64,
    /// See the type.
    pub odds: f64,
    /// See the type.
    pub points: f64,
}

impl CreditScale {
    /// What a point adds to the positive class's log-odds.
    pub fn step(self) -> f64 {
        -LN_2 / self.pdo
    }

    fn log_odds(self, total: f64) -> f64 {
        (total - self.points) * self.step() - self.odds.ln()
    }
}

/// How a scorecard's weights are points.
#[derive(Debug, Clone, Copy)]
pub struct Card {
    /// What a point adds to the positive class's log-odds.
    pub step: f64,
    /// The points of a row that meets no rule.
    pub base: f64,
}

impl Finisher<'_> {
    /// The scorecard of some rules, given their points toward the positive class.
    pub fn as_card(
        &self,
        rules: Vec<Term>,
        Points { points, step }: Points,
        scale: Option<CreditScale>,
        is_fixed: &dyn Fn(&Term) -> bool,
    ) -> Result<(Ensemble, Card)> {
        let summaries = self.design(&rules)?.summaries;
        let counted = self.assemble(rules, &[vec![0.0], points].concat(), summaries)?;
        let (limits, step) = match self.settings.scaling {
            Some(Scaling::AtMost(most)) => {
                (Limits { weight: Some(most), sign: 1.0 }, to_digits(step, 2))
            }
            _ => (Limits { weight: None, sign: -1.0 }, step),
        };
        let mut model =
            Ensemble { intercept: vec![0.0], ..self.restate(counted, is_fixed, limits)? };
        model.terms.iter_mut().for_each(|own| own.weights[0] *= step);

        let target = self.response.target.clone().with_offset(&self.scores(&model, None)?)?;
        let start =
            Design::new(&[], &[], &target, self.workers)?.refit(&[], &self.settings.tuning)?.0[0];
        let (start, card) = match scale {
            None => (to_decimals(start, 2), Card { step, base: 0.0 }),
            Some(scale) => {
                let base = ((start - scale.log_odds(0.0)) / scale.step()).round_ties_even();
                (scale.log_odds(base), Card { step: scale.step(), base })
            }
        };
        Ok((Ensemble { intercept: vec![start], ..model }, card))
    }
}
