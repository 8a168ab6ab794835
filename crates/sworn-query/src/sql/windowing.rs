//! The windows that `SLIDE EVERY`, `TUMBLE` and `HOP` describe.

use sworn_types::time::DAY;
use sworn_types::{Type, Value};

use super::Ast;
use super::binder::{Binder, Bound};
use super::error::Problem;
use super::functions::positive_length;
use super::syntax::Windowing;
use crate::expr::{Comparison, Expr, Function, Placing};
use crate::windows::{Axis, Windows};
use crate::zone::Zone;

/// The most windows that one row may fall in, when each is answered apart,
pub(super) const MAX_TURNS: i128 = 10_000;
/// and when they share panes.
pub(super) const MAX_OVERLAP: i128 = 1_000_000;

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
    pub(super) fn windowing(
        &mut self,
        windowing: &Windowing,
        most: i128,
    ) -> Bound<(Windows, Expr)> {
        let Windowing { column, slide, size, zone, .. } = windowing;
        let position = self.scalar(column, "TUMBLE or HOP")?;
        let windows = self.windows(slide, size, zone.as_ref(), most)?;
        if windows.are_rows() && position.ty != Some(Type::Integer) {
            let message = "a number of rows goes with _seq, and an interval with a time";
            return Err(Problem::at(size, message));
        }
        Ok((windows, position.coerce(windows.ty()).map_err(|why| Problem::at(column, why))?))
    }

    pub(super) fn windows(
        &mut self,
        slide: &Ast,
        size: &Ast,
        zone: Option<&Ast>,
        most: i128,
    ) -> Bound<Windows> {
        let ((axis, step), (other, length)) =
            (self.extent(slide, "a slide")?, self.extent(size, "a size")?);
        if axis != other {
            let message = match axis == Axis::Rows || other == Axis::Rows {
                true => "the size and the slide must both be rows, or both intervals",
                false => "the size and the slide must both be months, or neither",
            };
            return Err(Problem::at(slide, message));
        }
        let origin = if axis == Axis::Time { self.scope.dialect.origin(step) } else { 0 };
        let windows = match zone {
            None => Windows::new(axis, step, length, origin),
            Some(ast) => {
                let zone = super::times::constant_zone(&self.scalar(ast, "a time zone")?);
                let zone = zone.map_err(|why| Problem::at(ast, why))?;
                match axis {
                    Axis::Rows => {
                        return Err(Problem::at(ast, "windows of rows take no time zone"));
                    }
                    Axis::Months(_) => Windows::new(Axis::Months(zone), step, length, 0),
                    _ if step % DAY == 0 && length % DAY == 0 => {
                        Windows::new(Axis::Days(zone), step / DAY, length / DAY, origin / DAY)
                    }
                    _ => Windows::new(Axis::Clock(zone), step, length, origin),
                }
            }
        };
        match windows.overlap() > most {
            true => Err(Problem::at(slide, format!("a window can be at most {most} slides long"))),
            false => Ok(windows),
        }
    }

    /// Like [`length`](Self::length), but it can also be a number of months.
    fn extent(&mut self, ast: &Ast, place: &'static str) -> Bound<(Axis, i128)> {
        match self.scalar(ast, place)?.coerce(Type::Interval) {
            Ok(Expr::Literal(Value::Interval(it))) if it.months() > 0 && it.nanos() == 0 => {
                Ok((Axis::Months(Zone::UTC), it.months().into()))
            }
            Ok(Expr::Literal(Value::Interval(it))) if it.months() > 0 => Err(Problem::at(
                ast,
                format!("{place} is whole months or a fixed length, and not both"),
            )),
            _ => self.length(ast, place),
        }
    }

    /// A number of rows, or of nanoseconds.
    pub(super) fn length(&mut self, ast: &Ast, place: &'static str) -> Bound<(Axis, i128)> {
        let length = self.scalar(ast, place)?;
        if let Expr::Literal(Value::Integer(rows @ 1..)) = length.expr {
            return Ok((Axis::Rows, rows.into()));
        }
        let usage =
            |_| Problem::at(ast, format!("{place} is a number of rows or an interval, above zero"));
        Ok((Axis::Time, positive_length(length).map_err(usage)?))
    }
}
