//! What reviewing a model needs besides its scores.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use rulemill_core::error::require;
use rulemill_core::{facts, survival};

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

/// A subject's values, the digits that its numbers keep, and its cuts and sentinels.
type Subject<'py> = (PyReadonlyArray1<'py, f64>, Option<i32>, Vec<f64>, Vec<f64>);

/// Each subject's distinct values. `chosen` is changed to positions among them all.
#[pyfunction]
pub fn distinct_values<'py>(
    py: Python<'py>,
    subjects: Vec<Subject<'py>>,
    mut chosen: PyReadwriteArray2<'py, i32>,
) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
    let subjects: Vec<_> = subjects
        .iter()
        .map(|(values, digits, cuts, sentinels)| facts::Subject {
            values: values.as_array(),
            digits: *digits,
            cuts: cuts.clone(),
            sentinels: sentinels.clone(),
        })
        .collect();
    let (rows, chosen) = (chosen.as_array().ncols(), chosen.as_slice_mut()?);
    let found = py.detach(|| facts::distinct_values(&subjects, rows, chosen)).map_err(to_python)?;
    Ok(found.into_iter().map(|own| PyArray1::from_vec(py, own)).collect())
}
