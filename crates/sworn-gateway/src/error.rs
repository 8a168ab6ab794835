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

/// A SQLSTATE. Those that the gateway gives have PostgreSQL's names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct State(&'static str);

impl State {
    pub(super) const SUCCESSFUL_COMPLETION: Self = Self("00000");
    pub(super) const WARNING: Self = Self("01000");
    pub(super) const PROTOCOL_VIOLATION: Self = Self("08P01");
    pub(super) const FEATURE_NOT_SUPPORTED: Self = Self("0A000");
    pub(super) const DATA_EXCEPTION: Self = Self("22000");
    pub(super) const INVALID_PARAMETER_VALUE: Self = Self("22023");
    pub(super) const READ_ONLY_TRANSACTION: Self = Self("25006");
    pub(super) const NO_ACTIVE_TRANSACTION: Self = Self("25P01");
    pub(super) const IN_FAILED_TRANSACTION: Self = Self("25P02");
    pub(super) const INVALID_STATEMENT_NAME: Self = Self("26000");
    pub(super) const INVALID_AUTHORIZATION: Self = Self("28000");
    pub(super) const INVALID_PASSWORD: Self = Self("28P01");
    pub(super) const INVALID_CURSOR_NAME: Self = Self("34000");
    pub(super) const INVALID_SAVEPOINT: Self = Self("3B001");
    pub(super) const SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION: Self = Self("42000");
    pub(super) const INSUFFICIENT_PRIVILEGE: Self = Self("42501");
    pub(super) const SYNTAX_ERROR: Self = Self("42601");
    pub(super) const UNDEFINED_OBJECT: Self = Self("42704");
    pub(super) const DUPLICATE_CURSOR: Self = Self("42P03");
    pub(super) const TOO_MANY_CONNECTIONS: Self = Self("53300");
    pub(super) const PROGRAM_LIMIT_EXCEEDED: Self = Self("54000");
    pub(super) const SYSTEM_ERROR: Self = Self("58000");
    pub(super) const SNAPSHOT_TOO_OLD: Self = Self("72000");
    pub(super) const DATA_CORRUPTED: Self = Self("XX001");

    pub(super) fn because(self, message: impl Display) -> Error {
        Error { state: self, message: message.to_string() }
    }
}

impl Error {
    /// Whether the query was read, and found to make no sense.
    pub(super) fn is_of_query(&self) -> bool {
        self.state == State::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION
    }

    /// The message may quote a server, so it loses what would steer a terminal or end a field.
    pub(super) fn with_severity(self, severity: &str) -> ErrorInfo {
        let message = Vec::from_iter(self.message.split('\n').map(printable)).join("\n");
        let mut info = ErrorInfo::new(severity.into(), self.state.0.into(), message);
        info.severity_nonlocalized = Some(severity.into());
        info
    }
}

impl From<sworn_client::Error> for Error {
    fn from(failure: sworn_client::Error) -> Self {
        let state = match failure.kind() {
            ErrorKind::Invalid => State::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION,
            ErrorKind::Rejected => State::DATA_CORRUPTED,
            ErrorKind::Stale => State::SNAPSHOT_TOO_OLD,
            ErrorKind::Refused => State::INSUFFICIENT_PRIVILEGE,
            // Not class 08, for which a pool would drop its sound connection to the gateway.
            _ => State::SYSTEM_ERROR,
        };
        state.because(failure)
    }
}
