//! A data directory: making one, opening one, and reading from it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sworn_proof::{Head, PublicKey, Signer, StorageError};
use sworn_query::Question;
use sworn_query::codec::{Malformed, Reader};

use crate::catalogue::{self, Catalogue};
use crate::error::{Error, at};
use crate::snapshot::{Snapshot, Stored};
use crate::{files, keys, segments};

/// A publisher's or a mirror's data directory. Any number of processes can read it at once.
pub struct Store {
    dir: PathBuf,
    key: PublicKey,
    /// A mirror has none.
    signer: Option<Signer>,
}

/// Who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Someone who can read the directory, and so sees every stream.
    Owner,
    /// Anyone, to whom a stream that is not public does not exist.
    Public,
}

impl Store {
    /// Opens the directory `dir`, of either kind.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let missing = || Error::NotADataDirectory(dir.to_owned());
        if !dir.join(catalogue::FILE).try_exists().map_err(at(dir))? {
            return Err(missing());
        }
        let catalogue = Catalogue::read(dir)?;
        match catalogue.version()? {
            0 => return Err(missing()),
            catalogue::VERSION => {}
            version => return Err(Error::Version { path: dir.to_owned(), version }),
        }
        let row = catalogue.one("SELECT public_key, certificate FROM directory", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        let (key, certificate): (String, Option<Vec<u8>>) =
            row.ok_or(StorageError::Missing("public key"))?;
        Ok(Self {
            dir: dir.to_owned(),
            key: key.parse().map_err(|_| Malformed::Invalid("public key"))?,
            signer: certificate.map(|certificate| keys::signer(dir, certificate)).transpose()?,
        })
    }

    /// Opens a publisher's directory, which is made with new keys if there is none.
    pub fn publisher(dir: &Path) -> Result<Self, Error> {
        let store = Self::open_or_create(dir, || {
            keys::generate(dir).map(|(key, certificate)| (key, Some(certificate)))
        })?;
        store.signer()?;
        Ok(store)
    }

    /// Opens the directory of a mirror of `key`, which is made if there is none.
    pub fn mirror(dir: &Path, key: &PublicKey) -> Result<Self, Error> {
        match Self::open_or_create(dir, || Ok((key.clone(), None)))? {
            Self { signer: Some(_), dir, .. } => Err(Error::IsPublisher(dir)),
            store if store.key != *key => {
                Err(Error::OtherKey { key: store.key.label(), path: store.dir })
            }
            store => Ok(store),
        }
    }

    fn open_or_create(
        dir: &Path,
        identity: impl FnOnce() -> Result<(PublicKey, Option<Vec<u8>>), Error>,
    ) -> Result<Self, Error> {
        if !dir.is_dir() {
            files::create_private_dir(dir)?;
        }
        // Of two processes that start together, one makes the directory and the other opens it.
        let guard = File::open(dir).map_err(at(dir))?;
        guard.lock().map_err(at(dir))?;
        match Self::open(dir) {
            Err(Error::NotADataDirectory(_)) => {}
            opened => return opened,
        }
        // The catalogue's file comes first, so only an attempt that was cut short leaves others.
        let mut entries = std::fs::read_dir(dir).map_err(at(dir))?.flatten();
        let is_unfinished =
            dir.join(catalogue::FILE).exists() && !dir.join(crate::lock::FILE).exists();
        if !is_unfinished && entries.any(|entry| entry.file_name() != "lost+found") {
            return Err(Error::NotEmpty(dir.to_owned()));
        }
        files::open_private(&dir.join(catalogue::FILE))?;
        files::create_private_dir(&dir.join(segments::DIRECTORY))?;
        let (key, certificate) = identity()?;
        let catalogue = Catalogue::write(dir)?;
        catalogue.create_tables()?;
        catalogue.run("INSERT INTO directory VALUES (?, ?)", (key.to_string(), certificate))?;
        catalogue.commit()?;
        Self::open(dir)
    }

    /// Where the directory is.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The root key of the streams in it.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    pub(crate) fn signer(&self) -> Result<&Signer, Error> {
        self.signer.as_ref().ok_or_else(|| Error::IsMirror(self.dir.clone()))
    }

    /// The stream called `name` as it is now, whatever is written afterwards. On a publisher,
    /// its head has a new heartbeat.
    pub fn snapshot(&self, name: &str, audience: Audience) -> Result<Option<Snapshot>, Error> {
        // The time is read first: a state that is the newest later on was not outdated then.
        let now = SystemTime::now().into();
        let catalogue = Catalogue::read(&self.dir)?;
        let Some((id, mut head)) = find_stream(&catalogue, name)? else { return Ok(None) };
        let (source, claim) = (Stored::new(&self.dir, catalogue, id), head.trusted_claim()?);
        if audience == Audience::Public && !claim.state.public {
            return Ok(None);
        } else if let Some(signer) = &self.signer {
            // Damage to the stored head must not be signed as if it were a new checkpoint.
            head.verify(&self.key).map_err(|_| Malformed::Invalid("head"))?;
            head = head.with_heartbeat(signer, now)?;
        }
        Ok(Some(Snapshot { claim: head.trusted_claim()?, head, source }))
    }

    /// The name of each stream, public or not, in order.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        Catalogue::read(&self.dir)?.all("SELECT name FROM streams ORDER BY name", |row| row.get(0))
    }

    fn heads(&self, audience: Audience) -> Result<Vec<Head>, Error> {
        let head = |name: String| {
            self.snapshot(&name, audience).map(|snapshot| Some(snapshot?.head)).transpose()
        };
        self.names()?.into_iter().filter_map(head).collect()
    }

    /// Proves the answer to `question`.
    pub fn prove(&self, question: &Question, audience: Audience) -> Result<Vec<u8>, Error> {
        let Some(name) = question.stream() else {
            return Ok(sworn_proof::prove_streams(question, &self.heads(audience)?));
        };
        let snapshot =
            || self.snapshot(name, audience)?.ok_or_else(|| Error::NoSuchStream(name.to_owned()));
        let mut current = snapshot()?;
        loop {
            match sworn_proof::prove(question, &current.head, &current.source) {
                // A later write may have deleted a segment of covers that this snapshot has.
                Err(sworn_proof::ProveError::Storage(error)) => {
                    let newer = snapshot()?;
                    if newer.claim.checkpoint == current.claim.checkpoint {
                        return Err(error.into());
                    }
                    current = newer;
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}

/// The ID and the head of the stream called `name`.
pub(crate) fn find_stream(catalogue: &Catalogue, name: &str) -> Result<Option<(i64, Head)>, Error> {
    let row = catalogue.one("SELECT id, head FROM streams WHERE name = ?", [name], |row| {
        Ok((row.get(0)?, row.get(1)?))
    })?;
    row.map(|(id, head): (i64, Vec<u8>)| Ok((id, Reader::whole(&head, Head::decode)?))).transpose()
}
