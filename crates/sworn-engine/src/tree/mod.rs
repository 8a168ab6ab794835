//! The stored form of a tree in rows, which is read by offset.
//!
//! After a fixed header come the shape, a block's leaf offsets, the records of the larger
//! branches, and last a block's leaves or a cover's row positions. Small subtrees have no
//! records: a prover computes them again from their rows.

mod blob;

mod shape;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use blob::{Blob, StorageError};

pub use shape::Shape;
pub(crate) use shape::{BRANCH, leaf_sizes};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::{Batch, Type};
use sworn_verify::leaf::Unpacker;
use sworn_verify::{Commitment, Seed};

/// In place of the version, this opens a cover as a mirror received it, until that is checked.
pub const UNCHECKED: u8 = 0;
/// The most positions under a node that has tree covers.
pub(crate) const MAX_POSITIONS: usize = 1 << 23;
const HEADER_BYTES: usize = 58;
/// One read of this size takes in the header, shape and leaf offsets of a usual block.
pub(crate) const FIRST_READ: usize = 1024;
/// The format that last changed a tree in rows. Any later one is of a tree in columns.
pub(crate) const IN_ROWS: u8 = 1;
pub(crate) const INVALID: Malformed = Malformed::Invalid("tree");

/// A tree, ready to store.
#[derive(Clone, Debug)]
pub struct Built {
    /// What it commits to.
    pub root: Commitment,
    /// Its stored form.
    pub blob: Vec<u8>,
}

/// A stored tree.
pub struct Tree {
    blob: Arc<dyn Blob>,
    header: Header,
    /// The first bytes of the blob.
    start: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) schema: u32,
    pub(crate) seed: Seed,
    pub(crate) rows: u32,
    pub(crate) leaves: u32,
    /// The size of a row position, or 0 in a block.
    pub(crate) position_bytes: u8,
    /// The size of all the records, and of the last, which is the root's.
    pub(crate) record_bytes: u32,
    pub(crate) root_bytes: u32,
    /// The size of the leaves, which a cover does not store.
    pub(crate) leaf_bytes: u32,
}

/// Where one node's parts are in its tree.
#[derive(Clone, Debug)]
pub(crate) struct Subtree {
    pub(crate) rows: Range<usize>,
    pub(crate) leaves: Range<usize>,
    /// Where it starts in the shape.
    shape: usize,
    /// Empty if it has no record.
    record: Range<usize>,
}

/// Consecutive leaves of a tree.
#[derive(Debug, Default)]
pub(crate) struct Leaves {
    pub(crate) bytes: Vec<u8>,
    pub(crate) ends: Vec<usize>,
}

impl Tree {
    /// Reads the header.
    pub fn open(blob: Arc<dyn Blob>) -> Result<Self, StorageError> {
        let start = blob.read(0..blob.size().min(FIRST_READ))?;
        Self::new(blob, start)
    }

    pub(crate) fn new(blob: Arc<dyn Blob>, start: Vec<u8>) -> Result<Self, StorageError> {
        Ok(Self { header: Header::decode(&mut Reader::new(&start))?, blob, start })
    }

    /// Like [`open`](Self::open), unless the blob is an [`UNCHECKED`] cover.
    pub fn open_if_checked(blob: Arc<dyn Blob>) -> Result<Option<Self>, StorageError> {
        let start = blob.read(0..blob.size().min(FIRST_READ))?;
        (start.first() != Some(&UNCHECKED)).then(|| Self::new(blob, start)).transpose()
    }

    /// The version of the schema that the tree is in.
    pub fn schema(&self) -> usize {
        self.header.schema as usize
    }

    /// The seed of its salts.
    pub fn seed(&self) -> Seed {
        self.header.seed
    }

    /// How it is split.
    pub fn shape(&self) -> Result<Shape, StorageError> {
        Ok(Shape::parse(self.shape_of(&self.root())?.into_owned())?)
    }

    /// The packed leaves of a block, one after another.
    pub fn block_leaves(&self) -> Result<Vec<u8>, StorageError> {
        Ok(self.leaves(self.root().leaves)?.bytes)
    }

    /// The positions of all the rows of a cover, in the order of its leaves.
    pub fn cover_positions(&self) -> Result<Vec<u32>, StorageError> {
        self.positions(self.root().rows)
    }

    pub(crate) fn is_cover(&self) -> bool {
        self.header.position_bytes > 0
    }

    /// About how many bytes the leaves of `subtree` take.
    pub(crate) fn leaf_bytes(&self, subtree: &Subtree) -> usize {
        subtree.rows.len() * self.header.leaf_bytes as usize / self.header.rows as usize
    }

    pub(crate) fn root(&self) -> Subtree {
        let Header { rows, leaves, record_bytes, root_bytes, .. } = self.header;
        let record = (record_bytes - root_bytes) as usize..record_bytes as usize;
        Subtree { rows: 0..rows as usize, leaves: 0..leaves as usize, shape: 0, record }
    }

    /// The two halves of `subtree`, unless it is too small to have a record.
    pub(crate) fn children(
        &self,
        subtree: &Subtree,
        types: &[Type],
    ) -> Result<Option<[(Subtree, Commitment); 2]>, StorageError> {
        if subtree.record.is_empty() {
            return Ok(None);
        }
        let bytes = self.read(self.header.records_at(), subtree.record.clone())?;
        let r = &mut Reader::new(&bytes);
        let left_leaves = r.uint::<u32>()? as usize;
        let mut child = || {
            let (commitment, start, len) = (
                Commitment::decode(types, r)?,
                r.uint::<u32>()? as usize,
                r.uint::<u32>()? as usize,
            );
            // A record comes after those of its children, so a walk must end.
            (start + len <= subtree.record.start)
                .then_some((commitment, start..start + len))
                .ok_or(INVALID)
        };
        let (left, right) = (child()?, child()?);
        let Subtree { rows, leaves, shape, .. } = subtree;
        let (row, leaf) = (rows.start + left.0.summary.rows as usize, leaves.start + left_leaves);
        if !(rows.start + 1..rows.end).contains(&row)
            || !(leaves.start + 1..leaves.end).contains(&leaf)
        {
            return Err(INVALID.into());
        }
        Ok(Some([
            (
                Subtree {
                    rows: rows.start..row,
                    leaves: leaves.start..leaf,
                    shape: shape + 1,
                    record: left.1,
                },
                left.0,
            ),
            (
                Subtree {
                    rows: row..rows.end,
                    leaves: leaf..leaves.end,
                    shape: shape + 2 * left_leaves,
                    record: right.1,
                },
                right.0,
            ),
        ]))
    }

    pub(crate) fn shape_of(&self, subtree: &Subtree) -> Result<Cow<'_, [u8]>, StorageError> {
        self.read(HEADER_BYTES, subtree.shape..subtree.shape + 2 * subtree.leaves.len() - 1)
    }

    /// Consecutive leaves of a block.
    pub(crate) fn leaves(&self, leaves: Range<usize>) -> Result<Leaves, StorageError> {
        let offsets =
            self.read(self.header.offsets_at(), leaves.start * 4..(leaves.end + 1) * 4)?;
        let offsets: Vec<usize> = offsets
            .as_chunks()
            .0
            .iter()
            .map(|&offset| u32::from_le_bytes(offset) as usize)
            .collect();
        let (true, [start, ends @ ..]) = (offsets.is_sorted(), offsets.as_slice()) else {
            return Err(INVALID.into());
        };
        let bytes = self
            .read(self.header.payload_at(), *start..*ends.last().unwrap_or(start))?
            .into_owned();
        Ok(Leaves { bytes, ends: ends.iter().map(|end| end - start).collect() })
    }

    /// Where consecutive rows of a cover are, as [`Rows`](crate::rows::Rows) numbers them.
    pub(crate) fn positions(&self, rows: Range<usize>) -> Result<Vec<u32>, StorageError> {
        let size = Some(usize::from(self.header.position_bytes))
            .filter(|&size| size > 0)
            .ok_or(INVALID)?;
        let bytes = self.read(self.header.payload_at(), rows.start * size..rows.end * size)?;
        let position = |bytes: &[u8]| {
            bytes.iter().rev().fold(0, |position, &byte| position << 8 | u32::from(byte))
        };
        Ok(bytes.chunks_exact(size).map(position).collect())
    }

    fn read(&self, part: usize, range: Range<usize>) -> Result<Cow<'_, [u8]>, StorageError> {
        let range = part + range.start..part + range.end;
        self.start
            .get(range.clone())
            .map_or_else(|| self.blob.read(range).map(Cow::Owned), |bytes| Ok(bytes.into()))
    }
}

/// The rows of a block, from its packed `leaves`, if they are as many as `shape` has.
pub fn unpack_block(leaves: &[u8], shape: &Shape, types: &[Type]) -> Result<Batch, Malformed> {
    let mut rows = Unpacker::new(types, &Vec::from_iter(0..types.len()), shape.rows());
    Reader::whole(leaves, |r| shape.leaves().try_for_each(|_| rows.add(r, types, u64::MAX)))?;
    (rows.rows() == shape.rows()).then(|| rows.finish()).ok_or(INVALID)
}

impl Header {
    pub(crate) fn encode(&self, w: &mut Writer) {
        w.raw(&[IN_ROWS, self.position_bytes]);
        w.raw(&self.seed.0);
        let figures = [
            self.schema,
            self.rows,
            self.leaves,
            self.record_bytes,
            self.root_bytes,
            self.leaf_bytes,
        ];
        figures.iter().for_each(|figure| w.raw(&figure.to_le_bytes()));
    }

    fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        (r.version(Record::TREE)? == IN_ROWS).then_some(()).ok_or(INVALID)?;
        let (position_bytes, seed) = (r.byte()?, Seed(r.array()?));
        let mut next = || r.array().map(u32::from_le_bytes);
        let header = Self {
            position_bytes,
            seed,
            schema: next()?,
            rows: next()?,
            leaves: next()?,
            record_bytes: next()?,
            root_bytes: next()?,
            leaf_bytes: next()?,
        };
        let sound = (1..=header.rows).contains(&header.leaves)
            && header.rows as usize <= MAX_POSITIONS
            && header.root_bytes <= header.record_bytes;
        sound.then_some(header).ok_or(INVALID)
    }

    fn offsets_at(&self) -> usize {
        HEADER_BYTES + 2 * self.leaves as usize - 1
    }

    fn records_at(&self) -> usize {
        self.offsets_at()
            + if self.position_bytes == 0 { (self.leaves as usize + 1) * 4 } else { 0 }
    }

    fn payload_at(&self) -> usize {
        self.records_at() + self.record_bytes as usize
    }
}

impl Leaves {
    /// Packs consecutive rows of `batch`, from the first, into leaves of the given sizes.
    pub(crate) fn pack(batch: &Batch, mut row: usize, sizes: impl Iterator<Item = usize>) -> Self {
        let (mut w, mut ends) = (Writer::default(), Vec::new());
        for size in sizes {
            sworn_verify::leaf::encode(batch, row..row + size, &mut w);
            row += size;
            ends.push(w.0.len());
        }
        Self { bytes: w.0, ends }
    }

    pub(crate) fn get(&self, leaf: usize) -> &[u8] {
        &self.bytes[leaf.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[leaf]]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|leaf| self.get(leaf))
    }
}
