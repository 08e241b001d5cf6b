//! The best way to divide some rows by one column, under squared error.

use std::array::from_fn;

use crate::Result;
use crate::binning::Binned;
use crate::glm::Outputs;
use crate::search::rule::{Bins, Test};
use crate::search::sample::Sample;
use crate::workers::Workers;

/// Counts as this many rows of residual zero in every node, which discourages tiny ones.
pub const SHRINKAGE: f32 = 5.0;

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
    pub total: Sums,
}

impl Node {
    /// Takes each row's position and sums.
    pub fn new(rows: Vec<(u32, Sums)>) -> Self {
        Self { total: rows.iter().fold(Sums::default(), |total, row| total.plus(row.1)), rows }
    }

    /// Each column's best split, with the squared error that it removes.
    pub fn splits(
        &self,
        columns: &[usize],
        sample: &Sample,
        workers: Workers,
    ) -> Result<Vec<Option<(f32, Test)>>> {
        let workers = workers.for_work(self.rows.len() * columns.len());
        let groups = workers.map(columns.chunks(GROUP), |columns| {
            // A short group counts its last column again.
            let column = |at: usize| columns[at.min(columns.len() - 1)];
            let bins = from_fn(|at| &sample.binned[column(at)].coarse.bins[..sample.rows()]);
            let histograms = self.histograms(bins);
            let split = |at: usize| {
                let &column = columns.get(at)?;
                self.split(column, &sample.binned[column], &histograms[at])
            };
            from_fn::<_, GROUP, _>(split)
        })?;
        Ok(groups.into_iter().flatten().take(columns.len()).collect())
    }

    fn histograms(&self, columns: [&[u8]; GROUP]) -> [[Sums; MOST_BINS]; GROUP] {
        let mut histograms = [[Sums::default(); MOST_BINS]; GROUP];
        for &(row, sums) in &self.rows {
            for (histogram, bins) in histograms.iter_mut().zip(columns) {
                let bin = &mut histogram[usize::from(bins[row as usize]) % MOST_BINS];
                *bin = bin.plus(sums);
            }
        }
        histograms
    }

    fn split(&self, column: usize, binned: &Binned, histogram: &[Sums]) -> Option<(f32, Test)> {
        let (ends, gaps) = (&binned.coarse.ends, histogram[0]);
        let (mut best_fit, mut best) = (self.total.fit(), None);
        let mut consider = |side: Sums, rest: Sums, bins: Bins, missing: bool| {
            let fit = side.fit() + rest.fit();
            if fit > best_fit && side.1.min(rest.1) > 0.0 {
                (best_fit, best) = (fit, Some(Test { column, bins, missing }));
            }
        };
        if binned.is_ordered() {
            for_each_division(&histogram[1..ends.len()], |taken, side, rest| {
                let bins = Bins::AtMost(ends[taken]);
                consider(side, rest.plus(gaps), bins, false);
                if binned.has_gaps {
                    consider(side.plus(gaps), rest, bins, true);
                }
            });
        } else {
            // For squared error, the best set is a run of the categories ordered by their means.
            let mut order: Vec<_> = (0..ends.len()).filter(|&bin| histogram[bin].1 > 0.0).collect();
            order.sort_by(|&a, &b| histogram[a].mean().total_cmp(&histogram[b].mean()));
            let (sorted, mut set) = (order.iter().map(|&bin| histogram[bin]), 0);
            for_each_division(&sorted.collect::<Vec<_>>(), |taken, side, rest| {
                consider(side, rest, Bins::Among(set & !1), set & 1 == 1);
                set |= 1 << order[taken];
            });
        }
        best.map(|test| (best_fit - self.total.fit(), test))
    }
}

/// Visits each number of leading `bins` short of all, with their sums and those of the rest.
///
/// The rest is summed too: as a difference, a few rows among a million would be lost to rounding.
#[inline(always)]
fn for_each_division(bins: &[Sums], mut visit: impl FnMut(usize, Sums, Sums)) {
    let mut rests = [Sums::default(); MOST_BINS + 1];
    for at in (0..bins.len()).rev() {
        rests[at] = rests[at + 1].plus(bins[at]);
    }
    let mut side = Sums::default();
    for (taken, (&bin, &rest)) in bins.iter().zip(&rests).enumerate() {
        visit(taken, side, rest);
        side = side.plus(bin);
    }
}

/// Each column's best split of each output's weighted residuals, with its log-likelihood.
pub fn best_splits(
    sample: &Sample,
    residuals: Outputs,
    workers: Workers,
) -> Result<Vec<(f64, Test)>> {
    let (target, mut found) = (&sample.target, Vec::new());
    let columns: Vec<usize> = (0..sample.binned.len()).collect();
    for residuals in residuals {
        let noise = sample.isa.dot(&residuals, &residuals) / target.total_weight();
        let sums =
            |row: usize| (row as u32, Sums(residuals[row] as f32, target.weights[row] as f32));
        let splits =
            Node::new((0..target.rows).map(sums).collect()).splits(&columns, sample, workers)?;
        found.extend(
            splits.into_iter().flatten().map(|(fit, test)| (0.5 * f64::from(fit) / noise, test)),
        );
    }
    Ok(found)
}
