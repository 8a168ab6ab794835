//! The Julian calendar, by which Hive and older Spark count the days before October 1582.
//!
//! To them, the day that others call 0000-12-30 is 0001-01-01. They shift such times by their
//! session's zone too, so these are refused and not converted.

use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

use super::flatten::timestamp;
use crate::error::Problem;

/// 1582-10-15, in days since 1970.
const REFORM: i32 = -141_427;
const DAY_NANOS: i128 = 86_400_000_000_000;

/// Whether a note in a file's footer says that it was written so.
pub(super) fn is_julian(key: &[u8], value: &[u8]) -> bool {
    match key {
        b"org.apache.spark.legacyDateTime" | b"org.apache.spark.legacyINT96" => true,
        b"org.apache.spark.version" => value.starts_with(b"2."),
        b"writer.date.proleptic" => value == b"false",
        _ => false,
    }
}

/// Refuses a day on which the two calendars differ.
pub(super) fn check(flat: &RecordBatch) -> Result<(), Problem> {
    for (field, array) in flat.schema_ref().fields().iter().zip(flat.columns()) {
        let is_early = |row| match array.data_type() {
            DataType::Date32 => array.as_primitive::<Date32Type>().value(row) < REFORM,
            DataType::Timestamp(..) => {
                timestamp(array, row).is_some_and(|it| it.nanos() < i128::from(REFORM) * DAY_NANOS)
            }
            _ => false,
        };
        if (0..array.len()).any(|row| is_early(row) && array.is_valid(row)) {
            return Err(Problem::Julian(field.name().clone()));
        }
    }
    Ok(())
}
