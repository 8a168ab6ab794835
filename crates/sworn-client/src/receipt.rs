//! What a publisher says of rows that it has taken.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sworn_proof::{Origin, State};
use sworn_query::Partition;
use sworn_query::schema::same_name;

use crate::error::{Error, ErrorKind};

/// A publisher's word that some rows are durable. It is not signed:
/// [`Client::query_after`](crate::Client::query_after) gives proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    rows: Range<u64>,
    is_repeat: bool,
    id: WriteId,
    pub(crate) left_out: LeftOut,
    pub(crate) without_subject: u64,
}

/// Names a write, so that a reader can wait for it. It can be passed on as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteId {
    stream: String,
    /// The start of the stream's ID, which tells it from another that had its name.
    origin: [u8; 8],
    /// For each partition, a row number that is past all of the write's.
    ends: Vec<u64>,
}

/// A receipt as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReceiptBody {
    /// How many rows there were.
    pub rows: u64,
    /// The number of the first.
    pub first_seq: u64,
    /// Whether an earlier request with the same idempotency key stored them.
    pub repeat: bool,
    /// A [`WriteId`].
    pub write: String,
    /// What policy did not let in.
    pub left_out: LeftOut,
    /// How many rows named no subject, in a stream that has subjects.
    pub without_subject: u64,
}

/// How many rows were not stored, for each reason, and the columns whose values were not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/producers.md describes each")]
pub struct LeftOut {
    pub unneeded: u64,
    pub erased: u64,
    pub shed: u64,
    pub columns: Vec<String>,
}

impl Receipt {
    pub(crate) fn parse(json: &[u8]) -> Option<Self> {
        let ReceiptBody { rows, first_seq, repeat, write, left_out, without_subject } =
            serde_json::from_slice(json).ok()?;
        Some(Self {
            rows: first_seq..first_seq.checked_add(rows)?,
            is_repeat: repeat,
            id: write.parse().ok()?,
            left_out,
            without_subject,
        })
    }

    /// The `_seq` of the rows. In a stream of several partitions, these only count its rows.
    pub fn rows(&self) -> Range<u64> {
        self.rows.clone()
    }

    /// Whether an earlier request with the same idempotency key had stored them.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// How many rows were not stored: no granted view needs them, they were erased before, or an
    /// overloaded server kept only a sample.
    pub fn left_out(&self) -> u64 {
        [self.left_out.unneeded, self.left_out.erased, self.left_out.shed]
            .into_iter()
            .fold(0, u64::saturating_add)
    }

    /// The write's name.
    pub fn id(&self) -> &WriteId {
        &self.id
    }
}

/// The name of the write that took the row numbers of a stream's partitions up to `ends`.
pub fn write_id(stream: &str, origin: Origin, ends: Vec<u64>) -> WriteId {
    WriteId {
        stream: stream.to_owned(),
        origin: std::array::from_fn(|index| origin.stream[index]),
        ends,
    }
}

/// Whether some of these states are of the write's stream, and each of those holds its part of it.
pub fn holds<'a>(states: impl IntoIterator<Item = &'a State>, write: &WriteId) -> bool {
    let has_part = |State { origin, rows, .. }: &State| {
        (origin.partition > 0 || origin.stream.starts_with(&write.origin))
            && write.ends.get(origin.partition as usize).is_some_and(|&end| rows.end >= end)
    };
    let own = states.into_iter().filter(|state| same_name(state.stream(), &write.stream));
    own.map(has_part).min() == Some(true)
}

impl WriteId {
    /// The stream that was written to.
    pub fn stream(&self) -> &str {
        &self.stream
    }
}

impl fmt::Display for WriteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = Vec::from_iter(self.ends.iter().map(u64::to_string)).join(",");
        write!(f, "{}:{}:{ends}", self.stream, hex::encode(self.origin))
    }
}

impl FromStr for WriteId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let [stream, origin, ends] = Vec::from_iter(text.trim().split(':'))[..] else {
                return None;
            };
            let id = Self {
                stream: stream.to_owned(),
                origin: hex::decode(origin).ok()?.try_into().ok()?,
                ends: ends
                    .splitn(Partition::MAX as usize, ',')
                    .map(|end| end.parse().ok())
                    .collect::<Option<_>>()?,
            };
            is_name(stream).then_some(id)
        };
        parse().ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "a write's name looks like trades:1a2b3c4d5e6f7a8b:1000")
        })
    }
}

/// Whether text is safe where a stream's name goes.
pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
