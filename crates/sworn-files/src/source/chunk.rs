//! Whole records of an input, which one thread reads at a time.

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use crate::columnar;
use crate::dialect::Text;
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::limits::MAX_RECORD_BYTES;
use crate::record::{Fault, Visitor, line_end};
use crate::rules::Rules;
use crate::spelling::{Respelled, Spellings};

/// Whole records of an input. Offsets count bytes of text, or rows of Arrow data.
pub(crate) struct Chunk<'a> {
    pub(crate) input: &'a Input,
    pub(crate) range: Range<u64>,
    pub(super) records: Records<'a>,
}

pub(super) enum Records<'a> {
    Text(&'a Text, Cow<'a, [u8]>),
    Columnar(columnar::Rows<'a>),
}

impl<'a> Chunk<'a> {
    /// The whole records of text from `start` on that reach past `size` bytes, or the last ones.
    pub(crate) fn of_text(
        input: &'a Input,
        text: &'a Text,
        start: u64,
        size: usize,
    ) -> Result<Self, Error> {
        let bytes = text.records(input, start, size)?;
        Ok(Self {
            input,
            range: start..start + bytes.len() as u64,
            records: Records::Text(text, bytes),
        })
    }

    pub(super) fn of_rows(input: &'a Input, rows: columnar::Rows<'a>) -> Self {
        Self { input, range: rows.range(), records: Records::Columnar(rows) }
    }

    /// Reads a chunk that was only planned, which is left to the thread that scans it.
    pub(crate) fn load(&mut self) -> Result<(), Error> {
        if let Records::Text(_, bytes) = &mut self.records {
            *bytes = self.input.read(self.range.clone())?;
        }
        Ok(())
    }

    /// Hands `visitor` the values, plainly spelled.
    pub(crate) fn scan(
        &self,
        rules: &Rules,
        spellings: &Spellings,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        match spellings.is_empty() && !rules.reading.changes_values() {
            true => self.scan_as_written(rules, visitor),
            false => self.scan_as_written(rules, &mut Respelled::new(visitor, spellings, rules)),
        }
    }

    fn scan_as_written(&self, rules: &Rules, visitor: &mut impl Visitor) -> Result<(), Fault> {
        match &self.records {
            Records::Text(text, bytes) => {
                text.dialect.scan(bytes, self.range.start, rules, visitor)
            }
            Records::Columnar(rows) => rows.scan(visitor),
        }
    }

    /// How much of the input it accounts for.
    pub(crate) fn bytes(&self) -> u64 {
        match &self.records {
            Records::Text(..) => self.range.end - self.range.start,
            Records::Columnar(rows) => rows.bytes,
        }
    }

    /// The records at `range`, which is within its own.
    pub(crate) fn slice(&self, range: Range<u64>) -> Chunk<'_> {
        let start = self.range.start;
        let inside = (range.start - start) as usize..(range.end - start) as usize;
        let records = match &self.records {
            Records::Text(text, bytes) => Records::Text(text, bytes[inside].into()),
            Records::Columnar(rows) => Records::Columnar(rows.slice(inside)),
        };
        Chunk { input: self.input, range, records }
    }

    /// Text in pieces of whole records that each reach past `size` bytes, or other rows as they are.
    pub(crate) fn pieces(&self, size: usize) -> impl Iterator<Item = Chunk<'_>> {
        let Range { mut start, end } = self.range;
        iter::from_fn(move || {
            let first = (start < end).then_some(start)?;
            start = match &self.records {
                Records::Text(text, bytes) => {
                    let rest = &bytes[(first - self.range.start) as usize..];
                    let rest = &rest[..rest.len().min(size + MAX_RECORD_BYTES + 1)];
                    first + text.dialect.cut(rest, size).unwrap_or(rest.len()) as u64
                }
                Records::Columnar(_) => end,
            };
            Some(self.slice(first..start))
        })
    }

    /// A few records from the offset `start` on. Text is cut anew, since a stray quote may have
    /// misled the cut that made this chunk.
    pub(crate) fn part(&self, start: u64) -> Result<Chunk<'_>, Error> {
        const PART_BYTES: u64 = 2 << 10;
        const PART_ROWS: u64 = 64;
        let end = self.range.end;
        match self.records {
            Records::Text(text, _) => {
                Chunk::of_text(self.input, text, start, PART_BYTES.min(end - start - 1) as usize)
            }
            Records::Columnar(_) => Ok(self.slice(start..end.min(start + PART_ROWS))),
        }
    }

    /// The offsets of the record that has `fault`, and its text. Where quotes are at fault, that
    /// is one line, so that the rows below it are not taken for its content.
    pub(crate) fn bad_record(&self, fault: &Fault) -> (Range<u64>, &[u8]) {
        let start = self.range.start + fault.offset as u64;
        let Records::Text(text, bytes) = &self.records else {
            return (start..start + 1, &[]);
        };
        let rest = bytes.get(fault.offset..).unwrap_or_default();
        let length = match fault.problem {
            Problem::UnclosedQuote | Problem::TextAfterQuote => line_end(rest, 0),
            _ => text.dialect.cut(rest, 0),
        };
        let record = &rest[..length.unwrap_or(rest.len())];
        (start..start + record.len() as u64, record)
    }

    pub(crate) fn bad_row(&self, fault: Fault) -> Error {
        match self.records {
            Records::Text(..) => self.input.bad_row(self.range.start, fault),
            Records::Columnar(_) => self.input.bad_arrow_row(self.range.start, fault),
        }
    }
}
