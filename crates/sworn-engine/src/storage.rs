//! Where the engine puts what it builds.

use std::collections::BTreeMap;
use std::sync::Arc;

use sworn_proof::{Address, CoverKind, Hash, Source, Stamped, State, StorageError, StoredBlob};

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
    pub(crate) fn of(address: Address, state: &State) -> Self {
        let full_blocks = state.rows.end / u64::from(state.layout.block_rows);
        if address.blocks().end <= full_blocks { Self::Long } else { Self::Short }
    }
}

/// Storage in memory, for tests and benchmarks.
#[derive(Clone, Default)]
pub struct Memory {
    nodes: BTreeMap<Address, Stamped<Vec<u8>>>,
    blobs: BTreeMap<(Address, Option<CoverKind>), StoredBlob>,
    log: BTreeMap<u64, Hash>,
    stamp: u64,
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
}
