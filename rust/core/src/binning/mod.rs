//! Columns as small whole numbers. Bin 0 holds the missing values.

mod cuts;
mod levels;
mod quantity;

pub use cuts::{Cut, Roundness};
pub use quantity::Quantity;

use std::hint::select_unpredictable;
use std::sync::Arc;

use crate::bits::{WORD, words_for};
use crate::data::outliers::Tail;
use crate::decimal::roundest;
use crate::simd::Isa;
use crate::simd::math::{exp, ln};
use crate::spread_rows;
use crate::term::{Clip, Transform};
use crate::tuning::Tuning;
use crate::tuning::cuts::{BOUND_SLACK, COARSE_CUTS, END_ROWS, MAX_CUTS, SHORT_GRID, SORTED_ROWS};

/// The bin of categories that have none of their own, unseen ones among them.
pub const OTHERS: u8 = 1;

/// What the caller knows of a column.
#[derive(Debug, Clone)]
pub enum Kind {
    /// Numbers or dates.
    Ordered(Roundness),
    /// Codes of this many categories.
    Categories(usize),
}

/// Each row's bin.
#[derive(Debug, Clone, Default)]
pub struct Grid {
    /// Padded to whole words.
    pub bins: Arc<Vec<u8>>,
    /// For each bin, the last fine bin that it spans.
    pub ends: Vec<u8>,
}

/// How bins map back to values.
#[derive(Debug, Clone)]
pub enum Scale {
    /// Fine bin `b` ends at `cuts[b - 1]`.
    Ordered {
        /// Sorted by value.
        cuts: Vec<Cut>,
        /// The range within which a linear term may hold the column.
        bounds: (f64, f64),
        /// The lower median.
        median: f64,
        /// The index of the upper tail, unless that ends in outliers.
        tail_index: f64,
        /// What kind of quantity it seems to be.
        quantity: Quantity,
        /// How its linear term counts it.
        transform: Transform,
    },
    /// The bin of each category.
    Categories(Vec<u8>),
}

/// A column, binned twice: coarsely to look for rules, finely to place their cuts.
#[derive(Debug, Clone)]
pub struct Binned {
    /// A few of the cuts, or every category.
    pub coarse: Grid,
    /// All the cuts, or every category.
    pub fine: Grid,
    /// What the bins mean.
    pub scale: Scale,
    /// For a column of categories, how many each bin holds.
    pub levels: Vec<usize>,
    /// Whether any row is in bin 0.
    pub has_gaps: bool,
    /// Whether the rows fall in more than one bin.
    pub varies: bool,
}

impl Binned {
    /// Bins `values`. A long column's cuts are chosen on rows spread along `order`, or else along
    /// the values as they stand. Categories that are too many are grouped by their `effects`.
    pub fn new(
        (values, order): (&[f64], Option<&[u32]>),
        (kind, most_cuts): (&Kind, usize),
        effects: impl FnOnce() -> Vec<(f64, f64)>,
    ) -> Self {
        let (coarse, fine, scale) = match kind {
            Kind::Ordered(roundness) => bin_ordered(values, order, roundness, most_cuts),
            Kind::Categories(count) => {
                bin_categories(values, levels::assign(values, *count, effects))
            }
        };
        let bins = &fine.bins[..values.len()];
        let (has_gaps, varies) = (bins.contains(&0), bins.iter().any(|&bin| bin != bins[0]));
        let mut levels = Vec::new();
        if let Scale::Categories(bins) = &scale {
            levels.resize(fine.ends.len(), 0);
            bins.iter().for_each(|&bin| levels[usize::from(bin)] += 1);
        }
        Self { coarse, fine, scale, levels, has_gaps, varies }
    }

    /// The number of categories outside `OTHERS`.
    pub fn own_levels(&self) -> usize {
        self.levels.iter().skip(usize::from(OTHERS) + 1).sum()
    }

    /// Whether some of those share a bin.
    pub fn is_grouped(&self) -> bool {
        self.own_levels() > levels::OWN_BINS
    }

    /// The cuts of an ordered column; none for categories.
    pub fn cuts(&self) -> &[Cut] {
        match &self.scale {
            Scale::Ordered { cuts, .. } => cuts,
            Scale::Categories(_) => &[],
        }
    }

    /// The fine bin in which a value of an ordered column lies.
    pub fn bin_of(&self, value: f64) -> u8 {
        bin_among(self.cuts(), value)
    }

    /// What kind of quantity an ordered column seems to be.
    pub fn quantity(&self) -> Option<Quantity> {
        if let Scale::Ordered { quantity, .. } = self.scale { Some(quantity) } else { None }
    }

    /// An ordered column over its whole range.
    pub fn line(&self) -> Option<Clip> {
        let Scale::Ordered { bounds, median, transform, .. } = self.scale else { return None };
        Some(Clip { bounds, fill: median, transform })
    }

    /// Its logarithm over that range, if it has one.
    pub fn logarithm(&self) -> Option<Clip> {
        let (line, (low, shift)) = (self.line()?, self.quantity()?.log_start?);
        let bounds = (low.max(line.bounds.0), line.bounds.1);
        (bounds.0 < bounds.1)
            .then(|| Clip { transform: Transform::Log(shift), ..line.within(bounds) })
    }

    /// A linear term's bounds, the upper moved out if it ends a tail too heavy to have a variance.
    /// The next largest value may well lie beyond. The heaviest tails get all the `headroom`.
    pub fn with_headroom(&self, (low, high): (f64, f64), headroom: f64) -> (f64, f64) {
        let Scale::Ordered { bounds, median, tail_index, transform, .. } = self.scale else {
            return (low, high);
        };
        let factor = exp(ln(headroom) * (2.0 * tail_index - 1.0).min(1.0));
        let further = median + factor * (high - median);
        let goes_on = factor > 1.0
            && transform == Transform::Identity
            && low <= median
            && high == bounds.1
            && (2.0 * further).is_finite();
        (low, if goes_on { roundest(further, further + (further - median) / 4.0) } else { high })
    }

    /// Whether conditions on the column are cuts rather than sets.
    pub fn is_ordered(&self) -> bool {
        matches!(self.scale, Scale::Ordered { .. })
    }
}

fn bin_among(cuts: &[Cut], value: f64) -> u8 {
    1 + cuts.partition_point(|cut| cut.value < value) as u8
}

fn grid(bins: impl ExactSizeIterator<Item = u8>, ends: Vec<u8>) -> Grid {
    let length = words_for(bins.len()) * WORD;
    let mut bins: Vec<u8> = bins.collect();
    bins.resize(length, 0);
    Grid { bins: Arc::new(bins), ends }
}

fn bin_ordered(
    values: &[f64],
    order: Option<&[u32]>,
    roundness: &Roundness,
    most_cuts: usize,
) -> (Grid, Grid, Scale) {
    let mut sorted = sorted_sample(values, order);
    let finite = &sorted[sorted.partition_point(|&value| value == f64::NEG_INFINITY)..];
    let finite = &finite[..finite.partition_point(|value| value.is_finite())];
    let median = finite.get(finite.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
    let (bounds, tail_index) = linear_bounds(finite, roundness);
    let (quantity, transform) = match roundness {
        Roundness::Listed(_) => {
            (Quantity { log_start: None, ..Quantity::new(finite) }, Transform::Years)
        }
        _ => (Quantity::new(finite), Transform::Identity),
    };
    // A finite stand-in lets a cut fall between infinity and the other values.
    let far = (2.0 * finite.iter().fold(0.0, |size, value| value.abs().max(size))).min(f64::MAX);
    let far = if far > 0.0 { far } else { 1.0 };
    sorted.iter_mut().for_each(|value| *value = value.clamp(-far, far));
    let mut cuts =
        cuts::choose(&sorted, roundness, most_cuts.min(SHORT_GRID.0 + values.len() / SHORT_GRID.1));
    let mut coarse: Vec<f64> = cuts.iter().take(COARSE_CUTS).map(|cut| cut.value).collect();
    coarse.sort_unstable_by(f64::total_cmp);
    cuts.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));

    let edges: Vec<f64> = cuts.iter().map(|cut| cut.value).collect();
    let bin_of = |value: f64| bin_among(&cuts, value);
    let last = cuts.len() as u8 + 1;
    let fine = Grid { bins: Arc::new(bins_of(values, &edges)), ends: (0..=last).collect() };
    let ends: Vec<u8> =
        [0].into_iter().chain(coarse.into_iter().map(bin_of)).chain([last]).collect();
    let merged: Vec<u8> =
        (0..=last).map(|bin| ends.partition_point(|&end| end < bin) as u8).collect();
    let coarse = if ends == fine.ends {
        fine.clone()
    } else {
        grid(fine.bins.iter().map(|&bin| merged[usize::from(bin)]), ends)
    };
    (coarse, fine, Scale::Ordered { cuts, bounds, median, tail_index, quantity, transform })
}

/// An integer in the order of `total_cmp`.
#[inline(always)]
pub(crate) fn sort_key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ (bits >> 63) & i64::MAX
}

/// The value that has a key.
#[inline(always)]
pub(crate) fn of_sort_key(key: i64) -> f64 {
    f64::from_bits(sort_key(f64::from_bits(key as u64)) as u64)
}

/// Sorts by integer keys, which compare faster than `total_cmp` makes them anew each time.
pub(crate) fn sort(values: &mut [f64]) {
    let keys: &mut [i64] = bytemuck::cast_slice_mut(values);
    let flip = |key: &mut i64| *key = sort_key(f64::from_bits(*key as u64));
    keys.iter_mut().for_each(flip);
    keys.sort_unstable();
    keys.iter_mut().for_each(flip);
}

/// Each value's bin among sorted `edges`, padded to whole words.
///
/// Counting the edges below a value vectorises. Of many edges, only those that end a run are
/// counted, and a binary search without branches finds the place in that run.
pub(crate) fn bins_of(values: &[f64], edges: &[f64]) -> Vec<u8> {
    let run = edges.len().div_ceil(COARSE_CUTS.next_power_of_two()).next_power_of_two();
    let mut padded = [f64::INFINITY; MAX_CUTS.next_power_of_two()];
    padded[..edges.len()].copy_from_slice(edges);
    let mut bins = vec![0; words_for(values.len()) * WORD];
    Isa::best().vectorize(
        #[inline(always)]
        || {
            for (values, bins) in values.chunks(WORD).zip(bins.as_chunks_mut::<WORD>().0) {
                let (mut own, mut below) = ([f64::NAN; WORD], [0; WORD]);
                own[..values.len()].copy_from_slice(values);
                for &edge in edges.iter().skip(run - 1).step_by(run) {
                    below
                        .iter_mut()
                        .zip(&own)
                        .for_each(|(below, &it)| *below += if edge < it { run } else { 0 });
                }
                for step in (0..run.ilog2()).rev().map(|power| 1 << power) {
                    for (below, &value) in below.iter_mut().zip(&own) {
                        let is_above = padded[(*below + step - 1) & 255] < value;
                        *below = select_unpredictable(is_above, *below + step, *below);
                    }
                }
                for ((bin, below), value) in bins.iter_mut().zip(&below).zip(&own) {
                    *bin = if value.is_nan() { 0 } else { 1 + *below as u8 };
                }
            }
        },
    );
    bins
}

/// The values that are present. Of very many, a sample and the extremes, where rare
/// rules hide.
fn sorted_sample(values: &[f64], order: Option<&[u32]>) -> Vec<f64> {
    let step = (count(values, |value| !value.is_nan()) / SORTED_ROWS).max(1);
    let row_at = |rank: usize| order.map_or(rank, |order| order[rank] as usize);
    let sample = spread_rows(values.len(), step).map(|rank| values[row_at(rank)] + 0.0);
    let mut kept: Vec<f64> = sample.filter(|value| !value.is_nan()).collect();
    sort(&mut kept);
    if step > 1 && kept.len() > 2 * END_ROWS {
        let (low, high) = (kept[END_ROWS], kept[kept.len() - 1 - END_ROWS]);
        kept.retain(|value| (low..=high).contains(value));
        let is_extreme = |value: f64| (value < low) | (value > high);
        for values in values.chunks(WORD).filter(|values| count(values, is_extreme) > 0) {
            kept.extend(values.iter().filter(|&&it| is_extreme(it)).map(|it| it + 0.0));
        }
        sort(&mut kept);
    }
    kept
}

/// How many of some values meet a test.
#[inline(always)]
fn count(values: &[f64], holds: impl Fn(f64) -> bool) -> usize {
    Isa::best().vectorize(
        #[inline(always)]
        || values.iter().map(|&value| usize::from(holds(value))).sum(),
    )
}

/// The column's range in round numbers, less any outliers, which would rule a slope. Then the
/// index of its upper tail, if that has none.
fn linear_bounds(sorted: &[f64], roundness: &Roundness) -> ((f64, f64), f64) {
    if sorted.is_empty() {
        return ((0.0, 0.0), 0.0);
    }
    let tails = Tail::both(sorted);
    let [low, high] = tails.each_ref().map(|tail| tail.end(Tuning::DEFAULT.outlier_gap));
    let index = if sorted.last() == Some(&high) { tails[1].index(0) } else { 0.0 };
    let slack = BOUND_SLACK * high - BOUND_SLACK * low;
    let rounded = (roundness.outward(low, -slack), roundness.outward(high, slack));
    (if slack > 0.0 { rounded } else { (low, high) }, index)
}

fn bin_categories(codes: &[f64], bins: Vec<u8>) -> (Grid, Grid, Scale) {
    let last = bins.iter().copied().max().unwrap_or(OTHERS);
    let bin_of = |code: f64| match code {
        0.0.. => bins[code as usize],
        ..0.0 => OTHERS,
        _ => 0,
    };
    let grid = grid(codes.iter().map(|&code| bin_of(code)), (0..=last).collect());
    (grid.clone(), grid, Scale::Categories(bins))
}
