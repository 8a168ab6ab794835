//! Filling a sketch's holes: reading the rows of each hole, and proving it from them.

use std::rc::Rc;

use sworn_query::budget::spend;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::{Summary, Type};
use sworn_verify::wire::{MAX_PROOF_BYTES, marks};
use sworn_verify::{Commitment, Hash, NO_SUCH_ROWS, Salt, leaf};

use super::InRows;
use super::sketch::{Hole, Sketch};
use crate::prove::ProveError;
use crate::prove::judge::Verdict;
use crate::rows::Rows;
use crate::tree::{BRANCH, Leaves, Shape, StorageError, leaf_sizes};

const INVALID: Malformed = Malformed::Invalid("tree");

pub(super) fn fill(judge: &InRows<'_>, sketch: Sketch, w: &mut Writer) -> Result<(), ProveError> {
    let mut copied = 0;
    for holes in sketch.holes.chunk_by(|a, b| Rc::ptr_eq(&a.tree, &b.tree)) {
        for (hole, leaves) in holes.iter().zip(read_leaves(judge, holes)?) {
            w.raw(&sketch.bytes.0[copied..hole.at]);
            copied = hole.at;
            prove(judge, hole, &leaves, w)?;
            spend(hole.subtree.rows.len()).and_then(|()| judge.reach(w.0.len()))?;
            if w.0.len() > MAX_PROOF_BYTES {
                return Err(ProveError::TooLarge);
            }
        }
    }
    w.raw(&sketch.bytes.0[copied..]);
    Ok(())
}

/// The leaves of some holes of one tree. A cover's rows are fetched for all of them at once,
/// so that no block is visited twice.
fn read_leaves(judge: &InRows<'_>, holes: &[Hole]) -> Result<Vec<Leaves>, StorageError> {
    let Hole { address, tree, .. } = &holes[0];
    if !tree.is_cover() {
        return holes.iter().map(|hole| tree.leaves(hole.subtree.leaves.clone())).collect();
    }
    let positions = holes
        .iter()
        .map(|hole| tree.positions(hole.subtree.rows.clone()))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let ids = Vec::from_iter(0..judge.sealed.state.schema.types_at(tree.schema())?.len());
    let batch = Rows::holding(judge.sealed, *address, &positions)?.gather(
        &positions,
        tree.schema(),
        &ids,
    )?;
    let mut next = 0;
    let pack = |hole: &Hole| {
        let (first, rows) = (next, hole.subtree.rows.len());
        next += rows;
        let shape = Some(Shape::parse(tree.shape_of(&hole.subtree)?.into_owned())?)
            .filter(|shape| shape.rows() == rows)
            .ok_or(INVALID)?;
        Ok(Leaves::pack(&batch, first, leaf_sizes(shape.bytes())))
    };
    holes.iter().map(pack).collect()
}

fn prove(
    judge: &InRows<'_>,
    hole: &Hole,
    leaves: &Leaves,
    w: &mut Writer,
) -> Result<(), StorageError> {
    let Hole { tree, subtree, verdict, .. } = hole;
    let shape = Shape::parse(tree.shape_of(subtree)?.into_owned())?;
    let seed = tree.seed();
    let mut leaves = subtree.leaves.clone().map(|leaf| seed.salt(leaf as u32)).zip(leaves.iter());
    if *verdict == Verdict::Dump {
        return Ok(dump(&shape, leaves, w)?);
    }
    let types = judge.sealed.state.schema.types_at(tree.schema())?;
    let root = Node::grow(&mut shape.bytes(), &mut leaves, types)?;
    Ok(root.prove(judge, *verdict, tree.schema(), types, w)?)
}

/// Opens all of a tree that has this shape.
pub(super) fn dump<'a>(
    shape: &Shape,
    mut leaves: impl Iterator<Item = (Salt, &'a [u8])>,
    w: &mut Writer,
) -> Result<(), Malformed> {
    for &node in shape.bytes() {
        match node {
            BRANCH => w.byte(marks::BRANCH),
            _ => write_leaf(leaves.next().ok_or(INVALID)?, w),
        }
    }
    Ok(())
}

fn write_leaf((salt, bytes): (Salt, &[u8]), w: &mut Writer) {
    w.byte(marks::LEAF);
    w.raw(&salt);
    w.raw(bytes);
}

/// A node of a hole. Its hash is computed only if it is closed.
struct Node<'a> {
    summary: Summary,
    content: Content<'a>,
}

enum Content<'a> {
    Leaf((Salt, &'a [u8])),
    Branch(Box<[Node<'a>; 2]>),
}

impl<'a> Node<'a> {
    fn grow(
        shape: &mut &[u8],
        leaves: &mut impl Iterator<Item = (Salt, &'a [u8])>,
        types: &[Type],
    ) -> Result<Self, Malformed> {
        if shape.split_off_first() == Some(&BRANCH) {
            let children = [Self::grow(shape, leaves, types)?, Self::grow(shape, leaves, types)?];
            let summary =
                children[0].summary.merge(&children[1].summary, types).ok_or(NO_SUCH_ROWS)?;
            return Ok(Self { summary, content: Content::Branch(Box::new(children)) });
        }
        let leaf = leaves.next().ok_or(INVALID)?;
        Ok(Self {
            summary: leaf::summarize(types, &mut Reader::new(leaf.1))?.1,
            content: Content::Leaf(leaf),
        })
    }

    fn commitment(self, types: &[Type]) -> Result<Commitment, Malformed> {
        let hash: Hash = match self.content {
            Content::Leaf((salt, bytes)) => leaf::hash(&salt, bytes),
            Content::Branch(children) => {
                let [left, right] = *children;
                return Commitment::branch(
                    &left.commitment(types)?,
                    &right.commitment(types)?,
                    types,
                );
            }
        };
        Ok(Commitment::new(hash, self.summary))
    }

    fn prove(
        self,
        judge: &InRows<'_>,
        verdict: Verdict,
        version: usize,
        types: &[Type],
        w: &mut Writer,
    ) -> Result<(), Malformed> {
        if verdict == Verdict::Close {
            w.byte(marks::CLOSED);
            self.commitment(types)?.encode(types, w);
            return Ok(());
        }
        match self.content {
            Content::Leaf(leaf) => write_leaf(leaf, w),
            Content::Branch(children) => {
                w.byte(marks::BRANCH);
                let judged = |half: usize| {
                    judge.child(
                        verdict,
                        &children[half].summary,
                        Some(&children[1 - half].summary),
                        version,
                    )
                };
                let verdicts = [judged(0)?, judged(1)?];
                for (child, verdict) in (*children).into_iter().zip(verdicts) {
                    child.prove(judge, verdict, version, types, w)?;
                }
            }
        }
        Ok(())
    }
}
