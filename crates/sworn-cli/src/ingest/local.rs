//! Ingest into a data directory, as its owner.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use sworn_client::WriteId;
use sworn_files::{Early, Input, Survey};
use sworn_store::{
    Bookmark, Error, Part, Readings, Report, Step, Store, Stream, Tally, User, Verdict, Write,
    Writer,
};
use sworn_types::{Batch, Field, RowSet};
use sworn_verify::{Partitions, State};

use super::ahead::Ahead;
use super::intake::Intake;
use super::live::Live;
use super::plan::{Hashes, Known, Plan, Slice};
use super::shape::{self, Shape};
use super::source::Source;
use super::summary;
use crate::failure::Failure;
use crate::report;

/// The rows of a live input get their covers this often.
const COVER_PERIOD: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 4 << 20;
/// Shorter files are read twice, which takes no time, and leaves no new directory if they are refused.
const LONG_BYTES: u64 = 4 << 20;

pub(super) struct Local<'a> {
    dir: &'a Path,
    stream: &'a str,
    shape: &'a Shape,
    /// `None` until the directory is made, which waits until there are good rows.
    store: Option<Arc<Store>>,
    /// How many rows went in, and what policy did.
    rows: u64,
    tally: Tally,
}

/// Which rows of a survey go in.
enum Rows<'a> {
    /// Those of a plan for these inputs, which was made when the stream's newest load had this number.
    Files(&'a [Input], Plan, u64),
    /// All, with the move of a bookmark if there is one.
    Live(Option<Bookmark>),
}

impl<'a> Local<'a> {
    pub(super) fn open(dir: &'a Path, stream: &'a str, shape: &'a Shape) -> Result<Self, Failure> {
        let store = match Store::open(dir) {
            Err(Error::NotADataDirectory(_)) => None,
            store => Some(store?),
        };
        let local = Self { dir, stream, shape, store, rows: 0, tally: Tally::default() };
        local.find()?.iter().try_for_each(|stream| shape.check(&stream.claim.state))?;
        local.publishes()?;
        Ok(local)
    }

    /// Whether the next write is to make the stream public. That must disclose no earlier row.
    fn publishes(&self) -> Result<bool, Failure> {
        if !self.shape.public || self.rows > 0 {
            return Ok(false);
        }
        let logs = self.logs()?;
        let states = logs.iter().map(|log| &log.claim.state).filter(|state| !state.is_dropped);
        if states.clone().any(|state| state.public) {
            return Ok(false);
        }
        match (states.map(State::row_count).sum(), self.stream) {
            (0, _) => Ok(true),
            // No grant can publish those, and its refusal says why.
            _ if logs.iter().any(|log| log.has_subject) => Ok(true),
            (held, name) => Err(Failure::invalid(format!(
                "{name} is private, and --public would also publish the {} that it has; load into another stream, or publish them all with `sworn sql \"GRANT SELECT ON {name} TO PUBLIC\"`",
                report::rows(held)
            ))),
        }
    }

    /// Each of the stream's partitions.
    fn logs(&self) -> Result<Vec<Stream>, Error> {
        let logs = self.store.iter().map(|store| store.snapshot()?.partitions(self.stream));
        Ok(logs.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The stream as it is now.
    pub(super) fn known(&self) -> Result<Known, Failure> {
        let mut known = Known::default();
        if let Some((store, stream)) = self.store.as_ref().zip(self.find()?) {
            let snapshot = store.snapshot()?;
            let readings = snapshot.readings(&stream, &User::owner())?;
            let options = sworn_server::survey_options(&stream.claim.state, &readings);
            let Readings { flags, unkept, .. } = readings;
            known = Known { options, flags, unkept, newest_load: snapshot.newest_load(&stream)? };
        }
        known.options.declared.clone_from(&self.shape.types);
        Ok(known)
    }

    pub(super) fn compare(
        &self,
        columns: &[String],
        parts: &[Part],
    ) -> Result<Vec<Verdict>, Failure> {
        let store = self.store.clone().map_or_else(|| Store::open(self.dir), Ok)?;
        Ok(store
            .read(|snapshot| snapshot.compare(self.stream, &User::owner(), (columns, parts)))?)
    }

    pub(super) fn ingest(
        mut self,
        source: Source,
        mut intake: Intake,
    ) -> Result<Option<WriteId>, Failure> {
        let before = self.find()?.map(|stream| stream.claim.state);
        let start = Instant::now();
        let missing = match source {
            Source::Whole(inputs) => self.add_whole(inputs, &mut intake)?,
            Source::Live(live) => {
                intake.skips_erased = true;
                self.add_live(live, &mut intake).map(|()| Vec::new())?
            }
        };
        let logs = self.logs()?;
        let Some(stream) = Partitions::group(logs.iter().map(|log| &log.claim)).pop() else {
            return Err(Failure::invalid(
                "the input ended before its first row, so no stream was made",
            ));
        };
        let (after, rows) = (stream.first(), report::rows(self.rows));
        let total = indicatif::HumanCount(stream.total(|state| state.row_count()));
        report::note(format_args!(
            "{}: added {rows} in {:.2?}, {total} in all",
            after.name,
            start.elapsed()
        ));
        summary::describe_tally(&self.tally);
        summary::describe_changes(before.as_ref(), after, &missing);
        Ok(Some(
            sworn_verify::WriteId::new(
                &after.name,
                after.origin,
                stream.states().map(|state| state.rows.end).collect(),
            )
            .into(),
        ))
    }

    /// Returns the columns that the rows lacked.
    fn add_whole(
        &mut self,
        inputs: Vec<Input>,
        intake: &mut Intake,
    ) -> Result<Vec<String>, Failure> {
        let known = self.known()?;
        let is_new = known.options.existing.is_empty();
        let (survey, plan, writer) = self.add_at_once(&inputs, &known, intake)?;
        let rows = Rows::Files(&inputs, plan, known.newest_load);
        let writer = match writer.map_or_else(|| self.add(&survey, is_new, rows, intake), Ok) {
            // Another command has made the stream meanwhile.
            Err(_) if is_new && self.find()?.is_some() => return self.add_whole(inputs, intake),
            writer => writer?,
        };
        intake.bar.set_message("indexing");
        self.cover(&writer, &intake.bar);
        Ok(survey.missing().to_vec())
    }

    /// Surveys `inputs` and plans their load. Gives a writer if their rows went in on the way.
    fn add_at_once(
        &mut self,
        inputs: &[Input],
        known: &Known,
        intake: &mut Intake,
    ) -> Result<(Survey, Plan, Option<Writer>), Failure> {
        intake.show_bar(inputs);
        let (writer, bar) = (OnceCell::new(), intake.bar.clone());
        let mut ahead = Ahead::new(self.stream, known, inputs.len(), intake);
        let bytes = inputs.iter().map(Input::bytes).sum();
        let (is_new, time) =
            (known.options.existing.is_empty(), intake.flags.time().map(str::to_owned));
        let mut take = |early: Early<'_>| {
            ahead.take(early, |ahead, fields| {
                if ahead.repeats(&|it, parts| self.compare(it, parts)) {
                    return None;
                }
                let first = self.first_step(fields, is_new, time.as_deref()).ok()?;
                let opened = self.writer(&bar).ok()?;
                bar.set_length(bytes);
                self.begin(writer.get_or_init(|| opened), first, &bar).ok()
            })
        };
        let take = (bytes >= LONG_BYTES).then_some(&mut take as _);
        let survey = intake.survey_whole(inputs.to_vec(), known.options.clone(), take)?;
        let (write, hashes) = ahead.finish();
        let compare = |columns: &[String], parts: &[Part]| self.compare(columns, parts);
        let plan = intake.plan((inputs, &survey), known, &compare, hashes)?;
        // The write has had the stream since it began, so only a load before that can be unknown.
        let is_right = write.is_some()
            && self.first_step(survey.fields(), is_new, time.as_deref()).is_ok()
            && plan.rows() == survey.rows()
            && self.known()?.newest_load == known.newest_load;
        let Some((write, publishes)) = { write }.filter(|_| is_right) else {
            bar.set_length(2 * bytes);
            return Ok((survey, plan, None));
        };
        self.commit(write, publishes, plan.rows(), intake)?;
        Ok((survey, plan, writer.into_inner()))
    }

    /// The lock is let go between pieces, so that a server can start and take it over.
    fn add_live(&mut self, live: Live, intake: &mut Intake) -> Result<(), Failure> {
        let (mut pieces, mut covered) =
            (live.open(PIECE_BYTES, |name| self.recall(name))?, Instant::now());
        let mut add_all = || {
            while let Some((input, bookmark)) = pieces.next().transpose()? {
                let is_new = self.find()?.is_none();
                let (survey, _) = intake.survey(vec![input], self.known()?.options, None)?;
                // Bad rows alone make no stream to keep the bookmark.
                if survey.fields().is_empty() {
                    pieces.unmark();
                    continue;
                }
                let writer = self.add(&survey, is_new, Rows::Live(bookmark), intake)?;
                if covered.elapsed() > COVER_PERIOD {
                    self.cover(&writer, &intake.bar);
                    covered = Instant::now();
                }
            }
            Ok::<_, Failure>(())
        };
        let outcome = add_all();
        match (outcome, self.store.as_ref().filter(|_| self.rows > 0)) {
            (Ok(()), Some(store)) => self.cover(&Writer::open(store, || {})?, &intake.bar),
            (Err(failure), Some(_)) => {
                return Err(
                    failure.and(format_args!("{} went in before that", report::rows(self.rows)))
                );
            }
            (outcome, None) => outcome?,
        }
        Ok(())
    }

    /// Makes one write of all the rows of a survey, which was for a stream that `is_new` or not.
    fn add(
        &mut self,
        survey: &Survey,
        is_new: bool,
        rows: Rows<'_>,
        intake: &mut Intake,
    ) -> Result<Writer, Failure> {
        let (fields, name, bar) = (survey.fields(), || self.stream.to_owned(), intake.bar.clone());
        let append = |rows| Step::Append(name(), fields.to_vec(), rows);
        let first = self.first_step(fields, is_new, intake.flags.time())?;
        let writer = self.writer(&bar)?;
        let (mut write, publishes) = self.begin(&writer, first, &bar)?;
        let mut take = |step| write.take(step).map_err(Failure::from);
        let count = match rows {
            Rows::Live(bookmark) => {
                survey.read(&|_| {}, |rows| take(append(rows)))?;
                bookmark.into_iter().try_for_each(|it| take(Step::Bookmark(name(), it)))?;
                survey.rows()
            }
            Rows::Files(inputs, mut plan, after) => {
                // The write has the stream now, so no load can come between this look and its end.
                let known = self.known()?;
                if known.newest_load != after {
                    let compare = |it: &[String], parts: &[Part]| self.compare(it, parts);
                    plan = intake.plan((inputs, survey), &known, &compare, Hashes::default())?;
                }
                bar.suspend(|| plan.describe(survey));
                let mut taken = Vec::new();
                plan.read(
                    survey,
                    &|bytes| bar.inc(bytes),
                    |Slice { places, rows, ends_part, .. }| {
                        if taken.is_empty() {
                            take(Step::BeginLoad(name()))?;
                        }
                        taken.extend_from_slice(places.ranges());
                        take(append(rows))?;
                        match ends_part {
                            true => take(Step::EndLoad(name(), RowSet::from_iter(taken.drain(..)))),
                            false => Ok(()),
                        }
                    },
                )?;
                plan.rows()
            }
        };
        self.commit(write, publishes, count, intake)?;
        Ok(writer)
    }

    /// What readies the stream for rows with these `fields`, given the `time` that was named.
    fn first_step(
        &self,
        fields: &[Field],
        is_new: bool,
        time: Option<&str>,
    ) -> Result<Step, Failure> {
        let name = self.stream.to_owned();
        if !is_new {
            return Ok(Step::Append(name, fields.to_vec(), Batch::default()));
        }
        let definition = self.shape.define(fields, shape::event_time(fields, time)?)?;
        Ok(Step::Create(name, Box::new(definition)))
    }

    /// Makes the directory if there is none, and waits for the right to write.
    fn writer(&mut self, bar: &ProgressBar) -> Result<Writer, Failure> {
        let store = self.store.take().map_or_else(|| Store::publisher(self.dir), Ok)?;
        Ok(Writer::open(self.store.insert(store), || bar.suspend(report::waiting))?)
    }

    /// Begins a write with its `first` step. Also says whether it is to make the stream public.
    fn begin<'w>(
        &self,
        writer: &'w Writer,
        first: Step,
        bar: &ProgressBar,
    ) -> Result<(Write<'w>, bool), Failure> {
        bar.set_message("sealing");
        let mut write = writer.begin()?;
        // Now that the write has begun, no private row can come between this and the grant.
        let publishes = self.publishes()?;
        write.take(first)?;
        Ok((write, publishes))
    }

    /// Ends a write that was given `count` rows.
    fn commit(
        &mut self,
        mut write: Write<'_>,
        publishes: bool,
        count: u64,
        intake: &mut Intake,
    ) -> Result<(), Failure> {
        let name = || self.stream.to_owned();
        let grant = publishes
            .then(|| Step::Script(format!("GRANT SELECT ON STREAM {} TO PUBLIC", self.stream)));
        let declared = self.shape.types.iter().map(|it| Step::FixType(name(), it.name.clone()));
        declared
            .chain(intake.flags.unsaved().map(|flags| Step::Remember(name(), flags)))
            .chain((!intake.skips_erased).then_some(Step::RefuseErased))
            .chain(grant)
            .chain([Step::CheckRefusals(name()), Step::Tick(name())])
            .try_for_each(|step| write.take(step).map(drop))?;
        let Report { tally, notices, .. } = write.commit()?;
        intake.bar.suspend(|| notices.iter().for_each(report::note));
        intake.saved(self.stream);
        self.rows += count - tally.left_out();
        self.tally.add(tally);
        Ok(())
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

    /// Where the owner's bookmark called `name` stands.
    fn recall(&self, name: &str) -> Result<String, Failure> {
        let Some((store, stream)) = self.store.as_ref().zip(self.find()?) else {
            return Ok(String::new());
        };
        Ok(store.snapshot()?.bookmark(&stream, &User::owner(), name)?)
    }

    fn find(&self) -> Result<Option<Stream>, Error> {
        let stream =
            self.store.as_ref().map(|store| store.snapshot()?.find(self.stream)).transpose()?;
        Ok(stream.flatten().filter(|stream| !stream.claim.state.is_dropped))
    }
}
