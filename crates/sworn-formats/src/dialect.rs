//! How an input is written, found from its first bytes.

use std::borrow::Cow;
use std::iter;

use crate::delimited::{self, Records, Token};
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::names::{self, Names};
use crate::number::Number;
use crate::record::{Decoded, Fault, MAX_FIELDS, MAX_RECORD_BYTES, Visitor, line_end};
use crate::{jsonl, scalar};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Of two that split an input equally well the later wins: commas are the likeliest to be data.
pub(crate) const DELIMITERS: [u8; 4] = *b",|;\t";
/// How many rows have a say in the choice of delimiter.
const SAMPLE_ROWS: usize = 100;
/// How far past a given place the end of a record is first looked for.
const USUAL_RECORD_BYTES: usize = 16 << 10;
/// How much of an input has a say in its dialect.
pub(crate) const HEAD_BYTES: usize = MAX_RECORD_BYTES + USUAL_RECORD_BYTES;

/// How an input is written.
#[derive(Debug)]
pub(crate) enum Dialect {
    Delimited { delimiter: u8, header: Vec<String> },
    JsonLines,
}

impl Dialect {
    /// The dialect of `input`, and the offset at which its rows begin.
    pub(crate) fn detect(input: &Input) -> Result<(Self, u64), Error> {
        let head = input.read(0..HEAD_BYTES as u64)?;
        let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head);
        let start = (head.len() - text.len()) as u64;
        // What a later piece starts with is only a row, and if it is bad it has a line number.
        if !input.is_later_piece() {
            check_supported(&input.name(), text)?;
        }
        match text.trim_ascii_start().first() {
            None if head.len() as u64 == input.bytes() => Err(Error::Empty { file: input.name() }),
            Some(b'{') => Ok((Self::JsonLines, start)),
            _ => match read_header(&Decoded::new(text), input.is_later_piece()) {
                Ok((dialect, end)) => Ok((dialect, start + end as u64)),
                Err(fault) => Err(input.bad_header(start, fault)),
            },
        }
    }

    /// The whole records of `input` from `start` on that reach `size` bytes, or the last ones.
    pub(crate) fn records<'a>(
        &self,
        input: &'a Input,
        start: u64,
        size: usize,
    ) -> Result<Cow<'a, [u8]>, Error> {
        let mut bytes = Cow::default();
        for slack in [USUAL_RECORD_BYTES, MAX_RECORD_BYTES + 1] {
            bytes = input.read(start..start + (size + slack) as u64)?;
            let end = match self {
                Self::Delimited { delimiter, .. } => {
                    delimited::record_end(&bytes, *delimiter, size)
                }
                Self::JsonLines => line_end(&bytes, size),
            };
            if let Some(end) = end {
                match &mut bytes {
                    Cow::Borrowed(bytes) => *bytes = &bytes[..=end],
                    Cow::Owned(bytes) => bytes.truncate(end + 1),
                }
                break;
            }
        }
        // With no end in reach, the input is over or holds a record that `scan` will refuse.
        Ok(bytes)
    }

    /// Hands `visitor` the rows in `bytes`, which are whole records.
    pub(crate) fn scan(&self, bytes: &[u8], visitor: &mut impl Visitor) -> Result<(), Fault> {
        let chunk = Decoded::new(bytes);
        match self {
            Self::Delimited { delimiter, header } => {
                delimited::scan(&chunk, *delimiter, header, visitor)
            }
            Self::JsonLines => jsonl::scan(&chunk, visitor),
        }
    }
}

/// Refuses the input called `name` if `head` starts a kind of data that cannot be read.
pub(crate) fn check_supported(name: &str, head: &[u8]) -> Result<(), Error> {
    let Some((content, remedy)) = unsupported(head) else { return Ok(()) };
    Err(Error::Unsupported { file: name.to_owned(), content, remedy })
}

/// What `head` is and what to do with it, if it is of a kind that cannot be read.
fn unsupported(head: &[u8]) -> Option<(&'static str, &'static str)> {
    const DECOMPRESS: &str = "decompress it first";
    const EXPORT: &str = "export it as CSV or JSON Lines";
    const RECODE: &str = "save it as UTF-8";
    let text = head.trim_ascii_start();
    let is_binary = head.iter().take(64).any(|byte| matches!(byte, 0..=8));
    // A header may open with a bracket too, as in `[id],[name]`.
    let opens_array = |rest: &[u8]| match rest.trim_ascii_start().first() {
        Some(byte) => byte.is_ascii_digit() || b"{[]\"-".contains(byte),
        None => true,
    };
    let is_json_below_comment = ["#", "//", "```"].iter().any(|c| text.starts_with(c.as_bytes()))
        && line_end(text, 0).is_some_and(|end| text[end..].trim_ascii_start().starts_with(b"{\""));
    Some(match head {
        [0x1f, 0x8b, ..] => ("gzip data", DECOMPRESS),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd data", DECOMPRESS),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("xz data", DECOMPRESS),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("bzip2 data", DECOMPRESS),
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a spreadsheet", "unpack it or save it as CSV"),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32 text", RECODE),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", RECODE),
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => ("UTF-16 text", RECODE),
        _ if is_binary && head.starts_with(b"PAR1") => ("a Parquet file", EXPORT),
        _ if is_binary => ("binary data", EXPORT),
        _ if text.starts_with(b"<?xml") || text.starts_with(b"<!") => ("XML or HTML", EXPORT),
        _ if text.starts_with(b"sep=") => ("CSV below a `sep=` line", "remove that line"),
        _ if is_json_below_comment => ("JSON Lines below a comment", "remove that line"),
        _ if text.strip_prefix(b"[").is_some_and(opens_array) => {
            ("a JSON array", "write one object a line, as `jq -c '.[]'` does")
        }
        _ => return None,
    })
}

/// The dialect of delimited text, and the offset at which its header ends.
fn read_header(head: &Decoded<'_>, is_later_piece: bool) -> Result<(Dialect, usize), Fault> {
    let delimiter = choose_delimiter(head.text());
    let mut records = Records::new(head.text(), delimiter);
    let Some(line) = records.next()? else { return Err(Problem::TooLong.at(0)) };
    // Blank lines above count towards the limit, so a header that passes is whole in `head`.
    head.check(0..line.end)?;
    if records.width() > MAX_FIELDS {
        return Err(Problem::TooManyColumns.at(line.start));
    }
    let cells = trimmed(records.tokens());
    let below = match records.next() {
        // The header was judged by the first row of all, and any other might judge differently.
        Ok(Some(_)) if !is_later_piece => trimmed(records.tokens()),
        _ => Vec::new(),
    };
    let header = check_header(&cells, &below).and_then(|()| name_columns(cells));
    let header = header.map_err(|problem| problem.at(line.start))?;
    Ok((Dialect::Delimited { delimiter, header }, line.end))
}

pub(crate) fn trimmed(tokens: &[Token<'_>]) -> Vec<String> {
    let text = |token: &Token<'_>| token.value(&mut String::new()).unwrap_or("").trim().to_owned();
    tokens.iter().map(text).collect()
}

pub(crate) fn choose_delimiter(text: &str) -> u8 {
    let samples = DELIMITERS.map(|delimiter| {
        let mut records = Records::new(text, delimiter);
        let widths = iter::from_fn(|| records.next().ok()?.map(|_| records.width()));
        (delimiter, widths.take(1 + SAMPLE_ROWS).collect::<Vec<_>>())
    });
    let splits_header = samples.iter().filter_map(|(delimiter, widths)| {
        let header = widths.first().filter(|&&width| width > 1)?;
        Some((delimiter, (widths.iter().filter(|&width| width == header).count(), header)))
    });
    // Rows that split below a line that does not are a table below a title. With their own
    // delimiter they are refused; with any other they would pass as one column of text.
    let splits_rows = samples.iter().filter_map(|(delimiter, widths)| {
        let split = widths.iter().filter(|&&width| width > 1).count();
        (2 * split >= widths.len().max(1)).then_some(delimiter)
    });
    let best = splits_header.max_by_key(|&(_, score)| score).map(|(delimiter, _)| delimiter);
    best.into_iter().chain(splits_rows).next().copied().unwrap_or(b',')
}

/// Whether a cell is a number or a time, as few names are.
pub(crate) fn is_value(cell: &str) -> bool {
    Number::parse(cell).is_some() || scalar::time(cell).is_some()
}

/// Refuses a first line that is evidently no header, given the cells of the line below it.
fn check_header(cells: &[String], below: &[String]) -> Result<(), Problem> {
    let is_name = |cell: &String| !cell.is_empty() && !is_value(cell);
    // Tables with a column for each year are common.
    let is_year = |cell: &String| matches!(cell.parse(), Ok(1800..2200));
    let alike =
        |(a, b): (&String, &String)| a.is_empty() || b.is_empty() || is_name(a) == is_name(b);

    let has_one_cell = cells.len() > 1 && cells[1..].iter().all(String::is_empty);
    let is_above_names = below.len() > 1 && below.iter().all(is_name);
    let is_above_gap = below.len() > 1 && below.iter().all(String::is_empty);
    if cells.iter().all(String::is_empty) || has_one_cell && (is_above_names || is_above_gap) {
        return Err(Problem::Title);
    }
    let has_value = cells.iter().any(|cell| is_value(cell) && !is_year(cell));
    if has_value && cells.len() == below.len() && cells.iter().zip(below).all(alike) {
        return Err(Problem::NoHeader);
    }
    Ok(())
}

pub(crate) fn name_columns(mut cells: Vec<String>) -> Result<Vec<String>, Problem> {
    let mut seen = Names::default();
    for (index, name) in cells.iter_mut().enumerate() {
        if name.is_empty() {
            *name = format!("column{}", index + 1);
        }
        names::check_length(name)?;
        if seen.add(name) != index {
            return Err(Problem::RepeatedName(name.clone()));
        }
    }
    Ok(cells)
}
