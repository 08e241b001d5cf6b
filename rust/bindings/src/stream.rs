//! SR4-Fit on a table that comes a block at a time; `rulemill.sr4fit.streamed` makes the passes.

use numpy::ndarray::Array2;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use rulemill_core::fit::streamed;
use rulemill_core::glm::{Derivatives, Outputs, Prior, Summary, Target};

use crate::data::Response;
use crate::run::{interruptible, threads_for};
use crate::sr4fit::{Fitted, Problem, Settings};
use crate::table::Values;
use crate::term::{Term, unwrap};

/// A term's support, mean, spread and outcome.
type PlainSummary = (f64, f64, f64, Vec<f64>);

/// Returns the loss at some scores and, with a row for each score, the means, the weighted
/// residuals and the weighted curvatures.
#[pyfunction]
pub fn derivatives<'py>(
    py: Python<'py>,
    scores: Values<'py>,
    response: Response<'py>,
) -> PyResult<(f64, [Bound<'py, PyArray2<f64>>; 3])> {
    let (scores, response) = (scores.doubles()?, response.view());
    let (loss, matrices) = interruptible(py, 1, |workers| {
        let target = Target::unscaled(&response)?;
        let Derivatives { loss, means, residuals, curvatures } =
            target.derivatives(&scores, workers)?;
        let unpadded = |outputs: Outputs| {
            Array2::from_shape_fn((outputs.len(), target.rows), |(at, row)| outputs[at][row])
        };
        Ok((loss, [means, residuals, curvatures].map(unpadded)))
    })?;
    Ok((loss, matrices.map(|matrix| PyArray2::from_owned_array(py, matrix))))
}

/// Returns each term's summary, and the weight of the rows that meet its conditions.
#[pyfunction]
pub fn summaries(
    py: Python<'_>,
    values: Values,
    terms: Vec<Term>,
    response: Response,
) -> PyResult<Vec<(PlainSummary, f64)>> {
    let (columns, response) = (values.doubles()?, response.view());
    let terms: Vec<_> = terms.into_iter().map(unwrap).collect();
    let found = interruptible(py, 1, |workers| {
        Target::unscaled(&response)?.summaries(&terms, &columns, workers)
    })?;
    let plain = |(Summary { support, mean, spread, outcome }, weight)| {
        ((support, mean, spread, outcome), weight)
    };
    Ok(found.into_iter().map(plain).collect())
}

/// Returns the coefficients of some features, a run for each score. Each feature has a ridge about
/// its centre, and a sign or zero.
#[pyfunction]
pub fn solve<'py>(
    py: Python<'py>,
    features: Values<'py>,
    response: Response<'py>,
    priors: Vec<(f64, f64)>,
    start_and_centre: (Vec<f64>, Vec<f64>),
    tolerance: f64,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (features, response) = (features.doubles()?, response.view());
    let priors = priors.into_iter().map(|(ridge, sign)| Prior { ridge, sign }).collect();
    let (start, centre) = start_and_centre;
    let solved = interruptible(py, threads_for(threads, &features), |workers| {
        Target::unscaled(&response)?.solve(&features, priors, (start, &centre), tolerance, workers)
    })?;
    Ok(PyArray1::from_vec(py, solved))
}

/// Returns the least and the greatest target that is no gross error.
#[pyfunction]
pub fn kept_targets(py: Python<'_>, problem: Problem, settings: Settings) -> PyResult<(f64, f64)> {
    let (problem, config) = (problem.view()?, settings.config()?);
    interruptible(py, 1, |workers| streamed::kept_targets(problem, &config, workers))
}

/// Returns the model of the supplied terms, with their weights rounded.
#[pyfunction]
pub fn printed<'py>(
    py: Python<'py>,
    problem: Problem<'py>,
    settings: Settings,
    intercept: Vec<f64>,
    summaries: Vec<PlainSummary>,
    noise: f64,
) -> PyResult<Fitted<'py>> {
    let (problem, config) = (problem.view()?, settings.config()?);
    let summary = |(support, mean, spread, outcome)| Summary { support, mean, spread, outcome };
    let exact = (intercept, summaries.into_iter().map(summary).collect(), noise);
    let fitted =
        interruptible(py, 1, |workers| streamed::printed(problem, &config, exact, workers));
    Ok(Fitted::new(py, fitted?))
}
