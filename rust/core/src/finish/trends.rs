//! Trends: slopes over time. New rows come later than the training rows, so a slope that lasts to
//! the last of those goes on for about as long again as it was seen.

use super::{Ensemble, Finisher};
use crate::binning::{Kind, Roundness};
use crate::data::input::Input;
use crate::data::time::counts_time;
use crate::term::{Factor, Term};
use crate::tuning::time::TREND_REACH;

/// A slope that goes on past the training rows.
#[derive(Debug, Clone, Copy)]
pub struct Trend {
    /// The position of its input.
    pub input: usize,
    /// The time at which it ends.
    pub end: f64,
    /// The most that it adds to the first score after the training rows.
    pub growth: f64,
}

impl Finisher<'_> {
    /// Extends a model's slopes over time, but for any that are `required` or reach as far already.
    pub(super) fn extend_trends(&self, model: &mut Ensemble, required: &[Term]) {
        let free = model.terms.iter_mut().filter(|own| !required.contains(&own.term));
        for factor in free.flat_map(|own| &mut own.term.factors) {
            let Factor::Clipped(input, clip) = factor else { continue };
            let (input, (low, high)) = (&self.inspected.data.inputs[*input], clip.bounds);
            let Some(last) = last_time(input, high) else { continue };
            let roundness = match &input.kind {
                Kind::Ordered(listed @ Roundness::Listed(_)) => listed,
                _ => &Roundness::Decimal,
            };
            let (reach, slack) = (TREND_REACH.0 * (last - low), TREND_REACH.1 * (last - low));
            clip.bounds.1 = high.max(roundness.outward(last + reach, slack));
        }
    }

    /// A model's trends.
    pub fn trends(&self, model: &Ensemble) -> Vec<Trend> {
        let mut trends = Vec::new();
        for own in &model.terms {
            for (input, clip) in own.term.clips() {
                let end = clip.bounds.1;
                let last = last_time(&self.inspected.data.inputs[input], end);
                if let Some(last) = last.filter(|&last| last < end) {
                    let rise = clip.scaled(end) - clip.scaled(last);
                    trends.push(Trend { input, end, growth: (own.weights[0] * rise).max(0.0) });
                }
            }
        }
        trends
    }
}

/// An input's last value, if it counts time and a slope that ends at `high` lasts until then.
fn last_time(input: &Input, high: f64) -> Option<f64> {
    let is_within = input.values.iter().all(|&value| value <= high || value.is_nan());
    (is_within && counts_time(input)).then(|| input.values.fold(f64::MIN, |last, &it| last.max(it)))
}
