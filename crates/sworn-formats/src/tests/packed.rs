//! Compressed files, spreadsheets and Parquet.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::{DataType, Field as ArrowField};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook whose second sheet has `rows`, after one that is hidden. Style 1 is for a date,
/// and 2 for a time of day.
fn xlsx(rows: &str) -> Vec<u8> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, kind, target| {
        format!(r#"<Relationship Id="{id}" Type="{TYPES}/{kind}" Target="{target}"/>"#)
    };
    let links = |list: String| format!("<Relationships>{list}</Relationships>");
    let sheets = [("Old", "hidden", "a"), ("May", "visible", "b"), ("June", "visible", "a")];
    let sheets = sheets
        .map(|(name, state, id)| format!(r#"<sheet name="{name}" state="{state}" r:id="{id}"/>"#));
    zip(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &links(link("w", "officeDocument", "xl/workbook.xml"))),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns:r="{TYPES}"><sheets>{}</sheets></workbook>"#,
                sheets.concat()
            ),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &links(
                link("a", "worksheet", "worksheets/a.xml")
                    + &link("b", "worksheet", "worksheets/b.xml"),
            ),
        ),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="21"/></cellXfs></styleSheet>"#,
        ),
        ("xl/sharedStrings.xml", r#"<sst><si><t>Sales</t></si><si><t>a,"b"</t></si></sst>"#),
        ("xl/worksheets/a.xml", "<worksheet><sheetData/></worksheet>"),
        ("xl/worksheets/b.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

fn sales_sheet() -> Vec<u8> {
    let text =
        |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let names =
        [("B3", "day"), ("C3", "at"), ("D3", "n"), ("E3", "s")].map(|(at, name)| text(at, name));
    xlsx(&format!(
        r#"<row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="3">{}</row>
        <row r="4"><c r="B4" s="1"><v>46027</v></c><c r="C4" s="2"><v>0.4375</v></c>
            <c r="D4"><v>1.234</v></c><c r="E4" t="s"><v>1</v></c></row>
        <row r="6"><c r="B6" s="1"><v>46028</v></c><c r="D6"><f>1+1</f></c>{}</row>"#,
        names.concat(),
        text("E6", "007")
    ))
}

fn parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn nested_batch() -> RecordBatch {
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

#[test]
fn compression_is_found_by_content() {
    let (first, second) = (b"n;s\n1,5;caf\xe9\n", b"2;x\n");
    let expected = read([&first[..], second].concat());
    for pack in [gzip, zstd] {
        let packed = [pack(first), pack(second)].concat();
        assert_eq!(read(&packed), expected);
        assert_has(read(&packed[..packed.len() - 3]), "data is damaged");
        assert_starts(read(pack(&packed)), "a: this is compressed twice");
        assert_eq!(read(pack(&sales_sheet())), read(sales_sheet()));
    }
}

#[test]
fn a_survey_alone_unpacks_nothing() {
    let input = Input::from_bytes("a", gzip(b"n\n1"));
    let error = Survey::new(vec![input], &Options::default(), &|_| {}).unwrap_err();
    assert_starts(error.to_string(), "a: this is gzip data; only `sworn ingest`");
}

#[test]
fn what_unpacks_past_the_limit_is_refused() {
    let spaces = " ".repeat(16 << 20);
    let nulls = arrow::batch(vec![("n", Arc::new(Int64Array::new_null(1 << 20)))]);
    for bomb in [
        gzip(spaces.as_bytes()),
        zstd(spaces.as_bytes()),
        xlsx(&spaces),
        parquet(&nulls, Compression::SNAPPY),
    ] {
        assert_starts(read(bomb), "a: it unpacks to more than");
    }
    assert_starts(read(xlsx(r#"<row><c r="XFD1"><v>1</v></c></row>"#)), "a: there are more than");
}

#[test]
fn the_first_visible_sheet_is_a_table() {
    assert_eq!(
        read_with(sales_sheet(), "time=day & clock=at"),
        "day=timestamp n=decimal(18,3) s=text \
         / 2026-01-05T10:30:00Z 1.234 'a,\"b\"' / 2026-01-06T00:00:00Z NULL '007'"
    );
    assert_has(read_with(sales_sheet(), "decimal=comma"), " 1.234 ");
    assert_starts(read_with(sales_sheet(), "type=s=integer"), "a:4: column \"s\"");
    for part in [
        "the table starts on line 3",
        "only the first of its 2 sheets",
        "formulas with no saved result",
    ] {
        assert_has(said(sales_sheet(), &Options::default()), part);
    }
    assert_starts(read(zip(&[("a.csv", "n\n1")])), "a: this is a zip archive, and no xlsx");
}

#[test]
fn parquet_is_flattened_as_json_is() {
    let codecs = [Compression::SNAPPY, Compression::LZ4_RAW, Compression::GZIP(Default::default())];
    for codec in codecs.into_iter().chain([Compression::ZSTD(Default::default())]) {
        assert_eq!(
            read_with(parquet(&nested_batch(), codec), "timezone=+01"),
            "ts=timestamp local=timestamp at=text user.id=integer tags=text \
             / 2023-11-14T22:13:20Z 1969-12-31T23:00:00Z NULL 7 '[1,null]' \
             / 2023-11-14T22:13:20.001Z NULL '10:30:00' NULL NULL"
        );
    }
}

#[test]
fn a_schema_deep_enough_to_fill_the_stack_is_refused() {
    // A version, and a list of 2^17 groups, each required, called `a` and with one child.
    let footer =
        [&b"\x15\x02\x19\xfc\x80\x80\x08"[..], &b"\x35\0\x18\x01a\x15\x02\0".repeat(1 << 17)]
            .concat();
    let file = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_has(read(file), "nested more than 32 deep");
}

#[test]
fn a_damaged_file_is_bad_input_and_never_a_panic() {
    let mut rng = Rng::with_seed(9);
    for sound in [parquet(&nested_batch(), Compression::UNCOMPRESSED), sales_sheet()] {
        let mut refused = 0;
        for _ in 0..600 {
            let mut bytes = sound.clone();
            (0..rng.u8(1..4)).for_each(|_| bytes[rng.usize(5..sound.len())] = rng.u8(..));
            if let Err(error) = survey(&[&bytes], &Options::default(), 1 << 21) {
                assert!(error.is_bad_input(), "{error}");
                refused += 1;
            }
        }
        assert!(refused > 100);
    }
}
