//! The checkpoint log: an RFC 6962 tree whose entries are a stream's states.

use std::cell::RefCell;
use std::ops::Range;

use sworn_query::codec::Malformed;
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

impl Checkpoint {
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

/// The proof that the log at `size` starts with the log at `older`, which is from 1 to `size`.
pub fn prove_extension(
    older: u64,
    size: u64,
    source: &dyn Source,
) -> Result<Vec<Hash>, StorageError> {
    read(source, |hashes| tlog::prove_tree(size, older, hashes)).map(ours)
}

fn stored(source: &dyn Source, index: u64) -> Result<Hash, StorageError> {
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
