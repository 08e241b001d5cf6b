//! Risk strata: rules that sharpen a list's probabilities where its classes say little.
//!
//! A list is chosen for its errors, and the fewest errors on a rare outcome come of never
//! predicting it. So while a list misses much of its rarer classes, a rule is split in two by the
//! input that raises the likelihood most, for as long as the evidence allows.

use rustc_hash::FxHashSet;

use super::cover::Cover;
use super::data::{Input, Targets};
use super::evidence::{Evidence, Tally};
use super::literals::{Literal, Rule, RuleList, literals};
use super::refine::Limits;
use super::select::Discretised;
use crate::Result;
use crate::bits::{self, WORD, both, without};
use crate::workers::Workers;

/// The share of the rarer classes that a list must find, for its classes to tell enough.
const WANTED_RECALL: f64 = 2.0 / 3.0;
/// Strata only fill out a short list, and only with short rules.
const READABLE: Limits = Limits { rules: 7, conditions: 3 };

/// Splits the rules of a list.
pub struct Stratifier<'a> {
    pub workers: Workers<'a>,
    pub targets: Targets<'a>,
    pub evidence: &'a Evidence<'a>,
    /// All the inputs, whether the list's network kept them or not.
    pub candidates: &'a [Input],
    pub limits: Limits,
    /// The multiple of the evidence that a split needs.
    pub strictness: f64,
}

impl Stratifier<'_> {
    /// The list with its strata, and the inputs that it reads: those of `source`, then new ones.
    pub fn split(
        &self,
        source: &Discretised,
        list: &RuleList,
    ) -> Result<Option<(Vec<Input>, RuleList)>> {
        let Self { workers, targets, evidence, limits, .. } = *self;
        let n_rows = targets.labels.len();
        let mut class_weights = vec![vec![0.0; n_rows.next_multiple_of(WORD)]; targets.n_classes];
        for (row, (&label, &weight)) in targets.labels.iter().zip(targets.weights).enumerate() {
            class_weights[label][row] = weight;
        }
        let rows = vec![1.0; class_weights[0].len()];
        let tally = Tally { isa: workers.isa, class_weights: &class_weights, rows };

        let cover = Cover::unlabelled(workers, &source.literals, &source.patterns);
        let of_row = &source.patterns.of_row;
        let as_rows =
            |cell: &Vec<u64>| bits::pack(of_row.iter().map(|&at| bits::contains(cell, at)));
        let mut cells: Vec<Vec<u64>> = cover.decided(list).iter().map(as_rows).collect();
        if self.recall(&tally, &cells, list) >= WANTED_RECALL {
            return Ok(None);
        }

        let (mut inputs, mut own) = (source.network.inputs.clone(), source.literals.clone());
        let mut rules = list.rules.clone();
        rules.push(Rule { literals: Vec::new(), label: list.default });
        let needed = self.strictness * (evidence.rule + evidence.literal);
        while rules.len() <= limits.rules.min(READABLE.rules) {
            workers.check()?;
            let n_conditions = |rule: &Rule| {
                rule.literals.iter().map(|&at| own[at].slot).collect::<FxHashSet<_>>().len()
            };
            let open = (0..rules.len()).filter(|&at| {
                n_conditions(&rules[at]) < limits.conditions.min(READABLE.conditions)
            });
            let splits = open.flat_map(|at| {
                let (cell, tally) = (&cells[at], &tally);
                let whole = evidence.likelihood(tally, cell);
                self.candidates.iter().map(move |input| {
                    let sides = [both(cell, &input.rows), without(cell, &input.rows)];
                    let split: f64 =
                        sides.iter().map(|side| evidence.likelihood(tally, side)).sum();
                    (split - whole, at, input)
                })
            });
            let best = splits.max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, at, input)) = best.filter(|it| it.0 > needed) else {
                break;
            };
            let is_same = |other: &Input| (other.id, other.test) == (input.id, input.test);
            let position = inputs.iter().position(is_same).unwrap_or(inputs.len());
            if position == inputs.len() {
                inputs.push(input.clone());
                own = renumbered(&own, &inputs, &mut rules);
            }
            // The smaller side gets the new rule, and the larger stays with the old.
            let (on, off) = (both(&cells[at], &input.rows), without(&cells[at], &input.rows));
            let is_on = bits::rows(&on).count() <= bits::rows(&off).count();
            let (taken, left) = if is_on { (on, off) } else { (off, on) };
            let mut stratum = Rule { label: heaviest(&tally, &taken), ..rules[at].clone() };
            stratum.literals.push(find(&own, &[position], is_on));
            rules[at].label = heaviest(&tally, &left);
            rules.insert(at, stratum);
            cells.splice(at..=at, [taken, left]);
        }
        let default = rules.pop().map_or(list.default, |last| last.label);
        Ok((rules.len() > list.rules.len()).then_some((inputs, RuleList { rules, default })))
    }

    /// The share of the rows outside the largest class that the list gets right.
    fn recall(&self, tally: &Tally, cells: &[Vec<u64>], list: &RuleList) -> f64 {
        let rows_of = |class: usize, cell: &[u64]| {
            self.evidence.rows_per_weight[class]
                * tally.isa.sum_where(cell, &tally.class_weights[class])
        };
        let all = bits::all(self.targets.labels.len());
        let totals: Vec<f64> = (0..self.targets.n_classes).map(|it| rows_of(it, &all)).collect();
        let largest = (0..totals.len()).max_by(|&a, &b| totals[a].total_cmp(&totals[b]));
        let rarer = cells.iter().zip(list.classes()).filter(|(_, class)| Some(*class) != largest);
        let found: f64 = rarer.map(|(cell, class)| rows_of(class, cell)).sum();
        found / (totals.iter().sum::<f64>() - largest.map_or(0.0, |class| totals[class]))
    }
}

fn heaviest(tally: &Tally, cell: &[u64]) -> usize {
    let weights = tally.class_weights.iter().map(|class| tally.isa.sum_where(cell, class));
    weights.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(class, _)| class)
}

/// The literal that reads all of `inputs`, and as few others as there can be.
fn find(literals: &[Literal], inputs: &[usize], on: bool) -> usize {
    let reads = |it: &Literal| it.on == on && inputs.iter().all(|input| it.inputs.contains(input));
    let found = (0..literals.len()).filter(|&at| reads(&literals[at]));
    found.min_by_key(|&at| literals[at].inputs.len()).expect("every input has its literals")
}

/// The literals of `inputs`, whose last is new, with `rules` rewritten in them.
fn renumbered(old: &[Literal], inputs: &[Input], rules: &mut [Rule]) -> Vec<Literal> {
    let new = literals(inputs, &vec![Vec::new(); inputs.len()], 0);
    for rule in rules {
        let rewrite = |&at: &usize| {
            let same = find(&new, &old[at].inputs, old[at].on);
            // "One of these levels" has come to include the new one, which must be taken out again.
            let has_grown = new[same].inputs.len() > old[at].inputs.len();
            [same].into_iter().chain(has_grown.then(|| find(&new, &[inputs.len() - 1], false)))
        };
        rule.literals = rule.literals.iter().flat_map(rewrite).collect();
    }
    new
}
