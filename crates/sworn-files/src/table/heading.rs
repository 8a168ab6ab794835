//! Which line of a table is its header, if any is, and what the columns are called.

use std::ops::Range;

use super::Table;
use super::sample::{
    Line, column_look, has_row_names, is_comment, is_rule, is_year, sample, usual_width,
};
use super::separator::Separator;
use crate::addresses::is_address;
use crate::error::Problem;
use crate::limits::MAX_FIELDS;
use crate::names;
use crate::notation::Look;
use crate::reading::HeaderLines;
use crate::record::{Decoded, Fault};
use crate::rules::Rules;

/// A table, and where it is in its text.
pub(crate) struct Heading {
    pub(crate) table: Table,
    /// The place of the header, which is empty and at the first row if there is none.
    pub(crate) header: Range<usize>,
    /// Where the rows begin.
    pub(crate) start: usize,
}

impl Heading {
    /// Reads the top of `head`. A header that the user `placed` is on its first line.
    pub(crate) fn find(
        head: &Decoded<'_>,
        separator: Separator,
        placed: Option<HeaderLines>,
        rules: &Rules,
    ) -> Result<Self, Fault> {
        let text = head.text();
        let mut lines = sample(text, &separator);
        lines.drain(..placed.map_or_else(|| title_lines(text, &lines, rules), |_| Ok(0))?);
        let first = lines.first_mut().ok_or(Problem::NoTable.at(0))?;
        let (place, width) = (first.range.clone(), first.width);
        let at_first = |problem: Problem| problem.at(place.start);
        first.problem.take().map_or(Ok(()), Err).map_err(at_first)?;
        // Lines above count towards the limit, so a header that passes is whole in `head`.
        head.check(0..place.end)?;
        if width > MAX_FIELDS {
            return Err(at_first(Problem::TooManyColumns));
        }

        let ruler =
            lines.get(1).map(|line| line.range.clone()).filter(|it| is_rule(&text[it.clone()]));
        lines.retain(|line| line.range == place || !is_rule(&text[line.range.clone()]));
        let (first, below) = (&lines[0], &lines[1..]);
        let is_headless = match placed {
            Some(placed) => placed == HeaderLines::Absent,
            None => {
                is_row(first, below, rules)
                    || is_row_of_words(first, below, rules).map_err(at_first)?
            }
        };
        if is_headless {
            let table = Table::without_header(separator, &lines, rules);
            return Ok(Self { table, header: place.start..place.start, start: place.start });
        } else if let (None, [second, rows @ ..]) = (placed, below)
            && is_second_header(second, rows)
        {
            return Err(Problem::SecondHeader.at(second.range.start));
        }
        let table = Table::under(separator, first, below).map_err(at_first)?;
        Ok(Self { table, start: ruler.map_or(place.end, |ruler| ruler.end), header: place })
    }
}

impl Table {
    fn under(separator: Separator, header: &Line, rows: &[Line]) -> Result<Self, Problem> {
        let mut cells = header.cells.clone();
        if let Some(name) = cells[0].strip_prefix("# ") {
            cells[0] = name.to_owned();
        }
        // Without quotes, the spare field may be the work of a decimal comma.
        let are_set_apart = separator.is_blank() || rows.iter().all(|row| row.starts_quoted);
        let shift = usize::from(are_set_apart && has_row_names(header, rows));
        let is_longer = |row: &Line| row.width == header.width + 1 && row.reach() == row.width;
        if shift == 0 && header.width > 1 && rows.len() > 1 && rows.iter().all(is_longer) {
            return Err(Problem::RowNames);
        }
        cells.splice(..0, vec![String::new(); shift]);
        let is_named = cells.iter().map(|cell| !cell.is_empty()).collect();
        Ok(Self {
            names: names::of_columns(cells)?,
            is_named,
            header: header.cells.clone(),
            widths: widths(header.reach() + shift, header.width + shift, rows),
            is_padded: header.is_padded,
            is_quoted: header.is_quoted,
            is_sheet: false,
            separator,
        })
    }

    /// The columns are the stream's, in order, if it has as many. One that is named by places may
    /// lack a place that was empty, so there the places decide.
    fn without_header(separator: Separator, rows: &[Line], rules: &Rules) -> Self {
        let (reach, width) = (rows.iter().map(Line::reach).max().unwrap_or(0), rows[0].width);
        let is_named = (reach.min(width)..=width).contains(&rules.existing().len())
            && !rules.existing().iter().all(|name| names::is_by_place(name));
        let names = match is_named {
            true => rules.existing().to_vec(),
            false => (0..width).map(names::by_place).collect(),
        };
        Self {
            is_named: vec![is_named; names.len()],
            header: Vec::new(),
            widths: widths(reach.min(names.len()), names.len(), rows),
            is_padded: rows[0].is_padded && rows.iter().all(|row| row.is_padded),
            is_quoted: rows[0].is_quoted,
            is_sheet: false,
            names,
            separator,
        }
    }
}

/// How many fields a row may have, if `reach` of `width` columns are needed.
///
/// A spare empty field may be a trailing separator, or a null that an unquoted delimiter pushed
/// along. So it is allowed only if it is usual, or if the last column has shown no nulls.
fn widths(reach: usize, width: usize, rows: &[Line]) -> [usize; 2] {
    let is_filled =
        reach == width && rows.iter().all(|row| row.width != width || row.reach() == width);
    [reach, if is_filled { MAX_FIELDS } else { usual_width(rows).unwrap_or(0).max(width) }]
}

/// How many lines stand above the table: comments, and lines that a fuller line of names follows.
fn title_lines(text: &str, lines: &[Line], rules: &Rules) -> Result<usize, Fault> {
    let Some(width) = usual_width(lines) else { return Ok(0) };
    let is_remark = |line: &&Line| {
        let written = &text[line.range.clone()];
        (is_comment(written) || is_rule(written)) && (line.width != width || line.filled() == 1)
    };
    let mut header = lines.iter().take_while(is_remark).count();
    // The most cells that a line so far has filled, and the farthest.
    let (mut above, mut reach) = (0, 0);
    for (at, line) in lines.iter().enumerate().skip(header) {
        let (filled, below) = (line.filled(), &lines[at + 1..]);
        let heads_values = || {
            let is_name = |column: usize| line.look(column) == Look::Name;
            (0..line.cells.len()).any(|it| is_name(it) && column_look(below, it).is_some())
        };
        // With no blank line and no values to tell by, the first line may be a lone column's name.
        let is_far_fuller = || filled >= 2 * above && (filled > 2 || heads_values());
        let is_fuller = || {
            filled > above && (line.reach() > reach || filled >= 2 * above || heads_values())
                || filled == above && !lines[header].is_names() && heads_values()
        };
        let is_wide = line.width >= width || line.reach() + 1 >= width;
        if above > 0
            && is_wide
            && if line.follows_blank { is_fuller() } else { is_far_fuller() }
            && (line.is_names() || above == 1 && !is_row(line, below, rules))
            && !is_rule(&text[line.range.clone()])
        {
            if lines[header].filled() > 1 && is_rival(&lines[header + 1..at], below) {
                return Err(Problem::SecondTable.at(line.range.start));
            }
            header = at;
        }
        (above, reach) = (above.max(filled), reach.max(line.reach()));
    }
    Ok(header)
}

/// Whether the lines `above` a header are more like a table's rows than those `below` it are.
fn is_rival(above: &[Line], below: &[Line]) -> bool {
    let has_values = |rows: &[Line]| {
        rows.first().is_some_and(|row| (0..row.reach()).any(|it| column_look(rows, it).is_some()))
    };
    let signs = [above.len() > below.len(), has_values(above), !has_values(below)];
    signs.into_iter().filter(|sign| *sign).count() >= 2
}

/// Whether a table's first line is like the rows below it, and so no header.
fn is_row(first: &Line, below: &[Line], rules: &Rules) -> bool {
    let cells = first.cells.iter().enumerate();
    let is_datum = |(column, cell): (usize, &String)| {
        let look = Look::of(cell);
        let is_among_years = || {
            let mut cells = below.iter().filter_map(|row| row.cells.get(column));
            !below.is_empty() && cells.all(|cell| cell.is_empty() || is_year(cell))
        };
        look.is_value() && (!is_year(cell) || is_among_years()) || is_address(cell)
    };
    let stands_out = |(column, cell): (usize, &String)| {
        let look = Look::of(cell);
        rules.knows(cell)
            || look != Look::Null && column_look(below, column).is_some_and(|usual| usual != look)
    };
    // pandas numbers the columns that have no names, after an empty cell for its index.
    let is_numbered = matches!(&first.cells[..], [index, names @ ..]
        if index.is_empty() && names.iter().enumerate().all(|(it, name)| *name == it.to_string()))
        && below.first().is_some_and(|row| row.cells[0] == "0");
    !is_numbered && cells.clone().any(is_datum) && !cells.into_iter().any(stands_out)
}

/// Whether a first line of words is a row. A value comes again in its column, as a name does not.
fn is_row_of_words(first: &Line, below: &[Line], rules: &Rules) -> Result<bool, Problem> {
    let words = Vec::from_iter((0..first.cells.len()).filter(|&it| first.look(it) == Look::Name));
    let is_name = |&it: &usize| rules.knows(&first.cells[it]) || column_look(below, it).is_some();
    // Files that were joined have their whole header again, perhaps after a byte order mark.
    let is_repeat = |row: &&Line| {
        let name = |cell: &str| cell.trim_matches(['\u{feff}', '"']).to_owned();
        row.width > 1
            && row.cells.iter().map(|it| name(it)).eq(first.cells.iter().map(|it| name(it)))
    };
    let others = Vec::from_iter(below.iter().filter(|row| !is_repeat(row)));
    let is_value = |&&column: &&usize| {
        let cell = &first.cells[column];
        let mut others = others.iter().filter_map(|row| row.cells.get(column));
        match ["@", "://"].into_iter().find(|mark| cell.find(mark).is_some_and(|at| at > 0)) {
            Some(mark) => others.any(|other| other.contains(mark)),
            None => others.any(|other| other == cell),
        }
    };
    match words.iter().filter(is_value).count() {
        _ if words.iter().any(is_name) => Ok(false),
        0 => Ok(false),
        count if count == words.len() && count > 1 => Ok(true),
        _ => Err(Problem::MayBeRow),
    }
}

/// Whether the line below a header has words, such as units, just where the rows have values.
fn is_second_header(second: &Line, rows: &[Line]) -> bool {
    let words = Vec::from_iter((0..second.cells.len()).filter(|&it| second.look(it) == Look::Name));
    let odd = || words.iter().filter(|&&column| column_look(rows, column).is_some()).count();
    let is_unit = |&column: &usize| {
        matches!(second.cells[column].as_bytes(), [b'(', .., b')'] | [b'[', .., b']'])
            && column_look(rows, column).is_some()
    };
    rows.len() > 1
        && second.width > 1
        && second.is_names()
        && (odd() >= words.len().clamp(1, 2) || words.iter().any(is_unit))
}
