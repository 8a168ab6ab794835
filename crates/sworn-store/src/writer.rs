//! Getting a command's writes to whichever process holds the lock.

use std::sync::Arc;

use sworn_engine::Command;
use sworn_policy::Report;
use sworn_types::Timestamp;

use crate::error::{Error, Result};
use crate::forward::Forwarded;
use crate::sealing::Sealing;
use crate::socket;
use crate::step::Step;
use crate::store::Store;
use crate::transaction::WriteLock;
use crate::upkeep::run_upkeep;

/// A way to write to a publisher's directory.
pub struct Writer(Route);

enum Route {
    Here(WriteLock),
    /// A server holds the lock, and takes writes on its socket.
    Server(Arc<Store>),
}

/// Steps that take effect together or not at all.
pub struct Write<'a>(Target<'a>);

enum Target<'a> {
    Here(Box<Sealing<'a>>),
    Server(Forwarded),
}

impl Writer {
    /// Takes the write lock, or finds the server that holds it. While some other command has
    /// the lock, this calls `on_wait` once and waits.
    pub fn open(store: &Arc<Store>, on_wait: impl FnOnce()) -> Result<Self> {
        store.require_publisher()?;
        if store.membership()?.is_some() && !socket::is_served(store.dir()) {
            return Err(Error::InCluster(store.dir().to_owned()));
        }
        let lock = WriteLock::take_unless_served(store, on_wait)?;
        Ok(Self(lock.map_or_else(|| Route::Server(Arc::clone(store)), Route::Here)))
    }

    /// Begins a write.
    pub fn begin(&self) -> Result<Write<'_>> {
        Ok(Write(match &self.0 {
            Route::Here(lock) => {
                // A stream in which this fails is then passed over, and fails only its own writes.
                let _ = run_upkeep(lock, &[]);
                Target::Here(Box::new(Sealing::begin(lock)?))
            }
            Route::Server(store) => Target::Server(Forwarded::begin(store.dir())?),
        }))
    }

    /// Makes a write of one step.
    pub fn write(&self, step: Step) -> Result<Report> {
        self.write_all([step])
    }

    /// Makes one write of these steps.
    pub fn write_all(&self, steps: impl IntoIterator<Item = Step>) -> Result<Report> {
        let mut write = self.begin()?;
        steps.into_iter().try_for_each(|step| write.take(step))?;
        write.commit()
    }

    /// Purges removed rows at once and rebuilds their covers, unless a server is there to do that.
    pub fn tidy(&self) -> Result<()> {
        let Route::Here(lock) = &self.0 else { return Ok(()) };
        let states = lock.store().snapshot()?.streams()?.into_iter().map(|it| it.claim.state);
        for state in states.filter(|state| !state.is_dropped && state.covered < state.rows.end) {
            let mut sealing = Sealing::begin(lock)?;
            let covered = sealing.arrange(&state.name, Command::Cover);
            match covered.and_then(|()| sealing.commit()) {
                // Covers only make proofs smaller, and the purge must not wait for a repair.
                Err(error) if !error.is_damage() => return Err(error),
                _ => {}
            }
        }
        lock.purge_up_to(Timestamp::clamped(i128::MAX))
    }
}

impl Write<'_> {
    /// Whether a server makes it, whose other writes wait between its steps.
    pub fn is_served(&self) -> bool {
        matches!(self.0, Target::Server(_))
    }

    /// Adds a step. After an error, the write can only be dropped.
    pub fn take(&mut self, step: Step) -> Result<()> {
        match &mut self.0 {
            Target::Here(sealing) => sealing.take(step),
            Target::Server(forwarded) => forwarded.take(&step),
        }
    }

    /// Returns once the steps are durable and checkpoints hold them.
    pub fn commit(self) -> Result<Report> {
        match self.0 {
            Target::Here(sealing) => {
                let lock = sealing.lock();
                // If this fails, the bytes stay only until the next command.
                sealing.commit().inspect(|_| drop(lock.purge()))
            }
            Target::Server(forwarded) => forwarded.commit(),
        }
    }
}
