//! Tables as text: rows of fields under a header, with whatever people put above and below.
//!
//! `separator` finds what splits a line, `heading` finds the header and `footer` the last row.
//! `delimited` and `aligned` split the records, and `plain` is a short cut for most.

mod aligned;
pub(crate) mod delimited;
pub(crate) mod footer;
pub(crate) mod heading;
mod plain;
mod sample;
pub(crate) mod separator;
mod totals;

use self::delimited::{Records, Token};
use self::plain::Plain;
use self::sample::{Line, sample};
use self::separator::Separator;
use crate::error::Problem;
use crate::notation::Look;
use crate::record::grid::{Grid, Span, Syntax};
use crate::record::{Decoded, Fault, Visitor};
use crate::value::{Hint, Raw};

/// How the rows of a table are written.
#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) separator: Separator,
    pub(crate) names: Vec<String>,
    /// Whether each name is the user's. A column with neither a name nor a value is no column.
    pub(crate) is_named: Vec<bool>,
    /// The header's cells, by which it is known if it comes again. Empty if there is none.
    pub(crate) header: Vec<String>,
    /// The fewest fields that a row may have, and the most. Those past the names must be empty.
    widths: [usize; 2],
    /// Whether the spaces around bare fields are layout, and not data.
    is_padded: bool,
    /// Whether the header is all in quotes. Then so may a row be, and its nulls with it.
    is_quoted: bool,
    /// Whether it was written from cells that have types, and so has all its text in quotes.
    pub(crate) is_sheet: bool,
}

impl Table {
    /// Hands `visitor` the rows of a chunk.
    pub(crate) fn scan(
        &self,
        chunk: &Decoded<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        let named = |(name, is_named): (&String, &bool)| is_named.then(|| visitor.column(name));
        let columns = self.names.iter().zip(&self.is_named).map(named).map(Option::transpose);
        let mut columns =
            columns.collect::<Result<Vec<_>, _>>().map_err(|problem| problem.at(0))?;
        let (mut records, mut scratch) =
            (Records::new(chunk.text(), &self.separator), String::new());
        let mut grid = Grid::new(chunk.text(), Syntax::Bare);
        while let Some(record) = records.next()? {
            chunk.check(record.clone())?;
            if self.is_padded {
                records.trim();
            }
            if self.is_quoted && !records.unquote_nulls() || self.is_header(records.tokens()) {
                continue;
            }
            let mut visit = || {
                if records.width() != columns.len() {
                    self.check_width(records.width(), records.tokens())?;
                }
                for (place, (column, token)) in columns.iter_mut().zip(records.tokens()).enumerate()
                {
                    let Some(text) = token.value(&mut scratch) else { continue };
                    let column = match *column {
                        Some(column) => column,
                        None if text.trim_ascii().is_empty() => continue,
                        None => *column.insert(visitor.column(&self.names[place])?),
                    };
                    let is_typed = self.is_sheet && matches!(token, Token::Bare(_));
                    let hint = if is_typed { Hint::Typed } else { Hint::None };
                    visitor.value(column, Raw { text, hint })?;
                }
                visitor.end_row(record.end)
            };
            visit().map_err(|problem| problem.at(record.start))?;

            // Most rows are like the one before: as wide, and with quotes only if that has some.
            let width = columns.iter().take_while(|column| column.is_some()).count();
            if records.tokens().iter().all(|token| matches!(token, Token::Bare(_)))
                && columns[width..].iter().all(Option::is_none)
                && let Some(spare) = records.width().checked_sub(width)
            {
                grid.columns.clear();
                grid.columns.extend(columns.iter().flatten());
                records.skip_to(self.scan_plain((chunk, record.end), spare, &mut grid, visitor)?);
            }
        }
        Ok(())
    }

    /// Hands `visitor` the rows that need no care, from the one after the line `end` on. Each has
    /// the grid's columns and `spare` empty fields. Gives the start of the rest.
    fn scan_plain(
        &self,
        (chunk, end): (&Decoded<'_>, usize),
        spare: usize,
        grid: &mut Grid<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<usize, Fault> {
        let bytes = chunk.text().as_bytes();
        let mut start = end + 1 + usize::from(bytes[end..].starts_with(b"\r\n"));
        // The header is known by its second cell.
        let is_simple = !self.is_padded && !self.is_sheet && (spare == 0 || grid.columns.len() > 1);
        let (&Separator::Byte(delimiter), true) = (&self.separator, is_simple) else {
            return Ok(start);
        };
        let mut plain = Plain::new(bytes, delimiter, spare, start);
        let text = |cell: &Span| bytes[cell.start..cell.end].trim_ascii();
        let name = self.header.get(1).map(String::as_bytes);
        loop {
            let cells = grid.next_row();
            let Some([end, next]) = plain.split(start, cells) else { break };
            // A first byte settles each of these for most rows.
            let is_blank = (bytes[start] <= b' ' || bytes[start] == delimiter)
                && cells.iter().all(|cell| text(cell).is_empty());
            let may_be_header = cells.get(1).zip(name).is_some_and(|(cell, name)| {
                let first = bytes[cell.start];
                (first <= b' ' || name.first().is_none_or(|&it| it == first)) && text(cell) == name
            });
            if is_blank || may_be_header || !chunk.is_sound(&(start..end)) {
                break;
            }
            grid.end_row(start..end, visitor)?;
            start = next;
        }
        chunk.pass(start);
        grid.flush(visitor).and(Ok(start))
    }

    /// Whether the first line of `text` is like the `rows`, and so neither a footer nor units.
    pub(crate) fn starts_with_row(&self, text: &[u8], rows: &[u8]) -> bool {
        let [lines, rows] = [text, rows].map(|it| sample(Decoded::new(it).text(), &self.separator));
        lines.first().is_some_and(|line: &Line| {
            let is_odd = |&column: &usize| {
                !rows.is_empty() && rows.iter().all(|row| row.look(column) != line.look(column))
            };
            let odd = Vec::from_iter((0..self.names.len()).filter(is_odd));
            let is_gap = |&column: &usize| {
                line.look(column) == Look::Null
                    || rows.iter().all(|it| it.look(column) == Look::Null)
            };
            (self.widths[0]..=self.widths[1]).contains(&line.width)
                && 2 * odd.len() < self.names.len()
                && odd.iter().all(is_gap)
                && !totals::is_labelled(&line.cells)
        })
    }

    /// Files that were joined end to end have the header again, perhaps with its byte order mark.
    #[inline]
    fn is_header(&self, tokens: &[Token<'_>]) -> bool {
        let is_name = |(token, name): (&Token<'_>, &String)| {
            token.written().trim_start_matches('\u{feff}').trim_matches(['"', ' ']) == name
        };
        // The second cell is tested first and exactly, which is all that most rows cost.
        matches!((tokens, &self.header[..]), ([_, token, ..], [_, name, ..])
            if token.written().trim_ascii() == name)
            && tokens.len() == self.header.len()
            && tokens.iter().zip(&self.header).all(is_name)
    }

    #[cold]
    fn check_width(&self, found: usize, tokens: &[Token<'_>]) -> Result<(), Problem> {
        let ([fewest, most], expected) = (self.widths, self.names.len());
        let is_spare =
            tokens.iter().skip(expected).all(|token| token.written().trim_ascii().is_empty());
        match (fewest..=most).contains(&found) && is_spare {
            true => Ok(()),
            false => Err(Problem::FieldCount { found, expected }),
        }
    }
}
