//! Why policy stopped a write.

use sworn_engine::{SealError, StorageError};
use sworn_query::{Refusal, SqlError};
use sworn_types::codec::Malformed;
use sworn_types::schema::SchemaError;

/// A result whose error is most often this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why policy stopped a write.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("{stream} already has a roll-up named {name:?}")]
    RollupExists { name: String, stream: String },
    #[error(
        "no roll-up is declared with the name {0:?}; SHOW ROLLUPS lists them, and tuning = 'off' drops those that were learned"
    )]
    NoSuchRollup(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "{0:?} cannot name a purpose; use words of letters, digits and underscores with dots between them, such as analytics.reporting"
    )]
    Purpose(String),
    #[error("there is no option named {option:?}; the options are {known}")]
    NoSuchOption { option: String, known: String },
    #[error("the option {option} takes {takes}")]
    OptionValue { option: String, takes: &'static str },
    #[error(
        "nothing was done, as {stream} also has {near}, which may be another spelling of {named:?}. \
         To go on, take each spelling that you mean by itself, with --exact, with EXACTLY at the end of the statement, or with the column exact in a file of consents"
    )]
    NearSpelling { stream: String, named: String, near: String },
    #[error(
        "nothing was done, as {stream} holds its subjects as numbers, so {named:?} may stand for several that were written differently. \
         To take them all, add --exact, or EXACTLY at the end of the statement"
    )]
    AmbiguousSubject { stream: String, named: String },
    #[error(
        "column {0:?} cannot tell subjects apart, as it reads 7.1 and 7.10, or 1e3 and 1000, as one number, and only plain whole numbers are safe; \
         load the rows into a stream in which it is text, as with --type {0}=text"
    )]
    AmbiguousColumn(String),
    #[error(
        "nothing was stored, as {0} of the rows had been erased with their subject or had outlived its retention; \
         pass --skip-erased to leave those out"
    )]
    Erased(u64),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error(transparent)]
    Sql(#[from] SqlError),
    #[error("there is no stream named {0:?}")]
    NoSuchStream(String),
    #[error("there is no user named {0:?}")]
    NoSuchUser(String),
    #[error("the name {0:?} is taken; DROP USER frees a user's name, and ends its token")]
    UserExists(String),
    #[error("{0} is a view, and its rows and options come from its source")]
    IsView(String),
    #[error("{stream} has the view {view}; drop that first")]
    HasView { stream: String, view: String },
    #[error(
        "column {column:?} cannot change its type, as the view {view} computes with it; drop the view first"
    )]
    InUse { column: String, view: String },
    #[error("there is no subject in {0}; name its column with ALTER STREAM … SET (subject = '…')")]
    NoSubject(String),
    #[error(transparent)]
    Seal(#[from] SealError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// An error of the [`Storage`](crate::storage::Storage)'s own, on its way back to that.
    #[error(transparent)]
    Store(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn takes(option: &str, takes: &'static str) -> Self {
        Self::OptionValue { option: option.to_owned(), takes }
    }

    pub(crate) fn unknown(option: &str, known: &[&str]) -> Self {
        Self::NoSuchOption { option: option.to_owned(), known: known.join(", ") }
    }
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::Storage(malformed.into())
    }
}
