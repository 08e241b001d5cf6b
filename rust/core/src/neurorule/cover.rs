//! Rules that make no error on labelled patterns, found by sequential covering.
//!
//! A rule grows from a heavy uncovered pattern, a literal at a time by FOIL's gain, until it
//! matches no pattern of another label. Sets of patterns are bit sets, so a gain is two popcounts.

use super::data::Patterns;
use super::literals::{Limits, Literal, Rule, RuleList};
pub use super::tuning::DEFAULTS;
use super::tuning::TRIES;
use crate::bits::{both, is_empty, is_subset, without};
use crate::simd::math::ln;
use crate::workers::Workers;
use crate::{Result, bits};

/// Labelled patterns, and the literals with which to describe them.
pub struct Cover<'a> {
    pub(super) workers: Workers<'a>,
    pub(super) literals: &'a [Literal],
    pub(super) labels: &'a [usize],
    pub(super) weights: &'a [f64],
    /// The patterns of each label.
    pub(super) members: Vec<Vec<u64>>,
    pub(super) everything: Vec<u64>,
    usable: Vec<usize>,
    heaviest_first: Vec<usize>,
}

/// How a list is built.
#[derive(Debug, Clone, Copy)]
pub struct Plan {
    /// A label that gets no rules, and so is left as the default.
    pub default: Option<usize>,
    /// The most conditions in one rule.
    pub max_conditions: usize,
    /// The conditions in all rules at which to give up.
    pub give_up_at: usize,
}

impl<'a> Cover<'a> {
    /// Patterns that agree on all the literals must have one label.
    pub fn new(
        workers: Workers<'a>,
        literals: &'a [Literal],
        patterns: &'a Patterns,
        labels: &'a [usize],
    ) -> Self {
        let (weights, n_labels) =
            (&patterns.weights, labels.iter().max().map_or(0, |last| last + 1));
        let members =
            (0..n_labels).map(|label| bits::pack(labels.iter().map(|&at| at == label))).collect();
        let mut heaviest_first: Vec<usize> = (0..labels.len()).collect();
        heaviest_first.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let (everything, usable) = (bits::all(labels.len()), (0..literals.len()).collect());
        Self { workers, literals, labels, weights, members, everything, usable, heaviest_first }
    }

    /// The same task with only the literals that read nothing but `inputs`.
    pub fn reading(mut self, inputs: &[usize]) -> Self {
        self.usable
            .retain(|&at| self.literals[at].inputs.iter().all(|input| inputs.contains(input)));
        self
    }

    /// The patterns in `among` of which all of `literals` are true.
    pub fn matching(&self, literals: &[usize], among: &[u64]) -> Vec<u64> {
        let mut matched = among.to_vec();
        literals.iter().for_each(|&at| bits::intersect(&mut matched, &self.literals[at].patterns));
        matched
    }

    /// The conditions that some literals print as, at most.
    pub fn n_conditions(&self, literals: &[usize]) -> usize {
        let slot = |at: usize| self.literals[literals[at]].slot;
        (0..literals.len()).filter(|&at| (0..at).all(|earlier| slot(earlier) != slot(at))).count()
    }

    /// The conditions in all of a list's rules.
    pub fn size(&self, list: &RuleList) -> usize {
        list.rules.iter().map(|rule| self.n_conditions(&rule.literals)).sum()
    }

    /// Whether a list gives each pattern its label.
    pub fn is_exact(&self, list: &RuleList) -> bool {
        self.is_right_on(&list.rules, list.default, self.everything.clone())
    }

    /// Whether a list keeps to some limits.
    pub fn fits(&self, list: &RuleList, limits: Limits) -> bool {
        list.rules.len() <= limits.rules
            && list.rules.iter().all(|rule| self.n_conditions(&rule.literals) <= limits.conditions)
    }

    /// The patterns that each rule decides, and last those left to the default.
    pub fn decided(&self, list: &RuleList) -> Vec<Vec<u64>> {
        let mut left = self.everything.clone();
        let mut decided = Vec::with_capacity(list.rules.len() + 1);
        for rule in &list.rules {
            let taken = self.matching(&rule.literals, &left);
            left = without(&left, &taken);
            decided.push(taken);
        }
        decided.push(left);
        decided
    }

    /// The labels that some pattern has, heaviest first.
    pub fn labels_by_weight(&self) -> Vec<usize> {
        let mut labels: Vec<usize> =
            (0..self.members.len()).filter(|&label| !is_empty(&self.members[label])).collect();
        labels.sort_by(|&a, &b| {
            self.weight(&self.members[b]).total_cmp(&self.weight(&self.members[a]))
        });
        labels
    }

    pub(super) fn weight(&self, patterns: &[u64]) -> f64 {
        self.workers.isa.sum_where(patterns, self.weights)
    }

    /// The shortest list found that gives each pattern its label, within `give_up_at` conditions.
    pub fn shortest_list(&self, mut give_up_at: usize) -> Result<Option<RuleList>> {
        let defaults = self.labels_by_weight().into_iter().take(DEFAULTS).map(Some);
        let mut best: Option<RuleList> = None;
        for default in defaults.chain([None]) {
            let (list, exact) =
                self.list(Plan { default, max_conditions: usize::MAX, give_up_at })?;
            let length = |list: &RuleList| self.size(list) + list.rules.len();
            if exact && best.as_ref().is_none_or(|best| length(&list) < length(best)) {
                give_up_at = give_up_at.min(2 * self.size(&list));
                best = Some(list);
            }
        }
        Ok(best)
    }

    /// Lists from which to look for one with shorter rules than `exact`, which is among them.
    pub fn drafts(&self, exact: RuleList, max_conditions: usize) -> Result<Vec<RuleList>> {
        let (give_up_at, mut drafts) = (2 * self.size(&exact), vec![exact]);
        for default in self.labels_by_weight().into_iter().take(DEFAULTS) {
            let short = self.list(Plan { default: Some(default), max_conditions, give_up_at })?.0;
            drafts.extend([short, RuleList { rules: Vec::new(), default }]);
        }
        Ok(drafts)
    }

    /// Rules that make no error, and whether the default makes none on what they leave.
    pub fn list(&self, plan: Plan) -> Result<(RuleList, bool)> {
        let (mut rules, mut left, mut size) = (Vec::new(), self.everything.clone(), 0);
        loop {
            self.workers.check()?;
            if let Some(default) = self.members.iter().position(|members| is_subset(&left, members))
            {
                return Ok((self.simplify(RuleList { rules, default })?, true));
            }
            let wanted = plan
                .default
                .map_or_else(|| left.clone(), |label| without(&left, &self.members[label]));
            let rule = (size < plan.give_up_at)
                .then(|| self.widest_rule(&wanted, &left, plan.max_conditions));
            let Some(rule) = rule.flatten() else {
                let default = self.heaviest(&left).map_or(0, |at| self.labels[at]);
                return Ok((RuleList { rules, default }, false));
            };
            left = without(&left, &self.matching(&rule.literals, &left));
            size += self.n_conditions(&rule.literals);
            rules.push(rule);
        }
    }

    /// Rules that hold in any order: each matches one label only, and they match every pattern.
    pub fn perfect_rules(&self) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for members in &self.members {
            let mut wanted = members.clone();
            while let Some(rule) = self.widest_rule(&wanted, &self.everything, usize::MAX) {
                self.workers.check()?;
                wanted = without(&wanted, &self.matching(&rule.literals, &wanted));
                rules.push(rule);
            }
        }
        self.drop_subsumed(&mut rules);
        Ok(rules)
    }

    /// Drops, last first, each rule whose patterns the other rules match.
    pub fn drop_subsumed(&self, rules: &mut Vec<Rule>) {
        let matched: Vec<_> =
            rules.iter().map(|rule| self.matching(&rule.literals, &self.everything)).collect();
        let mut matches = vec![0_usize; self.labels.len()];
        matched.iter().flat_map(|set| bits::rows(set)).for_each(|pattern| matches[pattern] += 1);
        for (at, set) in matched.iter().enumerate().rev() {
            if bits::rows(set).all(|pattern| matches[pattern] > 1) {
                bits::rows(set).for_each(|pattern| matches[pattern] -= 1);
                rules.remove(at);
            }
        }
    }

    /// Drops from a list that makes no error every rule and literal that it can do without.
    pub fn simplify(&self, mut list: RuleList) -> Result<RuleList> {
        loop {
            let before = list.clone();
            let (mut left, mut at) = (self.everything.clone(), 0);
            while at < list.rules.len() {
                self.workers.check()?;
                let rule = &mut list.rules[at];
                self.shorten(&mut rule.literals, &without(&left, &self.members[rule.label]));
                if rule.literals.is_empty() {
                    list.default = rule.label;
                    list.rules.truncate(at);
                    break;
                }
                let taken = self.matching(&rule.literals, &left);
                if self.is_right_on(&list.rules[at + 1..], list.default, taken.clone()) {
                    list.rules.remove(at);
                } else {
                    (left, at) = (without(&left, &taken), at + 1);
                }
            }
            if list == before {
                return Ok(list);
            }
        }
    }

    fn is_right_on(&self, rules: &[Rule], default: usize, mut left: Vec<u64>) -> bool {
        for rule in rules {
            let taken = self.matching(&rule.literals, &left);
            if !self.have_label(&taken, rule.label) {
                return false;
            }
            left.iter_mut().zip(taken).for_each(|(word, taken)| *word &= !taken);
        }
        self.have_label(&left, default)
    }

    fn have_label(&self, patterns: &[u64], label: usize) -> bool {
        self.members.get(label).is_some_and(|members| is_subset(patterns, members))
    }

    fn heaviest(&self, among: &[u64]) -> Option<usize> {
        self.heaviest_first.iter().copied().find(|&at| bits::contains(among, at))
    }

    /// The rule that takes the most of `wanted` for its length, and is right on all that it matches
    /// in `at_stake`. Patterns count both by number, for a short list, and by weight.
    fn widest_rule(&self, wanted: &[u64], at_stake: &[u64], max_conditions: usize) -> Option<Rule> {
        let (mut best, mut most, mut unseen) = (None, f64::MIN, wanted.to_vec());
        for _ in 0..TRIES {
            let Some(seed) = self.heaviest(&unseen) else { break };
            let label = self.labels[seed];
            let (positives, negatives) =
                (both(wanted, &self.members[label]), without(at_stake, &self.members[label]));
            let mut literals = self.grow(seed, positives.clone(), negatives.clone());
            self.shorten(&mut literals, &negatives);
            self.widen(&mut literals, &positives, &negatives);
            let taken = self.matching(&literals, &positives);
            unseen = without(&unseen, &taken);
            let length = self.n_conditions(&literals);
            let width =
                (self.workers.isa.count_both(&taken, &taken) as f64 * self.weight(&taken)).sqrt();
            let worth = width / (length + 1) as f64;
            if length <= max_conditions && worth > most {
                (most, best) = (worth, Some(Rule { literals, label }));
            }
        }
        best
    }

    /// Literals true of `seed` that together match none of `negatives`.
    fn grow(&self, seed: usize, mut positives: Vec<u64>, mut negatives: Vec<u64>) -> Vec<usize> {
        let open: Vec<usize> = self
            .usable
            .iter()
            .copied()
            .filter(|&at| bits::contains(&self.literals[at].patterns, seed))
            .collect();
        let mut literals = Vec::new();
        let isa = self.workers.isa;
        isa.vectorize(
            #[inline(always)]
            || loop {
                let (good, bad) = (
                    isa.count_both(&positives, &positives),
                    isa.count_both(&negatives, &negatives),
                );
                if bad == 0 {
                    return literals;
                }
                let surprise = ln(1.0 + bad as f64 / good as f64);
                let mut best = (f64::MIN, None);
                for &at in &open {
                    let patterns = &self.literals[at].patterns;
                    let passed = isa.count_both(&negatives, patterns);
                    if passed < bad {
                        let kept = isa.count_both(&positives, patterns) as f64;
                        let gain = kept * (surprise - ln(1.0 + passed as f64 / kept));
                        best = if gain > best.0 { (gain, Some(at)) } else { best };
                    }
                }
                let chosen = best.1.expect("patterns with different labels differ in a literal");
                bits::intersect(&mut positives, &self.literals[chosen].patterns);
                bits::intersect(&mut negatives, &self.literals[chosen].patterns);
                literals.push(chosen);
            },
        )
    }

    /// Drops, in order, each literal without which the rest still match none of `negatives`.
    pub(super) fn shorten(&self, literals: &mut Vec<usize>, negatives: &[u64]) {
        let mut at = 0;
        while at < literals.len() {
            let passes = |(word, &negatives): (usize, &u64)| {
                let others = literals[..at].iter().chain(&literals[at + 1..]);
                negatives != 0
                    && others
                        .fold(negatives, |left, &other| left & self.literals[other].patterns[word])
                        != 0
            };
            if negatives.iter().enumerate().any(passes) {
                at += 1;
            } else {
                literals.remove(at);
            }
        }
    }

    /// Loosens each literal, to a farther cut or a larger set, where that takes more `positives`.
    fn widen(&self, literals: &mut Vec<usize>, positives: &[u64], negatives: &[u64]) {
        let size = |set: &[u64]| self.workers.isa.count_both(set, set);
        for tight in literals.clone() {
            let Literal { slot, patterns, .. } = &self.literals[tight];
            let implied = |&at: &usize| {
                at != tight
                    && self.literals[at].slot == *slot
                    && is_subset(patterns, &self.literals[at].patterns)
            };
            let mut looser: Vec<usize> = self.usable.iter().copied().filter(implied).collect();
            if looser.is_empty() {
                continue;
            }
            looser.sort_by_key(|&at| size(&self.literals[at].patterns));
            looser.extend(literals.iter().filter(|&&at| at != tight));
            if is_empty(&self.matching(&looser, negatives)) {
                self.shorten(&mut looser, negatives);
                if size(&self.matching(&looser, positives))
                    > size(&self.matching(literals, positives))
                {
                    *literals = looser;
                }
            }
        }
    }
}
