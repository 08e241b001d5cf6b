//! The default network's inputs, as bits of the bins that SR4-Fit uses too.
//!
//! An ordered column starts with a thermometer code of its roundest cuts. Categories get a bit
//! each or, if they are many, one for each group whose classes differ beyond chance.

use super::criterion::{Penalty, log_loss};
use super::data::{Input, Targets, Test};
use super::tuning::Tuning;
use crate::binning::{Binned, Kind, OTHERS, Scale};
use crate::simd::math::ln;
use crate::tuning::cuts::MAX_CUTS;
use crate::tuning::quantities::FEW_LEVELS;
use crate::{Column, bits};

/// One column's bins.
pub struct Coder<'a> {
    /// Its position in the table.
    pub column: usize,
    /// The bins.
    pub binned: Binned,
    targets: Targets<'a>,
}

impl<'a> Coder<'a> {
    /// Bins a column.
    pub fn new(column: usize, values: &Column, kind: &Kind, targets: Targets<'a>) -> Self {
        let values = values.to_vec();
        let effects = || level_effects(&values, kind, targets);
        Self { column, binned: Binned::new((&values, None), (kind, MAX_CUTS), effects), targets }
    }

    /// The one of some `coders`, in the table's order, that made an input.
    pub fn of<'b>(coders: &'b [Self], input: &Input) -> &'b Self {
        &coders[coders.partition_point(|coder| coder.column < input.column)]
    }

    /// Each row's fine bin.
    pub fn bins(&self) -> &[u8] {
        &self.binned.fine.bins[..self.targets.labels.len()]
    }

    /// The bits with which a network starts, each after what it gains alone beyond its penalty.
    pub fn inputs(&self, tuning: &Tuning) -> Vec<(f64, Input)> {
        let n_bins = self.binned.fine.ends.len();
        let counts = self.targets.counts(self.bins().iter().map(|&bin| Some(bin.into())), n_bins);
        let mut tests = match &self.binned.scale {
            Scale::Ordered { cuts, median, .. } => {
                let mut roundest: Vec<usize> = (0..cuts.len()).collect();
                roundest.sort_by(|&a, &b| cuts[b].prior_mass.total_cmp(&cuts[a].prior_mass));
                roundest.truncate(tuning.first_cuts as usize);
                roundest.sort_unstable();
                let above =
                    |at: usize| Test::Above { bin: at + 1, missing: *median > cuts[at].value };
                roundest.into_iter().map(above).collect()
            }
            Scale::Categories(_) => self.level_tests(&counts),
        };
        tests.extend(self.binned.has_gaps.then_some(Test::Among(1)));
        let scored = |test: Test| {
            let gain = split_gain(&counts, 0..n_bins, |bin| test.passes(bin));
            (gain - self.penalty(test).search, self.input(test))
        };
        tests.into_iter().map(scored).collect()
    }

    /// The bit for a test.
    pub fn input(&self, test: Test) -> Input {
        let passes: [bool; 256] = std::array::from_fn(|bin| test.passes(bin));
        let rows = bits::pack(self.bins().iter().map(|&bin| passes[usize::from(bin)])).into();
        Input { id: 0, column: self.column, test, penalty: self.penalty(test), rows }
    }

    /// The penalty on choosing a test among the column's others. Round cuts have most of the
    /// prior's mass, and a long list of categories is read as a whole rather than one by one.
    pub fn penalty(&self, test: Test) -> Penalty {
        match test {
            Test::Above { bin, .. } => {
                let cuts = self.binned.cuts();
                let total: f64 = cuts.iter().map(|cut| cut.prior_mass).sum();
                Penalty { search: ln(total / cuts[bin - 1].prior_mass), description: 1.0 }
            }
            Test::Among(set) => {
                let all = self.binned.own_levels();
                let inside = self.n_levels(set).clamp(1, all.max(1));
                let listed = inside.min(all.saturating_sub(inside)).max(1);
                Penalty { search: log_binomial(all, inside), description: (listed as f64).sqrt() }
            }
        }
    }

    /// A test's cut, or else the categories that pass it, and whether a missing value passes.
    pub fn describe(&self, test: Test) -> (Option<f64>, Vec<usize>, bool) {
        let (cut, codes) = match (test, &self.binned.scale) {
            (Test::Above { bin, .. }, _) => (Some(self.binned.cuts()[bin - 1].value), Vec::new()),
            (_, Scale::Categories(bins)) => {
                (None, (0..bins.len()).filter(|&code| test.passes(bins[code].into())).collect())
            }
            _ => (None, Vec::new()),
        };
        (cut, codes, test.passes(0))
    }

    fn n_levels(&self, set: u64) -> usize {
        bits::ones(set).filter_map(|bin| self.binned.levels.get(bin)).sum()
    }

    fn level_tests(&self, counts: &[Vec<f64>]) -> Vec<Test> {
        let own = usize::from(OTHERS) + 1..counts.len();
        let mut sets: Vec<u64> = own.clone().map(|bin| 1 << bin).collect();
        if own.len() > FEW_LEVELS {
            let groups = self.groups(own.collect(), counts);
            if groups.len() > 1 {
                sets = groups;
            } else {
                // Levels that share a bin were put together by their classes, and here by luck.
                sets.retain(|&set| self.n_levels(set) == 1);
            }
        } else if own.len() <= 2 && !self.binned.has_gaps && !self.bins().contains(&OTHERS) {
            sets.drain(..own.len().min(1));
        }
        sets.into_iter().map(Test::Among).collect()
    }

    /// Splits some bins in two by the share of a class, again and again while a split pays.
    fn groups(&self, bins: Vec<usize>, counts: &[Vec<f64>]) -> Vec<u64> {
        let whole = bins.iter().fold(0, |set, bin| set | 1 << bin);
        let (mut most, mut best) = (0.0, None);
        for class in 0..self.targets.n_classes {
            let share = |bin: usize| counts[bin][class] / counts[bin].iter().sum::<f64>();
            let (mut order, mut set) = (bins.clone(), 0_u64);
            order.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
            for &bin in &order[..order.len() - 1] {
                set |= 1 << bin;
                let gain = split_gain(counts, bins.iter().copied(), |bin| set >> bin & 1 == 1)
                    - log_binomial(self.n_levels(whole), self.n_levels(set));
                if gain > most {
                    (most, best) = (gain, Some(set));
                }
            }
        }
        let Some(set) = best else { return vec![whole] };
        [set, whole & !set].map(|side| self.groups(bits::ones(side).collect(), counts)).concat()
    }
}

/// What dividing some `bins` by a test gains, given each bin's weight of each class.
fn split_gain(
    counts: &[Vec<f64>],
    bins: impl Iterator<Item = usize>,
    passes: impl Fn(usize) -> bool,
) -> f64 {
    let [mut on, mut off, mut all] = std::array::from_fn(|_| vec![0.0; counts[0].len()]);
    for bin in bins {
        for side in [if passes(bin) { &mut on } else { &mut off }, &mut all] {
            side.iter_mut().zip(&counts[bin]).for_each(|(total, count)| *total += count);
        }
    }
    let total: f64 = all.iter().sum();
    let prior: Vec<f64> = all.iter().map(|count| count / total).collect();
    log_loss(&all, &prior) - log_loss(&on, &prior) - log_loss(&off, &prior)
}

/// Each category's mean residual for the class that categories tell most of, and its whole gain.
fn level_effects(codes: &[f64], kind: &Kind, targets: Targets) -> Vec<(f64, f64)> {
    let &Kind::Categories(n_levels) = kind else { return Vec::new() };
    let levels = codes.iter().map(|&code| (code >= 0.0).then_some(code as usize));
    let (counts, shares) = (targets.counts(levels, n_levels), targets.shares());
    let effect = |counts: &[f64], class: usize| {
        let weight: f64 = counts.iter().sum();
        let residual = counts[class] - weight * shares[class];
        (residual / (weight + 1.0), residual * residual / (weight + 1.0))
    };
    let told = |class: usize| counts.iter().map(|level| effect(level, class).1).sum::<f64>();
    let chief = (0..shares.len()).max_by(|&a, &b| told(a).total_cmp(&told(b))).unwrap_or(0);
    let gain = |level: &[f64]| (0..shares.len()).map(|class| effect(level, class).1).sum();
    counts.iter().map(|level| (effect(level, chief).0, gain(level))).collect()
}

/// The logarithm of `n` choose `k`.
fn log_binomial(n: usize, k: usize) -> f64 {
    (0..k.min(n.saturating_sub(k))).map(|at| ln((n - at) as f64 / (at + 1) as f64)).sum()
}
