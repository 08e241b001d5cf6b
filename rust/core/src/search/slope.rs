//! Slopes: a column's linear term or its logarithm, in all rows or only where a rule holds.
//!
//! Several slopes of one column add up to a curve. Their ranges are disjoint, or nested with an end
//! in common, so that each adds one knot and one segment to it.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::candidate::{Candidate, Factory, Shape};
use super::rule::{Rule, Test};
use super::sample::quantize;
use crate::bits;
use crate::glm::Feature;
use crate::simd::math::ln;
use crate::term::Clip;
use crate::tuning::terms::LINEAR_SPREAD;

/// A binned column, clipped, times a rule.
#[derive(Debug, Clone, PartialEq)]
pub struct Slope {
    /// The column's position.
    pub column: usize,
    /// Its bounds and scale.
    pub clip: Clip,
    /// Where it applies: everywhere, if this has no tests.
    pub rule: Rule,
}

impl Slope {
    /// One that applies everywhere.
    pub fn lone(column: usize, clip: Clip) -> Self {
        Self { column, clip, rule: Rule::default() }
    }

    /// Whether it applies everywhere.
    pub fn is_lone(&self) -> bool {
        self.rule.tests().is_empty()
    }

    /// Whether a model may hold only one of it and another. A column's slope may depend on just one
    /// other column.
    pub fn clashes(&self, other: &Self) -> bool {
        let is_curve = self.clip.transform == other.clip.transform
            && form_curve(self.clip.bounds, other.clip.bounds);
        self.column == other.column
            && match (self.rule.tests(), other.rule.tests()) {
                ([], []) => !is_curve,
                ([one, ..], [another, ..]) => one.column != another.column || one == another,
                _ => false,
            }
    }
}

/// Whether two slopes with these bounds, on one scale, may be parts of the same curve.
#[inline(always)]
pub fn form_curve<T: PartialOrd>(one: (T, T), other: (T, T)) -> bool {
    let shares_an_end = (one.0 == other.0) != (one.1 == other.1);
    shares_an_end | (one.1 <= other.0) | (other.1 <= one.0)
}

impl Factory<'_> {
    /// A column's linear term over its whole range.
    pub fn line(&self, column: usize) -> Option<Candidate> {
        self.slope(Slope::lone(column, self.sample.binned[column].line()?))
    }

    /// Its logarithm over that range.
    pub fn logarithm(&self, column: usize) -> Option<Candidate> {
        self.slope(Slope::lone(column, self.sample.binned[column].logarithm()?))
    }

    /// Any slope, unless it moves too few rows or breaks a constraint.
    pub fn slope(&self, slope: Slope) -> Option<Candidate> {
        self.slope_as(slope, false)
    }

    /// The same, which the model must have if it is `required` or its column demands it.
    pub fn slope_as(&self, slope: Slope, required: bool) -> Option<Candidate> {
        let Slope { column, clip, ref rule } = slope;
        let (demands, range) = (self.demands[column], self.range(column, clip)?);
        let is_log = clip.is_log();
        let is_demanded = if is_log { demands.needs_log } else { demands.linear };
        let required = required || (slope.is_lone() && is_demanded);
        let rows = (!slope.is_lone()).then(|| self.sample.cover(rule));
        let Spread { covered, inside, moved } = self.spread((column, clip), range, rows.as_deref());
        let knots = u8::from(clip.bounds.0 > range.0) + u8::from(clip.bounds.1 < range.1);
        let share = (inside as f64 / covered.max(1) as f64).max(1e-9);
        let mut penalty = self.penalties.slopes(column).of(is_log, knots, ln(share));
        let (mut sign, mut length) = (demands.direction, self.penalties.weights + 2);
        if !slope.is_lone() {
            let joins = |test: &Test| test.column != column && self.may_join(test.column, column);
            let own = self.sign(rule)?;
            if sign * own < 0.0 || !rule.tests().iter().all(joins) {
                return None;
            }
            penalty = penalty + self.penalties.conditions(rule);
            length += self.penalties.listed(rule);
            sign = if sign == 0.0 { own } else { sign };
        }
        let feature = self.slope_feature((column, clip), rows.as_deref())?;
        let bounds = [clip.bounds.0.to_bits(), clip.bounds.1.to_bits()];
        (required || moved >= self.min_rows()).then(|| Candidate {
            key: FxBuildHasher.hash_one((column, bounds, is_log, rule)),
            suppression: if required { 0.0 } else { self.suppression(&feature) },
            is_incumbent: false,
            only_column: None,
            shape: Shape::Slope(slope.clone()),
            feature,
            penalty,
            length,
            sign,
            required,
        })
    }

    /// A slope's values, in all the `rows` unless some are given. None if they never vary.
    pub fn slope_feature(
        &self,
        (column, clip): (usize, Clip),
        rows: Option<&[u64]>,
    ) -> Option<Arc<Feature>> {
        let (mut values, mean, mut spread) = self.sample.standardized(column, clip);
        if let (Some(rows), true) = (rows, spread.is_normal()) {
            let origin = quantize((clip.extent().0 - mean) / spread);
            let mut product = vec![0.0; self.sample.rows()];
            bits::rows(rows).for_each(|row| product[row] = values[row] - origin);
            (values, _, spread) = self.sample.standardize(product);
        }
        values.iter_mut().for_each(|value| *value *= LINEAR_SPREAD);
        spread.is_normal().then(|| Arc::new(Feature::Dense(values)))
    }

    /// The widest bounds of a column on a clip's scale.
    fn range(&self, column: usize, clip: Clip) -> Option<(f64, f64)> {
        let binned = &self.sample.binned[column];
        let whole = binned.logarithm().filter(|_| clip.is_log());
        Some(whole.or(binned.line())?.bounds)
    }

    /// How some `rows`, or all, lie around a clip within its column's `range`.
    fn spread(
        &self,
        (column, clip): (usize, Clip),
        range: (f64, f64),
        rows: Option<&[u64]>,
    ) -> Spread {
        let (binned, (low, high)) = (&self.sample.binned[column], clip.bounds);
        let bins = match rows {
            Some(rows) => Cow::Owned(bits::rows(rows).map(|row| binned.fine.bins[row]).collect()),
            None => Cow::Borrowed(&binned.fine.bins[..self.sample.rows()]),
        };
        let count = |first: u8, last: u8| {
            let is_inside = |&bin: &u8| u32::from((first <= bin) & (bin <= last));
            self.sample.isa.vectorize(
                #[inline(always)]
                || bins.iter().map(is_inside).sum::<u32>() as usize,
            )
        };
        let above_low = binned.bin_of(low).saturating_add(1);
        let missing = if low < clip.fill && clip.fill < high { count(0, 0) } else { 0 };
        Spread {
            covered: bins.len(),
            inside: missing + count(if low > range.0 { above_low } else { 1 }, binned.bin_of(high)),
            moved: count(above_low, u8::MAX).min(count(1, binned.bin_of(high) - 1)),
        }
    }
}

/// Numbers of rows.
struct Spread {
    /// Those in which a slope applies.
    covered: usize,
    /// Those of them that lie within its bounds.
    inside: usize,
    /// Those of them that are not held at its more crowded bound.
    moved: usize,
}
