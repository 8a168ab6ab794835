//! Small Arrow and Parquet files, with each kind of column and compression.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

pub(super) fn files() -> Vec<Vec<u8>> {
    let decimals = Decimal128Array::from(vec![Some(250), None]).with_precision_and_scale(20, 2);
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
    let member: ArrayRef = Arc::new(Float32Array::from(vec![0.1, 7.0]));
    let columns: [ArrayRef; 14] = [
        Arc::new(TimestampMillisecondArray::from(vec![Some(1_767_609_000_000), None])),
        Arc::new(UInt64Array::from(vec![7, u64::MAX])),
        Arc::new(decimals.unwrap()),
        Arc::new(StringArray::from(vec![Some("tea"), None])),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "a"])),
        Arc::new(StringViewArray::from(vec!["short", "longer than a view"])),
        Arc::new(BooleanArray::from(vec![true, false])),
        Arc::new(LargeBinaryArray::from(vec![&[0, 255][..], &[]])),
        Arc::new(Date32Array::from(vec![20_000, -1])),
        Arc::new(Float64Array::from(vec![0.5, f64::NAN])),
        Arc::new(Time64MicrosecondArray::from(vec![None, Some(37_800_000_000)])),
        Arc::new(NullArray::new(2)),
        Arc::new(lists),
        Arc::new(StructArray::try_from(vec![("id", member)]).unwrap()),
    ];
    let mut files = Vec::new();
    for pair in columns.chunks(2) {
        let named =
            ["ts", "n"].into_iter().zip(pair).map(|(name, it)| (name, Arc::clone(it), true));
        let batch = RecordBatch::try_from_iter_with_nullable(named).unwrap();
        files.extend(
            [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)]
                .map(|compression| arrow_stream(&batch, compression)),
        );
        files.push(arrow_file(&batch));
        files
            .extend([Compression::UNCOMPRESSED, Compression::SNAPPY].map(|it| parquet(&batch, it)));
    }
    files
}

fn arrow_stream(batch: &RecordBatch, compression: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}
