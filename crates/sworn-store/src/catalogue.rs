//! Connections to the catalogue, the SQLite database that says what a directory holds.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

use crate::error::Error;

pub(crate) const FILE: &str = "catalogue.sqlite";
pub(crate) const VERSION: i64 = 1;
const TABLES: &str = include_str!("catalogue.sql");

/// One transaction on the catalogue. It sees a single snapshot, and is rolled back unless it
/// is committed.
pub(crate) struct Catalogue(Connection);

impl Catalogue {
    pub(crate) fn read(data: &Path) -> Result<Self, Error> {
        Self::connect(data, "BEGIN")
    }

    /// Deleted bytes are overwritten, and a commit is on disk before it returns.
    pub(crate) fn write(data: &Path) -> Result<Self, Error> {
        Self::connect(
            data,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; BEGIN IMMEDIATE",
        )
    }

    /// A connection that has read the catalogue, and holds no snapshot.
    pub(crate) fn idle(data: &Path) -> Result<Self, Error> {
        let catalogue = Self::connect(data, "")?;
        catalogue.version().map(|_| catalogue)
    }

    fn connect(data: &Path, begin: &str) -> Result<Self, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // SQLite may take a name that starts with `file:` for a URI.
        let connection = Connection::open_with_flags(Path::new(".").join(data).join(FILE), flags)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.execute_batch(begin)?;
        Ok(Self(connection))
    }

    /// The format version, which is 0 until the tables are made.
    pub(crate) fn version(&self) -> Result<i64, Error> {
        Ok(self.0.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    pub(crate) fn create_tables(&self) -> Result<(), Error> {
        self.0.execute_batch(TABLES)?;
        Ok(self.0.pragma_update(None, "user_version", VERSION)?)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        Ok(self.0.prepare_cached(sql)?.query_map([], read)?.collect::<Result<_, _>>()?)
    }

    /// Runs a statement, and returns how many rows it changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    /// Runs an `INSERT`, and returns the ID of the new row.
    pub(crate) fn insert(&self, sql: &str, params: impl Params) -> Result<i64, Error> {
        Ok(self.0.prepare_cached(sql)?.insert(params)?)
    }

    pub(crate) fn commit(&self) -> Result<(), Error> {
        Ok(self.0.execute_batch("COMMIT")?)
    }
}
