//! A proof as it is sent and saved: the question and the heads, then the frames of the bodies.

use std::io::{self, Read};

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;

use crate::error::VerifyError;
use crate::head::Head;
use crate::rejection::Rejection;

const MAGIC: &[u8] = b"sworn proof\n";
/// The most bytes that a reader holds before it can check them: a frame, or all before the first.
pub const MAX_PROOF_BYTES: usize = 1 << 30;
/// The most branches above any leaf of a tree of rows.
pub const MAX_DEPTH: usize = 96;
/// The most streams in a list of them.
pub(crate) const MAX_PARTS: usize = 1 << 16;

/// The byte that opens a frame, or a node in rows.
pub mod marks {
    /// The node stays closed. In rows, its hash and summary follow.
    pub const CLOSED: u8 = 0;
    /// A node of a tree: its two halves.
    pub const BRANCH: u8 = 1;
    /// A node of a tree: its pages, or its rows.
    pub const LEAF: u8 = 2;
    /// In rows, a spine node that has none.
    pub const ABSENT: u8 = 3;
    /// A spine node: the hash of its covers if it has any, then its block or its halves.
    pub const OPEN: u8 = 4;
    /// A spine node: the hashes of its body and its other covers, then one cover.
    pub const COVER: u8 = 5;
    /// The same, but the cover only shows which rows can match, and the node then comes again.
    pub const LOCATE: u8 = 6;
    /// The spine's root: the columns that the frames after this are about.
    pub const COLUMNS: u8 = 7;
    /// A spine node and all that is opened under it, in rows.
    pub const ROWS: u8 = 8;
}

/// All that comes before a proof's frames. Nothing in it is checked.
#[derive(Clone, Debug)]
pub struct Preamble {
    /// The question that it claims to answer.
    pub sql: String,
    /// An encoded [`Head`] for each partition, each time that the question names a stream.
    pub heads: Vec<Vec<u8>>,
    /// In format 1 each body follows its head. These are they, as frames.
    pub(crate) frames: Vec<u8>,
}

/// A whole proof, taken apart.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The question that it claims to answer.
    pub sql: String,
    /// One for each head.
    pub parts: Vec<Part>,
}

/// One log's share of a proof.
#[derive(Clone, Debug)]
pub struct Part {
    /// An encoded [`Head`].
    pub head: Vec<u8>,
    /// Its frames, each after its length. There are none if the question needs no rows.
    pub body: Vec<u8>,
}

/// Writes all that comes before a proof's frames.
pub fn begin(sql: &str, heads: &[impl AsRef<[u8]>], w: &mut Writer) {
    w.raw(MAGIC);
    w.version(Record::PROOF);
    w.text(sql);
    w.list(heads, |head, w| w.bytes(head.as_ref()));
}

/// Writes a frame of the part with this number.
pub fn put_frame(part: usize, frame: &[u8], w: &mut Writer) {
    w.size(part);
    w.bytes(frame);
}

/// The next frame and the number of its part, unless the proof has ended.
pub(crate) fn next_frame(input: &mut dyn Read) -> Result<Option<(usize, Vec<u8>)>, VerifyError> {
    let mut first = Vec::new();
    if input.take(1).read_to_end(&mut first).map_err(broken)? == 0 {
        return Ok(None);
    }
    let (part, mut room) = (number(&mut first.as_slice().chain(&mut *input))?, MAX_PROOF_BYTES);
    Ok(Some((part, bytes(input, &mut room)?)))
}

fn number(input: &mut dyn Read) -> Result<usize, VerifyError> {
    let mut bytes = [0; 5];
    for end in 1..=bytes.len() {
        input.read_exact(&mut bytes[end - 1..end]).map_err(broken)?;
        if bytes[end - 1] < 0x80 {
            return Ok(Reader::whole(&bytes[..end], Reader::uint)?);
        }
    }
    Err(Malformed::Invalid("number").into())
}

/// Bytes that follow their length, which takes from `room`. Memory is taken only as they come.
fn bytes(input: &mut dyn Read, room: &mut usize) -> Result<Vec<u8>, VerifyError> {
    let length = number(input)?;
    *room = room.checked_sub(length).ok_or(Rejection::TooLarge)?;
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let (start, more) = (bytes.len(), (length - bytes.len()).min(bytes.len().max(64 << 10)));
        bytes.reserve_exact(more);
        bytes.resize(start + more, 0);
        input.read_exact(&mut bytes[start..]).map_err(broken)?;
    }
    Ok(bytes)
}

fn broken(error: io::Error) -> VerifyError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Malformed::Truncated.into(),
        _ => VerifyError::Interrupted(error.to_string()),
    }
}

impl Preamble {
    /// Reads it, and no further.
    pub fn read(input: &mut dyn Read) -> Result<Self, VerifyError> {
        let (mut opening, room) = (Vec::new(), &mut { MAX_PROOF_BYTES });
        input.take(MAGIC.len() as u64 + 1).read_to_end(&mut opening).map_err(broken)?;
        let format = Reader::new(opening.strip_prefix(MAGIC).ok_or(Rejection::NotAProof)?)
            .version(Record::PROOF)?;
        let sql = String::from_utf8(bytes(input, room)?).or(Err(Malformed::Invalid("text")))?;

        let (mut heads, mut frames) = (Vec::new(), Writer::default());
        for part in 0..Some(number(input)?)
            .filter(|count| *count <= MAX_PARTS)
            .ok_or(Malformed::Invalid("count"))?
        {
            heads.push(bytes(input, room)?);
            let body = if format == 1 { bytes(input, room)? } else { Vec::new() };
            if !body.is_empty() {
                put_frame(part, &[&[marks::ROWS], &body[..]].concat(), &mut frames);
            }
        }
        if format == 1 && next_frame(input) != Ok(None) {
            return Err(Malformed::Trailing.into());
        }
        Ok(Self { sql, heads, frames: frames.0 })
    }

    /// Decodes each head.
    pub fn decoded_heads(&self) -> impl Iterator<Item = Result<Head, Rejection>> {
        self.heads.iter().map(|head| Ok(Reader::whole(head, Head::decode)?))
    }
}

impl Proof {
    /// Sorts the frames by part.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, VerifyError> {
        let Preamble { sql, heads, frames } = Preamble::read(&mut bytes)?;
        let mut bodies = vec![Writer::default(); heads.len()];
        let input = &mut frames.as_slice().chain(bytes);
        while let Some((part, frame)) = next_frame(input)? {
            bodies.get_mut(part).ok_or(Malformed::Trailing)?.bytes(&frame);
        }
        let parts = heads.into_iter().zip(bodies).map(|(head, body)| Part { head, body: body.0 });
        Ok(Self { sql, parts: parts.collect() })
    }

    /// The bytes of the proof, with one part's frames after another's.
    pub fn to_bytes(&self) -> Vec<u8> {
        Writer::collect(|w| {
            begin(&self.sql, &Vec::from_iter(self.parts.iter().map(|part| &part.head)), w);
            for (number, part) in self.parts.iter().enumerate() {
                part.frames().for_each(|frame| put_frame(number, frame, w));
            }
        })
    }
}

impl Part {
    /// Decodes the head.
    pub fn head(&self) -> Result<Head, Rejection> {
        Ok(Reader::whole(&self.head, Head::decode)?)
    }

    /// Its frames, in order.
    pub fn frames(&self) -> impl Iterator<Item = &[u8]> {
        let mut r = Reader::new(&self.body);
        std::iter::from_fn(move || r.bytes().ok())
    }

    /// The same head, with other frames.
    pub fn with_frames(&self, frames: &[impl AsRef<[u8]>]) -> Self {
        let body = Writer::collect(|w| frames.iter().for_each(|frame| w.bytes(frame.as_ref())));
        Self { head: self.head.clone(), body }
    }
}
