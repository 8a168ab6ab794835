//! The connections to a catalogue.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use sworn_types::sync::hold;

use super::changes::{self, Changes};
use super::damage::Findings;
use super::tables::Table;
use super::{Catalogue, Session};
use crate::cipher::Key;
use crate::error::Result;

/// Deleted bytes are overwritten, a commit is on disk before it returns, and the log shrinks.
const PRAGMAS: &str = "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304; PRAGMA cell_size_check = ON";
const MAX_IDLE: usize = 6;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Emptying the log holds up every write while it waits for readers.
const EMPTYING_TIMEOUT: Duration = Duration::from_millis(100);

/// The connections to one catalogue. Keeping them open spares each transaction the cost of
/// reading the schema, and SQLite that of tearing its log down.
#[derive(Default)]
pub(crate) struct Pool {
    pub(crate) path: PathBuf,
    /// Those that have only read, and those that are set up to write.
    idle: [Mutex<Vec<Link>>; 2],
    /// The master key that was last needed, and a ciphertext that it opens.
    pub(super) master: Mutex<Option<(Vec<u8>, Arc<Key>)>>,
    tables: OnceLock<Arc<[Table]>>,
    /// The last ID that each table has given out, even to a write that was rolled back.
    pub(super) last_ids: Mutex<HashMap<&'static str, i64>>,
    /// The writes that have committed rows ahead, each with whether it has ended.
    pub(super) staging: Mutex<HashMap<u64, bool>>,
    has_triggers: bool,
    is_secured: AtomicBool,
    /// Whether the log may hold a commit that did not take effect, and yet could.
    pub(crate) is_in_doubt: AtomicBool,
    pub(crate) findings: Arc<Findings>,
}

/// A connection, and what hears of its changes if it is one that writes.
pub(super) struct Link {
    pub(super) connection: Connection,
    changes: Option<Arc<Mutex<Changes>>>,
}

impl Pool {
    /// The pool of the database in the file at `path`.
    pub(crate) fn new(path: &Path) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), has_triggers: true, ..Self::default() })
    }

    /// Like [`new`](Self::new), for repeating changes that include what the triggers did.
    pub(crate) fn without_triggers(path: &Path) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), ..Self::default() })
    }

    pub(crate) fn read(self: &Arc<Self>) -> Result<Catalogue> {
        self.connect(false, "BEGIN")
    }

    pub(crate) fn write(self: &Arc<Self>) -> Result<Catalogue> {
        self.end_doubt()?;
        self.connect(true, "BEGIN IMMEDIATE")
    }

    /// A write of which the digests hear nothing.
    pub(crate) fn write_unwatched(self: &Arc<Self>) -> Result<Catalogue> {
        self.connect(false, "BEGIN IMMEDIATE")
    }

    /// Fixes how a new file is kept: with a log, and no larger than it must be.
    pub(crate) fn format(self: &Arc<Self>) -> Result<()> {
        self.connect(false, "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL").map(drop)
    }

    /// Writes a copy of the newest commit to a file that is empty.
    pub(crate) fn copy_to(self: &Arc<Self>, path: &Path) -> Result<()> {
        use std::os::unix::ffi::OsStrExt;
        let path = Path::new(".").join(path);
        self.connect(false, "")?.run("VACUUM INTO CAST(? AS TEXT)", [path.as_os_str().as_bytes()])
    }

    /// Empties the write-ahead log, which holds pages as they once were, unless a reader needs them.
    pub(crate) fn empty_log(self: &Arc<Self>) -> Result<bool> {
        self.connect(false, "")?.with(|connection| {
            connection.busy_timeout(EMPTYING_TIMEOUT)?;
            let is_blocked: rusqlite::Result<bool> =
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
            connection.busy_timeout(BUSY_TIMEOUT)?;
            Ok(!is_blocked?)
        })
    }

    /// Makes sure that a commit whose outcome is unknown never takes effect, with a durable one in
    /// its place that changes nothing.
    pub(crate) fn end_doubt(self: &Arc<Self>) -> Result<()> {
        let commit_nothing = || {
            let catalogue = self.write_unwatched()?;
            catalogue.run_all(&format!("PRAGMA user_version = {}; COMMIT", catalogue.version()?))
        };
        if self.is_in_doubt.load(Relaxed) {
            // On a full disk, the log's own space is all that there is to write in.
            commit_nothing().or_else(|error| match error.is_disk_full() {
                true => self.empty_log().and_then(|_| commit_nothing()),
                false => Err(error),
            })?;
            self.is_in_doubt.store(false, Relaxed);
        }
        Ok(())
    }

    /// Copies the log's commits to the database, once in a process. A recovery may have taken one
    /// whose sync had failed, and which is only in memory.
    pub(crate) fn secure_log(self: &Arc<Self>) -> Result<()> {
        if !self.is_secured.load(Relaxed) {
            self.connect(false, "")?.value::<bool>("PRAGMA wal_checkpoint(PASSIVE)", [])?;
            self.is_secured.store(true, Relaxed);
        }
        Ok(())
    }

    pub(super) fn tables(&self, connection: &Connection) -> rusqlite::Result<Arc<[Table]>> {
        if let Some(tables) = self.tables.get() {
            return Ok(Arc::clone(tables));
        }
        Table::all(connection).map(|tables| Arc::clone(self.tables.get_or_init(|| tables.into())))
    }

    fn connect(self: &Arc<Self>, is_watched: bool, begin: &str) -> Result<Catalogue> {
        let idle = hold(&self.idle[usize::from(is_watched)]).pop();
        let link = idle.map_or_else(|| self.open(is_watched), Ok)?;
        link.connection.execute_batch(begin)?;
        Ok(Catalogue {
            changes: link.changes.clone().unwrap_or_default(),
            session: Arc::new(Mutex::new(Session::Open(link))),
            pool: Arc::clone(self),
            master: OnceCell::new(),
            turn: None,
            is_shared: false,
        })
    }

    fn open(&self, is_watched: bool) -> rusqlite::Result<Link> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // SQLite may take a name that starts with `file:` for a URI.
        let connection = Connection::open_with_flags(Path::new(".").join(&self.path), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(192);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, self.has_triggers)?;
        connection.execute_batch(PRAGMAS)?;
        let changes = is_watched.then(Arc::default);
        if let Some(changes) = &changes {
            changes::watch(&connection, &self.tables(&connection)?, changes)?;
        }
        Ok(Link { connection, changes })
    }

    /// Rolls back what `link` has not committed, and keeps it for the next transaction.
    pub(super) fn take_back(&self, link: Link) {
        if link.connection.is_autocommit() || link.connection.execute_batch("ROLLBACK").is_ok() {
            link.changes.iter().for_each(|changes| *hold(changes) = Changes::default());
            let mut idle = hold(&self.idle[usize::from(link.changes.is_some())]);
            if idle.len() < MAX_IDLE {
                idle.push(link);
            }
        }
    }
}
