//! Rows held by column.

use std::ops::Range;

use crate::column::{Column, ColumnBuilder};
use crate::types::Type;
use crate::value::Value;

/// Rows held by column. All the columns have the same length.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    columns: Vec<Column>,
}

impl Batch {
    /// The batch of `columns`.
    ///
    /// # Panics
    ///
    /// If their lengths differ.
    pub fn new(columns: Vec<Column>) -> Self {
        assert!(columns.windows(2).all(|pair| pair[0].words().len() == pair[1].words().len()));
        Self { columns }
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
        let rows = batches.iter().map(Self::rows).sum();
        let column = |(index, &ty): (usize, &Type)| {
            let mut builder = ColumnBuilder::new(ty, rows);
            for batch in batches {
                (0..batch.rows()).for_each(|row| builder.push(batch.columns[index].cell(row)));
            }
            builder.finish()
        };
        Self::new(types.iter().enumerate().map(column).collect())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.words().len())
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Takes the batch apart.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.value(row)).collect()
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self { columns: self.columns.iter().map(|column| column.take(rows)).collect() }
    }

    /// Consecutive rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect() }
    }
}
