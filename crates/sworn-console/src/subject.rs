//! Gathering what is held on one subject, for the command line and the console.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use sworn_client::{Answer, Error};
use sworn_files::Format;
use sworn_policy::AUDIT;
use sworn_query::script::quoted;
use sworn_types::{Field, RowSet, Value};

/// Rows are fetched for this many runs of numbers at a time, which one query has room for.
const RUNS_PER_QUERY: usize = 500;

/// A person whom a request is about.
#[derive(Deserialize)]
pub struct Whom {
    /// Their value in the subject column.
    pub subject: String,
    /// The only stream to look in.
    pub stream: Option<String>,
    /// Whether a near spelling is someone else.
    #[serde(default)]
    pub exact: bool,
}

impl Whom {
    /// The statement that does `verb` to them: `SHOW` or `ERASE`.
    pub fn statement(&self, verb: &str) -> Result<String, Error> {
        self.stream.as_deref().map_or(Ok(()), sworn_engine::check_name).map_err(Error::invalid)?;
        let stream =
            self.stream.as_ref().map(|name| format!(" ON STREAM {name}")).unwrap_or_default();
        let exactly = if self.exact { " EXACTLY" } else { "" };
        Ok(format!("{verb} SUBJECT {}{stream}{exactly}", quoted(&self.subject)))
    }
}

/// What `SHOW SUBJECT` says of one stream. Which rows are the subject's is the publisher's word;
/// those rows, and the reads, come through verified queries.
pub struct SubjectReport(pub(crate) Json);

impl SubjectReport {
    /// Reads one line of what `SHOW SUBJECT` shows.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let report = Self(serde_json::from_str(text).map_err(Error::failed)?);
        sworn_engine::check_name(report.stream()).map_err(Error::invalid)?;
        Ok(report)
    }

    fn stream(&self) -> &str {
        self.0["stream"].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &Json> {
        self.0[name].as_array().into_iter().flatten()
    }

    /// The queries that between them give the subject's rows.
    pub(crate) fn row_queries(&self) -> Vec<String> {
        let query = |runs: &[Range<u64>]| {
            let wanted =
                runs.iter().map(|run| format!("_seq BETWEEN {} AND {}", run.start, run.end - 1));
            let wanted = Vec::from_iter(wanted).join(" OR ");
            format!("SELECT _seq, * FROM {} WHERE {wanted}", self.stream())
        };
        numbers(&self.0).ranges().chunks(RUNS_PER_QUERY).map(query).collect()
    }

    /// Each stream or view that has or had the subject's rows, with their numbers there.
    fn places(&self) -> Vec<(&str, RowSet)> {
        let mut places = vec![(self.stream(), numbers(&self.0))];
        for view in self.list("views") {
            let all = || RowSet::from_iter(std::iter::once(0..u64::MAX));
            let rows = if view["statistics"] == true { all() } else { numbers(view) };
            places.push((view["view"].as_str().unwrap_or_default(), rows));
        }
        for place in self.list("formerly") {
            places.push((place["stream"].as_str().unwrap_or_default(), numbers(place)));
        }
        places
    }

    /// The audit trail's reads of those places, and those of its rows that may have reached the subject's.
    pub(crate) fn reads(&self, ask: &Ask<'_>) -> Result<(Answer, Vec<Vec<Value>>), Error> {
        let places = self.places();
        let names = Vec::from_iter(places.iter().map(|(name, _)| quoted(name))).join(", ");
        let reads = ask(&format!(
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
        let rows = reads.verified().table.rows.iter().filter(reaches).cloned().collect();
        Ok((reads, rows))
    }

    /// Hands `write` each line of the export.
    pub fn export(
        &self,
        ask: &Ask<'_>,
        write: &mut dyn FnMut(String) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut write = |kind: &str, object: &str| {
            write(format!("{{\"stream\":\"{}\",\"{kind}\":{object}}}", self.stream()))
        };
        // Before the rows, so that it does not list this export's own reading of them.
        let (trail, reads) = self.reads(ask)?;
        for sql in self.row_queries() {
            let answer = ask(&sql)?;
            let table = &answer.verified().table;
            objects(&table.fields, &table.rows)?.lines().try_for_each(|row| write("row", row))?;
        }
        for (kind, list) in [("consent", "consents"), ("view", "views")] {
            self.list(list).try_for_each(|item| write(kind, &item.to_string()))?;
        }
        if !self.0["erased"].is_null() {
            let erasure = json!({ "at": self.0["erased"], "receipts": self.0["receipts"] });
            write("erasure", &erasure.to_string())?;
        }
        let reads = objects(&trail.verified().table.fields, &reads)?;
        reads.lines().try_for_each(|read| write("read", read))
    }
}

/// A way to a verified answer.
pub(crate) type Ask<'a> = dyn Fn(&str) -> Result<Answer, Error> + 'a;

fn numbers(holder: &Json) -> RowSet {
    let runs = holder["rows"].as_array().into_iter().flatten();
    runs.filter_map(|run| Some(run[0].as_u64()?..run[1].as_u64()?.checked_add(1)?)).collect()
}

/// One JSON object a line.
fn objects(fields: &[Field], rows: &[Vec<Value>]) -> Result<String, Error> {
    let mut lines = Vec::new();
    sworn_files::write_rows(&mut lines, Format::Jsonl, fields, rows).map_err(Error::failed)?;
    Ok(String::from_utf8_lossy(&lines).into_owned())
}
