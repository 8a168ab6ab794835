//! Rows held by column.

use std::ops::Range;

use crate::codec::{Malformed, Reader, Writer};
use crate::column::{Column, ColumnBuilder};
use crate::schema::MAX_COLUMNS;
use crate::types::Type;
use crate::value::{Cell, Value};

/// Rows held by column. All the columns have the same length.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    rows: usize,
    columns: Vec<Column>,
}

impl Batch {
    /// The batch of `columns`.
    ///
    /// # Panics
    ///
    /// If their lengths differ.
    pub fn new(columns: Vec<Column>) -> Self {
        Self::with_rows(columns.first().map_or(0, |column| column.words().len()), columns)
    }

    /// The same, but it can have rows and no column.
    pub fn with_rows(rows: usize, columns: Vec<Column>) -> Self {
        assert!(columns.iter().all(|column| column.words().len() == rows));
        Self { rows, columns }
    }

    /// The batch of `rows`, unless a value does not fit its column.
    pub fn from_rows(types: &[Type], rows: &[Vec<Value>]) -> Option<Self> {
        let column = |(index, &ty): (usize, &Type)| {
            let mut builder = ColumnBuilder::new(ty, rows.len());
            rows.iter().try_for_each(|row| builder.push_value(row.get(index)?))?;
            Some(builder.finish())
        };
        types.iter().enumerate().map(column).collect::<Option<_>>().map(Self::new)
    }

    /// The rows of all `batches`, which must have columns of the given types.
    pub fn concat(types: &[Type], batches: &[Self]) -> Self {
        let column = |(index, &ty): (usize, &Type)| {
            Column::concat(ty, batches.iter().map(|batch| &batch.columns[index]))
        };
        Self::new(types.iter().enumerate().map(column).collect())
    }

    /// Writes the batch.
    pub fn encode(&self, w: &mut Writer) {
        w.size(self.rows());
        w.list(&self.columns, |column, w| {
            column.ty().encode(w);
            for row in 0..self.rows() {
                w.option(column.word(row), |word, w| match column.cell_of(word) {
                    Cell::Bytes(bytes) => w.bytes(bytes),
                    _ => w.int(word),
                });
            }
        });
    }

    /// Reads a batch.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let rows: usize = r.uint()?;
        let columns = r.list(MAX_COLUMNS, |r| {
            let mut builder = ColumnBuilder::new(Type::decode(r)?, rows.min(r.rest().len()));
            for _ in 0..rows {
                let is_bytes = builder.ty().is_bytes();
                let cell = r.option(|r| {
                    if is_bytes { r.bytes().map(Cell::Bytes) } else { r.int().map(Cell::Word) }
                })?;
                builder.push(cell.unwrap_or(Cell::Null));
            }
            Ok(builder.finish())
        });
        columns.map(Self::new)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About how many bytes its cells take in memory.
    pub fn footprint(&self) -> usize {
        self.columns.iter().map(Column::footprint).sum()
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Takes the batch apart.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// Puts another column, of the same length, in the place of one.
    pub fn replace(&mut self, place: usize, column: Column) {
        assert_eq!(column.words().len(), self.rows());
        self.columns[place] = column;
    }

    /// The rows whose flag is set.
    pub fn filter(&self, keeps: &[bool]) -> Self {
        if keeps.iter().all(|&keeps| keeps) {
            return self.clone();
        }
        self.take(&Vec::from_iter(
            (0..).zip(keeps).filter(|(_, keeps)| **keeps).map(|(row, _)| row),
        ))
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.value(row)).collect()
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::with_rows(rows.len(), self.columns.iter().map(|column| column.take(rows)).collect())
    }

    /// Consecutive rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self::with_rows(
            rows.len(),
            self.columns.iter().map(|column| column.slice(rows.clone())).collect(),
        )
    }
}
