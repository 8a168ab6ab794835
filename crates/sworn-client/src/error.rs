//! Why there is no answer.

use std::fmt;

pub use sworn_verify::ErrorKind;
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
        use VerifyError::{Forked, Rejected};
        Self {
            evidence: if let Forked { evidence, .. } = &error {
                Some(evidence.to_bytes())
            } else {
                None
            },
            is_passing: error.is_passing(),
            lacks_partitions: matches!(error, Rejected(Rejection::Withheld { .. })),
            is_torn: matches!(error, Rejected(Rejection::OutOfStep(_))),
            ..Self::new(error.kind(), &error)
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
