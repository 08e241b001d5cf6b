//! The kernels in plain Rust, which the compiler turns into SSE2 or NEON.

use super::{LANES, total};
use crate::bits::{WORD, ones};

/// For each four bits, the four masks that keep or clear a double.
static NIBBLE_MASKS: [[u64; 4]; 16] = {
    let mut masks = [[0; 4]; 16];
    let mut index = 0;
    while index < 64 {
        if (index / 4) >> (index % 4) & 1 == 1 {
            masks[index / 4][index % 4] = u64::MAX;
        }
        index += 1;
    }
    masks
};

/// The masks for the four doubles of one `part` of a word.
#[inline(always)]
pub fn masks(word: u64, part: usize) -> [u64; 4] {
    NIBBLE_MASKS[(word >> (4 * part) & 15) as usize]
}

#[inline(always)]
fn add_masked(totals: &mut [f64; 4], values: [f64; 4], masks: [u64; 4]) {
    *totals = std::array::from_fn(|lane| {
        totals[lane] + f64::from_bits(values[lane].to_bits() & masks[lane])
    });
}

#[inline(always)]
pub fn vectorize<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

pub fn dot(first: &[[f64; LANES]], second: &[[f64; LANES]]) -> f64 {
    let mut lanes = [0.0; LANES];
    for (first, second) in first.iter().zip(second) {
        for lane in 0..LANES {
            lanes[lane] += first[lane] * second[lane];
        }
    }
    total(lanes)
}

pub fn sum_where(bits: &[u64], values: &[[f64; WORD]]) -> f64 {
    let mut lanes = [[0.0; 4]; LANES / 4];
    for (&word, values) in bits.iter().zip(values) {
        for (part, &values) in values.as_chunks::<4>().0.iter().enumerate() {
            add_masked(&mut lanes[part % (LANES / 4)], values, masks(word, part));
        }
    }
    total(bytemuck::cast(lanes))
}

/// The same bits as `sum_where`, in a time that follows the rows in the set.
pub fn sum_where_few(bits: &[u64], values: &[[f64; WORD]]) -> f64 {
    let mut lanes = [0.0; LANES];
    for (&word, values) in bits.iter().zip(values) {
        ones(word).for_each(|row| lanes[row % LANES] += values[row % WORD]);
    }
    total(lanes)
}

pub fn add_where(bits: &[u64], amount: f64, totals: &mut [[f64; WORD]]) {
    for (&word, totals) in bits.iter().zip(totals) {
        for (part, totals) in totals.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            add_masked(totals, [amount; 4], masks(word, part));
        }
    }
}

pub fn keep_between(values: &[[f64; WORD]], low: f64, high: f64, missing: bool, bits: &mut [u64]) {
    for (word, values) in bits.iter_mut().zip(values) {
        *word &= values.iter().enumerate().fold(0, |kept, (bit, &value)| {
            kept | u64::from((low < value) & (value <= high) | (missing & value.is_nan())) << bit
        });
    }
}
