//! Inputs that are worked out from two others.

use crate::{Column, strided};

/// A day, in the microseconds that dates count.
pub const DAY: f64 = 86_400e6;

/// How two values combine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// The first over the second. A zero divisor gives an infinity, or of zero a missing value.
    Ratio,
    /// Their product.
    Product,
    /// Their sum.
    Sum,
    /// The first less the second.
    Difference,
    /// The days from the second, a date, to the first.
    Days,
}

impl Operator {
    /// Each, with the symbol by which callers know it.
    pub const SYMBOLS: [(Self, &'static str); 5] = [
        (Self::Ratio, "/"),
        (Self::Product, "*"),
        (Self::Sum, "+"),
        (Self::Difference, "-"),
        (Self::Days, "days"),
    ];

    /// Its result.
    #[inline(always)]
    pub fn apply(self, first: f64, second: f64) -> f64 {
        match self {
            // Adding zero takes the sign from a zero.
            Self::Ratio => first / (second + 0.0),
            Self::Product => first * second,
            Self::Sum => first + second,
            Self::Difference => first - second,
            Self::Days => (first - second) / DAY,
        }
    }

    /// Its result for each row of two columns.
    pub fn combine(self, first: &Column, second: &Column) -> Vec<f64> {
        let mut results = Vec::with_capacity(first.len());
        strided::for_each(&[first.view(), second.view()], 0..first.len(), |start, at, values| {
            if at == 0 {
                results.extend_from_slice(values);
            } else {
                let pairs = results[start..].iter_mut().zip(values);
                pairs.for_each(|(own, &other)| *own = self.apply(*own, other));
            }
        });
        results
    }

    /// The way that its result moves with each operand, where neither is negative.
    pub fn directions(self) -> [f64; 2] {
        [1.0, if matches!(self, Self::Product | Self::Sum) { 1.0 } else { -1.0 }]
    }

    /// Whether it means something only for quantities with a true zero.
    pub fn multiplies(self) -> bool {
        matches!(self, Self::Ratio | Self::Product)
    }
}

/// An input that is worked out from two others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Derivation {
    /// How they combine.
    pub operator: Operator,
    /// Their positions.
    pub operands: [usize; 2],
}

impl Derivation {
    /// Its values, given a table's columns.
    pub fn values(self, columns: &[Column]) -> Vec<f64> {
        self.operator.combine(&columns[self.operands[0]], &columns[self.operands[1]])
    }

    /// The direction that a score must take with it to follow each operand's `direction`: zero if
    /// any will do, and none if none will.
    pub fn direction(self, direction: impl Fn(usize) -> f64) -> Option<f64> {
        let [one, other] =
            [0, 1].map(|at| self.operator.directions()[at] * direction(self.operands[at]));
        (one * other >= 0.0).then_some(if one == 0.0 { other + 0.0 } else { one })
    }
}
