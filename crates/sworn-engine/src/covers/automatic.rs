//! The roll-ups that a stream gets before anyone has asked anything of it.

use std::collections::BTreeSet;
use std::ops::Range;

use sworn_query::{Kept, Rollup, column_sql};
use sworn_types::{Cell, Type};
use sworn_verify::{Address, Author, Layout, RollupDefinition, State};

use super::ROWS_PER_GROUP;
use crate::source::Sealed;
use crate::tree::StorageError;

/// They are chosen afresh until a stream has this many rows, and from samples of as many.
const SAMPLE_ROWS: u64 = 4096;
const SAMPLES: u64 = 8;
const MAX_KEYS: usize = 4;
const MAX_MEASURES: usize = 6;
/// A column is worth rolling up if it has at most this many values, none longer in bytes,
const MAX_VALUES: usize = 256;
/// and this many rows for each.
const ROWS_PER_VALUE: usize = 16;

/// Gives `layout` one by the minute and one for each of a few columns, unless that is settled.
pub(super) fn choose(
    sealed: Sealed<'_>,
    blocks: &Range<u64>,
    layout: &mut Layout,
) -> Result<(), StorageError> {
    let State { covered, erased, rows, schema, .. } = sealed.state;
    let has_any = layout.rollups.iter().any(|it| it.author == Author::Automatic);
    if has_any && (*covered >= SAMPLE_ROWS || *erased > 0 || rows.start > 0) {
        return Ok(());
    }

    let numbers = (0..schema.types().len())
        .filter(|&id| schema.types()[id].is_number() && !schema.is_system(id));
    let minute = format!("date_trunc('minute', {})", column_sql(schema, schema.time()));
    let keys = few_valued(sealed, blocks)?.into_iter().map(|id| column_sql(schema, id));
    let definitions = keys.chain([minute]).map(|key| {
        let mut rollup = Rollup { keys: vec![key], measures: Vec::new() };
        for sql in numbers.clone().take(MAX_MEASURES).map(|id| column_sql(schema, id)) {
            if !rollup.keys.contains(&sql) {
                rollup.keep(sql, Kept { powers: 1, ends: true });
            }
        }
        RollupDefinition { author: Author::Automatic, rollup, rows_per_group: ROWS_PER_GROUP }
    });
    layout.rollups.retain(|it| it.author != Author::Automatic);
    layout.rollups.splice(..0, definitions.filter(|it| it.rollup.is_small()));
    Ok(())
}

/// The columns with few values in a sample of `blocks`, those most likely to be grouped by first.
fn few_valued(sealed: Sealed<'_>, blocks: &Range<u64>) -> Result<BTreeSet<usize>, StorageError> {
    let State { schema, layout, view, .. } = sealed.state;
    // What a view chooses must not depend on how many rows came in one write.
    let (length, most) =
        (SAMPLE_ROWS.div_ceil(layout.block_rows.into()), if view.is_some() { 1 } else { SAMPLES });
    let starts =
        blocks.clone().step_by((blocks.end - blocks.start).div_ceil(most).max(length) as usize);
    let is_likely = |ty: &Type| matches!(ty, Type::Text | Type::Boolean | Type::Integer);
    let candidates = (0..schema.types().len())
        .filter(|&id| is_likely(&schema.types()[id]) && !schema.is_system(id));
    let (mut values, mut rows) = (Vec::from_iter(candidates.map(|id| (id, BTreeSet::new()))), 0);

    for address in
        starts.flat_map(|start| start..blocks.end.min(start + length)).map(Address::block)
    {
        if sealed.find_node(address)?.is_none() {
            continue;
        }
        let batch = sealed.all_rows(address, schema.version())?;
        rows += batch.rows();
        values.retain_mut(|(id, seen)| {
            let column = &batch.columns()[*id];
            let mut words = BTreeSet::new();
            (0..batch.rows()).filter(|&row| words.insert(column.word(row))).all(|row| {
                let is_long =
                    matches!(column.cell(row), Cell::Bytes(bytes) if bytes.len() > MAX_VALUES);
                seen.insert(column.value(row));
                !is_long && seen.len() <= MAX_VALUES
            })
        });
    }

    values.retain(|(_, seen)| (2..=rows / ROWS_PER_VALUE).contains(&seen.len()));
    values.sort_by_key(|(id, seen)| {
        (!layout.index.contains(id), schema.types()[*id] == Type::Integer, seen.len())
    });
    Ok(values.into_iter().take(MAX_KEYS).map(|(id, _)| id).collect())
}
