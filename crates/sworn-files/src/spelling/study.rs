//! The pass that gathers the clues of all an input's columns.

use sworn_types::Type;

use super::clues::{Clues, Wanted};
use crate::addresses::names_addresses;
use crate::error::Problem;
use crate::limits::MAX_FIELDS;
use crate::names::Names;
use crate::notation::names_a_time;
use crate::record::{Example, Fault, Slice, Visitor};
use crate::rules::Rules;
use crate::value::{Datum, Raw};

/// The clues in some consecutive rows.
#[derive(Clone)]
pub(crate) struct Study<'a> {
    pub(crate) rules: &'a Rules,
    /// The columns to which the input itself gives a type.
    typed: &'a [(String, Type)],
    pub(super) names: Names,
    /// By the name's number.
    pub(super) columns: Vec<(Wanted, Clues)>,
    start: u64,
    /// Where the last row ended.
    end: u64,
    scratch: String,
}

impl<'a> Study<'a> {
    pub(crate) fn new(rules: &'a Rules, typed: &'a [(String, Type)]) -> Self {
        let (names, columns, scratch) = Default::default();
        Self { rules, typed, names, columns, start: 0, end: 0, scratch }
    }

    /// One of the same input, with no rows.
    pub(crate) fn blank(&self) -> Self {
        Self::new(self.rules, self.typed)
    }

    /// Gets ready for rows that begin at the offset `start`.
    pub(crate) fn resume(&mut self, start: u64) {
        (self.start, self.end) = (start, start);
    }

    pub(crate) fn merge(&mut self, later: Self) {
        for (name, (_, clues)) in later.names.list().iter().zip(later.columns) {
            if let Ok(column) = self.column(name) {
                self.columns[column].1.merge(clues);
            }
        }
    }

    /// Whether `example`, which the column called `name` could not take as it stands, is a
    /// number or a time that these rows gave no sign of.
    pub(crate) fn is_surprised_by(&self, name: &str, example: &Example) -> bool {
        let (wanted, mut clues) = (self.wanted(name), Clues::default());
        let raw = Raw { text: &example.text, hint: example.hint };
        clues.observe(raw, 0, wanted, &self.rules.reading, &mut String::new());
        let is_text = self.clues(name).is_some_and(|known| known.texts > 0);
        clues.values > 0 && (!is_text || matches!(wanted, Wanted::Numbers | Wanted::Times))
    }

    /// Whether a column has no spelling, or most of its values are neither numbers, times nor booleans.
    pub(crate) fn is_text(&self, name: &str) -> bool {
        self.wanted(name) == Wanted::Nothing
            || self.clues(name).is_some_and(|it| it.texts - it.booleans > it.values + it.booleans)
    }

    /// If most values of a column are numbers or times, the first that is neither, or `otherwise`.
    pub(crate) fn stray<'e>(&'e self, name: &str, otherwise: &'e Example) -> Option<&'e Example> {
        let clues = self.clues(name).filter(|clues| clues.values > clues.texts)?;
        Some(clues.first_text.as_ref().unwrap_or(otherwise))
    }

    fn clues(&self, name: &str) -> Option<&Clues> {
        self.names.find(name).map(|column| &self.columns[column].1)
    }

    fn wanted(&self, name: &str) -> Wanted {
        let own = self.typed.iter().find(|(typed, _)| typed == name).map(|(_, ty)| *ty);
        match (self.rules.get(name).map(|rule| rule.ty), own) {
            (Some(Type::Timestamp(_)), _) | (None, Some(Type::Timestamp(_))) => Wanted::Times,
            (Some(ty), None | Some(Type::Text)) if ty.is_number() => Wanted::Numbers,
            (None, own) if own.is_none_or(Type::is_number) && names_a_time(name) => {
                Wanted::LikelyTimes
            }
            // `192.168.001.010` is no number with its thousands set apart.
            (None, None) if !names_addresses(name) => Wanted::Anything,
            _ => Wanted::Nothing,
        }
    }
}

impl Visitor for Study<'_> {
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        if self.columns.len() > MAX_FIELDS {
            return self.names.find(name).ok_or(Problem::TooManyColumns);
        }
        let column = self.names.add(name);
        if column == self.columns.len() {
            self.columns.push((self.wanted(name), Clues::default()));
        }
        Ok(column)
    }

    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        let (wanted, clues) = &mut self.columns[column];
        clues.observe(raw, self.end, *wanted, &self.rules.reading, &mut self.scratch);
        Ok(())
    }

    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        match (self.columns[column].0, datum) {
            (Wanted::Nothing, _) | (_, Datum::Time(_)) => Ok(()),
            (_, Datum::Local(_)) if self.rules.reading.zone.is_none() => Ok(()),
            _ => datum.as_text(|raw| self.value(column, raw)),
        }
    }

    fn slice(&mut self, column: usize, _: Slice<'_>) -> Result<bool, Fault> {
        Ok(self.columns[column].0 == Wanted::Nothing)
    }

    fn end_row(&mut self, end: usize) -> Result<(), Problem> {
        self.end = self.start + end as u64;
        Ok(())
    }
}
