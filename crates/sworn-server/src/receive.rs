//! Taking the copy of a log from upstream, and checking it.

use std::cmp::Ordering;
use std::io::{BufReader, Read};

use sworn_client::save_evidence;
use sworn_client::transport::Server;
use sworn_engine::copy::{self, Checked, CopyError, Covers};
use sworn_engine::{Listing, Sealed, StorageError, log};
use sworn_store::{Stream, Transaction, WriteLock, read_frame};
use sworn_verify::fork::Evidence;
use sworn_verify::log::Extension;
use sworn_verify::{Claim, PublicKey, Rejection, SignedHead};

/// A copy that brings covers for more rows than this is no trickle, and has them checked at once.
const LIVE_ROWS: u64 = 1 << 21;

pub(crate) type Failure = Box<dyn std::error::Error>;

/// A copy whose head has passed its check.
pub(crate) struct Offer {
    pub(crate) signed: SignedHead,
    frames: BufReader<Box<dyn Read>>,
}

impl Offer {
    /// Asks for what is newer than a log of size `since`.
    pub(crate) fn ask(
        lock: &WriteLock,
        upstream: &Server,
        name: &str,
        since: u64,
    ) -> Result<Self, Failure> {
        let (frames, _) = upstream.copy(name, since)?;
        let mut frames = BufReader::with_capacity(64 << 10, Box::new(frames) as Box<dyn Read>);
        let signed = copy::open(name, lock.store().key(), &next_frame(&mut frames)?)
            .map_err(CopyError::from)?;
        Ok(Self { signed, frames })
    }

    /// Checks the rest against `held` and stores it. Returns whether the head should be committed.
    pub(crate) fn receive(
        &mut self,
        held: Option<&Stream>,
        covers: Covers,
        storage: &mut dyn sworn_engine::Storage,
    ) -> Result<bool, CopyError> {
        let held = held.map(|held| &held.claim);
        let is_newer = copy::receive(&self.signed, held, covers, storage, &mut || {
            next_frame(&mut self.frames)
        })?;
        // Reading to the end lets the connection be used again.
        let _ = self.frames.read(&mut [0]);
        Ok(is_newer)
    }
}

pub(crate) fn next_frame(frames: &mut impl Read) -> Result<Vec<u8>, StorageError> {
    read_frame(frames)
        .map_err(|error| StorageError::Io(format!("the copy broke off: {error}").into()))
}

/// Why the copy of a log was not taken.
pub(crate) enum Untaken {
    /// It does not continue the held log.
    Fork(Box<(Stream, SignedHead)>),
    Other(Failure),
}

impl<E: Into<Failure>> From<E> for Untaken {
    fn from(why: E) -> Self {
        Self::Other(why.into())
    }
}

/// Checks the next copy in `frames` against what is `held` of its log, and stores it with its place
/// in `listing`. Gives its claim if it has a new state.
pub(crate) fn take(
    transaction: &mut Transaction<'_>,
    (name, mut held): (&str, Option<&Stream>),
    (listing, key): (&Listing, &PublicKey),
    frames: &mut impl Read,
) -> Result<Option<Claim>, Untaken> {
    let signed = copy::open(name, key, &next_frame(frames)?).map_err(CopyError::from)?;
    let new = &signed.claim;
    if let Some(old) = held.take_if(|held| held.claim.state.origin != new.state.origin) {
        if new.state.created <= old.claim.state.created || new.serial < old.claim.serial {
            return Err(CopyError::from(Rejection::Replaced).into());
        }
        tracing::warn!("{name} began anew at {}, so what was held of it goes", new.state.created);
    } else if held.is_some_and(|held| held.claim.checkpoint.size < new.state.log_floor) {
        tracing::warn!(
            "the log of {name} is pruned past what was held, so only its rows are checked to continue"
        );
    }
    let slot =
        if held.is_some() { transaction.open(name)?.0 } else { transaction.replace(name)? };
    let old = held.map(|held| &held.claim);
    let is_live = old.is_some_and(|old| new.state.covered <= old.state.covered + LIVE_ROWS);
    let covers = if is_live { Covers::Later } else { Covers::Now };
    let storage = &mut transaction.storage(slot);
    match (copy::receive(&signed, old, covers, storage, &mut || next_frame(frames)), held) {
        (Err(CopyError::Rejected(Rejection::Forked(_))), Some(held)) => {
            return Err(Untaken::Fork((held.clone(), signed).into()));
        }
        (outcome, _) => outcome?,
    };
    let size = old.map_or(0, |old| old.checkpoint.size);
    if new.checkpoint.size < size || old.is_some_and(|old| new.serial < old.serial) {
        return Err("its upstream has an older state than it does".into());
    }
    let mut head = signed.head.clone();
    head.listing = listing.prove(&head, new).or(head.listing.take());
    transaction.set_head(slot, head)?;
    Ok((new.checkpoint.size > size).then(|| new.clone()))
}

/// Checks the covers that copies have left for later, and stores them for proofs to use.
pub(crate) fn check_covers(lock: &WriteLock, name: &str) -> Result<(), Failure> {
    let mut lowest = 0;
    // Each level is checked from the one below it, and so needs a snapshot that has that.
    loop {
        let snapshot = lock.store().snapshot()?;
        let Some(stream) = snapshot.find(name)? else { return Ok(()) };
        let sealed = Sealed { state: &stream.claim.state, source: &snapshot.source(&stream) };
        let mut addresses = snapshot.unchecked(&stream)?;
        addresses.retain(|address| address.level >= lowest);
        let Some(level) = addresses.chunk_by(|a, b| a.level == b.level).next() else {
            return Ok(());
        };
        // Few enough that their covers fit in memory.
        let some = &level[..level.len().min((1 << 8 >> level[0].level.min(8)).max(1))];
        lowest = level[0].level + u8::from(some.len() == level.len());
        let checked = some
            .iter()
            .map(|&address| Checked::at(sealed, address))
            .collect::<Result<Vec<_>, _>>()?;
        let mut transaction = lock.begin()?;
        let (slot, now) = transaction.open(name)?;
        if now.is_some_and(|now| now.claim.state.origin == sealed.state.origin) {
            for cover in checked.into_iter().flatten() {
                cover.store(sealed.state, &mut transaction.storage(slot))?;
            }
            transaction.commit()?;
        }
    }
}

/// Why a log that does not continue the held one is rejected. If the publisher signed both, the
/// evidence is saved.
pub(crate) fn forked(
    lock: &WriteLock,
    upstream: &Server,
    held: &Stream,
    offered: &SignedHead,
) -> Failure {
    let (store, name) = (lock.store(), &held.claim.state.name);
    let evidence = || -> Result<_, Failure> {
        let [ours, theirs] = [&held.claim, &offered.claim].map(|claim| claim.checkpoint);
        let evidence = match theirs.size.cmp(&ours.size) {
            Ordering::Equal => Evidence::new(&held.head, &offered.head, Extension::none(theirs)),
            Ordering::Greater => {
                let extension = upstream.consistency(name, ours.size, theirs.size)?;
                Evidence::new(&held.head, &offered.head, extension)
            }
            Ordering::Less => {
                let extension = store.read(|snapshot| {
                    Ok(log::extension(theirs.size, ours.size, &snapshot.source(held))?)
                })?;
                Evidence::new(&offered.head, &held.head, extension)
            }
        };
        evidence.verify(store.key())?;
        Ok(evidence.to_bytes())
    };
    if let Ok(evidence) = evidence() {
        let saved = save_evidence(store.dir(), &evidence, store.key());
        tracing::error!("{name} has forked; {saved}");
    }
    CopyError::from(Rejection::Forked(held.claim.checkpoint.size)).into()
}
