//! The values in an answer.

use std::fmt;
use std::time::SystemTime;

/// One value of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// SQL's `NULL`.
    Null,
    /// True or false.
    Boolean(bool),
    /// A 64-bit integer.
    Integer(i64),
    /// An exact number. Sums and averages of integers are of this kind too.
    Decimal(Decimal<'a>),
    /// A double.
    Double(f64),
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// An instant.
    Timestamp(SystemTime),
    /// A length of time, in nanoseconds.
    Interval(i128),
    /// An interval that has months, whose lengths vary.
    Months {
        /// How many, which is not 0.
        months: i32,
        /// The rest, in nanoseconds.
        nanos: i128,
    },
}

/// An exact number of any length. It displays with all its digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Decimal<'a>(&'a sworn_types::Decimal);

impl<'a> Value<'a> {
    pub(crate) fn new(value: &'a sworn_types::Value) -> Self {
        use sworn_types::Value as Inner;
        match value {
            Inner::Null => Self::Null,
            Inner::Boolean(flag) => Self::Boolean(*flag),
            Inner::Integer(integer) => Self::Integer(*integer),
            Inner::Decimal(decimal) => Self::Decimal(Decimal(decimal)),
            Inner::Double(double) => Self::Double(*double),
            Inner::Text(text) => Self::Text(text),
            Inner::Bytes(bytes) => Self::Bytes(bytes),
            Inner::Timestamp(time) => Self::Timestamp((*time).into()),
            Inner::Interval(interval) => match (interval.months(), interval.nanos()) {
                (0, nanos) => Self::Interval(nanos),
                (months, nanos) => Self::Months { months, nanos },
            },
        }
    }
}

impl Decimal<'_> {
    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        self.0.to_f64()
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.0, f)
    }
}

impl fmt::Debug for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
