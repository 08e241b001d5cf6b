//! The cells into which a scorecard's rules divide each input. Every row is in just one.

use super::{Rule, Standing};
use crate::Result;
use crate::binning::Kind;
use crate::data::input::{Input, Meaning};
use crate::finish::Finisher;
use crate::glm::Feature;
use crate::score::cover;
use crate::term::{Condition, Term, Values};

/// A range, a set of categories, a sentinel, or the missing values.
pub struct Cell {
    /// The rule that covers it.
    pub term: Term,
    /// Which of its characteristic's rules hold in it.
    pub holds: Vec<bool>,
    /// Its rows.
    pub feature: Feature,
    /// Their number.
    pub rows: usize,
    /// Their share of the weight.
    pub share: f64,
}

/// An input that a scorecard reads, with its sentinels.
pub struct Characteristic<'a> {
    pub input: usize,
    pub is_ordered: bool,
    /// The way that the risk must run, or zero.
    pub direction: f64,
    pub rules: Vec<&'a Rule>,
    /// The observed values' cells, in order; then each sentinel's; then any for missing values.
    pub cells: Vec<Cell>,
    /// How many are the observed values'.
    pub observed: usize,
}

impl Characteristic<'_> {
    /// The highest standing of the rules that tell two cells apart.
    pub fn border(&self, one: usize, other: usize) -> Standing {
        self.standing(|rule| self.cells[one].holds[rule] != self.cells[other].holds[rule])
    }

    /// That of the rules that tell a cell from all the observed values.
    pub fn isolation(&self, cell: usize) -> Standing {
        let observed = &self.cells[..self.observed];
        self.standing(|rule| {
            observed.iter().all(|other| other.holds[rule] != self.cells[cell].holds[rule])
        })
    }

    /// The highest standing of the rules that `count`.
    pub fn standing(&self, counts: impl Fn(usize) -> bool) -> Standing {
        let counted = (0..self.rules.len()).filter(|&rule| counts(rule));
        counted.map(|rule| self.rules[rule].standing).max().unwrap_or(Standing::Found)
    }

    /// Each observed cell's share of the observed values.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        let shares = self.cells[..self.observed].iter().map(|cell| cell.share + f64::EPSILON);
        let total: f64 = shares.clone().sum();
        shares.map(move |share| share / total)
    }
}

impl Finisher<'_> {
    /// The characteristics that some rules read.
    pub(super) fn characteristics<'r>(&self, rules: &'r [Rule]) -> Result<Vec<Characteristic<'r>>> {
        let inputs = &self.inspected.data.inputs;
        let owner = |rule: &Rule| {
            rule.term.columns().next().map(|at| sentinel_of(inputs, at).unwrap_or(at))
        };
        let mut owners: Vec<usize> = Vec::new();
        for input in rules.iter().filter_map(owner) {
            owners.extend(Some(input).filter(|input| !owners.contains(input)));
        }
        let own = |input| rules.iter().filter(|rule| owner(rule) == Some(input)).collect();
        owners.into_iter().map(|input| self.characteristic(input, own(input))).collect()
    }

    fn characteristic<'r>(&self, input: usize, rules: Vec<&'r Rule>) -> Result<Characteristic<'r>> {
        let (inputs, target) = (&self.inspected.data.inputs, &self.response.target);
        let holds = |value: f64, sentinel: Option<usize>| -> Vec<bool> {
            let admits = |test: &Condition| {
                let is_marked = f64::from(Some(test.column) == sentinel);
                test.admits(if test.column == input { value } else { is_marked })
            };
            rules.iter().map(|rule| rule.term.conditions().all(admits)).collect()
        };
        let (observed, nothing) = match inputs[input].kind {
            Kind::Categories(count) => {
                (sets(count, |code| holds(code, None)), Values::Categories(vec![false; count + 1]))
            }
            Kind::Ordered(_) => {
                (ranges(input, &rules, |value| holds(value, None)), Values::NO_NUMBER)
            }
        };
        let n_observed = observed.len();
        let test = |column, values, missing| Condition { column, values, missing };
        let mut cells: Vec<(Vec<bool>, Term)> = observed
            .into_iter()
            .map(|(holds, values)| (holds, Term::rule([test(input, values, false)])))
            .collect();
        let is_marked =
            |part, is: bool| test(part, Values::Categories(vec![false, !is, is]), false);
        let sentinels = (0..inputs.len()).filter(|&at| sentinel_of(inputs, at) == Some(input));
        for part in sentinels.clone() {
            cells.push((holds(f64::NAN, Some(part)), Term::rule([is_marked(part, true)])));
        }
        if inputs[input].has_missing {
            let unmarked = sentinels.map(|part| is_marked(part, false));
            let blank = Term::rule([test(input, nothing, true)].into_iter().chain(unmarked));
            cells.push((holds(f64::NAN, None), blank));
        }

        let terms: Vec<Term> = cells.iter().map(|(_, term)| term.clone()).collect();
        let sets = cover(&terms, self.columns, target.rows, self.workers)?;
        let (isa, total) = (self.workers.isa, target.total_weight());
        let cell = |((holds, term), set): ((Vec<bool>, Term), Vec<u64>)| Cell {
            term,
            holds,
            rows: isa.count_both(&set, &set) as usize,
            share: isa.sum_where(&set, &target.weights) / total,
            feature: Feature::Bits(set),
        };
        Ok(Characteristic {
            input,
            is_ordered: inputs[input].is_ordered(),
            direction: self.direction(input),
            cells: cells.into_iter().zip(sets).map(cell).collect(),
            observed: n_observed,
            rules,
        })
    }
}

/// The column one of whose sentinels an input marks, if it does.
fn sentinel_of(inputs: &[Input], at: usize) -> Option<usize> {
    let Input { origin, meaning, .. } = inputs[at];
    (origin != at && meaning == Meaning::Boolean).then_some(origin)
}

/// The ranges between the rules' cuts.
fn ranges(
    input: usize,
    rules: &[&Rule],
    holds: impl Fn(f64) -> Vec<bool>,
) -> Vec<(Vec<bool>, Values)> {
    let tests = rules.iter().flat_map(|rule| rule.term.conditions());
    let cuts = tests
        .filter(|test| test.column == input)
        .flat_map(|test| <[f64; 2]>::from(test.interval()));
    let mut ends: Vec<f64> = cuts.chain([f64::NEG_INFINITY, f64::INFINITY]).collect();
    ends.sort_by(f64::total_cmp);
    ends.dedup();
    let range = |pair: &[f64]| (holds(pair[1].min(f64::MAX)), Values::Between(pair[0], pair[1]));
    ends.windows(2).map(range).collect()
}

/// The sets of categories in which the same rules hold.
fn sets(count: usize, holds: impl Fn(f64) -> Vec<bool>) -> Vec<(Vec<bool>, Values)> {
    let mut sets: Vec<(Vec<bool>, Vec<bool>)> = Vec::new();
    for code in 0..count {
        let key = holds(code as f64);
        let at = sets.iter().position(|(own, _)| *own == key).unwrap_or_else(|| {
            sets.push((key, vec![false; count + 1]));
            sets.len() - 1
        });
        sets[at].1[code + 1] = true;
    }
    sets.into_iter().map(|(holds, flags)| (holds, Values::Categories(flags))).collect()
}
