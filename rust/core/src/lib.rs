//! The kernels of rulemill. Nothing here knows of Python.
//!
//! A table is a slice of [`Column`]s of `f64`: NaN is a missing value and a category is its code.

pub mod binning;
pub mod bits;
pub mod cholesky;
pub mod concordance;
pub mod decimal;
pub mod error;
pub mod glm;
pub mod loss;
pub mod neurorule;
pub mod score;
pub mod search;
pub mod simd;
pub mod sr3;
pub mod survey;
pub mod term;
pub mod tuning;
pub mod workers;

pub use error::{Error, Result};

/// One column of a table, with any stride, so that a caller's matrix is never copied.
// `ArrayView1` spelled out: that alias is invariant in its lifetime.
pub type Column<'a, T = f64> = ndarray::ArrayBase<ndarray::ViewRepr<&'a T>, ndarray::Ix1, T>;
