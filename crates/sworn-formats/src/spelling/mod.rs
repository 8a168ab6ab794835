//! Numbers and times in local spellings, rewritten as the plain ones that the passes read.
//!
//! `1.234` and `01/02/2026` mean nothing alone, so a spelling belongs to a column of an input.
//! A [`Study`] gathers `clues` from its values, `verdict` settles it or asks, and [`Respelled`]
//! applies it. An input whose first rows are plain skips all that, unless a later one is not.

mod clues;
mod counts;
mod dates;
mod joined;
mod numbers;
mod study;
mod times;
mod verdict;
mod written;

use sworn_query::schema::same_name;

pub use self::counts::Count;
pub use self::dates::Order;
pub(crate) use self::joined::Joined;
pub use self::numbers::Mark;
pub(crate) use self::study::Study;
pub use self::times::TimeFormat;
use self::times::Times;
pub(crate) use self::times::{evident_time, names_a_time};
pub(crate) use self::verdict::{Custom, Question};
use self::written::Written;
pub(crate) use self::written::offset_seconds;
use crate::datum::Datum;
use crate::error::Problem;
use crate::reading::Reading;
use crate::record::{Hint, Raw, Visitor};

/// What a cell of a table looks like, whichever way it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Look {
    Null,
    Number,
    Time,
    Name,
}

impl Look {
    pub(crate) fn of(cell: &str) -> Self {
        let is_number = |mark: Mark| mark.respell(cell, &mut String::new()).is_some();
        if crate::scalar::is_null(cell) {
            Self::Null
        } else if is_number(Mark::Point) || is_number(Mark::Comma) {
            Self::Number
        } else if written::is_clock(cell)
            || Written::parse(cell).is_some_and(|it| !it.day.may_be_code)
        {
            Self::Time
        } else {
            Self::Name
        }
    }

    /// Whether it is a number or a time, as few names are.
    pub(crate) fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }
}

/// How the values of one column are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    Numbers(Mark),
    Times(Times),
}

impl Spelling {
    /// What a user may want to check, unless there was no choice.
    pub(crate) fn description(self) -> Option<String> {
        Some(match self {
            Self::Numbers(Mark::Point) => "numbers like 1,234.5".into(),
            Self::Numbers(Mark::Comma) => "numbers like 1.234,5".into(),
            Self::Times(Times { uses_pattern: true, .. }) => "times by --time-format".into(),
            Self::Times(Times { count: Some(count), .. }) => count.description().into(),
            Self::Times(Times { order: Order::YearFirst, .. }) => return None,
            Self::Times(Times { order, .. }) => format!("{} dates", order.name()),
        })
    }
}

/// The columns of an input that are not plainly written.
#[derive(Debug, Default)]
pub(crate) struct Spellings(pub(crate) Vec<(String, Spelling)>);

impl Spellings {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Spelling> {
        self.0.iter().find(|(column, _)| same_name(column, name)).map(|(_, spelling)| *spelling)
    }

    pub(crate) fn use_pattern(&self) -> bool {
        self.0.iter().any(|it| matches!(it.1, Spelling::Times(Times { uses_pattern: true, .. })))
    }
}

/// Stands before a visitor, and hands it plain values. One that its column's spelling does not
/// explain passes as it is, for the visitor to judge.
pub(crate) struct Respelled<'a> {
    inner: &'a mut dyn Visitor,
    spellings: &'a Spellings,
    reading: &'a Reading,
    /// By the inner visitor's number for the column.
    columns: Vec<Option<Spelling>>,
    scratch: String,
}

impl<'a> Respelled<'a> {
    pub(crate) fn new(
        inner: &'a mut dyn Visitor,
        spellings: &'a Spellings,
        reading: &'a Reading,
    ) -> Self {
        Self { inner, spellings, reading, columns: Vec::new(), scratch: String::new() }
    }
}

impl Visitor for Respelled<'_> {
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        let column = self.inner.column(name)?;
        self.columns.resize(self.columns.len().max(column + 1), None);
        self.columns[column] = self.spellings.get(name);
        Ok(column)
    }

    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        match self.columns[column] {
            None => self.inner.value(column, raw),
            Some(Spelling::Numbers(_)) if raw.hint == Hint::Typed => self.inner.value(column, raw),
            Some(Spelling::Numbers(mark)) => {
                let text = mark.respell(raw.text.trim(), &mut self.scratch).unwrap_or(raw.text);
                self.inner.value(column, Raw { text, ..raw })
            }
            Some(Spelling::Times(times)) => match times.read(raw.text.trim(), self.reading) {
                Some(time) => self.inner.datum(column, Datum::Time(time.into())),
                None => self.inner.value(column, raw),
            },
        }
    }

    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        match self.columns[column] {
            Some(Spelling::Times(_)) => datum.as_text(|raw| self.value(column, raw)),
            _ => self.inner.datum(column, datum),
        }
    }

    fn cut_off(&mut self) {
        self.inner.cut_off();
    }

    fn end_row(&mut self, end: usize) -> Result<(), Problem> {
        self.inner.end_row(end)
    }
}
