//! The pages of a column chunk.

use std::ops::Range;

use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::codec::Codec;
use super::footer::ColumnChunk;
use super::thrift::{FALSE, I32, I64, STRUCT, Thrift, malformed};
use super::{damaged, read};
use crate::error::Problem;
use crate::input::Input;

/// A header can hold a page's least and greatest values.
const HEADER_BYTES: [u64; 7] = [1 << 8, 1 << 10, 1 << 13, 1 << 16, 1 << 19, 1 << 21, 1 << 23];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    /// An index page, or one of a later version of the format.
    #[default]
    Other,
    Dictionary,
    Data,
    DataV2,
}

/// What stands before a page.
#[derive(Default)]
pub(super) struct Header {
    pub(super) kind: Kind,
    /// The size of the page, decompressed.
    pub(super) bytes: u32,
    /// The size of the header and the page in the file.
    pub(super) stored_bytes: u64,
    /// Nulls count too.
    pub(super) values: u32,
    encoding: u32,
    /// For repetition and for definition levels: their encodings, or in version 2 their sizes.
    levels: [u32; 2],
    nulls: u32,
    rows: u32,
    checksum: Option<u32>,
    codec: Codec,
    body: Range<u64>,
}

/// The headers in a chunk, up to the first that is damaged.
pub(super) fn headers(
    input: Input,
    ColumnChunk { codec, mut pages, .. }: ColumnChunk,
) -> impl Iterator<Item = Result<Header, Problem>> {
    std::iter::from_fn(move || {
        let header = (!pages.is_empty()).then(|| Header::at(&input, pages.start, codec))?;
        pages.start = header.as_ref().map_or(pages.end, |header| header.body.end);
        Some(header)
    })
}

impl Header {
    fn at(input: &Input, start: u64, codec: Codec) -> Result<Self, Problem> {
        for most in HEADER_BYTES {
            let bytes = read(input, start..start.saturating_add(most))?;
            let mut thrift = Thrift(&bytes);
            if let Ok(mut header) = Self::read(&mut thrift, codec) {
                let body = start + thrift.since(Thrift(&bytes)).len() as u64;
                header.body = body..body + header.stored_bytes;
                header.stored_bytes += body - start;
                return match header.body.end <= input.bytes() {
                    true => Ok(header),
                    false => Err(damaged("a page is cut short")),
                };
            }
        }
        Err(malformed())
    }

    fn read(thrift: &mut Thrift<'_>, codec: Codec) -> Result<Self, Problem> {
        let mut page = Self { codec, ..Self::default() };
        thrift.fields(|it, outer, ty| match (outer, ty) {
            (2, I32 | I64) => it.size().map(|bytes| page.bytes = bytes),
            (3, I32 | I64) => it.size::<u32>().map(|bytes| page.stored_bytes = bytes.into()),
            (4, I32 | I64) => it.signed().map(|checksum| page.checksum = Some(checksum as u32)),
            (1, I32 | I64) => it.signed().map(|kind| {
                page.kind = match kind {
                    0 => Kind::Data,
                    2 => Kind::Dictionary,
                    3 => Kind::DataV2,
                    _ => Kind::Other,
                }
            }),
            (5 | 7 | 8, STRUCT) => it.fields(|it, inner, ty| {
                let field = match (outer, inner, ty) {
                    (_, 1, I32) => &mut page.values,
                    (5 | 7, 2, I32) | (8, 4, I32) => &mut page.encoding,
                    (5, 4, I32) | (8, 6, I32) => &mut page.levels[0],
                    (5, 3, I32) | (8, 5, I32) => &mut page.levels[1],
                    (8, 2, I32) => &mut page.nulls,
                    (8, 3, I32) => &mut page.rows,
                    (8, 7, FALSE) => {
                        page.codec = Codec::None;
                        return Ok(());
                    }
                    _ => return it.skip(ty),
                };
                it.size().map(|read| *field = read)
            }),
            _ => it.skip(ty),
        })?;
        Ok(page)
    }

    /// Whether a reader needs the page. The crate takes one without values for the end.
    pub(super) fn has_content(&self) -> bool {
        self.kind == Kind::Dictionary || self.kind != Kind::Other && self.values > 0
    }

    pub(super) fn encoding(&self) -> Result<Encoding, Problem> {
        encoding(self.encoding)
    }

    /// The page, decompressed.
    pub(super) fn load(&self, input: &Input) -> Result<Page, Problem> {
        let stored = read(input, self.body.clone())?;
        if self.checksum.is_some_and(|checksum| checksum != crc(&stored)) {
            return Err(damaged("a page does not match its checksum"));
        }
        let [repetition, definition] = self.levels;
        let plain = match self.kind {
            Kind::DataV2 => repetition as usize + definition as usize,
            _ => 0,
        };
        let mut buf = vec![0; self.bytes as usize];
        let (Some((levels, packed)), Some((start, rest))) =
            (stored.split_at_checked(plain), buf.split_at_mut_checked(plain))
        else {
            return Err(malformed());
        };
        start.copy_from_slice(levels);
        if !rest.is_empty() && self.codec.decompress(packed, rest)? != rest.len() {
            return Err(damaged("a page is not of the size that it states"));
        }
        let (buf, num_values, statistics) = (buf.into(), self.values, None);
        Ok(match self.kind {
            Kind::Data => Page::DataPage {
                buf,
                num_values,
                encoding: self.encoding()?,
                rep_level_encoding: encoding(repetition)?,
                def_level_encoding: encoding(definition)?,
                statistics,
            },
            Kind::DataV2 => Page::DataPageV2 {
                buf,
                num_values,
                encoding: self.encoding()?,
                num_nulls: self.nulls,
                num_rows: self.rows,
                rep_levels_byte_len: repetition,
                def_levels_byte_len: definition,
                is_compressed: false,
                statistics,
            },
            Kind::Dictionary | Kind::Other => Page::DictionaryPage {
                buf,
                num_values,
                encoding: self.encoding()?,
                is_sorted: false,
            },
        })
    }
}

fn encoding(number: u32) -> Result<Encoding, Problem> {
    let known = Encoding::VARIANTS.iter().find(|encoding| **encoding as u32 == number);
    known.copied().ok_or_else(|| damaged("a page has an unknown encoding"))
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
