//! Proving a node that is in rows, as one frame.
//!
//! It first sketches the cheapest route from stored records alone, and only then reads the rows
//! that the route needs.

mod holes;
mod sketch;

use std::cell::Cell;

use sworn_query::budget::{Peak, Stopped};
use sworn_types::Summary;
use sworn_types::codec::{Malformed, Writer};
use sworn_verify::spine::widen;
use sworn_verify::wire::{MAX_PROOF_BYTES, marks};
use sworn_verify::{Address, Commitment};

use self::sketch::Sketcher;
use super::ProveError;
use super::judge::{Judge, Verdict};
use crate::source::Sealed;
use crate::tree::{StorageError, Tree};

struct InRows<'a> {
    judge: Judge<'a>,
    sealed: Sealed<'a>,
    /// How many blocks in a row have had to be sent whole.
    barren: Cell<u64>,
    memory: Peak,
}

/// The frame that opens a node.
pub(super) fn prove(
    (judge, sealed): (Judge<'_>, Sealed<'_>),
    node: (Address, &Commitment),
    verdict: Verdict,
) -> Result<Vec<u8>, ProveError> {
    let rows = InRows { judge, sealed, barren: Cell::new(0), memory: Peak::default() };
    let sketch = Sketcher::sketch(&rows, node, verdict)?;
    if sketch.least_bytes() > MAX_PROOF_BYTES {
        return Err(ProveError::TooLarge);
    }
    // Growing a large frame step by step would copy it several times.
    let likely = sketch.likely_bytes().min(MAX_PROOF_BYTES) + 64;
    rows.reach(likely)?;
    let mut w = Writer(Vec::with_capacity(likely));
    w.byte(marks::ROWS);
    holes::fill(&rows, sketch, &mut w).map(|()| w.0)
}

/// Opens all of a block's tree.
pub(super) fn dump(tree: &Tree, w: &mut Writer) -> Result<(), StorageError> {
    let (leaves, seed) = (tree.leaves(tree.root().leaves)?, tree.seed());
    Ok(holes::dump(&tree.shape()?, (0..).map(|leaf| seed.salt(leaf)).zip(leaves.iter()), w)?)
}

impl InRows<'_> {
    /// The verdict on a `child`, given the one on its parent. Both summaries are in `version` of the schema.
    fn child(
        &self,
        parent: Verdict,
        child: &Summary,
        sibling: Option<&Summary>,
        version: usize,
    ) -> Result<Verdict, Malformed> {
        let schema = &self.sealed.state.schema;
        if version == schema.version() {
            return Ok(self.judge.child(parent, child.into(), sibling.map(Into::into)));
        }
        let widen = |summary: &Summary| widen(summary.clone(), version, schema);
        self.child(
            parent,
            &widen(child)?,
            sibling.map(widen).transpose()?.as_ref(),
            schema.version(),
        )
    }

    fn reach(&self, bytes: usize) -> Result<(), Stopped> {
        self.memory.reach(bytes)
    }
}
