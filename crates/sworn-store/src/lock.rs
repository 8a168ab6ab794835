//! The write lock, which one process at a time holds on a data directory.

use std::fs::{File, TryLockError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::catalogue::Catalogue;
use crate::error::{Error, at};
use crate::store::Store;
use crate::transaction::{Transaction, sweep};
use crate::{files, forward};

pub(crate) const FILE: &str = "write.lock";

/// The right to write to a directory. The system releases it if the process dies.
pub struct WriteLock {
    store: Arc<Store>,
    _file: File,
    /// SQLite tears its log down whenever the last connection closes. This one stays open.
    _idle: Mutex<Catalogue>,
    /// Held by the one transaction that is under way.
    turn: Mutex<()>,
}

impl WriteLock {
    /// Takes the lock, unless another process has it, and clears away what a crash left.
    fn try_take(store: &Arc<Store>) -> Result<Option<Self>, Error> {
        let path = store.dir().join(FILE);
        let file = files::open_private(&path)?;
        match file.try_lock() {
            Ok(()) => sweep(store.dir())?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
        }
        let idle = Mutex::new(Catalogue::idle(store.dir())?);
        Ok(Some(Self {
            store: Arc::clone(store),
            _file: file,
            _idle: idle,
            turn: Mutex::default(),
        }))
    }

    /// Takes the lock for a server. It waits for a command that has it, but not for another server.
    pub fn take_for_server(store: &Arc<Store>, on_wait: impl FnOnce()) -> Result<Self, Error> {
        Self::take_unless_served(store, on_wait)?
            .ok_or_else(|| Error::Locked(store.dir().to_owned()))
    }

    /// Takes the lock, unless a server has it. While some other command has it, this calls
    /// `on_wait` once and waits.
    pub(crate) fn take_unless_served(
        store: &Arc<Store>,
        on_wait: impl FnOnce(),
    ) -> Result<Option<Self>, Error> {
        let mut on_wait = Some(on_wait);
        loop {
            match Self::try_take(store)? {
                // Only a mirror's own server ever writes to its directory.
                None if store.signer().is_ok() && !forward::is_served(store.dir()) => {}
                outcome => return Ok(outcome),
            }
            on_wait.take().into_iter().for_each(|notify| notify());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The directory.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Begins a write to the stream called `name`, after any that is under way.
    pub fn begin(&self, name: &str) -> Result<Transaction<'_>, Error> {
        Transaction::begin(
            self.store.dir(),
            name,
            self.turn.lock().unwrap_or_else(PoisonError::into_inner),
        )
    }
}
