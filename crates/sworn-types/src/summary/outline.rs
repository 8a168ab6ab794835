//! A summary as a query reads it.

use super::ColumnSummary;
use super::{Bounds, Summary};
use crate::schema::SEQ;
use crate::time::Timestamp;
use crate::types::Type;
use crate::value::{Cell, Value};

/// All that a reader learns of rows that a proof leaves closed.
#[derive(Clone, Copy, Debug)]
pub struct Outline<'a> {
    /// Their summary.
    pub summary: &'a Summary,
    /// The IDs of the summary's columns, in order, if it has only some. The first is always 0.
    pub ids: Option<&'a [usize]>,
    /// A column and the value that all the rows have in it, if a roll-up gives one that is
    /// too long for the summary's bounds.
    pub shared: Option<(usize, &'a [u8])>,
}

impl<'a> From<&'a Summary> for Outline<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self { summary, ids: None, shared: None }
    }
}

impl<'a> Outline<'a> {
    /// The part of the summary that is about a column.
    ///
    /// # Panics
    ///
    /// If there is none, since any guess could close rows that matter.
    pub fn column(&self, id: usize) -> &'a ColumnSummary {
        let place = self.ids.map_or(id, |ids| ids.binary_search(&id).unwrap_or(usize::MAX));
        &self.summary.columns[place]
    }

    /// The least and greatest cells of a column, each with a flag if it is only a prefix.
    pub fn ends(&self, column: usize) -> Option<[(Cell<'a>, bool); 2]> {
        match (&self.column(column).bounds, self.shared) {
            (Bounds::Empty, _) => None,
            (_, Some((shared, bytes))) if shared == column => {
                Some([(Cell::Bytes(bytes), false); 2])
            }
            (Bounds::Words(min, max), _) => Some([min, max].map(|&word| (Cell::Word(word), false))),
            (Bounds::Bytes(min, max), _) => {
                Some([min, max].map(|end| (Cell::Bytes(end.bytes()), end.is_cut())))
            }
        }
    }

    /// The least and greatest instants in a column of times, unless it has none.
    pub fn times(&self, column: usize, ty: Type) -> Option<[Timestamp; 2]> {
        match self.ends(column)?.map(|(cell, _)| Value::from_cell(ty, cell)) {
            [Value::Timestamp(least), Value::Timestamp(greatest)] => Some([least, greatest]),
            _ => None,
        }
    }

    /// The least and greatest row numbers.
    pub fn numbers(&self) -> [u64; 2] {
        match self.summary.columns[SEQ].bounds {
            Bounds::Words(least, greatest) => [least as u64, greatest as u64],
            _ => [0, u64::MAX],
        }
    }

    /// How many of a column's cells are null.
    pub fn nulls(&self, column: usize) -> u64 {
        self.column(column).nulls
    }
}
