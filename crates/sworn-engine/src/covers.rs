//! Which tree covers a layout asks for, and building those that are missing.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use sworn_proof::tree::{Built, Rows, build_cover};
use sworn_proof::{Address, Cover, CoverKind, Hash, Layout, LayoutKind, Seed, State, StorageError};
use sworn_query::Column;
use sworn_query::codec::Writer;

use crate::arrange::{Arrangement, arrange, block_columns};
use crate::spine::{Change, Draft};
use crate::storage::Life;

/// `auto` sorts at the first level that spans each of these numbers of rows.
const AUTO_SIZES: [u64; 3] = [1 << 12, 1 << 16, 1 << 20];
/// A node whose blocks are larger than this gets no tree cover, which bounds memory.
const MAX_NODE_BYTES: usize = 128 << 20;
/// Covers are built together, on all cores, until they span this many cells or blocks.
const WAVE_CELLS: u64 = 12 << 20;
const WAVE_BLOCKS: u64 = 1 << 12;

/// The lowest level whose nodes span at least `rows` rows.
pub(crate) fn level_spanning(rows: u64, layout: &Layout) -> u8 {
    rows.div_ceil(layout.block_rows.into()).next_power_of_two().ilog2() as u8
}

/// The full nodes that get tree covers, and those that lose them, when a stream grows from
/// `old` to `new` full blocks.
fn changes(layout: &Layout, old: u64, new: u64) -> (BTreeSet<Address>, BTreeSet<Address>) {
    let top = (Rows::MAX_POSITIONS as u32 / layout.block_rows).ilog2() as u8;
    let newly_full =
        |level: u8| (old >> level..new >> level).map(move |index| Address { level, index });
    let gained = match layout.kind {
        LayoutKind::Tm | LayoutKind::Tmkd => BTreeSet::new(),
        LayoutKind::Auto => AUTO_SIZES
            .into_iter()
            .flat_map(|rows| newly_full(level_spanning(rows, layout)))
            .collect(),
        LayoutKind::Dmkd => (0..=top).flat_map(newly_full).collect(),
        LayoutKind::Emkd => {
            let (old, new) = (exponential(old, top), exponential(new, top));
            return (&new - &old, &old - &new);
        }
    };
    (gained, BTreeSet::new())
}

/// The paper's forest over `blocks` blocks: one or two nodes a level, the oldest the largest.
/// A node above `top` gives way to its descendants there, and a block is a kd-tree already.
fn exponential(blocks: u64, top: u8) -> BTreeSet<Address> {
    let (mut nodes, mut start) = (BTreeSet::new(), 0);
    for level in (1..(blocks + 1).ilog2() as u8).rev() {
        let end = start + ((1 + ((blocks + 1) >> level & 1)) << level);
        let level = level.min(top);
        nodes.extend((start >> level..end >> level).map(|index| Address { level, index }));
        start = end;
    }
    nodes
}

fn kinds(state: &State) -> Vec<CoverKind> {
    match state.layout.kind {
        LayoutKind::Emkd => {
            vec![CoverKind::Tree(block_columns(&state.layout, state.schema.time()))]
        }
        _ => state.layout.index.iter().map(|&id| CoverKind::Tree(vec![id])).collect(),
    }
}

/// A seed of its own for each cover.
pub(crate) fn cover_seed(seed: Seed, address: Address, kind: &CoverKind) -> Seed {
    seed.derive(&Writer::collect(|w| {
        w.raw(b"cover");
        w.byte(address.level);
        w.uint(address.index);
        kind.encode(w);
    }))
}

/// A cover that is built and not yet stored.
pub(crate) struct NewCover {
    pub(crate) address: Address,
    pub(crate) kind: CoverKind,
    pub(crate) root: Hash,
    pub(crate) blob: Vec<u8>,
}

impl Draft<'_> {
    /// Brings the tree covers up to date with the rows.
    pub(crate) fn cover_with_trees(&mut self, seed: Seed) -> Result<(), StorageError> {
        let block_rows = u64::from(self.state.layout.block_rows);
        let (gained, lost) = changes(
            &self.state.layout,
            self.state.covered / block_rows,
            self.state.rows.end / block_rows,
        );
        for address in lost {
            let node = self.edit(address, Change::Rows)?;
            self.update([(address, node)].into(), Change::Covers)?;
        }
        let kinds = kinds(self.state);
        let jobs: Vec<(Address, &CoverKind)> = gained
            .into_iter()
            .flat_map(|address| kinds.iter().map(move |kind| (address, kind)))
            .collect();
        let wave_blocks =
            WAVE_BLOCKS.min(WAVE_CELLS / (block_rows * self.state.schema.types().len() as u64));
        for jobs in jobs.chunk_by(|a, b| a.0.level == b.0.level) {
            for wave in jobs.chunks((wave_blocks >> jobs[0].0.level).max(1) as usize) {
                let state = &*self.state;
                let rows = wave
                    .iter()
                    .map(|(address, _)| Rows::under(state, self.storage, *address))
                    .collect::<Result<Vec<_>, _>>()?;
                let small_enough = wave
                    .par_iter()
                    .zip(&rows)
                    .filter(|(_, rows)| rows.stored_bytes() <= MAX_NODE_BYTES);
                let covers = small_enough.map(|(&(address, kind), rows)| {
                    let Built { root, blob } =
                        build(rows, kind, state.schema.version(), cover_seed(seed, address, kind))?;
                    Ok(NewCover { address, kind: kind.clone(), root: root.hash, blob })
                });
                let covers = covers.collect::<Result<_, StorageError>>()?;
                self.attach(covers)?;
            }
        }
        Ok(())
    }

    /// Stores covers of nodes that are all on one level, and commits those nodes to them.
    pub(crate) fn attach(&mut self, covers: Vec<NewCover>) -> Result<(), StorageError> {
        let mut nodes = BTreeMap::new();
        for NewCover { address, kind, root, blob } in covers {
            self.storage.put_blob(address, Some(&kind), blob, Life::of(address, self.state))?;
            let mut node =
                nodes.remove(&address).map_or_else(|| self.sealed().node(address), Ok)?;
            node.covers.retain(|cover| cover.kind != kind);
            node.covers.push(Cover { kind, schema: self.state.schema.version(), root });
            nodes.insert(address, node);
        }
        self.update(nodes, Change::Covers)
    }
}

fn build(
    rows: &Rows<'_>,
    kind: &CoverKind,
    version: usize,
    seed: Seed,
) -> Result<Built, StorageError> {
    let positions = rows.positions()?;
    let Arrangement { mut order, shape } = {
        let keys = kind
            .columns()
            .iter()
            .map(|&id| rows.gather(&positions, version, &[id]))
            .collect::<Result<Vec<_>, _>>()?;
        let columns: Vec<&Column> = keys.iter().flat_map(|key| key.columns()).collect();
        arrange(&columns, 0..positions.len() as u32)
    };
    order.iter_mut().for_each(|row| *row = positions[*row as usize]);
    drop(positions);
    build_cover(rows, &order, &shape, version, seed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_forest_has_one_or_two_nodes_a_level_and_no_gaps() {
        for blocks in 3..300 {
            let mut nodes = Vec::from_iter(exponential(blocks, 20));
            for level in 1..=nodes.last().unwrap().level {
                assert!((1..=2).contains(&nodes.iter().filter(|node| node.level == level).count()));
            }
            nodes.sort_by_key(|node| node.blocks().start);
            let end = nodes.iter().fold(0, |end, node| {
                assert_eq!(node.blocks().start, end);
                node.blocks().end
            });
            assert!((1..=2).contains(&(blocks - end)), "the rest are blocks");
        }
    }
}
