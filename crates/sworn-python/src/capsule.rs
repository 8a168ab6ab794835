//! Arrow's PyCapsule interface, by which libraries hand each other batches with no copy.

use std::ffi::CStr;

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const STREAM: &CStr = c"arrow_array_stream";

/// What `__arrow_c_stream__` returns. The capsule releases a stream that nobody takes.
pub(crate) fn export(
    py: Python<'_>,
    batches: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

/// The batches of anything that has `__arrow_c_stream__`.
#[expect(unsafe_code, reason = "a capsule holds a raw pointer")]
pub(crate) fn import(frame: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by the interface, a capsule of this name points to an ArrowArrayStream, and `capsule`
    // keeps that alive. This moves it out, and leaves a released one for the capsule to free.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    RecordBatchStreamReader::try_new(stream)
        .map_err(|why| PyTypeError::new_err(format!("this is not a table of rows: {why}")))
}
