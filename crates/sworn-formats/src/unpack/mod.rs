//! Compressed files, spreadsheets and Parquet, copied into the text or Arrow that a survey reads.

mod footer;
mod parquet;
mod sheet;

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::{Error, Problem};
use crate::input::{BUFFER_BYTES, Input, read_blocks};

/// An unpacked copy may take this much, plus [`MAX_RATIO`] times the bytes that it came from.
pub(crate) const FREE_BYTES: u64 = if cfg!(test) { 1 << 20 } else { 256 << 20 };
pub(crate) const MAX_RATIO: u64 = 200;

/// A form that has to be unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
    Zip,
    Parquet,
}

impl Packing {
    pub(crate) fn detect(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second is a frame to skip, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            // A header could start with the magic, but not go on with a Thrift field.
            [b'P', b'A', b'R', b'1', 0x15 | 0x16 | 0x19, ..] => Self::Parquet,
            _ => return None,
        })
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Gzip => "gzip data",
            Self::Zstd => "zstd data",
            Self::Zip => "a zip archive or a spreadsheet",
            Self::Parquet => "a Parquet file",
        }
    }
}

impl Input {
    /// What a gzip, zstd, xlsx or Parquet file holds, and any other input as it is.
    ///
    /// A survey does not do this of itself, so that a server never runs these parsers.
    pub fn unpack(mut self) -> Result<Self, Error> {
        let packing = |input: &Self| input.read(0..8).map(|head| Packing::detect(&head));
        let packed_bytes = self.bytes();
        if let Some(packing @ (Packing::Gzip | Packing::Zstd)) = packing(&self)? {
            self = decompress(&self, packing)?;
        }
        let limit = Limit { input: &self, packed_bytes };
        match packing(&self)? {
            Some(Packing::Zip) => contain(&self, "xlsx", || sheet::unpack(&self, limit)),
            Some(Packing::Parquet) => contain(&self, "Parquet", || parquet::unpack(&self, limit)),
            Some(_) => {
                let (content, remedy) = ("compressed twice", "decompress it once");
                Err(Error::Unsupported { file: self.name(), content, remedy })
            }
            None => Ok(self),
        }
    }
}

/// How much may come of some packed bytes.
#[derive(Clone, Copy)]
struct Limit<'a> {
    input: &'a Input,
    packed_bytes: u64,
}

impl Limit<'_> {
    fn check(self, unpacked_bytes: u64) -> Result<(), Error> {
        match unpacked_bytes
            <= FREE_BYTES.saturating_add(self.packed_bytes.saturating_mul(MAX_RATIO))
        {
            true => Ok(()),
            false => Err(self.input.bad_file(Problem::Inflates)),
        }
    }
}

/// The limit grows with what has been read, so that a bomb is refused near its start.
fn decompress(input: &Input, packing: Packing) -> Result<Input, Error> {
    let read = Cell::new(0);
    let packed = BufReader::with_capacity(BUFFER_BYTES, Counted(input.reader(0), &read));
    let name = if packing == Packing::Gzip { "gzip" } else { "zstd" };
    let failed = |cause| damaged(input, name, cause);
    let decoder: Box<dyn Read> = match packing {
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        _ => Box::new(zstd::Decoder::with_buffer(packed).map_err(failed)?),
    };
    let mut copy = input.copy(name)?;
    read_blocks(decoder, failed, |block| {
        copy.push(block)?;
        Limit { input, packed_bytes: read.get() }.check(copy.bytes)
    })?;
    copy.finish()
}

/// A reader, and how much it has given.
struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.set(self.1.get() + read as u64))
    }
}

fn damaged(input: &Input, format: &'static str, cause: impl Display) -> Error {
    input.bad_file(Problem::Unreadable { format, cause: cause.to_string() })
}

/// Runs another crate's parser, which a damaged file can make panic, and makes that an error.
fn contain(
    input: &Input,
    format: &'static str,
    parse: impl FnOnce() -> Result<Input, Error>,
) -> Result<Input, Error> {
    thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINED.get() {
                usual(panic);
            }
        }));
    });
    IS_CONTAINED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_CONTAINED.set(false);
    outcome.unwrap_or_else(|_| Err(damaged(input, format, "its parts contradict each other")))
}
