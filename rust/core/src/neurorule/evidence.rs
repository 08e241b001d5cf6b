//! Whether the training rows bear a list out, by minimum description length.
//!
//! A list divides the rows into cells, each with its own class shares. Each rule and each literal
//! must raise the log-likelihood of those shares by more than it takes to name it among all that
//! were searched. A network's own errors cannot tell this, since it can fit noise as well.

use rustc_hash::FxHashMap;

use super::cover::Cover;
use super::data::Patterns;
use super::literals::{Literal, Rule, RuleList};
use super::select::Discretised;
use crate::Result;
use crate::bits::{self, is_subset};
use crate::simd::Isa;
use crate::simd::math::ln;
use crate::workers::Workers;

/// More than any list can gain.
const TOO_FEW_ROWS: f64 = 1e12;
const USUAL_MIN_ROWS: usize = 3;

/// What the parts of a list must gain, in log-likelihood.
pub struct Evidence<'a> {
    /// For each class, the rows that a unit of its weight stands for. It undoes class weights.
    pub rows_per_weight: &'a [f64],
    /// The description length of a literal.
    pub literal: f64,
    /// That of a rule's shares.
    pub rule: f64,
    /// That of a connection's weight.
    pub link: f64,
    /// The fewest rows that a rule may decide, if the caller has a number.
    pub min_rows: Option<usize>,
}

/// Rows, or patterns of them, as evidence counts them.
pub struct Tally<'a> {
    /// The kernels to use.
    pub isa: Isa,
    /// For each class, its weight at each.
    pub class_weights: &'a [Vec<f64>],
    /// The rows at each.
    pub rows: Vec<f64>,
}

/// The likelihoods of the cells seen so far, by their hashes. A shorter list changes few cells.
type Known = FxHashMap<u64, f64>;

impl<'a> Tally<'a> {
    fn of(isa: Isa, patterns: &'a Patterns) -> Self {
        let mut rows = vec![0.0; patterns.padded()];
        patterns.of_row.iter().for_each(|&pattern| rows[pattern] += 1.0);
        Self { isa, class_weights: &patterns.class_weights, rows }
    }
}

impl Evidence<'_> {
    /// The log-likelihood of a cell's classes under their own shares.
    pub fn likelihood(&self, tally: &Tally, cell: &[u64]) -> f64 {
        if tally.isa.sum_where(cell, &tally.rows) < self.min_rows.unwrap_or(USUAL_MIN_ROWS) as f64 {
            return -TOO_FEW_ROWS;
        }
        let entropy = |count: f64| if count > 0.0 { count * ln(count) } else { 0.0 };
        let count = |(class, scale): (&Vec<f64>, &f64)| scale * tally.isa.sum_where(cell, class);
        let counts = tally.class_weights.iter().zip(self.rows_per_weight).map(count);
        let (total, sum) =
            counts.fold((0.0, 0.0), |(total, sum), count| (total + count, sum + entropy(count)));
        sum - entropy(total)
    }

    /// Whether the rows bear out a network's exact list, rule by rule or else as a whole.
    ///
    /// A concept such as "any two of these six" takes many rules but few connections, so the network
    /// may be the shorter description. It must then beat the list that pruning would leave.
    pub fn bears_out(
        &self,
        workers: Workers,
        source: &Discretised,
        list: &RuleList,
    ) -> Result<bool> {
        let pruned = self.prune(workers, source, list.clone())?;
        if pruned == *list {
            return Ok(true);
        }
        let Discretised { network, patterns, literals, discrete } = source;
        let cover = Cover::unlabelled(workers, literals, patterns);
        let tally = Tally::of(workers.isa, patterns);
        let is_ample = |cell: &Vec<u64>| self.likelihood(&tally, cell) > -TOO_FEW_ROWS;
        let given = |class| bits::pack(discrete.labels.iter().map(|&label| label == class));
        let cells = (0..patterns.class_weights.len()).map(given).filter(|it| !bits::is_empty(it));
        let length =
            self.literal * network.inputs.len() as f64 + self.link * network.n_links() as f64;
        let whole = cells.map(|cell| self.likelihood(&tally, &cell)).sum::<f64>() - length;
        Ok(whole > self.score(&cover, &tally, &pruned, &mut Known::default())
            && (self.min_rows.is_none() || cover.decided(list).iter().all(is_ample)))
    }

    fn score(&self, cover: &Cover, tally: &Tally, list: &RuleList, known: &mut Known) -> f64 {
        let length = |rule| self.rule + self.literal * n_choices(rule, cover.literals) as f64;
        let likelihood = |cell: &Vec<u64>| {
            *known.entry(bits::hash(cell)).or_insert_with(|| self.likelihood(tally, cell))
        };
        cover.decided(list).iter().map(likelihood).sum::<f64>()
            - list.rules.iter().map(length).sum::<f64>()
    }

    /// The list without the rules and literals that do not pay, the weakest going first.
    pub fn prune(
        &self,
        workers: Workers,
        source: &Discretised,
        mut list: RuleList,
    ) -> Result<RuleList> {
        let cover = Cover::unlabelled(workers, &source.literals, &source.patterns);
        let tally = Tally::of(workers.isa, &source.patterns);
        let mut known = Known::default();
        let mut score = |list: &RuleList| self.score(&cover, &tally, list, &mut known);
        while !list.rules.is_empty() {
            workers.check()?;
            let scored = shorter_lists(&list, &cover).map(|shorter| (score(&shorter), shorter));
            match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((best, shorter)) if best > score(&list) => list = shorter,
                _ => break,
            }
        }
        Ok(list)
    }
}

/// The cuts and levels that a rule names. "One of these levels, but not those" names the rest.
fn n_choices(rule: &Rule, literals: &[Literal]) -> usize {
    let own = || rule.literals.iter().map(|&at| &literals[at]);
    let excluded = |set: &Literal| own().filter(|it| it.slot == set.slot && !it.on).count();
    let is_in_set = |it: &Literal| own().any(|set| set.slot == it.slot && set.inputs.len() > 1);
    let choices = |it: &Literal| match it.inputs.len() {
        1 => usize::from(!is_in_set(it)),
        levels => levels.saturating_sub(excluded(it)).max(1),
    };
    own().map(choices).sum()
}

/// The list with one rule less or one literal less, in every way; and the empty list, since rules
/// that lean on each other can each seem to pay.
fn shorter_lists(list: &RuleList, cover: &Cover) -> impl Iterator<Item = RuleList> {
    let matching = |rule: &Rule| cover.matching(&rule.literals, &cover.everything);
    let mut lists = vec![Vec::new()];
    for (at, rule) in list.rules.iter().enumerate() {
        let (before, after) = (&list.rules[..at], &list.rules[at + 1..]);
        lists.push([before, after].concat());
        for literal in (0..rule.literals.len()).filter(|_| rule.literals.len() > 1) {
            let mut wider = [rule.clone()];
            wider[0].literals.remove(literal);
            lists.push([before, &wider, after].concat());
            // A wider rule may make earlier ones needless, and pay only once they are gone.
            let reach = matching(&wider[0]);
            let is_needed =
                |it: &&Rule| it.label != rule.label || !is_subset(&matching(it), &reach);
            let needed: Vec<Rule> = before.iter().filter(is_needed).cloned().collect();
            lists.extend((needed.len() < at).then(|| [&needed, &wider[..], after].concat()));
        }
    }
    let default = list.default;
    lists.into_iter().map(move |rules| RuleList { rules, default })
}
