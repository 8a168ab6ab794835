//! One input of a survey, cut into chunks for either pass.

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use crate::dialect::Dialect;
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::names::Names;
use crate::record::{Fault, Visitor};
use crate::rules::{Options, Rules};
use crate::tally::{Columns, Run, Tally};
use crate::{arrow, parallel};

/// An input, and what is known of it.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) input: Input,
    /// The columns that it has.
    pub(crate) names: Names,
    syntax: Syntax,
    runs: Vec<Run>,
}

#[derive(Debug)]
enum Syntax {
    /// The rows begin at the offset `start`.
    Text {
        dialect: Dialect,
        start: u64,
    },
    Arrow(arrow::Table),
}

type Jobs<'a, T> = Box<dyn Iterator<Item = Result<T, Error>> + 'a>;

impl Source {
    /// Reads the header of `input`, if it has one, and checks it.
    pub(crate) fn new(input: Input, options: &Options, rules: &Rules) -> Result<Self, Error> {
        let syntax = match arrow::Table::detect(&input)? {
            Some(table) => Syntax::Arrow(table),
            None => {
                Dialect::detect(&input).map(|(dialect, start)| Syntax::Text { dialect, start })?
            }
        };
        let names = syntax.header().unwrap_or_default().iter().collect();
        let source = Self { input, names, syntax, runs: Vec::new() };
        if let Some(header) = source.syntax.header() {
            let admitted = header.iter().try_for_each(|name| rules.admit(name));
            admitted.map_err(|problem| source.bad_header(problem))?;
            source.check_names(options)?;
        }
        Ok(source)
    }

    pub(crate) fn has_header(&self) -> bool {
        self.syntax.header().is_some()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.find(name).is_some()
    }

    pub(crate) fn rows(&self) -> u64 {
        self.runs.iter().map(|run| run.rows as u64).sum()
    }

    pub(crate) fn check_names(&self, options: &Options) -> Result<(), Error> {
        let Options { existing, time, fixed, .. } = options;
        let (file, columns) = (self.input.name(), self.names.list());
        let is_stranger = !existing.is_empty() && !existing.iter().any(|old| self.has(&old.name));
        // Of a fixed stream, any strange column has been refused by name.
        if columns.is_empty() && (!fixed || existing.is_empty()) {
            Err(Error::NoColumns { file })
        } else if is_stranger && !fixed {
            Err(Error::NoSharedColumn { file })
        } else if let Some(column) = time.clone().filter(|name| !self.has(name)) {
            Err(Error::NoTimeColumn { file, column, columns: columns.to_vec() })
        } else {
            Ok(())
        }
    }

    fn bad_header(&self, problem: Problem) -> Error {
        match self.syntax {
            Syntax::Text { start, .. } => self.input.bad_header(start, problem.at(0)),
            Syntax::Arrow(_) => self.input.bad_arrow(problem),
        }
    }

    /// Makes the first pass, and adds what it finds to `columns`.
    pub(crate) fn tally<'a>(
        &mut self,
        rules: &'a Rules,
        columns: &mut Columns<'a>,
        chunk_bytes: usize,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Error> {
        for name in self.names.list() {
            columns.add(name).map_err(|problem| self.bad_header(problem))?;
        }
        if let Syntax::Arrow(table) = &self.syntax {
            table.types().for_each(|(name, ty)| columns.suggest(name, ty));
        }
        let Self { input, names, syntax, runs } = self;
        let mut unreported = input.bytes();
        let tally_alone = |chunk| {
            let chunk: Chunk<'_> = chunk?;
            let mut tally = Tally::new(rules, chunk.start());
            let is_sound = chunk.scan(&mut tally).is_ok();
            Ok((chunk, is_sound.then_some(tally)))
        };
        parallel::in_order(syntax.chunks(input, chunk_bytes), tally_alone, |tallied| {
            let (chunk, tally): (Chunk<'_>, Option<Tally<'_>>) = tallied?;
            let merged = tally.as_ref().and_then(|tally| columns.merged(&tally.columns));
            let (Some(tally), Some(merged)) = (tally, merged) else {
                // Which bad row is the first can depend on earlier chunks, so look again.
                return Err(
                    match chunk.scan(&mut Tally::checking(columns.clone(), chunk.start())) {
                        Err(fault) => chunk.bad_row(fault),
                        Ok(()) => chunk.changed(),
                    },
                );
            };
            *columns = merged;
            names.extend(tally.columns.names());
            runs.extend(tally.runs);
            progress(chunk.bytes());
            unreported -= chunk.bytes();
            Ok(())
        })?;
        progress(unreported);
        Ok(())
    }

    /// The chunks of the second pass, each with the number of its rows.
    pub(crate) fn plan(&self, most_bytes: usize, most_rows: usize) -> Jobs<'_, (Chunk<'_>, usize)> {
        let input = &self.input;
        let dialect = match &self.syntax {
            Syntax::Text { dialect, .. } => dialect,
            Syntax::Arrow(table) => {
                return Box::new(table.chunks(input, most_bytes, most_rows).map(move |rows| {
                    let count = rows.as_ref().map_or(0, arrow::Rows::count);
                    Ok((Chunk { input, records: Records::Arrow(rows?) }, count))
                }));
            }
        };
        let mut runs = self.runs.iter().cloned().peekable();
        Box::new(iter::from_fn(move || {
            let Run { mut range, mut rows } = runs.next()?;
            while let Some(run) = runs.next_if(|run| {
                run.range.end - range.start <= most_bytes as u64 && rows + run.rows <= most_rows
            }) {
                range.end = run.range.end;
                rows += run.rows;
            }
            let records = Records::Text { dialect, range, bytes: Cow::default() };
            Some(Ok((Chunk { input, records }, rows)))
        }))
    }
}

impl Syntax {
    fn header(&self) -> Option<&[String]> {
        match self {
            Self::Text { dialect: Dialect::Delimited { header, .. }, .. } => Some(header),
            Self::Text { dialect: Dialect::JsonLines, .. } => None,
            Self::Arrow(table) => Some(table.names()),
        }
    }

    /// The chunks of the first pass, of about `size` bytes each.
    fn chunks<'a>(&'a self, input: &'a Input, size: usize) -> Jobs<'a, Chunk<'a>> {
        let chunk = move |records| Chunk { input, records };
        let (dialect, mut start) = match self {
            Self::Text { dialect, start } => (dialect, *start),
            Self::Arrow(table) => {
                let chunks = table.chunks(input, size, usize::MAX);
                return Box::new(chunks.map(move |rows| rows.map(Records::Arrow).map(chunk)));
            }
        };
        Box::new(iter::from_fn(move || {
            let bytes = (start < input.bytes()).then(|| dialect.records(input, start, size))?;
            let end = bytes.as_ref().map_or(input.bytes(), |bytes| start + bytes.len() as u64);
            let range = start..end;
            start = end;
            Some(bytes.map(|bytes| chunk(Records::Text { dialect, range, bytes })))
        }))
    }
}

/// Whole records of an input.
pub(crate) struct Chunk<'a> {
    input: &'a Input,
    records: Records<'a>,
}

enum Records<'a> {
    Text { dialect: &'a Dialect, range: Range<u64>, bytes: Cow<'a, [u8]> },
    Arrow(arrow::Rows<'a>),
}

impl Chunk<'_> {
    /// Reads a chunk of [`Source::plan`], which leaves that to the thread that scans it.
    pub(crate) fn load(&mut self) -> Result<(), Error> {
        if let Records::Text { range, bytes, .. } = &mut self.records {
            *bytes = self.input.read(range.clone())?;
        }
        Ok(())
    }

    pub(crate) fn scan(&self, visitor: &mut impl Visitor) -> Result<(), Fault> {
        match &self.records {
            Records::Text { dialect, bytes, .. } => dialect.scan(bytes, visitor),
            Records::Arrow(rows) => rows.scan(visitor),
        }
    }

    /// How much of the input it accounts for.
    pub(crate) fn bytes(&self) -> u64 {
        match &self.records {
            Records::Text { range, .. } => range.end - range.start,
            Records::Arrow(rows) => rows.bytes,
        }
    }

    /// The bytes of text, or the rows of Arrow data, that come before it.
    fn start(&self) -> u64 {
        match &self.records {
            Records::Text { range, .. } => range.start,
            Records::Arrow(rows) => rows.before,
        }
    }

    pub(crate) fn bad_row(&self, fault: Fault) -> Error {
        match self.records {
            Records::Text { .. } => self.input.bad_row(self.start(), fault),
            Records::Arrow(_) => self.input.bad_arrow_row(self.start(), fault),
        }
    }

    pub(crate) fn changed(&self) -> Error {
        self.input.changed()
    }
}
