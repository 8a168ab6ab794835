//! One value of an input: [`Raw`] text, or a [`Datum`] that comes with a type.

pub(crate) mod array;
pub(crate) mod digits;
pub(crate) mod number;
pub(crate) mod scalar;
pub(crate) mod words;

use sworn_types::{Decimal, Value};

use self::scalar::Time;

/// A value that is neither null nor text.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Datum<'a> {
    Boolean(bool),
    /// The number `units / 10^scale`.
    Exact {
        units: i128,
        scale: u8,
    },
    Double(f64),
    Time(Time),
    /// A time that names no zone, as if it were in UTC.
    Local(Time),
    Bytes(&'a [u8]),
}

impl Datum<'_> {
    /// Hands `take` the value as CSV would have it. A datum enters a column of another kind by
    /// way of its text, so that one set of rules serves every format.
    pub(crate) fn as_text<T>(self, take: impl FnOnce(Raw<'_>) -> T) -> T {
        let value = match self {
            Self::Boolean(flag) => Value::Boolean(flag),
            Self::Exact { units, scale } => Value::Decimal(Decimal::new(units, scale.into())),
            Self::Double(double) => Value::Double(double),
            Self::Time(time) => Value::Timestamp(time.timestamp()),
            Self::Local(time) => Value::Text(time.timestamp().civil().to_string()),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
        };
        take(Raw { text: &value.to_string(), hint: Hint::None })
    }
}

/// A value as it was written, less its quotes and escapes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw<'a> {
    pub(crate) text: &'a str,
    pub(crate) hint: Hint,
}

/// What the syntax says of a value's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hint {
    /// Nothing. That goes for quotes in CSV too: many programs put them around every field.
    #[default]
    None,
    /// It is a string.
    String,
    /// It is no string, so a program wrote it, and its point is a decimal point.
    Typed,
}
