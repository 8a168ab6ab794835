//! A Parquet file, as an Arrow stream of flat columns.

use std::io::BufReader;
use std::mem;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float64Type, Int32Type, Int64Type, Time32MillisecondType, Time64MicrosecondType,
    Time64NanosecondType,
};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, StringArray, types};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use serde_json::Value as Json;

use super::{Limit, damaged, footer};
use crate::error::{Error, Problem};
use crate::input::{Input, Reader};
use crate::record::{MAX_DEPTH, MAX_FIELDS};

const FORMAT: &str = "Parquet";
/// A batch is held whole, and a dictionary can give each of its rows a long string.
const BATCH_ROWS: usize = 128;

pub(super) fn unpack(input: &Input, limit: Limit<'_>) -> Result<Input, Error> {
    footer::check_depth(input)?;
    // Parquet's own types are fewer than those that an Arrow writer may have noted.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let file = ParquetRecordBatchReaderBuilder::try_new_with_options(input.clone(), options);
    let file = file.map_err(|cause| damaged(input, FORMAT, cause))?;
    let leaves = file.parquet_schema().columns();
    if leaves.len() > MAX_FIELDS {
        return Err(input.bad_file(Problem::TooManyColumns));
    } else if leaves.iter().any(|leaf| leaf.path().parts().len() > MAX_DEPTH) {
        return Err(input.bad_file(Problem::TooDeep));
    }
    let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks
        .clone()
        .any(|it| matches!(it.compression(), Compression::BROTLI(_) | Compression::LZO))
    {
        let (content, remedy) = ("Parquet with Brotli or LZO", "write it with Snappy or zstd");
        return Err(Error::Unsupported { file: input.name(), content, remedy });
    }
    limit.check(
        chunks.map(|it| it.uncompressed_size().unsigned_abs()).fold(0, u64::saturating_add),
    )?;
    let batches = file.with_batch_size(BATCH_ROWS).build();
    let batches = batches.map_err(|cause| damaged(input, FORMAT, cause))?;

    let failed = |cause| damaged(input, FORMAT, cause);
    let schema = flatten(&RecordBatch::new_empty(batches.schema())).map_err(failed)?.schema();
    let mut writer = StreamWriter::try_new(Vec::new(), &schema).map_err(failed)?;
    let mut copy = input.copy(FORMAT)?;
    for batch in batches {
        batch.and_then(|batch| writer.write(&flatten(&batch)?)).map_err(failed)?;
        copy.push(&mem::take(writer.get_mut()))?;
        limit.check(copy.bytes)?;
    }
    copy.push(&writer.into_inner().map_err(failed)?)?;
    copy.finish()
}

/// Does to nested columns what is done to JSON: a struct's fields get dotted names, and a list
/// or a map becomes JSON text.
fn flatten(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let flat = batch.normalize(".", None)?;
    let columns = flat.schema_ref().fields().iter().zip(flat.columns()).map(|(field, array)| {
        let texts = |text: &dyn Fn(usize) -> Option<String>| -> ArrayRef {
            let rows = (0..array.len()).map(|row| array.is_valid(row).then(|| text(row))?);
            Arc::new(rows.collect::<StringArray>())
        };
        let array = match array.data_type() {
            DataType::Time32(_) | DataType::Time64(_) => texts(&|row| time_of_day(array, row)),
            nested @ (DataType::List(_) | DataType::Map(..)) if has_json(nested) => {
                texts(&|row| Some(json(array, row).to_string()))
            }
            _ => Arc::clone(array),
        };
        (field.name(), array, true)
    });
    RecordBatch::try_from_iter_with_nullable(columns)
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

/// Whether [`json`] can write every value of this type.
fn has_json(ty: &DataType) -> bool {
    use DataType::{Boolean, Float32, Float64, Int32, Int64, List, Map, Null, Struct, Utf8};
    match ty {
        List(item) | Map(item, _) => has_json(item.data_type()),
        Struct(fields) => fields.iter().all(|field| has_json(field.data_type())),
        _ => matches!(ty, Null | Boolean | Int32 | Int64 | Float32 | Float64 | Utf8),
    }
}

fn json(array: &dyn Array, row: usize) -> Json {
    let double = |number: f64| match number.is_finite() {
        true => Json::from(number),
        false => Json::from(number.to_string()),
    };
    let items = |items: &dyn Array| (0..items.len()).map(|item| json(items, item)).collect();
    match array.data_type() {
        _ if array.is_null(row) => Json::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float32 => double(array.as_primitive::<types::Float32Type>().value(row).into()),
        DataType::Float64 => double(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::List(_) => items(&array.as_list::<i32>().value(row)),
        DataType::Map(..) => items(&array.as_map().value(row)),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members.map(|(field, column)| (field.name(), json(column, row))).collect()
        }
        _ => Json::Null,
    }
}

impl Length for Input {
    fn len(&self) -> u64 {
        self.bytes()
    }
}

impl ChunkReader for Input {
    type T = BufReader<Reader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.reader(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self.read(start..start.saturating_add(length as u64)) {
            Ok(bytes) if bytes.len() == length => Ok(bytes.into_owned().into()),
            Ok(_) => Err(ParquetError::EOF("it is cut short".into())),
            Err(error) => Err(ParquetError::External(error.into())),
        }
    }
}
