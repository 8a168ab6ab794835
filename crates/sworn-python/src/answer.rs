//! A verified answer, in each form that Python may want it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use sworn_client::{Error, Outlets, PublicKey};

use crate::column::Consumer;
use crate::display::{MOST_ROWS, Preview};
use crate::error::{raise, warn};
use crate::frame::Frame;
use crate::verdict::Verdict;
use crate::{capsule, objects};

const FRAMES: &str = "sworn_client._frames";

/// Rows whose proof passed its check. Only the verifier makes one.
#[pyclass(module = "sworn_client", frozen, subclass)]
pub(crate) struct Answer {
    frame: Arc<Frame>,
    /// The SQL that this answers.
    #[pyo3(get)]
    pub(crate) question: String,
    /// Who signed the rows, and as of when.
    #[pyo3(get)]
    pub(crate) verdict: Py<Verdict>,
}

/// What an [`Answer`] is made of, on a thread that cannot touch Python.
pub(crate) struct Checked {
    pub(crate) frame: Frame,
    pub(crate) question: String,
    pub(crate) verdict: Verdict,
}

/// An answer's rows, in the types that Polars has.
#[pyclass(module = "sworn_client._native", frozen)]
struct ForPolars(Arc<Frame>);

impl Checked {
    /// The answer that `ask` gets, which `key` must have signed.
    pub(crate) fn gather(
        key: &PublicKey,
        outlets: Outlets<'_>,
        ask: impl FnOnce(Outlets<'_>) -> Result<sworn_client::Answer, Error>,
    ) -> Result<Self, Error> {
        let (frame, answer) = Frame::gather(outlets, ask)?;
        let (question, verdict) = (answer.question().into(), Verdict::of_answer(&answer, key));
        Ok(Self { frame, question, verdict })
    }

    pub(crate) fn into_answer(self, py: Python<'_>) -> PyResult<Answer> {
        self.verdict.warnings.iter().try_for_each(|warning| warn(py, warning))?;
        Ok(Answer::new(self.frame, self.question, Py::new(py, self.verdict)?))
    }
}

impl Answer {
    pub(crate) fn new(frame: Frame, question: String, verdict: Py<Verdict>) -> Self {
        Self { frame: frame.into(), question, verdict }
    }

    fn first_rows<T>(
        &self,
        py: Python<'_>,
        most: usize,
        make: impl Fn(Vec<Bound<'_, PyAny>>) -> PyResult<T>,
    ) -> PyResult<Vec<T>> {
        let column = |column| objects::of_column(py, column, most).map(Vec::into_iter);
        let mut columns = self.frame.columns.iter().map(column).collect::<PyResult<Vec<_>>>()?;
        let row = |place| {
            objects::take_turns(py, place)?;
            make(columns.iter_mut().filter_map(Iterator::next).collect())
        };
        (0..most.min(self.frame.len())).map(row).collect()
    }

    fn preview(&self, py: Python<'_>) -> PyResult<Preview<'_>> {
        let text = |value: &Bound<'_, PyAny>| (!value.is_none()).then(|| value.to_string());
        Ok(Preview {
            question: &self.question,
            verdict: self.verdict.get(),
            names: self.columns(),
            rows: self.first_rows(py, MOST_ROWS, |row| Ok(row.iter().map(text).collect()))?,
            all_rows: self.frame.len(),
        })
    }
}

#[pymethods]
impl Answer {
    /// The names of the columns. A second `count` is `count_2`.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.frame.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The rows, as a list of tuples of exact values.
    fn rows(&self, py: Python<'_>) -> PyResult<Vec<Py<PyTuple>>> {
        self.first_rows(py, usize::MAX, |row| PyTuple::new(py, row).map(Bound::unbind))
    }

    /// The rows as a `pyarrow.Table`.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import(FRAMES)?.call_method1("to_arrow", (this,))
    }

    /// The rows as a `pandas.DataFrame`. It takes pyarrow too.
    fn to_pandas<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import(FRAMES)?.call_method1("to_pandas", (this,))
    }

    /// The rows as a `polars.DataFrame`.
    fn to_polars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import(FRAMES)?.call_method1("to_polars", (ForPolars(Arc::clone(&self.frame)),))
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        stream(py, &self.frame, Consumer::Any, requested_schema)
    }

    fn __len__(&self) -> usize {
        self.frame.len()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.preview(py)?.to_text())
    }

    fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.preview(py)?.to_html())
    }
}

#[pymethods]
impl ForPolars {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        stream(py, &self.0, Consumer::Polars, requested_schema)
    }
}

/// The interface lets a request for other types be ignored, and the consumer then casts.
fn stream<'py>(
    py: Python<'py>,
    frame: &Frame,
    consumer: Consumer,
    _requested_schema: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyCapsule>> {
    capsule::export(py, py.detach(|| frame.to_batches(consumer)).map_err(raise)?)
}
