//! Ingest into a data directory, as its owner.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sworn_client::WriteId;
use sworn_client::internal::write_id;
use sworn_engine::Definition;
use sworn_formats::{Input, Options, Survey};
use sworn_proof::{Layout, State};
use sworn_query::{Batch, Field, Schema, Type};
use sworn_store::{Bookmark, Error, Report, Step, Store, Stream, Tally, User, Writer};

use super::source::{Live, STANDARD_INPUT, Source, Whole};
use super::{Shape, summary};
use crate::failure::Failure;
use crate::report;

/// The rows of a live input get their covers this often.
const COVER_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Local<'a> {
    pub(super) dir: &'a Path,
    pub(super) stream: &'a str,
    pub(super) shape: &'a Shape,
}

/// How many rows went in, and what policy did.
#[derive(Default)]
struct Added {
    rows: u64,
    tally: Tally,
}

impl Local<'_> {
    pub(super) fn ingest(&self, source: Source) -> Result<Option<WriteId>, Failure> {
        let start = Instant::now();
        let mut store = match Store::open(self.dir) {
            Err(Error::NotADataDirectory(_)) => None,
            store => Some(store?),
        };
        let before = self.find(store.as_ref())?.map(|stream| stream.claim.state);
        before.iter().try_for_each(|state| self.shape.check(state))?;
        let (Added { rows, tally }, missing) = match source {
            Source::Whole(inputs) => self.add_whole(&mut store, inputs)?,
            Source::Live(live) => (self.add_live(&mut store, live)?, Vec::new()),
        };
        let Some(after) = self.find(store.as_ref())?.map(|stream| stream.claim.state) else {
            return Err(Failure::invalid(
                "the input ended before its first row, so no stream was made",
            ));
        };
        let (rows, total) = (report::rows(rows), indicatif::HumanCount(after.row_count()));
        report::note(format_args!(
            "{}: added {rows} in {:.2?}, {total} in all",
            after.name,
            start.elapsed()
        ));
        summary::describe_tally(&tally);
        summary::describe_changes(before.as_ref(), &after, &missing);
        Ok(Some(write_id(&after.name, after.origin, after.rows.end)))
    }

    /// Returns what was added, and which columns the rows lacked.
    fn add_whole(
        &self,
        store: &mut Option<Arc<Store>>,
        inputs: Vec<Whole>,
    ) -> Result<(Added, Vec<String>), Failure> {
        let open = |input| match input {
            Whole::File(path) => Input::open(&path),
            Whole::StandardInput(reader) => Input::spool(STANDARD_INPUT, reader),
        };
        let inputs = inputs.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let bar = progress_bar(2 * inputs.iter().map(Input::bytes).sum::<u64>());
        let mut added = Added::default();
        let (survey, writer) = self.add(store, inputs, None, &bar, &mut added)?;
        bar.set_message("indexing");
        self.cover(&writer, &bar);
        Ok((added, survey.missing().to_vec()))
    }

    /// The lock is let go between pieces, so that a server can start and take it over.
    fn add_live(&self, store: &mut Option<Arc<Store>>, live: Live) -> Result<Added, Failure> {
        let known = store.clone().zip(self.find(store.as_ref())?);
        let recall = |name: &str| {
            known.map_or(Ok(String::new()), |(store, stream)| {
                Ok(store.snapshot()?.bookmark(&stream, &User::owner(), name)?)
            })
        };
        let (bar, mut added, mut covered) =
            (ProgressBar::hidden(), Added::default(), Instant::now());
        let outcome = live.drain(recall, |name, piece, bookmark| {
            let input = Input::from_bytes(name, piece.bytes).skipping_lines(piece.lines_skipped);
            let (_, writer) = self.add(store, vec![input], bookmark, &bar, &mut added)?;
            if covered.elapsed() > COVER_PERIOD {
                self.cover(&writer, &bar);
                covered = Instant::now();
            }
            Ok(())
        });
        match (outcome, store.as_ref().filter(|_| added.rows > 0)) {
            (Ok(()), Some(store)) => self.cover(&Writer::open(store, || {})?, &bar),
            (Err(failure), Some(_)) => {
                return Err(
                    failure.and(format_args!("{} went in before that", report::rows(added.rows)))
                );
            }
            (outcome, None) => outcome?,
        }
        Ok(added)
    }

    /// Makes one write of all the rows of `inputs`.
    fn add(
        &self,
        store: &mut Option<Arc<Store>>,
        inputs: Vec<Input>,
        bookmark: Option<Bookmark>,
        bar: &ProgressBar,
        added: &mut Added,
    ) -> Result<(Survey, Writer), Failure> {
        let (before, name) = (self.find(store.as_ref())?, || self.stream.to_owned());
        let options = match &before {
            Some(stream) => sworn_node::survey_options(&stream.claim.state),
            None => Options { time: self.shape.time.clone(), ..Options::default() },
        };
        let survey = Survey::new(
            inputs,
            &Options { declared: self.shape.types.clone(), ..options },
            &|bytes| bar.inc(bytes),
        )?;
        let append = |rows| Step::Append(name(), survey.fields().to_vec(), rows);
        // Nothing is created until the files are known to be good.
        let was_public = before.as_ref().is_some_and(|stream| stream.claim.state.public);
        let first = match before {
            Some(_) => append(Batch::default()),
            None => Step::Create(name(), Box::new(self.shape.define(survey.fields())?)),
        };

        let store = store
            .take()
            .map_or_else(|| Store::publisher(self.dir), Ok)
            .map(|opened| store.insert(opened))?;
        let writer = Writer::open(store, || bar.suspend(report::waiting))?;
        bar.set_message("sealing");
        let mut write = writer.begin()?;
        write.take(first)?;
        survey.read(&|bytes| bar.inc(bytes), |rows| {
            write.take(append(rows)).map(drop).map_err(Failure::from)
        })?;
        let last = [
            bookmark.map(|bookmark| Step::Bookmark(name(), bookmark)),
            (self.shape.public && !was_public)
                .then(|| Step::Script(format!("GRANT SELECT ON STREAM {} TO PUBLIC", self.stream))),
        ];
        last.into_iter()
            .flatten()
            .chain([Step::Tick(name())])
            .try_for_each(|step| write.take(step).map(drop))?;
        let Report { tally, notices, .. } = write.commit()?;
        bar.suspend(|| notices.iter().for_each(report::note));
        added.rows += survey.rows() - tally.left_out();
        added.tally.add(tally);
        Ok((survey, writer))
    }

    fn cover(&self, writer: &Writer, bar: &ProgressBar) {
        let covered = writer.write(Step::Cover(self.stream.to_owned()));
        bar.finish_and_clear();
        if let Err(error) = covered {
            report::note(format_args!(
                "warning: the rows are stored, but their covers are not, so proofs will be larger until the next ingest: {error}"
            ));
        }
    }

    fn find(&self, store: Option<&Arc<Store>>) -> Result<Option<Stream>, Error> {
        let stream = store.map(|store| store.snapshot()?.find(self.stream)).transpose()?;
        Ok(stream.flatten().filter(|stream| !stream.claim.state.is_dropped))
    }
}

impl Shape {
    /// For a stream that exists, a flag may only repeat what it has.
    fn check(&self, State { name, schema, layout, .. }: &State) -> Result<(), Failure> {
        let index: Vec<Option<usize>> =
            self.index.iter().map(|column| schema.find(column.trim())).collect();
        let is_same_index = index.iter().all(|id| id.is_some_and(|id| layout.index.contains(&id)));
        let (flag, kept) = if self
            .time
            .as_ref()
            .is_some_and(|time| schema.find(time) != Some(schema.time()))
        {
            ("--time", schema.list(&[schema.time()]))
        } else if self.layout.is_some_and(|kind| kind != layout.kind) {
            ("--layout", layout.kind.to_string())
        } else if self.block.is_some_and(|rows| rows != layout.block_rows) {
            ("--block", layout.block_rows.to_string())
        } else if !is_same_index {
            (
                "--index",
                if layout.index.is_empty() { "none".into() } else { schema.list(&layout.index) },
            )
        } else {
            return Ok(());
        };
        Err(Failure::invalid(format!(
            "{flag} applies only to a new stream, and {name} has {kept}; leave the flag out, or see ALTER STREAM"
        )))
    }

    fn define(&self, fields: &[Field]) -> Result<Definition, Failure> {
        let times: Vec<&str> = fields
            .iter()
            .filter(|field| matches!(field.ty, Type::Timestamp(_)))
            .map(|field| field.name.as_str())
            .collect();
        let time = match (&self.time, times.as_slice()) {
            (Some(time), _) => Some(time.as_str()),
            (None, [] | [_]) => times.first().copied(),
            (None, _) => {
                return Err(Failure::invalid(format!(
                    "several columns hold times ({}); name the event time with --time",
                    times.join(", ")
                )));
            }
        };
        let schema = Schema::new(fields, time).map_err(Failure::invalid)?;
        let index: Vec<String> = self.index.iter().map(|column| column.trim().to_owned()).collect();
        Ok(Definition::new(
            schema,
            self.layout.unwrap_or_default(),
            &index,
            self.block.unwrap_or(Layout::DEFAULT_BLOCK_ROWS),
        )?)
    }
}

fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {percent:>3}% {elapsed}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(bytes)
        .with_style(style)
        .with_message("checking")
        .with_finish(ProgressFinish::AndClear)
}
