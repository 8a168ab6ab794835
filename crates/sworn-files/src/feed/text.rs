//! Cuts tables, JSON Lines and access logs into pieces.
//!
//! A cut falls before a line end, never after one, so a CRLF is counted once even if its two
//! bytes arrive apart or a restart comes between them.

use std::iter;
use std::ops::Range;

use super::backlog::Backlog;
use super::header::Header;
use super::{Cut, directive};
use crate::access_log::{is_log_line, w3c};
use crate::dialect::{self, BYTE_ORDER_MARK, HEAD_BYTES};
use crate::error::{Error, Problem};
use crate::input::Known;
use crate::limits::MAX_RECORD_BYTES;
use crate::record::{Decoded, line_end, line_ends};
use crate::table::delimited;
use crate::table::separator::Separator;

/// What is known of the text that has been taken from a backlog.
#[derive(Default)]
pub(super) struct Text {
    /// `None` until enough of the file has come to tell.
    form: Option<Form>,
    /// That of the file before this one.
    earlier: Option<Form>,
    /// The line ends taken from this file.
    lines: u64,
}

/// How rows are written.
#[derive(Clone, Debug)]
pub(super) enum Form {
    Delimited(Header),
    /// With no header: JSON Lines or an access log.
    Lines,
    /// A W3C log, with the last line that named its fields.
    Fields(Vec<u8>),
}

impl Form {
    pub(super) fn known(&self) -> Known {
        self.header().map_or(Known::Lines, |header| Known::Header(header.delimiter))
    }

    pub(super) fn header(&self) -> Option<&Header> {
        match self {
            Self::Delimited(header) => Some(header),
            Self::Lines | Self::Fields(_) => None,
        }
    }
}

impl Text {
    /// For the middle of a file, after `lines` line ends.
    pub(super) fn within(form: Form, lines: u64) -> Self {
        Self { form: Some(form), earlier: None, lines }
    }

    /// For the start of a file that takes the place of an `earlier` one.
    pub(super) fn after(earlier: Option<Form>) -> Self {
        Self { form: None, earlier, lines: 0 }
    }

    pub(super) fn start_next_file(&mut self) {
        *self = Self::after(self.form.take().or(self.earlier.take()));
    }

    pub(super) fn form(&self) -> Option<&Form> {
        self.form.as_ref()
    }

    pub(super) fn lines(&self) -> u64 {
        self.lines
    }

    /// Takes the first record, if it is whole, and those after it that end within `most_bytes`.
    pub(super) fn cut(
        &mut self,
        backlog: &mut Backlog,
        most_bytes: usize,
    ) -> Result<Option<Cut>, Error> {
        if self.form.is_none() {
            self.form = self.start(backlog)?;
        }
        if let Some(Form::Fields(fields)) = &mut self.form {
            let records = Splitter { delimiter: None }.records(backlog);
            let comments = records.take_while(|it| is_comment(&backlog.bytes[it.clone()]));
            let end = comments.last().map_or(0, |comment| comment.end);
            if let Some(line) = directive::last_in(&backlog.bytes[..end]) {
                *fields = line.to_vec();
            }
            take(backlog, end, &mut self.lines);
        }
        let Some(form) = &self.form else { return Ok(None) };
        let header = form.header();
        let splitter = Splitter { delimiter: header.map(|header| header.delimiter) };
        take(backlog, splitter.blank_lines(&backlog.bytes), &mut self.lines);

        let mut records = splitter.records(backlog);
        let Some(first) = records.next() else { return self.check_length(backlog).map(|()| None) };
        let (mut bytes, lines_above) = match form {
            Form::Delimited(header) => (header.for_piece(), header.lines()),
            Form::Fields(line) => ([line, &b"\n"[..]].concat(), 1),
            Form::Lines => (Vec::new(), 0),
        };
        // In a file without a header of its own, the first row is a line too low in its piece.
        // It goes alone, so that the others are not.
        let most_bytes = if self.lines < lines_above { 0 } else { most_bytes };
        let has_comments = matches!(form, Form::Fields(_));
        let belongs = |record: &Range<usize>| {
            record.end <= most_bytes
                && !(has_comments && is_comment(&backlog.bytes[record.clone()]))
        };
        let end = records.take_while(belongs).last().unwrap_or(first).end;
        bytes.extend(&backlog.bytes[..end]);
        bytes.push(b'\n');
        let lines_skipped = self.lines.saturating_sub(lines_above);
        take(backlog, end, &mut self.lines);
        Ok(Some(Cut { bytes, lines_skipped, known: form.known() }))
    }

    /// Finds the form of a file and takes what is above its rows, if enough of it has come.
    fn start(&mut self, backlog: &mut Backlog) -> Result<Option<Form>, Error> {
        if self.earlier.is_some() {
            // A writer that does not append leaves a hole where a truncated file's content was.
            backlog.take(backlog.bytes.iter().take_while(|&&byte| byte == 0).count());
        }
        if backlog.bytes.starts_with(BYTE_ORDER_MARK) {
            backlog.take(BYTE_ORDER_MARK.len());
        }
        let head = &backlog.bytes[..backlog.bytes.len().min(HEAD_BYTES)];
        let lines = match backlog.is_complete || head.len() > MAX_RECORD_BYTES {
            true => head,
            false => &head[..memchr::memrchr2(b'\r', b'\n', head).map_or(0, |end| end + 1)],
        };
        let Some(&first_byte) = lines.trim_ascii_start().first() else {
            return self.check_length(backlog).map(|()| None);
        };
        let earlier = match &self.earlier {
            None | Some(Form::Lines) if w3c::is_directive(lines.trim_ascii_start()) => {
                return Ok(Some(Form::Fields(Vec::new())));
            }
            Some(Form::Lines | Form::Fields(_)) => return Ok(self.earlier.clone()),
            Some(Form::Delimited(earlier)) => Some(earlier),
            None => dialect::check_supported(&backlog.name, lines).map(|()| None)?,
        };
        if earlier.is_none() && dialect::opens_array(lines) {
            let (content, remedy) =
                ("a JSON array", "write one object a line, as `jq -c '.[]'` does");
            return Err(Problem::Unsupported { content, remedy }.of(&backlog.name));
        }
        let first_lines = || lines.split(|byte| b"\r\n".contains(byte)).take(64);
        if earlier.is_none() && (first_byte == b'{' || first_lines().any(is_log_line)) {
            return Ok(Some(Form::Lines));
        }

        let first_record = |delimiter| {
            let end = Splitter { delimiter: Some(delimiter) }.records(backlog).next()?.end;
            let text = backlog.bytes[..end].to_vec();
            (end <= MAX_RECORD_BYTES).then_some(Header { delimiter, text })
        };
        let delimiter = Separator::detect(Decoded::new(lines).text(), None).0.byte();
        let Some(first) = first_record(earlier.map_or(delimiter, |it| it.delimiter)) else {
            return self.check_length(backlog).map(|()| None);
        };
        let header = if let Some(earlier) = earlier {
            let mut readings = iter::once(first).chain(first_record(delimiter));
            let Some(header) = readings.find(|header| header.resembles(earlier)) else {
                return Ok(self.earlier.clone());
            };
            if header.names() != earlier.names() {
                backlog
                    .warn("the new file starts with another header, which now names the columns");
            }
            header
        } else {
            // A row has a say in the delimiter, and there can be no piece without one.
            let has_row = Splitter { delimiter: Some(delimiter) }.records(backlog).nth(1).is_some();
            if !has_row && !backlog.is_complete && head.len() < HEAD_BYTES {
                return Ok(None);
            }
            first
        };
        take(backlog, header.text.len(), &mut self.lines);
        Ok(Some(Form::Delimited(header)))
    }

    /// Refuses a backlog that starts with no whole record and is too long to become one.
    fn check_length(&self, backlog: &Backlog) -> Result<(), Error> {
        let Some(record) = backlog.bytes.get(..=MAX_RECORD_BYTES) else { return Ok(()) };
        let problem = match line_end(record.trim_ascii(), 0) {
            Some(_) => Problem::UnclosedQuote,
            None => Problem::TooLong,
        };
        Err(Error::BadRow { file: backlog.name.clone(), line: self.lines + 1, problem })
    }
}

fn is_comment(line: &[u8]) -> bool {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).starts_with(b"#")
}

fn take(backlog: &mut Backlog, length: usize, lines: &mut u64) {
    *lines += line_ends(&backlog.bytes[..length]);
    backlog.take(length);
}

/// Finds the ends of records, as the syntax with this delimiter does, or as lines.
#[derive(Clone, Copy)]
struct Splitter {
    delimiter: Option<u8>,
}

impl Splitter {
    /// The whole records that are not blank, without their line ends, up to one that is too long.
    fn records(self, backlog: &Backlog) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        let all = iter::from_fn(move || {
            let rest = backlog.bytes.get(start..).filter(|rest| !rest.is_empty())?;
            let length = match self.delimiter {
                Some(b' ') | None => line_end(rest, 0),
                Some(delimiter) => delimited::record_end(rest, delimiter, 0),
            };
            let length = length.or(backlog.is_complete.then_some(rest.len()))?;
            let record = start..start + length;
            start = record.end + 1;
            Some(record)
        });
        all.take_while(|record| record.len() <= MAX_RECORD_BYTES)
            .filter(move |record| !self.is_blank(&backlog.bytes[record.clone()]))
    }

    /// The length of the blank lines that start `bytes`, short of a last CR whose LF may be to come.
    fn blank_lines(self, bytes: &[u8]) -> usize {
        let mut start = 0;
        while let Some(end) = line_end(bytes, start)
            && self.is_blank(&bytes[start..end])
        {
            if bytes[end..] == *b"\r" {
                return end;
            }
            start = end + 1;
        }
        start
    }

    fn is_blank(self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte.is_ascii_whitespace() || Some(byte) == self.delimiter)
    }
}
