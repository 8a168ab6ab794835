//! Parquet, as writers make it and as they should not.

use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::{Compression, Encoding};
use ::parquet::data_type::{Int96, Int96Type};
use ::parquet::file::metadata::KeyValue;
use ::parquet::file::properties::{WriterProperties, WriterVersion};
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::{Date32Type, Int8Type, Int32Type};
use arrow_array::*;
use arrow_schema::{DataType, Field as ArrowField};

use super::*;

pub(super) fn written(batch: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub(super) fn nested_batch() -> RecordBatch {
    let id: ArrayRef = Arc::new(Int32Array::from(vec![7, 8]));
    let members = vec![ArrowField::new("id", DataType::Int32, false)];
    let user = StructArray::new(members.into(), vec![id], Some(vec![true, false].into()));
    let tags = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
    arrow::batch(vec![
        ("ts", Arc::new(Int64Array::from(vec![1_700_000_000_000, 1_700_000_000_001]))),
        ("local", Arc::new(TimestampMillisecondArray::from(vec![Some(0), None]))),
        ("at", Arc::new(Time64MicrosecondArray::from(vec![None, Some(37_800_000_000)]))),
        ("user", Arc::new(user)),
        ("tags", Arc::new(tags)),
    ])
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// A Thrift struct with these integers, of 64 bits if `are_long`, and then the `other` fields.
fn fields(integers: &[(u8, u64)], are_long: bool, other: &[u8]) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), 0);
    for &(number, value) in integers {
        bytes.push((number - std::mem::replace(&mut last, number)) << 4 | (5 + u8::from(are_long)));
        bytes.extend(varint(2 * value));
    }
    [&bytes, other, &[0]].concat()
}

/// A page that states its `size` and its count of `values`, whatever its `body` holds.
fn page(is_dictionary: bool, encoding: u64, values: u64, size: usize, body: &[u8]) -> Vec<u8> {
    let (kind, number) = if is_dictionary { (2, 7) } else { (0, 5) };
    let inner =
        [vec![12, 2 * number], fields(&[(1, values), (2, encoding), (3, 3), (4, 3)], false, &[])];
    let sizes = [(1, kind), (2, size as u64), (3, body.len() as u64)];
    [&fields(&sizes, false, &inner.concat()), body].concat()
}

fn plain(encoding: u64, values: u64, body: &[u8]) -> Vec<u8> {
    page(false, encoding, values, body.len(), body)
}

/// A file with one column, `n`, and one row group.
#[derive(Clone)]
struct Crafted {
    /// The column's physical type, its width and its repetition.
    column: [u64; 3],
    codec: u64,
    pages: Vec<u8>,
    /// As the footer and the row group count them.
    rows: [u64; 2],
}

impl Crafted {
    /// The integers 7 and 8.
    fn sound() -> Self {
        Self {
            column: [1, 0, 0],
            codec: 0,
            pages: plain(0, 2, &[7, 0, 0, 0, 8, 0, 0, 0]),
            rows: [2, 2],
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let Self { column: [ty, width, repetition], codec, ref pages, rows } = *self;
        let root = fields(&[(5, 1)], false, b"\x08\x08\x01r");
        let leaf = fields(&[(1, ty), (2, width), (3, repetition)], false, b"\x08\x08\x01n");
        // The offset of the dictionary page is given, and is 0.
        let place =
            fields(&[(7, pages.len() as u64), (9, 4), (11, 0)], true, &[5, 8, 2 * codec as u8]);
        let group =
            fields(&[(3, rows[1])], true, &[b"\x09\x02\x1c\x3c", &place[..], &[0]].concat());
        let lists = [b"\x09\x04\x2c", &root[..], &leaf, b"\x09\x08\x1c", &group].concat();
        with_footer(pages, &fields(&[(1, 1), (3, rows[0])], true, &lists))
    }
}

fn with_footer(pages: &[u8], footer: &[u8]) -> Vec<u8> {
    [b"PAR1", pages, footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// A file whose one column has these Julian days and nanoseconds, a row each.
fn int96(column: &str, times: &[(u32, u64)]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {column} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut writer = group.next_column().unwrap().unwrap();
    let time =
        |&(day, nanos): &(u32, u64)| Int96::from(vec![nanos as u32, (nanos >> 32) as u32, day]);
    let (values, [ones, zeros]) =
        (Vec::from_iter(times.iter().map(time)), [1, 0].map(|it| vec![it; times.len()]));
    writer.typed::<Int96Type>().write_batch(&values, Some(&ones), Some(&zeros)).unwrap();
    writer.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn parquet_is_flattened_as_json_is() {
    let codecs = [Compression::SNAPPY, Compression::LZ4, Compression::LZ4_RAW];
    let leveled = [Compression::GZIP(Default::default()), Compression::ZSTD(Default::default())];
    for codec in codecs.into_iter().chain(leveled) {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let properties =
                WriterProperties::builder().set_compression(codec).set_writer_version(version);
            assert_eq!(
                read_with(written(&nested_batch(), properties.build()), "timezone=+01"),
                "ts=timestamp local=timestamp at=text user.id=integer tags=text \
                 / 2023-11-14T22:13:20Z 1969-12-31T23:00:00Z NULL 7 '[1,null]' \
                 / 2023-11-14T22:13:20.001Z NULL '10:30:00' NULL NULL"
            );
        }
    }
    let days = ListArray::from_iter_primitive::<Date32Type, _, _>([Some([Some(1)])]);
    let small = ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(-1)])]);
    let batch = arrow::batch(vec![("days", Arc::new(days)), ("small", Arc::new(small))]);
    assert_has(read(written(&batch, Default::default())), r#"'["1970-01-02"]' '[-1]'"#);
}

#[test]
fn lists_of_strings_are_read_across_pages_and_row_groups_in_each_encoding() {
    let lists = Vec::from_iter(
        (0..300).map(|row| Vec::from_iter((0..row % 23).map(|it| format!("tea {}", it * row)))),
    );
    let mut builder = ListBuilder::new(StringBuilder::new());
    lists.iter().for_each(|list| builder.append_value(list.iter().map(Some)));
    let batch = arrow::batch(vec![("s", Arc::new(builder.finish()))]);
    let rows = lists.iter().map(|list| format!(" / '{}'", serde_json::to_string(list).unwrap()));
    let expected = format!("s=text{}", rows.collect::<String>());
    for encoding in [Encoding::PLAIN, Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY]
    {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let properties =
                (WriterProperties::builder().set_writer_version(version).set_encoding(encoding))
                    .set_dictionary_page_size_limit(200)
                    .set_write_batch_size(20)
                    .set_data_page_row_count_limit(40)
                    .set_max_row_group_row_count(Some(170));
            assert_eq!(read(written(&batch, properties.build())), expected);
        }
    }
}

#[test]
fn columns_keep_their_rows_across_batches_groups_and_dictionaries() {
    let word =
        |row: i64| (row % 7 > 0).then(|| format!("w{}", row % if row < 60_000 { 9 } else { 5000 }));
    let cents = |row: i64| (row % 5 > 0).then_some(i128::from(row) * 25 - 1000);
    let rows = || 0..90_000;
    let batch = arrow::batch(vec![
        ("n", Arc::new(Int64Array::from_iter_values(rows()))),
        ("word", Arc::new(StringArray::from_iter(rows().map(word)))),
        (
            "price",
            Arc::new(
                Decimal128Array::from_iter(rows().map(cents))
                    .with_precision_and_scale(9, 2)
                    .unwrap(),
            ),
        ),
    ]);
    // The second group's words outgrow its dictionary.
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(50_000))
        .set_dictionary_page_size_limit(1000);
    let survey = survey(&[&written(&batch, properties.build())], &Options::default(), 100_000);
    let price = |cents| Value::Decimal(sworn_types::Decimal::new(cents, 2));
    let expected = rows().map(|row| {
        vec![
            Value::Integer(row),
            word(row).map_or(Value::Null, Value::Text),
            cents(row).map_or(Value::Null, price),
        ]
    });
    assert!(expected.eq(super::rows(&survey.unwrap()).unwrap()));
}

#[test]
fn what_dictionaries_stand_for_counts_towards_the_limit_of_an_archive() {
    let long = StringArray::from(vec!["x".repeat(1000); 1000]);
    let file = written(&arrow::batch(vec![("s", Arc::new(long))]), Default::default());
    assert_starts(read(packed::zip(&[("b", &file)])), "s=text / 'xxx");
    assert_starts(read(packed::zip(&[("b", &file), ("c", &file)])), "a/c: it unpacks to more than");
}

#[test]
fn a_survey_alone_reads_no_parquet() {
    let input = Input::from_bytes("a", Crafted::sound().bytes());
    let error = Survey::new(vec![input], &Options::default(), &|_| {}).unwrap_err();
    assert_starts(error.to_string(), "a: this is a Parquet file; only `sworn ingest`");
}

#[test]
fn brotli_is_read() {
    // Sixteen times the integer 7.
    let packed = [0x1b, 0x3f, 0, 0, 0xa4, 0, 0x0e, 0xe2, 0x8c, 0, 0x2c, 0];
    let file = Crafted {
        codec: 4,
        pages: page(false, 0, 16, 64, &packed),
        rows: [16, 16],
        ..Crafted::sound()
    };
    assert_eq!(read(file.bytes()), format!("n=integer{}", " / 7".repeat(16)));
    assert_has(read(Crafted { codec: 3, ..file }.bytes()), "LZO");
}

#[test]
fn int96_times_keep_their_values() {
    let (first, last, fine) = ((1_721_426, 0), (5_373_484, 86_399_999_999_000), (2_440_588, 1));
    assert_eq!(
        read(int96("optional int96 t;", &[first, last])),
        "t=timestamp / 0001-01-01T00:00:00Z / 9999-12-31T23:59:59.999999Z"
    );
    assert_eq!(
        read(int96("required group g { optional int96 t; }", &[(2_440_587, 0), fine])),
        "g.t=timestamp(9) / 1969-12-31T00:00:00Z / 1970-01-01T00:00:00.000000001Z"
    );
    assert_eq!(
        read(int96("repeated int96 t;", &[last, fine])),
        r#"t=text / '["9999-12-31T23:59:59.999999"]' / '["1970-01-01T00:00:00.000000001"]'"#
    );
    assert_starts(
        read(int96("optional int96 t;", &[last, fine])),
        "a: column \"t\" has INT96 times",
    );
    assert_has(
        read(int96("optional int96 t;", &[(u32::MAX / 2, 0)])),
        "not in the years 0 to 9999",
    );
}

#[test]
fn a_day_that_may_be_of_the_julian_calendar_is_refused() {
    let by_spark = |version: &str, day| {
        let note = KeyValue::new("org.apache.spark.version".into(), version.to_owned());
        let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![note]));
        let batch = arrow::batch(vec![("d", Arc::new(Date32Array::from(vec![day])))]);
        read(written(&batch, properties.build()))
    };
    assert_eq!(by_spark("2.4.8", -141_427), "d=timestamp / 1582-10-15T00:00:00Z");
    assert_eq!(by_spark("3.5.0", -719_162), "d=timestamp / 0001-01-01T00:00:00Z");
    assert_has(by_spark("2.4.8", -719_164), "in the Julian calendar");
}

#[test]
fn no_row_is_lost_to_a_wrong_count() {
    let counting = |rows| read(Crafted { rows, ..Crafted::sound() }.bytes());
    for rows in [[2, 2], [0, 2], [1, 2]] {
        assert_eq!(counting(rows), "n=integer / 7 / 8");
    }
    for rows in [[3, 2], [0, 0], [1, 1], [3, 3]] {
        assert_starts(counting(rows), "a: the Parquet data is damaged");
    }
    let pages = [plain(0, 1, &[7, 0, 0, 0]), plain(0, 0, &[]), plain(0, 1, &[8, 0, 0, 0])].concat();
    assert_eq!(read(Crafted { pages, ..Crafted::sound() }.bytes()), "n=integer / 7 / 8");
    assert_eq!(
        read(Crafted { pages: Vec::new(), rows: [0, 0], ..Crafted::sound() }.bytes()),
        "n=integer"
    );
    assert_has(read(&Crafted::sound().bytes()[..40]), "cut short");
}

#[test]
fn a_schema_that_would_fill_the_stack_is_refused() {
    // A version, and a list of 2^17 groups, each required, called `a` and with one child.
    let deep =
        [&b"\x15\x02\x19\xfc\x80\x80\x08"[..], &b"\x35\0\x18\x01a\x15\x02\0".repeat(1 << 17)];
    assert_has(read(with_footer(&[], &deep.concat())), "nested more than 32 deep");
    // A repetition that claims to be a string, structs in structs, and a list with no end.
    for footer in
        [&b"\x15\x02\x19\x1c\x38\x01a\0\0"[..], &[0x1c; 1 << 17], b"\x49\xfc\xff\xff\xff\xff\x07"]
    {
        assert_has(read([b"PAR1\x15", &with_footer(&[], footer)[4..]].concat()), "is malformed");
    }
}

#[test]
fn pages_that_would_fill_memory_are_refused() {
    const HUGE: u64 = i32::MAX as u64;
    let with = |column, rows, pages: &[Vec<u8>]| Crafted {
        column,
        codec: 0,
        pages: pages.concat(),
        rows: [rows; 2],
    };
    let levels = |runs: &[(u64, u8)]| {
        let runs = Vec::from_iter(
            runs.iter().flat_map(|&(count, level)| [varint(2 * count), vec![level]].concat()),
        );
        [&(runs.len() as u32).to_le_bytes(), &runs[..]].concat()
    };
    let long = [&(1u32 << 16).to_le_bytes()[..], &[b'a'; 1 << 16]].concat();
    let list =
        [levels(&[(1, 0), (9999, 1)]), levels(&[(10_000, 1)]), vec![0], varint(20_000)].concat();
    let lengths = [varint(128), varint(4), varint(HUGE), vec![0; 6]].concat();
    let bomb = packed::gzip(&vec![0; 8 << 20]);
    for (file, cause) in [
        (with([1, 0, 0], 1, &[page(false, 0, 1, HUGE as usize, &[0])]), "it unpacks to more than"),
        (
            with([0, 0, 1], HUGE, &[plain(0, HUGE, &levels(&[(HUGE, 0)]))]),
            "it unpacks to more than",
        ),
        (with([1, 0, 0], 0, &[page(true, 0, 200_000, 4, &[0; 4])]), "is malformed"),
        (with([7, HUGE, 1], 1, &[plain(0, 1, &levels(&[(1, 0)]))]), "longer than 1 MiB"),
        (
            with([6, 0, 2], 1, &[page(true, 0, 1, long.len(), &long), plain(8, 10_000, &list)]),
            "longer than 1 MiB",
        ),
        (with([6, 0, 0], 1, &[plain(6, 1, &lengths)]), "is malformed"),
        (with([6, 0, 0], 1, &[plain(7, 1, &lengths)]), "is malformed"),
        (
            Crafted { codec: 2, ..with([1, 0, 0], 1, &[page(false, 0, 1, 4, &bomb)]) },
            "cannot be decompressed",
        ),
    ] {
        assert_has(read(file.bytes()), cause);
    }
}
