//! Every hash that a stream's trees are made of. `docs/design/formats.md` gives the same in bytes.

use std::fmt;

use sha2::{Digest, Sha256};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::{Summary, Type};

/// A SHA-256 hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub [u8; 32]);

/// The first byte of what is hashed, so that no hash can pass for one of another kind.
/// RFC 6962 takes 0 and 1 for the checkpoint log.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    Leaf = 2,
    Branch = 3,
    Block = 4,
    Children = 5,
    Spine = 6,
    Covers = 7,
    Cover = 8,
    Rollup = 9,
    Salt = 10,
    Seed = 11,
    ListedLog = 12,
    ListedPair = 13,
    ListedStream = 14,
    Page = 15,
    ColumnBranch = 16,
    ColumnBlock = 17,
    ColumnRoot = 18,
    ColumnPair = 19,
    Definition = 20,
    Table = 21,
}

impl Hash {
    pub(crate) fn of(tag: Tag, parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new_with_prefix([tag as u8]);
        parts.iter().for_each(|part| hasher.update(part));
        Self(hasher.finalize().into())
    }

    /// The hash of what `encode` writes.
    pub(crate) fn of_encoded(tag: Tag, encode: impl FnOnce(&mut Writer)) -> Self {
        let mut w = Writer(Vec::with_capacity(512));
        encode(&mut w);
        Self::of(tag, &[&w.0])
    }

    /// Writes the 32 bytes.
    pub fn encode(&self, w: &mut Writer) {
        w.raw(&self.0);
    }

    /// Reads 32 bytes.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.array().map(Self)
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A node as its parent sees it.
///
/// The parent's hash covers both parts. Were a summary bound only inside its own node, a
/// prover could move value between two closed siblings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment {
    /// Binds all that is under the node or, if it is in columns, the first of those.
    pub hash: Hash,
    /// Bind its further columns. A node that is in rows has none.
    pub rest: Vec<Hash>,
    /// Of the rows under the node.
    pub summary: Summary,
}

/// Summaries that no rows could have.
pub const NO_SUCH_ROWS: Malformed = Malformed::Invalid("summary");

impl Commitment {
    /// That of a node which one hash binds.
    pub fn new(hash: Hash, summary: Summary) -> Self {
        Self { hash, rest: Vec::new(), summary }
    }

    /// Whether each column has a hash of its own.
    pub fn is_in_columns(&self) -> bool {
        !self.rest.is_empty()
    }

    /// The hash that binds the column at `place` in the summary.
    pub fn hash_of(&self, place: usize) -> &Hash {
        place.checked_sub(1).and_then(|place| self.rest.get(place)).unwrap_or(&self.hash)
    }

    /// The branch over two nodes of a block's or a cover's tree.
    pub fn branch(left: &Self, right: &Self, types: &[Type]) -> Result<Self, Malformed> {
        let hash = Hash::of_encoded(Tag::Branch, |w| {
            [left, right].iter().for_each(|child| child.encode(types, w))
        });
        Ok(Self::new(hash, left.summary.merge(&right.summary, types).ok_or(NO_SUCH_ROWS)?))
    }

    /// Writes the first hash, then the summary.
    pub fn encode(&self, types: &[Type], w: &mut Writer) {
        self.hash.encode(w);
        self.summary.encode(types, w);
    }

    /// Reads a commitment to rows of the given types.
    pub fn decode(types: &[Type], r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self::new(Hash::decode(r)?, Summary::decode(types, r)?))
    }
}

/// Keeps the rows of a closed leaf from being guessed from its hash.
pub type Salt = [u8; 16];

/// The secret from which one tree's salts derive. Mirrors hold it; proofs never do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub [u8; 32]);

impl Seed {
    /// An unrelated seed for each `label`.
    pub fn derive(&self, label: &[u8]) -> Self {
        Self(Hash::of(Tag::Seed, &[&self.0, label]).0)
    }

    /// That of one of the tree's leaves.
    pub fn salt(&self, leaf: u32) -> Salt {
        let hash = Hash::of(Tag::Salt, &[&self.0, &leaf.to_be_bytes()]);
        std::array::from_fn(|index| hash.0[index])
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seed(..)")
    }
}
