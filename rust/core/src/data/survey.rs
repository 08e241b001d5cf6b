//! What a number column's values say of it: which are codes, and whether it has only two.

use crate::tuning::SURVEYED_ROWS;
use crate::tuning::sentinels::{
    CODE_ROWS, CONTRAST, FEWEST_VALUES, LONG_CODE, MOST_CODES, NEIGHBOURS, NINES_GAP, NINES_STEPS,
    SPIKE_GAP,
};
use crate::{Column, spread_rows};

/// A value, and the rows that hold it.
type Tally = (f64, usize);

/// The column's two values, the lower first, if it has exactly two and both are finite.
pub fn two_values(column: &Column) -> Option<(f64, f64)> {
    let mut present = column.iter().copied().filter(|value| !value.is_nan());
    let first = present.next()?;
    let second = present.find(|&value| value != first)?;
    let are_all = present.all(|value| value == first || value == second);
    (are_all && (first - second).is_finite()).then(|| (first.min(second), first.max(second)))
}

/// The values that are plainly codes, such as 999 for "unknown", and not amounts; sorted.
pub fn special_values(column: &Column) -> Vec<f64> {
    let rows = spread_rows(column.len(), column.len() / SURVEYED_ROWS + 1).map(|row| column[row]);
    let mut sorted: Vec<f64> = rows.filter(|it| it.is_finite()).map(|it| it + 0.0).collect();
    if !may_have_codes(&sorted) {
        return Vec::new();
    }
    sorted.sort_unstable_by(f64::total_cmp);
    let tallies: Vec<Tally> = sorted.chunk_by(f64::eq).map(|run| (run[0], run.len())).collect();
    let mut rest = &tallies[..];
    let mut codes = Vec::new();
    // One code can hide another, as 9999 does 999, or -1 beside it.
    while let Some((found, others)) = split_codes(rest).filter(|_| codes.len() < 2 * MOST_CODES) {
        codes.extend(found.iter().map(|tally| tally.0));
        rest = others;
    }
    codes.sort_unstable_by(f64::total_cmp);
    codes
}

/// Whether the least or greatest value is repeated or looks like a code, which spares most sorts.
fn may_have_codes(values: &[f64]) -> bool {
    let ends = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
    let repeats = |end: f64| values.iter().filter(|&&value| value == end).count();
    ends.into_iter().flatten().any(|end| repeats(end) >= CODE_ROWS || is_nines(end) || end == -1.0)
}

/// The codes at either end, and the rest.
fn split_codes(tallies: &[Tally]) -> Option<(&[Tally], &[Tally])> {
    (1..=MOST_CODES.min(tallies.len().saturating_sub(1))).find_map(|count| {
        let (lowest, above) = tallies.split_at(count);
        let (below, highest) = tallies.split_at(tallies.len() - count);
        if is_cut_off(lowest, above) || are_negative_codes(lowest, above) {
            return Some((lowest, above));
        }
        is_cut_off(highest, below).then_some((highest, below))
    })
}

/// Whether a spike lies far from the other values. The more it looks like a code, the less far.
fn is_cut_off(spike: &[Tally], rest: &[Tally]) -> bool {
    let (low, high) = (rest[0].0, rest[rest.len() - 1].0);
    let gap = (spike[0].0 - high).max(low - spike[spike.len() - 1].0);
    let rows = spike.iter().map(|tally| tally.1).max().unwrap_or(0);
    let is_long = |tally: &Tally| tally.0.abs() >= LONG_CODE;
    if spike.iter().all(|tally| is_nines(tally.0)) && rest.len() >= FEWEST_VALUES.0 {
        // The column's own steps may widen, as 1, 3, 9 do.
        let step = if spike[0].0 > high { high - rest[rest.len() - 2].0 } else { rest[1].0 - low };
        let least = if spike.iter().any(is_long) { NINES_GAP.0 } else { NINES_GAP.1 };
        return rows >= CODE_ROWS && gap > least * (high - low) && gap >= NINES_STEPS * step;
    }
    let are_spikes = spike.iter().all(|tally| tally.1 >= 2 * CODE_ROWS);
    // A flag whose gaps were filled with means, or a share that is often whole, ends at 1 or 100.
    let is_whole_share = matches!(spike, [(1.0 | 100.0, _)]) && low >= 0.0 && high < spike[0].0;
    are_spikes && !is_whole_share && rest.len() >= FEWEST_VALUES.1 && gap > SPIKE_GAP * (high - low)
}

/// Whether a column's only negative values are a few whole ones that do not continue its scale.
fn are_negative_codes(negative: &[Tally], rest: &[Tally]) -> bool {
    let is_code = |tally: &Tally| tally.0 < 0.0 && tally.0.fract() == 0.0;
    if rest.len() <= NEIGHBOURS || rest[0].0 < 0.0 || !negative.iter().all(is_code) {
        return false;
    }
    let spacing = (rest[NEIGHBOURS].0 - rest[0].0) / NEIGHBOURS as f64;
    let gap = rest[0].0 - negative[negative.len() - 1].0;
    let rows = negative.iter().map(|tally| tally.1).max().unwrap_or(0);
    // Zero is often a spike of its own, so it is no measure of the others.
    let neighbours = rest[1..=NEIGHBOURS].iter().map(|tally| tally.1).max().unwrap_or(0);
    rows >= CODE_ROWS
        && (gap > CONTRAST as f64 * spacing || rows >= CONTRAST * neighbours + CODE_ROWS)
}

/// Whether a value is one such as 9, 99.9, 998, 777 or -9999.
fn is_nines(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    let (start, last) = digits.split_at(digits.len() - 1);
    let repeats = |digit: &str| start.matches(digit).count() == start.len();
    (repeats("9") && last >= "6") || (last >= "7" && repeats(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes_beside(amounts: impl Iterator<Item = i32>, extra: &[(f64, usize)]) -> Vec<f64> {
        let mut values: Vec<f64> = amounts.flat_map(|it| [f64::from(it); 10]).collect();
        extra.iter().for_each(|&(value, rows)| values.extend(vec![value; rows]));
        special_values(&Column::from(&values))
    }

    #[test]
    fn plain_codes_are_found() {
        assert_eq!(codes_beside(18..90, &[(999.0, 4)]), [999.0]);
        assert_eq!(codes_beside(1..6, &[(8.0, 4), (9.0, 9)]), [] as [f64; 0]);
        assert_eq!(codes_beside(1..6, &[(9.0, 9)]), [9.0]);
        assert_eq!(
            codes_beside(0..50, &[(998.0, 1), (999.0, 9), (-1.0, 90)]),
            [-1.0, 998.0, 999.0]
        );
        assert_eq!(codes_beside(0..80, &[(-9.0, 9), (-8.0, 9), (-7.0, 9)]), [-9.0, -8.0, -7.0]);
        assert_eq!(codes_beside(1950..2020, &[(0.0, 9)]), [0.0]);
    }

    #[test]
    fn amounts_are_not_codes() {
        let none = [] as [f64; 0];
        assert_eq!(codes_beside(-3..30, &[]), none);
        assert_eq!(codes_beside((-2..9).map(|it| 5 * it), &[]), none);
        assert_eq!(codes_beside(18..95, &[(99.0, 20)]), none);
        assert_eq!(codes_beside(20..90, &[(0.0, 500)]), none);
        assert_eq!(codes_beside(0..50, &[(5000.0, 1)]), none);
        assert_eq!(codes_beside(0..20, &[(100.0, 50)]), none);
        assert_eq!(codes_beside([0, 1, 3].into_iter(), &[(9.0, 10)]), none);
    }
}
