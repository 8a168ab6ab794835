//! Rows written as Arrow IPC or Parquet, with their types.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, DurationNanosecondArray, Float64Array,
    Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray, TimestampNanosecondArray,
};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sworn_types::{Batch, Cell, Column, ColumnBuilder, Field, TimeUnit, Type, Value};

use crate::names;

const UTC: &str = "UTC";

/// A Parquet file holds back at most this many rows, or bytes of them.
const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 16 << 20;

/// An Arrow or a Parquet file that is being written.
pub(super) struct Columnar {
    /// With the types that its first rows settled.
    fields: Vec<Field>,
    writer: Writer,
}

enum Writer {
    Arrow(Box<FileWriter<Vec<u8>>>),
    Parquet(Box<ArrowWriter<Vec<u8>>>),
}

impl Columnar {
    /// One whose types fit its first `rows`, which it does not write.
    pub(super) fn new(is_parquet: bool, fields: &[Field], rows: &[Vec<Value>]) -> io::Result<Self> {
        let (batch, types) = of_rows(fields, rows, true)?;
        let writer = if is_parquet {
            let properties =
                WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            Writer::Parquet(
                ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?.into(),
            )
        } else {
            Writer::Arrow(
                FileWriter::try_new(Vec::new(), &batch.schema()).map_err(io::Error::other)?.into(),
            )
        };
        Ok(Self {
            fields: fields
                .iter()
                .zip(types)
                .map(|(field, ty)| Field::new(&field.name, ty))
                .collect(),
            writer,
        })
    }

    pub(super) fn write(&mut self, out: &mut impl Write, rows: &[Vec<Value>]) -> io::Result<()> {
        let (batch, _) = of_rows(&self.fields, rows, false)?;
        let ready = match &mut self.writer {
            Writer::Arrow(writer) => {
                writer.write(&batch).map(|()| writer.get_mut()).map_err(io::Error::other)?
            }
            Writer::Parquet(writer) => {
                writer.write(&batch)?;
                if writer.in_progress_rows() >= GROUP_ROWS || writer.memory_size() >= GROUP_BYTES {
                    writer.flush()?;
                }
                writer.inner_mut()
            }
        };
        out.write_all(&std::mem::take(ready))
    }

    pub(super) fn finish(self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&match self.writer {
            Writer::Arrow(writer) => writer.into_inner().map_err(io::Error::other)?,
            Writer::Parquet(writer) => writer.into_inner()?,
        })
    }
}

/// Batches as one Arrow stream, which a survey reads back with the same types and values.
pub struct ArrowStream {
    names: Vec<String>,
    writer: StreamWriter<Vec<u8>>,
}

impl ArrowStream {
    /// A stream of these columns, with no rows yet.
    pub fn new(fields: &[Field]) -> io::Result<Self> {
        let schema = of_rows(fields, &[], false)?.0.schema();
        let writer = StreamWriter::try_new(Vec::new(), &schema).map_err(io::Error::other)?;
        Ok(Self { names: fields.iter().map(|field| field.name.clone()).collect(), writer })
    }

    /// Adds rows, which have the stream's columns.
    pub fn push(&mut self, batch: &Batch) -> io::Result<()> {
        let arrays = batch.columns().iter().map(array).collect::<io::Result<_>>()?;
        self.writer.write(&record_batch(&self.names, arrays)?).map_err(io::Error::other)
    }

    /// Whether adding `batch` could take it past `most_bytes`.
    pub fn could_pass(&self, most_bytes: usize, batch: &Batch) -> bool {
        // A buffer is padded, and described in the batch's metadata.
        const COLUMN_BYTES: usize = 256;
        let size = |column: &Column| match column.ty() {
            Type::Text | Type::Bytes => {
                let lengths = (0..batch.rows()).filter_map(|row| column.word(row));
                lengths.map(|word| column.bytes_of(word).len()).sum::<usize>() + 5 * batch.rows()
            }
            Type::Decimal { .. } => 17 * batch.rows(),
            _ => 9 * batch.rows(),
        };
        let added: usize = batch.columns().iter().map(|column| COLUMN_BYTES + size(column)).sum();
        self.writer.get_ref().len() + added + COLUMN_BYTES > most_bytes
    }

    /// The whole stream.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.writer.into_inner().map_err(io::Error::other)
    }
}

/// Also gives the type of each column, which is its field's unless it `may_widen` and must.
fn of_rows(
    fields: &[Field],
    rows: &[Vec<Value>],
    may_widen: bool,
) -> io::Result<(RecordBatch, Vec<Type>)> {
    let mut types = Vec::from_iter(fields.iter().map(|field| field.ty));
    let arrays = fields.iter().enumerate().map(|(place, field)| {
        let values = || rows.iter().map(move |row| &row[place]);
        let too_wide = || {
            let why = format!(
                "{:?} has a value that this format cannot hold; round or cast it",
                field.name
            );
            io::Error::new(io::ErrorKind::InvalidData, why)
        };
        if field.ty == Type::Interval {
            let nanos = values().map(|value| match value {
                Value::Interval(length) if length.months() != 0 => Err(too_wide()),
                Value::Interval(length) => {
                    i64::try_from(length.nanos()).map(Some).map_err(|_| too_wide())
                }
                _ => Ok(None),
            });
            return Ok(
                Arc::new(nanos.collect::<io::Result<DurationNanosecondArray>>()?) as ArrayRef
            );
        }
        // An expression's values can have more digits than its type says, as an average's do.
        let scale = values()
            .filter(|_| may_widen)
            .filter_map(Value::to_decimal)
            .map(|it| it.trimmed(0).scale())
            .max();
        let scale = u8::try_from(scale.unwrap_or(0)).unwrap_or(u8::MAX).max(field.ty.scale());
        let wider = match field.ty {
            Type::Decimal { .. } => Type::decimal(Type::MAX_DIGITS, scale),
            Type::Timestamp(_) => Some(Type::Timestamp(TimeUnit::Nanos)),
            _ => None,
        };
        let column = [field.ty].into_iter().chain(wider.filter(|_| may_widen)).find_map(|ty| {
            let mut builder = ColumnBuilder::new(ty, rows.len());
            values().try_for_each(|value| builder.push_value(value)).map(|()| builder.finish())
        });
        array(&column.inspect(|column| types[place] = column.ty()).ok_or_else(too_wide)?)
    });
    // Readers look columns up by name.
    let names = names::of_columns(fields.iter().map(|field| field.name.clone()).collect());
    Ok((
        record_batch(&names.map_err(io::Error::other)?, arrays.collect::<io::Result<_>>()?)?,
        types,
    ))
}

fn record_batch(names: &[String], arrays: Vec<ArrayRef>) -> io::Result<RecordBatch> {
    let columns = names.iter().zip(arrays).map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(columns).map_err(io::Error::other)
}

fn array(column: &Column) -> io::Result<ArrayRef> {
    let rows = 0..column.words().len();
    let words = || rows.clone().map(|row| column.word(row));
    let strings = || words().map(|word| word.map(|word| column.bytes_of(word)));
    Ok(match column.ty() {
        Type::Boolean => {
            Arc::new(words().map(|it| it.map(|word| word != 0)).collect::<BooleanArray>())
        }
        Type::Integer | Type::Interval => Arc::new(words().collect::<Int64Array>()),
        Type::Double => Arc::new(
            words().map(|it| it.map(sworn_types::word_to_double)).collect::<Float64Array>(),
        ),
        Type::Decimal { precision, scale } => {
            let units = rows.clone().map(|row| match column.cell(row) {
                Cell::Word(word) => Some(word.into()),
                Cell::Bytes(bytes) => Some(sworn_types::bytes_to_wide(bytes)),
                Cell::Null => None,
            });
            let array =
                units.collect::<Decimal128Array>().with_precision_and_scale(precision, scale as i8);
            Arc::new(array.map_err(io::Error::other)?)
        }
        Type::Text => {
            Arc::new(strings().map(|it| it.map(String::from_utf8_lossy)).collect::<StringArray>())
        }
        Type::Bytes => Arc::new(strings().collect::<BinaryArray>()),
        Type::Timestamp(TimeUnit::Micros) => {
            Arc::new(words().collect::<TimestampMicrosecondArray>().with_timezone(UTC))
        }
        Type::Timestamp(TimeUnit::Nanos) => {
            Arc::new(words().collect::<TimestampNanosecondArray>().with_timezone(UTC))
        }
    })
}
