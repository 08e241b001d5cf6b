//! From the points that the search chose to a bedside score, as it prints.

use super::{Ensemble, Finisher, Limits};
use crate::Result;
use crate::decimal::{to_decimals, to_digits};
use crate::glm::Design;
use crate::search::{Points, Scaling};
use crate::term::Term;

/// How a scorecard's weights are points.
#[derive(Debug, Clone, Copy)]
pub struct Card {
    /// What a point adds to the positive class's log-odds.
    pub step: f64,
    /// The points of a row that meets no rule.
    pub base: f64,
}

impl Finisher<'_> {
    /// The bedside score of some rules, given their points toward the positive class.
    pub fn as_card(
        &self,
        rules: Vec<Term>,
        Points { points, step, .. }: Points,
        is_fixed: &dyn Fn(&Term) -> bool,
    ) -> Result<(Ensemble, Card)> {
        let summaries = self.design(&rules)?.summaries;
        let counted = self.assemble(rules, &[vec![0.0], points].concat(), summaries)?;
        let most = self.settings.scaling.and_then(Scaling::most_points);
        let (limits, step) = (Limits { weight: most, sign: 1.0 }, to_digits(step, 2));
        let mut model =
            Ensemble { intercept: vec![0.0], ..self.restate(counted, is_fixed, limits)? };
        model.terms.iter_mut().for_each(|own| own.weights[0] *= step);
        let intercept = vec![to_decimals(self.best_intercept(&model)?, 2)];
        Ok((Ensemble { intercept, ..model }, Card { step, base: 0.0 }))
    }

    /// What it is best to add to a model's scores.
    pub(super) fn best_intercept(&self, model: &Ensemble) -> Result<f64> {
        let target = self.response.target.clone().with_offset(&self.scores(model, None)?)?;
        Ok(Design::new(&[], &[], &target, self.workers)?.refit(&[], None, &self.settings.tuning)?.0
            [0])
    }
}
