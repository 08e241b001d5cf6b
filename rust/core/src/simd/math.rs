//! `exp` and `ln` without branches or calls, so that loops over them vectorise and every
//! platform gives the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this leaves a small whole number in the low bits of a double.
pub const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
/// `LN_2` in two parts, the first so short that its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693_359_375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// `e` to the `x`, within a few last bits; `x` is held within -700 to 700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * LOG2_E + SHIFTER;
    let twos = shifted - SHIFTER;
    let rest = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    let mut series = 1.0;
    for degree in [12.0, 11.0, 10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        series = 1.0 + series * (rest * (1.0 / degree));
    }
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// The natural logarithm of a positive normal `x`, within a few last bits.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let exponent = (x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let twos = f64::from_bits(SHIFTER.to_bits().wrapping_add(exponent as u64)) - SHIFTER;
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for power in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = 1.0 / power + series * (ratio * ratio);
    }
    twos * LN_2 + 2.0 * ratio * series
}

/// The same in single precision, to within 0.001.
#[inline(always)]
pub fn rough_ln(x: f32) -> f32 {
    let twos = ((x.to_bits() >> 23) as i32 - 127) as f32;
    let rest = f32::from_bits(x.to_bits() & 0x007f_ffff | 1_f32.to_bits()) - 1.0;
    twos * LN_2 as f32 + rest * (0.986_255 + rest * (-0.403_471 + rest * 0.110_363))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_logarithm_is_near() {
        for x in (-2000..2000).map(|step| (step as f32 * 0.010_13).exp()) {
            assert!((rough_ln(x) - x.ln()).abs() < 1e-3, "ln({x})");
        }
    }

    #[test]
    fn they_agree_with_the_standard_library() {
        for x in (-69_000..69_000).map(|step| f64::from(step) * 0.010_13) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-15, "exp({x})");
            assert!((ln(x.exp()) - x.exp().ln()).abs() <= 1e-15 * x.abs(), "ln(exp({x}))");
        }
    }
}
