//! Which tree covers a layout asks for, and building those that are missing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rayon::prelude::*;
use sworn_proof::tree::{Built, Rows, build_cover};
use sworn_proof::{
    Address, Cover, CoverKind, Layout, LayoutKind, Origin, Sealed, Seed, State, StorageError,
};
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
/// Covers are prepared for this many rows at a time, which bounds their memory.
const PREPARED_ROWS: u64 = 1 << 20;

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
#[derive(Clone, Debug)]
pub(crate) struct NewCover {
    pub(crate) address: Address,
    pub(crate) cover: Cover,
    pub(crate) blob: Vec<u8>,
}

/// Tree covers that were built from a snapshot, while writes went on.
#[derive(Clone, Debug)]
pub struct Prepared {
    origin: Origin,
    /// How many rows had been erased. After another erasure, a cover may be missing from these.
    erased: u64,
    /// The row numbers that they bring up to date.
    rows: Range<u64>,
    /// Each wave is on one level. A cover comes with the count of its rows, which tells
    /// whether any have gone since.
    waves: Vec<Vec<(NewCover, u64)>>,
}

impl Prepared {
    /// Builds the next covers that a stream lacks, unless it lacks none.
    pub fn build(sealed: Sealed<'_>, seed: Seed) -> Result<Option<Self>, StorageError> {
        let State { origin, rows, covered, erased, .. } = sealed.state;
        let rows = *covered..rows.end.min(covered.max(&rows.start) + PREPARED_ROWS);
        let waves =
            waves(sealed, rows.end)?.into_iter().map(|wave| build_wave(sealed, &wave, seed));
        let waves = waves.collect::<Result<_, _>>()?;
        Ok((!rows.is_empty()).then_some(Self { origin: *origin, erased: *erased, rows, waves }))
    }
}

impl Draft<'_> {
    /// Brings all the covers up to date with the rows.
    pub(crate) fn cover(&mut self, seed: Seed) -> Result<(), StorageError> {
        for wave in waves(self.sealed(), self.state.rows.end)? {
            let covers = build_wave(self.sealed(), &wave, seed)?;
            self.attach(covers.into_iter().map(|(cover, _)| cover).collect())?;
        }
        self.finish_covering(self.state.rows.end, seed)
    }

    pub(crate) fn attach_prepared(
        &mut self,
        prepared: Prepared,
        seed: Seed,
    ) -> Result<(), StorageError> {
        if (prepared.origin, prepared.rows.start, prepared.erased)
            != (self.state.origin, self.state.covered, self.state.erased)
        {
            return Ok(());
        }
        for wave in prepared.waves {
            let mut current = Vec::new();
            for (cover, rows) in wave {
                let node = self.sealed().find_node(cover.address)?;
                current.extend(node.is_some_and(|node| node.body.rows() == rows).then_some(cover));
            }
            self.attach(current)?;
        }
        self.finish_covering(prepared.rows.end, seed)
    }

    /// Drops the tree covers that are outdated once those up to row `end` are in, and rolls up.
    fn finish_covering(&mut self, end: u64, seed: Seed) -> Result<(), StorageError> {
        for address in changes_up_to(self.state, end).1 {
            if self.sealed().find_node(address)?.is_some() {
                let node = self.edit(address, Change::Rows)?;
                self.update([(address, node)].into(), Change::Covers)?;
            }
        }
        if end > self.state.covered {
            self.cover_with_rollups(end, seed)?;
        }
        self.state.covered = end;
        Ok(())
    }

    /// Stores covers of nodes that are all on one level, and commits those nodes to them.
    pub(crate) fn attach(&mut self, covers: Vec<NewCover>) -> Result<(), StorageError> {
        let mut nodes = BTreeMap::new();
        for NewCover { address, cover, blob } in covers {
            self.storage.put_blob(
                address,
                Some(&cover.kind),
                blob,
                Life::of(address, self.state),
            )?;
            let mut node =
                nodes.remove(&address).map_or_else(|| self.sealed().node(address), Ok)?;
            node.covers.retain(|old| old.kind != cover.kind);
            node.covers.push(cover);
            nodes.insert(address, node);
        }
        self.update(nodes, Change::Covers)
    }
}

fn changes_up_to(
    State { layout, covered, rows, .. }: &State,
    end: u64,
) -> (BTreeSet<Address>, BTreeSet<Address>) {
    let block_rows = u64::from(layout.block_rows);
    let (mut gained, lost) =
        changes(layout, covered.max(&rows.start).min(&end) / block_rows, end / block_rows);
    // The cover of a node that has begun to expire would not last.
    gained.retain(|address| address.blocks().start * block_rows >= rows.start);
    (gained, lost)
}

/// A cover to build.
type Job = (Address, CoverKind);

/// The tree covers that the rows up to `end` lack, in groups to build together.
fn waves(sealed: Sealed<'_>, end: u64) -> Result<Vec<Vec<Job>>, StorageError> {
    let (state, kinds, mut jobs) = (sealed.state, kinds(sealed.state), Vec::new());
    for address in changes_up_to(state, end).0.into_iter().filter(|_| !kinds.is_empty()) {
        let Some(node) = sealed.find_node(address)? else { continue };
        jobs.extend(
            kinds
                .iter()
                .filter(|kind| node.cover(kind).is_none())
                .map(|kind| (address, kind.clone())),
        );
    }
    let block_cells = u64::from(state.layout.block_rows) * state.schema.types().len() as u64;
    let wave_blocks = WAVE_BLOCKS.min(WAVE_CELLS / block_cells);
    let levels = jobs.chunk_by(|a, b| a.0.level == b.0.level);
    let waves =
        levels.flat_map(|jobs| jobs.chunks((wave_blocks >> jobs[0].0.level).max(1) as usize));
    Ok(waves.map(<[_]>::to_vec).collect())
}

/// Builds covers on all cores, and counts the rows of each.
fn build_wave(
    Sealed { state, source }: Sealed<'_>,
    wave: &[Job],
    seed: Seed,
) -> Result<Vec<(NewCover, u64)>, StorageError> {
    let rows = wave.iter().map(|(address, _)| Rows::under(state, source, *address));
    let (rows, schema) = (rows.collect::<Result<Vec<_>, _>>()?, state.schema.version());
    let jobs = wave
        .par_iter()
        .zip(&rows)
        .filter(|(_, rows)| (1..=MAX_NODE_BYTES).contains(&rows.stored_bytes()));
    let covers = jobs.map(|((address, kind), rows)| {
        let Built { root, blob } = build(rows, kind, schema, cover_seed(seed, *address, kind))?;
        let cover = Cover { kind: kind.clone(), schema, root: root.hash };
        Ok((NewCover { address: *address, cover, blob }, root.summary.rows))
    });
    covers.collect()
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
