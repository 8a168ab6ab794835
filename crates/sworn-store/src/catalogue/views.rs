//! Views, their blocks, and the windows that those of statistics have released.

use sworn_engine::Stamped;
use sworn_policy::storage::{Slot, ViewTable};
use sworn_policy::{Progress, Revision, View};
use sworn_record::Codec;
use sworn_types::RowSet;

use super::Catalogue;
use crate::error::{PolicyResult, Result};
use crate::view_block::ViewBlock;

/// A view's name, its ID, and its definition and its progress as they are stored.
type StoredRow = (String, i64, Vec<u8>, Vec<u8>);

impl Catalogue {
    pub(crate) fn views_of(&self, source: i64) -> Result<Vec<StoredRow>> {
        let sql = "SELECT name, stream, definition, progress FROM views JOIN streams ON id = stream WHERE source = ? ORDER BY stream";
        self.rows(sql, [source])
    }

    /// A view's name, its source's, and its definition as it is stored.
    pub(crate) fn view(&self, id: i64) -> Result<Option<(String, String, Vec<u8>)>> {
        let sql = "SELECT own.name, source.name, definition FROM views JOIN streams own ON own.id = stream \
            JOIN streams source ON source.id = views.source WHERE stream = ?";
        self.row(sql, [id])
    }

    /// The name of the source of the log called `name`, if that is a view's.
    pub(crate) fn source_named(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT name FROM streams WHERE id = (SELECT source FROM streams JOIN views ON stream = id WHERE name = ?)";
        self.value(sql, [name])
    }

    /// The ID and the name of the log called `name` or else of its source, and of each view of
    /// that.
    pub(crate) fn family(&self, name: &str) -> Result<Vec<(i64, Option<String>)>> {
        let sql = "WITH own AS (SELECT coalesce((SELECT source FROM views WHERE stream = id), id) AS member FROM streams WHERE name = ?) \
            SELECT member, (SELECT name FROM streams WHERE id = member) \
            FROM (SELECT member FROM own UNION ALL SELECT stream FROM views WHERE source IN own)";
        self.rows(sql, [name])
    }

    pub(crate) fn view_block(&self, view: i64, block: u64) -> Result<Option<Stamped<ViewBlock>>> {
        let sql = "SELECT stamp, block FROM view_blocks WHERE stream = ? AND place = ?";
        let Some((stamp, stored)) = self.row::<(u64, Vec<u8>)>(sql, (view, block))? else {
            return Ok(None);
        };
        Ok(Some(Stamped { stamp, value: self.decrypt(&stored, ViewBlock::decode)? }))
    }

    pub(crate) fn put_view_block(
        &self,
        view: i64,
        block: u64,
        stamp: u64,
        view_block: &ViewBlock,
    ) -> Result<()> {
        let (least, greatest) = (view_block.sources.iter().min(), view_block.sources.iter().max());
        let row = (view, block, stamp, least, greatest, self.encrypt(|w| view_block.encode(w))?);
        self.run("INSERT OR REPLACE INTO view_blocks VALUES (?, ?, ?, ?, ?, ?)", row)
    }

    /// The blocks of a view that may hold any of its source's rows in `sources`.
    pub(crate) fn blocks_holding(&self, view: i64, sources: &RowSet) -> Result<Vec<u64>> {
        let Some((first, last)) = sources.ranges().first().zip(sources.ranges().last()) else {
            return Ok(Vec::new());
        };
        let sql = "SELECT place, least, greatest FROM view_blocks INDEXED BY view_blocks_by_source WHERE stream = ? AND least < ? AND greatest >= ?";
        let blocks: Vec<(u64, u64, u64)> = self.rows(sql, (view, last.end, first.start))?;
        Ok(blocks.into_iter().filter(|it| sources.meets(it.1, it.2).0).map(|it| it.0).collect())
    }
}

impl ViewTable for Catalogue {
    fn add_view(
        &self,
        Slot(id): Slot,
        Slot(source): Slot,
        view: &View,
        progress: &Progress,
    ) -> PolicyResult<()> {
        let row =
            (id, source, self.encrypt(|w| view.encode(w))?, self.encrypt(|w| progress.encode(w))?);
        Ok(self.run("INSERT INTO views VALUES (?, ?, ?, ?)", row)?)
    }

    fn source_of(&self, Slot(id): Slot) -> PolicyResult<Option<String>> {
        Ok(self
            .value("SELECT name FROM views JOIN streams ON id = source WHERE stream = ?", [id])?)
    }

    fn put_progress(&self, Slot(id): Slot, progress: &Progress) -> PolicyResult<()> {
        let stored = self.encrypt(|w| progress.encode(w))?;
        Ok(self.run("UPDATE views SET progress = ? WHERE stream = ?", (stored, id))?)
    }

    fn revision(&self, Slot(id): Slot, window: i128) -> PolicyResult<Revision> {
        let sql = "SELECT record FROM windows WHERE stream = ? AND number = ?";
        let stored: Option<Vec<u8>> = self.value(sql, (id, key(window)))?;
        Ok(stored.map_or(Ok(Revision::default()), |it| self.decrypt(&it, Revision::decode))?)
    }

    fn put_revision(&self, Slot(id): Slot, window: i128, revision: &Revision) -> PolicyResult<()> {
        if revision.is_empty() {
            let sql = "DELETE FROM windows WHERE stream = ? AND number = ?";
            return Ok(self.run(sql, (id, key(window)))?);
        }
        let row = (id, key(window), revision.is_behind(), self.encrypt(|w| revision.encode(w))?);
        Ok(self.run("INSERT OR REPLACE INTO windows VALUES (?, ?, ?, ?)", row)?)
    }

    fn forget_revisions(&self, Slot(id): Slot, last: i128) -> PolicyResult<()> {
        Ok(self.run("DELETE FROM windows WHERE stream = ? AND number <= ?", (id, key(last)))?)
    }

    fn last_behind(&self, Slot(id): Slot) -> PolicyResult<Option<i128>> {
        let sql = "SELECT number FROM windows INDEXED BY windows_behind WHERE stream = ? AND is_behind ORDER BY number DESC LIMIT 1";
        Ok(self.value(sql, [id])?.map(|key| i128::from_be_bytes(key) ^ i128::MIN))
    }
}

/// A window's number as bytes that sort as it does.
fn key(number: i128) -> [u8; 16] {
    (number ^ i128::MIN).to_be_bytes()
}
