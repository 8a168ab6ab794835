//! Running a plan over open rows and closed nodes, in any order.

use std::collections::BinaryHeap;

use sworn_types::schema::SEQ;
use sworn_types::summary::Bounds;
use sworn_types::{Batch, Field, Outline, Value};
use sworn_types::{Cell, Column};

use super::columns;
use super::feeding::{Feeder, KeyCache};
use super::filter::Mark;
use super::filter::rows_marked;
use super::groups::Groups;
use super::inputs::Open;
use super::inputs::places;
use super::order::Ranked;
use super::{Grouping, MAX_BYTES, Need, Plan, Rank, Shares, TOO_LARGE};
use crate::budget::{self, Peak};
use crate::expr::{EvalError, Expr, eval_all};

/// A plan part of the way through its rows.
///
/// Each row of the stream must be added exactly once, open or closed. The outcome is then
/// the same whichever way each came, and in whatever order.
#[derive(Debug)]
pub struct Evaluation<'a> {
    pub(super) plan: &'a Plan,
    outputs: &'a [Expr],
    /// Those of [`Plan::columns`], and the place of each among them.
    columns: Vec<usize>,
    places: Vec<usize>,
    /// The best results so far of a plan without groups, worst on top.
    results: BinaryHeap<Ranked>,
    /// The rows that a plan keeps for later, each batch with its turn.
    pub(super) kept: Vec<(Batch, i64)>,
    /// The footprint of those two.
    result_bytes: usize,
    peak: Peak,
    pub(super) groups: Groups,
    keys: KeyCache,
    /// How many results were left when some were last taken.
    untaken: usize,
    /// No row past the plan's page has a time below this word.
    pub(super) earliest_ahead: Option<i64>,
    /// The least rank of a node that was closed on the promise of enough better results.
    outranked: Option<Rank>,
    failure: Failure,
}

/// The columns and rows of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Names can repeat.
    pub fields: Vec<Field>,
    /// One value a field.
    pub rows: Vec<Vec<Value>>,
}

/// How a closed node could hide a part of the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Unjustified {
    #[error("it leaves closed some rows that the query needs")]
    Needed,
    #[error("it leaves closed some rows that could sort within the LIMIT")]
    WithinLimit,
    #[error("it leaves closed some rows that could be the FIRST or LAST of their group")]
    AtEnd,
    #[error("it leaves out a column that the query needs")]
    Column,
    #[error("it offers a roll-up that does not fit the query")]
    Misfit,
}

/// Why an evaluation gave no table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The proof is at fault.
    Unjustified(Unjustified),
    /// The query is at fault, on the row with this number if it failed on one.
    Failed(EvalError, Option<i64>),
}

impl From<EvalError> for Unanswered {
    fn from(error: EvalError) -> Self {
        Self::Failed(error, None)
    }
}

impl<'a> Evaluation<'a> {
    /// Starts with no rows.
    pub fn new(plan: &'a Plan) -> Self {
        let columns = plan.columns();
        Self {
            plan,
            outputs: &plan.outputs,
            places: places(&columns, plan.types.len()),
            columns,
            keys: KeyCache::default(),
            untaken: 0,
            results: BinaryHeap::new(),
            kept: Vec::new(),
            result_bytes: 0,
            peak: Peak::default(),
            earliest_ahead: None,
            groups: Groups::default(),
            outranked: None,
            failure: Failure::default(),
        }
    }

    /// Starts an evaluation that is good only for its [`threshold`](Self::threshold).
    pub fn of_ranks(plan: &'a Plan) -> Self {
        Self { outputs: &[], ..Self::new(plan) }
    }

    /// The plan that it runs.
    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// Adds rows by their outline, if the plan allows that, and says whether they count
    /// toward the answer.
    pub fn add_closed(&mut self, outline: Outline<'_>) -> Result<bool, Unjustified> {
        let mut parts = Vec::new();
        match self.plan.judge(outline, &mut |shares| parts.push(shares)) {
            Need::Some | Need::Every => return Err(Unjustified::Needed),
            Need::Unless(rank) if self.outranked.as_ref().is_none_or(|least| rank < *least) => {
                self.outranked = Some(rank)
            }
            _ => {}
        }
        self.add_skipped(outline);
        Ok(self.add_shares(parts))
    }

    /// Takes note of rows that are known not to match.
    pub fn add_skipped(&mut self, outline: Outline<'_>) {
        if self.plan.page.is_some()
            && let Bounds::Words(_, last) = outline.column(SEQ).bounds
            && let Bounds::Words(time, _) = outline.column(self.plan.time).bounds
        {
            self.note_ahead(last, time);
        }
    }

    /// Says whether there were any.
    pub(super) fn add_shares(&mut self, parts: Vec<Shares>) -> bool {
        let (counts, aggregates) = (!parts.is_empty(), self.plan.aggregates());
        for Shares { key, shares } in parts {
            let place = self.groups.place(key, self.plan);
            for (number, share) in shares {
                self.groups.update(place + number, |it| it.add_share(&aggregates[number], share));
            }
        }
        counts
    }

    /// Adds the rows behind an outline, given some of their columns, which `page` hands over by ID.
    ///
    /// A column may be missing if the outline settles all that the plan asks of it, or if the other
    /// columns rule out every row.
    pub fn add_pages(
        &mut self,
        outline: Outline<'_>,
        mut page: impl FnMut(usize) -> Option<Column>,
    ) -> Result<(), Unjustified> {
        let (needed, mut missing) = (self.plan.pages(outline).all, Vec::new());
        let column = |&id: &usize| {
            page(id).unwrap_or_else(|| {
                missing.extend(needed.contains(&id).then_some(id));
                // What the outline settles comes out the same for any cell within its bounds.
                let cell = outline.ends(id).map_or(Cell::Null, |[(least, _), _]| least);
                Column::repeat(self.plan.types[id], cell, outline.summary.rows as usize)
            })
        };
        let batch = Batch::new(self.columns.iter().map(column).collect());
        if missing.is_empty() {
            self.add_rows(&batch);
            return Ok(());
        }
        self.add_skipped(outline);
        let sieve = self.plan.sieve(|id| !missing.contains(&id));
        sieve.passes(&batch, &self.columns).is_empty().then_some(()).ok_or(Unjustified::Column)
    }

    /// Adds all that `other` was given, which must have been open rows and roll-ups alone.
    pub fn absorb(&mut self, other: Self) {
        if other.result_bytes > MAX_BYTES {
            self.result_bytes += other.result_bytes;
        }
        self.groups.absorb(other.groups, self.plan);
        self.result_bytes += other.kept.iter().map(|(batch, _)| batch.footprint()).sum::<usize>();
        self.kept.extend(other.kept);
        for result in other.results {
            if self.make_room_for(&result.rank) {
                self.push(result);
            }
        }
        self.earliest_ahead = self.earliest_ahead.into_iter().chain(other.earliest_ahead).min();
        other.failure.0.into_iter().for_each(|(place, error)| self.failure.note_at(place, error));
    }

    /// About how many bytes it holds.
    pub fn footprint(&self) -> usize {
        self.result_bytes + self.groups.bytes
    }

    /// How many groups it has.
    pub fn groups(&self) -> usize {
        self.groups.count()
    }

    /// Takes some of the results of a [plain scan](crate::Program::is_plain_scan), in order. Every
    /// row that is numbered below `end` must have been added.
    pub fn take_before(&mut self, end: i64) -> Vec<Vec<Value>> {
        // Results that must wait are not sorted again and again.
        if self.results.len() <= 2 * self.untaken || self.is_too_large() {
            return Vec::new();
        }
        let end = Rank::of_row(self.failure.0.as_ref().map_or(end, |((row, _), _)| end.min(*row)));
        let mut taken = std::mem::take(&mut self.results).into_vec();
        taken.sort_unstable();
        self.results = taken.split_off(taken.partition_point(|result| result.rank < end)).into();
        self.untaken = self.results.len();
        self.result_bytes -= taken.iter().map(Ranked::footprint).sum::<usize>();
        taken
            .into_iter()
            .flat_map(|result| result.values)
            .map(|row| self.plan.canonical(row))
            .collect()
    }

    /// Adds open rows, given as the columns that [`Plan::columns`] names.
    pub fn add_rows(&mut self, batch: &Batch) {
        if self.plan.page.is_some() {
            let [numbers, times] =
                [SEQ, self.plan.time].map(|id| &batch.columns()[self.places[id]]);
            for (row, &number) in numbers.words().iter().enumerate() {
                times.word(row).into_iter().for_each(|time| self.note_ahead(number, time));
            }
        }
        (0..self.plan.turns).for_each(|turn| self.add_turn(batch, turn));
    }

    /// Does the same for a batch of the columns with these `ids`, which may be more than it reads.
    pub fn add_wider_rows(&mut self, batch: &Batch, ids: &[usize]) {
        let own = std::mem::replace(&mut self.places, places(ids, self.plan.types.len()));
        self.add_rows(batch);
        self.places = own;
    }

    fn note_ahead(&mut self, number: i64, time: i64) {
        if self.plan.page.as_ref().is_some_and(|page| number >= page.end) {
            self.earliest_ahead = Some(self.earliest_ahead.map_or(time, |least| least.min(time)));
        }
    }

    fn add_turn(&mut self, batch: &Batch, turn: i64) {
        if self.is_too_large() || budget::spend(batch.rows()).is_err() {
            return;
        }
        let (plan, places) = (self.plan, std::mem::take(&mut self.places));
        let open = Open { batch, places: &places, turn };
        let mut marks = vec![Mark::Kept; batch.rows()];
        plan.filter.narrow(&open, &mut marks);
        if marks.contains(&Mark::Failed) {
            let failed = rows_marked(&marks, |mark| mark == Mark::Failed).into_iter();
            if let Some(row) = failed.map(|row| row as usize).min_by_key(|&row| open.seq(row)) {
                let error = plan.filter.failure(&open, row).unwrap_or(EvalError::Mistyped);
                self.failure.note(&open, row, error);
            }
        }

        let rows = rows_marked(&marks, |mark| mark == Mark::Kept);
        match (&plan.grouping, &plan.keeps) {
            (Some(grouping), _) => {
                if let Some(batch) = open.selection(&rows) {
                    self.add_to_groups(grouping, Open { batch: &batch, ..open });
                }
            }
            (None, Some(ids)) => self.keep(ids, &open, &rows),
            (None, None) => self.add_results(&open, &rows),
        }
        self.places = places;
    }

    fn keep(&mut self, ids: &[usize], open: &Open<'_>, rows: &[u32]) {
        if !rows.is_empty() {
            let columns = ids.iter().filter_map(|&id| open.column(id));
            // A few rows must not hold on to all the strings of their page.
            let take = |column: &Column| match rows.len() {
                count if count == open.rows() => column.clone(),
                count if 2 * count < column.dictionary().strings() => {
                    Column::concat(column.ty(), [column.take(rows)].iter())
                }
                _ => column.take(rows),
            };
            let batch = Batch::new(columns.map(take).collect());
            self.result_bytes += batch.footprint();
            self.kept.push((batch, open.turn));
        }
    }

    fn add_results(&mut self, open: &Open<'_>, rows: &[u32]) {
        // If ranking cannot fail, most rows are passed over by one word of their first key.
        let order = &self.plan.order;
        let first = order.first().filter(|_| order.iter().all(|key| key.expr.input().is_some()));
        let first = first.and_then(|key| open.column(key.expr.input()?));
        let reach = |this: &Self| this.threshold()?.reach(first?.ty());
        let mut words = reach(self);
        for row in rows.iter().map(|&row| row as usize) {
            let word = first.and_then(|column| column.word(row));
            if words.as_ref().zip(word).is_none_or(|(words, word)| words.contains(&word)) {
                self.add_result(open, row);
                words = reach(self);
            }
        }
    }

    fn add_result(&mut self, open: &Open<'_>, row: usize) {
        let input = |id| open.value(id, row);
        let rank = match Rank::of(&self.plan.order, &input) {
            Ok(rank) => rank,
            Err(error) => return self.failure.note(open, row, error),
        };
        if !self.make_room_for(&rank) {
            return;
        }
        // An output that fails matters only if its row ends up in the answer.
        match eval_all(self.outputs, &input) {
            Err(error) if self.plan.limit.is_none() && self.plan.offset == 0 => {
                self.failure.note(open, row, error)
            }
            values => self.push(Ranked {
                rank,
                values: values.map_err(|error| Box::new((error, open.seq(row)))),
            }),
        }
    }

    /// Says whether a result of this rank is wanted, and drops any that it displaces.
    fn make_room_for(&mut self, rank: &Rank) -> bool {
        match self.threshold() {
            _ if self.is_too_large() => return false,
            Some(last) if rank > last => return false,
            Some(_) => self.result_bytes -= self.results.pop().map_or(0, |last| last.footprint()),
            None => {}
        }
        true
    }

    fn push(&mut self, result: Ranked) {
        self.result_bytes += result.footprint();
        self.results.push(result);
    }

    fn add_to_groups(&mut self, Grouping { keys, aggregates, .. }: &Grouping, open: Open<'_>) {
        let fail = &mut |row, error| self.failure.note(&open, row, error);
        let groups = (&mut self.groups, Some(&mut self.keys));
        let mut feeder = Feeder::new((open, None), (self.plan, keys), groups, fail);
        for target @ (_, aggregate) in aggregates.iter().enumerate() {
            feeder.feed(target, &aggregate.argument, self.plan.time, fail);
        }
    }

    /// The rank of the last result that `LIMIT` allows, once there are that many.
    pub fn threshold(&self) -> Option<&Rank> {
        let wanted = self.plan.limit?.saturating_add(self.plan.offset);
        self.results.peek().filter(|_| self.results.len() >= wanted).map(|last| &last.rank)
    }

    /// Checks that some evaluations have not outgrown their memory between them.
    pub fn check_room(all: &[Self]) -> Result<(), Unanswered> {
        let is_full = all.iter().map(Self::footprint).fold(0, usize::saturating_add) > MAX_BYTES;
        let largest = all.iter().max_by_key(|it| it.footprint()).filter(|_| is_full);
        largest.map_or(Ok(()), |it| Err(it.excess().into()))
    }

    pub(super) fn is_too_large(&self) -> bool {
        let bytes = self.footprint();
        bytes > MAX_BYTES || self.peak.reach(bytes).is_err()
    }

    fn excess(&self) -> EvalError {
        match (&self.plan.grouping, &self.plan.keeps) {
            (Some(_), _) => super::too_large("GROUP BY"),
            (_, Some(_)) => super::too_large("the scan of a stream's rows"),
            _ => TOO_LARGE,
        }
    }

    /// Whether the query had a value on every row, and every closed node kept its promise.
    pub(super) fn check(&self) -> Result<(), Unanswered> {
        let is_within = |least: &Rank| self.threshold().is_none_or(|last| last >= least);
        if self.is_too_large() {
            Err(self.excess().into())
        } else if let Some(((seq, _), error)) = &self.failure.0 {
            Err(Unanswered::Failed(error.clone(), Some(*seq)))
        } else if self.outranked.as_ref().is_some_and(is_within) {
            Err(Unanswered::Unjustified(Unjustified::WithinLimit))
        } else if !self.groups.are_justified(self.plan) {
            Err(Unanswered::Unjustified(Unjustified::AtEnd))
        } else {
            Ok(())
        }
    }

    /// What it has found, for the operators above it: the groups in order of their keys, the kept
    /// rows in order with their turns, or the results.
    pub(crate) fn into_batch(self) -> Result<Batch, Unanswered> {
        self.check()?;
        let plan = self.plan;
        Ok(match (&plan.grouping, &plan.keeps) {
            (Some(grouping), _) => self.groups.into_batch(plan, grouping)?,
            (_, Some(ids)) => columns::in_order(self.kept, ids.len(), plan.turns > 1)?,
            _ => {
                let rows = self.finish()?.rows;
                let column = |place: usize| {
                    columns::of_values(&Vec::from_iter(rows.iter().map(|row| row[place].clone())))
                };
                Batch::with_rows(
                    rows.len(),
                    (0..plan.fields.len()).map(column).collect::<Result<_, _>>()?,
                )
            }
        })
    }

    /// The answer, once every row has been added.
    pub(crate) fn finish(self) -> Result<Table, Unanswered> {
        self.check()?;
        let plan = self.plan;
        let mut results = match &plan.grouping {
            Some(grouping) => self.groups.finish(plan, grouping)?,
            None => self.results.into_vec(),
        };
        results.sort_unstable();

        let rows = results
            .into_iter()
            .map(|result| result.values)
            .skip(plan.offset)
            .take(plan.limit.unwrap_or(usize::MAX))
            .map(|values| match values {
                Ok(values) => Ok(plan.canonical(values)),
                Err(failure) => Err(Unanswered::Failed(failure.0, Some(failure.1))),
            });
        Ok(Table { fields: plan.fields.clone(), rows: rows.collect::<Result<_, _>>()? })
    }
}

/// The error of the earliest row that had one, so that it does not depend on their order.
#[derive(Debug, Default)]
struct Failure(Option<((i64, i64), EvalError)>);

impl Failure {
    fn note(&mut self, open: &Open<'_>, row: usize, error: EvalError) {
        self.note_at((open.seq(row), open.turn), error);
    }

    fn note_at(&mut self, place: (i64, i64), error: EvalError) {
        if self.0.as_ref().is_none_or(|(earliest, _)| place < *earliest) {
            self.0 = Some((place, error));
        }
    }
}
