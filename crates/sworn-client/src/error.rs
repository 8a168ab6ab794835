//! Why there is no answer.

use std::fmt;

use sworn_verify::{Rejection, VerifyError};

/// Why there is no answer. Its message may quote a server, and is not verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    evidence: Option<Vec<u8>>,
    /// Whether the same server may do better soon, whatever the kind.
    pub(crate) is_passing: bool,
    /// Whether the proof lacks partitions, which other servers may have.
    pub(crate) lacks_partitions: bool,
    /// Whether its partitions are from different instants, which asking again may mend.
    pub(crate) is_torn: bool,
}

/// The kinds of [`Error`]. Each has its own exit code in the `sworn` command.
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

impl Error {
    /// An error of this kind, as a [`Prover`](crate::Prover) of your own would give.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            evidence: None,
            is_passing: false,
            lacks_partitions: false,
            is_torn: false,
        }
    }

    /// One of the kind [`ErrorKind::Failed`].
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// One of the kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// One of the kind [`ErrorKind::Refused`].
    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// If the publisher was caught signing two histories, the bytes that show it to anyone who
    /// has its key. `sworn verify --fork` checks them.
    pub fn evidence(&self) -> Option<&[u8]> {
        self.evidence.as_deref()
    }

    /// Whether the verifier that gave this found the heads sound and fresh, and fault with the query.
    pub(crate) fn is_about_query(&self) -> bool {
        matches!(self.kind, ErrorKind::Invalid | ErrorKind::Refused)
    }

    pub(crate) fn passing(self) -> Self {
        Self { is_passing: true, ..self }
    }

    /// Adds a remark, if there is one.
    pub(crate) fn and(self, remark: Option<String>) -> Self {
        let Some(remark) = remark else { return self };
        Self { message: format!("{}; {remark}", self.message), ..self }
    }

    /// Says which servers the error is about, if any has an address.
    pub(crate) fn of<'a>(self, urls: impl IntoIterator<Item = &'a str>) -> Self {
        match Vec::from_iter(urls).join(" with ") {
            urls if urls.is_empty() => self,
            urls => Self { message: format!("{urls}: {}", self.message), ..self },
        }
    }

    pub(crate) fn rejected(rejection: impl Into<Rejection>) -> Self {
        VerifyError::from(rejection.into()).into()
    }

    /// One error for the failures of several servers, of the kind that matters most.
    pub(crate) fn gravest(errors: &[Self]) -> Self {
        let by_gravity = [ErrorKind::Rejected, ErrorKind::Stale, ErrorKind::Refused];
        let kind =
            by_gravity.into_iter().find(|kind| errors.iter().any(|error| error.kind == *kind));
        let messages: Vec<&str> = errors.iter().map(|error| error.message.as_str()).collect();
        let evidence = errors.iter().find_map(|error| error.evidence.clone());
        Self { evidence, ..Self::new(kind.unwrap_or(ErrorKind::Failed), messages.join("\n")) }
    }
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        use VerifyError::{Forked, Later, Refused, Rejected, Unproved};
        let of = |kind| Self::new(kind, &error);
        match &error {
            Rejected(Rejection::OutOfStep(_)) => Self { is_torn: true, ..of(ErrorKind::Stale) },
            Rejected(Rejection::NoInstant(..)) | VerifyError::Stale(_) => of(ErrorKind::Stale),
            // A mirror may be making its first copy of them.
            Rejected(Rejection::Withheld { .. }) => {
                Self { lacks_partitions: true, ..of(ErrorKind::Rejected).passing() }
            }
            Rejected(Rejection::Unwitnessed { .. }) => of(ErrorKind::Rejected).passing(),
            Forked { evidence, .. } => {
                Self { evidence: Some(evidence.to_bytes()), ..of(ErrorKind::Rejected) }
            }
            Rejected(_) | Unproved(_) => of(ErrorKind::Rejected),
            Later(_) | VerifyError::Interrupted(_) => of(ErrorKind::Failed),
            Refused(_) => of(ErrorKind::Refused),
            _ => of(ErrorKind::Invalid),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
