//! `sworn ingest`: files into a stream, whole or not at all.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sworn_engine::{Command, Definition};
use sworn_formats::{Input, Options, Survey};
use sworn_proof::{Layout, LayoutKind, State};
use sworn_query::{Field, Schema, Type};
use sworn_store::{Audience, Error, Store, Writer};

use crate::failure::Failure;
use crate::report;
use crate::target::Data;

#[derive(Args)]
pub(crate) struct Ingest {
    /// CSV or JSON Lines files; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The stream to create or append to
    #[arg(long, value_name = "NAME")]
    stream: String,
    #[command(flatten)]
    data: Data,
    /// The column of event times [default: the only timestamp column, or else the arrival time]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// Set a column's type instead of inferring it; repeat for more
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = field)]
    types: Vec<Field>,
    /// Columns that queries will filter on
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    index: Vec<String>,
    /// The trees to build: auto, tm, tmkd, dmkd or emkd [default: auto]
    #[arg(long, value_name = "L")]
    layout: Option<LayoutKind>,
    /// Rows in a block [default: 4096]
    #[arg(long, value_name = "N")]
    block: Option<u32>,
    /// Let anyone read the stream through a server
    #[arg(long)]
    public: bool,
}

fn field(text: &str) -> Result<Field, String> {
    let (name, ty) =
        text.rsplit_once('=').ok_or("write a column and its type as price=decimal(9,2)")?;
    Ok(Field::new(name.trim(), ty.parse::<Type>().map_err(|why| why.to_string())?))
}

impl Ingest {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let start = Instant::now();
        sworn_engine::check_name(&self.stream)?;
        let before = match Store::open(&self.data.dir) {
            Err(Error::NotADataDirectory(_)) => None,
            store => self.state(&store?)?,
        };
        before.iter().try_for_each(|state| self.check_flags(state))?;

        let inputs = self.files.iter().map(|path| open(path)).collect::<Result<Vec<_>, _>>()?;
        let bar = progress_bar(2 * inputs.iter().map(Input::bytes).sum::<u64>());
        let mut survey =
            Survey::new(inputs, &self.options(before.as_ref()), &|bytes| bar.inc(bytes))?;
        // Nothing is created until the files are known to be good.
        let first = match &before {
            Some(state) => Command::Evolve(fit_stored_values(&mut survey, state)),
            None => Command::Create(self.define(survey.fields())?),
        };

        let store = Arc::new(Store::publisher(&self.data.dir)?);
        let writer = Writer::open(&store, || {
            bar.suspend(|| report::note("waiting for another command to finish writing"))
        })?;
        bar.set_message("sealing");
        let mut write = writer.begin(&self.stream)?;
        write.apply(first)?;
        survey.read(&|bytes| bar.inc(bytes), |batch| {
            write.apply(Command::Append(batch)).map_err(Failure::from)
        })?;
        if self.public {
            write.apply(Command::Publish)?;
        }
        write.commit()?;

        bar.set_message("indexing");
        let covered = writer
            .begin(&self.stream)
            .and_then(|mut write| write.apply(Command::Cover).and_then(|()| write.commit()));
        bar.finish_and_clear();
        if let Err(error) = covered {
            report::note(format_args!(
                "warning: the rows are stored, but their covers are not, so proofs will be larger until the next ingest: {error}"
            ));
        }
        let after = self.state(&store)?.ok_or_else(|| Error::NoSuchStream(self.stream.clone()))?;
        report::note(format_args!(
            "{}: added {} in {:.2?}, {} in all",
            after.name,
            report::rows(survey.rows()),
            start.elapsed(),
            indicatif::HumanCount(after.row_count())
        ));
        describe_changes(before.as_ref(), &after, survey.missing());
        Ok(())
    }

    fn state(&self, store: &Store) -> Result<Option<State>, Error> {
        Ok(store.snapshot(&self.stream, Audience::Owner)?.map(|snapshot| snapshot.claim.state))
    }

    /// A stream keeps the time column and layout that it began with, so a flag may only repeat them.
    fn check_flags(&self, State { name, schema, layout, .. }: &State) -> Result<(), Failure> {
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
            "{flag} cannot change once a stream exists, and {name} has {kept}; leave the flag out, or use a new stream"
        )))
    }

    fn options(&self, before: Option<&State>) -> Options {
        let Some(State { schema, .. }) = before else {
            return Options {
                declared: self.types.clone(),
                existing: Vec::new(),
                time: self.time.clone(),
                ..Options::default()
            };
        };
        let time = (!schema.is_system(schema.time())).then(|| schema.list(&[schema.time()]));
        Options {
            declared: self.types.clone(),
            existing: schema.fields().collect(),
            time,
            ..Options::default()
        }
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

fn open(path: &Path) -> Result<Input, sworn_formats::Error> {
    if path == Path::new("-") {
        Input::spool("standard input", std::io::stdin().lock())
    } else {
        Input::open(path)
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

/// The survey's fields. It widens a decimal only as far as the new values need, so this gives
/// more digits to one whose stored values would no longer fit.
fn fit_stored_values(survey: &mut Survey, state: &State) -> Vec<Field> {
    for Field { name, ty } in survey.fields().to_vec() {
        let (Some(id), Some(root), Type::Decimal { scale, .. }) =
            (state.schema.find(&name), &state.root, ty)
        else {
            continue;
        };
        let mut types = state.schema.types().to_vec();
        types[id] = ty;
        if root.commitment.summary.clone().widen(state.schema.types(), &types).is_none() {
            survey.widen(&name, Type::Decimal { precision: Type::MAX_DIGITS, scale });
        }
    }
    survey.fields().to_vec()
}

/// Says what was inferred or chosen, since the user did not.
fn describe_changes(before: Option<&State>, after: &State, missing: &[String]) {
    let State { schema, layout, .. } = after;
    let line = |label: &str, text: String| {
        if !text.is_empty() {
            report::note(format_args!("  {label:9}{text}"));
        }
    };
    let is_new = |field: &Field| {
        before.is_none_or(|before| !before.schema.fields().any(|old| old == *field))
    };
    let changed: Vec<String> = schema
        .fields()
        .filter(is_new)
        .map(|field| format!("{} {}", field.name, field.ty))
        .collect();
    line(if before.is_some() { "changed" } else { "columns" }, changed.join(", "));
    line(
        "missing",
        if missing.is_empty() {
            String::new()
        } else {
            format!("{} (read as null)", missing.join(", "))
        },
    );
    if before.is_none() {
        line("time", schema.list(&[schema.time()]));
        line(
            "layout",
            format!("{}, in blocks of {}", layout.kind, report::rows(layout.block_rows.into())),
        );
        line("index", schema.list(&layout.index));
    }
    if layout.kind == LayoutKind::Auto
        && before.is_none_or(|before| before.layout.rollups != layout.rollups)
    {
        line(
            "roll-ups",
            if layout.rollups.is_empty() {
                "none, as no column has few values for its rows".into()
            } else {
                schema.list(&layout.rollups)
            },
        );
    }
    if before.is_none_or(|before| before.public != after.public) {
        line(
            "access",
            if after.public { "public" } else { "private; --public lets servers offer it" }.into(),
        );
    }
}
