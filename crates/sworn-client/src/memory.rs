//! The newest head that a reader has seen of each log.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sworn_types::codec::Malformed;
use sworn_types::codec::{Reader, Writer};
use sworn_types::format::Record;
use sworn_types::sync::hold;
use sworn_verify::fork::Evidence;
use sworn_verify::{Head, PublicKey, Rejection, SignedHead};

use crate::error::Error;

/// Remembers heads for the life of a client or, given a directory, for good.
#[derive(Debug)]
pub(crate) enum Memory {
    /// For a reader of its own data, which may restore or replace that at will.
    None,
    Process(Mutex<HashMap<String, SignedHead>>),
    /// One file a log, which holds its signed head.
    Directory(PathBuf),
}

impl Memory {
    /// What was last seen of the log called `name`.
    pub(crate) fn recall(&self, name: &str, key: &PublicKey) -> Result<Option<SignedHead>, Error> {
        let path = match self {
            Self::None => return Ok(None),
            Self::Process(seen) => {
                return Ok(hold(seen).get(&file_name(name)).cloned());
            }
            Self::Directory(dir) => dir.join(key.label()).join(file_name(name)),
        };
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| failure(&path, error))?,
        };
        let head = Reader::whole(&bytes, |r| {
            r.version(Record::REMEMBERED_HEAD).and_then(|_| Head::decode(r))
        });
        let signed = head.map_err(Rejection::from).and_then(|head| SignedHead::new(head, key));
        signed.map(Some).map_err(|why| match why {
            Rejection::Malformed(Malformed::Later(later)) => failure(&path, later),
            why => failure(&path, format!("{why}; delete the file to forget what it held")),
        })
    }

    /// Remembers `now`, which was checked against `before`. If another query has moved the
    /// memory on since then, nothing is known of how the two relate, and that one stays.
    pub(crate) fn advance(
        &self,
        before: Option<&SignedHead>,
        now: &SignedHead,
        key: &PublicKey,
    ) -> Result<(), Error> {
        let identity = |signed: Option<&SignedHead>| {
            signed.map(|signed| (signed.claim.checkpoint, signed.claim.serial))
        };
        let name = file_name(&now.claim.state.name);
        let dir = match self {
            Self::None => return Ok(()),
            _ if identity(before) == identity(Some(now)) => return Ok(()),
            Self::Process(seen) => {
                let mut seen = hold(seen);
                if identity(seen.get(&name)) == identity(before) {
                    seen.insert(name, now.clone());
                }
                return Ok(());
            }
            Self::Directory(dir) => dir.join(key.label()),
        };
        let guard = std::fs::create_dir_all(&dir)
            .and_then(|()| File::open(&dir))
            .map_err(|error| failure(&dir, error))?;
        guard.lock().map_err(|error| failure(&dir, error))?;
        if identity(self.recall(&now.claim.state.name, key)?.as_ref()) != identity(before) {
            return Ok(());
        }
        let bytes = Writer::collect(|w| {
            w.version(Record::REMEMBERED_HEAD);
            now.head.encode(w);
        });
        let (draft, path) = (dir.join("draft"), dir.join(name));
        let written = std::fs::write(&draft, bytes).and_then(|()| File::open(&draft)?.sync_all());
        written.and_then(|()| std::fs::rename(&draft, &path)).map_err(|error| failure(&path, error))
    }
}

/// Keeps the evidence of a fork under `dir`, and says where it is or why it is not.
pub fn save_evidence(dir: &Path, evidence: &[u8], key: &PublicKey) -> String {
    let save = || -> Result<PathBuf, Box<dyn std::error::Error>> {
        let path = dir.join("evidence").join(Evidence::parse(evidence)?.verify(key)?.file_name());
        std::fs::create_dir_all(dir.join("evidence"))?;
        std::fs::write(&path, evidence)?;
        Ok(path)
    };
    match save() {
        Ok(path) => {
            format!("anyone can check the evidence with `sworn verify --fork {}`", path.display())
        }
        Err(why) => format!("the evidence could not be saved: {why}"),
    }
}

/// A log's valid name is unchanged but for its case. Any other cannot leave the directory.
fn file_name(log: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '.';
    let safe = log.chars().take(131).map(|c| if is_safe(c) { c.to_ascii_lowercase() } else { '_' });
    safe.chain(".head".chars()).collect()
}

fn failure(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot use the remembered checkpoint {}: {why}", path.display()))
}
