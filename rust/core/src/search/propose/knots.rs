//! Proposes the knots at which to clip a linear term, so that it can level off where the data does.
//!
//! Clipping `x` to `low` to `high` is `min(x, high) - min(x, low)` plus a constant, so the
//! sums of `min(x, t)` at a few knots `t` score every pair of bounds.

use std::ops::Range;

use crate::binning::Scale;
use crate::glm::LINEAR_SPREAD;
use crate::search::candidate::Factory;
use crate::search::projection::{
    COUNT, CURVATURE, Lanes, Projection, add_scaled, combine, with_constant_length,
};
use crate::search::sample::quantize;
use crate::term::Clip;

/// A column prepared for the search.
pub struct Knots {
    /// The column's position.
    pub column: usize,
    /// The standardised values.
    values: Vec<f32>,
    /// For each row, the first knot that it does not exceed.
    spans: Vec<u8>,
    /// The possible bounds: in the column's units, and standardised.
    knots: Vec<(f64, f32)>,
    /// Those that may still be used.
    usable: Range<usize>,
}

impl Knots {
    /// Prepares an ordered column.
    pub fn new(column: usize, factory: &Factory) -> Option<Self> {
        let binned = &factory.sample.binned[column];
        let Scale::Ordered { ref cuts, bounds: (low, high), median, .. } = binned.scale else {
            return None;
        };
        let (values, mean, spread) =
            factory.sample.standardized(column, Clip::linear((low, high), median));
        let coarse =
            binned.coarse.ends.iter().filter_map(|&end| cuts.get(usize::from(end).wrapping_sub(1)));
        let inner = coarse.map(|cut| cut.value).filter(|&value| low < value && value < high);
        let knots: Vec<_> = [low]
            .into_iter()
            .chain(inner)
            .chain([high])
            .map(|knot| (knot, quantize((knot - mean) / spread) as f32))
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
        Some(Self { column, spans, values, usable: 0..knots.len(), knots })
    }

    /// Gives up the further of two bounds and all beyond it, as too few rows lie out there.
    pub fn retreat(&mut self, (low, high): (f64, f64)) {
        let position = |bound| self.knots.partition_point(|knot| knot.0 < bound);
        let (low, high) = (position(low), position(high));
        if self.knots[high].1 > -self.knots[low].1 {
            self.usable.end = high;
        } else {
            self.usable.start = low + 1;
        }
    }

    /// The best bounds and what they gain, net of penalties. `member` is the column's present term.
    #[inline(always)]
    pub fn best_bounds(
        &self,
        projection: &Projection,
        factory: &Factory,
        member: Option<usize>,
    ) -> Option<(f32, (f64, f64))> {
        let (stride, outputs, count) = (projection.stride, projection.outputs(), self.knots.len());
        // Running sums, up to each knot, of the rows' vectors times 1 and x, and of curvature x^2.
        let mut plain = vec![Lanes::default(); count * stride];
        let mut scaled = plain.clone();
        let mut squares = vec![0.0; count * outputs];
        for (row, (&value, &span)) in self.values.iter().zip(&self.spans).enumerate() {
            let (vector, span) = (projection.row(row), usize::from(span));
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
        let at = |knot: usize| knot * stride..(knot + 1) * stride;
        let total = &plain[at(count - 1)];
        let mut capped = scaled.clone();
        for (knot, &(_, value)) in self.knots.iter().enumerate() {
            add_scaled(value, total, &mut capped[at(knot)]);
            add_scaled(-value, &plain[at(knot)], &mut capped[at(knot)]);
        }

        let mut best = None;
        let mut sum = vec![Lanes::default(); stride];
        let rows_up_to = |knot: usize| projection.scalar(&plain[at(knot)], 0, COUNT);
        let least_rows = factory.min_rows() as f32;
        for (low, high) in self
            .usable
            .clone()
            .flat_map(|high| (self.usable.start..high).map(move |low| (low, high)))
        {
            // A slope needs rows and a bend inside it; otherwise a rule says the same more plainly.
            let is_whole = (low, high) == (0, count - 1);
            let inside = rows_up_to(high) - if low > 0 { rows_up_to(low) } else { 0.0 };
            if !is_whole && (high - low < 2 || inside < least_rows) {
                continue;
            }
            combine(&capped[at(high)], -1.0, &capped[at(low)], &mut sum);
            let (start, rise) = (self.knots[low].1, self.knots[high].1 - self.knots[low].1);
            let square = |output: usize| {
                let weight = |sums: &[Lanes]| projection.scalar(sums, output, CURVATURE);
                let within = |sums: &[Lanes]| weight(&sums[at(high)]) - weight(&sums[at(low)]);
                let sloped = squares[high * outputs + output]
                    - squares[low * outputs + output]
                    - 2.0 * start * within(&scaled)
                    + start * start * within(&plain);
                let square = sloped + rise * rise * (weight(total) - weight(&plain[at(high)]));
                let variance =
                    (square / weight(total) - (weight(&sum) / weight(total)).powi(2)).max(1e-6);
                (square, projection.ridges.1 * variance / (LINEAR_SPREAD * LINEAR_SPREAD) as f32)
            };
            let (added, replacing) = projection.gains(&sum, square, member);
            let penalty = factory
                .penalties
                .linear(
                    self.column,
                    usize::from(low > 0) + usize::from(high < count - 1),
                    f64::from(inside / rows_up_to(count - 1)),
                )
                .total() as f32;
            let gain = if member.is_some() { replacing } else { added } - penalty;
            if best.is_none_or(|(best, _)| gain > best) {
                best = Some((gain, (self.knots[low].0, self.knots[high].0)));
            }
        }
        best
    }
}
