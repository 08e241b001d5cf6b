//! The numeric factor of a term: an input, clipped, on a linear or a logarithmic scale.

use super::DAY;
use crate::simd::math::ln;

/// A mean year, in the microseconds that dates count.
pub const YEAR: f64 = 365.25 * DAY;

/// What is done to a clipped value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transform {
    /// Nothing.
    Identity,
    /// A date is counted in years.
    Years,
    /// This is added, and the natural logarithm taken.
    Log(f64),
}

/// How a numeric factor reads its input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clip {
    /// The least and greatest value of the input that count.
    pub bounds: (f64, f64),
    /// Stands in for a missing value.
    pub fill: f64,
    /// Its scale.
    pub transform: Transform,
}

impl Clip {
    /// The input itself, within `bounds`.
    pub fn linear(bounds: (f64, f64), fill: f64) -> Self {
        Self { bounds, fill, transform: Transform::Identity }
    }

    /// Whether it is a logarithm.
    pub fn is_log(self) -> bool {
        matches!(self.transform, Transform::Log(_))
    }

    /// The same scale and stand-in within other bounds.
    pub fn within(self, bounds: (f64, f64)) -> Self {
        Self { bounds, fill: self.fill.clamp(bounds.0, bounds.1), ..self }
    }

    /// A value within the bounds, on its scale.
    #[inline(always)]
    pub fn scaled(self, value: f64) -> f64 {
        match self.transform {
            Transform::Identity => value,
            Transform::Years => value / YEAR,
            Transform::Log(shift) => ln(value + shift),
        }
    }

    /// Turns the input's values into the factor's. Unlike `clamp`, this vectorises.
    #[inline(always)]
    pub fn apply(self, values: &mut [f64]) {
        let (low, high) = self.bounds;
        for value in values.iter_mut() {
            let raised = if *value < low { low } else { *value };
            let clipped = if raised > high { high } else { raised };
            *value = if value.is_nan() { self.fill } else { clipped };
        }
        if self.transform != Transform::Identity {
            values.iter_mut().for_each(|value| *value = self.scaled(*value));
        }
    }

    /// The factor's least and greatest value.
    pub fn extent(self) -> (f64, f64) {
        (self.scaled(self.bounds.0), self.scaled(self.bounds.1))
    }

    /// Whether its range and another's share more than an end.
    pub fn overlaps(self, other: Self) -> bool {
        self.bounds.0 < other.bounds.1 && other.bounds.0 < self.bounds.1
    }
}
