//! Getting a ledger's rows into their streams, once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sworn_types::{Batch, Field};

use super::ledger::Ledger;
use crate::error::{Error, Trouble};

/// One write takes parcels until it has this many rows.
const MAX_ROWS: usize = 8192;
const PAUSE: Duration = Duration::from_millis(500);

/// A publisher, as an aggregator writes to it: through its directory, or over HTTP.
pub trait Sink: Send + Sync {
    /// Runs statements.
    fn execute(&self, script: &str) -> Result<(), Error>;

    /// Where a bookmark in a stream stands. It is empty until rows have moved it.
    fn bookmark(&self, stream: &str, name: &str) -> Result<String, Error>;

    /// Adds each shipment's rows, together with the move of the bookmark `name` in its stream.
    fn deliver(&self, name: &str, shipments: &[Shipment<'_>]) -> Result<(), Error>;
}

/// The rows that one round of reports brought a stream.
#[derive(Debug)]
pub struct Parcel {
    pub(super) number: u64,
    /// The names and types of their columns.
    pub fields: Vec<Field>,
    /// The rows.
    pub rows: Batch,
}

/// Parcels for one stream.
#[derive(Debug)]
pub struct Shipment<'a> {
    /// Its name.
    pub stream: &'a str,
    /// Oldest first.
    pub parcels: &'a [Parcel],
    /// Where the bookmark must stand,
    pub from: String,
    /// and where it then goes.
    pub to: String,
}

/// What is known of the publisher.
#[derive(Default)]
pub(super) struct Shipping {
    /// By stream, where its bookmark stands.
    marks: BTreeMap<String, String>,
    /// When to try again, after a failure.
    retry: Option<Instant>,
    trouble: Trouble,
}

impl Shipping {
    /// Ships what it can. If that fails it runs `script`, in case a stream is missing or is not yet
    /// the application's, and tries again.
    pub(super) fn ship(
        &mut self,
        sink: &dyn Sink,
        ledger: &mut Ledger,
        script: impl FnOnce() -> Option<String>,
    ) {
        let streams = Vec::from_iter(ledger.parcels.keys().cloned());
        if streams.is_empty() || self.retry.is_some_and(|retry| retry > Instant::now()) {
            return;
        }
        let outcome = match self.retry.is_none() && self.deliver(sink, ledger, &streams).is_ok() {
            true => Ok(()),
            // One at a time, so that a stream which refuses its rows holds up no other.
            false => {
                script().iter().for_each(|script| drop(sink.execute(script)));
                let each = streams.chunks(1).map(|stream| self.deliver(sink, ledger, stream));
                each.fold(Ok(()), Result::and)
            }
        };
        self.retry = outcome.is_err().then(|| Instant::now() + PAUSE);
        self.trouble.note("add rows to the streams", outcome);
    }

    fn deliver(
        &mut self,
        sink: &dyn Sink,
        ledger: &mut Ledger,
        streams: &[String],
    ) -> Result<(), Error> {
        let (name, mut marks) = (format!("aggregator-{:016x}", ledger.id), Vec::new());
        // A write that fails may have gone in, so each mark is unknown until this one is done.
        for stream in streams {
            let mark =
                self.marks.remove(stream).map_or_else(|| sink.bookmark(stream, &name), Ok)?;
            arrive(ledger, stream, &mark);
            marks.push((stream, mark));
        }
        let shipment = |(stream, from): &(&String, String)| {
            let (stream, parcels) = ledger.parcels.get_key_value(*stream)?;
            let rows_before = parcels
                .iter()
                .scan(0, |rows, parcel| Some(std::mem::replace(rows, *rows + parcel.rows.rows())));
            let parcels = &parcels[..rows_before.take_while(|&rows| rows < MAX_ROWS).count()];
            let to = parcels.last()?.number.to_string();
            Some(Shipment { stream, parcels, from: from.clone(), to })
        };
        let shipments = Vec::from_iter(marks.iter().filter_map(shipment));
        sink.deliver(&name, &shipments)?;
        let moved = Vec::from_iter(shipments.into_iter().map(|it| (it.stream.to_owned(), it.to)));
        for (stream, mark) in moved {
            arrive(ledger, &stream, &mark);
            self.marks.insert(stream, mark);
        }
        Ok(())
    }
}

/// Lets go of the parcels that a stream's bookmark shows it to have.
fn arrive(ledger: &mut Ledger, stream: &str, mark: &str) {
    let last = mark.parse().unwrap_or(0);
    if let Some(parcels) = ledger.parcels.get_mut(stream) {
        parcels.retain(|parcel| parcel.number > last);
    }
    ledger.parcels.retain(|_, parcels| !parcels.is_empty());
}
