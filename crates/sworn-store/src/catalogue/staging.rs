//! Committing a long write's many rows ahead of its end, with the means to take them back.
//!
//! A million subjects could be neither replayed each time that their write gives way, nor committed
//! within one turn. But only writes go by those rows, and the stream is reserved. So they are
//! committed a turn's worth at a time, and undone if the write fails or its process dies.

use std::sync::Arc;

use sworn_types::codec::Writer;
use sworn_types::sync::hold;

use super::Catalogue;
use super::changes::encode_change;
use super::pool::Pool;
use super::tables::Table;
use super::write_queue::Turn;
use crate::error::Result;

/// The tables that can grow by a row for each subject. They have no triggers of their own.
const STAGED: [&str; 2] = ["subjects", "tombstones"];
/// Fewer rows are replayed, and one statement deletes no more.
const PIECE_ROWS: usize = 1000;

impl Table {
    pub(super) fn is_staged(&self) -> bool {
        STAGED.contains(&self.name.as_str())
    }
}

impl Catalogue {
    /// Commits the changes to those tables, if there are many. The write must have been rolled
    /// back, and have the turn again.
    pub(super) fn stage(&self, tables: &[Table], turn: &Turn) -> Result<()> {
        let (mut redo, mut undo) = (Writer::default(), Writer::default());
        let mut changes = hold(&self.changes);
        let Some(rows) = &mut changes.rows else { return Ok(()) };
        if rows.keys().filter(|(place, _)| tables[*place].is_staged()).count() < PIECE_ROWS {
            return Ok(());
        }
        for ((place, key), change) in rows.extract_if(.., |(it, _), _| tables[*it].is_staged()) {
            for (row, w) in [(&change.after, &mut redo), (&change.old, &mut undo)] {
                encode_change(&tables[place], row.is_some(), row.as_ref().unwrap_or(&key), w);
            }
        }
        drop(changes);
        hold(&self.pool.staging).insert(turn.number(), false);
        let (ahead, write) = (self.pool.write()?, turn.number());
        ahead.repeat(&redo.0)?;
        ahead.run("INSERT OR IGNORE INTO undo VALUES (?, 0, x'')", [write])?;
        let sql = "INSERT INTO undo SELECT ?1, max(piece) + 1, ?2 FROM undo WHERE write = ?1";
        ahead.run(sql, (write, undo.0))?;
        ahead.commit().map(drop)
    }

    /// Makes what was committed ahead a part of this transaction, which must keep its turn.
    pub(super) fn adopt_staged(&self) -> Result<()> {
        let write = self.turn.as_ref().map(|(turn, _)| turn.number());
        match write.filter(|write| hold(&self.pool.staging).contains_key(write)) {
            Some(write) => self.run("DELETE FROM undo WHERE write = ? AND piece = 0", [write]),
            None => Ok(()),
        }
    }

    /// Deletes a stream's rows in a table, in statements that are short enough to give way between.
    pub(super) fn clear(&self, name: &str, stream: i64) -> Result<()> {
        for table in self.tables()?.iter().filter(|it| it.name == name && it.is_staged()) {
            // The key begins with the stream.
            let key = table.key.iter().skip(1).map(|&place| table.columns[place].as_str());
            let key = Vec::from_iter(key).join(", ");
            let sql = format!(
                "DELETE FROM {name} WHERE stream = ?1 AND ({key}) < \
                 (SELECT {key} FROM {name} WHERE stream = ?1 ORDER BY {key} LIMIT 1 OFFSET {PIECE_ROWS})"
            );
            while self.count(&sql, [stream])? > 0 {}
        }
        self.run(&format!("DELETE FROM {name} WHERE stream = ?"), [stream])
    }
}

impl Pool {
    /// Clears up after the write that had this `turn`, if it committed anything ahead.
    pub(crate) fn unstage(self: &Arc<Self>, turn: &Turn) -> Result<()> {
        let write = turn.number();
        if !hold(&self.staging).contains_key(&write) {
            return Ok(());
        }
        self.undo(write, turn).inspect_err(|_| {
            hold(&self.staging).insert(write, true);
        })
    }

    /// Clears up after the writes that failed to do so or, if the lock `is_new`, after any.
    pub(crate) fn unstage_abandoned(self: &Arc<Self>, turn: &Turn, is_new: bool) -> Result<()> {
        let abandoned = match is_new {
            true => self.read()?.all("SELECT DISTINCT write FROM undo", [], |row| row.get(0))?,
            false => self.abandoned(),
        };
        abandoned.into_iter().try_for_each(|write| self.undo(write, turn))
    }

    /// The writes that have ended, and whose rows may yet have to be taken back.
    pub(crate) fn abandoned(&self) -> Vec<u64> {
        hold(&self.staging).iter().filter(|(_, is_over)| **is_over).map(|(it, _)| *it).collect()
    }

    /// Takes a write's pieces back unless it has committed, and deletes them, one in each turn.
    fn undo(self: &Arc<Self>, write: u64, turn: &Turn) -> Result<()> {
        const LAST: &str = "SELECT piece, rows, EXISTS (SELECT 1 FROM undo WHERE write = ?1 AND piece = 0) FROM undo WHERE write = ?1 ORDER BY piece DESC";
        turn.leave();
        // To take a damaged piece back would put its damage beyond any digest.
        self.read()?.require_all_sound("undo")?;
        loop {
            turn.leave();
            turn.retake();
            let catalogue = self.write()?;
            let last: Option<(u64, Vec<u8>, bool)> =
                catalogue.one(LAST, [write], |row| row.try_into())?;
            let Some((piece, rows, is_void)) = last else {
                hold(&self.staging).remove(&write);
                return Ok(());
            };
            if is_void {
                catalogue.repeat(&rows)?;
            }
            catalogue.run("DELETE FROM undo WHERE write = ? AND piece = ?", (write, piece))?;
            // The pieces may hold what the write erased.
            catalogue.run("UPDATE directory SET purge_by = 0 WHERE ? <= 1", [piece])?;
            catalogue.commit()?;
        }
    }
}
