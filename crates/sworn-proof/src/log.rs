//! The checkpoint log: an RFC 6962 tree whose entries are a stream's states.

use std::cell::RefCell;
use std::ops::Range;

use sworn_query::codec::{Malformed, Reader, Writer};
use tlog_tiles as tlog;

use crate::hash::Hash;
use crate::source::{Source, StorageError};

/// The most hashes of an inclusion or a consistency proof.
pub const MAX_PROOF_HASHES: usize = 65;

/// A log at one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// How many entries it has.
    pub size: u64,
    /// The root hash.
    pub root: Hash,
}

/// What a log was at an earlier size, and the proof of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// The root at the earlier size. A reader that remembers another has caught a fork.
    pub root: Hash,
    /// An RFC 6962 consistency proof.
    pub proof: Vec<Hash>,
}

impl Extension {
    /// From size `older` of the stored log to `size`. It must be from 1 and the log's floor up to `size`.
    pub fn prove(older: u64, size: u64, source: &dyn Source) -> Result<Self, StorageError> {
        let proof = read(source, |hashes| tlog::prove_tree(size, older, hashes)).map(ours)?;
        Ok(Self { root: Checkpoint::at(older, source)?.root, proof })
    }

    /// Writes the extension.
    pub fn encode(&self, w: &mut Writer) {
        self.root.encode(w);
        w.list(&self.proof, Hash::encode);
    }

    /// Reads an extension.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { root: Hash::decode(r)?, proof: r.list(MAX_PROOF_HASHES, Hash::decode)? })
    }
}

impl Checkpoint {
    /// The origin and the log that a C2SP checkpoint names, whoever signed it.
    pub fn from_note(note: &[u8]) -> Result<(String, Self), Malformed> {
        const INVALID: Malformed = Malformed::Invalid("checkpoint");
        let note = signed_note::Note::from_bytes(note).map_err(|_| INVALID)?;
        let parsed = tlog::Checkpoint::from_bytes(note.text()).map_err(|_| INVALID)?;
        let size = Some(parsed.size()).filter(|&size| size < 1 << 62).ok_or(INVALID)?;
        Ok((parsed.origin().to_owned(), Self { size, root: Hash(parsed.hash().0) }))
    }

    /// The stored log as it was at `size`.
    pub fn at(size: u64, source: &dyn Source) -> Result<Self, StorageError> {
        Ok(Self { size, root: Hash(read(source, |hashes| tlog::tree_hash(size, hashes))?.0) })
    }

    /// Whether `proof` shows that `entry` is entry number `index` of this log.
    pub fn includes(&self, index: u64, entry: Hash, proof: &[Hash]) -> bool {
        tlog::check_record(
            &theirs(proof),
            self.size,
            tlog::Hash(self.root.0),
            index,
            tlog::Hash(entry.0),
        )
        .is_ok()
    }

    /// Whether `proof` shows that this log starts with all of `older`.
    pub fn extends(&self, older: &Self, proof: &[Hash]) -> bool {
        tlog::check_tree(
            &theirs(proof),
            self.size,
            tlog::Hash(self.root.0),
            older.size,
            tlog::Hash(older.root.0),
        )
        .is_ok()
    }
}

/// The hash of the entry that holds an encoded state.
pub fn entry_hash(state: &[u8]) -> Hash {
    Hash(tlog::record_hash(state).0)
}

/// The hashes to store, each with its index, when `entry` joins a log of `size` entries.
pub fn append(
    size: u64,
    entry: Hash,
    source: &dyn Source,
) -> Result<Vec<(u64, Hash)>, StorageError> {
    let hashes = read(source, |hashes| {
        tlog::stored_hashes_for_record_hash(size, tlog::Hash(entry.0), hashes)
    })?;
    Ok((tlog::stored_hash_index(0, size)..).zip(ours(hashes)).collect())
}

/// The hashes of some entries of the stored log.
pub fn entries(
    range: Range<u64>,
    source: &dyn Source,
) -> impl Iterator<Item = Result<Hash, StorageError>> {
    range.map(|entry| stored(source, tlog::stored_hash_index(0, entry)))
}

/// The proof that the last entry of the log at `size` is in it.
pub(crate) fn prove_last(size: u64, source: &dyn Source) -> Result<Vec<Hash>, StorageError> {
    read(source, |hashes| tlog::prove_record(size, size - 1, hashes)).map(ours)
}

/// The indexes of the hashes from which a log of `size` entries can grow, with none before them.
pub fn frontier(size: u64) -> impl Iterator<Item = u64> {
    let levels = (0..62).rev().filter(move |level| size >> level & 1 == 1);
    levels.map(move |level| tlog::stored_hash_index(level, (size >> level) - 1))
}

/// The indexes of the hashes that no proof needs once a log's floor has risen over `floors`:
/// the two halves of each subtree that is now wholly below it.
pub fn prunable(floors: Range<u64>) -> impl Iterator<Item = u64> {
    (floors.start + 1..=floors.end).flat_map(|end| {
        (0..end.trailing_zeros() as u8).flat_map(move |level| {
            [1, 2].map(|back| tlog::stored_hash_index(level, (end >> level) - back))
        })
    })
}

/// The hash at an index of the stored log.
pub fn stored(source: &dyn Source, index: u64) -> Result<Hash, StorageError> {
    source.log_hash(index)?.ok_or(StorageError::Missing("hash of the checkpoint log"))
}

fn ours(hashes: Vec<tlog::Hash>) -> Vec<Hash> {
    hashes.into_iter().map(|hash| Hash(hash.0)).collect()
}

fn theirs(hashes: &[Hash]) -> Vec<tlog::Hash> {
    hashes.iter().map(|hash| tlog::Hash(hash.0)).collect()
}

/// Runs one of `tlog_tiles`' algorithms, whose error type has no room for a storage error.
fn read<T>(
    source: &dyn Source,
    run: impl FnOnce(&Hashes<'_>) -> Result<T, tlog::Error>,
) -> Result<T, StorageError> {
    let hashes = Hashes { source, failure: RefCell::default() };
    run(&hashes)
        .map_err(|_| hashes.failure.take().unwrap_or(Malformed::Invalid("checkpoint log").into()))
}

struct Hashes<'a> {
    source: &'a dyn Source,
    failure: RefCell<Option<StorageError>>,
}

impl tlog::HashReader for Hashes<'_> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<tlog::Hash>, tlog::Error> {
        let hashes: Result<Vec<Hash>, _> =
            indexes.iter().map(|&index| stored(self.source, index)).collect();
        hashes.map(|hashes| theirs(&hashes)).map_err(|error| {
            self.failure.replace(Some(error));
            tlog::Error::InvalidProof
        })
    }
}
