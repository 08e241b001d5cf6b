//! The rows to learn from, as `rulemill.problem` holds them, and what they show.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rulemill_core::binning::{Kind, Roundness};
use rulemill_core::data::input::{self, Meaning, Vector};
use rulemill_core::data::inspection::{Inspected, Note};
use rulemill_core::error::require;
use rulemill_core::term::Derivation;

use crate::run::{interruptible, to_python};
use crate::table::Values;
use crate::term::operator;

type Floats<'py> = PyReadonlyArray1<'py, f64>;
type Positions<'py> = Bound<'py, PyArray1<u32>>;
/// Each note's kind, the column that it is about, and its numbers.
pub type Notes = Vec<(&'static str, Option<usize>, Vec<f64>)>;

#[derive(FromPyObject)]
pub struct Response<'py> {
    loss: String,
    parameter: Option<f64>,
    values: Floats<'py>,
    weights: Option<Floats<'py>>,
    offsets: Option<Floats<'py>>,
    exposures: Option<Floats<'py>>,
}

impl Response<'_> {
    pub fn view(&self) -> input::Response<'_> {
        let [weights, offsets, exposures] = [&self.weights, &self.offsets, &self.exposures]
            .map(|vector| vector.as_ref().map(|vector| Vector::from(vector.as_array())));
        let (loss, parameter) = (self.loss.clone(), self.parameter.unwrap_or_default());
        input::Response {
            loss,
            parameter,
            values: self.values.as_array().into(),
            weights,
            offsets,
            exposures,
        }
    }
}

#[derive(FromPyObject)]
struct Input {
    meaning: String,
    n_categories: Option<usize>,
    round_dates: Option<Vec<Vec<f64>>>,
    cuts: Option<Vec<f64>>,
    origin: usize,
    is_cycle: bool,
    has_missing: bool,
    has_sentinels: bool,
    two_values: Option<(f64, f64)>,
    constraints: (f64, bool, bool, bool, bool, bool, bool, bool),
    derivation: Option<(String, usize, usize)>,
}

impl Input {
    fn with<'a>(&self, values: Vector<'a>) -> PyResult<input::Input<'a>> {
        let Self { origin, is_cycle, has_missing, has_sentinels, two_values, .. } = *self;
        let meaning = match self.meaning.as_str() {
            "number" => Meaning::Number,
            "duration" => Meaning::Duration,
            "date" => Meaning::Date,
            "ordinal" => Meaning::Ordinal,
            "category" => Meaning::Category,
            "boolean" => Meaning::Boolean,
            other => return Err(PyValueError::new_err(format!("no input is a {other}"))),
        };
        let listed = self
            .cuts
            .clone()
            .map(Roundness::Only)
            .or(self.round_dates.clone().map(Roundness::Listed));
        let ordered = Kind::Ordered(listed.unwrap_or(Roundness::Decimal));
        let kind = self.n_categories.map_or(ordered, Kind::Categories);
        let (direction, alone, linear, barred, pinned, operand, may_log, needs_log) =
            self.constraints;
        let constraints = input::Constraints {
            direction,
            alone,
            linear,
            barred,
            pinned,
            operand,
            may_log,
            needs_log,
        };
        let derivation = match self.derivation {
            Some((ref symbol, first, second)) => {
                Some(Derivation { operator: operator(symbol)?, operands: [first, second] })
            }
            None => None,
        };
        Ok(input::Input {
            values,
            meaning,
            kind,
            origin,
            derivation,
            is_cycle,
            has_missing,
            has_sentinels,
            two_values,
            constraints,
        })
    }
}

#[derive(FromPyObject)]
pub struct Data<'py> {
    values: Values<'py>,
    inputs: Vec<Input>,
    response: Response<'py>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    named: bool,
}

impl Data<'_> {
    pub fn view(&self) -> PyResult<input::Data<'_>> {
        let (columns, response) = (self.values.doubles()?, self.response.view());
        let is_whole = columns.len() == self.inputs.len()
            && columns.iter().all(|it| it.len() == response.values.len());
        require(is_whole, "ragged columns").map_err(to_python)?;
        let inputs =
            self.inputs.iter().zip(columns).map(|(input, values)| input.with(values.into()));
        Ok(input::Data {
            inputs: inputs.collect::<PyResult<_>>()?,
            response,
            groups: self.groups.as_ref().map(|groups| groups.as_array().to_vec()),
            named: self.named,
        })
    }
}

pub fn coded(notes: Vec<Note>) -> Notes {
    let code = |note| match note {
        Note::GrossErrors(count) => ("gross errors", None, vec![count as f64]),
        Note::RowNumber(column) => ("row number", Some(column), Vec::new()),
        Note::Key(column, labels) => ("key", Some(column), labels),
        Note::Trend(column, end) => ("trend", Some(column), vec![end]),
        Note::Leak(column) => ("leak", Some(column), Vec::new()),
        Note::UsualRange(column, (low, high), has_zeros) => {
            ("usual range", Some(column), vec![low, high, f64::from(has_zeros)])
        }
    };
    notes.into_iter().map(code).collect()
}

/// Screens the columns. Returns the rows' canonical order, their groups, whether each input is
/// barred, and the notes.
#[pyfunction]
pub fn inspect<'py>(py: Python<'py>, data: Data<'py>) -> PyResult<Bound<'py, PyAny>> {
    let data = data.view()?;
    let Inspected { data, order, notes, .. } = interruptible(py, 1, |workers| {
        let mut inspected = Inspected::new(data, None, workers)?;
        inspected.screen_columns().map(|()| inspected)
    })?;
    let barred: Vec<bool> = data.inputs.iter().map(|input| input.constraints.barred).collect();
    let groups: Option<Positions> = data.groups.map(|groups| PyArray1::from_vec(py, groups));
    (PyArray1::from_vec(py, order), groups, barred, coded(notes)).into_bound_py_any(py)
}

/// The notes on the `inputs` that a model came to read.
#[pyfunction]
pub fn notes_for(py: Python<'_>, data: Data, inputs: Vec<usize>) -> PyResult<Notes> {
    let data = data.view()?;
    require(inputs.iter().all(|&at| at < data.inputs.len()), "no such input").map_err(to_python)?;
    interruptible(py, 1, |workers| {
        Inspected::new(data, None, workers)?.notes_for(inputs.into_iter())
    })
    .map(coded)
}
