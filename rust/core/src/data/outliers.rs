//! Values that lie beyond a gap which the rest of their tail cannot explain.
//!
//! In a Pareto tail of index `g`, the logarithm of the ratio between the `k`th distance from the
//! median and the next is exponential with mean `g / k` (Rényi). So the heavier the tail, as Hill's
//! estimator gives it, the wider a gap must be. This one rule bounds a linear term's column, and
//! finds the gross errors in a target.

use crate::Column;
use crate::simd::math::{exp, ln};
use crate::tuning::outliers::{IN_TAIL, MOST_SHARE, RARE_SPACING, SURE, TAIL_SHARE};

/// One side of a distribution.
pub struct Tail {
    median: f64,
    /// The values on that side, the furthest first.
    values: Vec<f64>,
    /// The rows on either side of the median.
    spread_rows: usize,
}

impl Tail {
    /// The lower and the upper tail of `sorted` finite values, which may not be empty.
    pub fn both(sorted: &[f64]) -> [Self; 2] {
        let median = sorted[(sorted.len() - 1) / 2];
        let below = &sorted[..sorted.partition_point(|&value| value < median)];
        let above = &sorted[sorted.partition_point(|&value| value <= median)..];
        let spread_rows = below.len() + above.len();
        let tail = |values: Vec<f64>| Self { median, values, spread_rows };
        [tail(below.to_vec()), tail(above.iter().rev().copied().collect())]
    }

    /// Half a value's distance from the median, which cannot overflow.
    fn distance(&self, rank: usize) -> f64 {
        (self.values[rank] / 2.0 - self.median / 2.0).abs().max(f64::MIN_POSITIVE)
    }

    /// Hill's estimate of the index, from the values that follow the furthest `skip`.
    pub fn index(&self, skip: usize) -> f64 {
        let count = ((TAIL_SHARE * self.values.len() as f64) as usize).clamp(IN_TAIL.0, IN_TAIL.1);
        let end = (skip + count).min(self.values.len().saturating_sub(1));
        let excess = (skip..end).map(|rank| ln(self.distance(rank)) - ln(self.distance(end)));
        excess.sum::<f64>() / (end.saturating_sub(skip)).max(1) as f64
    }

    /// The numbers of values that lie beyond a gap of at least this `ratio`, the greatest first.
    pub fn gaps(&self, ratio: f64) -> impl Iterator<Item = usize> {
        let most = (MOST_SHARE * self.spread_rows as f64) as usize;
        let most = most.min(self.values.len().saturating_sub(IN_TAIL.0 / 2));
        (1..=most).rev().filter(move |&count| {
            let beyond = self.distance(count - 1) / self.distance(count) / ratio;
            beyond > 1.0 && beyond > exp(RARE_SPACING * self.index(count) / count as f64)
        })
    }

    /// The furthest value that is no outlier.
    pub fn end(&self, ratio: f64) -> f64 {
        self.values.get(self.gaps(ratio).next().unwrap_or(0)).copied().unwrap_or(self.median)
    }
}

/// The finite values, sorted.
fn sorted(values: &Column) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    crate::binning::sort(&mut sorted);
    sorted
}

/// The rows whose `target` is an outlier that no column explains, such as a slip of the keyboard.
///
/// `columns` come with whether each is ordered. The largest city may well have by far the largest
/// budget, and one segment may have all the large claims.
pub fn gross_errors(target: &Column, columns: &[(Column, bool)], ratio: f64) -> Vec<usize> {
    let mut errors = Vec::new();
    for tail in Tail::both(&sorted(target)) {
        let beyond = |count: usize| -> Vec<usize> {
            let nearest = tail.values[count - 1];
            let is_beyond = |value: f64| {
                if nearest > tail.median { value >= nearest } else { value <= nearest }
            };
            (0..target.len()).filter(|&row| is_beyond(target[row])).collect()
        };
        let search = |rows: &[usize]| SURE + ln((2 * columns.len().max(1) * rows.len()) as f64);
        let is_unexplained = |rows: &Vec<usize>| {
            columns
                .iter()
                .all(|(column, is_ordered)| association(column, *is_ordered, rows) < search(rows))
        };
        errors.extend(tail.gaps(ratio).map(beyond).find(is_unexplained).unwrap_or_default());
    }
    for (column, _) in columns.iter().filter(|(_, is_ordered)| *is_ordered) {
        let values = if errors.is_empty() { Vec::new() } else { sorted(column) };
        if !values.is_empty() {
            let [low, high] = Tail::both(&values).map(|tail| tail.end(ratio));
            errors.retain(|&row| {
                !(column[row].is_finite() && (column[row] < low || column[row] > high))
            });
        }
    }
    errors.sort_unstable();
    errors
}

/// The log-likelihood by which one value of a column, or one cut, best tells some rows apart.
fn association(column: &Column, is_ordered: bool, rows: &[usize]) -> f64 {
    let all = sorted(column);
    let mut own: Vec<f64> =
        rows.iter().map(|&row| column[row]).filter(|it| it.is_finite()).collect();
    own.sort_unstable_by(f64::total_cmp);
    let gain = |inside: usize, of_all: usize| {
        let cells = [(inside, of_all), (rows.len() - inside, column.len() - of_all)];
        let lift =
            |(own, all): (usize, usize)| (own * column.len()) as f64 / (all * rows.len()) as f64;
        cells.into_iter().filter(|cell| cell.0 > 0).map(|cell| cell.0 as f64 * ln(lift(cell))).sum()
    };
    let mut best: f64 = gain(own.len(), all.len());
    for &value in &own {
        let [(below, through), (all_below, all_through)] = [&own, &all].map(|values| {
            (values.partition_point(|&it| it < value), values.partition_point(|&it| it <= value))
        });
        best = best.max(if is_ordered {
            gain(below, all_below).max(gain(through, all_through))
        } else {
            gain(through - below, all_through - all_below)
        });
    }
    best
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    fn uniforms(rows: usize, seed: u64) -> Vec<f64> {
        Xoshiro256PlusPlus::seed_from_u64(seed).random_iter().take(rows).collect()
    }

    fn errors(target: &[f64], input: &[f64]) -> Vec<usize> {
        gross_errors(&target.into(), &[(input.into(), true)], 3.0)
    }

    #[test]
    fn any_number_of_slips_is_found_on_either_side() {
        let (input, mut target) = (uniforms(1000, 2), uniforms(1000, 1));
        for count in 1..=90 {
            target[count - 1] = if count % 3 == 0 { -1e4 } else { 1e3 * count as f64 };
            assert_eq!(errors(&target, &input), Vec::from_iter(0..count));
        }
    }

    #[test]
    fn a_heavy_tail_is_seldom_taken_for_slips() {
        for index in [0.3, 0.6, 1.0] {
            let is_flagged = |&seed: &u64| {
                let target: Vec<f64> = uniforms(300, seed).iter().map(|u| u.powf(-index)).collect();
                !errors(&target, &uniforms(300, 999)).is_empty()
            };
            assert!((0..200).filter(is_flagged).count() <= 6, "index {index}");
        }
    }

    #[test]
    fn outliers_that_a_column_explains_are_kept() {
        let (mut input, noise) = (uniforms(1000, 0), uniforms(1000, 1));
        let rows = input.iter().zip(&noise);
        let segment: Vec<f64> = rows.map(|(x, noise)| noise + 1e3 * f64::from(*x > 0.99)).collect();
        assert!(errors(&segment, &input).is_empty());
        let mut giant = noise;
        (input[5], giant[5]) = (50.0, 50.0);
        assert!(errors(&giant, &input).is_empty());
    }
}
