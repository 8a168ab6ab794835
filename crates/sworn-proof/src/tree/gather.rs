//! Fetching rows by position, which is how a cover refers to them.

use std::sync::Arc;

use sworn_query::codec::Reader;
use sworn_query::{Batch, Schema};

use super::{INVALID, Tree, leaf_sizes};
use crate::leaf::{Unpacker, first_rows};
use crate::source::{Blob, Sealed, Source, StorageError};
use crate::spine::Address;
use crate::state::State;

/// The rows under one spine node.
///
/// A row's position is its block's place under the node, times the layout's block size, plus
/// its place in the order of that block's leaves.
pub struct Rows<'a> {
    schema: &'a Schema,
    block_rows: usize,
    /// By place under the node. Absent if the block has no rows or was not asked for.
    blocks: Vec<Option<Arc<dyn Blob>>>,
}

impl<'a> Rows<'a> {
    /// The most positions of a node that has a cover.
    pub const MAX_POSITIONS: usize = 1 << 23;

    /// All the rows under the node at `address`.
    pub fn under(
        state: &'a State,
        source: &dyn Source,
        address: Address,
    ) -> Result<Self, StorageError> {
        let mut rows = Self::none(state, address)?;
        for (block, number) in rows.blocks.iter_mut().zip(address.blocks()) {
            *block = source.blob(Address::block(number), None)?.map(|stored| stored.value);
        }
        Ok(rows)
    }

    /// Enough of the rows under the node at `address` to gather `positions`.
    pub(crate) fn holding(
        sealed: Sealed<'a>,
        address: Address,
        positions: &[u32],
    ) -> Result<Self, StorageError> {
        let mut rows = Self::none(sealed.state, address)?;
        for place in positions.iter().map(|&position| position as usize / rows.block_rows) {
            if let block @ None = rows.blocks.get_mut(place).ok_or(INVALID)? {
                *block =
                    Some(sealed.blob(Address::block(address.blocks().start + place as u64), None)?);
            }
        }
        Ok(rows)
    }

    fn none(state: &'a State, address: Address) -> Result<Self, StorageError> {
        let block_rows = state.layout.block_rows as usize;
        let blocks = Some(1 << address.level)
            .filter(|&blocks| blocks <= Self::MAX_POSITIONS / block_rows)
            .ok_or(INVALID)?;
        Ok(Self { schema: &state.schema, block_rows, blocks: vec![None; blocks] })
    }

    pub(super) fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// How many bytes the blocks take in storage.
    pub fn stored_bytes(&self) -> usize {
        self.blocks.iter().flatten().map(|blob| blob.size()).sum()
    }

    /// The position of every row, in order.
    pub fn positions(&self) -> Result<Vec<u32>, StorageError> {
        let mut positions = Vec::new();
        for (start, tree) in self.trees(|_| true) {
            positions.extend(tree?.root().rows.map(|row| (start + row) as u32));
        }
        Ok(positions)
    }

    /// Every column of every row, in order of position, under `version` of the schema.
    pub fn all(&self, version: usize) -> Result<Batch, StorageError> {
        let ids = Vec::from_iter(0..self.schema.types_at(version)?.len());
        self.gather(&self.positions()?, version, &ids)
    }

    /// The columns with these `ids`, which must be in order, of the rows at `positions`, under
    /// `version` of the schema. It is an error if a position has no row, or comes twice.
    pub fn gather(
        &self,
        positions: &[u32],
        version: usize,
        ids: &[usize],
    ) -> Result<Batch, StorageError> {
        let wanted =
            Positions::new(self.blocks.len() * self.block_rows, positions).ok_or(INVALID)?;
        let mut rows = Unpacker::new(self.schema.types_at(version)?, ids, positions.len());
        let count = |start: usize| wanted.rank(start + self.block_rows) - wanted.rank(start);
        for (start, tree) in self.trees(|start| count(start) > 0) {
            let tree = Some(tree?).filter(|tree| tree.schema() <= version).ok_or(INVALID)?;
            let (root, types) = (tree.root(), self.schema.types_at(tree.schema())?);
            let (shape, mut next) = (tree.shape_of(&root)?, start);
            let sets = leaf_sizes(&shape).map(|size| {
                next += size;
                wanted.from(next - size) & first_rows(size.min(64))
            });
            // A few rows are read leaf by leaf, and many in one go.
            if count(start) as usize * 8 < root.leaves.len() {
                for (leaf, set) in sets.enumerate().filter(|(_, set)| *set != 0) {
                    rows.add(&mut Reader::new(&tree.leaves(leaf..leaf + 1)?.bytes), types, set)?;
                }
            } else {
                for (leaf, set) in
                    tree.leaves(root.leaves)?.iter().zip(sets).filter(|(_, set)| *set != 0)
                {
                    rows.add(&mut Reader::new(leaf), types, set)?;
                }
            }
        }
        if rows.rows() != positions.len() {
            return Err(INVALID.into());
        } else if positions.is_sorted() {
            return Ok(rows.finish());
        }
        let order: Vec<u32> =
            positions.iter().map(|&position| wanted.rank(position as usize)).collect();
        Ok(Batch::new(
            rows.finish().into_columns().into_iter().map(|column| column.take(&order)).collect(),
        ))
    }

    /// The tree of each block whose first position passes `keep`, with that position.
    fn trees(
        &self,
        keep: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, Result<Tree, StorageError>)> {
        let blocks = (0..).step_by(self.block_rows).zip(&self.blocks);
        blocks.filter_map(move |(start, blob)| {
            Some((start, Tree::open(Arc::clone(blob.as_ref().filter(|_| keep(start))?))))
        })
    }
}

/// A set of positions, as words of 64 that each know how many members come before them.
struct Positions(Vec<(u64, u32)>);

impl Positions {
    fn new(limit: usize, members: &[u32]) -> Option<Self> {
        let mut words = vec![(0u64, 0); limit / 64 + 1];
        for &member in members {
            words.get_mut(member as usize / 64)?.0 |= 1 << (member % 64);
        }
        words.iter_mut().fold(0, |count, (word, before)| {
            *before = count;
            count + word.count_ones()
        });
        Some(Self(words))
    }

    /// How many members are below `position`.
    fn rank(&self, position: usize) -> u32 {
        let (word, before) = self.0[position / 64];
        before + (word & ((1 << (position % 64)) - 1)).count_ones()
    }

    /// Which of the 64 positions from `start` are members.
    fn from(&self, start: usize) -> u64 {
        let word = |index: usize| self.0.get(index).map_or(0, |(word, _)| u128::from(*word));
        ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64
    }
}
