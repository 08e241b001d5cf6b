//! What is done where a rule's outcome is no mean, but a quantile or a survival.

use super::{Ensemble, Finisher};
use crate::glm::Target;
use crate::loss::quantile_of;
use crate::score::cover;
use crate::survival::{Lifetimes, time_order};
use crate::term::Term;
use crate::{Result, bits};

impl Finisher<'_> {
    /// The best constant, if the terms of a model that is after a quantile do no better.
    ///
    /// Robust losses are fitted in a smooth form. Where many targets tie at the quantile, as zeros
    /// do, smoothing makes terms of what moves only the mean.
    pub(super) fn better_constant(&self, model: &Ensemble) -> Result<Option<Ensemble>> {
        let Some(level) = self.response.level else { return Ok(None) };
        // The standardised target's gross errors are held near enough to leave a sum its digits.
        let (Target { values, weights, offset, rows, .. }, scale) =
            (&self.response.target, self.response.scale);
        let net = |row: usize| values[0][row] - offset.as_ref().map_or(0.0, |offsets| offsets[row]);
        // The best intercept for some scores, and the pinball loss that it leaves.
        let centred = |scores: Vec<f64>| {
            let errors = Vec::from_iter(
                (0..).zip(scores).map(|(row, score)| (net(row) - score / scale, weights[row])),
            );
            let centre = quantile_of(errors.clone(), level);
            let pinball = |error: f64| level * error - error.min(0.0);
            (
                centre,
                errors.iter().map(|(error, weight)| weight * pinball(error - centre)).sum::<f64>(),
            )
        };
        let (constant, loss) = centred(vec![0.0; *rows]);
        let is_better = !model.terms.is_empty() && centred(self.scores(model, None)?).1 < loss;
        Ok((!is_better).then(|| Ensemble {
            intercept: vec![self.response.intercept(constant)],
            terms: Vec::new(),
        }))
    }

    /// The model with each rule's quantile, if its loss is after one.
    pub(super) fn with_outcomes(&self, model: Ensemble) -> Result<Ensemble> {
        let Some(level) = self.response.level else { return Ok(model) };
        let (values, weights) =
            (&self.inspected.data.response.values, &self.response.target.weights);
        self.with_each_outcome(model, |set| {
            let rows: Vec<(f64, f64)> =
                bits::rows(set).map(|row| (values[row], weights[row])).collect();
            vec![if rows.is_empty() { 0.0 } else { quantile_of(rows, level) }]
        })
    }

    /// The model with each rule's survival to a `horizon`, or -1 if that is unknown, and its events.
    pub fn with_survivals(&self, model: Ensemble, horizon: f64) -> Result<Ensemble> {
        let (times, weights) =
            (self.inspected.data.response.values.to_vec(), &self.response.target.weights);
        let order = time_order(&times);
        self.with_each_outcome(model, |set| {
            let order: Vec<u32> =
                order.iter().copied().filter(|&row| bits::contains(set, row as usize)).collect();
            let events =
                order.iter().filter(|&&row| times[row as usize].is_sign_positive()).count();
            let share =
                Lifetimes { times: &times, weights, order: &order }.kaplan_meier(&[horizon])[0];
            vec![if share.is_nan() { -1.0 } else { share }, events as f64]
        })
    }

    fn with_each_outcome(
        &self,
        mut model: Ensemble,
        outcome: impl Fn(&[u64]) -> Vec<f64>,
    ) -> Result<Ensemble> {
        let terms: Vec<Term> = model.terms.iter().map(|own| own.term.clone()).collect();
        let sets = cover(&terms, self.columns, self.response.target.rows, self.workers)?;
        for (own, set) in model.terms.iter_mut().zip(sets) {
            if own.term.conditions().next().is_some() {
                own.summary.outcome = outcome(&set);
            }
        }
        Ok(model)
    }
}
