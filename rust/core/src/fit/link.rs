//! What is done for a target that is never negative: a price, a cost or a count.

use super::response::Standardized;
use super::{Config, Fitted, Fitter};
use crate::Result;
use crate::data::input::{Vector, spread_along};
use crate::decimal::{decimal, to_digits};
use crate::finish::Finisher;
use crate::tuning::SURVEYED_ROWS;
use crate::tuning::losses::LEAST_RATE;

/// Keeps a sum from going below zero, and a product from passing the largest target, grown by
/// any trend.
///
/// Factors that never met in training can meet in a new row, and then multiply without bound. A
/// limit that no row can reach is left out, so that nobody has to read it.
pub fn limits(fitted: &Fitted, target: &Vector) -> (Option<f64>, Option<f64>) {
    let (lowest, highest) = fitted.model.score_range();
    if !fitted.family.link.multiplies() {
        return ((lowest < 0.0).then_some(0.0), None);
    }
    let growth: f64 = fitted.trends.iter().map(|trend| trend.growth).sum();
    let largest = (target.fold(0.0, |largest, &y| y.max(largest)) * growth.exp()).min(1e300);
    let mut ceiling = to_digits(largest, 3);
    if ceiling < largest {
        ceiling = to_digits(ceiling + decimal(1.0, largest.log10().floor() as i32 - 2), 3);
    }
    (None, (highest > ceiling.ln()).then_some(ceiling))
}

impl Fitter<'_> {
    /// The fit whose terms add, or one whose terms multiply if that leads in Vuong's test.
    pub(super) fn better_link(
        &mut self,
        finisher: &Finisher,
        added: Fitted,
        config: &Config,
    ) -> Result<Fitted> {
        let (raw, lead) = (&self.inspected.data.response, config.settings.tuning.link_lead);
        let rows = spread_along(&self.inspected.order, SURVEYED_ROWS);
        let size = rows.iter().fold(0.0, |size, &row| raw.values[row].max(size));
        let y: Vec<f64> = rows.iter().map(|&row| raw.values[row] / size).collect();
        let least = y.iter().copied().fold(1.0, f64::min);
        if !y.iter().any(|&y| least < y && y < 1.0) {
            return Ok(added);
        }
        let predict = |fitted: &Fitted| -> Result<Vec<f64>> {
            let (floor, ceiling) =
                (fitted.limits.0.unwrap_or(f64::MIN), fitted.limits.1.unwrap_or(f64::MAX));
            let scores = |finisher: &Finisher| finisher.scores(&fitted.model, Some(&rows));
            let mut means = finisher.with_derived(&fitted.derivations(), scores)?;
            means.chunks_mut(1).for_each(|score| fitted.family.link.invert(score));
            Ok(means.into_iter().map(|mean| mean.clamp(floor, ceiling) / size).collect())
        };
        let sums = predict(&added)?;
        if !added.model.terms.is_empty() && !errors_fan_out(&y, &sums, lead) {
            return Ok(added);
        }

        let rates = Standardized::new(raw, "poisson")?;
        let mut multiplied = self.fit_under(&self.finisher(&rates, config), config)?;
        multiplied.limits = limits(&multiplied, &raw.values);
        let weights: Vec<f64> = rows.iter().map(|&row| rates.target.weights[row]).collect();
        let (gain, spread) = moments(&gains(&y, [&sums, &predict(&multiplied)?], &weights));
        let count = rows.len() as f64;
        let needed = multiplied.penalty - added.penalty + lead * count.sqrt() * spread;
        let leads = !multiplied.model.terms.is_empty() && gain * count > needed;
        Ok(if leads { multiplied } else { added })
    }
}

/// The mean and the standard deviation.
fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// Whether errors grow with the prediction, by over `lead` standard errors.
fn errors_fan_out(y: &[f64], predicted: &[f64], lead: f64) -> bool {
    let errors: Vec<f64> =
        y.iter().zip(predicted).map(|(y, predicted)| (y - predicted).abs()).collect();
    let (mean, spread) = moments(predicted);
    let products: f64 = errors.iter().zip(predicted).map(|(error, own)| error * (own - mean)).sum();
    products > lead * (y.len() as f64).sqrt() * moments(&errors).1 * spread
}

/// Each row's gain in quasi-likelihood from one fit to the other, averaged over both fits' losses.
fn gains(y: &[f64], predicted: [&[f64]; 2], weights: &[f64]) -> Vec<f64> {
    // A sum held at zero would have an infinite deviance for any amount above it.
    let least_rate = y.iter().copied().fold(f64::MAX, f64::min).max(LEAST_RATE * moments(y).0);
    let squared = |y: f64, mean: f64| (y - mean).powi(2);
    let deviance = |y: f64, mean: f64| {
        let rate = mean.max(least_rate);
        rate - y + if y > 0.0 { y * (y / rate).ln() } else { 0.0 }
    };
    let mut gains = vec![0.0; y.len()];
    for loss in [&squared as &dyn Fn(f64, f64) -> f64, &deviance] {
        let [before, after] = predicted.map(|means| {
            Vec::from_iter((0..y.len()).map(|row| weights[row] * loss(y[row], means[row])))
        });
        let dispersion = (moments(&before).0 / 2.0 + moments(&after).0 / 2.0).max(1e-300);
        (0..y.len()).for_each(|row| gains[row] += (before[row] - after[row]) / (4.0 * dispersion));
    }
    gains
}
