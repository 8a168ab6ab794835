//! The two forms in which a plan meets rows: closed behind an outline, or open in a batch.

use std::borrow::Cow;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Outline, Type, Value};

use super::classes::{Grained, words_in};
use crate::expr::{Estimate, EvalError, Expr, Values};

/// Closed rows, on one of the plan's turns.
pub(crate) struct Closed<'a> {
    pub(crate) types: &'a [Type],
    pub(crate) outline: Outline<'a>,
    pub(crate) turn: i64,
}

impl Closed<'_> {
    pub(crate) fn estimate(&self, expr: &Expr) -> Estimate {
        expr.estimate(&|id| {
            let Some(&ty) = self.types.get(id) else {
                return Estimate::exactly(Value::Integer(self.turn));
            };
            let values = match self.outline.ends(id) {
                None => Values::None,
                Some([(min, false), (max, false)]) => {
                    Values::Between(Value::from_cell(ty, min), Value::from_cell(ty, max))
                }
                Some(_) => Values::Any,
            };
            Estimate { values, nulls: self.outline.nulls(id) > 0, fails: false }
        })
    }

    /// The ID of the column that `expr` names, if it is no more than that.
    pub(crate) fn column(&self, expr: &Expr) -> Option<usize> {
        expr.input().filter(|&id| id < self.types.len())
    }
}

/// Open rows, on one of the plan's turns.
#[derive(Clone, Copy)]
pub(crate) struct Open<'a> {
    pub(crate) batch: &'a Batch,
    /// For each column ID, the place in `batch` of that column, if the plan reads it.
    pub(crate) places: &'a [usize],
    pub(crate) turn: i64,
}

impl<'a> Open<'a> {
    pub(crate) fn rows(&self) -> usize {
        self.batch.rows()
    }

    /// Some of its rows, which are in order, unless that is none.
    pub(crate) fn selection(&self, rows: &[u32]) -> Option<Cow<'a, Batch>> {
        match rows.len() {
            0 => None,
            count if count == self.rows() => Some(Cow::Borrowed(self.batch)),
            _ => Some(Cow::Owned(self.batch.take(rows))),
        }
    }

    /// The columns that `exprs` read, each as coarsely as they read it.
    pub(crate) fn reads<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Grained<'a>> {
        let mut uses = Vec::new();
        exprs
            .into_iter()
            .for_each(|expr| expr.visit_inputs(&mut |id, grain| uses.push((id, grain))));
        uses.sort_unstable();
        uses.dedup();
        let grained =
            |(id, grain)| self.column(id).map(|column| (column, words_in(grain, column.ty())));
        uses.into_iter().filter_map(grained).collect()
    }

    /// The column with this ID. The one input that has none is the turn.
    pub(crate) fn column(&self, id: usize) -> Option<&'a Column> {
        self.places.get(id).map(|&place| &self.batch.columns()[place])
    }

    pub(crate) fn value(&self, id: usize, row: usize) -> Value {
        self.column(id).map_or(Value::Integer(self.turn), |column| column.value(row))
    }

    pub(crate) fn eval(&self, expr: &Expr, row: usize) -> Result<Value, EvalError> {
        expr.eval(&|id| self.value(id, row))
    }

    pub(crate) fn seq(&self, row: usize) -> i64 {
        self.batch.columns()[self.places[SEQ]].words()[row]
    }
}

/// For each of `count` column IDs, its place among `ids`.
pub(crate) fn places(ids: &[usize], count: usize) -> Vec<usize> {
    let mut places = vec![usize::MAX; count];
    ids.iter().enumerate().for_each(|(place, &id)| places[id] = place);
    places
}
