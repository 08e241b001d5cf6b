//! The kernels on 512-bit registers, where a byte of a bit set is itself a lane mask.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, total};
use crate::bits::WORD;

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vpopcntdq")
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vpopcntdq,bmi1,popcnt")]
pub fn vectorize<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[target_feature(enable = "avx512f,avx512dq")]
pub fn dot(first: &[[f64; LANES]], second: &[[f64; LANES]]) -> f64 {
    let mut lanes = [_mm512_setzero_pd(); LANES / 8];
    for (first, second) in first.iter().zip(second) {
        let parts = first.as_chunks::<8>().0.iter().zip(second.as_chunks::<8>().0);
        for (lane, (&a, &b)) in lanes.iter_mut().zip(parts) {
            *lane = _mm512_add_pd(*lane, _mm512_mul_pd(cast(a), cast(b)));
        }
    }
    total(cast(lanes))
}

#[target_feature(enable = "avx512f,avx512dq")]
pub fn sum_where(bits: &[u64], values: &[[f64; WORD]]) -> f64 {
    let mut lanes = [_mm512_setzero_pd(); LANES / 8];
    for (word, values) in bits.iter().zip(values) {
        for (part, &values) in values.as_chunks::<8>().0.iter().enumerate() {
            let lane = &mut lanes[part % (LANES / 8)];
            *lane = _mm512_mask_add_pd(*lane, word.to_le_bytes()[part], *lane, cast(values));
        }
    }
    total(cast(lanes))
}

#[target_feature(enable = "avx512f,avx512dq")]
pub fn add_where(bits: &[u64], amount: f64, totals: &mut [[f64; WORD]]) {
    let amount = _mm512_set1_pd(amount);
    for (word, totals) in bits.iter().zip(totals) {
        for (mask, totals) in word.to_le_bytes().into_iter().zip(totals.as_chunks_mut::<8>().0) {
            *totals = cast(_mm512_mask_add_pd(cast(*totals), mask, cast(*totals), amount));
        }
    }
}

#[target_feature(enable = "avx512f,avx512dq")]
pub fn keep_between(values: &[[f64; WORD]], low: f64, high: f64, missing: bool, bits: &mut [u64]) {
    let (low, high) = (_mm512_set1_pd(low), _mm512_set1_pd(high));
    for (word, values) in bits.iter_mut().zip(values) {
        let mut kept = 0;
        for (part, &values) in values.as_chunks::<8>().0.iter().enumerate() {
            let values: __m512d = cast(values);
            // NaN fails an ordered comparison and passes an unordered one.
            let above = if missing {
                _mm512_cmp_pd_mask::<_CMP_NLE_UQ>(values, low)
            } else {
                _mm512_cmp_pd_mask::<_CMP_GT_OQ>(values, low)
            };
            let inside = _mm512_mask_cmp_pd_mask::<_CMP_NGT_UQ>(above, values, high);
            kept |= u64::from(inside) << (8 * part);
        }
        *word &= kept;
    }
}
