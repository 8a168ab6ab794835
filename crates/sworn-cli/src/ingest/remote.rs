//! Ingest through a publisher's HTTP route.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sworn_client::internal::{self, LeftOut, MAX_BODY_BYTES, Provenance};
use sworn_client::{Producer, WriteId};
use sworn_formats::{Feed, Piece};
use sworn_store::{Bookmark, Tally};

use super::source::{STANDARD_INPUT, Source, Whole};
use crate::failure::Failure;
use crate::report;

/// A live input outlasts a restart of the publisher, and most outages.
const LIVE_PATIENCE: Duration = Duration::from_secs(3600);

pub(super) struct Remote<'a> {
    producer: Producer,
    stream: &'a str,
    key: Option<&'a str>,
    writes: u64,
    /// How many rows were added, and how many were there already.
    rows: [u64; 2],
    tally: Tally,
    last: Option<WriteId>,
}

impl<'a> Remote<'a> {
    pub(super) fn new(producer: &Producer, stream: &'a str, key: Option<&'a str>) -> Self {
        Self {
            producer: producer.clone(),
            stream,
            key,
            writes: 0,
            rows: [0; 2],
            tally: Tally::default(),
            last: None,
        }
    }

    pub(super) fn ingest(mut self, source: Source) -> Result<Option<WriteId>, Failure> {
        let start = Instant::now();
        let outcome = match source {
            Source::Whole(inputs) => {
                inputs.into_iter().try_for_each(|input| self.send_whole(input))
            }
            Source::Live(_) if self.key.is_some() => {
                Err(Failure::invalid("--idempotency-key needs an input that ends"))
            }
            Source::Live(live) => {
                let (producer, stream) = (self.producer.clone(), self.stream);
                let recall = |name: &str| Ok(internal::bookmark(&producer, stream, name)?);
                live.drain(recall, |name, piece, bookmark| {
                    self.send(name, piece, bookmark)?;
                    self.producer = producer.clone().patience(LIVE_PATIENCE);
                    Ok(())
                })
            }
        };
        if outcome.is_ok() || self.writes > 0 {
            let [added, repeated] = self.rows;
            let repeated = if repeated > 0 {
                format!("; {} came with that key before", report::rows(repeated))
            } else {
                String::new()
            };
            report::note(format_args!(
                "{}: added {} in {:.2?}{repeated}",
                self.stream,
                report::rows(added),
                start.elapsed()
            ));
            super::summary::describe_tally(&self.tally);
        }
        outcome.map(|()| self.last)
    }

    fn send_whole(&mut self, input: Whole) -> Result<(), Failure> {
        let (name, mut reader): (_, Box<dyn Read>) = match input {
            Whole::File(path) => (
                path.display().to_string(),
                Box::new(File::open(&path).map_err(Failure::at(&path))?),
            ),
            Whole::StandardInput(reader) => (STANDARD_INPUT.to_owned(), reader),
        };
        let mut bytes = Vec::new();
        reader
            .by_ref()
            .take(MAX_BODY_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(Failure::at(Path::new(&name)))?;
        if bytes.len() <= MAX_BODY_BYTES {
            return self.send(
                &name,
                Piece { bytes, lines_skipped: 0, position: String::new() },
                None,
            );
        }
        // Only a file is cut at the same places on every run, which an idempotency key relies on.
        let (mut path, mut _spool) = (PathBuf::from(&name), None);
        if !path.is_file() || name == STANDARD_INPUT {
            let mut spool = tempfile::tempfile().map_err(Failure::failed)?;
            io::copy(&mut bytes.as_slice().chain(reader), &mut spool).map_err(Failure::failed)?;
            (path, _spool) = (format!("/proc/self/fd/{}", spool.as_raw_fd()).into(), Some(spool));
        }
        report::note(format_args!(
            "{name} is over {} MiB, so it goes in several writes",
            MAX_BODY_BYTES >> 20
        ));
        let mut feed = Feed::file(&path)?;
        while let Some(piece) = feed.next_piece(MAX_BODY_BYTES / 4)? {
            self.send(&name, piece, None)?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        name: &str,
        piece: Piece,
        bookmark: Option<Bookmark>,
    ) -> Result<(), Failure> {
        let key = self.key.map(|key| {
            if self.writes == 0 { key.to_owned() } else { format!("{key}/{}", self.writes) }
        });
        // The publisher needs only enough of the name for its errors.
        let file = Path::new(name).file_name().map(|name| name.to_string_lossy().into_owned());
        let mut provenance =
            Provenance { file, lines_skipped: piece.lines_skipped, ..Provenance::default() };
        if let Some(Bookmark { name, from, to }) = bookmark {
            provenance = Provenance { bookmark: Some(name), from, to, ..provenance };
        }
        let receipt = internal::send_from(
            &self.producer,
            self.stream,
            key.as_deref(),
            &piece.bytes,
            &provenance,
        )?;
        self.rows[usize::from(receipt.is_repeat())] += receipt.rows().end - receipt.rows().start;
        let (LeftOut { unneeded, erased, shed, columns }, without_subject) =
            internal::left_out(&receipt);
        let unneeded_columns = columns.iter().cloned().collect();
        self.tally.add(Tally {
            unneeded: *unneeded,
            erased: *erased,
            shed: *shed,
            without_subject,
            unneeded_columns,
        });
        (self.writes, self.last) = (self.writes + 1, Some(receipt.id().clone()));
        Ok(())
    }
}
