//! What can go wrong in collecting.

use std::io;
use std::path::Path;

use sworn_client::ErrorKind;
use sworn_cookie::InvalidApp;
use sworn_query::Refusal;
use sworn_store::Fault;
use sworn_types::codec::Malformed;

/// Why a command was not carried out, or a device could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// It does, and is not allowed.
    #[error("{0}")]
    Refused(String),
    /// A machine or a peer failed.
    #[error("{0}")]
    Failed(String),
}

impl From<sworn_store::Error> for Error {
    fn from(error: sworn_store::Error) -> Self {
        match error.fault() {
            Fault::Input => Self::Invalid(error.to_string()),
            Fault::Policy => Self::Refused(error.to_string()),
            Fault::Machine => Self::Failed(error.to_string()),
        }
    }
}

impl From<InvalidApp> for Error {
    fn from(error: InvalidApp) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}

impl From<Malformed> for Error {
    fn from(why: Malformed) -> Self {
        Self::Failed(format!("stored state cannot be read: {why}"))
    }
}

impl From<serde_json::Error> for Error {
    /// Its own words could quote a key.
    fn from(_: serde_json::Error) -> Self {
        Self::Failed("an application's record is in a format that this release cannot read".into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<sworn_client::Error> for Error {
    fn from(error: sworn_client::Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid => Self::Invalid(error.to_string()),
            ErrorKind::Refused => Self::Refused(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Names the file that an I/O error is about.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Failed(format!("{}: {error}", path.display()))
}

/// Logs a lasting trouble when it begins and when it ends, and not at every try.
#[derive(Debug, Default)]
pub(crate) struct Trouble(Option<String>);

impl Trouble {
    /// Notes how a try at `doing` went, and returns what it gave.
    pub(crate) fn note<T>(&mut self, doing: &str, outcome: Result<T, Error>) -> Option<T> {
        let trouble = outcome.as_ref().err().map(Error::to_string);
        match (std::mem::replace(&mut self.0, trouble), &self.0) {
            (old, Some(new)) if old.as_ref() != Some(new) => {
                tracing::warn!("cannot {doing}: {new}")
            }
            (Some(_), None) => tracing::info!("can {doing} again"),
            _ => {}
        }
        outcome.ok()
    }
}

impl From<Error> for sworn_client::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(why) => Self::invalid(why),
            Error::Refused(why) => Self::refused(why),
            Error::Failed(why) => Self::failed(why),
        }
    }
}
