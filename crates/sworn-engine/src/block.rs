//! A block in either form: building one from its rows, and reading those back.

use std::ops::Range;
use std::sync::Arc;

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Schema};
use sworn_verify::leaf::Unpacker;
use sworn_verify::{Address, Layout, LayoutKind, Seed, State};

use crate::arrange::{Arrangement, arrange, block_columns};
use crate::build::build_block;
use crate::columns::{BLOCK_LEAF_ROWS, ColumnTree, Header, LEAF_ROWS, Section};
use crate::source::Sealed;
use crate::tree::{Blob, Built, FIRST_READ, IN_ROWS, INVALID, Shape, StorageError, Tree};

/// With no more in any column, dictionaries cost so little that a block can have smaller pages.
const FEW_STRINGS: usize = 256;

/// A stored block.
pub struct Block(pub(crate) Stored);

pub(crate) enum Stored {
    Rows(Tree),
    Columns(ColumnTree),
}

/// All that it takes to build a view's block again, besides its rows.
#[derive(Clone, Debug)]
pub struct Blueprint {
    /// The version of the schema that it is in.
    pub schema: usize,
    seed: Seed,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Rows(Shape),
    Columns { rows: usize, leaf_rows: usize },
}

impl Block {
    /// Reads the header.
    pub fn open(blob: Arc<dyn Blob>) -> Result<Self, StorageError> {
        let start = blob.read(0..blob.size().min(FIRST_READ))?;
        Ok(Self(match start.first() {
            Some(&IN_ROWS) => Stored::Rows(Tree::new(blob, start)?),
            _ => Stored::Columns(ColumnTree::new(blob, start)?),
        }))
    }

    /// How many rows it has.
    pub(crate) fn rows(&self) -> usize {
        match &self.0 {
            Stored::Rows(tree) => tree.root().rows.len(),
            Stored::Columns(tree) => tree.header.rows,
        }
    }

    /// How it was built.
    pub fn blueprint(&self) -> Result<Blueprint, StorageError> {
        Ok(match &self.0 {
            Stored::Rows(tree) => Blueprint {
                schema: tree.schema(),
                seed: tree.seed(),
                form: Form::Rows(tree.shape()?),
            },
            Stored::Columns(ColumnTree {
                header: Header { schema, seed, rows, leaf_rows },
                ..
            }) => Blueprint {
                schema: *schema,
                seed: *seed,
                form: Form::Columns { rows: *rows, leaf_rows: *leaf_rows },
            },
        })
    }

    /// The columns with these `ids`, which must be in order, under `version` of the schema. The
    /// rows are in order of arrival.
    pub fn read(
        &self,
        schema: &Schema,
        version: usize,
        ids: &[usize],
    ) -> Result<Batch, StorageError> {
        let types = schema.types_at(version)?;
        let sealed = |own| schema.types_at(Some(own).filter(|own| *own <= version).ok_or(INVALID)?);
        match &self.0 {
            Stored::Columns(tree) => {
                let sealed = sealed(tree.header.schema)?;
                let column = |&id: &usize| match sealed.get(id) {
                    Some(&ty) => Ok(tree
                        .cells(id, ty, tree.header.root().leaves)?
                        .convert(types[id])
                        .ok_or(INVALID)?),
                    None => Ok(Column::all_null(types[id], tree.header.rows)),
                };
                ids.iter().map(column).collect::<Result<_, _>>().map(Batch::new)
            }
            Stored::Rows(tree) => {
                let (sealed, root) = (sealed(tree.schema())?, tree.root());
                let extra = usize::from(ids.first() != Some(&SEQ));
                let mut rows =
                    Unpacker::new(types, &[&[SEQ][..extra], ids].concat(), root.rows.len());
                tree.leaves(root.leaves)?
                    .iter()
                    .try_for_each(|leaf| rows.add(&mut Reader::new(leaf), sealed, u64::MAX))?;
                Ok(Batch::new(in_seq_order(rows.finish()).into_columns().split_off(extra)))
            }
        }
    }
}

impl Sealed<'_> {
    /// Every column of a block's rows in order of arrival, under `version` of the schema.
    pub fn all_rows(&self, address: Address, version: usize) -> Result<Batch, StorageError> {
        let ids = Vec::from_iter(0..self.state.schema.types_at(version)?.len());
        Block::open(self.blob(address, None)?)?.read(&self.state.schema, version, &ids)
    }
}

/// Whether a layout has its blocks in columns.
pub(crate) fn is_in_columns(layout: &Layout) -> bool {
    layout.kind == LayoutKind::Auto
}

/// The block at `address`, of some `rows` of `batch`, which are in order of arrival.
pub(crate) fn build(
    (address, batch, rows): (Address, &Batch, Range<usize>),
    state: &State,
    seed: Seed,
) -> Result<Built, Malformed> {
    let (schema, columns) = (&state.schema, batch.columns());
    let seed = seed.derive(&(columns[SEQ].words()[rows.end - 1] as u64).to_be_bytes());
    if is_in_columns(&state.layout) {
        // How many strings a view's batch has can depend on rows that it does not show.
        let is_plain = state.view.is_none()
            && columns.iter().all(|it| it.dictionary().strings() <= FEW_STRINGS);
        let leaf_rows = match address.index < state.open.index {
            // A watcher is sent the open block's last leaf again with each new row.
            false => LEAF_ROWS,
            true if is_plain => BLOCK_LEAF_ROWS / 2,
            true => BLOCK_LEAF_ROWS,
        };
        let header = Header { schema: schema.version(), seed, rows: rows.len(), leaf_rows };
        return in_columns(header, (batch, rows.start), state.view.is_none());
    }
    let by = Vec::from_iter(
        block_columns(&state.layout, schema.time()).into_iter().map(|id| &columns[id]),
    );
    let Arrangement { order, shape } = arrange(&by, rows.start as u32..rows.end as u32);
    build_block(&batch.take(&order), &shape, schema, schema.version(), seed)
}

fn in_columns(
    header: Header,
    (batch, first): (&Batch, usize),
    may_compress: bool,
) -> Result<Built, Malformed> {
    let section = |(id, column)| Section::encode((header, id), (column, first), may_compress);
    header.block(&batch.columns().iter().enumerate().map(section).collect::<Result<Vec<_>, _>>()?)
}

impl Blueprint {
    /// How many rows the block has.
    pub fn rows(&self) -> usize {
        match &self.form {
            Form::Rows(shape) => shape.rows(),
            Form::Columns { rows, .. } => *rows,
        }
    }

    /// A view's block, from its rows in order of arrival.
    pub fn build(&self, batch: &Batch, schema: &Schema) -> Result<Built, Malformed> {
        (batch.rows() == self.rows()).then_some(()).ok_or(Malformed::Invalid("block of a view"))?;
        match self.form {
            Form::Columns { rows, leaf_rows } => in_columns(
                Header { schema: self.schema, seed: self.seed, rows, leaf_rows },
                (batch, 0),
                false,
            ),
            // Its leaves are in order of time, then of arrival, with undated rows last.
            Form::Rows(ref shape) => {
                let (times, mut order) =
                    (&batch.columns()[schema.time()], Vec::from_iter(0..batch.rows() as u32));
                order.sort_by_key(|&row| times.word(row as usize).unwrap_or(i64::MAX));
                build_block(&batch.take(&order), shape, schema, self.schema, self.seed)
            }
        }
    }

    /// Writes it. A block in columns has an empty shape.
    pub fn encode(&self, w: &mut Writer) {
        w.size(self.schema);
        w.raw(&self.seed.0);
        match &self.form {
            Form::Rows(shape) => w.bytes(shape.bytes()),
            Form::Columns { rows, leaf_rows } => {
                [0, *rows, *leaf_rows].into_iter().for_each(|figure| w.size(figure))
            }
        }
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (schema, seed) = (r.uint()?, Seed(r.array()?));
        let form = match r.bytes()? {
            [] => Form::Columns { rows: block_size(r)?, leaf_rows: block_size(r)? },
            shape => Form::Rows(Shape::parse(shape.to_vec())?),
        };
        Some(Self { schema, seed, form })
            .filter(|it| it.rows() <= *Layout::BLOCK_ROWS.end() as usize)
            .ok_or(INVALID)
    }
}

/// Reads a number of rows that a block can have.
pub(crate) fn block_size(r: &mut Reader<'_>) -> Result<usize, Malformed> {
    Some(r.uint()?)
        .filter(|rows| Layout::BLOCK_ROWS.contains(rows))
        .map(|rows| rows as usize)
        .ok_or(INVALID)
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
