//! What a client is told when there is no answer.

use std::fmt::Display;

use pgwire::error::ErrorInfo;
use sworn_client::ErrorKind;
use sworn_files::printable;

/// A message with its SQLSTATE.
#[derive(Debug)]
pub(super) struct Error {
    state: State,
    message: String,
}

/// The SQLSTATEs that the gateway gives, by PostgreSQL's names.
#[derive(Clone, Copy, Debug)]
pub(super) enum State {
    SuccessfulCompletion,
    Warning,
    ProtocolViolation,
    FeatureNotSupported,
    DataException,
    ReadOnlyTransaction,
    InFailedTransaction,
    InvalidStatementName,
    InvalidAuthorization,
    InvalidPassword,
    InvalidCursorName,
    SyntaxErrorOrAccessRuleViolation,
    InsufficientPrivilege,
    SyntaxError,
    UndefinedObject,
    TooManyConnections,
    ProgramLimitExceeded,
    SystemError,
    SnapshotTooOld,
    DataCorrupted,
}

impl State {
    pub(super) fn because(self, message: impl Display) -> Error {
        Error { state: self, message: message.to_string() }
    }

    fn code(self) -> &'static str {
        match self {
            Self::SuccessfulCompletion => "00000",
            Self::Warning => "01000",
            Self::ProtocolViolation => "08P01",
            Self::FeatureNotSupported => "0A000",
            Self::DataException => "22000",
            Self::ReadOnlyTransaction => "25006",
            Self::InFailedTransaction => "25P02",
            Self::InvalidStatementName => "26000",
            Self::InvalidAuthorization => "28000",
            Self::InvalidPassword => "28P01",
            Self::InvalidCursorName => "34000",
            Self::SyntaxErrorOrAccessRuleViolation => "42000",
            Self::InsufficientPrivilege => "42501",
            Self::SyntaxError => "42601",
            Self::UndefinedObject => "42704",
            Self::TooManyConnections => "53300",
            Self::ProgramLimitExceeded => "54000",
            Self::SystemError => "58000",
            Self::SnapshotTooOld => "72000",
            Self::DataCorrupted => "XX001",
        }
    }
}

impl Error {
    /// The message may quote a server, so it loses what would steer a terminal or end a field.
    pub(super) fn with_severity(self, severity: &str) -> ErrorInfo {
        let message = Vec::from_iter(self.message.split('\n').map(printable)).join("\n");
        let mut info = ErrorInfo::new(severity.into(), self.state.code().into(), message);
        info.severity_nonlocalized = Some(severity.into());
        info
    }
}

impl From<sworn_client::Error> for Error {
    fn from(failure: sworn_client::Error) -> Self {
        let state = match failure.kind() {
            ErrorKind::Invalid => State::SyntaxErrorOrAccessRuleViolation,
            ErrorKind::Rejected => State::DataCorrupted,
            ErrorKind::Stale => State::SnapshotTooOld,
            ErrorKind::Refused => State::InsufficientPrivilege,
            // Not class 08, for which a pool would drop its sound connection to the gateway.
            _ => State::SystemError,
        };
        state.because(failure)
    }
}
