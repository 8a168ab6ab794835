//! A directory in which one device keeps its state, encrypted, across restarts.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sworn_cookie::Secret;
use sworn_store::replace_file;
use sworn_types::codec::{Reader, Writer};
use sworn_types::format::Record;

use crate::error::{Error, at};

/// A directory that this process alone uses. Each of its files is a list of sealed frames.
#[derive(Debug)]
pub(crate) struct StateDir {
    dir: PathBuf,
    key: Secret,
    _lock: File,
}

/// One of its files, which is open for more frames.
pub(crate) struct Journal {
    name: &'static str,
    file: File,
    length: usize,
}

impl StateDir {
    /// Takes `dir`, unless another process has it.
    fn take(dir: &Path, key: Secret) -> Result<Option<Self>, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(at(dir))?;
        let lock = File::open(dir).map_err(at(dir))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { dir: dir.to_owned(), key, _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(at(dir)(error)),
        }
    }

    /// Takes the first free one of this many numbered directories in `base`.
    pub(crate) fn claim(base: &Path, key: &Secret, most: usize) -> Result<Self, Error> {
        let take = |number: usize| Self::take(&base.join(number.to_string()), key.derive("keep"));
        let why = format!(
            "another process is using {}; give this one a --state of its own",
            base.display()
        );
        (0..most).find_map(|number| take(number).transpose()).unwrap_or(Err(Error::Failed(why)))
    }

    /// Takes, one by one, the directories beside a claimed one that no process has.
    pub(crate) fn abandoned(&self) -> impl Iterator<Item = Self> {
        self.neighbours().filter_map(|dir| Self::take(&dir, self.key.clone()).ok()?)
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// A file's frames, up to any that a crash tore. The first is never torn.
    pub(crate) fn read(&self, name: &str) -> Result<Vec<Vec<u8>>, Error> {
        self.read_in(&self.dir, name)
    }

    /// Those of the newest file of this name, here or in a directory beside this one.
    pub(crate) fn read_newest(&self, name: &str) -> Result<Vec<Vec<u8>>, Error> {
        let age = |dir: &PathBuf| dir.join(name).metadata().and_then(|file| file.modified()).ok();
        self.read_in(&self.neighbours().max_by_key(age).unwrap_or_else(|| self.dir.clone()), name)
    }

    fn neighbours(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.dir.parent().and_then(|base| base.read_dir().ok());
        entries.into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn read_in(&self, dir: &Path, name: &str) -> Result<Vec<Vec<u8>>, Error> {
        let path = dir.join(name);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes.map_err(at(&path))?,
        };
        let mut r = Reader::new(&bytes);
        r.version(Record::DEVICE_STATE)?;
        let frames =
            Vec::from_iter(std::iter::from_fn(|| self.key.open(name.as_bytes(), r.bytes().ok()?)));
        match frames.is_empty() {
            true => Err(Error::Failed(format!("{} is damaged", path.display()))),
            false => Ok(frames),
        }
    }

    /// Makes this a file's only frame, durably, and returns the file to add more to.
    pub(crate) fn replace(&self, name: &'static str, frame: &[u8]) -> Result<Journal, Error> {
        let (path, version) = (self.dir.join(name), [Record::DEVICE_STATE.version()]);
        let file = replace_file(&path, &[&version[..], &self.frame(name, frame)].concat())?;
        Ok(Journal { name, file, length: frame.len() })
    }

    fn frame(&self, name: &str, frame: &[u8]) -> Vec<u8> {
        Writer::collect(|w| w.bytes(&self.key.seal(name.as_bytes(), frame)))
    }

    /// Deletes a file, if it can.
    pub(crate) fn forget(&self, name: &str) {
        let _ = std::fs::remove_file(self.dir.join(name));
    }
}

impl Journal {
    /// Adds a frame, durably if it `must_sync`, unless that fails or the file already has `most` bytes.
    pub(crate) fn append(
        mut self,
        state_dir: &StateDir,
        frame: &[u8],
        must_sync: bool,
        most: usize,
    ) -> Option<Self> {
        let frame = (self.length < most).then(|| state_dir.frame(self.name, frame))?;
        self.file
            .write_all(&frame)
            .and_then(|()| if must_sync { self.file.sync_data() } else { Ok(()) })
            .ok()?;
        Some(Self { length: self.length + frame.len(), ..self })
    }
}
