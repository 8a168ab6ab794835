//! What a query needs of each stream that it names.

use std::ops::Range;

use sworn_types::Value;
use sworn_types::schema::SEQ;

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::scope::Scope;
use super::windowing::{check_row_window, compare, is_not_null, place};
use super::{Horizon, Page, Select, Source};
use crate::expr::{Comparison, Expr, Placing};
use crate::plan::{Grouping, Plan, Window};
use crate::windows::Windows;

/// One stream's part in a `SELECT`. Its inputs are the stream's columns, then the turn.
pub(super) struct Scan {
    pub(super) scope: Scope,
    pub(super) conditions: Vec<Expr>,
    pub(super) turns: i64,
    window: Option<Window>,
    /// Present in a continuous query.
    pub(super) series: Option<Windows>,
    /// The row numbers of this stream's page, and the test that tells them from earlier ones.
    page: Option<(Range<i64>, Expr)>,
}

impl Scan {
    pub(super) fn once(select: &Select, source: &Source, horizon: Horizon<'_>) -> Bound<Self> {
        let mut binder = Binder::new(source.scope(horizon), Some(horizon.now));
        let mut conditions = Vec::new();
        let window = match &select.window_size {
            Some(size) => binder.newest(size, horizon, &mut conditions)?,
            None => None,
        };
        let turns = match &source.windowing {
            Some(windowing) => {
                binder.every_window(windowing, horizon.partitions, &mut conditions)?
            }
            None => 1,
        };
        Ok(Self { scope: binder.scope, conditions, turns, window, series: None, page: None })
    }

    /// The scan of the rows numbered `rows` and of those that `page` wants again.
    pub(super) fn continuous(
        select: &Select,
        source: &Source,
        horizon: Horizon<'_>,
        (rows, Page { again, .. }): (&Range<u64>, &Page),
    ) -> Bound<Self> {
        let mut binder = Binder::new(source.scope(horizon), None);
        let (windows, size) = match (&source.windowing, &select.window_size, &select.slide) {
            (Some(windowing), None, _) => (binder.hopping(windowing)?, &windowing.size),
            (None, Some(size), Some(slide)) => (binder.sliding(size, slide)?, size),
            (None, Some(size), None) => {
                return Err(Problem::at(
                    size,
                    "add SLIDE EVERY, as in WINDOW SIZE 1000, SLIDE EVERY 100",
                ));
            }
            _ => {
                let message = "a continuous query needs either WINDOW SIZE with SLIDE EVERY, or TUMBLE or HOP";
                return Err(Problem::new(source.stream.span, message));
            }
        };
        if windows.are_rows() {
            check_row_window(horizon.partitions, size)?;
        }
        let [from, to] = [rows.start, rows.end].map(|row| i64::try_from(row).unwrap_or(i64::MAX));
        let number = |test, row| compare(Expr::Input(SEQ), test, Value::Integer(row));
        let position = Expr::Input(position_column(windows, &binder.scope));
        let at = |test, bound| compare(position.clone(), test, windows.value(bound));
        let mut wanted = vec![number(Comparison::AT_LEAST, from)];
        wanted.extend((!again.is_empty()).then(|| {
            Expr::and(vec![
                at(Comparison::AT_LEAST, again.start),
                at(Comparison::AT_MOST, again.end - 1),
            ])
        }));
        let conditions = vec![
            number(Comparison::LESS, to),
            Expr::Junction { decider: true, terms: wanted },
            is_not_null(position),
        ];
        let is_fresh = match again.is_empty() {
            true => Expr::Literal(Value::Boolean(true)),
            false => number(Comparison::AT_LEAST, from),
        };
        let (series, page) = (Some(windows), Some((from..to, is_fresh)));
        Ok(Self { scope: binder.scope, conditions, turns: 1, window: None, series, page })
    }

    /// The plan that finds the rows, and does nothing with them yet.
    pub(super) fn plan(self) -> Plan {
        Plan {
            turns: self.turns,
            window: self.window,
            page: self.page.map(|(rows, _)| rows),
            ..Plan::filtering(&self.scope.types, self.scope.time, self.conditions)
        }
    }

    /// The plan that keeps the columns `ids` of the rows.
    pub(super) fn keeping(self, ids: Vec<usize>) -> Plan {
        Plan { keeps: Some(ids), ..self.plan() }
    }

    /// The groups of `whole`, kept apart by pane and by whether the rows are fresh. There are
    /// none if what a row adds to a group depends on the window.
    pub(super) fn folding(&self, whole: &Plan) -> Option<Grouping> {
        let (Grouping { keys, aggregates, .. }, windows) = (whole.grouping.as_ref()?, self.series?);
        let turn = self.scope.types.len();
        let (of_window, mut keys): (Vec<_>, Vec<_>) =
            keys.iter().cloned().partition(|key| key.reads(|input| input == turn));
        let is_mixed = of_window.iter().any(|key| key.reads(|input| input != turn))
            || aggregates.iter().any(|aggregate| aggregate.argument.reads(|input| input == turn));
        keys.push(place(
            Placing::Pane,
            windows,
            Expr::Input(position_column(windows, &self.scope)),
        ));
        keys.push(self.page.as_ref()?.1.clone());
        let having = Expr::Literal(Value::Boolean(true));
        (!is_mixed).then(|| Grouping { keys, aggregates: aggregates.clone(), having })
    }

    /// The column that puts a row in its pane, if the query is continuous.
    pub(super) fn position(&self) -> Option<usize> {
        self.series.map(|windows| position_column(windows, &self.scope))
    }
}

fn position_column(windows: Windows, scope: &Scope) -> usize {
    if windows.are_rows() { SEQ } else { scope.time }
}

impl Source {
    pub(super) fn qualifier(&self) -> &sqlparser::ast::Ident {
        self.alias.as_ref().unwrap_or(&self.stream)
    }

    fn scope(&self, horizon: Horizon<'_>) -> Scope {
        Scope::of(horizon.schema, &self.qualifier().value)
    }
}
