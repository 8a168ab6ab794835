//! Both passes over a chunk in one scan, in which most values are parsed once.

use sworn_types::Type;

use super::convert::Converter;
use super::infer::Evidence;
use super::known::Known;
use super::tally::Tally;
use crate::addresses::Look;
use crate::error::Problem;
use crate::record::grid::Grid;
use crate::record::{Fault, Slice, Visitor};
use crate::value::number::Plain;
use crate::value::scalar::Times;
use crate::value::{Datum, Raw};

/// Leaves a tally and a converter as if each had scanned the chunk alone. After a fault, which
/// may be only the converter's, neither is of use.
pub(super) struct Both<'a, 'r> {
    pub(super) tally: Tally<'r>,
    pub(super) converter: Converter<'a>,
    most_rows: usize,
    /// By the tally's number for the column.
    lanes: Vec<Lane>,
    /// Room for those of one column of a grid.
    words: Vec<i64>,
}

#[derive(Default)]
struct Lane {
    /// The converter's number for the column, and its type if it is a field.
    column: usize,
    ty: Option<Type>,
    /// For each distinct text, the tally's memo.
    memos: Vec<Option<Look>>,
    /// Some of the texts whose memo is [`Look::Other`].
    known: Known,
}

impl<'a, 'r> Both<'a, 'r> {
    /// It fails on a chunk that has more than `most_rows`.
    pub(super) fn new(tally: Tally<'r>, converter: Converter<'a>, most_rows: usize) -> Self {
        Self { tally, converter, most_rows, lanes: Vec::new(), words: Vec::new() }
    }

    /// Takes the cells at `place` of a grid's rows, the `first` of which has that number. `read` gives
    /// the word of a usual one, from the text that it starts and its length.
    #[inline(never)]
    fn take_cells(
        &mut self,
        (grid, place, first): (&Grid<'_>, usize, usize),
        ty: Type,
        mut read: impl FnMut(&mut Evidence, &Known, &[u8], usize) -> Option<i64>,
    ) -> Result<(), Fault> {
        let (column, rows, mut row) = (grid.columns[place], grid.rows().len(), 0);
        while row < rows {
            if let Some(evidence) = self.tally.in_bulk(column, ty) {
                // A copy can stay in registers.
                let (lane, mut copy, start) = (&self.lanes[column], *evidence, row);
                let (text, cells) = (grid.bytes(), grid.cells_from(start, place));
                for (word, cell) in self.words[start..rows].iter_mut().zip(cells) {
                    let (bytes, length) = (&text[cell.start..], cell.end - cell.start);
                    let Some(found) = read(&mut copy, &lane.known, bytes, length) else { break };
                    (*word, row) = (found, row + 1);
                }
                if row > start {
                    *evidence = copy;
                    self.tally.addresses[column].add_others(row - start);
                    self.converter.words(lane.column, first + start, &self.words[start..row]);
                }
            }
            if row < rows && grid.value(grid.cell(row, place)).is_some() {
                self.take_cell((grid, place, first), row)?;
            }
            row += 1;
        }
        Ok(())
    }

    #[inline(never)]
    fn take_cell(
        &mut self,
        (grid, place, first): (&Grid<'_>, usize, usize),
        row: usize,
    ) -> Result<(), Fault> {
        let (column, cell, rows) = (grid.columns[place], grid.cell(row, place), grid.rows());
        let Some(raw) = grid.value(cell) else { return Ok(()) };
        let failed = |problem: Problem| problem.at(rows[row].start);
        self.converter.rows = first + row;
        self.tally.skip_to(rows[..row].last().map(|before| before.end));
        if self.lanes[column].ty != Some(Type::Text) {
            return self.value(column, raw).map_err(failed);
        }
        let (number, lane) = (self.text(column, raw).map_err(failed)?, &mut self.lanes[column]);
        if lane.memos.get(number) == Some(&Some(Look::Other)) {
            lane.known.add(&grid.bytes()[cell.start..], raw.text.len(), number as i64);
        }
        Ok(())
    }

    /// Takes the value of a field of text, and gives its number among the distinct ones.
    #[inline(always)]
    fn text(&mut self, column: usize, raw: Raw<'_>) -> Result<usize, Problem> {
        let lane = &self.lanes[column];
        let number = self.converter.text(lane.column, raw.text);
        if !self.tally.again(column, lane.memos.get(number).copied().flatten()) {
            self.new_text(column, number, raw)?;
        }
        Ok(number)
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
            Some(Type::Text) => return self.text(column, raw).map(drop),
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

    #[inline(never)]
    fn grid(&mut self, grid: &Grid<'_>) -> Result<(), Fault> {
        let (first, rows) = (self.converter.rows, grid.rows().len());
        if first + rows > self.most_rows {
            return Err(Problem::TooLong.at(0));
        }
        self.words.resize(self.words.len().max(rows), 0);
        for (place, &column) in grid.columns.iter().enumerate() {
            let cells = (grid, place, first);
            match self.lanes[column].ty {
                Some(ty @ Type::Text) => {
                    self.take_cells(cells, ty, |_, known, bytes, length| known.get(bytes, length))
                }
                Some(ty @ Type::Integer) => {
                    self.take_cells(cells, ty, |evidence, _, bytes, length| {
                        evidence.observe_plain(
                            Plain::parse_start(bytes, length)?,
                            Type::NARROW_DIGITS,
                            0,
                        )
                    })
                }
                Some(ty @ Type::Decimal { precision, scale }) => {
                    self.take_cells(cells, ty, move |evidence, _, bytes, length| {
                        evidence.observe_plain(Plain::parse_start(bytes, length)?, precision, scale)
                    })
                }
                Some(ty @ Type::Timestamp(unit)) => {
                    let mut times = Times::default();
                    self.take_cells(cells, ty, move |evidence, _, bytes, length| {
                        evidence.observe_time(times.read(bytes, length)?, unit)
                    })
                }
                Some(ty @ Type::Boolean) => {
                    self.take_cells(cells, ty, |evidence, _, bytes, length| {
                        evidence.observe_boolean(&bytes[..length])
                    })
                }
                _ => (0..rows).try_for_each(|row| self.take_cell(cells, row)),
            }?;
        }
        self.converter.rows = first + rows;
        self.tally.skip_to(None);
        self.tally.end_rows(rows, |row| grid.rows()[row].end);
        Ok(())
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
