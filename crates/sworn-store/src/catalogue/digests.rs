//! The digests by which damage to the catalogue shows, even to a row's key or to a whole row.
//!
//! Each stream's rows in each table have one: the sum of their hashes. A write adds what it put and
//! takes off what it found, so damage that it overwrites stays in the digest.
//!
//! The sum wraps. A row's hash is the first 8 bytes, little-endian, of the SHA-256 of its values,
//! but for the column `loose.bytes`. Each value is a type byte (0 null, 1 integer, 2 real, 3 text,
//! 4 blob), then 8 bytes, little-endian, of its number or its length, then any bytes.

use std::collections::{BTreeSet, HashMap};

use rusqlite::types::ValueRef;
use sworn_types::sync::hold;

use super::Catalogue;
use super::tables::Table;
use crate::error::Result;

/// The row of `digests` that counts commits instead.
const COMMITS: &str = "commits";

impl Catalogue {
    /// Makes every digest from the rows as they are.
    pub(crate) fn sum_afresh(&self) -> Result<()> {
        self.run("DELETE FROM digests WHERE name <> ?", [COMMITS])?;
        for table in self.tables()?.iter() {
            let sums = self.sums(table, None, |_| {})?;
            sums.into_iter().try_for_each(|(id, sum)| self.put_digest(&table.name, id, sum))?;
        }
        Ok(())
    }

    /// Puts right each digest that is itself what is damaged: it is off by one byte, or is under
    /// another key. A damaged row would change all of it.
    pub(super) fn repair_digests(&self) -> Result<()> {
        let sql =
            "SELECT CAST(stream AS INTEGER), CAST(name AS BLOB), CAST(sum AS INTEGER) FROM digests";
        let mut stored: Vec<(i64, Vec<u8>, i64)> = self.all(sql, [], |row| row.try_into())?;
        for table in self.tables()?.iter() {
            for (stream, sum) in self.sums(table, None, |_| {})? {
                let own = (stream, table.name.clone().into_bytes(), sum);
                let is_near = |it: &&mut (i64, Vec<u8>, i64)| {
                    let wrong = (it.2 ^ sum).to_le_bytes().into_iter().filter(|&byte| byte != 0);
                    it.2 == sum || (it.0, &it.1) == (own.0, &own.1) && wrong.count() == 1
                };
                if !stored.contains(&own)
                    && let Some(near) = stored.iter_mut().find(is_near)
                {
                    *near = own;
                }
            }
        }
        self.run("DELETE FROM digests", [])?;
        stored.into_iter().try_for_each(|(stream, name, sum)| {
            self.put_digest(&String::from_utf8_lossy(&name), stream, sum)
        })
    }

    /// Brings the digests up to date with this transaction, and counts it if it changed anything.
    pub(super) fn store_digests(&self) -> Result<Option<i64>> {
        let (tables, sums) = (self.tables()?, std::mem::take(&mut hold(&self.changes).sums));
        for (&(place, stream), &sum) in sums.iter().filter(|(_, sum)| **sum != 0) {
            let name = &tables[place].name;
            self.put_digest(name, stream, self.stored_digest(name, stream)?.wrapping_add(sum))?;
        }
        if sums.is_empty() {
            return Ok(None);
        }
        let count = self.commits()?.wrapping_add(1);
        self.put_digest(COMMITS, 0, count).map(|()| Some(count))
    }

    /// How many commits have changed the catalogue.
    pub(crate) fn commits(&self) -> Result<i64> {
        self.stored_digest(COMMITS, 0)
    }

    /// Forgets the digests of a stream that has gone, and with them any damage that it had.
    pub(crate) fn forget_digests(&self, stream: i64) -> Result<()> {
        self.run("DELETE FROM digests WHERE stream = ?", [stream])?;
        hold(&self.changes).sums.retain(|(_, own), _| *own != stream);
        Ok(())
    }

    fn stored_digest(&self, table: &str, stream: i64) -> Result<i64> {
        let sql = "SELECT CAST(sum AS INTEGER) FROM digests WHERE stream = ? AND name = ?";
        Ok(self.value(sql, (stream, table))?.flatten().unwrap_or(0))
    }

    fn put_digest(&self, table: &str, stream: i64, sum: i64) -> Result<()> {
        match sum {
            0 => self.run("DELETE FROM digests WHERE stream = ? AND name = ?", (stream, table)),
            _ => self.run("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", (stream, table, sum)),
        }
    }

    /// What the hashes of a stream's rows in a table must come to.
    pub(super) fn digest(&self, table: &Table, stream: i64) -> Result<i64> {
        let (stored, tables) = (self.stored_digest(&table.name, stream)?, self.tables()?);
        let place = tables.iter().position(|own| own.name == table.name).unwrap_or_default();
        Ok(stored.wrapping_add(hold(&self.changes).sums.get(&(place, stream)).map_or(0, |it| *it)))
    }

    /// Hands `visit` the hashed columns of a table's rows, or of those of one stream.
    pub(super) fn scan(
        &self,
        table: &Table,
        stream: Option<i64>,
        mut visit: impl FnMut(&[ValueRef<'_>]),
    ) -> Result<()> {
        let which = match stream.and(table.owner) {
            Some(place) => format!("WHERE \"{}\" = ?", table.columns[place]),
            None => "NOT INDEXED".into(),
        };
        let sql = format!("SELECT {} FROM {} {which}", table.list("", table.hashed), table.name);
        let stream = rusqlite::params_from_iter(table.owner.and(stream));
        self.all(&sql, stream, |row| {
            let values = (0..table.hashed).map(|place| row.get_ref(place));
            values.collect::<Result<Vec<_>, _>>().map(|values| visit(&values))
        })
        .map(drop)
    }

    fn sums(
        &self,
        table: &Table,
        stream: Option<i64>,
        mut visit: impl FnMut(&[ValueRef<'_>]),
    ) -> Result<HashMap<i64, i64>> {
        let mut sums = HashMap::<i64, i64>::new();
        self.scan(table, stream, |row| {
            let sum = sums.entry(table.stream_of(row)).or_default();
            *sum = sum.wrapping_add(table.hash(row));
            visit(row);
        })?;
        Ok(sums)
    }

    /// Of all streams or of one, those whose rows in a table are not what their digest says.
    /// `visit` sees each row on the way.
    pub(super) fn mismatches(
        &self,
        table: &Table,
        stream: Option<i64>,
        visit: impl FnMut(&[ValueRef<'_>]),
    ) -> Result<BTreeSet<i64>> {
        let (sums, mut wrong) = (self.sums(table, stream, visit)?, BTreeSet::new());
        let sql = "SELECT CAST(stream AS INTEGER) FROM digests WHERE name = ?";
        let listed = match stream {
            Some(stream) => vec![stream],
            None => self.all(sql, [&table.name], |row| row.get(0))?,
        };
        for stream in BTreeSet::from_iter(listed.into_iter().chain(sums.keys().copied())) {
            if self.digest(table, stream)? != sums.get(&stream).map_or(0, |sum| *sum) {
                wrong.insert(stream);
            }
        }
        Ok(wrong)
    }
}
