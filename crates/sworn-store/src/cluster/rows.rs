//! Noting which rows of the catalogue a write changes, and changing the same ones on another node.
//!
//! Temporary triggers on every table call one function, so no statement can be overlooked. SQLite's
//! own session extension does the same, but its bindings cannot be built without libclang.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};
use sworn_query::codec::{Malformed, Reader, Writer};

use crate::catalogue::Catalogue;
use crate::error::Error;

const INVALID: Malformed = Malformed::Invalid("change of a row");
const MAX_VALUES: usize = 64;

/// The changes since they were last taken, in order. Each is a table's name, whether the row is
/// put or removed, and the row or its key.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<u8>>>);

/// A table whose rows every node has.
struct Table {
    name: String,
    columns: Vec<String>,
    /// The columns that tell its rows apart. A table of one row needs none.
    key: Vec<String>,
}

/// The statements that remove a row of each table, and that put one.
pub(super) struct Statements(HashMap<String, [String; 2]>);

impl Notes {
    /// Gives a connection the function that the triggers call.
    pub(crate) fn offer(&self, connection: &Connection) -> rusqlite::Result<()> {
        let notes = self.clone();
        let note = move |call: &mut Context<'_>| {
            let values = Vec::from_iter((2..call.len()).map(|place| call.get_raw(place)));
            let mut bytes = notes.0.lock().unwrap_or_else(PoisonError::into_inner);
            let (table, is_put) = (call.get_raw(0).as_str()?, call.get(1)?);
            let mut w = Writer(std::mem::take(&mut bytes));
            w.text(table);
            w.flag(is_put);
            w.list(&values, encode);
            *bytes = w.0;
            Ok(true)
        };
        connection.create_scalar_function("note", -1, FunctionFlags::SQLITE_UTF8, note)
    }

    /// Starts afresh, with the changes that `catalogue` makes from now on.
    pub(crate) fn begin(&self, catalogue: &Catalogue) -> Result<(), Error> {
        self.take();
        if catalogue.value::<bool>("SELECT 1 FROM temp.sqlite_schema", [])?.is_some() {
            return Ok(());
        }
        for Table { name, columns, key } in tables(catalogue)? {
            let note = |is_put: bool, row: &str, columns: &[String]| {
                let values =
                    String::from_iter(columns.iter().map(|it| format!(", {row}.\"{it}\"")));
                format!("SELECT note('{name}', {is_put}{values});")
            };
            let (remove, put) = (note(false, "old", &key), note(true, "new", &columns));
            for (event, body) in
                [("UPDATE", format!("{remove} {put}")), ("DELETE", remove), ("INSERT", put)]
            {
                let trigger = format!("note_{event}_{name} AFTER {event} ON main.{name}");
                catalogue.run(&format!("CREATE TEMP TRIGGER {trigger} BEGIN {body} END"), [])?;
            }
        }
        Ok(())
    }

    pub(crate) fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Statements {
    pub(super) fn of(catalogue: &Catalogue) -> Result<Self, Error> {
        let statements = |Table { name, columns, key }| {
            let matching = String::from_iter(key.iter().map(|it| format!(" AND \"{it}\" = ?")));
            let remove = format!("DELETE FROM {name} WHERE true{matching}");
            let put = format!(
                "INSERT OR REPLACE INTO {name} VALUES ({})",
                vec!["?"; columns.len()].join(", ")
            );
            (name, [remove, put])
        };
        Ok(Self(tables(catalogue)?.into_iter().map(statements).collect()))
    }

    /// Makes the changes in `notes`. They hold what the catalogue's own triggers did, so those must
    /// be off.
    pub(super) fn repeat(&self, notes: &[u8], catalogue: &Catalogue) -> Result<(), Error> {
        let mut r = Reader::new(notes);
        while !r.rest().is_empty() {
            let sql = &self.0.get(r.text()?).ok_or(INVALID)?[usize::from(r.flag()?)];
            let values = r.list(MAX_VALUES, decode)?;
            catalogue.run(sql, params_from_iter(values))?;
        }
        Ok(())
    }
}

fn tables(catalogue: &Catalogue) -> Result<Vec<Table>, Error> {
    const ALL: &str = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT IN ('cluster', 'sqlite_sequence')";
    const COLUMNS: &str = "SELECT name FROM pragma_table_info(?) ORDER BY cid";
    const PRIMARY: &str = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk";
    const UNIQUE: &str = "SELECT name FROM pragma_index_info((SELECT name FROM pragma_index_list(?) WHERE origin = 'u'))";
    let table = |name: String| {
        let names = |sql| catalogue.all(sql, [&name], |row| row.get(0));
        let (columns, primary) = (names(COLUMNS)?, names(PRIMARY)?);
        Ok(Table { columns, key: if primary.is_empty() { names(UNIQUE)? } else { primary }, name })
    };
    catalogue.all(ALL, [], |row| row.get(0))?.into_iter().map(table).collect()
}

fn encode(value: &ValueRef<'_>, w: &mut Writer) {
    match *value {
        ValueRef::Null => w.byte(0),
        ValueRef::Integer(number) => {
            w.byte(1);
            w.int(number);
        }
        ValueRef::Real(number) => {
            w.byte(2);
            w.uint(number.to_bits());
        }
        ValueRef::Text(bytes) => {
            w.byte(3);
            w.bytes(bytes);
        }
        ValueRef::Blob(bytes) => {
            w.byte(4);
            w.bytes(bytes);
        }
    }
}

fn decode<'a>(r: &mut Reader<'a>) -> Result<ValueRef<'a>, Malformed> {
    Ok(match r.byte()? {
        0 => ValueRef::Null,
        1 => ValueRef::Integer(r.int()?),
        2 => ValueRef::Real(f64::from_bits(r.uint()?)),
        3 => ValueRef::Text(r.bytes()?),
        4 => ValueRef::Blob(r.bytes()?),
        _ => return Err(INVALID),
    })
}
