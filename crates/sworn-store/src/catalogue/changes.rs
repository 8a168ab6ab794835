//! Noting which rows a write changes: for their digests, and to make the same changes again, on
//! another node or after the write has given way.
//!
//! Temporary triggers on every table call one function, so no statement can be overlooked. SQLite's
//! own session extension does much the same, but its bindings cannot be built without libclang.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use rusqlite::config::DbConfig;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, ErrorCode, params_from_iter};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::sync::hold;

use super::Catalogue;
use super::tables::{SCHEMA, Table, decode_values, encode_values};
use crate::error::{Error, Result};

/// What one transaction has changed so far.
#[derive(Default)]
pub(super) struct Changes {
    /// What it adds to each digest, by table and stream.
    pub(super) sums: BTreeMap<(usize, i64), i64>,
    /// By table and key, if they are kept.
    pub(super) rows: Option<BTreeMap<(usize, Vec<u8>), Change>>,
    /// Whether it keeps its turn to the end.
    pub(super) is_pinned: bool,
    /// The hash of the row that last went.
    removed: Option<i64>,
}

/// All that has happened to one row.
pub(super) struct Change {
    /// Its hash before the transaction, if it was there.
    before: Option<i64>,
    /// The row itself then, if its table can be committed ahead.
    pub(super) old: Option<Vec<u8>>,
    pub(super) after: Option<Vec<u8>>,
}

/// Writes a table's name, whether a row is put or removed, and the row or its key.
pub(super) fn encode_change(table: &Table, is_put: bool, values: &[u8], w: &mut Writer) {
    w.text(&table.name);
    w.flag(is_put);
    w.raw(values);
}

/// Has `changes` hear of all that `connection` changes from now on.
pub(super) fn watch(
    connection: &Connection,
    tables: &Arc<[Table]>,
    changes: &Arc<Mutex<Changes>>,
) -> rusqlite::Result<()> {
    let (all, changes) = (Arc::clone(tables), Arc::clone(changes));
    let note = move |call: &mut Context<'_>| {
        let (place, is_put): (usize, bool) = (call.get(0)?, call.get(1)?);
        let row = Vec::from_iter((2..call.len()).map(|place| call.get_raw(place)));
        let table = all.get(place).ok_or(rusqlite::Error::InvalidQuery)?;
        let (hash, changes) = (table.hash(&row), &mut *hold(&changes));
        let sum = changes.sums.entry((place, table.stream_of(&row))).or_default();
        *sum = if is_put { sum.wrapping_add(hash) } else { sum.wrapping_sub(hash) };
        changes.removed = (!is_put).then_some(hash);
        // Any write may change these rows, and nothing reserves them.
        changes.is_pinned |= matches!(table.name.as_str(), "directory" | "applications");
        if let Some(rows) = &mut changes.rows {
            let key = Vec::from_iter(table.key.iter().filter_map(|&it| row.get(it).copied()));
            let encode = || Writer::collect(|w| encode_values(&row, w));
            let key = Writer::collect(|w| encode_values(&key, w));
            let change = rows.entry((place, key)).or_insert_with(|| {
                let old = (!is_put && table.is_staged()).then(encode);
                Change { before: changes.removed, old, after: None }
            });
            change.after = is_put.then(encode);
        }
        Ok(true)
    };
    connection.create_scalar_function("note", -1, FunctionFlags::SQLITE_UTF8, note)?;
    // Otherwise no trigger hears of the row that `INSERT OR REPLACE` deletes.
    let mut sql = String::from("PRAGMA recursive_triggers = ON;");
    for (place, table) in tables.iter().enumerate().filter(|(_, table)| table.name != SCHEMA) {
        let remove = format!("SELECT note({place}, 0, {});", table.list("old.", table.hashed));
        let put = format!("SELECT note({place}, 1, {});", table.list("new.", table.columns.len()));
        for (event, body) in
            [("UPDATE", format!("{remove} {put}")), ("DELETE", remove), ("INSERT", put)]
        {
            let name = &table.name;
            sql += &format!(
                "CREATE TEMP TRIGGER note_{event}_{name} AFTER {event} ON main.{name} BEGIN {body} END;"
            );
        }
    }
    connection.execute_batch(&sql)
}

/// Makes the changes again that were rolled back, unless another write has changed the same rows.
pub(super) fn replay(
    connection: &Connection,
    tables: &[Table],
    changes: &Mutex<Changes>,
) -> Result<()> {
    let rows = hold(changes).rows.take().unwrap_or_default();
    hold(changes).sums.clear();
    // The changes include what the catalogue's own triggers did.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    let each = |(place, table): (usize, &Table)| {
        let own = rows.range((place, Vec::new())..(place + 1, Vec::new()));
        // A record is whatever was last put.
        let is_blind = table.name == "records";
        let mut remove = connection.prepare_cached(&table.removal())?;
        for ((_, key), change) in own.clone().filter(|(_, it)| it.before.is_some() || is_blind) {
            let count = remove.execute(params_from_iter(Reader::whole(key, decode_values)?))?;
            let found = hold(changes).removed.filter(|_| count > 0);
            if found != change.before && (found.is_some() || change.after.is_some()) && !is_blind {
                return Err(Error::Conflict);
            }
        }
        let mut insert = connection.prepare_cached(&table.insertion("FAIL"))?;
        for row in own.filter_map(|(_, change)| change.after.as_ref()) {
            insert.execute(params_from_iter(Reader::whole(row, decode_values)?)).map_err(
                |error| match error.sqlite_error_code() {
                    Some(ErrorCode::ConstraintViolation) => Error::Conflict,
                    _ => error.into(),
                },
            )?;
        }
        Ok(())
    };
    let is_changed = |(place, _): &(usize, &Table)| {
        rows.range((*place, Vec::new())..).next().is_some_and(|((own, _), _)| own == place)
    };
    let outcome = tables.iter().enumerate().filter(is_changed).try_for_each(each);
    hold(changes).rows = Some(rows);
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, true)?;
    outcome
}

impl Catalogue {
    /// The changes so far, for another node.
    pub(crate) fn changed_rows(&self) -> Result<Vec<u8>> {
        let (tables, changes, mut w) = (self.tables()?, hold(&self.changes), Writer::default());
        for is_put in [false, true] {
            for ((place, key), Change { before, after, .. }) in changes.rows.iter().flatten() {
                let values = if is_put { after.as_ref() } else { before.map(|_| key) };
                // Each node has its own place in the log.
                if let Some(values) = values.filter(|_| tables[*place].name != "cluster") {
                    encode_change(&tables[*place], is_put, values, &mut w);
                }
            }
        }
        Ok(w.0)
    }

    /// Makes the changes that another node made. They hold what the catalogue's own triggers did,
    /// so those must be off.
    pub(crate) fn repeat(&self, changed_rows: &[u8]) -> Result<()> {
        let (tables, mut r) = (self.tables()?, Reader::new(changed_rows));
        let mut statements = HashMap::new();
        while !r.rest().is_empty() {
            let (name, is_put) = (r.text()?, r.flag()?);
            let sql = statements.entry((name, is_put)).or_insert_with(|| {
                let table = tables.iter().find(|table| table.name == name)?;
                Some(if is_put { table.insertion("REPLACE") } else { table.removal() })
            });
            let sql = sql.as_ref().ok_or(Malformed::Invalid("change of a row"))?;
            self.run(sql, params_from_iter(decode_values(&mut r)?))?;
        }
        Ok(())
    }

    /// The streams whose rows in a table are not as they were. Rows of no stream count as 0's.
    pub(crate) fn changed_in(&self, table: &str) -> Result<Vec<i64>> {
        let (tables, changes) = (self.tables()?, hold(&self.changes));
        let own =
            changes.sums.iter().filter(|((it, _), sum)| tables[*it].name == table && **sum != 0);
        Ok(own.map(|((_, stream), _)| *stream).collect())
    }
}
