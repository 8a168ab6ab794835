//! Choosing the columns that `auto` rolls up, and building their roll-ups.

use std::collections::BTreeSet;

use rayon::prelude::*;
use sworn_proof::tree::Rows;
use sworn_proof::{
    Address, Body, Cover, CoverKind, LayoutKind, Rollup, Sealed, Seed, SpineNode, StorageError,
    StoredRollup,
};
use sworn_query::{Batch, Cell, Type};

use crate::covers::{NewCover, cover_seed, level_spanning};
use crate::spine::Draft;

/// The smallest nodes with roll-ups span this many rows. Columns are chosen afresh until a
/// stream has as many.
const BASE_ROWS: u64 = 4096;
/// A view stores no rows, so roll-ups as fine as a stream's would be most of its size.
const VIEW_BASE_ROWS: u64 = 1 << 16;
/// A column is worth rolling up if it has this many rows for each value.
const ROWS_PER_VALUE: usize = 16;
const MAX_ROLLUPS: usize = 4;
/// The choice looks at this many nodes, spread over the stream.
const SAMPLES: u64 = 8;
/// This many nodes are rolled up together, on all cores.
const WAVE: usize = 64;

impl Draft<'_> {
    /// Brings the roll-ups up to date with the rows numbered below `end`.
    pub(crate) fn cover_with_rollups(&mut self, end: u64, seed: Seed) -> Result<(), StorageError> {
        let Some(top) = self.state.root.as_ref().map(|root| root.address.level) else {
            return Ok(());
        };
        let is_view = self.state.view.is_some();
        let base_rows = if is_view { VIEW_BASE_ROWS } else { BASE_ROWS };
        let base = level_spanning(base_rows, &self.state.layout);
        if self.state.layout.kind != LayoutKind::Auto || top < base {
            return Ok(());
        }
        let block_rows = u64::from(self.state.layout.block_rows);
        let (first, last) =
            (self.state.covered.max(self.state.rows.start) / block_rows, (end - 1) / block_rows);
        let grown = |this: &Self, level: u8| {
            let addresses = (first >> level..=last >> level).map(|index| Address { level, index });
            let held = addresses
                .map(|address| Ok(this.sealed().find_node(address)?.map(|node| (address, node))));
            held.filter_map(Result::transpose).collect::<Result<Vec<_>, StorageError>>()
        };
        if self.state.covered < base_rows
            && (self.state.erased == 0 || self.state.layout.rollups.is_empty())
        {
            // What a view chooses must not depend on how many rows came in one write.
            let nodes = grown(self, base)?.into_iter().take(if is_view { 1 } else { usize::MAX });
            self.state.layout.rollups =
                self.choose(&Vec::from_iter(nodes.map(|(address, _)| address)))?;
        }
        for level in
            (base..=top).take_while(|_| !self.state.layout.rollups.is_empty()).collect::<Vec<_>>()
        {
            let lacks = |node: &SpineNode| {
                self.state
                    .layout
                    .rollups
                    .iter()
                    .any(|&id| node.cover(&CoverKind::Rollup(id)).is_none())
            };
            let lacking = grown(self, level)?.into_iter().filter(|(_, node)| lacks(node));
            for wave in Vec::from_iter(lacking.map(|(address, _)| address)).chunks(if is_view {
                WAVE / 16
            } else {
                WAVE
            }) {
                let covers = if level == base {
                    self.roll_up_rows(wave, seed)?
                } else {
                    self.roll_up_children(wave, seed)?
                };
                self.attach(covers)?;
            }
        }
        Ok(())
    }

    /// The columns with few values in a sample of `nodes`, those most likely to be grouped by first.
    fn choose(&self, nodes: &[Address]) -> Result<Vec<usize>, StorageError> {
        let (state, schema) = (&*self.state, &self.state.schema);
        let sample = nodes.iter().step_by(nodes.len().div_ceil(SAMPLES as usize).max(1));
        let sample = sample
            .map(|&node| Rows::under(state, self.storage, node)?.all(schema.version()))
            .collect::<Result<Vec<Batch>, _>>()?;
        let most =
            Rollup::MAX_GROUPS.min(sample.iter().map(Batch::rows).sum::<usize>() / ROWS_PER_VALUE);
        let count_values = |id: usize| {
            let mut values = BTreeSet::new();
            for cell in sample
                .iter()
                .flat_map(|batch| (0..batch.rows()).map(move |row| batch.columns()[id].cell(row)))
            {
                values.insert(cell);
                let is_long =
                    matches!(cell, Cell::Bytes(bytes) if bytes.len() > Rollup::MAX_VALUE_BYTES);
                (values.len() <= most && !is_long).then_some(())?;
            }
            Some(values.len()).filter(|&count| count > 1)
        };
        let candidates = schema
            .types()
            .iter()
            .enumerate()
            .filter(|(_, ty)| matches!(ty, Type::Text | Type::Boolean | Type::Integer));
        let mut ranked: Vec<_> = candidates
            .filter_map(|(id, &ty)| {
                Some((
                    !state.layout.index.contains(&id),
                    ty == Type::Integer,
                    count_values(id)?,
                    id,
                ))
            })
            .collect();
        ranked.sort_unstable();
        let chosen = ranked.into_iter().take(MAX_ROLLUPS).map(|(.., id)| id);
        Ok(Vec::from_iter(BTreeSet::from_iter(chosen)))
    }

    fn roll_up_rows(&self, nodes: &[Address], seed: Seed) -> Result<Vec<NewCover>, StorageError> {
        let (state, schema) = (&*self.state, &self.state.schema);
        let rows = nodes
            .iter()
            .map(|&node| Rows::under(state, self.storage, node))
            .collect::<Result<Vec<_>, _>>()?;
        let covers = nodes.par_iter().zip(rows).map(|(&address, rows)| {
            let batch = rows.all(schema.version())?;
            let roll_up = |&id| {
                Some(sealed_rollup(
                    &Rollup::new(schema.types(), id).with_rows(&batch)?,
                    (address, id),
                    schema.version(),
                    seed,
                ))
            };
            Ok(state.layout.rollups.iter().filter_map(roll_up).collect())
        });
        Ok(covers.collect::<Result<Vec<Vec<_>>, StorageError>>()?.into_iter().flatten().collect())
    }

    fn roll_up_children(
        &self,
        nodes: &[Address],
        seed: Seed,
    ) -> Result<Vec<NewCover>, StorageError> {
        let (sealed, mut covers) = (self.sealed(), Vec::new());
        for &address in nodes {
            // A node with one child needs none: a proof passes through it to that child's.
            let body @ Body::Children([Some(_), Some(_)]) = &sealed.node(address)?.body else {
                continue;
            };
            for &column in &self.state.layout.rollups {
                let merger = Merger {
                    sealed,
                    column,
                    version: self.state.schema.version(),
                    reads_rows: false,
                };
                covers.extend(
                    merger.roll_up(address, body)?.map(|rollup| {
                        sealed_rollup(&rollup, (address, column), merger.version, seed)
                    }),
                );
            }
        }
        Ok(covers)
    }
}

fn sealed_rollup(
    rollup: &Rollup<'_>,
    (address, column): (Address, usize),
    schema: usize,
    seed: Seed,
) -> NewCover {
    let kind = CoverKind::Rollup(column);
    let (root, blob) = rollup.seal(cover_seed(seed, address, &kind));
    NewCover { address, cover: Cover { kind, schema, root }, blob }
}

/// Computes a node's roll-up from those below it.
pub(crate) struct Merger<'a> {
    pub(crate) sealed: Sealed<'a>,
    pub(crate) column: usize,
    /// The version of the schema to compute it in.
    pub(crate) version: usize,
    /// Whether to read the rows where there is no roll-up below, or to give up.
    pub(crate) reads_rows: bool,
}

impl<'a> Merger<'a> {
    /// The roll-up of the node at `address`, which has this `body`, unless it would be too large.
    pub(crate) fn roll_up(
        &self,
        address: Address,
        body: &Body,
    ) -> Result<Option<Rollup<'a>>, StorageError> {
        self.add_body(
            Rollup::new(self.sealed.state.schema.types_at(self.version)?, self.column),
            address,
            body,
        )
    }

    fn add_body(
        &self,
        mut rollup: Rollup<'a>,
        address: Address,
        body: &Body,
    ) -> Result<Option<Rollup<'a>>, StorageError> {
        let (Sealed { state, source }, kind) = (self.sealed, CoverKind::Rollup(self.column));
        let children = match body {
            Body::Children(children) => children,
            Body::Block(..) if self.reads_rows => {
                return Ok(
                    rollup.with_rows(&Rows::under(state, source, address)?.all(self.version)?)
                );
            }
            Body::Block(..) => return Ok(None),
        };
        for (_, address) in
            children.iter().zip(address.children()).filter(|(child, _)| child.is_some())
        {
            let node = self.sealed.node(address)?;
            let added = match node.cover(&kind).filter(|cover| cover.schema <= self.version) {
                Some(cover) => {
                    let stored = StoredRollup::open(&*self.sealed.blob(address, Some(&kind))?)?;
                    rollup.with_stored(&stored, state.schema.types_at(cover.schema)?)?
                }
                None => self.add_body(rollup, address, &node.body)?,
            };
            let Some(added) = added else { return Ok(None) };
            rollup = added;
        }
        Ok(Some(rollup))
    }
}
