//! Remembers where proposals were hopeless, so that the next rounds need not look there again.

use rustc_hash::FxHashMap;

use crate::search::rule::Rule;

/// The further rounds for which a scan serves.
const REST: usize = 2;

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

/// For each kind of term, the round of its last full scan, and the columns that then had hope.
#[derive(Default)]
pub struct Resting {
    round: usize,
    scans: FxHashMap<Kind, (usize, Vec<usize>)>,
}

impl Resting {
    /// The columns to keep to, or none if all are to be scanned.
    pub fn hopeful(&self, kind: &Kind) -> Option<&[usize]> {
        self.scans.get(kind).map(|(_, columns)| &columns[..])
    }

    /// Notes the columns that had hope, unless the scan kept to some already.
    pub fn note(&mut self, kind: Kind, hopeful: Vec<usize>) {
        self.scans.entry(kind).or_insert((self.round, hopeful));
    }

    /// Ends a round, and forgets the scans that have served their time.
    pub fn advance(&mut self) {
        self.round += 1;
        self.scans.retain(|_, (round, _)| *round + REST >= self.round);
    }
}
