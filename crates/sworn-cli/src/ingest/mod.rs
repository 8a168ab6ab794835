//! `sworn ingest`: files, pipes, growing files and NATS subjects into a stream.

mod ahead;
mod flags;
mod intake;
mod live;
mod local;
mod plan;
mod preview;
mod reading;
mod rejects;
mod remote;
mod shape;
mod source;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use sworn_cluster::nats::Subject;

pub(crate) use self::flags::{Flags, Given};
use self::intake::Intake;
use self::live::Live;
use self::local::Local;
use self::plan::{Compare, Hashes, Known};
use self::rejects::Rejects;
use self::remote::Remote;
use self::shape::Shape;
use self::source::Source;
use crate::failure::Failure;
use crate::nats::NatsFlags;
use crate::report;
use crate::target::{WriteFlags, WriteTarget};

#[derive(Args)]
pub(crate) struct Ingest {
    /// CSV and its kin, JSON, Parquet, Arrow, xlsx or access logs, also in gzip, zstd, zip or tar; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "nats_subject")]
    files: Vec<PathBuf>,
    /// Read the JSON messages that JetStream keeps of this subject, from where the last run stopped
    #[arg(long, value_name = "SUBJECT", conflicts_with_all = ["files", "dry_run", "idempotency_key", "delimiter", "header", "footer", "encoding"])]
    nats_subject: Option<Subject>,
    /// The stream to create or append to
    #[arg(long, value_name = "NAME", required_unless_present = "dry_run")]
    stream: Option<String>,
    #[command(flatten)]
    target: WriteFlags,
    /// Show the dialect, the types and the first rows, and store nothing
    #[arg(long, conflicts_with_all = ["follow", "receipt"])]
    dry_run: bool,
    /// List bad rows in this file, with the reasons, and go on [default: STREAM.rejected.csv]
    #[arg(long, value_name = "FILE")]
    skip_bad: Option<Option<PathBuf>>,
    /// Put the bad rows themselves in that file, where no erasure reaches them
    #[arg(long, requires = "skip_bad")]
    keep_bad_rows: bool,
    /// Leave out the rows that were erased with their subject or outlived its retention, and go on
    #[arg(long)]
    skip_erased: bool,
    /// Load every row, though the stream has had it from the same or an overlapping file
    #[arg(long, conflicts_with_all = ["follow", "nats_subject"])]
    again: bool,
    /// Keep reading a subject, or one file as it grows and rotates, from where the last run stopped
    #[arg(long)]
    follow: bool,
    /// With --server: running the same command again with this key adds nothing
    #[arg(long, value_name = "KEY", conflicts_with = "follow")]
    idempotency_key: Option<String>,
    /// Print the write's name, which `query --after` takes
    #[arg(long)]
    receipt: bool,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    reading: Given,
    /// Stop using a flag that the stream remembers, such as timezone, or all of them
    #[arg(long, value_name = "FLAG,…", value_delimiter = ',')]
    forget: Vec<String>,
    #[command(flatten)]
    nats: NatsFlags,
}

impl Ingest {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let Self { stream, shape, idempotency_key: key, .. } = &self;
        stream.iter().try_for_each(|stream| sworn_engine::check_name(stream))?;
        self.nats.check(self.nats_subject.as_ref())?;
        let usual = || format!("{}.rejected.csv", stream.as_deref().unwrap_or("STREAM")).into();
        let rejects = self
            .skip_bad
            .clone()
            .map(|path| Rejects::new(path.unwrap_or_else(usual), self.dry_run));
        let rejects = rejects.transpose()?.map(|it| it.keeping_values(self.keep_bad_rows));
        let intake = |known: &Known| {
            let flags = Flags::new(&self.reading, &known.flags, &self.forget)?;
            let recalled = flags.recalled().flags();
            if let Some(stream) = stream.as_ref().filter(|_| !recalled.is_empty()) {
                report::note(format_args!("{stream} remembers {recalled}; --forget drops a flag"));
            }
            Ok::<_, Failure>(Intake::new(flags, rejects, self.skip_erased, self.again))
        };
        let Some(stream) = stream else {
            let mut known = Known::default();
            known.options.declared.clone_from(&shape.types);
            return self.preview(intake(&known)?, &known, &|_, _| Ok(Vec::new()));
        };

        let write = match self.target.resolve()? {
            WriteTarget::Data(_) if key.is_some() => {
                return Err(Failure::invalid("--idempotency-key goes with --server"));
            }
            WriteTarget::Data(dir) => {
                let local = Local::open(&dir, stream, shape)?;
                let known = local.known()?;
                let intake = intake(&known)?;
                if self.dry_run {
                    return self.preview(intake, &known, &|it, parts| local.compare(it, parts));
                }
                local.ingest(self.source(&intake.flags)?, intake)?
            }
            WriteTarget::Server(_) if *shape != Shape::default() => {
                return Err(Failure::invalid(
                    "a producer only adds rows; give the stream its columns and options with `sworn sql \"CREATE STREAM …\"`",
                ));
            }
            WriteTarget::Server(producer) => {
                let remote = Remote::new(producer, stream, key.as_deref());
                let known = remote.known()?;
                let intake = intake(&known)?;
                if self.dry_run {
                    return self.preview(intake, &known, &|it, parts| remote.compare(it, parts));
                }
                remote.ingest(self.source(&intake.flags)?, intake)?
            }
        };
        match write.filter(|_| self.receipt) {
            Some(write) => report::output(|out| writeln!(out, "{write}")).map(drop),
            None => Ok(()),
        }
    }

    fn source(&self, flags: &Flags) -> Result<Source, Failure> {
        let source = match &self.nats_subject {
            Some(subject) => {
                Source::Live(Live::Subject(self.nats.source(subject, self.follow)?.into()))
            }
            None => Source::new(&self.files, self.follow, &flags.reading())?,
        };
        if let Source::Live(_) = source {
            flags.check_live()?;
        }
        Ok(source)
    }

    /// A dry run.
    fn preview(
        &self,
        mut intake: Intake,
        known: &Known,
        compare: Compare<'_>,
    ) -> Result<(), Failure> {
        let (inputs, stream) =
            (source::open_all(&self.files, &intake.flags.reading())?, &known.options);
        let kept = (!stream.existing.is_empty()).then(|| stream.time.clone());
        intake.show_bar(&inputs);
        let survey = intake.survey_whole(inputs.clone(), stream.clone(), None)?;
        intake.bar.finish_and_clear();
        intake.plan((&inputs, &survey), known, compare, Hashes::default())?.describe(&survey);
        if let Some(time) = kept {
            return preview::show(&survey, time.as_deref());
        }
        // The columns are worth seeing most when they cannot make a stream.
        let time = shape::event_time(survey.fields(), intake.flags.time());
        preview::show(&survey, *time.as_ref().unwrap_or(&Some("not evident")))?;
        self.shape.define(survey.fields(), time?).map(drop)
    }
}

/// The flags that a stream remembers, if `target` leads to them.
pub(crate) fn remembered(target: WriteTarget, stream: &str) -> Result<String, Failure> {
    let known = match target {
        WriteTarget::Data(dir) => Local::open(&dir, stream, &Shape::default())?.known(),
        WriteTarget::Server(producer) => Remote::new(producer, stream, None).known(),
    };
    known.map(|known| known.flags)
}
