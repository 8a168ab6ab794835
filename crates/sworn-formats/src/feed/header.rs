//! The header that each piece of delimited text repeats.

use crate::delimited::Records;
use crate::dialect::{self, DELIMITERS};
use crate::names::Names;
use crate::record::{Decoded, line_end, line_ends};

/// A header, and the delimiter that was chosen for all the rows below it.
#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) delimiter: u8,
    /// With any blank lines above it, and without its line end.
    pub(super) text: Vec<u8>,
}

impl Header {
    /// The lines that it takes.
    pub(super) fn lines(&self) -> u64 {
        line_ends(&self.text) + 1
    }

    /// Its names, or none if it is malformed.
    pub(super) fn names(&self) -> Vec<String> {
        let text = Decoded::new(&self.text);
        let mut records = Records::new(text.text(), self.delimiter);
        records.next().map_or(Vec::new(), |_| dialect::trimmed(records.tokens()))
    }

    /// The header and a line end.
    ///
    /// A piece's delimiter is chosen anew, and its few rows might favour another that is in
    /// the header. With every name in quotes, no other can split it.
    pub(super) fn for_piece(&self) -> Vec<u8> {
        let mut bytes = self.quoted().unwrap_or_else(|| self.text.clone());
        bytes.push(b'\n');
        bytes
    }

    /// `None` if there is no need, or if the header is malformed and will be refused as it is.
    fn quoted(&self) -> Option<Vec<u8>> {
        let text = str::from_utf8(&self.text).ok().filter(|_| self.has_rival(&self.text))?;
        let mut records = Records::new(text, self.delimiter);
        let line = records.next().ok()?.filter(|_| records.width() == records.tokens().len())?;
        let mut bytes = self.text[..line.start].to_vec();
        for token in records.tokens() {
            push_quoted(&mut bytes, token.value(&mut String::new()).unwrap_or("").as_bytes());
            bytes.push(self.delimiter);
        }
        bytes.pop();
        Some(bytes)
    }

    /// Whether there is one column, where it is the rows that could suggest another delimiter.
    pub(super) fn is_lone(&self) -> bool {
        self.delimiter == b',' && self.names().len() == 1
    }

    /// Adds a record of a [lone](Self::is_lone) column to `piece`, so that it stays one field.
    pub(super) fn push_lone(&self, piece: &mut Vec<u8>, record: &[u8]) {
        let is_one_bare_field = !record.contains(&self.delimiter)
            && line_end(record, 0).is_none()
            && record.iter().find(|&&byte| byte != b' ') != Some(&b'"');
        match is_one_bare_field && self.has_rival(record) && !record.trim_ascii().is_empty() {
            true => push_quoted(piece, record),
            false => piece.extend(record),
        }
    }

    fn has_rival(&self, bytes: &[u8]) -> bool {
        bytes.iter().any(|byte| *byte != self.delimiter && DELIMITERS.contains(byte))
    }

    /// Whether this, the first record of a file, is a header like `earlier` and not a row.
    ///
    /// A writer may have added, dropped, renamed or moved columns, and a row may happen to hold a
    /// column's name.
    pub(super) fn resembles(&self, earlier: &Self) -> bool {
        let (new, old) = (self.names(), earlier.names());
        let names: Names = old.iter().filter(|name| !name.is_empty()).collect();
        let shared = new.iter().filter(|cell| names.find(cell).is_some()).count();
        let is_in_place = |(a, b): &(&String, &String)| !a.is_empty() && a.eq_ignore_ascii_case(b);
        let in_place = new.iter().zip(&old).filter(is_in_place).count();
        let has_value =
            new.iter().any(|cell| names.find(cell).is_none() && dialect::is_value(cell));
        let is_alike = match new.len() == old.len() {
            true => 2 * shared > names.list().len() || 2 * in_place >= old.len(),
            // As a row, it would be a bad one.
            false => shared > 0,
        };
        is_alike && !has_value
    }
}

fn push_quoted(out: &mut Vec<u8>, field: &[u8]) {
    out.push(b'"');
    for &byte in field {
        out.push(byte);
        out.extend((byte == b'"').then_some(byte));
    }
    out.push(b'"');
}
