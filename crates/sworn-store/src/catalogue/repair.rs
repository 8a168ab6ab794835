//! Putting damaged rows right, by their digests.

use std::collections::{BTreeSet, HashMap};

use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;
use sworn_types::codec::{Reader, Writer};

use super::Catalogue;
use super::tables::{SCHEMA, Table, decode_values, encode_values};
use crate::error::{Error, Result};

impl Catalogue {
    /// Repairs the digests, and takes damaged rows from a `backup` that has them as they were.
    pub(crate) fn repair_rows(&self, backup: Option<&Self>) -> Result<()> {
        self.repair_digests()?;
        for table in self.tables()?.iter().filter(|table| table.name != SCHEMA) {
            let streams = self.mismatches(table, None, |_| {})?;
            if let (Some(backup), false) = (backup, streams.is_empty()) {
                restore_rows(self, backup, table, &streams)?;
            }
        }
        Ok(())
    }

    /// Builds the indexes of one table again or, with no name, all.
    pub(crate) fn reindex(&self, table: &str) -> Result<()> {
        self.run_all(&format!("REINDEX {table}"))
    }

    /// Deletes the rows that damage to their keys has given to a stream that never was.
    pub(crate) fn remove_strays(&self, stream: i64) -> Result<()> {
        for table in self.tables()?.iter().filter(|it| it.name != "segments") {
            if let Some(owner) = table.owner.map(|place| &table.columns[place]) {
                self.run(&format!("DELETE FROM {} WHERE {owner} = ?", table.name), [stream])?;
            }
        }
        Ok(())
    }
}

/// Mends the rows of some streams in a table, where one row of each has changed, gone or strayed
/// in from another stream. Its digest tells which, and whether the backup's is the right one.
fn restore_rows(
    catalogue: &Catalogue,
    backup: &Catalogue,
    table: &Table,
    streams: &BTreeSet<i64>,
) -> Result<()> {
    // A backup has marked its streams.
    let mark = table.columns.iter().position(|column| column == "restored");
    // By stream, and then by hash. A hash of 0 stands for no row.
    let rows_of = |catalogue: &Catalogue, is_backup: bool| {
        let mut rows = HashMap::<i64, HashMap<i64, Vec<u8>>>::new();
        catalogue.scan(&Table { hashed: table.columns.len(), ..table.clone() }, None, |row| {
            let own = rows.entry(table.stream_of(row)).or_default();
            let mut row = row.to_vec();
            if let Some(place) = mark.filter(|_| is_backup) {
                own.insert(table.hash(&row), Writer::collect(|w| encode_values(&row, w)));
                row[place] = ValueRef::Integer(0);
            }
            own.insert(table.hash(&row), Writer::collect(|w| encode_values(&row, w)));
        })?;
        Ok::<_, Error>(rows)
    };
    let (mut ours, mut theirs) = (rows_of(catalogue, false)?, rows_of(backup, true)?);
    for &stream in streams {
        let own = ours.entry(stream).or_default();
        let mut spare = theirs.remove(&stream).unwrap_or_default();
        let lack =
            own.keys().fold(catalogue.digest(table, stream)?, |it, hash| it.wrapping_sub(*hash));
        let fits = |bad: &i64| {
            lack.wrapping_add(*bad) == 0 || spare.contains_key(&lack.wrapping_add(*bad))
        };
        if let Some(bad) = own.keys().copied().chain([0]).find(fits) {
            own.remove(&bad);
            own.extend(spare.remove_entry(&lack.wrapping_add(bad)));
        }
    }
    // A row whose key is damaged cannot be found by it, so the table is filled afresh.
    catalogue.run(&format!("DELETE FROM {}", table.name), [])?;
    let sql = table.insertion("FAIL");
    for row in ours.values().flat_map(HashMap::values) {
        catalogue.run(&sql, params_from_iter(Reader::whole(row, decode_values)?))?;
    }
    Ok(())
}
