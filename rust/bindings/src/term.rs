//! The one form in which a term crosses between Python and the kernels, in both directions.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use rulemill_core::term::{self, Clip, Values};

/// A column, whether a missing value passes, a range open below, and for categories instead
/// whether an unseen one passes and then each known one.
type Condition = (usize, bool, (f64, f64), Option<Vec<bool>>);

/// A term on the columns at some positions of a table.
#[pyclass(frozen, from_py_object, module = "rulemill._core")]
#[derive(Clone)]
pub struct Term(pub term::Term);

#[pymethods]
impl Term {
    #[staticmethod]
    fn rule(conditions: Vec<Condition>) -> Self {
        let condition = |(column, missing, (low, high), flags): Condition| {
            let values = flags.map_or(Values::Between(low, high), Values::Categories);
            term::Condition { column, values, missing }
        };
        Self(term::Term::Rule(conditions.into_iter().map(condition).collect()))
    }

    #[staticmethod]
    fn linear(column: usize, low: f64, high: f64, fill: f64) -> Self {
        Self(term::Term::Linear(column, Clip { bounds: (low, high), fill }))
    }

    /// The name of the constructor that makes this term, and its arguments.
    fn parts(&self, py: Python<'_>) -> PyResult<(&'static str, Py<PyAny>)> {
        let plain = |term::Condition { column, values, missing }| match values {
            Values::Between(low, high) => (column, missing, (low, high), None),
            Values::Categories(flags) => (column, missing, (0.0, 0.0), Some(flags)),
        };
        Ok(match self.0.clone() {
            term::Term::Rule(conditions) => {
                let conditions: Vec<Condition> = conditions.into_iter().map(plain).collect();
                ("rule", (conditions,).into_py_any(py)?)
            }
            term::Term::Linear(column, Clip { bounds: (low, high), fill }) => {
                ("linear", (column, low, high, fill).into_py_any(py)?)
            }
        })
    }
}

pub fn unwrap(terms: Vec<Term>) -> Vec<term::Term> {
    terms.into_iter().map(|term| term.0).collect()
}
