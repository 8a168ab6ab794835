//! Ingest through a publisher's HTTP route.
//!
//! Files are read here, against the stream's columns, and travel as Arrow. So they are read as
//! the owner's would be, and what an access log leaves out never leaves this machine.

use std::mem;
use std::time::{Duration, Instant};

use sworn_client::{Producer, Receipt, WriteId};
use sworn_files::{ArrowStream, Input, Options, Survey};
use sworn_protocol::{ColumnsBody, LeftOut, MAX_BODY_BYTES, Provenance};
use sworn_store::{Bookmark, Error, FileNotes, Loading, PART_ROWS, Part, Parts, Tally, Verdict};
use sworn_types::codec::{Reader, Writer};
use sworn_types::{Batch, Field, RowSet};

use super::intake::Intake;
use super::live::Live;
use super::plan::{Hashes, Known, Plan, Slice};
use super::source::Source;
use crate::failure::Failure;
use crate::report;

/// A live input outlasts a restart of the publisher, and most outages.
const LIVE_PATIENCE: Duration = Duration::from_secs(3600);
/// A piece must be one write, and its nulls take room once it is Arrow.
const PIECE_BYTES: usize = 512 << 10;
/// How often files are compared anew because others have just loaded some of their rows.
const MAX_RACES: usize = 8;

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
    pub(super) fn new(producer: Producer, stream: &'a str, key: Option<&'a str>) -> Self {
        Self { producer, stream, key, writes: 0, rows: [0; 2], tally: Tally::default(), last: None }
    }

    /// The stream as it is now.
    pub(super) fn known(&self) -> Result<Known, Failure> {
        let ColumnsBody {
            columns,
            time,
            subject,
            fixed,
            computed,
            untyped,
            unkept,
            flags,
            newest_load,
        } = self.producer.columns(self.stream)?;
        let existing =
            columns.into_iter().map(|it| it.ty.parse().map(|ty| Field::new(&it.name, ty)));
        let existing = existing.collect::<Result<_, _>>().map_err(Failure::failed)?;
        let options =
            Options { existing, untyped, time, subject, fixed, computed, ..Options::default() };
        Ok(Known { options, flags, unkept, newest_load })
    }

    pub(super) fn compare(
        &self,
        columns: &[String],
        parts: &[Part],
    ) -> Result<Vec<Verdict>, Failure> {
        let request = Writer::collect(|w| Parts::encode(columns, parts, w));
        let reply = self.producer.repeats(self.stream, &request)?;
        Reader::whole(&reply, |r| Verdict::decode_all(parts, r)).map_err(Failure::failed)
    }

    pub(super) fn ingest(
        mut self,
        source: Source,
        mut intake: Intake,
    ) -> Result<Option<WriteId>, Failure> {
        let start = Instant::now();
        let outcome = match source {
            Source::Whole(inputs) => self.send_whole(inputs, &mut intake),
            Source::Live(_) if self.key.is_some() => {
                Err(Failure::invalid("--idempotency-key needs an input that ends"))
            }
            Source::Live(live) => self.send_live(live, &mut intake),
        };
        intake.bar.finish_and_clear();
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

    fn send_whole(&mut self, inputs: Vec<Input>, intake: &mut Intake) -> Result<(), Failure> {
        let (mut known, mut races) = (self.known()?, 0);
        intake.show_bar(&inputs);
        let survey = intake.survey_whole(inputs.clone(), known.options.clone(), None)?;
        loop {
            let compare = |it: &[String], parts: &[Part]| self.compare(it, parts);
            let plan = intake.plan((&inputs, &survey), &known, &compare, Hashes::default())?;
            intake.bar.suspend(|| plan.describe(&survey));
            match self.send_planned(&survey, &plan, &known, intake) {
                Err(failure) if races < MAX_RACES && is_race(&failure) => races += 1,
                outcome => return outcome,
            }
            known = self.known()?;
        }
    }

    fn send_planned(
        &mut self,
        survey: &Survey,
        plan: &Plan,
        known: &Known,
        intake: &mut Intake,
    ) -> Result<(), Failure> {
        let may_refuse = known.options.subject.is_some() && !intake.skips_erased;
        let erased = if may_refuse { "refuse" } else { "skip" };
        let (body, bar) = (Body::of(survey), intake.bar.clone());
        // The notes share a request with the rows.
        let flag_bytes = intake.flags.unsaved().map_or(0, |flags| flags.len());
        let most_bytes = MAX_BODY_BYTES - 64 - flag_bytes - 8 * plan.most_ranges();
        // The first write must not go in if a later one would be refused.
        let mut is_first = true;
        if may_refuse {
            body.cut((survey, plan), most_bytes, &|_| {}, |Cut { rows, .. }| {
                let envelope = Envelope { erased: "check", ..Envelope::default() };
                if mem::take(&mut is_first) { Ok(()) } else { self.post(rows, envelope).map(drop) }
            })?;
        }
        bar.set_message("sending");
        let command = getrandom::u64().map_err(Failure::failed)? as i64;
        let (after, mut split) = ((!intake.is_again).then_some(known.newest_load), None);
        body.cut((survey, plan), most_bytes, &|bytes| bar.inc(bytes), |cut| {
            let Cut { input, part, places, rows, is_full } = cut;
            if is_full && split.replace(input) != Some(input) {
                let (name, limit) = (&survey.accounts()[input].file, MAX_BODY_BYTES >> 20);
                bar.suspend(|| {
                    report::note(format_args!(
                        "the rows of {name} may take over {limit} MiB, so they go in several writes"
                    ))
                });
            }
            let key = self.key.map(|key| {
                match (input, part as u64 * PART_ROWS + places.iter().next().unwrap_or(0)) {
                    (0, 0) => key.to_owned(),
                    (_, row) => format!("{key}/{input}-{row}"),
                }
            });
            let loading = Some(Loading { places, command, after });
            let notes = FileNotes { loading, flags: intake.flags.unsaved() };
            self.send(rows, Envelope { key, bookmark: None, notes, erased })?;
            intake.saved(self.stream);
            Ok(())
        })?;
        // Without rows there may still be columns or flags to store, and a receipt to give.
        if plan.rows() == 0 {
            let notes = FileNotes { loading: None, flags: intake.flags.unsaved() };
            self.send(body.start()?, Envelope { key: None, bookmark: None, notes, erased })?;
            intake.saved(self.stream);
        }
        Ok(())
    }

    fn send_live(&mut self, live: Live, intake: &mut Intake) -> Result<(), Failure> {
        live.open(PIECE_BYTES, |name| self.recall(name))?.try_for_each(|piece| {
            let (input, bookmark) = piece?;
            let (survey, _) = intake.survey(vec![input], self.known()?.options, None)?;
            let body = Body::of(&survey);
            let mut stream = body.start()?;
            survey
                .read(&|_| {}, |rows| stream.push(&body.select(rows)).map_err(Failure::failed))?;
            let notes = FileNotes { loading: None, flags: intake.flags.unsaved() };
            self.send(stream, Envelope { key: None, bookmark, notes, erased: "skip" })?;
            intake.saved(self.stream);
            self.producer = self.producer.clone().patience(LIVE_PATIENCE);
            Ok(())
        })
    }

    fn recall(&self, name: &str) -> Result<String, Failure> {
        Ok(self.producer.bookmark(self.stream, name)?)
    }

    fn post(&self, rows: ArrowStream, envelope: Envelope) -> Result<Receipt, Failure> {
        let Envelope { key, bookmark, notes, erased } = envelope;
        let mut body = Writer::collect(|w| notes.encode(w));
        let mut provenance = Provenance { notes: Some(body.len()), ..Provenance::default() };
        if let Some(Bookmark { name, from, to }) = bookmark {
            provenance = Provenance { bookmark: Some(name), from, to, ..provenance };
        }
        body.extend(rows.finish().map_err(Failure::failed)?);
        let (producer, key) = (&self.producer, key.as_deref());
        Ok(producer.send_with(self.stream, key, &body, &provenance, erased)?)
    }

    fn send(&mut self, rows: ArrowStream, envelope: Envelope) -> Result<(), Failure> {
        let receipt = self.post(rows, envelope)?;
        self.rows[usize::from(receipt.is_repeat())] += receipt.rows().end - receipt.rows().start;
        let (LeftOut { unneeded, erased, shed, columns }, without_subject) =
            (receipt.left_out_by_reason(), receipt.without_subject());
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

/// What goes with the rows of a write.
#[derive(Default)]
struct Envelope {
    key: Option<String>,
    bookmark: Option<Bookmark>,
    notes: FileNotes,
    /// What becomes of the write if it has erased rows.
    erased: &'static str,
}

/// The rows of one write, which are at these places in a part of an input.
struct Cut {
    input: usize,
    part: usize,
    places: RowSet,
    rows: ArrowStream,
    /// Whether the part goes on in another write.
    is_full: bool,
}

fn is_race(failure: &Failure) -> bool {
    failure.to_string().contains(&Error::LoadedMeanwhile.to_string())
}

/// Which columns of a survey are sent: those that the files have, so that a body stays the same
/// when another producer adds a column. Rows need at least one.
struct Body<'a> {
    fields: &'a [Field],
    is_sent: Vec<bool>,
}

impl<'a> Body<'a> {
    fn of(survey: &'a Survey) -> Self {
        let fields = survey.fields();
        let is_sent = Vec::from_iter(fields.iter().map(|field| survey.has(&field.name)));
        Self {
            fields,
            is_sent: if is_sent.contains(&true) { is_sent } else { vec![true; fields.len()] },
        }
    }

    /// Hands `visit` the rows of each write. A file is cut at the same places on every run, which an
    /// idempotency key relies on.
    fn cut(
        &self,
        (survey, plan): (&Survey, &Plan),
        most_bytes: usize,
        progress: &(dyn Fn(u64) + Sync),
        mut visit: impl FnMut(Cut) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut stream, mut taken) = (self.start()?, Vec::new());
        plan.read(survey, progress, |Slice { input, part, places, rows, ends_part }| {
            let mut flush = |stream: &mut ArrowStream, taken: &mut Vec<_>, is_full| {
                let (places, rows) =
                    (taken.drain(..).collect(), mem::replace(stream, self.start()?));
                visit(Cut { input, part, places, rows, is_full })
            };
            let rows = self.select(rows);
            if !taken.is_empty() && stream.could_pass(most_bytes, &rows) {
                flush(&mut stream, &mut taken, true)?;
            }
            stream.push(&rows).map_err(Failure::failed)?;
            taken.extend_from_slice(places.ranges());
            if ends_part { flush(&mut stream, &mut taken, false) } else { Ok(()) }
        })
    }

    fn start(&self) -> Result<ArrowStream, Failure> {
        ArrowStream::new(&self.keep(self.fields.to_vec())).map_err(Failure::failed)
    }

    fn select(&self, rows: Batch) -> Batch {
        Batch::new(self.keep(rows.into_columns()))
    }

    fn keep<T>(&self, columns: Vec<T>) -> Vec<T> {
        columns
            .into_iter()
            .zip(&self.is_sent)
            .filter(|(_, is_sent)| **is_sent)
            .map(|it| it.0)
            .collect()
    }
}
