//! The compression of pages, none of which is undone past the size that a page states.

use std::io::{self, Read};

use super::damaged;
use crate::error::Problem;
use crate::input::BUFFER_BYTES;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Codec {
    #[default]
    None,
    Snappy,
    Gzip,
    Brotli,
    Lz4,
    Zstd,
    Lz4Raw,
}

impl Codec {
    pub(super) fn numbered(number: i64) -> Result<Self, Problem> {
        Ok(match number {
            0 => Self::None,
            1 => Self::Snappy,
            2 => Self::Gzip,
            4 => Self::Brotli,
            5 => Self::Lz4,
            6 => Self::Zstd,
            7 => Self::Lz4Raw,
            _ => return Err(Problem::Codec),
        })
    }

    /// Decompresses into `page`, and says how much of that it filled.
    pub(super) fn decompress(self, packed: &[u8], page: &mut [u8]) -> Result<usize, Problem> {
        match self {
            Self::None => fill(packed, page),
            Self::Snappy => snap::raw::Decoder::new().decompress(packed, page).map_err(damaged),
            Self::Gzip => fill(flate2::bufread::MultiGzDecoder::new(packed), page),
            Self::Brotli => {
                fill(brotli_decompressor::Decompressor::new(packed, BUFFER_BYTES), page)
            }
            // Writers have given this one name to three framings.
            Self::Lz4 => hadoop_lz4(packed, page)
                .or_else(|| fill(lz4_flex::frame::FrameDecoder::new(packed), page).ok())
                .map_or_else(|| Self::Lz4Raw.decompress(packed, page), Ok),
            Self::Zstd => zstd::bulk::decompress_to_buffer(packed, page).map_err(damaged),
            Self::Lz4Raw => lz4_flex::block::decompress_into(packed, page).map_err(damaged),
        }
    }
}

fn fill(mut reader: impl Read, mut page: &mut [u8]) -> Result<usize, Problem> {
    let copied = io::copy(&mut reader, &mut page);
    copied.map(|bytes| bytes as usize).map_err(|_| damaged("a page cannot be decompressed"))
}

/// Each block has its two sizes before it.
fn hadoop_lz4(mut packed: &[u8], page: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    while !packed.is_empty() {
        let mut size =
            || Some(u32::from_be_bytes(packed.split_off(..4)?.try_into().ok()?) as usize);
        let (bytes, stored) = (size()?, size()?);
        let block = page.get_mut(filled..)?.get_mut(..bytes)?;
        let read = lz4_flex::block::decompress_into(packed.split_off(..stored)?, block).ok()?;
        filled += (read == bytes).then_some(bytes)?;
    }
    Some(filled)
}
