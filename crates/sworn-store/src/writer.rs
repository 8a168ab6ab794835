//! Getting a command's writes to whichever process holds the lock.

use std::sync::Arc;

use crate::error::Error;
use crate::forward::Forwarded;
use crate::lock::WriteLock;
use crate::sealing::Sealing;
use crate::step::Step;
use crate::store::Store;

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
    pub fn open(store: &Arc<Store>, on_wait: impl FnOnce()) -> Result<Self, Error> {
        store.require_publisher()?;
        let lock = WriteLock::take_unless_served(store, on_wait)?;
        Ok(Self(lock.map_or_else(|| Route::Server(Arc::clone(store)), Route::Here)))
    }

    /// Begins a write.
    pub fn begin(&self) -> Result<Write<'_>, Error> {
        Ok(Write(match &self.0 {
            Route::Here(lock) => Target::Here(Box::new(Sealing::begin(lock)?)),
            Route::Server(store) => Target::Server(Forwarded::begin(store.dir())?),
        }))
    }

    /// Makes a write of one step, and returns the token of each user that it creates.
    pub fn write(&self, step: Step) -> Result<Vec<String>, Error> {
        let mut write = self.begin()?;
        let tokens = write.take(step)?;
        write.commit().map(|()| tokens)
    }
}

impl Write<'_> {
    /// Adds a step, and returns the token of each user that it creates. After an error, the
    /// write can only be dropped.
    pub fn take(&mut self, step: Step) -> Result<Vec<String>, Error> {
        match &mut self.0 {
            Target::Here(sealing) => sealing.take(step),
            Target::Server(forwarded) => forwarded.take(&step),
        }
    }

    /// Returns once the steps are durable and checkpoints hold them.
    pub fn commit(self) -> Result<(), Error> {
        match self.0 {
            Target::Here(sealing) => sealing.commit(),
            Target::Server(forwarded) => forwarded.commit(),
        }
    }
}

/// Does what the time calls for in these streams, if no other process is there to do it.
pub fn tick_unless_locked(store: &Arc<Store>, names: &[&str]) -> Result<(), Error> {
    let mut streams = store.snapshot()?.streams()?;
    let is_restored = streams.iter().any(|stream| stream.is_restored);
    streams.retain(|stream| {
        let state = &stream.claim.state;
        state.settings.needs_ticks()
            && (names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(&state.name)))
    });
    if streams.is_empty() || is_restored || !store.is_publisher() {
        return Ok(());
    }
    let Some(lock) = WriteLock::try_take(store)? else { return Ok(()) };
    let mut sealing = Sealing::begin(&lock)?;
    streams
        .into_iter()
        .try_for_each(|stream| sealing.take(Step::Tick(stream.claim.state.name)).map(drop))?;
    sealing.commit()
}
