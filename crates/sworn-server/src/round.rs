//! The messages of a round, in which a mirror brings all its logs to one instant.
//!
//! The mirror sends its [`Wants`]. The reply is frames: a [`Preface`], then a copy of each log that
//! it names.
//!
//! # Bytes
//!
//! These are in the notation of `docs/design/formats.md`.
//!
//! A mirror asks for all its logs at once, with `wants`. The reply is a series of frames, each a
//! 4-byte big-endian length and that many bytes: a `preface`, then a copy of each log in `copied`.
//!
//! ```text
//! wants   = 01 streams:text* partitions:uint* held* left_out:text*
//! held    = name:text stream_id:16 bytes size:uint fingerprint:16 bytes
//! preface = 02 listing copied:text* (name:text trouble:text)*
//! ```
//!
//! A fingerprint is the start of the SHA-256 of a head's certificate and its checkpoint's lines,
//! without their line ends and without the publisher's own signatures.
//!
//! A copy's first frame is `02 head`. If the mirror is from before `log_floor`, a frame has the
//! roots of the full subtrees that make up the log at that size, largest first. The hashes of the
//! entries that it lacks follow, 16,384 to a frame, and then the spine in preorder: a node, its
//! block or its children, then each of its covers. An empty frame stands for a part that the mirror
//! has.
//!
//! ```text
//! node    = (block root:commitment | left:commitment? right:commitment?) (cover root:hash)*
//!           [hash*…]                           in columns, each commitment's other hashes
//! columns = seed leaf_rows:uint page:bytes…    a block, column by column
//! rows    = seed shape:bytes leaf…             a block in rows
//! order   = seed shape:bytes position:uint…    a cover in rows
//!         | seed                               one in columns, which the mirror builds itself
//! ```
//!
//! A shape is a tree in preorder, with 0 for a branch and a row count for a leaf. A position is the
//! block's place under the node × `block_rows` + the row's place in that block's leaves.
//!
//! A mirror reports the shapes of its costly queries, each with the bytes that it cost, and the
//! covers that were used:
//!
//! ```text
//! report = 02 ((shape bytes:uint)? used*)*     `used` is a cover without its version
//! shape  = rollup? sort_by:uint? column:uint*  `rollup` is a definition without rows_per_group
//! ```

use std::collections::HashMap;

use sworn_engine::Listing;
use sworn_store::Stream;
use sworn_types::Partition;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::schema::same_name;
use sworn_verify::State;

const MAX_LOGS: usize = 1 << 16;
pub(crate) const MAX_WANTS_BYTES: usize = 8 << 20;

/// What a mirror copies, of all that it is offered.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// These streams, or with none, all.
    pub streams: Vec<String>,
    /// Of those that have several partitions, these, or with none, all.
    pub partitions: Vec<u32>,
}

/// What a mirror asks for. Names are in lower case.
pub(crate) struct Wants {
    pub(crate) selection: Selection,
    /// By the name of the log.
    pub(crate) held: HashMap<String, Held>,
    /// Streams whose copies have failed, and must not hold up the others.
    pub(crate) resting: Vec<String>,
}

/// How far a mirror has got in one log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Held {
    pub(crate) stream_id: [u8; 16],
    pub(crate) size: u64,
    fingerprint: [u8; 16],
}

/// The first frame of a reply.
pub(crate) struct Preface {
    /// It names every stream that the mirror may have, but for those that are `troubled`.
    pub(crate) listing: Listing,
    /// The logs whose copies follow.
    pub(crate) copied: Vec<String>,
    /// Logs of which the newest state cannot be had for now, and why.
    pub(crate) troubled: Vec<(String, String)>,
}

impl Selection {
    pub(crate) fn has_stream_of(&self, log: &str) -> bool {
        let is_own = |name: &String| same_name(name, Partition::stream_of(log));
        self.streams.is_empty() || self.streams.iter().any(is_own)
    }

    fn has_partition_of(&self, state: &State) -> bool {
        self.partitions.is_empty()
            || state.partitions == 1
            || self.partitions.contains(&state.origin.partition)
    }
}

impl From<&Stream> for Held {
    fn from(Stream { head, claim, is_restored, .. }: &Stream) -> Self {
        let (stream_id, size) = (claim.state.origin.stream, claim.checkpoint.size);
        // A log from a backup is served only once its head has come again.
        let fingerprint = if *is_restored { [0; 16] } else { head.fingerprint() };
        Self { stream_id, size, fingerprint }
    }
}

impl Wants {
    pub(crate) fn held(&self, log: &str) -> Option<Held> {
        self.held.get(&log.to_ascii_lowercase()).copied()
    }

    /// Whether the mirror would take this log now. One that it holds is followed even if it is not
    /// selected, so that erasures reach it.
    pub(crate) fn takes(&self, state: &State) -> bool {
        self.selection.has_stream_of(&state.name)
            && (self.selection.has_partition_of(state) || self.held(&state.name).is_some())
            && !self.resting.iter().any(|name| same_name(name, state.stream()))
    }

    /// The size from which the mirror needs the log that has this state.
    pub(crate) fn since(&self, state: &State) -> u64 {
        let held = self.held(&state.name).filter(|held| held.stream_id == state.origin.stream);
        held.map_or(0, |held| held.size)
    }

    pub(crate) fn encode(&self, w: &mut Writer) {
        w.version(Record::COPY_REQUEST);
        write_names(&self.selection.streams, w);
        w.list(&self.selection.partitions, |&index, w| w.uint(index));
        w.list(&Vec::from_iter(&self.held), |(name, held), w| {
            w.text(name);
            w.raw(&held.stream_id);
            w.uint(held.size);
            w.raw(&held.fingerprint);
        });
        write_names(&self.resting, w);
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.version(Record::COPY_REQUEST)?;
        // Each log is compared with each of these names.
        let names = |r: &mut Reader<'_>| r.list(1024, read_name);
        let (streams, partitions) = (names(r)?, r.list(Partition::MAX as usize, Reader::uint)?);
        let held = r.list(MAX_LOGS, |r| {
            let name = read_name(r)?;
            Ok((name, Held { stream_id: r.array()?, size: r.uint()?, fingerprint: r.array()? }))
        })?;
        let (selection, held) = (Selection { streams, partitions }, HashMap::from_iter(held));
        Ok(Self { selection, held, resting: names(r)? })
    }
}

impl Preface {
    pub(crate) fn encode(&self, w: &mut Writer) {
        w.version(Record::COPY);
        self.listing.encode(w);
        write_names(&self.copied, w);
        w.list(&self.troubled, |(name, why), w| [name, why].into_iter().for_each(|it| w.text(it)));
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.version(Record::COPY)?;
        Ok(Self {
            listing: Listing::decode(r)?,
            copied: r.list(MAX_LOGS, read_name)?,
            troubled: r.list(MAX_LOGS, |r| Ok((read_name(r)?, r.text()?.to_owned())))?,
        })
    }
}

fn write_names(names: &[String], w: &mut Writer) {
    w.list(names, |name, w| w.text(name));
}

/// A name is logged, so it can have nothing that a log's name cannot.
fn read_name(r: &mut Reader<'_>) -> Result<String, Malformed> {
    let is_plain = |name: &&str| name.len() <= 128 && name.chars().all(|c| c.is_ascii_graphic());
    Some(r.text()?).filter(is_plain).map(str::to_owned).ok_or(Malformed::Invalid("name"))
}
