//! Remembers where proposals were hopeless, so that the next rounds need not look there again.

use rustc_hash::FxHashMap;

use crate::search::rule::Rule;

/// The terms that one scan looks for.
#[derive(PartialEq, Eq, Hash)]
pub enum Kind {
    /// A rule with one more test.
    Extensions(Rule),
    /// A column's own slopes.
    Lines,
    /// Slopes under a condition.
    ConditionalSlopes,
}

/// For each kind of term, the columns that had hope in its first scan.
#[derive(Default)]
pub struct Resting(FxHashMap<Kind, Vec<usize>>);

impl Resting {
    /// The columns to keep to, or none if all are to be scanned.
    pub fn hopeful(&self, kind: &Kind) -> Option<&[usize]> {
        self.0.get(kind).map(|columns| &columns[..])
    }

    /// Notes the columns that had hope, unless the scan kept to some already.
    pub fn note(&mut self, kind: Kind, hopeful: Vec<usize>) {
        self.0.entry(kind).or_insert(hopeful);
    }
}
