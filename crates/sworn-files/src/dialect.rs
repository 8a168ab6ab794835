//! How an input of text is written, found from its first and last bytes.

use std::borrow::Cow;
use std::ops::Range;

use crate::access_log::{Log, is_unknown_log};
use crate::error::{Error, Problem};
use crate::framing::{Framing, value_end};
use crate::input::{Input, Known, Place};
use crate::json;
use crate::limits::MAX_RECORD_BYTES;
use crate::reading::{HeaderLines, Reading};
use crate::record::{Decoded, Fault, Visitor, line_end};
use crate::rules::Rules;
use crate::spelling::Custom;
use crate::table::heading::Heading;
use crate::table::separator::Separator;
use crate::table::{Table, delimited, footer};
use crate::unpack::Packing;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How far past a given place the end of a record is first looked for.
const USUAL_RECORD_BYTES: usize = 16 << 10;
/// How much of an input has a say in its dialect.
pub(crate) const HEAD_BYTES: usize = MAX_RECORD_BYTES + USUAL_RECORD_BYTES;

/// How an input is written.
#[derive(Debug)]
pub(crate) enum Dialect {
    Table(Table),
    Json(Framing),
    Log(Framing, Log),
}

/// An input of text, as far as it is understood before its rows are read.
#[derive(Debug)]
pub(crate) struct Text {
    pub(crate) dialect: Dialect,
    /// Where the header is, and where the rows are.
    pub(crate) header: u64,
    pub(crate) rows: Range<u64>,
    /// What was decided that a user may want to check, and what was left out.
    pub(crate) remarks: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Text {
    pub(crate) fn detect(input: &Input, rules: &Rules) -> Result<Self, Error> {
        let head = input.read(0..HEAD_BYTES as u64)?;
        let bytes = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head);
        let (start, text) = ((head.len() - bytes.len()) as u64, Decoded::new(bytes));
        let (first, is_whole) = (bytes.trim_ascii_start(), head.len() as u64 == input.bytes());
        let is_array = opens_array(first);
        let framing = match input.known {
            Known::Lines | Known::Messages { .. } => Some(Framing::Lines),
            Known::Header(_) => None,
            _ if first.is_empty() && is_whole => return Err(input.bad_file(Problem::Empty)),
            Known::Nothing if is_array || first.starts_with(b"{") => Some(Framing::of_json(first)),
            Known::Nothing | Known::Sheet => None,
        };
        if is_array && framing == Some(Framing::Values) {
            let tail =
                input.read(input.bytes().saturating_sub(USUAL_RECORD_BYTES as u64)..u64::MAX)?;
            if tail.trim_ascii_end().last().is_some_and(|last| *last != b']') {
                return Err(input.bad_file(Problem::UnclosedArray));
            }
        } else if framing.is_some()
            && !is_whole
            && value_end(first, 0).is_none()
            && json::wraps_objects(first)
        {
            return Err(input.bad_file(Problem::Wrapped));
        }

        let is_table = rules.reading.delimiter.is_some() && !rules.reading.is_recalled("delimiter");
        let may_be_log = framing.is_some() || input.known == Known::Nothing && !is_table;
        let lines = framing.unwrap_or(Framing::Lines);
        let log = if may_be_log { Log::detect(input, &text, lines, rules)? } else { None };
        let dialect = match (log, framing) {
            (Some(log), _) => Dialect::Log(lines, log),
            (None, Some(framing)) => Dialect::Json(framing),
            (None, None) if may_be_log && is_unknown_log(text.text(), rules) => {
                return Err(input.bad_file(Problem::UnknownLog));
            }
            (None, None) => return Self::of_table(input, rules, bytes, start),
        };
        Ok(Self::new(dialect, start, start..input.bytes()))
    }

    fn new(dialect: Dialect, header: u64, rows: Range<u64>) -> Self {
        Self { dialect, header, rows, remarks: Vec::new(), warnings: Vec::new() }
    }

    /// `head` is the start of the input, from the offset `start` on.
    ///
    /// The layout of earlier files holds, unless this one has the stream's names only without it.
    fn of_table(input: &Input, rules: &Rules, head: &[u8], start: u64) -> Result<Self, Error> {
        let (mut usual, mut own) = (rules.reading.clone(), rules.reading.clone());
        let is_live = input.is_headed_piece();
        own.header.take_if(|_| rules.reading.is_recalled("header"));
        own.delimiter.take_if(|_| rules.reading.is_recalled("delimiter"));
        if is_live {
            usual.header = own.header;
        }
        if rules.existing().len() > 1 && usual.delimiter.is_some_and(|it| !head.contains(&it.0)) {
            usual.delimiter = own.delimiter;
        }
        let read = |reading| Self::laid_out(input, rules, reading, head, start);
        let has_known_names = |text: &Self| matches!(&text.dialect, Dialect::Table(table) if table.header.iter().any(|it| rules.knows(it)));
        match read(&usual) {
            Ok(text) if has_known_names(&text) => Ok(text),
            outcome if !["header", "delimiter"].iter().any(|it| usual.is_recalled(it)) => outcome,
            outcome => read(&own).ok().filter(has_known_names).map_or(outcome, Ok),
        }
    }

    fn laid_out(
        input: &Input,
        rules: &Rules,
        reading: &Reading,
        head: &[u8],
        start: u64,
    ) -> Result<Self, Error> {
        let is_live = input.is_headed_piece();
        // The header was judged by the first rows of all, and any others might judge differently.
        let placed = if input.is_later_piece() { Some(HeaderLines::First) } else { reading.header };
        let line =
            |number| line_start(head, number).ok_or_else(|| input.bad_file(Problem::NoTable));
        let (stated, mut top) = match head {
            [b's', b'e', b'p', b'=', byte, b'\r' | b'\n', ..]
                if byte.is_ascii() && !b"\0\r\n\"".contains(byte) =>
            {
                (Some(*byte), line(2)?)
            }
            _ => (None, 0),
        };
        if let Some(HeaderLines::At { names, .. }) = placed {
            top = line(names)?;
        }
        let delimiter = match (input.known, reading.delimiter) {
            (Known::Sheet, _) => Some(b','),
            (_, Some(given)) => Some(given.0),
            (Known::Header(delimiter), None) => Some(delimiter),
            _ => stated,
        };
        let (separator, title) = Separator::detect(Decoded::new(&head[top..]).text(), delimiter);
        top = head.len().min(top + if placed.is_none() { title } else { 0 });
        let base = start + top as u64;
        let heading = Heading::find(&Decoded::new(&head[top..]), separator, placed, rules);
        let Heading { mut table, header, start: rows } =
            heading.map_err(|it| input.bad_header(base, it))?;
        table.is_sheet = input.known == Known::Sheet;

        let (has_header, header) = (!header.is_empty(), base + header.start as u64);
        let has_title =
            placed.is_none() && !head[..(header - start) as usize].trim_ascii().is_empty();
        if is_live && (has_title || !has_header) {
            return Err(input.bad_header(start, Problem::LiveHeader.at(0)));
        }
        let rows = match placed {
            Some(HeaderLines::At { names, last }) if last > names => {
                let (second, below) = (line(names + 1)?, line(last + 1)?);
                if reading.is_recalled("header")
                    && table.starts_with_row(&head[second..], &head[below..])
                {
                    return Err(input.bad_row(start, Problem::SecondHeader.at(second)));
                }
                start + below as u64
            }
            _ => base + rows as u64,
        };
        let footer = if is_live { Some(0) } else { reading.footer };
        let (end, has_totals) = match footer {
            Some(count) if reading.is_recalled("footer") && !is_live => {
                footer::find_again(input, &table, rows, count)?
            }
            _ => footer::find(input, &table, rows, footer)?,
        };

        let is_named = table.is_named.contains(&true);
        let mut text = Self::new(Dialect::Table(table), header, rows..end);
        if has_title {
            let line = input.advance(&mut Place::default(), header)?;
            text.remarks.push(format!("the table starts on line {line}; --header names another"));
        }
        if !has_header && placed.is_none() {
            let names = if is_named { "the stream's, in order" } else { "named by their places" };
            text.remarks.push(format!(
                "there is no header, so the columns are {names}; --header 1 takes one"
            ));
        }
        if has_totals {
            text.warnings
                .push("its last row holds totals, and was left out; --footer 0 keeps it".into());
        }
        Ok(text)
    }

    /// The whole records of `input` from `start` on that reach past `size` bytes, or the last ones.
    pub(crate) fn records<'a>(
        &self,
        input: &'a Input,
        start: u64,
        size: usize,
    ) -> Result<Cow<'a, [u8]>, Error> {
        let mut bytes = Cow::default();
        for slack in [USUAL_RECORD_BYTES, MAX_RECORD_BYTES + 1] {
            bytes = input.read(start..self.rows.end.min(start + (size + slack) as u64))?;
            if let Some(end) = self.dialect.cut(&bytes, size) {
                match &mut bytes {
                    Cow::Borrowed(bytes) => *bytes = &bytes[..end],
                    Cow::Owned(bytes) => bytes.truncate(end),
                }
                break;
            } else if start + bytes.len() as u64 == self.rows.end {
                break;
            }
        }
        // With no end in reach, the input is over or holds a record that `scan` will refuse.
        Ok(bytes)
    }
}

impl Dialect {
    /// The length of the whole records that start `bytes` and reach past `size`.
    pub(crate) fn cut(&self, bytes: &[u8], size: usize) -> Option<usize> {
        match self {
            Self::Table(Table { separator: Separator::Byte(delimiter), .. }) => {
                delimited::record_end(bytes, *delimiter, size).map(|end| end + 1)
            }
            Self::Table(_) => Framing::Lines.cut(bytes, size),
            Self::Json(framing) | Self::Log(framing, _) => framing.cut(bytes, size),
        }
    }

    /// Hands `visitor` the rows in `bytes`, which are whole records from the offset `start` on.
    pub(crate) fn scan(
        &self,
        bytes: &[u8],
        start: u64,
        rules: &Rules,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        let chunk = Decoded::new(bytes);
        match self {
            Self::Table(table) => table.scan(&chunk, visitor),
            Self::Json(framing) => json::scan(&chunk, *framing, rules, visitor),
            Self::Log(framing, log) => log.scan(&chunk, start, *framing, visitor),
        }
    }

    pub(crate) fn custom(&self, known: Known) -> Custom {
        match self {
            Self::Table(table) if known != Known::Sheet => match table.separator.byte() {
                b',' => Custom::CommaDelimited,
                b';' => Custom::SemicolonDelimited,
                _ => Custom::Unknown,
            },
            _ => Custom::Points,
        }
    }

    pub(crate) fn description(&self, known: Known) -> String {
        match self {
            Self::Table(_) if known == Known::Sheet => "cells".into(),
            Self::Table(table) => format!("text {}", table.separator.description()),
            Self::Json(Framing::Lines) => "JSON Lines".into(),
            Self::Json(Framing::Values) => "JSON objects".into(),
            Self::Log(_, log) => log.description().into(),
        }
    }
}

/// Whether `text` starts a JSON array. A header may open with a bracket too, as in `[id],[name]`.
pub(crate) fn opens_array(text: &[u8]) -> bool {
    let inside = text.trim_ascii_start().strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    inside.is_some_and(|inside| inside.first().is_none_or(|byte| b"{[]\"".contains(byte)))
}

/// The offset at which line `number` starts, counting from 1.
fn line_start(text: &[u8], number: u64) -> Option<usize> {
    (1..number).try_fold(0, |start, _| {
        let end = line_end(text, start)?;
        Some(end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
    })
}

/// Refuses the input called `name` if `head` starts a kind of data that cannot be read as text.
pub(crate) fn check_supported(name: &str, head: &[u8]) -> Result<(), Error> {
    let Some((content, remedy)) = unsupported(head) else { return Ok(()) };
    Err(Problem::Unsupported { content, remedy }.of(name))
}

/// What `head` is and what to do with it, if it is of a kind that cannot be read as text.
fn unsupported(head: &[u8]) -> Option<(&'static str, &'static str)> {
    const WHOLE: &str = "only `sworn ingest` of a whole file reads that";
    const DECOMPRESS: &str = "decompress it first";
    const UNPACK: &str = "unpack it first";
    const EXPORT: &str = "export it as CSV or JSON Lines";
    if let Some(packing) = Packing::detect(head) {
        return Some((packing.description(), WHOLE));
    }
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    // One zero below a header is a bad row, which has a line number.
    let controls = Vec::from_iter((0..head.len().min(64)).filter(|&at| head[at] <= 8));
    let is_binary = match controls[..] {
        [] => false,
        [only] => head[only] != 0 || line_end(head, 0).is_none_or(|end| only < end),
        _ => true,
    };
    let is_json_below_comment = ["#", "//", "```"].iter().any(|c| text.starts_with(c.as_bytes()))
        && line_end(text, 0).is_some_and(|end| {
            text[end..].trim_ascii_start().starts_with(b"{") || opens_array(&text[end..])
        });
    Some(match head {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("xz data", DECOMPRESS),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("bzip2 data", DECOMPRESS),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an old or a locked Office file", "save it as plain xlsx"),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32 text", "save it as UTF-8"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", WHOLE),
        [4, 0x22, 0x4d, 0x18, ..] => ("LZ4 data", DECOMPRESS),
        [0x1f, 0x9d, ..] => ("the output of `compress`", DECOMPRESS),
        [b'L', b'Z', b'I', b'P', 1, ..] => ("lzip data", DECOMPRESS),
        [0xff, 6, 0, 0, b's', b'N', b'a', b'P', ..] => ("Snappy data", DECOMPRESS),
        [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7z archive", UNPACK),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => ("a RAR archive", UNPACK),
        [b'P', b'K', 7, 8, ..] => ("a part of a split zip archive", UNPACK),
        [b'P', b'A', b'R', b'E', ..] if is_binary => ("encrypted Parquet", "save it without a key"),
        [b'%', b'P', b'D', b'F', b'-', ..] => ("a PDF file", EXPORT),
        _ if is_binary => (
            "binary data, or text that is not UTF-8 from line 1 on",
            "export it as CSV or JSON Lines, or name its encoding with --encoding",
        ),
        _ if text.starts_with(b"<?xml") || text.starts_with(b"<!") => ("XML or HTML", EXPORT),
        _ if is_json_below_comment => ("JSON below a comment", "remove that line"),
        _ => return None,
    })
}
