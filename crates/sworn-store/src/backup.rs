//! Backups, and bringing a restored publisher back into use without forking its history.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sworn_engine::{Ledger, Sealer};
use sworn_policy::{AUDIT, Erasure, Forgotten};
use sworn_proof::Head;
use sworn_query::{Partition, Timestamp};

use crate::catalogue::{self, Catalogue, Pool, micros};
use crate::error::{Error, at};
use crate::lock::WriteLock;
use crate::report::{Report, counted};
use crate::sealing::Sealing;
use crate::segments::{self, Segments};
use crate::snapshot::Stream;
use crate::store::Store;
use crate::transaction::{Slot, Transaction};
use crate::{files, journal, keys};

impl Store {
    /// Copies the directory as one commit left it, while writes go on. A publisher's copy is
    /// marked as restored, and so signs nothing until it is reconciled.
    pub fn back_up(self: &Arc<Self>, to: &Path) -> Result<(), Error> {
        files::create_empty_dir(to)?;
        // Before the snapshot, so that no erasure falls between the two.
        if self.is_publisher() {
            journal::link(self.dir(), to, self.membership()?.is_none())?;
        }
        self.copy(to, |catalogue| {
            // With the log's key, a backup would open all that is written after it.
            catalogue.run("DELETE FROM cluster", [])?;
            catalogue.run("UPDATE streams SET restored = ?", [self.is_publisher()]).map(drop)
        })
    }

    /// Fills an empty directory from one commit, with the changes that `amend` makes.
    pub(crate) fn copy(
        self: &Arc<Self>,
        to: &Path,
        amend: impl FnOnce(&Catalogue) -> Result<(), Error>,
    ) -> Result<(), Error> {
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
        let (own_keys, copied_keys) = (self.dir().join(keys::DIRECTORY), to.join(keys::DIRECTORY));
        files::create_private_dir(&copied_keys)?;
        for entry in std::fs::read_dir(&own_keys).map_err(at(&own_keys))?.flatten() {
            copy(
                File::open(entry.path()).map_err(at(&entry.path()))?,
                &copied_keys.join(entry.file_name()),
            )?;
        }
        files::sync_dir(&copied_keys)?;

        let catalogue = Pool::new(&draft).first_write()?;
        amend(&catalogue)?;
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

    /// Keeps a restored directory from signing until it [resumes](Self::resume), by way of the
    /// audit trail, which only that reconciles.
    pub fn suspend(&self) -> Result<(), Error> {
        if self.store().snapshot()?.streams()?.iter().any(|stream| stream.is_restored) {
            if self.store().snapshot()?.find(AUDIT)?.is_none() {
                let mut sealing = Sealing::reconciling(self)?;
                sealing.begin_trail()?;
                sealing.commit()?;
            }
            let transaction = self.begin()?;
            transaction.catalogue.run("UPDATE streams SET restored = 1 WHERE name = ?", [AUDIT])?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// Gives a restored stream a new origin, so that nothing it signs can conflict.
    pub fn start_anew(&self, name: &str) -> Result<(), Error> {
        let mut sealing = Sealing::reconciling(self)?;
        sealing.start_anew(name)?;
        sealing.commit().map(drop)
    }

    /// Switches to the signing key that has this certificate, though streams are still restored.
    pub fn rotate_restored(&self, certificate: &[u8]) -> Result<(), Error> {
        let mut sealing = Sealing::reconciling(self)?;
        sealing.rotate(certificate)?;
        sealing.commit().map(drop)
    }

    /// The erasures that a restored directory must catch up with: those in the journals that it can
    /// find, and in the files that are `named`.
    pub fn missed_erasures(&self, named: &[PathBuf]) -> Result<Vec<Erasure>, Error> {
        let snapshot = self.store().snapshot()?;
        let journaled: i64 =
            snapshot.catalogue.value("SELECT journaled FROM directory", [])?.unwrap_or(0);
        match journal::gather(self.store().dir(), named)? {
            Some(entries) => {
                Ok(entries.into_iter().filter(|entry| micros(entry.at) > journaled).collect())
            }
            None if journaled > 0
                || snapshot.streams()?.iter().any(|stream| stream.has_subject) =>
            {
                Err(Error::NoJournal)
            }
            None => Ok(Vec::new()),
        }
    }

    /// Ends a restore, once every stream that takes rows is reconciled. The erasures that it missed
    /// are made, and the views and the audit trail take new origins.
    pub fn resume(&self, missed: &[Erasure]) -> Result<Report, Error> {
        let (mut streams, mut sealing) =
            (self.store().snapshot()?.streams()?, Sealing::reconciling(self)?);
        for Stream { claim, .. } in streams.iter().filter(|stream| stream.is_restored) {
            sealing.start_anew(&claim.state.name)?;
        }
        // A stream without subjects may have taken other rows back from a mirror.
        streams.retain(|stream| !stream.is_derived() && !stream.has_subject);
        let is_same = |a: &Stream, b: &Stream| {
            let [a, b] = [a, b].map(|stream| &stream.claim.state);
            (a.stream(), a.started) == (b.stream(), b.started)
        };
        streams.chunk_by(is_same).try_for_each(|partitions| sealing.reunite(partitions))?;
        let moment = sealing.moment()?;
        for name in streams.iter().map(|stream| &stream.claim.state.name) {
            if sealing.exists(name)? {
                sealing.steward(name, |steward| steward.remake_views(moment))?;
            }
        }
        let mut rows = 0;
        for entry in missed {
            // A later stream of the same name may have had other partitions.
            let name = Partition::stream_of(&entry.stream);
            if sealing.exists(name)? {
                rows +=
                    sealing.stewards(name, |steward| steward.replay(entry))?.iter().sum::<u64>();
            }
            sealing
                .transaction
                .catalogue
                .run("UPDATE directory SET journaled = ?", [micros(entry.at)])?;
        }
        sealing.align_all()?;
        let erasures = missed
            .iter()
            .filter(|entry| !matches!(entry.forgotten, Forgotten::SubjectColumn(_)))
            .count();
        let notice = format!(
            "caught up with {} from after the backup, which took {}",
            counted(erasures as u64, "erasure"),
            counted(rows, "row")
        );
        sealing.report.notices.extend((erasures > 0).then_some(notice));
        sealing.spent_files.push(journal::list_of_others(self.store().dir()));
        journal::append(self.store().dir(), missed)?;
        let report = sealing.commit()?;
        self.purge_up_to(Timestamp::clamped(i128::MAX)).map(|()| report)
    }
}

impl Sealing<'_> {
    /// Gives a stream a new origin and a new log, and keeps its rows.
    fn start_anew(&mut self, name: &str) -> Result<(), Error> {
        let (slot, Some(stream)) = self.transaction.open(name)? else {
            return Err(Error::NoSuchStream(name.to_owned()));
        };
        for sql in [
            "DELETE FROM log WHERE stream = ?",
            "UPDATE nodes SET stamp = 1 WHERE stream = ?",
            "UPDATE blobs SET stamp = 1 WHERE stream = ?",
            "UPDATE recipes SET stamp = 1 WHERE stream = ?",
            "UPDATE streams SET witnessed = NULL WHERE id = ?",
        ] {
            self.transaction.catalogue.run(sql, [slot.0])?;
        }
        self.sealers.insert(
            name.to_ascii_lowercase(),
            (slot, Sealer::anew(stream.claim.state, self.moment()?)),
        );
        Ok(())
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
        self.set_head(slot, head.with_heartbeat(&signer, self.lock().moment()?.now)?)
    }
}
