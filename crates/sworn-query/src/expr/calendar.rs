//! Time functions, on the UTC calendar.

use sworn_types::decimal::Rounding;
use sworn_types::time::{DAY, HOUR, MINUTE};
use sworn_types::{Decimal, Interval, Timestamp, Value};

use super::{Arithmetic, EvalError, cast};
use crate::months::{first_day_of, month_of};

pub(super) const NO_SUCH_TIME: EvalError = EvalError::OutOfRange("a timestamp");
const NO_SUCH_LENGTH: EvalError = EvalError::OutOfRange("an interval");

/// The midnight that starts Julian day 0.
pub(super) const JULIAN_EPOCH: i128 = -2_440_588 * DAY;

/// Stretches of a number of months, of which one starts in the month `origin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub(crate) months: i128,
    pub(crate) origin: i128,
}

impl Period {
    pub(super) fn start(self, time: Timestamp) -> Result<Value, EvalError> {
        let month = month_of(time.nanos().div_euclid(DAY));
        instant(first_day_of(month - (month - self.origin).rem_euclid(self.months)) * DAY)
    }
}

/// What `EXTRACT` can take from a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DatePart {
    Epoch,
    Julian,
    Millennium,
    Century,
    Decade,
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
}

impl DatePart {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.strip_suffix('s').unwrap_or(name) {
            "epoch" => Self::Epoch,
            "julian" => Self::Julian,
            "millennium" | "millennia" => Self::Millennium,
            "century" | "centurie" => Self::Century,
            "decade" => Self::Decade,
            "year" | "yr" | "y" => Self::Year,
            "isoyear" => Self::IsoYear,
            "quarter" => Self::Quarter,
            "month" | "mon" => Self::Month,
            "week" => Self::Week,
            "day" | "d" => Self::Day,
            "dow" => Self::DayOfWeek,
            "isodow" => Self::IsoDayOfWeek,
            "doy" => Self::DayOfYear,
            "hour" | "hr" | "h" => Self::Hour,
            "minute" | "min" => Self::Minute,
            "second" | "sec" => Self::Second,
            "millisecond" | "msec" => Self::Millisecond,
            "microsecond" | "usec" => Self::Microsecond,
            _ => return None,
        })
    }

    pub(super) fn grain(self) -> i128 {
        match self {
            Self::Epoch | Self::Julian | Self::Second | Self::Millisecond | Self::Microsecond => 1,
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            _ => DAY,
        }
    }

    /// The part of an interval, if intervals have it.
    pub(crate) fn of_interval(self, interval: Interval) -> Option<Decimal> {
        let (months, nanos) = (i128::from(interval.months()), interval.nanos());
        let (units, scale) = match self {
            // As in PostgreSQL, a year has 365.25 days.
            Self::Epoch => {
                (months / 12 * (1461 * DAY / 4) + months % 12 * Interval::MONTH + nanos, 9)
            }
            Self::Millennium => (months / 12_000, 0),
            Self::Century => (months / 1200, 0),
            Self::Decade => (months / 120, 0),
            Self::Year => (months / 12, 0),
            Self::Quarter => (months % 12 / 3 + 1, 0),
            Self::Month => (months % 12, 0),
            Self::Day => (nanos / DAY, 0),
            Self::Hour => (nanos % DAY / HOUR, 0),
            Self::Minute => (nanos % HOUR / MINUTE, 0),
            Self::Second => (nanos % MINUTE, 9),
            Self::Millisecond => (nanos % MINUTE, 6),
            Self::Microsecond => (nanos % MINUTE, 3),
            _ => return None,
        };
        Some(Decimal::new(units, scale))
    }

    /// The part, as a decimal.
    pub(super) fn of(self, value: &Value) -> Result<Value, EvalError> {
        let decimal = |nanos: i128, scale| Ok(Value::Decimal(Decimal::new(nanos, scale)));
        let time = match value {
            Value::Timestamp(time) => time,
            Value::Interval(it) => {
                return self.of_interval(*it).map(Value::Decimal).ok_or(EvalError::Mistyped);
            }
            _ => return Err(EvalError::Mistyped),
        };
        let civil = time.civil();
        let whole: i16 = match self {
            Self::Epoch => return decimal(time.nanos(), 9),
            Self::Second => return decimal(time.nanos().rem_euclid(MINUTE), 9),
            Self::Millisecond => return decimal(time.nanos().rem_euclid(MINUTE), 6),
            Self::Microsecond => return decimal(time.nanos().rem_euclid(MINUTE), 3),
            Self::Julian => {
                return decimal((time.nanos() - JULIAN_EPOCH) * 10i128.pow(12) / DAY, 12);
            }
            Self::Millennium => (civil.year() + 999) / 1000,
            Self::Century => (civil.year() + 99) / 100,
            Self::Decade => civil.year() / 10,
            Self::Year => civil.year(),
            Self::IsoYear => civil.iso_week_date().year(),
            Self::Quarter => (i16::from(civil.month()) + 2) / 3,
            Self::Month => civil.month().into(),
            Self::Week => civil.iso_week_date().week().into(),
            Self::Day => civil.day().into(),
            Self::DayOfWeek => civil.weekday().to_sunday_zero_offset().into(),
            Self::IsoDayOfWeek => civil.weekday().to_monday_one_offset().into(),
            Self::DayOfYear => civil.day_of_year(),
            Self::Hour => civil.hour().into(),
            Self::Minute => civil.minute().into(),
        };
        Ok(Value::Decimal(Decimal::new(whole, 0)))
    }
}

pub(super) fn instant(nanos: i128) -> Result<Value, EvalError> {
    Timestamp::from_nanos(nanos).map(Value::Timestamp).ok_or(NO_SUCH_TIME)
}

pub(super) fn length(months: i32, nanos: i128) -> Result<Value, EvalError> {
    Interval::new(months, nanos).map(Value::Interval).ok_or(NO_SUCH_LENGTH)
}

/// Arithmetic whose left operand is a time or an interval.
pub(super) fn arithmetic(op: Arithmetic, a: &Value, b: &Value) -> Result<Value, EvalError> {
    let sign = if op == Arithmetic::Subtract { -1 } else { 1 };
    let parts = |b: &Interval| (sign * b.months(), i128::from(sign) * b.nanos());
    match (a, b) {
        (Value::Timestamp(a), Value::Timestamp(b)) => length(0, a.nanos() - b.nanos()),
        (Value::Timestamp(a), Value::Interval(b)) => match parts(b) {
            (0, nanos) => instant(a.nanos() + nanos),
            (months, nanos) => instant(add_months(*a, months)?.nanos() + nanos),
        },
        (Value::Interval(a), Value::Interval(b)) => {
            length(a.months() + parts(b).0, a.nanos() + parts(b).1)
        }
        (Value::Interval(a), factor) => {
            let factor = Value::Decimal(cast::exact(factor)?);
            let scaled = |nanos: i128| {
                let exact =
                    cast::exact(&op.apply(&Value::Decimal(Decimal::new(nanos, 0)), &factor)?)?;
                exact.round(0, Rounding::Nearest).to_units(0).ok_or(NO_SUCH_LENGTH)
            };
            // A fraction of a month becomes days.
            let nominal = scaled(i128::from(a.months()) * Interval::MONTH)?;
            let months = (nominal / Interval::MONTH).try_into().or(Err(NO_SUCH_LENGTH))?;
            length(months, scaled(a.nanos())?.saturating_add(nominal % Interval::MONTH))
        }
        _ => Err(EvalError::Mistyped),
    }
}

/// The same day and time in another month, or that month's last day if it is shorter.
pub(super) fn add_months(time: Timestamp, months: i32) -> Result<Timestamp, EvalError> {
    let moved =
        jiff::Span::new().try_months(months).and_then(|span| time.civil().checked_add(span));
    moved.ok().and_then(Timestamp::from_civil).ok_or(NO_SUCH_TIME)
}

pub(super) fn from_epoch(seconds: &Decimal) -> Result<Value, EvalError> {
    instant(seconds.round(9, Rounding::Nearest).to_units(9).ok_or(NO_SUCH_TIME)?)
}
