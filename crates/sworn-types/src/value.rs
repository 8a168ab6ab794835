//! Single values, as SQL sees them and as columns store them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::decimal::Decimal;
use crate::time::DAY;
use crate::time::{Interval, Timestamp};
use crate::types::Type;

/// One SQL value.
///
/// Values are totally ordered, as `ORDER BY` needs: null is last, and NaN equals itself
/// and is above every other double. Integers and decimals compare with each other exactly.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant is its namesake in `Type`")]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Decimal(Decimal),
    Double(f64),
    Text(String),
    Bytes(Vec<u8>),
    Timestamp(Timestamp),
    Interval(Interval),
}

/// A value as a column stores it. Cells of one type sort as their values do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell<'a> {
    /// A boolean, integer, double or timestamp, or a decimal of up to 18 digits.
    Word(i64),
    /// Text, bytes or a longer decimal.
    Bytes(&'a [u8]),
    /// No value.
    Null,
}

impl Value {
    /// The value that `cell` stands for in a column of type `ty`.
    pub fn from_cell(ty: Type, cell: Cell<'_>) -> Self {
        match (cell, ty) {
            (Cell::Null, _) => Self::Null,
            (Cell::Word(word), Type::Boolean) => Self::Boolean(word != 0),
            (Cell::Word(word), Type::Decimal { scale, .. }) => {
                Self::Decimal(Decimal::new(word, scale.into()))
            }
            (Cell::Word(word), Type::Double) => Self::Double(word_to_double(word)),
            (Cell::Word(word), Type::Timestamp(unit)) => {
                Self::Timestamp(Timestamp::clamped(i128::from(word) * i128::from(unit.nanos())))
            }
            (Cell::Word(word), _) => Self::Integer(word),
            (Cell::Bytes(bytes), Type::Text) => Self::Text(String::from_utf8_lossy(bytes).into()),
            (Cell::Bytes(bytes), Type::UNBOUNDED) => {
                Decimal::from_sortable(bytes).map_or(Self::Null, Self::Decimal)
            }
            (Cell::Bytes(bytes), Type::Interval) => {
                bytes_to_interval(bytes).map_or(Self::Null, Self::Interval)
            }
            (Cell::Bytes(bytes), Type::Decimal { scale, .. }) => {
                Self::Decimal(Decimal::new(bytes_to_wide(bytes), scale.into()))
            }
            (Cell::Bytes(bytes), _) => Self::Bytes(bytes.to_vec()),
        }
    }

    /// Hands `take` the cell that stores this value in a column of type `ty`, unless the
    /// column could not hold the value exactly.
    pub fn with_cell<T>(&self, ty: Type, take: impl FnOnce(Cell<'_>) -> T) -> Option<T> {
        let word = match (self, ty) {
            (Self::Null, _) => return Some(take(Cell::Null)),
            (Self::Text(text), Type::Text) => return Some(take(Cell::Bytes(text.as_bytes()))),
            (Self::Bytes(bytes), Type::Bytes) => return Some(take(Cell::Bytes(bytes))),
            (Self::Boolean(flag), Type::Boolean) => (*flag).into(),
            (Self::Integer(integer), Type::Integer) => *integer,
            (Self::Decimal(decimal), Type::Integer) => decimal.to_units(0)?.try_into().ok()?,
            (Self::Double(double), Type::Double) => double_to_word(*double),
            (Self::Timestamp(time), Type::Timestamp(unit)) => {
                let unit = i128::from(unit.nanos());
                i64::try_from(time.nanos() / unit).ok().filter(|_| time.nanos() % unit == 0)?
            }
            (Self::Interval(length), Type::Interval) => {
                return Some(take(Cell::Bytes(&interval_to_bytes(*length))));
            }
            (_, Type::UNBOUNDED) => {
                return Some(take(Cell::Bytes(&self.to_decimal()?.to_sortable())));
            }
            (_, Type::Decimal { precision, scale }) => {
                let units = self.to_decimal()?.to_units(scale.into())?;
                if units.unsigned_abs() >= 10u128.pow(precision.into()) {
                    return None;
                } else if ty.is_bytes() {
                    return Some(take(Cell::Bytes(&wide_to_bytes(units))));
                }
                units as i64
            }
            _ => return None,
        };
        Some(take(Cell::Word(word)))
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// An integer or a decimal as a decimal.
    pub fn to_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Integer(integer) => Some(Decimal::new(*integer, 0)),
            Self::Decimal(decimal) => Some(decimal.clone()),
            _ => None,
        }
    }

    /// The one spelling of this value in an expression of type `ty`, so that what is
    /// printed never depends on which of several equal values came first.
    pub fn canonical(self, ty: Type) -> Self {
        match self {
            Self::Decimal(decimal) => Self::Decimal(decimal.trimmed(ty.scale().into())),
            Self::Double(double) => Self::Double(word_to_double(double_to_word(double))),
            other => other,
        }
    }

    /// About how many bytes the value takes in memory.
    pub fn footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::Decimal(decimal) => decimal.mantissa().bits() as usize / 8,
                _ => 0,
            }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Boolean(_) => 0,
            Self::Integer(_) | Self::Decimal(_) => 1,
            Self::Double(_) => 2,
            Self::Text(_) => 3,
            Self::Bytes(_) => 4,
            Self::Timestamp(_) => 5,
            Self::Interval(_) => 6,
            Self::Null => 7,
        }
    }
}

/// The word that stores `double`. Both zeros share one word, as do all NaNs.
pub fn double_to_word(double: f64) -> i64 {
    const NAN: i64 = 0x7ff8 << 48;
    if double.is_nan() { NAN } else { flip_negative((double + 0.0).to_bits() as i64) }
}

/// The double that `word` stores.
pub fn word_to_double(word: i64) -> f64 {
    f64::from_bits(flip_negative(word) as u64)
}

/// Turns sign-and-magnitude order into two's complement order, and back.
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The bytes that store a decimal of more than 18 digits, given in units of its scale.
pub fn wide_to_bytes(units: i128) -> [u8; 16] {
    (units ^ i128::MIN).to_be_bytes()
}

/// The units of the long decimal that `bytes` store.
pub fn bytes_to_wide(bytes: &[u8]) -> i128 {
    bytes.try_into().map_or(0, |bytes| i128::from_be_bytes(bytes) ^ i128::MIN)
}

/// Intervals sort by their length with months of 30 days, and then by their months.
fn interval_to_bytes(length: Interval) -> Vec<u8> {
    let months = i128::from(length.months());
    [length.nanos() + months * 30 * DAY, months].map(wide_to_bytes).concat()
}

fn bytes_to_interval(bytes: &[u8]) -> Option<Interval> {
    let (whole, months) = bytes.split_at_checked(16)?;
    let months = bytes_to_wide(months);
    Interval::new(months.try_into().ok()?, bytes_to_wide(whole) - months * 30 * DAY)
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Integer(a), Self::Decimal(b)) => Decimal::new(*a, 0).cmp(b),
            (Self::Decimal(a), Self::Integer(b)) => a.cmp(&Decimal::new(*b, 0)),
            (Self::Double(a), Self::Double(b)) => double_to_word(*a).cmp(&double_to_word(*b)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Interval(a), Self::Interval(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Boolean(flag) => flag.hash(state),
            Self::Integer(integer) => integer.hash(state),
            Self::Decimal(decimal) => decimal.hash(state),
            Self::Double(double) => double_to_word(*double).hash(state),
            Self::Text(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Timestamp(time) => time.hash(state),
            Self::Interval(interval) => interval.hash(state),
        }
    }
}

impl fmt::Display for Value {
    /// The value as `CAST(… AS TEXT)` gives it, and `NULL` for null.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(flag) => write!(f, "{flag}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Decimal(decimal) => write!(f, "{decimal}"),
            Self::Double(f64::INFINITY) => f.write_str("Infinity"),
            Self::Double(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Self::Double(double) if *double == 0.0 || (1e-5..1e16).contains(&double.abs()) => {
                write!(f, "{double}")
            }
            Self::Double(double) => write!(f, "{double:e}"),
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => write!(f, "\\x{}", hex::encode(bytes)),
            Self::Timestamp(time) => write!(f, "{time}"),
            Self::Interval(interval) => write!(f, "{interval}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_sort_as_their_doubles() {
        let doubles = [f64::NEG_INFINITY, -1.5, -5e-324, 0.0, 5e-324, 2.0, f64::INFINITY, f64::NAN];
        assert!(doubles.map(double_to_word).is_sorted_by(|a, b| a < b));
        assert_eq!(double_to_word(-0.0), double_to_word(0.0));
        assert_eq!(double_to_word(-f64::NAN), double_to_word(f64::NAN));
    }

    #[test]
    fn a_value_is_stored_exactly_or_not_at_all() {
        let stored = |text: &str, ty: &str| {
            let ty = ty.parse().unwrap();
            let value = Value::Decimal(Decimal::parse(text).unwrap());
            value.with_cell(ty, |cell| Value::from_cell(ty, cell).to_string())
        };
        assert_eq!(stored("-12.5", "decimal(4,2)").as_deref(), Some("-12.50"));
        assert_eq!(stored("-1e30", "decimal(38,0)"), Some(format!("-1{}", "0".repeat(30))));
        assert_eq!(stored("12.345", "decimal(9,2)"), None);
        assert_eq!(stored("100", "decimal(4,2)"), None);
        assert_eq!(stored("0.5", "integer"), None);
    }
}
