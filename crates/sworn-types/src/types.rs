//! The types of columns and expressions.

use std::fmt;
use std::str::FromStr;

use crate::codec::{Malformed, Reader, Writer};

/// The type of a column or an expression. Every type is nullable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// True or false.
    Boolean,
    /// A signed 64-bit integer.
    Integer,
    /// An exact number. An expression may exceed both figures; a column may not.
    Decimal {
        /// Digits in all, from 1 to 38.
        precision: u8,
        /// Digits after the point.
        scale: u8,
    },
    /// An IEEE 754 double.
    Double,
    /// UTF-8 text, ordered by its bytes.
    Text,
    /// Any bytes.
    Bytes,
    /// An instant, stored as a count of the given unit since the epoch.
    Timestamp(TimeUnit),
    /// A length of time. Only expressions have this type.
    Interval,
}

/// The resolution of a timestamp column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    /// Reaches the years 0 to 9999.
    Micros,
    /// Reaches the years 1678 to 2261.
    Nanos,
}

impl TimeUnit {
    /// The length of the unit in nanoseconds.
    pub fn nanos(self) -> i64 {
        match self {
            Self::Micros => 1000,
            Self::Nanos => 1,
        }
    }
}

impl Type {
    /// The most digits of a decimal that is stored in one word.
    pub const NARROW_DIGITS: u8 = 18;
    /// The most digits of any stored decimal.
    pub const MAX_DIGITS: u8 = 38;
    /// The type of a column in a reader's memory that holds decimals of any length.
    pub const UNBOUNDED: Self = Self::Decimal { precision: u8::MAX, scale: 0 };
    /// The usual timestamp.
    pub const TIMESTAMP: Self = Self::Timestamp(TimeUnit::Micros);

    /// A decimal type, if a column can have these figures.
    pub fn decimal(precision: u8, scale: u8) -> Option<Self> {
        ((1..=Self::MAX_DIGITS).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision, scale })
    }

    /// Whether a cell of this type is a byte string, and not one 64-bit word.
    pub fn is_bytes(self) -> bool {
        match self {
            Self::Text | Self::Bytes | Self::Interval => true,
            Self::Decimal { precision, .. } => precision > Self::NARROW_DIGITS,
            _ => false,
        }
    }

    /// Whether this type has sums.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal { .. } | Self::Double)
    }

    /// The digits after the point of a decimal, and 0 for any other type.
    pub fn scale(self) -> u8 {
        match self {
            Self::Decimal { scale, .. } => scale,
            _ => 0,
        }
    }

    /// Whether sealed cells and summaries of this type can be read as `wider`, provided
    /// that their values fit it. Such a change keeps order and sums, so no block changes.
    pub fn widens_to(self, wider: Self) -> bool {
        match (self, wider) {
            (Self::Integer | Self::Decimal { .. }, Self::Decimal { scale, .. }) => {
                self.scale() <= scale && (wider.is_bytes() || !self.is_bytes())
            }
            (Self::TIMESTAMP, Self::Timestamp(TimeUnit::Nanos)) => true,
            _ => self == wider,
        }
    }

    /// Whether a column of this type can become one of `later`, provided that its values fit. No
    /// text fits another type, so a column of text can only while it has no value.
    pub fn may_become(self, later: Self) -> bool {
        self == Self::Text || self.widens_to(later)
    }

    /// Writes the type.
    pub fn encode(&self, w: &mut Writer) {
        match *self {
            Self::Boolean => w.byte(0),
            Self::Integer => w.byte(1),
            Self::Decimal { precision, scale } => w.raw(&[2, precision, scale]),
            Self::Double => w.byte(3),
            Self::Text => w.byte(4),
            Self::Bytes => w.byte(5),
            Self::Timestamp(TimeUnit::Micros) => w.byte(6),
            Self::Timestamp(TimeUnit::Nanos) => w.byte(7),
            Self::Interval => w.byte(8),
        }
    }

    /// Reads a type that a column can have.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let ty = match r.byte()? {
            0 => Some(Self::Boolean),
            1 => Some(Self::Integer),
            2 => Self::decimal(r.byte()?, r.byte()?),
            3 => Some(Self::Double),
            4 => Some(Self::Text),
            5 => Some(Self::Bytes),
            6 => Some(Self::Timestamp(TimeUnit::Micros)),
            7 => Some(Self::Timestamp(TimeUnit::Nanos)),
            _ => None,
        };
        ty.ok_or(Malformed::Invalid("column type"))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Double => "double",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Timestamp(TimeUnit::Micros) => "timestamp",
            Self::Timestamp(TimeUnit::Nanos) => "timestamp(9)",
            Self::Interval => "interval",
        })
    }
}

/// A name that is not a column type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a type; use boolean, integer, decimal(P,S) with P up to 38, double, text, \
     bytes, timestamp or timestamp(9)"
)]
pub struct UnknownType(String);

impl FromStr for Type {
    type Err = UnknownType;

    /// Reads a column type by its own name or by one of PostgreSQL's.
    fn from_str(text: &str) -> Result<Self, UnknownType> {
        let unknown = || UnknownType(text.to_owned());
        let lower = text.trim().to_ascii_lowercase();
        let (name, figures) = match lower.strip_suffix(')').and_then(|t| t.split_once('(')) {
            Some((name, list)) => (name, list.split(',').map(|n| n.trim().parse()).collect()),
            None => (lower.as_str(), Ok(Vec::new())),
        };
        let figures: Vec<u8> = figures.map_err(|_| unknown())?;
        match (name.trim(), figures.as_slice()) {
            ("boolean" | "bool", []) => Ok(Self::Boolean),
            ("integer" | "int" | "bigint" | "smallint" | "int2" | "int4" | "int8", []) => {
                Ok(Self::Integer)
            }
            ("decimal" | "numeric", &[precision]) => {
                Self::decimal(precision, 0).ok_or_else(unknown)
            }
            ("decimal" | "numeric", &[precision, scale]) => {
                Self::decimal(precision, scale).ok_or_else(unknown)
            }
            ("double" | "double precision" | "float" | "float8" | "real", []) => Ok(Self::Double),
            ("text" | "varchar" | "character varying" | "string", []) => Ok(Self::Text),
            ("bytes" | "bytea", []) => Ok(Self::Bytes),
            ("timestamp" | "timestamptz", [] | [6])
            | ("timestamp with time zone" | "timestamp without time zone", []) => {
                Ok(Self::TIMESTAMP)
            }
            ("timestamp" | "timestamptz", [9]) => Ok(Self::Timestamp(TimeUnit::Nanos)),
            _ => Err(unknown()),
        }
    }
}
