//! Whole days and weeks: arithmetic on dates, and the day on which a week starts.

use sworn_types::time::DAY;
use sworn_types::{Interval, Type, Value};

use super::typing::Typed;
use super::{functions, operators, times};
use crate::Kind;
use crate::expr::Arithmetic;

/// Monday 3 January 2000.
pub(super) const MONDAY: i128 = 10_959 * DAY;

/// Which meaning SQL has. What was stored keeps its own, since stored rows were made by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Weeks start on Thursday, as the epoch does, and two dates differ by an interval.
    Format1,
    /// Weeks start on Monday, and two dates differ by a number of days.
    #[default]
    Current,
}

impl Dialect {
    /// The first time from the epoch on at which a series of steps of this length has one.
    pub(super) fn origin(self, step: i128) -> i128 {
        if self == Self::Current && step % (7 * DAY) == 0 { MONDAY % step } else { 0 }
    }

    /// `a + b` or `a - b`.
    pub(super) fn add(self, op: Arithmetic, a: Typed, b: Typed) -> Result<Typed, String> {
        let is_count = |typed: &Typed| typed.ty == Some(Type::Integer);
        let moved = |date, count| {
            let day = Value::Interval(Interval::from_nanos(DAY).unwrap_or_default());
            let day = Typed::literal(day, Type::Interval);
            let days = operators::arithmetic(Arithmetic::Multiply, day, count)?;
            Ok(operators::arithmetic(op, date, days)?.of_kind(Kind::Date))
        };
        match (self, op) {
            (Self::Current, _) if a.kind == Kind::Date && is_count(&b) => moved(a, b),
            (Self::Current, Arithmetic::Add) if is_count(&a) && b.kind == Kind::Date => moved(b, a),
            (Self::Current, Arithmetic::Subtract) if are_dates([&a, &b]) => days_between(b, a),
            _ => operators::arithmetic(op, a, b),
        }
    }
}

/// Whether the type that all of these convert to is a date.
fn are_dates<'a>(all: impl IntoIterator<Item = &'a Typed>) -> bool {
    let typed = all.into_iter().filter(|typed| typed.ty.is_some());
    typed.map(|typed| typed.kind == Kind::Date).min() == Some(true)
}

fn days_between(first: Typed, last: Typed) -> Result<Typed, String> {
    let date = |value: Typed| match value.kind == Kind::Date {
        true => Ok(value),
        false => functions::call("date", vec![value]),
    };
    let length = operators::arithmetic(Arithmetic::Subtract, date(last)?, date(first)?)?;
    let day = Typed::literal(Value::Integer(86_400), Type::Integer);
    let days = operators::arithmetic(Arithmetic::Divide, times::extract("epoch", length)?, day)?;
    Ok(Typed::new(days.cast(Type::Integer)?, Type::Integer))
}
