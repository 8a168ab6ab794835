//! Sworn's values as Arrow's arrays, and back. Nothing is ever rounded.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, DecimalType,
    DurationMicrosecondType, DurationNanosecondType, Float64Type, Int32Type, Int64Type,
    IntervalMonthDayNanoType, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringArray, StructArray,
};
use arrow_buffer::{IntervalMonthDayNano, i256};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use sworn_query::Kind;
use sworn_types::decimal::Rounding;
use sworn_types::time::DAY;
use sworn_types::{Decimal, Interval, Timestamp, Type, Value};

pub(crate) const MICRO: i128 = 1000;
pub(crate) const CALENDAR: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// The Arrow type of a column. An expression's values may need a [`wider`] one.
pub(crate) fn usual(ty: Type, kind: Kind) -> DataType {
    match ty {
        Type::Boolean => DataType::Boolean,
        Type::Integer => DataType::Int64,
        Type::Decimal { precision, scale } => {
            let precision = precision.max(scale).clamp(1, Type::MAX_DIGITS);
            DataType::Decimal128(precision, scale.min(precision) as i8)
        }
        Type::Double => DataType::Float64,
        Type::Text => DataType::Utf8,
        Type::Bytes => DataType::Binary,
        Type::Timestamp(_) if kind == Kind::Date => DataType::Date32,
        Type::Timestamp(sworn_types::TimeUnit::Micros) => timestamp(TimeUnit::Microsecond, kind),
        Type::Timestamp(sworn_types::TimeUnit::Nanos) => timestamp(TimeUnit::Nanosecond, kind),
        Type::Interval => DataType::Duration(TimeUnit::Microsecond),
    }
}

/// The types to try next, in order, for decimals that have up to `scale` digits after the point.
pub(crate) fn wider(ty: Type, kind: Kind, scale: u32) -> Vec<DataType> {
    match ty {
        Type::Decimal { .. } => {
            let scale = i8::try_from(scale.max(ty.scale().into())).unwrap_or(i8::MAX);
            vec![
                DataType::Decimal128(Decimal128Type::MAX_PRECISION, scale),
                DataType::Decimal256(Decimal256Type::MAX_PRECISION, scale),
            ]
        }
        Type::Timestamp(_) => {
            vec![timestamp(TimeUnit::Microsecond, kind), timestamp(TimeUnit::Nanosecond, kind)]
        }
        Type::Interval => vec![DataType::Duration(TimeUnit::Nanosecond), CALENDAR],
        _ => Vec::new(),
    }
}

fn timestamp(unit: TimeUnit, kind: Kind) -> DataType {
    DataType::Timestamp(unit, (kind != Kind::Local).then(|| "UTC".into()))
}

/// The array of these values, if `ty` holds every one exactly.
pub(crate) fn encode(ty: &DataType, values: &[&Value]) -> Option<ArrayRef> {
    match *ty {
        DataType::Boolean => {
            let flags =
                each(values, |it| if let Value::Boolean(it) = it { Some(*it) } else { None });
            Some(Arc::new(BooleanArray::from(flags?)))
        }
        DataType::Int64 => primitive::<Int64Type>(ty, values, |value| match value {
            Value::Integer(integer) => Some(*integer),
            other => units(other, 0)?.try_into().ok(),
        }),
        DataType::Float64 => primitive::<Float64Type>(ty, values, |value| match value {
            Value::Double(double) => Some(*double),
            _ => None,
        }),
        DataType::Decimal128(precision, scale) if scale as u8 <= precision => {
            let fits = |units: &_| Decimal128Type::is_valid_decimal_precision(*units, precision);
            primitive::<Decimal128Type>(ty, values, |it| units(it, scale as u32).filter(fits))
        }
        DataType::Decimal256(precision, scale) if scale as u8 <= precision => {
            let fits = |units: &_| Decimal256Type::is_valid_decimal_precision(*units, precision);
            primitive::<Decimal256Type>(ty, values, |it| long_units(it, scale).filter(fits))
        }
        DataType::Utf8 if has_short_offsets(values) => {
            let texts =
                each(values, |it| if let Value::Text(it) = it { Some(&**it) } else { None });
            Some(Arc::new(StringArray::from(texts?)))
        }
        DataType::Binary if has_short_offsets(values) => {
            let bytes =
                each(values, |it| if let Value::Bytes(it) = it { Some(&**it) } else { None });
            Some(Arc::new(BinaryArray::from(bytes?)))
        }
        DataType::Date32 => primitive::<Date32Type>(ty, values, |it| count(it, DAY)),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            primitive::<TimestampMicrosecondType>(ty, values, |it| count(it, MICRO))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            primitive::<TimestampNanosecondType>(ty, values, |it| count(it, 1))
        }
        DataType::Duration(TimeUnit::Microsecond) => {
            primitive::<DurationMicrosecondType>(ty, values, |it| count(it, MICRO))
        }
        DataType::Duration(TimeUnit::Nanosecond) => {
            primitive::<DurationNanosecondType>(ty, values, |it| count(it, 1))
        }
        CALENDAR => primitive::<IntervalMonthDayNanoType>(ty, values, |value| {
            let Value::Interval(length) = value else { return None };
            let (days, nanos) = (length.nanos() / DAY, length.nanos() % DAY);
            Some(IntervalMonthDayNano::new(length.months(), days.try_into().ok()?, nanos as i64))
        }),
        _ => None,
    }
}

/// One value of an array that was [encoded](encode) in the [`usual`] type of a plain column.
pub(crate) fn decode(array: &dyn Array, row: usize) -> Option<Value> {
    fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> Option<T::Native> {
        Some(array.as_primitive_opt::<T>()?.value(row))
    }
    Some(match *array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => Value::Boolean(array.as_boolean_opt()?.value(row)),
        DataType::Int64 => Value::Integer(at::<Int64Type>(array, row)?),
        DataType::Float64 => Value::Double(at::<Float64Type>(array, row)?),
        DataType::Decimal128(_, scale) => {
            Value::Decimal(Decimal::new(at::<Decimal128Type>(array, row)?, scale as u32))
        }
        DataType::Utf8 => Value::Text(array.as_string_opt::<i32>()?.value(row).into()),
        DataType::Binary => Value::Bytes(array.as_binary_opt::<i32>()?.value(row).into()),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let micros = i128::from(at::<TimestampMicrosecondType>(array, row)?);
            Value::Timestamp(Timestamp::from_nanos(micros * MICRO)?)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let nanos = at::<TimestampNanosecondType>(array, row)?;
            Value::Timestamp(Timestamp::from_nanos(nanos.into())?)
        }
        DataType::Duration(TimeUnit::Microsecond) => {
            let micros = i128::from(at::<DurationMicrosecondType>(array, row)?);
            Value::Interval(Interval::from_nanos(micros * MICRO)?)
        }
        _ => return None,
    })
}

/// An array of [`CALENDAR`] intervals as structs of their parts.
pub(crate) fn in_parts(array: &dyn Array) -> Option<ArrayRef> {
    let lengths = array.as_primitive_opt::<IntervalMonthDayNanoType>()?;
    let parts: [(_, ArrayRef); 3] = [
        ("months", Arc::new(lengths.unary::<_, Int32Type>(|it| it.months))),
        ("days", Arc::new(lengths.unary::<_, Int32Type>(|it| it.days))),
        ("nanoseconds", Arc::new(lengths.unary::<_, Int64Type>(|it| it.nanoseconds))),
    ];
    let fields = parts.iter().map(|(name, part)| Field::new(*name, part.data_type().clone(), true));
    let arrays = parts.iter().map(|(_, part)| Arc::clone(part)).collect();
    Some(Arc::new(StructArray::try_new(fields.collect(), arrays, array.nulls().cloned()).ok()?))
}

/// What `convert` makes of each value that is not null, unless it fails for one.
fn each<'a, T>(
    values: &[&'a Value],
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    values.iter().map(|it| if it.is_null() { Some(None) } else { convert(it).map(Some) }).collect()
}

fn primitive<T: ArrowPrimitiveType>(
    ty: &DataType,
    values: &[&Value],
    convert: impl Fn(&Value) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let array = PrimitiveArray::<T>::from_iter(each(values, convert)?);
    Some(Arc::new(array.with_data_type(ty.clone())))
}

/// Whether the strings' ends can be counted in 32 bits.
fn has_short_offsets(values: &[&Value]) -> bool {
    i32::try_from(values.iter().map(|value| value.footprint()).sum::<usize>()).is_ok()
}

fn units(value: &Value, scale: u32) -> Option<i128> {
    match value {
        Value::Decimal(decimal) => decimal.to_units(scale),
        other => other.to_decimal()?.to_units(scale),
    }
}

fn long_units(value: &Value, scale: i8) -> Option<i256> {
    let decimal = value.to_decimal()?;
    let scaled =
        Some(decimal.round(scale.into(), Rounding::TowardZero)).filter(|it| *it == decimal)?;
    let bytes = scaled.mantissa().to_signed_bytes_le();
    let mut all = [if scaled.sign() < 0 { u8::MAX } else { 0 }; 32];
    all.get_mut(..bytes.len())?.copy_from_slice(&bytes);
    Some(i256::from_le_bytes(all))
}

/// A time or a fixed length as a whole number of units, each `unit` nanoseconds long.
fn count<T: TryFrom<i128>>(value: &Value, unit: i128) -> Option<T> {
    let nanos = match value {
        Value::Timestamp(time) => time.nanos(),
        Value::Interval(length) if length.months() == 0 => length.nanos(),
        _ => return None,
    };
    // pandas takes the least 64-bit count for a null.
    let count =
        Some(nanos / unit).filter(|count| count * unit == nanos && *count != i128::from(i64::MIN));
    count?.try_into().ok()
}
