//! What the reader of a continuous query keeps of one stream's rows.

use std::collections::BTreeMap;
use std::ops::Range;

use sworn_types::schema::SEQ;
use sworn_types::{Batch, Cell, Value};

use super::groups::Groups;
use super::{Evaluation, MAX_BYTES, Plan, Unanswered, too_large};
use crate::expr::{EvalError, Expr};
use crate::windows::{Position, Windows, position};

/// The matching rows of each pane that has any: as running aggregates where the query allows
/// that, and otherwise as they are.
#[derive(Debug, Default)]
pub struct Panes(BTreeMap<Position, Pane>);

#[derive(Debug, Default)]
struct Pane {
    groups: Groups,
    rows: Vec<Batch>,
    row_bytes: usize,
}

/// What one page showed of one stream.
#[derive(Debug, Default)]
pub struct PageRows {
    /// The rows with the page's own numbers.
    pub fresh: Panes,
    /// The earlier rows that were asked for again.
    pub again: Panes,
    /// No row past the page has an earlier time than this.
    pub earliest_ahead: Option<Position>,
}

impl Evaluation<'_> {
    /// The outcome of a complete scan of one page. With no windows, its rows are all in one pane.
    pub(crate) fn into_page(self, windows: Option<&Windows>) -> Result<PageRows, Unanswered> {
        self.check()?;
        let (plan, mut page) = (self.plan, PageRows::default());
        for (key, accumulators) in self.groups.iter(plan) {
            let mut key = key.to_vec();
            let is_fresh = key.pop() == Some(Value::Boolean(true));
            let pane = key.pop().as_ref().and_then(position).ok_or(EvalError::Mistyped)?;
            page.pane(is_fresh, pane).groups.merge(key, plan, accumulators);
        }
        let id = if windows.is_some_and(Windows::are_rows) { SEQ } else { plan.time };
        let place = plan.keeps.iter().flatten().position(|&kept| kept == id);
        for (batch, _) in self.kept {
            let Some(windows) = windows else {
                page.fresh.add(0, batch);
                continue;
            };
            let positions = &batch.columns()[place.ok_or(EvalError::Mistyped)?];
            let mut by_pane: BTreeMap<(bool, Position), Vec<u32>> = BTreeMap::new();
            for (row, number) in batch.columns()[SEQ].words().iter().enumerate() {
                let position = position(&positions.value(row)).ok_or(EvalError::Mistyped)?;
                let is_fresh = plan.page.as_ref().is_some_and(|page| page.contains(number));
                by_pane.entry((is_fresh, windows.pane(position))).or_default().push(row as u32);
            }
            for ((is_fresh, pane), rows) in by_pane {
                if is_fresh { &mut page.fresh } else { &mut page.again }
                    .add(pane, batch.take(&rows));
            }
        }
        let time = |word| position(&Value::from_cell(plan.types[plan.time], Cell::Word(word)));
        Ok(PageRows { earliest_ahead: self.earliest_ahead.and_then(time), ..page })
    }
}

impl PageRows {
    /// Adds what the same page showed of another partition, by a like `scan`.
    pub fn merge(&mut self, other: Self, scan: &Plan) -> Result<(), Unanswered> {
        self.earliest_ahead = self.earliest_ahead.into_iter().chain(other.earliest_ahead).min();
        self.fresh.merge(other.fresh, scan)?;
        self.again.merge(other.again, scan)
    }

    fn pane(&mut self, is_fresh: bool, position: Position) -> &mut Pane {
        let panes = if is_fresh { &mut self.fresh } else { &mut self.again };
        panes.0.entry(position).or_default()
    }
}

impl Panes {
    /// The panes, from the first that is not before `from`.
    pub fn positions(&self, from: Position) -> impl Iterator<Item = Position> {
        self.0.range(from..).map(|(pane, _)| *pane)
    }

    /// Adds rows to the pane at a position.
    pub fn add(&mut self, position: Position, rows: Batch) {
        let pane = self.0.entry(position).or_default();
        pane.row_bytes += rows.footprint();
        pane.rows.push(rows);
    }

    /// Forgets the panes in `span`.
    pub fn remove(&mut self, span: Range<Position>) {
        self.0.extract_if(span, |_, _| true).for_each(drop);
    }

    /// Adds other rows, which the same `scan` found.
    pub fn merge(&mut self, other: Self, scan: &Plan) -> Result<(), Unanswered> {
        for (position, other) in other.0 {
            let pane = self.0.entry(position).or_default();
            pane.groups.absorb(other.groups, scan);
            pane.rows.extend(other.rows);
            pane.row_bytes += other.row_bytes;
        }
        match self.0.values().map(|pane| pane.groups.bytes + pane.row_bytes).sum::<usize>() {
            ..=MAX_BYTES => Ok(()),
            _ => Err(too_large("the rows that a watch keeps").into()),
        }
    }

    pub(crate) fn batches(&self, span: Range<Position>) -> impl Iterator<Item = &Batch> {
        self.0.range(span).flat_map(|(_, pane)| &pane.rows)
    }

    /// The groups of `plan` over the panes in `span`, where the turn is the window's number.
    pub(crate) fn groups(
        &self,
        plan: &Plan,
        span: Range<Position>,
        turn: i64,
    ) -> Result<Batch, Unanswered> {
        let mut evaluation = Evaluation::new(plan);
        // A pane's groups lack the keys that depend on the window.
        let keys = plan.grouping.iter().flat_map(|grouping| &grouping.keys);
        let of_window = |key: &Expr| {
            key.reads(|input| input == plan.types.len())
                .then(|| key.eval(&|_| Value::Integer(turn)))
        };
        let blanks = Vec::from_iter(keys.map(of_window));
        for (key, accumulators) in self.0.range(span).flat_map(|(_, pane)| pane.groups.iter(plan)) {
            let mut own = key.iter().cloned().map(Ok);
            let key = blanks.iter().filter_map(|blank| blank.clone().or_else(|| own.next()));
            evaluation.groups.merge(key.collect::<Result<_, _>>()?, plan, accumulators);
        }
        evaluation.into_batch()
    }
}
