//! The one write path of a publisher: commands, sealed and committed under the write lock.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::SystemTime;

use sworn_engine::{Command, Definition, Moment, Sealer, check_name};
use sworn_proof::{Seed, Signer, State};
use sworn_query::codec::Malformed;
use sworn_query::{Directive, Privilege};

use crate::error::Error;
use crate::lock::WriteLock;
use crate::snapshot::Stream;
use crate::transaction::{Slot, Transaction};
use crate::{keys, users};

/// Changes that take effect together or not at all. After an error, it can only be dropped.
pub struct Sealing<'a> {
    pub(crate) transaction: Transaction<'a>,
    /// By name in lower case.
    sealers: BTreeMap<String, (Slot, Sealer)>,
    /// The certificate of a signing key that this write replaces.
    retired: Option<Vec<u8>>,
}

impl<'a> Sealing<'a> {
    /// Begins a write, after any that is under way.
    pub fn begin(lock: &'a WriteLock) -> Result<Self, Error> {
        let this = Self::reconciling(lock)?;
        match this.transaction.catalogue.value("SELECT name FROM streams WHERE restored", [])? {
            Some(name) => Err(Error::Restored(name)),
            None => Ok(this),
        }
    }

    /// Begins a write that may touch a stream which was restored.
    pub(crate) fn reconciling(lock: &'a WriteLock) -> Result<Self, Error> {
        lock.store().require_publisher()?;
        Ok(Self { transaction: lock.begin()?, sealers: BTreeMap::new(), retired: None })
    }

    /// The stream called `name` as the write has left it so far, with its slot.
    pub(crate) fn stream(&mut self, name: &str) -> Result<(Slot, &State), Error> {
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.transaction, name)?;
        Ok((*slot, sealer.state().ok_or_else(|| Error::NoSuchStream(name.to_owned()))?))
    }

    fn open<'s>(
        sealers: &'s mut BTreeMap<String, (Slot, Sealer)>,
        transaction: &mut Transaction<'_>,
        name: &str,
    ) -> Result<&'s mut (Slot, Sealer), Error> {
        Ok(match sealers.entry(name.to_ascii_lowercase()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                check_name(name)?;
                let (slot, stream) = transaction.open(name)?;
                entry.insert((slot, Sealer::new(name, stream.map(|stream| stream.claim))))
            }
        })
    }

    fn exists(&mut self, name: &str) -> Result<bool, Error> {
        Ok(Self::open(&mut self.sealers, &mut self.transaction, name)?.1.state().is_some())
    }

    /// Applies a command to the stream called `name`.
    pub fn apply(&mut self, name: &str, command: Command) -> Result<(), Error> {
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.transaction, name)?;
        if matches!(command, Command::Create(_)) && sealer.state().is_none() {
            // The last state of a dropped stream gives way.
            (*slot, *sealer) = (self.transaction.replace(name)?, Sealer::new(name, None));
        }
        Ok(sealer.apply(&mut self.transaction.storage(*slot), command, moment()?)?)
    }

    /// Carries out a statement, and returns the token of the user that it creates, if it does.
    pub fn direct(&mut self, directive: Directive) -> Result<Option<String>, Error> {
        match directive {
            Directive::CreateStream { name, if_absent: true, .. } if self.exists(&name)? => {}
            Directive::CreateStream { name, columns, options, .. } => {
                self.apply(&name, Command::Create(Definition::declare(&columns, &options)?))?
            }
            Directive::AlterStream { name, alterations } => {
                let commands = alterations.into_iter().map(Command::Alter);
                commands
                    .chain([Command::Tick])
                    .try_for_each(|command| self.apply(&name, command))?
            }
            Directive::DropStream { name, if_present: true } if !self.exists(&name)? => {}
            Directive::DropStream { name, .. } => {
                let (Slot(id), _) = self.stream(&name)?;
                self.apply(&name, Command::Drop)?;
                for sql in ["grants", "receipts", "bookmarks"]
                    .map(|table| format!("DELETE FROM {table} WHERE stream = ?"))
                {
                    self.transaction.catalogue.run(&sql, [id])?;
                }
            }
            Directive::CreateUser { name, is_superuser } => {
                return users::create(&self.transaction.catalogue, &name, is_superuser).map(Some);
            }
            Directive::DropUser { name, if_present } => {
                users::remove(&self.transaction.catalogue, &name, if_present)?
            }
            Directive::Grant { is_granted, privilege: Privilege::PublicSelect, stream } => {
                self.apply(&stream, Command::Publish(is_granted))?
            }
            Directive::Grant { is_granted, privilege: Privilege::Insert(user), stream } => {
                let (slot, _) = self.stream(&stream)?;
                users::allow_insert(&self.transaction.catalogue, slot, &user, is_granted)?
            }
        }
        Ok(None)
    }

    /// Makes the key with this certificate the signing key, and signs every head again with it.
    pub(crate) fn rotate(&mut self, certificate: &[u8]) -> Result<(), Error> {
        let (store, catalogue) = (self.transaction.lock().store(), &self.transaction.catalogue);
        let old: Vec<u8> =
            catalogue.value("SELECT certificate FROM directory", [])?.unwrap_or_default();
        if Signer::serial(certificate)? <= Signer::serial(&old)? {
            return Err(Malformed::Invalid("certificate").into());
        }
        catalogue.run("UPDATE directory SET certificate = ?", [certificate])?;
        let signer = store.signer(catalogue)?;
        let names: Vec<String> =
            catalogue.all("SELECT name FROM streams WHERE NOT restored", [], |row| row.get(0))?;
        for name in names {
            if let Some(Stream { head, id, .. }) = Stream::find(&self.transaction.catalogue, &name)?
            {
                head.verify(store.key()).map_err(|_| Malformed::Invalid("head"))?;
                self.transaction
                    .set_head(Slot(id), head.with_heartbeat(&signer, moment()?.now)?)?;
            }
        }
        self.retired = Some(old);
        Ok(())
    }

    /// Gives a stream a new origin and a new log, and keeps its rows.
    pub(crate) fn start_anew(&mut self, name: &str) -> Result<(), Error> {
        let (slot, Some(stream)) = self.transaction.open(name)? else {
            return Err(Error::NoSuchStream(name.to_owned()));
        };
        for sql in [
            "DELETE FROM log WHERE stream = ?",
            "UPDATE nodes SET stamp = 1 WHERE stream = ?",
            "UPDATE blobs SET stamp = 1 WHERE stream = ?",
            "UPDATE streams SET witnessed = NULL WHERE id = ?",
        ] {
            self.transaction.catalogue.run(sql, [slot.0])?;
        }
        self.sealers
            .insert(name.to_ascii_lowercase(), (slot, Sealer::anew(stream.claim.state, moment()?)));
        Ok(())
    }

    /// Returns once the changes are durable and checkpoints hold them.
    pub fn commit(mut self) -> Result<(), Error> {
        let store = self.transaction.lock().store();
        let signer = store.signer(&self.transaction.catalogue)?;
        for (slot, sealer) in self.sealers.into_values() {
            let head = sealer.seal(&mut self.transaction.storage(slot), &signer, moment()?)?;
            head.map_or(Ok(()), |head| self.transaction.set_head(slot, head))?;
        }
        self.transaction.commit()?;
        self.retired.map_or(Ok(()), |old| keys::retire(store.dir(), &old))
    }
}

/// The time, and fresh randomness.
pub fn moment() -> Result<Moment, Error> {
    Ok(Moment { now: SystemTime::now().into(), seed: Seed(keys::random()?) })
}
