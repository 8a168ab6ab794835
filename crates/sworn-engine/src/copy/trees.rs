//! Taking a copy's spine, and checking each tree against its rows and against what was held.

use std::ops::Range;

use sworn_types::codec::Reader;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Outline};
use sworn_verify::{
    Address, BlockHeader, Body, Commitment, Cover, CoverKind, Rejection, Root, SpineNode, State,
};

use super::blocks::rebuild_block;
use super::covers::{Covers, blame, rebuild};
use super::receive::{CopyError, Frames, require};
use crate::expiry::Cut;
use crate::scan::place_of;
use crate::source::Sealed;
use crate::storage::{Life, Storage};
use crate::tree::{StorageError, UNCHECKED};

pub(super) struct Receiver<'a, 'f> {
    pub(super) state: &'a State,
    pub(super) held: Option<&'a State>,
    pub(super) covers: Covers,
    /// How many more of the held rows the new state declares to have been erased.
    pub(super) erasable: u64,
    pub(super) storage: &'a mut dyn Storage,
    pub(super) next: &'a mut Frames<'f>,
}

impl Receiver<'_, '_> {
    /// Takes the node at `address`, whose parent has been checked and commits to `expected`.
    pub(super) fn node(
        &mut self,
        address: Address,
        expected: &Commitment,
    ) -> Result<(), CopyError> {
        let schema = &self.state.schema;
        let held = self.held_node(address)?;
        let frame = (self.next)()?;
        if frame.is_empty() {
            // Only a block's node reads the same under a newer schema.
            let held = held.filter(|_| {
                address.level == 0 || self.held.is_some_and(|held| held.schema == *schema)
            });
            return self.check_node(held.as_ref().ok_or(Rejection::WrongRoot)?, address, expected);
        }
        let node = Reader::whole(&frame, |r| SpineNode::decode(address, schema, r))?;
        self.check_node(&node, address, expected)?;

        match &node.body {
            Body::Block(header, root) => self.block(address, header, root, held.as_ref())?,
            Body::Children(children) => {
                if let [Some(left), Some(right)] = children {
                    self.check_gap(span(left).end, span(right).start, 0)?;
                }
                for (child, address) in children.iter().zip(address.children()) {
                    match child {
                        Some(child) => self.node(address, child)?,
                        None => self.release(address)?,
                    }
                }
            }
        }

        // Rows come only above those that were held, so the same count and numbers mean the same rows.
        let numbers = |node: &SpineNode| {
            Vec::from_iter(
                node.body.parts().map(|part| (part.summary.rows, part.summary.columns[SEQ])),
            )
        };
        let kept = held
            .as_ref()
            .filter(|held| numbers(held) == numbers(&node))
            .map_or(&[][..], |held| &held.covers);
        for cover in held
            .iter()
            .flat_map(|held| &held.covers)
            .filter(|cover| !node.cover(&cover.kind).is_some_and(Cover::is_built))
        {
            self.storage.remove_cover(address, &cover.kind)?;
        }
        for cover in &node.covers {
            require(node.cover(&cover.kind) == Some(cover), Rejection::Inconsistent("cover"))?;
            if !cover.is_built() {
                continue;
            }
            match (self.next)()?.as_slice() {
                _ if matches!(cover.kind, CoverKind::Groups(_)) => {}
                [] => require(kept.contains(cover), Rejection::Inconsistent("cover"))?,
                frame => self.cover((address, &node), cover, frame)?,
            }
        }
        Ok(self.storage.put_node(address, frame)?)
    }

    /// Checks that the row numbers from `start` to `end` are in order, and that those which none of
    /// the `present` rows has can have been removed. Past the last row to have expired, only an
    /// erasure leaves a number out.
    pub(super) fn check_gap(&self, start: u64, end: u64, present: u64) -> Result<(), CopyError> {
        let intact = end.saturating_sub(start.max(self.state.expired.below));
        let is_numbered = start <= end && intact <= present.saturating_add(self.state.erased);
        require(is_numbered, Rejection::Inconsistent("block"))
    }

    fn check_node(
        &self,
        node: &SpineNode,
        address: Address,
        expected: &Commitment,
    ) -> Result<(), CopyError> {
        let mut found = node.commitment(address, &self.state.schema)?;
        if self.state.root.as_ref().is_some_and(|root| root.address == address) {
            found = Root::new(address, found, self.state.schema.types()).commitment;
        }
        require(found == *expected, Rejection::WrongRoot)
    }

    fn held_node(&self, address: Address) -> Result<Option<SpineNode>, StorageError> {
        self.held
            .map_or(Ok(None), |state| Sealed { state, source: self.storage }.find_node(address))
    }

    /// The rows that the new state declares may have expired since the held one.
    fn declared(&self) -> Cut {
        let State { rows, expired, amendments, .. } = self.state;
        match self.held.is_some_and(|held| held.amendments < *amendments) {
            true => Cut { below: rows.start, before: expired.floor, undated_below: expired.below },
            false => Cut::below(0),
        }
    }

    /// Lets go of what is held at `address`, where the new state has nothing.
    pub(super) fn release(&mut self, address: Address) -> Result<(), CopyError> {
        // The spine may have grown taller since.
        let root = self.held.and_then(|held| held.root.as_ref()).filter(|_| address.index == 0);
        let address = root.map_or(address, |root| root.address.min(address));
        let (Some(held), Some(node)) = (self.held, self.held_node(address)?) else { return Ok(()) };
        if !self.declared().takes_of(&node.commitment(address, &held.schema)?.summary, held).1 {
            match node.body {
                Body::Block(..) => {
                    self.compare(address, &Batch::default(), held.schema.version())?
                }
                Body::Children(_) => {
                    address.children().into_iter().try_for_each(|half| self.release(half))?
                }
            }
        }
        Ok(self.storage.remove_under(address)?)
    }

    /// Checks that a block's `rows`, in order, are those held and not declared gone, then new ones.
    fn compare(&mut self, address: Address, rows: &Batch, version: usize) -> Result<(), CopyError> {
        let Some(held) = self.held else { return Ok(()) };
        let before = match self.storage.blob(address, None)? {
            Some(_) => {
                Sealed { state: self.state, source: self.storage }.all_rows(address, version)
            }
            None => Ok(Batch::default()),
        };
        let before = before.map_err(blame(Rejection::Rewritten))?;
        let (declared, mut next) = (self.declared(), 0);
        for row in 0..before.rows() {
            let mut columns = rows.columns().iter().zip(before.columns());
            if next < rows.rows() && columns.all(|(new, old)| new.cell(next) == old.cell(row)) {
                next += 1;
            } else {
                let (number, time) = place_of(&before, row, self.state);
                let erased = u64::from(!declared.takes(number, time));
                self.erasable = self.erasable.checked_sub(erased).ok_or(Rejection::Rewritten)?;
            }
        }
        require(
            next == rows.rows() || place_of(rows, next, self.state).0 >= held.rows.end,
            Rejection::Rewritten,
        )
    }

    fn block(
        &mut self,
        address: Address,
        header: &BlockHeader,
        root: &Commitment,
        held: Option<&SpineNode>,
    ) -> Result<(), CopyError> {
        const WRONG: Rejection = Rejection::Inconsistent("block");
        let (state, frame) = (self.state, (self.next)()?);
        if frame.is_empty() {
            return require(
                held.is_some_and(|held| held.body == Body::Block(*header, root.clone())),
                WRONG,
            );
        }
        require(root.summary.rows <= state.layout.block_rows.into(), WRONG)?;
        let (built, rows) =
            Reader::whole(&frame, |r| rebuild_block(root, (&state.schema, header.schema), r))?;
        require(built.root == *root, WRONG)?;
        let numbers = &rows.columns()[SEQ];
        let numbers = Vec::from_iter(
            (0..rows.rows()).filter_map(|row| u64::try_from(numbers.word(row)?).ok()),
        );
        let Range { start, end } = span(root);
        let is_placed = match state.regular_block_of(start) {
            Some(block) => block == address.index && state.regular_block_of(end - 1) == Some(block),
            None => address.index <= state.open.index,
        };
        require(
            is_placed && numbers.len() == rows.rows() && numbers.is_sorted_by(|a, b| a < b),
            WRONG,
        )?;
        let intact = numbers.iter().filter(|&&number| number >= state.expired.below).count();
        self.check_gap(start, end, intact as u64)?;
        self.compare(address, &rows, header.schema)?;
        let is_expiring = start == state.rows.start && state.expired.below > 0;
        let life = if is_expiring { Life::Short } else { Life::of(address, state) };
        Ok(self.storage.put_blob(address, None, built.blob, life)?)
    }

    fn cover(
        &mut self,
        (address, node): (Address, &SpineNode),
        cover: &Cover,
        frame: &[u8],
    ) -> Result<(), CopyError> {
        let (blob, life) = match self.covers {
            Covers::Later => ([&[UNCHECKED], frame].concat(), Life::Short),
            Covers::Now => {
                let sealed = Sealed { state: self.state, source: self.storage };
                (rebuild(sealed, (address, node), cover, frame)?, Life::of(address, self.state))
            }
        };
        Ok(self.storage.put_blob(address, Some(&cover.kind), blob, life)?)
    }
}

/// The row numbers from the least under a node to the greatest.
pub(super) fn span(node: &Commitment) -> Range<u64> {
    let [first, last] = Outline::from(&node.summary).numbers();
    first..last.saturating_add(1)
}
