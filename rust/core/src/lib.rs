//! The kernels of rulemill. Nothing here knows of Python.
//!
//! A table is a slice of [`Column`]s of `f64`: NaN is a missing value and a category is its code.

pub mod binning;
pub mod bits;
pub mod cholesky;
pub mod data;
pub mod decimal;
pub mod error;
pub mod facts;
pub mod finish;
pub mod fit;
pub mod glm;
pub mod loss;
pub mod neurorule;
pub mod score;
pub mod search;
pub mod simd;
pub mod sr3;
mod strided;
pub mod survival;
pub mod term;
pub mod tuning;
pub mod workers;

pub use error::{Error, Result};

/// One row from each whole run of `step`. Its place in the run moves by the golden ratio: a fixed
/// step could keep time with a cycle, such as of months.
fn spread_rows(rows: usize, step: usize) -> impl Iterator<Item = usize> {
    const GOLDEN: u32 = 0x9E37_79B9;
    let place =
        move |run: usize| (u64::from((run as u32).wrapping_mul(GOLDEN)) * step as u64) >> 32;
    (0..rows / step).map(move |run| run * step + place(run) as usize)
}

/// One column of a table, with any stride, so that a caller's matrix is never copied.
// `ArrayView1` spelled out: that alias is invariant in its lifetime.
pub type Column<'a, T = f64> = ndarray::ArrayBase<ndarray::ViewRepr<&'a T>, ndarray::Ix1, T>;
