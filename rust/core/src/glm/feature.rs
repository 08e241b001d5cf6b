//! The columns of a design matrix, and their products.

use ndarray::Array2;

use super::padded;
use crate::simd::Isa;
use crate::workers::Workers;
use crate::{Result, bits};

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

    /// `values` with weighted mean zero and standard deviation one, then that mean and deviation.
    /// A constant column becomes zeros.
    pub fn standardized(
        values: impl ExactSizeIterator<Item = f64>,
        weights: &[f64],
    ) -> (Vec<f64>, f64, f64) {
        let rows = values.len();
        let mut values = padded(values);
        let isa = Isa::best();
        // Working near one keeps squares finite, and makes a constant column exactly zero.
        let size = values.iter().fold(f64::MIN_POSITIVE, |size, value| value.abs().max(size));
        let first = values[0] / size;
        values[..rows].iter_mut().for_each(|value| *value = *value / size - first);
        let total = isa.sum_where(&bits::all(rows), weights);
        let mean = isa.dot(&values, weights) / total;
        values[..rows].iter_mut().for_each(|value| *value -= mean);
        let squares: Vec<f64> = values.iter().map(|value| value * value).collect();
        let spread = (isa.dot(&squares, weights) / total).sqrt();
        let scale = if spread > 0.0 { 1.0 / spread } else { 0.0 };
        values.iter_mut().for_each(|value| *value *= scale);
        (values, (mean + first) * size, spread * size)
    }

    /// The sum over the rows of this times `values`.
    #[inline]
    pub fn dot(&self, isa: Isa, values: &[f64]) -> f64 {
        match self {
            Self::Bits(bits) => isa.sum_where(bits, values),
            Self::Dense(own) => isa.dot(own, values),
        }
    }

    /// Adds `factor` times this to `totals`.
    #[inline]
    pub fn add_to(&self, isa: Isa, factor: f64, totals: &mut [f64]) {
        match self {
            Self::Bits(bits) => isa.add_where(bits, factor, totals),
            Self::Dense(own) => isa.add_scaled(factor, own, totals),
        }
    }

    /// The sums over the rows of this times `weights` times each of `others`.
    ///
    /// `uniform` promises that all weights are one; two bit sets then need only a popcount.
    pub fn products<'a>(
        &self,
        isa: Isa,
        weights: &[f64],
        uniform: bool,
        others: impl IntoIterator<Item = &'a Feature>,
    ) -> Vec<f64> {
        let mut weighted = None;
        let product = |other: &Feature| match (self, other) {
            (Self::Bits(own), Self::Bits(other)) if uniform => isa.count_both(own, other) as f64,
            _ => other.dot(isa, weighted.get_or_insert_with(|| self.times(isa, weights))),
        };
        others.into_iter().map(product).collect()
    }

    /// The sum over the rows of `weights` times this squared.
    pub fn weighted_square(&self, isa: Isa, weights: &[f64]) -> f64 {
        match self {
            Self::Bits(bits) => isa.sum_where(bits, weights),
            Self::Dense(own) => isa.dot(own, &self.times(isa, weights)),
        }
    }

    fn times(&self, isa: Isa, weights: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; weights.len()];
        self.add_to(isa, 1.0, &mut product);
        isa.vectorize(
            #[inline(always)]
            || product.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight),
        );
        product
    }
}

/// The matrix of the features' weighted products; see [`Feature::products`].
pub fn gram(
    features: &[&Feature],
    weights: &[f64],
    uniform: bool,
    workers: Workers,
) -> Result<Array2<f64>> {
    let (isa, size) = (workers.isa, features.len());
    let rows = workers.for_work(size * size * weights.len() / 16).map(0..size, |row| {
        features[row].products(isa, weights, uniform, features[..=row].iter().copied())
    })?;
    Ok(Array2::from_shape_fn((size, size), |(row, column)| rows[row.max(column)][row.min(column)]))
}
