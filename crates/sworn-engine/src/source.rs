//! How a prover reaches what is stored, without doing any I/O itself.

use std::ops::Range;
use std::sync::Arc;

use sworn_types::Outline;
use sworn_types::codec::Reader;
use sworn_verify::spine::{Address, Body, CoverKind, SpineNode};
use sworn_verify::{Commitment, Hash, State};

use crate::tree::{Blob, StorageError, Tree};

/// One snapshot of one stream's storage.
pub trait Source {
    /// The encoded spine node at `address`.
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError>;

    /// The stored form of a cover of the node at `address`, or with no `cover`, of its block.
    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError>;

    /// A hash of the checkpoint log, by its index in `tlog_tiles`' order of storage.
    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError>;
}

/// Something stored, and the size of the checkpoint log with which it first appeared here.
#[derive(Clone, Debug)]
pub struct Stamped<T> {
    /// What is stored.
    pub value: T,
    /// A copy of a log at least this long already has it.
    pub stamp: u64,
}

/// A block or a cover, as a [`Source`] finds it.
pub type StoredBlob = Stamped<Arc<dyn Blob>>;

/// A state, and a source that holds all that the state commits to.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    /// The state.
    pub state: &'a State,
    /// Its storage.
    pub source: &'a dyn Source,
}

impl Sealed<'_> {
    /// The spine node at `address`, if there is one.
    pub fn find_node(&self, address: Address) -> Result<Option<SpineNode>, StorageError> {
        let decode = |bytes: &[u8]| {
            Reader::whole(bytes, |r| SpineNode::decode(address, &self.state.schema, r))
        };
        Ok(self.source.node(address)?.map(|stored| decode(&stored.value)).transpose()?)
    }

    /// The spine node at `address`, which its parent has.
    pub fn node(&self, address: Address) -> Result<SpineNode, StorageError> {
        self.find_node(address)?.ok_or(StorageError::Missing("spine node"))
    }

    /// The first block that can have a row numbered `number` or higher.
    pub fn block_of(&self, number: u64) -> Result<u64, StorageError> {
        let State { open, root, .. } = self.state;
        let root = match (self.state.regular_block_of(number), root) {
            (Some(block), _) => return Ok(block),
            (None, Some(root)) if number < open.first_row => root,
            (None, _) => return Ok(open.index),
        };
        let mut address = root.address;
        while let Body::Children(children) = self.node(address)?.body {
            let reaches = |child: &Commitment| Outline::from(&child.summary).numbers()[1] >= number;
            match children.iter().position(|child| child.as_ref().is_some_and(reaches)) {
                Some(half) => address = address.children()[half],
                None => return Ok(open.index),
            }
        }
        Ok(address.index)
    }

    /// The blocks that can have rows.
    pub fn blocks(&self) -> Result<Range<u64>, StorageError> {
        Ok(self.block_of(self.state.rows.start)?..self.state.open.index + 1)
    }

    /// The stored form of a block or a cover that the node at `address` has.
    pub fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Arc<dyn Blob>, StorageError> {
        Ok(self.source.blob(address, cover)?.ok_or(StorageError::Missing("tree"))?.value)
    }

    /// The stored form of each block under the node at `address`, in order.
    pub(crate) fn blocks_under(
        &self,
        address: Address,
    ) -> Result<Vec<Arc<dyn Blob>>, StorageError> {
        let blobs = address
            .blocks()
            .filter_map(|block| self.source.blob(Address::block(block), None).transpose());
        blobs.map(|stored| Ok(stored?.value)).collect()
    }

    /// The spine's root, with a hash for each column if it is in those.
    pub(crate) fn root(&self) -> Result<Option<(Address, Commitment)>, StorageError> {
        let Some(address) = self.state.root.as_ref().map(|root| root.address) else {
            return Ok(None);
        };
        Ok(Some((address, self.node(address)?.commitment(address, &self.state.schema)?)))
    }

    /// The tree of a block or a cover that the node at `address` has.
    pub fn tree(&self, address: Address, cover: Option<&CoverKind>) -> Result<Tree, StorageError> {
        Tree::open(self.blob(address, cover)?)
    }
}
