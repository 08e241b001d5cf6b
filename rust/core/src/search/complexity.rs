//! The L0 penalty: what a term must gain, in log-likelihood, to be worth its place.
//!
//! It has three parts. A *multiple-comparison penalty*, as in the extended BIC: each choice in a
//! term pays about the logarithm of its alternatives. An *inclusion prior*: a column without
//! marginal signal is more likely null. A *detail penalty*: fine cuts, long lists and extra
//! conditions differ between samples even under strong evidence, so theirs grows with the rows.

use super::rule::{Bins, Rule, Test};
use super::sample::Sample;
use crate::binning::{Binned, FEW_LEVELS, OTHERS, Scale};
use crate::bits;
use crate::simd::math::ln;
use crate::tuning::Tuning;

/// The penalties that depend on a column.
struct ColumnPenalties {
    inclusion: f64,
    /// More on a linear term.
    slope: f64,
    /// For a cut after each fine bin, or for a set of each number of categories.
    choices: Vec<f64>,
    /// How many categories each bin holds, if some hold several.
    levels: Vec<usize>,
    /// Whether the column can have no linear term, so that one condition is its main effect.
    is_discrete: bool,
}

impl ColumnPenalties {
    /// The categories, outside `OTHERS`, in a set of bins.
    #[inline(always)]
    fn levels_in(&self, set: u64) -> usize {
        let own = set >> (OTHERS + 1) << (OTHERS + 1);
        if self.levels.is_empty() {
            own.count_ones() as usize
        } else {
            bits::ones(own).map(|bin| self.levels[bin]).sum()
        }
    }
}

/// The penalties on the parts of terms.
pub struct Complexity<'a> {
    tuning: &'a Tuning,
    rule: f64,
    condition: f64,
    linear: f64,
    /// The unit of the penalty on detail.
    pub detail: f64,
    /// That on having any term at all.
    pub model: f64,
    /// More on a term that works against the score.
    pub suppressor: f64,
    columns: Vec<ColumnPenalties>,
}

impl<'a> Complexity<'a> {
    /// The penalties for a sample, given what each column's best split gains alone.
    pub fn new(
        sample: &Sample,
        marginal_gains: &[f64],
        stability: f64,
        tuning: &'a Tuning,
    ) -> Self {
        let rows = (sample.rows() as f64).min(tuning.detail_rows);
        let detail = stability * sample.target.loss.scale(tuning).detail * rows;
        let outputs = sample.target.outputs() as f64;
        let classes = (outputs - 2.0).max(0.0);
        // Under nine columns offer fewer comparisons, and dozens offer more.
        let width = sample.binned.len().max(1) as f64;
        let multiplicity = (ln(width + 1.0) / ln(10.0)).min(1.0);
        let wide = ln(width / tuning.wide_columns).max(0.0);

        let weakness = |(binned, gain): (&Binned, &f64)| {
            let signal = gain - outputs * gain_of_noise(binned, tuning) - wide;
            (1.0 - signal / tuning.clear_signal).clamp(0.0, 1.0)
        };
        let weaknesses: Vec<f64> = sample.binned.iter().zip(marginal_gains).map(weakness).collect();
        let null_share = weaknesses.iter().sum::<f64>() / width;
        let column = |(binned, weakness): (&Binned, f64)| {
            let null_chance = weakness * null_share;
            // A search among many categories finds something in any column, whatever the others are.
            let searched = match &binned.scale {
                Scale::Ordered { .. } => 0.0,
                Scale::Categories(bins) => weakness * (ln(bins.len() as f64 / 3.0)).clamp(0.0, 1.0),
            };
            let choices = match &binned.scale {
                Scale::Ordered { .. } => cut_penalties(binned, multiplicity, detail, tuning),
                Scale::Categories(bins) => {
                    let share =
                        tuning.set_share + tuning.weak_set_share * null_chance.max(searched);
                    set_penalties(binned, bins.len(), share, detail, tuning)
                }
            };
            let if_null = tuning.weak_column + tuning.weak_column_per_class * classes;
            let inclusion = multiplicity * multiplicity * null_chance * null_share * if_null
                + searched * tuning.weak_set
                + weakness * tuning.weak_column_per_row * (rows - tuning.small_table).max(0.0);
            let levels = if binned.is_grouped() { binned.levels.clone() } else { Vec::new() };
            let slope = if is_sparse(binned, sample.rows()) { tuning.sparse_slope } else { 0.0 };
            ColumnPenalties {
                inclusion,
                slope,
                choices,
                levels,
                is_discrete: binned.cuts().len() < 2,
            }
        };
        let choice = multiplicity * tuning.condition + tuning.condition_per_log_column * ln(width);
        Self {
            tuning,
            detail,
            rule: tuning.rule
                + tuning.rule_per_class * classes
                + wide
                + tuning.rule_detail * detail,
            suppressor: tuning.suppressor + tuning.suppressor_detail * detail,
            condition: choice + wide + tuning.condition_detail * detail,
            linear: tuning.linear + tuning.linear_per_class * classes + wide,
            model: tuning.first_term
                + tuning.null_table
                    * ln(width.min(tuning.wide_columns))
                    * (tuning.plain_table - omnibus(sample, marginal_gains)).clamp(0.0, 1.0),
            columns: sample.binned.iter().zip(weaknesses).map(column).collect(),
        }
    }

    /// The same, with more on every term.
    pub fn with_surcharge(self, extra: f64) -> Self {
        Self { rule: self.rule + extra, linear: self.linear + extra, ..self }
    }

    /// The penalty on the choices in one condition.
    #[inline(always)]
    pub fn test(&self, test: &Test) -> f64 {
        let column @ ColumnPenalties { inclusion, choices, .. } = &self.columns[test.column];
        match test.bins {
            Bins::Above(cut) => inclusion + choices[usize::from(cut)],
            Bins::AtMost(cut) => inclusion + choices[usize::from(cut)] + self.tuning.lower_side,
            Bins::Among(set) => inclusion + choices[column.levels_in(set)],
        }
    }

    /// That on `parent` and one more condition on `column`, but for that condition's choices.
    pub fn extension(&self, parent: &[Test], column: usize) -> f64 {
        let Some((last, others)) = parent.split_last() else {
            let discount = self.tuning.rule - self.tuning.linear / 2.0;
            return self.rule - if self.columns[column].is_discrete { discount } else { 0.0 };
        };
        let start = if others.is_empty() { self.rule } else { self.extension(others, last.column) };
        let closes_range = parent.iter().any(|test| test.column == column);
        let share = if closes_range { self.tuning.range_share } else { 1.0 };
        start + self.test(last) + self.condition * share
    }

    /// That on a rule.
    pub fn rule(&self, rule: &Rule) -> f64 {
        let parts = rule.tests().split_last();
        parts.map_or(0.0, |(last, parent)| self.extension(parent, last.column) + self.test(last))
    }

    /// The part of that which is for sets of categories, in columns that have many.
    pub fn long_lists(&self, rule: &Rule) -> f64 {
        let is_long = |test: &&Test| {
            matches!(test.bins, Bins::Among(_))
                && self.columns[test.column].choices.len() > FEW_LEVELS
        };
        rule.tests().iter().filter(is_long).map(|test| self.test(test)).sum()
    }

    /// That on a rule from another forest, each of whose cuts counts as a typical one.
    pub fn given_rule(&self, conditions: usize) -> f64 {
        self.rule + (self.condition + self.tuning.given_cut) * conditions as f64 - self.condition
    }

    /// That on a linear term with this many bounds drawn in from the column's range.
    pub fn linear(&self, column: usize, knots: usize) -> f64 {
        let ColumnPenalties { inclusion, slope, .. } = self.columns[column];
        self.linear + inclusion + slope + self.tuning.knot * knots as f64
    }
}

/// How far the columns' best splits gain more than noise would, all together, in standard errors.
/// Many faint effects show in this, though none would be believed alone.
fn omnibus(sample: &Sample, marginal_gains: &[f64]) -> f64 {
    let freedom = (sample.target.outputs() as f64 - 1.0).max(1.0);
    let (mut excess, mut variance) = (0.0, 1e-9);
    for (binned, gain) in sample.binned.iter().zip(marginal_gains) {
        let (search, spread) = if binned.is_ordered() {
            let log_cuts = ln((binned.coarse.ends.len() as f64 - 1.0).max(1.0));
            (0.5 * log_cuts, 0.5 + 0.25 * log_cuts)
        } else {
            let further = (binned.own_levels() as f64 - 2.0).max(0.0);
            (further / 3.0, 0.5 + 0.25 * further)
        };
        excess += gain - freedom / 2.0 - freedom.sqrt() * search;
        variance += freedom * spread;
    }
    excess / variance.sqrt()
}

/// About what the best split of such a column would gain if it were noise.
fn gain_of_noise(binned: &Binned, tuning: &Tuning) -> f64 {
    if binned.is_ordered() {
        0.5 * ln(binned.coarse.ends.len() as f64 - 1.0)
    } else {
        let levels = binned.own_levels() as f64;
        levels / 3.0 + tuning.set_noise_spread * (levels - 3.0).max(0.0).sqrt()
    }
}

/// Whether so few rows lie outside one bin that a slope would rest on them alone.
fn is_sparse(binned: &Binned, rows: usize) -> bool {
    let mut counts = [0; 256];
    binned.fine.bins[..rows].iter().for_each(|&bin| counts[usize::from(bin)] += 1);
    rows - counts[0] - counts[1..].iter().max().unwrap_or(&0) < (rows / 10).min(100)
}

fn cut_penalties(binned: &Binned, multiplicity: f64, detail: f64, tuning: &Tuning) -> Vec<f64> {
    let roundest = binned.cuts().iter().map(|cut| cut.prior_mass).fold(0.0, f64::max);
    let any_cut = 0.5 * ln((binned.cuts().len() as f64).min(tuning.cut_choices).max(1.0));
    let resolutions = binned.cuts().iter().map(|cut| ln(roundest / cut.prior_mass));
    let penalty = |resolution: f64| {
        multiplicity * (any_cut + tuning.cut_resolution * resolution)
            + detail * (resolution - tuning.plain_resolution).max(0.0)
    };
    [0.0].into_iter().chain(resolutions.map(penalty)).collect()
}

/// The levels of a set are picked by the target. Among many, noise alone gains nearly the whole
/// logarithm of the number of sets of that size, so that is what a long list pays.
fn set_penalties(
    binned: &Binned,
    categories: usize,
    share: f64,
    detail: f64,
    tuning: &Tuning,
) -> Vec<f64> {
    let own = binned.own_levels();
    let (of_all, of_own) = (log_binomials(categories.max(2), own.max(1)), log_binomials(own, own));
    let allowance = tuning.set_allowance * (tuning.allowance_levels / own as f64).min(1.0);
    let penalty = |inside: usize| {
        let listed = inside.min(categories - inside).max(1);
        let choice =
            (share * of_all[listed]).max(tuning.long_set_share * of_own[inside] - allowance);
        // The last part settles the tie between a set and its complement.
        choice + tuning.list_detail * detail * ln(listed as f64) + 0.01 * inside as f64
    };
    (0..=own).map(penalty).collect()
}

/// The logarithm of `n` choose `k`, for each `k` up to `most`.
fn log_binomials(n: usize, most: usize) -> Vec<f64> {
    let step = |total: &mut f64, k: usize| {
        *total += ln((n - k) as f64 / (k + 1) as f64);
        Some(*total)
    };
    [0.0].into_iter().chain((0..most).scan(0.0, step)).collect()
}
