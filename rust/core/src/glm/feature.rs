//! The columns of a design matrix.

use std::ops::Range;

use super::products::BLOCK;
use crate::bits::{self, WORD};
use crate::simd::Isa;

/// One column of a design matrix.
#[derive(Debug, Clone, PartialEq)]
pub enum Feature {
    /// One at the rows of a bit set, zero elsewhere.
    Bits(Vec<u64>),
    /// Any values.
    Dense(Vec<f64>),
}

impl Feature {
    /// The column of ones.
    pub fn intercept(rows: usize) -> Self {
        Self::Bits(bits::all(rows))
    }

    /// The first `rows` of `values`, padded, with weighted mean zero and standard deviation one, then that mean and deviation.
    /// A constant column becomes zeros.
    pub fn standardized(
        mut values: Vec<f64>,
        weights: &[f64],
        rows: usize,
    ) -> (Vec<f64>, f64, f64) {
        values.truncate(rows);
        values.resize(bits::words_for(rows) * WORD, 0.0);
        let isa = Isa::best();
        // Working near one keeps squares finite, and makes a constant column exactly zero.
        let (size, first) = isa.vectorize(
            #[inline(always)]
            || {
                // Sizes are ordered as their bits are, and a maximum of integers vectorises.
                let bits =
                    values.iter().map(|value| value.abs().to_bits() as i64).fold(0, i64::max);
                let size = f64::from_bits(bits as u64).max(f64::MIN_POSITIVE);
                let first = values[0] / size;
                values[..rows].iter_mut().for_each(|value| *value = *value / size - first);
                (size, first)
            },
        );
        let total = isa.sum_where(&bits::all(rows), weights);
        let mean = isa.dot(&values, weights) / total;
        isa.vectorize(
            #[inline(always)]
            || values[..rows].iter_mut().for_each(|value| *value -= mean),
        );
        let spread = (weighted_square(isa, &values, weights) / total).sqrt();
        let scale = if spread > 0.0 { 1.0 / spread } else { 0.0 };
        isa.vectorize(
            #[inline(always)]
            || values.iter_mut().for_each(|value| *value *= scale),
        );
        (values, (mean + first) * size, spread * size)
    }

    /// Its values at some `rows`, which start and end on whole words.
    #[inline]
    pub fn part(&self, rows: &Range<usize>) -> Part<'_> {
        match self {
            Self::Bits(bits) => Part::Bits(&bits[rows.start / WORD..rows.end / WORD]),
            Self::Dense(values) => Part::Dense(&values[rows.clone()]),
        }
    }

    /// Its value at one row.
    pub fn at(&self, row: usize) -> f64 {
        match self {
            Self::Bits(set) => f64::from(bits::contains(set, row)),
            Self::Dense(values) => values[row],
        }
    }

    /// The sum over the rows of this times `values`.
    #[inline]
    pub fn dot(&self, isa: Isa, values: &[f64]) -> f64 {
        self.part(&(0..values.len())).dot(isa, values)
    }

    /// Adds `factor` times this to `totals`.
    pub fn add_to(&self, isa: Isa, factor: f64, totals: &mut [f64]) {
        self.part(&(0..totals.len())).add_to(isa, factor, totals);
    }

    /// The sum over the rows of `weights` times this squared.
    pub fn weighted_square(&self, isa: Isa, weights: &[f64]) -> f64 {
        match self {
            Self::Bits(bits) => isa.sum_where(bits, weights),
            Self::Dense(own) => weighted_square(isa, own, weights),
        }
    }
}

fn weighted_square(isa: Isa, values: &[f64], weights: &[f64]) -> f64 {
    let mut weighted = vec![0.0; values.len().min(BLOCK)];
    let block = |(values, weights): (&[f64], &[f64])| {
        let weighted = &mut weighted[..values.len()];
        Part::Dense(values).times(isa, weights, weighted);
        isa.dot(values, weighted)
    };
    values.chunks(BLOCK).zip(weights.chunks(BLOCK)).map(block).sum()
}

/// Some consecutive rows of a feature.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// Of a bit set.
    Bits(&'a [u64]),
    /// Of any values.
    Dense(&'a [f64]),
}

impl Part<'_> {
    /// The sum over the rows of this times `values`.
    #[inline]
    pub fn dot(self, isa: Isa, values: &[f64]) -> f64 {
        match self {
            Self::Bits(bits) => isa.sum_where(bits, values),
            Self::Dense(own) => isa.dot(own, values),
        }
    }

    /// Adds `factor` times this to `totals`.
    #[inline]
    pub fn add_to(self, isa: Isa, factor: f64, totals: &mut [f64]) {
        match self {
            Self::Bits(bits) => isa.add_where(bits, factor, totals),
            Self::Dense(own) => isa.add_scaled(factor, own, totals),
        }
    }

    /// Sets `product` to this times `weights`, row by row.
    pub fn times(self, isa: Isa, weights: &[f64], product: &mut [f64]) {
        match self {
            Self::Bits(bits) => {
                product.fill(0.0);
                isa.add_where(bits, 1.0, product);
            }
            Self::Dense(own) => product.copy_from_slice(own),
        }
        isa.vectorize(
            #[inline(always)]
            || product.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight),
        );
    }
}
