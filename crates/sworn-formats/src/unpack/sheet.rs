//! The first sheet of an xlsx workbook, as CSV with a line for each of its rows.

use std::fmt::Write;
use std::io::BufReader;

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx};

use super::{Limit, damaged};
use crate::error::{Error, Problem};
use crate::input::{Input, Known, Reader, read_blocks};
use crate::record::MAX_FIELDS;

const FORMAT: &str = "xlsx";
/// The format has no more.
const MAX_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<BufReader<Reader>>;

pub(super) fn unpack(input: &Input, limit: Limit<'_>) -> Result<Input, Error> {
    check_archive(input, limit)?;
    let workbook = Xlsx::new(BufReader::new(input.reader(0)));
    let mut workbook: Workbook = workbook.map_err(|cause| damaged(input, FORMAT, cause))?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    });
    let sheets = Vec::from_iter(sheets.map(|sheet| sheet.name.clone()));
    let sheet = sheets.first().ok_or_else(|| Error::Empty { file: input.name() })?;

    // A sheet's own account of its size is optional, and often wrong.
    let mut width = 0;
    let uncalculated = visit(input, &mut workbook, sheet, |(_, column), _| {
        width = width.max(column + 1);
        (width as usize <= MAX_FIELDS).then_some(()).ok_or(input.bad_file(Problem::TooManyColumns))
    })?;

    let mut copy = input.copy(&format!("xlsx sheet {sheet:?}"))?;
    let (mut text, mut last) = (String::new(), None::<(u32, u32)>);
    let commas = |text: &mut String, count: u32| text.extend((0..count).map(|_| ','));
    visit(input, &mut workbook, sheet, |(row, column), value| {
        text.clear();
        match last.replace((row, column)) {
            Some(last) if last >= (row, column) || row >= MAX_ROWS => {
                return Err(damaged(input, FORMAT, "its cells are out of order"));
            }
            Some((last_row, last_column)) if last_row == row => {
                commas(&mut text, column - last_column)
            }
            last => {
                commas(&mut text, last.map_or(0, |(_, column)| width - 1 - column));
                text.extend((last.map_or(0, |(row, _)| row)..row.min(MAX_ROWS)).map(|_| '\n'));
                commas(&mut text, column);
            }
        }
        push_cell(&mut text, value);
        copy.push(text.as_bytes())?;
        limit.check(copy.bytes)
    })?;
    copy.push(&vec![b','; last.map_or(0, |(_, column)| width - 1 - column) as usize])?;

    let mut copy = copy.finish()?;
    copy.known = Known::Sheet;
    if sheets.len() > 1 {
        copy = copy.warning(format!("only the first of its {} sheets was read", sheets.len()));
    }
    if uncalculated {
        copy = copy.warning(
            "formulas with no saved result were read as null; open the file and save it again",
        );
    }
    Ok(copy)
}

/// Inflates every member once. The sizes that an archive states may be lies, and the workbook's
/// reader holds some members in memory.
fn check_archive(input: &Input, limit: Limit<'_>) -> Result<(), Error> {
    let archive = zip::ZipArchive::new(BufReader::new(input.reader(0)));
    let mut archive = archive.map_err(|cause| damaged(input, "zip", cause))?;
    if archive.index_for_name("[Content_Types].xml").is_none() {
        let (content, remedy) = ("a zip archive, and no xlsx", "unpack it or save it as xlsx");
        return Err(Error::Unsupported { file: input.name(), content, remedy });
    }
    let mut bytes = 0;
    (0..archive.len()).try_for_each(|index| {
        let member = archive.by_index(index).map_err(|cause| damaged(input, FORMAT, cause))?;
        read_blocks(
            member,
            |cause| damaged(input, FORMAT, cause),
            |block| {
                bytes += block.len() as u64;
                limit.check(bytes)
            },
        )
    })
}

/// Hands `take` the row, the column and the value of each cell that has one. Returns whether a
/// formula has none.
fn visit(
    input: &Input,
    workbook: &mut Workbook,
    sheet: &str,
    mut take: impl FnMut((u32, u32), &DataRef<'_>) -> Result<(), Error>,
) -> Result<bool, Error> {
    let failed = |cause| damaged(input, FORMAT, cause);
    let (mut cells, mut uncalculated) =
        (workbook.worksheet_cells_reader(sheet).map_err(failed)?, false);
    while let Some(cell) = cells.next_cell_with_formula().map_err(failed)? {
        match &cell.value {
            DataRef::Empty => uncalculated |= cell.formula.is_some(),
            DataRef::SharedString("") => {}
            DataRef::String(text) if text.is_empty() => {}
            value => take(cell.pos, value)?,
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
