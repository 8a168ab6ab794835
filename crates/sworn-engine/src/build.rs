//! Hashing rows into a tree of a given shape. Publishers and mirrors both build with this.

use std::ops::Range;

use sworn_types::codec::{Malformed, Writer};
use sworn_types::{Batch, Schema, Type};
use sworn_verify::{Commitment, Seed, bits, leaf};

use crate::rows::Rows;
use crate::tree::Built;
use crate::tree::{BRANCH, Header, INVALID, Shape, StorageError};

/// A block stores no record for a subtree of this many rows or fewer.
const BLOCK_UNRECORDED_ROWS: u64 = 128;
/// The rows of a cover of one block are read together, so its limit is higher,
const NEAR_UNRECORDED_ROWS: u64 = 256;
/// and those of any other are scattered.
const FAR_UNRECORDED_ROWS: u64 = 64;

/// The tree of a block whose rows are those of `batch`, in that order. They are in `version`
/// of the schema, and there must be as many as `shape` has.
pub fn build_block(
    batch: &Batch,
    shape: &Shape,
    schema: &Schema,
    version: usize,
    seed: Seed,
) -> Result<Built, Malformed> {
    let mut hasher = Hasher::new(shape, schema.types_at(version)?, seed, BLOCK_UNRECORDED_ROWS);
    let (mut leaves, mut offsets) = (Writer::default(), vec![0; 4]);
    hasher.add(batch, shape.leaves(), |leaf| {
        leaves.raw(leaf);
        offsets.extend((leaves.0.len() as u32).to_le_bytes());
    })?;
    hasher.finish(version, 0, &offsets, &leaves.0)
}

/// The tree of a cover of `rows`, which takes them in the order of `positions`. There must be
/// as many of those as `shape` has rows.
pub fn build_cover(
    rows: &Rows<'_>,
    positions: &[u32],
    shape: &Shape,
    version: usize,
    seed: Seed,
) -> Result<Built, StorageError> {
    let types = rows.schema().types_at(version)?;
    let unrecorded_rows =
        if rows.blocks() == 1 { NEAR_UNRECORDED_ROWS } else { FAR_UNRECORDED_ROWS };
    let mut hasher = Hasher::new(shape, types, seed, unrecorded_rows);
    let sizes: Vec<usize> = shape.leaves().collect();
    let mut rest = positions;
    for sizes in sizes.chunks(sizes.len().div_ceil(rows.stripes())) {
        let stripe = rest.split_off(..sizes.iter().sum()).ok_or(INVALID)?;
        let batch = rows.gather(stripe, version, &Vec::from_iter(0..types.len()))?;
        hasher.add(&batch, sizes.iter().copied(), |_| {})?;
    }
    let size = bits::width(positions.iter().max().map_or(0, |&max| max.into())).div_ceil(8).max(1);
    // Each position is stored whole, and the next overwrites what is not wanted of it.
    let mut payload = vec![0; positions.len() * usize::from(size) + 4];
    for (position, at) in positions.iter().zip((0..).step_by(size.into())) {
        payload[at..at + 4].copy_from_slice(&position.to_le_bytes());
    }
    payload.truncate(payload.len() - 4);
    Ok(hasher.finish(version, size, &[], &payload)?)
}

/// Folds leaves into their root as they come.
struct Hasher<'a> {
    shape: &'a Shape,
    /// The nodes of the shape that are still to come.
    rest: &'a [u8],
    types: &'a [Type],
    seed: Seed,
    unrecorded_rows: u64,
    /// The branches above the next leaf, each with its left half once that is done.
    path: Vec<Option<Done>>,
    root: Option<Done>,
    leaves: u32,
    leaf_bytes: usize,
    records: Writer,
}

struct Done {
    commitment: Commitment,
    leaves: u32,
    record: Range<usize>,
}

impl<'a> Hasher<'a> {
    fn new(shape: &'a Shape, types: &'a [Type], seed: Seed, unrecorded_rows: u64) -> Self {
        let (path, records) = Default::default();
        Self {
            shape,
            rest: shape.bytes(),
            types,
            seed,
            unrecorded_rows,
            path,
            root: None,
            leaves: 0,
            leaf_bytes: 0,
            records,
        }
    }

    /// Packs all of `batch` into the next leaves, which have these sizes, and shows `keep` each.
    fn add(
        &mut self,
        batch: &Batch,
        sizes: impl Iterator<Item = usize>,
        mut keep: impl FnMut(&[u8]),
    ) -> Result<(), Malformed> {
        let (mut w, mut row) = (Writer::default(), 0);
        for size in sizes {
            while self.rest.split_off_first() == Some(&BRANCH) {
                self.path.push(None);
            }
            w.0.clear();
            let summary = leaf::encode(batch, row..row + size, &mut w);
            let commitment =
                Commitment::new(leaf::hash(&self.seed.salt(self.leaves), &w.0), summary);
            keep(&w.0);
            (row, self.leaves, self.leaf_bytes) =
                (row + size, self.leaves + 1, self.leaf_bytes + w.0.len());
            let mut done = Done { commitment, leaves: 1, record: 0..0 };
            while let Some(left) = self.path.pop_if(|left| left.is_some()).flatten() {
                done = self.join(left, done)?;
            }
            *self.path.last_mut().unwrap_or(&mut self.root) = Some(done);
        }
        Ok(())
    }

    fn join(&mut self, left: Done, right: Done) -> Result<Done, Malformed> {
        let commitment = Commitment::branch(&left.commitment, &right.commitment, self.types)?;
        let (w, mut record) = (&mut self.records, 0..0);
        if commitment.summary.rows > self.unrecorded_rows {
            record.start = w.0.len();
            w.uint(left.leaves);
            for child in [&left, &right] {
                child.commitment.encode(self.types, w);
                w.size(child.record.start);
                w.size(child.record.len());
            }
            record.end = w.0.len();
        }
        Ok(Done { commitment, leaves: left.leaves + right.leaves, record })
    }

    fn finish(
        self,
        version: usize,
        position_bytes: u8,
        offsets: &[u8],
        payload: &[u8],
    ) -> Result<Built, Malformed> {
        let root = self.root.ok_or(INVALID)?;
        let small =
            |figure: usize| u32::try_from(figure).map_err(|_| Malformed::Invalid("size of a tree"));
        let header = Header {
            schema: small(version)?,
            seed: self.seed,
            rows: small(root.commitment.summary.rows as usize)?,
            leaves: root.leaves,
            position_bytes,
            record_bytes: small(self.records.0.len())?,
            root_bytes: small(root.record.len())?,
            leaf_bytes: small(self.leaf_bytes)?,
        };
        let header = Writer::collect(|w| header.encode(w));
        Ok(Built {
            root: root.commitment,
            blob: [&header, self.shape.bytes(), offsets, &self.records.0, payload].concat(),
        })
    }
}
