//! A verified answer as the page takes it: rows, the verdict, and the proof itself.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use sworn_client::{Answer, Error, verdict};
use sworn_files::{Format, RowWriter, printable};
use sworn_types::{Field, Type, Value};

use super::access::Access;
use super::footprint;
use crate::reply::{Problem, legible};
use crate::streams;

/// A browser is sent an answer's first rows, up to either of these.
const MAX_ROWS: usize = 5000;
const MAX_TEXT_BYTES: usize = 8 << 20;
/// A proof comes with its answer, so that what is saved is the proof of what was shown.
const MAX_PROOF_BYTES: usize = 16 << 20;
const MAX_CSV_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub(super) struct Query {
    sql: String,
    #[serde(default)]
    at_publisher: bool,
}

impl Query {
    fn ask(&self, access: &Access) -> Result<Answer, Problem> {
        let Self { sql, at_publisher } = self;
        let explain = |error| streams::explain(access, sql, *at_publisher, error);
        access.query(sql, *at_publisher).map_err(explain)
    }
}

pub(super) fn query(access: &Access, query: Query) -> Result<Json, Problem> {
    Ok(present(&query.ask(access)?, access))
}

/// All of an answer's rows, as `sworn query --format csv` prints them: no text is a formula.
pub(super) fn csv(access: &Access, query: Query) -> Result<Json, Problem> {
    let (answer, mut text) = (query.ask(access)?, Vec::new());
    let (table, mut writer) = (&answer.verified().table, RowWriter::new(Format::Csv));
    // The first writes the header, even of no rows.
    for rows in [&[][..]].into_iter().chain(table.rows.chunks(MAX_ROWS)) {
        writer.write(&mut text, &table.fields, rows).map_err(Error::failed)?;
        if text.len() > MAX_CSV_BYTES {
            return Err(Problem::from(Error::invalid(format!(
                "the file takes over {}; save it with `sworn query --output FILE.csv`",
                verdict::bytes(MAX_CSV_BYTES)
            ))));
        }
    }
    Ok(json!({ "text": String::from_utf8_lossy(&text) }))
}

pub(super) fn present(answer: &Answer, access: &Access) -> Json {
    present_rows(answer, &answer.verified().table.rows, access)
}

/// Some of an answer's rows. Every value is text, since a browser's numbers are not exact.
pub(super) fn present_rows(answer: &Answer, rows: &[Vec<Value>], access: &Access) -> Json {
    let (verified, mut bytes) = (answer.verified(), 0);
    let cell =
        |value: &Value| (!value.is_null()).then(|| printable(&value.to_string()).into_owned());
    let shown = rows.iter().take(MAX_ROWS).map(|row| Vec::from_iter(row.iter().map(cell)));
    let shown = shown.take_while(|row| {
        let has_room = bytes < MAX_TEXT_BYTES;
        bytes += row.iter().flatten().map(String::len).sum::<usize>();
        has_room
    });
    let states = verified.heads.iter().map(|signed| &signed.claim.state);
    json!({
        "columns": Vec::from_iter(verified.table.fields.iter().map(column)),
        "rows": Vec::from_iter(shown),
        "total": rows.len(),
        "sizes": sizes(answer),
        "verdict": judge(answer, access),
        "footprints": Vec::from_iter(states.zip(&verified.touches).map(footprint::of)),
    })
}

/// The sum of the sizes of each stream's logs, which grows with every change to it.
fn sizes(answer: &Answer) -> BTreeMap<&str, u64> {
    let claims = answer.verified().heads.iter().map(|signed| &signed.claim);
    // A join can name a stream twice.
    let logs = BTreeMap::from_iter(claims.map(|claim| (&claim.state.name, claim)));
    logs.into_values().fold(BTreeMap::new(), |mut sizes, claim| {
        *sizes.entry(claim.state.stream()).or_default() += claim.checkpoint.size;
        sizes
    })
}

fn column(Field { name, ty }: &Field) -> Json {
    let kind = match ty {
        Type::Timestamp(_) => "time",
        _ if ty.is_number() => "number",
        _ => "text",
    };
    json!({ "name": printable(name), "type": ty.to_string(), "kind": kind })
}

/// An empty list of streams has nothing signed in it, and so gets no verdict.
fn judge(answer: &Answer, access: &Access) -> Option<Json> {
    let as_of = answer.verified().heads.iter().map(|signed| signed.claim.as_of).min()?;
    let lines = |lines: &[String]| Json::from_iter(lines.iter().map(|line| printable(line)));
    let proof = answer.proof();
    let floors = answer.verified().heads.iter().filter_map(|it| it.claim.state.expired.floor);
    Some(json!({
        "question": legible(answer.question()),
        "checked_by": if access.reader().is_some() { "reader" } else { "publisher" },
        "signer": access.key().label(),
        "key": access.key().to_string(),
        "as_of": as_of.to_string(),
        "size": verdict::bytes(proof.len()),
        "is_incomplete": answer.is_incomplete(),
        "is_partial": answer.is_partial(),
        "expired_before": floors.max().map(|floor| floor.to_string()),
        "is_as_counted": answer.verified().heads.iter().all(|it| it.claim.state.is_as_counted()),
        "is_estimate": answer.quality().is_estimate(),
        "particulars": lines(&verdict::particulars(answer)),
        "warnings": lines(answer.warnings()),
        "proof": (proof.len() <= MAX_PROOF_BYTES).then(|| BASE64_STANDARD.encode(proof)),
    }))
}
