//! Sworn's types and values as PostgreSQL's, in text and in binary.

use bytes::{BufMut, BytesMut};
use pgwire::api::Type as PgType;
use pgwire::messages::data::{DataRow, FieldDescription};
use sworn_files::printable;
use sworn_types::time::{DAY, SECOND};
use sworn_types::{Decimal, Field, Interval, Timestamp, Type, Value};

use super::error::{Error, State};

/// PostgreSQL counts time from the year 2000.
const EPOCH: i128 = 946_684_800 * SECOND;
const MICRO: i128 = 1000;
/// The sign of a negative `numeric`. NaN and the infinities have others.
const NEGATIVE: u16 = 0x4000;

pub(super) const NUMERIC: Type = Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 };

/// The type that a client is told, and its name in SQL.
pub(super) fn postgres(ty: Type) -> (PgType, &'static str) {
    match ty {
        Type::Boolean => (PgType::BOOL, "boolean"),
        Type::Integer => (PgType::INT8, "bigint"),
        Type::Decimal { .. } => (PgType::NUMERIC, "numeric"),
        Type::Double => (PgType::FLOAT8, "double precision"),
        Type::Text => (PgType::TEXT, "text"),
        Type::Bytes => (PgType::BYTEA, "bytea"),
        Type::Timestamp(_) => (PgType::TIMESTAMPTZ, "timestamp with time zone"),
        Type::Interval => (PgType::INTERVAL, "interval"),
    }
}

/// The type that holds the values of one of PostgreSQL's.
pub(super) fn sworn(ty: &PgType) -> Option<Type> {
    Some(match *ty {
        PgType::BOOL => Type::Boolean,
        PgType::INT2 | PgType::INT4 | PgType::INT8 | PgType::OID => Type::Integer,
        PgType::NUMERIC => NUMERIC,
        PgType::FLOAT4 | PgType::FLOAT8 => Type::Double,
        PgType::TEXT | PgType::VARCHAR | PgType::BPCHAR | PgType::NAME => Type::Text,
        PgType::BYTEA => Type::Bytes,
        PgType::DATE | PgType::TIMESTAMP | PgType::TIMESTAMPTZ => Type::TIMESTAMP,
        PgType::INTERVAL => Type::Interval,
        _ => return None,
    })
}

/// The type that a cast to `name` gives, by the name's first word.
pub(super) fn named(name: &str) -> Option<Type> {
    match name.split([' ', '(']).next()? {
        "numeric" | "decimal" => Some(NUMERIC),
        "date" => Some(Type::TIMESTAMP),
        "interval" => Some(Type::Interval),
        "oid" => Some(Type::Integer),
        "name" | "char" | "character" => Some(Type::Text),
        word => word.parse().ok(),
    }
}

/// Which of a message's values are binary: none, all, or as each one's code says.
#[derive(Default)]
pub(super) struct Formats(pub(super) Vec<i16>);

impl Formats {
    pub(super) fn check(&self, values: usize) -> Result<(), Error> {
        let is_sound =
            [0, 1, values].contains(&self.0.len()) && self.0.iter().all(|code| code >> 1 == 0);
        let why = || format!("the format codes do not fit {values} values");
        is_sound.then_some(()).ok_or_else(|| State::PROTOCOL_VIOLATION.because(why()))
    }

    pub(super) fn is_binary(&self, place: usize) -> bool {
        self.0.get(place).or(self.0.first()) == Some(&1)
    }

    pub(super) fn describe(&self, fields: &[Field]) -> Vec<FieldDescription> {
        let describe = |(place, Field { name, ty }): (usize, &Field)| {
            let size = match ty {
                Type::Boolean => 1,
                Type::Integer | Type::Double | Type::Timestamp(_) => 8,
                Type::Interval => 16,
                Type::Decimal { .. } | Type::Text | Type::Bytes => -1,
            };
            let (oid, format) = (postgres(*ty).0.oid(), self.is_binary(place).into());
            // A zero byte would end the name, and make the rest of it pass for other fields.
            FieldDescription::new(printable(name).into(), 0, 0, oid, size, -1, format)
        };
        fields.iter().enumerate().map(describe).collect()
    }

    pub(super) fn encode(&self, row: &[Value]) -> DataRow {
        let mut data = BytesMut::new();
        for (place, value) in row.iter().enumerate() {
            let bytes =
                if self.is_binary(place) { to_binary(value) } else { to_text(value).into() };
            match value {
                Value::Null => data.put_i32(-1),
                _ => {
                    data.put_u32(bytes.len() as u32);
                    data.put_slice(&bytes);
                }
            }
        }
        DataRow::new(data, row.len() as i16)
    }
}

/// Whether the value is finer than PostgreSQL's microseconds, and so is sent rounded down.
pub(super) fn is_too_fine(value: &Value) -> bool {
    match value {
        Value::Timestamp(time) => time.nanos() % MICRO != 0,
        Value::Interval(length) => length.nanos() % MICRO != 0,
        _ => false,
    }
}

fn to_text(value: &Value) -> String {
    let whole = |nanos: i128| nanos.div_euclid(MICRO) * MICRO;
    match value {
        Value::Boolean(flag) => if *flag { "t" } else { "f" }.into(),
        Value::Timestamp(time) => {
            let text =
                Timestamp::clamped(whole(time.nanos())).civil().strftime("%F %T%.f+00").to_string();
            text.strip_prefix("0000").map_or_else(|| text.clone(), |rest| format!("0001{rest} BC"))
        }
        Value::Interval(length) => {
            Interval::new(length.months(), whole(length.nanos())).unwrap_or(*length).to_string()
        }
        other => other.to_string(),
    }
}

fn to_binary(value: &Value) -> Vec<u8> {
    let micros = |nanos: i128| (nanos.div_euclid(MICRO) as i64).to_be_bytes();
    match value {
        Value::Null => Vec::new(),
        Value::Boolean(flag) => vec![(*flag).into()],
        Value::Integer(integer) => integer.to_be_bytes().into(),
        Value::Decimal(decimal) => to_numeric(decimal),
        Value::Double(double) => double.to_be_bytes().into(),
        Value::Text(text) => text.as_bytes().into(),
        Value::Bytes(bytes) => bytes.clone(),
        Value::Timestamp(time) => micros(time.nanos() - EPOCH).into(),
        Value::Interval(length) => {
            let (days, months) = ((length.nanos() / DAY) as i32, length.months());
            [&micros(length.nanos() % DAY)[..], &days.to_be_bytes(), &months.to_be_bytes()].concat()
        }
    }
}

/// A `numeric` is its count of digits, the power of the first, its sign, its scale and then those
/// digits, which are in base 10,000.
fn to_numeric(decimal: &Decimal) -> Vec<u8> {
    let text = decimal.to_string();
    let (sign, text) = text.strip_prefix('-').map_or((0, &*text), |rest| (NEGATIVE, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [before, after] = [whole, fraction].map(|part| part.len().next_multiple_of(4));
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    let digit = |four: &[u8]| four.iter().fold(0, |sum, byte| sum * 10 + u16::from(byte - b'0'));
    let digits = Vec::from_iter(padded.as_bytes().chunks(4).map(digit));
    let zeros = digits.iter().take_while(|digit| **digit == 0).count();
    let (digits, power) = (&digits[zeros..], (before / 4) as i16 - 1 - zeros as i16);
    let head = [digits.len() as u16, power as u16, sign, fraction.len() as u16];
    head.iter().chain(digits).flat_map(|word| word.to_be_bytes()).collect()
}

fn from_numeric(bytes: &[u8]) -> Option<Decimal> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let words = Vec::from_iter(pairs.iter().copied().map(u16::from_be_bytes));
    let &[count, power, sign @ (0 | NEGATIVE), _, ref digits @ ..] = words.as_slice() else {
        return None;
    };
    if digits.len() != usize::from(count) || digits.iter().any(|digit| *digit > 9999) {
        return None;
    }
    let exponent = 4 * (i32::from(power as i16) + 1 - i32::from(count));
    let digits = String::from_iter(digits.iter().map(|digit| format!("{digit:04}")));
    Decimal::parse(&format!("{}0{digits}e{exponent}", if sign == NEGATIVE { "-" } else { "" }))
}

/// A binary parameter, unless it is malformed or is no value that Sworn has.
pub(super) fn from_binary(ty: &PgType, bytes: &[u8]) -> Option<Value> {
    let [int4, int8] = [
        bytes.try_into().ok().map(i32::from_be_bytes).map(i64::from),
        bytes.try_into().ok().map(i64::from_be_bytes),
    ];
    let time = |count: i64, unit: i128| Timestamp::from_nanos(EPOCH + i128::from(count) * unit);
    Some(match (ty, bytes) {
        (&PgType::BOOL, [flag]) => Value::Boolean(*flag != 0),
        (&PgType::INT2, &[high, low]) => Value::Integer(i16::from_be_bytes([high, low]).into()),
        (&PgType::INT4, _) => Value::Integer(int4?),
        (&PgType::OID, _) => Value::Integer((int4? as u32).into()),
        (&PgType::INT8, _) => Value::Integer(int8?),
        (&PgType::NUMERIC, _) => Value::Decimal(from_numeric(bytes)?),
        (&PgType::FLOAT4, _) => Value::Double(f32::from_bits(int4? as u32).into()),
        (&PgType::FLOAT8, _) => Value::Double(f64::from_bits(int8? as u64)),
        (&PgType::BYTEA, _) => Value::Bytes(bytes.into()),
        (&PgType::DATE, _) => Value::Timestamp(time(int4?, DAY)?),
        (&PgType::TIMESTAMP | &PgType::TIMESTAMPTZ, _) => Value::Timestamp(time(int8?, MICRO)?),
        (&PgType::INTERVAL, &[ref micros @ .., a, b, c, d, e, f, g, h]) => {
            let micros = i128::from(i64::from_be_bytes(micros.try_into().ok()?));
            let days = i128::from(i32::from_be_bytes([a, b, c, d]));
            Value::Interval(Interval::new(
                i32::from_be_bytes([e, f, g, h]),
                days * DAY + micros * MICRO,
            )?)
        }
        _ if sworn(ty) == Some(Type::Text) => Value::Text(str::from_utf8(bytes).ok()?.into()),
        _ => return None,
    })
}
