//! Commitments as `docs/design/formats.md` gives them, for an adversary who builds its own trees.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use sworn_engine::{Shape, Tree, build_block};
use sworn_types::codec::Writer;
use sworn_types::{Batch, Schema, Type};
use sworn_verify::{Commitment, Cover, Hash, Seed};

pub(crate) fn hash(tag: u8, encode: impl FnOnce(&mut Writer)) -> Hash {
    Hash(Sha256::new_with_prefix([tag]).chain_update(Writer::collect(encode)).finalize().into())
}

pub(crate) fn salt(seed: Seed, leaf: u32) -> Vec<u8> {
    hash(10, |w| w.raw(&[&seed.0[..], &leaf.to_be_bytes()].concat())).0[..16].to_vec()
}

/// The salt and the bytes of the leaf that holds `rows`, and its commitment.
pub(crate) fn leaf(
    rows: &Batch,
    (schema, version): (&Schema, usize),
    salt: &[u8],
) -> Option<(Vec<u8>, Commitment)> {
    let shape = Shape::parse(vec![rows.rows() as u8]).ok()?;
    let built = build_block(rows, &shape, schema, version, Seed([0; 32])).ok()?;
    let bytes = [salt, &Tree::open(Arc::new(built.blob)).ok()?.block_leaves().ok()?].concat();
    let hash = hash(2, |w| w.raw(&bytes));
    Some((bytes, Commitment::new(hash, built.root.summary)))
}

pub(crate) fn branch(left: &Commitment, right: &Commitment, types: &[Type]) -> Option<Commitment> {
    let hash = hash(3, |w| [left, right].iter().for_each(|child| child.encode(types, w)));
    Some(Commitment::new(hash, left.summary.merge(&right.summary, types)?))
}

/// What stands before a cover's root.
pub(crate) fn cover_header(cover: &Cover, w: &mut Writer) {
    cover.kind.encode(w);
    w.size(cover.schema);
}

pub(crate) fn cover(cover: &Cover) -> Hash {
    hash(8, |w| {
        cover_header(cover, w);
        cover.root.encode(w);
    })
}
