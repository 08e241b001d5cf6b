//! Scores every test of some columns, as one more condition on some rows.

use crate::binning::Binned;
use crate::search::candidate::Factory;
use crate::search::projection::{COUNT, CURVATURE, Lanes, Projection, add_scaled, combine};
use crate::search::rule::{Bins, Test};

/// The best test found so far if its rule is added, and if it takes a member's place.
pub type Best = [Option<(f32, Test)>; 2];

/// A column, the member that a test of it might replace, and that member's own test of it, whose
/// cut may then move finely.
pub type Edit = (usize, Option<usize>, Option<Test>);

/// The columns whose histograms are filled in one pass over the rows.
const GROUP: usize = 4;

/// Scores every test of some columns on the rows of one parent.
pub struct Scan<'a> {
    scorer: TestScorer<'a>,
    rows: &'a [u32],
    histogram: Vec<Lanes>,
    side: Vec<Lanes>,
}

struct TestScorer<'a> {
    projection: &'a Projection,
    factory: &'a Factory<'a>,
    replaced: Option<usize>,
    /// The least and greatest number of rows that a new rule may cover.
    sizes: (f32, f32),
    total: Vec<Lanes>,
    rest: Vec<Lanes>,
    best: Best,
}

impl<'a> Scan<'a> {
    /// Prepares for some `rows`.
    pub fn new(projection: &'a Projection, factory: &'a Factory<'a>, rows: &'a [u32]) -> Self {
        let zeros = vec![Lanes::default(); projection.stride];
        let least = factory.min_rows();
        let sizes = (
            least as f32,
            factory.sample.rows().saturating_sub(least).min(rows.len().saturating_sub(1)) as f32,
        );
        let scorer = TestScorer {
            projection,
            factory,
            replaced: None,
            sizes,
            total: zeros.clone(),
            rest: zeros.clone(),
            best: [None; 2],
        };
        Self { scorer, rows, histogram: Vec::new(), side: zeros }
    }

    /// The best tests of each edit.
    #[inline(always)]
    pub fn columns(&mut self, edits: &[Edit]) -> Vec<Best> {
        let (projection, sample) = (self.scorer.projection, self.scorer.factory.sample);
        let grid = |(column, _, current): Edit| {
            let binned = &sample.binned[column];
            if current.is_some() { &binned.fine } else { &binned.coarse }
        };
        let (mut bests, mut sums) = (Vec::new(), [const { Vec::new() }; GROUP]);
        for group in edits.chunks(GROUP) {
            match *group {
                [a] => projection.histograms(self.rows, [a].map(grid), &mut sums),
                [a, b] => projection.histograms(self.rows, [a, b].map(grid), &mut sums),
                [a, b, c] => projection.histograms(self.rows, [a, b, c].map(grid), &mut sums),
                [a, b, c, d] => projection.histograms(self.rows, [a, b, c, d].map(grid), &mut sums),
                _ => unreachable!("a group has one to four"),
            }
            for (&edit, sums) in group.iter().zip(&mut sums) {
                std::mem::swap(&mut self.histogram, sums);
                bests.push(self.column(edit, &grid(edit).ends));
            }
        }
        bests
    }

    /// Scores the tests of the column whose histogram it holds.
    #[inline(always)]
    fn column(&mut self, (column, replaced, current): Edit, ends: &[u8]) -> Best {
        let (projection, binned) =
            (self.scorer.projection, &self.scorer.factory.sample.binned[column]);
        self.scorer.total.fill(Lanes::default());
        for bin in self.histogram.chunks_exact(projection.stride) {
            add_scaled(1.0, bin, &mut self.scorer.total);
        }
        self.scorer.replaced = replaced;
        if binned.is_ordered() {
            self.cuts(column, binned, ends, current);
        } else {
            self.sets(column, current);
        }
        std::mem::take(&mut self.scorer.best)
    }

    #[inline(always)]
    fn cuts(&mut self, column: usize, binned: &Binned, ends: &[u8], current: Option<Test>) {
        let stride = self.side.len();
        // Fine cuts are worth scoring only in the coarse bins on each side of the current cut.
        let coarse = &binned.coarse.ends;
        let near = match current.map(|test| test.bins) {
            Some(Bins::Above(cut) | Bins::AtMost(cut)) => {
                coarse[coarse.partition_point(|&end| end < cut).saturating_sub(1)]
                    ..=coarse[coarse.partition_point(|&end| end <= cut)]
            }
            _ => 0..=u8::MAX,
        };
        for missing in [false, true].into_iter().take(1 + usize::from(binned.has_gaps)) {
            self.side.fill(Lanes::default());
            let bins = self.histogram.chunks_exact(stride).zip(&ends[..ends.len() - 1]);
            for (bin, &end) in bins.skip(usize::from(!missing)) {
                add_scaled(1.0, bin, &mut self.side);
                if near.contains(&end) || coarse.contains(&end) {
                    self.scorer
                        .both_sides(&self.side, Test { column, bins: Bins::AtMost(end), missing });
                }
            }
        }
    }

    /// Tries each category alone, each change of one to the current set, and runs by residual.
    #[inline(always)]
    fn sets(&mut self, column: usize, current: Option<Test>) {
        let Self { scorer, histogram, side, .. } = self;
        let (projection, replaced) = (scorer.projection, scorer.replaced);
        let bin = |bin: u8| &histogram[usize::from(bin) * projection.stride..][..projection.stride];
        let test = |set: u64| Test { column, bins: Bins::Among(set & !1), missing: set & 1 == 1 };
        let count = (histogram.len() / projection.stride) as u8;
        let mut present: Vec<u8> =
            (0..count).filter(|&at| projection.scalar(bin(at), 0, COUNT) > 0.0).collect();
        for &at in &present {
            scorer.both_sides(bin(at), test(1 << at));
        }
        if present.len() <= 3 {
            return;
        }
        if let Some(current) = current {
            let mut inside = vec![Lanes::default(); projection.stride];
            let mut set = 0;
            for &at in present.iter().filter(|&&at| current.passes(at)) {
                add_scaled(1.0, bin(at), &mut inside);
                set |= 1 << at;
            }
            for &at in &present {
                combine(&inside, if current.passes(at) { -1.0 } else { 1.0 }, bin(at), side);
                scorer.both_sides(side, test(set ^ 1 << at));
            }
        }
        let residual = |at: u8, output| projection.residual_without(bin(at), output, replaced);
        let mean = |at: u8, output| {
            residual(at, output)
                / (projection.scalar(bin(at), output, CURVATURE) + projection.ridges.0)
        };
        let split_gain =
            |output| present.iter().map(|&at| residual(at, output) * mean(at, output)).sum::<f32>();
        let output = (0..projection.outputs())
            .map(|output| (split_gain(output).to_bits(), output))
            .max()
            .map_or(0, |best| best.1);
        present.sort_by(|&a, &b| mean(a, output).total_cmp(&mean(b, output)));
        side.fill(Lanes::default());
        let mut set = 0;
        for &at in &present[..present.len() - 1] {
            add_scaled(1.0, bin(at), side);
            set |= 1 << at;
            scorer.both_sides(side, test(set));
        }
    }
}

impl TestScorer<'_> {
    /// Scores a test whose rows sum to `side`, and its opposite.
    #[inline(always)]
    fn both_sides(&mut self, side: &[Lanes], test: Test) {
        let (projection, binned) = (self.projection, &self.factory.sample.binned[test.column]);
        combine(&self.total, -1.0, side, &mut self.rest);
        for (sum, test) in [(side, test), (&self.rest, test.opposite(binned))] {
            if !(self.sizes.0..=self.sizes.1).contains(&projection.scalar(sum, 0, COUNT))
                || self.factory.spans_codes(&test)
            {
                continue;
            }
            let square = |output| (projection.scalar(sum, output, CURVATURE), projection.ridges.0);
            let (added, replacing) = projection.gains(sum, square, self.replaced);
            let penalty = self.factory.penalties.choice(&test).total() as f32;
            for (best, gain) in self.best.iter_mut().zip([added - penalty, replacing - penalty]) {
                if best.is_none_or(|(best, _)| gain > best) {
                    *best = Some((gain, test));
                }
            }
        }
    }
}
