//! `sworn subject`: all that is held on one person, and an end to it.

use std::io::Write;

use clap::{Args, Subcommand};
use serde_json::{Map, Value as Json};
use sworn_client::internal;
use sworn_formats::Format;
use sworn_policy::AUDIT;
use sworn_query::{Field, RowSet, Value};

use crate::failure::Failure;
use crate::target::{ReadFlags, Reader, WriteFlags};
use crate::{report, sql};

/// Rows are fetched for this many runs of numbers at a time, which one query has room for.
const RUNS_PER_QUERY: usize = 500;

#[derive(Subcommand)]
pub(crate) enum Subject {
    /// Print its rows, its consents, the views that hold it and who read those, as JSON Lines
    Export {
        #[command(flatten)]
        whom: Whom,
        #[command(flatten)]
        target: ReadFlags,
    },
    /// Erase its rows and its consents, and print a signed receipt
    Erase {
        #[command(flatten)]
        whom: Whom,
        #[command(flatten)]
        target: WriteFlags,
    },
}

#[derive(Args)]
pub(crate) struct Whom {
    /// Its value in the subject column
    #[arg(allow_negative_numbers = true)]
    subject: String,
    /// Only in this stream [default: every one that has a subject]
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
}

impl Subject {
    pub(crate) fn run(self) -> Result<(), Failure> {
        match self {
            Self::Erase { whom, target } => {
                sql::execute(&target.resolve()?, &whom.statement("ERASE")?, sql::print)
            }
            Self::Export { whom, target } => {
                let outcome = sql::execute(&target.for_writing()?, &whom.statement("SHOW")?, Ok)?;
                outcome.notices.iter().for_each(report::note);
                let reader = target.resolve()?;
                outcome.shown.iter().try_for_each(|dossier| {
                    export(&reader, &serde_json::from_str(dossier).map_err(Failure::failed)?)
                })
            }
        }
    }
}

impl Whom {
    fn statement(&self, verb: &str) -> Result<String, Failure> {
        self.stream.iter().try_for_each(|name| sworn_engine::check_name(name))?;
        let stream =
            self.stream.as_ref().map(|name| format!(" ON STREAM {name}")).unwrap_or_default();
        Ok(format!("{verb} SUBJECT {}{stream}", quoted(&self.subject)))
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Prints one stream's part. The publisher says which rows are the subject's; those rows, and the
/// reads, come through verified queries.
fn export(reader: &Reader, dossier: &Json) -> Result<(), Failure> {
    let stream = dossier["stream"].as_str().unwrap_or_default();
    sworn_engine::check_name(stream)?;
    let list = |name: &str| dossier[name].as_array().into_iter().flatten();
    let mut places = vec![(stream, numbers(dossier))];
    for view in list("views") {
        let rows = if view["statistics"] == true {
            RowSet::from_iter(std::iter::once(0..u64::MAX))
        } else {
            numbers(view)
        };
        places.push((view["view"].as_str().unwrap_or_default(), rows));
    }
    places.extend(
        list("formerly")
            .map(|place| (place["stream"].as_str().unwrap_or_default(), numbers(place))),
    );
    // Before the rows, so that it does not list this export's own reading of them.
    let names = Vec::from_iter(places.iter().map(|(name, _)| quoted(name))).join(", ");
    let reads = reader.query(&format!(
        "SELECT stream, first_row, last_row, ts, last_ts, who, action, purpose, statement, mirror, requests FROM {AUDIT} \
         WHERE stream IN ({names}) AND first_row IS NOT NULL"
    ))?;
    let reaches = |read: &&Vec<Value>| {
        let number = |value: &Value| {
            if let Value::Integer(number) = value { *number as u64 } else { u64::MAX - 1 }
        };
        places.iter().any(|(name, rows)| {
            read[0].to_string() == *name && rows.meets(number(&read[1]), number(&read[2])).0
        })
    };

    for runs in numbers(dossier).ranges().chunks(RUNS_PER_QUERY) {
        let wanted = Vec::from_iter(
            runs.iter().map(|run| format!("_seq BETWEEN {} AND {}", run.start, run.end - 1)),
        );
        let rows =
            reader.query(&format!("SELECT _seq, * FROM {stream} WHERE {}", wanted.join(" OR ")))?;
        let table = &internal::verified(&rows).table;
        print_rows("row", stream, &table.fields, &table.rows)?;
    }
    for (kind, items) in [("consent", list("consents")), ("view", list("views"))] {
        items.into_iter().try_for_each(|item| print(kind, stream, &item.to_string()))?;
    }
    if !dossier["erased"].is_null() {
        print(
            "erasure",
            stream,
            &Json::from(Map::from_iter([("at".to_owned(), dossier["erased"].clone())])).to_string(),
        )?;
    }
    let table = &internal::verified(&reads).table;
    print_rows(
        "read",
        stream,
        &table.fields,
        &Vec::from_iter(table.rows.iter().filter(reaches).cloned()),
    )
}

fn numbers(holder: &Json) -> RowSet {
    let runs = holder["rows"].as_array().into_iter().flatten();
    runs.filter_map(|run| Some(run[0].as_u64()?..run[1].as_u64()?.checked_add(1)?)).collect()
}

fn print_rows(
    kind: &str,
    stream: &str,
    fields: &[Field],
    rows: &[Vec<Value>],
) -> Result<(), Failure> {
    let mut lines = Vec::new();
    sworn_formats::write_rows(&mut lines, Format::Jsonl, fields, rows).map_err(Failure::failed)?;
    String::from_utf8_lossy(&lines).lines().try_for_each(|line| print(kind, stream, line))
}

fn print(kind: &str, stream: &str, object: &str) -> Result<(), Failure> {
    report::output(|out| writeln!(out, "{{\"stream\":\"{stream}\",\"{kind}\":{object}}}")).map(drop)
}
