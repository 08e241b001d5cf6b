//! What a column's numbers show of the kind of quantity that they measure.

use crate::decimal::{decimal, roundest};
use crate::tuning::quantities::{
    CYCLE_VALUES, EVEN_SPAN, LAST_HOUR, LEAST_FACTOR, LONG_TAIL, START_SLACK, TAIL,
};

/// A summary of a column's finite values.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quantity {
    /// The ends of its bulk.
    pub bulk: (f64, f64),
    /// Its least value.
    pub least: f64,
    /// Whether it looks like positions in a list or a cycle, such as grades or hours: a few evenly
    /// spaced values that do not thin out towards the top, as counts do.
    pub is_position: bool,
    /// If it may have a logarithm, a round lower bound and what is added to the values first.
    pub log_start: Option<(f64, f64)>,
}

impl Quantity {
    /// That of some `sorted` finite values.
    pub fn new(sorted: &[f64]) -> Self {
        let (Some(&least), Some(&greatest)) = (sorted.first(), sorted.last()) else {
            return Self::default();
        };
        let (low, median, high) =
            (quantile(sorted, TAIL), quantile(sorted, 0.5), quantile(sorted, 1.0 - TAIL));
        let steps = || sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0);
        let (values, step) = (1 + steps().count(), steps().fold(f64::MAX, f64::min));
        let is_even = (greatest - least) / step < EVEN_SPAN * values as f64;
        let most = if (least / step).round() <= 1.0 { CYCLE_VALUES.0 } else { CYCLE_VALUES.1 };
        let has_tail = high - median > (LONG_TAIL.0 * (median - low)).max(LONG_TAIL.1 * step);
        let is_clock = least >= 0.0 && LAST_HOUR.contains(&greatest);
        let is_position = ((is_even && values <= most) || is_clock) && !has_tail;

        let positive = &sorted[sorted.partition_point(|&value| value <= 0.0)..];
        let is_wide = least >= 0.0 && high > LEAST_FACTOR * low && !is_position;
        let is_ordinary = positive.first().is_some_and(|&it| it > 1e-300) && greatest < 1e300;
        let log_start = (is_wide && is_ordinary).then(|| match least {
            // For counts this is one, as is usual.
            0.0 => (0.0, decimal(1.0, (quantile(positive, TAIL).log10() + 1e-9).floor() as i32)),
            // A value near zero lies as far out on this scale as a huge one does on the other.
            _ => {
                let start = least.max(low * (low / median).sqrt());
                (-roundest(-start, -START_SLACK * start), 0.0)
            }
        });
        Self { bulk: (low, high), least, is_position, log_start }
    }

    /// Whether twice the number means twice as much, as far as the values show.
    pub fn has_true_zero(&self) -> bool {
        self.log_start.is_some()
    }

    /// Whether another may well be in the same unit: it is about as wide and, where zero is near
    /// enough to tell, about as large.
    pub fn is_like(&self, other: &Self) -> bool {
        let are_near = |one: f64, other: f64| one.max(other) < LEAST_FACTOR * one.min(other);
        let width = |own: &Self| own.bulk.1 - own.bulk.0;
        let shows_size = self.has_true_zero() || other.has_true_zero();
        !(self.is_position || other.is_position)
            && are_near(width(self), width(other))
            && (!shows_size || are_near(self.bulk.1, other.bulk.1))
    }
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[(share * (sorted.len() - 1) as f64).round() as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(value: impl Fn(f64) -> f64) -> Quantity {
        Quantity::new(&Vec::from_iter(
            (0..2000).map(|rank| value((f64::from(rank) + 0.5) / 2000.0)),
        ))
    }

    #[test]
    fn counts_and_sizes_have_a_true_zero_in_any_unit() {
        for unit in [1e-6, 1.0, 1e9] {
            let count = of(|share| unit * (-3.0 * (1.0 - share).ln()).floor());
            assert_eq!(count.log_start, Some((0.0, unit)));
            let (low, shift) = of(|share| unit * (6.0 * share).exp()).log_start.unwrap();
            assert_eq!((low, shift), (unit, 0.0));
        }
    }

    #[test]
    fn positions_and_narrow_or_signed_numbers_have_none() {
        let others: [fn(f64) -> f64; 5] = [
            |share| (24.0 * share).floor(),
            |share| 24.0 * share,
            |share| (1.0 + 365.0 * share).floor(),
            |share| 1950.0 + 70.0 * share,
            |share| 40.0 * share - 10.0,
        ];
        assert!(others.into_iter().all(|value| !of(value).has_true_zero()));
    }
}
