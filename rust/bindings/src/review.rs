//! What reviewing a model needs besides its scores.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rulemill_core::error::require;
use rulemill_core::survival;

use crate::run::to_python;

/// For each row, the weight of the rows that it is concordant with, and comparable with.
#[pyfunction]
pub fn pair_sums<'py>(
    py: Python<'py>,
    times: PyReadonlyArray1<f64>,
    risks: PyReadonlyArray1<f64>,
    weights: PyReadonlyArray1<f64>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let (times, risks, weights) = (times.as_slice()?, risks.as_slice()?, weights.as_slice()?);
    let is_whole = risks.len() == times.len() && weights.len() == times.len();
    require(is_whole, "ragged columns").map_err(to_python)?;
    let sums = py.detach(|| survival::pair_sums(times, risks, weights));
    Ok(sums.map(|own| PyArray1::from_vec(py, own)))
}
