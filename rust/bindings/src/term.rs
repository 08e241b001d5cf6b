//! The one form in which a term crosses between Python and the kernels, in both directions: a list
//! of factors, each its kind, its input's position, and then its own fields.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rulemill_core::term::{self, Clip, Condition, Operator, Transform, Values};

/// Whether a missing value passes, a range open below, and for categories instead whether an
/// unseen one passes and then each known one.
type Test = (bool, (f64, f64), Option<Vec<bool>>);

#[derive(Clone)]
pub struct Factor(term::Factor);

impl<'py> FromPyObject<'_, 'py> for Factor {
    type Error = PyErr;

    fn extract(factor: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (kind, column, fields): (String, usize, Bound<PyAny>) = factor.extract()?;
        Ok(Self(match kind.as_str() {
            "condition" => {
                let (missing, (low, high), flags): Test = fields.extract()?;
                let values = flags.map_or(Values::Between(low, high), Values::Categories);
                term::Factor::Condition(Condition { column, values, missing })
            }
            "linear" => {
                let (low, high, fill) = fields.extract()?;
                term::Factor::Clipped(column, Clip::linear((low, high), fill))
            }
            "trend" => {
                let (low, high, fill) = fields.extract()?;
                let clip = Clip { bounds: (low, high), fill, transform: Transform::Years };
                term::Factor::Clipped(column, clip)
            }
            "log" => {
                let (low, high, fill, shift) = fields.extract()?;
                let clip = Clip { bounds: (low, high), fill, transform: Transform::Log(shift) };
                term::Factor::Clipped(column, clip)
            }
            _ => return Err(PyValueError::new_err(format!("no factor is of the kind {kind}"))),
        }))
    }
}

impl<'py> IntoPyObject<'py> for Factor {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            term::Factor::Condition(condition) => {
                let interval = condition.interval();
                let flags = if let Values::Categories(flags) = condition.values {
                    Some(flags)
                } else {
                    None
                };
                ("condition", condition.column, (condition.missing, interval, flags))
                    .into_bound_py_any(py)
            }
            term::Factor::Clipped(column, Clip { bounds: (low, high), fill, transform }) => {
                match transform {
                    Transform::Identity => {
                        ("linear", column, (low, high, fill)).into_bound_py_any(py)
                    }
                    Transform::Years => ("trend", column, (low, high, fill)).into_bound_py_any(py),
                    Transform::Log(shift) => {
                        ("log", column, (low, high, fill, shift)).into_bound_py_any(py)
                    }
                }
            }
        }
    }
}

pub type Term = Vec<Factor>;

pub fn unwrap(factors: Term) -> term::Term {
    let term = term::Term { factors: factors.into_iter().map(|factor| factor.0).collect() };
    term.clone().simplified().unwrap_or(term)
}

pub fn wrap(term: term::Term) -> Term {
    term.factors.into_iter().map(Factor).collect()
}

/// The same term with at most one condition on each input, or None if no row could meet it.
#[pyfunction]
pub fn conjoin(factors: Term) -> Option<Term> {
    unwrap(factors).simplified().map(wrap)
}

pub fn operator(symbol: &str) -> PyResult<Operator> {
    let found = Operator::SYMBOLS.iter().find(|(_, own)| *own == symbol);
    found.map(|it| it.0).ok_or_else(|| PyValueError::new_err(format!("no operator is {symbol}")))
}

pub fn symbol(operator: Operator) -> &'static str {
    Operator::SYMBOLS.iter().find(|(own, _)| *own == operator).expect("all are listed").1
}

/// The values of a derived input, given those of its operands.
#[pyfunction]
pub fn derive<'py>(
    symbol: &str,
    first: PyReadonlyArray1<'py, f64>,
    second: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, first, second) = (first.py(), first.as_array(), second.as_array());
    if first.len() != second.len() {
        return Err(PyValueError::new_err("ragged columns"));
    }
    Ok(PyArray1::from_vec(py, operator(symbol)?.combine(&first, &second)))
}
