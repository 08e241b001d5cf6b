//! An order of the rows that follows from their content, so that a shuffle changes no model.
//!
//! Rows are sorted by a hash that is blind to the columns' order and units, and so is as good as a
//! shuffle. Rows with equal hashes are sorted by their values.

use std::cmp::Ordering;

use crate::binning::{of_sort_key, sort_key};
use crate::workers::Workers;
use crate::{Column, Result, strided};

/// The rows that one thread takes at a time.
const STRIP: usize = 1 << 14;

/// What a column is hashed with.
#[derive(Clone, Copy)]
struct Profile {
    least: f64,
    greatest: f64,
    positive: u64,
    missing: u64,
}

impl Profile {
    const EMPTY: Self = Self { least: f64::MAX, greatest: f64::MIN, positive: 0, missing: 0 };

    /// Sort keys stand in for the values, since a minimum of integers vectorises.
    #[inline(always)]
    fn of(values: &[f64]) -> Self {
        let (top, bottom) = (sort_key(f64::MAX), sort_key(f64::MIN));
        let (mut least, mut greatest, mut positive, mut missing) = (top, bottom, 0, 0);
        for &value in values {
            let (key, is_finite) = (sort_key(value), value.is_finite());
            least = least.min(if is_finite { key } else { top });
            greatest = greatest.max(if is_finite { key } else { bottom });
            positive += u64::from(value > 0.0);
            missing += u64::from(value.is_nan());
        }
        let [least, greatest] = [least, greatest].map(of_sort_key);
        Self { least, greatest, positive, missing }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            positive: self.positive + other.positive,
            missing: self.missing + other.missing,
        }
    }

    fn varies(&self, rows: usize) -> bool {
        self.least < self.greatest || (1..rows as u64).contains(&self.missing)
    }

    /// The factor that frees values of their unit, and a salt that tells columns apart.
    fn scale_and_salt(&self) -> (f64, u64) {
        let scale = 1.0 / self.least.abs().max(self.greatest.abs()).max(f64::MIN_POSITIVE);
        (scale, mix(mix(self.positive << 32 | self.missing) ^ digits(self.least * scale)))
    }
}

/// The leading digits of a value, which a change of unit leaves alone.
#[inline(always)]
fn digits(value: f64) -> u64 {
    if value.is_nan() { 1 } else { u64::from((value as f32 + 0.0).to_bits()) }
}

/// The finaliser of SplitMix64.
#[inline(always)]
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The positions of the rows, sorted by their `columns` and then by the `tiebreaks`, such as the
/// target and the weights.
pub fn canonical(
    rows: usize,
    columns: &[Column],
    tiebreaks: &[Column],
    workers: Workers,
) -> Result<Vec<u32>> {
    let workers = workers.for_work(rows * columns.len());
    let strip = |start: usize| start..rows.min(start + STRIP);
    let parts = workers.map((0..rows).step_by(STRIP), |start| {
        let mut profiles = vec![Profile::EMPTY; columns.len()];
        workers.isa.vectorize(
            #[inline(always)]
            || {
                strided::for_each(
                    columns,
                    strip(start),
                    #[inline(always)]
                    |_, at, values| {
                        profiles[at] = profiles[at].merge(Profile::of(values));
                    },
                )
            },
        );
        profiles
    })?;
    let profile = |at: usize| parts.iter().fold(Profile::EMPTY, |all, part| all.merge(part[at]));
    let (varying, salts): (Vec<Column>, Vec<(f64, u64)>) = (0..columns.len())
        .map(|at| (columns[at], profile(at)))
        .filter(|(_, profile)| profile.varies(rows))
        .map(|(column, profile)| (column, profile.scale_and_salt()))
        .unzip();

    // The hash takes a key's high half, and the row its low half.
    let mut keys = vec![0_u64; rows];
    workers.map((0..).step_by(STRIP).zip(keys.chunks_mut(STRIP)), |(first, keys)| {
        workers.isa.vectorize(
            #[inline(always)]
            || {
                strided::for_each(
                    &varying,
                    strip(first),
                    #[inline(always)]
                    |start, at, values| {
                        let (scale, salt) = salts[at];
                        for (key, value) in keys[start - first..].iter_mut().zip(values) {
                            *key = key.wrapping_add(mix(digits(value * scale) ^ salt));
                        }
                    },
                )
            },
        );
        (first as u64..).zip(keys).for_each(|(row, key)| *key = *key >> 32 << 32 | row);
    })?;
    // Two halves sort side by side.
    let middle = if rows > STRIP { rows / 2 } else { 0 };
    if middle > 0 {
        keys.select_nth_unstable(middle);
    }
    let (lower, upper) = keys.split_at_mut(middle);
    workers.map([lower, upper], |keys| keys.sort_unstable())?;

    let by_values = |first: &u64, second: &u64| {
        let (first, second) = (*first as u32 as usize, *second as u32 as usize);
        let compare = |column: &Column| match (column[first], column[second]) {
            (a, b) if a.is_nan() || b.is_nan() => a.is_nan().cmp(&b.is_nan()),
            (a, b) => a.total_cmp(&b),
        };
        let columns = varying.iter().map(compare);
        let mut orderings = tiebreaks.iter().map(compare).chain(columns);
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    };
    keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).for_each(|tied| tied.sort_unstable_by(by_values));
    Ok(keys.into_iter().map(|key| key as u32).collect())
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// The order by all columns but the last, which breaks ties.
    fn order_of(table: &Array2<f64>) -> Vec<usize> {
        let columns: Vec<Column> = table.columns().into_iter().collect();
        let (inputs, target) = columns.split_at(columns.len() - 1);
        let order = canonical(table.nrows(), inputs, target, Workers::uninterrupted(1)).unwrap();
        order.into_iter().map(|row| row as usize).collect()
    }

    fn table(random: &mut impl Rng, values: i32) -> Array2<f64> {
        Array2::from_shape_fn((3000, 4), |_| f64::from(random.random_range(0..values)) / 8.0)
    }

    #[test]
    fn shuffled_rows_come_out_the_same() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for values in [2, 5, 1000] {
            let table = table(&mut random, values);
            let mut rows: Vec<usize> = (0..table.nrows()).collect();
            rows.shuffle(&mut random);
            let shuffled = table.select(Axis(0), &rows);
            let sorted = |table: &Array2<f64>| table.select(Axis(0), &order_of(table));
            assert_eq!(sorted(&table), sorted(&shuffled));
        }
    }

    #[test]
    fn the_order_and_units_of_columns_change_nothing() {
        let table = table(&mut Xoshiro256PlusPlus::seed_from_u64(1), 1000);
        let mut changed = table.select(Axis(1), &[2, 0, 1, 3]);
        changed.column_mut(0).mapv_inplace(|value| value * 1e-7);
        assert_eq!(order_of(&table), order_of(&changed));
    }
}
