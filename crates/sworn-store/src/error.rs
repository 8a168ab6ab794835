//! What can go wrong with a data directory.

use std::io;
use std::path::{Path, PathBuf};

use sworn_engine::{ProveError, SealError, StorageError};
use sworn_policy::{Error as PolicyError, Policy};
use sworn_query::{Refusal, SqlError};
use sworn_types::codec::Malformed;
use sworn_types::format::Later;
use sworn_verify::InvalidWitness;

/// The error of a disk that cannot read a sector.
const EIO: i32 = 5;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
/// That of what policy asks of the store.
pub(crate) type PolicyResult<T> = Result<T, PolicyError>;

/// Why a data directory could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("catalogue.sqlite: {0}")]
    Catalogue(#[from] rusqlite::Error),
    #[error("{} is not a Sworn data directory; `sworn ingest`, `sworn sql` or `sworn app apply` creates one", .0.display())]
    NotADataDirectory(PathBuf),
    #[error("{} holds other files; use a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is in format {version}, from a later release; upgrade Sworn", path.display())]
    Version { path: PathBuf, version: i64 },
    #[error(transparent)]
    Later(#[from] Later),
    #[error("an earlier release is writing to {}; stop it, so that this one can upgrade the directory", .0.display())]
    OlderWriter(PathBuf),
    #[error("{} belongs to a mirror, which only copies; write to the publisher's directory", .0.display())]
    IsMirror(PathBuf),
    #[error("{} belongs to a publisher; give the mirror a directory of its own", .0.display())]
    IsPublisher(PathBuf),
    #[error("{} mirrors the key {key}; give another key another directory", path.display())]
    OtherKey { path: PathBuf, key: String },
    #[error("another server is already running on {}", .0.display())]
    Locked(PathBuf),
    #[error(
        "{} is a node of a cluster, so only its leader writes; run `sworn serve --nats URL` on it, and write with --server", .0.display()
    )]
    InCluster(PathBuf),
    #[error("{} is in no cluster; `sworn cluster add` makes the other nodes' directories from it", .0.display())]
    NotInCluster(PathBuf),
    #[error("a server is running on {}; stop it while the cluster is founded", .0.display())]
    ServedAlone(PathBuf),
    #[error(
        "a cluster's keys cannot be rotated; restore a backup, rotate there, and found a new cluster from that"
    )]
    KeysOfCluster,
    #[error("no rows were stored, as {0} and one disk could lose them")]
    Unshared(&'static str),
    #[error(
        "the write takes {} KiB of the cluster's log, which allows {} KiB; raise the log's max_bytes, or send rows in parts",
        bytes.div_ceil(1 << 10), most >> 10
    )]
    TooLargeForLog { bytes: u64, most: u64 },
    #[error("there is no stream named {0:?}; SHOW STREAMS lists those that there are")]
    NoSuchStream(String),
    #[error("that idempotency key came with other rows before; give each write a key of its own")]
    KeyReused,
    #[error("the bookmark has moved, so another producer is reading the same source as this user")]
    BookmarkMoved,
    #[error("another command has just loaded some of these rows")]
    LoadedMeanwhile,
    #[error("the rows are not as many as their places in their file")]
    Miscounted,
    #[error("a stream remembers at most {0} KiB of flags; give fewer, or pass --forget")]
    TooManyFlags(usize),
    #[error("the application has just been changed by another")]
    ApplicationChanged,
    #[error("a user can have at most {0} bookmarks in a stream")]
    TooManyBookmarks(i64),
    #[error(
        "{0} was restored from a backup, and signing now could fork its history; run `sworn reconcile` first"
    )]
    Restored(String),
    #[error("{stream} loses rows with time, so it is closed while the time is in doubt: {why}")]
    TimeInDoubt { stream: String, why: String },
    #[error(
        "this mirror is too far behind to serve {0}: its copy has rows from before the view's max_window"
    )]
    Outlived(String),
    #[error("{} does not hold the secret key that is needed", .0.display())]
    NotAKey(PathBuf),
    #[error("there is no root key at {}; name its file with --root", .0.display())]
    NoRootKey(PathBuf),
    #[error("there is no master key at {}; if it has moved, name its file in SWORN_MASTER_KEY", .0.display())]
    NoMasterKey(PathBuf),
    #[error("{} exists already, and a new key needs a new file", .0.display())]
    KeyFileExists(PathBuf),
    #[error("{} is not a journal of erasures", .0.display())]
    NotAJournal(PathBuf),
    #[error(
        "{stream} is from a backup, and is closed as {why}; run `sworn reconcile` on a publisher's directory or a copy of it, or start a mirror"
    )]
    Closed { stream: String, why: &'static str },
    #[error("{0} is in use by a long write; try again when that has ended")]
    Reserved(String),
    #[error(
        "another write needed the same streams or users at the same time, so nothing was written; try again"
    )]
    Conflict,
    #[error("the stored data is damaged: {0}")]
    Damaged(String),
    #[error("the stored data is damaged: {}: {what}; see `sworn repair`", path.display())]
    DamagedFile { path: PathBuf, what: String },
    #[error(
        "the stored data is damaged: {} or its log has lost commits, and signing now could fork history; run `sworn reconcile --copied`", .0.display()
    )]
    LostCommits(PathBuf),
    #[error(
        "no copy has {0} of its damaged blocks and covers as they are signed now; try a newer one"
    )]
    NotInCopy(usize),
    #[error(transparent)]
    Sql(#[from] SqlError),
    #[error(transparent)]
    Witness(#[from] InvalidWitness),
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    /// The process that holds the write lock refused a command, or failed at it.
    #[error("{message}")]
    Forwarded { message: String, fault: Fault },
    #[error(transparent)]
    Policy(PolicyError),
    #[error(transparent)]
    Seal(SealError),
    #[error(transparent)]
    Prove(#[from] ProveError),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// What a failure comes down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The machine, or what it has stored.
    Machine,
    /// The request is not valid.
    Input,
    /// It is valid, and not allowed.
    Policy,
}

impl Error {
    /// What it comes down to.
    pub fn fault(&self) -> Fault {
        match self {
            Self::Forwarded { fault, .. } => *fault,
            _ if self.refusal().is_some() => Fault::Policy,
            _ if self.is_bad_input() => Fault::Input,
            _ => Fault::Machine,
        }
    }

    /// The refusal, if policy made one in this process.
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Policy(PolicyError::Refused(refusal)) = self { Some(refusal) } else { None }
    }

    fn is_bad_input(&self) -> bool {
        match self {
            Self::Seal(error) => !matches!(error, SealError::Storage(_)),
            Self::Prove(error) => matches!(error, ProveError::TooLarge),
            Self::Io { .. }
            | Self::Catalogue(_)
            | Self::Version { .. }
            | Self::Later(_)
            | Self::NoMasterKey(_)
            | Self::OlderWriter(_)
            | Self::Locked(_)
            | Self::Restored(_)
            | Self::TimeInDoubt { .. }
            | Self::Outlived(_)
            | Self::Unshared(_)
            | Self::Closed { .. }
            | Self::Reserved(_)
            | Self::Conflict
            | Self::DamagedFile { .. }
            | Self::LostCommits(_)
            | Self::NotInCopy(_)
            | Self::Damaged(_)
            | Self::Random(_)
            | Self::Storage(_) => false,
            _ => true,
        }
    }

    /// Whether the cause is a file that is not there.
    pub fn is_missing_file(&self) -> bool {
        matches!(self.cause(), Self::NoMasterKey(_))
            || matches!(self.cause(), Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    pub(crate) fn damaged(path: &Path, what: impl ToString) -> Self {
        Self::DamagedFile { path: path.to_owned(), what: what.to_string() }
    }

    /// Whether the cause is that something stored cannot be read back as it was written.
    pub fn is_damage(&self) -> bool {
        use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, OutOfMemory};
        match self.cause() {
            Self::Io { source, .. } => {
                matches!(source.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
                    || source.raw_os_error() == Some(EIO)
            }
            Self::Catalogue(error) => !matches!(
                error.sqlite_error_code(),
                Some(CannotOpen | DatabaseBusy | DiskFull | OutOfMemory)
            ),
            Self::Seal(error) => matches!(error, SealError::Storage(_)),
            Self::Damaged(_)
            | Self::DamagedFile { .. }
            | Self::NotAKey(_)
            | Self::NotAJournal(_)
            | Self::Storage(_) => true,
            _ => false,
        }
    }

    /// What another write has reserved, if that is the cause.
    pub fn reserved(&self) -> Option<&str> {
        if let Self::Reserved(name) = self.cause() { Some(name) } else { None }
    }

    /// Whether the cause is a disk with no room.
    pub fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match self.cause() {
            Self::Io { source, .. } => {
                matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge)
            }
            Self::Catalogue(error) => {
                error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull)
            }
            _ => false,
        }
    }

    /// The error of this crate that came back through the engine or the prover, or else this one.
    pub(crate) fn cause(&self) -> &Self {
        match self {
            Self::Storage(StorageError::Io(cause))
            | Self::Seal(SealError::Storage(StorageError::Io(cause)))
            | Self::Prove(ProveError::Storage(StorageError::Io(cause))) => {
                cause.downcast_ref().unwrap_or(self)
            }
            _ => self,
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Policy(refusal.into())
    }
}

impl From<SealError> for Error {
    fn from(mut error: SealError) -> Self {
        // The engine knows only its own options.
        if let SealError::NoSuchOption { known, .. } = &mut error {
            *known = format!("{known}, {}", Policy::NAMES.join(", "));
        }
        Self::Seal(error)
    }
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        match malformed {
            Malformed::Later(later) => Self::Later(later),
            malformed => Self::Storage(malformed.into()),
        }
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

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        match error {
            PolicyError::NoSuchStream(name) => Self::NoSuchStream(name),
            PolicyError::Seal(error) => error.into(),
            PolicyError::Storage(error) => error.into(),
            PolicyError::Store(error) => {
                error.downcast().map_or_else(|other| StorageError::Io(other).into(), |own| *own)
            }
            error => Self::Policy(error),
        }
    }
}

impl From<Error> for PolicyError {
    fn from(error: Error) -> Self {
        Self::Store(Box::new(error))
    }
}
