//! The rows between two operators, and expressions over them.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sworn_types::sync::hold;
use sworn_types::{Batch, Column};

use super::{Executor, Outcome};
use crate::expr::{EvalError, Expr};
use crate::plan::{Filter, Open, columns, places};
use crate::tree::reads;

/// Expressions are evaluated on this many rows at a time, which fit a core's cache.
pub(super) const SLICE_ROWS: usize = 8192;
/// In place of a row, where an outer join had no match.
pub(super) const NO_ROW: u32 = u32::MAX;

/// Calls its argument on each core, and returns when all have.
pub(crate) type Cores<'a> = &'a (dyn Fn(&(dyn Fn() + Sync)) + Sync);

/// Some columns, each with its ID.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub(crate) ids: Vec<usize>,
    pub(crate) batch: Batch,
}

impl Rows {
    /// The first columns of a batch, one for each ID.
    pub(crate) fn of(ids: &[usize], batch: Batch) -> Self {
        Self::none(batch.rows()).with(ids.iter().copied().zip(batch.into_columns()))
    }

    /// This many, with no column.
    pub(super) fn none(count: usize) -> Self {
        Self { ids: Vec::new(), batch: Batch::with_rows(count, Vec::new()) }
    }

    pub(super) fn count(&self) -> usize {
        self.batch.rows()
    }

    pub(super) fn bytes(&self) -> usize {
        self.batch.columns().iter().map(bytes_of).sum()
    }

    pub(crate) fn get(&self, id: usize) -> Outcome<&Column> {
        let place = self.ids.iter().position(|own| *own == id).ok_or(EvalError::Mistyped)?;
        Ok(&self.batch.columns()[place])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, Column)> {
        self.ids.iter().copied().zip(self.batch.columns().iter().cloned())
    }

    pub(super) fn with(&self, more: impl IntoIterator<Item = (usize, Column)>) -> Self {
        let (ids, columns) = self.iter().chain(more).unzip();
        Self { ids, batch: Batch::with_rows(self.count(), columns) }
    }

    /// Those of these columns that it has.
    pub(super) fn narrowed(&self, ids: &[usize]) -> Self {
        Self::none(self.count()).with(self.iter().filter(|(id, _)| ids.contains(id)))
    }

    /// What it takes to evaluate `exprs` on a slice of the rows.
    pub(super) fn slicer<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        more: &[usize],
    ) -> Outcome<Slicer> {
        let ids = Vec::from_iter(reads(exprs).into_iter().chain(more.iter().copied()));
        let columns = ids.iter().map(|&id| self.get(id).cloned()).collect::<Outcome<_>>()?;
        let places = places(&ids, ids.iter().max().map_or(0, |last| last + 1));
        Ok(Slicer { batch: Batch::with_rows(self.count(), columns), places })
    }
}

pub(super) struct Slicer {
    batch: Batch,
    places: Vec<usize>,
}

impl Slicer {
    pub(super) fn open<T>(&self, rows: Range<usize>, work: impl FnOnce(Open<'_>) -> T) -> T {
        work(Open { batch: &self.batch.slice(rows), places: &self.places, turn: 0 })
    }
}

fn bytes_of(column: &Column) -> usize {
    size_of_val(column.words()) + column.dictionary().bytes() + 16 * column.dictionary().strings()
}

pub(super) fn slices(rows: Range<usize>, size: usize) -> Vec<Range<usize>> {
    rows.clone().step_by(size).map(|start| start..rows.end.min(start + size)).collect()
}

impl Executor<'_> {
    /// What `work` gives for each item, or its error for the first that has one.
    pub(super) fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let take = || loop {
            let place = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(place) else { break };
            let outcome = work(item);
            next.fetch_max(if outcome.is_err() { items.len() } else { 0 }, Relaxed);
            hold(&done).push((place, outcome));
        };
        (self.cores)(&take);
        let mut done = std::mem::take(&mut *hold(&done));
        done.sort_unstable_by_key(|(place, _)| *place);
        let done = done.into_iter().map(|(_, outcome)| outcome).collect::<Outcome<Vec<_>>>()?;
        // A core that panicked has left some out.
        (done.len() == items.len()).then_some(done).ok_or(EvalError::Mistyped)
    }

    /// The same on one core, if there are too few `rows` to repay starting others.
    pub(super) fn shared_out<I: Sync, T: Send>(
        &self,
        rows: usize,
        items: &[I],
        work: impl Fn(&I) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        match rows > 4 * SLICE_ROWS && items.len() > 1 {
            true => self.each(items, work),
            false => items.iter().map(work).collect(),
        }
    }

    pub(super) fn column(&self, rows: &Rows, expr: &Expr) -> Outcome<Column> {
        if let Some(id) = expr.input() {
            return rows.get(id).cloned();
        }
        let (slicer, bytes) = (rows.slicer([expr], &[])?, AtomicUsize::new(0));
        let spend = |more: usize| self.reserve(bytes.fetch_add(more, Relaxed) + more);
        let compute = |open: Open<'_>| {
            if let Some(column) = open.vector(expr) {
                return spend(2 * size_of_val(column.words()) + column.dictionary().bytes())
                    .map(|()| column.into_owned());
            }
            let value =
                |row| open.eval(expr, row).and_then(|it| spend(it.footprint()).map(|()| it));
            columns::of_values(&(0..open.rows()).map(value).collect::<Outcome<Vec<_>>>()?)
        };
        let slices = slices(0..rows.count(), SLICE_ROWS);
        columns::concat(
            self.shared_out(rows.count(), &slices, |it| slicer.open(it.clone(), compute))?,
        )
    }

    pub(super) fn columns<'e>(
        &self,
        rows: &Rows,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Outcome<Vec<Column>> {
        let mut bytes = 0;
        let compute = |expr: &Expr| {
            let column = self.column(rows, expr)?;
            bytes += if expr.input().is_some() { 0 } else { bytes_of(&column) };
            self.reserve(bytes).map(|()| column)
        };
        exprs.into_iter().map(compute).collect()
    }

    /// The rows for which all the terms are true. A term that drops a row outranks an error in another.
    pub(super) fn select(&self, rows: &Rows, terms: &[Expr]) -> Outcome<Vec<u32>> {
        let (slicer, filter) = (rows.slicer(terms, &[])?, filter(terms));
        let select = |slice: &Range<usize>| {
            let kept = slicer.open(slice.clone(), |open| filter.select(&open))?;
            Ok(Vec::from_iter(kept.into_iter().map(|row| row + slice.start as u32)))
        };
        Ok(self.shared_out(rows.count(), &slices(0..rows.count(), SLICE_ROWS), select)?.concat())
    }

    /// Some rows of some columns, with nulls for [`NO_ROW`].
    pub(super) fn take(&self, rows: &Rows, picks: &[u32], ids: &[usize]) -> Outcome {
        let Rows { ids, batch } = rows.narrowed(ids);
        if picks.iter().copied().eq(0..batch.rows() as u32) {
            return Ok(Rows { ids, batch });
        }
        self.reserve(picks.len().saturating_mul(ids.len() * size_of::<i64>()))?;
        let take = if picks.contains(&NO_ROW) { Column::take_or_null } else { Column::take };
        let columns =
            self.shared_out(picks.len(), batch.columns(), |column| Ok(take(column, picks)))?;
        Ok(Rows { ids, batch: Batch::with_rows(picks.len(), columns) })
    }
}

/// The terms as they are, since a computed column's type is not known in advance.
pub(super) fn filter(terms: &[Expr]) -> Filter {
    Filter::All(terms.iter().map(|term| Filter::Holds(term.clone(), true)).collect())
}
