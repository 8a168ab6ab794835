//! A sheet of an xlsx workbook, as CSV with a line for each of its rows.
//!
//! A sheet has no columns until its title, header and totals are found and its mixed cells are
//! typed, which is what is done to CSV. The copy also lets each pass read on all cores in bounded
//! memory, where the XML takes longer and can be read on only one.

use std::fmt::Write;
use std::io::BufReader;
use std::iter;

use calamine::{DataRef, ExcelDateTime, Xlsx};

use super::merged::Merges;
use super::{Unpacker, damaged};
use crate::error::{Error, Problem};
use crate::input::{Draft, Input, Known, Reader};
use crate::limits::MAX_FIELDS;

pub(super) const FORMAT: &str = "xlsx";
/// The format has no more.
const MAX_ROWS: u32 = 1 << 20;

pub(super) type Workbook = Xlsx<BufReader<Reader>>;
/// A row and a column, counted from 0.
pub(super) type Place = (u32, u32);

/// The sheet called `name`. `input` is its workbook, under the name by which errors call the sheet.
pub(super) fn unpack(
    input: &Input,
    workbook: &mut Workbook,
    name: &str,
    Unpacker { reading, budget, .. }: Unpacker<'_>,
) -> Result<Input, Error> {
    let regions = workbook.merge_cells_by_sheet_name(name);
    let regions = regions.map_err(|cause| damaged(input, FORMAT, cause))?;
    // A sheet's own account of its size is optional, and often wrong. So if its first row turns out
    // not to be the widest, it is read once more.
    let (mut width, mut text) = (0, String::new());
    loop {
        let (copy, merges) =
            (input.copy(&format!("xlsx sheet {name:?}"))?, Merges::new(&regions, &reading.merged));
        let mut lines = Lines { input, copy, merges, width, next: (0, 0) };
        let (mut first_row, mut last, mut is_ragged) = (None, None, false);
        let uncalculated = visit(input, workbook, name, |place @ (row, column), value| {
            if column as usize >= MAX_FIELDS {
                return Err(input.bad_file(Problem::TooManyColumns));
            } else if last.replace(place) >= Some(place) || row >= MAX_ROWS {
                return Err(damaged(input, FORMAT, "its cells are out of order"));
            }
            is_ragged |= *first_row.get_or_insert(row) < row && column >= lines.width;
            lines.width = lines.width.max(column + 1);
            if !is_ragged && !lines.merges.covers(place) {
                text.clear();
                push_cell(&mut text, value);
                lines.push(place, &text)?;
                lines.merges.note(place, value, &text);
            }
            budget.check(lines.copy.bytes).map(|()| true).map_err(|problem| input.bad_file(problem))
        })?;
        if is_ragged {
            width = lines.width;
            continue;
        }
        lines.end_row()?;
        let mut copy = lines.copy.finish()?;
        copy.known = Known::Sheet;
        return if uncalculated { Err(input.bad_file(Problem::Uncalculated)) } else { Ok(copy) };
    }
}

/// The CSV so far. A row with no value of its own stays blank, whatever is merged into it: so a
/// title, a header or a record that is two rows tall is one line.
struct Lines<'a> {
    input: &'a Input,
    copy: Draft,
    merges: Merges<'a>,
    width: u32,
    /// The first cell that has yet to be written.
    next: Place,
}

impl Lines<'_> {
    fn push(&mut self, (row, column): Place, text: &str) -> Result<(), Error> {
        if row > self.next.0 {
            self.end_row()?;
            self.copy.push(&Vec::from_iter(iter::repeat_n(b'\n', (row - self.next.0) as usize)))?;
            self.next = (row, 0);
        }
        self.fill_to(column)?;
        self.start_cell()?;
        self.copy.push(text.as_bytes())
    }

    fn end_row(&mut self) -> Result<(), Error> {
        if self.next.1 > 0 { self.fill_to(self.width) } else { Ok(()) }
    }

    /// Writes the cells before `column`, which have no values of their own.
    fn fill_to(&mut self, column: u32) -> Result<(), Error> {
        while let place @ (row, _) = self.next
            && place.1 < column
        {
            self.start_cell()?;
            let bad = |problem| Error::BadRow {
                file: self.input.name(),
                line: u64::from(row) + 1,
                problem,
            };
            self.copy.push(self.merges.text_at(place).map_err(bad)?.as_bytes())?;
        }
        Ok(())
    }

    fn start_cell(&mut self) -> Result<(), Error> {
        self.next.1 += 1;
        if self.next.1 > 1 { self.copy.push(b",") } else { Ok(()) }
    }
}

/// Hands `take` each cell that has a value, for as long as it returns true. Returns whether a
/// formula has none.
pub(super) fn visit(
    input: &Input,
    workbook: &mut Workbook,
    sheet: &str,
    mut take: impl FnMut(Place, &DataRef<'_>) -> Result<bool, Error>,
) -> Result<bool, Error> {
    let failed = |cause| damaged(input, FORMAT, cause);
    let (mut cells, mut uncalculated) =
        (workbook.worksheet_cells_reader(sheet).map_err(failed)?, false);
    while let Some(cell) = cells.next_cell_with_formula().map_err(failed)? {
        match &cell.value {
            DataRef::Empty => uncalculated |= cell.formula.is_some(),
            DataRef::SharedString("") => {}
            DataRef::String(text) if text.is_empty() => {}
            value if take(cell.pos, value)? => {}
            _ => break,
        }
    }
    Ok(uncalculated)
}

fn push_cell(line: &mut String, value: &DataRef<'_>) {
    let mut quoted = |text: &str| write!(line, "\"{}\"", text.replace('"', "\"\""));
    // A string takes whatever it is given.
    let _ = match value {
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::Int(number) => write!(line, "{number}"),
        DataRef::Float(number) => write!(line, "{number}"),
        DataRef::Bool(flag) => write!(line, "{flag}"),
        DataRef::Error(error) => write!(line, "{error}"),
        DataRef::DateTime(time) => push_time(line, time),
        DataRef::Empty => Ok(()),
    };
}

/// A time of day or a duration has no date, and is written as `10:30:00`.
fn push_time(line: &mut String, time: &ExcelDateTime) -> std::fmt::Result {
    const DAY_MILLIS: f64 = 86_400_000.0;
    let total = (time.as_f64() * DAY_MILLIS).round();
    let mut millis = total.abs() as u64;
    if total < 0.0 {
        line.push('-');
    } else if time.is_datetime() && total >= DAY_MILLIS {
        let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
        write!(line, "{year:04}-{month:02}-{day:02} ")?;
        millis = ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000;
        millis += u64::from(milli);
    }
    let seconds = millis / 1000;
    write!(line, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if millis.is_multiple_of(1000) { Ok(()) } else { write!(line, ".{:03}", millis % 1000) }
}
