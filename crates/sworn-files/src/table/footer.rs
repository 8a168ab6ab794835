//! The lines at the end of a table that are not rows.

use std::borrow::Cow;

use super::delimited::{Records, Token};
use super::sample::{Line, is_rule, sample};
use super::{Table, totals};
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::notation::Look;
use crate::record::Decoded;

/// How much of the end is looked at.
const TAIL_BYTES: u64 = 256 << 10;
/// Ctrl-Z, with which DOS programs end a file.
const END_OF_FILE: &str = "\x1a";
/// How many of the last rows that mention a total are looked into.
const SUSPECTS: usize = 16;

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
    let mut tail = Tail::new(input, table, start)?;
    let has_totals = match given {
        Some(count) => tail.leave_out(count).map(|_| false)?,
        None => tail.leave_out_evident()?,
    };
    tail.check_first_row()?;
    tail.check_subtotals().map(|()| (tail.end, has_totals))
}

/// As [`find`], where earlier files had a footer of `count` lines, as this one need not.
pub(crate) fn find_again(
    input: &Input,
    table: &Table,
    start: u64,
    count: usize,
) -> Result<(u64, bool), Error> {
    if count == 0 {
        return match find(input, table, start, None) {
            Err(Error::BadRow { problem: Problem::Totals | Problem::Subtotal, .. }) => {
                Ok((input.bytes(), false))
            }
            outcome => outcome,
        };
    }
    let mut tail = Tail::new(input, table, start)?;
    let (footer, rows) = (tail.leave_out(count)?, tail.head()?);
    match footer.iter().find(|(_, line)| table.starts_with_row(line.as_bytes(), &rows)) {
        Some(&(at, _)) => Err(input.bad_row(at, Problem::NoFooter(count).at(0))),
        None => tail.check_subtotals().map(|()| (tail.end, false)),
    }
}

/// The last lines of a table.
struct Tail<'a> {
    input: &'a Input,
    table: &'a Table,
    /// Where the rows begin and end.
    start: u64,
    end: u64,
    /// Those that are not blank or left out, each with its offset.
    lines: Vec<(u64, String)>,
    is_whole: bool,
}

impl<'a> Tail<'a> {
    fn new(input: &'a Input, table: &'a Table, start: u64) -> Result<Self, Error> {
        let from = start.max(input.bytes().saturating_sub(TAIL_BYTES));
        let (bytes, mut next, is_whole) = (input.read(from..input.bytes())?, from, from == start);
        let lines = bytes.split(|byte| b"\r\n".contains(byte)).map(|line| {
            next += line.len() as u64 + 1;
            (next - line.len() as u64 - 1, line)
        });
        let is_content = |it: &u8| !it.is_ascii_whitespace() && *it != table.separator.byte();
        let lines = lines.skip(usize::from(!is_whole)).filter(|it| it.1.iter().any(is_content));
        let lines = lines.map(|(at, line)| (at, Decoded::new(line).text().to_owned())).collect();
        Ok(Self { input, table, start, end: input.bytes(), lines, is_whole })
    }

    fn leave_out(&mut self, count: usize) -> Result<Vec<(u64, String)>, Error> {
        let kept = self.lines.len().checked_sub(count);
        let kept = kept.ok_or_else(|| self.input.bad_file(Problem::LongFooter))?;
        let footer = self.lines.split_off(kept);
        self.end = footer.first().map_or(self.end, |(at, _)| *at);
        Ok(footer)
    }

    /// Leaves out decorations and a row of totals, and says whether there was such a row.
    fn leave_out_evident(&mut self) -> Result<bool, Error> {
        let is_wide = self.table.names.len() > 1;
        let is_footer = |line: &str| line == END_OF_FILE || is_decoration(line) && is_wide;
        self.leave_out(self.lines.iter().rev().take_while(|it| is_footer(it.1.trim())).count())?;
        let Some(((at, last), above)) = self.lines.split_last() else { return Ok(false) };
        let (cells, doubt) = (self.cells(last), || self.input.bad_row(*at, Problem::Totals.at(0)));
        let is_labelled = totals::is_labelled(&cells);
        if !is_labelled && cells.first().is_none_or(|cell| Look::of(cell).is_value()) {
            return Ok(false);
        }
        let rows = self.sample(*at)?;
        if !is_labelled {
            let all =
                self.is_whole.then(|| Vec::from_iter(above.iter().map(|it| self.cells(&it.1))));
            let may_be_totals = totals::is_unlabelled(&cells, all.as_deref(), &rows);
            return if may_be_totals { Err(doubt()) } else { Ok(false) };
        }
        // A row can be called "total" too, but then it is like the others in all else.
        let is_unlike = |(column, cell): (usize, &String)| {
            let look = Look::of(cell);
            !look.is_value()
                && rows.iter().all(|row| ![look, Look::Null].contains(&row.look(column)))
        };
        match rows.is_empty() {
            true => Ok(false),
            false if cells.iter().enumerate().any(is_unlike) => self.leave_out(1).map(|_| true),
            false => Err(doubt()),
        }
    }

    /// Some reports have their totals right below the header.
    fn check_first_row(&self) -> Result<(), Error> {
        let rows = self.sample(self.end)?;
        let Some(first) = rows.first().filter(|it| totals::is_labelled(&it.cells)) else {
            return Ok(());
        };
        let others = Vec::from_iter(self.lines.iter().skip(1).map(|it| self.cells(&it.1)));
        match !self.is_whole || totals::adds_up(&first.cells, &others) {
            true => Err(self.input.bad_row(self.start, Problem::Subtotal.at(first.range.start))),
            false => Ok(()),
        }
    }

    /// A table that has subtotals has one for its last group, so its end is enough to look at.
    fn check_subtotals(&self) -> Result<(), Error> {
        let suspects =
            self.lines.iter().enumerate().rev().filter(|(_, it)| totals::mentions(&it.1));
        let suspects = Vec::from_iter(suspects.map(|(place, _)| place).take(SUSPECTS));
        if suspects.is_empty() {
            return Ok(());
        }
        let (rows, mut first) = (self.sample(self.end)?, 0);
        for place in suspects.into_iter().rev() {
            let (at, line) = &self.lines[place];
            let group = Vec::from_iter(self.lines[first..place].iter().map(|it| self.cells(&it.1)));
            if totals::is_subtotal(&self.cells(line), &group, &rows) {
                return Err(self.input.bad_row(*at, Problem::Subtotal.at(0)));
            }
            first = place + 1;
        }
        Ok(())
    }

    fn head(&self) -> Result<Cow<'a, [u8]>, Error> {
        self.input.read(self.start..self.end.min(self.start + TAIL_BYTES))
    }

    /// The first rows, up to the offset `end`.
    fn sample(&self, end: u64) -> Result<Vec<Line>, Error> {
        let head = self.input.read(self.start..end.min(self.start + TAIL_BYTES))?;
        Ok(sample(Decoded::new(&head).text(), &self.table.separator))
    }

    fn cells(&self, line: &str) -> Vec<String> {
        let mut records = Records::new(line, &self.table.separator);
        records.next().map_or(Vec::new(), |_| Token::cells(records.tokens()))
    }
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
