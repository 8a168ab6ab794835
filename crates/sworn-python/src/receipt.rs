//! Sending a table, and what the publisher says of it.

use pyo3::prelude::*;
use sworn_client::{Client, Error};

use crate::error::raise;
use crate::parts::Parts;
use crate::{capsule, job};

/// A publisher's word that some rows are durable. It is not signed: a query with `after=` gives proof.
#[pyclass(module = "sworn_client", frozen, get_all)]
#[derive(Default)]
pub(crate) struct Receipt {
    /// How many rows were stored.
    rows: u64,
    /// How many were not: no granted view needs them, they were erased before, or an overloaded
    /// server kept only a sample.
    left_out: u64,
    /// The columns whose values were not stored.
    columns_left_out: Vec<String>,
    /// How many rows named no subject, in a stream that has subjects.
    without_subject: u64,
    /// Whether an earlier call with the same idempotency key had stored them all.
    is_repeat: bool,
    /// The name of the last write, which any reader can wait for.
    write: String,
}

impl Receipt {
    /// Sends all of `frame`, in as many writes as it takes.
    pub(crate) fn of_sending(
        client: &Client,
        stream: &str,
        frame: &Bound<'_, PyAny>,
        key: Option<&str>,
    ) -> PyResult<Self> {
        let (py, mut parts) = (frame.py(), Parts::new(capsule::import(frame)?));
        let (mut total, mut writes) = (Self { is_repeat: true, ..Self::default() }, 0);
        while !parts.has_ended() {
            // Reading the frame may run Python, so it stays on the caller's thread.
            let part = py.detach(|| parts.next_part());
            let part = part.map_err(|why| Error::invalid(format!("cannot send the frame: {why}")));
            let key =
                key.map(|key| if writes == 0 { key.into() } else { format!("{key}~{writes}") });
            let (client, stream) = (client.clone(), stream.to_owned());
            let sent = part.map_err(raise).and_then(|part| {
                job::run(py, move |_| match (client.at_publisher()?.1, key) {
                    (producer, Some(key)) => producer.send_once(&stream, &key, &part),
                    (producer, None) => producer.send(&stream, &part),
                })
            });
            match sent {
                Ok(receipt) => total.add(&receipt),
                Err(error) if writes == 0 => return Err(error),
                Err(error) => {
                    let rows = total.rows.saturating_add(total.left_out);
                    error.add_note(py, format!("The frame's first {rows} rows were taken."))?;
                    return Err(error);
                }
            }
            writes += 1;
        }
        Ok(total)
    }

    fn add(&mut self, receipt: &sworn_client::Receipt) {
        self.rows = self.rows.saturating_add(receipt.rows().end - receipt.rows().start);
        self.left_out = self.left_out.saturating_add(receipt.left_out());
        self.columns_left_out.extend_from_slice(&receipt.left_out_by_reason().columns);
        self.columns_left_out.sort();
        self.columns_left_out.dedup();
        self.without_subject = self.without_subject.saturating_add(receipt.without_subject());
        self.is_repeat &= receipt.is_repeat();
        self.write = receipt.id().to_string();
    }
}

#[pymethods]
impl Receipt {
    fn __repr__(&self) -> String {
        format!("<Receipt of {} rows, {} left out: {}>", self.rows, self.left_out, self.write)
    }
}
