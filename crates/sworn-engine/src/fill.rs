//! Filling blocks with rows in order of arrival, and sealing them.

use std::collections::BTreeMap;
use std::ops::Range;

use sworn_types::{Batch, Column, Timestamp};
use sworn_verify::{Address, BlockHeader, Body, OpenBlock, Seed, SpineNode, State};

use crate::block::build;
use crate::spine::{Change, Draft};
use crate::storage::{Life, NewBlock};
use crate::tree::{Built, StorageError};
use crate::{Moment, SealError, parallel};

/// A block is closed by the row that brings its values to this many bytes.
const FULL_BYTES: usize = 4 << 20;
/// The last block is sealed again by each write, so none leaves one open that is larger than this.
const OPEN_BYTES: usize = 256 << 10;
/// The most bytes of a sealed block, so that a mirror can take one in a single piece.
pub(crate) const MAX_BLOCK_BYTES: usize = 256 << 20;

/// What a write holds of the open block.
#[derive(Default)]
pub(crate) struct Tail {
    /// Its rows, unless they are sealed as they stand.
    unsealed: Option<Unsealed>,
    /// Whether this write has sealed it at a size at which it must not stay open.
    is_heavy: bool,
}

struct Unsealed {
    /// Each in order of `_seq`.
    parts: Vec<Batch>,
    /// Of their text and bytes.
    bytes: usize,
    first_arrival: Timestamp,
}

/// Some consecutive rows of a batch that make up one block.
struct Filled<'a> {
    address: Address,
    batch: &'a Batch,
    rows: Range<usize>,
    first_arrival: Timestamp,
}

impl Draft<'_> {
    /// Seals the blocks that admitted rows fill. The rest wait in `tail`.
    pub(crate) fn append(
        &mut self,
        tail: &mut Tail,
        batch: &Batch,
        moment: Moment,
    ) -> Result<(), SealError> {
        let first = self.state.rows.end - batch.rows() as u64;
        let mut held = match std::mem::take(tail).unsealed {
            None if self.state.open.first_row < first => Some(self.reopen(moment.now)?),
            held => held,
        };
        let (mut start, mut topped, mut blocks) = (0, None, Vec::new());
        let widest = widest_row(batch);
        while start < batch.rows() {
            let OpenBlock { index, first_row } = self.state.open;
            let full = (first_row + u64::from(self.state.layout.block_rows) - first) as usize;
            let before = held.as_ref().map_or(0, |held| held.bytes);
            // The bytes of a block that its rows are sure to fill first need no count.
            let most = widest.saturating_mul(full - start).saturating_add(before);
            let (end, bytes) = match full <= batch.rows() && most < FULL_BYTES {
                true => (full, most),
                false => fill(batch, start..full.min(batch.rows()), before),
            };
            let (address, rows) = (Address::block(index), start..end);
            let mut grown = || {
                let mut held = held.take().unwrap_or_else(|| Unsealed::new(moment.now));
                held.parts.push(batch.slice(start..end));
                Unsealed { bytes, ..held }
            };
            if end < full && bytes < FULL_BYTES {
                tail.unsealed = Some(grown());
                break;
            } else if first_row < first {
                topped = Some((address, grown().into_batch(self.state)));
            } else {
                blocks.push(Filled { address, batch, rows, first_arrival: moment.now });
            }
            self.state.open = OpenBlock { index: index + 1, first_row: first + end as u64 };
            start = end;
        }
        blocks.splice(..0, topped.iter().map(|(address, rows)| Filled::whole(*address, rows)));
        let built = self.build_blocks(&blocks, moment.seed)?;
        self.put_blocks(&blocks, built)
    }

    /// Seals the open block. If the write `is_ending` and the block is large, it is closed too.
    ///
    /// A view is also flushed for rows that it does not show, so nothing else may close a block.
    pub(crate) fn seal_tail(
        &mut self,
        tail: &mut Tail,
        is_ending: bool,
        moment: Moment,
    ) -> Result<(), SealError> {
        let unsealed = match tail.unsealed.take() {
            None if is_ending && tail.is_heavy => self.reopen(moment.now)?,
            None => return Ok(()),
            Some(unsealed) => unsealed,
        };
        let (index, rows) = (self.state.open.index, unsealed.into_batch(self.state));
        let block = Some(Filled::whole(Address::block(index), &rows)).filter(|it| it.rows.end > 0);
        let built = self.build_blocks(block.as_slice(), moment.seed)?;
        // Strings that compress well still take as long to seal again.
        let strings =
            rows.0.columns().iter().map(|column| column.dictionary().bytes()).sum::<usize>();
        tail.is_heavy = built.iter().any(|built| built.blob.len().max(strings) > OPEN_BYTES);
        if is_ending && std::mem::take(&mut tail.is_heavy) {
            self.state.open = OpenBlock { index: index + 1, first_row: self.state.rows.end };
        }
        self.put_blocks(block.as_slice(), built)
    }

    /// The rows of the open block, of which none are left if they have expired.
    fn reopen(&self, now: Timestamp) -> Result<Unsealed, StorageError> {
        let address = Address::block(self.state.open.index);
        let Some(Body::Block(header, _)) = self.sealed().find_node(address)?.map(|node| node.body)
        else {
            return Ok(Unsealed::new(now));
        };
        let rows = self.sealed().all_rows(address, self.state.schema.version())?;
        let bytes = bytes_of(&rows, 0..rows.rows());
        Ok(Unsealed { parts: vec![rows], bytes, first_arrival: header.first_arrival })
    }

    fn build_blocks(&self, blocks: &[Filled<'_>], seed: Seed) -> Result<Vec<Built>, StorageError> {
        let state = &*self.state;
        let build = |block: &Filled<'_>| {
            build((block.address, block.batch, block.rows.clone()), state, seed)
        };
        Ok(parallel::map(blocks.iter(), build)?)
    }

    fn put_blocks(&mut self, blocks: &[Filled<'_>], built: Vec<Built>) -> Result<(), SealError> {
        let mut nodes = BTreeMap::new();
        for (block @ &Filled { address, batch, first_arrival, .. }, built) in
            blocks.iter().zip(built)
        {
            let is_suspect =
                batch.columns().iter().map(|it| it.dictionary().bytes()).sum::<usize>()
                    > FULL_BYTES;
            let strings = if is_suspect { bytes_of(batch, block.rows.clone()) } else { 0 };
            if built.blob.len().max(strings) > MAX_BLOCK_BYTES {
                return Err(SealError::RowTooLarge(MAX_BLOCK_BYTES >> 20));
            }
            let header = BlockHeader {
                schema: self.state.schema.version(),
                first_arrival,
                last_arrival: self.state.last_arrival.unwrap_or(first_arrival),
            };
            let body = Body::Block(header, built.root.clone());
            nodes.insert(address, SpineNode { body, ..self.edit(address, Change::Rows)? });
            let (rows, life) = (block.rows.clone(), Life::of(address, self.state));
            self.storage.put_block(NewBlock { address, built, batch, rows, life })?;
        }
        Ok(self.update(nodes, Change::Rows)?)
    }
}

impl Unsealed {
    fn new(first_arrival: Timestamp) -> Self {
        Self { parts: Vec::new(), bytes: 0, first_arrival }
    }

    fn into_batch(self, state: &State) -> (Batch, Timestamp) {
        (Batch::concat(state.schema.types(), &self.parts), self.first_arrival)
    }
}

impl<'a> Filled<'a> {
    fn whole(address: Address, (batch, first_arrival): &'a (Batch, Timestamp)) -> Self {
        Self { address, batch, rows: 0..batch.rows(), first_arrival: *first_arrival }
    }
}

/// Where those of `rows` end that a block of `before` bytes takes, and how many it then has.
fn fill(batch: &Batch, rows: Range<usize>, before: usize) -> (usize, usize) {
    let all = before + bytes_of(batch, rows.clone());
    if all < FULL_BYTES {
        return (rows.end, all);
    }
    let (mut end, mut bytes) = (rows.start, before);
    while end == rows.start || bytes < FULL_BYTES {
        (end, bytes) = (end + 1, bytes + bytes_of(batch, end..end + 1));
    }
    (end, bytes)
}

/// No row has more bytes than this, as [`bytes_of`] counts them.
fn widest_row(batch: &Batch) -> usize {
    let longest = |column: &Column| match column.dictionary().strings() {
        strings if strings > batch.rows() => column.dictionary().bytes(),
        strings => (0..strings as i64).map(|word| column.bytes_of(word).len()).max().unwrap_or(0),
    };
    batch.columns().iter().map(longest).sum()
}

/// The size of the text and bytes in some rows. Other values are too small to count.
fn bytes_of(batch: &Batch, rows: Range<usize>) -> usize {
    let of_column = |column: &Column| {
        column.present(rows.clone()).iter().map(|&word| column.bytes_of(word).len()).sum::<usize>()
    };
    batch.columns().iter().filter(|column| column.ty().is_bytes()).map(of_column).sum()
}
