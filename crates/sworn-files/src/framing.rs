//! Records that carry their own names or need none: lines, and JSON values laid out in any way.

use memchr::{memchr2, memchr3};

use crate::error::Problem;
use crate::record::{Decoded, Fault, line_end};

/// What sets records apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Lines,
    /// Objects in an array or one after another. The brackets and commas between them are skipped.
    Values,
}

impl Framing {
    /// That of the JSON that starts `text`.
    pub(crate) fn of_json(text: &[u8]) -> Self {
        let text = text.trim_ascii_start();
        let line = text[..line_end(text, 0).unwrap_or(text.len())].trim_ascii_end();
        match text.starts_with(b"[") || value_end(text, 0).is_some_and(|end| end != line.len()) {
            true => Self::Values,
            false => Self::Lines,
        }
    }

    /// Hands `take` each record of a chunk, and the offset of its end.
    pub(crate) fn each<'a>(
        self,
        chunk: &'a Decoded<'_>,
        mut take: impl FnMut(&'a str, usize) -> Result<(), Problem>,
    ) -> Result<(), Fault> {
        let bytes = chunk.text().as_bytes();
        let mut start = self.skip_gap(bytes, 0);
        while start < bytes.len() {
            start = self.skip_gap(bytes, self.one(chunk, start, &mut take)?);
        }
        Ok(())
    }

    /// The same for the record at `start`, unless it is blank. Gives its end.
    pub(crate) fn one<'a>(
        self,
        chunk: &'a Decoded<'_>,
        start: usize,
        take: impl FnOnce(&'a str, usize) -> Result<(), Problem>,
    ) -> Result<usize, Fault> {
        let text = chunk.text();
        let end = self.end(text.as_bytes(), start).unwrap_or(text.len());
        chunk.check(start..end)?;
        let record = text[start..end].trim_ascii();
        if !record.is_empty() {
            take(record, end).map_err(|problem| problem.at(start))?;
        }
        Ok(end)
    }

    /// Where a record ends if it is just the object that ends at `end`.
    #[inline(always)]
    pub(crate) fn end_after(self, bytes: &[u8], end: usize) -> Option<usize> {
        if self == Self::Values {
            return Some(end);
        }
        let end = skip_blanks(bytes, end);
        matches!(bytes.get(end), None | Some(b'\r' | b'\n')).then_some(end)
    }

    /// The length of the whole records that start `bytes` and reach past `size`.
    pub(crate) fn cut(self, bytes: &[u8], size: usize) -> Option<usize> {
        if self == Self::Lines {
            return line_end(bytes, size).map(|end| end + 1);
        }
        let mut end = 0;
        while end <= size {
            end = self.end(bytes, self.skip_gap(bytes, end))?;
        }
        Some(end)
    }

    /// The start of the first record from `from` on.
    #[inline(always)]
    pub(crate) fn skip_gap(self, bytes: &[u8], from: usize) -> usize {
        let is_gap = |byte: &&u8| match byte {
            b'\r' | b'\n' => true,
            b'\t' | b' ' | b',' | b'[' | b']' => self == Self::Values,
            _ => false,
        };
        from + bytes[from..].iter().take_while(is_gap).count()
    }

    fn end(self, bytes: &[u8], start: usize) -> Option<usize> {
        match self {
            Self::Lines => line_end(bytes, start),
            Self::Values => value_end(bytes, start),
        }
    }
}

/// The place of the first byte from `from` on that is neither a space nor a tab.
#[inline(always)]
pub(crate) fn skip_blanks(bytes: &[u8], from: usize) -> usize {
    from + bytes[from..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// The end of the JSON object at `start`, going by its braces alone. What is no object ends at
/// a comma or a line end.
pub(crate) fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    if *bytes.get(start)? != b'{' {
        return Some(start + 1 + memchr3(b',', b'\r', b'\n', &bytes[start + 1..])?);
    }
    let (mut at, mut open) = (start, 0usize);
    loop {
        at += memchr3(b'{', b'}', b'"', &bytes[at..])? + 1;
        match bytes[at - 1] {
            b'{' => open += 1,
            b'}' if open == 1 => return Some(at),
            b'}' => open -= 1,
            _ => loop {
                at += memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}
