//! Bytes that can be read twice, from any thread.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::Error;
use crate::record::Fault;

const BUFFER_BYTES: usize = 64 << 10;

/// A file, or standard input spooled to an unlinked temporary file, that can be read twice.
#[derive(Debug)]
pub struct Input {
    name: String,
    file: File,
    bytes: u64,
}

impl Input {
    /// Opens a file, or spools a pipe. What is appended to the file later is not read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                Error::NotFound { file: name.clone() }
            }
            _ => Error::Io { file: name.clone(), cause },
        };
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if metadata.is_dir() {
            Err(Error::Directory { file: name })
        } else if metadata.is_file() {
            Ok(Self { name, file, bytes: metadata.len() })
        } else {
            Self::spool(&name, file)
        }
    }

    /// Copies all of `reader` to a temporary file. Errors call the input `name`.
    pub fn spool(name: &str, mut reader: impl Read) -> Result<Self, Error> {
        let failed = |cause| Error::Spool { file: name.to_owned(), cause };
        let file = tempfile::tempfile().map_err(failed)?;
        let mut input = Self { name: name.to_owned(), file, bytes: 0 };
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok(input),
                Ok(read) => {
                    input.file.write_all(&buffer[..read]).map_err(failed)?;
                    input.bytes += read as u64;
                }
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::Io { file: input.name, cause }),
            }
        }
    }

    /// The input's size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn name(&self) -> String {
        self.name.clone()
    }

    /// The bytes in `range`, or those up to the end of the input.
    pub(crate) fn read(&self, range: Range<u64>) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; range.end.min(self.bytes).saturating_sub(range.start) as usize];
        match self.file.read_exact_at(&mut bytes, range.start) {
            Ok(()) => Ok(bytes),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(self.changed()),
            Err(cause) => Err(Error::Io { file: self.name(), cause }),
        }
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Changed { file: self.name() }
    }

    /// The error for a fault in the bytes that begin at `start`.
    pub(crate) fn bad_row(&self, start: u64, Fault { offset, problem }: Fault) -> Error {
        match self.line_at(start + offset as u64) {
            Ok(line) => Error::BadRow { file: self.name(), line, problem },
            Err(error) => error,
        }
    }

    /// Lines are counted only for an error, so that good inputs pay nothing for it.
    fn line_at(&self, offset: u64) -> Result<u64, Error> {
        let (mut line, mut last) = (1, None);
        for start in (0..offset).step_by(BUFFER_BYTES) {
            let bytes = self.read(start..offset.min(start + BUFFER_BYTES as u64))?;
            for at in memchr::memchr2_iter(b'\r', b'\n', &bytes) {
                let before = bytes[..at].last().copied().or(last);
                line += u64::from(bytes[at] == b'\r' || before != Some(b'\r'));
            }
            last = bytes.last().copied();
        }
        Ok(line)
    }
}
