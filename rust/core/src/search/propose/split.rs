//! The best way to divide some rows by one column, under squared error.

use std::array::from_fn;

use crate::Result;
use crate::binning::Binned;
use crate::search::rule::{Bins, Test};
use crate::search::sample::Sample;
use crate::tuning::forest::SHRINKAGE;
use crate::workers::Workers;

/// The columns whose histograms are filled in one pass over the rows.
const GROUP: usize = 4;
/// No coarse grid has more.
const MOST_BINS: usize = 64;

/// A row's, bin's or node's weighted residual, and its weight.
#[derive(Clone, Copy, Default)]
pub struct Sums(pub f32, pub f32);

impl Sums {
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    /// The shrunken mean residual.
    pub fn mean(self) -> f32 {
        self.0 / (self.1 + SHRINKAGE)
    }

    /// The squared error that the mean removes.
    fn fit(self) -> f32 {
        self.0 * self.mean()
    }
}

/// Some rows, each with its sums.
pub struct Node {
    rows: Vec<(u32, Sums)>,
    /// The sums over all of them.
    total: Sums,
}

impl Node {
    /// Takes each row's position and sums.
    pub fn new(rows: Vec<(u32, Sums)>) -> Self {
        Self { total: rows.iter().fold(Sums::default(), |total, row| total.plus(row.1)), rows }
    }

    /// All the rows, with their weighted `residuals`.
    pub fn of_all(residuals: &[f64], weights: &[f64]) -> Self {
        let sums = |row: usize| (row as u32, Sums(residuals[row] as f32, weights[row] as f32));
        Self::new((0..weights.len()).map(sums).collect())
    }

    /// The sums in the coarse bins of each of the sample's columns.
    pub fn all_histograms(&self, sample: &Sample, workers: Workers) -> Result<Vec<Vec<Sums>>> {
        let own =
            |column: usize, sums: &[Sums]| sums[..sample.binned[column].coarse.ends.len()].to_vec();
        self.each_histogram(&Vec::from_iter(0..sample.binned.len()), sample, workers, own)
    }

    /// Each column's best split, with the squared error that it removes.
    pub fn splits(
        &self,
        columns: &[usize],
        sample: &Sample,
        workers: Workers,
    ) -> Result<Vec<Option<(f32, Test)>>> {
        self.each_histogram(
            columns,
            sample,
            workers,
            #[inline(always)]
            |column, sums| self.split(column, &sample.binned[column], sums),
        )
    }

    /// What `read` makes of each column's histogram.
    fn each_histogram<T: Default + Send>(
        &self,
        columns: &[usize],
        sample: &Sample,
        workers: Workers,
        read: impl Fn(usize, &[Sums]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let workers = workers.for_work(self.rows.len() * columns.len());
        let groups = workers.map(columns.chunks(GROUP), |columns| {
            // A short group counts its last column again.
            let column = |at: usize| columns[at.min(columns.len() - 1)];
            let bins = from_fn(|at| &sample.binned[column(at)].coarse.bins[..sample.rows()]);
            let histograms = self.histograms::<GROUP>(bins);
            let mut results: [T; GROUP] = Default::default();
            sample.isa.vectorize(
                #[inline(always)]
                || {
                    for (at, &column) in columns.iter().enumerate() {
                        results[at] = read(column, &histograms[at]);
                    }
                },
            );
            results
        })?;
        Ok(groups.into_iter().flatten().take(columns.len()).collect())
    }

    fn histograms<const N: usize>(&self, columns: [&[u8]; N]) -> [[Sums; MOST_BINS]; N] {
        let mut histograms = [[Sums::default(); MOST_BINS]; N];
        for &(row, sums) in &self.rows {
            for (histogram, bins) in histograms.iter_mut().zip(columns) {
                let bin = &mut histogram[usize::from(bins[row as usize]) % MOST_BINS];
                *bin = bin.plus(sums);
            }
        }
        histograms
    }

    #[inline(always)]
    fn split(&self, column: usize, binned: &Binned, histogram: &[Sums]) -> Option<(f32, Test)> {
        let (ends, gaps, none) = (&binned.coarse.ends, histogram[0], Sums::default());
        let (fit, bins, missing) = if binned.is_ordered() {
            let values = &histogram[1..ends.len()];
            let above = best_division(values, none, gaps);
            let below = if binned.has_gaps { best_division(values, gaps, none) } else { above };
            let (fit, taken) = if below.0 > above.0 { below } else { above };
            (fit, Bins::AtMost(ends[taken]), below.0 > above.0)
        } else {
            // For squared error, the best set is a run of the categories ordered by their means.
            let mut order: Vec<_> = (0..ends.len()).filter(|&bin| histogram[bin].1 > 0.0).collect();
            order.sort_by(|&a, &b| histogram[a].mean().total_cmp(&histogram[b].mean()));
            let sorted: Vec<Sums> = order.iter().map(|&bin| histogram[bin]).collect();
            let (fit, taken) = best_division(&sorted, none, none);
            let set = order[..taken].iter().fold(0, |set, bin| set | 1 << bin);
            (fit, Bins::Among(set & !1), set & 1 == 1)
        };
        (fit > self.total.fit()).then(|| (fit - self.total.fit(), Test { column, bins, missing }))
    }
}

/// The most squared error that two means remove, when the first takes `first` and some leading
/// `bins`, and the other the rest and `last`; and the number of those bins.
///
/// Both sides are summed: as a difference, a few rows among a million would be lost to rounding.
#[inline(always)]
fn best_division(bins: &[Sums], first: Sums, last: Sums) -> (f32, usize) {
    let mut sides = [[Sums::default(); MOST_BINS]; 2];
    let (mut side, mut rest) = (first, last);
    for (at, from_end) in (0..bins.len()).zip((0..bins.len()).rev()) {
        (sides[0][at], side) = (side, side.plus(bins[at]));
        rest = rest.plus(bins[from_end]);
        sides[1][from_end] = rest;
    }
    // A fit is not negative, so its bits order it. With the count below them, a maximum vectorises.
    const COUNT: u32 = MOST_BINS as u32 - 1;
    let mut best = COUNT;
    let whole_vectors = 0..bins.len().next_multiple_of(MOST_BINS / 2);
    for ((taken, side), rest) in whole_vectors.zip(&sides[0]).zip(&sides[1]) {
        let fit = if (side.1 > 0.0) & (rest.1 > 0.0) { side.fit() + rest.fit() } else { 0.0 };
        best = best.max((fit.to_bits() | COUNT) - taken as u32);
    }
    (f32::from_bits(best & !COUNT), (!best & COUNT) as usize)
}
