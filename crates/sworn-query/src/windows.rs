//! A series of windows, and the panes that their edges cut.

use std::ops::{Range, RangeInclusive};

use num_integer::Integer;
use sworn_types::time::{DAY, HOUR, SECOND};
use sworn_types::{Timestamp, Type, Value};

use crate::months::{first_day_of, month_of};
use crate::zone::Zone;

/// A row number, or a time in nanoseconds.
pub type Position = i128;

/// Beyond any row number or time, and far from overflow.
pub const FAR: Position = 1 << 100;

/// Windows of one size, each a slide after the one before. They are numbered in order.
///
/// A *pane* runs from one edge of any window to the next, so its rows are all in the same
/// windows. It is named by its first position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windows {
    axis: Axis,
    /// Both are above zero, and in the axis' unit.
    slide: i128,
    size: i128,
    /// Where the window numbered 0 starts.
    origin: i128,
}

/// What windows are measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    /// Windows end at multiples of the slide.
    Rows,
    /// Nanoseconds.
    Time,
    /// The days of a zone, whose lengths vary.
    Days(Zone),
    /// The months of a zone, counted from January 2000.
    Months(Zone),
    /// Nanoseconds on the clocks of a zone. While they show a time again, a window stays open.
    Clock(Zone),
}

impl Windows {
    /// Windows of time start a whole number of slides from `origin`.
    pub(crate) fn new(axis: Axis, slide: i128, size: i128, origin: i128) -> Self {
        Self { axis, slide, size, origin: if axis == Axis::Rows { -size } else { origin } }
    }

    /// Whether positions are row numbers.
    pub fn are_rows(&self) -> bool {
        self.axis == Axis::Rows
    }

    /// The zone whose midnights they start and end at, if they do.
    pub(crate) fn zone(&self) -> Option<Zone> {
        match self.axis {
            Axis::Months(Zone::UTC) => None,
            Axis::Days(zone) | Axis::Months(zone) => Some(zone),
            _ => None,
        }
    }

    /// The zone on whose clocks they are measured, if they are, and a length that each edge is a
    /// multiple of there.
    pub(crate) fn clock(&self) -> Option<(Zone, i128)> {
        if let Axis::Clock(zone) = self.axis { Some((zone, self.step())) } else { None }
    }

    fn step(&self) -> i128 {
        self.slide.gcd(&self.size).gcd(&self.origin)
    }

    /// The part of a zone's offset that moves the edges. Whole slides do not if an hour is some
    /// number of them, so such windows keep their length when summer time starts or ends.
    fn shift(&self, offset: i128) -> i128 {
        if HOUR % self.slide == 0 { offset.rem_euclid(self.slide) } else { offset }
    }

    /// The greatest length of a window in positions, leaving aside changes of a zone's clocks.
    pub fn longest(&self) -> i128 {
        match self.axis {
            Axis::Days(_) => self.size * DAY,
            Axis::Months(_) => (self.size / 12 * 366 + self.size % 12 * 31) * DAY,
            Axis::Rows | Axis::Time | Axis::Clock(_) => self.size,
        }
    }

    /// The positions in a window.
    pub fn span(&self, number: i128) -> Range<Position> {
        let start = number * self.slide + self.origin;
        let position = |units| match self.axis {
            Axis::Days(zone) => zone.midnight(units),
            Axis::Months(zone) => zone.midnight(first_day_of(units)),
            Axis::Clock(zone) => zone.first_showing(units, |offset| self.shift(offset)),
            Axis::Rows | Axis::Time => units,
        };
        position(start)..position(start + self.size)
    }

    /// The windows that hold a position. Those before them have ended by then.
    pub fn holding(&self, position: Position) -> RangeInclusive<i128> {
        let units = match self.axis {
            Axis::Days(zone) => zone.day(position),
            Axis::Months(zone) => month_of(zone.day(position)),
            Axis::Clock(zone) => zone.latest_shown(position, |offset| self.shift(offset)),
            Axis::Rows | Axis::Time => position,
        } - self.origin;
        (units - self.size).div_euclid(self.slide) + 1..=units.div_euclid(self.slide)
    }

    /// The pane of a position.
    pub(crate) fn pane(&self, position: Position) -> Position {
        let (first, last) = self.holding(position).into_inner();
        self.span(last).start.max(self.span(first - 1).end)
    }

    /// The most windows that hold one position.
    pub fn overlap(&self) -> i128 {
        (self.size + self.slide - 1) / self.slide
    }

    /// Whether every position is in exactly [`overlap`](Self::overlap) windows.
    pub(crate) fn are_even(&self) -> bool {
        self.size % self.slide == 0
    }

    /// All positions in one stretch of this length, counted from 0, are in one pane.
    pub(crate) fn grain(&self) -> i128 {
        match self.axis {
            Axis::Months(Zone::UTC) => DAY,
            Axis::Days(_) | Axis::Months(_) => SECOND,
            Axis::Clock(_) => self.step().gcd(&SECOND),
            Axis::Rows | Axis::Time => self.step(),
        }
    }

    /// The type of a window's bounds.
    pub fn ty(&self) -> Type {
        if self.are_rows() { Type::Integer } else { Type::TIMESTAMP }
    }

    /// The value of [`ty`](Self::ty) that is nearest to a position.
    pub fn value(&self, position: Position) -> Value {
        match self.are_rows() {
            true => Value::Integer(position.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            false => Value::Timestamp(Timestamp::clamped(position)),
        }
    }
}

/// The position that a row number or a time stands for.
pub(crate) fn position(value: &Value) -> Option<Position> {
    match value {
        Value::Integer(number) => Some((*number).into()),
        Value::Timestamp(time) => Some(time.nanos()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use sworn_types::time::MINUTE;

    use super::*;

    #[test]
    fn windows_in_a_zone_hold_just_the_positions_in_their_spans() {
        let mut rng = fastrand::Rng::with_seed(5);
        for name in [
            "Europe/London",
            "Australia/Lord_Howe",
            "America/St_Johns",
            "Pacific/Apia",
            "Asia/Kathmandu",
        ] {
            let zone = Zone::named(name).unwrap();
            for change in zone.changes(-30_000 * DAY, 26_000 * DAY) {
                let (axis, unit) = [
                    (Axis::Months(zone), 1),
                    (Axis::Clock(zone), HOUR),
                    (Axis::Clock(zone), 10 * MINUTE),
                ][rng.usize(..3)];
                let windows = Windows::new(axis, unit * rng.i128(1..7), unit * rng.i128(1..7), 0);
                for _ in 0..10 {
                    let position = change + rng.i128(-18..18) * 10 * MINUTE - rng.i128(0..2);
                    let holding = windows.holding(position);
                    for number in holding.start() - 2..holding.end() + 3 {
                        let span = windows.span(number);
                        assert_eq!(
                            span.contains(&position),
                            holding.contains(&number),
                            "{windows:?} {position}"
                        );
                        assert!(span.start <= windows.span(number + 1).start);
                    }
                }
            }
        }
    }
}
