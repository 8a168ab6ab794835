//! Which rows came from files, by which flags those are read, and the columns that have no type
//! yet.

use sworn_policy::User;
use sworn_types::{Field, Type};

use super::Catalogue;
use crate::error::Result;

/// A stream forgets its oldest loads beyond this many.
const MAX_LOADS: u64 = 100_000;

/// Whether a load was the asker's own, and its record.
type StoredLoad = (bool, Option<Vec<u8>>);

impl Catalogue {
    /// The number of a stream's newest load, or 0 if it has had none.
    pub(crate) fn newest_load(&self, stream: i64) -> Result<u64> {
        let sql = "SELECT coalesce(max(number), 0) FROM loads WHERE stream = ?";
        Ok(self.value(sql, [stream])?.unwrap_or(0))
    }

    pub(crate) fn add_load(
        &self,
        stream: i64,
        user: &str,
        command: i64,
        record: &[u8],
    ) -> Result<()> {
        let number = self.newest_load(stream)? + 1;
        let sql = "INSERT INTO loads VALUES (?, ?, ?, ?, ?)";
        self.run(sql, (stream, number, user, command, record))?;
        let sql = "DELETE FROM loads WHERE stream = ? AND number <= ?";
        self.run(sql, (stream, number.saturating_sub(MAX_LOADS)))
    }

    /// The loads from the newest down to the one `after` a number, but for those of one `command`.
    pub(crate) fn loads(
        &self,
        stream: i64,
        after: u64,
        command: i64,
        user: &User,
    ) -> Result<Vec<StoredLoad>> {
        let sql = "SELECT user = ?4, record FROM loads \
            WHERE stream = ?1 AND number > ?2 AND (command <> ?3 OR command = 0) ORDER BY number DESC";
        self.rows(sql, (stream, after.min(i64::MAX as u64), command, &user.name))
    }

    /// The flags that the user last set, or else that anyone did.
    pub(crate) fn flags(&self, stream: i64, user: &User) -> Result<String> {
        let sql = "SELECT flags FROM readings WHERE stream = ? ORDER BY user = ? DESC, number DESC";
        Ok(self.value(sql, (stream, &user.name))?.unwrap_or_default())
    }

    pub(crate) fn put_flags(&self, stream: i64, user: &User, flags: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO readings \
            SELECT ?1, ?2, coalesce(max(number), 0) + 1, ?3 FROM readings WHERE stream = ?1";
        self.run(sql, (stream, &user.name, flags))
    }

    pub(crate) fn untyped(&self, stream: i64) -> Result<Vec<String>> {
        self.column("SELECT name FROM untyped WHERE stream = ?", [stream])
    }

    /// Notes that nothing has shown yet whether the text among `fields` is text.
    pub(crate) fn leave_untyped(&self, stream: i64, fields: &[Field]) -> Result<()> {
        let mut texts = fields.iter().filter(|field| field.ty == Type::Text);
        texts.try_for_each(|it| {
            self.run("INSERT OR IGNORE INTO untyped VALUES (?, ?)", (stream, &it.name))
        })
    }
}
