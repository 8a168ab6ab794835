//! Copying a directory while it is in use, for a backup or for a cluster's new node.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::catalogue::{self, Catalogue, Pool};
use crate::cluster::{LogKey, Membership};
use crate::error::{Error, Result, at};
use crate::sealing::Sealing;
use crate::segments::{self, Segments};
use crate::store::Store;
use crate::transaction::WriteLock;
use crate::{files, journal, keys};

/// Copies the directory as one commit left it, while writes go on, and says whether the copy
/// holds its master key. It is marked as restored, and so is closed until it has caught up.
pub fn back_up(store: &Arc<Store>, to: &Path) -> Result<bool> {
    files::create_empty_dir(to)?;
    copy_directory(store, to, |catalogue| {
        // With the log's key, a backup would open all that is written after it.
        catalogue.leave_cluster()?;
        catalogue.mark_restored(None)?;
        // After the snapshot, as this gives the copy every entry so far.
        match store.is_publisher() {
            true => journal::link(store.dir(), to, store.membership()?.is_none()),
            false => Ok(()),
        }
    })?;
    Ok(Store::open(to)?.pool.read()?.own_master_file()?.is_some_and(|file| file.exists()))
}

/// Fills an empty directory from one commit, with the changes that `amend` makes. If anything
/// in it is damaged, it is left empty.
fn copy_directory(
    store: &Arc<Store>,
    to: &Path,
    amend: impl FnOnce(&Catalogue) -> Result<()>,
) -> Result<()> {
    // SQLite's copy would hide what is wrong with an index, or with a value's type.
    store.pool.read()?.check_indexes("1")?;
    fill(store, to, amend).inspect_err(|_| {
        for path in std::fs::read_dir(to).into_iter().flatten().flatten().map(|it| it.path()) {
            if !path.ends_with("lost+found") {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
    })
}

fn fill(store: &Arc<Store>, to: &Path, amend: impl FnOnce(&Catalogue) -> Result<()>) -> Result<()> {
    // Until the catalogue has its name, the copy is not a data directory.
    let draft = to.join("catalogue.draft");
    let (sources, copies) = (Segments::new(store.dir()), Segments::new(to));
    let segments = store.read(|_| {
        files::open_private(&draft)?.set_len(0).map_err(at(&draft))?;
        store.pool.copy_to(&draft)?;
        store.pool.read()?.require_all_sound("segments")?;
        let sizes = Pool::new(&draft).read()?.segment_sizes()?;
        // A file that is open can still be read after a write has deleted it.
        let open = |(id, size): (i64, u64)| {
            let file = File::open(sources.path(id)).map_err(at(&sources.path(id)))?;
            Ok((id, file.take(segments::file_bytes(size))))
        };
        sizes.into_iter().map(open).collect::<Result<Vec<_>>>()
    })?;
    files::create_private_dir(&to.join(segments::DIRECTORY))?;
    segments.into_iter().try_for_each(|(id, source)| copy(source, &copies.path(id)))?;
    copies.sync()?;
    let (own_keys, copied_keys) = (store.dir().join(keys::DIRECTORY), to.join(keys::DIRECTORY));
    files::create_private_dir(&copied_keys)?;
    for entry in std::fs::read_dir(&own_keys).map_err(at(&own_keys))?.flatten() {
        let key = File::open(entry.path()).map_err(at(&entry.path()))?;
        copy(key, &copied_keys.join(entry.file_name()))?;
    }
    files::sync_dir(&copied_keys)?;
    store.clock.copy(to)?;

    let pool = Pool::new(&draft);
    let catalogue = pool.format().and_then(|()| pool.write())?;
    amend(&catalogue)?;
    catalogue.commit()?;
    drop(catalogue);
    // What is checked is the copy, so nothing can have come between.
    if let Some(damage) = Store::of(to, pool)?.survey(&mut || {})?.into_iter().next() {
        let file = damage.file.strip_prefix(to).ok().filter(|_| damage.file != draft);
        let file = store.dir().join(file.unwrap_or(Path::new(catalogue::FILE)));
        return Err(Error::damaged(&file, damage.what));
    }
    std::fs::rename(&draft, to.join(catalogue::FILE)).map_err(at(&draft))?;
    files::sync_dir(to)
}

/// Makes the directory of another node at `to`. If this one is in no cluster, it founds one,
/// and says so.
pub fn add_node(store: &Arc<Store>, to: &Path) -> Result<bool> {
    store.require_publisher()?;
    files::create_empty_dir(to)?;
    let founds = store.membership()?.is_none();
    if founds {
        let served = || Error::ServedAlone(store.dir().to_owned());
        let lock = WriteLock::take_unless_served(store, || {})?.ok_or_else(served)?;
        let sealing = Sealing::begin(&lock)?;
        let (cluster, key) = (hex::encode(&keys::random()?[..8]), LogKey::generate()?);
        Membership { cluster, position: 0, key, founds }.store(sealing.catalogue())?;
        sealing.commit()?;
    }
    copy_directory(store, to, |copy| {
        copy.leave_founding()?;
        // After the snapshot, so that no erasure falls between the two.
        journal::copy(store.dir(), to)
    })?;
    Ok(founds)
}

fn copy(mut source: impl Read, path: &Path) -> Result<()> {
    let mut file = files::open_private(path)?;
    io::copy(&mut source, &mut file).and_then(|_| file.sync_all()).map_err(at(path))
}
