//! The Cholesky factorisation `A = U'U` of the small systems that fits solve.
//!
//! It gives the same bits on every processor, which libraries that pick their own kernels do not.

use ndarray::Array2;

use crate::simd::Isa;
use crate::{Error, Result};

/// A factor `U`, in the upper triangle of a row-major square.
#[derive(Debug)]
pub struct Cholesky {
    upper: Vec<f64>,
    size: usize,
    isa: Isa,
}

impl Cholesky {
    /// Factors a symmetric matrix, or fails if it is not positive definite.
    pub fn new(matrix: Array2<f64>, isa: Isa) -> Result<Self> {
        let (size, mut upper) = (matrix.nrows(), matrix.into_raw_vec_and_offset().0);
        for row in 0..size {
            let (above, own) = upper.split_at_mut(row * size);
            let own = &mut own[row..size];
            subtract(
                isa,
                own,
                above.chunks_exact(size).map(|other| (other[row], 0, &other[row..])),
            );
            let root =
                Some(own[0].sqrt()).filter(|root| root.is_normal()).ok_or(Error::Unsolvable)?;
            own.iter_mut().for_each(|value| *value /= root);
        }
        Ok(Self { upper, size, isa })
    }

    /// Turns `b` into the `x` of `A x = b`.
    pub fn solve(&self, vector: &mut [f64]) {
        for (at, row) in self.upper.chunks_exact(self.size).enumerate() {
            vector[at] /= row[at];
            self.isa.add_scaled(-vector[at], &row[at + 1..], &mut vector[at + 1..]);
        }
        for (at, row) in self.upper.chunks_exact(self.size).enumerate().rev() {
            vector[at] = (vector[at] - self.isa.dot(&row[at + 1..], &vector[at + 1..])) / row[at];
        }
    }

    /// The rows of `U^-1`, whose products with one another are the entries of `A^-1`.
    pub fn whitener(&self) -> Vec<Vec<f64>> {
        let mut rows = vec![vec![0.0; self.size]; self.size];
        for (at, factor) in self.upper.chunks_exact(self.size.max(1)).enumerate().rev() {
            let (own, below) = rows[at..].split_first_mut().expect("the row is there");
            own[at] = 1.0;
            let others =
                (at + 1..).zip(&*below).map(|(from, row)| (factor[from], from, &row[from..]));
            subtract(self.isa, own, others);
            own.iter_mut().for_each(|value| *value /= factor[at]);
        }
        rows
    }

    /// The rows of `A^-1`.
    pub fn inverse(&self) -> Vec<Vec<f64>> {
        let (whitener, mut rows) = (self.whitener(), vec![vec![0.0; self.size]; self.size]);
        for (i, j) in (0..self.size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            rows[i][j] = self.isa.dot(&whitener[i][i..], &whitener[j][i..]);
            rows[j][i] = rows[i][j];
        }
        rows
    }
}

/// Subtracts from `totals` each factor times its values, which start at the position given.
fn subtract<'a>(isa: Isa, totals: &mut [f64], rows: impl Iterator<Item = (f64, usize, &'a [f64])>) {
    isa.vectorize(
        #[inline(always)]
        || {
            for (factor, start, values) in rows {
                totals[start..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, value)| *to -= factor * value);
            }
        },
    );
}
