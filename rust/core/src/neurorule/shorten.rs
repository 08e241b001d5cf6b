//! Cuts the paper's list down to a user's limits, keeping it right on as many rows as it can.
//!
//! The search drops rules that do not pay, edits the others a literal at a time, and puts in new
//! ones. A rule is scored on the patterns that reach it, against what later rules would win there.

use super::cover::Cover;
use super::literals::{Limits, Rule, RuleList};
use super::tuning::PLACES;
use crate::Result;
use crate::bits::{self, WORD, is_empty, without};
use crate::workers::Workers;

/// Improves lists over the literals of a [`Cover`].
#[derive(Clone, Copy)]
pub struct Shortener<'a> {
    /// The patterns and literals.
    pub cover: &'a Cover<'a>,
    /// For each class, what a rule of that class wins at each pattern.
    pub utilities: &'a [Vec<f64>],
    /// What a rule costs, and each of its conditions.
    pub penalty: f64,
    /// What no list may pass.
    pub limits: Limits,
}

impl Shortener<'_> {
    /// What a list wins, less the penalty of its rules and conditions.
    fn worth(&self, list: &RuleList) -> f64 {
        let won = |(decided, label): (&Vec<u64>, usize)| {
            self.cover.workers.isa.sum_where(decided, &self.utilities[label])
        };
        self.cover.decided(list).iter().zip(list.labels()).map(won).sum::<f64>()
            - self.penalty * (self.cover.size(list) + list.rules.len()) as f64
    }

    /// A list within the limits that no single change improves.
    fn refine(&self, mut list: RuleList) -> Result<RuleList> {
        list.rules.retain(|rule| self.cover.n_conditions(&rule.literals) <= self.limits.conditions);
        self.edit(&mut list)?;
        self.trim(&mut list)?;
        loop {
            let before = self.worth(&list);
            self.edit(&mut list)?;
            self.trim(&mut list)?;
            if self.worth(&list) <= before + self.slack() && !self.insert(&mut list, before)? {
                return Ok(list);
            }
        }
    }

    /// The best of some drafts, once each is refined; the first of equals.
    pub fn best_of(&self, drafts: Vec<RuleList>) -> Result<RuleList> {
        let lists =
            drafts.into_iter().map(|draft| self.refine(draft)).collect::<Result<Vec<_>>>()?;
        let best = lists.into_iter().min_by(|a, b| self.worth(b).total_cmp(&self.worth(a)));
        Ok(best.expect("there is a draft"))
    }

    /// The gain below which a change is taken for rounding.
    fn slack(&self) -> f64 {
        1e-9 * self.cover.weight(&self.cover.everything)
    }

    /// The patterns that reach each rule, and last the default.
    fn reaching(&self, list: &RuleList) -> Vec<Vec<u64>> {
        let mut reaching = vec![self.cover.everything.clone()];
        for (at, rule) in list.rules.iter().enumerate() {
            reaching
                .push(without(&reaching[at], &self.cover.matching(&rule.literals, &reaching[at])));
        }
        reaching
    }

    /// Turns what the rules after `rule` win at each pattern into what they win with it in front.
    fn prepend(&self, rule: &Rule, later: &mut [f64]) {
        for pattern in bits::rows(&self.cover.matching(&rule.literals, &self.cover.everything)) {
            later[pattern] = self.utilities[rule.label][pattern];
        }
    }

    /// What a rule for `label` gains at each pattern that it takes from later rules.
    fn gains(&self, label: usize, later: &[f64]) -> Vec<f64> {
        self.utilities[label].iter().zip(later).map(|(own, later)| own - later).collect()
    }

    /// The label that wins most on some patterns; `present` unless another wins more.
    fn best_label(&self, patterns: &[u64], present: usize) -> usize {
        let won = |label: usize| self.cover.workers.isa.sum_where(patterns, &self.utilities[label]);
        (0..self.utilities.len())
            .fold(present, |best, label| if won(label) > won(best) { label } else { best })
    }

    /// Drops the least useful rule until the list fits and every rule pays.
    fn trim(&self, list: &mut RuleList) -> Result<()> {
        loop {
            self.cover.workers.check()?;
            let mut later = self.utilities[list.default].clone();
            let mut least = (f64::INFINITY, 0);
            for (at, (rule, decided)) in
                list.rules.iter().zip(self.cover.decided(list)).enumerate().rev()
            {
                let won = |utilities: &[f64]| self.cover.workers.isa.sum_where(&decided, utilities);
                let gain =
                    won(&self.utilities[rule.label]) - won(&later) - self.cost(&rule.literals);
                least = if gain < least.0 { (gain, at) } else { least };
                self.prepend(rule, &mut later);
            }
            if list.rules.len() <= self.limits.rules && least.0 > self.slack() {
                return Ok(());
            }
            list.rules.remove(least.1);
        }
    }

    /// Gives each rule, last first, its best label and literals.
    fn edit(&self, list: &mut RuleList) -> Result<()> {
        let reaching = self.reaching(list);
        // A rule that takes all that is left is the default.
        while is_empty(&reaching[list.rules.len()])
            && let Some(last) = list.rules.pop()
        {
            list.default = last.label;
        }
        list.default = self.best_label(&reaching[list.rules.len()], list.default);
        let mut later = self.utilities[list.default].clone();
        for (rule, reaching) in list.rules.iter_mut().zip(&reaching).rev() {
            self.cover.workers.check()?;
            rule.label =
                self.best_label(&self.cover.matching(&rule.literals, reaching), rule.label);
            self.climb(&mut rule.literals, reaching, &self.gains(rule.label, &later));
            self.prepend(rule, &mut later);
        }
        Ok(())
    }

    /// Puts in new rules where they pay. Returns whether the list then beats `before`.
    fn insert(&self, list: &mut RuleList, before: f64) -> Result<bool> {
        let (mut longer, mut later) = (list.clone(), self.utilities[list.default].clone());
        let spacing = list.rules.len() / PLACES + 1;
        for (at, reaching) in self.reaching(list).iter().enumerate().rev() {
            self.cover.workers.check()?;
            if let Some(rule) = list.rules.get(at) {
                self.prepend(rule, &mut later);
                if at % spacing != 0 {
                    continue;
                }
            }
            let grown = (0..self.utilities.len())
                .map(|label| (self.grow(reaching, &self.gains(label, &later)), label));
            if let Some(((gain, literals), label)) = grown.max_by(|a, b| a.0.0.total_cmp(&b.0.0))
                && gain > self.slack()
            {
                longer.rules.insert(at, Rule { literals, label });
                self.prepend(&longer.rules[at], &mut later);
            }
        }
        self.trim(&mut longer)?;
        let is_better = self.worth(&longer) > before + self.slack();
        if is_better {
            *list = longer;
        }
        Ok(is_better)
    }

    /// The penalty of a rule. Of two that print alike, that with fewer literals is a little cheaper.
    fn cost(&self, literals: &[usize]) -> f64 {
        self.penalty * (self.cover.n_conditions(literals) + 1) as f64
            + 2.0 * self.slack() * literals.len() as f64
    }

    /// Adds the best literal to an empty rule while that raises its gain, net of its cost.
    fn grow(&self, reaching: &[u64], gains: &[f64]) -> (f64, Vec<usize>) {
        let (mut best, mut literals) = (f64::MIN, Vec::new());
        while let Some((gain, added)) =
            self.best_addition(&literals, reaching, gains).filter(|new| new.0 > best)
        {
            best = gain;
            literals.push(added);
        }
        (best, literals)
    }

    /// Drops, swaps or adds one literal at a time while that raises a rule's net gain.
    fn climb(&self, literals: &mut Vec<usize>, reaching: &[u64], gains: &[f64]) {
        let net = |literals: &[usize]| {
            self.cover.workers.isa.sum_where(&self.cover.matching(literals, reaching), gains)
                - self.cost(literals)
        };
        let mut best = net(literals);
        loop {
            let start = literals.clone();
            for dropped in 0..=start.len() {
                let kept: Vec<usize> =
                    (0..start.len()).filter(|&at| at != dropped).map(|at| start[at]).collect();
                let shorter = (!kept.is_empty()).then(|| (net(&kept), None));
                let longer = self
                    .best_addition(&kept, reaching, gains)
                    .map(|(gain, added)| (gain, Some(added)));
                for (gain, added) in [shorter, longer].into_iter().flatten() {
                    if gain > best + self.slack() {
                        (best, *literals) = (gain, kept.iter().copied().chain(added).collect());
                    }
                }
            }
            if *literals == start {
                return;
            }
        }
    }

    /// The literal that gives a rule the highest net gain, and that gain.
    fn best_addition(
        &self,
        literals: &[usize],
        reaching: &[u64],
        gains: &[f64],
    ) -> Option<(f64, usize)> {
        let Cover { workers: Workers { isa, .. }, literals: all, .. } = *self.cover;
        let matched = self.cover.matching(literals, reaching);
        // A rule is narrow, so most of the work is saved by leaving out the words that it misses.
        let words: Vec<usize> = (0..matched.len()).filter(|&word| matched[word] != 0).collect();
        let gains = words
            .iter()
            .map(|&word| gains.as_chunks::<WORD>().0[word])
            .collect::<Vec<_>>()
            .into_flattened();
        let mut narrowed: Vec<u64> = words.iter().map(|&word| matched[word]).collect();
        let (total, cost) =
            (isa.sum_where(&narrowed, &gains), self.cost(literals) + 2.0 * self.slack());
        let has_room = self.cover.n_conditions(literals) < self.limits.conditions;
        let (mut gain, mut best) = (0.0, None::<(f64, usize)>);
        for (at, literal) in all.iter().enumerate() {
            // An input's "off" follows its "on", and gains the rest.
            gain = if literal.on {
                for (narrowed, &word) in narrowed.iter_mut().zip(&words) {
                    *narrowed = matched[word] & literal.patterns[word];
                }
                isa.sum_where(&narrowed, &gains)
            } else {
                total - gain
            };
            let is_free = literals.iter().any(|&other| all[other].slot == literal.slot);
            let net = gain - cost - if is_free { 0.0 } else { self.penalty };
            if (is_free || has_room) && best.is_none_or(|best| net > best.0) {
                best = Some((net, at));
            }
        }
        best
    }
}
