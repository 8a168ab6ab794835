//! Tests of whole inputs, from bytes to batches.

mod addresses;
mod amounts;
mod appending;
mod arrow;
mod bad_rows;
mod early;
mod fixed;
mod following;
mod logs;
mod naming;
mod packed;
mod parquet;
mod pieces;
mod properties;
mod sheets;
mod spellings;
mod syntax;
mod tables;
mod types;

use std::sync::atomic::{AtomicU64, Ordering};

use sworn_types::{Field, Value};

use crate::{Error, Input, Options, Problem, Reading, Survey};

/// From a record a chunk to all in one.
const CHUNK_SIZES: [usize; 4] = [0, 7, 40, 1 << 21];

/// Inputs called `a`, `b` and so on.
fn unpack(inputs: &[&[u8]], reading: &Reading) -> Result<Vec<Input>, Error> {
    let spool =
        |(name, bytes): (char, &&[u8])| Input::spool(&name.to_string(), *bytes)?.unpack(reading);
    ('a'..).zip(inputs).map(spool).collect::<Result<Vec<_>, _>>().map(|inputs| inputs.concat())
}

fn survey(inputs: &[&[u8]], options: &Options, chunk_bytes: usize) -> Result<Survey, Error> {
    let inputs = unpack(inputs, &options.reading)?;
    let (done, size) = (AtomicU64::new(0), inputs.iter().map(Input::bytes).sum::<u64>());
    let progress = |bytes| _ = done.fetch_add(bytes, Ordering::Relaxed);
    let survey = Survey::in_chunks(inputs.clone(), options, &progress, None, None, chunk_bytes);
    if chunk_bytes == CHUNK_SIZES[1] && size < 1 << 16 {
        early::check(inputs, options, chunk_bytes, &survey);
    }
    let survey = survey?;
    assert_eq!(done.load(Ordering::Relaxed), size);
    survey.read(&progress, |_| Ok::<_, Error>(())).unwrap();
    assert_eq!(done.load(Ordering::Relaxed), 2 * size);
    Ok(survey)
}

fn rows(survey: &Survey) -> Result<Vec<Vec<Value>>, Error> {
    let mut rows = Vec::new();
    survey.read(&|_| {}, |batch| {
        let types = batch.columns().iter().map(|column| column.ty());
        assert!(types.eq(survey.fields().iter().map(|field| field.ty)));
        rows.extend((0..batch.rows()).map(|row| batch.row(row)));
        Ok::<_, Error>(())
    })?;
    assert_eq!(rows.len() as u64, survey.rows());
    Ok(rows)
}

fn show(survey: &Survey) -> String {
    let show_value = |value: &Value| match value {
        Value::Text(text) => format!("'{text}'"),
        _ => value.to_string(),
    };
    let fields = survey.fields().iter().map(|Field { name, ty }| format!("{name}={ty}"));
    let mut lines = vec![fields.collect::<Vec<_>>()];
    lines.extend(rows(survey).unwrap().iter().map(|row| row.iter().map(show_value).collect()));
    lines.iter().map(|line| line.join(" ")).collect::<Vec<_>>().join(" / ")
}

/// The remarks and then the warnings about an input.
#[track_caller]
fn said(input: impl AsRef<[u8]>, options: &Options) -> String {
    let account = survey(&[input.as_ref()], options, 40).unwrap().accounts()[0].clone();
    [account.remarks, account.warnings].concat().join(" / ")
}

/// Options from flags as `ingest` takes them, written as `name=value & name=value`.
fn flags(list: &str) -> Options {
    let (mut options, mut reading) = (Options::default(), Reading::default());
    for (name, value) in list.split(" & ").filter_map(|flag| flag.split_once('=')) {
        match name {
            "time" => options.time = Some(value.into()),
            "type" => options.declared = fields(value),
            "stream" => options.existing = fields(value),
            "clock" => reading.clock = Some(value.into()),
            "time-format" => reading.time_format = Some(value.parse().unwrap()),
            "timezone" => reading.zone = Some(value.parse().unwrap()),
            "decimal" => reading.decimal = Some(value.parse().unwrap()),
            "delimiter" => reading.delimiter = Some(value.parse().unwrap()),
            "encoding" => reading.encoding = Some(value.parse().unwrap()),
            "header" => reading.header = Some(value.parse().unwrap()),
            "footer" => reading.footer = Some(value.parse().unwrap()),
            "null" => reading.nulls.push(value.into()),
            "keep" => reading.keep.push(value.into()),
            "drop" => reading.drop.push(value.into()),
            "sheet" => reading.sheets.push(value.into()),
            "merged" => reading.merged.push(value.parse().unwrap()),
            _ => panic!("{name}"),
        }
    }
    Options { reading, ..options }
}

#[track_caller]
fn read_with(input: impl AsRef<[u8]>, list: &str) -> String {
    read_all(&[input.as_ref()], &flags(list))
}

/// The fields and then each row, or else the error, which no chunk size may change.
#[track_caller]
fn read_all(inputs: &[&[u8]], options: &Options) -> String {
    let outcomes = CHUNK_SIZES.map(|size| match survey(inputs, options, size) {
        Ok(survey) => show(&survey),
        Err(error) => {
            assert!(error.is_bad_input(), "{error}");
            error.to_string()
        }
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:#?}");
    outcomes[0].clone()
}

#[track_caller]
fn read(input: impl AsRef<[u8]>) -> String {
    read_all(&[input.as_ref()], &Options::default())
}

#[track_caller]
fn assert_has(outcome: String, part: &str) {
    assert!(outcome.contains(part), "{outcome:?} does not contain {part:?}");
}

#[track_caller]
fn assert_starts(outcome: String, start: &str) {
    assert!(outcome.starts_with(start), "{outcome:?} does not start with {start:?}");
}

/// Fields written as `name=type name=type`.
fn fields(list: &str) -> Vec<Field> {
    let pairs = list.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, ty)| Field::new(name, ty.parse().unwrap())).collect()
}

fn options(existing: &str, declared: &str, time: Option<&str>) -> Options {
    let (existing, declared) = (fields(existing), fields(declared));
    Options { existing, declared, time: time.map(Into::into), ..Options::default() }
}
