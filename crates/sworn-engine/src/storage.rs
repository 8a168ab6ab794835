//! Where the engine puts what it builds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sworn_types::{Batch, Timestamp};
use sworn_verify::{Address, CoverKind, Hash, State};

use crate::source::{Source, Stamped, StoredBlob};
use crate::tree::Built;
use crate::tree::StorageError;

/// One stream's storage within a write. It reads back what it was given.
pub trait Storage: Source {
    /// Sets the stamp of all that follows: the size that the log will have after this write.
    fn stamp(&mut self, stamp: u64);

    /// Stores an encoded spine node, in place of any at that address.
    fn put_node(&mut self, address: Address, node: Vec<u8>) -> Result<(), StorageError>;

    /// Stores a cover of the node at `address`, or its block, in place of any like it.
    fn put_blob(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        blob: Vec<u8>,
        life: Life,
    ) -> Result<(), StorageError>;

    /// Forgets a cover.
    fn remove_cover(&mut self, address: Address, cover: &CoverKind) -> Result<(), StorageError>;

    /// Stores a hash of the checkpoint log.
    fn put_log_hash(&mut self, index: u64, hash: Hash) -> Result<(), StorageError>;

    /// Forgets the node at `address` and all below it, with their blocks and covers.
    fn remove_under(&mut self, address: Address) -> Result<(), StorageError>;

    /// Forgets a hash of the checkpoint log.
    fn remove_log_hash(&mut self, index: u64) -> Result<(), StorageError>;

    /// Forgets the whole checkpoint log.
    fn clear_log(&mut self) -> Result<(), StorageError>;
}

/// Storage with the notes that only a publisher keeps. No state commits to them.
pub trait Ledger: Storage {
    /// Stores a block that was just sealed, in any form from which it can be read back.
    fn put_block(&mut self, block: NewBlock<'_>) -> Result<(), StorageError> {
        self.put_blob(block.address, None, block.built.blob, block.life)
    }

    /// The least size of the log at which a witness last cosigned it, if it has witnesses.
    fn witnessed(&self) -> Result<Option<u64>, StorageError>;

    /// Notes that the rows numbered below `end` had arrived by `time`. It may round that up to
    /// the second.
    fn note_arrival(&mut self, end: u64, time: Timestamp) -> Result<(), StorageError>;

    /// The highest `end` that was noted at or before `time`, or 0.
    fn arrived_by(&self, time: Timestamp) -> Result<u64, StorageError>;

    /// Forgets the notes whose `end` is at most this.
    fn forget_arrivals(&mut self, end: u64) -> Result<(), StorageError>;
}

/// A block that was just sealed.
pub struct NewBlock<'a> {
    /// Its node.
    pub address: Address,
    /// Its tree.
    pub built: Built,
    /// It holds some rows of this,
    pub batch: &'a Batch,
    /// which are these, in order of arrival.
    pub rows: Range<usize>,
    /// How long it is likely to be needed.
    pub life: Life,
}

/// How long a blob is likely to be needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// Its node is full.
    Long,
    /// Its node has room, so the next rows replace it.
    Short,
}

impl Life {
    /// That of a blob of the node at `address`.
    pub fn of(address: Address, state: &State) -> Self {
        if address.blocks().end <= state.open.index { Self::Long } else { Self::Short }
    }
}

/// Storage in memory, for tests and benchmarks.
#[derive(Clone, Default)]
pub struct Memory {
    nodes: BTreeMap<Address, Stamped<Vec<u8>>>,
    blobs: BTreeMap<(Address, Option<CoverKind>), StoredBlob>,
    log: BTreeMap<u64, Hash>,
    arrivals: BTreeMap<Timestamp, u64>,
    stamp: u64,
    /// What [`Ledger::witnessed`] gives.
    pub witnessed: Option<u64>,
}

impl Memory {
    /// How many nodes, blobs and hashes of the log it holds.
    pub fn counts(&self) -> [usize; 3] {
        [self.nodes.len(), self.blobs.len(), self.log.len()]
    }

    /// The size of its blocks and covers.
    pub fn blob_bytes(&self) -> usize {
        self.blobs.values().map(|blob| blob.value.size()).sum()
    }
}

impl Source for Memory {
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        Ok(self.nodes.get(&address).cloned())
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        Ok(self.blobs.get(&(address, cover.cloned())).cloned())
    }

    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError> {
        Ok(self.log.get(&index).copied())
    }
}

impl Storage for Memory {
    fn stamp(&mut self, stamp: u64) {
        self.stamp = stamp;
    }

    fn put_node(&mut self, address: Address, node: Vec<u8>) -> Result<(), StorageError> {
        self.nodes.insert(address, Stamped { value: node, stamp: self.stamp });
        Ok(())
    }

    fn put_blob(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        blob: Vec<u8>,
        _: Life,
    ) -> Result<(), StorageError> {
        self.blobs.insert(
            (address, cover.cloned()),
            Stamped { value: Arc::new(blob), stamp: self.stamp },
        );
        Ok(())
    }

    fn remove_cover(&mut self, address: Address, cover: &CoverKind) -> Result<(), StorageError> {
        self.blobs.remove(&(address, Some(cover.clone())));
        Ok(())
    }

    fn put_log_hash(&mut self, index: u64, hash: Hash) -> Result<(), StorageError> {
        self.log.insert(index, hash);
        Ok(())
    }

    fn remove_under(&mut self, top: Address) -> Result<(), StorageError> {
        let stays =
            |address: &Address| address.level > top.level || address.ancestor(top.level) != top;
        self.nodes.retain(|address, _| stays(address));
        self.blobs.retain(|(address, _), _| stays(address));
        Ok(())
    }

    fn remove_log_hash(&mut self, index: u64) -> Result<(), StorageError> {
        self.log.remove(&index);
        Ok(())
    }

    fn clear_log(&mut self) -> Result<(), StorageError> {
        self.log.clear();
        Ok(())
    }
}

impl Ledger for Memory {
    fn witnessed(&self) -> Result<Option<u64>, StorageError> {
        Ok(self.witnessed)
    }

    fn note_arrival(&mut self, end: u64, time: Timestamp) -> Result<(), StorageError> {
        self.arrivals.insert(time, end);
        Ok(())
    }

    fn arrived_by(&self, time: Timestamp) -> Result<u64, StorageError> {
        Ok(self.arrivals.range(..=time).next_back().map_or(0, |(_, end)| *end))
    }

    fn forget_arrivals(&mut self, end: u64) -> Result<(), StorageError> {
        self.arrivals.retain(|_, noted| *noted > end);
        Ok(())
    }
}
