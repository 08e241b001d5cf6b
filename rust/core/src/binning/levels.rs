//! Bins for categories. A set of bins is one word, so many levels must share them.

use super::OTHERS;
use crate::tuning::quantities::{FEW_LEVELS, LEVEL_ROWS};

/// The bins of a word that are left for levels, after the missing values' and `OTHERS`.
pub const OWN_BINS: usize = 62;

/// Each of `count` levels' bin. If they are too many, `effects` gives each one's mean residual
/// and what that gains: the strongest keep a bin each, and the rest share by their mean.
pub fn assign(codes: &[f64], count: usize, effects: impl FnOnce() -> Vec<(f64, f64)>) -> Vec<u8> {
    let mut rows = vec![0; count];
    codes.iter().filter(|code| **code >= 0.0).for_each(|&code| rows[code as usize] += 1);
    let is_many = rows.iter().filter(|&&rows| rows > 0).count() > FEW_LEVELS;
    let least = if is_many { LEVEL_ROWS } else { 1 };
    let mut own: Vec<usize> = (0..count).filter(|&code| rows[code] >= least).collect();
    let mut bins = vec![OTHERS; count];
    if own.len() > OWN_BINS {
        let effects = effects();
        own.sort_by(|&a, &b| effects[b].1.total_cmp(&effects[a].1));
        let mut sharing = own.split_off(OWN_BINS / 2);
        sharing.sort_by(|&a, &b| effects[a].0.total_cmp(&effects[b].0));
        for (rank, &code) in sharing.iter().enumerate() {
            bins[code] = OTHERS + 1 + (own.len() + rank * (OWN_BINS / 2) / sharing.len()) as u8;
        }
    }
    own.iter().zip(OTHERS + 1..).for_each(|(&code, bin)| bins[code] = bin);
    bins
}
