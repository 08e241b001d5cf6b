//! Training rows as bit inputs, and the distinct patterns that a network sees in them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::criterion::Penalty;
use crate::bits::{self, WORD};

/// What an input tests.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Test {
    /// Being in a set of bins: one of its column's alternatives, such as a category or missing.
    Among(u64),
    /// Being above a bin.
    Above {
        /// The last bin that fails.
        bin: usize,
        /// Whether a missing value passes.
        missing: bool,
    },
}

impl Test {
    /// Whether it is one of its column's alternatives, rather than a cut.
    pub fn is_level(self) -> bool {
        matches!(self, Self::Among(_))
    }

    /// Whether the rows of a bin pass.
    pub fn passes(self, bin: usize) -> bool {
        match self {
            Self::Among(set) => bin < WORD && set >> bin & 1 == 1,
            Self::Above { bin: last, missing } => bin > last || (bin == 0 && missing),
        }
    }
}

/// One bit of the code.
#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    /// The caller's number for it, which survives pruning.
    pub id: usize,
    /// The column that it reads.
    pub column: usize,
    /// What it asks of that column.
    pub test: Test,
    /// The penalty on choosing that test.
    pub penalty: Penalty,
    /// The rows at which it is on.
    pub rows: Arc<[u64]>,
}

impl Input {
    /// A bit that the caller coded: a cut, or else one of its column's alternatives.
    pub fn given(id: usize, column: usize, is_cut: bool, rows: Arc<[u64]>) -> Self {
        let test = if is_cut { Test::Above { bin: 0, missing: false } } else { Test::Among(0) };
        Self { id, column, test, penalty: Penalty::default(), rows }
    }

    /// Statements of one slot print as one condition: a column's set, lower bound or upper bound.
    pub fn slot(&self, on: bool) -> usize {
        3 * self.column + if self.test.is_level() { 0 } else { 2 - usize::from(on) }
    }
}

/// The classes and weights of the training rows.
#[derive(Debug, Clone, Copy)]
pub struct Targets<'a> {
    /// Each row's class, below `n_classes`.
    pub labels: &'a [usize],
    /// Each row's weight. Penalties are set as if one row weighed 1.
    pub weights: &'a [f64],
    /// How many classes there are.
    pub n_classes: usize,
}

impl Targets<'_> {
    /// For each of `n_cells`, the weight of each class, given each row's cell if it has one.
    pub fn counts(
        &self,
        cells: impl Iterator<Item = Option<usize>>,
        n_cells: usize,
    ) -> Vec<Vec<f64>> {
        let mut counts = vec![vec![0.0; self.n_classes]; n_cells];
        for (cell, (&label, weight)) in cells.zip(self.labels.iter().zip(self.weights)) {
            if let Some(cell) = cell {
                counts[cell][label] += weight;
            }
        }
        counts
    }

    /// Each class's share of the weight.
    pub fn shares(&self) -> Vec<f64> {
        let total: f64 = self.weights.iter().sum();
        self.counts(std::iter::repeat(Some(0)), 1)[0].iter().map(|count| count / total).collect()
    }
}

/// The distinct combinations of some inputs, with the weight of each class at each.
///
/// Vectors of weights are padded with zeros to whole words, as the vector kernels need.
#[derive(Debug, Clone)]
pub struct Patterns {
    /// How many there are.
    pub count: usize,
    /// For each input, the patterns at which it is on.
    pub bits: Vec<Vec<u64>>,
    /// For each class, its weight at each pattern.
    pub class_weights: Vec<Vec<f64>>,
    /// The weight of each pattern.
    pub weights: Vec<f64>,
    /// The number of rows at each pattern.
    pub rows: Vec<f64>,
    /// The sum of `weights`.
    pub total: f64,
    /// Each row's pattern.
    pub of_row: Vec<usize>,
}

impl Patterns {
    /// Merges the rows that `inputs` cannot tell apart. Past 64 inputs few rows would merge, so
    /// each is kept as its own pattern.
    pub fn new(inputs: &[Input], targets: Targets) -> Self {
        let n_rows = targets.labels.len();
        let (count, bits, of_row) = if inputs.len() > WORD {
            let bits = inputs.iter().map(|input| input.rows.to_vec()).collect();
            (n_rows, bits, (0..n_rows).collect())
        } else {
            let (keys, of_row) = distinct_keys(inputs, n_rows);
            let column = |at| bits::pack(keys.iter().map(|key| key >> at & 1 == 1));
            (keys.len(), (0..inputs.len()).map(column).collect(), of_row)
        };
        let mut weights = vec![0.0; count.next_multiple_of(WORD)];
        let mut rows = weights.clone();
        let mut class_weights = vec![weights.clone(); targets.n_classes];
        for ((&pattern, &label), weight) in of_row.iter().zip(targets.labels).zip(targets.weights) {
            class_weights[label][pattern] += weight;
            weights[pattern] += weight;
            rows[pattern] += 1.0;
        }
        Self { count, bits, class_weights, total: weights.iter().sum(), weights, rows, of_row }
    }

    /// The length of the vectors of weights.
    pub fn padded(&self) -> usize {
        self.weights.len()
    }

    /// The weight of the rows whose class is not their pattern's label.
    pub fn errors(&self, labels: &[usize]) -> f64 {
        let wrong =
            |(at, &label): (usize, &usize)| self.weights[at] - self.class_weights[label][at];
        labels.iter().enumerate().map(wrong).sum()
    }
}

/// The distinct rows as words, sorted so that row order is forgotten, and each row's position.
fn distinct_keys(inputs: &[Input], n_rows: usize) -> (Vec<u64>, Vec<usize>) {
    let mut first_seen = FxHashMap::with_capacity_and_hasher(WORD, Default::default());
    let mut of_row = Vec::with_capacity(n_rows);
    for word in 0..bits::words_for(n_rows) {
        let mut block = [0; WORD];
        block.iter_mut().zip(inputs).for_each(|(bits, input)| *bits = input.rows[word]);
        transpose(&mut block);
        for &key in block.iter().take(n_rows - word * WORD) {
            let next = first_seen.len();
            of_row.push(*first_seen.entry(key).or_insert(next));
        }
    }
    let mut keys: Vec<(u64, usize)> = first_seen.into_iter().collect();
    keys.sort_unstable();
    let mut rank = vec![0; keys.len()];
    keys.iter().enumerate().for_each(|(at, &(_, seen))| rank[seen] = at);
    of_row.iter_mut().for_each(|pattern| *pattern = rank[*pattern]);
    (keys.into_iter().map(|(key, _)| key).collect(), of_row)
}

/// Transposes a square of bits by swapping ever smaller off-diagonal blocks.
fn transpose(block: &mut [u64; WORD]) {
    for size in [32, 16, 8, 4, 2, 1] {
        let low_halves = u64::MAX / ((1 << size) + 1);
        for pair in block.chunks_exact_mut(2 * size) {
            let (upper, lower) = pair.split_at_mut(size);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> size ^ *lower) & low_halves;
                *upper ^= differing << size;
                *lower ^= differing;
            }
        }
    }
}
