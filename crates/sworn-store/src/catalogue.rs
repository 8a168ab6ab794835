//! Connections to the catalogue, the SQLite database that says what a directory holds.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

use crate::error::Error;

pub(crate) const FILE: &str = "catalogue.sqlite";
pub(crate) const VERSION: i64 = 1;
const TABLES: &str = include_str!("catalogue.sql");
/// Deleted bytes are overwritten, a commit is on disk before it returns, and the log shrinks.
const PRAGMAS: &str =
    "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304";
const MAX_IDLE: usize = 6;

/// The connections to one catalogue. Keeping them open spares each transaction the cost of
/// reading the schema, and SQLite that of tearing its log down.
pub(crate) struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

/// One transaction on the catalogue. It sees a single snapshot, and is rolled back unless it
/// is committed.
pub(crate) struct Catalogue {
    /// Absent only while this is dropped.
    connection: Option<Connection>,
    pool: Arc<Pool>,
}

impl Pool {
    /// The pool of the database in the file at `path`.
    pub(crate) fn new(path: &Path) -> Arc<Self> {
        // SQLite may take a name that starts with `file:` for a URI.
        Arc::new(Self { path: Path::new(".").join(path), idle: Mutex::default() })
    }

    pub(crate) fn read(self: &Arc<Self>) -> Result<Catalogue, Error> {
        self.connect("BEGIN")
    }

    pub(crate) fn write(self: &Arc<Self>) -> Result<Catalogue, Error> {
        self.connect("BEGIN IMMEDIATE")
    }

    /// A write that also fixes how the file is kept: with a log, and no larger than it must be.
    pub(crate) fn first_write(self: &Arc<Self>) -> Result<Catalogue, Error> {
        self.connect("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
    }

    /// Writes a copy of the newest commit to a file that is empty.
    pub(crate) fn copy_to(self: &Arc<Self>, path: &Path) -> Result<(), Error> {
        use std::os::unix::ffi::OsStrExt;
        let path = Path::new(".").join(path);
        self.connect("")?
            .run("VACUUM INTO CAST(? AS TEXT)", [path.as_os_str().as_bytes()])
            .map(drop)
    }

    fn connect(self: &Arc<Self>, begin: &str) -> Result<Catalogue, Error> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let connection = idle.map_or_else(|| self.open(), Ok)?;
        connection.execute_batch(begin)?;
        Ok(Catalogue { connection: Some(connection), pool: Arc::clone(self) })
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(PRAGMAS).map(|()| connection)
    }
}

impl Catalogue {
    /// The format version, which is 0 until the tables are made.
    pub(crate) fn version(&self) -> Result<i64, Error> {
        Ok(self.connection()?.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    pub(crate) fn create_tables(&self) -> Result<(), Error> {
        self.connection()?.execute_batch(TABLES)?;
        Ok(self.connection()?.pragma_update(None, "user_version", VERSION)?)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.connection()?.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    /// The first column of the first row, if there is one.
    pub(crate) fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Option<T>, Error> {
        self.one(sql, params, |row| row.get(0))
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        Ok(self
            .connection()?
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }

    /// Runs a statement, and returns how many rows it changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.connection()?.prepare_cached(sql)?.execute(params)?)
    }

    /// Runs an `INSERT`, and returns the ID of the new row.
    pub(crate) fn insert(&self, sql: &str, params: impl Params) -> Result<i64, Error> {
        Ok(self.connection()?.prepare_cached(sql)?.insert(params)?)
    }

    pub(crate) fn commit(&self) -> Result<(), Error> {
        self.run("COMMIT", []).map(drop)
    }

    fn connection(&self) -> rusqlite::Result<&Connection> {
        self.connection.as_ref().ok_or(rusqlite::Error::InvalidQuery)
    }
}

impl Drop for Catalogue {
    fn drop(&mut self) {
        let is_clean = |connection: &Connection| {
            connection.is_autocommit() || connection.execute_batch("ROLLBACK").is_ok()
        };
        let connection = self.connection.take().filter(is_clean);
        let mut idle = self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MAX_IDLE {
            idle.extend(connection);
        }
    }
}
