//! Producers' bookmarks, and the rows that each idempotency key brought.

use std::ops::Range;

use sworn_policy::User;
use sworn_types::Timestamp;
use sworn_types::time::{DAY, SECOND};

use super::Catalogue;
use crate::error::Result;

/// An idempotency key is remembered for this long, unless this many newer ones have come.
const RECEIPT_SECONDS: i64 = (DAY / SECOND) as i64;
const MAX_RECEIPTS: i64 = 1_000_000;

/// The hash of a request's body, and the numbers of the rows that it brought.
type Delivered = ([u8; 32], Range<u64>);

impl Catalogue {
    /// Where a user's bookmark stands. It is empty until rows have moved it.
    pub(crate) fn bookmark(&self, stream: i64, user: &User, name: &str) -> Result<String> {
        let sql = "SELECT position FROM bookmarks WHERE stream = ? AND user = ? AND name = ?";
        Ok(self.value(sql, (stream, &user.name, name))?.unwrap_or_default())
    }

    pub(crate) fn count_bookmarks(&self, stream: i64, user: &User) -> Result<i64> {
        let sql = "SELECT count(*) FROM bookmarks WHERE stream = ? AND user = ?";
        Ok(self.value(sql, (stream, &user.name))?.unwrap_or(0))
    }

    pub(crate) fn put_bookmark(
        &self,
        stream: i64,
        user: &User,
        name: &str,
        to: &str,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?)";
        self.run(sql, (stream, &user.name, name, to))
    }

    pub(crate) fn receipt(&self, stream: i64, user: &User, key: &str) -> Result<Option<Delivered>> {
        let sql = "SELECT digest, first_row, next_row FROM receipts WHERE stream = ? AND user = ? AND key = ?";
        self.one(sql, (stream, user.id, key), |row| Ok((row.get(0)?, row.get(1)?..row.get(2)?)))
    }

    pub(crate) fn add_receipt(
        &self,
        (stream, user, key): (i64, &User, &str),
        (digest, rows): Delivered,
        now: Timestamp,
    ) -> Result<()> {
        let second = (now.nanos() / SECOND) as i64;
        let row = (stream, user.id, key, digest, rows.start, rows.end, second);
        let id = self.insert("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
        // Two may go for each that comes, so the table shrinks after a burst.
        let sql = "DELETE FROM receipts WHERE id IN (SELECT id FROM receipts ORDER BY id LIMIT 2) AND (second < ? OR id <= ?)";
        self.run(sql, (second - RECEIPT_SECONDS, id - MAX_RECEIPTS))
    }
}
