//! How a command ends badly: a message, and the exit code that the interface gives its cause.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use sworn_client::{Error, ErrorKind};
use sworn_store::Fault;

/// The client's error, in a type of this crate so that every other crate's can turn into it.
#[derive(Debug)]
pub(crate) struct Failure(Error);

impl Failure {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self(Error::failed(message))
    }

    /// Bad usage, SQL or input.
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self(Error::invalid(message))
    }

    pub(crate) fn refused(message: impl Display) -> Self {
        Self(Error::refused(message))
    }

    pub(crate) fn rejected(message: impl Display) -> Self {
        Self(Error::new(ErrorKind::Rejected, message))
    }

    /// Adds a line.
    pub(crate) fn and(self, remark: impl Display) -> Self {
        self.saying(format!("{self}\n{remark}"))
    }

    /// The same cause in other words.
    pub(crate) fn saying(&self, message: impl Display) -> Self {
        Self(Error::new(self.0.kind(), message))
    }

    /// A failure to use a file that the user named.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| {
            let is_misnamed =
                matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::IsADirectory);
            Self::either(is_misnamed, format!("{}: {error}", path.display()))
        }
    }

    fn either(is_bad_input: bool, message: impl Display) -> Self {
        if is_bad_input { Self::invalid(message) } else { Self::failed(message) }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.0.kind() {
            ErrorKind::Invalid => 2,
            ErrorKind::Rejected => 3,
            ErrorKind::Stale => 4,
            ErrorKind::Refused => 5,
            _ => 1,
        })
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<sworn_files::Error> for Failure {
    fn from(error: sworn_files::Error) -> Self {
        Self::either(error.is_bad_input(), error)
    }
}

impl From<sworn_store::Error> for Failure {
    fn from(error: sworn_store::Error) -> Self {
        match error.fault() {
            Fault::Machine => Self::failed(error),
            Fault::Input => Self::invalid(error),
            Fault::Policy => Self::refused(error),
        }
    }
}

impl From<sworn_engine::SealError> for Failure {
    fn from(error: sworn_engine::SealError) -> Self {
        sworn_store::Error::from(error).into()
    }
}

impl From<sworn_server::Error> for Failure {
    fn from(error: sworn_server::Error) -> Self {
        match error {
            sworn_server::Error::Store(error) => error.into(),
            sworn_server::Error::Token(error) => error.into(),
            error => Self::either(matches!(error, sworn_server::Error::Tls { .. }), error),
        }
    }
}

impl From<sworn_cluster::Error> for Failure {
    fn from(error: sworn_cluster::Error) -> Self {
        match error {
            sworn_cluster::Error::Store(error) => error.into(),
            sworn_cluster::Error::Nats(error) => error.into(),
            error => Self::failed(error),
        }
    }
}

impl From<sworn_cluster::nats::Error> for Failure {
    fn from(error: sworn_cluster::nats::Error) -> Self {
        Self::either(matches!(error, sworn_cluster::nats::Error::Invalid(_)), error)
    }
}

impl From<sworn_edge::Error> for Failure {
    fn from(error: sworn_edge::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}
