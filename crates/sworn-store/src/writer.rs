//! The one write path of a publisher: commands, sealed and committed by whoever has the lock.

use std::sync::Arc;
use std::time::SystemTime;

use sworn_engine::{Command, Moment, Sealer, check_name};
use sworn_proof::{Seed, Signer};

use crate::error::Error;
use crate::forward::Forwarded;
use crate::keys;
use crate::lock::WriteLock;
use crate::store::Store;
use crate::transaction::Transaction;

/// A way to write to a publisher's directory.
pub struct Writer(Route);

enum Route {
    Here(WriteLock),
    /// A server holds the lock, and takes writes on its socket.
    Server(Arc<Store>),
}

/// Commands to one stream that take effect together or not at all.
pub struct Write<'a>(Target<'a>);

enum Target<'a> {
    Here(Box<Sealing<'a>>),
    Server(Forwarded),
}

impl Writer {
    /// Takes the write lock, or finds the server that holds it. While some other command has
    /// the lock, this calls `on_wait` once and waits.
    pub fn open(store: &Arc<Store>, on_wait: impl FnOnce()) -> Result<Self, Error> {
        store.signer()?;
        Ok(Self(
            WriteLock::take_unless_served(store, on_wait)?
                .map_or_else(|| Route::Server(Arc::clone(store)), Route::Here),
        ))
    }

    /// Begins a write to the stream called `name`.
    pub fn begin(&self, name: &str) -> Result<Write<'_>, Error> {
        Ok(Write(match &self.0 {
            Route::Here(lock) => Target::Here(Box::new(Sealing::begin(lock, name)?)),
            Route::Server(store) => Target::Server(Forwarded::begin(store.dir(), name)?),
        }))
    }
}

impl Write<'_> {
    /// Adds a command. After an error, the write can only be dropped.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        match &mut self.0 {
            Target::Here(sealing) => sealing.apply(command),
            Target::Server(forwarded) => forwarded.apply(&command),
        }
    }

    /// Returns once the commands are durable and a checkpoint holds them.
    pub fn commit(self) -> Result<(), Error> {
        match self.0 {
            Target::Here(sealing) => sealing.commit(),
            Target::Server(forwarded) => forwarded.commit(),
        }
    }
}

/// A write in the process that holds the lock.
pub(crate) struct Sealing<'a> {
    transaction: Transaction<'a>,
    sealer: Sealer,
    signer: &'a Signer,
}

impl<'a> Sealing<'a> {
    pub(crate) fn begin(lock: &'a WriteLock, name: &str) -> Result<Self, Error> {
        check_name(name)?;
        let transaction = lock.begin(name)?;
        Ok(Self {
            sealer: Sealer::new(name, transaction.held().cloned()),
            transaction,
            signer: lock.store().signer()?,
        })
    }

    pub(crate) fn apply(&mut self, command: Command) -> Result<(), Error> {
        Ok(self.sealer.apply(&mut self.transaction, command, moment()?)?)
    }

    pub(crate) fn commit(mut self) -> Result<(), Error> {
        let head = self.sealer.seal(&mut self.transaction, self.signer, moment()?)?;
        head.map_or(Ok(()), |head| self.transaction.commit(&head))
    }
}

fn moment() -> Result<Moment, Error> {
    Ok(Moment { now: SystemTime::now().into(), seed: Seed(keys::random()?) })
}
