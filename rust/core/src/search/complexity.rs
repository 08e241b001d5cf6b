//! The L0 penalty: what a term must gain, in log-likelihood, to be worth its place.
//!
//! It has three parts. A *multiple-comparison penalty*, as in the extended BIC: each choice in a
//! term pays about the logarithm of its alternatives. An *inclusion prior*: a column without
//! marginal signal is more likely null. A *detail penalty*: fine cuts, long lists and extra
//! conditions differ between samples even under strong evidence, so theirs grows with the rows.

use super::rule::{Bins, Rule, Test};
use super::sample::Sample;
use crate::binning::{Binned, OTHERS, Scale};
use crate::simd::math::ln;
use crate::tuning::Tuning;

/// The penalties that depend on a column.
struct ColumnPenalties {
    inclusion: f64,
    /// For a cut after each fine bin, or for a set of each number of categories.
    choices: Vec<f64>,
    /// Whether the column can have no linear term, so that one condition is its main effect.
    is_discrete: bool,
}

/// The penalties on the parts of terms.
pub struct Complexity<'a> {
    tuning: &'a Tuning,
    rule: f64,
    condition: f64,
    linear: f64,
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
            let signal = gain - outputs * gain_of_noise(binned) - wide;
            (1.0 - signal / tuning.clear_signal).clamp(0.0, 1.0)
        };
        let weaknesses: Vec<f64> = sample.binned.iter().zip(marginal_gains).map(weakness).collect();
        let null_share = weaknesses.iter().sum::<f64>() / width;
        let column = |(binned, weakness): (&Binned, f64)| {
            let null_chance = weakness * null_share;
            let choices = match &binned.scale {
                Scale::Ordered { .. } => cut_penalties(binned, multiplicity, detail, tuning),
                Scale::Categories(bins) => {
                    let share = tuning.set_share + tuning.weak_set_share * null_chance;
                    set_penalties(binned, bins.len(), share, detail)
                }
            };
            let if_null = tuning.weak_column + tuning.weak_column_per_class * classes;
            let inclusion = null_chance * multiplicity * multiplicity * if_null;
            ColumnPenalties { inclusion, choices, is_discrete: binned.cuts().len() < 2 }
        };
        let choice = multiplicity * tuning.condition + tuning.condition_per_log_column * ln(width);
        Self {
            tuning,
            rule: tuning.rule + tuning.rule_per_class * classes + wide,
            condition: choice + wide + 2.0 * detail,
            linear: tuning.linear + tuning.linear_per_class * classes + wide,
            columns: sample.binned.iter().zip(weaknesses).map(column).collect(),
        }
    }

    /// The penalty on the choices in one condition.
    #[inline(always)]
    pub fn test(&self, test: &Test) -> f64 {
        let ColumnPenalties { inclusion, choices, .. } = &self.columns[test.column];
        match test.bins {
            Bins::Above(cut) => inclusion + choices[usize::from(cut)],
            Bins::AtMost(cut) => inclusion + choices[usize::from(cut)] + self.tuning.lower_side,
            Bins::Among(set) => inclusion + choices[(set >> (OTHERS + 1)).count_ones() as usize],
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

    /// That on a rule from another forest, each of whose cuts counts as a typical one.
    pub fn given_rule(&self, conditions: usize) -> f64 {
        self.rule + (self.condition + self.tuning.given_cut) * conditions as f64 - self.condition
    }

    /// That on a linear term with this many bounds drawn in from the column's range.
    pub fn linear(&self, column: usize, knots: usize) -> f64 {
        self.linear + self.columns[column].inclusion + self.tuning.knot * knots as f64
    }
}

/// About what the best split of such a column would gain if it were noise.
fn gain_of_noise(binned: &Binned) -> f64 {
    let bins = binned.coarse.ends.len() as f64;
    match &binned.scale {
        Scale::Ordered { .. } => 0.5 * ln(bins - 1.0),
        Scale::Categories(categories) => (categories.len() as f64 / 3.0).min(2.0 * bins),
    }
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

fn set_penalties(binned: &Binned, categories: usize, share: f64, detail: f64) -> Vec<f64> {
    let penalty = |inside: usize| {
        let listed = inside.min(categories - inside).max(1);
        let log_ways = (0..listed)
            .map(|taken| ln((categories.max(2) - taken) as f64 / (listed - taken) as f64));
        // The last part settles the tie between a set and its complement.
        share * log_ways.sum::<f64>() + 2.0 * detail * ln(listed as f64) + 0.01 * inside as f64
    };
    (0..binned.fine.ends.len() - usize::from(OTHERS)).map(penalty).collect()
}
