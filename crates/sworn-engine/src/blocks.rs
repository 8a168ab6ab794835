//! Filling blocks with rows in order of arrival, and sealing them.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use sworn_proof::tree::{Built, Rows, build_block};
use sworn_proof::{Address, BlockHeader, Body, Seed, SpineNode, State, StorageError};
use sworn_query::codec::Malformed;
use sworn_query::schema::SEQ;
use sworn_query::{Batch, Column, Timestamp, Type, Value};

use crate::arrange::{Arrangement, arrange, block_columns};
use crate::spine::{Change, Draft};
use crate::storage::Life;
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
    /// Numbers `rows` and seals the blocks that they fill. The rest wait in `tail`.
    pub(crate) fn append(
        &mut self,
        tail: &mut Option<Tail>,
        rows: Batch,
        moment: Moment,
    ) -> Result<(), SealError> {
        let block_rows = self.state.layout.block_rows as usize;
        let room = (block_rows - (self.state.rows.end % block_rows as u64) as usize) % block_rows;
        if room > 0 && tail.is_none() {
            *tail = self.reopen_tail()?;
        }
        let batch = self.admit(rows, moment.now)?;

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

    fn reopen_tail(&self) -> Result<Option<Tail>, StorageError> {
        let address = Address::block(self.state.rows.end / u64::from(self.state.layout.block_rows));
        let Body::Block(header, _) = self.sealed().node(address)?.body else { return Ok(None) };
        let rows =
            Rows::under(self.state, self.storage, address)?.all(self.state.schema.version())?;
        Ok(Some(Tail { parts: vec![in_seq_order(&rows)], first_arrival: header.first_arrival }))
    }

    /// Gives rows their system columns, and moves the state's counters and clock past them.
    fn admit(&mut self, rows: Batch, now: Timestamp) -> Result<Batch, SealError> {
        let state = &mut *self.state;
        let (schema, count) = (&state.schema, rows.rows());
        if !rows.columns().iter().map(Column::ty).eq(schema.fields().map(|field| field.ty)) {
            return Err(SealError::OtherColumns);
        }
        let numbers = state.rows.end as i64..state.rows.end as i64 + count as i64;
        let mut columns = vec![Column::from_words(Type::Integer, numbers.collect())];
        if schema.is_system(schema.time()) {
            columns.push(Column::from_words(
                Type::TIMESTAMP,
                vec![now.nanos().div_euclid(1000) as i64; count],
            ));
        }
        columns.extend(rows.into_columns());

        let times = &columns[schema.time()];
        let unit = if let Type::Timestamp(unit) = times.ty() { unit.nanos() } else { 1 };
        let horizon = now.nanos().div_euclid(unit.into());
        let newest = (0..count)
            .filter_map(|row| times.word(row))
            .filter(|&word| i128::from(word) <= horizon)
            .max();
        if let Some(Value::Timestamp(newest)) =
            newest.map(|word| Value::from_cell(times.ty(), times.cell_of(word)))
        {
            state.clock = state.clock.max(Some(newest));
        }
        state.rows.end += count as u64;
        state.last_arrival = Some(now);
        Ok(Batch::new(columns))
    }

    fn seal_blocks(&mut self, blocks: &[Filled<'_>], seed: Seed) -> Result<(), SealError> {
        let state = &*self.state;
        let built =
            blocks.par_iter().map(|block| block.build(state, seed)).collect::<Result<Vec<_>, _>>();
        let mut nodes = BTreeMap::new();
        for (block, (address, Built { root, blob })) in
            blocks.iter().zip(built.map_err(StorageError::from)?)
        {
            if blob.len() > MAX_BLOCK_BYTES {
                return Err(SealError::BlockTooLarge(MAX_BLOCK_BYTES >> 20));
            }
            let header = BlockHeader {
                schema: self.state.schema.version(),
                first_arrival: block.first_arrival,
                last_arrival: self.state.last_arrival.unwrap_or(block.first_arrival),
                sampling: self.state.sampling,
            };
            nodes.insert(
                address,
                SpineNode { body: Body::Block(header, root), ..self.edit(address, Change::Rows)? },
            );
            self.storage.put_blob(address, None, blob, Life::of(address, self.state))?;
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

    fn build(&self, state: &State, seed: Seed) -> Result<(Address, Built), Malformed> {
        let (schema, columns) = (&state.schema, self.batch.columns());
        let last = columns[SEQ].words()[self.rows.end - 1] as u64;
        let by: Vec<&Column> = block_columns(&state.layout, schema.time())
            .into_iter()
            .map(|id| &columns[id])
            .collect();
        let Arrangement { order, shape } =
            arrange(&by, self.rows.start as u32..self.rows.end as u32);
        let built = build_block(
            &self.batch.take(&order),
            &shape,
            schema,
            schema.version(),
            seed.derive(&last.to_be_bytes()),
        )?;
        Ok((Address::block(last / u64::from(state.layout.block_rows)), built))
    }
}

/// The same rows, in order of arrival.
pub(crate) fn in_seq_order(rows: &Batch) -> Batch {
    let mut order = Vec::from_iter(0..rows.rows() as u32);
    order.sort_unstable_by_key(|&row| rows.columns()[SEQ].words()[row as usize]);
    rows.take(&order)
}
