//! Scores the knots at which to clip a slope, so that it can bend or level off where the data does.
//!
//! Clipping `x` to `low` to `high` is `min(x, high) - min(x, low)` plus a constant, so the
//! sums of `min(x, t)` at a few knots `t` score every pair of bounds. All the upper bounds are
//! scored at once, one in each lane of a vector.

use std::array::from_fn;
use std::ops::Range;

use super::Round;
use crate::search::candidate::Factory;
use crate::search::projection::{
    COUNT, CURVATURE, Lanes, Projection, RESIDUAL, add_scaled, schur_complement, with_constant,
};
use crate::search::sample::quantize;
use crate::search::slope::Slope;
use crate::simd::math::rough_ln;
use crate::term::Clip;
use crate::tuning::cuts::COARSE_CUTS;
use crate::tuning::terms::LINEAR_SPREAD;

/// The coarse cuts and the two ends, in whole vectors.
const MOST_KNOTS: usize = (COARSE_CUTS + 2).next_multiple_of(16);

/// A number for each knot.
pub type ByKnot = [f32; MOST_KNOTS];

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

/// One output's sums over some rows.
struct Sums {
    /// Of the curvature times 1, `x` and `x` squared, up to each knot.
    moments: [ByKnot; 3],
    /// Of `min(x, knot)` times the residual, the curvature, and each of the projection's coordinates.
    residuals: ByKnot,
    curvatures: ByKnot,
    coordinates: Vec<ByKnot>,
    /// For each member that may leave, the fit's extent along its own direction, and those sums'.
    along: Vec<(f32, ByKnot)>,
}

/// What the slopes from one lower bound to each upper one would gain, net of their own penalties.
pub struct Gains<'a> {
    /// The position of the lower bound.
    pub low: usize,
    /// Their gains if they are added. Bounds that are ruled out have minus infinity.
    pub added: ByKnot,
    /// Their gains in the place of each of the members asked about.
    pub replacing: &'a [ByKnot],
    /// Their products with the first output's residual, which have the signs of their weights.
    pub pulls: ByKnot,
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
            if (column, clip.transform) != (self.column, self.whole.transform) {
                continue;
            } else if self.knots[high].1 > -self.knots[low].1 {
                usable.end = usable.end.min(high);
            } else {
                usable.start = usable.start.max(low + 1);
            }
        }
        usable
    }

    /// The slope between two knots.
    pub fn clip(&self, (low, high): (usize, usize)) -> Clip {
        self.whole.within((self.knots[low].0, self.knots[high].0))
    }

    /// Where some bounds lie among the knots: at a knot's position, or halfway between two.
    pub fn places(&self, bounds: (f64, f64)) -> (f32, f32) {
        let place = |bound: f64| {
            let at = self.knots.partition_point(|knot| knot.0 < bound);
            at as f32 - if self.knots.get(at).is_some_and(|it| it.0 == bound) { 0.0 } else { 0.5 }
        };
        (place(bounds.0), place(bounds.1))
    }

    /// Visits each lower bound, for a slope in some `rows` that may replace one of some `members`.
    #[inline(always)]
    pub fn scan(
        &self,
        &Round { projection, factory, barred, .. }: &Round,
        rows: impl Iterator<Item = usize>,
        members: &[usize],
        mut visit: impl FnMut(&Gains),
    ) {
        let (outputs, counts) = self.sums(projection, rows, members);
        let (usable, last) = (self.usable(&barred.overreached), self.knots.len() - 1);
        let knots: ByKnot = from_fn(|at| self.knots[at.min(last)].1);
        let ridge = projection.ridges.1 / (LINEAR_SPREAD * LINEAR_SPREAD) as f32;
        let mut replacing = vec![[0.0; MOST_KNOTS]; members.len()];
        for low in usable.start..usable.end.saturating_sub(1) {
            let (mut added, start) = ([0.0; MOST_KNOTS], knots[low]);
            replacing.fill([0.0; MOST_KNOTS]);
            for sums in &outputs {
                let mut spanned = [0.0; MOST_KNOTS];
                for coordinate in &sums.coordinates {
                    for (total, value) in spanned.iter_mut().zip(coordinate) {
                        *total += (value - coordinate[low]) * (value - coordinate[low]);
                    }
                }
                let [plain, scaled, squared] = &sums.moments;
                let (mut schurs, total) = ([0.0; MOST_KNOTS], plain[last]);
                for high in 0..MOST_KNOTS {
                    let (rise, within) = (knots[high] - start, |it: &ByKnot| it[high] - it[low]);
                    let square = within(squared) - 2.0 * start * within(scaled)
                        + start * start * within(plain)
                        + rise * rise * (total - plain[high]);
                    let mean = within(&sums.curvatures) * (1.0 / total);
                    let variance = (square * (1.0 / total) - mean * mean).max(1e-6);
                    schurs[high] = schur_complement(square, spanned[high]) + ridge * variance;
                    added[high] += within(&sums.residuals).powi(2) / schurs[high];
                }
                for (gains, (extent, along)) in replacing.iter_mut().zip(&sums.along) {
                    for high in 0..MOST_KNOTS {
                        let shared = along[high] - along[low];
                        let restored = sums.residuals[high] - sums.residuals[low] + extent * shared;
                        gains[high] += restored * restored / (schurs[high] + shared * shared);
                    }
                }
            }
            let penalties = self.penalties(factory, &counts, low, usable.end);
            let net = |gains: &mut ByKnot, member: Option<usize>| {
                let (scale, freed) = (projection.to_likelihood, projection.freed(member));
                gains
                    .iter_mut()
                    .zip(penalties)
                    .for_each(|(it, paid)| *it = scale * *it + freed - paid);
            };
            net(&mut added, None);
            replacing.iter_mut().zip(members).for_each(|(gains, &at)| net(gains, Some(at)));
            let pulls = outputs[0].residuals.map(|sum| sum - outputs[0].residuals[low]);
            visit(&Gains { low, added, replacing: &replacing, pulls });
        }
    }

    /// What the slope from `low` to each knot before `end` pays, given the rows up to each.
    #[inline(always)]
    fn penalties(&self, factory: &Factory, counts: &ByKnot, low: usize, end: usize) -> ByKnot {
        let (last, prices) = (self.knots.len() - 1, factory.penalties.slopes(self.column));
        let (before, least) = (if low > 0 { counts[low] } else { 0.0 }, factory.min_rows() as f32);
        // The penalty is a straight line in the logarithm of the share, for each number of knots.
        let line = |knots: u8| {
            let at = |log_share| prices.of(self.whole.is_log(), knots, log_share).total() as f32;
            (at(0.0), at(1.0) - at(0.0))
        };
        let (to_end, inner) = (line(u8::from(low > 0)), line(1 + u8::from(low > 0)));
        let paid =
            |(start, rate): (f32, f32), inside: f32| start + rate * rough_ln(inside / counts[last]);
        let mut penalties = [0.0; MOST_KNOTS];
        for (penalty, count) in penalties.iter_mut().zip(counts) {
            let inside = count - before;
            *penalty = paid(inner, inside) + if inside >= least { 0.0 } else { f32::INFINITY };
        }
        if penalties[last].is_finite() {
            penalties[last] = paid(to_end, counts[last] - before);
        }
        // A slope needs rows and a knot inside it; otherwise a rule says the same more plainly.
        for (high, penalty) in (0..MOST_KNOTS as u32).zip(&mut penalties) {
            let is_wide = (high >= low as u32 + 2) & (high < end as u32);
            *penalty = if is_wide { *penalty } else { f32::INFINITY };
        }
        if low == 0 && last < end {
            penalties[last] = to_end.0;
        }
        penalties
    }

    /// Each output's sums, and the number of rows up to each knot.
    #[inline(always)]
    fn sums(
        &self,
        projection: &Projection,
        mut rows: impl Iterator<Item = usize>,
        members: &[usize],
    ) -> (Vec<Sums>, ByKnot) {
        let (stride, outputs, count) = (projection.stride, projection.outputs(), self.knots.len());
        // Up to each knot, the sums of the rows' vectors times 1, x and x^2.
        let mut powers = [(); 3].map(|()| vec![Lanes::default(); count * stride]);
        let [plain, scaled, squared] = powers.each_mut().map(|sums| &mut sums[..count * stride]);
        with_constant(
            stride,
            #[inline(always)]
            |stride| {
                for row in &mut rows {
                    let vector = &projection.rows()[row * stride..][..stride];
                    let (value, start) = (self.values[row], usize::from(self.spans[row]) * stride);
                    add_scaled(1.0, vector, &mut plain[start..][..stride]);
                    add_scaled(value, vector, &mut scaled[start..][..stride]);
                    add_scaled(value * value, vector, &mut squared[start..][..stride]);
                }
            },
        );
        for sums in &mut powers {
            for knot in 1..count {
                let (before, here) = sums.split_at_mut(knot * stride);
                add_scaled(1.0, &before[(knot - 1) * stride..], here);
            }
        }
        let [plain, scaled, squared] = powers;
        let mut capped = scaled.clone();
        let runs = capped.chunks_exact_mut(stride).zip(plain.chunks_exact(stride));
        for ((capped, below), &(_, value)) in runs.zip(&self.knots) {
            add_scaled(value, &plain[(count - 1) * stride..], capped);
            add_scaled(-value, below, capped);
        }

        let by_knot = |sums: &[Lanes], value: &dyn Fn(&[Lanes]) -> f32| -> ByKnot {
            from_fn(|knot| value(&sums[knot.min(count - 1) * stride..][..stride]))
        };
        let of_output = |output: usize| {
            let scalar = |sums: &[Lanes], which: usize| -> ByKnot {
                from_fn(|knot| {
                    projection.scalar(&sums[knot.min(count - 1) * stride..], output, which)
                })
            };
            let along = |&member: &usize| {
                let along = |sum: &[Lanes]| projection.along(sum, output, member);
                (projection.extent(output, member), by_knot(&capped, &along))
            };
            Sums {
                moments: [&plain, &scaled, &squared].map(|sums| scalar(sums, CURVATURE)),
                residuals: scalar(&capped, RESIDUAL),
                curvatures: scalar(&capped, CURVATURE),
                coordinates: projection.coordinates().map(|at| scalar(&capped, at)).collect(),
                along: members.iter().map(along).collect(),
            }
        };
        let counts = by_knot(&plain, &|sum| projection.scalar(sum, 0, COUNT));
        ((0..outputs).map(of_output).collect(), counts)
    }
}

/// The best bounds so far, by their knots, and their gain, which must pass the one it starts with.
#[derive(Clone, Copy)]
pub struct Best(pub f32, pub Option<(usize, usize)>);

impl Best {
    /// Keeps the best of the slopes from `low` whose upper knots are open, if that gains more.
    #[inline(always)]
    pub fn offer(&mut self, low: usize, gains: &ByKnot, is_open: impl Fn(usize) -> bool) {
        let is_better = |high: usize| is_open(high) & (gains[high] > self.0);
        // `fold` has no early exit, so it vectorises where `any` would not.
        if (0..MOST_KNOTS).fold(false, |any, high| any | is_better(high)) {
            for high in (0..MOST_KNOTS).filter(|&high| is_open(high)) {
                if gains[high] > self.0 {
                    *self = Self(gains[high], Some((low, high)));
                }
            }
        }
    }
}
