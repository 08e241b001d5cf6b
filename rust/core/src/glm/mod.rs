//! Generalised linear models whose features are bit columns or dense ones.
//!
//! Every vector over rows is padded to whole words, with weight zero in the padding.

mod blocks;
mod design;
mod feature;
mod newton;
pub mod products;
mod robust;
mod shrinkage;
mod target;
mod unpenalized;

pub use blocks::Derivatives;
pub use design::{Design, Summary};
pub use feature::{Feature, Part};
pub use newton::{Fit, Pilot, Prior, Solver};
pub use robust::{Sandwich, robustified, sandwiches, with_excess};
pub use shrinkage::Shrinkage;
pub use target::Target;
pub use unpenalized::Estimate;

use crate::bits::{WORD, words_for};

/// One vector over the rows for each output of the model.
pub type Outputs = Vec<Vec<f64>>;

/// How an iterative fit ended.
#[derive(Debug, Clone, Copy)]
pub struct Trace {
    /// The value of what it minimised.
    pub objective: f64,
    /// The rounds that it took.
    pub rounds: usize,
    /// Whether it stopped by itself, rather than at the limit on rounds.
    pub converged: bool,
}

/// The values followed by zeros, up to a whole number of words.
pub fn padded(values: impl ExactSizeIterator<Item = f64>) -> Vec<f64> {
    let length = words_for(values.len()) * WORD;
    let mut vector = Vec::with_capacity(length);
    vector.extend(values);
    vector.resize(length, 0.0);
    vector
}
