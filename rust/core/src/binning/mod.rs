//! Columns as small whole numbers. Bin 0 holds the missing values.

mod cuts;

pub use cuts::{Cut, Roundness};

use crate::bits::{WORD, words_for};
use crate::decimal::roundest;

/// A set of categories is one word: the missing bin, the bin of all others, and this many.
const MAX_OWN_BINS: usize = 62;
/// The bin of categories that have none of their own, unseen ones among them.
pub const OTHERS: u8 = 1;
const MAX_CUTS: usize = 254;
const COARSE_CUTS: usize = 27;
/// A linear term follows values up to this many times the bulk's width beyond the bulk.
const REACH: f64 = 30.0;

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
    pub bins: Vec<u8>,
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
    /// Whether any row is in bin 0.
    pub has_gaps: bool,
    /// Whether the rows fall in more than one bin.
    pub varies: bool,
}

impl Binned {
    /// Bins `values`. Where categories are too many, those with the most `level_gains` keep a bin.
    pub fn new(values: &[f64], kind: &Kind, level_gains: impl FnOnce() -> Vec<f64>) -> Self {
        let (coarse, fine, scale) = match kind {
            Kind::Ordered(roundness) => bin_ordered(values, roundness),
            Kind::Categories(count) => bin_categories(values, *count, level_gains),
        };
        let bins = &fine.bins[..values.len()];
        let (has_gaps, varies) = (bins.contains(&0), bins.iter().any(|&bin| bin != bins[0]));
        Self { coarse, fine, scale, has_gaps, varies }
    }

    /// The cuts of an ordered column; none for categories.
    pub fn cuts(&self) -> &[Cut] {
        match &self.scale {
            Scale::Ordered { cuts, .. } => cuts,
            Scale::Categories(_) => &[],
        }
    }

    /// Whether conditions on the column are cuts rather than sets.
    pub fn is_ordered(&self) -> bool {
        matches!(self.scale, Scale::Ordered { .. })
    }
}

fn grid(bins: impl ExactSizeIterator<Item = u8>, ends: Vec<u8>) -> Grid {
    let length = words_for(bins.len()) * WORD;
    let mut bins: Vec<u8> = bins.collect();
    bins.resize(length, 0);
    Grid { bins, ends }
}

fn bin_ordered(values: &[f64], roundness: &Roundness) -> (Grid, Grid, Scale) {
    let mut sorted: Vec<f64> =
        values.iter().filter(|value| !value.is_nan()).map(|value| value + 0.0).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let finite = &sorted[sorted.partition_point(|&value| value == f64::NEG_INFINITY)..];
    let finite = &finite[..finite.partition_point(|value| value.is_finite())];
    let median = finite.get(finite.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
    let bounds = linear_bounds(finite);
    // A finite stand-in lets a cut fall between infinity and the other values.
    let far = (2.0 * finite.iter().fold(0.0, |size, value| value.abs().max(size))).min(f64::MAX);
    let far = if far > 0.0 { far } else { 1.0 };
    sorted.iter_mut().for_each(|value| *value = value.clamp(-far, far));
    let mut cuts = cuts::choose(&sorted, roundness, MAX_CUTS.min(32 + values.len() / 8));
    let mut coarse: Vec<f64> = cuts.iter().take(COARSE_CUTS).map(|cut| cut.value).collect();
    coarse.sort_unstable_by(f64::total_cmp);
    cuts.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));

    let edges: Vec<f64> = cuts.iter().map(|cut| cut.value).collect();
    let bin_of = |value: f64| {
        if value.is_nan() { 0 } else { 1 + edges.partition_point(|&edge| edge < value) as u8 }
    };
    let last = cuts.len() as u8 + 1;
    let fine = grid(values.iter().map(|&value| bin_of(value)), (0..=last).collect());
    let ends: Vec<u8> =
        [0].into_iter().chain(coarse.into_iter().map(bin_of)).chain([last]).collect();
    let merged: Vec<u8> =
        (0..=last).map(|bin| ends.partition_point(|&end| end < bin) as u8).collect();
    let coarse = grid(fine.bins.iter().map(|&bin| merged[usize::from(bin)]), ends);
    (coarse, fine, Scale::Ordered { cuts, bounds, median })
}

/// The column's range in round numbers, less any values so far out that they would rule a slope.
fn linear_bounds(sorted: &[f64]) -> (f64, f64) {
    let (Some(&least), Some(&greatest)) = (sorted.first(), sorted.last()) else {
        return (0.0, 0.0);
    };
    let tail = sorted.len().div_ceil(50).min(sorted.len() / 4);
    let (low, high) = (sorted[tail], sorted[sorted.len() - 1 - tail]);
    let reach = if high > low { REACH * (high - low) } else { f64::INFINITY };
    let (low, high) = (least.max(low - reach), greatest.min(high + reach));
    let slack = high / 64.0 - low / 64.0;
    let outward = |bound: f64| roundest(bound, (bound + slack).min(f64::MAX));
    if slack > 0.0 { (0.0 - outward(-low), outward(high)) } else { (low, high) }
}

fn bin_categories(
    codes: &[f64],
    count: usize,
    level_gains: impl FnOnce() -> Vec<f64>,
) -> (Grid, Grid, Scale) {
    let mut seen = vec![false; count];
    codes.iter().filter(|code| **code >= 0.0).for_each(|&code| seen[code as usize] = true);
    let mut own: Vec<usize> = (0..count).filter(|&code| seen[code]).collect();
    if own.len() > MAX_OWN_BINS {
        let level_gains = level_gains();
        own.sort_by(|&a, &b| level_gains[b].total_cmp(&level_gains[a]));
        own.truncate(MAX_OWN_BINS);
    }
    let mut bins = vec![OTHERS; count];
    own.iter().zip(OTHERS + 1..).for_each(|(&code, bin)| bins[code] = bin);
    let bin_of = |code: f64| match code {
        0.0.. => bins[code as usize],
        ..0.0 => OTHERS,
        _ => 0,
    };
    let grid =
        grid(codes.iter().map(|&code| bin_of(code)), (0..=OTHERS + own.len() as u8).collect());
    (grid.clone(), grid, Scale::Categories(bins))
}
