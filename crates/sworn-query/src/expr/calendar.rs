//! Time functions, on the UTC calendar.

use jiff::civil::Date;
use sworn_types::decimal::Rounding;
use sworn_types::time::{DAY, HOUR, MINUTE};
use sworn_types::{Decimal, Interval, Timestamp, Value};

use super::{Arithmetic, EvalError, cast};

const NO_SUCH_TIME: EvalError = EvalError::OutOfRange("a timestamp");
const NO_SUCH_LENGTH: EvalError = EvalError::OutOfRange("an interval");

/// A stretch of the calendar whose length varies, as a number of months.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    Month = 1,
    Quarter = 3,
    Year = 12,
}

impl Period {
    pub(super) fn start(self, time: Timestamp) -> Result<Value, EvalError> {
        let civil = time.civil();
        let month = civil.month() - (civil.month() - 1) % self as i8;
        let first = Date::new(civil.year(), month, 1)
            .ok()
            .and_then(|date| Timestamp::from_civil(date.into()));
        first.map(Value::Timestamp).ok_or(NO_SUCH_TIME)
    }
}

/// What `EXTRACT` can take from a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DatePart {
    Epoch,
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
}

impl DatePart {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.strip_suffix('s').unwrap_or(name) {
            "epoch" => Self::Epoch,
            "year" => Self::Year,
            "isoyear" => Self::IsoYear,
            "quarter" => Self::Quarter,
            "month" => Self::Month,
            "week" => Self::Week,
            "day" => Self::Day,
            "dow" => Self::DayOfWeek,
            "isodow" => Self::IsoDayOfWeek,
            "doy" => Self::DayOfYear,
            "hour" => Self::Hour,
            "minute" => Self::Minute,
            "second" => Self::Second,
            _ => return None,
        })
    }

    pub(super) fn grain(self) -> i128 {
        match self {
            Self::Epoch | Self::Second => 1,
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            _ => DAY,
        }
    }

    /// The part, as a decimal. An interval has only an `Epoch`: its length in seconds.
    pub(super) fn of(self, value: &Value) -> Result<Value, EvalError> {
        let seconds = |nanos: i128| Ok(Value::Decimal(Decimal::new(nanos, 9)));
        let time = match value {
            Value::Timestamp(time) => time,
            Value::Interval(interval) => {
                let months = i128::from(interval.months());
                return seconds(
                    months / 12 * (1461 * DAY / 4)
                        + months % 12 * Interval::MONTH
                        + interval.nanos(),
                );
            }
            _ => return Err(EvalError::Mistyped),
        };
        let civil = time.civil();
        let whole: i16 = match self {
            Self::Epoch => return seconds(time.nanos()),
            Self::Second => return seconds(time.nanos().rem_euclid(MINUTE)),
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

/// The patterns of `to_char`, longest first among those that start alike, as `strftime` has them.
const PATTERNS: [(&str, &str); 20] = [
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("IYYY", "%G"),
    ("IW", "%V"),
    ("MM", "%m"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("MS", "%3f"),
    ("US", "%6f"),
    ("FMMonth", "%B"),
    ("FMDay", "%A"),
    ("Mon", "%b"),
    ("Dy", "%a"),
    ("AM", "%p"),
    ("PM", "%p"),
];

/// `to_char`. A letter that is in no pattern is an error, since PostgreSQL may give it a meaning.
pub(crate) fn format_time(time: Timestamp, mut picture: &str) -> Result<String, EvalError> {
    let mut text = String::new();
    while let Some(next) = picture.chars().next() {
        let pattern = PATTERNS
            .iter()
            .find_map(|(pattern, format)| Some((format, picture.strip_prefix(pattern)?)));
        let quoted = picture.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (part, rest) = match (pattern, quoted) {
            (Some((format, rest)), _) if !picture.starts_with("SSSS") => {
                (time.civil().strftime(format).to_string(), rest)
            }
            (_, Some((literal, rest))) if !literal.contains('\\') => (literal.to_owned(), rest),
            _ if next.is_alphabetic() || "\"\\".contains(next) => {
                return Err(EvalError::Picture(picture.chars().take(12).collect()));
            }
            _ => (next.to_string(), &picture[next.len_utf8()..]),
        };
        text += &part;
        picture = rest;
    }
    Ok(text)
}
