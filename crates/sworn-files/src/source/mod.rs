//! One input of a survey: its syntax, and its chunks for each pass.

mod chunk;

use std::borrow::Cow;
use std::iter;

use sworn_types::Type;
use sworn_types::schema::same_name;

pub(crate) use self::chunk::Chunk;
use self::chunk::Records;
use crate::dialect::{self, Dialect, HEAD_BYTES, Text};
use crate::error::{Error, Problem};
use crate::input::{Input, Place};
use crate::names::Names;
use crate::record::{Fault, Run};
use crate::rules::{Options, Rules};
use crate::spelling::{Custom, Question, Spellings};
use crate::{columnar, encoding};

/// An input, and what is known of it.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) input: Input,
    pub(crate) syntax: Syntax,
    /// The columns that it has.
    pub(crate) names: Names,
    /// The columns to which its syntax gives a type.
    pub(crate) typed: Vec<(String, Type)>,
    pub(crate) spellings: Spellings,
    /// Where its good rows are, once the first pass is over.
    pub(crate) runs: Vec<Run>,
}

#[derive(Debug)]
pub(crate) enum Syntax {
    Text(Text),
    Columnar(columnar::Table),
}

pub(crate) type Jobs<'a, T> = Box<dyn Iterator<Item = Result<T, Error>> + 'a>;

impl Syntax {
    /// That of `input`, which comes back in UTF-8 if it is text.
    fn detect(mut input: Input, rules: &Rules) -> Result<(Input, Self), Error> {
        if !input.is_messages() {
            if let Some(table) = columnar::Table::detect(&input)? {
                return Ok((input, Self::Columnar(table)));
            }
            input = encoding::decode(&input, &rules.reading)?;
            // What a later piece starts with is only a row, and if it is bad it has a line number.
            if !input.is_later_piece() {
                dialect::check_supported(&input.name(), &input.read(0..HEAD_BYTES as u64)?)?;
            }
        }
        Text::detect(&input, rules).map(|text| (input, Self::Text(text)))
    }
}

impl Source {
    /// Reads the header of `input`, if it has one, and checks it.
    pub(crate) fn new(input: Input, options: &Options, rules: &Rules) -> Result<Self, Error> {
        let (input, mut syntax) = Syntax::detect(input, rules)?;
        let (names, typed): (Names, _) = match &mut syntax {
            Syntax::Columnar(table) => {
                let names = rename(&mut table.names, rules);
                let typed = iter::zip(&table.names, &table.kinds)
                    .filter_map(|(name, kind)| Some((name.clone(), kind.ty()?)));
                (names, typed.collect())
            }
            Syntax::Text(text) => match &mut text.dialect {
                Dialect::Table(table) => (rename(&mut table.names, rules), Vec::new()),
                Dialect::Log(_, log) => {
                    (log.columns.iter().map(|it| &it.0).collect(), log.columns.clone())
                }
                Dialect::Json(_) => Default::default(),
            },
        };
        let source =
            Self { input, syntax, names, typed, spellings: Spellings::default(), runs: Vec::new() };
        if source.has_header() {
            let mut named = source.names.list().iter().filter(|name| !source.is_unnamed(name));
            named.try_for_each(|name| rules.admit(name)).map_err(|it| source.bad_header(it))?;
            source.check_names(options)?;
        }
        Ok(source)
    }

    pub(crate) fn dialect(&self) -> Option<&Dialect> {
        match &self.syntax {
            Syntax::Text(text) => Some(&text.dialect),
            Syntax::Columnar(_) => None,
        }
    }

    pub(crate) fn custom(&self) -> Custom {
        self.dialect().map_or(Custom::Points, |dialect| dialect.custom(self.input.known))
    }

    /// Whether its columns are known before its rows are read.
    pub(crate) fn has_header(&self) -> bool {
        !matches!(self.dialect(), Some(Dialect::Json(_)))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.find(name).is_some()
    }

    /// Whether it has a column that is called `name` only for its place.
    pub(crate) fn is_unnamed(&self, name: &str) -> bool {
        let Some(Dialect::Table(table)) = self.dialect() else { return false };
        self.names.find(name).is_some_and(|place| !table.is_named[place])
    }

    pub(crate) fn rows(&self) -> u64 {
        self.runs.iter().map(|run| run.rows as u64).sum()
    }

    /// Whether the columns that it lacks are missing from its whole input. A piece of JSON Lines
    /// may be one row, or only bad ones, and how an input is cut must not decide whether it is read.
    pub(crate) fn is_typical(&self) -> bool {
        self.has_header()
            || !self.input.is_loose()
            || !self.input.is_later_piece() && self.rows() > 0
    }

    pub(crate) fn check_names(&self, options: &Options) -> Result<(), Error> {
        let Options { existing, time, fixed, reading, .. } = options;
        let (file, columns) = (&self.input.name(), self.names.list());
        let is_stranger = !existing.is_empty() && !existing.iter().any(|old| self.has(&old.name));
        let clock = reading.clock.as_ref().filter(|_| !reading.is_recalled("time"));
        // Of a fixed stream, any strange column is refused by name.
        if columns.is_empty() && (!fixed || existing.is_empty()) {
            Err(Problem::NoColumns.of(file))
        } else if is_stranger && !fixed {
            Err(Problem::NoSharedColumn.of(file))
        } else if let Some(column) = time.iter().chain(clock).find(|name| !self.has(name)) {
            Err(Problem::NoTimeColumn { column: column.clone(), columns: columns.to_vec() }
                .of(file))
        } else {
            Ok(())
        }
    }

    pub(crate) fn bad_header(&self, problem: Problem) -> Error {
        match &self.syntax {
            Syntax::Text(text) => self.input.bad_header(text.header, problem.at(0)),
            Syntax::Columnar(_) => self.input.bad_file(problem),
        }
    }

    /// The number of the first line, or Arrow row, that has anything at or after `offset`.
    pub(crate) fn number_at(&self, place: &mut Place, offset: u64) -> Result<u64, Error> {
        let number = match self.syntax {
            Syntax::Columnar(_) => offset + 1,
            Syntax::Text(_) => {
                let next = self.input.read(offset..offset + 256)?;
                let gap = next.iter().take_while(|byte| b"\r\n\t ,;|[".contains(byte)).count();
                self.input.advance(place, offset + gap as u64)?
            }
        };
        Ok(self.input.row_number(number))
    }

    /// A file past a limit can be mended, but a message would stop its subject for good.
    pub(crate) fn can_skip(&self, fault: &Fault) -> bool {
        fault.problem.can_be_skipped()
            || self.input.is_messages() && !matches!(fault.problem, Problem::Twins(_))
    }

    pub(crate) fn ask(&self, Question { column, example, doubt }: Question) -> Error {
        let (file, problem) =
            (self.input.name(), Problem::Ambiguous { column, value: example.text, doubt });
        match (self.number_at(&mut Place::default(), example.after), &self.syntax) {
            (Ok(line), Syntax::Text(_)) => Error::BadRow { file, line, problem },
            (Ok(row), Syntax::Columnar(_)) => Error::BadArrowRow { file, row, problem },
            (Err(error), _) => error,
        }
    }

    /// The chunks of the first pass, of about `size` bytes each.
    pub(crate) fn chunks(&self, size: usize) -> Jobs<'_, Chunk<'_>> {
        let input = &self.input;
        let text = match &self.syntax {
            Syntax::Text(text) => text,
            Syntax::Columnar(table) => {
                let chunks = table.chunks(input, size, usize::MAX);
                return Box::new(chunks.map(move |rows| Ok(Chunk::of_rows(input, rows?))));
            }
        };
        let mut start = text.rows.start;
        Box::new(iter::from_fn(move || {
            let chunk =
                (start < text.rows.end).then(|| Chunk::of_text(input, text, start, size))?;
            start = chunk.as_ref().map_or(text.rows.end, |chunk| chunk.range.end);
            Some(chunk)
        }))
    }

    /// The chunks of the second pass, each after the number of its rows.
    pub(crate) fn plan(&self, most_bytes: usize, most_rows: usize) -> Jobs<'_, (usize, Chunk<'_>)> {
        let input = &self.input;
        let text = match &self.syntax {
            Syntax::Text(text) => text,
            Syntax::Columnar(table) => {
                let chunks = table.chunks(input, most_bytes, most_rows).map(move |rows| {
                    let rows = rows?.within(&self.runs);
                    Ok((rows.count(), Chunk::of_rows(input, rows)))
                });
                return Box::new(chunks.filter(|chunk| !matches!(chunk, Ok((0, _)))));
            }
        };
        let mut runs = self.runs.iter().cloned().peekable();
        Box::new(iter::from_fn(move || {
            let Run { mut range, mut rows, .. } = runs.next()?;
            while let Some(run) = runs.next_if(|run| {
                !run.follows_gap
                    && run.range.end - range.start <= most_bytes as u64
                    && rows + run.rows <= most_rows
            }) {
                range.end = run.range.end;
                rows += run.rows;
            }
            Some(Ok((rows, Chunk { input, range, records: Records::Text(text, Cow::default()) })))
        }))
    }
}

/// Gives columns the user's names for them, unless another column has that name already.
fn rename(names: &mut [String], rules: &Rules) -> Names {
    for place in 0..names.len() {
        let new = rules.reading.renamed(&names[place]);
        if new != names[place] && !names.iter().any(|name| same_name(name, new)) {
            names[place] = new.to_owned();
        }
    }
    names.iter().collect()
}
