//! Filling blocks with rows in order of arrival, and sealing them.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use sworn_proof::tree::{Built, Rows, Shape, build_block};
use sworn_proof::{Address, BlockHeader, Body, Seed, SpineNode, State, StorageError};
use sworn_query::codec::Malformed;
use sworn_query::schema::SEQ;
use sworn_query::{Batch, Schema, Timestamp};

use crate::arrange::{Arrangement, arrange, block_columns};
use crate::spine::{Change, Draft};
use crate::storage::{Life, NewBlock};
use crate::{Moment, SealError};

/// The most bytes of a sealed block, so that a mirror can take one in a single piece.
const MAX_BLOCK_BYTES: usize = 256 << 20;

/// The rows of the last block, which has room for more and is sealed again as it grows.
pub(crate) struct Tail {
    /// Each in order of `_seq`.
    parts: Vec<Batch>,
    first_arrival: Timestamp,
}

/// Some consecutive rows of a batch that make up one block.
struct Filled<'a> {
    batch: &'a Batch,
    rows: Range<usize>,
    first_arrival: Timestamp,
}

impl Draft<'_> {
    /// Seals the blocks that admitted rows fill. The rest wait in `tail`.
    pub(crate) fn append(
        &mut self,
        tail: &mut Option<Tail>,
        batch: Batch,
        moment: Moment,
    ) -> Result<(), SealError> {
        let block_rows = self.state.layout.block_rows as usize;
        let first = self.state.rows.end - batch.rows() as u64;
        let room = (block_rows - (first % block_rows as u64) as usize) % block_rows;
        if room > 0 && tail.is_none() {
            *tail = Some(self.reopen(Address::block(first / block_rows as u64), moment.now)?);
        }

        let topping = room.min(batch.rows());
        if let Some(tail) = tail {
            tail.parts.push(batch.slice(0..topping));
        }
        let topped = tail.take_if(|_| topping == room).map(|tail| tail.into_batch(self.state));
        let whole = (topping..).step_by(block_rows).map(|start| start..start + block_rows);
        let whole = whole.take_while(|rows| rows.end <= batch.rows());
        let mut blocks: Vec<Filled<'_>> = topped.iter().map(Filled::whole).collect();
        blocks.extend(whole.map(|rows| Filled { batch: &batch, rows, first_arrival: moment.now }));
        self.seal_blocks(&blocks, moment.seed)?;

        let left = (batch.rows() - topping) % block_rows;
        if left > 0 {
            *tail = Some(Tail {
                parts: vec![batch.slice(batch.rows() - left..batch.rows())],
                first_arrival: moment.now,
            });
        }
        Ok(())
    }

    /// Seals the short last block.
    pub(crate) fn seal_tail(&mut self, tail: Option<Tail>, seed: Seed) -> Result<(), SealError> {
        let rows = tail.map(|tail| tail.into_batch(self.state));
        self.seal_blocks(&Vec::from_iter(rows.iter().map(Filled::whole)), seed)
    }

    /// The rows of the last block, of which none are left if they have expired.
    fn reopen(&self, address: Address, now: Timestamp) -> Result<Tail, StorageError> {
        let Some(Body::Block(header, _)) = self.sealed().find_node(address)?.map(|node| node.body)
        else {
            return Ok(Tail { parts: Vec::new(), first_arrival: now });
        };
        let rows =
            Rows::under(self.state, self.storage, address)?.all(self.state.schema.version())?;
        Ok(Tail { parts: vec![in_seq_order(rows)], first_arrival: header.first_arrival })
    }

    fn seal_blocks(&mut self, blocks: &[Filled<'_>], seed: Seed) -> Result<(), SealError> {
        let state = &*self.state;
        let built = blocks
            .par_iter()
            .map(|block| build(block.batch, block.rows.clone(), state, seed))
            .collect::<Result<Vec<_>, _>>();
        let mut nodes = BTreeMap::new();
        for (block, (address, built)) in blocks.iter().zip(built.map_err(StorageError::from)?) {
            if built.blob.len() > MAX_BLOCK_BYTES {
                return Err(SealError::BlockTooLarge(MAX_BLOCK_BYTES >> 20));
            }
            let header = BlockHeader {
                schema: self.state.schema.version(),
                first_arrival: block.first_arrival,
                last_arrival: self.state.last_arrival.unwrap_or(block.first_arrival),
            };
            nodes.insert(
                address,
                SpineNode {
                    body: Body::Block(header, built.root.clone()),
                    ..self.edit(address, Change::Rows)?
                },
            );
            let (rows, life) = (block.rows.clone(), Life::of(address, self.state));
            self.storage.put_block(NewBlock { address, built, batch: block.batch, rows, life })?;
        }
        Ok(self.update(nodes, Change::Rows)?)
    }
}

impl Tail {
    fn into_batch(self, state: &State) -> (Batch, Timestamp) {
        (Batch::concat(state.schema.types(), &self.parts), self.first_arrival)
    }
}

impl<'a> Filled<'a> {
    fn whole((batch, first_arrival): &'a (Batch, Timestamp)) -> Self {
        Self { batch, rows: 0..batch.rows(), first_arrival: *first_arrival }
    }
}

/// The block of some `rows` of `batch`, which are in order of arrival, and its address.
pub(crate) fn build(
    batch: &Batch,
    rows: Range<usize>,
    state: &State,
    seed: Seed,
) -> Result<(Address, Built), Malformed> {
    let (schema, columns) = (&state.schema, batch.columns());
    let last = columns[SEQ].words()[rows.end - 1] as u64;
    let by = Vec::from_iter(
        block_columns(&state.layout, schema.time()).into_iter().map(|id| &columns[id]),
    );
    let Arrangement { order, shape } = arrange(&by, None, rows.start as u32..rows.end as u32);
    let seed = seed.derive(&last.to_be_bytes());
    let built = build_block(&batch.take(&order), &shape, schema, schema.version(), seed)?;
    Ok((Address::block(last / u64::from(state.layout.block_rows)), built))
}

/// A view's block, from its rows in order of arrival. Its leaves are in order of time, then of
/// arrival, with undated rows last. Views store no order, so this one can never change.
pub fn restore_block(
    rows: &Batch,
    shape: &Shape,
    schema: &Schema,
    version: usize,
    seed: Seed,
) -> Result<Built, Malformed> {
    let (times, mut order) =
        (&rows.columns()[schema.time()], Vec::from_iter(0..rows.rows() as u32));
    order.sort_by_key(|&row| times.word(row as usize).unwrap_or(i64::MAX));
    match shape.rows() == rows.rows() {
        true => build_block(&rows.take(&order), shape, schema, version, seed),
        false => Err(Malformed::Invalid("block of a view")),
    }
}

/// The same rows, in order of arrival.
pub(crate) fn in_seq_order(rows: Batch) -> Batch {
    if rows.columns()[SEQ].words().is_sorted() {
        return rows;
    }
    let mut order = Vec::from_iter(0..rows.rows() as u32);
    order.sort_unstable_by_key(|&row| rows.columns()[SEQ].words()[row as usize]);
    rows.take(&order)
}
