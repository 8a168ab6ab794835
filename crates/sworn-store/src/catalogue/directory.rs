//! The one row about the directory itself, and the one about its cluster.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sworn_types::Timestamp;
use sworn_types::codec::Malformed;
use sworn_types::sync::hold;
use sworn_verify::PublicKey;

use super::{Catalogue, from_micros, micros};
use crate::cipher::Key;
use crate::error::Result;
use crate::{keys, master};

/// Every column that is encrypted under the master key.
pub(super) const ENCRYPTED: &[(&str, &str)] = &[
    ("applications", "record"),
    ("cluster", "key"),
    ("directory", "secret"),
    ("streams", "head"),
    ("streams", "policy"),
    ("nodes", "node"),
    ("loose", "bytes"),
    ("records", "record"),
    ("segments", "key"),
    ("views", "definition"),
    ("views", "progress"),
    ("view_blocks", "block"),
    ("subjects", "record"),
    ("windows", "record"),
];

/// A cluster's name, the position in its log, the encrypted key, and whether this node founds it.
type ClusterRow = (String, u64, Vec<u8>, bool);

impl Catalogue {
    /// Makes the row of a new directory, whose master key is in the file at `path`.
    pub(crate) fn create_directory(
        &self,
        key: &PublicKey,
        certificate: Option<Vec<u8>>,
        (path, master): (PathBuf, Key),
    ) -> Result<()> {
        let sql = "INSERT INTO directory (public_key, certificate, master_key, secret) VALUES (?, ?, ?, ?)";
        let secret = master.encrypt(&keys::random()?)?;
        self.run(sql, (key.to_string(), certificate, path.as_os_str().as_bytes(), secret))
    }

    pub(crate) fn public_key(&self) -> Result<Option<PublicKey>> {
        let key: Option<String> = self.value("SELECT public_key FROM directory", [])?;
        Ok(key.and_then(|key| key.parse().ok()))
    }

    /// That of a publisher's signing key.
    pub(crate) fn certificate(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.value("SELECT certificate FROM directory", [])?.flatten())
    }

    pub(crate) fn set_certificate(&self, certificate: &[u8]) -> Result<()> {
        self.run("UPDATE directory SET certificate = ?", [certificate])
    }

    /// The master key, as of this transaction.
    pub(crate) fn master(&self) -> Result<Arc<Key>> {
        if let Some(key) = self.master.get() {
            return Ok(Arc::clone(key));
        }
        let (path, sample) = self.master_row()?;
        let mut last = hold(&self.pool.master);
        let key = match last.take().filter(|(known, _)| *known == sample) {
            Some((_, key)) => key,
            None => master::load(self.dir(), &path, &sample)?.into(),
        };
        *last = Some((sample, Arc::clone(&key)));
        Ok(Arc::clone(self.master.get_or_init(|| key)))
    }

    /// The path of the master key's file, and a ciphertext that the key opens.
    fn master_row(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let row = self.row("SELECT master_key, secret FROM directory", [])?;
        Ok(row.ok_or(Malformed::Invalid("catalogue"))?)
    }

    /// Reads the master key's file again, which this process may not have done for a long time.
    pub(crate) fn reload_master(&self) -> Result<()> {
        let (path, sample) = self.master_row()?;
        // One that is kept elsewhere need only be there when the process starts.
        if path.starts_with(b"/") {
            self.master().map(drop)
        } else {
            master::load(self.dir(), &path, &sample).map(drop)
        }
    }

    /// The master key's file, if that is the directory's own.
    pub(crate) fn own_master_file(&self) -> Result<Option<PathBuf>> {
        let path: Vec<u8> = self.value("SELECT master_key FROM directory", [])?.unwrap_or_default();
        let path = Path::new(OsStr::from_bytes(&path));
        Ok(path.is_relative().then(|| self.dir().join(path)))
    }

    /// Encrypts everything again under the key in the file at `path`. Returns the old key's file, if
    /// that is the directory's own.
    pub(crate) fn rotate_master(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        self.be_alone()?;
        self.master.take();
        let (old, new) = (self.master()?, Key::new(&keys::read_secret(&self.dir().join(path))?));
        let old_file = self.own_master_file()?;
        let rekey = |(table, column): &(&str, &str)| {
            let set = format!("{column} = rekey({column})");
            self.run(&format!("UPDATE {table} SET {set} WHERE length({column}) > 0"), [])
        };
        let function = move |stored: &[u8]| new.encrypt(&old.decrypt(stored)?);
        self.with_function("rekey", function, || ENCRYPTED.iter().try_for_each(rekey))?;
        let sql = "UPDATE directory SET master_key = ?, purge_by = 0";
        self.run(sql, [path.as_os_str().as_bytes()])?;
        // Whoever had the old key may have these segments' keys, so nothing more goes into them.
        self.run("UPDATE segments SET is_open = 0", [])?;
        self.master.take();
        Ok(old_file)
    }

    /// When the write-ahead log must be emptied, in microseconds.
    pub(crate) fn purge_deadline(&self) -> Result<Option<i64>> {
        Ok(self.value("SELECT purge_by FROM directory", [])?.flatten())
    }

    pub(crate) fn set_purge_deadline(&self, micros: Option<i64>) -> Result<()> {
        self.run("UPDATE directory SET purge_by = ?", [micros])
    }

    /// Sets that deadline, unless there is an earlier one.
    pub(crate) fn empty_log_by(&self, micros: i64) -> Result<()> {
        self.run("UPDATE directory SET purge_by = ?1 WHERE coalesce(purge_by > ?1, 1)", [micros])
    }

    /// The time of the last entry of the journal that it has taken in.
    pub(crate) fn journaled(&self) -> Result<Timestamp> {
        Ok(from_micros(self.value("SELECT journaled FROM directory", [])?.unwrap_or(0)))
    }

    pub(crate) fn set_journaled(&self, time: Timestamp) -> Result<()> {
        self.run("UPDATE directory SET journaled = ?", [micros(time)])
    }

    /// Takes in an entry that is made `now`, and gives it a time that is later than the last.
    pub(crate) fn next_entry(&self, now: Timestamp) -> Result<Timestamp> {
        let sql = "UPDATE directory SET journaled = max(journaled + 1, ?) RETURNING journaled";
        Ok(from_micros(self.value(sql, [micros(now)])?.unwrap_or_default()))
    }

    /// The number of the last file of audit events that it has sealed.
    pub(crate) fn spooled(&self) -> Result<u64> {
        Ok(self.value("SELECT spooled FROM directory", [])?.unwrap_or(0))
    }

    pub(crate) fn note_spooled(&self, number: u64) -> Result<()> {
        self.run("UPDATE directory SET spooled = max(spooled, ?)", [number])
    }

    pub(crate) fn is_in_cluster(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM cluster", [])
    }

    pub(crate) fn cluster(&self) -> Result<Option<ClusterRow>> {
        self.row("SELECT name, position, key, founds FROM cluster", [])
    }

    pub(crate) fn put_cluster(&self, row: ClusterRow) -> Result<()> {
        self.run("INSERT OR REPLACE INTO cluster VALUES (0, ?, ?, ?, ?)", row)
    }

    /// Leaves it to another node to make the cluster's log.
    pub(crate) fn leave_founding(&self) -> Result<()> {
        self.run("UPDATE cluster SET founds = 0", [])
    }

    pub(crate) fn leave_cluster(&self) -> Result<()> {
        self.run("DELETE FROM cluster", [])
    }
}
