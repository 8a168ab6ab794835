//! Bytes that can be read twice, from any thread.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::{Error, Problem};
use crate::record::{Fault, line_ends};

const BUFFER_BYTES: usize = 64 << 10;

/// A file, bytes in memory, or a pipe spooled to an unlinked temporary file, that can be read
/// twice.
#[derive(Debug)]
pub struct Input {
    name: String,
    content: Content,
    lines_skipped: u64,
}

#[derive(Debug)]
enum Content {
    File { file: File, bytes: u64 },
    Memory(Vec<u8>),
}

impl Input {
    /// Opens a file, or spools a pipe. What is appended to the file later is not read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        match open(path)? {
            (file, Some(bytes)) => Ok(Self::new(&name, Content::File { file, bytes })),
            (pipe, None) => Self::spool(&name, pipe),
        }
    }

    /// Bytes that are already in memory. Errors call the input `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self::new(name, Content::Memory(bytes))
    }

    /// Copies all of `reader` to a temporary file. Errors call the input `name`.
    pub fn spool(name: &str, mut reader: impl Read) -> Result<Self, Error> {
        let failed = |cause| Error::Spool { file: name.to_owned(), cause };
        let (mut file, mut bytes) = (tempfile::tempfile().map_err(failed)?, 0);
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok(Self::new(name, Content::File { file, bytes })),
                Ok(read) => {
                    file.write_all(&buffer[..read]).map_err(failed)?;
                    bytes += read as u64;
                }
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::Io { file: name.to_owned(), cause }),
            }
        }
    }

    fn new(name: &str, content: Content) -> Self {
        Self { name: name.to_owned(), content, lines_skipped: 0 }
    }

    /// Adds `lines` to the number by which an error names a row, for a piece that was cut from a
    /// longer input. A header keeps its own number.
    #[must_use]
    pub fn skipping_lines(self, lines: u64) -> Self {
        Self { lines_skipped: self.lines_skipped.saturating_add(lines), ..self }
    }

    /// The input's size.
    pub fn bytes(&self) -> u64 {
        match &self.content {
            Content::File { bytes, .. } => *bytes,
            Content::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Whether this is a piece of a longer input, and not its first.
    pub(crate) fn is_later_piece(&self) -> bool {
        self.lines_skipped > 0
    }

    pub(crate) fn name(&self) -> String {
        self.name.clone()
    }

    /// The bytes in `range`, or those up to the end of the input.
    pub(crate) fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, Error> {
        let end = range.end.min(self.bytes());
        let start = range.start.min(end);
        let file = match &self.content {
            Content::Memory(bytes) => return Ok(bytes[start as usize..end as usize].into()),
            Content::File { file, .. } => file,
        };
        let mut bytes = vec![0; (end - start) as usize];
        match file.read_exact_at(&mut bytes, start) {
            Ok(()) => Ok(bytes.into()),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(self.changed()),
            Err(cause) => Err(Error::Io { file: self.name(), cause }),
        }
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Changed { file: self.name() }
    }

    /// The error for a fault in the rows that begin at `start`.
    pub(crate) fn bad_row(&self, start: u64, fault: Fault) -> Error {
        self.bad_line(start, fault, self.lines_skipped)
    }

    /// The error for a fault in the header that begins at `start`.
    pub(crate) fn bad_header(&self, start: u64, fault: Fault) -> Error {
        self.bad_line(start, fault, 0)
    }

    /// The error for a fault in Arrow rows, with `before` rows before them.
    pub(crate) fn bad_arrow_row(&self, before: u64, Fault { offset, problem }: Fault) -> Error {
        let row = (before + offset as u64 + 1).saturating_add(self.lines_skipped);
        Error::BadArrowRow { file: self.name(), row, problem }
    }

    /// The error for a problem of Arrow data that is in no one row.
    pub(crate) fn bad_arrow(&self, problem: Problem) -> Error {
        Error::BadArrow { file: self.name(), problem }
    }

    fn bad_line(&self, start: u64, Fault { offset, problem }: Fault, skipped: u64) -> Error {
        match self.line_at(start + offset as u64) {
            Ok(line) => {
                Error::BadRow { file: self.name(), line: line.saturating_add(skipped), problem }
            }
            Err(error) => error,
        }
    }

    /// Lines are counted only for an error, so that good inputs pay nothing for it.
    fn line_at(&self, offset: u64) -> Result<u64, Error> {
        let (mut line, mut last) = (1, None);
        for start in (0..offset).step_by(BUFFER_BYTES) {
            let bytes = self.read(start..offset.min(start + BUFFER_BYTES as u64))?;
            let splits_line_end = last == Some(b'\r') && bytes.starts_with(b"\n");
            line += line_ends(&bytes) - u64::from(splits_line_end);
            last = bytes.last().copied();
        }
        Ok(line)
    }
}

/// Opens `path`, and gives its size unless it is a pipe or a device.
pub(crate) fn open(path: &Path) -> Result<(File, Option<u64>), Error> {
    let name = || path.display().to_string();
    let failed = |cause: io::Error| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotFound { file: name() },
        _ => Error::Io { file: name(), cause },
    };
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_dir() {
        return Err(Error::Directory { file: name() });
    }
    Ok((file, metadata.is_file().then_some(metadata.len())))
}
