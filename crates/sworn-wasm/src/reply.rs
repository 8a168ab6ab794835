//! What the host is told. Every value is text, since its numbers are not exact.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sworn_query::Table;
use sworn_types::codec::Writer;
use sworn_types::format::Record;
use sworn_types::{Field, Timestamp, Type, Value};
use sworn_verify::{Partitions, PublicKey, Quality, SignedHead, State, Verified, watch};

/// `web/src/protocol.js` has the same.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Reply {
    Names(Vec<String>),
    Answer(Answer),
    Opened { streams: Vec<String>, request: String },
    Step(Step),
    Closed,
}

/// What to remember of each stream, by its name in lower case.
type Heads = BTreeMap<String, BTreeSet<String>>;
type Rows = Vec<Vec<Option<String>>>;

#[derive(Serialize)]
pub(crate) struct Answer {
    columns: Vec<Column>,
    rows: Rows,
    verdict: Verdict,
    heads: Heads,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Step {
    pub(crate) updates: Vec<Update>,
    pub(crate) warnings: Vec<String>,
    /// Whether the server was asked to wait for news, and gave none.
    pub(crate) is_idle: bool,
    pub(crate) as_of: String,
    pub(crate) heads: Heads,
    /// The next one.
    pub(crate) request: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Update {
    kind: &'static str,
    window: [String; 2],
    is_new: bool,
    is_whole: bool,
    follows_gap: bool,
    columns: Vec<Column>,
    rows: Rows,
    deleted: Rows,
    verdict: Verdict,
}

#[derive(Serialize)]
struct Column {
    name: String,
    r#type: String,
    kind: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    question: String,
    signer: String,
    as_of: String,
    sampling_rate: f64,
    is_estimate: bool,
    is_incomplete: bool,
    is_partial: bool,
    streams: Vec<Stream>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stream {
    name: String,
    rows: u64,
    erased: u64,
    expired: u64,
    purpose: Option<String>,
    last_arrival: Option<String>,
    is_as_counted: bool,
}

impl Answer {
    pub(crate) fn new(answer: &Verified<sworn_verify::Answer>, key: &PublicKey) -> Self {
        let mut verdict = Verdict {
            is_incomplete: answer.incomplete_views().next().is_some(),
            is_partial: answer.is_partial(),
            warnings: answer.warnings.clone(),
            ..Verdict::new(&answer.sql, &answer.heads, answer.quality, key)
        };
        // A question of no stream is sent a list of them, which its answer does not rest on.
        if sworn_query::Question::parse(&answer.sql).is_ok_and(|it| it.streams().is_empty()) {
            verdict.streams.clear();
        }
        Self {
            columns: columns(&answer.table),
            rows: texts(&answer.table.rows),
            verdict,
            heads: heads(&answer.heads),
        }
    }
}

impl Update {
    pub(crate) fn new(
        update: &Verified<watch::Update>,
        sql: &str,
        key: &PublicKey,
        now: Timestamp,
    ) -> Self {
        let mut views = update.heads.iter().filter_map(|it| it.claim.state.view.as_ref());
        Self {
            kind: update.kind.name(),
            window: [&update.window.start, &update.window.end].map(Value::to_string),
            is_new: update.is_new,
            is_whole: update.is_whole,
            follows_gap: update.follows_gap,
            columns: columns(&update.table),
            rows: texts(&update.table.rows),
            deleted: texts(&update.deleted),
            verdict: Verdict {
                is_incomplete: views.any(|view| view.incomplete_before.is_some()),
                is_partial: update.shortfall.is_some(),
                ..Verdict::new(sql, &update.heads, Quality::of(&update.heads, now), key)
            },
        }
    }
}

impl Verdict {
    fn new(sql: &str, heads: &[SignedHead], quality: Quality, key: &PublicKey) -> Self {
        let streams = Partitions::of(heads);
        let streams = BTreeMap::from_iter(streams.iter().map(|it| (it.first().stream(), it)));
        Self {
            question: sql.to_owned(),
            signer: key.label(),
            as_of: as_of(heads),
            sampling_rate: quality.sampling_rate(),
            is_estimate: quality.is_estimate(),
            is_incomplete: false,
            is_partial: false,
            streams: streams.into_values().map(Stream::new).collect(),
            warnings: Vec::new(),
        }
    }
}

impl Stream {
    fn new(stream: &Partitions<'_>) -> Self {
        let (rows, erased) = (stream.total(State::row_count), stream.total(|state| state.erased));
        Self {
            name: stream.first().stream().to_owned(),
            rows,
            erased,
            expired: stream.end().saturating_sub(rows).saturating_sub(erased),
            purpose: stream.first().view.as_ref().map(|view| view.purpose.clone()),
            last_arrival: stream.last_arrival().map(|time| time.to_string()),
            is_as_counted: stream.states().all(State::is_as_counted),
        }
    }
}

pub(crate) fn as_of(heads: &[SignedHead]) -> String {
    heads.iter().map(|signed| signed.claim.as_of).min().unwrap_or_default().to_string()
}

pub(crate) fn heads(heads: &[SignedHead]) -> Heads {
    let mut all = Heads::new();
    for SignedHead { head, claim, .. } in heads {
        let record = Writer::collect(|w| {
            w.version(Record::REMEMBERED_HEAD);
            head.encode(w);
        });
        all.entry(claim.state.stream().to_lowercase())
            .or_default()
            .insert(BASE64_STANDARD.encode(record));
    }
    all
}

fn columns(table: &Table) -> Vec<Column> {
    let column = |Field { name, ty }: &Field| {
        let kind = match ty {
            Type::Boolean => "boolean",
            Type::Integer => "integer",
            Type::Decimal { .. } => "decimal",
            Type::Double => "double",
            Type::Timestamp(_) => "time",
            Type::Text | Type::Bytes | Type::Interval => "text",
        };
        Column { name: name.clone(), r#type: ty.to_string(), kind }
    };
    table.fields.iter().map(column).collect()
}

fn texts(rows: &[Vec<Value>]) -> Rows {
    let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
    rows.iter().map(|row| row.iter().map(text).collect()).collect()
}
