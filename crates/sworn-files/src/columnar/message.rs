//! The framing of Arrow messages: a marker, a length, metadata and a body.

use std::borrow::Cow;

use arrow_ipc::{Footer, Message, MetadataVersion};
use flatbuffers::VerifierOptions;

use crate::error::{Error, Problem};
use crate::input::Input;

/// The marker and the length of the metadata.
pub(crate) const PREFIX_BYTES: usize = 8;
const MARKER: &[u8] = &[0xff; 4];
const FILE_MAGIC: &[u8] = b"ARROW1";

pub(crate) const CUT_SHORT: Problem = Problem::Damaged("it is cut short");
pub(crate) const NO_SCHEMA: Problem = Problem::Damaged("it does not start with a schema");
pub(crate) const STRAY_MESSAGE: Problem =
    Problem::Damaged("a message is neither a batch nor a dictionary");
pub(super) const BAD_METADATA: Problem = Problem::Damaged("its metadata is malformed");

/// The two formats of Arrow IPC.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Framing {
    Stream,
    File,
}

impl Framing {
    /// The format that starts with `head`. Text starts neither way.
    pub(crate) fn detect(head: &[u8]) -> Option<Self> {
        match head.strip_prefix(FILE_MAGIC) {
            Some([0, 0, ..]) => Some(Self::File),
            _ => head.starts_with(MARKER).then_some(Self::Stream),
        }
    }
}

/// A whole message of an input.
pub(super) struct Stored<'a> {
    pub(super) metadata: Cow<'a, [u8]>,
    pub(super) body: Cow<'a, [u8]>,
}

impl<'a> Stored<'a> {
    /// The message at `offset`, unless the end of the stream is marked there.
    pub(super) fn read(input: &'a Input, mut offset: u64) -> Result<Option<Self>, Error> {
        let bad = |problem| input.bad_file(problem);
        let mut take = |length: u64| {
            let start = offset;
            let end = start.checked_add(length).filter(|&end| end <= input.bytes());
            offset = end.ok_or_else(|| bad(CUT_SHORT))?;
            input.read(start..offset)
        };
        let length = metadata_bytes(&take(PREFIX_BYTES as u64)?).map_err(bad)?;
        if length == 0 {
            return Ok(None);
        }
        let metadata = take(length as u64)?;
        let body = take(parse(&metadata).and_then(|it| size(it.bodyLength())).map_err(bad)?)?;
        Ok(Some(Self { metadata, body }))
    }

    pub(super) fn bytes(&self) -> u64 {
        (PREFIX_BYTES + self.metadata.len() + self.body.len()) as u64
    }
}

/// The length of the metadata that follows `prefix`, which is 0 at the end of a stream.
pub(crate) fn metadata_bytes(prefix: &[u8]) -> Result<usize, Problem> {
    let length = prefix.strip_prefix(MARKER).and_then(<[u8]>::first_chunk);
    let length = length.ok_or(Problem::Damaged("a message does not start with its marker"))?;
    size(i32::from_le_bytes(*length).into())
}

pub(crate) fn parse(metadata: &[u8]) -> Result<Message<'_>, Problem> {
    let message = flatbuffers::root_with_opts::<Message<'_>>(&limits(metadata), metadata);
    let is_known = |message: &Message<'_>| {
        matches!(message.version(), MetadataVersion::V4 | MetadataVersion::V5)
    };
    message.ok().filter(is_known).ok_or(BAD_METADATA)
}

/// The footer of a file, which ends with that, its length and the magic.
pub(super) fn read_footer(input: &Input) -> Result<Cow<'_, [u8]>, Error> {
    let end = input.bytes().saturating_sub(4 + FILE_MAGIC.len() as u64);
    let trailer = input.read(end..input.bytes())?;
    let length = trailer.strip_suffix(FILE_MAGIC).and_then(<[u8]>::first_chunk);
    let start = length.and_then(|length| end.checked_sub(u32::from_le_bytes(*length).into()));
    input.read(start.ok_or_else(|| input.bad_file(CUT_SHORT))?..end)
}

pub(super) fn footer(bytes: &[u8]) -> Result<Footer<'_>, Problem> {
    flatbuffers::root_with_opts::<Footer<'_>>(&limits(bytes), bytes).map_err(|_| BAD_METADATA)
}

/// Parts of a flatbuffer can be shared, so verifying it could take far longer than its size
/// suggests.
fn limits(bytes: &[u8]) -> VerifierOptions {
    VerifierOptions { max_apparent_size: 16 * bytes.len(), ..VerifierOptions::default() }
}

/// A length, count or offset, which Arrow writes with a sign.
pub(crate) fn size<T: TryFrom<i64>>(written: i64) -> Result<T, Problem> {
    written.try_into().map_err(|_| Problem::Damaged("a length is negative"))
}
