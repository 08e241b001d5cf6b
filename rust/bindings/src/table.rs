//! Tables as they arrive from Python.

use numpy::ndarray::Axis;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rulemill_core::data::survey as surveys;
use rulemill_core::score::Input;
use rulemill_core::simd::Isa;
use rulemill_core::{Column, decimal};

/// `Table.values`: a matrix with one row for each column, or a list of columns.
#[derive(FromPyObject)]
pub enum Values<'py> {
    Matrix(PyReadonlyArray2<'py, f64>),
    List(Vec<Array<'py>>),
}

#[derive(FromPyObject)]
pub enum Array<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

impl Values<'_> {
    /// The column at `position`, if there is one.
    pub fn input(&self, position: usize) -> Option<Input<'_>> {
        match self {
            Self::Matrix(matrix) => {
                let matrix = matrix.as_array();
                (position < matrix.nrows())
                    .then(|| Input::Double(matrix.index_axis_move(Axis(0), position)))
            }
            Self::List(columns) => columns.get(position).map(|column| match column {
                Array::Double(values) => Input::Double(values.as_array()),
                Array::Single(values) => Input::Single(values.as_array()),
            }),
        }
    }

    /// All the columns, for fitting.
    pub fn doubles(&self) -> PyResult<Vec<Column<'_>>> {
        let double = |input| match input {
            Input::Double(column) => Ok(column),
            _ => Err(PyValueError::new_err("fitting needs double precision")),
        };
        (0..).map_while(|position| self.input(position)).map(double).collect()
    }
}

/// Each single-precision value as the double that prints the same.
#[pyfunction]
pub fn widen<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<'py, f32>,
) -> Bound<'py, PyArray1<f64>> {
    let values = values.as_array();
    let wide = py.detach(|| decimal::widen(Isa::best(), &values.to_vec()));
    PyArray1::from_vec(py, wide)
}

/// A dictionary's codes, in any of the widths that pandas and Arrow give them.
#[derive(FromPyObject)]
pub enum Codes<'py> {
    Byte(PyReadonlyArray1<'py, i8>),
    Short(PyReadonlyArray1<'py, i16>),
    Long(PyReadonlyArray1<'py, i32>),
}

/// The level at each code, or NaN where there is none. NumPy's `take` first widens the codes.
#[pyfunction]
pub fn decode<'py>(
    py: Python<'py>,
    levels: Vec<f32>,
    codes: Codes<'py>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    fn look_up<T: Copy + Into<i32>>(levels: &[f32], codes: &[T]) -> Vec<f32> {
        let level = |&code: &T| levels.get(code.into() as usize).copied().unwrap_or(f32::NAN);
        codes.iter().map(level).collect()
    }
    let values = match codes {
        Codes::Byte(codes) => look_up(&levels, codes.as_slice()?),
        Codes::Short(codes) => look_up(&levels, codes.as_slice()?),
        Codes::Long(codes) => look_up(&levels, codes.as_slice()?),
    };
    Ok(PyArray1::from_vec(py, values))
}

/// The roundest number from `low` up to but not including `high`.
#[pyfunction]
pub fn roundest(low: f64, high: f64) -> f64 {
    decimal::roundest(low, high)
}

/// The cut that divides single-precision values as `cut` does their printed ones.
#[pyfunction]
pub fn single_cut(cut: f64) -> f64 {
    decimal::single_cut(cut)
}

/// A column's special values, and its two values if it has just two.
type Survey = (Vec<f64>, Option<(f64, f64)>);

/// Surveys the columns at some positions.
#[pyfunction]
pub fn survey(py: Python<'_>, values: Values, positions: Vec<usize>) -> PyResult<Vec<Survey>> {
    let columns = values.doubles()?;
    let of = |column| match surveys::two_values(column) {
        None => (surveys::special_values(column), None),
        pair => (Vec::new(), pair),
    };
    Ok(py.detach(|| positions.iter().filter_map(|&at| columns.get(at)).map(of).collect()))
}
