//! Weights with as few digits as cost no accuracy. The model then holds just what it prints.

use std::f64::consts::LN_2;

use super::curves::curves;
use super::{Ensemble, Finisher, Weighted};
use crate::Result;
use crate::data::input::{lower_median, spread_along};
use crate::decimal::{decimal, to_decimals};
use crate::loss::Link;
use crate::term::{Clip, DAY, Term, Transform, YEAR};
use crate::tuning::printing::{BALANCED_ROWS, RATE_ERROR, RELATIVE_ERROR, START_ERROR, TERM_ERROR};

/// A larger exponent overflows.
const MOST_EXPONENT: f64 = 700.0;

/// Some weights that print together, and how far each may move.
type Loose = (Vec<f64>, f64);

impl Finisher<'_> {
    /// The model rounded, given the standard deviation of the noise around its scores. The mean
    /// prediction stays as it was.
    pub(crate) fn rounded(&self, exact: Ensemble, noise: f64) -> Result<Ensemble> {
        let mut model = exact.clone();
        // An input's own rules share their decimals, which also keeps their order.
        let section =
            |at: usize| exact.terms[at].term.only_condition().map(|it| it.column).ok_or(at);
        let curves = curves(&exact.terms);
        let mut positions: Vec<usize> = (0..exact.terms.len()).collect();
        positions.retain(|at| !curves.iter().any(|curve| curve.contains(at)));
        positions.sort_by_key(|&at| section(at));
        for together in positions.chunk_by(|&a, &b| section(a) == section(b)) {
            let step_of = |at: usize| self.printed_step(&exact.terms[at]);
            let loose = |&at: &usize| {
                let (own, step) = (&exact.terms[at], step_of(at));
                let weights = self.plainest(own.weights.clone());
                let error = (TERM_ERROR * noise / own.summary.spread).min(relative_error(&weights));
                (weights.iter().map(|weight| weight * step).collect(), error * step)
            };
            let loose = together.iter().map(loose).collect();
            let short = match self.is_power(&exact.terms[together[0]].term) {
                true => fewest_decimals(loose),
                false => self.shortest(loose),
            };
            for (&at, short) in together.iter().zip(short) {
                model.terms[at].weights = short.iter().map(|weight| weight / step_of(at)).collect();
            }
        }
        for curve in &curves {
            self.round_curve(&mut model, curve, noise);
        }

        let mean_of = |own: &Weighted| own.summary.mean;
        let mean = plus(&exact.intercept, 1.0, &weighted_sum(&exact, mean_of));
        let is_in_curve =
            |own: &Weighted| curves.iter().flatten().any(|&at| model.terms[at].term == own.term);
        // A lone power is of the input itself, and so counts from where that is one.
        let origin = |own: &Weighted| match self.is_power(&own.term) && !is_in_curve(own) {
            true => 0.0,
            false => own.term.range().0,
        };
        let at_start = weighted_sum(&model, origin);
        model.intercept = plus(&mean, -1.0, &weighted_sum(&model, mean_of));
        let mut error = if self.link().multiplies() { RATE_ERROR } else { START_ERROR };
        if self.link() == Link::Identity {
            // Where the noise is vast, the start must still suit the scores' size.
            let spread = exact
                .terms
                .iter()
                .fold(0.0, |sum, own| (own.weights[0] * own.summary.spread).hypot(sum));
            error *= noise.min((4.0 * spread).max(mean[0].abs() / 10.0));
        } else if self.link() == Link::Hazard {
            model.intercept = vec![-at_start[0]];
        } else if !model.terms.is_empty() {
            model.intercept = plus(&model.intercept, 1.0, &self.balance(&exact, &model)?);
        }
        let start = self.plainest(plus(&model.intercept, 1.0, &at_start));
        model.intercept = plus(&self.shortest(vec![(start, error)])[0], -1.0, &at_start);
        Ok(model)
    }

    /// Rounds a curve's values at its knots, which are what prints, and sets its slopes from them.
    fn round_curve(&self, model: &mut Ensemble, segments: &[usize], noise: f64) {
        let width = |own: &Weighted| own.term.range().1 - own.term.range().0;
        let rises: Vec<Vec<f64>> = segments
            .iter()
            .map(|&at| {
                self.plainest(
                    model.terms[at].weights.iter().map(|it| it * width(&model.terms[at])).collect(),
                )
            })
            .collect();
        let mut value = vec![0.0; model.intercept.len()];
        let knot = |at: usize| {
            value = plus(&value, 1.0, &rises[at]);
            let beside = rises[at..].iter().take(2).map(|rise| relative_error(rise));
            (self.plainest(value.clone()), beside.fold(TERM_ERROR * noise, f64::min))
        };
        let knots: Vec<Loose> = (0..segments.len()).map(knot).collect();
        // Factors can differ in size too much to share their decimals.
        let values: Vec<Vec<f64>> = match self.link().multiplies() {
            true => knots.into_iter().flat_map(|knot| self.shortest(vec![knot])).collect(),
            false => self.shortest(knots),
        };
        let mut before = vec![0.0; model.intercept.len()];
        for (&at, value) in segments.iter().zip(values) {
            let own = &mut model.terms[at];
            own.weights = plus(&value, -1.0, &before).iter().map(|it| it / width(own)).collect();
            before = value;
        }
    }

    /// Whether a term's weight prints as an exponent.
    fn is_power(&self, term: &Term) -> bool {
        self.link().multiplies() && term.factors.len() == 1 && term.clips().any(|it| it.1.is_log())
    }

    /// The rise in a term that its printed weight is for.
    fn printed_step(&self, own: &Weighted) -> f64 {
        let step = |(_, clip): (usize, Clip)| {
            let third = clip.bounds.1 / 3.0 - clip.bounds.0 / 3.0;
            if clip.is_log() {
                if self.is_power(&own.term) { 1.0 } else { LN_2 }
            } else if clip.transform == Transform::Years {
                let range = clip.bounds.1 - clip.bounds.0;
                let steps = [(YEAR, YEAR), (2.0 * DAY, DAY)];
                steps.iter().find(|(least, _)| range >= *least).map_or(DAY / 24.0, |it| it.1) / YEAR
            } else if third == 0.0 || (1.0..100.0).contains(&(3.0 * third)) {
                1.0
            } else {
                // A power of ten that the range holds a few times. A long tail stretches the range,
                // but should not stretch the step.
                let usual = third.min((10.0 * own.summary.spread).max(third / 10.0));
                decimal(1.0, usual.log10().floor() as i32)
            }
        };
        own.term.clips().map(step).product()
    }

    /// Weights, one for each score, that predict the same and are the least to read.
    fn plainest(&self, weights: Vec<f64>) -> Vec<f64> {
        let median = lower_median(weights.iter().copied());
        let shift = if self.link() == Link::Softmax { median } else { 0.0 };
        weights.into_iter().map(|weight| weight - shift).collect()
    }

    /// Weights with the fewest decimals as they print: as factors, if they multiply.
    fn shortest(&self, rows: Vec<Loose>) -> Vec<Vec<f64>> {
        if !self.link().multiplies() {
            return fewest_decimals(rows);
        }
        if rows.iter().any(|(weights, _)| weights[0].abs() > MOST_EXPONENT) {
            return rows.into_iter().map(|(weights, _)| weights).collect();
        }
        let factor = |(weights, error): Loose| {
            (vec![weights[0].exp()], -weights[0].exp() * (-error.min(1.0)).exp_m1())
        };
        let factors = fewest_decimals(rows.into_iter().map(factor).collect());
        factors.into_iter().map(|factor| vec![factor[0].ln()]).collect()
    }

    /// What gives `after`'s scores the mean prediction of `before`'s, by iterative scaling.
    fn balance(&self, before: &Ensemble, after: &Ensemble) -> Result<Vec<f64>> {
        let (target, link) = (&self.response.target, self.link());
        let rows = spread_along(&self.inspected.order, BALANCED_ROWS);
        let log_means = |scores: &[f64], shift: &[f64]| -> Vec<f64> {
            let (mut totals, mut means) = (vec![1e-300; shift.len()], vec![0.0; shift.len()]);
            for (&row, scores) in rows.iter().zip(scores.chunks_exact(shift.len())) {
                let offset =
                    target.offset.as_ref().map_or(0.0, |it| it[row] + self.response.offset_mean);
                means
                    .iter_mut()
                    .zip(scores)
                    .zip(shift)
                    .for_each(|((mean, own), shift)| *mean = own + shift + offset);
                link.invert(&mut means);
                totals
                    .iter_mut()
                    .zip(&means)
                    .for_each(|(total, mean)| *total += target.weights[row] * mean);
            }
            let all: f64 = rows.iter().map(|&row| target.weights[row]).sum();
            let rest = if link == Link::Logit { (all - totals[0]).max(1e-300) } else { 1.0 };
            totals.into_iter().map(|total| (total / rest).ln()).collect()
        };
        let mut shift = vec![0.0; after.intercept.len()];
        let aim = log_means(&self.scores(before, Some(&rows))?, &shift);
        let scores = self.scores(after, Some(&rows))?;
        for _ in 0..3 {
            let step = plus(&aim, -1.0, &log_means(&scores, &shift));
            shift = plus(&shift, 1.0, &step);
            if step.iter().all(|step| step.abs() < RATE_ERROR) {
                break;
            }
        }
        Ok(shift)
    }
}

/// For each score, the sum of the terms' weights, each times a `value` of its term.
fn weighted_sum(model: &Ensemble, value: impl Fn(&Weighted) -> f64) -> Vec<f64> {
    let zeros = vec![0.0; model.intercept.len()];
    model.terms.iter().fold(zeros, |sums, own| plus(&sums, value(own), &own.weights))
}

/// How far some weights may move for their size.
fn relative_error(weights: &[f64]) -> f64 {
    RELATIVE_ERROR * weights.iter().fold(0.0, |size, weight| weight.abs().max(size))
}

fn plus(first: &[f64], factor: f64, second: &[f64]) -> Vec<f64> {
    first.iter().zip(second).map(|(first, second)| first + factor * second).collect()
}

/// Rows of weights at the fewest decimals that keep each row within its error.
fn fewest_decimals(rows: Vec<Loose>) -> Vec<Vec<f64>> {
    let size =
        rows.iter().flat_map(|(weights, _)| weights).fold(0.0, |size, it| it.abs().max(size));
    let first = if 0.0 < size && size < 1e300 { -size.log10().floor() as i32 - 2 } else { 0 };
    let is_enough = |&decimals: &i32| {
        rows.iter().all(|(weights, error)| {
            weights.iter().all(|&it| (to_decimals(it, decimals) - it).abs() <= *error)
        })
    };
    let decimals = (first..first + 18).find(is_enough);
    let round = |weight: &f64| decimals.map_or(*weight, |decimals| to_decimals(*weight, decimals));
    rows.iter().map(|(weights, _)| weights.iter().map(round).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_share_the_decimals_that_the_most_exacting_needs() {
        let rows = vec![(vec![1234.5678], 50.0), (vec![-0.987_65, 0.000_01], 0.01)];
        assert_eq!(fewest_decimals(rows.clone()), [vec![1234.57], vec![-0.99, 0.0]]);
        assert_eq!(fewest_decimals(rows[..1].to_vec()), [[1200.0]]);
    }
}
