//! Running the operators above the scans, on rows that have been verified.
//!
//! Each takes whole columns and gives whole columns. What it gives, errors included, is a function
//! of those alone, however many cores share the work.

mod apply;
mod frames;
mod group;
mod join;
mod keys;
mod pairs;
mod rows;
mod sets;
mod window;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use sworn_types::{Batch, Column, Value};

pub(crate) use self::rows::{Cores, Rows};
pub(crate) use self::window::sessions;
use crate::budget;
use crate::expr::{EvalError, Expr};
use crate::plan::columns::{self, Key};
use crate::plan::{Classes, MAX_BYTES, SortKey, too_large};
use crate::tree::{Limit, Operator, Step, Tree, substitute};

type Outcome<T = Rows> = Result<T, EvalError>;

/// Runs the parts of one tree.
pub(crate) struct Executor<'a> {
    tree: &'a Tree,
    cores: Cores<'a>,
    /// What each scan found, by its place.
    scans: BTreeMap<usize, Rows>,
    slots: BTreeMap<usize, Rows>,
    constants: BTreeMap<usize, Value>,
    /// The places of the constants that are being worked out.
    computing: Vec<usize>,
    /// Whether a scan's rows can be let go once they are read.
    is_last: bool,
    /// The bytes of the rows that wait for an operator.
    held: usize,
    /// The most that has been counted against a server's budget.
    peak: AtomicUsize,
    /// What is running, for a message.
    operator: &'static str,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(tree: &'a Tree, cores: Cores<'a>) -> Self {
        let (scans, slots, constants, computing) = Default::default();
        Self {
            tree,
            cores,
            scans,
            slots,
            constants,
            computing,
            is_last: false,
            held: 0,
            peak: AtomicUsize::new(0),
            operator: "the scan of a stream's rows",
        }
    }

    /// Takes what a scan found.
    pub(crate) fn add(&mut self, place: usize, rows: Rows) -> Outcome<()> {
        self.held += rows.bytes();
        self.scans.insert(place, rows);
        self.reserve(0)
    }

    /// Gives a column one value throughout.
    pub(crate) fn fix(&mut self, id: usize, value: Value) {
        self.constants.insert(id, value);
    }

    /// The columns of the answer.
    pub(crate) fn finish(mut self) -> Outcome<Batch> {
        self.is_last = self.tree.constants.is_empty();
        let rows = self.run(&self.tree.root)?;
        self.operator = "the answer";
        self.reserve(
            rows.count().saturating_mul((1 + self.tree.outputs.len()) * size_of::<Value>()),
        )?;
        let outputs =
            self.tree.outputs.iter().map(|it| self.resolved(it)).collect::<Outcome<Vec<_>>>()?;
        Ok(Batch::with_rows(rows.count(), self.columns(&rows, &outputs)?))
    }

    /// The distinct values that an expression has in an operator's rows, but for null, unless
    /// there are more than `most`.
    pub(crate) fn distinct(
        &mut self,
        operator: &Operator,
        expr: &Expr,
        most: usize,
    ) -> Outcome<Option<Vec<Value>>> {
        let (rows, expr) = (self.run(operator)?, self.resolved(expr)?);
        let column = self.column(&rows, &expr)?;
        let firsts = classes(std::slice::from_ref(&column), rows.count()).firsts;
        let values =
            firsts.iter().map(|&row| column.value(row as usize)).filter(|it| !it.is_null());
        Ok((firsts.len() <= most).then(|| values.collect()))
    }

    /// An expression with the value of each constant in its place.
    pub(crate) fn resolved(&mut self, expr: &Expr) -> Outcome<Expr> {
        for (place, constant) in self.tree.constants.iter().enumerate() {
            // Its own steps may read the columns that it gives, and have those in their rows.
            let is_wanted = |id| constant.keeps.contains(&id) && !self.constants.contains_key(&id);
            if expr.reads(is_wanted) && !self.computing.contains(&place) {
                self.computing.push(place);
                let row = self.run(constant);
                self.computing.pop();
                let row = row?;
                self.constants.extend(row.ids.iter().copied().zip(row.batch.row(0)));
            }
        }
        let mut expr = expr.clone();
        if expr.reads(|id| self.constants.contains_key(&id)) {
            substitute(&mut expr, &|id| self.constants.get(&id).cloned().map(Expr::Literal));
        }
        Ok(expr)
    }

    fn run(&mut self, operator: &Operator) -> Outcome {
        stacker::maybe_grow(512 << 10, 4 << 20, || {
            let (mut step, outer) = (operator.step.clone(), self.operator);
            step.exprs_mut()
                .into_iter()
                .try_for_each(|expr| self.resolved(expr).map(|it| *expr = it))?;
            // A subquery and a recursion's second input wait for the rows that they read.
            let ready = if matches!(step, Step::Apply(_) | Step::Recursive(_)) {
                1
            } else {
                operator.inputs.len()
            };
            let (mut inputs, mut bytes) = (Vec::new(), 0);
            for input in &operator.inputs[..ready] {
                let rows = self.run(input)?;
                (self.held, bytes) = (self.held + rows.bytes(), bytes + rows.bytes());
                inputs.push(rows);
            }
            self.operator = step.name();
            budget::spend(inputs.iter().map(Rows::count).sum::<usize>() / 8)?;
            let rows = self.step(operator, &step, inputs)?;
            (self.held, self.operator) = (self.held - bytes, outer);
            Ok(rows.narrowed(&operator.keeps))
        })
    }

    fn step(&mut self, operator: &Operator, step: &Step, mut inputs: Vec<Rows>) -> Outcome {
        let keeps = &operator.keeps[..];
        let mut first = || inputs.remove(0);
        Ok(match step {
            Step::Scan(scan) if self.is_last => {
                let rows = self.scans.remove(&scan.place).ok_or(EvalError::Mistyped)?;
                self.held -= rows.bytes();
                rows
            }
            Step::Scan(scan) => self.scans.get(&scan.place).ok_or(EvalError::Mistyped)?.clone(),
            Step::Values(ids, batch) => Rows { ids: ids.clone(), batch: batch.clone() },
            Step::Shared(slot, columns) => {
                if !self.slots.contains_key(slot) {
                    let rows = self.run(self.tree.shared.get(slot).ok_or(EvalError::Mistyped)?)?;
                    self.held += rows.bytes();
                    self.slots.insert(*slot, rows);
                }
                let rows = &self.slots[slot];
                let own = columns.iter().map(|&(id, source)| Ok((id, rows.get(source)?.clone())));
                Rows::none(rows.count()).with(own.collect::<Outcome<Vec<_>>>()?)
            }
            Step::Filter(terms) => {
                let rows = first();
                self.take(&rows, &self.select(&rows, terms)?, keeps)?
            }
            Step::Map(columns) => {
                let rows = first();
                let made = self.columns(&rows, columns.iter().map(|(_, expr)| expr))?;
                rows.with(columns.iter().map(|(id, _)| *id).zip(made))
            }
            Step::Sort(keys) => {
                let rows = first();
                let columns = self.columns(&rows, keys.iter().map(|key| &key.expr))?;
                self.take(&rows, &columns::sorted(&sort_keys(keys, &columns), rows.count()), keeps)?
            }
            Step::Limit(limit) => {
                let rows = first();
                self.take(&rows, &self.limited(&rows, limit)?, keeps)?
            }
            Step::Aggregate(aggregation) => self.aggregate(first(), aggregation)?,
            Step::Window(over) => self.window(first(), over)?,
            Step::Session(session) => self.session(first(), session)?,
            Step::Expand(generators, number) => {
                self.expand(&first(), generators, *number, keeps)?
            }
            Step::Apply(apply) => self.apply(first(), apply, operator)?,
            Step::Recursive(recursion) => self.recurse(&first(), recursion, &operator.inputs[1])?,
            Step::Outer(kind, terms) => self.outer([first(), first()], *kind, terms, operator)?,
            Step::Join(terms) => self.join(inputs, terms, operator)?,
            Step::Set(set) => self.combine(&inputs, set)?,
        })
    }

    fn limited(
        &self,
        rows: &Rows,
        Limit { per, offset, count, ties }: &Limit,
    ) -> Outcome<Vec<u32>> {
        let (end, ties) = (
            count.map_or(usize::MAX, |count| count.saturating_add(*offset)),
            self.columns(rows, ties)?,
        );
        let groups = classes(&self.columns(rows, per)?, rows.count());
        // For each group: how many rows it has had, and the last that was within the count.
        let mut seen = vec![(0, 0); groups.count()];
        let is_taken = |&row: &u32| {
            let (count, last) = &mut seen[groups.of[row as usize] as usize];
            (*count, *last) = (*count + 1, if *count < end { row as usize } else { *last });
            let is_tied = || ties.iter().all(|it| it.word(row as usize) == it.word(*last));
            *count > *offset && (*count <= end || !ties.is_empty() && is_tied())
        };
        Ok((0..rows.count() as u32).filter(is_taken).collect())
    }

    /// Refuses to take this much more memory, if that is too much.
    fn reserve(&self, bytes: usize) -> Outcome<()> {
        let total = self.held.saturating_add(bytes);
        (total <= MAX_BYTES).then_some(()).ok_or(too_large(self.operator))?;
        Ok(budget::take(total.saturating_sub(self.peak.fetch_max(total, Ordering::Relaxed)))?)
    }
}

fn classes(columns: &[Column], rows: usize) -> Classes {
    match rows {
        0 => Classes { of: Vec::new(), firsts: Vec::new() },
        _ => Classes::by(&Vec::from_iter(columns.iter().map(|column| (column, 1))), rows),
    }
}

fn sort_keys<'a>(keys: &[SortKey], columns: &'a [Column]) -> Vec<Key<'a>> {
    let key = |(key, column): (&SortKey, _)| Key {
        column,
        descending: key.descending,
        nulls_first: key.nulls_first,
    };
    keys.iter().zip(columns).map(key).collect()
}
