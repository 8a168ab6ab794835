//! A place in a followed file, told well enough to be found after a rotation and a restart.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::header::Header;
use crate::limits::MAX_RECORD_BYTES;
use crate::table::separator::DELIMITERS;

const MAX_POSITION_BYTES: usize = 199;
/// How much of each end of a file's content stands for all of it.
const TRAIL_BYTES: usize = 4 << 10;

/// The end of a piece of a followed file.
#[derive(Debug)]
pub(super) struct Position {
    /// Counts files, so that positions differ even if a file is rewritten with the same bytes.
    pub(super) generation: u64,
    /// Without its device, whose number can change at a reboot.
    pub(super) inode: u64,
    pub(super) offset: u64,
    /// The line ends before `offset`.
    pub(super) lines: u64,
    /// Of the [`Trail`] at `offset`.
    pub(super) fingerprint: u64,
    /// `None` for JSON Lines.
    pub(super) header: Option<HeaderMark>,
}

/// What a position says of a header, which a file may have got from the one before it.
#[derive(Debug)]
pub(super) struct HeaderMark {
    delimiter: u8,
    pub(super) length: usize,
    fingerprint: u64,
    /// Empty if the position had no room for it.
    pub(super) text: Vec<u8>,
}

impl Position {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('.').peekable();
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        // No file is so long that the counts could overflow.
        let mut count = || number().filter(|&count| count < 1 << 62);
        let (generation, offset, lines) = (count()?, count()?, count()?);
        let (inode, fingerprint) = (number()?, number()?);
        let header = match fields.peek() {
            Some(_) => Some(HeaderMark::parse(&mut fields)?),
            None => None,
        };
        let position = Self { generation, inode, offset, lines, fingerprint, header };
        fields.next().is_none().then_some(position)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { generation, inode, offset, lines, fingerprint, header } = self;
        let mut shown = format!("{generation:x}.{offset:x}.{lines:x}.{inode:x}.{fingerprint:x}");
        if let Some(HeaderMark { delimiter, length, fingerprint, text }) = header {
            shown += &format!(".{delimiter:x}.{length:x}.{fingerprint:x}");
            if shown.len() + 1 + (4 * text.len()).div_ceil(3) <= MAX_POSITION_BYTES {
                shown += &format!(".{}", URL_SAFE_NO_PAD.encode(text));
            }
        }
        f.write_str(&shown)
    }
}

impl HeaderMark {
    pub(super) fn new(Header { delimiter, text }: &Header) -> Self {
        let (length, fingerprint) = (text.len(), fingerprint(&[text]));
        Self { delimiter: *delimiter, length, fingerprint, text: text.clone() }
    }

    fn parse<'a>(fields: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        Some(Self {
            delimiter: number()?
                .try_into()
                .ok()
                .filter(|byte| *byte == b' ' || DELIMITERS.contains(byte))?,
            length: number()?.try_into().ok().filter(|&length| length <= MAX_RECORD_BYTES)?,
            fingerprint: number()?,
            text: URL_SAFE_NO_PAD.decode(fields.next().unwrap_or_default()).ok()?,
        })
    }

    /// The header, if `bytes` start with it.
    pub(super) fn find_in(&self, bytes: &[u8]) -> Option<Header> {
        let text = bytes.get(..self.length).filter(|text| fingerprint(&[text]) == self.fingerprint);
        Some(Header { delimiter: self.delimiter, text: text?.to_vec() })
    }
}

/// The first and last bytes before an offset. If a file has the same, it is taken to have the
/// same content up to there, which its size and inode cannot show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Trail {
    pub(super) offset: u64,
    first: Vec<u8>,
    last: Vec<u8>,
}

impl Trail {
    /// The trail of `file` at `offset`, unless the file is shorter.
    pub(super) fn read(file: &File, offset: u64) -> io::Result<Option<Self>> {
        let length = offset.min(TRAIL_BYTES as u64);
        let (mut first, mut last) = (vec![0; length as usize], vec![0; length as usize]);
        let read = file.read_exact_at(&mut first, 0);
        match read.and_then(|()| file.read_exact_at(&mut last, offset - length)) {
            Ok(()) => Ok(Some(Self { offset, first, last })),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub(super) fn extend(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.first.extend(bytes.iter().take(TRAIL_BYTES - self.first.len()));
        self.last.extend(&bytes[bytes.len().saturating_sub(TRAIL_BYTES)..]);
        self.last.drain(..self.last.len().saturating_sub(TRAIL_BYTES));
    }

    pub(super) fn fingerprint(&self) -> u64 {
        fingerprint(&[&self.first, &self.last])
    }
}

/// A hash that is the same in every version and on every machine, since positions are stored.
fn fingerprint(parts: &[&[u8]]) -> u64 {
    let digest = parts.iter().fold(Sha256::new(), Digest::chain_update).finalize();
    digest.iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}
