//! Why there is no answer.

use std::fmt;

use sworn_proof::{Rejection, VerifyError};
use sworn_query::SqlError;

/// Why there is no answer. Its message may quote a server, and is not verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`]. Each has its own exit code in the `sworn` command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A server could not be reached, lacks the stream, or failed.
    Failed,
    /// The query, a key or an address is not valid, or the query has no value on the stream's rows.
    Invalid,
    /// A proof failed its check, so the server or the path to it is faulty or dishonest.
    Rejected,
    /// The answer is too old, or older than one that this reader has seen.
    Stale,
    /// The publisher does not let this reader see the stream.
    Refused,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn sql(error: SqlError) -> Self {
        Self::new(ErrorKind::Invalid, error)
    }

    pub(crate) fn rejected(rejection: impl Into<Rejection>) -> Self {
        Self::unverified(rejection.into().into())
    }

    pub(crate) fn unverified(error: VerifyError) -> Self {
        let kind = if matches!(error, VerifyError::Rejected(_)) {
            ErrorKind::Rejected
        } else {
            ErrorKind::Invalid
        };
        Self::new(kind, error)
    }

    /// One error for the failures of several servers, of the kind that matters most.
    pub(crate) fn gravest(errors: &[Self]) -> Self {
        let by_gravity = [ErrorKind::Rejected, ErrorKind::Stale, ErrorKind::Refused];
        let kind =
            by_gravity.into_iter().find(|kind| errors.iter().any(|error| error.kind == *kind));
        let messages: Vec<&str> = errors.iter().map(|error| error.message.as_str()).collect();
        Self::new(kind.unwrap_or(ErrorKind::Failed), messages.join("\n"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
