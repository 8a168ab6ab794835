//! Sorted covers: a copy of some columns of a node's rows, in order of one.
//!
//! Each row is in just one: that of its large node once this is full, and of its small one until then.

use std::collections::BTreeMap;
use std::sync::Arc;

use sworn_types::schema::SEQ;
use sworn_types::summary::ends;
use sworn_types::{Column, ColumnBuilder, Schema};
use sworn_verify::{Address, Cover, CoverKind, Hash, Layout, Seed, Sorting, SpineNode};

use super::waves::MAX_NODE_BYTES;
use super::{NewCover, Stretch, cover_seed, levels};
use crate::block::Block;
use crate::columns::{Header, LEAF_ROWS, Section};
use crate::parallel;
use crate::tree::{Blob, INVALID, StorageError};

/// Each that a layout asks for.
pub(super) fn sortings(layout: &Layout) -> impl Iterator<Item = Sorting> {
    layout
        .index
        .iter()
        .map(|&key| Sorting { key, columns: None })
        .chain(layout.sorted.iter().cloned())
}

/// Builds those that a stretch lacks.
pub(super) fn lacking(stretch: &Stretch<'_>) -> Result<Vec<NewCover>, StorageError> {
    let (sealed, mut covers) = (stretch.sealed, Vec::new());
    let (state, [low, _], high) = (sealed.state, stretch.levels(), levels(&sealed.state.layout)[1]);
    for sorting in sortings(&state.layout) {
        let (kind, schema) = (CoverKind::Sorted(sorting.clone()), state.schema.version());
        let build_on = |nodes: Vec<(Address, SpineNode)>| {
            let lacking = nodes.into_iter().filter(|(_, node)| node.cover(&kind).is_none());
            let jobs = lacking.map(|(address, node)| {
                Ok((address, node.body.rows(), sealed.blocks_under(address)?))
            });
            let (jobs, seed) = (jobs.collect::<Result<Vec<_>, StorageError>>()?, stretch.seed);
            parallel::map(jobs, |(address, rows, blobs)| {
                let built = build(
                    &blobs,
                    (&state.schema, schema),
                    &sorting,
                    cover_seed(seed, address, &kind),
                )?;
                let (root, blob) = built.unwrap_or((Cover::ABANDONED, Vec::new()));
                let cover = Cover { kind: kind.clone(), schema, root };
                Ok::<_, StorageError>(NewCover { address, cover, blob: blob.into(), rows })
            })
        };

        let mut small = BTreeMap::new();
        for (address, node) in stretch.nodes(low)? {
            let above = address.ancestor(high);
            let is_full = stretch.settled.start <= above.blocks().start
                && above.blocks().end <= state.open.index;
            let is_too_large = || {
                Ok::<_, StorageError>(
                    sealed.node(above)?.cover(&kind).is_some_and(|it| !it.is_built()),
                )
            };
            if !is_full || is_too_large()? {
                small.insert(address, node);
            }
        }
        let mut large = stretch.nodes(high)?;
        large.retain(|(address, _)| stretch.is_settled(*address));
        let large = build_on(large)?;
        for NewCover { address, .. } in large.iter().filter(|new| !new.cover.is_built()) {
            for address in under(*address, low) {
                small.extend(sealed.find_node(address)?.map(|node| (address, node)));
            }
        }
        small.retain(|_, node| node.body.rows() > 2 * LEAF_ROWS as u64);
        covers.extend(large.into_iter().chain(build_on(small.into_iter().collect())?));
    }
    Ok(covers)
}

/// By node, the kinds of cover that it needs no more once it is under one of these.
pub(super) fn outdated_by(
    covers: &[NewCover],
    layout: &Layout,
) -> BTreeMap<Address, Vec<CoverKind>> {
    let ([low, high], mut outdated) = (levels(layout), BTreeMap::<_, Vec<_>>::new());
    for NewCover { address, cover, .. } in covers {
        if address.level == high && cover.is_built() && matches!(cover.kind, CoverKind::Sorted(_)) {
            let roots = (0..low)
                .map(|level| Address { level, index: 0 })
                .filter(|root| address.holds(*root));
            under(*address, low)
                .chain(roots)
                .for_each(|small| outdated.entry(small).or_default().push(cover.kind.clone()));
        }
    }
    outdated
}

fn under(address: Address, level: u8) -> impl Iterator<Item = Address> {
    (address.blocks().start >> level..address.blocks().end >> level)
        .map(move |index| Address { level, index })
}

/// The root and the stored form of the cover of some blocks, unless they are too large for one.
pub(crate) fn build(
    blobs: &[Arc<dyn Blob>],
    (schema, version): (&Schema, usize),
    sorting: &Sorting,
    seed: Seed,
) -> Result<Option<(Hash, Vec<u8>)>, StorageError> {
    if blobs.iter().map(|blob| blob.size()).sum::<usize>() > MAX_NODE_BYTES {
        return Ok(None);
    }
    let (types, blocks) =
        (schema.types_at(version)?, parallel::map(blobs.iter().cloned(), Block::open)?);
    let rows = blocks.iter().map(Block::rows).sum();
    // One column at a time for each core, which bounds memory. Its strings may have been compressed.
    let read = |id: usize| {
        let (mut column, mut bytes) = (ColumnBuilder::new(types[id], rows), 0);
        for block in &blocks {
            for part in block.read(schema, version, &[id])?.columns() {
                bytes += part.dictionary().bytes();
                column.append(part);
            }
            if bytes > MAX_NODE_BYTES {
                return Ok(None);
            }
        }
        Ok::<_, StorageError>(Some(column.finish()))
    };

    let Some(key) = read(sorting.key)? else { return Ok(None) };
    let order =
        Some(crate::arrange::sorted(&key)).filter(|order| !order.is_empty()).ok_or(INVALID)?;
    let header = Header { schema: version, seed, rows: order.len(), leaf_rows: LEAF_ROWS };
    let sections =
        parallel::map(sorting.ids(types.len()).into_iter().enumerate(), |(place, id)| {
            let column = if id == sorting.key {
                Some(key.take(&order))
            } else if id == SEQ
                && let Some(first) = first_of_unbroken(&blocks, (schema, version))?
            {
                let numbers = order.iter().map(|&row| first + i64::from(row));
                Some(Column::from_words(types[SEQ], numbers.collect()))
            } else {
                read(id)?.map(|column| column.take(&order))
            };
            Ok::<_, StorageError>(
                column
                    .map(|column| Section::encode((header, place), (&column, 0), false))
                    .transpose()?,
            )
        })?;
    let sections = sections.into_iter().collect::<Option<Vec<_>>>();
    Ok(sections.map(|sections| header.cover(&sections, &[])).transpose()?)
}

/// The number of the first row, unless some have gone. Then the others' need not be read.
fn first_of_unbroken(
    blocks: &[Block],
    (schema, version): (&Schema, usize),
) -> Result<Option<i64>, StorageError> {
    let numbers = |block: Option<&Block>| {
        let rows = block.ok_or(INVALID)?.read(schema, version, &[SEQ])?;
        Ok::<_, StorageError>(ends(rows.columns()[0].words()).ok_or(INVALID)?)
    };
    let ((first, _), (_, last)) = (numbers(blocks.first())?, numbers(blocks.last())?);
    let rows = blocks.iter().map(Block::rows).sum::<usize>();
    Ok((last.abs_diff(first).checked_add(1) == Some(rows as u64)).then_some(first))
}
