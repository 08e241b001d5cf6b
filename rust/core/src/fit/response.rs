//! The target as the solver takes it: free of its unit, so that the unit changes no choice.

use crate::Result;
use crate::data::input::{Response, Vector, lower_median};
use crate::glm::{Summary, Target};
use crate::loss::{Family, Link};
use crate::simd::math::ln;
use crate::term::Term;

/// In spreads. A robust loss's fit is the same for any error past this, and its sums lose digits.
const FARTHEST_ERROR: f64 = 1e6;

/// What to fit. The caller's target, or its rate, is `centre + scale * values`.
#[derive(Debug, Clone)]
pub struct Standardized {
    /// Under the log link its weights include the exposure. Its offsets have a mean of zero.
    pub target: Target,
    /// The loss and its link.
    pub family: &'static Family,
    /// The quantile that a robust loss is after.
    pub level: Option<f64>,
    /// See the type.
    pub centre: f64,
    /// See the type.
    pub scale: f64,
    /// The mean of the caller's offsets.
    pub offset_mean: f64,
}

impl Standardized {
    /// Standardises a response for the loss with this name.
    pub fn new(response: &Response, loss: &str) -> Result<Self> {
        let family = Family::named(loss)?;
        let level = (family.level)(response.parameter);
        let to_vec = |vector: &Option<Vector>| vector.as_ref().map(|vector| vector.to_vec());
        let (mut values, mut weights) = (response.values.to_vec(), to_vec(&response.weights));
        if let Some(exposures) = &response.exposures {
            values.iter_mut().zip(exposures).for_each(|(value, exposure)| *value /= exposure);
            let weights = weights.get_or_insert_with(|| vec![1.0; values.len()]);
            weights.iter_mut().zip(exposures).for_each(|(weight, exposure)| *weight *= exposure);
        }
        if let Some(weights) = &mut weights {
            let mean = mean_of(weights, None);
            weights.iter_mut().for_each(|weight| *weight /= mean);
        }
        let (weights, mut offsets) = (weights.as_deref(), to_vec(&response.offsets));
        let offset_mean = offsets.as_ref().map_or(0.0, |offsets| mean_of(offsets, weights));
        offsets.iter_mut().flatten().for_each(|offset| *offset -= offset_mean);

        let (mut centre, mut scale) = (0.0, 1.0);
        if family.link == Link::Log {
            scale = mean_of(&values, weights);
            values.iter_mut().for_each(|rate| *rate /= scale);
        } else if family.link == Link::Identity {
            values
                .iter_mut()
                .zip(offsets.iter().flatten())
                .for_each(|(value, offset)| *value -= offset);
            (centre, scale) = standardize(&mut values, weights, level);
            for (value, offset) in values.iter_mut().zip(offsets.iter_mut().flatten()) {
                *offset /= scale;
                *value += *offset;
            }
        }
        let target = Target::new(loss, response.parameter, &values, weights)?;
        let target = match offsets {
            Some(offsets) => target.with_offset(&offsets)?,
            None => target,
        };
        Ok(Self { target, family, level, centre, scale, offset_mean })
    }

    fn weight_unit(&self) -> f64 {
        if self.family.link == Link::Identity { self.scale } else { 1.0 }
    }

    /// The model's weight for a term, given the solver's. Only a rule reaches the solver as it is;
    /// any other term is standardised.
    pub fn per_unit(&self, weight: f64, term: &Term, summary: &Summary) -> f64 {
        let is_scaled = !term.is_rule() && summary.spread > 0.0;
        weight * self.weight_unit() / if is_scaled { summary.spread } else { 1.0 }
    }

    /// The model's intercept, given the solver's.
    pub fn intercept(&self, standardized: f64) -> f64 {
        let log_rate = if self.family.link == Link::Log { ln(self.scale) } else { 0.0 };
        standardized * self.weight_unit() + self.centre + log_rate - self.offset_mean
    }
}

fn mean_of(values: &[f64], weights: Option<&[f64]>) -> f64 {
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let total = weights.map_or(values.len() as f64, |weights| weights.iter().sum());
    let share = 1.0 / total;
    values.iter().enumerate().map(|(row, value)| value * (weight(row) * share)).sum()
}

/// Takes a centre and a spread out of the values, and returns them: robust ones, given a `level`.
fn standardize(values: &mut [f64], weights: Option<&[f64]>, level: Option<f64>) -> (f64, f64) {
    let first = values[0];
    if values.iter().all(|&value| value == first) {
        values.fill(0.0);
        return (first, 1.0);
    }
    // Working near one keeps squares finite.
    let size = values.iter().fold(0.0, |size, value| value.abs().max(size));
    values.iter_mut().for_each(|value| *value /= size);
    let centre =
        level.map_or_else(|| mean_of(values, weights), |_| lower_median(values.iter().copied()));
    values.iter_mut().for_each(|value| *value -= centre);
    let spread = match level {
        None => {
            mean_of(&values.iter().map(|value| value * value).collect::<Vec<_>>(), weights).sqrt()
        }
        Some(level) => {
            // Leaving out ties with the median keeps a spread for a target that is mostly zero,
            // and a far quantile may lie among values of another scale.
            let usual =
                1.5 * lower_median(values.iter().filter(|&&it| it != 0.0).map(|it| it.abs()));
            let rank = (level * (values.len() - 1) as f64).round_ties_even() as usize;
            usual.max(values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1.abs() / 2.0)
        }
    };
    let spread = if spread > 0.0 { spread } else { 1.0 };
    values
        .iter_mut()
        .for_each(|value| *value = (*value / spread).clamp(-FARTHEST_ERROR, FARTHEST_ERROR));
    (centre * size, spread * size)
}
