//! `CAST`, by PostgreSQL's rules.

use sworn_types::decimal::Rounding;
use sworn_types::{Decimal, Interval, Timestamp, Type, Value};

use super::{EvalError, moment};
use crate::zone::Zone;

/// Reads `text` as `CAST` does, but keeps all the digits of a decimal.
pub fn parse_value(text: &str, ty: Type) -> Result<Value, EvalError> {
    let text = Value::Text(text.to_owned());
    match ty {
        Type::Decimal { .. } => exact(&text).map(Value::Decimal),
        _ => cast(&text, Type::Text, ty),
    }
}

/// Converts a value, which is not null, of an expression of type `from`.
pub(super) fn cast(value: &Value, from: Type, to: Type) -> Result<Value, EvalError> {
    let whole = |number: Decimal| number.round(0, Rounding::Nearest).to_units(0)?.try_into().ok();
    let converted = match (value, to) {
        (_, Type::Text) => Some(Value::Text(value.clone().canonical(from).to_string())),
        (_, Type::Decimal { scale, .. }) => {
            let rounded = Value::Decimal(exact(value)?.round(scale.into(), Rounding::Nearest));
            rounded.with_cell(to, |_| ()).map(|()| rounded)
        }
        (Value::Text(text), _) => parse(text, to),
        (Value::Boolean(flag), Type::Integer) => Some(Value::Integer((*flag).into())),
        (Value::Integer(integer), Type::Boolean) => Some(Value::Boolean(*integer != 0)),
        (Value::Integer(integer), Type::Double) => Some(Value::Double(*integer as f64)),
        (Value::Decimal(decimal), Type::Integer) => whole(decimal.clone()).map(Value::Integer),
        (Value::Decimal(decimal), Type::Double) => {
            Some(decimal.to_f64() + 0.0).filter(|double| double.is_finite()).map(Value::Double)
        }
        (Value::Double(double), Type::Integer) => {
            num_traits::cast(double.round_ties_even()).map(Value::Integer)
        }
        _ => Some(value.clone()),
    };
    converted.ok_or_else(|| unreadable(value, from, to))
}

/// A number, or text that spells one, as a decimal of as many digits as it needs.
pub(super) fn exact(value: &Value) -> Result<Decimal, EvalError> {
    let decimal = match value {
        Value::Text(text) => Decimal::parse(text.trim()),
        Value::Double(double) => Decimal::from_f64(*double),
        other => other.to_decimal(),
    };
    let widest = Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 };
    decimal.ok_or_else(|| unreadable(value, Type::Text, widest))
}

fn parse(text: &str, to: Type) -> Option<Value> {
    let trimmed = text.trim();
    Some(match to {
        Type::Boolean => Value::Boolean(match trimmed.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => true,
            "false" | "f" | "no" | "n" | "off" | "0" => false,
            _ => return None,
        }),
        Type::Integer => Value::Integer(trimmed.parse().ok()?),
        Type::Double => {
            let has_digits = trimmed.contains(|c: char| c.is_ascii_digit());
            Value::Double(
                trimmed.parse().ok().filter(|d: &f64| d.is_finite() || !has_digits)? + 0.0,
            )
        }
        Type::Bytes => Value::Bytes(match text.strip_prefix("\\x") {
            Some(digits) => hex::decode(digits).ok()?,
            None if text.contains('\\') => return None,
            None => text.into(),
        }),
        Type::Timestamp(_) => Value::Timestamp(Timestamp::parse(trimmed).or_else(|| {
            // A named zone would make a plain cast rest on its rules.
            let (clock, zone) =
                moment::read(text).filter(|it| !matches!(it.1, Some(Zone::Named(_))))?;
            Timestamp::from_nanos(zone.unwrap_or(Zone::UTC).instant(clock))
        })?),
        Type::Interval => Value::Interval(Interval::parse_with_months(trimmed)?),
        Type::Text | Type::Decimal { .. } => return None,
    })
}

pub(super) fn unreadable(value: &Value, from: Type, ty: Type) -> EvalError {
    let value = value.clone().canonical(from).to_string().chars().take(60).collect();
    EvalError::Cast { value, ty }
}
