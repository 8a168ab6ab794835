//! Why a request has no result.

use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sworn_verify::{ErrorKind, VerifyError};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failure {
    kind: &'static str,
    message: String,
    is_passing: bool,
    /// Of a fork, in base64.
    evidence: Option<String>,
    /// The name and two sizes of each log for which a consistency proof would mend it.
    gaps: Vec<(String, String, String)>,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let kind = match kind {
            ErrorKind::Invalid => "invalid",
            ErrorKind::Rejected => "rejected",
            ErrorKind::Stale => "stale",
            ErrorKind::Refused => "refused",
            _ => "failed",
        };
        Self { kind, message: message.to_string(), ..Self::default() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }
}

impl<E: Into<VerifyError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let plain = Self { is_passing: error.is_passing(), ..Self::new(error.kind(), &error) };
        match error {
            VerifyError::Forked { evidence, .. } => {
                Self { evidence: Some(BASE64_STANDARD.encode(evidence.to_bytes())), ..plain }
            }
            VerifyError::Unproved(gaps) => {
                let gaps =
                    gaps.into_iter().map(|it| (it.log, it.from.to_string(), it.to.to_string()));
                Self { gaps: gaps.collect(), ..plain }
            }
            _ => plain,
        }
    }
}
