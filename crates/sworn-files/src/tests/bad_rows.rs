//! Bad rows that are set aside.

use arrow_array::StringArray;
use fastrand::Rng;

use super::*;
use crate::BadRow;

/// What was read, and each bad row as `line:text`.
#[track_caller]
fn sift(input: &[u8], list: &str) -> (String, Vec<String>) {
    let outcomes = CHUNK_SIZES.map(|size| {
        let (mut bad, options) = (Vec::new(), flags(list));
        let mut set_aside = |BadRow { line, text, .. }: BadRow<'_>| {
            bad.push(format!("{line}:{}", text.escape_ascii()));
            Ok(())
        };
        let survey = Survey::in_chunks(
            unpack(&[input], &Reading::default()).unwrap(),
            &options,
            &|_| {},
            Some(&mut set_aside),
            None,
            size,
        );
        (survey.map_or_else(|error| error.to_string(), |survey| show(&survey)), bad)
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:#?}");
    outcomes[0].clone()
}

#[test]
fn a_bad_row_leaves_no_trace_on_the_columns() {
    let (read, bad) =
        sift(b"{\"n\":1}\n{\"new\":2.5,\"n\":\"x\"}\nnot JSON\n{\"n\":3}", "type=n=integer");
    assert_eq!(read, "n=integer / 1 / 3");
    assert_eq!(bad, [r#"2:{\"new\":2.5,\"n\":\"x\"}"#, "3:not JSON"]);
    let (read, bad) = sift(b"[{\"n\":1},{\"n\":\n\"x\"},7,{\"n\":3}]", "type=n=integer");
    assert_eq!((read.as_str(), bad.len()), ("n=integer / 1 / 3", 2));
}

#[test]
fn every_line_is_either_read_or_set_aside() {
    let mut rng = Rng::with_seed(8);
    let wrong = ["x;y", "1", "1;2;3", "1;\"open", "1;\"a\"b", "x;\"two\nlines\"", "1;\0"];
    let start = format!("n;s\n0,5;{}\n", "z".repeat(64));
    for _ in 0..150 {
        let (mut text, mut good, mut bad) = (start.clone(), start.clone(), Vec::new());
        for _ in 0..rng.u8(..40) {
            let row = match rng.u8(..4) {
                0 => rng.choice(wrong).unwrap(),
                _ => rng.choice(["1.234;a", "2,5;\"b\nc\"", "3;\"d\"", ""]).unwrap(),
            };
            match wrong.contains(&row) {
                true => bad.push(format!(
                    "{}:{}",
                    text.lines().count() + 1,
                    row.as_bytes().escape_ascii()
                )),
                false => good += &format!("{row}\n"),
            }
            text += &format!("{row}\n");
        }
        let list = "stream=n=decimal(18,1) s=text & header=1 & delimiter=;";
        assert_eq!(sift(text.as_bytes(), list), (read_with(good, list), bad), "{text}");
    }
}

#[test]
fn rows_of_arrow_data_are_set_aside_by_number() {
    let values = (0..200).map(|n| Some(if n % 70 == 0 { "x".into() } else { n.to_string() }));
    let batch = arrow::batch(vec![("n", std::sync::Arc::new(values.collect::<StringArray>()))]);
    let (read, bad) = sift(&arrow::stream(&[batch]), "type=n=integer");
    assert_eq!(bad, ["1:", "71:", "141:"]);
    assert!(
        read.starts_with("n=integer / 1 / 2") && read.contains("69 / 71") && read.ends_with("199")
    );
}

#[test]
fn a_limit_is_not_skipped() {
    let input = format!("n\n1\n{}\n2", "7".repeat(2 << 20));
    assert_starts(sift(input.as_bytes(), "").0, "a:3: the row is longer than 1 MiB");
}
