//! What a rule can say of a pattern, and rules made of that.

use std::collections::BTreeSet;

use super::data::{Input, Test};
use crate::bits;

/// The statement that one of some inputs is on, or that none is.
#[derive(Debug, Clone, PartialEq)]
pub struct Literal {
    /// Positions among the network's inputs. Several are levels of one column.
    pub inputs: Vec<usize>,
    /// Whether one of them is on.
    pub on: bool,
    /// Literals of one slot print as one condition: a column's set, lower bound or upper bound.
    pub slot: usize,
    /// The patterns of which it is true.
    pub patterns: Vec<u64>,
}

/// Each input on, at its one of `sets`, then off. For a column with several levels there is also "one of them", so that
/// any set of its levels is a conjunction.
pub fn literals(inputs: &[Input], sets: &[Vec<u64>], n_patterns: usize) -> Vec<Literal> {
    let mut literals = Vec::new();
    for (at, (input, on)) in inputs.iter().zip(sets).enumerate() {
        let slot = 3 * input.column;
        let slots = if input.test == Test::Level { [slot, slot] } else { [slot + 1, slot + 2] };
        let off = bits::without(&bits::all(n_patterns), on);
        literals.push(Literal { inputs: vec![at], on: true, slot: slots[0], patterns: on.clone() });
        literals.push(Literal { inputs: vec![at], on: false, slot: slots[1], patterns: off });

        let is_level = |&other: &usize| {
            (inputs[other].column, inputs[other].test) == (input.column, Test::Level)
        };
        let levels: Vec<usize> = (0..inputs.len()).filter(is_level).collect();
        if levels.len() > 1 && levels[0] == at {
            let any = |word| levels.iter().fold(0, |any, &level| any | sets[level][word]);
            let patterns = (0..on.len()).map(any).collect();
            literals.push(Literal { inputs: levels, on: true, slot, patterns });
        }
    }
    literals
}

/// Literals that must all hold, and the label that they then give.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    /// Positions among the literals.
    pub literals: Vec<usize>,
    /// A class, or one of a hidden unit's values.
    pub label: usize,
}

/// Rules of which the first that holds decides.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleList {
    /// In the order in which they are tried.
    pub rules: Vec<Rule>,
    /// The label of the patterns that meet none.
    pub default: usize,
}

impl RuleList {
    /// Each rule's label, and then the default's.
    pub fn classes(&self) -> impl Iterator<Item = usize> {
        self.rules.iter().map(|rule| rule.label).chain([self.default])
    }

    /// The label that it gives each pattern.
    pub fn labels(&self, literals: &[Literal], n_patterns: usize) -> Vec<usize> {
        let mut labels = vec![self.default; n_patterns];
        for rule in self.rules.iter().rev() {
            let mut matched = bits::all(n_patterns);
            rule.literals
                .iter()
                .for_each(|&at| bits::intersect(&mut matched, &literals[at].patterns));
            bits::rows(&matched).for_each(|pattern| labels[pattern] = rule.label);
        }
        labels
    }

    /// The inputs that its rules read, in order.
    pub fn inputs(&self, literals: &[Literal]) -> Vec<usize> {
        let used = self.rules.iter().flat_map(|rule| &rule.literals);
        let inputs: BTreeSet<usize> = used.flat_map(|&at| &literals[at].inputs).copied().collect();
        inputs.into_iter().collect()
    }
}
