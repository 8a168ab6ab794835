//! A witness's directory: its key, and the last checkpoint that it cosigned of each log.

use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sworn_engine::Cosigner;
use sworn_types::codec::{Reader, Writer};
use sworn_types::format::Record;
use sworn_verify::fork::Signed;

use crate::error::{Error, Result, at};
use crate::{files, keys};

const NAME: &str = "witness.name";
const KEY: &str = "witness.key";
const LOGS: &str = "logs";

/// A witness's directory, locked by this process.
pub struct WitnessStore {
    dir: PathBuf,
    _lock: File,
}

impl WitnessStore {
    /// Opens the directory `dir`, which is made with a new key called `name` if there is none.
    pub fn open(dir: &Path, name: &str) -> Result<Self> {
        if !dir.join(NAME).exists() {
            Cosigner::new(name, &[0; 32])?;
            files::create_private_dir(dir)?;
            if !dir.join(LOGS).exists() && !files::is_empty(dir)? {
                return Err(Error::NotEmpty(dir.to_owned()));
            }
            files::create_private_dir(&dir.join(LOGS))?;
        }
        let lock = files::try_lock(&dir.join(files::LOCK))?
            .ok_or_else(|| Error::Locked(dir.to_owned()))?;
        if !dir.join(NAME).exists() {
            keys::write_secret(&dir.join(KEY))?;
            files::replace(&dir.join(NAME), name.as_bytes())?;
        }
        Ok(Self { dir: dir.to_owned(), _lock: lock })
    }

    /// The key of the witness whose directory is `dir`, if it is one's.
    pub fn cosigner(dir: &Path) -> Result<Option<Cosigner>> {
        match std::fs::read_to_string(dir.join(NAME)).map_err(at(&dir.join(NAME))) {
            Err(error) if error.is_missing_file() => Ok(None),
            name => Ok(Some(Cosigner::new(name?.trim(), &keys::read_secret(&dir.join(KEY))?)?)),
        }
    }

    /// Where the directory is.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The last checkpoint that was cosigned of a log. Its certificate is empty if it has none.
    pub fn last(&self, origin: &str) -> Result<Option<Signed>> {
        Self::read(&self.path(origin))
    }

    /// The same, of the log whose origin has this SHA-256 hash, in lower-case hex.
    pub fn last_by_hash(&self, hash: &str) -> Result<Option<Signed>> {
        let is_hash =
            hash.len() == 64 && hash.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        if is_hash { Self::read(&self.dir.join(LOGS).join(hash)) } else { Ok(None) }
    }

    fn read(path: &Path) -> Result<Option<Signed>> {
        let bytes = match std::fs::read(path).map_err(at(path)) {
            Err(error) if error.is_missing_file() => return Ok(None),
            bytes => bytes?,
        };
        let decode = |r: &mut Reader<'_>| {
            r.version(Record::COSIGNED)?;
            Ok(Some(Signed { certificate: r.bytes()?.to_vec(), note: r.bytes()?.to_vec() }))
        };
        Reader::whole(&bytes, decode)
    }

    /// Makes this the last checkpoint of a log, durably.
    pub fn keep(&mut self, origin: &str, Signed { certificate, note }: &Signed) -> Result<()> {
        let bytes = Writer::collect(|w| {
            w.version(Record::COSIGNED);
            [certificate, note].into_iter().for_each(|part| w.bytes(part));
        });
        files::replace(&self.path(origin), &bytes)
    }

    fn path(&self, origin: &str) -> PathBuf {
        self.dir.join(LOGS).join(hex::encode(Sha256::digest(origin)))
    }
}
