//! Chooses a column's cuts from a fixed hierarchy of round values.
//!
//! The hierarchy owes nothing to the data: 0, then 50, then 20 and 70, and so on. The data only
//! says how deep to go in each place, so the same cuts recur from one sample to the next.

use std::collections::BinaryHeap;

use crate::decimal::roundest;

/// A place to cut an ordered column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cut {
    /// Values up to and including this fall on the low side.
    pub value: f64,
    /// The share of the column that lies nearer to this than to any rounder cut, roughly.
    pub prior_mass: f64,
}

/// What makes a value round.
#[derive(Debug, Clone)]
pub enum Roundness {
    /// Few decimal digits.
    Decimal,
    /// Being on an early one of these sorted lists, such as years, then months, then days.
    Listed(Vec<Vec<f64>>),
    /// Being one of these sorted values, which are equally round, and the only cuts allowed.
    Only(Vec<f64>),
}

impl Roundness {
    /// The roundest value from a `bound` to less than some `slack` beyond it, on that side.
    pub fn outward(&self, bound: f64, slack: f64) -> f64 {
        let (sign, far) = (slack.signum(), (bound + slack).clamp(f64::MIN, f64::MAX));
        match self {
            Self::Listed(_) if sign > 0.0 => self.between(bound.next_down(), far).unwrap_or(bound),
            Self::Listed(_) => self.between(far, bound.next_up()).unwrap_or(bound),
            _ => sign * roundest(sign * bound, sign * far) + 0.0,
        }
    }

    /// The roundest value strictly between `low` and `high`, if there is one.
    fn between(&self, low: f64, high: f64) -> Option<f64> {
        match self {
            Self::Decimal => Some(roundest(low.next_up(), high)).filter(|&cut| cut < high),
            Self::Listed(levels) => levels.iter().find_map(|level| {
                let inside = &level[level.partition_point(|&value| value <= low)..];
                let inside = &inside[..inside.partition_point(|&value| value < high)];
                inside.get(inside.len().saturating_sub(1) / 2).copied()
            }),
            Self::Only(_) => None,
        }
    }
}

/// The sorted values `start..end`, which lie above `low`, up to and including `high`.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
    start: usize,
    end: usize,
}

/// Up to `limit` cuts of `sorted` finite values, the coarsest first.
pub fn choose(sorted: &[f64], roundness: &Roundness, limit: usize) -> Vec<Cut> {
    let (Some(&least), Some(&greatest)) = (sorted.first(), sorted.last()) else { return vec![] };
    if let Roundness::Only(allowed) = roundness {
        let rank = |cut: &f64| sorted.partition_point(|value| value <= cut);
        let inside = allowed.iter().copied().filter(|cut| (least..greatest).contains(cut));
        let mut distinct: Vec<f64> = inside.collect();
        distinct.dedup_by_key(|cut| rank(cut));
        let mut cuts: Vec<_> = distinct.into_iter().zip(1_usize..).collect();
        cuts.sort_by_key(|&(_, at)| std::cmp::Reverse(at.trailing_zeros()));
        return cuts.iter().take(limit).map(|&(value, _)| Cut { value, prior_mass: 1.0 }).collect();
    }
    // This scale stretches the tails, where a few rows can matter as much as many in the middle.
    let position = |rank: usize| {
        let share = rank as f64 / sorted.len() as f64;
        (share.sqrt() - (1.0 - share).sqrt()) / 2.0
    };
    let size = least.abs().max(greatest.abs());
    let bound = roundest(size.next_up(), (size * 11.0).min(f64::MAX));
    let mut spans = vec![Span { low: -bound, high: bound, start: 0, end: sorted.len() }];
    let (mut widest, mut cuts) = (BinaryHeap::from([(0, 0)]), Vec::new());
    while cuts.len() < limit
        && let Some((_, index)) = widest.pop()
    {
        let span = spans[index];
        let Some((value, split)) = divide(span, sorted, roundness) else { continue };
        let [start, middle, end] = [span.start, split, span.end].map(position);
        let (below, above) = (middle - start, end - middle);
        cuts.push(Cut { value, prior_mass: 2.0 * below * above / (below + above) });
        widest.extend([(below.to_bits(), spans.len()), (above.to_bits(), spans.len() + 1)]);
        spans.push(Span { high: value, end: split, ..span });
        spans.push(Span { low: value, start: split, ..span });
    }
    cuts
}

/// The roundest value that has some of the span on each side, and how many values it is above.
fn divide(span: Span, sorted: &[f64], roundness: &Roundness) -> Option<(f64, usize)> {
    let values = &sorted[span.start..span.end];
    let (least, greatest) = (values[0], values[values.len() - 1]);
    if least == greatest {
        return None;
    }
    let (mut low, mut high) = (span.low, span.high);
    let value = loop {
        match roundness.between(low, high) {
            Some(value) if value < least => low = value,
            Some(value) if value >= greatest => high = value,
            Some(value) => break value,
            None => break least,
        }
    };
    Some((value, span.start + values.partition_point(|&other| other <= value)))
}
