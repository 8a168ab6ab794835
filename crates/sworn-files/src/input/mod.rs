//! Bytes that can be read twice, from any thread.

mod budget;
mod contain;
mod messages;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::io::Errno;

pub(crate) use self::budget::Budget;
pub(crate) use self::contain::contain;
use crate::error::{Error, Problem};
use crate::record::{Fault, line_ends};

pub(crate) const BUFFER_BYTES: usize = 64 << 10;

/// A file, bytes in memory, or a pipe spooled to an unlinked temporary file, that can be read
/// twice.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    content: Arc<Content>,
    pub(crate) known: Known,
    /// For a piece of a longer input, what to add to the number by which an error names a row.
    pub(crate) lines_skipped: u64,
    /// For messages, the number by which an error names each line.
    pub(crate) numbers: Arc<[u64]>,
    /// The forms that it was taken out of, outermost first.
    pub(crate) wrappings: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// The name of the archive that it came from, with others that must be like it.
    pub(crate) archive: Option<String>,
    /// If it is Parquet that may be read, how much may come of it.
    pub(crate) parquet: Option<Budget>,
}

#[derive(Debug)]
enum Content {
    File { file: File, bytes: u64 },
    Memory(Vec<u8>),
    Part { whole: Input, range: Range<u64> },
}

/// What is known of an input apart from its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Known {
    Nothing,
    /// It is a spreadsheet's cells, written out as CSV.
    Sheet,
    /// It is a piece of live input that starts with a header, and has this delimiter.
    Header(u8),
    /// It is a piece of live input that has a row on each line.
    Lines,
    /// It is a broker's messages in UTF-8, with a row on each line.
    Messages {
        is_later: bool,
    },
}

/// A place in an input, and the number of its line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    offset: u64,
    lines_above: u64,
}

impl Input {
    /// Opens a file, or spools a pipe. What is appended to the file later is not read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Problem::NotFound.of(&name),
            _ => Error::Io { file: name.clone(), cause },
        };
        let file = File::open(path).map_err(failed)?;
        match file.metadata().map_err(failed)? {
            it if it.is_dir() => Err(Problem::Directory.of(&name)),
            it if it.is_file() => Ok(Self::new(&name, Content::File { file, bytes: it.len() })),
            _ => Self::spool(&name, file),
        }
    }

    /// Bytes that are already in memory, where any copy of them stays too. Errors call the
    /// input `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self::new(name, Content::Memory(bytes))
    }

    /// Copies all of `reader` to a temporary file. Errors call the input `name`.
    pub fn spool(name: &str, reader: impl Read) -> Result<Self, Error> {
        let mut copy = Draft::new(Self::from_bytes(name, Vec::new()), true)?;
        let failed = |cause| Error::Io { file: name.to_owned(), cause };
        read_blocks(reader, failed, |block| copy.push(block))?;
        copy.finish()
    }

    fn new(name: &str, content: Content) -> Self {
        let (name, content, known) = (name.to_owned(), Arc::new(content), Known::Nothing);
        let (lines_skipped, numbers, wrappings, warnings, archive, parquet) = Default::default();
        Self { name, content, known, lines_skipped, numbers, wrappings, warnings, archive, parquet }
    }

    /// Starts a copy that is to be without the form called `wrapping`.
    pub(crate) fn copy(&self, wrapping: &str) -> Result<Draft, Error> {
        let mut like = self.clone();
        like.wrappings.push(wrapping.to_owned());
        Draft::new(like, !matches!(*self.content, Content::Memory(_)))
    }

    /// This input, under another name.
    pub(crate) fn called(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// This input, whose content is from now on that at `range` in `whole`.
    pub(crate) fn within(self, whole: &Self, range: Range<u64>) -> Self {
        Self { content: Arc::new(Content::Part { whole: whole.clone(), range }), ..self }
    }

    /// This input, as Parquet of which as much may come as `budget` allows.
    pub(crate) fn into_parquet(self, budget: &Budget) -> Self {
        Self { parquet: Some(budget.clone()), ..self }
    }

    /// What errors call it.
    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// The input's size.
    pub fn bytes(&self) -> u64 {
        match &*self.content {
            Content::File { bytes, .. } => *bytes,
            Content::Memory(bytes) => bytes.len() as u64,
            Content::Part { range, .. } => range.end - range.start,
        }
    }

    /// Whether this is a piece of a longer input, and not its first.
    pub(crate) fn is_later_piece(&self) -> bool {
        self.lines_skipped > 0 || self.known == Known::Messages { is_later: true }
    }

    /// Whether it is a piece of live input with no header, and so has whichever rows were ready.
    pub(crate) fn is_loose(&self) -> bool {
        matches!(self.known, Known::Lines | Known::Messages { .. })
    }

    /// Whether it is a piece of live input that starts with a header.
    pub(crate) fn is_headed_piece(&self) -> bool {
        matches!(self.known, Known::Header(_))
    }

    /// Whether each row stands alone, so that one says nothing of another's encoding or kind.
    pub(crate) fn is_messages(&self) -> bool {
        matches!(self.known, Known::Messages { .. })
    }

    /// The number by which an error names the row on its line, or its Arrow row, number `own`.
    pub(crate) fn row_number(&self, own: u64) -> u64 {
        let numbered = self.numbers.get(own.saturating_sub(1) as usize).or(self.numbers.last());
        numbered.copied().unwrap_or(own.saturating_add(self.lines_skipped))
    }

    /// The bytes in `range`, or those up to the end of the input.
    pub(crate) fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, Error> {
        let end = range.end.min(self.bytes());
        let start = range.start.min(end);
        let file = match &*self.content {
            Content::Memory(bytes) => return Ok(bytes[start as usize..end as usize].into()),
            Content::Part { whole, range } => {
                return whole.read(range.start + start..range.start + end);
            }
            Content::File { file, .. } => file,
        };
        // Unlike `read_exact_at`, this needs no memory filled with zeros first.
        let length = (end - start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let offset = start + bytes.len() as u64;
            match rustix::io::pread(file, spare_capacity(&mut bytes), offset) {
                Ok(0) => return Err(self.changed()),
                Ok(_) | Err(Errno::INTR) => {}
                Err(cause) => return Err(Error::Io { file: self.name(), cause: cause.into() }),
            }
        }
        bytes.truncate(length);
        Ok(bytes.into())
    }

    /// An unbuffered reader that starts at `offset`.
    pub(crate) fn reader(&self, offset: u64) -> Reader {
        Reader { input: self.clone(), offset }
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Changed { file: self.name() }
    }

    pub(crate) fn unsupported(&self, content: &'static str, remedy: &'static str) -> Error {
        self.bad_file(Problem::Unsupported { content, remedy })
    }

    /// The error for a fault in the rows that begin at `start`.
    pub(crate) fn bad_row(&self, start: u64, fault: Fault) -> Error {
        self.bad_line(start, fault, |line| self.row_number(line))
    }

    /// The error for a fault in the header that begins at `start`.
    pub(crate) fn bad_header(&self, start: u64, fault: Fault) -> Error {
        self.bad_line(start, fault, |line| line)
    }

    /// The error for a fault in Arrow rows, with `before` rows before them.
    pub(crate) fn bad_arrow_row(&self, before: u64, Fault { offset, problem }: Fault) -> Error {
        let row = self.row_number(before + offset as u64 + 1);
        Error::BadArrowRow { file: self.name(), row, problem }
    }

    /// The error for a problem that is in no one row.
    pub(crate) fn bad_file(&self, problem: Problem) -> Error {
        problem.of(&self.name)
    }

    fn bad_line(
        &self,
        start: u64,
        Fault { offset, problem }: Fault,
        number: impl Fn(u64) -> u64,
    ) -> Error {
        match self.advance(&mut Place::default(), start + offset as u64) {
            Ok(line) => Error::BadRow { file: self.name(), line: number(line), problem },
            Err(error) => error,
        }
    }

    /// Moves `place` on to `offset`, and gives the number of its line. Lines are counted only
    /// for a message, so that good inputs pay nothing for it.
    pub(crate) fn advance(&self, place: &mut Place, offset: u64) -> Result<u64, Error> {
        while place.offset < offset {
            let end = offset.min(place.offset + BUFFER_BYTES as u64);
            // The byte before shows whether an LF is the second half of a line end.
            let before = place.offset.min(1);
            let bytes = self.read(place.offset - before..end)?;
            let counted = line_ends(bytes.get(..before as usize).unwrap_or_default());
            *place =
                Place { offset: end, lines_above: place.lines_above + line_ends(&bytes) - counted };
        }
        Ok(place.lines_above + 1)
    }
}

/// Hands `take` all that `reader` gives.
pub(crate) fn read_blocks(
    mut reader: impl Read,
    failed: impl FnOnce(io::Error) -> Error,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(read) => take(&buffer[..read])?,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(failed(cause)),
        }
    }
}

/// The content of an input, as it is being written.
pub(crate) struct Draft {
    /// The input, but for its content.
    like: Input,
    /// With none, the bytes stay in `memory`.
    file: Option<BufWriter<File>>,
    memory: Vec<u8>,
    pub(crate) bytes: u64,
}

impl Draft {
    fn new(like: Input, is_on_disk: bool) -> Result<Self, Error> {
        let file = is_on_disk.then(tempfile::tempfile).transpose();
        let file = file.map_err(|cause| Error::Spool { file: like.name(), cause })?;
        let file = file.map(|file| BufWriter::with_capacity(BUFFER_BYTES, file));
        Ok(Self { like, file, memory: Vec::new(), bytes: 0 })
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.bytes += bytes.len() as u64;
        let written = match &mut self.file {
            Some(file) => file.write_all(bytes),
            None => self.memory.write_all(bytes),
        };
        written.map_err(|cause| Error::Spool { file: self.like.name(), cause })
    }

    pub(crate) fn finish(self) -> Result<Input, Error> {
        let Self { like, file, memory, bytes } = self;
        let content = match file.map(BufWriter::into_inner) {
            Some(Ok(file)) => Content::File { file, bytes },
            Some(Err(error)) => {
                return Err(Error::Spool { file: like.name, cause: error.into_error() });
            }
            None => Content::Memory(memory),
        };
        Ok(Input { content: Arc::new(content), ..like })
    }
}

/// An input, for the libraries that take a file.
pub(crate) struct Reader {
    input: Input,
    offset: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let range = self.offset..self.offset.saturating_add(buffer.len() as u64);
        let bytes = self.input.read(range).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.input.bytes().checked_add_signed(by),
            SeekFrom::Current(by) => self.offset.checked_add_signed(by),
        };
        self.offset = offset.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
