//! Rules over binned columns.

use crate::binning::{Binned, OTHERS, Scale};
use crate::bits::WORD;
use crate::simd::{Isa, top_bits};
use crate::term::{Condition, Values};

/// The fine bins, other than the missing one, that pass a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bins {
    /// Those after this one. After 0 is every value.
    Above(u8),
    /// Those up to this one. Up to 0 is no value.
    AtMost(u8),
    /// Those whose bit is set.
    Among(u64),
}

/// A condition on one binned column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Test {
    /// The column's position.
    pub column: usize,
    /// The values that pass.
    pub bins: Bins,
    /// Whether a missing value passes; false where the column has none.
    pub missing: bool,
}

impl Test {
    /// Whether a fine bin passes.
    #[inline(always)]
    pub fn passes(&self, bin: u8) -> bool {
        match self.bins {
            _ if bin == 0 => self.missing,
            Bins::Above(cut) => bin > cut,
            Bins::AtMost(cut) => bin <= cut,
            Bins::Among(set) => set >> bin & 1 == 1,
        }
    }

    /// The test that the other rows pass.
    pub fn opposite(&self, binned: &Binned) -> Self {
        let bins = match self.bins {
            Bins::Above(cut) => Bins::AtMost(cut),
            Bins::AtMost(cut) => Bins::Above(cut),
            Bins::Among(set) => {
                Bins::Among(!set & (u64::MAX >> (WORD - binned.fine.ends.len())) & !1)
            }
        };
        Self { column: self.column, bins, missing: binned.has_gaps && !self.missing }
    }

    /// Removes from `rows` those that fail.
    pub fn keep(&self, isa: Isa, binned: &Binned, rows: &mut [u64]) {
        let (bins, missing) = (&binned.fine.bins, self.missing);
        isa.vectorize(
            #[inline(always)]
            || match self.bins {
                Bins::Above(cut) => {
                    keep_where(bins, rows, |bin| (bin > cut) | (missing & (bin == 0)))
                }
                Bins::AtMost(cut) => {
                    keep_where(bins, rows, |bin| (bin <= cut) & (missing | (bin != 0)))
                }
                Bins::Among(set) => {
                    keep_where(bins, rows, |bin| (set | u64::from(missing)) >> (bin & 63) & 1 == 1)
                }
            },
        );
    }

    /// The same test on the values of the table's `column`.
    pub fn to_condition(self, binned: &Binned, column: usize) -> Condition {
        let edge = |bin: u8| {
            binned
                .cuts()
                .get(usize::from(bin).wrapping_sub(1))
                .map_or(f64::NEG_INFINITY, |cut| cut.value)
        };
        let values = match (self.bins, &binned.scale) {
            (Bins::Above(cut), _) => Values::Between(edge(cut), f64::INFINITY),
            (Bins::AtMost(cut), _) => Values::Between(f64::NEG_INFINITY, edge(cut)),
            (Bins::Among(_), Scale::Categories(bins)) => Values::Categories(
                [OTHERS].iter().chain(bins).map(|&bin| self.passes(bin)).collect(),
            ),
            (Bins::Among(_), Scale::Ordered { .. }) => unreachable!("only categories form sets"),
        };
        Condition { column, values, missing: self.missing }
    }
}

#[inline(always)]
fn keep_where(bins: &[u8], rows: &mut [u64], passes: impl Fn(u8) -> bool) {
    for (word, bins) in rows.iter_mut().zip(bins.as_chunks::<WORD>().0) {
        let mut masks = [0; WORD];
        for (mask, &bin) in masks.iter_mut().zip(bins) {
            *mask = if passes(bin) { u8::MAX } else { 0 };
        }
        *word &= top_bits(masks);
    }
}

/// Tests that must all pass: sorted, with at most one range or set for each column.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rule(Vec<Test>);

impl Rule {
    /// The tests.
    pub fn tests(&self) -> &[Test] {
        &self.0
    }

    /// This rule and one more test, which merges with any of its kind on the same column.
    pub fn and(&self, mut new: Test) -> Self {
        let mut tests = Vec::with_capacity(self.0.len() + 1);
        for &old in &self.0 {
            if old.column == new.column {
                new.missing &= old.missing;
                new.bins = match (old.bins, new.bins) {
                    (Bins::Above(a), Bins::Above(b)) => Bins::Above(a.max(b)),
                    (Bins::AtMost(a), Bins::AtMost(b)) => Bins::AtMost(a.min(b)),
                    (Bins::Among(a), Bins::Among(b)) => Bins::Among(a & b),
                    _ => {
                        tests.push(Test { missing: new.missing, ..old });
                        continue;
                    }
                };
            } else {
                tests.push(old);
            }
        }
        tests.push(new);
        tests.sort_unstable();
        Self(tests)
    }

    /// This rule less the test at `position`.
    pub fn without(&self, position: usize) -> Self {
        let mut tests = self.0.clone();
        tests.remove(position);
        Self(tests)
    }
}
