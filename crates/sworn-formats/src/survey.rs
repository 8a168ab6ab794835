//! The two passes over a set of inputs.

use std::iter;
use std::ops::Range;

use sworn_query::schema::same_name;
use sworn_query::{Batch, Field, Type};

use crate::convert::Converter;
use crate::dialect::{Chunk, Dialect};
use crate::error::Error;
use crate::input::Input;
use crate::names::Names;
use crate::parallel;
use crate::record::MAX_FIELDS;
use crate::rules::{Options, Rules};
use crate::tally::{Columns, RUN_ROWS, Run, Tally};

const CHUNK_BYTES: usize = 2 << 20;
/// The most cells in a batch. A null takes no room in JSON but does in a batch, so a limit on
/// bytes is not enough.
const BATCH_CELLS: usize = RUN_ROWS * MAX_FIELDS;

/// The first pass: the dialects and column types of all the inputs together.
#[derive(Debug)]
pub struct Survey {
    sources: Vec<Source>,
    fields: Vec<Field>,
    missing: Vec<String>,
    chunk_bytes: usize,
}

impl Survey {
    /// Reads every value of `inputs`, and fails at the first bad row.
    ///
    /// `progress` gets counts of bytes, which add up to the inputs' sizes.
    pub fn new(
        inputs: Vec<Input>,
        options: &Options,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Self, Error> {
        Self::with_chunk_bytes(inputs, options, progress, CHUNK_BYTES)
    }

    pub(crate) fn with_chunk_bytes(
        inputs: Vec<Input>,
        options: &Options,
        progress: &(dyn Fn(u64) + Sync),
        chunk_bytes: usize,
    ) -> Result<Self, Error> {
        let rules = Rules::new(options)?;
        let mut columns = Columns::new(&rules, &options.existing);
        // Headers come first, so that a wrong file is refused before a long one is read.
        let sources = inputs.into_iter().map(|input| Source::new(input, options));
        let mut sources = sources.collect::<Result<Vec<_>, _>>()?;
        if sources.iter().all(Source::has_header) {
            check_declared(&sources, options)?;
        }
        for source in &mut sources {
            source.tally(&rules, &mut columns, chunk_bytes, progress)?;
            source.check_names(options)?;
        }
        check_declared(&sources, options)?;

        let existing = options.existing.iter().map(|field| &field.name);
        let missing = existing.filter(|name| is_missing(name, &sources)).cloned().collect();
        let fields = columns.fields().filter(|(field, is_blank)| {
            !(*is_blank && is_null_object(&field.name, columns.names(), &sources))
        });
        let fields = fields.map(|(field, _)| field).collect();
        Ok(Self { sources, fields, missing, chunk_bytes })
    }

    /// The existing columns, widened where the data needs it, then the new ones in order of
    /// first appearance.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The existing columns that some delimited input lacks, or that no JSON line has. They
    /// are read as null.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// The number of rows in all the inputs.
    pub fn rows(&self) -> u64 {
        self.sources.iter().flat_map(|source| &source.runs).map(|run| run.rows as u64).sum()
    }

    /// Gives the field called `name`, if there is one, the wider type `ty`. A value that does
    /// not fit it makes [`read`](Self::read) fail.
    pub fn widen(&mut self, name: &str, ty: Type) {
        if let Some(field) = self.fields.iter_mut().find(|field| same_name(&field.name, name)) {
            field.ty = ty;
        }
    }

    /// The second pass: every row, in file order, as batches whose columns are exactly
    /// [`fields`](Self::fields).
    ///
    /// `sink` runs on the calling thread, and never gets an empty batch. `progress` gets counts
    /// of bytes, which add up to the inputs' sizes.
    pub fn read<E: From<Error>>(
        &self,
        progress: &(dyn Fn(u64) + Sync),
        mut sink: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let names: Names = self.fields.iter().map(|field| &field.name).collect();
        let most_rows = BATCH_CELLS / self.fields.len().max(1);
        let chunks = self.sources.iter().flat_map(|source| {
            source.plan(self.chunk_bytes as u64, most_rows).map(move |chunk| (source, chunk))
        });
        let convert = |(source, Run { range, rows }): (&Source, Run)| {
            let Source { input, dialect, .. } = source;
            let mut converter = Converter::new(&self.fields, &names, rows);
            let scanned = dialect.scan(&input.read(range.clone())?, &mut converter);
            scanned.map_err(|fault| input.bad_row(range.start, fault))?;
            let batch = converter.finish().filter(|batch| batch.rows() == rows);
            Ok::<_, Error>((batch.ok_or_else(|| input.changed())?, range.end - range.start))
        };
        let mut unreported: u64 = self.sources.iter().map(|source| source.input.bytes()).sum();
        parallel::in_order(chunks, convert, |converted| {
            let (batch, bytes) = converted?;
            sink(batch)?;
            progress(bytes);
            unreported -= bytes;
            Ok::<_, E>(())
        })?;
        progress(unreported);
        Ok(())
    }
}

/// An input, and what is known of it.
#[derive(Debug)]
struct Source {
    input: Input,
    dialect: Dialect,
    /// The offset at which its rows begin.
    start: u64,
    runs: Vec<Run>,
    /// The columns that it has.
    names: Names,
}

impl Source {
    fn new(input: Input, options: &Options) -> Result<Self, Error> {
        let (dialect, start) = Dialect::detect(&input)?;
        let names = match &dialect {
            Dialect::Delimited { header, .. } => header.iter().collect(),
            Dialect::JsonLines => Names::default(),
        };
        let source = Self { input, dialect, start, runs: Vec::new(), names };
        if source.has_header() {
            source.check_names(options)?;
        }
        Ok(source)
    }

    fn has_header(&self) -> bool {
        matches!(self.dialect, Dialect::Delimited { .. })
    }

    fn has(&self, name: &str) -> bool {
        self.names.find(name).is_some()
    }

    fn check_names(&self, Options { existing, time, .. }: &Options) -> Result<(), Error> {
        let (file, columns) = (self.input.name(), self.names.list().to_vec());
        if columns.is_empty() {
            Err(Error::NoColumns { file })
        } else if !existing.is_empty() && !existing.iter().any(|field| self.has(&field.name)) {
            Err(Error::NoSharedColumn { file })
        } else if let Some(column) = time.clone().filter(|name| !self.has(name)) {
            Err(Error::NoTimeColumn { file, column, columns })
        } else {
            Ok(())
        }
    }

    /// Makes the first pass, and adds what it finds to `columns`.
    fn tally<'a>(
        &mut self,
        rules: &'a Rules,
        columns: &mut Columns<'a>,
        chunk_bytes: usize,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Error> {
        let Self { input, dialect, start, runs, names } = self;
        let tally_alone = |chunk: Result<Chunk, Error>| {
            let chunk = chunk?;
            let mut tally = Tally::new(rules, chunk.start);
            let is_sound = dialect.scan(&chunk.bytes, &mut tally).is_ok();
            Ok((chunk.range(), is_sound.then_some(tally)))
        };
        for name in names.list() {
            columns.add(name).map_err(|problem| input.bad_row(*start, problem.at(0)))?;
        }
        progress(*start);
        parallel::in_order(dialect.chunks(input, *start, chunk_bytes), tally_alone, |tallied| {
            let (range, tally): (Range<u64>, Option<Tally<'_>>) = tallied?;
            let merged = tally.as_ref().and_then(|tally| columns.merged(&tally.columns));
            let (Some(tally), Some(merged)) = (tally, merged) else {
                // Which bad row is the first can depend on earlier chunks, so look again.
                let mut tally = Tally::checking(columns.clone(), range.start);
                return Err(match dialect.scan(&input.read(range.clone())?, &mut tally) {
                    Err(fault) => input.bad_row(range.start, fault),
                    Ok(()) => input.changed(),
                });
            };
            *columns = merged;
            names.extend(tally.columns.names());
            runs.extend(tally.runs);
            progress(range.end - range.start);
            Ok(())
        })
    }

    /// Joins runs into the chunks of the second pass.
    fn plan(&self, most_bytes: u64, most_rows: usize) -> impl Iterator<Item = Run> {
        let mut runs = self.runs.iter().cloned().peekable();
        iter::from_fn(move || {
            let mut chunk = runs.next()?;
            while let Some(run) = runs.next_if(|run| {
                run.range.end - chunk.range.start <= most_bytes
                    && chunk.rows + run.rows <= most_rows
            }) {
                chunk.range.end = run.range.end;
                chunk.rows += run.rows;
            }
            Some(chunk)
        })
    }
}

fn check_declared(sources: &[Source], options: &Options) -> Result<(), Error> {
    let is_absent = |field: &&Field| !sources.iter().any(|source| source.has(&field.name));
    let Some(absent) = options.declared.iter().find(is_absent) else { return Ok(()) };
    let names: Names = sources.iter().flat_map(|source| source.names.list()).collect();
    Err(Error::NoSuchColumn { column: absent.name.clone(), columns: names.list().to_vec() })
}

fn is_missing(name: &str, sources: &[Source]) -> bool {
    let (delimited, json): (Vec<_>, Vec<_>) = sources.iter().partition(|s| s.has_header());
    delimited.iter().any(|source| !source.has(name))
        || !json.is_empty() && !json.iter().any(|source| source.has(name))
}

/// Whether a column without values is only the `null` of a JSON object that other lines have.
fn is_null_object(name: &str, all: &[String], sources: &[Source]) -> bool {
    let is_member = |other: &String| other.strip_prefix(name).is_some_and(|r| r.starts_with('.'));
    all.iter().any(is_member) && !sources.iter().any(|s| s.has_header() && s.has(name))
}
