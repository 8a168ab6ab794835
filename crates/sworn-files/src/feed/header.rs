//! The header that each piece of delimited text repeats.

use crate::names::Names;
use crate::notation::Look;
use crate::record::{Decoded, line_ends};
use crate::table::delimited::{Records, Token};
use crate::table::separator::Separator;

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
        let (text, separator) = (Decoded::new(&self.text), Separator::of(self.delimiter));
        let mut records = Records::new(text.text(), &separator);
        records.next().map_or(Vec::new(), |_| Token::cells(records.tokens()))
    }

    /// The header and a line end.
    pub(super) fn for_piece(&self) -> Vec<u8> {
        [&self.text[..], b"\n"].concat()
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
            new.iter().any(|cell| names.find(cell).is_none() && Look::of(cell).is_value());
        let is_alike = match new.len() == old.len() {
            true => 2 * shared > names.list().len() || 2 * in_place >= old.len(),
            // As a row, it would be a bad one.
            false => shared > 0,
        };
        is_alike && !has_value
    }
}
