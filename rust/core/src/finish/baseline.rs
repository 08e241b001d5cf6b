//! A survival model's baseline, at a few round times that are nobody's own.

use super::{Ensemble, Finisher};
use crate::decimal::{decimal, roundest, to_digits};
use crate::error::Refusal;
use crate::loss::cumulative_hazard;
use crate::simd::math::exp;
use crate::{Error, Result};

/// How far straight lines may move the rows' survival, as a share of its whole fall.
const SURVIVAL_ERROR: f64 = 0.01;
/// This many quantiles of the hazard ratio stand for the training rows.
const RISK_LEVELS: usize = 200;
const FEWEST_AT_RISK: usize = 5;
/// The ratio of two hazards overflows past twice this.
const LARGEST_SCORE: f64 = 350.0;

/// What turns hazard ratios into survival.
#[derive(Debug, Clone)]
pub struct Baseline {
    /// Times from zero up, each with the cumulative hazard at a ratio of one.
    pub knots: Vec<(f64, f64)>,
    /// The time to which each rule's survival is stated.
    pub horizon: f64,
}

/// A round time: its digits, and the power of ten that the last of them counts.
#[derive(Clone, Copy)]
struct Round(i64, i32);

impl Round {
    fn value(self) -> f64 {
        decimal(self.0 as f64, self.1)
    }

    fn length(self) -> usize {
        self.0.to_string().trim_end_matches('0').len().max(1)
    }
}

/// The exact baseline, and the rows that it is for.
struct Curve {
    /// The times of events, from zero, and the cumulative hazard at each.
    steps: Vec<(f64, f64)>,
    ratios: Vec<f64>,
}

impl Finisher<'_> {
    /// The baseline that the training rows give a model of hazard ratios.
    pub fn baseline(&self, model: &Ensemble, horizon: Option<f64>) -> Result<Baseline> {
        let (target, scores) = (&self.response.target, self.scores(model, None)?);
        if scores.iter().any(|score| score.abs() > LARGEST_SCORE) {
            let size =
                |own: &&super::Weighted| (own.weights[0] * own.summary.spread).abs().to_bits();
            let leading =
                model.terms.iter().max_by_key(size).and_then(|own| own.term.columns().next());
            return Err(Error::Refused(Refusal::Separated, leading.unwrap_or(0)));
        }
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        let ratios: Vec<f64> = scores.iter().map(|score| exp(score - mean)).collect();
        let signed = self.inspected.data.response.values.to_vec();
        let steps = [vec![(0.0, 0.0)], cumulative_hazard(&signed, target, &ratios)].concat();
        let curve = Curve { steps, ratios: typical(&ratios, &target.weights) };

        // It is no use to follow the curve more closely than its own sampling error.
        let events = signed.iter().filter(|time| time.is_sign_positive()).count() as f64;
        let error = (1.0 - curve.mean_survival(f64::MAX)) * SURVIVAL_ERROR.max(0.5 / events.sqrt());
        let mut times: Vec<f64> = signed.iter().map(|time| time.abs()).collect();
        crate::binning::sort(&mut times);
        let grid = curve.round_times(end_of_follow_up(&times, curve.steps[1].0), error);
        let knot = |time: f64| (time, to_digits(curve.hazard(time) * exp(-mean), 3));
        let knots: Vec<(f64, f64)> =
            curve.fewest_knots(&grid, error).into_iter().map(knot).collect();

        let last = knots[knots.len() - 1].0;
        let [early, middle] = [0.1, 0.6].map(|level| interpolated(&times, level).min(last));
        let middle = if middle > 0.0 { middle } else { last };
        let horizon = horizon.unwrap_or_else(|| roundest(early.max(0.7 * middle), 1.01 * middle));
        Ok(Baseline { knots, horizon })
    }
}

/// Evenly spaced weighted quantiles of some ratios.
fn typical(ratios: &[f64], weights: &[f64]) -> Vec<f64> {
    let mut rows: Vec<(f64, f64)> = ratios.iter().copied().zip(weights.iter().copied()).collect();
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    for (_, weight) in &mut rows {
        total += *weight;
        *weight = total;
    }
    let level = |at: usize| total * (at as f64 + 0.5) / RISK_LEVELS as f64;
    (0..RISK_LEVELS).map(|at| rows[rows.partition_point(|row| row.1 < level(at))].0).collect()
}

fn interpolated(sorted: &[f64], level: f64) -> f64 {
    let place = level * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + place.fract() * (above - below)
}

/// A time at which a few rows were still at risk, after the first event.
fn end_of_follow_up(sorted: &[f64], first_event: f64) -> f64 {
    match sorted[sorted.len().saturating_sub(FEWEST_AT_RISK).max(sorted.len() / 2)] {
        last if last > first_event => last,
        _ if first_event > 0.0 => 2.0 * roundest(first_event, 2.0 * first_event),
        _ => 1.0,
    }
}

/// The height at `at` of the straight line through two points.
fn along((from, low): (f64, f64), (to, high): (f64, f64), at: f64) -> f64 {
    low + (high - low) * (at - from) / (to - from)
}

impl Curve {
    /// Tied times stand for the interval before them, so the hazard is spread over it.
    fn hazard(&self, time: f64) -> f64 {
        let next = self.steps.partition_point(|step| step.0 <= time);
        self.steps
            .get(next)
            .map_or(self.steps[next - 1].1, |&to| along(self.steps[next - 1], to, time))
    }

    fn mean_survival(&self, time: f64) -> f64 {
        let hazard = self.hazard(time);
        self.ratios.iter().map(|ratio| exp(-ratio * hazard)).sum::<f64>() / self.ratios.len() as f64
    }

    /// Times from zero to about `last`, with more digits where survival falls faster.
    fn round_times(&self, last: f64, error: f64) -> Vec<Round> {
        let mut exponent = last.log10().floor() as i32;
        let end = Round((last / decimal(1.0, exponent - 1) + 1e-9) as i64, exponent - 1);
        let (mut found, mut starts) = (vec![end], vec![0]);
        while !starts.is_empty() && starts[starts.len() - 1] < i64::MAX / 100 {
            let finer =
                starts.iter().flat_map(|start| (0..10).map(move |digit| 10 * start + digit));
            starts = finer.filter(|&digits| Round(digits, exponent).value() <= last).collect();
            found.extend(starts.iter().map(|&digits| Round(digits, exponent)));
            let survival =
                |digits: i64| self.mean_survival(Round(digits, exponent).value().min(last));
            starts.retain(|&digits| {
                Round(digits + 1, exponent).value() > 0.0
                    && survival(digits) - survival(digits + 1) > error / 2.0
            });
            exponent -= 1;
        }
        found.sort_by(|a, b| a.value().total_cmp(&b.value()));
        found.dedup_by(|a, b| a.value() == b.value());
        found
    }

    /// Adds times where the lines so far stray most, as Douglas and Peucker do. The measure is the
    /// root mean square of the rows' errors in survival.
    fn fewest_knots(&self, grid: &[Round], error: f64) -> Vec<f64> {
        let points: Vec<(f64, f64)> =
            grid.iter().map(|time| (time.value(), self.hazard(time.value()))).collect();
        let (mut knots, mut spans) = (vec![0, grid.len() - 1], vec![(0, grid.len() - 1)]);
        while let Some((first, last)) = spans.pop() {
            let error_at = |at: usize| {
                let (exact, straight) =
                    (points[at].1, along(points[first], points[last], points[at].0));
                let squares =
                    self.ratios.iter().map(|it| (exp(-it * straight) - exp(-it * exact)).powi(2));
                (at, (squares.sum::<f64>() / self.ratios.len() as f64).sqrt())
            };
            let errors: Vec<(usize, f64)> = (first + 1..last).map(error_at).collect();
            let worst = errors.iter().fold(0.0, |worst, own| own.1.max(worst));
            // Of the times that stray nearly as much, the roundest is the easiest to read.
            let near = errors.iter().filter(|own| worst > error && own.1 >= worst / 2.0);
            if let Some(&(knot, _)) =
                near.min_by_key(|own| (grid[own.0].length(), std::cmp::Reverse(own.1.to_bits())))
            {
                knots.push(knot);
                spans.extend([(first, knot), (knot, last)]);
            }
        }
        knots.sort_unstable();
        knots.into_iter().map(|at| points[at].0).collect()
    }
}
