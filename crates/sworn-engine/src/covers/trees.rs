//! Which trees in rows the paper's layouts give to full nodes.

use std::collections::BTreeSet;

use sworn_verify::{Address, CoverKind, Layout, LayoutKind, State};

use super::waves::Job;
use crate::arrange::block_columns;
use crate::source::Sealed;
use crate::tree::{MAX_POSITIONS, StorageError};

/// The full nodes that get tree covers, and those that lose them, when a stream grows from
/// `old` to `new` full blocks.
fn changes(layout: &Layout, old: u64, new: u64) -> (BTreeSet<Address>, BTreeSet<Address>) {
    let top = (MAX_POSITIONS as u32 / layout.block_rows).ilog2() as u8;
    let newly_full =
        |level: u8| (old >> level..new >> level).map(move |index| Address { level, index });
    let gained = match layout.kind {
        LayoutKind::Auto | LayoutKind::Tm | LayoutKind::Tmkd => BTreeSet::new(),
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

pub(super) fn changes_up_to(
    sealed: Sealed<'_>,
    end: u64,
) -> Result<[BTreeSet<Address>; 2], StorageError> {
    let State { layout, covered, rows, .. } = sealed.state;
    let from = sealed.block_of(*covered.max(&rows.start).min(&end))?;
    let (mut gained, lost) = changes(layout, from, sealed.block_of(end)?);
    let intact = super::first_intact(sealed)?;
    gained.retain(|address| address.blocks().start >= intact);
    Ok([gained, lost])
}

/// The covers that the full nodes up to row `end` lack.
pub(super) fn lacking(sealed: Sealed<'_>, end: u64) -> Result<Vec<Job>, StorageError> {
    let mut jobs = Vec::new();
    let [gained, _] = changes_up_to(sealed, end)?;
    for address in gained {
        let kinds = kinds(sealed.state);
        if !kinds.is_empty()
            && let Some(node) = sealed.find_node(address)?
        {
            let missing = kinds.into_iter().filter(|kind| node.cover(kind).is_none());
            jobs.extend(missing.map(|kind| (address, kind)));
        }
    }
    Ok(jobs)
}

fn kinds(State { layout, schema, .. }: &State) -> Vec<CoverKind> {
    match layout.kind {
        LayoutKind::Emkd => vec![CoverKind::Tree(block_columns(layout, schema.time()))],
        _ => layout.index.iter().map(|&id| CoverKind::Tree(vec![id])).collect(),
    }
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
