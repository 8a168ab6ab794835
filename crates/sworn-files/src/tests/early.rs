//! Rows that are handed out during the first pass.

use std::ops::ControlFlow;

use fastrand::Rng;
use sworn_types::{Batch, Column};

use super::*;
use crate::{Early, Format, write_rows};

/// Checks that an eager survey comes to the `expected` outcome, and that its rows are the second
/// pass's unless it withdraws them. Says whether they stood.
pub(super) fn check(
    inputs: Vec<Input>,
    options: &Options,
    chunk_bytes: usize,
    expected: &Result<Survey, Error>,
) -> bool {
    let (mut given, mut stand) = (Vec::new(), true);
    let mut take = |early: Early<'_>| {
        assert!(stand);
        match early {
            Early::Rows { input, fields, rows } => given.push((input, fields.to_vec(), rows)),
            Early::Paused => {}
            Early::Withdrawn => stand = false,
        }
        ControlFlow::Continue(())
    };
    let survey = Survey::in_chunks(inputs, options, &|_| {}, None, Some(&mut take), chunk_bytes);
    let outcome = |survey: &Result<Survey, Error>| match survey {
        Ok(it) => format!(
            "{:?}",
            (it.fields(), it.missing(), it.left_out(), it.accounts(), it.precedent(), it.rows())
        ),
        Err(error) => error.to_string(),
    };
    assert_eq!(outcome(&survey), outcome(expected));
    let (Ok(survey), Ok(expected)) = (&survey, expected) else { return false };
    // They are compared as text, since NaN equals nothing.
    let (fields, expected_rows) = (survey.fields(), format!("{:?}", rows(expected).unwrap()));
    if !stand {
        assert_eq!(format!("{:?}", rows(survey).unwrap()), expected_rows);
        return false;
    }
    assert_eq!(given.last().unwrap().1, fields);
    let (mut all, mut counts) = (Vec::new(), vec![0; survey.accounts().len()]);
    for (input, own, batch) in given {
        assert!(own.iter().zip(fields).all(|(own, field)| own.name == field.name));
        let column = |(place, field): (usize, &Field)| match batch.columns().get(place) {
            Some(column) => column.clone().convert(field.ty).unwrap(),
            None => Column::all_null(field.ty, batch.rows()),
        };
        let batch = Batch::new(fields.iter().enumerate().map(column).collect());
        all.extend((0..batch.rows()).map(|row| batch.row(row)));
        counts[input] += batch.rows() as u64;
    }
    assert_eq!(format!("{all:?}"), expected_rows);
    assert!((0..counts.len()).all(|input| counts[input] == expected.rows_of(input)));
    true
}

fn is_read_once(inputs: &[&[u8]], options: &Options, chunk_bytes: usize) -> bool {
    let inputs = unpack(inputs, &options.reading).unwrap();
    let expected = Survey::in_chunks(inputs.clone(), options, &|_| {}, None, None, chunk_bytes);
    check(inputs, options, chunk_bytes, &expected)
}

/// CSV whose column `name` has the `first` value for longer than a brief study, and then `last`.
fn turning(name: &str, first: &str, last: &str) -> Vec<u8> {
    let row = |n| format!("{n},a row of some length,{}\n", if n < 500 { first } else { last });
    format!("n,note,{name}\n{}", String::from_iter((0..600).map(row))).into()
}

#[test]
fn a_clean_file_is_read_once_though_its_types_show_late() {
    for (name, first, last) in [
        ("v", "1.5", "-0.125"),
        ("v", "7", "7.25"),
        ("v", "7", "123456789012345678901"),
        ("v", "2026-01-05", "2026-01-05T10:30:00.123456789Z"),
        ("v", "", "2.5"),
        ("v", "", "tea"),
        ("v", "", "1.2.3"),
        ("v", "", "2026-01-05"),
        ("v", "NA", "3"),
        ("v", "NA", "N/A"),
        ("v", "tea", "12"),
        ("v", "01/02/2026", "13/02/2026"),
        ("v", "01/02/2026", "01/13/2026"),
        ("ts", "1767607200000", "1767607200001"),
        ("ip", "192.0.2.1", "192.0.2.2"),
        ("ip", "", "192.0.2.2"),
    ] {
        let input = turning(name, first, last);
        assert!(is_read_once(&[&input], &flags("header=1"), 500), "{first}, then {last}");
    }
    let lines = ["{\"a\":1}\n".repeat(2000), "{\"b\":\"x\",\"a\":2.5}\n".repeat(9)].concat();
    assert!(is_read_once(&[lines.as_bytes()], &Options::default(), 500));
    assert!(is_read_once(&[b"a,b\n1,x\n", b"b,a,c\ny,2.5,true\n"], &Options::default(), 500));
}

#[test]
fn rows_are_withdrawn_if_a_late_value_changes_what_they_hold() {
    for (first, last) in
        [("7", "seven"), ("7", "007"), ("NA", "tea"), ("NaN", "inf"), ("1", "1e300")]
    {
        let input = turning("v", first, last);
        assert!(!is_read_once(&[&input], &flags("header=1"), 500), "{first}, then {last}");
    }
    let addresses = [&b"n,v\n1,tea\n"[..], &b"2,192.0.2.1\n".repeat(99)].concat();
    assert!(!is_read_once(&[&addresses], &flags("header=1"), 0));
}

#[test]
fn a_chunk_that_is_mostly_nulls_is_handed_out_in_small_batches() {
    let keys = Vec::from_iter((0..1000).map(|key| format!("\"k{key}\":1")));
    let text = format!("{{{}}}\n{}", keys.join(","), "{\"k0\":2}\n".repeat(5000));
    let (mut sizes, options) = (Vec::new(), Options::default());
    let mut take = |early: Early<'_>| {
        let Early::Rows { rows, .. } = early else { panic!("they were withdrawn") };
        sizes.push(rows.rows());
        ControlFlow::Continue(())
    };
    let input = Input::from_bytes("a", text.into());
    Survey::eagerly(vec![input], &options, &|_| {}, None, Some(&mut take)).unwrap();
    assert_eq!(sizes, [1024, 1024, 1024, 1024, 905]);
}

/// Kinds of value, in which `#` stands for any digit but zero.
const KINDS: [&str; 16] = [
    "|",
    "NA|N/A|-|NaN|none",
    "#|##|-#|0|",
    "#.#|0.##|-#.#0|0.00",
    "#.#####|###########.##|NA",
    "####################|0.###################",
    "#e#|inf|NaN|#.#e-300",
    "00#|+49########",
    "true|false|TRUE|",
    "2026-0#-1#|2026-01-0# 10:3#:00|2026-01-0#T10:30:00.#+01:00",
    "2026-01-05T10:30:00.#########Z|1500-01-0#",
    "0#/0#/2026|0#/0#/2026|0#/0#/2026|2#/0#/2026",
    "tea|cake #|a longer piece of text #|#.# kg|é",
    "192.0.2.#|2001:db8::#|from 192.0.2.# today|1.2.#.0",
    "$#.##|#.###,##|#%",
    "176760720#|176760720#000",
];

/// The values of a column, which may turn to another kind for one row or for the rest.
fn random_column(rng: &mut Rng, rows: usize) -> Vec<String> {
    let [first, other] = [(); 2].map(|()| rng.choice(KINDS).unwrap());
    let turn = rng.usize(..3 * rows);
    let odd = turn..if rng.bool() { turn + 1 } else { rows };
    let value = |row| {
        let forms = Vec::from_iter(if odd.contains(&row) { other } else { first }.split('|'));
        let form = rng.choice(forms).unwrap();
        form.chars().map(|c| if c == '#' { rng.char('1'..='9') } else { c }).collect()
    };
    (0..rows).map(value).collect()
}

fn random_input(rng: &mut Rng, names: &[&str]) -> Vec<u8> {
    let count = rng.usize(1..400);
    let columns = Vec::from_iter(names.iter().map(|_| random_column(rng, count)));
    let (format, mut text) = (rng.u8(..3), String::new());
    if format > 0 {
        text = format!("n,note,{}\n", names.join(","));
    }
    for row in 0..count {
        let values = names.iter().zip(&columns).map(|(name, column)| (name, &column[row]));
        let value = |(name, text): (_, &String)| match format {
            0 if text.is_empty() => String::new(),
            0 if text.parse::<serde_json::Value>().is_ok() => format!(",\"{name}\":{text}"),
            0 => format!(",\"{name}\":\"{text}\""),
            _ if text.contains(',') => format!(",\"{text}\""),
            _ => format!(",{text}"),
        };
        let values = String::from_iter(values.map(value));
        text += &match format {
            _ if rng.usize(..20 * count) == 0 => "{\"bad\n".into(),
            0 => format!("{{\"n\":{row},\"note\":\"a row of some length\"{values}}}\n"),
            _ => format!("{row},a row of some length{values}\n"),
        };
    }
    let inputs = vec![Input::from_bytes("a", text.clone().into())];
    let typed = (format == 2).then(|| Survey::new(inputs, &flags("header=1"), &|_| {}).ok());
    typed.flatten().map_or(text.into(), |survey| {
        let (mut bytes, format) =
            (Vec::new(), rng.choice([Format::Parquet, Format::Arrow]).unwrap());
        write_rows(&mut bytes, format, survey.fields(), &rows(&survey).unwrap()).unwrap();
        bytes
    })
}

#[test]
fn one_pass_gives_what_two_do_whatever_comes_late() {
    let (mut rng, mut once) = (Rng::with_seed(18), 0);
    let options = [
        "",
        "",
        "",
        "stream=n=integer v=decimal(9,2)",
        "stream=n=integer v=text",
        "null=0 & drop=note",
    ];
    let options = options.map(|list| flags(&format!("header=1 & {list}")));
    for _ in 0..400 {
        let names = ["v", rng.choice(["w", "w", "time", "ip", "host"]).unwrap()];
        let names = &names[..rng.usize(1..=2)];
        let count = rng.choice([1, 1, 1, 2]).unwrap();
        let inputs = Vec::from_iter((0..count).map(|_| random_input(&mut rng, names)));
        let inputs = Vec::from_iter(inputs.iter().map(Vec::as_slice));
        let size = rng.choice([300, 2000, 9000]).unwrap();
        once += usize::from(is_read_once(&inputs, rng.choice(&options).unwrap(), size));
    }
    assert!((80..350).contains(&once), "{once}");
}
