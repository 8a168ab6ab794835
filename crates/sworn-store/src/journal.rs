//! The journal of erasures and withdrawals, which a restored backup must catch up with.
//!
//! A directory adds each entry to its own `erasures.log`, and to that of each of its backups that
//! is still where it was made. The file `journals` lists those; in a backup, it lists the journals
//! that may know more than the copy does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sworn_policy::Erasure;
use sworn_query::codec::{Reader, Writer};

use crate::error::{Error, at};
use crate::files;

const JOURNAL: &str = "erasures.log";
const OTHERS: &str = "journals";

/// Makes entries durable in the directory's own journal. This comes before their commit.
pub(crate) fn append(data: &Path, entries: &[Erasure]) -> Result<(), Error> {
    append_to(&data.join(JOURNAL), entries).and_then(|()| files::sync_dir(data))
}

/// Passes entries on to the backups that can be reached.
pub(crate) fn pass_on(data: &Path, entries: &[Erasure]) {
    for path in others(data).iter().filter(|path| path.exists()) {
        // A backup that misses an entry finds it in the directory's own journal.
        let _ = append_to(path, entries);
    }
}

fn append_to(path: &Path, entries: &[Erasure]) -> Result<(), Error> {
    let file = files::open_lines(path)?;
    let append = |entry: &Erasure| files::append_line(&file, &Writer::collect(|w| entry.encode(w)));
    entries.iter().try_for_each(append).and_then(|()| file.sync_data()).map_err(at(path))
}

/// Gives a new backup the entries so far, and has later ones passed on to it. Unless the directory
/// `sees_all`, which a cluster's node may not, neither journal is listed as one to rely on.
pub(crate) fn link(data: &Path, backup: &Path, sees_all: bool) -> Result<(), Error> {
    let absolute = |dir: &Path| dir.canonicalize().map(|dir| dir.join(JOURNAL)).map_err(at(dir));
    let (own, copy) = (absolute(data)?, absolute(backup)?);
    [&own, &copy].into_iter().try_for_each(|path| append_to(path, &[]))?;
    let relied_on = [(backup, &own), (backup, &copy)].into_iter().filter(|_| sees_all);
    for (dir, path) in relied_on.chain([(data, &copy)]) {
        let file = files::open_lines(&dir.join(OTHERS))?;
        files::append_line(&file, path.as_os_str().as_bytes())
            .and_then(|()| file.sync_data())
            .map_err(at(dir))?;
    }
    append_to(&copy, &read(&own)?)
}

/// Gives a cluster's new node the entries so far.
pub(crate) fn copy(data: &Path, node: &Path) -> Result<(), Error> {
    let own = data.join(JOURNAL);
    if own.exists() { append(node, &read(&own)?) } else { Ok(()) }
}

/// The entries that a restored directory can find, with those in the files that are `named`, in
/// order. There are none if it can find no journal that was kept up to date.
pub(crate) fn gather(data: &Path, named: &[PathBuf]) -> Result<Option<Vec<Erasure>>, Error> {
    let current = Vec::from_iter(
        others(data).into_iter().filter(|path| path.exists()).chain(named.iter().cloned()),
    );
    let own = Some(data.join(JOURNAL)).filter(|path| path.exists());
    let mut entries =
        current.iter().chain(&own).map(|path| read(path)).collect::<Result<Vec<_>, _>>()?.concat();
    entries.sort_by_key(|entry| entry.at);
    entries.dedup();
    Ok((!current.is_empty()).then_some(entries))
}

/// The file that a restored directory deletes once it has caught up.
pub(crate) fn list_of_others(data: &Path) -> PathBuf {
    data.join(OTHERS)
}

fn others(data: &Path) -> Vec<PathBuf> {
    let lines = files::read_lines(&data.join(OTHERS)).unwrap_or_default();
    lines.iter().flatten().map(|path| OsStr::from_bytes(path).into()).collect()
}

/// A torn line is of an erasure that was never committed, or that another journal has too.
fn read(path: &Path) -> Result<Vec<Erasure>, Error> {
    let lines = files::read_lines(path)?;
    let entries = Vec::from_iter(
        lines.iter().flatten().filter_map(|line| Reader::whole(line, Erasure::decode).ok()),
    );
    if lines.iter().any(Option::is_none) && entries.is_empty() {
        Err(Error::NotAJournal(path.to_owned()))
    } else {
        Ok(entries)
    }
}
