//! Why a proof gave no answer.

use std::time::Duration;

use sworn_query::Unjustified;
use sworn_query::{EvalError, Refusal, SqlError, Unanswered};
use sworn_types::Timestamp;
use sworn_types::codec::Malformed;
use sworn_types::format::Later;

use crate::fork::Evidence;
use crate::rejection::Rejection;
use crate::write::WriteId;

/// Why a proof gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum VerifyError {
    #[error("the proof is rejected: {0}")]
    Rejected(Rejection),
    /// A reader may fetch a consistency proof for each of these, and try again.
    #[error("the proof is rejected: {}", Rejection::Unproved(.0.first().map_or(0, |gap| gap.from)))]
    Unproved(Vec<Gap>),
    #[error("the proof is rejected: {}", Rejection::Forked(*size))]
    Forked { size: u64, evidence: Box<Evidence> },
    /// Nothing is known of the rest of it.
    #[error("the proof broke off: {0}")]
    Interrupted(String),
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error(transparent)]
    Later(Later),
    /// The heads are sound, and the question does not fit their schemas.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// The heads are sound, and their terms do not allow the question.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the stream {0:?} has been dropped")]
    Dropped(String),
    #[error("{0} has begun anew; watch it afresh")]
    BegunAnew(String),
    /// The proof is sound, and the query has no value on its rows.
    #[error("{error}{}", row.map(|row| format!(" (in the row with _seq = {row})")).unwrap_or_default())]
    Failed { error: EvalError, row: Option<i64> },
}

/// What a reader is to make of an error. Each has its own exit code in the `sworn` command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A server could not be reached, lacks the stream, or failed.
    Failed,
    /// The query, the rows, a key or an address is not valid, or the query has no value on the stream's rows.
    Invalid,
    /// A proof failed its check, so the server or the path to it is faulty or dishonest.
    Rejected,
    /// The answer is too old, or older than one that this reader has seen.
    Stale,
    /// Policy does not allow it. The message names the rule, and any query that would be accepted instead.
    Refused,
}

/// How a sound head is too old for its reader.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Stale {
    #[error("the answer is {age:.1?} old, and the limit is {limit:?}")]
    Old { age: Duration, limit: Duration },
    /// Otherwise a frozen mirror would be fresh until then.
    #[error(
        "the answer is as of {0}, which is in the future; the publisher's clock or this machine's is wrong"
    )]
    Future(Timestamp),
    #[error("the answer is from before a checkpoint that this reader saw, sealed at {0}")]
    RolledBack(Timestamp),
    #[error("a witness's cosignature on {log} is {age:.1?} old, and the limit is {limit:?}")]
    OldCosignature { log: String, age: Duration, limit: Duration },
    #[error("a witness's cosignature on {0} is dated over a minute ahead of this machine's clock")]
    FutureCosignature(String),
    #[error("the publisher's address was signed too long ago, by this machine's clock")]
    OldAddress,
    #[error("the answer's checkpoint does not hold the write {0}")]
    LacksWrite(WriteId),
}

/// How far a log has grown since its reader saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// Its name.
    pub log: String,
    /// The size that was seen.
    pub from: u64,
    /// The size that it has now.
    pub to: u64,
}

impl VerifyError {
    /// What a reader is to make of it.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Rejected(Rejection::OutOfStep(_) | Rejection::NoInstant(..)) | Self::Stale(_) => {
                ErrorKind::Stale
            }
            Self::Rejected(_) | Self::Unproved(_) | Self::Forked { .. } => ErrorKind::Rejected,
            Self::Later(_) | Self::Interrupted(_) => ErrorKind::Failed,
            Self::Refused(_) => ErrorKind::Refused,
            Self::Sql(_) | Self::Dropped(_) | Self::BegunAnew(_) | Self::Failed { .. } => {
                ErrorKind::Invalid
            }
        }
    }

    /// Whether an honest server could cause this for a moment: a mirror that is making its first
    /// copy of some partitions, or a publisher whose witnesses are slow.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Rejected(Rejection::Withheld { .. } | Rejection::Unwitnessed { .. }))
    }
}

impl From<Rejection> for VerifyError {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Malformed(Malformed::Later(later)) => Self::Later(later),
            rejection => Self::Rejected(rejection),
        }
    }
}

impl From<Malformed> for VerifyError {
    fn from(malformed: Malformed) -> Self {
        Rejection::from(malformed).into()
    }
}

impl From<Unanswered> for VerifyError {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Unjustified(closure) => Self::Rejected(closure.into()),
            Unanswered::Failed(error, row) => Self::Failed { error, row },
        }
    }
}

impl From<Unjustified> for VerifyError {
    fn from(unjustified: Unjustified) -> Self {
        Self::Rejected(unjustified.into())
    }
}
