//! The L0 penalty: what a term must gain, in log-likelihood, to be worth its place.
//!
//! It has two parts. The *search* part pays for each choice that was made with the target in view,
//! by about the logarithm of its alternatives, as in the extended BIC. The *description* part pays
//! for what there is to read, in shares of all that the columns explain. It is what keeps a large
//! table's model short, and its terms the same from sample to sample.

use std::ops::Add;

use super::candidate::Demands;
use super::derive::Discovery;
use super::reading::ReadingCost;
use super::rule::{Bins, Rule, Test};
use crate::binning::{Binned, OTHERS, Scale};
use crate::bits;
use crate::simd::math::{exp, ln, rough_ln};
use crate::tuning::Tuning;
use crate::tuning::penalties::TIE;
use crate::tuning::terms::{LONGEST_LIST, MOST_WEIGHTS};

/// The two parts of a penalty.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Penalty {
    /// For the search that found the term: the evidence that it needs.
    pub search: f64,
    /// For its description.
    pub description: f64,
}

impl Penalty {
    /// Their sum.
    #[inline(always)]
    pub fn total(self) -> f64 {
        self.search + self.description
    }
}

impl Add for Penalty {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            search: self.search + other.search,
            description: self.description + other.description,
        }
    }
}

/// What the penalties must know of a sample.
pub struct Evidence<'a> {
    /// The columns.
    pub binned: &'a [Binned],
    /// For each, the logarithm of the chance that it is relevant.
    pub log_relevances: &'a [f64],
    /// For each, how many of its rows count as one.
    pub design_effects: &'a [f64],
    /// For each, what is known of it.
    pub demands: &'a [Demands],
    /// What a usual effect adds to a chi-squared statistic.
    pub information: f64,
    /// The weights that a term has.
    pub outputs: usize,
    /// The unit of the penalty on description.
    pub detail: f64,
    /// The last columns, if the search worked them out.
    pub discoveries: &'a [Discovery],
    /// The budget on the printout's length, if there is one.
    pub max_length: Option<usize>,
}

/// The penalties that depend on a column.
struct ColumnPenalties {
    /// On any use of it.
    entry: Penalty,
    /// How many of its rows count as one.
    design_effect: f64,
    /// Its number of categories.
    categories: usize,
    /// On one bound of its linear term.
    knot: f64,
    /// On a cut after each fine bin, or on a set of each number of categories.
    choices: Vec<Penalty>,
    /// How many categories each bin holds, if some hold several.
    levels: Vec<usize>,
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
pub struct Penalties {
    /// The unit of the penalty on description.
    pub detail: f64,
    /// On a term whose weight has the opposite sign to its correlation with the target.
    pub suppressor: f64,
    /// What a term's weights add to its length.
    pub weights: usize,
    /// On the model as a whole.
    pub reading: ReadingCost,
    /// On a choice among alternatives, times the logarithm of their number.
    luck: f64,
    term: Penalty,
    condition: Penalty,
    columns: Vec<ColumnPenalties>,
}

impl Penalties {
    /// The penalties for a sample.
    pub fn new(evidence: &Evidence, tuning: &Tuning) -> Self {
        let Evidence { binned, information, outputs, detail, .. } = *evidence;
        // With more classes there are more ways in which the best of some choices can be lucky.
        let classes = (outputs.max(2) as f64 / 2.0).sqrt();
        // A false choice does the most harm in a small table, as in the corrected AIC.
        let luck = |factor: f64| classes * (factor + tuning.small_table / (1.0 + information));
        // Occam's factor: the more rows there are, the less a faint or doubtful term has to give.
        let occam = ln(1.0 + information).max(1.0);
        let own_columns = binned.len() - evidence.discoveries.len();
        let condition = Penalty {
            search: luck(tuning.condition) * ln(own_columns as f64 + 1.0),
            description: tuning.condition_detail * detail,
        };
        let column = |(at, binned): (usize, &Binned)| {
            let (log_relevance, effect) =
                (evidence.log_relevances[at], evidence.design_effects[at]);
            let choices = match &binned.scale {
                Scale::Ordered { .. } => cut_penalties(binned, luck(1.0), detail, tuning),
                Scale::Categories(bins) => {
                    let allowance = tuning.set_allowance * exp(log_relevance);
                    set_penalties(binned, bins.len(), (luck(1.0), allowance), detail, tuning)
                }
            };
            let mut entry = Penalty { search: -log_relevance * occam, description: 0.0 };
            if let Some(discovery) = at.checked_sub(own_columns).map(|it| evidence.discoveries[it])
            {
                entry.search += luck(1.0) * discovery.log_choices;
                entry.description = tuning.doubtful_sum * detail * f64::from(discovery.is_doubtful);
            }
            // A knot in time decides all the rows to come, so it needs the evidence of a cut.
            let knot = tuning.knot.max(f64::from(evidence.demands[at].is_time));
            let inflated = |it: Penalty| Penalty { search: effect * it.search, ..it };
            ColumnPenalties {
                // The ridge takes the rows as independent, so it leaves this much optimism.
                entry: Penalty { search: effect * entry.search + (effect - 1.0), ..entry },
                design_effect: effect,
                categories: binned.levels.iter().sum(),
                knot: effect * luck(knot) * ln(binned.coarse.ends.len() as f64),
                choices: choices.into_iter().map(inflated).collect(),
                levels: if binned.is_grouped() { binned.levels.clone() } else { Vec::new() },
            }
        };
        Self {
            detail,
            weights: (outputs - 1).clamp(1, MOST_WEIGHTS),
            reading: ReadingCost::new(evidence.max_length, (detail, occam), tuning),
            luck: luck(1.0),
            suppressor: tuning.suppressor * (occam + detail),
            term: Penalty {
                search: 0.0,
                description: classes * (tuning.line * occam + tuning.term_detail * detail),
            },
            condition,
            columns: binned.iter().enumerate().map(column).collect(),
        }
    }

    /// The penalty on the choice of one condition's cut or set.
    #[inline(always)]
    pub fn choice(&self, test: &Test) -> Penalty {
        let column = &self.columns[test.column];
        match test.bins {
            Bins::Above(cut) => column.choices[usize::from(cut)],
            Bins::AtMost(cut) => {
                column.choices[usize::from(cut)] + Penalty { search: 0.0, description: TIE }
            }
            Bins::Among(set) => column.choices[column.levels_in(set)],
        }
    }

    /// That on `parent` and one more condition on `column`, but for that condition's choice.
    pub fn extension(&self, parent: &[Test], column: usize) -> Penalty {
        let entry = self.columns[column].entry;
        let Some((last, others)) = parent.split_last() else { return self.term + entry };
        let closes_range = parent.iter().any(|test| test.column == column);
        let further = if closes_range { Penalty::default() } else { self.further(column) };
        self.extension(others, last.column) + self.choice(last) + further
    }

    /// That on one more column in a term, but for the choice of its condition.
    pub fn further(&self, column: usize) -> Penalty {
        self.condition + self.columns[column].entry
    }

    /// That on holding a slope to a rule.
    pub fn conditions(&self, rule: &Rule) -> Penalty {
        let each = rule.tests().iter().map(|test| self.further(test.column) + self.choice(test));
        // The slope's own column was chosen from among the others too.
        each.fold(Penalty { description: 0.0, ..self.condition }, Add::add)
    }

    /// The least that a term on two columns combined would pay, as the best of so many.
    pub fn pair(&self, columns: [usize; 2], log_choices: f64) -> f64 {
        let [one, other] = columns.map(|column| &self.columns[column]);
        let choice = one.design_effect.min(other.design_effect) * self.luck * log_choices;
        self.term.total() + choice + one.entry.total() + other.entry.total()
    }

    /// The cuts and categories that a rule prints.
    pub fn listed(&self, rule: &Rule) -> usize {
        rule.tests().iter().map(|test| self.listed_by(test)).sum()
    }

    /// Those of one test: of a set, the shorter side.
    fn listed_by(&self, test: &Test) -> usize {
        let (Bins::Among(set), column) = (test.bins, &self.columns[test.column]) else { return 1 };
        column.levels_in(set).min(column.categories - column.levels_in(set)).clamp(1, LONGEST_LIST)
    }

    /// That on a rule.
    pub fn rule(&self, rule: &Rule) -> Penalty {
        let Some((last, parent)) = rule.tests().split_last() else { return Penalty::default() };
        self.extension(parent, last.column) + self.choice(last)
    }

    /// That on a rule from another forest, each of whose conditions was a search of all columns.
    pub fn given_rule(&self, conditions: usize) -> Penalty {
        (0..conditions).fold(self.term, |penalty, _| penalty + self.condition)
    }

    /// Those on a column's slopes.
    pub fn slopes(&self, column: usize) -> SlopePenalties {
        let ColumnPenalties { entry, knot, .. } = self.columns[column];
        SlopePenalties { least: self.term + entry, choice: knot, narrowness: 1.0 + self.detail }
    }
}

/// The penalties on one column's slopes.
#[derive(Clone, Copy)]
pub struct SlopePenalties {
    least: Penalty,
    choice: f64,
    narrowness: f64,
}

impl SlopePenalties {
    /// That on a slope with some `knots` drawn in from the column's range, between which lies a
    /// share of the rows. A narrow one is a step in disguise, and pays as a fine cut would.
    #[inline(always)]
    pub fn of(self, is_log: bool, knots: u8, log_share: f64) -> Penalty {
        let narrowness = if knots > 0 { -log_share } else { 0.0 };
        let search = self.choice * f64::from(knots + u8::from(is_log));
        self.least + Penalty { search, description: self.narrowness * narrowness }
    }
}

/// A cut pays for its share of the prior's mass, which round cuts have most of.
fn cut_penalties(binned: &Binned, factor: f64, detail: f64, tuning: &Tuning) -> Vec<Penalty> {
    let masses = || binned.cuts().iter().map(|cut| cut.prior_mass);
    let (total, roundest) = (masses().sum::<f64>(), masses().fold(0.0, f64::max));
    let (total, roundest) = (ln(total), ln(roundest));
    let penalty = |mass: f64| {
        let own = f64::from(rough_ln(mass as f32));
        let description = detail * (roundest - own - tuning.plain_resolution).max(0.0);
        Penalty { search: factor * (total - own).max(0.0), description }
    };
    [Penalty::default()].into_iter().chain(masses().map(penalty)).collect()
}

/// A set pays for the sets of its size, the best of which gains nearly the whole logarithm of their
/// number in noise. Where the levels truly differ, a choice among a few owes less to luck.
fn set_penalties(
    binned: &Binned,
    categories: usize,
    (factor, allowance): (f64, f64),
    detail: f64,
    tuning: &Tuning,
) -> Vec<Penalty> {
    let own = binned.own_levels();
    let sets = log_binomials(own);
    let penalty = |inside: usize| {
        let choices = (sets[inside] - ln(2.0)).max(0.0);
        let listed = inside.min(categories - inside).max(1);
        Penalty {
            search: factor * choices * choices / (choices + allowance + TIE),
            description: tuning.list_detail * detail * ln(listed as f64) + TIE * inside as f64,
        }
    };
    (0..=own).map(penalty).collect()
}

/// The logarithm of `n` choose `k`, for each `k` up to `n`.
fn log_binomials(n: usize) -> Vec<f64> {
    let step = |total: &mut f64, k: usize| {
        *total += ln((n - k) as f64 / (k + 1) as f64);
        Some(*total)
    };
    [0.0].into_iter().chain((0..n).scan(0.0, step)).collect()
}
