//! Does to nested columns what is done to JSON: a struct's fields get dotted names, and a list
//! or a map becomes JSON text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Time32MillisecondType,
    Time64MicrosecondType, Time64NanosecondType,
};
use arrow_array::{
    Array, ArrayRef, RecordBatch, StringArray, downcast_integer_array, downcast_temporal_array,
};
use arrow_schema::{DataType, TimeUnit};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;
use sworn_types::Timestamp;

use super::{damaged, int96};
use crate::error::Problem;

/// `batch` has all the columns of `schema`, and `in_nanos` names those of INT96 that need
/// nanoseconds.
pub(super) fn flatten(
    batch: &RecordBatch,
    schema: &SchemaDescriptor,
    in_nanos: &[String],
) -> Result<RecordBatch, Problem> {
    let is_flat = |array: &ArrayRef| match array.data_type() {
        DataType::Time32(_) | DataType::Time64(_) => false,
        ty => !ty.is_nested() && *ty != int96::TYPE,
    };
    if batch.columns().iter().all(is_flat) {
        return Ok(batch.clone());
    }
    let (flat, mut leaves) =
        (batch.normalize(".", None).map_err(damaged)?, schema.columns().iter());
    let columns = flat.schema_ref().fields().iter().zip(flat.columns()).map(|(field, array)| {
        let (name, ty) = (field.name(), array.data_type());
        let mut own = Vec::new();
        push_leaves(ty, &mut own);
        let is_plain = |(ty, leaf): (&&DataType, &ColumnDescPtr)| {
            **ty == int96::TYPE && !int96::is_int96(leaf)
        };
        let has_bytes = own.iter().zip(&mut leaves).filter(|pair| is_plain(*pair)).count() > 0;
        let texts = |text: &dyn Fn(usize) -> Result<String, Problem>| {
            let rows =
                (0..array.len()).map(|row| array.is_valid(row).then(|| text(row)).transpose());
            rows.collect::<Result<StringArray, _>>().map(|texts| Arc::new(texts) as ArrayRef)
        };
        let array = match ty {
            _ if has_bytes => Arc::clone(array),
            _ if *ty == int96::TYPE => int96::timestamps(name, array, in_nanos.contains(name))?,
            DataType::Time32(_) | DataType::Time64(_) => texts(&|row| {
                time_of_day(array, row).ok_or_else(|| damaged("a time of day is out of range"))
            })?,
            DataType::List(_) | DataType::Map(..) if own.iter().copied().all(has_json) => {
                texts(&|row| serde_json::to_string(&Cell { array, row }).map_err(damaged))?
            }
            _ => Arc::clone(array),
        };
        Ok((name, array, true))
    });
    RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, Problem>>()?)
        .map_err(damaged)
}

fn time_of_day(array: &dyn Array, row: usize) -> Option<String> {
    let time = match array.data_type() {
        DataType::Time32(_) => array.as_primitive::<Time32MillisecondType>().value_as_time(row),
        DataType::Time64(TimeUnit::Microsecond) => {
            array.as_primitive::<Time64MicrosecondType>().value_as_time(row)
        }
        _ => array.as_primitive::<Time64NanosecondType>().value_as_time(row),
    };
    time.map(|time| time.to_string())
}

/// Adds the types of the Parquet columns that `ty` is made of, in their order.
fn push_leaves<'a>(ty: &'a DataType, leaves: &mut Vec<&'a DataType>) {
    match ty {
        DataType::List(item) | DataType::Map(item, _) => push_leaves(item.data_type(), leaves),
        DataType::Struct(fields) => {
            fields.iter().for_each(|it| push_leaves(it.data_type(), leaves))
        }
        leaf => leaves.push(leaf),
    }
}

/// Whether a [`Cell`] can write every value of this type.
fn has_json(leaf: &DataType) -> bool {
    use DataType::{Boolean, Date32, Decimal128, Float32, Float64, Null, Utf8};
    matches!(leaf, Null | Boolean | Float32 | Float64 | Decimal128(..) | Utf8 | Date32)
        || matches!(leaf, DataType::Timestamp(..))
        || leaf.is_integer()
        || *leaf == int96::TYPE
}

/// A value, to be written as JSON.
struct Cell<'a> {
    array: &'a dyn Array,
    row: usize,
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let Self { array, row } = *self;
        let double = |json: S, number: f64| match number.is_finite() {
            true => json.serialize_f64(number),
            false => json.collect_str(&number),
        };
        let items = |json: S, array: &dyn Array| {
            json.collect_seq((0..array.len()).map(|row| Cell { array, row }))
        };
        let far = || S::Error::custom("a time in a list is not in the years 0 to 9999");
        let time = |json: S, time: Option<Timestamp>, has_zone: bool| match has_zone {
            true => json.collect_str(&time.ok_or_else(far)?),
            false => json.collect_str(&time.ok_or_else(far)?.civil()),
        };
        if array.is_null(row) {
            return json.serialize_none();
        }
        downcast_integer_array!(
            array => array.value(row).serialize(json),
            DataType::Boolean => json.serialize_bool(array.as_boolean().value(row)),
            DataType::Float32 => double(json, array.as_primitive::<Float32Type>().value(row).into()),
            DataType::Float64 => double(json, array.as_primitive::<Float64Type>().value(row)),
            DataType::Decimal128(..) => {
                let digits = array.as_primitive::<Decimal128Type>().value_as_string(row);
                RawValue::from_string(digits).map_err(S::Error::custom)?.serialize(json)
            }
            DataType::Utf8 => json.serialize_str(array.as_string::<i32>().value(row)),
            DataType::Date32 => {
                let date = array.as_primitive::<Date32Type>().value_as_date(row);
                json.collect_str(&date.ok_or_else(far)?)
            }
            DataType::Timestamp(_, zone) => time(json, timestamp(array, row), zone.is_some()),
            DataType::FixedSizeBinary(_) => time(json, int96::timestamp(array, row), false),
            DataType::List(_) => items(json, &array.as_list::<i32>().value(row)),
            DataType::Map(..) => items(json, &array.as_map().value(row)),
            DataType::Struct(fields) => {
                let mut members = Vec::from_iter(fields.iter().zip(array.as_struct().columns()));
                members.sort_by_key(|(field, _)| field.name());
                let members = members.into_iter();
                json.collect_map(members.map(|(field, array)| (field.name(), Cell { array, row })))
            }
            _ => json.serialize_none(),
        )
    }
}

pub(super) fn timestamp(array: &dyn Array, row: usize) -> Option<Timestamp> {
    let time =
        downcast_temporal_array!(array => array.value_as_datetime(row), _ => None)?.and_utc();
    let nanos = i128::from(time.timestamp()) * 1_000_000_000;
    Timestamp::from_nanos(nanos + i128::from(time.timestamp_subsec_nanos()))
}
