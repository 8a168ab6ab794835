//! Each segment's stream, key and committed size, and the blobs that live in it.

use sworn_engine::StorageError;
use sworn_types::Timestamp;
use sworn_verify::Address;

use super::damage::Damage;
use super::{Catalogue, micros};
use crate::cipher::Key;
use crate::error::Result;
use crate::keys;

/// A segment's number, its stream, and whether it holds covers.
pub(crate) type Segment = (i64, i64, bool);
/// A blob's cover as the catalogue names that, its node's level and index, its offset and its size.
type Resident = (Vec<u8>, u8, u64, u64, usize);

impl Catalogue {
    /// Each segment's number, with its committed size.
    pub(crate) fn segment_sizes(&self) -> Result<Vec<(i64, u64)>> {
        self.rows("SELECT id, size FROM segments", [])
    }

    pub(crate) fn segment(&self, id: i64) -> Result<Option<Segment>> {
        self.row("SELECT id, stream, is_covers FROM segments WHERE id = ?", [id])
    }

    pub(crate) fn segment_key(&self, id: i64) -> Result<Key> {
        let key = self.plain_value("SELECT key FROM segments WHERE id = ?", [id])?;
        Ok(Key::new(&key.ok_or(StorageError::Missing("segment's key"))?))
    }

    /// The number and the size of the segment that takes a stream's next block, or cover.
    pub(crate) fn open_segment(&self, stream: i64, is_cover: bool) -> Result<Option<(i64, u64)>> {
        let sql = "SELECT id, size FROM segments WHERE stream = ? AND is_covers = ? AND is_open";
        self.row(sql, (stream, is_cover))
    }

    /// Starts such a segment, under a new key.
    pub(crate) fn add_segment(&self, stream: i64, is_cover: bool) -> Result<i64> {
        let key = self.master()?.encrypt(&keys::random()?)?;
        let sql = "INSERT INTO segments (id, stream, is_covers, key) VALUES (?, ?, ?, ?)";
        self.insert(sql, (self.next_id("segments")?, stream, is_cover, key))
    }

    /// Starts a closed segment with the stream and the key of another.
    pub(crate) fn add_segment_like(&self, other: i64) -> Result<i64> {
        let sql = "INSERT INTO segments (id, stream, is_covers, is_open, key) \
            SELECT ?, stream, is_covers, 0, key FROM segments WHERE id = ?";
        let id = self.next_id("segments")?;
        self.run(sql, (id, other)).map(|()| id)
    }

    pub(crate) fn set_segment_size(&self, id: i64, size: u64) -> Result<()> {
        self.run("UPDATE segments SET size = ? WHERE id = ?", (size, id))
    }

    pub(crate) fn close_segment(&self, id: i64) -> Result<()> {
        self.run("UPDATE segments SET is_open = 0 WHERE id = ?", [id])
    }

    pub(crate) fn close_segments_of(&self, stream: i64) -> Result<()> {
        self.run("UPDATE segments SET is_open = 0 WHERE stream = ?", [stream])
    }

    pub(crate) fn remove_segment(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM segments WHERE id = ?", [id])
    }

    /// Returns their numbers.
    pub(crate) fn remove_segments_of(&self, stream: i64) -> Result<Vec<i64>> {
        self.column("DELETE FROM segments WHERE stream = ? RETURNING id", [stream])
    }

    /// Those that are more dead than alive. So a stream takes at most twice its size, and a byte is
    /// moved once on average.
    pub(crate) fn spent_segments(&self) -> Result<Vec<Segment>> {
        let sql = "SELECT id, stream, is_covers FROM segments WHERE dead > 0 AND (blobs = 0 OR 2 * dead > size)";
        self.rows(sql, [])
    }

    /// Has those of a stream that hold dead bytes purged by `time`.
    pub(crate) fn purge_segments_by(&self, stream: i64, time: Timestamp) -> Result<()> {
        let sql = "UPDATE segments SET purge_by = ?2 WHERE stream = ?1 AND dead > 0 AND coalesce(purge_by > ?2, 1)";
        self.run(sql, (stream, micros(time)))
    }

    pub(crate) fn segments_to_purge(&self, now: Timestamp) -> Result<Vec<i64>> {
        self.column("SELECT id FROM segments WHERE purge_by <= ?", [micros(now)])
    }

    /// Whether a segment or the write-ahead log is due to be purged.
    pub(crate) fn is_purge_due(&self, now: Timestamp) -> Result<bool> {
        let sql = "SELECT 1 FROM directory WHERE purge_by <= ?1 UNION ALL SELECT 1 FROM segments WHERE purge_by <= ?1";
        self.exists(sql, [micros(now)])
    }

    pub(crate) fn blobs_in(&self, (id, stream, _): Segment) -> Result<Vec<Resident>> {
        let blobs = self
            .rows("SELECT cover, level, place, start, size FROM blobs WHERE segment = ?", [id])?;
        // A blob that the index has lost would go with the file.
        match self.value("SELECT blobs FROM segments WHERE id = ?", [id])? == Some(blobs.len()) {
            true => Ok(blobs),
            false => Err(Damage::of_rows(self, "blobs", stream).into()),
        }
    }

    pub(crate) fn move_blob(
        &self,
        (stream, at, cover): (i64, Address, &[u8]),
        segment: i64,
        start: u64,
    ) -> Result<()> {
        let sql = "UPDATE blobs SET segment = ?, start = ? WHERE stream = ? AND cover = ? AND level = ? AND place = ?";
        self.run(sql, (segment, start, stream, cover, at.level, at.index))?;
        self.run("UPDATE segments SET blobs = blobs + 1 WHERE id = ?", [segment])
    }
}
