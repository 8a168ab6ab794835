//! Choosing the roll-ups and sorted covers that a stream learns from its queries.
//!
//! Each shape is tried on a sample of the stream, which tells what it would take on disk. Those
//! that save the most for their size are taken while the stream's budget lasts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sworn_query::{Evaluation, Rollup, Shape};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::SEQ;
use sworn_verify::{Address, Author, CoverKind, Layout, RollupDefinition, Seed, Sorting, State};

use crate::block::{Block, is_in_columns};
use crate::covers::rollups::{Input, Roller, SMALL_GROUPS, add};
use crate::covers::{ROWS_PER_GROUP, covered_nodes, levels, sorted};
use crate::source::Sealed;
use crate::tree::{Blob, StorageError};

/// The most that a stream learns.
const MAX_LEARNED: usize = 26;
/// What has not been used for this long makes room for what is wanted now,
const SPARE: Duration = Duration::from_secs(60 * 60);
/// and after this long it goes.
const UNUSED: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A roll-up that would take more of the budget than one part in this many is kept to larger nodes.
const FAIR_SHARES: f64 = 8.0;
/// A sorted cover needs this many distinct keys to spare many rows. To only locate rows, it needs
/// one for each so many.
const MANY_KEYS: usize = 64;

/// What one scan of a query shows of its stream's needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lesson {
    /// The stream's name.
    pub stream: String,
    /// If the scan was costly: its shape, and about how many bytes of rows it sent.
    pub shape: Option<(Shape, u64)>,
    /// The covers that it used.
    pub used: Vec<CoverKind>,
}

/// A change to what a stream has learned.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub(crate) before: Layout,
    pub(crate) after: Layout,
}

enum Learned {
    Rollup(RollupDefinition),
    Sorted(Sorting),
}

/// The blocks of one large node of a stream.
struct Sample<'a> {
    state: &'a State,
    blobs: Vec<Arc<dyn Blob>>,
    rows: f64,
    seed: Seed,
}

impl Tuning {
    /// What a log should learn from `shapes`, each with the bytes that it has cost, and let go of,
    /// given how long each cover has been `idle`. There is none if that is nothing.
    pub fn choose(
        sealed: Sealed<'_>,
        shapes: &[(Shape, u64)],
        idle: &dyn Fn(&CoverKind) -> Duration,
        seed: Seed,
    ) -> Result<Option<Self>, StorageError> {
        let State { layout, settings, .. } = sealed.state;
        let (true, Some(sample)) = (is_in_columns(layout), Sample::of(sealed, seed)?) else {
            return Ok(None);
        };
        let bytes = sample.blobs.iter().map(|blob| blob.size()).sum::<usize>();
        let budget = sample.scaled(bytes) * f64::from(settings.tuning) / 100.0;

        // The longest unused are last, and go first.
        let mut held = Vec::from_iter(learned_sizes(sealed)?);
        held.sort_by_key(|(kind, _)| idle(kind));
        let (mut after, mut room) =
            (layout.clone(), budget - held.iter().map(|(_, size)| size).sum::<f64>());
        while let Some((kind, size)) =
            held.pop_if(|(kind, _)| room < -budget / 10.0 || idle(kind) > UNUSED)
        {
            forget(&kind, &mut after);
            room += size;
        }

        let spare =
            held.iter().filter(|(kind, _)| idle(kind) > SPARE).map(|(_, size)| size).sum::<f64>();
        let mut candidates = Vec::new();
        for (shape, cost) in shapes {
            let found = sample.design(shape, (budget / FAIR_SHARES, room + spare))?;
            candidates.extend(found.map(|(learned, size)| (*cost as f64 / size, learned, size)));
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, learned, size) in candidates {
            let is_full = |layout: &Layout, room: f64| {
                size > room || learned_kinds(layout).count() >= MAX_LEARNED
            };
            while let Some((kind, freed)) =
                held.pop_if(|(kind, _)| is_full(&after, room) && idle(kind) > SPARE)
            {
                forget(&kind, &mut after);
                room += freed;
            }
            match learned {
                _ if is_full(&after, room) => continue,
                Learned::Sorted(new) if after.sorted.contains(&new) => continue,
                Learned::Rollup(new)
                    if after.rollups.iter().any(|it| it.rollup.has_all_of(&new.rollup)) =>
                {
                    continue;
                }
                Learned::Sorted(new) => after.sorted.push(new),
                Learned::Rollup(new) => {
                    after.rollups.retain(|it| {
                        it.author != Author::Learned || !new.rollup.has_all_of(&it.rollup)
                    });
                    after.rollups.push(new);
                }
            }
            room -= size;
        }
        Ok((after != *layout).then(|| Self { before: layout.clone(), after }))
    }
}

/// The kinds of cover that a stream has learned.
pub fn learned_kinds(layout: &Layout) -> impl Iterator<Item = CoverKind> {
    let rollups = layout.rollups.iter().filter(|it| it.author == Author::Learned);
    rollups
        .map(|it| CoverKind::Rollup(it.hash()))
        .chain(layout.sorted.iter().cloned().map(CoverKind::Sorted))
}

fn forget(kind: &CoverKind, layout: &mut Layout) {
    layout
        .rollups
        .retain(|it| it.author != Author::Learned || CoverKind::Rollup(it.hash()) != *kind);
    layout.sorted.retain(|it| CoverKind::Sorted(it.clone()) != *kind);
}

/// How many bytes each learned kind takes.
fn learned_sizes(sealed: Sealed<'_>) -> Result<BTreeMap<CoverKind, f64>, StorageError> {
    let mut sizes =
        BTreeMap::from_iter(learned_kinds(&sealed.state.layout).map(|kind| (kind, 0.0)));
    for address in if sizes.is_empty() { Vec::new() } else { covered_nodes(sealed)? } {
        for cover in sealed.node(address)?.covers.iter().filter(|cover| cover.is_built()) {
            if let Some(size) = sizes.get_mut(&cover.kind) {
                *size += sealed.blob(address, Some(&cover.kind))?.size() as f64;
            }
        }
    }
    Ok(sizes)
}

impl<'a> Sample<'a> {
    /// The fuller of the two newest large nodes, or all of a small stream.
    fn of(sealed: Sealed<'a>, seed: Seed) -> Result<Option<Self>, StorageError> {
        let (state, mut nodes) = (sealed.state, Vec::new());
        let level = levels(&state.layout)[1];
        crate::scan::walk(sealed, &mut |address, summary| {
            nodes.extend((address.level <= level).then_some((summary.rows, address)));
            address.level > level
        })?;
        let Some(&(rows, address)): Option<&(u64, Address)> = nodes.iter().rev().take(2).max()
        else {
            return Ok(None);
        };
        Ok(Some(Self { state, blobs: sealed.blocks_under(address)?, rows: rows as f64, seed }))
    }

    /// What takes this many bytes here takes about so many in the whole stream.
    fn scaled(&self, bytes: usize) -> f64 {
        bytes as f64 * self.state.row_count() as f64 / self.rows
    }

    /// What would serve a shape within `room`, and its size. A shape may be anyone's invention.
    fn design(
        &self,
        shape: &Shape,
        (share, room): (f64, f64),
    ) -> Result<Option<(Learned, f64)>, StorageError> {
        let State { schema, layout, .. } = self.state;
        if let Some(rollup) = shape.rollup.as_ref().filter(|rollup| rollup.is_learnable(schema)) {
            if layout.rollups.iter().any(|it| it.rollup.has_all_of(rollup)) {
                return Ok(None);
            }
            // One roll-up serves all the queries that have its keys.
            let mut wider = rollup.clone();
            let keys = Rollup { measures: Vec::new(), ..rollup.clone() };
            let alike = layout
                .rollups
                .iter()
                .filter(|it| it.author == Author::Learned && it.rollup.has_all_of(&keys));
            alike
                .flat_map(|it| it.rollup.measures.clone())
                .for_each(|(sql, kept)| wider.keep(sql, kept));
            if let Some(found) =
                self.rollup(if wider.is_small() { wider } else { rollup.clone() }, (share, room))?
            {
                return Ok(Some(found));
            }
        }

        let is_sound = shape.columns.last() < Some(&schema.types().len());
        let Some(key) =
            shape.sort_by.filter(|key| is_sound && *key != SEQ && !layout.index.contains(key))
        else {
            return Ok(None);
        };
        let has_all = |it: &Sorting| {
            shape.columns.iter().all(|id| it.columns.iter().flatten().any(|own| own == id))
        };
        let keys = self.distinct(key)?;
        let locator = (keys as f64 * MANY_KEYS as f64 >= self.rows).then(|| vec![SEQ, key]);
        for columns in
            [shape.columns.clone()].into_iter().chain(locator).filter(|_| keys >= MANY_KEYS)
        {
            let sorting = Sorting { key, columns: Some(columns) };
            if layout.sorted.iter().any(|it| it.key == key && (has_all(it) || *it == sorting)) {
                break;
            }
            let built =
                sorted::build(&self.blobs, (schema, schema.version()), &sorting, self.seed)?;
            if let Some(size) =
                built.map(|(_, blob)| self.scaled(blob.len())).filter(|size| *size <= room)
            {
                return Ok(Some((Learned::Sorted(sorting), size)));
            }
        }
        Ok(None)
    }

    fn distinct(&self, id: usize) -> Result<usize, StorageError> {
        let (schema, mut hashes) = (&self.state.schema, foldhash::HashSet::default());
        let hasher = foldhash::fast::FixedState::default();
        for blob in &self.blobs {
            let rows = Block::open(Arc::clone(blob))?.read(schema, schema.version(), &[id])?;
            hashes.extend(
                (0..rows.rows()).map(|row| {
                    std::hash::BuildHasher::hash_one(&hasher, rows.columns()[0].cell(row))
                }),
            );
        }
        Ok(hashes.len())
    }

    /// The roll-up on the smallest nodes that its `share` of the budget allows, or else on the largest.
    fn rollup(
        &self,
        rollup: Rollup,
        (share, room): (f64, f64),
    ) -> Result<Option<(Learned, f64)>, StorageError> {
        let definition =
            RollupDefinition { author: Author::Learned, rollup, rows_per_group: ROWS_PER_GROUP };
        let Some(roller) = Roller::new(&definition, self.state.schema.clone()) else {
            return Ok(None);
        };
        let (mut found, smallest) =
            (Evaluation::new(roller.bound.plan()), 1 << levels(&self.state.layout)[0]);

        // The rows and the groups of a node at each level.
        let mut levels = Vec::new();
        for (count, blob) in (1usize..).zip(&self.blobs) {
            add(vec![(&roller, &mut found)], &Input::Block(Arc::clone(blob)))?;
            if found.groups() > roller.max_groups() {
                return Ok(None);
            } else if count.is_power_of_two() && count >= smallest || count == self.blobs.len() {
                levels.push((
                    self.rows * count as f64 / self.blobs.len() as f64,
                    found.groups() as f64,
                ));
            }
        }
        let Some((_, blob)) = roller.seal(&found, self.seed)? else { return Ok(None) };
        let (all, group_bytes) =
            (self.state.row_count() as f64, blob.len() as f64 / found.groups() as f64);
        while let [.., (_, before), (rows, groups)] = levels[..]
            && rows < all
        {
            let next = groups * (groups / before).powf((all / rows).min(2.0).log2());
            if next > roller.max_groups() as f64
                || next > SMALL_GROUPS as f64 && next > 1.9 * groups
            {
                break;
            }
            levels.push((all.min(2.0 * rows), next));
        }

        let size = |least: u32| {
            let kept = levels.iter().filter(|(rows, groups)| groups * f64::from(least) <= *rows);
            kept.map(|(rows, groups)| (all / rows).ceil() * groups * group_bytes).sum::<f64>()
        };
        let choices =
            (0..8).map(|doublings| ROWS_PER_GROUP << doublings).map(|least| (least, size(least)));
        let choices = Vec::from_iter(choices.filter(|(_, size)| *size > 0.0 && *size <= room));
        let chosen = choices.iter().find(|(_, size)| *size <= share).or(choices.last());
        Ok(chosen.map(|&(rows_per_group, size)| {
            (Learned::Rollup(RollupDefinition { rows_per_group, ..definition.clone() }), size)
        }))
    }
}

impl Lesson {
    /// Writes all but the stream's name.
    pub fn encode(&self, w: &mut Writer) {
        w.option(self.shape.as_ref(), |(shape, bytes), w| {
            shape.encode(w);
            w.uint(*bytes);
        });
        w.list(&self.used, CoverKind::encode);
    }

    /// Reads one about a stream.
    pub fn decode(stream: &str, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let shape = r.option(|r| Ok((Shape::decode(r)?, r.uint()?)))?;
        let used = r.list(sworn_verify::spine::MAX_COVERS, CoverKind::decode)?;
        Ok(Self { stream: stream.to_owned(), shape, used })
    }
}
