//! What splits the lines of a table, found from the first of them.

use std::cmp::Reverse;

use super::aligned::Alignment;
use super::sample::{Line, sample, usual_width};
use crate::notation::Look;

/// Of two that split an input equally well the later wins: commas are the likeliest to be data.
pub(crate) const DELIMITERS: [u8; 4] = *b",|;\t";

/// What splits a line into fields.
#[derive(Clone, Debug)]
pub(crate) enum Separator {
    Byte(u8),
    Spaces(Alignment),
}

impl Separator {
    /// The separator of the table in `text`, and an offset above which there is only a title.
    pub(crate) fn detect(text: &str, given: Option<u8>) -> (Self, usize) {
        let aligned = || Alignment::detect(text).map(|(it, start)| (Self::Spaces(it), start));
        match given.map_or_else(|| choose_delimiter(text), |byte| Some((byte, true))) {
            Some((b' ', _)) => aligned().unwrap_or((Self::of(b' '), 0)),
            Some((byte, true)) => (Self::Byte(byte), 0),
            doubtful => aligned().unwrap_or((Self::Byte(doubtful.map_or(b',', |it| it.0)), 0)),
        }
    }

    /// The plainest separator that is written as `byte`.
    pub(crate) fn of(byte: u8) -> Self {
        if byte == b' ' { Self::Spaces(Alignment::Words) } else { Self::Byte(byte) }
    }

    pub(crate) fn byte(&self) -> u8 {
        match self {
            Self::Byte(byte) => *byte,
            Self::Spaces(_) => b' ',
        }
    }

    /// Whether it is white space, and so never the comma of a number that lacks its quotes.
    pub(super) fn is_blank(&self) -> bool {
        self.byte().is_ascii_whitespace()
    }

    pub(crate) fn description(&self) -> String {
        match self {
            Self::Byte(b',') => "separated by commas".into(),
            Self::Byte(b';') => "separated by semicolons".into(),
            Self::Byte(b'\t') => "separated by tabs".into(),
            Self::Byte(byte) => format!("separated by {}", char::from(*byte)),
            Self::Spaces(Alignment::Words) => "separated by spaces".into(),
            Self::Spaces(Alignment::Spans(_)) => "aligned with spaces".into(),
        }
    }
}

/// The delimiter that splits most lines alike, and whether it is too evident to consider spaces.
fn choose_delimiter(text: &str) -> Option<(u8, bool)> {
    let is_present = |byte: &u8| memchr::memchr(*byte, text.as_bytes()).is_some();
    let samples = DELIMITERS.into_iter().filter(is_present).filter_map(|byte| {
        let mut lines = sample(text, &Separator::Byte(byte));
        // The rules of a drawn table would outnumber a few rows.
        lines.retain(|line| line.width > 1 || !text[line.range.clone()].starts_with("+-"));
        let (width, split) = (usual_width(&lines)?, lines.iter().filter(|it| it.width > 1).count());
        // Rows that split below a line that does not are a table below a title.
        let ends_alike = lines.len() > 2 && lines.iter().rev().take(2).all(|it| it.width == width);
        (lines[0].width > 1 || 2 * split >= lines.len() || ends_alike)
            .then_some((byte, width, lines))
    });
    let samples = Vec::from_iter(samples);
    // `1,5;2,5` splits evenly either way, but only one leaves no delimiter in a cell of text.
    let is_muddled = |cell: &&String| {
        samples.len() > 1
            && cell.bytes().any(|byte| DELIMITERS.contains(&byte))
            && !Look::of(cell).is_value()
    };
    let (byte, _, lines) = samples.iter().max_by_key(|(_, width, lines)| {
        let alike = lines.iter().filter(|line| line.width == *width).count();
        (alike, Reverse(lines.iter().flat_map(|line| &line.cells).filter(is_muddled).count()))
    })?;
    let is_row = |line: &&Line| {
        line.width > 1 && (lines[0].width > 1 || !line.cells.iter().any(|cell| cell.contains("  ")))
    };
    Some((*byte, 2 * lines.iter().filter(is_row).count() > lines.len()))
}
