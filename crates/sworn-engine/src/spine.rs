//! Editing the spine: storing changed nodes, and carrying their hashes up to the root.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use sworn_types::Schema;
use sworn_types::codec::{Reader, Writer};
use sworn_verify::{Address, Body, Commitment, Root, SpineNode, State};

use crate::source::Sealed;
use crate::storage::Ledger;
use crate::tree::StorageError;

/// A stream part of the way through a write: a state, and storage that matches it.
pub(crate) struct Draft<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) storage: &'a mut dyn Ledger,
}

/// What an edit did to the nodes that it is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    /// Their rows changed, so every cover above them is out of date.
    Rows,
    /// Only their covers changed.
    Covers,
}

impl Draft<'_> {
    pub(crate) fn sealed(&self) -> Sealed<'_> {
        Sealed { state: self.state, source: self.storage }
    }

    /// Stores `nodes`, which are all on one level, and brings every node above them up to date.
    pub(crate) fn update(
        &mut self,
        mut nodes: BTreeMap<Address, SpineNode>,
        change: Change,
    ) -> Result<(), StorageError> {
        let old_root = self.state.root.clone();
        while !nodes.is_empty() {
            let mut changed = BTreeMap::new();
            for (address, node) in std::mem::take(&mut nodes) {
                changed.insert(address, self.put(address, &node)?);
            }
            let Some((&last, commitment)) = changed.last_key_value() else { break };
            if last.index == 0
                && old_root.as_ref().is_none_or(|root| root.address.level <= last.level)
            {
                self.state.root =
                    Some(Root::new(last, commitment.clone(), self.state.schema.types()));
                break;
            }
            // When the spine grows a level, the old root becomes a child.
            if let Some(root) = old_root.as_ref().filter(|root| root.address.level == last.level)
                && let Entry::Vacant(place) = changed.entry(root.address)
            {
                let node = self.sealed().node(root.address)?;
                place.insert(node.commitment(root.address, &self.state.schema)?);
            }
            for (address, commitment) in changed {
                let parent = address.ancestor(address.level + 1);
                let mut node =
                    nodes.remove(&parent).map_or_else(|| self.edit(parent, change), Ok)?;
                if let Body::Children(children) = &mut node.body {
                    children[address.index as usize % 2] = Some(commitment);
                }
                nodes.insert(parent, node);
            }
        }
        Ok(())
    }

    /// The node at `address`, ready for a change. It is empty if there was none.
    pub(crate) fn edit(
        &mut self,
        address: Address,
        change: Change,
    ) -> Result<SpineNode, StorageError> {
        let empty = SpineNode { body: Body::Children([None, None]), covers: Vec::new() };
        let mut node = self.sealed().find_node(address)?.unwrap_or(empty);
        if change == Change::Rows {
            node.covers
                .drain(..)
                .try_for_each(|cover| self.storage.remove_cover(address, &cover.kind))?;
        }
        Ok(node)
    }

    /// Rewrites the spine, which is stored under `old`, under the state's newer schema.
    /// Blocks and covers stay as they are.
    pub(crate) fn rewrite(
        &mut self,
        address: Address,
        old: &Schema,
    ) -> Result<Commitment, StorageError> {
        let stored = self.storage.node(address)?.ok_or(StorageError::Missing("spine node"))?;
        let mut node = Reader::whole(&stored.value, |r| SpineNode::decode(address, old, r))?;
        let Body::Children(children) = &mut node.body else {
            return Ok(node.commitment(address, &self.state.schema)?);
        };
        for (child, address) in children.iter_mut().zip(address.children()) {
            if let Some(child) = child {
                *child = self.rewrite(address, old)?;
            }
        }
        self.put(address, &node)
    }

    pub(crate) fn put(
        &mut self,
        address: Address,
        node: &SpineNode,
    ) -> Result<Commitment, StorageError> {
        let mut w = Writer::default();
        node.encode(&self.state.schema, &mut w)?;
        self.storage.put_node(address, w.0)?;
        Ok(node.commitment(address, &self.state.schema)?)
    }
}
