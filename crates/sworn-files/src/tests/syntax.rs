//! Dialects, records, limits, and the files that they come from.

use std::io::Write;
use std::path::Path;
use std::{env, fs};

use super::*;
use crate::limits::{MAX_FIELDS, MAX_RECORD_BYTES};

#[test]
fn quotes_hold_line_ends_and_a_stray_one_is_data() {
    assert_eq!(
        read("item,n\n12\" PIZZA,1\n\"two\r\n\"\"lines\"\",\n\",2\n9\",3\n"),
        "item=text n=integer / '12\" PIZZA' 1 / 'two\r\n\"lines\",\n' 2 / '9\"' 3"
    );
}

#[test]
fn a_header_alone_has_columns_and_no_rows() {
    assert_eq!(read("a,b"), "a=text b=text");
    assert_eq!(read("[id],2019\r\n"), "[id]=text 2019=text");
}

#[test]
fn the_first_bad_record_is_named_by_its_physical_line() {
    for (input, start) in [
        (&b"a,b\r\n\"1\r\n\n\",2\r\n\r\n3\r\n4,5,6"[..], "a:6: the row has 1 field and the header"),
        (b"a,b\r1,2\r3,4,5\r\xff", "a:3: the row has 3 fields and the header has 2"),
        (b"a,b\n1,2\n3,\"x\n4,y\n", "a:3: a quote is not closed"),
        (b"a,b\n1,\"12\" PIZZA\"\n", "a:2: text follows a closing quote"),
        (b"\xc3\xa9,b\n1,\"x\ncaf\xe9\"\n3\n", "a:2: the text is not UTF-8"),
        (b"{\"a\":1}\n\n{\"a\":2,}\n", "a:3: invalid JSON: trailing comma; each row"),
        (b"{}\n{\"a\":1}{\"a\":2}", "a:2: invalid JSON: trailing characters"),
        (b"[{\"a\":1},\n 2]", "a:2: this is not an object"),
        (b"[{\"a\":1},\n{\"a\":2}", "a: the JSON array is not closed"),
        (b"{\"a\":\"\\ud800\"}", "a:1: invalid JSON"),
        (b"{\"a\":1\n{}", "a:1: the object is not closed"),
        (b"{\"a\":1}\n[1]", "a:2: this is not an object"),
        (b"{\"a\":1}\n{\"a\":null,\"a\":2}", "a:2: \"a\" appears twice"),
        (b"{\"a\":{\"x\":1},\"a\":{\"y\":2}}", "a:1: \"a\" appears twice"),
        (b"{\"a.x\":1,\"a\":{\"x\":2}}", "a:1: \"a.x\" appears twice"),
        (b"{\"\":1}", "a:1: the name \"\" must have from 1 to 256 bytes"),
    ] {
        assert_starts(read(input), start);
    }
    assert_starts(read(format!("a\n{}\0\0", "x\n".repeat(40))), "a:42: the row holds a zero byte");
}

#[test]
fn content_that_cannot_be_read_is_named() {
    for (input, start) in [
        (&b""[..], "a: the input is empty"),
        (b"\xef\xbb\xbf \r\n", "a: the input is empty"),
        (b"{}\n{}", "a: no object has a key"),
        (b"\xff\xfe\0\0a\0\0\0", "a: this is UTF-32 text"),
        (b"\xfd7zXZ\0", "a: this is xz data"),
        (b"\x7fELF\x02\x01", "a: this is binary data"),
        (b"# export\n{\"a\":1}", "a: this is JSON below a comment"),
    ] {
        assert_starts(read(input), start);
    }
    assert_eq!(read("PAR1,PK\n1,2"), "PAR1=integer PK=integer / 1 2");
}

#[test]
fn json_lines_are_flattened() {
    let lines = [
        r#" {"id": 1, "user": null, "tags": [1, "a"], "ok": true}"#,
        r#"{"user": {"n\u0061me": "A\n", "geo": {"lat": 0.10}}, "ID": 9007199254740993}"#,
        r#"{"user": {}, "ok": null, "none": null}"#,
    ];
    assert_eq!(
        read(lines.join("\r\n")),
        "id=integer tags=text ok=boolean user.name=text user.geo.lat=decimal(18,2) none=text \
         / 1 '[1, \"a\"]' true NULL NULL NULL \
         / 9007199254740993 NULL NULL 'A\n' 0.10 NULL \
         / NULL NULL NULL NULL NULL NULL"
    );
}

#[test]
fn json_arrays_and_printed_objects_give_the_rows_of_json_lines() {
    let objects = [r#"{"n": 1, "u": {"s": "}\",["}}"#, "{\n  \"t\": [{}]\n}"];
    let expected = "n=integer u.s=text t=text / 1 '}\",[' NULL / NULL NULL '[{}]'";
    for (open, between, close) in
        [("[", ",", "]"), ("\u{feff} [\r\n", ",\r\n", "\n]\n"), ("", " ", "")]
    {
        assert_eq!(read(format!("{open}{}{close}", objects.join(between))), expected);
    }
    assert_has(said(r#"{"data": [ {"n": 1}]}"#, &Options::default()), "as `jq .data` does");
    let long = format!("{{\"data\": [{}{{}}]}}", "{\"n\": 1},".repeat(200_000));
    assert_starts(read(long), "a: this is one JSON object around an array");
}

#[test]
fn text_is_decoded_by_its_mark_or_its_label() {
    let text = format!("n,s\n{}2,Café – 5 €\n", "1,x\n".repeat(3));
    let expected = read(&text);
    let units =
        |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    let (marked, unmarked) = (format!("\u{feff}{text}"), units(&text, u16::to_le_bytes));
    assert_eq!(read(units(&marked, u16::to_le_bytes)), expected);
    assert_eq!(read_with(units(&marked, u16::to_be_bytes), "encoding=latin1"), expected);
    assert_eq!(read_with(&marked, "encoding=latin1"), expected);
    assert_has(read(&unmarked), "name its encoding with --encoding");
    assert_eq!(read_with(&unmarked, "encoding=utf-16le"), expected);
    let western = encoding_rs::WINDOWS_1252.encode(&text).0;
    assert_starts(read(&western), "a:5: the text is not UTF-8");
    assert_eq!(read_with(&western, "encoding=windows-1252"), expected);
    assert_starts(read(b"\xff\xfea\0\n\0\0\xd8"), "a:2: the text is not UTF-16LE");

    let russian = encoding_rs::WINDOWS_1251.encode("city\nМосква").0;
    assert_eq!(read(&russian), "a:2: the text is not UTF-8; name its encoding with --encoding");
    assert_eq!(read_with(&russian, "encoding=windows-1251"), "city=text / 'Москва'");
}

#[test]
fn what_shows_only_late_in_a_long_file_still_decides() {
    let last_row = |last: &[u8]| {
        let input = [b"n,v\n", "1,7\n".repeat(300_000).as_bytes(), b"2,", last].concat();
        let survey = survey(&[&input], &Options::default(), 1 << 18).unwrap();
        let rows = rows(&survey).unwrap();
        format!("{} {} {}", survey.fields()[1].ty, rows[0][1], rows[300_000][1])
    };
    assert_eq!(last_row(b"0.25"), "decimal(18,2) 7.00 0.25");
    assert_eq!(last_row(b"\"1,234,567\""), "integer 7 1234567");
    assert_eq!(last_row("café".as_bytes()), "text 7 café");
}

#[test]
fn limits_are_exact() {
    let long = |quote: &str, length: usize| {
        format!("a\nx\n{quote}{}{quote}\ny\n", "z".repeat(length - 2 * quote.len()))
    };
    for quote in ["", "\""] {
        assert!(read(long(quote, MAX_RECORD_BYTES)).ends_with("z' / 'y'"));
        assert_starts(read(long(quote, MAX_RECORD_BYTES + 1)), "a:3: the row is longer than 1 MiB");
    }
    let padded = format!("a\n{}x\n", " ".repeat(2 * MAX_RECORD_BYTES));
    assert_starts(read(padded), "a:2: the row is longer than 1 MiB");

    let header = |columns| (0..columns).map(|n| format!("c{n}")).collect::<Vec<_>>().join(",");
    assert!(read(header(MAX_FIELDS)).ends_with("c1020=text"));
    assert_starts(read(header(MAX_FIELDS + 1)), "a:1: there are more than 1021 columns");
    let keys: String = (0..2000).map(|n| format!("{{\"c{n}\":1}}\n")).collect();
    assert_starts(read(keys), "a:1022: there are more than 1021 columns");

    for (open, close) in [("{\"a\":", "}"), ("[", "]")] {
        let nested = |n: usize| format!("{{\"a\":{}\"[\"{}}}", open.repeat(n), close.repeat(n));
        assert!(read(nested(31)).contains("=text / "));
        assert_starts(read(nested(32)), "a:1: the row is nested more than 32 deep");
        assert_starts(read(nested(100_000)), "a:1: the row is nested more than 32 deep");
    }
}

#[test]
fn sparse_rows_make_short_batches() {
    let lines: String = (0..3000).map(|n| format!("{{\"c{}\":{n}}}\n", n % 1000)).collect();
    let survey = survey(&[lines.as_bytes()], &Options::default(), 1 << 21).unwrap();
    let mut batches = Vec::new();
    let sink = |batch: sworn_types::Batch| {
        batches.push((batch.rows(), batch.columns()[48].word(0)));
        Ok::<_, Error>(())
    };
    survey.read(&|_| {}, sink).unwrap();
    assert_eq!(batches, [(1024, None), (1024, None), (952, Some(2048))]);
}

#[test]
fn a_file_may_grow_between_the_passes_but_not_shrink() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(b"n\n1\n2").unwrap();
    let input = Input::open(file.path()).unwrap();
    let survey = Survey::new(vec![input], &Options::default(), &|_| {}).unwrap();
    file.write_all(b"3\nx\n").unwrap();
    assert_eq!(rows(&survey).unwrap(), [[Value::Integer(1)], [Value::Integer(2)]]);

    file.as_file().set_len(3).unwrap();
    let error = rows(&survey).unwrap_err();
    assert!(matches!(error, Error::Changed { .. }) && !error.is_bad_input());
}

#[test]
fn a_missing_file_or_a_directory_is_bad_input() {
    let directory = tempfile::tempdir().unwrap();
    let error = Input::open(directory.path()).unwrap_err();
    assert!(
        matches!(error, Error::BadFile { problem: Problem::Directory, .. }) && error.is_bad_input()
    );
    let error = Input::open(&directory.path().join("absent")).unwrap_err();
    assert!(
        matches!(error, Error::BadFile { problem: Problem::NotFound, .. }) && error.is_bad_input()
    );
}

#[test]
fn the_csv_spectrum_cases_agree() {
    let Some(vectors) = env::var_os("SWORN_VECTORS") else {
        // The test harness would hide what `eprintln!` says.
        let why = b"skipped: SWORN_VECTORS does not name the folder with csv-spectrum\n";
        return std::io::Write::write_all(&mut std::io::stderr(), why).unwrap();
    };
    let root = Path::new(&vectors).join("csv-spectrum");
    let cases: Vec<_> = fs::read_dir(root.join("csvs")).unwrap().map(Result::unwrap).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let json = fs::read(root.join("json").join(case.file_name()).with_extension("json"));
        let expected: Vec<serde_json::Map<_, _>> = serde_json::from_slice(&json.unwrap()).unwrap();
        let declared = expected[0].keys().map(|name| Field::new(name, sworn_types::Type::Text));
        let options = Options { declared: declared.collect(), ..Options::default() };
        let survey = survey(&[&fs::read(case.path()).unwrap()], &options, 0).unwrap();
        let object = |row: Vec<Value>| {
            let names = survey.fields().iter().map(|field| field.name.clone());
            names.zip(row.iter().map(|value| value.to_string().into())).collect()
        };
        let found: Vec<serde_json::Map<_, _>> =
            rows(&survey).unwrap().into_iter().map(object).collect();
        assert_eq!(found, expected, "{:?}", case.file_name());
    }
}
