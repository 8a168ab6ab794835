//! Values as PostgreSQL's protocol carries them, in text and in binary.

use bytes::{BufMut, BytesMut};
use pgwire::api::Type as PgType;
use pgwire::messages::data::{DataRow, FieldDescription};
use sworn_files::printable;
use sworn_query::{EvalError, Kind, Zone, array_elements, array_of};
use sworn_types::time::{DAY, HOUR, SECOND};
use sworn_types::{Decimal, Interval, Timestamp, Type, Value};

use super::error::{Error, State};
use super::types::{self, Column};

/// PostgreSQL counts time from the year 2000.
const EPOCH: i128 = 946_684_800 * SECOND;
const MICRO: i128 = 1000;
/// The sign of a negative `numeric`. NaN and the infinities have others.
const NEGATIVE: u16 = 0x4000;
/// The first byte of a binary `jsonb`.
const JSONB_VERSION: u8 = 1;

/// Which of a message's values are binary: none, all, or as each one's code says.
#[derive(Clone, Default)]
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

    pub(super) fn describe(&self, columns: &[Column]) -> Vec<FieldDescription> {
        let describe = |(place, column): (usize, &Column)| {
            let (ty, format) = (column.postgres(), self.is_binary(place).into());
            let size = types::known(&ty).filter(|it| it.own == ty).map_or(-1, |it| it.size);
            // A zero byte would end the name, and make the rest of it pass for other fields.
            FieldDescription::new(printable(&column.name).into(), 0, 0, ty.oid(), size, -1, format)
        };
        columns.iter().enumerate().map(describe).collect()
    }

    pub(super) fn encode(
        &self,
        row: &[Value],
        columns: &[Column],
        zone: Zone,
    ) -> Result<DataRow, Error> {
        let mut data = BytesMut::new();
        for (place, (value, column)) in row.iter().zip(columns).enumerate() {
            let bytes = match self.is_binary(place) {
                true => to_binary(value, column.kind),
                false => to_text(value, column.kind, zone).map(String::into_bytes),
            };
            put(&mut data, value, &bytes.map_err(|why| State::DATA_EXCEPTION.because(why))?);
        }
        Ok(DataRow::new(data, row.len() as i16))
    }
}

/// Adds a value's bytes, after their length.
fn put(data: &mut impl BufMut, value: &Value, bytes: &[u8]) {
    match value {
        Value::Null => data.put_i32(-1),
        _ => {
            data.put_u32(bytes.len() as u32);
            data.put_slice(bytes);
        }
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

fn to_text(value: &Value, kind: Kind, zone: Zone) -> Result<String, EvalError> {
    let whole = |nanos: i128| nanos.div_euclid(MICRO) * MICRO;
    Ok(match (value, kind) {
        (Value::Boolean(flag), _) => if *flag { "t" } else { "f" }.into(),
        (Value::Timestamp(time), _) => time_text(whole(time.nanos()), kind, zone),
        (Value::Interval(length), Kind::Hours) if length.nanos().abs() >= DAY => {
            let (nanos, sign) =
                (whole(length.nanos()).abs(), if length.nanos() < 0 { "-" } else { "" });
            let rest = Timestamp::clamped(nanos % HOUR).civil();
            format!("{sign}{}:{}", nanos / HOUR, rest.strftime("%M:%S%.f"))
        }
        (Value::Interval(length), _) => {
            Interval::new(length.months(), whole(length.nanos())).unwrap_or(*length).to_string()
        }
        (Value::Text(array), Kind::Array(ty @ (Type::Timestamp(_) | Type::Interval), &kind)) => {
            let respell = |element: Value| match element {
                Value::Null => Ok(element),
                _ => to_text(&element, kind, zone).map(Value::Text),
            };
            let elements = array_elements(array, ty)?.into_iter().map(respell);
            array_of(elements.collect::<Result<Vec<_>, _>>()?, Type::Text)?.to_string()
        }
        (other, _) => other.to_string(),
    })
}

fn time_text(nanos: i128, kind: Kind, zone: Zone) -> String {
    // At the ends of the calendar, a zone's clock may show a time that cannot be written.
    let is_shown = |offset: &i128| Timestamp::from_nanos(nanos + offset).is_some();
    let offset = Some(zone.offset(nanos)).filter(is_shown).unwrap_or(0);
    let clock = |nanos, format| Timestamp::clamped(nanos).civil().strftime(format).to_string();
    let text = match kind {
        Kind::Date => clock(nanos, "%F"),
        Kind::Local => clock(nanos, "%F %T%.f"),
        _ => clock(nanos + offset, "%F %T%.f") + &offset_text(offset),
    };
    text.strip_prefix("0000").map_or_else(|| text.clone(), |rest| format!("0001{rest} BC"))
}

/// Such as `+01` or `-03:30`.
pub(super) fn offset_text(nanos: i128) -> String {
    let clock = Timestamp::clamped(nanos.abs()).civil().strftime("%T").to_string();
    format!("{}{}", if nanos < 0 { '-' } else { '+' }, clock.trim_end_matches(":00"))
}

fn to_binary(value: &Value, kind: Kind) -> Result<Vec<u8>, EvalError> {
    let micros = |nanos: i128| (nanos.div_euclid(MICRO) as i64).to_be_bytes();
    Ok(match (value, kind) {
        (Value::Null, _) => Vec::new(),
        (Value::Boolean(flag), _) => vec![(*flag).into()],
        (Value::Integer(integer), _) => integer.to_be_bytes().into(),
        (Value::Decimal(decimal), _) => to_numeric(decimal),
        (Value::Double(double), _) => double.to_be_bytes().into(),
        (Value::Text(array), Kind::Array(ty, &kind)) => {
            let (elements, mut data) = (array_elements(array, ty)?, Vec::new());
            data.put_u32((!elements.is_empty()).into());
            data.put_u32(elements.iter().any(Value::is_null).into());
            data.put_u32(types::postgres(ty, kind).oid());
            if !elements.is_empty() {
                data.put_u32(elements.len() as u32);
                data.put_u32(1);
            }
            for element in elements {
                put(&mut data, &element, &to_binary(&element.clone().canonical(ty), kind)?);
            }
            data
        }
        (Value::Text(text), Kind::Jsonb) => [&[JSONB_VERSION], text.as_bytes()].concat(),
        (Value::Text(text), _) => text.as_bytes().into(),
        (Value::Bytes(bytes), _) => bytes.clone(),
        (Value::Timestamp(time), Kind::Date) => {
            ((time.nanos() - EPOCH).div_euclid(DAY) as i32).to_be_bytes().into()
        }
        (Value::Timestamp(time), _) => micros(time.nanos() - EPOCH).into(),
        (Value::Interval(length), _) => {
            let days = if kind == Kind::Hours { 0 } else { length.nanos() / DAY };
            let counts = [days as i32, length.months()].map(i32::to_be_bytes);
            [&micros(length.nanos() - days * DAY), counts.as_flattened()].concat()
        }
    })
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

/// A binary parameter as text, unless it is malformed or is no value that Sworn has.
pub(super) fn from_binary(ty: &PgType, bytes: &[u8]) -> Option<String> {
    let [int4, int8] = [
        bytes.try_into().ok().map(i32::from_be_bytes).map(i64::from),
        bytes.try_into().ok().map(i64::from_be_bytes),
    ];
    let time = |count: i64, unit: i128| Timestamp::from_nanos(EPOCH + i128::from(count) * unit);
    let value = match (ty, bytes) {
        _ if let Some(element) = types::element(ty) => from_array(element, bytes)?,
        (&PgType::BOOL, [flag]) => Value::Boolean(*flag != 0),
        (&PgType::INT2, &[high, low]) => Value::Integer(i16::from_be_bytes([high, low]).into()),
        (&PgType::INT4, _) => Value::Integer(int4?),
        (&PgType::OID, _) => Value::Integer((int4? as u32).into()),
        (&PgType::INT8, _) => Value::Integer(int8?),
        (&PgType::NUMERIC, _) => Value::Decimal(from_numeric(bytes)?),
        (&PgType::FLOAT4, _) => Value::Double(f32::from_bits(int4? as u32).into()),
        (&PgType::FLOAT8, _) => Value::Double(f64::from_bits(int8? as u64)),
        (&PgType::BYTEA, _) => Value::Bytes(bytes.into()),
        (&PgType::DATE, _) => Value::Text(time(int4?, DAY)?.civil().date().to_string()),
        (&PgType::TIMESTAMP, _) => Value::Text(time(int8?, MICRO)?.civil().to_string()),
        (&PgType::TIMESTAMPTZ, _) => Value::Timestamp(time(int8?, MICRO)?),
        (&PgType::INTERVAL, &[ref micros @ .., a, b, c, d, e, f, g, h]) => {
            let micros = i64::from_be_bytes(micros.try_into().ok()?);
            let [days, months] = [[a, b, c, d], [e, f, g, h]].map(i32::from_be_bytes);
            // In a zone, 24 hours are not always a day, so the parts stay apart.
            Value::Text(match (months, days) {
                (0, 0) => format!("{micros} microseconds"),
                _ => format!("{months} months {days:+} days {micros:+} microseconds"),
            })
        }
        (&PgType::JSON, text) | (&PgType::JSONB, [JSONB_VERSION, text @ ..]) => {
            Value::Text(str::from_utf8(text).ok()?.into())
        }
        _ if types::is_text(ty) => Value::Text(str::from_utf8(bytes).ok()?.into()),
        _ => return None,
    };
    Some(value.to_string())
}

/// An array is its count of dimensions, a flag, the type of its elements, the length and the first
/// index of each dimension, and then its elements.
fn from_array(element: &PgType, mut rest: &[u8]) -> Option<Value> {
    let word = |rest: &mut &[u8]| rest.split_off(..4)?.try_into().ok().map(i32::from_be_bytes);
    let [dimensions, _, oid] = [word(&mut rest)?, word(&mut rest)?, word(&mut rest)?];
    let count = match dimensions {
        _ if oid as u32 != element.oid() => return None,
        0 => 0,
        1 => word(&mut rest).filter(|count| *count >= 0 && word(&mut rest) == Some(1))?,
        _ => return None,
    };
    let next = |_| match word(&mut rest)? {
        -1 => Some(Value::Null),
        length => from_binary(element, rest.split_off(..length.try_into().ok()?)?).map(Value::Text),
    };
    let elements = (0..count).map(next).collect::<Option<Vec<_>>>()?;
    array_of(elements, Type::Text).ok().filter(|_| rest.is_empty())
}
