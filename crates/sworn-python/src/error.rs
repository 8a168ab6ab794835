//! The client's errors and warnings, as the exceptions in `sworn_client._errors`.

use std::io;
use std::path::Path;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sworn_client::{Error, ErrorKind};

const MODULE: &str = "sworn_client._errors";

/// The exception of this error's kind.
pub(crate) fn raise(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Invalid => "InvalidError",
        ErrorKind::Rejected => "RejectedError",
        ErrorKind::Stale => "StaleError",
        ErrorKind::Refused => "RefusedError",
        _ => "FailedError",
    };
    let made = Python::attach(|py| {
        let exception = py.import(MODULE)?.call_method1(class, (error.to_string(),))?;
        if let Some(evidence) = error.evidence() {
            exception.setattr("evidence", PyBytes::new(py, evidence))?;
        }
        Ok(PyErr::from_value(exception))
    });
    made.unwrap_or_else(|failure| failure)
}

/// The `OSError` that Python's own `open` would raise, with the file's name.
pub(crate) fn of_file(path: &Path, error: io::Error) -> PyErr {
    let Some(number) = error.raw_os_error() else { return error.into() };
    PyOSError::new_err((number, error.kind().to_string(), path.as_os_str().to_owned()))
}

/// Fails if the program has made such warnings errors.
pub(crate) fn warn(py: Python<'_>, warning: &str) -> PyResult<()> {
    py.import(MODULE)?.call_method1("warn", (warning,)).map(drop)
}
