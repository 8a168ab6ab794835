//! Backups, and bringing a restored publisher back into use without forking its history.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use sworn_engine::Ledger;
use sworn_proof::Head;

use crate::catalogue::{self, Pool};
use crate::error::{Error, at};
use crate::lock::WriteLock;
use crate::sealing::{Sealing, moment};
use crate::segments::{self, Segments};
use crate::store::Store;
use crate::transaction::{Slot, Transaction};
use crate::{files, keys};

impl Store {
    /// Copies the directory as one commit left it, while writes go on. A publisher's copy is
    /// marked as restored, and so signs nothing until it is reconciled.
    pub fn back_up(self: &Arc<Self>, to: &Path) -> Result<(), Error> {
        files::create_private_dir(to)?;
        if !files::is_empty(to)? {
            return Err(Error::NotEmpty(to.to_owned()));
        }
        // Until the catalogue has its name, the copy is not a data directory.
        let draft = to.join("catalogue.draft");
        let (sources, copies) = (Segments::new(self.dir()), Segments::new(to));
        let segments = self.read(|_| {
            files::open_private(&draft)?.set_len(0).map_err(at(&draft))?;
            self.pool.copy_to(&draft)?;
            let sql = "SELECT id, size FROM segments";
            let sizes =
                Pool::new(&draft).read()?.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
            // A file that is open can still be read after a write has deleted it.
            let open = |(id, size): (i64, u64)| {
                let file = File::open(sources.path(id)).map_err(at(&sources.path(id)))?;
                Ok((id, file.take(segments::file_bytes(size))))
            };
            sizes.into_iter().map(open).collect::<Result<Vec<_>, Error>>()
        })?;
        files::create_private_dir(&to.join(segments::DIRECTORY))?;
        segments.into_iter().try_for_each(|(id, source)| copy(source, &copies.path(id)))?;
        copies.sync()?;
        if self.is_publisher() {
            let (from, to) = (self.dir().join(keys::DIRECTORY), to.join(keys::DIRECTORY));
            files::create_private_dir(&to)?;
            for entry in std::fs::read_dir(&from).map_err(at(&from))?.flatten() {
                copy(
                    File::open(entry.path()).map_err(at(&entry.path()))?,
                    &to.join(entry.file_name()),
                )?;
            }
            files::sync_dir(&to)?;
        }

        let catalogue = Pool::new(&draft).first_write()?;
        catalogue.run("UPDATE streams SET restored = ?", [self.is_publisher()])?;
        catalogue.commit()?;
        drop(catalogue);
        std::fs::rename(&draft, to.join(catalogue::FILE)).map_err(at(&draft))?;
        files::sync_dir(to)
    }
}

fn copy(mut source: impl Read, path: &Path) -> Result<(), Error> {
    let mut file = files::open_private(path)?;
    io::copy(&mut source, &mut file).and_then(|_| file.sync_all()).map_err(at(path))
}

impl WriteLock {
    /// Marks every stream as restored, for a directory that was copied by other means.
    pub fn mark_restored(&self) -> Result<(), Error> {
        self.store().require_publisher()?;
        let transaction = self.begin()?;
        transaction.catalogue.run("UPDATE streams SET restored = 1", [])?;
        transaction.commit()
    }

    /// Gives a restored stream a new origin, so that nothing it signs can conflict.
    pub fn start_anew(&self, name: &str) -> Result<(), Error> {
        let mut sealing = Sealing::reconciling(self)?;
        sealing.start_anew(name)?;
        sealing.commit()
    }

    /// Switches to the signing key that has this certificate, though streams are still restored.
    pub fn rotate_restored(&self, certificate: &[u8]) -> Result<(), Error> {
        let mut sealing = Sealing::reconciling(self)?;
        sealing.rotate(certificate)?;
        sealing.commit()
    }
}

impl Transaction<'_> {
    /// Takes `head` as the newest that a restored stream's publisher ever signed.
    pub fn reconcile(&mut self, slot: Slot, head: Head) -> Result<(), Error> {
        let state = head.trusted_claim()?.state;
        // Rows that came back from a mirror must expire too.
        if let Some(arrival) = state.last_arrival {
            self.storage(slot).note_arrival(state.rows.end, arrival)?;
        }
        // Signing it again drops a key that is no longer this directory's, and any cosignatures.
        let signer = self.lock().store().signer(&self.catalogue)?;
        self.set_head(slot, head.with_heartbeat(&signer, moment()?.now)?)
    }
}
