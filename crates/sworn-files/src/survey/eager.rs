//! Handing out rows during the first pass, by the types that it has found so far.
//!
//! The pass itself decides everything as it would otherwise. As soon as it shows that a second
//! pass would not give the rows that went out, those are withdrawn.

use std::ops::ControlFlow;
use std::sync::Arc;

use sworn_types::{Batch, Column, Field, Type};

use super::both::Both;
use super::convert::Converter;
use super::screen::{Screened, screen};
use super::tally::{BATCH_CELLS, Columns, RUN_ROWS, Tally};
use crate::addresses::Census;
use crate::names::{self, Names};
use crate::record::Run;
use crate::rules::Rules;
use crate::source::{Chunk, Source};

/// The most cells in the batch of a whole chunk. Only one that is mostly nulls has more.
const CHUNK_CELLS: usize = 4 * BATCH_CELLS;

/// What comes of a survey before it is over.
#[derive(Debug)]
pub enum Early<'a> {
    /// The next rows, of which there is at least one.
    Rows {
        /// The place of their input.
        input: usize,
        /// Their columns: those of the rows before, and perhaps more. A type may have widened, and
        /// text that was all null may have become any type.
        fields: &'a [Field],
        /// The rows.
        rows: Batch,
    },
    /// It may be long until anything more comes.
    Paused,
    /// The rows so far are not the survey's. Nothing follows.
    Withdrawn,
}

/// Takes what comes early, for as long as it wants to.
pub type TakeEarly<'a> = &'a mut dyn FnMut(Early<'_>) -> ControlFlow<()>;

/// The columns, if the rest of the inputs should be like the rows so far.
pub(super) struct Outlook {
    fields: Vec<Field>,
    names: Names,
    /// For each field.
    contents: Vec<Content>,
    /// The columns that are no fields, for holding addresses.
    screened: Vec<String>,
    /// How many rows the last chunk had.
    rows: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Nothing,
    /// They went out as null, which they are unless the column turns out to hold such words.
    NullWords,
    Values,
}

/// What the first pass knows, once it has taken a chunk of `source`.
#[derive(Clone, Copy)]
pub(super) struct Progress<'a> {
    pub(super) source: &'a Source,
    pub(super) rules: &'a Rules,
    pub(super) columns: &'a Columns<'a>,
    pub(super) census: &'a Census,
    /// The chunk's.
    pub(super) runs: &'a [Run],
}

/// A chunk's rows, and the outlook by which they were converted.
pub(super) type Converted = (Arc<Outlook>, Batch);

/// Hands out rows, until they are withdrawn or not wanted.
pub(super) struct Eager<'a> {
    take: Option<TakeEarly<'a>>,
    outlook: Option<Arc<Outlook>>,
    /// The place of the input in hand.
    pub(super) input: usize,
    /// That of the last rows that went out.
    last_input: Option<usize>,
}

impl<'a> Eager<'a> {
    pub(super) fn new(take: Option<TakeEarly<'a>>) -> Self {
        Self { take, outlook: None, input: 0, last_input: None }
    }

    /// That by which to convert the next chunks.
    pub(super) fn outlook(&self) -> Option<Arc<Outlook>> {
        self.outlook.clone().filter(|_| self.take.is_some())
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.take.is_some()
    }

    pub(super) fn needs_outlook(&self) -> bool {
        self.take.is_some() && self.last_input.is_none()
    }

    /// Takes its first outlook from a few rows, which do not go out.
    pub(super) fn foresee(&mut self, progress: Progress<'_>) {
        self.outlook = Outlook::new(progress, &[]).map(Arc::new);
    }

    /// Notes that the pass starts again, with the input at `place`.
    pub(super) fn rewind(&mut self, place: usize) {
        if self.last_input >= Some(place) {
            self.withdraw();
        }
    }

    pub(super) fn pause(&mut self) {
        self.take.take_if(|take| take(Early::Paused).is_break());
    }

    pub(super) fn withdraw(&mut self) {
        self.take.take().into_iter().for_each(|take| _ = take(Early::Withdrawn));
    }

    /// Hands out the rows of the `chunk` that the pass has just taken.
    pub(super) fn give(
        &mut self,
        progress: Progress<'_>,
        chunk: &Chunk<'_>,
        rows: Option<Converted>,
    ) {
        if self.take.is_some()
            && !progress.runs.is_empty()
            && self.try_give(progress, chunk, rows).is_none()
        {
            self.withdraw();
        }
    }

    fn try_give(
        &mut self,
        progress: Progress<'_>,
        chunk: &Chunk<'_>,
        converted: Option<Converted>,
    ) -> Option<()> {
        let last = self.outlook.take().filter(|_| self.last_input.is_some());
        let outlook = Outlook::new(progress, last.as_ref().map_or(&[], |last| &last.screened))?;
        let outlook = Arc::new(last.is_none_or(|last| outlook.keeps(&last)).then_some(outlook)?);
        (self.outlook, self.last_input) = (Some(Arc::clone(&outlook)), Some(self.input));
        if let Some((_, rows)) = converted.filter(|(own, _)| own.fields == outlook.fields) {
            return self.send(&outlook, rows);
        }
        let Progress { source, rules, runs, .. } = progress;
        for runs in runs.chunks((BATCH_CELLS / outlook.fields.len() / RUN_ROWS).max(1)) {
            let part = chunk.slice(runs.first()?.range.start..runs.last()?.range.end);
            let mut converter = Converter::new(&outlook.fields, &outlook.names, row_count(runs));
            part.scan(rules, &source.spellings, &mut converter).ok()?;
            self.send(&outlook, converter.finish())?;
        }
        Some(())
    }

    fn send(&mut self, outlook: &Outlook, mut rows: Batch) -> Option<()> {
        let Outlook { fields, contents, .. } = outlook;
        for place in (0..fields.len()).filter(|&place| contents[place] == Content::NullWords) {
            rows.replace(place, Column::all_null(Type::Text, rows.rows()));
        }
        if self.take.as_mut()?(Early::Rows { input: self.input, fields, rows }).is_break() {
            self.take = None;
        }
        Some(())
    }

    /// Withdraws the rows unless they had the `fields` that the survey ends with. Those with these
    /// names are `void`, and those that `is_altered` are read otherwise than in the first pass.
    pub(super) fn confirm(
        &mut self,
        fields: &[Field],
        void: &[String],
        is_altered: impl Fn(&Field) -> bool,
    ) {
        let is_same = |(field, content): (&Field, &Content)| {
            void.contains(&field.name) == (*content == Content::NullWords) && !is_altered(field)
        };
        let last = self.outlook().filter(|_| self.last_input.is_some());
        if !last
            .is_some_and(|it| it.fields == fields && fields.iter().zip(&it.contents).all(is_same))
        {
            self.withdraw();
        }
    }
}

impl Outlook {
    /// There is none if the survey is set to fail, or to read a column in another way. A column
    /// that was `screened` before stays out.
    fn new(progress: Progress<'_>, screened: &[String]) -> Option<Self> {
        let Progress { source, rules, columns, census, runs } = progress;
        let mut fields = columns.fields(|name| match source.has_header() {
            true => source.is_unnamed(name),
            false => columns.names().iter().any(|other| names::is_member(other, name)),
        });
        fields.retain(|field| !screened.contains(&field.name));
        let Screened { left_out, waiting } =
            screen(&mut fields, [(source, census)].into_iter(), rules).ok()?;
        let screened = [screened, &left_out, &waiting].concat();
        let void: Names = columns.void().collect();
        let content = |Field { name, ty }: &Field| match void.find(name) {
            _ if screened.contains(name) => None,
            Some(_) => Some(Content::NullWords),
            None if columns.is_blank(name) => Some(Content::Nothing),
            None if *ty == Type::Text && source.spellings.get(name).is_some() => None,
            None => Some(Content::Values),
        };
        let contents = fields.iter().map(content).collect::<Option<_>>()?;
        let (names, rows) = (fields.iter().map(|field| &field.name).collect(), row_count(runs));
        (!fields.is_empty()).then_some(Self { fields, names, contents, screened, rows })
    }

    /// Whether the rows that went out by an `earlier` outlook have the same values by this one.
    fn keeps(&self, earlier: &Self) -> bool {
        let keeps = |place: usize| {
            let (old, new) = (&earlier.fields[place], &self.fields[place]);
            old.name == new.name
                && match (earlier.contents[place], self.contents[place]) {
                    (Content::Nothing, _) | (Content::NullWords, Content::NullWords) => true,
                    // `NaN` is a double.
                    (Content::NullWords, _) => !matches!(new.ty, Type::Text | Type::Double),
                    (Content::Values, _) => old.ty.widens_to(new.ty),
                }
        };
        earlier.fields.len() <= self.fields.len() && (0..earlier.fields.len()).all(keeps)
    }

    /// The tally of a chunk and its rows, unless one of those is bad or does not fit.
    pub(super) fn scan<'r>(
        self: Arc<Self>,
        source: &Source,
        rules: &'r Rules,
        chunk: &Chunk<'_>,
    ) -> Option<(Tally<'r>, Converted)> {
        let most_rows = CHUNK_CELLS / self.fields.len();
        let room = most_rows.min(self.rows + self.rows / 8);
        let converter = Converter::new(&self.fields, &self.names, room);
        let mut both = Both::new(Tally::new(rules, chunk.range.start), converter, most_rows);
        chunk.scan(rules, &source.spellings, &mut both).ok()?;
        let (tally, rows) = (both.tally, both.converter.finish());
        Some((tally, (Arc::clone(&self), rows)))
    }
}

fn row_count(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.rows).sum()
}
