//! Sets of rows, one bit a row: row `i` is bit `i % 64` of word `i / 64`.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// Rows in a word.
pub const WORD: usize = 64;

/// The words that hold `rows` bits.
pub fn words_for(rows: usize) -> usize {
    rows.div_ceil(WORD)
}

/// The set of all `rows` rows. Bits past the last row are clear, here as in every set.
pub fn all(rows: usize) -> Vec<u64> {
    let mut bits = vec![0; words_for(rows)];
    fill(&mut bits, rows);
    bits
}

/// Makes `bits` the set of the first `rows` rows.
pub fn fill(bits: &mut [u64], rows: usize) {
    for (index, word) in bits.iter_mut().enumerate() {
        let inside = rows.saturating_sub(index * WORD);
        *word = if inside >= WORD { u64::MAX } else { (1 << inside) - 1 };
    }
}

/// The set of the positions at which `flags` is true.
pub fn pack(flags: impl ExactSizeIterator<Item = bool>) -> Vec<u64> {
    let mut bits = vec![0; words_for(flags.len())];
    for (row, flag) in flags.enumerate() {
        bits[row / WORD] |= u64::from(flag) << (row % WORD);
    }
    bits
}

/// Whether `row` is in the set.
pub fn contains(bits: &[u64], row: usize) -> bool {
    bits[row / WORD] >> (row % WORD) & 1 == 1
}

/// Removes from `bits` the rows that are not in `other`.
#[inline(always)]
pub fn intersect(bits: &mut [u64], other: &[u64]) {
    bits.iter_mut().zip(other).for_each(|(word, other)| *word &= other);
}

/// The members of `set` that are not in `other`.
pub fn without(set: &[u64], other: &[u64]) -> Vec<u64> {
    set.iter().zip(other).map(|(word, other)| word & !other).collect()
}

/// The members of both sets.
pub fn both(set: &[u64], other: &[u64]) -> Vec<u64> {
    set.iter().zip(other).map(|(word, other)| word & other).collect()
}

/// A hash that stands for the set.
pub fn hash(set: &[u64]) -> u64 {
    FxBuildHasher.hash_one(bytemuck::cast_slice::<u64, u8>(set))
}

/// Whether a set has no members.
pub fn is_empty(set: &[u64]) -> bool {
    set.iter().all(|&word| word == 0)
}

/// Whether every member of `set` is in `other`.
pub fn is_subset(set: &[u64], other: &[u64]) -> bool {
    set.iter().zip(other).all(|(word, other)| word & !other == 0)
}

/// The positions of the set bits of one word, lowest first.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

/// The rows of the set, in order.
#[inline(always)]
pub fn rows(bits: &[u64]) -> impl Iterator<Item = usize> {
    bits.iter().enumerate().flat_map(|(index, &word)| ones(word).map(move |bit| index * WORD + bit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_and_listing_are_inverse() {
        for size in [0, 1, 63, 64, 65, 200] {
            let bits = pack((0..size).map(|row| row % 3 == 0));
            assert!(rows(&bits).eq((0..size).step_by(3)));
            assert!((0..size).all(|row| contains(&bits, row) == (row % 3 == 0)));
            assert!(rows(&all(size)).eq(0..size));
        }
    }
}
