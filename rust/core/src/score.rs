//! Evaluates rules and linear terms on a table, a cache-sized block of rows at a time.

use ndarray::s;

use crate::bits::{self, WORD};
use crate::error::require;
use crate::simd::{Isa, prefetch};
use crate::{Column, Result};

/// Rows in a block: a block of a row-major matrix of a few dozen columns stays in the first cache.
const BLOCK: usize = 128;

/// The values that meet a condition.
#[derive(Debug, Clone)]
pub enum Values {
    /// Numbers above the first bound, up to and including the second.
    Between(f64, f64),
    /// Category `code` meets the condition if `flags[code + 1]`; -1 codes an unseen category.
    Categories(Vec<bool>),
}

/// A test of one column.
#[derive(Debug, Clone)]
pub struct Condition {
    /// The column's position.
    pub column: usize,
    /// The values that meet it.
    pub values: Values,
    /// Whether a missing value meets it.
    pub missing: bool,
}

/// A function of a row that a model weighs.
#[derive(Debug, Clone)]
pub enum Term {
    /// One where all the conditions hold, otherwise zero.
    Rule(Vec<Condition>),
    /// A column's value, held within bounds.
    Linear {
        /// The column's position.
        column: usize,
        /// The least and greatest value.
        bounds: (f64, f64),
        /// Stands in for a missing value.
        fill: f64,
    },
}

/// Whether any of `values` is missing. Minus infinity becomes the least number, since a range is
/// open below and would never hold it.
#[inline(always)]
fn screen(values: &mut [f64]) -> bool {
    // `fold` has no early exit, so it vectorises where `any` would not.
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        return false;
    }
    values.iter_mut().fold(false, |missing, value| {
        *value = if *value < f64::MIN { f64::MIN } else { *value };
        missing | value.is_nan()
    })
}

/// For each column read, whether it held a missing value.
pub type Gaps = Vec<bool>;

/// Terms, ready to be evaluated.
#[derive(Debug)]
pub struct Scorer {
    terms: Vec<Term>,
    n_columns: usize,
    isa: Isa,
}

/// Some consecutive rows, each column contiguous and padded to whole words.
struct Block<'a> {
    start: usize,
    rows: usize,
    columns: &'a [[f64; BLOCK]],
}

/// The rows to score. Their number is explicit because a model may read no column at all.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The columns that the terms refer to.
    pub columns: &'a [Column<'a>],
    /// The length of each.
    pub count: usize,
}

impl Scorer {
    /// Checks that `terms` refer to the first `n_columns` columns only.
    pub fn new(terms: Vec<Term>, n_columns: usize, isa: Isa) -> Result<Self> {
        let inside = terms.iter().all(|term| match term {
            Term::Rule(conditions) => conditions.iter().all(|test| test.column < n_columns),
            Term::Linear { column, .. } => *column < n_columns,
        });
        require(inside, "a term refers to a column that is not there")?;
        Ok(Self { terms, n_columns, isa })
    }

    /// The number of terms.
    pub fn n_terms(&self) -> usize {
        self.terms.len()
    }

    /// Writes `intercept + terms x weights` to `scores`; weights and scores are row-major.
    pub fn sum(
        &self,
        rows: Rows,
        intercept: &[f64],
        weights: &[f64],
        scores: &mut [f64],
    ) -> Result<Gaps> {
        let outputs = intercept.len();
        require(outputs > 0 && weights.len() == self.terms.len() * outputs, "wrong weights")?;
        require(scores.len() == rows.count * outputs, "wrong room for scores")?;
        let mut totals = vec![[0.0; BLOCK]; outputs];
        self.for_each_block(
            rows,
            #[inline(always)]
            |block| {
                totals.iter_mut().zip(intercept).for_each(|(totals, &start)| totals.fill(start));
                for (term, weights) in self.terms.iter().zip(weights.chunks_exact(outputs)) {
                    self.add(term, weights, block, &mut totals);
                }
                let scores = &mut scores[block.start * outputs..][..block.rows * outputs];
                if let [totals] = &totals[..] {
                    scores.copy_from_slice(&totals[..block.rows]);
                } else {
                    for (row, scores) in scores.chunks_exact_mut(outputs).enumerate() {
                        scores.iter_mut().zip(&totals).for_each(|(out, totals)| *out = totals[row]);
                    }
                }
            },
        )
    }

    /// Writes for each row the position of the first rule that it meets, or the number of rules.
    pub fn first(&self, rows: Rows, positions: &mut [i64]) -> Result<Gaps> {
        require(positions.len() == rows.count, "wrong room for positions")?;
        positions.fill(self.terms.len() as i64);
        self.for_each_block(
            rows,
            #[inline(always)]
            |block| {
                let mut undecided = [u64::MAX; BLOCK / WORD];
                for (position, term) in self.terms.iter().enumerate() {
                    let mut decided = self.covered(term, block);
                    bits::intersect(&mut decided, &undecided);
                    undecided.iter_mut().zip(decided).for_each(|(word, decided)| *word ^= decided);
                    bits::rows(&decided)
                        .for_each(|row| positions[block.start + row] = position as i64);
                }
            },
        )
    }

    /// Writes one bit set after another: the rows that each term covers (a linear term, all).
    pub fn cover(&self, rows: Rows, sets: &mut [u64]) -> Result<Gaps> {
        let words = bits::words_for(rows.count);
        require(sets.len() == words * self.terms.len(), "wrong room for bit sets")?;
        self.for_each_block(
            rows,
            #[inline(always)]
            |block| {
                let used = bits::words_for(block.rows);
                for (term, set) in self.terms.iter().zip(sets.chunks_exact_mut(words)) {
                    set[block.start / WORD..][..used]
                        .copy_from_slice(&self.covered(term, block)[..used]);
                }
            },
        )
    }

    #[inline(always)]
    fn add(&self, term: &Term, weights: &[f64], block: &Block, totals: &mut [[f64; BLOCK]]) {
        if let Term::Linear { column, bounds: (low, high), fill } = *term {
            for (totals, weight) in totals.iter_mut().zip(weights) {
                for (total, &value) in totals.iter_mut().zip(&block.columns[column]) {
                    let raised = if value < low { low } else { value };
                    let held = if raised > high { high } else { raised };
                    *total += weight * if value.is_nan() { fill } else { held };
                }
            }
        } else {
            let covered = self.covered(term, block);
            for (totals, &weight) in totals.iter_mut().zip(weights) {
                self.isa.add_where(&covered, weight, totals);
            }
        }
    }

    #[inline(always)]
    fn covered(&self, term: &Term, block: &Block) -> [u64; BLOCK / WORD] {
        let mut covered = [0; BLOCK / WORD];
        bits::fill(&mut covered, block.rows);
        let Term::Rule(conditions) = term else { return covered };
        for Condition { column, values, missing } in conditions {
            let column = &block.columns[*column];
            match values {
                Values::Between(low, high) => {
                    self.isa.keep_between(column, *low, *high, *missing, &mut covered);
                }
                Values::Categories(flags) => {
                    for (word, codes) in covered.iter_mut().zip(column.as_chunks::<WORD>().0) {
                        *word &= codes.iter().enumerate().fold(0, |kept, (bit, code)| {
                            let listed = flags.get((code + 1.0) as usize) == Some(&true);
                            kept | u64::from(if code.is_nan() { *missing } else { listed }) << bit
                        });
                    }
                }
            }
        }
        covered
    }

    #[inline(always)]
    fn for_each_block(&self, rows: Rows, mut visit: impl FnMut(&Block)) -> Result<Gaps> {
        require(rows.columns.len() == self.n_columns, "wrong number of columns")?;
        require(rows.columns.iter().all(|column| column.len() == rows.count), "ragged columns")?;
        let mut buffers = vec![[0.0; BLOCK]; self.n_columns];
        let mut gaps = vec![false; self.n_columns];
        self.isa.vectorize(
            #[inline(always)]
            || {
                for start in (0..rows.count).step_by(BLOCK) {
                    let count = BLOCK.min(rows.count - start);
                    for (slot, column) in rows.columns.iter().enumerate() {
                        let buffer = &mut buffers[slot][..count];
                        gather(column, start, slot, buffer);
                        gaps[slot] |= screen(buffer);
                    }
                    visit(&Block { start, rows: count, columns: &buffers });
                }
            },
        );
        Ok(gaps)
    }
}

/// Copies a column's rows from `start` on, and asks for some of the next block's.
///
/// Reading a row-major matrix by columns defeats the processor's own prefetching. Neighbouring
/// columns share cache lines, so they take turns, by `slot`, at asking for a row.
#[inline(always)]
fn gather(column: &Column, start: usize, slot: usize, buffer: &mut [f64]) {
    const TURNS: usize = 4;
    for row in (start + BLOCK + slot % TURNS..column.len().min(start + 2 * BLOCK)).step_by(TURNS) {
        prefetch(&column[row]);
    }
    column.slice(s![start..start + buffer.len()]).assign_to(buffer);
}
