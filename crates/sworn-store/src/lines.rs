//! Files of records that are only added to: a line of hex for each, with a checksum.
//!
//! A line is `c5`, the record in hex, and the first 8 bytes of its SHA-256 in hex.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use sha2::{Digest, Sha256};
use sworn_types::codec::{Malformed, Reader};

use crate::error::{Error, Result, at};
use crate::files;

/// Opens a line that has a checksum. Those of format 1 have none, and open with one of the others.
const CHECKED: &str = "c5";
const UNCHECKED: [&[u8]; 2] = [b"01", b"2f"];
const SUM_BYTES: usize = 8;

/// What such a file holds. A last line that a crash cut short is left out.
#[derive(Default)]
pub(crate) struct Lines {
    pub(crate) whole: Vec<Vec<u8>>,
    /// How many of those, from the first, have no checksum.
    pub(crate) unchecked: usize,
    pub(crate) damaged: usize,
}

impl Lines {
    pub(crate) fn require_whole(self, path: &Path) -> Result<Vec<Vec<u8>>> {
        match self.damaged {
            0 => Ok(self.whole),
            _ => Err(Error::damaged(path, "a line fails its checksum")),
        }
    }
}

/// The line end comes first too, so that a line which a crash tore spoils no other.
pub(crate) fn line(record: &[u8]) -> String {
    let sum = hex::encode(&Sha256::digest(record)[..SUM_BYTES]);
    format!("\n{CHECKED}{}{sum}\n", hex::encode(record))
}

fn parse(text: &[u8]) -> Option<Vec<u8>> {
    let mut record = hex::decode(text.strip_prefix(CHECKED.as_bytes())?).ok()?;
    record.truncate(record.len().checked_sub(SUM_BYTES)?);
    (line(&record).trim().as_bytes() == text).then_some(record)
}

/// Whether text with no line end is a line that was cut short, and not one whose end is damaged.
fn is_torn(tail: &[u8]) -> bool {
    tail.split_last().is_none_or(|(_, rest)| parse(rest).is_none())
}

/// Opens a file to add lines to, and creates it if there is none.
pub(crate) fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).mode(0o600).open(path).map_err(at(path))
}

/// Adds records durably. A torn line is cut off first, or it would be taken for damage later.
pub(crate) fn append(path: &Path, records: &[Vec<u8>]) -> Result<()> {
    let mut file = open(path)?;
    let mut write = || {
        file.lock()?;
        let (length, mut last) = (file.metadata()?.len(), [b'\n']);
        if length > 0 {
            file.read_exact_at(&mut last, length - 1)?;
        }
        if last != [b'\n'] {
            let text = std::fs::read(path)?;
            let end = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            if is_torn(&text[end..]) {
                file.set_len(end as u64)?;
            }
        }
        records.iter().try_for_each(|record| file.write_all(line(record).as_bytes()))?;
        file.sync_data()
    };
    write().map_err(at(path))
}

/// Gives a file these records and no others.
pub(crate) fn replace(path: &Path, records: &[Vec<u8>]) -> Result<()> {
    files::replace(path, String::from_iter(records.iter().map(|it| line(it))).as_bytes())
}

/// Whether a copy has as much as its original had before the `last` records, and ends the same.
pub(crate) fn lacks_only(copy: &Path, original: &Path, last: &[Vec<u8>]) -> bool {
    let added: usize = last.iter().map(|record| line(record).len()).sum();
    let ending = |path: &Path, added: usize| {
        let file = File::open(path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(added as u64)?;
        let mut sum = vec![0; end.min(2 * SUM_BYTES as u64) as usize];
        let start = end - sum.len() as u64;
        file.read_exact_at(&mut sum, start).ok().map(|()| (end, sum))
    };
    ending(copy, 0).is_some_and(|own| Some(own) == ending(original, added))
}

pub(crate) fn read(path: &Path) -> Result<Lines> {
    let (text, mut lines) = (std::fs::read(path).map_err(at(path))?, Lines::default());
    let mut texts = text.split(|&byte| byte == b'\n');
    lines.damaged += usize::from(!is_torn(texts.next_back().unwrap_or_default()));
    for text in texts.filter(|text| !text.is_empty()) {
        let is_old = |start: &&[u8]| text.starts_with(start) || start.starts_with(text);
        match parse(text) {
            Some(record) => lines.whole.push(record),
            None if lines.unchecked == lines.whole.len() && UNCHECKED.iter().any(is_old) => {
                lines.whole.extend(hex::decode(text).ok());
                lines.unchecked = lines.whole.len();
            }
            None => lines.damaged += 1,
        }
    }
    Ok(lines)
}

/// The records among `lines`. One from a later release is an error, so that it is never dropped.
pub(crate) fn decodable<T>(
    lines: &[Vec<u8>],
    decode: fn(&mut Reader<'_>) -> Result<T, Malformed>,
) -> Result<Vec<T>> {
    let read = |line: &Vec<u8>| match Reader::whole(line, decode) {
        Err(Malformed::Later(later)) => Some(Err(later.into())),
        record => record.ok().map(Ok),
    };
    lines.iter().filter_map(read).collect()
}
