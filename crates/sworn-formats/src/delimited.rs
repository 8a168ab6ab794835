//! The syntax of CSV and its kin.
//!
//! This is RFC 4180, with spaces allowed around a quoted field and a quote inside an unquoted
//! one taken as data. The `csv` crate is not used because it never fails: it reads an unclosed
//! quote or `"a"b` as some value, and does not tell `""` from an empty field.

use std::ops::Range;

use memchr::memchr;

use crate::error::Problem;
use crate::record::{Decoded, Fault, Hint, MAX_FIELDS, MAX_RECORD_BYTES, Raw, Visitor, line_end};

/// Hands `visitor` the rows of a chunk whose columns are called `header`.
pub(crate) fn scan(
    chunk: &Decoded<'_>,
    delimiter: u8,
    header: &[String],
    visitor: &mut impl Visitor,
) -> Result<(), Fault> {
    let columns = header.iter().map(|name| visitor.column(name));
    let columns = columns.collect::<Result<Vec<_>, _>>().map_err(|problem| problem.at(0))?;
    // Spreadsheets write semicolons where the comma is the decimal mark.
    let hint = if delimiter == b';' { Hint::PointMayGroup } else { Hint::None };
    let mut records = Records::new(chunk.text(), delimiter);
    let mut scratch = String::new();
    while let Some(record) = records.next()? {
        chunk.check(record.clone())?;
        let (found, expected) = (records.width(), columns.len());
        if found != expected {
            return Err(Problem::FieldCount { found, expected }.at(record.start));
        }
        for (&column, token) in columns.iter().zip(records.tokens()) {
            if let Some(text) = token.value(&mut scratch) {
                let raw = Raw { text, hint };
                visitor.value(column, raw).map_err(|problem| problem.at(record.start))?;
            }
        }
        visitor.end_row(record.end);
    }
    Ok(())
}

/// The first line end at or after `from` that is outside quotes. `bytes` starts a record.
///
/// It agrees with [`Records`] up to the first bad row, but stops only at quotes.
pub(crate) fn record_end(bytes: &[u8], delimiter: u8, from: usize) -> Option<usize> {
    let (mut at, mut end) = (0, line_end(bytes, from)?);
    while let Some(skipped) = memchr(b'"', &bytes[at..end]) {
        let quote = at + skipped;
        let before = bytes[..quote].iter().rfind(|&&byte| byte != b' ');
        let opens = before.is_none_or(|&byte| ends_field(byte, delimiter));
        at = 1 + if opens { closing_quote(bytes, quote)?.0 } else { quote };
        if at > end {
            end = line_end(bytes, at)?;
        }
    }
    Some(end)
}

/// One field, without the quotes around it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Token<'a> {
    Bare(&'a str),
    Quoted(&'a str),
    /// Quoted, with doubled quotes inside.
    Escaped(&'a str),
}

impl Token<'_> {
    /// The field's text, unless it is null.
    #[inline]
    pub(crate) fn value<'a>(&'a self, scratch: &'a mut String) -> Option<&'a str> {
        match *self {
            Self::Bare("") => None,
            Self::Bare(text) | Self::Quoted(text) => Some(text),
            Self::Escaped(text) => {
                scratch.clear();
                // Every second part is the second quote of a pair.
                scratch.extend(text.split_inclusive('"').step_by(2));
                Some(scratch)
            }
        }
    }
}

/// Splits text into records, and each into fields.
pub(crate) struct Records<'a> {
    text: &'a str,
    delimiter: u8,
    at: usize,
    tokens: Vec<Token<'a>>,
    width: usize,
}

impl<'a> Records<'a> {
    pub(crate) fn new(text: &'a str, delimiter: u8) -> Self {
        Self { text, delimiter, at: 0, tokens: Vec::new(), width: 0 }
    }

    /// Moves to the next record that is not blank, and gives its place without the line end.
    pub(crate) fn next(&mut self) -> Result<Option<Range<usize>>, Fault> {
        while self.at < self.text.len() {
            let start = self.at;
            self.split().map_err(|problem| problem.at(start))?;
            let record = start..self.at;
            self.at += 1;
            // A blank line too long to be a record may be the start of one that was cut short.
            let is_blank =
                matches!(self.tokens[..], [Token::Bare(text)] if text.trim_ascii().is_empty());
            if !is_blank || record.len() > MAX_RECORD_BYTES {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// The number of fields in the record.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The record's fields, up to the most that a row may have.
    pub(crate) fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    #[inline]
    fn split(&mut self) -> Result<(), Problem> {
        self.tokens.clear();
        self.width = 0;
        loop {
            let token = self.token()?;
            if self.width < MAX_FIELDS {
                self.tokens.push(token);
            }
            self.width += 1;
            if self.text.as_bytes().get(self.at) != Some(&self.delimiter) {
                return Ok(());
            }
            self.at += 1;
        }
    }

    /// Reads a field, and stops at the delimiter or line end after it.
    #[inline]
    fn token(&mut self) -> Result<Token<'a>, Problem> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let open = skip_spaces(bytes, start);
        if bytes.get(open) != Some(&b'"') {
            self.at = open + bare_length(&bytes[open..], self.delimiter);
            return Ok(Token::Bare(&self.text[start..self.at]));
        }
        let Some((close, escaped)) = closing_quote(bytes, open) else {
            return Err(Problem::UnclosedQuote);
        };
        self.at = skip_spaces(bytes, close + 1);
        if bytes.get(self.at).is_some_and(|&byte| !ends_field(byte, self.delimiter)) {
            return Err(Problem::TextAfterQuote);
        }
        let text = &self.text[open + 1..close];
        Ok(if escaped { Token::Escaped(text) } else { Token::Quoted(text) })
    }
}

#[inline]
fn ends_field(byte: u8, delimiter: u8) -> bool {
    byte == delimiter || byte == b'\r' || byte == b'\n'
}

/// The length of the unquoted field that starts `bytes`.
///
/// It tests eight bytes at once. Most fields end before a call to `memchr3` would pay off.
#[inline]
fn bare_length(bytes: &[u8], delimiter: u8) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        // The lowest byte of this to have its top bit set is the first that equals `byte`.
        let find = |byte: u8| {
            let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference
        };
        let found = (find(delimiter) | find(b'\r') | find(b'\n')) & (ONES << 7);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| !ends_field(byte, delimiter)).count()
}

#[inline]
fn skip_spaces(bytes: &[u8], from: usize) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| byte == b' ').count()
}

/// The quote that closes the one at `open`, and whether doubled quotes lie between them.
#[inline]
fn closing_quote(bytes: &[u8], open: usize) -> Option<(usize, bool)> {
    let (mut at, mut escaped) = (open + 1, false);
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some((at, escaped));
        }
        (at, escaped) = (at + 2, true);
    }
}
