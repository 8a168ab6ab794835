//! The write lock, which one process at a time holds on a data directory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sworn_engine::Moment;
use sworn_types::Timestamp;
use sworn_verify::Seed;

use super::Transaction;
use super::sweep::sweep;
use crate::catalogue::{Stream, Turn, WriteMode, WriteQueue, micros};
use crate::cluster::Log;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::{files, keys, socket};

/// The right to write to a directory. The system releases it if the process dies.
pub struct WriteLock {
    store: Arc<Store>,
    file: File,
    queue: Arc<WriteQueue>,
    pub(crate) observer: OnceLock<Box<dyn Observer>>,
    pub(crate) log: OnceLock<Arc<dyn Log>>,
    moments: Option<Box<dyn Fn() -> Moment + Send + Sync>>,
}

/// A server's part in each write, whoever makes it.
pub trait Observer: Send + Sync {
    /// These streams have new heads, which are durable. No other write begins until this returns.
    fn committed(&self, streams: &[Stream]);

    /// The least size of a stream's log that a witness holds, given what was last recorded.
    fn witnessed(&self, name: &str, recorded: Option<u64>) -> Option<u64>;
}

impl WriteLock {
    /// Takes the lock, unless another process has it, and clears away what a crash left.
    pub fn try_take(store: &Arc<Store>) -> Result<Option<Self>> {
        let Some(file) = files::try_lock(&store.dir().join(files::LOCK))? else { return Ok(None) };
        store.pool.secure_log()?;
        let lock = Self {
            store: Arc::clone(store),
            file,
            queue: Arc::default(),
            observer: OnceLock::new(),
            log: OnceLock::new(),
            moments: None,
        };
        let turn = lock.take_turn();
        sweep(store, &turn, true)?;
        store.pool.unstage_abandoned(&turn, true)?;
        Ok(Some(lock))
    }

    /// Takes the lock for good. It waits for a command that has it, but not for a server.
    pub fn take(store: &Arc<Store>, on_wait: impl FnOnce()) -> Result<Self> {
        Self::take_unless_served(store, on_wait)?
            .ok_or_else(|| Error::Locked(store.dir().to_owned()))
    }

    /// Takes the lock, unless a server has it. While some other command has it, this calls
    /// `on_wait` once and waits.
    pub(crate) fn take_unless_served(
        store: &Arc<Store>,
        on_wait: impl FnOnce(),
    ) -> Result<Option<Self>> {
        let mut on_wait = Some(on_wait);
        loop {
            match Self::try_take(store)? {
                // Only its own server ever writes to the directory of a mirror or of a cluster's node.
                None if store.is_publisher()
                    && !socket::is_served(store.dir())
                    && store.membership()?.is_none() => {}
                outcome => return Ok(outcome),
            }
            on_wait.take().into_iter().for_each(|notify| notify());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Tells `observer` of every write from now on. A lock has only its first.
    pub fn observe(&self, observer: impl Observer + 'static) {
        self.observer.get_or_init(|| Box::new(observer));
    }

    /// Has every write go through a cluster's `log` from now on. A lock has only its first.
    pub fn replicate(&self, log: Arc<dyn Log>) {
        self.log.get_or_init(|| log);
    }

    /// The directory.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Begins a write that keeps its turn to the end.
    pub fn begin(&self) -> Result<Transaction<'_>> {
        Transaction::begin(self, WriteMode::Exclusive)
    }

    pub(crate) fn take_turn(&self) -> Turn {
        self.queue.take()
    }

    /// Whether a write still has what an [`Error::Reserved`] named.
    pub fn is_reserved(&self, name: &str) -> bool {
        self.queue.is_reserved(name)
    }

    /// Notes the number of a commit that is durable. A note that is lost only checks less.
    pub(crate) fn note_commit(&self, count: i64) {
        let _ = self.file.write_all_at([count, !count].map(i64::to_le_bytes).as_flattened(), 0);
    }

    /// Takes the time and all seeds from `moments`, so that a test can make the same write twice.
    pub fn with_moments(self, moments: impl Fn() -> Moment + Send + Sync + 'static) -> Self {
        Self { moments: Some(Box::new(moments)), ..self }
    }

    /// The time, and fresh randomness.
    pub fn moment(&self) -> Result<Moment> {
        match &self.moments {
            Some(moments) => Ok(moments()),
            None => Ok(Moment { now: self.store.now(), seed: Seed(keys::random()?) }),
        }
    }

    /// Purges what is due. A reader's old snapshot can put a part of that off until the next call.
    pub fn purge(&self) -> Result<()> {
        self.purge_up_to(self.moment()?.now)
    }

    pub(crate) fn purge_up_to(&self, time: Timestamp) -> Result<()> {
        if !self.store().snapshot()?.catalogue.is_purge_due(time)? {
            return Ok(());
        }
        let due = self.store().pool.read()?.segments_to_purge(time)?;
        // One segment at a time, so that one which is damaged or reserved keeps no other.
        let purge = |segment: i64| {
            let mut transaction = Transaction::begin(self, WriteMode::NonBlocking)?;
            transaction.purge(segment).and_then(|()| transaction.commit())
        };
        let failures = due.into_iter().filter_map(|segment| purge(segment).err());
        let failures = Vec::from_iter(failures.filter(|error| error.reserved().is_none()));
        if self.store().pool.read()?.purge_deadline()?.is_some_and(|it| it <= micros(time)) {
            self.empty_log()?;
        }
        failures.into_iter().next().map_or(Ok(()), Err)
    }

    /// Empties the catalogue's write-ahead log, unless a reader needs it. Each node has its own.
    pub(crate) fn empty_log(&self) -> Result<()> {
        let (_turn, pool) = (self.take_turn(), &self.store().pool);
        if pool.empty_log()? {
            let catalogue = pool.write()?;
            catalogue.set_purge_deadline(None)?;
            catalogue.commit()?;
        }
        Ok(())
    }
}
