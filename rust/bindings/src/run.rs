//! Runs a kernel without the GIL, and turns its errors into Python's.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use pyo3::create_exception;
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use rulemill_core::workers::{Workers, with_threads};
use rulemill_core::{Column, Error, Result};

/// Looking for a signal takes the GIL, so it is done only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);
const CELLS_PER_THREAD: usize = 1_000;

create_exception!(rulemill._core, Refusal, PyValueError, "A reason, and the position at fault.");

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Refused(reason, at) => Refusal::new_err((format!("{reason:?}"), at)),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Up to `most` threads, as many as a table of some `columns` can keep busy.
pub fn threads_for(most: usize, columns: &[Column]) -> usize {
    most.min(columns.iter().map(Column::len).sum::<usize>() / CELLS_PER_THREAD)
}

/// Runs `kernel` on some `threads`. It is stopped when a signal handler raises.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    threads: usize,
    kernel: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let next_look = Mutex::new(Instant::now() + SIGNAL_INTERVAL);
    let should_stop = || {
        if let Ok(mut next_look) = next_look.lock()
            && Instant::now() >= *next_look
        {
            if let Err(error) = Python::attach(|py| py.check_signals()) {
                raised.get_or_init(|| error);
            }
            *next_look = Instant::now() + SIGNAL_INTERVAL;
        }
        raised.get().is_some()
    };
    let result = py.detach(|| with_threads(threads, &should_stop, kernel));
    raised.into_inner().map_or_else(|| result.map_err(to_python), Err)
}
