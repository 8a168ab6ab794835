//! The lines at the end of a table that are not rows.

use std::ops::Range;

use super::Table;
use super::delimited::{Records, Token};
use super::sample::{is_rule, sample};
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::record::Decoded;
use crate::spelling::Look;

/// How much of the end is looked at.
const TAIL_BYTES: u64 = 256 << 10;
/// Ctrl-Z, with which DOS programs end a file.
const END_OF_FILE: &str = "\x1a";
const TOTALS: [&str; 7] =
    ["total", "totals", "grand total", "overall total", "sum", "summe", "gesamt"];

/// Where the rows of a table end, which begin at `start`, and whether a row of totals was found
/// below them. The user may have `given` the number of lines.
pub(crate) fn find(
    input: &Input,
    table: &Table,
    start: u64,
    given: Option<usize>,
) -> Result<(u64, bool), Error> {
    if given == Some(0) {
        return Ok((input.bytes(), false));
    }
    let from = start.max(input.bytes().saturating_sub(TAIL_BYTES));
    let tail = input.read(from..input.bytes())?;
    let is_filled = |line: &Range<usize>| {
        tail[line.clone()]
            .iter()
            .any(|it| !it.is_ascii_whitespace() && *it != table.separator.byte())
    };
    let mut end = tail.len();
    let starts = memchr::memrchr2_iter(b'\r', b'\n', &tail).map(|at| at + 1);
    let lines = starts.chain((from == start).then_some(0)).map(|start| {
        let line = start..end;
        end = start.saturating_sub(1);
        line
    });
    let mut lines = lines.filter(is_filled).map(|line| (from + line.start as u64, &tail[line]));
    if let Some(count) = given {
        let (end, _) = lines.nth(count - 1).ok_or_else(|| input.bad_file(Problem::LongFooter))?;
        return Ok((end, false));
    }

    let mut end = input.bytes();
    for (at, line) in lines.by_ref() {
        let line = Decoded::new(line);
        let text = line.text().trim();
        if text == END_OF_FILE || is_decoration(text) && table.names.len() > 1 {
            end = at;
            continue;
        }
        let mut records = Records::new(line.text(), &table.separator);
        let cells = records.next().map_or(Vec::new(), |_| Token::cells(records.tokens()));
        if !is_totals(&cells) {
            break;
        }
        let head = input.read(start..at.min(start + TAIL_BYTES))?;
        let rows = sample(Decoded::new(&head).text(), &table.separator);
        // A row can be called "total" too, but then it is like the others in all else.
        let is_unlike = |(column, cell): (usize, &String)| {
            let look = Look::of(cell);
            !look.is_value()
                && rows.iter().all(|row| ![look, Look::Null].contains(&row.look(column)))
        };
        return match rows.is_empty() {
            true => Ok((end, false)),
            false if cells.iter().enumerate().any(is_unlike) => Ok((at, true)),
            false => Err(input.bad_row(at, Problem::Totals.at(0))),
        };
    }
    Ok((end, false))
}

/// The end of a code fence, a rule, or the count that a database's shell prints.
fn is_decoration(line: &str) -> bool {
    let bracketed = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let counted = bracketed.or(line.split_once(" in set").map(|it| it.0));
    let counted = counted.and_then(|counted| counted.split_once(' '));
    let is_count =
        |(count, rows): (&str, &str)| count.parse::<u64>().is_ok() && rows.starts_with("row");
    line == "```" || is_rule(line) || counted.is_some_and(is_count)
}

/// Whether the cells are a word such as "Total", then numbers alone.
fn is_totals(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| Look::of(cell) != Look::Null).peekable();
    let is_label =
        |cell: &String| TOTALS.contains(&cell.trim_end_matches(':').to_lowercase().as_str());
    filled.next().is_some_and(is_label)
        && filled.peek().is_some()
        && filled.all(|cell| Look::of(cell) == Look::Number)
}
