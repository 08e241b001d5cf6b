//! Scoring.

use numpy::{Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rulemill_core::score::reasons::Attribution;
use rulemill_core::score::{self, Gaps, Input, Rows};
use rulemill_core::simd::Isa;
use rulemill_core::{Result, bits, survival};

use crate::run::to_python;
use crate::table::Values;
use crate::term::{Term, operator, unwrap};

/// Below this many rows, handing over the GIL costs more than the work.
const FEW_ROWS: usize = 2048;

/// The columns that held a missing value.
type GapColumns = Vec<usize>;

/// For each rank and row, a subject and its effect.
type Reasons<'py> = (Bound<'py, PyArray2<i32>>, Bound<'py, PyArray2<f64>>);

/// A `rulemill.review.attribution.Plan`.
#[derive(FromPyObject)]
struct Plan<'py> {
    subjects: Vec<Vec<usize>>,
    means: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    scores: Option<PyReadonlyArray1<'py, usize>>,
    starts: PyReadonlyArray1<'py, f64>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    sign: f64,
}

/// Terms compiled for evaluation.
#[pyclass(frozen, module = "rulemill._core")]
pub struct Scorer(score::Scorer);

#[pymethods]
impl Scorer {
    #[new]
    fn new(terms: Vec<Term>) -> Self {
        Self(score::Scorer::new(terms.into_iter().map(unwrap).collect(), Isa::best()))
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        source: Source<'py>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, GapColumns)> {
        let values = PyArray2::zeros(py, [self.0.n_terms(), source.2], false);
        let gaps = source
            .run(py, values.readwrite().as_slice_mut()?, |rows, out| self.0.values(rows, out))?;
        Ok((values, gaps))
    }

    fn sum<'py>(
        &self,
        py: Python<'py>,
        source: Source<'py>,
        intercept: PyReadonlyArray1<'py, f64>,
        weights: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, GapColumns)> {
        let (intercept, weights) = (intercept.as_slice()?, weights.as_slice()?);
        let scores = PyArray2::zeros(py, [source.2, intercept.len()], false);
        let gaps = source.run(py, scores.readwrite().as_slice_mut()?, |rows, scores| {
            self.0.sum(rows, intercept, weights, scores)
        })?;
        Ok((scores, gaps))
    }

    fn reasons<'py>(
        &self,
        py: Python<'py>,
        source: Source<'py>,
        plan: Plan<'py>,
        ranks: usize,
    ) -> PyResult<(Reasons<'py>, GapColumns)> {
        let attribution = Attribution {
            subjects: &plan.subjects,
            means: plan.means.as_slice()?,
            weights: plan.weights.as_slice()?,
            scores: plan.scores.as_ref().map(|own| own.as_slice()).transpose()?,
            starts: plan.starts.as_slice()?,
            offsets: plan.offsets.as_ref().map(|own| own.as_slice()).transpose()?,
            sign: plan.sign,
        };
        let chosen = PyArray2::zeros(py, [ranks, source.2], false);
        let sizes = PyArray2::zeros(py, [ranks, source.2], false);
        let mut subjects = chosen.readwrite();
        let subjects = subjects.as_slice_mut()?;
        let gaps = source.run(py, sizes.readwrite().as_slice_mut()?, |rows, sizes| {
            self.0.reasons(rows, &attribution, subjects, sizes)
        })?;
        Ok(((chosen, sizes), gaps))
    }

    fn first<'py>(
        &self,
        py: Python<'py>,
        source: Source<'py>,
    ) -> PyResult<(Bound<'py, PyArray1<i64>>, GapColumns)> {
        let positions = PyArray1::zeros(py, source.2, false);
        let gaps = source
            .run(py, positions.readwrite().as_slice_mut()?, |rows, out| self.0.first(rows, out))?;
        Ok((positions, gaps))
    }

    fn cover<'py>(
        &self,
        py: Python<'py>,
        source: Source<'py>,
    ) -> PyResult<(Bound<'py, PyArray2<u64>>, GapColumns)> {
        let sets = PyArray2::zeros(py, [self.0.n_terms(), bits::words_for(source.2)], false);
        let gaps = source
            .run(py, sets.readwrite().as_slice_mut()?, |rows, out| self.0.cover(rows, out))?;
        Ok((sets, gaps))
    }
}

/// Values, where in them each input of the terms is, and the number of rows.
#[derive(FromPyObject)]
pub struct Source<'py>(Values<'py>, Vec<Place>, usize);

/// A column's position, or an operator and the positions of its two operands.
#[derive(FromPyObject)]
enum Place {
    Stored(usize),
    Derived(String, usize, usize),
}

impl Place {
    fn input<'a>(&self, values: &'a Values) -> Option<Input<'a>> {
        match *self {
            Self::Stored(at) => values.input(at),
            Self::Derived(ref symbol, first, second) => {
                match (values.input(first)?, values.input(second)?) {
                    (Input::Double(first), Input::Double(second)) => {
                        Some(Input::Derived(operator(symbol).ok()?, [first, second]))
                    }
                    _ => None,
                }
            }
        }
    }
}

impl Source<'_> {
    fn run<T: Element + Send>(
        &self,
        py: Python<'_>,
        output: &mut [T],
        kernel: impl FnOnce(Rows, &mut [T]) -> Result<Gaps> + Send,
    ) -> PyResult<GapColumns> {
        let Self(values, places, count) = self;
        let columns: Vec<_> = places.iter().filter_map(|place| place.input(values)).collect();
        let rows = Rows { columns: &columns, count: *count };
        let run = || kernel(rows, output);
        let found =
            if rows.count < FEW_ROWS { run() } else { py.detach(run) }.map_err(to_python)?;
        Ok((0..found.len()).filter(|&column| found[column]).collect())
    }
}

/// Harrell's concordance of risks with times, which are negative where censored.
#[pyfunction]
pub fn concordance(
    py: Python<'_>,
    times: PyReadonlyArray1<f64>,
    risks: PyReadonlyArray1<f64>,
    weights: PyReadonlyArray1<f64>,
) -> PyResult<f64> {
    let (times, risks, weights) = (times.as_slice()?, risks.as_slice()?, weights.as_slice()?);
    Ok(py.detach(|| survival::concordance(times, risks, weights)))
}

/// The share that lasts beyond each of some times, `at`; NaN where it cannot be known.
#[pyfunction]
pub fn kaplan_meier(
    times: PyReadonlyArray1<f64>,
    weights: PyReadonlyArray1<f64>,
    at: Vec<f64>,
) -> PyResult<Vec<f64>> {
    let (times, weights) = (times.as_slice()?, weights.as_slice()?);
    Ok(survival::Lifetimes { times, weights, order: &survival::time_order(times) }
        .kaplan_meier(&at))
}
