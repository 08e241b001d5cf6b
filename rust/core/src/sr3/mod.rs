//! Sparse relaxed regularised regression (SR3; Zheng and others, 2019).
//!
//! [`alternation`] is SR4-Fit's published solver, and [`path`] gives the default search its start.

pub mod alternation;
pub mod path;

/// SR3's two vectors at one penalty, each as a run of values for each output.
#[derive(Debug, Clone, Default)]
pub struct Relaxation {
    /// The dense weights that fit the data.
    pub beta: Vec<f64>,
    /// Their sparse partners, which select the terms.
    pub w: Vec<f64>,
    /// The penalty.
    pub lambda: f64,
    /// Each term's multiple of it.
    pub factors: Vec<f64>,
    /// Sweeps or alternations that it took.
    pub iterations: usize,
}
