//! The spine: the tree over a stream's blocks, and the covers that its nodes commit to.

use std::ops::Range;

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::MAX_COLUMNS;
use sworn_types::{Schema, Summary, Timestamp};

use crate::columns::{branch_hash, write_strand};
use crate::hash::{Commitment, Hash, NO_SUCH_ROWS, Tag};
use crate::layout::Sorting;

/// The most covers of one node.
pub const MAX_COVERS: usize = 64;

/// One node of the spine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpineNode {
    /// Its rows in order of arrival.
    pub body: Body,
    /// Other arrangements of exactly the same rows.
    pub covers: Vec<Cover>,
}

/// What a spine node holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// At level 0: a block, and the root of its tree under the block's version of the schema.
    Block(BlockHeader, Commitment),
    /// Above: the two halves, under the newest version. A half without rows is absent.
    Children([Option<Commitment>; 2]),
}

/// The place of a spine node: it spans `2^level` blocks, from block `index × 2^level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// At most [`MAX_LEVEL`](Self::MAX_LEVEL).
    pub level: u8,
    /// Counted from the start of the stream, whatever has expired since.
    pub index: u64,
}

/// What a block commits to besides its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockHeader {
    /// The version of the schema that its leaves are in.
    pub schema: usize,
    /// When its first row arrived.
    pub first_arrival: Timestamp,
    /// When its last row arrived.
    pub last_arrival: Timestamp,
}

/// A second arrangement of the rows under a spine node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    /// How it arranges them.
    pub kind: CoverKind,
    /// The version of the schema that it is in.
    pub schema: usize,
    /// The hash of its tree's root, or of its roll-up, or one of the marks for a node that has none.
    pub root: Hash,
}

/// How a cover arranges rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CoverKind {
    /// A tree of rows, split on these columns in turn: sorted if there is one, a kd-tree if more.
    Tree(Vec<usize>),
    /// In format 1, a summary for each value of this column or, if it holds times, for each minute.
    Groups(usize),
    /// A tree in columns, which are sorted by one.
    Sorted(Sorting),
    /// The roll-up whose definition has this hash, as a tree in columns.
    Rollup(Hash),
}

impl SpineNode {
    /// What the parent of this node, which is at `address`, commits to.
    pub fn commitment(&self, address: Address, schema: &Schema) -> Result<Commitment, Malformed> {
        let body = self.body.commitment(schema)?;
        Ok(Commitment { hash: address.hash(&body.hash, self.covers_hash().as_ref()), ..body })
    }

    /// The hash of its covers, if it has any.
    pub fn covers_hash(&self) -> Option<Hash> {
        let hashes: Vec<Hash> = self.covers.iter().map(Cover::hash).collect();
        (!hashes.is_empty()).then(|| covers_hash(&hashes))
    }

    /// The cover of this kind, if the node has one.
    pub fn cover(&self, kind: &CoverKind) -> Option<&Cover> {
        self.covers.iter().find(|cover| cover.kind == *kind)
    }

    /// Writes the node as it is stored and copied.
    pub fn encode(&self, schema: &Schema, w: &mut Writer) -> Result<(), Malformed> {
        self.body.encode(schema, w)?;
        w.list(&self.covers, |cover, w| {
            cover.encode_header(w);
            cover.root.encode(w);
        });
        if self.body.is_in_columns() {
            self.body.parts().for_each(|part| w.list(&part.rest, Hash::encode));
        }
        Ok(())
    }

    /// Reads the node at `address`, which must be the last thing in `r`.
    pub fn decode(
        address: Address,
        schema: &Schema,
        r: &mut Reader<'_>,
    ) -> Result<Self, Malformed> {
        let mut body = if address.level == 0 {
            let header = BlockHeader::decode(r)?;
            Body::Block(header, Commitment::decode(schema.types_at(header.schema)?, r)?)
        } else {
            let mut child = || r.option(|r| Commitment::decode(schema.types(), r));
            Body::Children([child()?, child()?])
        };
        let covers = r.list(MAX_COVERS, |r| {
            let (kind, schema) = Cover::decode_header(schema, r)?;
            Ok(Cover { kind, schema, root: Hash::decode(r)? })
        })?;
        if !r.rest().is_empty() {
            let parts = match &mut body {
                Body::Block(_, root) => vec![root],
                Body::Children(children) => children.iter_mut().flatten().collect(),
            };
            for part in parts {
                let count =
                    Some(r.uint::<usize>()?).filter(|count| *count < part.summary.columns.len());
                let hashes = r.take(32 * count.ok_or(Malformed::Invalid("node"))?)?;
                part.rest = hashes.as_chunks().0.iter().copied().map(Hash).collect();
            }
        }
        Ok(Self { body, covers })
    }
}

impl Body {
    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.parts().map(|part| part.summary.rows).sum()
    }

    /// The root of its block, or its halves.
    pub fn parts(&self) -> impl Iterator<Item = &Commitment> {
        match self {
            Self::Block(_, root) => [Some(root), None],
            Self::Children(children) => children.each_ref().map(Option::as_ref),
        }
        .into_iter()
        .flatten()
    }

    /// Whether any block under it is in columns.
    pub fn is_in_columns(&self) -> bool {
        self.parts().any(Commitment::is_in_columns)
    }

    /// The hash of the body, and the summary of its rows under the newest schema.
    pub fn commitment(&self, schema: &Schema) -> Result<Commitment, Malformed> {
        let (tag, summary) = match self {
            Self::Block(header, root) => {
                (Tag::Block, widen(root.summary.clone(), header.schema, schema).ok())
            }
            Self::Children([Some(left), Some(right)]) => {
                (Tag::Children, left.summary.merge(&right.summary, schema.types()))
            }
            Self::Children(children) => {
                (Tag::Children, children.iter().flatten().next().map(|only| only.summary.clone()))
            }
        };
        let (summary, mut w) = (summary.ok_or(NO_SUCH_ROWS)?, Writer(Vec::with_capacity(512)));
        match self {
            _ if !self.is_in_columns() => {
                self.encode(schema, &mut w)?;
                Ok(Commitment::new(Hash::of(tag, &[&w.0]), summary))
            }
            Self::Block(header, root) => {
                Ok(Commitment { hash: header.hash(&root.hash), rest: root.rest.clone(), summary })
            }
            Self::Children(children) => {
                let rows =
                    children.each_ref().map(|child| child.as_ref().map_or(0, |it| it.summary.rows));
                let hashes = schema.types().iter().enumerate().map(|(id, &ty)| {
                    w.0.clear();
                    self.parts().for_each(|part| {
                        write_strand(&part.strand(id), ty, part.summary.rows, &mut w)
                    });
                    branch_hash(rows, &w.0)
                });
                Ok(Commitment::of_strands(summary.rows, hashes.zip(summary.columns)))
            }
        }
    }

    /// Writes it, with only the first hash of each part.
    pub fn encode(&self, schema: &Schema, w: &mut Writer) -> Result<(), Malformed> {
        match self {
            Self::Block(header, root) => {
                header.encode(w);
                root.encode(schema.types_at(header.schema)?, w);
            }
            Self::Children(children) => {
                children.iter().for_each(|child| {
                    w.option(child.as_ref(), |child, w| child.encode(schema.types(), w))
                });
            }
        }
        Ok(())
    }
}

/// A summary that is in `version` of the schema, under the newest.
pub fn widen(summary: Summary, version: usize, schema: &Schema) -> Result<Summary, Malformed> {
    summary.widen(schema.types_at(version)?, schema.types()).ok_or(NO_SUCH_ROWS)
}

pub(crate) fn covers_hash(covers: &[Hash]) -> Hash {
    Hash::of_encoded(Tag::Covers, |w| w.list(covers, Hash::encode))
}

impl Address {
    /// The highest level of any spine.
    pub const MAX_LEVEL: u8 = 62;

    /// The node of one block.
    pub fn block(number: u64) -> Self {
        Self { level: 0, index: number }
    }

    /// The node at `level` that is above this one.
    pub fn ancestor(self, level: u8) -> Self {
        Self { level, index: self.index >> (level - self.level) }
    }

    /// The two halves of a node above level 0.
    pub fn children(self) -> [Self; 2] {
        [0, 1].map(|half| Self { level: self.level - 1, index: self.index * 2 + half })
    }

    /// Whether `other` is this node, or one under it.
    pub fn holds(self, other: Self) -> bool {
        other.level <= self.level && other.ancestor(self.level) == self
    }

    /// The numbers of the blocks that the node spans.
    pub fn blocks(self) -> Range<u64> {
        self.index << self.level..(self.index + 1) << self.level
    }

    pub(crate) fn hash(self, body: &Hash, covers: Option<&Hash>) -> Hash {
        Hash::of_encoded(Tag::Spine, |w| {
            w.byte(self.level);
            w.uint(self.index);
            body.encode(w);
            w.option(covers, Hash::encode);
        })
    }
}

impl BlockHeader {
    /// The first hash of a block in columns, given that of its tree.
    pub(crate) fn hash(&self, root: &Hash) -> Hash {
        Hash::of_encoded(Tag::ColumnBlock, |w| {
            self.encode(w);
            root.encode(w);
        })
    }

    /// Writes the header.
    pub fn encode(&self, w: &mut Writer) {
        w.size(self.schema);
        self.first_arrival.encode(w);
        w.int(self.last_arrival.nanos() - self.first_arrival.nanos());
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (schema, first_arrival) = (r.uint()?, Timestamp::decode(r)?);
        let last_arrival =
            first_arrival.nanos().checked_add(r.int()?).and_then(Timestamp::from_nanos);
        Ok(Self {
            schema,
            first_arrival,
            last_arrival: last_arrival.ok_or(Malformed::Invalid("time"))?,
        })
    }
}

impl Cover {
    /// In place of a root: the node has too few rows for each group, though a larger one may not.
    pub const SPARSE: Hash = Hash([0; 32]);
    /// In place of a root: neither this node nor any above it gets the cover.
    pub const ABANDONED: Hash = Hash([1; 32]);

    /// Whether there is anything to open. No tree hashes to either of those marks.
    pub fn is_built(&self) -> bool {
        ![Self::SPARSE, Self::ABANDONED].contains(&self.root)
    }

    /// The root of a cover in columns, given the top of those and what is `described` of them.
    pub fn root(described: &[u8], top: &Hash) -> Hash {
        Hash::of(Tag::Table, &[described, &top.0])
    }

    /// What its node commits to.
    pub fn hash(&self) -> Hash {
        Hash::of_encoded(Tag::Cover, |w| {
            self.encode_header(w);
            self.root.encode(w);
        })
    }

    /// Writes its kind and its version of the schema.
    pub fn encode_header(&self, w: &mut Writer) {
        self.kind.encode(w);
        w.size(self.schema);
    }

    /// Reads a kind and a version of `schema` that has the kind's columns.
    pub fn decode_header(
        schema: &Schema,
        r: &mut Reader<'_>,
    ) -> Result<(CoverKind, usize), Malformed> {
        const INVALID: Malformed = Malformed::Invalid("cover");
        let kind = CoverKind::decode(r)?;
        let (version, last) = (
            r.uint()?,
            match &kind {
                CoverKind::Tree(ids) => *ids.iter().max().ok_or(INVALID)?,
                CoverKind::Groups(id) => *id,
                CoverKind::Sorted(Sorting { key, columns }) => {
                    *columns.iter().flatten().last().unwrap_or(key)
                }
                CoverKind::Rollup(_) => 0,
            },
        );
        (last < schema.types_at(version)?.len()).then_some((kind, version)).ok_or(INVALID)
    }
}

impl CoverKind {
    /// Reads a kind, whose columns may not be any schema's.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match r.byte()? {
            0 => Self::Tree(r.list(MAX_COLUMNS, Reader::uint)?),
            1 => Self::Groups(r.uint()?),
            3 => Self::Sorted(Sorting::decode(MAX_COLUMNS, r)?),
            4 => Self::Rollup(Hash::decode(r)?),
            _ => return Err(Malformed::Invalid("cover")),
        })
    }

    /// Writes the kind. None opens with 2, which the catalogue gives to a block's hints.
    pub fn encode(&self, w: &mut Writer) {
        w.byte(match self {
            Self::Tree(_) => 0,
            Self::Groups(_) => 1,
            Self::Sorted(_) => 3,
            Self::Rollup(_) => 4,
        });
        match self {
            Self::Tree(columns) => w.list(columns, |&id, w| w.size(id)),
            Self::Groups(id) => w.size(*id),
            Self::Sorted(sorting) => sorting.encode(w),
            Self::Rollup(definition) => definition.encode(w),
        }
    }
}
