//! The distinct values that reasons name, with numbers shortened.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::error::require;
use crate::simd::Isa;
use crate::{Column, Result};

/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = {
    let (mut powers, mut at) = ([1.0; 23], 1);
    while at < powers.len() {
        powers[at] = 10.0 * powers[at - 1];
        at += 1;
    }
    powers
};
/// The rows that are sorted by subject at a time, so that each column is read in order.
const STRIP: usize = 1 << 14;

/// A subject's values, and how they are shortened.
pub struct Subject<'a> {
    /// One for each row.
    pub values: Column<'a>,
    /// The significant digits to which decimals are rounded, if they are.
    pub digits: Option<i32>,
    /// The cuts that rounding must not take a value across.
    pub cuts: Vec<f64>,
    /// The values that rounding must neither make nor change.
    pub sentinels: Vec<f64>,
}

impl Subject<'_> {
    /// A value with as few more digits as it takes not to mislead. Its whole part is never rounded.
    #[inline(always)]
    fn shortened(&self, value: f64) -> f64 {
        let Some(digits) = self.digits.filter(|_| value.is_normal()) else { return value };
        // The power of two tells the power of ten, or one less.
        let exponent = ((((value.to_bits() >> 52) & 0x7ff) as i32 - 1023) * 1233) >> 12;
        let mut decimals = (digits - 1 - exponent).max(0) as usize;
        let scaled = value.abs() * POWERS.get(decimals).unwrap_or(&0.0);
        decimals -= usize::from((decimals > 0) & (scaled >= POWERS[digits as usize]));
        for by in &POWERS[decimals.min(POWERS.len())..] {
            let short = (value * by).round_ties_even() / by;
            let mut misleads = false;
            for &cut in &self.cuts {
                misleads |= (short > cut) != (value > cut);
            }
            for &sentinel in &self.sentinels {
                misleads |= (short == sentinel) != (value == sentinel);
            }
            if !misleads {
                return short;
            }
        }
        value
    }
}

/// Hashes the bits of one number. The standard hasher would take most of the time.
#[derive(Default)]
struct BitsHasher(u64);

impl Hasher for BitsHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are all u64")
    }

    fn write_u64(&mut self, bits: u64) {
        let product = u128::from(bits) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product >> 64) as u64 ^ product as u64;
    }
}

/// Each subject's distinct values among the rows that name it. `chosen` has a run of rows for each
/// rank, and holds a subject's position or a negative number. Each position is replaced by that of
/// the row's value among all the subjects' distinct values, one subject after another.
pub fn distinct_values(
    subjects: &[Subject],
    rows: usize,
    chosen: &mut [i32],
) -> Result<Vec<Vec<f64>>> {
    require(subjects.iter().all(|own| own.values.len() == rows), "ragged columns")?;
    require(chosen.iter().all(|&at| at < subjects.len() as i32), "no such subject")?;
    let mut distinct = vec![Vec::new(); subjects.len()];
    let mut places =
        vec![HashMap::<u64, i32, BuildHasherDefault<BitsHasher>>::default(); subjects.len()];
    let mut named: Vec<Vec<(usize, usize)>> = vec![Vec::new(); subjects.len()];
    let mut values = Vec::new();
    let mut own_places = vec![0; chosen.len()];
    for start in (0..rows).step_by(STRIP) {
        for first in (0..chosen.len()).step_by(rows) {
            for row in start..rows.min(start + STRIP) {
                if let Ok(at) = usize::try_from(chosen[first + row]) {
                    named[at].push((first + row, row));
                }
            }
        }
        for (at, subject) in subjects.iter().enumerate() {
            values.clear();
            values.extend(named[at].iter().map(|&(_, row)| subject.values[row]));
            Isa::best().vectorize(
                #[inline(always)]
                || {
                    for value in &mut values {
                        *value = subject.shortened(*value) + 0.0;
                    }
                },
            );
            for ((cell, _), &value) in named[at].drain(..).zip(&values) {
                let key = if value.is_nan() { f64::NAN } else { value }.to_bits();
                own_places[cell] = *places[at].entry(key).or_insert_with(|| {
                    distinct[at].push(value);
                    distinct[at].len() as i32 - 1
                });
            }
        }
    }
    let before =
        |total: &mut i32, own: &Vec<f64>| Some(std::mem::replace(total, *total + own.len() as i32));
    let firsts: Vec<i32> = distinct.iter().scan(0, before).collect();
    for (cell, place) in chosen.iter_mut().zip(own_places).filter(|(cell, _)| **cell >= 0) {
        *cell = firsts[*cell as usize] + place;
    }
    Ok(distinct)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_agrees_with_the_formatter() {
        let values = ndarray::arr1(&[0.0]);
        let subject =
            Subject { values: values.view(), digits: Some(4), cuts: vec![], sentinels: vec![] };
        for step in 0..3000 {
            let value = -1e-12 * 1.0115_f64.powi(step);
            assert_eq!(subject.shortened(value), format!("{value:.3e}").parse::<f64>().unwrap());
        }
    }
}
