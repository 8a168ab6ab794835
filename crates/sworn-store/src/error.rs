//! What can go wrong with a data directory.

use std::io;
use std::path::{Path, PathBuf};

use sworn_engine::SealError;
use sworn_proof::{ProveError, StorageError};
use sworn_query::codec::Malformed;

/// Why a data directory could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the catalogue failed: {0}")]
    Catalogue(#[from] rusqlite::Error),
    #[error("{} is not a Sworn data directory; `sworn ingest` creates one", .0.display())]
    NotADataDirectory(PathBuf),
    #[error("{} holds other files; give --data a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is in format version {version}, which this release cannot read", path.display())]
    Version { path: PathBuf, version: i64 },
    #[error("{} belongs to a mirror, which only copies; write to the publisher's directory", .0.display())]
    IsMirror(PathBuf),
    #[error("{} belongs to a publisher; give the mirror a directory of its own", .0.display())]
    IsPublisher(PathBuf),
    #[error("{} mirrors the key {key}; give another key another directory", path.display())]
    OtherKey { path: PathBuf, key: String },
    #[error("another server is already running on {}", .0.display())]
    Locked(PathBuf),
    #[error("there is no stream named {0:?}; SHOW STREAMS lists those that there are")]
    NoSuchStream(String),
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    /// The process that holds the write lock refused a command, or failed at it.
    #[error("{message}")]
    Forwarded { message: String, is_bad_input: bool },
    #[error(transparent)]
    Seal(#[from] SealError),
    #[error(transparent)]
    Prove(#[from] ProveError),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Error {
    /// Whether the request was at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Forwarded { is_bad_input, .. } => *is_bad_input,
            Self::Seal(error) => !matches!(error, SealError::Storage(_)),
            Self::Prove(error) => matches!(error, ProveError::TooLarge),
            Self::NotADataDirectory(_)
            | Self::NotEmpty(_)
            | Self::IsMirror(_)
            | Self::IsPublisher(_) => true,
            Self::OtherKey { .. } | Self::NoSuchStream(_) => true,
            _ => false,
        }
    }
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::Storage(malformed.into())
    }
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage(error) => error,
            error => Self::Io(Box::new(error)),
        }
    }
}

/// Names the file that an I/O error is about.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}
