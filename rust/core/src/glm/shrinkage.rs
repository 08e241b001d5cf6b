//! The dispersion that a fit leaves, and the ridge on its weights.
//!
//! The ridge is a normal prior whose precision is estimated by empirical Bayes: it starts from
//! what is usual and moves towards what the fitted weights show, so many weak effects shrink more.

use super::{Fit, Target};
use crate::loss::Scale;
use crate::tuning::Tuning;
use crate::tuning::penalties::{SEPARATED_RIDGE, SEPARATION_POWER};

/// A perfect fit still needs a scale. Targets are standardised, so this is relative to their own.
const MIN_DISPERSION: f64 = 1e-6;

/// The current estimates.
#[derive(Debug, Clone, Copy)]
pub struct Shrinkage<'a> {
    tuning: &'a Tuning,
    scale: Scale,
    /// The usual precision of a rule's weight.
    pub usual_precision: f64,
    /// The loss that one unit of log-likelihood is worth.
    pub dispersion: f64,
    /// The prior's precision, as a multiple of the usual one.
    precision: f64,
    /// An extra L0 penalty near separation. The ridge is then all that is left to lower, and a
    /// needless term could lower it by sharing a large weight.
    pub separation_penalty: f64,
}

impl<'a> Shrinkage<'a> {
    /// The estimates before any fit, for a standardised target.
    pub fn usual(target: &Target, tuning: &'a Tuning) -> Self {
        let scale = target.loss.scale();
        // Each of several classes has a weight, and only their differences count.
        let usual_precision = tuning.precision * scale.curvature / target.outputs().min(2) as f64;
        // A full ridge would flatten even a perfect term, and so confirm itself. A light one
        // shows what the weights are.
        let precision = tuning.first_precision;
        Self { tuning, scale, usual_precision, dispersion: 1.0, precision, separation_penalty: 0.0 }
    }

    /// The ridge on a rule's weights.
    pub fn rule(&self) -> f64 {
        self.dispersion * self.precision * self.usual_precision
    }

    /// The ridge on the weights of a linear term with the spread of a typical rule.
    pub fn linear(&self) -> f64 {
        // Near separation it loses its advantage, or a steep slope would pass for a clean cut.
        self.rule()
            * (self.tuning.linear_ridge_share + self.separation_penalty.min(SEPARATED_RIDGE))
    }

    /// The estimates after a fit that used these.
    pub fn after(&self, fit: &Fit, target: &Target) -> Self {
        let Tuning { selection_bias, hyperprior_weights, separation, .. } = self.tuning;
        let features = fit.coefficients.len() / target.outputs();
        let terms = (features - 1) as f64;
        let weights = terms * target.outputs().saturating_sub(1).max(1) as f64;
        let squares = 2.0 * fit.penalty / (self.dispersion * self.precision);
        let ridge_share = fit.penalty / fit.objective().max(f64::MIN_POSITIVE);
        Self {
            dispersion: target.loss.dispersion(target, &fit.means, features).max(MIN_DISPERSION),
            precision: (weights + (selection_bias - 1.0) * terms + hyperprior_weights)
                / (squares + hyperprior_weights),
            separation_penalty: if self.scale.vanishes {
                separation * ridge_share.powi(SEPARATION_POWER)
            } else {
                0.0
            },
            ..*self
        }
    }
}
