//! Runs a kernel without the GIL, and turns its errors into Python's.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use rulemill_core::tuning::Tuning;
use rulemill_core::workers::Workers;
use rulemill_core::{Error, Result};

/// Looking for a signal takes the GIL, so it is done only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// The tuned numbers, with some changed by name.
pub fn tuning(changes: &BTreeMap<String, f64>) -> PyResult<Tuning> {
    let mut tuning = Tuning::DEFAULT;
    for (name, value) in changes {
        let entry = tuning.entries().into_iter().find(|entry| entry.0 == name);
        *entry.ok_or_else(|| PyValueError::new_err(format!("nothing tuned is {name}")))?.1 = *value;
    }
    Ok(tuning)
}

/// Runs `kernel` on up to `threads` threads, stopping it when a signal handler raises.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    threads: usize,
    kernel: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let caller = thread::current().id();
    let raised = OnceLock::new();
    let next_look = Mutex::new(Instant::now() + SIGNAL_INTERVAL);
    let should_stop = || {
        if thread::current().id() == caller
            && let Ok(mut next_look) = next_look.lock()
            && Instant::now() >= *next_look
        {
            if let Err(error) = Python::attach(|py| py.check_signals()) {
                raised.get_or_init(|| error);
            }
            *next_look = Instant::now() + SIGNAL_INTERVAL;
        }
        raised.get().is_some()
    };
    let result = py.detach(|| kernel(Workers::new(threads, &should_stop)));
    raised.into_inner().map_or_else(|| result.map_err(to_python), Err)
}
