//! Numbers as people write them: round cuts, and single precision by its printed digits.

use crate::simd::Isa;
use crate::simd::math::SHIFTER;

/// The powers of ten that `f64` holds exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// `digits` times ten to the `exponent`, correctly rounded, so that it prints as those digits.
pub fn decimal(digits: f64, exponent: i32) -> f64 {
    match POWERS_OF_TEN.get(exponent.unsigned_abs() as usize) {
        Some(power) if exponent < 0 => digits / power,
        Some(power) => digits * power,
        None => format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN),
    }
}

/// A value rounded to some `decimals`, which are negative for tens and above. Zero has no sign.
pub fn to_decimals(value: f64, decimals: i32) -> f64 {
    let scaled =
        if decimals < 0 { value / decimal(1.0, -decimals) } else { value * decimal(1.0, decimals) };
    if scaled.is_finite() { decimal(scaled.round_ties_even(), -decimals) + 0.0 } else { value }
}

/// A value rounded to some significant `digits`.
pub fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)
}

/// The roundest number from `low` up to but not including `high`; of several, the most central.
///
/// Fewer digits are rounder, and a last digit of five is rounder than the others.
pub fn roundest(low: f64, high: f64) -> f64 {
    if low <= 0.0 && 0.0 < high {
        return 0.0;
    }
    let middle = low / 2.0 + high / 2.0;
    // The decimal exponent, from the binary one. It may be one too high.
    let exponent_of = |size: f64| (((size.to_bits() >> 52) as i32 - 1022) * 19_728) >> 16;
    // A range holds at most one multiple of a step that is wider, so no wider step need be tried.
    let first = exponent_of((high - low).min(f64::MAX));
    let last = exponent_of(low.abs().max(high.abs())) - 15;
    for exponent in (last..=first.max(last + 1)).rev() {
        let position = middle / decimal(1.0, exponent);
        for step in [10.0, 5.0, 1.0] {
            // The nudge settles a tie the same way in any unit.
            let nearest = (position / step - 1e-9 + SHIFTER - SHIFTER) * step;
            for digits in [nearest, nearest - step] {
                let candidate = decimal(digits, exponent);
                if low <= candidate && candidate < high {
                    return candidate;
                }
            }
        }
    }
    low
}

/// The cut nearest to `cut` that divides single-precision values as `cut` does their printed ones.
pub fn single_cut(cut: f64) -> f64 {
    let nearest = cut as f32;
    let prints_above = widen(Isa::best(), &[nearest])[0] > cut;
    let last = if prints_above { nearest.next_down() } else { nearest };
    if nearest.is_finite() {
        cut.clamp(last.into(), f64::from(last.next_up()).next_down())
    } else {
        cut
    }
}

/// For each value, the double that prints as it does: a single-precision 1.6 then meets `<= 1.6`.
pub fn widen(isa: Isa, values: &[f32]) -> Vec<f64> {
    let mut wide = vec![0.0; values.len()];
    isa.vectorize(
        #[inline(always)]
        || {
            for (wide, &value) in wide.iter_mut().zip(values) {
                *wide = fewest_decimals(value);
            }
        },
    );
    for (wide, &value) in wide.iter_mut().zip(values) {
        if !(value == 0.0 || (1e-12..16_777_216.0).contains(&value.abs())) {
            *wide = value.to_string().parse().unwrap_or(f64::from(value));
        }
    }
    wide
}

/// For a value of ordinary size, its first rounding that is nearer to it than to its neighbours.
/// This vectorises, and is many times faster than printing.
#[inline(always)]
fn fewest_decimals(value: f32) -> f64 {
    // The first try has at most six digits, which single precision always keeps; nine always do.
    let binary_exponent = (value.to_bits() >> 23 & 0xff) as i32 - 127;
    let decimals = (4 - ((binary_exponent * 1233) >> 12)).clamp(0, 18) as usize;
    let mut shortest = f64::from(value);
    for more in [1e4, 1e3, 1e2, 1e1, 1.0] {
        let power = POWERS_OF_TEN[decimals] * more;
        let rounded = (f64::from(value) * power).round_ties_even() / power;
        shortest = if rounded as f32 == value { rounded } else { shortest };
    }
    shortest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The zeros that end a whole number, doubled, and one more for a five before them.
    fn roundness(number: i64) -> u32 {
        let zeros = (1..).take_while(|&zeros| number % 10_i64.pow(zeros) == 0).count() as u32;
        2 * zeros + u32::from(number / 10_i64.pow(zeros) % 5 == 0)
    }

    #[test]
    fn no_number_in_a_range_is_rounder_in_any_unit() {
        for (low, width) in (1..1200).flat_map(|low| (1..220).step_by(3).map(move |it| (low, it))) {
            let best = (low..low + width).map(roundness).max();
            for unit in [-20, -3, 0, 7] {
                let found =
                    roundest(decimal(low as f64, unit), decimal((low + width) as f64, unit));
                let digits = (found / decimal(1.0, unit)).round() as i64;
                assert_eq!(Some(roundness(digits)), best, "{low} and {width} more, at {unit}");
            }
        }
    }
}
