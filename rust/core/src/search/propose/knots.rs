//! Scores the knots at which to clip a slope, so that it can bend or level off where the data does.
//!
//! Clipping `x` to `low` to `high` is `min(x, high) - min(x, low)` plus a constant, so the
//! sums of `min(x, t)` at a few knots `t` score every pair of bounds.

use std::ops::Range;

use super::Round;
use crate::glm::LINEAR_SPREAD;
use crate::search::candidate::Factory;
use crate::search::projection::{
    COUNT, CURVATURE, Lanes, Projection, RESIDUAL, add_scaled, combine, with_constant_length,
};
use crate::search::sample::quantize;
use crate::search::slope::Slope;
use crate::term::Clip;

/// A column on one scale, prepared for the search.
pub struct Knots {
    /// The column's position.
    pub column: usize,
    /// Its scale and its whole range.
    pub whole: Clip,
    /// The standardised values.
    values: Vec<f32>,
    /// For each row, the first knot that it does not exceed.
    spans: Vec<u8>,
    /// The possible bounds: in the column's units, and standardised.
    knots: Vec<(f64, f32)>,
}

/// Running sums over some rows, up to each knot.
struct Sums {
    /// Of the rows' vectors.
    plain: Vec<Lanes>,
    /// Of those times `x`.
    scaled: Vec<Lanes>,
    /// Of those times `min(x, knot)`, over all the rows.
    capped: Vec<Lanes>,
    /// Of each output's curvature times `x` squared.
    squares: Vec<f32>,
}

/// A pair of bounds, ready to be scored.
pub struct Bounds<'a> {
    /// The slope within them.
    pub clip: Clip,
    /// What that pays as a lone term.
    pub penalty: f32,
    /// The positions of the two knots.
    ends: (usize, usize),
    knots: &'a Knots,
    sums: &'a Sums,
    projection: &'a Projection,
    sum: &'a [Lanes],
}

impl Knots {
    /// Prepares an ordered column.
    pub fn new(column: usize, whole: Clip, factory: &Factory) -> Self {
        let (binned, (low, high)) = (&factory.sample.binned[column], whole.bounds);
        let (values, mean, spread) = factory.sample.standardized(column, whole);
        let cut_at = |end: &u8| binned.cuts().get(usize::from(*end).wrapping_sub(1));
        let coarse = binned.coarse.ends.iter().filter_map(cut_at);
        let inner = coarse.map(|cut| cut.value).filter(|&value| low < value && value < high);
        let knots: Vec<_> = [low]
            .into_iter()
            .chain(inner)
            .chain([high])
            .map(|knot| (knot, quantize((whole.scaled(knot) - mean) / spread) as f32))
            .collect();
        let values: Vec<f32> =
            values[..factory.sample.rows()].iter().map(|&value| value as f32).collect();
        let mut spans = vec![0; values.len()];
        factory.sample.isa.vectorize(
            #[inline(always)]
            || {
                for &(_, knot) in &knots[..knots.len() - 1] {
                    spans
                        .iter_mut()
                        .zip(&values)
                        .for_each(|(span, &x)| *span += u8::from(knot < x));
                }
            },
        );
        Self { column, whole, spans, values, knots }
    }

    /// The knots that may still be used. Of each slope that reached too far, the further bound is
    /// given up, with all beyond it.
    fn usable(&self, overreached: &[Slope]) -> Range<usize> {
        let (mut usable, last) = (0..self.knots.len(), self.knots.len() - 1);
        let position = |bound| self.knots.partition_point(|knot| knot.0 < bound).min(last);
        for &Slope { column, clip, .. } in overreached {
            let (low, high) = (position(clip.bounds.0), position(clip.bounds.1));
            if (column, clip.log_shift) != (self.column, self.whole.log_shift) {
                continue;
            } else if self.knots[high].1 > -self.knots[low].1 {
                usable.end = usable.end.min(high);
            } else {
                usable.start = usable.start.max(low + 1);
            }
        }
        usable
    }

    /// Visits each pair of bounds that `is_wanted`, for a slope that applies in some `rows`.
    #[inline(always)]
    pub fn scan(
        &self,
        &Round { projection, factory, barred, .. }: &Round,
        rows: impl Iterator<Item = usize>,
        is_wanted: impl Fn(Clip) -> bool,
        mut visit: impl FnMut(&Bounds),
    ) {
        let (sums, last) = (self.sums(projection, rows), self.knots.len() - 1);
        let at = |knot: usize| knot * projection.stride..(knot + 1) * projection.stride;
        let rows_up_to = |knot: usize| projection.scalar(&sums.plain[at(knot)], 0, COUNT);
        let mut sum = vec![Lanes::default(); projection.stride];
        let usable = self.usable(&barred.overreached);
        for high in usable.clone() {
            for low in usable.start..high {
                // A slope needs rows and a bend inside it; otherwise a rule says the same more plainly.
                let inside = rows_up_to(high) - if low > 0 { rows_up_to(low) } else { 0.0 };
                let is_thin = high - low < 2 || inside < factory.min_rows() as f32;
                let clip = self.whole.within((self.knots[low].0, self.knots[high].0));
                if (is_thin && (low, high) != (0, last)) || !is_wanted(clip) {
                    continue;
                }
                combine(&sums.capped[at(high)], -1.0, &sums.capped[at(low)], &mut sum);
                let knots = usize::from(low > 0) + usize::from(high < last);
                let choices = knots + usize::from(clip.log_shift.is_some());
                let share = f64::from(inside / rows_up_to(last));
                let penalty = factory.penalties.slope(self.column, choices, knots, share);
                let (penalty, ends) = (penalty.total() as f32, (low, high));
                visit(&Bounds {
                    clip,
                    penalty,
                    ends,
                    knots: self,
                    sums: &sums,
                    projection,
                    sum: &sum,
                });
            }
        }
    }

    #[inline(always)]
    fn sums(&self, projection: &Projection, rows: impl Iterator<Item = usize>) -> Sums {
        let (stride, outputs, count) = (projection.stride, projection.outputs(), self.knots.len());
        let mut plain = vec![Lanes::default(); count * stride];
        let mut scaled = plain.clone();
        let mut squares = vec![0.0; count * outputs];
        for row in rows {
            let (vector, value) = (projection.row(row), self.values[row]);
            let span = usize::from(self.spans[row]);
            with_constant_length(
                vector,
                #[inline(always)]
                |vector| {
                    add_scaled(1.0, vector, &mut plain[span * stride..][..vector.len()]);
                    add_scaled(value, vector, &mut scaled[span * stride..][..vector.len()]);
                },
            );
            for output in 0..outputs {
                squares[span * outputs + output] +=
                    value * value * projection.scalar(vector, output, CURVATURE);
            }
        }
        for knot in 1..count {
            for sums in [&mut plain, &mut scaled] {
                let (before, here) = sums.split_at_mut(knot * stride);
                add_scaled(1.0, &before[(knot - 1) * stride..], here);
            }
            (0..outputs).for_each(|output| {
                squares[knot * outputs + output] += squares[(knot - 1) * outputs + output]
            });
        }
        let mut capped = scaled.clone();
        let runs = capped.chunks_exact_mut(stride).zip(plain.chunks_exact(stride));
        for ((capped, below), &(_, value)) in runs.zip(&self.knots) {
            add_scaled(value, &plain[(count - 1) * stride..], capped);
            add_scaled(-value, below, capped);
        }
        Sums { plain, scaled, capped, squares }
    }
}

impl Bounds<'_> {
    /// Whether its weight on the first output would be positive.
    #[inline(always)]
    pub fn rises(&self) -> bool {
        self.projection.scalar(self.sum, 0, RESIDUAL) > 0.0
    }

    /// What its slope gains, net of its penalty: if it is added, and if it replaces `member`.
    #[inline(always)]
    pub fn gains(&self, member: Option<usize>) -> (f32, f32) {
        let Self { knots: Knots { knots, .. }, sums, projection, ends: (low, high), .. } = *self;
        let (stride, outputs) = (projection.stride, projection.outputs());
        let (start, rise) = (knots[low].1, knots[high].1 - knots[low].1);
        let square = |output: usize| {
            let weight = |sums: &[Lanes], knot: usize| {
                projection.scalar(&sums[knot * stride..], output, CURVATURE)
            };
            let within = |sums: &[Lanes]| weight(sums, high) - weight(sums, low);
            let total = weight(&sums.plain, knots.len() - 1);
            let sloped = sums.squares[high * outputs + output]
                - sums.squares[low * outputs + output]
                - 2.0 * start * within(&sums.scaled)
                + start * start * within(&sums.plain);
            let square = sloped + rise * rise * (total - weight(&sums.plain, high));
            let variance = (square / total - (weight(self.sum, 0) / total).powi(2)).max(1e-6);
            (square, projection.ridges.1 * variance / (LINEAR_SPREAD * LINEAR_SPREAD) as f32)
        };
        let (added, replacing) = projection.gains(self.sum, square, member);
        (added - self.penalty, replacing - self.penalty)
    }
}

/// The best clip so far, and its gain, which must pass the one that it starts with.
#[derive(Clone, Copy)]
pub struct Best(pub f32, pub Option<Clip>);

impl Best {
    /// Keeps a clip if it gains more.
    #[inline(always)]
    pub fn offer(&mut self, gain: f32, clip: Clip) {
        if gain > self.0 {
            *self = Self(gain, Some(clip));
        }
    }
}
