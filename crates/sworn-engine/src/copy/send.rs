//! The upstream half of a copy.

use std::sync::Arc;

use sworn_proof::tree::Tree;
use sworn_proof::{
    Address, Body, CoverKind, Hash, Head, Sealed, Source, StorageError, StoredRollup, log,
};
use sworn_query::codec::Writer;

use super::{ENTRIES_PER_FRAME, VERSION};

/// Hands `emit` the frames that bring a mirror from a log of size `since` up to `head`.
pub fn send(
    head: &Head,
    source: &dyn Source,
    since: u64,
    emit: &mut dyn FnMut(Vec<u8>) -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let claim = head.trusted_claim()?;
    emit(Writer::collect(|w| {
        w.byte(VERSION);
        head.encode(w);
    }))?;
    let size = claim.checkpoint.size;
    for start in (since..size).step_by(ENTRIES_PER_FRAME) {
        let entries: Vec<Hash> =
            log::entries(start..size, source).take(ENTRIES_PER_FRAME).collect::<Result<_, _>>()?;
        emit(Writer::collect(|w| entries.iter().for_each(|entry| entry.encode(w))))?;
    }
    match claim.state.root.as_ref().filter(|_| since < size) {
        Some(root) => Sender { sealed: Sealed { state: &claim.state, source }, since, emit }
            .node(root.address),
        None => Ok(()),
    }
}

struct Sender<'a> {
    sealed: Sealed<'a>,
    since: u64,
    emit: &'a mut dyn FnMut(Vec<u8>) -> Result<(), StorageError>,
}

impl Sender<'_> {
    fn node(&mut self, address: Address) -> Result<(), StorageError> {
        let stored =
            self.sealed.source.node(address)?.ok_or(StorageError::Missing("spine node"))?;
        if stored.stamp <= self.since {
            return (self.emit)(Vec::new());
        }
        (self.emit)(stored.value)?;
        let node = self.sealed.node(address)?;
        match &node.body {
            Body::Block(..) => self.blob(address, None)?,
            Body::Children(children) => {
                let mut present =
                    children.iter().zip(address.children()).filter(|(child, _)| child.is_some());
                present.try_for_each(|(_, address)| self.node(address))?;
            }
        }
        node.covers.iter().try_for_each(|cover| self.blob(address, Some(&cover.kind)))
    }

    fn blob(&mut self, address: Address, cover: Option<&CoverKind>) -> Result<(), StorageError> {
        let stored =
            self.sealed.source.blob(address, cover)?.ok_or(StorageError::Missing("tree"))?;
        let mut w = Writer::default();
        match cover {
            _ if stored.stamp <= self.since => {}
            Some(CoverKind::Rollup(_)) => w.raw(&StoredRollup::open(&*stored.value)?.seed.0),
            _ => {
                let tree = Tree::open(Arc::clone(&stored.value))?;
                w.raw(&tree.seed().0);
                w.bytes(tree.shape()?.bytes());
                match cover {
                    Some(_) => {
                        tree.cover_positions()?.into_iter().for_each(|position| w.uint(position))
                    }
                    None => w.raw(&tree.block_leaves()?),
                }
            }
        }
        (self.emit)(w.0)
    }
}
