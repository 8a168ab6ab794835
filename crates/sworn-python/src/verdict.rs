//! Who signed an answer, as of when, and how far it can be relied on.

use std::time::Duration;

use pyo3::prelude::*;
use sworn_client::{Answer, PublicKey, Quality, Update, verdict};
use sworn_query::Kind;
use sworn_types::Timestamp;

use crate::objects;

/// What the verifier found. As text, it is what the `sworn` command prints under an answer.
#[pyclass(module = "sworn_client", frozen)]
pub(crate) struct Verdict {
    text: String,
    as_of: Timestamp,
    quality: Quality,
    /// The public key that signed the rows.
    #[pyo3(get)]
    key: String,
    /// Whether a window reaches past the retention, or before collection began.
    #[pyo3(get)]
    is_partial: bool,
    /// Whether a view of statistics signs that some of its figures are not up to date.
    #[pyo3(get)]
    is_incomplete: bool,
    /// What went wrong on the way. These may quote servers, and are not verified.
    #[pyo3(get)]
    pub(crate) warnings: Vec<String>,
}

impl Verdict {
    pub(crate) fn of_answer(answer: &Answer, key: &PublicKey) -> Self {
        Self {
            text: verdict::of_answer(answer, key),
            as_of: answer.as_of().into(),
            quality: answer.quality(),
            key: key.to_string(),
            is_partial: answer.is_partial(),
            is_incomplete: answer.is_incomplete(),
            warnings: answer.warnings().to_vec(),
        }
    }

    pub(crate) fn of_update(update: &Update, key: &PublicKey) -> Self {
        let (verified, quality) = (update.verified(), update.quality());
        let (window, kind) = (&verified.window, update.kind().name());
        let mut views = verified.heads.iter().filter_map(|it| it.claim.state.view.as_ref());
        let signed = verdict::of_update(&verified.heads, quality, key);
        let short = verified.shortfall.map(|why| format!("; it {why}")).unwrap_or_default();
        let gap = "windows just before this one are missing, as their rows expired unread";
        Self {
            text: format!(
                "{signed}\n{kind}: the window from {} to {}{short}",
                window.start, window.end
            ),
            as_of: update.as_of().into(),
            quality,
            key: key.to_string(),
            is_partial: update.is_partial(),
            is_incomplete: views.any(|view| view.incomplete_before.is_some()),
            warnings: Vec::from_iter(update.follows_gap().then(|| gap.into())),
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().map(str::trim_start)
    }
}

#[pymethods]
impl Verdict {
    /// When the publisher last vouched that the streams had no newer rows.
    #[getter]
    fn as_of<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        objects::of_time(py, self.as_of, Kind::Plain)
    }

    /// How far behind the present the rows may be.
    #[getter]
    fn delay(&self) -> Duration {
        self.quality.delay()
    }

    /// The least share of arriving rows that was kept, from 0 to 1.
    #[getter]
    fn sampling_rate(&self) -> f64 {
        self.quality.sampling_rate()
    }

    /// Whether counts, sums and averages are estimates from a sample.
    #[getter]
    fn is_estimate(&self) -> bool {
        self.quality.is_estimate()
    }

    fn __repr__(&self) -> String {
        Vec::from_iter(self.lines()).join("\n")
    }
}
