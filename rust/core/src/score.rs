//! Evaluates rules and linear terms on a table, a cache-sized block of rows at a time.

pub mod reasons;

use std::borrow::Cow;

use ndarray::Axis;

use crate::bits::{self, WORD};
use crate::decimal::single_cut;
use crate::error::require;
use crate::simd::Isa;
use crate::strided::{BLOCK, gather};
use crate::term::{Clip, Condition, Factor, Operator, Term, Values};
use crate::workers::Workers;
use crate::{Column, Result};

/// A column to score. Single precision counts as it prints: the cuts move, not the values.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// Double precision.
    Double(Column<'a>),
    /// Single precision.
    Single(Column<'a, f32>),
    /// Worked out from two columns of double precision, a block at a time.
    Derived(Operator, [Column<'a>; 2]),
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
    /// Their columns are positions in `columns`.
    terms: Vec<Term>,
    /// The table's position of each column that they read, in order.
    pub columns: Vec<usize>,
    isa: Isa,
}

/// Some consecutive rows, each column contiguous and padded to whole words.
struct Block<'a> {
    start: usize,
    rows: usize,
    columns: &'a [[f64; BLOCK]],
    terms: &'a [Term],
}

/// The rows to score. Their number is explicit because a model may read no column at all.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Those that [`Scorer::columns`] lists.
    pub columns: &'a [Input<'a>],
    /// The length of each.
    pub count: usize,
}

/// The rows that one thread takes at a time.
const STRIP: usize = 1 << 15;

/// A term on a whole table.
pub struct Evaluated {
    /// The rows that meet its conditions.
    pub rows: Vec<u64>,
    /// Those of them that lie within its bounds, and its value in each row. A rule has neither.
    pub inside: Vec<u64>,
    /// See `inside`.
    pub values: Vec<f64>,
}

/// The rows of a whole table that each term covers; a linear term covers all.
pub fn cover(
    terms: &[Term],
    table: &[Column],
    count: usize,
    workers: Workers,
) -> Result<Vec<Vec<u64>>> {
    let rules: Vec<Term> =
        terms.iter().map(|term| Term::rule(term.conditions().cloned())).collect();
    Ok(evaluate(&rules, table, count, workers)?.into_iter().map(|own| own.rows).collect())
}

/// Evaluates terms in one pass over a table, which a row-major matrix repays.
pub fn evaluate(
    terms: &[Term],
    table: &[Column],
    count: usize,
    workers: Workers,
) -> Result<Vec<Evaluated>> {
    require(table.iter().all(|column| column.len() == count), "ragged columns")?;
    let (scorer, words) = (Scorer::new(terms.to_vec(), workers.isa), bits::words_for(count));
    let blank = |term: &Term| {
        let own = if term.is_rule() { 0 } else { words };
        Evaluated { rows: vec![0; words], inside: vec![0; own], values: vec![0.0; own * WORD] }
    };
    let mut evaluated: Vec<Evaluated> = terms.iter().map(blank).collect();
    let mut strips: Vec<Vec<_>> = (0..count).step_by(STRIP).map(|_| Vec::new()).collect();
    for Evaluated { rows, inside, values } in &mut evaluated {
        let mut numeric = inside.chunks_mut(STRIP / WORD).zip(values.chunks_mut(STRIP));
        for (strip, rows) in strips.iter_mut().zip(rows.chunks_mut(STRIP / WORD)) {
            strip.push((rows, numeric.next()));
        }
    }
    let done = workers.map((0..).step_by(STRIP).zip(strips), |(start, mut strip)| {
        let rows = start..count.min(start + STRIP);
        let read = scorer.columns.iter().filter_map(|&at| table.get(at));
        let columns: Vec<Input> =
            read.map(|it| Input::Double(it.slice_axis(Axis(0), rows.clone().into()))).collect();
        scorer.for_each_block(
            Rows { columns: &columns, count: rows.len() },
            #[inline(always)]
            |block| {
                let (first, used) = (block.start / WORD, bits::words_for(block.rows));
                for (term, (rows, numeric)) in block.terms.iter().zip(&mut strip) {
                    let mut covered = scorer.covered(term, block);
                    rows[first..][..used].copy_from_slice(&covered[..used]);
                    let Some((inside, values)) = numeric else { continue };
                    for (column, Clip { bounds: (low, high), .. }) in term.clips() {
                        let own = &block.columns[column];
                        scorer.isa.keep_between(own, low.next_down(), high, false, &mut covered);
                    }
                    inside[first..][..used].copy_from_slice(&covered[..used]);
                    let mut own = [[0.0; BLOCK]];
                    scorer.add(term, &[1.0], block, &mut own);
                    values[block.start..][..block.rows].copy_from_slice(&own[0][..block.rows]);
                }
            },
        )
    })?;
    done.into_iter().try_for_each(|gaps| gaps.map(drop))?;
    Ok(evaluated)
}

impl Scorer {
    /// Prepares terms.
    pub fn new(mut terms: Vec<Term>, isa: Isa) -> Self {
        let mut read: Vec<&mut usize> =
            terms.iter_mut().flat_map(|term| &mut term.factors).map(Factor::column_mut).collect();
        let mut columns: Vec<usize> = read.iter().map(|column| **column).collect();
        columns.sort_unstable();
        columns.dedup();
        read.iter_mut().for_each(|at| **at = columns.partition_point(|column| column < at));
        Self { terms, columns, isa }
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
                for (term, weights) in block.terms.iter().zip(weights.chunks_exact(outputs)) {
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
                for (position, term) in block.terms.iter().enumerate() {
                    let mut decided = self.covered(term, block);
                    bits::intersect(&mut decided, &undecided);
                    undecided.iter_mut().zip(decided).for_each(|(word, decided)| *word ^= decided);
                    bits::rows(&decided)
                        .for_each(|row| positions[block.start + row] = position as i64);
                }
            },
        )
    }

    /// Writes one term's values after another.
    pub fn values(&self, rows: Rows, values: &mut [f64]) -> Result<Gaps> {
        require(values.len() == rows.count * self.terms.len(), "wrong room for values")?;
        self.for_each_block(
            rows,
            #[inline(always)]
            |block| {
                for (term, values) in block.terms.iter().zip(values.chunks_exact_mut(rows.count)) {
                    let mut own = [[0.0; BLOCK]];
                    self.add(term, &[1.0], block, &mut own);
                    values[block.start..][..block.rows].copy_from_slice(&own[0][..block.rows]);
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
                for (term, set) in block.terms.iter().zip(sets.chunks_exact_mut(words)) {
                    set[block.start / WORD..][..used]
                        .copy_from_slice(&self.covered(term, block)[..used]);
                }
            },
        )
    }

    #[inline(always)]
    fn add(&self, term: &Term, weights: &[f64], block: &Block, totals: &mut [[f64; BLOCK]]) {
        if let [Factor::Clipped(column, clip)] = term.factors[..] {
            let mut values = block.columns[column];
            clip.apply(&mut values);
            for (totals, weight) in totals.iter_mut().zip(weights) {
                totals.iter_mut().zip(&values).for_each(|(total, value)| *total += weight * value);
            }
        } else if term.is_rule() {
            let covered = self.covered(term, block);
            for (totals, &weight) in totals.iter_mut().zip(weights) {
                self.isa.add_where(&covered, weight, totals);
            }
        } else {
            let mut products = [0.0; BLOCK];
            self.isa.add_where(&self.covered(term, block), 1.0, &mut products);
            for (column, clip) in term.clips() {
                let (mut values, origin) = (block.columns[column], term.origin(clip));
                clip.apply(&mut values);
                products.iter_mut().zip(values).for_each(|(own, value)| *own *= value - origin);
            }
            for (totals, &weight) in totals.iter_mut().zip(weights) {
                self.isa.add_scaled(weight, &products, totals);
            }
        }
    }

    #[inline(always)]
    fn covered(&self, term: &Term, block: &Block) -> [u64; BLOCK / WORD] {
        let mut covered = [0; BLOCK / WORD];
        bits::fill(&mut covered, block.rows);
        for Condition { column, values, missing } in term.conditions() {
            let column = &block.columns[*column];
            match values {
                Values::Between(low, high) => {
                    self.isa.keep_between(column, *low, *high, *missing, &mut covered);
                }
                Values::Categories(flags) if flags.len() < WORD - 1 => {
                    let signs = listed_as_negative(column, flags, *missing);
                    self.isa.keep_between(&signs, f64::MIN, 0.0, false, &mut covered);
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
        let length = |input: &Input| match input {
            Input::Double(column) => column.len(),
            Input::Single(column) => column.len(),
            Input::Derived(_, [first, second]) => first.len().min(second.len()),
        };
        require(rows.columns.len() == self.columns.len(), "wrong number of columns")?;
        require(rows.columns.iter().all(|input| length(input) == rows.count), "ragged columns")?;
        let terms = self.terms_for(rows.columns);
        let mut buffers = vec![[0.0; BLOCK]; self.columns.len()];
        let mut gaps = vec![false; self.columns.len()];
        self.isa.vectorize(
            #[inline(always)]
            || {
                for start in (0..rows.count).step_by(BLOCK) {
                    let count = BLOCK.min(rows.count - start);
                    for (slot, column) in rows.columns.iter().enumerate() {
                        let buffer = &mut buffers[slot][..count];
                        match column {
                            Input::Double(column) => gather(column, start, slot, buffer),
                            Input::Single(column) => gather(column, start, slot, buffer),
                            Input::Derived(operator, [first, second]) => {
                                let mut others = [0.0; BLOCK];
                                gather(first, start, slot, buffer);
                                gather(second, start, slot, &mut others[..count]);
                                for (value, other) in buffer.iter_mut().zip(others) {
                                    *value = operator.apply(*value, other);
                                }
                            }
                        }
                        gaps[slot] |= screen(buffer);
                    }
                    visit(&Block { start, rows: count, columns: &buffers, terms: &terms });
                }
            },
        );
        Ok(gaps)
    }

    /// The terms, with their cuts moved on columns of single precision.
    fn terms_for(&self, columns: &[Input]) -> Cow<'_, [Term]> {
        let mut terms = Cow::from(&self.terms);
        if columns.iter().any(|input| matches!(input, Input::Single(_))) {
            for factor in terms.to_mut().iter_mut().flat_map(|term| &mut term.factors) {
                if let Factor::Condition(Condition {
                    column,
                    values: Values::Between(low, high),
                    ..
                }) = factor
                    && matches!(columns[*column], Input::Single(_))
                {
                    (*low, *high) = (single_cut(*low), single_cut(*high));
                }
            }
        }
        terms
    }
}

/// -1 for each code that is listed, otherwise 1. Few flags fit in a word, and shifts vectorise.
#[inline(always)]
fn listed_as_negative(codes: &[f64; BLOCK], flags: &[bool], missing: bool) -> [f64; BLOCK] {
    // Adding this leaves a small whole number in the low bits.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    let set = flags.iter().rfold(0, |set, &flag| set << 1 | u64::from(flag));
    let (set, mut signs) = (set | u64::from(missing) << 63, [0.0; BLOCK]);
    for (sign, &code) in signs.iter_mut().zip(codes) {
        let code = if code > 61.0 { 61.0 } else { code };
        let bit = (if code.is_nan() { 62.0 } else { code } + (WHOLE + 1.0)).to_bits() & 63;
        *sign = f64::from_bits(1_f64.to_bits() | set >> bit << 63);
    }
    signs
}
