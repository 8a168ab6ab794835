//! `WINDOW SIZE`, `SLIDE EVERY`, `TUMBLE` and `HOP`.

use sworn_types::schema::{SEQ, same_name};
use sworn_types::time::DAY;
use sworn_types::{Timestamp, Type, Value};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::functions::positive_length;
use super::scope::Named;
use super::{Ast, Horizon, Windowing};
use crate::expr::{Arithmetic, Comparison, Expr, Function, Placing};
use crate::plan::Window;
use crate::windows::{Axis, Windows};
use crate::zone::Zone;

/// The most windows that one row may fall in, when each is answered apart,
const MAX_TURNS: i128 = 10_000;
/// and when they share panes.
const MAX_OVERLAP: i128 = 1_000_000;

pub(super) fn compare(a: Expr, comparison: Comparison, b: Value) -> Expr {
    Expr::call(Function::Compare(comparison), [a, Expr::Literal(b)])
}

pub(super) fn is_not_null(expr: Expr) -> Expr {
    Expr::call(Function::Not, [Expr::call(Function::IsNull, [expr])])
}

pub(super) fn place(placing: Placing, windows: Windows, argument: Expr) -> Expr {
    Expr::call(Function::Place(placing, windows), [argument])
}

/// `window_end` for `window_start`, and the other way round.
pub(super) fn other_bound(bound: &Expr) -> Option<Expr> {
    let Expr::Call(Function::Place(placing, windows), number) = bound else { return None };
    let other = if *placing == Placing::Start { Placing::End } else { Placing::Start };
    Some(Expr::Call(Function::Place(other, *windows), number.clone()))
}

/// Refuses a window of `size` rows if there is no one order for them to be counted in.
pub(super) fn check_row_window(partitions: u32, size: &Ast) -> Bound<()> {
    match partitions {
        1 => Ok(()),
        count => Err(Problem::at(
            size,
            format!(
                "the rows of {count} partitions are in no one order, so a window cannot be a number of them; use an interval"
            ),
        )),
    }
}

impl Binder {
    /// Turns `WINDOW SIZE`, asked once, into conditions on the row number or the time.
    pub(super) fn newest(
        &mut self,
        ast: &Ast,
        horizon: Horizon<'_>,
        conditions: &mut Vec<Expr>,
    ) -> Bound<Option<Window>> {
        let (axis, size) = self.length(ast, "WINDOW SIZE")?;
        if axis == Axis::Rows {
            check_row_window(horizon.partitions, ast)?;
            let rows = horizon.end as i64 - size as i64..horizon.end as i64;
            conditions.push(compare(
                Expr::Input(SEQ),
                Comparison::AT_LEAST,
                Value::Integer(rows.start),
            ));
            return Ok(Some(Window::Rows(rows)));
        }
        let Some(clock) = horizon.clock else {
            conditions.push(Expr::Literal(Value::Boolean(false)));
            return Ok(None);
        };
        let bound =
            |test, time| compare(Expr::Input(self.scope.time), test, Value::Timestamp(time));
        let start = Timestamp::from_nanos(clock.nanos() - size);
        conditions.push(bound(Comparison::AT_MOST, clock));
        conditions.extend(start.map(|start| bound(Comparison::GREATER, start)));
        Ok(Some(Window::Time(Timestamp::clamped(clock.nanos() - size), clock)))
    }

    /// Defines the window columns of a `TUMBLE` or `HOP` that is asked once, and returns the
    /// number of turns. On turn `n`, a row is tried in the `n`th window before its newest.
    pub(super) fn every_window(
        &mut self,
        windowing: &Windowing,
        partitions: u32,
        conditions: &mut Vec<Expr>,
    ) -> Bound<i64> {
        let (windows, position) = self.windowing(windowing, MAX_TURNS)?;
        if windows.are_rows() && position.reads(|input| input == SEQ) {
            check_row_window(partitions, &windowing.size)?;
        }
        let mut number = place(Placing::Number, windows, position.clone());
        if windows.overlap() > 1 {
            let turn = Expr::Input(self.scope.types.len());
            number = Expr::call(Function::Arithmetic(Arithmetic::Subtract), [number, turn]);
        }
        conditions.push(match windows.are_even() {
            true => is_not_null(position),
            false => Expr::call(
                Function::Compare(Comparison::LESS),
                [position, place(Placing::End, windows, number.clone())],
            ),
        });
        self.define_bounds(windows, &number, false);
        Ok(windows.overlap() as i64)
    }

    /// The windows of a continuous `TUMBLE` or `HOP`. Its turn is the window's number.
    pub(super) fn hopping(&mut self, windowing: &Windowing) -> Bound<Windows> {
        let (windows, position) = self.windowing(windowing, MAX_OVERLAP)?;
        if position != Expr::Input(if windows.are_rows() { SEQ } else { self.scope.time }) {
            let time = self.scope.name_of(&Expr::Input(self.scope.time)).unwrap_or_default();
            let message =
                format!("only windows on {time} or on _seq ever close, so use one of those");
            return Err(Problem::at(&windowing.column, message));
        }
        self.define_bounds(windows, &Expr::Input(self.scope.types.len()), false);
        Ok(windows)
    }

    /// The windows of `WINDOW SIZE` with `SLIDE EVERY`. Their turn is the window's number.
    pub(super) fn sliding(&mut self, size: &Ast, slide: &Ast) -> Bound<Windows> {
        let (slide, zone) = match slide {
            Ast::AtTimeZone { timestamp, time_zone } => (&**timestamp, Some(&**time_zone)),
            slide => (slide, None),
        };
        let windows = self.windows(slide, size, zone, MAX_OVERLAP)?;
        self.define_bounds(windows, &Expr::Input(self.scope.types.len()), true);
        Ok(windows)
    }

    fn windowing(&mut self, windowing: &Windowing, most: i128) -> Bound<(Windows, Expr)> {
        let Windowing { column, slide, size, zone, .. } = windowing;
        let position = self.scalar(column, "TUMBLE or HOP")?;
        let windows = self.windows(slide, size, zone.as_ref(), most)?;
        if windows.are_rows() && position.ty != Some(Type::Integer) {
            let message = "a number of rows goes with _seq, and an interval with a time";
            return Err(Problem::at(size, message));
        }
        Ok((windows, position.coerce(windows.ty()).map_err(|why| Problem::at(column, why))?))
    }

    fn windows(
        &mut self,
        slide: &Ast,
        size: &Ast,
        zone: Option<&Ast>,
        most: i128,
    ) -> Bound<Windows> {
        let ((axis, step), (other, length)) =
            (self.length(slide, "a slide")?, self.length(size, "a size")?);
        let origin = if axis == Axis::Time { self.scope.dialect.origin(step) } else { 0 };
        let windows = match zone {
            _ if axis != other => {
                return Err(Problem::at(
                    slide,
                    "the size and the slide must both be rows, or both intervals",
                ));
            }
            None => Windows::new(axis, step, length, origin),
            Some(zone) if axis == Axis::Time && step % DAY == 0 && length % DAY == 0 => {
                let Expr::Literal(Value::Text(name)) = self.scalar(zone, "a time zone")?.expr
                else {
                    return Err(Problem::at(
                        zone,
                        "write a time zone in quotes, as 'Europe/London'",
                    ));
                };
                let days = Zone::named(&name).map_err(|why| Problem::at(zone, why))?;
                Windows::new(Axis::Days(days), step / DAY, length / DAY, origin / DAY)
            }
            Some(zone) => {
                return Err(Problem::at(zone, "only windows of whole days take a time zone"));
            }
        };
        match windows.overlap() > most {
            true => Err(Problem::at(slide, format!("a window can be at most {most} slides long"))),
            false => Ok(windows),
        }
    }

    pub(super) fn length(&mut self, ast: &Ast, place: &'static str) -> Bound<(Axis, i128)> {
        let length = self.scalar(ast, place)?;
        if let Expr::Literal(Value::Integer(rows @ 1..)) = length.expr {
            return Ok((Axis::Rows, rows.into()));
        }
        let usage =
            |_| Problem::at(ast, format!("{place} is a number of rows or an interval, above zero"));
        Ok((Axis::Time, positive_length(length).map_err(usage)?))
    }

    fn define_bounds(&mut self, windows: Windows, number: &Expr, is_system: bool) {
        let qualifier = self.scope.columns[SEQ].qualifier.clone();
        for (name, placing) in [("window_start", Placing::Start), ("window_end", Placing::End)] {
            let is_taken = |column: &Named| same_name(&column.name, name);
            // `TUMBLE` and `HOP` ask for these names. A sliding window only offers them.
            if is_system && self.scope.columns.iter().any(is_taken) {
                continue;
            }
            self.scope.columns.retain(|column| !is_taken(column));
            let bound = place(placing, windows, number.clone());
            let column = Named::new(qualifier.as_deref(), name, bound, windows.ty());
            self.scope.columns.push(Named { is_system, ..column });
        }
    }
}
