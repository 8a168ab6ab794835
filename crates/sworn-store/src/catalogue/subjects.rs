//! Subjects' consents, and the tombstones and the receipts of erased rows.

use sworn_policy::storage::{Slot, StoredSubject, SubjectTable};
use sworn_policy::{FoldedHash, SubjectRecord, Tag};
use sworn_record::Codec;
use sworn_types::Timestamp;
use sworn_types::codec::{Reader, Writer};

use super::{Catalogue, from_micros, micros};
use crate::error::{Error, PolicyResult, Result};

/// The word that starts the names of the records of a stream's receipts.
fn receipts_of(stream: &str) -> String {
    format!("receipts/{stream}")
}

fn receipts_name(stream: &str, tag: Tag) -> String {
    format!("{} {:032x}", receipts_of(stream), u128::from_be_bytes(tag))
}

impl Catalogue {
    /// The logs in which a subject is due by `now`.
    pub(crate) fn logs_with_due_subjects(&self, now: Timestamp) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM subjects INDEXED BY due_subjects \
            CROSS JOIN streams ON id = stream WHERE due <= ? AND due IS NOT NULL";
        self.column(sql, [micros(now)])
    }

    /// Whether a log has a subject that is due by this time or, with none, ever.
    pub(crate) fn has_due_subject(&self, stream: i64, by: Option<Timestamp>) -> Result<bool> {
        let sql = "SELECT 1 FROM subjects INDEXED BY due_subjects WHERE due IS NOT NULL AND stream = ? AND due <= ?";
        self.exists(sql, (stream, by.map_or(i64::MAX, micros)))
    }
}

impl SubjectTable for Catalogue {
    fn subject(&self, Slot(id): Slot, tag: Tag) -> PolicyResult<Option<StoredSubject>> {
        let sql = "SELECT record, due FROM subjects WHERE stream = ? AND tag = ?";
        let Some((stored, due)) = self.row::<(Vec<u8>, Option<i64>)>(sql, (id, tag))? else {
            return Ok(None);
        };
        let (bits, record) =
            self.decrypt(&stored, |r| Ok((r.option(|r| r.uint())?, SubjectRecord::decode(r)?)))?;
        Ok(Some((bits.and_then(FoldedHash::from_bits), record, due.map(from_micros))))
    }

    fn put_subject(
        &self,
        Slot(id): Slot,
        tag: Tag,
        subject: Option<&StoredSubject>,
    ) -> PolicyResult<()> {
        let Some((folded_hash, record, due)) = subject else {
            return Ok(self.run("DELETE FROM subjects WHERE stream = ? AND tag = ?", (id, tag))?);
        };
        let stored = self.encrypt(|w| {
            w.option(*folded_hash, |folded_hash, w| w.uint(folded_hash.bits()));
            record.encode(w);
        })?;
        let sql = "INSERT OR REPLACE INTO subjects VALUES (?, ?, ?, ?)";
        Ok(self.run(sql, (id, tag, due.map(micros), stored))?)
    }

    fn erasure_receipts(&self, stream: &str, tag: Tag) -> PolicyResult<Vec<String>> {
        let Some(bytes) = self.record(&receipts_name(stream, tag))? else { return Ok(Vec::new()) };
        Ok(Reader::whole(&bytes, Codec::decode).map_err(Error::from)?)
    }

    fn put_erasure_receipts(
        &self,
        stream: &str,
        tag: Tag,
        receipts: &[String],
    ) -> PolicyResult<()> {
        let bytes = Writer::collect(|w| receipts.to_vec().encode(w));
        Ok(self.put_record(&receipts_name(stream, tag), &bytes)?)
    }

    fn forget_erasure_receipts(&self, stream: &str) -> PolicyResult<()> {
        Ok(self.remove_records(&receipts_of(stream))?)
    }

    fn due_subjects(&self, Slot(id): Slot, now: Timestamp) -> PolicyResult<Vec<Tag>> {
        let sql = "SELECT tag FROM subjects INDEXED BY due_subjects WHERE stream = ? AND due <= ? AND due IS NOT NULL";
        Ok(self.column(sql, (id, micros(now)))?)
    }

    fn arrived_by(&self, Slot(id): Slot, time: Timestamp) -> PolicyResult<u64> {
        Ok(self.rows_by(id, time)?)
    }

    fn arrival(&self, Slot(id): Slot, row: u64) -> PolicyResult<Option<i64>> {
        let sql = "SELECT second FROM arrivals WHERE stream = ? AND next_row > ? ORDER BY next_row LIMIT 1";
        Ok(self.value(sql, (id, row))?)
    }

    fn add_tombstone(&self, Slot(id): Slot, hour: i64, tag: Tag) -> PolicyResult<()> {
        Ok(self.run("INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)", (id, hour, tag))?)
    }

    fn has_tombstone(&self, Slot(id): Slot, hour: i64, tag: Option<Tag>) -> PolicyResult<bool> {
        let sql = "SELECT 1 FROM tombstones WHERE stream = ? AND hour = ? AND tag = ?";
        Ok(match tag {
            Some(tag) => self.exists(sql, (id, hour, tag))?,
            None => {
                self.exists("SELECT 1 FROM tombstones WHERE stream = ? AND hour = ?", (id, hour))?
            }
        })
    }
}
