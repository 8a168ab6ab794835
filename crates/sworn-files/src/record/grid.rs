//! Consecutive rows of text whose values need no unescaping, which can be read a column at a time.

use std::ops::Range;

use super::{Fault, Visitor};
use crate::value::{Hint, Raw};

/// It is full with this many cells, so that its text stays in the nearest caches,
const FULL_CELLS: usize = 2048;
/// but not before it has this many rows, which share what it costs to turn to a column.
const FULL_ROWS: usize = 16;

/// The places of some rows' values in a chunk. No value has a zero byte.
pub(crate) struct Grid<'a> {
    text: &'a str,
    syntax: Syntax,
    /// The visitor's number for each of a row's cells.
    pub(crate) columns: Vec<usize>,
    /// Row by row. Those of a row that has not ended come last.
    cells: Vec<Span>,
    rows: Vec<Range<usize>>,
}

/// How a cell's text is to be understood. In both, cells of the same text are all null or all
/// not, unless that text is empty.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    /// Fields with no quotes.
    Bare,
    /// A string's cell is what is inside its quotes, and that of a null is empty.
    Json,
}

/// Where a cell is in the chunk.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl<'a> Grid<'a> {
    pub(crate) fn new(text: &'a str, syntax: Syntax) -> Self {
        Self { text, syntax, columns: Vec::new(), cells: Vec::new(), rows: Vec::new() }
    }

    /// The whole chunk.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// The place of each row in the chunk.
    pub(crate) fn rows(&self) -> &[Range<usize>] {
        &self.rows
    }

    /// Room for the cells of the next row, which counts only once it is [ended](Self::end_row).
    #[inline]
    pub(crate) fn next_row(&mut self) -> &mut [Span] {
        let (width, first) = (self.columns.len(), self.rows.len() * self.columns.len());
        if self.cells.len() < first + width {
            self.cells.resize(2 * first + width, Span { start: 0, end: 0 });
        }
        &mut self.cells[first..first + width]
    }

    /// Keeps the next row, and hands `visitor` all the rows if there are enough.
    #[inline]
    pub(crate) fn end_row(
        &mut self,
        row: Range<usize>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        self.rows.push(row);
        let (rows, width) = (self.rows.len(), self.columns.len().max(1));
        if rows * width >= FULL_CELLS && rows >= FULL_ROWS { self.flush(visitor) } else { Ok(()) }
    }

    /// Hands `visitor` the rows so far, and forgets them.
    pub(crate) fn flush(&mut self, visitor: &mut impl Visitor) -> Result<(), Fault> {
        if !self.rows.is_empty() {
            visitor.grid(self)?;
            self.rows.clear();
        }
        Ok(())
    }

    /// The cell at `place` in `row`.
    #[inline(always)]
    pub(crate) fn cell(&self, row: usize, place: usize) -> Span {
        self.cells[row * self.columns.len() + place]
    }

    /// The cells at `place`, from `row` on. They go on past the last row.
    #[inline(always)]
    pub(crate) fn cells_from(&self, row: usize, place: usize) -> impl Iterator<Item = Span> {
        let width = self.columns.len();
        self.cells[row * width + place..].iter().step_by(width).copied()
    }

    /// The value in a cell, unless it is null.
    #[inline(always)]
    pub(crate) fn value(&self, Span { start, end }: Span) -> Option<Raw<'a>> {
        let text = self.text.get(start..end)?;
        let hint = match self.syntax {
            Syntax::Bare => Some(Hint::None).filter(|_| !is_bare_null(text))?,
            Syntax::Json if self.bytes()[..start].ends_with(b"\"") => Hint::String,
            Syntax::Json => Some(Hint::Typed).filter(|_| !text.is_empty())?,
        };
        Some(Raw { text, hint })
    }

    /// Hands `visitor` the rows, a value at a time.
    pub(crate) fn visit(&self, visitor: &mut (impl Visitor + ?Sized)) -> Result<(), Fault> {
        for (row, record) in self.rows.iter().enumerate() {
            for (place, &column) in self.columns.iter().enumerate() {
                if let Some(raw) = self.value(self.cell(row, place)) {
                    visitor.value(column, raw).map_err(|problem| problem.at(record.start))?;
                }
            }
            visitor.end_row(record.end).map_err(|problem| problem.at(record.start))?;
        }
        Ok(())
    }
}

/// Whether a field with no quotes is null, as databases write that.
#[inline(always)]
pub(crate) fn is_bare_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | r"\N")
}
