//! Each loss's name, and the link of the models that it fits.

use std::sync::Arc;

use super::*;
use crate::Error;
use crate::simd::math::exp;

/// Every loss. A new one is a file beside this, and a line here.
pub const FAMILIES: &[Family] = &[
    Family::new("squared_error", Link::Identity, |_, _| Arc::new(squared::Squared)),
    Family {
        level: |_| Some(0.5),
        ..Family::new("huber", Link::Identity, |_, _| Arc::new(huber::Huber(1.0)))
    },
    Family {
        level: Some,
        ..Family::new("quantile", Link::Identity, |level, y| {
            Arc::new(quantile::Quantile::new(level, 1.0, y.len()))
        })
    },
    Family::new("poisson", Link::Log, |_, _| Arc::new(poisson::Poisson)),
    Family::new("gamma", Link::Log, |_, _| Arc::new(gamma::Gamma)),
    Family::new("tweedie", Link::Log, |power, _| tweedie::Tweedie::of_power(power)),
    Family::new("logistic", Link::Logit, |_, _| Arc::new(logistic::Logistic)),
    Family::new("softmax", Link::Softmax, |classes, _| {
        Arc::new(softmax::Softmax(classes as usize))
    }),
    Family::new("cox", Link::Hazard, |_, times| Arc::new(cox::Cox::new(times.to_vec()))),
];

/// Takes the loss's one parameter, and the standardised target.
type Make = fn(f64, &[f64]) -> Arc<dyn Loss>;

/// A loss and its link.
#[derive(Debug)]
pub struct Family {
    /// The loss's name.
    pub name: &'static str,
    /// The link.
    pub link: Link,
    /// Makes the loss.
    pub make: Make,
    /// Given the loss's parameter, the quantile that it is after, if it is not after a mean.
    pub level: fn(f64) -> Option<f64>,
}

impl Family {
    const fn new(name: &'static str, link: Link, make: Make) -> Self {
        Self { name, link, make, level: |_| None }
    }

    /// The one whose loss has this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = FAMILIES.iter().find(|family| family.name == name);
        found.ok_or_else(|| Error::Invalid(format!("no loss is {name}")))
    }
}

/// What a score is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Link {
    /// The prediction itself.
    Identity,
    /// The logarithm of a rate.
    Log,
    /// The log-odds of one of two classes.
    Logit,
    /// One for each class, whose probabilities are in proportion to their exponentials.
    Softmax,
    /// The logarithm of a hazard ratio.
    Hazard,
}

impl Link {
    /// Whether the target is a class.
    pub fn is_for_classes(self) -> bool {
        matches!(self, Self::Logit | Self::Softmax)
    }

    /// Whether weights print as factors.
    pub fn multiplies(self) -> bool {
        matches!(self, Self::Log | Self::Hazard)
    }

    /// Turns one row's scores into its predicted means.
    pub fn invert(self, scores: &mut [f64]) {
        match self {
            Self::Identity => {}
            Self::Log | Self::Hazard => scores[0] = exp(scores[0]),
            Self::Logit => scores[0] = 1.0 / (1.0 + exp(-scores[0])),
            Self::Softmax => {
                let top = scores.iter().copied().fold(f64::MIN, f64::max);
                scores.iter_mut().for_each(|score| *score = exp(*score - top));
                let total: f64 = scores.iter().sum();
                scores.iter_mut().for_each(|score| *score /= total);
            }
        }
    }
}
