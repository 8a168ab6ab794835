//! Files and directories that only their owner can read, and that survive a crash.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use crate::error::{Error, Result, at};

/// Whoever has locked this file may write to its directory.
pub(crate) const LOCK: &str = "write.lock";

/// Opens a file to read and write, and creates it if there is none.
pub(crate) fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600).open(path).map_err(at(path))
}

/// Gives a file these contents, durably, and whole or not at all.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_file(path, bytes).map(drop)
}

/// Does so, and returns the file to add more to.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<File> {
    let draft = path.with_added_extension("draft");
    let mut file = open_private(&draft)?;
    let written =
        file.set_len(0).and_then(|()| file.write_all(bytes)).and_then(|()| file.sync_all());
    written.and_then(|()| std::fs::rename(&draft, path)).map_err(at(path))?;
    sync_dir(path.parent().unwrap_or(path)).map(|()| file)
}

/// Whether a directory has nothing in it, but for what a new file system puts there.
pub(crate) fn is_empty(dir: &Path) -> Result<bool> {
    let mut entries = std::fs::read_dir(dir).map_err(at(dir))?.flatten();
    Ok(entries.all(|entry| entry.file_name() == "lost+found"))
}

/// Creates a directory and any that it needs above it.
pub(crate) fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))?;
    sync_dir(&path.join(".."))
}

pub(crate) fn create_empty_dir(path: &Path) -> Result<()> {
    create_private_dir(path)?;
    is_empty(path)?.then_some(()).ok_or_else(|| Error::NotEmpty(path.to_owned()))
}

/// Makes the names in a directory durable.
pub(crate) fn sync_dir(path: &Path) -> Result<()> {
    File::open(path).and_then(|dir| dir.sync_all()).map_err(at(path))
}

/// Locks the file at `path`, unless another process has.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = open_private(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(at(path)(error)),
    }
}
