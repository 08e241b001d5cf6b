//! Reads columns of any stride a block of rows at a time, so that a row-major matrix passes through
//! the cache once.

use std::ops::Range;

use ndarray::Axis;

use crate::Column;
use crate::simd::prefetch;

/// Rows in a block: a block of a row-major matrix of a few dozen columns stays in the first cache.
pub const BLOCK: usize = 128;

/// Copies a column's rows from `start` on, and asks for some of the next block's.
///
/// Reading a row-major matrix by columns defeats the processor's own prefetching. Neighbouring
/// columns share cache lines, so they take turns, by `slot`, at asking for a row.
#[inline(always)]
pub fn gather<T: Copy + Into<f64>>(
    column: &Column<T>,
    start: usize,
    slot: usize,
    buffer: &mut [f64],
) {
    const TURNS: usize = 4;
    if let Some(values) = column.as_slice() {
        return buffer.iter_mut().zip(&values[start..]).for_each(|(to, &from)| *to = from.into());
    }
    for row in (start + BLOCK + slot % TURNS..column.len().min(start + 2 * BLOCK)).step_by(TURNS) {
        prefetch(&column[row]);
    }
    let rows = column.slice_axis(Axis(0), (start..start + buffer.len()).into());
    ndarray::azip!((to in buffer, &from in rows) *to = from.into());
}

/// Visits each block of some `rows` of each column, with the block's start and the column's position.
#[inline(always)]
pub fn for_each(
    columns: &[Column],
    rows: Range<usize>,
    mut visit: impl FnMut(usize, usize, &[f64]),
) {
    let mut buffer = [0.0; BLOCK];
    for start in rows.clone().step_by(BLOCK) {
        let buffer = &mut buffer[..BLOCK.min(rows.end - start)];
        for (slot, column) in columns.iter().enumerate() {
            gather(column, start, slot, buffer);
            visit(start, slot, buffer);
        }
    }
}

/// Each column's values, contiguous.
pub fn to_vecs(columns: &[Column]) -> Vec<Vec<f64>> {
    let rows = columns.first().map_or(0, Column::len);
    let mut copies: Vec<Vec<f64>> = columns.iter().map(|_| Vec::with_capacity(rows)).collect();
    for_each(columns, 0..rows, |_, at, values| copies[at].extend_from_slice(values));
    copies
}
