//! `sworn compare`: what a stream kept of the files that it came from.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use clap::Args;
use sworn_files::{Format, Input, Options, Survey};
use sworn_policy::Subject;
use sworn_types::{Field, Type, Value};
use sworn_verify::Partitions;

use crate::failure::Failure;
use crate::ingest::{self, Flags, Given};
use crate::report;
use crate::target::{ReadFlags, Reader};

/// The stream is read in pages of this many row numbers.
const PAGE_ROWS: usize = 1 << 16;

#[derive(Args)]
pub(crate) struct Compare {
    /// The files that were ingested
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The stream that they went into
    #[arg(long, value_name = "NAME")]
    stream: String,
    #[command(flatten)]
    target: ReadFlags,
    /// table, csv or jsonl
    #[arg(long, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    reading: Given,
}

/// A stream's rows that no row of a file has matched yet: by which of their cells have values, the
/// fullest first, how many there are with each hash of those.
type Unmatched = Vec<(Vec<bool>, HashMap<u64, u64>)>;

impl Compare {
    pub(crate) fn run(self) -> Result<(), Failure> {
        sworn_engine::check_name(&self.stream)?;
        // Only the owner and producers are told how a stream's files are read.
        let remembered =
            self.target.for_writing().and_then(|it| ingest::remembered(it, &self.stream));
        let reading = Flags::new(&self.reading, &remembered.unwrap_or_default(), &[])?.reading();
        let reader = self.target.resolve()?;
        let described = reader.query(&format!("DESCRIBE {}", self.stream))?;
        let stream = &Partitions::of(&described.verified().heads)[0];
        let inputs = self.files.iter().map(|path| Input::open(path)?.unpack(&reading));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?.concat();
        let options = sworn_server::survey_options(stream.first(), &Default::default());
        let survey = Survey::new(inputs, &Options { fixed: false, reading, ..options }, &|_| {})?;
        let mut unmatched = read_stream(&reader, stream, survey.fields())?;

        let (mut whole, mut partly, mut lost) = (0, 0, vec![0; survey.fields().len()]);
        survey.read(&|_| {}, |rows| {
            for row in (0..rows.rows()).map(|row| cells(&rows.row(row))) {
                let take = |(filled, counts): &mut (Vec<bool>, HashMap<u64, u64>)| {
                    let count = counts.get_mut(&hash(&row, filled)).filter(|count| **count > 0)?;
                    *count -= 1;
                    Some(Vec::from_iter(
                        (0..row.len()).filter(|&place| row[place].is_some() && !filled[place]),
                    ))
                };
                let Some(missing) = unmatched.iter_mut().find_map(take) else { continue };
                *if missing.is_empty() { &mut whole } else { &mut partly } += 1;
                missing.into_iter().for_each(|place| lost[place] += 1);
            }
            Ok::<_, Failure>(())
        })?;

        let others = unmatched.iter().flat_map(|(_, counts)| counts.values()).sum();
        let counts = [
            ("in the files", survey.rows()),
            ("kept whole", whole),
            ("kept in part", partly),
            ("not kept", survey.rows() - whole - partly),
            ("only in the stream", others),
        ];
        let columns = survey.fields().iter().zip(lost).filter(|(_, count)| *count > 0);
        let columns = columns.map(|(field, count)| (format!("kept without {}", field.name), count));
        let rows = counts.map(|(what, count)| (what.to_owned(), count)).into_iter().chain(columns);
        let rows = Vec::from_iter(
            rows.map(|(what, count)| vec![Value::Text(what), Value::Integer(count as i64)]),
        );
        let fields = [Field::new("what", Type::Text), Field::new("rows", Type::Integer)];
        report::output(|out| sworn_files::write_rows(out, self.format, &fields, &rows)).map(drop)
    }
}

/// The stream's rows, verified, in the columns of the files.
fn read_stream(
    reader: &Reader,
    stream: &Partitions<'_>,
    fields: &[Field],
) -> Result<Unmatched, Failure> {
    let state = stream.first();
    let held = stream.states().map(|state| state.partition().seqs(state.rows.clone()));
    let held = held.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
    let column = |field: &Field| match state.schema.find(&field.name) {
        Some(_) => format!("\"{}\"", field.name.replace('"', "\"\"")),
        None => "NULL".into(),
    };
    let columns = Vec::from_iter(fields.iter().map(column)).join(", ");
    let mut unmatched = HashMap::<_, HashMap<_, _>>::new();
    for first in held.step_by(PAGE_ROWS) {
        let page = reader.query(&format!(
            "SELECT {columns} FROM {} WHERE _seq >= {first} AND _seq < {}",
            state.name,
            first + PAGE_ROWS as u64
        ))?;
        for row in page.verified().table.rows.iter().map(|row| cells(row)) {
            let filled = Vec::from_iter(row.iter().map(Option::is_some));
            let hash = hash(&row, &filled);
            *unmatched.entry(filled).or_default().entry(hash).or_default() += 1;
        }
    }
    let mut unmatched = Vec::from_iter(unmatched);
    unmatched.sort_by_cached_key(|(filled, _)| {
        (filled.iter().filter(|is_filled| !**is_filled).count(), filled.clone())
    });
    Ok(unmatched)
}

/// Values spelled so that a wider type changes none.
fn cells(row: &[Value]) -> Vec<Option<Subject>> {
    row.iter().map(Subject::of).collect()
}

fn hash(row: &[Option<Subject>], filled: &[bool]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let cells = row.iter().zip(filled).filter(|(_, is_filled)| **is_filled);
    cells.for_each(|(cell, _)| cell.hash(&mut hasher));
    hasher.finish()
}
