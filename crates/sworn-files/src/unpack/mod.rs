//! Compressed files, archives and workbooks, taken apart into the inputs that a survey reads.

mod archive;

mod merged;

mod parts;
mod sheet;
mod workbook;

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};

use crate::error::{Error, Problem};
use crate::input::{BUFFER_BYTES, Budget, Input, contain, read_blocks};
use crate::reading::Reading;

/// Enough for the magic of a tar archive.
const HEAD_BYTES: u64 = 512;

/// A form that has to be unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
    Zip,
    Tar,
    Parquet,
}

impl Packing {
    pub(crate) fn detect(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second is a frame to skip, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            // The second has no members.
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            // A header could start with the magic, but not go on with a Thrift field.
            [b'P', b'A', b'R', b'1', 0x15 | 0x16 | 0x19, ..] => Self::Parquet,
            _ if head.get(257..262) == Some(b"ustar") && head[..257].contains(&0) => Self::Tar,
            _ => return None,
        })
    }

    fn of(input: &Input) -> Result<Option<Self>, Error> {
        input.read(0..HEAD_BYTES).map(|head| Self::detect(&head))
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Gzip => "gzip data",
            Self::Zstd => "zstd data",
            Self::Zip => "a zip archive or a spreadsheet",
            Self::Tar => "a tar archive",
            Self::Parquet => "a Parquet file",
        }
    }
}

impl Input {
    /// What a gzip or zstd file holds, each member of an archive, each chosen sheet of a
    /// workbook, or else the input as it is.
    ///
    /// A survey does not do this of itself, and reads no Parquet that has not come this way, so
    /// that a server never runs these parsers.
    pub fn unpack(self, reading: &Reading) -> Result<Vec<Self>, Error> {
        Unpacker { reading, budget: &Budget::new(self.bytes()), depth: 0 }.unpack(self)
    }
}

/// What holds for all that is inside one file.
#[derive(Clone, Copy)]
struct Unpacker<'a> {
    reading: &'a Reading,
    budget: &'a Budget,
    /// How many archives are around the input in hand.
    depth: usize,
}

impl Unpacker<'_> {
    fn unpack(self, mut input: Input) -> Result<Vec<Input>, Error> {
        if let Some(packing @ (Packing::Gzip | Packing::Zstd)) = Packing::of(&input)? {
            input = decompress(&input, packing, self.budget)?;
        }
        let bad = |problem| input.bad_file(problem);
        match Packing::of(&input)? {
            None => Ok(vec![input]),
            Some(Packing::Gzip | Packing::Zstd) => {
                Err(input.unsupported("compressed twice", "decompress it once"))
            }
            Some(Packing::Parquet) => Ok(vec![input.into_parquet(self.budget)]),
            Some(Packing::Tar) => contain("tar", || archive::untar(&input, self)).map_err(bad)?,
            Some(Packing::Zip) => {
                let zip = contain("zip", || archive::open_zip(&input)).map_err(bad)??;
                let has = |name| zip.index_for_name(name).is_some();
                if has("xl/workbook.bin") || has("mimetype") && has("content.xml") {
                    Err(input.unsupported("an xlsb or OpenDocument file", "save it as xlsx"))
                } else if has("word/document.xml") || has("ppt/presentation.xml") {
                    Err(input.unsupported(
                        "an Office document, and no workbook",
                        "save its table as xlsx",
                    ))
                } else if has("[Content_Types].xml") {
                    contain("xlsx", || workbook::unpack(&input, zip, self)).map_err(bad)?
                } else {
                    contain("zip", || archive::unzip(&input, zip, self)).map_err(bad)?
                }
            }
        }
    }
}

/// A second limit grows with what has been read, so that a bomb is refused near its start.
fn decompress(input: &Input, packing: Packing, budget: &Budget) -> Result<Input, Error> {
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
        match copy.bytes <= Budget::limit(read.get()) {
            true => budget.check(copy.bytes),
            false => Err(Problem::Inflates),
        }
        .map_err(|problem| input.bad_file(problem))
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
