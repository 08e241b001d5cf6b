//! What a rule can say of a pattern, and rules made of that.

use super::data::Input;
use crate::bits;

/// The statement that one of some inputs is on, or that none is.
#[derive(Debug, Clone, PartialEq)]
pub struct Literal {
    /// Positions among the network's inputs. Several are levels of one column.
    pub inputs: Vec<usize>,
    /// Whether one of them is on.
    pub on: bool,
    /// Its inputs' [`Input::slot`].
    pub slot: usize,
    /// The patterns of which it is true.
    pub patterns: Vec<u64>,
}

/// Each input on, at its one of `sets`, then off. For a column with several levels there is also
/// "one of them", so that any set of its levels is a conjunction.
pub fn literals(inputs: &[Input], sets: &[Vec<u64>], n_patterns: usize) -> Vec<Literal> {
    let mut literals = Vec::new();
    for (at, (input, on)) in inputs.iter().zip(sets).enumerate() {
        let (slot, slots) = (3 * input.column, [input.slot(true), input.slot(false)]);
        let off = bits::without(&bits::all(n_patterns), on);
        literals.push(Literal { inputs: vec![at], on: true, slot: slots[0], patterns: on.clone() });
        literals.push(Literal { inputs: vec![at], on: false, slot: slots[1], patterns: off });

        let is_level = |&other: &usize| inputs[other].slot(true) == slot;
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
    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.rules.iter().map(|rule| rule.label).chain([self.default])
    }
}

/// The most that a list may hold.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Rules, besides the default.
    pub rules: usize,
    /// Conditions in one rule.
    pub conditions: usize,
}

impl Limits {
    /// No limits.
    pub const NONE: Self = Self { rules: usize::MAX, conditions: usize::MAX };
}
