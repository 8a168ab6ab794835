//! One stream's storage within a transaction, as the engine uses it.

use rusqlite::Params;
use sworn_engine::{Ledger, Life, Storage};
use sworn_proof::{Address, CoverKind, Hash, Source, Stamped, StorageError, StoredBlob};
use sworn_query::Timestamp;
use sworn_query::time::SECOND;

use crate::snapshot::{Stored, cover_key};
use crate::transaction::Transaction;

/// Reads and writes one stream. It reads back what it was given.
pub struct StreamWrite<'t, 'a> {
    pub(crate) transaction: &'t mut Transaction<'a>,
    pub(crate) stream: i64,
    pub(crate) stamp: u64,
}

impl StreamWrite<'_, '_> {
    fn stored(&self) -> Stored<'_> {
        let Transaction { catalogue, segments, .. } = &*self.transaction;
        Stored { catalogue, segments, stream: self.stream }
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<(), StorageError> {
        Ok(self.transaction.catalogue.run(sql, params).map(drop)?)
    }

    fn remove_blob(&self, address: Address, cover: Option<&CoverKind>) -> Result<(), StorageError> {
        let sql = "DELETE FROM blobs WHERE stream = ? AND level = ? AND place = ? AND cover = ?";
        self.run(sql, (self.stream, address.level, address.index, cover_key(cover)))
    }
}

impl Source for StreamWrite<'_, '_> {
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        self.stored().node(address)
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        self.stored().blob(address, cover)
    }

    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError> {
        self.stored().log_hash(index)
    }
}

impl Storage for StreamWrite<'_, '_> {
    fn stamp(&mut self, stamp: u64) {
        self.stamp = stamp;
    }

    fn put_node(&mut self, address: Address, node: Vec<u8>) -> Result<(), StorageError> {
        let row = (self.stream, address.level, address.index, self.stamp, node);
        self.run("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?)", row)
    }

    fn put_blob(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        blob: Vec<u8>,
        life: Life,
    ) -> Result<(), StorageError> {
        self.remove_blob(address, cover)?;
        let (segment, start) = match life {
            Life::Long => {
                let (segment, offset) =
                    self.transaction.append(self.stream, cover.is_some(), &blob)?;
                (Some(segment), offset)
            }
            Life::Short => (
                None,
                self.transaction
                    .catalogue
                    .insert("INSERT INTO loose (bytes) VALUES (?)", [&blob])?
                    as u64,
            ),
        };
        let row = (
            self.stream,
            cover_key(cover),
            address.level,
            address.index,
            self.stamp,
            segment,
            start,
            blob.len(),
        );
        self.run("INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    }

    fn remove_cover(&mut self, address: Address, cover: &CoverKind) -> Result<(), StorageError> {
        self.remove_blob(address, Some(cover))
    }

    fn put_log_hash(&mut self, index: u64, hash: Hash) -> Result<(), StorageError> {
        self.run("INSERT INTO log VALUES (?, ?, ?)", (self.stream, index, hash.0))
    }

    fn remove_under(&mut self, top: Address) -> Result<(), StorageError> {
        for level in 0..=top.level {
            let places =
                (self.stream, level, top.blocks().start >> level, top.blocks().end >> level);
            self.run(
                "DELETE FROM nodes WHERE stream = ? AND level = ? AND place >= ? AND place < ?",
                places,
            )?;
            self.run(
                "DELETE FROM blobs WHERE stream = ? AND level = ? AND place >= ? AND place < ?",
                places,
            )?;
        }
        Ok(())
    }

    fn remove_log_hash(&mut self, index: u64) -> Result<(), StorageError> {
        self.run("DELETE FROM log WHERE stream = ? AND place = ?", (self.stream, index))
    }

    fn clear_log(&mut self) -> Result<(), StorageError> {
        self.run("DELETE FROM log WHERE stream = ?", [self.stream])
    }
}

impl Ledger for StreamWrite<'_, '_> {
    fn witnessed(&self) -> Result<Option<u64>, StorageError> {
        let sql = "SELECT name, witnessed FROM streams WHERE id = ?";
        let row = self
            .transaction
            .catalogue
            .one(sql, [self.stream], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (name, recorded): (String, _) = row.unwrap_or_default();
        // A command that writes while no server runs goes by what the last one recorded.
        let Some(observer) = self.transaction.lock().observer.get() else { return Ok(recorded) };
        let size = observer.witnessed(&name, recorded);
        self.run("UPDATE streams SET witnessed = ? WHERE id = ?", (size, self.stream))
            .map(|()| size)
    }

    fn note_arrival(&mut self, end: u64, time: Timestamp) -> Result<(), StorageError> {
        // If the clock was turned back, later notes would otherwise let these rows go early.
        let sql = "INSERT OR REPLACE INTO arrivals SELECT ?1, max(?2, coalesce(max(second), ?2)), ?3 FROM arrivals WHERE stream = ?1";
        self.run(sql, (self.stream, (time.nanos() / SECOND) as i64 + 1, end))
    }

    fn arrived_by(&self, time: Timestamp) -> Result<u64, StorageError> {
        let sql = "SELECT next_row FROM arrivals WHERE stream = ? AND second <= ? ORDER BY second DESC LIMIT 1";
        Ok(self
            .transaction
            .catalogue
            .value(sql, (self.stream, time.nanos().div_euclid(SECOND) as i64))?
            .unwrap_or(0))
    }

    fn forget_arrivals(&mut self, end: u64) -> Result<(), StorageError> {
        let sql = "DELETE FROM arrivals WHERE stream = ?1 AND second < coalesce(\
                   (SELECT second FROM arrivals WHERE stream = ?1 AND next_row > ?2 ORDER BY second LIMIT 1), 1 << 62)";
        self.run(sql, (self.stream, end))
    }
}
