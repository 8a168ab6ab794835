//! The syntax of CSV and its kin.
//!
//! This is RFC 4180, with spaces allowed around a quoted field and a quote inside an unquoted
//! one taken as data. `csv-core` is not used because it never fails: it reads `"a"b` as `ab`,
//! and the rows below an unclosed quote as one value, which are errors in
//! `the_first_bad_record_is_named_by_its_physical_line`. Nor does it tell `""` from a null.

use std::ops::Range;

use memchr::memchr;

use super::separator::Separator;
use crate::error::Problem;
use crate::limits::{MAX_FIELDS, MAX_RECORD_BYTES};
use crate::record::grid::is_bare_null;
use crate::record::{Fault, line_end};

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

impl<'a> Token<'a> {
    pub(super) fn quoted(text: &'a str, is_escaped: bool) -> Self {
        if is_escaped { Self::Escaped(text) } else { Self::Quoted(text) }
    }

    /// The field's text, with any doubled quotes.
    #[inline]
    pub(super) fn written(&self) -> &'a str {
        let (Self::Bare(text) | Self::Quoted(text) | Self::Escaped(text)) = self;
        text
    }

    /// The field's text, unless it is null as databases write that.
    #[inline]
    pub(super) fn value(&'a self, scratch: &'a mut String) -> Option<&'a str> {
        match *self {
            Self::Bare(text) if is_bare_null(text) => None,
            Self::Bare(text) | Self::Quoted(text) => Some(text),
            Self::Escaped(text) => {
                scratch.clear();
                // Every second part is the second quote of a pair.
                scratch.extend(text.split_inclusive('"').step_by(2));
                Some(scratch)
            }
        }
    }

    /// The trimmed text of each.
    pub(crate) fn cells(tokens: &[Self]) -> Vec<String> {
        let cell = |token: &Self| match token {
            Self::Escaped(text) => text.trim().replace("\"\"", "\""),
            _ => token.written().trim().to_owned(),
        };
        tokens.iter().map(cell).collect()
    }
}

/// Splits text into records, and each into fields.
pub(crate) struct Records<'a> {
    text: &'a str,
    separator: &'a Separator,
    at: usize,
    tokens: Vec<Token<'a>>,
    width: usize,
}

impl<'a> Records<'a> {
    pub(crate) fn new(text: &'a str, separator: &'a Separator) -> Self {
        Self { text, separator, at: 0, tokens: Vec::new(), width: 0 }
    }

    /// Moves to the next record that is not blank, and gives its place without the line end.
    /// Delimiters alone are as blank as nothing is.
    pub(crate) fn next(&mut self) -> Result<Option<Range<usize>>, Fault> {
        while self.at < self.text.len() {
            let start = self.at;
            self.tokens.clear();
            match self.separator {
                &Separator::Byte(delimiter) => self.split(delimiter),
                Separator::Spaces(alignment) => {
                    self.at = line_end(self.text.as_bytes(), start).unwrap_or(self.text.len());
                    let width = alignment.split(&self.text[start..self.at], &mut self.tokens);
                    width.map(|width| self.width = width)
                }
            }
            .map_err(|problem| problem.at(start))?;
            let record = start..self.at;
            self.at += 1;
            let is_blank =
                |it: &Token<'_>| matches!(it, Token::Bare(text) if text.trim_ascii().is_empty());
            // A blank line too long to be a record may be the start of one that was cut short.
            if !self.tokens.iter().all(is_blank)
                || record.len() > MAX_RECORD_BYTES
                || self.width > MAX_FIELDS
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// Goes on from `start`, where a record or a blank line starts.
    pub(super) fn skip_to(&mut self, start: usize) {
        self.at = start;
    }

    /// Takes the line at `start`, which could not be split, as a record of one field.
    pub(super) fn take_line(&mut self, start: usize) -> Range<usize> {
        let end = line_end(self.text.as_bytes(), start).unwrap_or(self.text.len());
        (self.tokens, self.width, self.at) =
            (vec![Token::Bare(&self.text[start..end])], 1, end + 1);
        start..end
    }

    /// Takes `""` for null if every field is in quotes. Returns whether any field is left.
    #[inline]
    pub(super) fn unquote_nulls(&mut self) -> bool {
        if self.tokens.iter().any(|token| matches!(token, Token::Bare(_))) {
            return true;
        }
        let empty = self.tokens.iter_mut().filter(|token| token.written().is_empty());
        empty.map(|token| *token = Token::Bare("")).count() < self.width
    }

    /// Drops the spaces around the record's bare fields.
    pub(super) fn trim(&mut self) {
        for token in &mut self.tokens {
            if let Token::Bare(text) = token {
                *text = text.trim_ascii();
            }
        }
    }

    /// The number of fields in the record.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The record's fields, up to the most that a row may have.
    pub(crate) fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    fn split(&mut self, delimiter: u8) -> Result<(), Problem> {
        self.width = 0;
        loop {
            let token = self.token(delimiter)?;
            if self.width < MAX_FIELDS {
                self.tokens.push(token);
            }
            self.width += 1;
            if self.text.as_bytes().get(self.at) != Some(&delimiter) {
                return Ok(());
            }
            self.at += 1;
        }
    }

    /// Reads a field, and stops at the delimiter or line end after it.
    #[inline]
    fn token(&mut self, delimiter: u8) -> Result<Token<'a>, Problem> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let open = skip_spaces(bytes, start);
        if bytes.get(open) != Some(&b'"') {
            self.at = open + bare_length(&bytes[open..], delimiter);
            return Ok(Token::Bare(&self.text[start..self.at]));
        }
        let Some((close, escaped)) = closing_quote(bytes, open) else {
            return Err(Problem::UnclosedQuote);
        };
        self.at = skip_spaces(bytes, close + 1);
        if bytes.get(self.at).is_some_and(|&byte| !ends_field(byte, delimiter)) {
            return Err(Problem::TextAfterQuote);
        }
        Ok(Token::quoted(&self.text[open + 1..close], escaped))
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
pub(super) fn closing_quote(bytes: &[u8], open: usize) -> Option<(usize, bool)> {
    let (mut at, mut escaped) = (open + 1, false);
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some((at, escaped));
        }
        (at, escaped) = (at + 2, true);
    }
}
