//! Both passes over a chunk in one scan, in which most values are parsed once.

use sworn_types::Type;

use super::convert::Converter;
use super::tally::Tally;
use crate::addresses::Look;
use crate::error::Problem;
use crate::record::{Fault, Slice, Visitor};
use crate::value::{Datum, Raw};

/// Leaves a tally and a converter as if each had scanned the chunk alone. After a fault, which
/// may be only the converter's, neither is of use.
pub(super) struct Both<'a, 'r> {
    pub(super) tally: Tally<'r>,
    pub(super) converter: Converter<'a>,
    most_rows: usize,
    /// By the tally's number for the column.
    lanes: Vec<Lane>,
}

#[derive(Default)]
struct Lane {
    /// The converter's number for the column, and its type if it is a field.
    column: usize,
    ty: Option<Type>,
    /// For each distinct text, the tally's memo.
    memos: Vec<Option<Look>>,
}

impl<'a, 'r> Both<'a, 'r> {
    /// It fails on a chunk that has more than `most_rows`.
    pub(super) fn new(tally: Tally<'r>, converter: Converter<'a>, most_rows: usize) -> Self {
        Self { tally, converter, most_rows, lanes: Vec::new() }
    }

    #[inline(never)]
    fn new_text(&mut self, column: usize, number: usize, raw: Raw<'_>) -> Result<(), Problem> {
        let memos = &mut self.lanes[column].memos;
        memos.resize(memos.len().max(number + 1), None);
        self.tally.text(column, raw).map(|memo| memos[number] = memo)
    }

    #[inline(never)]
    fn unusual(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        self.tally.value(column, raw)?;
        self.converter.value(self.lanes[column].column, raw)
    }
}

impl Visitor for Both<'_, '_> {
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        let (number, column) = (self.tally.column(name)?, self.converter.column(name)?);
        self.lanes.resize_with(self.lanes.len().max(number + 1), Lane::default);
        (self.lanes[number].column, self.lanes[number].ty) = (column, self.converter.ty(column));
        Ok(number)
    }

    #[inline(always)]
    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        let lane = &self.lanes[column];
        let word = match lane.ty {
            Some(Type::Text) => {
                let number = self.converter.text(lane.column, raw.text);
                return match self.tally.again(column, lane.memos.get(number).copied().flatten()) {
                    true => Ok(()),
                    false => self.new_text(column, number, raw),
                };
            }
            Some(ty) => self.tally.usual(column, raw.text, ty),
            None => None,
        };
        let Some(word) = word else { return self.unusual(column, raw) };
        self.converter.word(lane.column, word);
        Ok(())
    }

    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        self.tally.datum(column, datum)?;
        self.converter.datum(self.lanes[column].column, datum)
    }

    fn slice(&mut self, column: usize, slice: Slice<'_>) -> Result<bool, Fault> {
        let words = slice.words();
        self.tally.take(column, slice, words.as_ref())?;
        self.converter.take(self.lanes[column].column, slice, words.as_ref()).and(Ok(true))
    }

    fn cut_off(&mut self) {
        self.tally.cut_off();
    }

    #[inline]
    fn end_row(&mut self, end: usize) -> Result<(), Problem> {
        if self.converter.rows == self.most_rows {
            return Err(Problem::TooLong);
        }
        self.tally.end_row(end)?;
        self.converter.end_row(end)
    }
}
