//! Small values that belong to no stream, and the controller's record of each application.

use super::Catalogue;
use crate::error::Result;

impl Catalogue {
    /// The record called `name`, if one was put.
    pub(crate) fn record(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.require_sound("records", 0)?;
        self.plain_value("SELECT record FROM records WHERE name = ?", [name])
    }

    /// Keeps a small value that belongs to no stream, under the master key.
    pub(crate) fn put_record(&self, name: &str, record: &[u8]) -> Result<()> {
        let row = (name, self.master()?.encrypt(record)?);
        self.run("INSERT OR REPLACE INTO records VALUES (?, ?)", row)
    }

    /// Deletes those whose names start with this word.
    pub(crate) fn remove_records(&self, word: &str) -> Result<()> {
        self.run("DELETE FROM records WHERE name GLOB ? || ' *'", [word])
    }

    /// The names of the applications, in order.
    pub(crate) fn applications(&self) -> Result<Vec<String>> {
        self.require_sound("applications", 0)?;
        self.column("SELECT name FROM applications ORDER BY name", [])
    }

    pub(crate) fn application(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.require_sound("applications", 0)?;
        self.plain_value("SELECT record FROM applications WHERE name = ?", [name])
    }

    pub(crate) fn put_application(&self, name: &str, record: Option<&[u8]>) -> Result<()> {
        match record.map(|record| self.master()?.encrypt(record)).transpose()? {
            Some(stored) => {
                self.run("INSERT OR REPLACE INTO applications VALUES (?, ?)", (name, stored))
            }
            None => self.run("DELETE FROM applications WHERE name = ?", [name]),
        }
    }
}
