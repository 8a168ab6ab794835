//! Building covers in rows: on all cores, in bounded memory, and with each row unpacked once.

use std::collections::{BTreeMap, BTreeSet};

use sworn_types::{Batch, Column};
use sworn_verify::{Address, Cover, CoverKind, Seed, State};

use crate::arrange::{Arrangement, arrange};
use crate::build::build_cover;
use crate::covers::{NewCover, cover_seed};
use crate::parallel;
use crate::rows::Rows;
use crate::source::Source;
use crate::tree::{Built, StorageError};

/// A node whose blocks are larger than this gets no tree cover, which bounds memory.
pub(super) const MAX_NODE_BYTES: usize = 128 << 20;
/// Covers are built together until they span this many cells or blocks.
const WAVE_CELLS: u64 = 12 << 20;
const WAVE_BLOCKS: u64 = 1 << 12;

/// A cover to build.
pub(crate) type Job = (Address, CoverKind);

/// Jobs to do together, each under a node whose rows it shares with others.
pub(crate) struct Wave(Vec<(Address, Vec<Job>)>);

/// A wave that needs its storage no more.
pub(crate) struct OpenWave<'a> {
    state: &'a State,
    families: Vec<(Rows<'a>, Vec<Job>)>,
}

impl Wave {
    pub(crate) fn plan(state: &State, jobs: Vec<Job>) -> Vec<Self> {
        let block_cells = u64::from(state.layout.block_rows) * state.schema.types().len() as u64;
        let wave_blocks = WAVE_BLOCKS.min(WAVE_CELLS / block_cells);
        // At least two families fit a wave, so that a second core has work from the start.
        let top = (wave_blocks / 2).max(1).ilog2() as u8;
        let nodes = BTreeSet::from_iter(jobs.iter().map(|(address, _)| *address));
        let mut families = BTreeMap::<Address, Vec<Job>>::new();
        for job @ (address, _) in jobs {
            let mut above = (address.level..=top).rev().map(|level| address.ancestor(level));
            let head = above.find(|node| nodes.contains(node)).unwrap_or(address);
            families.entry(head).or_default().push(job);
        }
        let (mut waves, mut room) = (Vec::<Self>::new(), 0);
        for family @ (head, _) in families.into_iter().rev() {
            match waves.last_mut().filter(|_| room >= 1 << head.level) {
                Some(wave) => wave.0.push(family),
                None => (room, ()) = (wave_blocks, waves.push(Self(vec![family]))),
            }
            room = room.saturating_sub(1 << head.level);
        }
        waves
    }

    pub(crate) fn open<'a>(
        self,
        state: &'a State,
        source: &dyn Source,
    ) -> Result<OpenWave<'a>, StorageError> {
        let open = |(head, jobs)| Ok((Rows::under(state, source, head)?, jobs));
        let families = self.0.into_iter().map(open).collect::<Result<_, StorageError>>()?;
        Ok(OpenWave { state, families })
    }
}

impl OpenWave<'_> {
    /// Each cover that is within the limits.
    pub(crate) fn build(self, seed: Seed) -> Result<Vec<NewCover>, StorageError> {
        let (state, schema) = (self.state, self.state.schema.version());
        let build_one = |rows: &Rows<'_>, (address, kind): Job| {
            let (rows, seed) = (rows.below(address), cover_seed(seed, address, &kind));
            let positions = rows.positions()?;
            let count = positions.len() as u64;
            let (CoverKind::Tree(ids), 1..=MAX_NODE_BYTES) = (&kind, rows.stored_bytes()) else {
                return Ok(None);
            };
            let Built { root, blob } = tree(state, &rows, positions, ids, seed)?;
            let cover = Cover { kind, schema, root: root.hash };
            Ok::<_, StorageError>(Some(NewCover { address, cover, blob: blob.into(), rows: count }))
        };
        let families = parallel::map(self.families, |(rows, jobs)| {
            let rows = rows.unpacked()?;
            // The largest come last, and are best begun first.
            parallel::map(jobs.into_iter().rev(), |job| build_one(&rows, job))
        });
        Ok(families?.into_iter().flatten().flatten().collect())
    }
}

fn tree(
    state: &State,
    rows: &Rows<'_>,
    positions: Vec<u32>,
    ids: &[usize],
    seed: Seed,
) -> Result<Built, StorageError> {
    let column =
        |id| rows.gather(&positions, state.schema.version(), &[id]).map(Batch::into_columns);
    let Arrangement { mut order, shape } = {
        let keys = ids.iter().map(|&id| column(id)).collect::<Result<Vec<_>, _>>()?;

        let keys: Vec<&Column> = keys.iter().flatten().collect();
        arrange(&keys, 0..positions.len() as u32)
    };
    order.iter_mut().for_each(|row| *row = positions[*row as usize]);
    drop(positions);
    build_cover(rows, &order, &shape, state.schema.version(), seed)
}
