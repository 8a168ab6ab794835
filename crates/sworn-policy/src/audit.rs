//! The rows of the audit trail.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use sworn_record::{fields, variants};
use sworn_types::format::Record;
use sworn_types::{Batch, Field, Timestamp, Type, Value};

/// The name of the trail's stream. No user can give a stream such a name.
pub const AUDIT: &str = "_audit";

/// Something that was done, or several of the same. It holds no value from any row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The first and the last time.
    pub period: [Timestamp; 2],
    /// A user's name, `owner` or `public`.
    pub who: String,
    /// What sort of thing.
    pub action: Action,
    /// To which stream or view, if it exists,
    pub stream: Option<String>,
    /// and for which purpose.
    pub purpose: Option<String>,
    /// The SQL, redacted.
    pub statement: Option<String>,
    /// What came of it, such as the rule that refused it.
    pub outcome: Option<String>,
    /// The mirror that was given rows, or that a ticket names.
    pub mirror: Option<String>,
    /// The numbers of the rows that it reached. A ticket's have no end.
    pub rows: Option<Range<u64>>,
    /// The size of the log at the newest state that it used.
    pub checkpoint: Option<u64>,
    /// How many requests there were,
    pub requests: u64,
    /// and the bytes of the proofs that they got.
    pub proof_bytes: u64,
}

/// The sorts of [`Event`]. The trail has their names in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "docs/reference/policy.md describes each")]
pub enum Action {
    Query,
    Watch,
    Ticket,
    Disclosure,
    Refusal,
    Policy,
    Consent,
    Erasure,
    Export,
}

impl Event {
    /// One request, of which nothing more is known yet.
    pub fn new(who: &str, action: Action, now: Timestamp) -> Self {
        // The trail's times are in microseconds.
        let now = Timestamp::clamped(now.nanos() - now.nanos().rem_euclid(1000));
        let (stream, purpose, statement, outcome, mirror, rows, checkpoint) = Default::default();
        Self {
            period: [now; 2],
            who: who.to_owned(),
            action,
            stream,
            purpose,
            statement,
            outcome,
            mirror,
            rows,
            checkpoint,
            requests: 1,
            proof_bytes: 0,
        }
    }

    /// The trail's columns. The first is its time.
    pub fn fields() -> Vec<Field> {
        let of =
            |ty, names: &[&str]| Vec::from_iter(names.iter().map(|name| Field::new(*name, ty)));
        [
            of(Type::TIMESTAMP, &["ts", "last_ts"]),
            of(
                Type::Text,
                &["who", "action", "stream", "purpose", "statement", "outcome", "mirror"],
            ),
            of(Type::Integer, &["first_row", "last_row", "checkpoint", "requests", "proof_bytes"]),
        ]
        .concat()
    }

    /// Merges the events that differ only in their times, rows and counts.
    pub fn coalesce(events: Vec<Self>) -> Vec<Self> {
        let mut merged = BTreeMap::new();
        for event in events {
            match merged.entry((event.who.clone(), event.action, event.texts().map(Clone::clone))) {
                Entry::Vacant(place) => drop(place.insert(event)),
                Entry::Occupied(mut place) => place.get_mut().merge(event),
            }
        }
        let mut events = Vec::from_iter(merged.into_values());
        events.sort_by_key(|event| event.period);
        events
    }

    fn merge(&mut self, other: Self) {
        self.period = [self.period[0].min(other.period[0]), self.period[1].max(other.period[1])];
        let both = self.rows.take().into_iter().chain(other.rows).filter(|rows| !rows.is_empty());
        self.rows = both.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        self.checkpoint = self.checkpoint.max(other.checkpoint);
        self.requests += other.requests;
        self.proof_bytes += other.proof_bytes;
    }

    /// The rows that stand for `events`.
    pub fn batch(events: &[Self]) -> Option<Batch> {
        let row = |event: &Self| {
            let words =
                [event.who.clone(), format!("{:?}", event.action).to_lowercase()].map(Value::Text);
            let texts = event.texts().map(|text| text.clone().map_or(Value::Null, Value::Text));
            let rows = event.rows.as_ref().filter(|rows| !rows.is_empty());
            let last = rows.filter(|rows| rows.end != u64::MAX).map(|rows| rows.end - 1);
            let counts = [
                rows.map(|rows| rows.start),
                last,
                event.checkpoint,
                Some(event.requests),
                Some(event.proof_bytes),
            ];
            let counts =
                counts.map(|count| count.map_or(Value::Null, |count| Value::Integer(count as i64)));
            [&event.period.map(Value::Timestamp)[..], &words, &texts, &counts].concat()
        };
        Batch::from_rows(
            &Vec::from_iter(Self::fields().iter().map(|field| field.ty)),
            &Vec::from_iter(events.iter().map(row)),
        )
    }

    fn texts(&self) -> [&Option<String>; 5] {
        [&self.stream, &self.purpose, &self.statement, &self.outcome, &self.mirror]
    }
}

variants!(Action, "event", {
    0 => Query, 1 => Watch, 2 => Ticket, 3 => Disclosure, 4 => Refusal,
    5 => Policy, 6 => Consent, 7 => Erasure, 8 => Export,
});
fields!(Event as Record::AUDIT_EVENT {
    action, period, who, stream, purpose, statement, outcome, mirror, rows, checkpoint, requests,
    proof_bytes
});
