//! Local search for the list of least penalised log loss, over one network's inputs.
//!
//! The search edits rules a condition at a time, drops and moves them, and splits their cells. An
//! edit is proposed with the later rules' shares held fixed, which takes one scan of the inputs,
//! and every move is accepted on the exact criterion.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::criterion::{Criterion, log_loss, smoothed_share};
use super::data::{Input, Patterns};
use super::literals::{Limits, Literal, Rule, RuleList};
use crate::Result;
use crate::bits::{self, WORD, without};
use crate::simd::math::ln;
use crate::workers::Workers;

/// The most inputs that a condition's set can tell apart.
pub const MAX_INPUTS: usize = u128::BITS as usize;
/// Gains below this are rounding.
const SLACK: f64 = 1e-7;

/// The statement that one of a set of inputs is on, or that none is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Condition {
    inputs: u128,
    on: bool,
}

impl Condition {
    fn inputs(self) -> impl Iterator<Item = usize> {
        bits::ones(self.inputs as u64)
            .chain(bits::ones((self.inputs >> WORD) as u64).map(|at| at + WORD))
    }

    fn first(self) -> usize {
        self.inputs.trailing_zeros() as usize
    }

    fn negated(self) -> Self {
        Self { on: !self.on, ..self }
    }
}

/// Rules in order, without their classes, which follow from their rows.
pub type Draft = Vec<Vec<Condition>>;

/// Scores and improves lists.
pub struct Refiner<'a> {
    workers: Workers<'a>,
    inputs: &'a [Input],
    patterns: &'a Patterns,
    criterion: &'a Criterion,
    limits: Limits,
    /// The inputs that one condition may join: a cut alone, or the levels of a column.
    alternatives: Vec<Vec<usize>>,
    /// What a cell of too few rows costs: more than any list can gain.
    too_few: f64,
    /// The losses of the cells seen so far, by their hashes. A move changes few cells.
    known: RefCell<FxHashMap<u64, f64>>,
}

impl<'a> Refiner<'a> {
    /// A search over some `inputs`, at most [`MAX_INPUTS`], and their `patterns`.
    pub fn new(
        workers: Workers<'a>,
        (inputs, patterns): (&'a [Input], &'a Patterns),
        criterion: &'a Criterion,
        limits: Limits,
    ) -> Self {
        let positions: Vec<usize> = (0..inputs.len()).collect();
        let are_levels = |&a: &usize, &b: &usize| inputs[a].slot(true) == inputs[b].slot(false);
        let alternatives = positions.chunk_by(are_levels).map(<[usize]>::to_vec).collect();
        let too_few = patterns.total * criterion.prior.len() as f64;
        Self {
            workers,
            inputs,
            patterns,
            criterion,
            limits,
            alternatives,
            too_few,
            known: RefCell::default(),
        }
    }

    /// The draft of a list.
    pub fn read(&self, list: &RuleList, literals: &[Literal]) -> Draft {
        let condition = |&at: &usize| Condition {
            inputs: literals[at].inputs.iter().fold(0, |set, input| set | 1 << input),
            on: literals[at].on,
        };
        let join = |rule: Vec<Condition>, new| self.joined(&rule, new);
        let rule = |rule: &Rule| rule.literals.iter().map(condition).fold(Vec::new(), join);
        list.rules.iter().map(rule).collect()
    }

    /// The list of a draft, in which each rule has its heaviest class. `literals` gains its own.
    pub fn write(&self, draft: &Draft, literals: &mut Vec<Literal>) -> RuleList {
        let heaviest = |cell: &Vec<u64>| {
            let counts = self.counts(cell);
            (0..counts.len()).rev().max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0)
        };
        let labels: Vec<usize> = self.cells(draft).iter().map(heaviest).collect();
        let mut literal = |condition: &Condition| {
            let (inputs, slot) = (condition.inputs().collect(), self.slot(*condition));
            let patterns = self.matching(&[*condition], &self.everything());
            literals.push(Literal { inputs, on: condition.on, slot, patterns });
            literals.len() - 1
        };
        let rule = |(rule, &label): (&Vec<Condition>, _)| Rule {
            literals: rule.iter().map(&mut literal).collect(),
            label,
        };
        RuleList {
            rules: draft.iter().zip(&labels).map(rule).collect(),
            default: labels[draft.len()],
        }
    }

    /// The penalised log loss. Of lists that fit alike, that with the larger default costs less.
    pub fn cost(&self, draft: &[Vec<Condition>]) -> f64 {
        let (mut left, mut cell, mut cost) = (self.everything(), self.everything(), 0.0);
        for rule in draft {
            cell.copy_from_slice(&left);
            self.narrow(&mut cell, rule);
            left.iter_mut().zip(&cell).for_each(|(word, taken)| *word &= !taken);
            cost += self.cell_loss(&cell) + self.penalty(rule);
        }
        cost + self.cell_loss(&left) - 1e-3 * self.rows(&left) / self.patterns.of_row.len() as f64
    }

    /// The cost of a list that gives a network's `labels` exactly, if it pays for the search of
    /// the network instead of its own. "Any two of these six" takes many rules but few links.
    pub fn cost_as_network(&self, draft: &Draft, labels: &[usize], n_links: usize) -> f64 {
        let class = |class: usize| bits::pack(labels.iter().map(|&label| label == class));
        let loss = |cell: Vec<u64>| log_loss(&self.counts(&cell), &self.criterion.prior);
        let search = |input| self.criterion.condition(std::iter::once(input)).search;
        let description =
            |&condition: &Condition| self.criterion.condition(self.read_by(condition)).description;
        (0..self.criterion.prior.len()).map(class).map(loss).sum::<f64>()
            + self.inputs.iter().map(search).sum::<f64>()
            + self.criterion.link * n_links as f64
            + self.criterion.rule * draft.len() as f64
            + draft.iter().flatten().map(description).sum::<f64>()
    }

    /// The weight by which other classes outnumber those that a `list` gives its draft's cells.
    /// Such a rule would have to state shares that its rows do not have.
    pub fn overruled(&self, draft: &Draft, list: &RuleList) -> f64 {
        let excess = |(cell, label): (&Vec<u64>, usize)| {
            let counts = self.counts(cell);
            counts.iter().copied().fold(0.0, f64::max) - counts[label]
        };
        self.cells(draft).iter().zip(list.labels()).map(excess).sum()
    }

    /// A list within the limits that no move improves.
    pub fn refine(&self, mut draft: Draft) -> Result<Draft> {
        draft.iter_mut().for_each(|rule| rule.truncate(self.limits.conditions));
        let mut cost = f64::INFINITY;
        loop {
            let before = cost;
            self.edit(&mut draft)?;
            cost = self.trim(&mut draft)?;
            cost = self.reorder(&mut draft, cost)?;
            cost = self.split(&mut draft, cost)?;
            if cost > before - SLACK {
                return Ok(draft);
            }
        }
    }

    /// Takes `trial` for the `draft` if it costs less, and returns the lower cost.
    fn keep_better(&self, draft: &mut Draft, cost: f64, trial: Draft) -> f64 {
        let reached = self.cost(&trial);
        if reached >= cost - SLACK {
            return cost;
        }
        *draft = trial;
        reached
    }

    /// Gives each rule, last first, its best conditions.
    fn edit(&self, draft: &mut Draft) -> Result<()> {
        let mut cost = self.cost(draft);
        for at in (0..draft.len()).rev() {
            self.workers.check()?;
            let climbed = self.climbed(draft, at);
            if climbed != *draft {
                cost = self.keep_better(draft, cost, climbed);
            }
        }
        Ok(())
    }

    /// Drops the least useful rule or condition until the list fits and each pays.
    fn trim(&self, draft: &mut Draft) -> Result<f64> {
        let mut cost = self.cost(draft);
        loop {
            self.workers.check()?;
            let shorter = (0..draft.len()).map(|at| [&draft[..at], &draft[at + 1..]].concat());
            match shorter.map(|trial| (self.cost(&trial), trial)).min_by(|a, b| a.0.total_cmp(&b.0))
            {
                Some(best) if best.0 < cost || draft.len() > self.limits.rules => {
                    (cost, *draft) = best
                }
                _ => break,
            }
        }
        for at in 0..draft.len() {
            for dropped in (0..draft[at].len()).rev() {
                let mut trial = draft.clone();
                match &mut trial[at][..] {
                    [only] => *only = only.negated(),
                    _ => _ = trial[at].remove(dropped),
                }
                cost = self.keep_better(draft, cost, trial);
            }
        }
        Ok(cost)
    }

    /// Moves each rule to the place before it where it does best.
    fn reorder(&self, draft: &mut Draft, mut cost: f64) -> Result<f64> {
        for from in 1..draft.len() {
            self.workers.check()?;
            let start = draft.clone();
            for to in 0..from {
                let mut trial = start.clone();
                trial[to..=from].rotate_right(1);
                cost = self.keep_better(draft, cost, trial);
            }
        }
        Ok(cost)
    }

    /// Tries a new rule before each rule and the default, grown from the best split of its cell.
    fn split(&self, draft: &mut Draft, mut cost: f64) -> Result<f64> {
        for at in (0..=draft.len()).rev() {
            self.workers.check()?;
            if draft.len() == self.limits.rules {
                break;
            }
            let cell = &self.cells(draft)[at];
            let parted = |side: &[f64], rest: &[f64]| self.tallied(side) + self.tallied(rest);
            let split = self.best_condition(cell, None, &[], parted);
            let Some((_, condition)) = split.filter(|(net, _)| *net < self.cell_loss(cell)) else {
                continue;
            };
            let (start, own) =
                (draft.clone(), draft.get(at).map_or(&[][..], Vec::as_slice).to_vec());
            for condition in [condition, condition.negated()] {
                let (mut trial, mut rule) = (start.clone(), self.joined(&own, condition));
                rule.drain(..rule.len().saturating_sub(self.limits.conditions));
                trial.insert(at, rule);
                let climbed = self.climbed(&trial, at);
                cost = self.keep_better(draft, cost, trial);
                cost = self.keep_better(draft, cost, climbed);
            }
        }
        Ok(cost)
    }

    /// The draft with one rule's conditions dropped, swapped or added while that seems to gain.
    fn climbed(&self, draft: &Draft, at: usize) -> Draft {
        let cells = self.cells(draft);
        let reaching =
            cells[..at].iter().fold(self.everything(), |left, cell| without(&left, cell));
        let later = self.later_losses(&draft[at + 1..], &reaching, &cells[at + 1..]);
        let net = |rule: &[Condition]| {
            let cell = self.matching(rule, &reaching);
            self.cell_loss(&cell) + self.penalty(rule) - self.workers.isa.sum_where(&cell, &later)
        };
        let change = |side: &[f64], _: &[f64]| self.tallied(side) - side[side.len() - 1];
        let (mut rule, mut least) = (draft[at].clone(), net(&draft[at]));
        loop {
            let start = rule.clone();
            for dropped in 0..=start.len() {
                let mut kept = start.clone();
                if dropped < start.len() {
                    kept.remove(dropped);
                }
                let mut trials =
                    Vec::from_iter((!kept.is_empty()).then(|| (net(&kept), kept.clone())));
                if kept.len() < self.limits.conditions
                    && let Some((value, added)) = self.best_condition(
                        &self.matching(&kept, &reaching),
                        Some(&later),
                        &kept,
                        change,
                    )
                {
                    trials.push((
                        value + self.penalty(&kept) + self.criterion.further,
                        self.joined(&kept, added),
                    ));
                }
                for trial in trials {
                    if trial.0 < least - SLACK {
                        (least, rule) = trial;
                    }
                }
            }
            if rule == start {
                return [&draft[..at], &[rule], &draft[at + 1..]].concat();
            }
        }
    }

    /// The loss at each `reaching` pattern if it fell to some later `rules`, which now have `cells`.
    fn later_losses(
        &self,
        rules: &[Vec<Condition>],
        reaching: &[u64],
        cells: &[Vec<u64>],
    ) -> Vec<f64> {
        let (mut losses, mut left) = (vec![0.0; self.patterns.padded()], reaching.to_vec());
        let mut surprises = losses.clone();
        let takes = |rule: &[Condition]| {
            let taken = self.matching(rule, &left);
            left = without(&left, &taken);
            taken
        };
        let taken: Vec<Vec<u64>> =
            rules.iter().map(Vec::as_slice).chain([&[][..]]).map(takes).collect();
        let counts: Vec<Vec<f64>> = cells.iter().map(|cell| self.counts(cell)).collect();
        for (class, weights) in self.patterns.class_weights.iter().enumerate() {
            surprises.fill(0.0);
            for (taken, counts) in taken.iter().zip(&counts) {
                let share =
                    smoothed_share(counts[class], counts.iter().sum(), self.criterion.prior[class]);
                self.workers.isa.add_where(
                    taken,
                    -ln(share.max(f64::MIN_POSITIVE)),
                    &mut surprises,
                );
            }
            for (loss, (weight, surprise)) in losses.iter_mut().zip(weights.iter().zip(&surprises))
            {
                *loss += weight * surprise;
            }
        }
        losses
    }

    /// The condition, of a kind that `rule` lacks, with the least `value` plus penalty on the
    /// patterns `among`. `value` is given the tallies of those that meet it and of the rest: the
    /// weight of each class, and the sum of any `later` losses.
    fn best_condition(
        &self,
        among: &[u64],
        later: Option<&Vec<f64>>,
        rule: &[Condition],
        value: impl Fn(&[f64], &[f64]) -> f64,
    ) -> Option<(f64, Condition)> {
        let (tallies, total) = self.tallies(among, later);
        let [mut taken, mut inside, mut outside] = std::array::from_fn(|_| total.clone());
        let mut best: Option<(f64, Condition)> = None;
        for (alternatives, on) in
            self.alternatives.iter().flat_map(|set| [(set, true), (set, false)])
        {
            if rule.iter().any(|&other| self.slot(other) == self.inputs[alternatives[0]].slot(on)) {
                continue;
            }
            // A set of levels grows by the best one for as long as that gains.
            let mut grown = (f64::INFINITY, Condition { inputs: 0, on });
            taken.fill(0.0);
            loop {
                let start = grown.1.inputs;
                for &input in alternatives.iter().filter(|&&input| start >> input & 1 == 0) {
                    for (at, tally) in
                        tallies[input * total.len()..][..total.len()].iter().enumerate()
                    {
                        inside[at] = taken[at] + tally;
                        outside[at] = total[at] - inside[at];
                    }
                    let condition = Condition { inputs: start | 1 << input, on };
                    let net = if on { value(&inside, &outside) } else { value(&outside, &inside) }
                        + self.condition_penalty(condition);
                    grown = if net < grown.0 - SLACK { (net, condition) } else { grown };
                }
                if grown.1.inputs == start {
                    break;
                }
                let added = (grown.1.inputs ^ start).trailing_zeros() as usize;
                taken
                    .iter_mut()
                    .zip(&tallies[added * total.len()..])
                    .for_each(|(sum, tally)| *sum += tally);
            }
            best =
                if best.is_none_or(|best| grown.0 < best.0 - SLACK) { Some(grown) } else { best };
        }
        best
    }

    /// The tally of the patterns `among` at which each input is on, one after another, and of all.
    fn tallies(&self, among: &[u64], later: Option<&Vec<f64>>) -> (Vec<f64>, Vec<f64>) {
        let Patterns { class_weights, bits, .. } = self.patterns;
        // A rule is narrow, so most of the work is saved by leaving out the words that it misses.
        let words: Vec<usize> = (0..among.len()).filter(|&word| among[word] != 0).collect();
        let channels = || class_weights.iter().chain(later);
        let (members, width) =
            (self.workers.isa.count_both(among, among) as usize, channels().count());
        let gather = |values: &Vec<f64>| {
            let blocks = words.iter().map(|&word| values.as_chunks::<WORD>().0[word]);
            blocks.collect::<Vec<_>>().into_flattened()
        };
        // With many classes it pays to go further, and pack the patterns themselves together.
        let packed: Option<Vec<usize>> =
            (members < words.len() * width).then(|| bits::rows(among).collect());
        let pack = |values: &Vec<f64>, patterns: &Vec<usize>| {
            let mut own: Vec<f64> = patterns.iter().map(|&at| values[at]).collect();
            own.resize(members.next_multiple_of(WORD), 0.0);
            own
        };
        let channels: Vec<Vec<f64>> = channels()
            .map(|values| {
                packed.as_ref().map_or_else(|| gather(values), |patterns| pack(values, patterns))
            })
            .collect();
        let mut tallies = Vec::with_capacity((bits.len() + 1) * width);
        for on in bits.iter().map(Vec::as_slice).chain([among]) {
            let set = match &packed {
                Some(patterns) => bits::pack(patterns.iter().map(|&at| bits::contains(on, at))),
                None => words.iter().map(|&word| among[word] & on[word]).collect(),
            };
            tallies.extend(channels.iter().map(|values| self.workers.isa.sum_where(&set, values)));
        }
        let total = tallies.split_off(bits.len() * width);
        (tallies, total)
    }

    /// The loss of a tally, whose weight stands in for its number of rows.
    fn tallied(&self, tally: &[f64]) -> f64 {
        let counts = &tally[..self.criterion.prior.len()];
        self.loss(counts, counts.iter().sum::<f64>() + SLACK)
    }

    fn cell_loss(&self, cell: &[u64]) -> f64 {
        let loss = || self.loss(&self.counts(cell), self.rows(cell));
        *self.known.borrow_mut().entry(bits::hash(cell)).or_insert_with(loss)
    }

    fn loss(&self, counts: &[f64], rows: f64) -> f64 {
        let shortfall = if rows < self.criterion.min_rows { self.too_few } else { 0.0 };
        log_loss(counts, &self.criterion.prior) + shortfall
    }

    fn counts(&self, cell: &[u64]) -> Vec<f64> {
        self.patterns
            .class_weights
            .iter()
            .map(|class| self.workers.isa.sum_where(cell, class))
            .collect()
    }

    fn rows(&self, cell: &[u64]) -> f64 {
        self.workers.isa.sum_where(cell, &self.patterns.rows)
    }

    fn penalty(&self, rule: &[Condition]) -> f64 {
        let conditions: f64 = rule.iter().map(|&condition| self.condition_penalty(condition)).sum();
        let Criterion { rule: outcome, shares, further, .. } = self.criterion;
        outcome + shares + further * (rule.len() as f64 - 1.0) + conditions
    }

    fn condition_penalty(&self, condition: Condition) -> f64 {
        let penalty = self.criterion.condition(self.read_by(condition));
        penalty.search + penalty.description
    }

    fn read_by(&self, condition: Condition) -> impl Iterator<Item = &Input> {
        condition.inputs().map(|at| &self.inputs[at])
    }

    fn slot(&self, condition: Condition) -> usize {
        self.inputs[condition.first()].slot(condition.on)
    }

    /// A rule and one more condition, which takes in any that the rule has of its kind.
    fn joined(&self, rule: &[Condition], new: Condition) -> Vec<Condition> {
        let (same, mut others): (Vec<_>, Vec<_>) =
            rule.iter().partition(|&&old| self.slot(old) == self.slot(new));
        let merge = |new: Condition, old: Condition| {
            let inputs = match (self.inputs[new.first()].test.is_level(), new.on, old.on) {
                // A column's cuts rise with their positions.
                (false, true, _) => new.inputs.max(old.inputs),
                (false, false, _) => new.inputs.min(old.inputs),
                (true, true, true) => new.inputs & old.inputs,
                (true, true, false) => new.inputs & !old.inputs,
                (true, false, true) => old.inputs & !new.inputs,
                (true, false, false) => new.inputs | old.inputs,
            };
            if inputs == 0 { old } else { Condition { inputs, on: new.on || old.on } }
        };
        others.push(same.into_iter().fold(new, merge));
        others
    }

    fn everything(&self) -> Vec<u64> {
        bits::all(self.patterns.count)
    }

    fn matching(&self, rule: &[Condition], among: &[u64]) -> Vec<u64> {
        let mut matched = among.to_vec();
        self.narrow(&mut matched, rule);
        matched
    }

    /// Keeps the patterns that meet a rule.
    fn narrow(&self, set: &mut [u64], rule: &[Condition]) {
        let Patterns { bits, .. } = self.patterns;
        for condition in rule {
            if !condition.on {
                for input in condition.inputs() {
                    set.iter_mut().zip(&bits[input]).for_each(|(word, on)| *word &= !on);
                }
            } else if condition.inputs.is_power_of_two() {
                bits::intersect(set, &bits[condition.first()]);
            } else {
                let others = self.matching(&[condition.negated()], set);
                set.iter_mut().zip(others).for_each(|(word, other)| *word &= !other);
            }
        }
    }

    /// The patterns that each rule decides, and last those left to the default.
    fn cells(&self, draft: &[Vec<Condition>]) -> Vec<Vec<u64>> {
        let mut left = self.everything();
        let mut cells = Vec::with_capacity(draft.len() + 1);
        for rule in draft {
            let taken = self.matching(rule, &left);
            left.iter_mut().zip(&taken).for_each(|(word, taken)| *word &= !taken);
            cells.push(taken);
        }
        cells.push(left);
        cells
    }
}
