//! Reading a stream's own rows back, for the publisher's use and with no proof.

use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Outline, Summary, Timestamp, Value};
use sworn_verify::{Address, Body, State};

use crate::block::Block;
use crate::parallel;
use crate::source::Sealed;
use crate::tree::StorageError;

/// This many blocks are read or sealed together, on all cores.
pub(crate) const WAVE: usize = 64;

/// Shows `visit` each spine node in order, with its summary, and goes below those that it says to.
pub(crate) fn walk(
    sealed: Sealed<'_>,
    visit: &mut dyn FnMut(Address, &Summary) -> bool,
) -> Result<(), StorageError> {
    let mut pending =
        Vec::from_iter(sealed.state.root.clone().map(|root| (root.address, root.commitment)));
    while let Some((address, commitment)) = pending.pop() {
        if visit(address, &commitment.summary)
            && address.level > 0
            && let Body::Children(children) = sealed.node(address)?.body
        {
            let halves = address.children().into_iter().zip(children).rev();
            pending.extend(halves.filter_map(|(address, child)| Some((address, child?))));
        }
    }
    Ok(())
}

/// The numbers of the blocks whose summaries pass `test`, and those of all the nodes above them.
pub fn blocks_where(
    sealed: Sealed<'_>,
    test: &dyn Fn(&Summary) -> bool,
) -> Result<Vec<u64>, StorageError> {
    let mut blocks = Vec::new();
    walk(sealed, &mut |address, summary| {
        let passes = test(summary);
        blocks.extend((passes && address.level == 0).then_some(address.index));
        passes
    })?;
    Ok(blocks)
}

/// The rows of some blocks in order, read on all cores. A batch has every column, but only `_seq`
/// and those in `ids` hold their values.
pub fn read_blocks(
    sealed: Sealed<'_>,
    blocks: &[u64],
    ids: &[usize],
) -> Result<Vec<Batch>, StorageError> {
    let state = sealed.state;
    let (types, version) = (state.schema.types(), state.schema.version());
    let ids = Vec::from_iter((0..types.len()).filter(|id| *id == SEQ || ids.contains(id)));
    let blocks = blocks.iter().map(|&block| sealed.blob(Address::block(block), None));
    let read = |blob| {
        let rows = Block::open(blob)?.read(&state.schema, version, &ids)?;
        let (count, mut read) = (rows.rows(), rows.into_columns().into_iter());
        let column = |(id, &ty)| {
            ids.contains(&id)
                .then(|| read.next())
                .flatten()
                .unwrap_or_else(|| Column::all_null(ty, count))
        };
        Ok(Batch::new(types.iter().enumerate().map(column).collect()))
    };
    parallel::map(blocks.collect::<Result<Vec<_>, _>>()?, read)
}

/// The number and the time of a row of a whole batch.
pub(crate) fn place_of(rows: &Batch, row: usize, state: &State) -> (u64, Option<Timestamp>) {
    let number = rows.columns()[SEQ].words()[row] as u64;
    match rows.columns()[state.schema.time()].value(row) {
        Value::Timestamp(time) => (number, Some(time)),
        _ => (number, None),
    }
}

pub(crate) fn times(summary: &Summary, State { schema, .. }: &State) -> Option<[Timestamp; 2]> {
    Outline::from(summary).times(schema.time(), schema.types()[schema.time()])
}
