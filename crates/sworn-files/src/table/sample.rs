//! The first lines of a table, split into cells, by which its layout is judged.

use std::ops::Range;

use super::delimited::{Records, Token};
use super::separator::Separator;
use crate::error::Problem;
use crate::notation::Look;
use crate::record::line_ends;

/// How many lines have a say.
pub(super) const SAMPLE_LINES: usize = 64;

/// A record that is not blank.
pub(super) struct Line {
    pub(super) range: Range<usize>,
    /// Trimmed. A line that cannot be split is one cell.
    pub(super) cells: Vec<String>,
    /// The number of its fields, which may be past the limit on cells.
    pub(super) width: usize,
    pub(super) problem: Option<Problem>,
    pub(super) follows_blank: bool,
    /// Whether a space follows each delimiter.
    pub(super) is_padded: bool,
    pub(super) is_quoted: bool,
    pub(super) starts_quoted: bool,
}

impl Line {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn look(&self, column: usize) -> Look {
        self.cells.get(column).map_or(Look::Null, |cell| Look::of(cell))
    }

    /// Whether it could name columns. Tables with a column for each year are common.
    pub(super) fn is_names(&self) -> bool {
        self.cells.iter().all(|cell| is_year(cell) || !Look::of(cell).is_value())
    }
}

pub(super) fn is_year(cell: &str) -> bool {
    matches!(cell.parse(), Ok(1800..2200))
}

/// Whether `line` only draws a rule, as `----+----` does.
pub(super) fn is_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"-=+|:,; \t".contains(&byte))
        && (line.contains("--") || line.contains("=="))
}

pub(super) fn is_comment(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|mark| line.trim_start().starts_with(mark))
}

pub(super) fn sample(text: &str, separator: &Separator) -> Vec<Line> {
    let (mut records, mut lines) = (Records::new(text, separator), Vec::<Line>::new());
    while lines.len() < SAMPLE_LINES {
        let (range, problem) = match records.next() {
            Ok(None) => break,
            Ok(Some(range)) => (range, None),
            Err(fault) => (records.take_line(fault.offset), Some(fault.problem)),
        };
        let between = &text[lines.last().map_or(range.start, |last| last.range.end)..range.start];
        let is_spaced = |token: &Token<'_>| match token {
            Token::Bare(text) => text.is_empty() || text.starts_with(' '),
            _ => true,
        };
        let tokens = records.tokens();
        lines.push(Line {
            cells: Token::cells(tokens),
            width: records.width(),
            problem,
            follows_blank: line_ends(between.as_bytes()) > 1,
            is_padded: tokens.iter().skip(1).all(is_spaced)
                && [", ", "; ", "| ", "\t "].iter().any(|gap| text[range.clone()].contains(gap)),
            is_quoted: tokens.len() > 1 && !tokens.iter().any(|it| matches!(it, Token::Bare(_))),
            starts_quoted: tokens.first().is_some_and(|it| !matches!(it, Token::Bare(_))),
            range,
        });
    }
    lines
}

/// The width of most of the lines that are split at all. Of two as common, the greater.
pub(super) fn usual_width(lines: &[Line]) -> Option<usize> {
    let count = |width: &usize| (lines.iter().filter(|line| line.width == *width).count(), *width);
    lines.iter().map(|line| line.width).filter(|&width| width > 1).max_by_key(count)
}

/// What all the cells of a column look like that are not null, if they are values.
pub(super) fn column_look(lines: &[Line], column: usize) -> Option<Look> {
    let mut looks = lines.iter().map(|line| line.look(column)).filter(|look| *look != Look::Null);
    looks.next().filter(|first| first.is_value() && looks.all(|look| look == *first))
}

/// Whether each row starts with a name or a number that the header has no cell for, as R writes
/// them. Without quotes, only values show that the spare cell is not half of a text.
pub(super) fn has_row_names(header: &Line, rows: &[Line]) -> bool {
    let is_numbered = || {
        let mut cells = rows.iter().flat_map(|row| &row.cells);
        count_up(rows.iter().map(|row| row.cells[0].as_str()))
            && cells.all(|cell| Look::of(cell) != Look::Name)
    };
    header.width > 1
        && rows.iter().all(|row| row.width == header.width + 1)
        && rows.iter().any(|row| row.reach() == row.width)
        && (header.is_quoted || is_numbered())
}

/// Whether there are several `cells`, and each is the number after the one before.
pub(super) fn count_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let numbers = cells.map(|cell| cell.parse::<u32>().ok()).collect::<Option<Vec<_>>>();
    let follows = |pair: &[u32]| pair[0].checked_add(1) == Some(pair[1]);
    numbers.is_some_and(|numbers| numbers.len() > 1 && numbers.windows(2).all(follows))
}
