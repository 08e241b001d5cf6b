//! The kernels on 256-bit registers.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, total};
use crate::bits::WORD;

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
pub fn vectorize<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

/// `values` where the four bits of one `part` of a word are set, and otherwise zero.
#[inline]
#[target_feature(enable = "avx2")]
fn masked(word: u64, part: usize, values: __m256d) -> __m256d {
    // A blend reads each lane's sign, and a shift puts the lane's own bit there.
    let last = _mm256_sllv_epi64(_mm256_set1_epi64x(word as i64), _mm256_setr_epi64x(3, 2, 1, 0));
    let signs = _mm256_sllv_epi64(last, _mm256_set1_epi64x(60 - 4 * part as i64));
    _mm256_blendv_pd(_mm256_setzero_pd(), values, cast(signs))
}

#[target_feature(enable = "avx2")]
pub fn dot(first: &[[f64; LANES]], second: &[[f64; LANES]]) -> f64 {
    let mut lanes = [_mm256_setzero_pd(); LANES / 4];
    for (first, second) in first.iter().zip(second) {
        let parts = first.as_chunks::<4>().0.iter().zip(second.as_chunks::<4>().0);
        for (lane, (&a, &b)) in lanes.iter_mut().zip(parts) {
            *lane = _mm256_add_pd(*lane, _mm256_mul_pd(cast(a), cast(b)));
        }
    }
    total(cast(lanes))
}

#[target_feature(enable = "avx2")]
pub fn sum_where(bits: &[u64], values: &[[f64; WORD]]) -> f64 {
    let mut lanes = [_mm256_setzero_pd(); LANES / 4];
    for (&word, values) in bits.iter().zip(values) {
        for (part, &values) in values.as_chunks::<4>().0.iter().enumerate() {
            let lane = &mut lanes[part % (LANES / 4)];
            *lane = _mm256_add_pd(*lane, masked(word, part, cast(values)));
        }
    }
    total(cast(lanes))
}

#[target_feature(enable = "avx2")]
pub fn add_where(bits: &[u64], amount: f64, totals: &mut [[f64; WORD]]) {
    let amount = _mm256_set1_pd(amount);
    for (&word, totals) in bits.iter().zip(totals) {
        for (part, totals) in totals.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            *totals = cast(_mm256_add_pd(cast(*totals), masked(word, part, amount)));
        }
    }
}

#[target_feature(enable = "avx2")]
pub fn keep_between(values: &[[f64; WORD]], low: f64, high: f64, missing: bool, bits: &mut [u64]) {
    let (low, high) = (_mm256_set1_pd(low), _mm256_set1_pd(high));
    for (word, values) in bits.iter_mut().zip(values) {
        let mut kept = 0;
        for (part, &values) in values.as_chunks::<4>().0.iter().enumerate() {
            let values: __m256d = cast(values);
            // NaN fails an ordered comparison and passes an unordered one.
            let above = if missing {
                _mm256_cmp_pd::<_CMP_NLE_UQ>(values, low)
            } else {
                _mm256_cmp_pd::<_CMP_GT_OQ>(values, low)
            };
            let inside = _mm256_and_pd(above, _mm256_cmp_pd::<_CMP_NGT_UQ>(values, high));
            kept |= (_mm256_movemask_pd(inside) as u64) << (4 * part);
        }
        *word &= kept;
    }
}
