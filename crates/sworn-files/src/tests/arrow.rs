//! Arrow inputs, as the `arrow` crates write them.

use std::sync::Arc;

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::types::{ArrowPrimitiveType, Float16Type, Int8Type};
use arrow_array::*;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Field as ArrowField, Schema};

use super::*;

pub(super) fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let fields =
        columns.iter().map(|(name, it)| ArrowField::new(*name, it.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    RecordBatch::try_new(schema, columns.into_iter().map(|(_, array)| array).collect()).unwrap()
}

fn column(array: impl Array + 'static) -> RecordBatch {
    batch(vec![("v", Arc::new(array))])
}

fn with_deltas() -> IpcWriteOptions {
    IpcWriteOptions::default().with_dictionary_handling(DictionaryHandling::Delta)
}

pub(super) fn stream(batches: &[RecordBatch]) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &schema, with_deltas()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

pub(super) fn file(batches: &[RecordBatch]) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer = FileWriter::try_new_with_options(Vec::new(), &schema, with_deltas()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

#[track_caller]
fn read_both(batches: &[RecordBatch], options: &Options) -> String {
    let outcome = read_all(&[&stream(batches)], options);
    assert_eq!(outcome, read_all(&[&file(batches)], options));
    outcome
}

/// Batches of `n` and `word`, whose dictionary gains a word with each.
pub(super) fn growing(count: i64) -> Vec<RecordBatch> {
    let mut words = StringDictionaryBuilder::<Int8Type>::new();
    let next = |n: i64| {
        words.extend([Some(format!("w{n}")), Some(format!("w{}", n / 2))]);
        let numbers = Arc::new(Int64Array::from(vec![2 * n, 2 * n + 1]));
        batch(vec![("n", numbers), ("word", Arc::new(words.finish_preserve_values()))])
    };
    (0..count).map(next).collect()
}

/// A column of each type, and what it is read as.
fn every_type() -> Vec<(RecordBatch, &'static str)> {
    type Half = <Float16Type as ArrowPrimitiveType>::Native;
    const LONG: &str = "longer than a view";
    let decimal = |units, precision, scale| {
        column(
            Decimal128Array::from(vec![units]).with_precision_and_scale(precision, scale).unwrap(),
        )
    };
    let halves = [-1.5, 65504.0, f32::INFINITY].map(Half::from_f32);
    let keys = UInt16Array::from(vec![Some(1), None, Some(0)]);
    let dictionary = DictionaryArray::new(keys, Arc::new(Int32Array::from(vec![None, Some(9)])));
    vec![
        (column(NullArray::new(2)), "text / NULL / NULL"),
        (
            column(BooleanArray::from(vec![Some(true), None, Some(false)])),
            "boolean / true / NULL / false",
        ),
        (column(Int8Array::from(vec![-128, 127])), "integer / -128 / 127"),
        (column(Int16Array::from(vec![None])), "integer / NULL"),
        (column(UInt32Array::from(vec![u32::MAX])), "integer / 4294967295"),
        (column(Int64Array::from(vec![i64::MIN])), "integer / -9223372036854775808"),
        (column(UInt64Array::from(vec![7])), "integer / 7"),
        (column(UInt64Array::from(vec![u64::MAX])), "decimal(38,0) / 18446744073709551615"),
        (column(Float16Array::from(halves.to_vec())), "double / -1.5 / 65504 / Infinity"),
        (column(Float32Array::from(vec![0.1])), "double / 0.10000000149011612"),
        (column(Float64Array::from(vec![1.0, f64::NAN])), "double / 1 / NaN"),
        (column(Float64Array::from(Vec::<f64>::new())), "double"),
        (
            column(Decimal32Array::from(vec![-150]).with_precision_and_scale(9, 2).unwrap()),
            "decimal(18,2) / -1.50",
        ),
        (
            column(Decimal64Array::from(vec![5]).with_precision_and_scale(18, 0).unwrap()),
            "decimal(18,0) / 5",
        ),
        (
            decimal(-(10i128.pow(30)) - 1, 38, 30),
            "decimal(38,30) / -1.000000000000000000000000000001",
        ),
        (decimal(12, 5, -3), "decimal(18,0) / 12000"),
        (column(StringArray::from(vec![Some("1"), None, Some("")])), "text / '1' / NULL / ''"),
        (column(LargeStringArray::from(vec!["2026-01-05"])), "text / '2026-01-05'"),
        (
            column(StringViewArray::from(vec!["twelve bytes", LONG])),
            "text / 'twelve bytes' / 'longer than a view'",
        ),
        (column(BinaryArray::from(vec![&[0, 255][..]])), r"bytes / \x00ff"),
        (column(LargeBinaryArray::from(vec![&[][..]])), r"bytes / \x"),
        (column(BinaryViewArray::from(vec![&[1][..]])), r"bytes / \x01"),
        (
            column(FixedSizeBinaryArray::try_from_iter([[1, 2], [3, 4]].iter()).unwrap()),
            r"bytes / \x0102 / \x0304",
        ),
        (column(Date32Array::from(vec![-1])), "timestamp / 1969-12-31T00:00:00Z"),
        (column(Date64Array::from(vec![86_400_000])), "timestamp / 1970-01-02T00:00:00Z"),
        (
            column(TimestampSecondArray::from(vec![1]).with_timezone("+05:00")),
            "timestamp / 1970-01-01T00:00:01Z",
        ),
        (column(TimestampMillisecondArray::from(vec![1])), "timestamp / 1970-01-01T00:00:00.001Z"),
        (
            column(TimestampMicrosecondArray::from(vec![1])),
            "timestamp / 1970-01-01T00:00:00.000001Z",
        ),
        (
            column(TimestampNanosecondArray::from(vec![-1])),
            "timestamp(9) / 1969-12-31T23:59:59.999999999Z",
        ),
        (column(dictionary), "integer / 9 / NULL / NULL"),
    ]
}

#[test]
fn each_type_is_read_exactly() {
    for (batch, expected) in every_type() {
        assert_eq!(read_both(&[batch], &Options::default()), format!("v={expected}"));
    }
}

#[test]
fn dictionaries_grow_and_are_replaced() {
    assert_eq!(
        read_both(&growing(3), &Options::default()),
        "n=integer word=text / 0 'w0' / 1 'w0' / 2 'w1' / 3 'w0' / 4 'w2' / 5 'w1'"
    );
    let word = |word| column(DictionaryArray::<Int8Type>::from_iter([word]));
    assert_eq!(read(stream(&[word("a"), word("b")])), "v=text / 'a' / 'b'");
}

/// A copy of the dictionary for each delta would come to 200 GB.
#[test]
fn many_deltas_cost_no_more_than_their_size() {
    let mut words = StringDictionaryBuilder::<Int8Type>::new();
    let batches = ["x".repeat(10 << 20), "a".into(), "b".into()].map(|word| {
        words.append_value(word);
        column(words.finish_preserve_values()).slice(0, 0)
    });
    let [two, three] = [2, 3].map(|count| stream(&batches[..count]));
    let last_delta = &three[two.len() - 8..three.len() - 8];
    words.append_value("b");
    let all = stream(&[&batches[..], &[column(words.finish_preserve_values())]].concat());
    let bytes =
        [&two[..two.len() - 8], &last_delta.repeat(20_000), &all[three.len() - 8..]].concat();
    assert_eq!(read(bytes), "v=text / 'b'");
}

#[test]
fn text_that_is_not_utf_8_is_one_bad_row() {
    let mut bytes = stream(&[column(StringArray::from(vec!["tea", "cocoa"]))]);
    let place = bytes.windows(5).position(|it| it == b"cocoa").unwrap();
    bytes[place] = 0xff;
    assert_starts(read(bytes), "a: row 2: column \"v\": the text is not UTF-8");
}

#[test]
fn values_join_a_stream_by_the_rules_of_text() {
    let doubles = || column(Float64Array::from(vec![2.0, 0.25]));
    let nanos = |count| column(TimestampNanosecondArray::from(vec![count]));
    for (ty, batch, expected) in [
        ("integer", doubles(), "decimal(18,2) / 2.00 / 0.25"),
        ("text", doubles(), "text / '2' / '0.25'"),
        ("double", column(Int8Array::from(vec![3])), "double / 3"),
        ("decimal(3,2)", column(Int8Array::from(vec![10])), "decimal(18,2) / 10.00"),
        ("timestamp", nanos(1000), "timestamp / 1970-01-01T00:00:00.000001Z"),
        ("timestamp", nanos(1), "timestamp(9) / 1970-01-01T00:00:00.000000001Z"),
        (
            "timestamp",
            column(StringArray::from(vec!["2026-01-05"])),
            "timestamp / 2026-01-05T00:00:00Z",
        ),
    ] {
        let options = options(&format!("v={ty}"), "", None);
        assert_eq!(read_both(&[batch], &options), format!("v={expected}"));
    }
    let with_csv = read_all(&[&stream(&growing(1)), b"n\n0.5"], &Options::default());
    assert_eq!(with_csv, "n=decimal(18,1) word=text / 0.0 'w0' / 1.0 'w0' / 0.5 NULL");
}

#[test]
fn errors_name_the_row_and_the_column() {
    let fixed = |existing| Options { fixed: true, ..options(existing, "", None) };
    let (free, long) = (Options::default(), "x".repeat((1 << 20) + 1));
    let numbers = [1, u64::MAX].map(|n| column(UInt64Array::from(vec![0, n])));
    for (batches, options, error) in [
        (
            &numbers[..],
            &fixed("v=integer"),
            "a: row 4: column \"v\": \"18446744073709551615\" does not fit integer",
        ),
        (&numbers, &fixed("v=boolean"), "a: row 1: column \"v\": \"0\" is not true or false"),
        (&numbers, &fixed("w=integer"), "a: column \"v\" is not in the stream"),
        (
            &numbers[..1],
            &options("", "", Some("v")),
            "a: row 1: column \"v\": \"0\" does not show its unit",
        ),
        (
            &[column(Date32Array::from(vec![0, i32::MAX]))],
            &free,
            "a: row 2: column \"v\": the time is not in the years",
        ),
        (&[column(StringArray::from(vec![long]))], &free, "a: row 1: the row is longer than 1 MiB"),
        (
            &[column(Time32SecondArray::from(vec![1]))],
            &free,
            "a: column \"v\" has the Arrow type Time,",
        ),
    ] {
        assert_starts(read_both(batches, options), error);
    }
}

#[test]
fn compressed_batches_are_read_within_a_limit() {
    let compressed = |batches: &[RecordBatch], codec| {
        let options = with_deltas().try_with_compression(Some(codec)).unwrap();
        let schema = batches[0].schema();
        let mut writer = FileWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.into_inner().unwrap()
    };
    for codec in [CompressionType::LZ4_FRAME, CompressionType::ZSTD] {
        for batches in [growing(3), vec![column(Int64Array::from(vec![7; 500]))]] {
            assert_eq!(read(compressed(&batches, codec)), read(file(&batches)));
        }
        let bomb = compressed(&[column(BinaryArray::from(vec![&vec![0; 64 << 20][..]]))], codec);
        assert_starts(read(bomb), "a: the Arrow data stands for more than");
    }
}

#[test]
fn a_few_bytes_cannot_stand_for_any_number() {
    let value = Arc::new(StringArray::from(vec!["x".repeat(100_000)]));
    let repeated = DictionaryArray::new(Int8Array::from(vec![0; 100_000]), value);
    for batch in [column(NullArray::new(1 << 60)), column(repeated)] {
        assert_starts(
            read_both(&[batch], &Options::default()),
            "a: the Arrow data stands for more",
        );
    }
    let dense = stream(&[column(BooleanArray::from(vec![true; 1_500_000]))]);
    let input = Input::from_bytes("a", dense);
    assert_eq!(Survey::new(vec![input], &Options::default(), &|_| {}).unwrap().rows(), 1_500_000);
}

#[test]
fn data_that_is_cut_short_or_goes_on_after_its_end_is_refused() {
    let (stream, file) = (stream(&growing(2)), file(&growing(2)));
    assert_eq!(read(&stream[..stream.len() - 8]), read(&stream));
    for short in [&stream[..stream.len() - 9], &file[..file.len() - 1]] {
        assert_starts(read(short), "a: the Arrow data is damaged: it is cut short");
    }
    assert_starts(read(stream.repeat(2)), "a: the Arrow data is damaged: more follows the end");
}

#[test]
fn damaged_data_gives_an_error_or_rows_in_proportion() {
    let mut rng = fastrand::Rng::with_seed(5);
    let tables = every_type().into_iter().map(|(batch, _)| vec![batch]).chain([growing(3)]);
    let samples: Vec<_> = tables.flat_map(|batches| [stream(&batches), file(&batches)]).collect();
    let (mut read, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut bytes = rng.choice(&samples).unwrap().clone();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(8..bytes.len() - 8);
            let extreme =
                rng.choice([-1, i64::MAX, i64::MIN, i32::MAX.into(), i32::MIN.into(), 1 << 40]);
            match rng.u8(..4) {
                0 => bytes[at & !3..][..8].copy_from_slice(&extreme.unwrap().to_le_bytes()),
                1 => bytes[at] ^= 1 << rng.u8(..8),
                2 => bytes[at] = rng.u8(..32),
                _ => bytes[at] = rng.u8(..),
            }
        }
        match Survey::new(vec![Input::from_bytes("a", bytes)], &Options::default(), &|_| {}) {
            Ok(survey) => {
                assert!(survey.rows() < 1 << 21);
                read += usize::from(rows(&survey).is_ok());
            }
            Err(error) => refused += usize::from(error.is_bad_input()),
        }
    }
    assert!(read > 5000 && refused > 5000 && read + refused == 20_000, "{read} {refused}");
}
