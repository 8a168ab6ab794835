//! Seeded tests of what must hold for any input.

use fastrand::Rng;
use sworn_types::{Decimal, Timestamp, Type};

use super::*;
use crate::{Format, write_rows};

fn random_value(rng: &mut Rng, ty: Type) -> Value {
    match ty {
        _ if rng.u8(..5) == 0 => Value::Null,
        Type::Boolean => Value::Boolean(rng.bool()),
        Type::Integer => Value::Integer(rng.i64(..) >> rng.u8(..64)),
        Type::Decimal { precision, scale } => {
            let bound = 10i128.pow(rng.u8(..=precision).into());
            Value::Decimal(Decimal::new(rng.i128(1 - bound..bound), scale.into()))
        }
        Type::Double => Value::Double(f64::from_bits(rng.u64(..))),
        Type::Bytes => Value::Bytes((0..rng.u8(..4)).map(|_| rng.u8(..)).collect()),
        Type::Timestamp(unit) => {
            let count = rng.i64(-60_000_000_000_000_000..250_000_000_000_000_000);
            Value::Timestamp(Timestamp::clamped(i128::from(count) * i128::from(unit.nanos())))
        }
        Type::Text | Type::Interval => {
            let parts = ["\"", ",", ";", "\n", "\r", "\t", " ", "\\", "{", "é", "東", "1", "NULL"];
            let text: String = (0..rng.u8(..6)).map(|_| rng.choice(parts).unwrap()).collect();
            // CSV output marks text that starts as a formula may, so that is not read back.
            Value::Text(text.trim_start_matches(['\t', '\r']).to_owned())
        }
    }
}

#[test]
fn written_rows_read_back_the_same() {
    let mut rng = Rng::with_seed(3);
    let mut fields = fields(
        "b=boolean i=integer d=decimal(18,4) w=decimal(38,10) f=double s=text x=bytes \
         t=timestamp n=timestamp(9) z=text",
    );
    for _ in 0..40 {
        rng.shuffle(&mut fields);
        let declared = fields[..rng.usize(2..=fields.len())].to_vec();
        let mut written: Vec<Vec<_>> = (0..rng.u8(5..30))
            .map(|_| declared.iter().map(|field| random_value(&mut rng, field.ty)).collect())
            .collect();
        // A row of nulls alone is a blank line of CSV.
        written.retain(|row| !row.iter().all(Value::is_null));
        let options = Options { declared, ..flags("header=1") };
        for format in [Format::Csv, Format::Jsonl, Format::Arrow, Format::Parquet] {
            let mut bytes = Vec::new();
            write_rows(&mut bytes, format, &options.declared, &written).unwrap();
            for size in CHUNK_SIZES {
                let survey = survey(&[&bytes], &options, size).unwrap();
                assert_eq!(survey.fields(), options.declared);
                assert_eq!(rows(&survey).unwrap(), written, "{}", bytes.escape_ascii());
            }
        }
    }
}

#[test]
fn random_bytes_give_the_same_outcome_at_any_chunk_size_and_never_panic() {
    let mut rng = Rng::with_seed(4);
    let starts = ["", "v\n", "v,w\n", "v\tw\r", "{\"v\":1}\n", "{\"v\":", "[", "v  w\n", "v;w\n"];
    let parts = "\"~\"~,~,~\t~\n~\n~\r~ ~1~0~.~-~e99~x~é~NA~2026-01-05~{~}~[~]~:~\\~{\"v\":~}\n~/~;~12~Jan~T~pm~+~W~(~Total~−";
    let parts: Vec<_> = parts.split('~').collect();
    let options = [
        Options::default(),
        options("v=integer", "", None),
        flags("time=v"),
        flags("time=v & clock=w & timezone=Europe/Oslo"),
    ];
    for _ in 0..6000 {
        let mut bytes = rng.choice(starts).unwrap().as_bytes().to_vec();
        for _ in 0..rng.u8(..24) {
            match rng.u8(..40) {
                0 => bytes.push(rng.u8(..)),
                _ => bytes.extend(rng.choice(&parts).unwrap().as_bytes()),
            }
        }
        read_all(&[&bytes], rng.choice(&options).unwrap());
    }
}

/// The first record of a chunk takes no short cut, so the smallest chunks are the reference.
#[test]
fn an_odd_line_among_many_plain_ones_is_read_as_it_would_be_alone() {
    let odd_fields = ["n,v", " n , v ", ",", " , ", "", "1", "1,x,y", "1,\"\"", "1,NULL", "1,\0"];
    let odd_members = [r#""""#, "null", r#""null""#, r#""\n""#, "01", "-0.5", "1} x", "1}{", "{}"];
    let (mut rng, mut read) = (Rng::with_seed(9), 0);
    for round in 0..48 {
        let (end, spare) = (["\n", "\r\n", "\r"][round % 3], ["", ","][rng.usize(..2)]);
        let line = |n: usize| match (round % 2, n, rng.u8(..20)) {
            (0, 0, _) => format!("n,v{}{end}", rng.choice(["", spare]).unwrap()),
            (0, _, 0) => format!("{}{spare}{end}", rng.choice(odd_fields).unwrap()),
            (0, ..) => format!("{n},tea {}{spare}{end}", n % 3),
            (_, _, 0) => format!(" {{\"n\":{n},\"v\":{}}} {end}", rng.choice(odd_members).unwrap()),
            _ => format!("{{\"n\":{n},\"v\":\"tea {}\"}}{end}", n % 3),
        };
        let (text, options) = (String::from_iter((0..50).map(line)), flags("header=1"));
        read += usize::from(read_all(&[text.as_bytes()], &options).starts_with("n="));
        let (inputs, expected) = (&[text.as_bytes()], survey(&[text.as_bytes()], &options, 0));
        early::check(unpack(inputs, &options.reading).unwrap(), &options, 1 << 21, &expected);
    }
    assert!((10..44).contains(&read), "{read}");
}
