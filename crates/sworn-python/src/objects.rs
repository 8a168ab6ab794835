//! Sworn's values as Python's objects.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDate, PyDateTime, PyDelta, PyList, PyType, PyTzInfo};
use sworn_query::Kind;
use sworn_types::time::{DAY, SECOND};
use sworn_types::{Timestamp, Type, Value};

use crate::arrays::MICRO;
use crate::column::Column;
use crate::error::raise;

/// Signals are heard, and other threads may run, after this many values.
const TURN_VALUES: usize = 1 << 16;
/// `datetime` has no year 0.
const YEAR_ONE: i128 = -62_135_596_800 * SECOND;
const VALUES: &str = "sworn_client._values";

/// Up to `most` of a column's values, from its start. All that are not null have one class.
pub(crate) fn of_column<'py>(
    py: Python<'py>,
    column: &Column,
    most: usize,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    if let Some((elements, lengths)) = py.detach(|| column.elements()).map_err(raise)? {
        let lengths = lengths.iter().flatten().take(most);
        let mut elements = of_column(py, &elements, lengths.clone().flatten().sum())?.into_iter();
        let list = |length: &Option<usize>| {
            let list = length.map(|length| PyList::new(py, elements.by_ref().take(length)));
            list.transpose()?.into_bound_py_any(py)
        };
        return lengths.map(list).collect();
    }
    let is_timed = matches!(column.ty, Type::Timestamp(_) | Type::Interval);
    let is_standard = !is_timed || py.detach(|| column.values().all(|it| fits_standard(&it)));
    let mut objects = Vec::new();
    for (place, value) in column.values().take(most).enumerate() {
        take_turns(py, place)?;
        objects.push(of_value(py, &value, column.kind, is_standard)?);
    }
    Ok(objects)
}

/// Keeps a long loop that needs the GIL from holding up signals and other threads.
pub(crate) fn take_turns(py: Python<'_>, done: usize) -> PyResult<()> {
    if !(done + 1).is_multiple_of(TURN_VALUES) {
        return Ok(());
    }
    py.detach(|| ());
    py.check_signals()
}

/// Whether the standard library's class for it holds it exactly.
pub(crate) fn fits_standard(value: &Value) -> bool {
    match value {
        Value::Timestamp(time) => time.nanos() % MICRO == 0 && time.nanos() >= YEAR_ONE,
        Value::Interval(length) => length.nanos() % MICRO == 0 && length.months() == 0,
        _ => true,
    }
}

/// Unless it `is_standard`, a time or an interval is of the package's own class.
pub(crate) fn of_value<'py>(
    py: Python<'py>,
    value: &Value,
    kind: Kind,
    is_standard: bool,
) -> PyResult<Bound<'py, PyAny>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static TIMESTAMP: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static INTERVAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    match value {
        Value::Null => py.None().into_bound_py_any(py),
        Value::Boolean(flag) => flag.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        // Given digits, `Decimal` keeps them all, whatever the context's precision.
        Value::Decimal(it) => DECIMAL.import(py, "decimal", "Decimal")?.call1((it.to_string(),)),
        Value::Double(double) => double.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Value::Timestamp(time) if is_standard => of_time(py, *time, kind),
        Value::Timestamp(time) => TIMESTAMP.import(py, VALUES, "Timestamp")?.call1((time.nanos(),)),
        Value::Interval(length) if is_standard => {
            let (days, rest) = (length.nanos().div_euclid(DAY), length.nanos().rem_euclid(DAY));
            let (seconds, micros) = ((rest / SECOND) as i32, (rest % SECOND / MICRO) as i32);
            Ok(PyDelta::new(py, days as i32, seconds, micros, false)?.into_any())
        }
        Value::Interval(length) => {
            INTERVAL.import(py, VALUES, "Interval")?.call1((length.months(), length.nanos()))
        }
    }
}

/// A `date` or a `datetime`, rounded down.
pub(crate) fn of_time(py: Python<'_>, time: Timestamp, kind: Kind) -> PyResult<Bound<'_, PyAny>> {
    let it = time.civil();
    let [month, day, hour, minute, second] =
        [it.month(), it.day(), it.hour(), it.minute(), it.second()].map(i8::cast_unsigned);
    let (year, micros) = (it.year().into(), it.subsec_nanosecond().cast_unsigned() / 1000);
    if kind == Kind::Date {
        return Ok(PyDate::new(py, year, month, day)?.into_any());
    }
    let zone = (kind != Kind::Local).then(|| PyTzInfo::utc(py)).transpose()?;
    PyDateTime::new(py, year, month, day, hour, minute, second, micros, zone.as_deref())
        .map(Bound::into_any)
}
