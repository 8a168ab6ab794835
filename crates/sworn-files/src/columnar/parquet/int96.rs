//! The INT96 times of Spark, Hive and Impala: a Julian day, and nanoseconds into it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, TimestampMicrosecondArray, TimestampNanosecondArray};
use arrow_schema::DataType;
use parquet::schema::types::ColumnDescriptor;
use sworn_types::Timestamp;

use super::footer::INT96_ID;
use crate::error::Problem;

const JULIAN_EPOCH: i128 = 2_440_588;
const DAY_NANOS: i128 = 86_400_000_000_000;

/// What the crate is made to read them as.
pub(super) const TYPE: DataType = DataType::FixedSizeBinary(12);

pub(super) fn is_int96(leaf: &ColumnDescriptor) -> bool {
    let info = leaf.self_type().get_basic_info();
    leaf.type_length() == 12 && info.has_id() && info.id() == INT96_ID
}

/// The nanoseconds since the epoch in `row`, unless it is null.
fn nanos(array: &dyn Array, row: usize) -> Option<i128> {
    let (nanos, day) = array.as_fixed_size_binary_opt()?.value(row).split_first_chunk()?;
    let (nanos, day) = (i64::from_le_bytes(*nanos), i32::from_le_bytes(day.try_into().ok()?));
    array.is_valid(row).then(|| (i128::from(day) - JULIAN_EPOCH) * DAY_NANOS + i128::from(nanos))
}

pub(super) fn timestamp(array: &dyn Array, row: usize) -> Option<Timestamp> {
    Timestamp::from_nanos(nanos(array, row)?)
}

/// Whether microseconds would lose some of a time.
pub(super) fn needs_nanos(array: &dyn Array) -> bool {
    (0..array.len()).filter_map(|row| nanos(array, row)).any(|nanos| nanos % 1000 != 0)
}

/// The column called `name`, as timestamps of nanoseconds or else of microseconds.
pub(super) fn timestamps(
    name: &str,
    array: &dyn Array,
    in_nanos: bool,
) -> Result<ArrayRef, Problem> {
    let count = |nanos: i128| match in_nanos {
        true => i64::try_from(nanos).map_err(|_| Problem::FarNanos(name.to_owned())),
        // Such a time is refused later, with its row.
        false => Ok(i64::try_from(nanos / 1000).unwrap_or(i64::MAX)),
    };
    let counts = (0..array.len()).map(|row| nanos(array, row).map(count).transpose());
    Ok(match in_nanos {
        true => Arc::new(counts.collect::<Result<TimestampNanosecondArray, _>>()?),
        false => Arc::new(counts.collect::<Result<TimestampMicrosecondArray, _>>()?),
    })
}
