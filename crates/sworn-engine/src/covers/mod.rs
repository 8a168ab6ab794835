//! Bringing a stream's covers up to date with its rows and its layout.
//!
//! Covers are built from a snapshot, a stretch of rows at a time, and then attached in a short
//! write. A block that is not in its layout's form is sealed again first.

mod automatic;
pub(crate) mod rollups;
pub(crate) mod sorted;
mod trees;
mod waves;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use sworn_types::Outline;
use sworn_types::codec::Writer;
use sworn_types::time::SECOND;
use sworn_verify::Commitment;
use sworn_verify::{
    Address, Author, Body, Cover, CoverKind, Layout, Origin, Seed, SpineNode, State,
};

use self::waves::Wave;
use crate::block::is_in_columns;
use crate::moment::Moment;
use crate::parallel;
use crate::scan::{WAVE, read_blocks};
use crate::source::Sealed;
use crate::spine::{Change, Draft};
use crate::storage::Life;
use crate::tree::StorageError;

/// A node gets a roll-up if it has this many rows for each group, unless that was learned.
pub(crate) const ROWS_PER_GROUP: u32 = 8;
/// Covers are prepared for this many rows at a time, which bounds their memory. It is two large nodes.
const PREPARED_ROWS: u64 = 2 << 20;
/// Each write undoes the covers of the nodes that still have room, so those wait for a pause this long.
const QUIET: i128 = SECOND;

/// The level of the smallest nodes with covers in columns, and that of the largest with sorted ones.
pub(crate) fn levels(layout: &Layout) -> [u8; 2] {
    let spanning =
        |rows: u64| rows.div_ceil(layout.block_rows.into()).next_power_of_two().ilog2() as u8;
    [spanning(1 << 16).min(4), spanning(1 << 20).min(8)]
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
    /// Empty if it only marks that the node gets none.
    pub(crate) blob: Arc<Vec<u8>>,
    /// The count of its rows, which tells whether any have gone since, if none has come.
    pub(crate) rows: u64,
}

/// What a stream lacked, as it was prepared from a snapshot while writes went on.
#[derive(Clone, Debug)]
pub struct Prepared {
    origin: Origin,
    /// How many rows had been erased. After another erasure, a cover may be missing from these.
    erased: u64,
    /// The layout that it had, and the same with its automatic roll-ups chosen.
    layouts: [Layout; 2],
    /// The row numbers that it brings up to date.
    rows: Range<u64>,
    /// The number of the next row. A node that has it or a later one has changed.
    next_row: u64,
    /// The blocks to seal again in their layout's form.
    misshapen: Vec<u64>,
    covers: Vec<NewCover>,
}

/// The blocks that hold the rows for which covers are being prepared.
pub(crate) struct Stretch<'a> {
    pub(crate) sealed: Sealed<'a>,
    blocks: Range<u64>,
    /// The blocks that are closed, have not begun to expire, and are before its end.
    settled: Range<u64>,
    /// Whether it ends with the stream, which is not being written to.
    is_last: bool,
    pub(crate) seed: Seed,
}

impl Stretch<'_> {
    fn is_settled(&self, address: Address) -> bool {
        self.settled.start <= address.blocks().start && address.blocks().end <= self.settled.end
    }

    /// Its nodes at `level` whose covers would last.
    fn nodes(&self, level: u8) -> Result<Vec<(Address, SpineNode)>, StorageError> {
        let all = (self.blocks.start >> level..=(self.blocks.end - 1) >> level)
            .map(|index| Address { level, index });
        let lasting = all.filter(|&address| self.is_last || self.is_settled(address));
        let found =
            lasting.map(|address| Ok(self.sealed.find_node(address)?.map(|node| (address, node))));
        found.filter_map(Result::transpose).collect()
    }

    /// The lowest and the highest level that has covers. The root of a small stream has them too.
    fn levels(&self) -> [u8; 2] {
        let top = self.sealed.state.root.as_ref().map_or(0, |root| root.address.level);
        [levels(&self.sealed.state.layout)[0].min(top), top]
    }
}

impl Prepared {
    /// Prepares the next that a stream lacks, unless there is nothing to do for now.
    pub fn build(sealed: Sealed<'_>, moment: Moment) -> Result<Option<Self>, StorageError> {
        let is_busy = sealed
            .state
            .last_arrival
            .is_some_and(|last| (moment.now.nanos() - last.nanos()).abs() < QUIET);
        Self::next(sealed, is_busy, moment.seed)
    }

    fn next(sealed: Sealed<'_>, is_busy: bool, seed: Seed) -> Result<Option<Self>, StorageError> {
        let state @ State { origin, rows, covered, erased, layout, .. } = sealed.state;
        let (start, layouts) = (*covered.max(&rows.start), [layout.clone(), layout.clone()]);
        let end = rows.end.min(start + PREPARED_ROWS);
        let (misshapen, covers) = (Vec::new(), Vec::new());
        let mut this = Self {
            origin: *origin,
            erased: *erased,
            layouts,
            rows: *covered..end,
            next_row: rows.end,
            misshapen,
            covers,
        };
        if start >= end {
            return Ok(Some(this).filter(|it| !it.rows.is_empty()));
        }

        let blocks = sealed.block_of(start)?..sealed.block_of(end - 1)? + 1;
        this.misshapen = misshapen_blocks(sealed, &blocks)?;
        if !this.misshapen.is_empty() {
            this.rows.end = *covered;
        } else if !is_in_columns(layout) {
            for wave in Wave::plan(state, trees::lacking(sealed, end)?) {
                this.covers.extend(wave.open(state, sealed.source)?.build(seed)?);
            }
        } else {
            automatic::choose(sealed, &blocks, &mut this.layouts[1])?;
            let state = &State { layout: this.layouts[1].clone(), ..state.clone() };
            let (settled, is_last) =
                (first_intact(sealed)?..sealed.block_of(end)?, end == rows.end && !is_busy);
            let stretch =
                Stretch { sealed: Sealed { state, ..sealed }, blocks, settled, is_last, seed };
            this.covers = [sorted::lacking(&stretch)?, rollups::lacking(&stretch)?].concat();
            if end == rows.end && is_busy {
                this.rows.end -= 1;
                return Ok(Some(this).filter(|it| !it.covers.is_empty()));
            }
        }
        Ok(Some(this))
    }
}

/// The first block of which no row has expired. The covers of a node that has begun to would not last.
fn first_intact(sealed: Sealed<'_>) -> Result<u64, StorageError> {
    sealed.state.rows.start.checked_sub(1).map_or(Ok(0), |gone| Ok(sealed.block_of(gone)? + 1))
}

/// The first few of `blocks` that are not in their layout's form.
fn misshapen_blocks(sealed: Sealed<'_>, blocks: &Range<u64>) -> Result<Vec<u64>, StorageError> {
    let (mut pending, mut found) = (Vec::from_iter(sealed.root()?), Vec::new());
    let wanted = is_in_columns(&sealed.state.layout);
    while let Some((address, node)) = pending.pop().filter(|_| found.len() < WAVE) {
        // Under a node in rows, every block is.
        if address.blocks().end <= blocks.start
            || address.blocks().start >= blocks.end
            || !(wanted || node.is_in_columns())
        {
            continue;
        } else if address.level == 0 {
            found.extend((node.is_in_columns() != wanted).then_some(address.index));
        } else if let Body::Children(children) = sealed.node(address)?.body {
            let halves = address.children().into_iter().zip(children).rev();
            pending.extend(halves.filter_map(|(address, child)| Some((address, child?))));
        }
    }
    Ok(found)
}

impl Draft<'_> {
    /// Brings all the covers up to date with the rows.
    pub(crate) fn cover(&mut self, seed: Seed) -> Result<(), StorageError> {
        if !is_in_columns(&self.state.layout) {
            return self.cover_in_rows(seed);
        }
        while let Some(prepared) = Prepared::next(self.sealed(), false, seed)? {
            self.attach_prepared(prepared, seed)?;
        }
        Ok(())
    }

    /// In one go, as some of these covers give way to others when a stream grows.
    fn cover_in_rows(&mut self, seed: Seed) -> Result<(), StorageError> {
        let (end, blocks) = (self.state.rows.end, self.sealed().blocks()?);
        while let misshapen @ [_, ..] = &misshapen_blocks(self.sealed(), &blocks)?[..] {
            self.reshape(misshapen, seed)?;
        }
        let (state, mut ready) = (self.state.clone(), Vec::new());
        // Each wave is stored while the next is built.
        for wave in Wave::plan(&state, trees::lacking(self.sealed(), end)?) {
            let (wave, mut built) = (wave.open(&state, self.storage)?, Ok(Vec::new()));
            parallel::beside(
                || built = wave.build(seed),
                || self.attach(std::mem::take(&mut ready)),
            )?;
            ready.extend(built?);
        }
        self.attach(ready)?;
        self.finish_covering(end)
    }

    pub(crate) fn attach_prepared(
        &mut self,
        prepared: Prepared,
        seed: Seed,
    ) -> Result<(), StorageError> {
        let (
            Prepared {
                origin,
                erased,
                layouts: [before, after],
                rows,
                next_row,
                mut misshapen,
                covers,
            },
            state,
        ) = (prepared, &*self.state);
        if (origin, rows.start, erased, &before)
            != (state.origin, state.covered, state.erased, &state.layout)
        {
            return Ok(());
        } else if let Some((&first, &last)) = misshapen.first().zip(misshapen.last()) {
            // Some may have expired since.
            misshapen = misshapen_blocks(self.sealed(), &(first..last + 1))?;
            return self.reshape(&misshapen, seed);
        }

        self.state.layout = after;
        self.drop_unwanted_covers(&before)?;
        let mut current = Vec::new();
        for cover in covers {
            let node = self.sealed().find_node(cover.address)?;
            let is_old = |part: &Commitment| Outline::from(&part.summary).numbers()[1] < next_row;
            let is_same =
                |node: SpineNode| node.body.rows() == cover.rows && node.body.parts().all(is_old);
            current.extend(node.is_some_and(is_same).then_some(cover));
        }
        let outdated = sorted::outdated_by(&current, &self.state.layout);
        self.attach(current)?;
        self.drop_covers(outdated.keys().copied(), &|address, kind| {
            outdated[&address].contains(kind)
        })?;
        self.finish_covering(rows.end)
    }

    fn reshape(&mut self, blocks: &[u64], seed: Seed) -> Result<(), StorageError> {
        let rows = read_blocks(
            self.sealed(),
            blocks,
            &Vec::from_iter(0..self.state.schema.types().len()),
        )?;
        let blocks = Vec::from_iter(blocks.iter().copied().map(Address::block).zip(rows));
        self.seal_again(&blocks, None, seed.derive(b"form"))
    }

    /// Drops the trees that are outdated once those up to row `end` are in.
    fn finish_covering(&mut self, end: u64) -> Result<(), StorageError> {
        let [_, lost] = trees::changes_up_to(self.sealed(), end)?;
        self.drop_covers(lost, &|_, _| true)?;
        self.state.covered = end;
        Ok(())
    }

    /// Does what a change from the layout `before`, or of the stream's options, calls for.
    pub(crate) fn follow_layout(&mut self, before: &Layout) -> Result<(), StorageError> {
        let State { layout, settings, .. } = &mut *self.state;
        let is_in_columns = is_in_columns(layout);
        if settings.tuning == 0 || !is_in_columns {
            layout.sorted.clear();
            layout.rollups.retain(|it| {
                it.author != Author::Learned && (is_in_columns || it.author != Author::Automatic)
            });
        }
        let (old, new) = (wanted_kinds(before), wanted_kinds(layout));
        if layout.kind != before.kind || !new.is_subset(&old) {
            self.state.covered = 0;
        }
        self.drop_unwanted_covers(before)
    }

    /// Drops the covers in columns that only the layout `before` asked for.
    fn drop_unwanted_covers(&mut self, before: &Layout) -> Result<(), StorageError> {
        let unwanted = &wanted_kinds(before) - &wanted_kinds(&self.state.layout);
        match unwanted.is_empty() {
            true => Ok(()),
            false => {
                self.drop_covers(covered_nodes(self.sealed())?, &|_, kind| unwanted.contains(kind))
            }
        }
    }

    fn drop_covers(
        &mut self,
        addresses: impl IntoIterator<Item = Address>,
        goes: &dyn Fn(Address, &CoverKind) -> bool,
    ) -> Result<(), StorageError> {
        for level in
            Vec::from_iter(BTreeSet::from_iter(addresses)).chunk_by(|a, b| a.level == b.level)
        {
            let mut nodes = BTreeMap::new();
            for &address in level {
                let Some(mut node) = self.sealed().find_node(address)? else { continue };
                let gone =
                    Vec::from_iter(node.covers.extract_if(.., |cover| goes(address, &cover.kind)));
                gone.iter()
                    .try_for_each(|cover| self.storage.remove_cover(address, &cover.kind))?;
                nodes.extend((!gone.is_empty()).then_some((address, node)));
            }
            self.update(nodes, Change::Covers)?;
        }
        Ok(())
    }

    /// Stores covers, and commits their nodes to them.
    fn attach(&mut self, mut covers: Vec<NewCover>) -> Result<(), StorageError> {
        covers.sort_by_key(|cover| cover.address);
        while let Some(level) = covers.first().map(|cover| cover.address.level) {
            let mut nodes = BTreeMap::new();
            let count = covers.partition_point(|cover| cover.address.level == level);
            for NewCover { address, cover, blob, .. } in covers.drain(..count) {
                let life = Life::of(address, self.state);
                match cover.is_built() {
                    true => self.storage.put_blob(
                        address,
                        Some(&cover.kind),
                        Arc::unwrap_or_clone(blob),
                        life,
                    )?,
                    false => self.storage.remove_cover(address, &cover.kind)?,
                }
                let mut node =
                    nodes.remove(&address).map_or_else(|| self.sealed().node(address), Ok)?;
                node.covers.retain(|old| old.kind != cover.kind);
                node.covers.push(cover);
                nodes.insert(address, node);
            }
            self.update(nodes, Change::Covers)?;
        }
        Ok(())
    }
}

/// The kinds of cover in columns that a layout asks for.
fn wanted_kinds(layout: &Layout) -> BTreeSet<CoverKind> {
    let rollups = layout.rollups.iter().map(|it| CoverKind::Rollup(it.hash()));
    sorted::sortings(layout).map(CoverKind::Sorted).chain(rollups).collect()
}

/// The nodes that can have covers in columns: the large ones, and those that were once the root.
pub(crate) fn covered_nodes(sealed: Sealed<'_>) -> Result<Vec<Address>, StorageError> {
    let (lowest, mut nodes) = (levels(&sealed.state.layout)[0], Vec::new());
    crate::scan::walk(sealed, &mut |address, _| {
        nodes.extend((address.level >= lowest || address.index == 0).then_some(address));
        address.level > lowest || address.index == 0
    })?;
    Ok(nodes)
}
