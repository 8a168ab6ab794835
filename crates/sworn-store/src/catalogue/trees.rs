//! Each log's hashes, the nodes of its spine, and where its blobs are.

use std::ops::Range;

use sworn_engine::Stamped;
use sworn_verify::{Address, Hash};

use super::Catalogue;
use crate::error::Result;

/// A blob by its stream, its node's level and index, and its cover as the catalogue names that.
pub(crate) type BlobKey = (i64, i64, i64, Vec<u8>);

/// Where a blob is.
pub(crate) enum Place {
    /// In the segment with this number, at an offset, and of a size.
    Segment(i64, u64, usize),
    /// In the catalogue, with these bytes.
    Loose(Vec<u8>),
}

impl Catalogue {
    pub(crate) fn log_hash(&self, stream: i64, index: u64) -> Result<Option<Hash>> {
        let sql = "SELECT hash FROM log WHERE stream = ? AND place = ?";
        Ok(self.value(sql, (stream, index))?.map(Hash))
    }

    pub(crate) fn put_log_hash(&self, stream: i64, index: u64, hash: Hash) -> Result<()> {
        self.run("INSERT INTO log VALUES (?, ?, ?)", (stream, index, hash.0))
    }

    pub(crate) fn remove_log_hash(&self, stream: i64, index: u64) -> Result<()> {
        self.run("DELETE FROM log WHERE stream = ? AND place = ?", (stream, index))
    }

    pub(crate) fn remove_log_hashes(&self, stream: i64) -> Result<()> {
        self.run("DELETE FROM log WHERE stream = ?", [stream])
    }

    pub(crate) fn node(&self, stream: i64, at: Address) -> Result<Option<Stamped<Vec<u8>>>> {
        let sql = "SELECT node, stamp FROM nodes WHERE stream = ? AND level = ? AND place = ?";
        let row: Option<(Vec<u8>, u64)> = self.row(sql, (stream, at.level, at.index))?;
        row.map(|(node, stamp)| Ok(Stamped { value: self.plain(&node)?, stamp })).transpose()
    }

    pub(crate) fn put_node(&self, stream: i64, at: Address, stamp: u64, node: &[u8]) -> Result<()> {
        let row = (stream, at.level, at.index, stamp, self.master()?.encrypt(node)?);
        self.run("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?)", row)
    }

    pub(crate) fn blob(
        &self,
        stream: i64,
        at: Address,
        cover: &[u8],
    ) -> Result<Option<Stamped<Place>>> {
        let sql = "SELECT stamp, segment, start, size, (SELECT bytes FROM loose WHERE segment IS NULL AND id = start) \
            FROM blobs WHERE stream = ? AND cover = ? AND level = ? AND place = ?";
        let row: Option<(_, _, _, _, Option<Vec<u8>>)> =
            self.row(sql, (stream, cover, at.level, at.index))?;
        let Some((stamp, segment, start, size, loose)) = row else { return Ok(None) };
        let value = match segment {
            Some(segment) => Place::Segment(segment, start, size),
            None => Place::Loose(self.plain(&loose.unwrap_or_default())?),
        };
        Ok(Some(Stamped { value, stamp }))
    }

    /// Adds a blob that is in a segment, or else in the row of `loose` whose ID is `start`.
    pub(crate) fn add_blob(
        &self,
        (stream, at, cover): (i64, Address, &[u8]),
        stamp: u64,
        (segment, start, size): (Option<i64>, u64, usize),
    ) -> Result<()> {
        let row = (stream, cover, at.level, at.index, stamp, segment, start, size);
        self.run("INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    }

    /// Keeps the bytes of a blob that will soon be replaced, and returns their ID and their size.
    pub(crate) fn add_loose(&self, blob: &[u8], is_unchecked: bool) -> Result<(u64, usize)> {
        let stored = self.master()?.encrypt(blob)?;
        let row = (self.next_id("loose")?, is_unchecked, &stored);
        Ok((self.insert("INSERT INTO loose VALUES (?, ?, ?)", row)? as u64, stored.len()))
    }

    pub(crate) fn remove_blob(&self, stream: i64, at: Address, cover: &[u8]) -> Result<()> {
        let sql = "DELETE FROM blobs WHERE stream = ? AND level = ? AND place = ? AND cover = ?";
        self.run(sql, (stream, at.level, at.index, cover))
    }

    /// Up to `count` blobs that come `after` one, in order, of the streams up to the `last`.
    pub(crate) fn blobs_after(
        &self,
        after: &BlobKey,
        last: i64,
        count: usize,
    ) -> Result<Vec<BlobKey>> {
        let sql = "SELECT stream, level, place, cover FROM blobs \
            WHERE (stream, level, place, cover) > (?, ?, ?, ?) AND stream <= ? ORDER BY 1, 2, 3, 4 LIMIT ?";
        self.rows(sql, (after.0, after.1, after.2, &after.3, last, count))
    }

    /// The nodes that have a cover which a mirror has yet to check, the smallest first.
    pub(crate) fn unchecked(&self, stream: i64) -> Result<Vec<Address>> {
        let sql = "SELECT DISTINCT level, place FROM blobs INDEXED BY blobs_by_segment JOIN loose ON id = start \
            WHERE segment IS NULL AND stream = ? AND unchecked ORDER BY level, place";
        self.all(sql, [stream], |row| Ok(Address { level: row.get(0)?, index: row.get(1)? }))
    }

    /// Removes a node, and all that is under it.
    pub(crate) fn remove_under(&self, stream: i64, top: Address) -> Result<()> {
        let Range { start, end } = top.blocks();
        for level in 0..=top.level {
            for table in ["nodes", "blobs"] {
                let sql = format!(
                    "DELETE FROM {table} WHERE stream = ? AND level = ? AND place >= ? AND place < ?"
                );
                self.run(&sql, (stream, level, start >> level, end >> level))?;
            }
        }
        let sql = "DELETE FROM view_blocks WHERE stream = ? AND place >= ? AND place < ?";
        self.run(sql, (stream, start, end))
    }

    /// Removes a log's hashes and all its trees.
    pub(crate) fn remove_trees(&self, stream: i64) -> Result<()> {
        let tables = ["log", "nodes", "blobs", "view_blocks", "arrivals"];
        tables.into_iter().try_for_each(|table| self.clear(table, stream))
    }

    /// Removes a log's hashes, and has its trees belong to the first entry of a new log.
    pub(crate) fn restart_log(&self, stream: i64) -> Result<()> {
        self.remove_log_hashes(stream)?;
        for table in ["nodes", "blobs", "view_blocks"] {
            self.run(&format!("UPDATE {table} SET stamp = 1 WHERE stream = ?"), [stream])?;
        }
        self.set_witnessed(stream, None)
    }
}
