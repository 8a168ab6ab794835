//! A data directory: making one, opening one, and reading from it.

mod answer;
mod check;
mod inputs;
mod listings;
mod snapshot;
mod tickets;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use sworn_engine::{Listing, RootKey, Signer};
use sworn_policy::rules::{self, Consents};
use sworn_policy::storage::LogTable;
use sworn_types::sync::hold;
use sworn_types::{Batch, Field, Timestamp};
use sworn_verify::PublicKey;

pub use self::answer::{Asker, Begun};
pub(crate) use self::listings::LISTING;
use self::listings::Listings;
pub use self::snapshot::{Snapshot, newest_partitions};
use crate::catalogue::{self, Catalogue, Pool, VERSION};
use crate::clock::Clock;
use crate::cluster::Membership;
use crate::error::{Error, Result, at};
use crate::heartbeats::Heartbeats;
use crate::stored::Cache;
use crate::{files, journal, keys, master, segments, spool};

/// How often a read starts again when a write has deleted a file from under it.
const RETRIES: usize = 4;

/// A publisher's or a mirror's data directory. Any number of processes can read it at once.
pub struct Store {
    dir: PathBuf,
    key: PublicKey,
    is_publisher: bool,
    /// The signing key that was last needed.
    signer: Mutex<Option<Arc<Signer>>>,
    /// In a cluster, the last time at which this process is known to have led.
    vouched: Mutex<Option<Timestamp>>,
    pub(crate) clock: Clock,
    heartbeats: Heartbeats,
    listings: Listings,
    pub(crate) pool: Arc<Pool>,
    pub(crate) cache: Arc<Mutex<Cache>>,
}

impl Store {
    /// Opens the directory `dir`, of either kind.
    pub fn open(dir: &Path) -> Result<Arc<Self>> {
        // Read first, as it is written last.
        let counted = commits(dir);
        let store = Self::open_copy(dir)?;
        let catalogue = store.pool.read()?;
        // A mirror and a cluster's node get such commits again.
        if store.is_publisher && catalogue.commits()? < counted && !catalogue.is_in_cluster()? {
            return Err(Error::LostCommits(dir.join(catalogue::FILE)));
        }
        // A directory that is full or damaged must still open.
        if store.is_publisher {
            let _ = store.clock.begin(&catalogue);
        }
        Ok(store)
    }

    /// Opens a directory that may have gone back to an earlier state, to mark it as restored.
    pub fn open_copy(dir: &Path) -> Result<Arc<Self>> {
        let missing = || Error::NotADataDirectory(dir.to_owned());
        if !dir.join(catalogue::FILE).try_exists().map_err(at(dir))? {
            return Err(missing());
        }
        journal::note_move(dir);
        let pool = Pool::new(&dir.join(catalogue::FILE));
        let version = pool.read()?.version()?;
        match version {
            0 if dir.join(segments::DIRECTORY).exists() && pool.read()?.has_tables()? => {
                return Err(Error::damaged(&pool.path, "it has lost its format version"));
            }
            0 => return Err(missing()),
            VERSION => {}
            1..VERSION => upgrade(dir, &pool)?,
            version => return Err(Error::Version { path: dir.to_owned(), version }),
        }
        Self::of(dir, pool)
    }

    /// The directory whose catalogue this is.
    pub(crate) fn of(dir: &Path, pool: Arc<Pool>) -> Result<Arc<Self>> {
        let damaged = || Error::damaged(&pool.path, "the public key is not there");
        let catalogue = pool.read()?;
        Ok(Arc::new(Self {
            clock: Clock::new(dir),
            heartbeats: Heartbeats::default(),
            listings: Listings::default(),
            dir: dir.to_owned(),
            key: catalogue.public_key()?.ok_or_else(damaged)?,
            is_publisher: catalogue.certificate()?.is_some(),
            signer: Mutex::default(),
            vouched: Mutex::default(),
            cache: Arc::default(),
            pool,
        }))
    }

    /// Opens a publisher's directory, which is made with new keys if there is none.
    pub fn publisher(dir: &Path) -> Result<Arc<Self>> {
        let store = Self::open_or_create(dir, || {
            keys::generate(dir).map(|(key, certificate)| (key, Some(certificate)))
        })?;
        store.require_publisher()?;
        Ok(store)
    }

    /// Opens the directory of a mirror of `key`, which is made if there is none.
    pub fn mirror(dir: &Path, key: &PublicKey) -> Result<Arc<Self>> {
        match Self::open_or_create(dir, || Ok((key.clone(), None)))? {
            store if store.is_publisher => Err(Error::IsPublisher(dir.to_owned())),
            store if store.key != *key => {
                Err(Error::OtherKey { key: store.key.label(), path: dir.to_owned() })
            }
            store => Ok(store),
        }
    }

    fn open_or_create(
        dir: &Path,
        identity: impl FnOnce() -> Result<(PublicKey, Option<Vec<u8>>)>,
    ) -> Result<Arc<Self>> {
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

        let is_unfinished = dir.join(catalogue::FILE).exists() && !dir.join(files::LOCK).exists();
        if !is_unfinished && !files::is_empty(dir)? {
            return Err(Error::NotEmpty(dir.to_owned()));
        }
        files::open_private(&dir.join(catalogue::FILE))?;
        files::create_private_dir(&dir.join(segments::DIRECTORY))?;
        let (key, certificate) = identity()?;
        let pool = Pool::new(&dir.join(catalogue::FILE));
        let catalogue = pool.format().and_then(|()| pool.write_unwatched())?;
        catalogue.migrate()?;
        catalogue.create_directory(&key, certificate, master::generate(dir)?)?;
        finish(&catalogue)?;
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

    /// Whether it is a publisher's, and not a mirror's.
    pub fn is_publisher(&self) -> bool {
        self.is_publisher
    }

    pub(crate) fn require_publisher(&self) -> Result<()> {
        self.is_publisher.then_some(()).ok_or_else(|| Error::IsMirror(self.dir.clone()))
    }

    /// The signing key that is current in `catalogue`.
    pub(crate) fn signer(&self, catalogue: &Catalogue) -> Result<Arc<Signer>> {
        let certificate =
            catalogue.certificate()?.ok_or_else(|| Error::IsMirror(self.dir.clone()))?;
        let mut last = hold(&self.signer);
        match &*last {
            Some(signer) if signer.certificate() == certificate => Ok(Arc::clone(signer)),
            _ => Ok(Arc::clone(last.insert(Arc::new(keys::signer(&self.dir, certificate)?)))),
        }
    }

    /// The directory as it is now.
    pub fn snapshot(self: &Arc<Self>) -> Result<Snapshot> {
        Snapshot::new(self)
    }

    /// Runs `read` on a snapshot. If a later write deletes a file that it needs, it runs again.
    pub fn read<T>(self: &Arc<Self>, read: impl Fn(&Snapshot) -> Result<T>) -> Result<T> {
        let attempt = || read(&self.snapshot()?);
        let mut outcomes = (0..RETRIES).map(|_| attempt());
        outcomes
            .find(|outcome| !outcome.as_ref().is_err_and(Error::is_missing_file))
            .unwrap_or_else(attempt)
    }

    /// The time that this directory goes by.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// What is wrong with the wall clock, if anything, and what to do.
    pub fn clock_trouble(&self) -> Option<String> {
        self.clock.trouble()
    }

    /// Believes the wall clock as it stands.
    pub fn confirm_time(&self) -> Result<()> {
        self.require_publisher().and_then(|()| self.clock.confirm())
    }

    /// How many bytes of audit events are waiting to be sealed.
    pub fn spooled_bytes(&self) -> u64 {
        spool::waiting_bytes(&self.dir)
    }

    /// Has a mirror answer with a listing that it has checked, wherever that fits what it holds.
    pub fn note_listing(&self, listing: Arc<Listing>) {
        self.listings.note(listing);
    }

    /// Takes a file of consents into a stream. See [`rules::split_consents`].
    pub fn take_consents<E: From<Error>>(
        self: &Arc<Self>,
        file: (&str, &[Field]),
        read: impl Fn(&mut dyn FnMut(Batch) -> Result<(), E>) -> Result<(), E>,
        take: impl FnMut(Consents) -> Result<()>,
    ) -> Result<(), E> {
        let secret = self.snapshot()?.catalogue.secret().map_err(Error::from)?;
        rules::split_consents(&secret, file, read, take)
    }

    /// The serial of a publisher's signing key.
    pub fn serial(&self) -> Result<u64> {
        let certificate = self.pool.read()?.certificate()?;
        Ok(sworn_verify::key::serial(&certificate.unwrap_or_default())?)
    }

    /// Makes a new signing key, and returns its certificate for [`Step::Rotate`](crate::Step).
    /// The root key is in the file at `root`, or else in the directory.
    pub fn certify_new_key(&self, root: Option<&Path>) -> Result<Vec<u8>> {
        self.require_publisher().and_then(|()| self.require_no_cluster())?;
        let path =
            root.map_or_else(|| self.dir().join(keys::DIRECTORY).join(keys::ROOT), Path::to_owned);
        let root = match keys::read_secret(&path) {
            Err(error) if error.is_missing_file() => return Err(Error::NoRootKey(path)),
            secret => RootKey::new(&secret?),
        };
        if root.public() != *self.key() {
            return Err(Error::NotAKey(path));
        }

        // The time outranks any key that was made after this directory was backed up.
        let now =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        let serial = now.max(self.serial()? + 1);
        let secret = keys::write_secret(&keys::signing_path(self.dir(), serial))?;
        Ok(root.certify(&secret, serial).certificate().to_vec())
    }

    /// Makes a new master key, in a new file at `path` or else in the directory, and returns the
    /// path for [`Step::RotateMaster`](crate::Step).
    pub fn new_master_key(&self, path: Option<&Path>) -> Result<PathBuf> {
        self.require_no_cluster()?;
        let Some(path) = path else { return master::generate(self.dir()).map(|(path, _)| path) };
        let path = std::path::absolute(path).map_err(at(path))?;
        match path.try_exists().map_err(at(&path))? {
            true => Err(Error::KeyFileExists(path)),
            false => keys::write_secret(&path).map(|_| path),
        }
    }

    /// Its place in a cluster, if it is in one.
    pub fn membership(&self) -> Result<Option<Membership>> {
        Membership::find(&self.pool.read()?)
    }

    /// Lets heartbeats up to `time` be signed, as no other node led then and the directory has all
    /// that was written by then.
    pub fn vouch_until(&self, time: Timestamp) {
        *hold(&self.vouched) = Some(time);
    }

    /// Refuses to change a directory that is a node of a cluster.
    pub(crate) fn require_alone(&self) -> Result<()> {
        match self.pool.read()?.is_in_cluster()? {
            true => Err(Error::InCluster(self.dir().to_owned())),
            false => Ok(()),
        }
    }

    /// Refuses what would change a key's file, which the log does not carry.
    pub(crate) fn require_no_cluster(&self) -> Result<()> {
        if self.pool.read()?.is_in_cluster()? { Err(Error::KeysOfCluster) } else { Ok(()) }
    }
}

/// How many commits a directory is known to have made. SQLite would take damage to its log for a
/// write that a crash tore, and silently go back to the commit before.
fn commits(data: &Path) -> i64 {
    let bytes = std::fs::read(data.join(files::LOCK)).unwrap_or_default();
    match bytes.as_chunks().0 {
        &[count, check] if i64::from_le_bytes(count) == !i64::from_le_bytes(check) => {
            i64::from_le_bytes(count)
        }
        _ => 0,
    }
}

/// Commits a catalogue that has just been brought to the current format.
fn finish(catalogue: &Catalogue) -> Result<()> {
    catalogue.sum_afresh()?;
    // The journal of an earlier backup does not say what was revoked after it.
    if catalogue.first_restored()?.is_none() {
        journal::begin(catalogue.dir())?;
    }
    journal::upgrade(catalogue.dir())?;
    catalogue.commit().map(drop)
}

/// Upgrades the directory `data` in one commit, unless another process just has.
fn upgrade(data: &Path, pool: &Arc<Pool>) -> Result<()> {
    let catalogue = pool.write_unwatched()?;
    if catalogue.version()? >= VERSION {
        return Ok(());
    }
    // Whoever has the lock is of an earlier release, and would go on writing in its own format.
    let lock = files::try_lock(&data.join(files::LOCK))?;
    drop(lock.ok_or_else(|| Error::OlderWriter(data.to_owned()))?);
    catalogue.migrate().and_then(|()| finish(&catalogue))
}
