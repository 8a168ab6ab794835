//! A series of windows, and the panes that their edges cut.

use std::ops::{Range, RangeInclusive};

use num_integer::Integer;
use sworn_types::time::SECOND;
use sworn_types::{Timestamp, Type, Value};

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

    /// The zone whose days they are measured in, if they are.
    pub(crate) fn zone(&self) -> Option<Zone> {
        if let Axis::Days(zone) = self.axis { Some(zone) } else { None }
    }

    /// The positions in a window.
    pub fn span(&self, number: i128) -> Range<Position> {
        let start = number * self.slide + self.origin;
        let position = |units| match self.axis {
            Axis::Days(zone) => zone.midnight(units),
            Axis::Rows | Axis::Time => units,
        };
        position(start)..position(start + self.size)
    }

    /// The windows that hold a position. Those before them have ended by then.
    pub fn holding(&self, position: Position) -> RangeInclusive<i128> {
        let units = match self.axis {
            Axis::Days(zone) => zone.day(position),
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
            Axis::Days(_) => SECOND,
            Axis::Rows | Axis::Time => self.slide.gcd(&self.size).gcd(&self.origin),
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
