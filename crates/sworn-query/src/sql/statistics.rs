//! The `SELECT` of a view that gives only statistics of windows.

mod argument;
mod parts;

use std::ops::Range;

use sqlparser::tokenizer::Span;
use sworn_types::schema::same_name;
use sworn_types::{Batch, Column, ColumnBuilder, Field, Schema, Type, Value};

pub use self::parts::{Part, digest_of};
use self::parts::{Parts, digest, rough_digest};
use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::error::Problem;
use super::scan::every_window;
use super::view::{ViewQuery, storable, store};
use super::windowing::MAX_TURNS;
use super::{SqlError, with_stack_for};
use crate::expr::{EvalError, Expr, eval_all};
use crate::plan::{Evaluation, Plan, Statistic, Unanswered};
use crate::windows::{Position, Windows, position};

const BOUNDS: [&str; 2] = ["window_start", "window_end"];

/// A view's groups and aggregates, bound to its source's schema.
#[derive(Debug)]
pub struct Statistics {
    /// Its outputs are the view's own, then the bounds, the number of rows, and the keys.
    plan: Plan,
    subject: Option<usize>,
    parts: Parts,
    objection: Option<&'static str>,
    /// Each key that the view shows as it is: its place among the keys, and among the fields.
    shown_keys: Vec<(usize, usize)>,
    windows: Windows,
    /// The view's columns, which start with the bounds. Each comes with its place in the outputs.
    fields: Vec<(usize, Field)>,
}

/// One group of one window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The window's number.
    pub window: i128,
    /// A hash of its keys,
    pub id: u64,
    /// and of those that the view shows, by which its row can be found there.
    pub label: u64,
}

impl Statistics {
    /// Binds a view to the first `width` columns of `schema`, whose rows may have a `subject`. If
    /// it `is_guarded`, any aggregate that could give out one subject's value is null.
    pub fn new(
        query: ViewQuery,
        schema: &Schema,
        width: usize,
        subject: Option<usize>,
        is_guarded: bool,
    ) -> Result<Self, SqlError> {
        let (mut scope, select) = (query.scope(schema, width), &query.select);
        with_stack_for(&query.sql, || {
            let refuse = |span, message: &str| Err(Problem::new(span, message));
            let mut added = tokenize(&format!("{}, count(*)", BOUNDS.join(", ")))?;
            added.iter_mut().for_each(|token| token.span = Span::empty());
            let added = Clauses::whole(added, |clauses| clauses.list(Clauses::item))?;

            let Some(windowing) = query.windowing() else {
                return refuse(select.span, "expected TUMBLE");
            };
            let (windows, position) =
                Binder::new(scope.clone(), None).windowing(windowing, MAX_TURNS)?;
            if windows.are_rows() {
                return refuse(windowing.size_at, "a view's windows are lengths of time");
            } else if scope.time.as_ref() != Some(&position) {
                let message = format!(
                    "only windows on {} ever close, so use that",
                    schema.list(&[schema.time()])
                );
                return Err(Problem::at(&windowing.column, message));
            }
            let conditions =
                vec![every_window(windows, position, schema.types().len(), &mut scope)];
            scope.columns.remove(sworn_types::schema::SEQ);
            let turns = windows.overlap() as i64;
            let plan = Plan { turns, ..Plan::filtering(schema.types(), schema.time(), conditions) };
            let mut plan = Binder::new(scope, None).complete(plan, select, &added)?;
            let Some(grouping) = &plan.grouping else {
                return refuse(select.span, "expected GROUP BY window_start");
            };

            let mut shown = grouping
                .aggregates
                .iter()
                .filter(|aggregate| aggregate.statistic != Statistic::Count);
            let reads_subject = |expr: &Expr| expr.reads(|input| Some(input) == subject);
            if grouping
                .keys
                .iter()
                .chain(shown.clone().map(|aggregate| &aggregate.argument))
                .any(reads_subject)
            {
                return refuse(select.span, "a view of statistics can only count its subjects");
            } else if shown.any(|aggregate| matches!(aggregate.ty, Type::Text | Type::Bytes)) {
                return refuse(
                    select.span,
                    "min, max, first and last of text would give out one row's own words",
                );
            }
            let is_quotient = |input: usize| {
                let aggregate =
                    input.checked_sub(grouping.keys.len()).map(|place| &grouping.aggregates[place]);
                aggregate.is_some_and(|aggregate| {
                    aggregate.statistic == Statistic::Average
                        || storable(Field::new("", aggregate.ty), &aggregate.argument, &|_| false)
                            .is_ok_and(|field| field.ty != aggregate.ty)
                })
            };
            let own = plan.fields.len() - 3;
            let is_bound = |place: &usize| {
                BOUNDS.iter().any(|name| same_name(name, &plan.fields[*place].name))
            };
            let places = (own..own + 2).chain((0..own).filter(|place| !is_bound(place)));
            let field = |place: usize| {
                Ok((
                    place,
                    storable(plan.fields[place].clone(), &plan.outputs[place], &is_quotient)?,
                ))
            };
            let fields: Vec<_> = places.map(field).collect::<Result<_, String>>()?;
            let keys = grouping.keys.len();
            let shown_key =
                |(field, (place, _)): (usize, &(usize, Field))| match plan.outputs[*place] {
                    Expr::Input(key) if key < keys => Some((key, field)),
                    _ => None,
                };
            let shown_keys = fields.iter().enumerate().filter_map(shown_key).collect();
            plan.outputs.extend((0..keys).map(Expr::Input));
            plan.fields.extend((0..keys).map(|_| Field::new("key", Type::Text)));
            let aggregates = plan.grouping.iter_mut().flat_map(|it| &mut it.aggregates);
            let (parts, objection) = Parts::of(aggregates, schema.types(), is_guarded);
            Ok(Self { plan, subject, parts, objection, shown_keys, windows, fields })
        })
    }

    /// Why some of its aggregates are null, if any are.
    pub fn objection(&self) -> Option<&'static str> {
        self.objection
    }

    /// The view's windows.
    pub fn windows(&self) -> Windows {
        self.windows
    }

    /// The view's columns. The first is its time.
    pub fn fields(&self) -> Vec<Field> {
        self.fields.iter().map(|(_, field)| field.clone()).collect()
    }

    /// The IDs of the source's columns that it reads, apart from its filter.
    pub fn reads(&self) -> Vec<usize> {
        self.plan.columns()
    }

    /// An evaluation, for [`add`](Self::add) and [`finish`](Self::finish).
    pub fn begin(&self) -> Evaluation<'_> {
        Evaluation::new(&self.plan)
    }

    /// Adds rows that have all of the source's columns, and have passed the view's filter.
    pub fn add(&self, evaluation: &mut Evaluation<'_>, rows: &Batch) {
        evaluation.add_rows(&Batch::new(
            self.reads().into_iter().map(|id| rows.columns()[id].clone()).collect(),
        ));
    }

    /// Hands `visit` each group that each of such rows is in, with a hash of the row's subject, and
    /// the parts of the group that it is in.
    pub fn divide(&self, rows: &Batch, mut visit: impl FnMut(Group, Option<u64>, &[Part])) {
        let mut parts = Vec::new();
        for row in 0..rows.rows() {
            let Some(time) = position(&rows.columns()[self.plan.time].value(row)) else { continue };
            let subject = self.subject.map(|id| rows.columns()[id].value(row));
            let subject = subject.filter(|it| !it.is_null()).map(|it| digest(&it));
            for (turn, window) in (0..).zip(self.windows.holding(time).rev()) {
                let input = |id: usize| {
                    rows.columns().get(id).map_or(Value::Integer(turn), |column| column.value(row))
                };
                // Where a key fails, so does the whole window.
                let keys = eval_all(self.keys(), &input).unwrap_or_default();
                self.parts.find(&input, &mut parts);
                visit(self.group(window, &keys), subject, &parts);
            }
        }
    }

    fn keys(&self) -> &[Expr] {
        self.plan.grouping.as_ref().map_or(&[], |grouping| &grouping.keys)
    }

    fn group(&self, window: i128, keys: &[Value]) -> Group {
        let shown = self.shown_keys.iter().filter_map(|(key, _)| keys.get(*key));
        Group {
            window,
            id: digest_of(keys.iter().map(digest)),
            label: digest_of(shown.map(rough_digest)),
        }
    }

    /// The window and the [label](Group::label) of a row of the view, which has these columns.
    pub fn locate(&self, columns: &[Column], row: usize) -> Option<(i128, u64)> {
        let shown = self.shown_keys.iter().map(|(_, field)| columns[*field].value(row));
        let window = *self.windows.holding(position(&columns[0].value(row))?).end();
        Some((window, digest_of(shown.map(|value| rough_digest(&value)))))
    }

    /// The rows of the windows that start within `starts`, and the group of each.
    pub fn finish(
        &self,
        evaluation: Evaluation<'_>,
        starts: Range<Position>,
    ) -> Result<(Batch, Vec<Group>), EvalError> {
        let mut rows = evaluation
            .finish()
            .map_err(|why| match why {
                Unanswered::Failed(error, _) => error,
                Unanswered::Unjustified(_) => EvalError::Mistyped,
            })?
            .rows;
        let start = self.fields[0].0;
        rows.retain(|row| position(&row[start]).is_some_and(|start| starts.contains(&start)));
        rows.sort_by(|a, b| a[start].cmp(&b[start]));
        let column = |(place, field): &(usize, Field)| {
            let mut column = ColumnBuilder::new(field.ty, rows.len());
            rows.iter().for_each(|row| store(&mut column, row[*place].clone()));
            column.finish()
        };
        let group = |row: &Vec<Value>| {
            let window = *self.windows.holding(position(&row[start]).unwrap_or_default()).end();
            self.group(window, &row[row.len() - self.keys().len()..])
        };
        Ok((Batch::new(self.fields.iter().map(column).collect()), rows.iter().map(group).collect()))
    }
}
