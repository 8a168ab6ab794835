//! Transactions on the catalogue, the SQLite database that says what a directory holds.
//!
//! All of the crate's SQL is in this module, behind typed functions in a file for each table or
//! few. Those that policy goes by implement the traits of [`sworn_policy::storage`].

mod arrivals;
mod changes;
mod damage;
mod deliveries;
mod digests;
mod directory;
mod grants;
mod loads;
mod migrations;
mod pool;
mod records;
mod repair;
mod segments;
mod staging;
mod streams;
mod subjects;
mod tables;
mod trees;
mod users;
mod views;
mod write_queue;

use std::cell::OnceCell;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use sworn_types::Timestamp;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::sync::hold;

use self::changes::Changes;
pub use self::damage::Damage;
pub(crate) use self::damage::Findings;
pub(crate) use self::migrations::VERSION;
use self::pool::Link;
pub(crate) use self::pool::Pool;
pub(crate) use self::segments::Segment;
pub use self::streams::Stream;
pub(crate) use self::tables::SCHEMA;
use self::tables::Table;
pub(crate) use self::trees::Place;
use self::write_queue::SLICE;
pub(crate) use self::write_queue::{Turn, WriteQueue};
use crate::cipher::Key;
use crate::error::{Error, Result};

pub(crate) const FILE: &str = "catalogue.sqlite";

/// One transaction on the catalogue, which is rolled back unless it is committed. A read sees a
/// single snapshot. So does a write, except of what it has not reserved if it gives way to others.
///
/// The functions that are handed a row must not use the catalogue.
pub(crate) struct Catalogue {
    /// Shared with whichever write takes the turn from this one.
    session: Arc<Mutex<Session>>,
    changes: Arc<Mutex<Changes>>,
    pub(crate) pool: Arc<Pool>,
    master: OnceCell<Arc<Key>>,
    turn: Option<(Arc<Turn>, WriteMode)>,
    /// Whether its changes go to a cluster's log, which takes a write whole.
    is_shared: bool,
}

/// A tuple with a field for each column.
trait FromRow: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error> {}

impl<T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>> FromRow for T {}

enum Session {
    Open(Link),
    /// Rolled back, until its turn comes again.
    Aside(Link),
    Closed,
}

/// How a write gets on with the others of its process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// It keeps the turn to its end, and fails at what another has reserved.
    Exclusive,
    /// It gives way to others, and waits for what they have reserved.
    Blocking,
    /// It gives way to others, and fails at what they have reserved.
    NonBlocking,
}

impl Session {
    /// Rolls back, unless the write must keep its turn.
    fn set_aside(&mut self, changes: &Mutex<Changes>) -> bool {
        let is_done = matches!(self, Self::Open(link)
            if !hold(changes).is_pinned && link.connection.execute_batch("ROLLBACK").is_ok());
        if is_done && let Self::Open(link) = std::mem::replace(self, Self::Closed) {
            *self = Self::Aside(link);
        }
        is_done
    }
}

impl Catalogue {
    /// Begins a write that has the `turn`. It keeps its changed rows if it may have to replay
    /// them, or if it `is_shared` with other nodes.
    pub(crate) fn write(
        pool: &Arc<Pool>,
        turn: &Arc<Turn>,
        mode: WriteMode,
        is_shared: bool,
    ) -> Result<Self> {
        let mut this = pool.write()?;
        hold(&this.changes).rows =
            (is_shared || mode != WriteMode::Exclusive).then(Default::default);
        this.turn = Some((Arc::clone(turn), mode));
        this.is_shared = is_shared;
        this.offer_turn(SLICE);
        Ok(this)
    }

    fn offer_turn(&self, slice: Duration) {
        if let Some((turn, WriteMode::Blocking | WriteMode::NonBlocking)) = &self.turn {
            let (session, changes) = (Arc::clone(&self.session), Arc::clone(&self.changes));
            let set_aside = move || session.try_lock().is_ok_and(|mut it| it.set_aside(&changes));
            turn.offer(slice, Box::new(set_aside));
        }
    }

    /// Runs `work` on the connection, once any write whose turn it is has had that.
    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut session = hold(&self.session);
        if let Some((turn, _)) = &self.turn {
            if turn.is_over() && session.set_aside(&self.changes) {
                turn.leave();
            }
            if let Session::Aside(_) = *session
                && let Session::Aside(link) = std::mem::replace(&mut *session, Session::Closed)
            {
                turn.retake();
                self.pool.end_doubt()?;
                let tables = self.pool.tables(&link.connection)?;
                if !self.is_shared {
                    self.stage(&tables, turn)?;
                }
                let start = Instant::now();
                link.connection.execute_batch("BEGIN IMMEDIATE")?;
                changes::replay(&link.connection, &tables, &self.changes)?;
                *session = Session::Open(link);
                // However much there is to replay, a third of the time goes on new work.
                self.offer_turn(SLICE.max(start.elapsed() / 2));
            }
        }
        match &*session {
            Session::Open(link) => Ok(work(&link.connection)?),
            _ => Err(Error::Conflict),
        }
    }

    /// Keeps the turn from now on.
    pub(crate) fn pin(&self) -> Result<()> {
        self.with(|_| {
            hold(&self.changes).is_pinned = true;
            Ok(())
        })
    }

    /// Keeps other writes from whatever is called `name`, until this one ends.
    pub(crate) fn reserve(&self, name: &str) -> Result<()> {
        self.wait_for(name, |turn| turn.try_reserve(name))
    }

    /// Whether [`reserve`](Self::reserve) would succeed at once.
    pub(crate) fn is_free(&self, name: &str) -> bool {
        self.turn.as_ref().is_none_or(|(turn, _)| turn.is_free(name))
    }

    /// Waits until no other write is under way, and then keeps the turn.
    pub(crate) fn be_alone(&self) -> Result<()> {
        self.pin_after(Turn::other)
    }

    /// Waits until no other write has reserved anything. One that is about to open every stream does
    /// this first, or it would keep those that it has opened from all others while it waited.
    pub(crate) fn await_others(&self) -> Result<()> {
        let was_pinned = hold(&self.changes).is_pinned;
        self.pin_after(Turn::other_owner).map(|()| hold(&self.changes).is_pinned = was_pinned)
    }

    /// It looks only while it has the turn, or short writes could keep it waiting for ever.
    fn pin_after(&self, find: fn(&Turn) -> Option<u64>) -> Result<()> {
        self.wait_for("the directory", |turn| self.pin().ok().and_then(|()| find(turn)))?;
        self.pin()
    }

    /// Waits for the end of each write that `find` gives, as it holds `what` is needed.
    fn wait_for(&self, what: &str, find: impl Fn(&Turn) -> Option<u64>) -> Result<()> {
        let Some((turn, mode)) = &self.turn else { return Ok(()) };
        while let Some(other) = find(turn) {
            if *mode != WriteMode::Blocking {
                return Err(Error::Reserved(what.to_owned()));
            }
            hold(&self.changes).is_pinned = false;
            let mut session = hold(&self.session);
            if !matches!(*session, Session::Aside(_)) && !session.set_aside(&self.changes) {
                return Err(Error::Conflict);
            }
            drop(session);
            turn.leave();
            turn.wait_for(other)?;
        }
        Ok(())
    }

    /// An ID for a new row of a table. A write that has given way may still come to use the last.
    fn next_id(&self, table: &'static str) -> Result<i64> {
        let sql = format!(
            "SELECT max(coalesce((SELECT max(id) FROM {table}), 0), \
             coalesce((SELECT CAST(seq AS INTEGER) FROM sqlite_sequence WHERE name = ?), 0))"
        );
        let stored: i64 = self.value(&sql, [table])?.unwrap_or(0);
        let mut last_ids = hold(&self.pool.last_ids);
        let last = last_ids.entry(table).or_default();
        *last = stored.max(*last).saturating_add(1);
        Ok(*last)
    }

    pub(crate) fn tables(&self) -> Result<Arc<[Table]>> {
        self.with(|connection| self.pool.tables(connection))
    }

    /// The format version, which is 0 until the tables are made.
    pub(crate) fn version(&self) -> Result<i64> {
        self.with(|it| it.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    /// Runs statements that take no parameters.
    fn run_all(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql))
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(|connection| connection.prepare_cached(sql)?.query_row(params, read).optional())
    }

    /// The first column of the first row, if there is one.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params, |row| row.get(0))
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with(|connection| connection.prepare_cached(sql)?.query_map(params, read)?.collect())
    }

    fn row<T: FromRow>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params, |row| row.try_into())
    }

    fn rows<T: FromRow>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.try_into())
    }

    /// The first column of each row.
    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.get(0))
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.with(|connection| connection.prepare_cached(sql)?.exists(params))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.count(sql, params).map(drop)
    }

    /// Runs a statement, and returns how many rows it changed.
    fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with(|connection| connection.prepare_cached(sql)?.execute(params))
    }

    /// Runs an `INSERT`, and returns the ID of the new row.
    fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.with(|connection| connection.prepare_cached(sql)?.insert(params))
    }

    /// The data directory that it is in.
    pub(crate) fn dir(&self) -> &Path {
        self.pool.path.parent().unwrap_or(&self.pool.path)
    }

    /// What `encode` writes, under the master key.
    pub(crate) fn encrypt(&self, encode: impl FnOnce(&mut Writer)) -> Result<Vec<u8>> {
        self.master()?.encrypt(&Writer::collect(encode))
    }

    /// The bytes that are stored under the master key.
    pub(crate) fn plain(&self, stored: &[u8]) -> Result<Vec<u8>> {
        let damaged = |_| Error::damaged(&self.pool.path, "a value fails its checksum");
        self.master()?.decrypt(stored).map_err(damaged)
    }

    /// Those of the first column of the first row, if there is one.
    fn plain_value(&self, sql: &str, params: impl Params) -> Result<Option<Vec<u8>>> {
        self.value::<Vec<u8>>(sql, params)?.map(|stored| self.plain(&stored)).transpose()
    }

    /// What `decode` reads from those.
    pub(crate) fn decrypt<T>(
        &self,
        stored: &[u8],
        decode: impl FnOnce(&mut Reader<'_>) -> Result<T, Malformed>,
    ) -> Result<T> {
        Ok(Reader::whole(&self.plain(stored)?, decode)?)
    }

    /// Runs `work`, whose SQL can call `function` of one blob by this name.
    fn with_function(
        &self,
        name: &str,
        function: impl Fn(&[u8]) -> Result<Vec<u8>> + Send + 'static,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let call = move |context: &mut Context<'_>| {
            function(&context.get::<Vec<u8>>(0)?)
                .map_err(|why| rusqlite::Error::UserFunctionError(why.into()))
        };
        self.with(|it| it.create_scalar_function(name, 1, FunctionFlags::SQLITE_UTF8, call))?;
        work().and(self.with(|connection| connection.remove_function(name, 1)))
    }

    /// Commits, and returns how many commits there have been if this one changed anything.
    pub(crate) fn commit(&self) -> Result<Option<i64>> {
        self.pin().and_then(|()| self.adopt_staged())?;
        let count = self.store_digests()?;
        self.run("COMMIT", []).inspect_err(|_| self.pool.is_in_doubt.store(true, Relaxed))?;
        Ok(count)
    }
}

impl Drop for Catalogue {
    fn drop(&mut self) {
        let session = std::mem::replace(&mut *hold(&self.session), Session::Closed);
        if let Session::Open(link) | Session::Aside(link) = session {
            self.pool.take_back(link);
        }
    }
}

/// A time as the catalogue stores it.
pub(crate) fn micros(time: Timestamp) -> i64 {
    time.nanos().div_euclid(1000) as i64
}

pub(crate) fn from_micros(micros: i64) -> Timestamp {
    Timestamp::clamped(i128::from(micros) * 1000)
}
