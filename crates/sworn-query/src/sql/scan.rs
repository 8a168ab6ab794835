//! Binding a stream where it is named, with its `WINDOW SIZE`, `TUMBLE`, `HOP` or `SESSION`.

use std::mem::replace;

use sqlparser::tokenizer::Span;
use sworn_types::schema::{SEQ, same_name};
use sworn_types::{Timestamp, Type, Value};

use super::Ast;
use super::binder::{Binder, Bound};
use super::error::Problem;
use super::functions::positive_length;
use super::relation::{Form, Relation};
use super::scope::{Named, Scope};
use super::syntax::{Select, Windowing};
use super::typing::Typed;
use super::windowing::{MAX_OVERLAP, MAX_TURNS, check_row_window, compare, is_not_null, place};
use crate::expr::{Arithmetic, Comparison, Expr, Function, Placing};
use crate::plan::Window;
use crate::tree::{Generator, Operator, Scan, Session, Step};
use crate::windows::{Axis, Windows};

impl Binder {
    pub(super) fn scan(&mut self, place: usize, name: &str, select: &Select) -> Bound<Relation> {
        let mention = &mut self.context.mentions[place];
        if replace(&mut mention.is_bound, true) {
            return Err("this subquery would have to be read twice".to_owned().into());
        }
        mention.size_at = select.size_at;
        let ids = self.ids.several(mention.schema.types().len() + 1)..self.ids.0;
        let scope = Scope::from(&mention.schema, name, ids.start);
        let operator =
            Operator::new(Step::Scan(Scan { place, ids: ids.clone(), conditions: Vec::new() }), []);
        let mut rows = Relation { operator, scope, streams: 1 << place };
        let Some(size) = &select.window_size else { return Ok(rows) };
        let (axis, length) = self.length(size, "WINDOW SIZE")?;
        self.context.mentions[place].newest = Some((axis, length));
        if axis == Axis::Rows {
            check_row_window(self.context.mentions[place].partitions, size)?;
        } else {
            self.context.mentions[place].lengths.push((length, select.size_at));
        }
        match (&select.slide, self.context.is_continuous) {
            (_, false) => {
                rows.operator =
                    rows.operator.then(Step::Filter(self.newest(place, ids.start, select)))
            }
            (None, true) => {
                return Err(Problem::at(
                    size,
                    "add SLIDE EVERY, as in WINDOW SIZE 1000, SLIDE EVERY 100",
                ));
            }
            (Some(slide), true) => {
                let (slide, zone) = match slide {
                    Ast::AtTimeZone { timestamp, time_zone } => (&**timestamp, Some(&**time_zone)),
                    slide => (slide, None),
                };
                let windows = self.windows(slide, size, zone, MAX_OVERLAP)?;
                self.follow(windows, Form::Sliding, place)?;
                define_bounds(&mut rows.scope, bounds(windows, &Expr::Input(ids.end - 1)), true);
            }
        }
        Ok(rows)
    }

    /// Turns `WINDOW SIZE`, asked once, into conditions on the row number or the time.
    fn newest(&mut self, place: usize, base: usize, select: &Select) -> Vec<Expr> {
        // The sides of a join share one time window, which ends at the earliest clock.
        let sides = select.names().into_iter().filter_map(|name| self.place_of(name));
        let clock = sides.filter_map(|side| self.context.mentions[side].clock).min();
        let mention = &mut self.context.mentions[place];
        let bound = |test, time| {
            compare(Expr::Input(base + mention.schema.time()), test, Value::Timestamp(time))
        };
        match (mention.newest, clock) {
            (Some((Axis::Rows, size)), _) => {
                let rows = mention.end as i64 - size as i64..mention.end as i64;
                mention.window = Some(Window::Rows(rows.clone()));
                vec![compare(
                    Expr::Input(base + SEQ),
                    Comparison::AT_LEAST,
                    Value::Integer(rows.start),
                )]
            }
            (Some((_, size)), Some(clock)) => {
                let after = Timestamp::from_nanos(clock.nanos() - size)
                    .map(|start| bound(Comparison::GREATER, start));
                let terms = [bound(Comparison::AT_MOST, clock)].into_iter().chain(after).collect();
                mention.window =
                    Some(Window::Time(Timestamp::clamped(clock.nanos() - size), clock));
                terms
            }
            _ => vec![Expr::Literal(Value::Boolean(false))],
        }
    }

    /// Has a stream follow the windows of a continuous query.
    fn follow(&mut self, windows: Windows, form: Form, place: usize) -> Bound<()> {
        let (own, own_form, places) = self.context.series.get_or_insert((windows, form, 0));
        if (*own, *own_form) != (windows, form) || form == Form::Sessions && *places != 0 {
            return Err("the streams of a continuous query must have the same windows, or none, and only one can have sessions".to_owned().into());
        } else if self.context.mentions[place].turns.replace(1).is_some() {
            return Err("a continuous query needs either WINDOW SIZE with SLIDE EVERY, or TUMBLE, HOP or SESSION".to_owned().into());
        }
        *places |= 1 << place;
        Ok(())
    }

    /// What `bind` gives with the columns of `rows` as its scope.
    fn over_rows<T>(
        &mut self,
        rows: &Relation,
        bind: impl FnOnce(&mut Self) -> Bound<T>,
    ) -> Bound<T> {
        let outer = replace(&mut self.scope, rows.scope.clone());
        let bound = bind(self);
        self.scope = outer;
        match self.level.subqueries.is_empty() {
            true => bound,
            false => Err("TUMBLE, HOP and SESSION take no subquery".to_owned().into()),
        }
    }

    /// The scan that some rows are straight from, if windows that go by `position` can close on it.
    fn followed(&self, rows: &Relation, position: &Expr, in_rows: bool, at: &Ast) -> Bound<Scan> {
        let scan = filtered_scan(&rows.operator).ok_or_else(|| {
            "in a continuous query, windows are of a stream's own rows".to_owned()
        })?;
        let schema = &self.context.mentions[scan.place].schema;
        let why = || {
            format!(
                "only windows on {} or on _seq ever close, so use one of those",
                schema.list(&[schema.time()])
            )
        };
        let own = Expr::Input(scan.ids.start + if in_rows { SEQ } else { schema.time() });
        (*position == own).then(|| scan.clone()).ok_or_else(|| Problem::at(at, why()))
    }

    pub(super) fn windowed(
        &mut self,
        mut rows: Relation,
        windowing: &Windowing,
    ) -> Bound<Relation> {
        let most = if self.context.is_continuous { MAX_OVERLAP } else { MAX_TURNS };
        let (windows, position) = self.over_rows(&rows, |this| this.windowing(windowing, most))?;
        // A day that a clock lengthens is still a day.
        let length = windows.longest();
        let scan = filtered_scan(&rows.operator).cloned();
        for mention in self.context.mentions_of(rows.streams) {
            mention.lengths.extend((!windows.are_rows()).then_some((length, windowing.size_at)));
            if windows.are_rows()
                && scan.as_ref().is_some_and(|it| position.reads(|id| id == it.ids.start + SEQ))
            {
                check_row_window(mention.partitions, &windowing.size)?;
            }
        }
        if self.context.is_continuous {
            let scan = self.followed(&rows, &position, windows.are_rows(), &windowing.column)?;
            self.follow(windows, Form::Hopping, scan.place)?;
            define_bounds(&mut rows.scope, bounds(windows, &Expr::Input(scan.ids.end - 1)), false);
            return Ok(rows);
        }
        let turn = match scan.filter(|scan| self.context.mentions[scan.place].turns.is_none()) {
            Some(scan) => {
                self.context.mentions[scan.place].turns = Some(windows.overlap() as i64);
                scan.ids.end - 1
            }
            None => {
                let (turn, sum) = (
                    self.ids.several(2),
                    Expr::Call(
                        Function::Arithmetic(Arithmetic::Add),
                        vec![Expr::Input(0), Expr::Input(1)],
                    ),
                );
                let series = [windows.overlap() as i64 - 1, 0, -1]
                    .map(|it| Expr::Literal(Value::Integer(it)));
                rows.operator = rows.operator.then(Step::Expand(
                    vec![(turn, Generator::Series(series.into(), sum))],
                    turn + 1,
                ));
                turn
            }
        };
        let condition = every_window(windows, position, turn, &mut rows.scope);
        Ok(Relation { operator: rows.operator.then(Step::Filter(vec![condition])), ..rows })
    }

    pub(super) fn sessions(
        &mut self,
        mut rows: Relation,
        (column, (gap, gap_at), keys): (&Ast, &(Ast, Span), &[Ast]),
    ) -> Bound<Relation> {
        let session = self.over_rows(&rows, |this| {
            Ok(Session {
                time: this
                    .scalar(column, "SESSION")?
                    .coerce(Type::TIMESTAMP)
                    .map_err(|why| Problem::at(column, why))?,
                gap: positive_length(this.scalar(gap, "SESSION")?)
                    .map_err(|why| Problem::new(*gap_at, why))?,
                keys: keys
                    .iter()
                    .map(|key| Ok(this.scalar(key, "SESSION")?.expr))
                    .collect::<Bound<_>>()?,
                bounds: [this.ids.one(), this.ids.one()],
            })
        })?;
        self.context
            .mentions_of(rows.streams)
            .for_each(|it| it.lengths.push((session.gap, *gap_at)));
        if self.context.is_continuous {
            let scan = self.followed(&rows, &session.time, false, column)?;
            self.follow(
                Windows::new(Axis::Time, session.gap, session.gap, 0),
                Form::Sessions,
                scan.place,
            )?;
        }
        define_bounds(
            &mut rows.scope,
            session.bounds.map(|id| Typed::new(Expr::Input(id), Type::TIMESTAMP)),
            false,
        );
        let timed = rows.operator.then(Step::Filter(vec![is_not_null(session.time.clone())]));
        Ok(Relation { operator: timed.then(Step::Session(session)), ..rows })
    }
}

fn filtered_scan(operator: &Operator) -> Option<&Scan> {
    match &operator.step {
        Step::Scan(scan) => Some(scan),
        Step::Filter(_) => filtered_scan(&operator.inputs[0]),
        _ => None,
    }
}

/// Defines the bounds of windows that are asked for once, and returns the condition that a row is in
/// one. On turn `n`, a row is tried in the `n`th window before its newest.
pub(super) fn every_window(
    windows: Windows,
    position: Expr,
    turn: usize,
    scope: &mut Scope,
) -> Expr {
    let mut number = place(Placing::Number, windows, position.clone());
    if windows.overlap() > 1 {
        number =
            Expr::call(Function::Arithmetic(Arithmetic::Subtract), [number, Expr::Input(turn)]);
    }
    define_bounds(scope, bounds(windows, &number), false);
    match windows.are_even() {
        true => is_not_null(position),
        false => Expr::call(
            Function::Compare(Comparison::LESS),
            [position, place(Placing::End, windows, number)],
        ),
    }
}

fn bounds(windows: Windows, number: &Expr) -> [Typed; 2] {
    [Placing::Start, Placing::End]
        .map(|placing| Typed::new(place(placing, windows, number.clone()), windows.ty()))
}

fn define_bounds(scope: &mut Scope, bounds: [Typed; 2], is_system: bool) {
    let qualifier = scope.columns.first().and_then(|first| first.qualifier.clone());
    for (name, bound) in ["window_start", "window_end"].into_iter().zip(bounds) {
        let is_taken = |column: &Named| same_name(&column.name, name);
        // `TUMBLE` and `HOP` ask for these names. A sliding window only offers them.
        if !is_system || !scope.columns.iter().any(is_taken) {
            scope.columns.retain(|column| !is_taken(column));
            scope
                .columns
                .push(Named { is_system, ..Named::new(qualifier.as_deref(), name, bound) });
        }
    }
}
