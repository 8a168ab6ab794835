//! The upstream half of a copy.

use std::collections::VecDeque;
use std::sync::Arc;

use sworn_types::codec::Writer;
use sworn_types::format::Record;
use sworn_verify::Cover;
use sworn_verify::{Address, Body, CoverKind, Head, State};

use super::ENTRIES_PER_FRAME;
use crate::block::{Block, Stored};
use crate::columns::ColumnTree;
use crate::log;
use crate::source::{Sealed, Source};
use crate::tree::{StorageError, Tree};

/// Makes, one at a time, the frames that bring a mirror up to date.
pub struct Sender {
    state: State,
    since: u64,
    /// What the next frames are about.
    agenda: VecDeque<Part>,
}

enum Part {
    Head(Head),
    /// What the log was at its floor, for a mirror that is from before that.
    Frontier,
    Entries(std::ops::Range<u64>),
    Node(Address),
    Blob(Address, Option<CoverKind>),
}

impl Sender {
    /// Starts on the way from a log of size `since` to `head`.
    pub fn new(head: Head, since: u64) -> Result<Self, StorageError> {
        let claim = head.trusted_claim()?;
        let (state, size) = (claim.state, claim.checkpoint.size);
        let mut agenda = VecDeque::from([Part::Head(head)]);
        agenda.extend((since < state.log_floor).then_some(Part::Frontier));
        for start in (since.max(state.log_floor)..size).step_by(ENTRIES_PER_FRAME) {
            agenda.push_back(Part::Entries(start..size.min(start + ENTRIES_PER_FRAME as u64)));
        }
        agenda.extend(
            state.root.as_ref().filter(|_| since < size).map(|root| Part::Node(root.address)),
        );
        Ok(Self { state, since, agenda })
    }

    /// The next frame, unless all have been made. `source` must hold the head's state.
    pub fn next(&mut self, source: &dyn Source) -> Result<Option<Vec<u8>>, StorageError> {
        let mut w = Writer::default();
        match self.agenda.pop_front() {
            None => return Ok(None),
            Some(Part::Head(head)) => {
                w.version(Record::COPY);
                head.encode(&mut w);
            }
            Some(Part::Frontier) => {
                for index in log::frontier(self.state.log_floor) {
                    log::stored(source, index)?.encode(&mut w);
                }
            }
            Some(Part::Entries(range)) => log::entries(range, source)
                .try_for_each(|entry| entry.map(|entry| entry.encode(&mut w)))?,
            Some(Part::Node(address)) => self.node(address, source, &mut w)?,
            Some(Part::Blob(address, cover)) => {
                self.blob(address, cover.as_ref(), source, &mut w)?
            }
        }
        Ok(Some(w.0))
    }

    fn node(
        &mut self,
        address: Address,
        source: &dyn Source,
        w: &mut Writer,
    ) -> Result<(), StorageError> {
        let stored = source.node(address)?.ok_or(StorageError::Missing("spine node"))?;
        if stored.stamp <= self.since {
            return Ok(());
        }
        w.raw(&stored.value);
        let node = Sealed { state: &self.state, source }.node(address)?;
        let mut parts = match node.body {
            Body::Block(..) => vec![Part::Blob(address, None)],
            Body::Children(children) => {
                let present =
                    children.iter().zip(address.children()).filter(|(child, _)| child.is_some());
                present.map(|(_, address)| Part::Node(address)).collect()
            }
        };
        parts.extend(
            node.covers
                .into_iter()
                .filter(Cover::is_built)
                .map(|cover| Part::Blob(address, Some(cover.kind))),
        );
        parts.into_iter().rev().for_each(|part| self.agenda.push_front(part));
        Ok(())
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
        source: &dyn Source,
        w: &mut Writer,
    ) -> Result<(), StorageError> {
        // No proof is made from a roll-up of format 1, so no mirror needs one.
        if let Some(CoverKind::Groups(_)) = cover {
            return Ok(());
        }
        let stored = source.blob(address, cover)?.ok_or(StorageError::Missing("tree"))?;
        match cover {
            _ if stored.stamp <= self.since => {}
            Some(CoverKind::Sorted(_) | CoverKind::Rollup(_)) => {
                match ColumnTree::open_if_checked(Arc::clone(&stored.value))? {
                    Some(tree) => w.raw(&tree.header.seed.0),
                    None => w.raw(&stored.value.read(1..stored.value.size())?),
                }
            }
            Some(CoverKind::Groups(_)) => {}
            Some(CoverKind::Tree(_)) => match Tree::open_if_checked(Arc::clone(&stored.value))? {
                Some(tree) => {
                    opening(&tree, w)?;
                    tree.cover_positions()?.into_iter().for_each(|position| w.uint(position));
                }
                None => w.raw(&stored.value.read(1..stored.value.size())?),
            },
            None => match Block::open(stored.value)?.0 {
                Stored::Rows(tree) => {
                    opening(&tree, w)?;
                    w.raw(&tree.block_leaves()?);
                }
                Stored::Columns(tree) => {
                    w.raw(&tree.header.seed.0);
                    w.size(tree.header.leaf_rows);
                    for id in 0..self.state.schema.types_at(tree.header.schema)?.len() {
                        tree.pages(id, tree.header.root().leaves, |_, page| {
                            w.bytes(page);
                            Ok(())
                        })?;
                    }
                }
            },
        }
        Ok(())
    }
}

fn opening(tree: &Tree, w: &mut Writer) -> Result<(), StorageError> {
    w.raw(&tree.seed().0);
    tree.shape().map(|shape| w.bytes(shape.bytes()))
}
