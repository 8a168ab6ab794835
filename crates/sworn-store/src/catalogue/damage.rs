//! What a process knows of the damage in its directory, and the checks made before rows are trusted.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use sworn_types::sync::hold;

use super::Catalogue;
use super::directory::ENCRYPTED;
use super::tables::{SCHEMA, Table};
use crate::error::{Error, Result};

/// Rows that have passed a check are trusted for this long,
const TRUST: Duration = Duration::from_secs(1);
/// or for this many times as long as the check took.
const TRUST_FACTOR: u32 = 1000;
/// A check that takes longer than this would hold up writes. It is made once in a long while, and
/// a server's survey does the rest.
const SLOW: Duration = Duration::from_millis(20);
const LONG_TRUST: Duration = Duration::from_secs(86_400);
/// The signed head vouches for these tables' rows wherever they are used, and they are many.
const SIGNED: [&str; 2] = ["log", "nodes"];

/// Something stored that is not as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Damage {
    /// The ID of the one stream that suffers, or else 0.
    pub(crate) stream: i64,
    /// The table, if its rows are what is wrong.
    pub(crate) table: Option<String>,
    /// The file that it is in.
    pub file: PathBuf,
    /// What is wrong there. It names no stream and no user.
    pub what: String,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// With when each was last seen.
    found: Mutex<BTreeMap<Damage, Instant>>,
    /// Until when each check holds, by its name and its stream.
    passed: Mutex<HashMap<(&'static str, i64), Instant>>,
}

impl Damage {
    pub(crate) fn of_file(stream: i64, file: &Path, what: impl ToString) -> Self {
        Self { stream, table: None, file: file.to_owned(), what: what.to_string() }
    }

    pub(crate) fn of_rows(catalogue: &Catalogue, table: &str, stream: i64) -> Self {
        let what = format!("rows of the table {table} fail their checksum");
        Self { table: Some(table.to_owned()), ..Self::of_file(stream, &catalogue.pool.path, what) }
    }

    /// What an error says is wrong, in the file that it names or else in the catalogue.
    pub(crate) fn of_error(catalogue: &Path, stream: i64, error: &Error) -> Self {
        match error.cause() {
            Error::DamagedFile { path, what } => Self::of_file(stream, path, what),
            Error::Io { path, source } => Self::of_file(stream, path, source),
            Error::NotAKey(path) => Self::of_file(stream, path, "it is not the key that it was"),
            Error::Catalogue(error) => Self::of_file(stream, catalogue, error),
            error => Self::of_file(stream, catalogue, error),
        }
    }

    /// Whether one stream suffers from it alone.
    pub fn is_confined(&self) -> bool {
        self.stream != 0
    }

    /// Whether it is to blocks or covers, which a copy can replace one by one.
    pub fn is_to_trees(&self) -> bool {
        self.is_confined() && self.table.is_none()
    }
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Error::from(self.clone()).fmt(f)
    }
}

impl From<Damage> for Error {
    fn from(Damage { file, what, .. }: Damage) -> Self {
        Self::DamagedFile { path: file, what }
    }
}

impl Findings {
    /// Remembers damage, and returns it as an error.
    pub(crate) fn note(&self, damage: Damage) -> Error {
        hold(&self.found).insert(damage.clone(), Instant::now());
        damage.into()
    }

    /// Forgets the damage that passes `test`, given when it was last seen.
    pub(crate) fn forget(&self, test: impl Fn(&Damage, Instant) -> bool) {
        hold(&self.found).retain(|damage, seen| !test(damage, *seen));
        hold(&self.passed).retain(|_, until| *until > Instant::now());
    }

    pub(crate) fn first(&self, test: impl Fn(&Damage) -> bool) -> Option<Damage> {
        hold(&self.found).keys().find(|damage| test(damage)).cloned()
    }

    /// Runs `check`, unless it has passed lately.
    fn require(&self, key: (&'static str, i64), check: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        if hold(&self.passed).get(&key).is_none_or(|until| *until < start) {
            check()?;
            let took = start.elapsed();
            let trust = if took > SLOW { LONG_TRUST } else { TRUST.max(took * TRUST_FACTOR) };
            hold(&self.passed).insert(key, start + trust);
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> Vec<Damage> {
        hold(&self.found).keys().cloned().collect()
    }
}

impl Catalogue {
    /// Fails if a stream's rows in a table are damaged. The rows of no stream are 0's.
    pub(crate) fn require_sound(&self, name: &'static str, stream: i64) -> Result<()> {
        let more = || if stream == 0 && name != SCHEMA { self.check_indexes(name) } else { Ok(()) };
        self.require(name, stream, |table| table == name, more)
    }

    /// Fails if anything is damaged by which a write to a stream goes, or if `more` does.
    pub(crate) fn require_sound_stream(
        &self,
        stream: i64,
        more: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.require("stream", stream, |table| !SIGNED.contains(&table), more)
    }

    /// Fails if a stream may be there that cannot be found by its name.
    pub(crate) fn require_sound_names(&self) -> Result<()> {
        self.pool.findings.require(("names", 0), || self.check_indexes("streams"))
    }

    /// Fails if any stream's row in a table is damaged.
    pub(crate) fn require_all_sound(&self, name: &str) -> Result<()> {
        let tables = self.tables()?;
        tables.iter().filter(|it| it.name == name).try_for_each(|it| self.check_rows(it, None))
    }

    fn require(
        &self,
        check: &'static str,
        stream: i64,
        concerns: impl Fn(&str) -> bool,
        more: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let findings = &self.pool.findings;
        let is_own =
            |it: &Damage| it.stream == stream && it.table.as_deref().is_some_and(&concerns);
        findings.first(is_own).map_or(Ok(()), |damage| Err(Error::from(damage)))?;
        findings.require((check, stream), || {
            let tables = self.tables()?;
            let own = tables.iter().filter(|table| table.owner.is_some() == (stream != 0));
            // On a connection of its own, so that a write can give way meanwhile.
            let committed = self.pool.read()?;
            own.filter(|table| concerns(&table.name))
                .try_for_each(|table| committed.check_rows(table, Some(stream)))?;
            more()
        })
    }

    fn check_rows(&self, table: &Table, stream: Option<i64>) -> Result<()> {
        match self.mismatches(table, stream, |_| {})?.first() {
            Some(&stream) => {
                Err(self.pool.findings.note(Damage::of_rows(self, &table.name, stream)))
            }
            None => Ok(()),
        }
    }

    /// Checks that one table and its indexes agree or, given a number of faults to stop at, all.
    pub(crate) fn check_indexes(&self, of: &str) -> Result<()> {
        match self.value::<String>(&format!("PRAGMA main.integrity_check({of})"), [])? {
            Some(verdict) if verdict != "ok" => {
                let what = verdict.lines().last().unwrap_or_default();
                Err(self.pool.findings.note(Damage::of_file(0, &self.pool.path, what)))
            }
            _ => Ok(()),
        }
    }

    /// Notes each stream whose rows in a table are damaged. The cipher also finds damage from
    /// before the directory had digests.
    pub(crate) fn check_table(&self, table: &Table) -> Result<()> {
        let is_encrypted =
            |&place: &usize| ENCRYPTED.contains(&(&table.name, &table.columns[place]));
        let places = Vec::from_iter((0..table.hashed).filter(is_encrypted));
        let mut unreadable = vec![];
        // If the key is what is wrong, that has a check of its own.
        let master = self.master().ok();
        let wrong = self.mismatches(table, None, |row| {
            let fails = |&place: &usize| match (row[place], &master) {
                (ValueRef::Blob(stored), Some(master)) => master.decrypt(stored).is_err(),
                _ => false,
            };
            unreadable.extend(places.iter().any(fails).then(|| table.stream_of(row)));
        })?;
        for stream in wrong.into_iter().chain(unreadable) {
            self.pool.findings.note(Damage::of_rows(self, &table.name, stream));
        }
        Ok(())
    }
}
