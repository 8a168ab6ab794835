//! The two passes over a set of inputs.

use sworn_query::schema::same_name;
use sworn_query::{Batch, Field, Type};

use crate::convert::Converter;
use crate::error::Error;
use crate::input::Input;
use crate::names::{self, Names};
use crate::parallel;
use crate::record::MAX_FIELDS;
use crate::rules::{Options, Rules};
use crate::source::{Chunk, Source};
use crate::tally::{Columns, RUN_ROWS};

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
        let sources = inputs.into_iter().map(|input| Source::new(input, options, &rules));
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

    /// The existing columns that some header lacks, or that no JSON line has. They
    /// are read as null.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// The number of rows in all the inputs.
    pub fn rows(&self) -> u64 {
        self.sources.iter().map(Source::rows).sum()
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
        let chunks =
            self.sources.iter().flat_map(|source| source.plan(self.chunk_bytes, most_rows));
        let convert = |planned: Result<(Chunk<'_>, usize), Error>| {
            let (mut chunk, rows) = planned?;
            let mut converter = Converter::new(&self.fields, &names, rows);
            chunk.load()?;
            chunk.scan(&mut converter).map_err(|fault| chunk.bad_row(fault))?;
            let batch = converter.finish().filter(|batch| batch.rows() == rows);
            Ok::<_, Error>((batch.ok_or_else(|| chunk.changed())?, chunk.bytes()))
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

fn check_declared(sources: &[Source], options: &Options) -> Result<(), Error> {
    let is_absent = |field: &&Field| !sources.iter().any(|source| source.has(&field.name));
    let Some(absent) = options.declared.iter().find(is_absent) else { return Ok(()) };
    let names: Names = sources.iter().flat_map(|source| source.names.list()).collect();
    Err(Error::NoSuchColumn { column: absent.name.clone(), columns: names.list().to_vec() })
}

fn is_missing(name: &str, sources: &[Source]) -> bool {
    let (headed, json): (Vec<_>, Vec<_>) = sources.iter().partition(|s| s.has_header());
    headed.iter().any(|source| !source.has(name))
        || !json.is_empty() && !json.iter().any(|source| source.has(name))
}

/// Whether a column without values is only the `null` of a JSON object that other lines have.
fn is_null_object(name: &str, all: &[String], sources: &[Source]) -> bool {
    all.iter().any(|other| names::is_member(other, name))
        && !sources.iter().any(|s| s.has_header() && s.has(name))
}
