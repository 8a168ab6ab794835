//! Taking one copy of a log from upstream, and checking it.

use std::io::{BufReader, Read};
use std::time::Instant;

use sworn_client::internal::{Server, check_history, save_evidence};
use sworn_engine::copy::{self, Checked, CopyError, Covers};
use sworn_proof::{Basis, Rejection, Sealed, StorageError};
use sworn_store::{Stream, WriteLock, read_frame};

use crate::load::Load;

/// A copy that brings covers for more rows than this is no trickle, and has them checked at once.
const LIVE_ROWS: u64 = 1 << 21;

pub(crate) type Failure = Box<dyn std::error::Error>;

/// How a copy went.
pub(crate) struct Copied {
    /// How many rows the stream has, if it has a new state.
    pub(crate) rows: Option<u64>,
    /// Why that may not be the newest.
    pub(crate) behind: Option<String>,
}

/// A copy whose head has passed its check.
pub(crate) struct Offer {
    pub(crate) basis: Basis,
    behind: Option<String>,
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
        let (frames, behind) = upstream.copy(name, since)?;
        let mut frames = BufReader::with_capacity(64 << 10, Box::new(frames) as Box<dyn Read>);
        let basis = copy::open(name, lock.store().key(), &next_frame(&mut frames)?)
            .map_err(CopyError::from)?;
        Ok(Self {
            basis,
            behind: behind.map(|why| format!("its upstream is behind: {why:.200}")),
            frames,
        })
    }

    /// Checks the rest against `held` and stores it. Returns whether the head should be committed.
    pub(crate) fn receive(
        &mut self,
        held: Option<&Stream>,
        covers: Covers,
        storage: &mut dyn sworn_engine::Storage,
    ) -> Result<bool, CopyError> {
        let held = held.map(|held| &held.claim);
        let is_newer = copy::receive(&self.basis, held, covers, storage, &mut || {
            next_frame(&mut self.frames)
        })?;
        // Reading to the end lets the connection be used again.
        let _ = self.frames.read(&mut [0]);
        Ok(is_newer)
    }
}

fn next_frame(frames: &mut impl Read) -> Result<Vec<u8>, StorageError> {
    read_frame(frames)
        .map_err(|error| StorageError::Io(format!("the copy broke off: {error}").into()))
}

/// Copies what the upstream has that is newer, after a short wait if it has nothing.
pub(crate) fn copy(
    lock: &WriteLock,
    upstream: &Server,
    name: &str,
    load: &Load,
) -> Result<Copied, Failure> {
    let mut held = lock.store().snapshot()?.find(name)?;
    let since = held.as_ref().map_or(0, |held| held.claim.checkpoint.size);
    let mut offer = Offer::ask(lock, upstream, name, since)?;
    if let Some(old) =
        held.take_if(|held| held.claim.state.origin != offer.basis.claim.state.origin)
    {
        offer = Offer::ask(lock, upstream, name, 0)?;
        let (old, new) = (&old.claim, &offer.basis.claim);
        if new.state.created <= old.state.created || new.serial < old.serial {
            return Err(CopyError::from(Rejection::Replaced).into());
        }
        tracing::warn!("{name} began anew at {}, so what was held of it goes", new.state.created);
    } else if (1..offer.basis.claim.state.log_floor).contains(&since) {
        tracing::warn!(
            "the log of {name} is pruned past what was held, so only its rows are checked to continue"
        );
    }

    let (start, mut transaction) = (Instant::now(), lock.begin()?);
    let slot =
        if held.is_some() { transaction.open(name)?.0 } else { transaction.replace(name)? };
    let is_live = held.as_ref().is_some_and(|held| {
        offer.basis.claim.state.covered <= held.claim.state.covered + LIVE_ROWS
    });
    let received = offer.receive(
        held.as_ref(),
        if is_live { Covers::Later } else { Covers::Now },
        &mut transaction.storage(slot),
    );
    if let (Err(CopyError::Rejected(Rejection::Forked(_))), Some(held)) = (&received, &held) {
        drop(transaction);
        return Err(forked(lock, upstream, held, &offer.basis));
    }
    let Offer { basis: Basis { head, claim }, behind, .. } = offer;
    if received? && held.as_ref().is_none_or(|held| held.head != head) {
        transaction.set_head(slot, head)?;
        transaction.commit()?;
        load.note_lag(start.elapsed());
    }
    let size = held.map_or(0, |held| held.claim.checkpoint.size);
    let behind = behind.or((claim.checkpoint.size < size)
        .then(|| "its upstream has an older state than it does".into()));
    Ok(Copied { rows: (claim.checkpoint.size > size).then(|| claim.state.row_count()), behind })
}

/// Checks the covers that copies have left for later, and stores them for proofs to use.
pub(crate) fn check_covers(lock: &WriteLock, name: &str) -> Result<(), Failure> {
    let snapshot = lock.store().snapshot()?;
    let Some(stream) = snapshot.find(name)? else { return Ok(()) };
    let (sealed, addresses) = (
        Sealed { state: &stream.claim.state, source: &snapshot.source(&stream) },
        snapshot.unchecked(&stream)?,
    );
    for level in addresses.chunk_by(|a, b| a.level == b.level) {
        let checked = level
            .iter()
            .map(|&address| Checked::at(sealed, address))
            .collect::<Result<Vec<_>, _>>()?;
        let mut transaction = lock.begin()?;
        let (slot, now) = transaction.open(name)?;
        if now.is_some_and(|now| now.claim.state.origin == sealed.state.origin) {
            checked
                .into_iter()
                .flatten()
                .try_for_each(|cover| cover.store(sealed.state, &mut transaction.storage(slot)))?;
            transaction.commit()?;
        }
    }
    Ok(())
}

/// Why a log that does not continue the held one is rejected. If the publisher signed both, the
/// evidence is saved.
fn forked(lock: &WriteLock, upstream: &Server, held: &Stream, offered: &Basis) -> Failure {
    let (store, name) = (lock.store(), &held.claim.state.name);
    let judge = || -> Result<_, Failure> {
        let (own, [ours, theirs]) = (
            Basis::new(held.head.clone(), store.key())?,
            [&held.claim, &*offered.claim].map(|claim| claim.checkpoint.size),
        );
        if theirs >= ours {
            return Ok(check_history(offered, &own, store.key(), || {
                upstream.consistency(name, ours, theirs)
            }));
        }
        let extension = store.read(|snapshot| {
            Ok(sworn_proof::log::Extension::prove(theirs, ours, &snapshot.source(held))?)
        })?;
        Ok(check_history(&own, offered, store.key(), || Ok(extension)))
    };
    if let Some(evidence) =
        judge().ok().and_then(Result::err).as_ref().and_then(sworn_client::Error::evidence)
    {
        tracing::error!("{name} has forked; {}", save_evidence(store.dir(), evidence, store.key()));
    }
    CopyError::from(Rejection::Forked(held.claim.checkpoint.size)).into()
}
