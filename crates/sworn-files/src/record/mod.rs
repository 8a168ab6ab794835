//! What every syntax yields, and the visitor that takes it.

pub(crate) mod grid;

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::str;

use self::grid::Grid;
use crate::error::Problem;
use crate::limits::MAX_RECORD_BYTES;
use crate::value::array::{Array, Entry};
use crate::value::words::Words;
use crate::value::{Datum, Hint, Raw};

/// Takes the rows of a chunk, a value at a time.
pub(crate) trait Visitor {
    /// The number by which [`value`](Self::value) is to be told of the column called `name`.
    fn column(&mut self, name: &str) -> Result<usize, Problem>;

    /// The numbers of the columns that a whole chunk has.
    fn columns<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<usize>, Fault>
    where
        Self: Sized,
    {
        names.into_iter().map(|name| self.column(name).map_err(|problem| problem.at(0))).collect()
    }

    /// Takes a value. A column gets at most one in each row, and is null if it gets none.
    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem>;

    /// Takes a value that has a type of its own, in place of [`value`](Self::value).
    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem>;

    /// May take all of a column's values in the rows that are about to be read, and says whether
    /// it has. That is far quicker than row by row, but its fault need not be the chunk's first.
    fn slice(&mut self, _column: usize, _slice: Slice<'_>) -> Result<bool, Fault> {
        Ok(false)
    }

    /// Takes whole rows. One that goes a column at a time need not give their first fault.
    fn grid(&mut self, grid: &Grid<'_>) -> Result<(), Fault> {
        grid.visit(self)
    }

    /// Notes that the row's line is cut off, though it can be read.
    fn cut_off(&mut self) {}

    /// Ends a row. The chunk can be cut at the offset `end`.
    fn end_row(&mut self, end: usize) -> Result<(), Problem>;
}

/// One column's values in some consecutive rows of Arrow or Parquet data.
#[derive(Clone, Copy)]
pub(crate) struct Slice<'a> {
    pub(crate) name: &'a str,
    pub(crate) array: &'a Array,
    /// The first of the array's rows, and how many are meant.
    pub(crate) start: usize,
    pub(crate) rows: usize,
}

impl Slice<'_> {
    pub(crate) fn words(&self) -> Option<Words> {
        self.array.words(self.start..self.start + self.rows)
    }

    /// The text at `place`, if there is some.
    pub(crate) fn text(&self, place: usize) -> Option<Raw<'_>> {
        let Ok(Entry::Text(text)) = self.array.get(self.start + place) else { return None };
        Some(Raw { text, hint: Hint::String })
    }

    /// Hands `visitor` the value at `place`, unless it is null.
    #[inline(always)]
    pub(crate) fn visit(
        &self,
        place: usize,
        column: usize,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        match self.array.get(self.start + place) {
            Ok(Entry::Null) => Ok(()),
            Ok(Entry::Text(text)) => visitor.value(column, Raw { text, hint: Hint::String }),
            Ok(Entry::Datum(datum)) => visitor.datum(column, datum),
            Err(why) => Err(Problem::BadValue { column: self.name.to_owned(), why }),
        }
        .map_err(|problem| problem.at(place))
    }
}

/// A value to show in a message.
#[derive(Clone, Debug, Default)]
pub(crate) struct Example {
    /// The offset in the input at which the row before it ends.
    pub(crate) after: u64,
    pub(crate) text: String,
    pub(crate) hint: Hint,
}

/// A problem, and where in a chunk its record starts: at which byte of text, or which row of
/// Arrow data.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) offset: usize,
    pub(crate) problem: Problem,
}

impl Problem {
    pub(crate) fn at(self, offset: usize) -> Fault {
        Fault { offset, problem: self }
    }
}

/// A chunk as text. Bytes that are not text are reported only once their record is reached,
/// so that an earlier bad row comes first.
pub(crate) struct Decoded<'a> {
    text: Cow<'a, str>,
    /// Up to here, offsets in `text` are offsets in the chunk.
    valid: usize,
    /// No byte before this is zero. It moves on only as far as checks need.
    searched: Cell<usize>,
}

impl<'a> Decoded<'a> {
    pub(crate) fn new(chunk: &'a [u8]) -> Self {
        let (text, valid) = match str::from_utf8(chunk) {
            Ok(text) => (Cow::Borrowed(text), chunk.len()),
            Err(error) => (String::from_utf8_lossy(chunk), error.valid_up_to()),
        };
        Self { text, valid, searched: Cell::new(0) }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether a record that has no zero byte would pass its [`check`](Self::check).
    #[inline(always)]
    pub(crate) fn is_sound(&self, record: &Range<usize>) -> bool {
        record.end - record.start <= MAX_RECORD_BYTES && record.end <= self.valid
    }

    /// Checks the length and the encoding of a record, given that those before it passed.
    #[inline]
    pub(crate) fn check(&self, record: Range<usize>) -> Result<(), Fault> {
        if record.len() > MAX_RECORD_BYTES {
            Err(Problem::TooLong.at(record.start))
        } else if record.end <= self.searched.get() || record.end <= self.search_past(record.end) {
            Ok(())
        } else if self.text.as_bytes().get(self.searched.get()) == Some(&0) {
            Err(Problem::ZeroByte.at(record.start))
        } else {
            Err(Problem::NotUtf8.at(record.start))
        }
    }

    /// Searches somewhat past `end`, or up to a byte that is not text, and says how far it came.
    fn search_past(&self, end: usize) -> usize {
        const AHEAD: usize = 16 << 10;
        let (start, end) = (self.searched.get(), self.valid.min(end + AHEAD));
        let zero = memchr::memchr(0, &self.text.as_bytes()[start..end]);
        self.searched.set(zero.map_or(end, |zero| start + zero));
        self.searched.get()
    }

    /// Notes that the records up to `end` have no zero byte, and would pass their checks.
    pub(crate) fn pass(&self, end: usize) {
        self.searched.set(self.searched.get().max(end.min(self.valid)));
    }
}

/// The offset of the first CR or LF at or after `from`. The LF of a CRLF ends a blank line.
#[inline]
pub(crate) fn line_end(bytes: &[u8], from: usize) -> Option<usize> {
    Some(from + memchr::memchr2(b'\r', b'\n', bytes.get(from..)?)?)
}

/// The number of line ends in `bytes`, where CRLF is one.
pub(crate) fn line_ends(bytes: &[u8]) -> u64 {
    let is_first_byte = |&at: &usize| !bytes[..=at].ends_with(b"\r\n");
    memchr::memchr2_iter(b'\r', b'\n', bytes).filter(is_first_byte).count() as u64
}

/// A few consecutive rows. The second pass makes its chunks of runs, since only then is it
/// known how many columns a row has, and so how many rows a batch can afford.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) range: Range<u64>,
    pub(crate) rows: usize,
    /// Whether a row was left out since the run before.
    pub(crate) follows_gap: bool,
}
