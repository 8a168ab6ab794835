//! A mirror's loops: one looks for logs, and for each, one copies and one checks covers.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_client::ErrorKind;
use sworn_client::internal::{Server, check_history, save_evidence};
use sworn_engine::copy::{self, Checked, CopyError, Covers};
use sworn_proof::{Basis, Rejection, Sealed, State, StorageError};
use sworn_query::schema::same_name;
use sworn_query::{Partition, Question, Timestamp};
use sworn_store::{Stream, WriteLock, read_frame};

use crate::board::Board;
use crate::load::Load;
use crate::metrics::Metrics;
use crate::standing::Standing;

const LIST_PERIOD: Duration = Duration::from_millis(300);
/// The least time between two copies that bring no new state.
const PAUSE: Duration = Duration::from_millis(100);
/// After a copy that was rejected, which may have been a large one.
const LONG_PAUSE: Duration = Duration::from_secs(2);
const ADDRESS_PERIOD: Duration = Duration::from_secs(60);
const CHECK_PERIOD: Duration = Duration::from_millis(500);
/// A copy that brings covers for more rows than this is no trickle, and has them checked at once.
const LIVE_ROWS: u64 = 1 << 21;
/// A stream that is copied again and again is logged this seldom.
const LOG_PERIOD: Duration = Duration::from_secs(60);

pub(crate) type Failure = Box<dyn std::error::Error>;

/// What a mirror copies, of all that it is offered.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// These streams, or with none, all.
    pub streams: Vec<String>,
    /// Of those that have several partitions, these, or with none, all.
    pub partitions: Vec<u32>,
}

impl Selection {
    fn has_stream_of(&self, log: &str) -> bool {
        let is_own = |name: &String| same_name(name, Partition::stream_of(log));
        self.streams.is_empty() || self.streams.iter().any(is_own)
    }

    fn has_partition(&self, index: u32) -> bool {
        self.partitions.is_empty() || self.partitions.contains(&index)
    }

    fn has(&self, state: &State) -> bool {
        self.has_stream_of(&state.name)
            && (state.partitions == 1 || self.has_partition(state.origin.partition))
    }
}

pub(crate) struct Follower {
    pub(crate) lock: WriteLock,
    pub(crate) upstream: Server,
    pub(crate) selection: Selection,
    pub(crate) board: Arc<Board>,
    pub(crate) standing: Arc<Standing>,
    pub(crate) load: Arc<Load>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Follower {
    pub(crate) fn start(self) {
        let this = Arc::new(self);
        let purger = Arc::clone(&this);
        std::thread::spawn(move || crate::upkeep::keep_purging(&purger.lock, || Ok(())));
        std::thread::spawn(move || this.keep_listing());
    }

    fn keep_listing(self: Arc<Self>) {
        let held = self
            .lock
            .store()
            .snapshot()
            .and_then(|snapshot| snapshot.streams())
            .unwrap_or_default();
        let (held, mut followed) = (
            Vec::from_iter(held.into_iter().map(|stream| stream.claim.state.name)),
            BTreeSet::new(),
        );
        let mut addressed: Option<Instant> = None;
        loop {
            if addressed.is_none_or(|since| since.elapsed() > ADDRESS_PERIOD)
                && self.learn_whereabouts().is_ok()
            {
                addressed = Some(Instant::now());
            }
            let listed = self.list();
            self.standing.report(
                None,
                listed.as_ref().err().map(|why| format!("{}: {why}", self.upstream.url())),
            );
            // A partition that is held is followed even if it is not selected, so that erasures reach it.
            let (listed, selection) = (listed.ok(), &self.selection);
            let named = selection.streams.iter().filter(|_| selection.has_partition(0));
            let offered = listed.iter().flatten().map(|(log, _)| log);
            let names =
                named.chain(offered).chain(&held).filter(|log| selection.has_stream_of(log));
            for name in names.filter(|name| followed.insert(name.to_ascii_lowercase())) {
                if !held.iter().any(|held| held.eq_ignore_ascii_case(name)) {
                    self.standing.begin_copying(name);
                }
                let (this, name) = (Arc::clone(&self), name.clone());
                std::thread::spawn(move || this.follow(&name));
            }
            self.standing.end_round(listed);
            std::thread::sleep(LIST_PERIOD);
        }
    }

    /// Fetches the publisher's signed address, for readers that have tokens.
    fn learn_whereabouts(&self) -> Result<(), Failure> {
        self.standing.set_whereabouts(self.upstream.whereabouts()?);
        self.upstream.copying()?.1.into_iter().for_each(|why| tracing::warn!("{why}"));
        Ok(())
    }

    /// Each selected log that the upstream offers, and that the publisher did sign: its name, and
    /// when its stream began.
    fn list(&self) -> Result<Vec<(String, Timestamp)>, Failure> {
        let question = Question::parse("SHOW STREAMS")?;
        let reply = self.upstream.copying()?.0.query(question.sql(), None, None)?;
        let answer = sworn_proof::verify(&reply.body, self.lock.store().key(), Some(&question))
            .inspect_err(|_| self.metrics.copies_rejected.add(1))?;
        let states = answer.bases.iter().map(|basis| &basis.claim.state);
        Ok(states
            .filter(|state| self.selection.has(state))
            .map(|state| (state.name.clone(), state.started))
            .collect())
    }

    /// Follows a stream for good, unless its publisher signs a cover that is false.
    fn follow(&self, name: &str) {
        let why = std::thread::scope(|scope| {
            let checker = scope.spawn(|| self.keep_checking(name));
            self.copy_until(name, || checker.is_finished());
            checker.join().map_or("its covers could not be checked".into(), |why| why.to_string())
        });
        self.metrics.copies_rejected.add(1);
        self.standing.report(Some(name), Some(why));
    }

    fn keep_checking(&self, name: &str) -> CopyError {
        // Covers only make proofs smaller, so they give way to all else. On Linux this is per thread.
        let _ = rustix::process::nice(10);
        loop {
            std::thread::sleep(CHECK_PERIOD);
            // Any other failure usually means that a later copy has just taken the rows away.
            if let Err(why) = check_covers(&self.lock, name)
                && let Ok(why) = why.downcast::<CopyError>()
                && matches!(*why, CopyError::Rejected(_))
            {
                return *why;
            }
        }
    }

    fn copy_until(&self, name: &str, is_over: impl Fn() -> bool) {
        let mut logged: Option<Instant> = None;
        while !is_over() {
            let start = Instant::now();
            let (trouble, pause) = match self.copy(name) {
                Ok(Copied { rows: Some(rows), behind }) => {
                    self.metrics.states_copied.add(1);
                    if logged.is_none_or(|logged| logged.elapsed() > LOG_PERIOD) {
                        tracing::info!("copied and checked {name}, which now has {rows} rows");
                        logged = Some(Instant::now());
                    }
                    (behind, Duration::ZERO)
                }
                Ok(Copied { rows: None, behind }) => {
                    (behind, PAUSE.saturating_sub(start.elapsed()))
                }
                Err(why) if kind(&why) == Some(ErrorKind::Refused) => (
                    self.let_go(name, &why).unwrap_or_else(|why| Some(why.to_string())),
                    LIST_PERIOD,
                ),
                Err(why) => {
                    self.metrics.copies_rejected.add(is_rejection(&why).into());
                    (Some(why.to_string()), if is_rejection(&why) { LONG_PAUSE } else { PAUSE })
                }
            };
            self.standing.report(Some(name), trouble);
            std::thread::sleep(pause);
        }
    }

    fn copy(&self, name: &str) -> Result<Copied, Failure> {
        let copied = copy(&self.lock, &self.upstream.copying()?.0, name, &self.load)?;
        self.standing.set_withdrawn(name, false);
        Ok(copied)
    }

    /// Deletes a view, or a private stream, that the upstream has refused: its erasures would no
    /// longer arrive. A stream that was public stays, and this says why it is behind.
    fn let_go(&self, name: &str, why: &Failure) -> Result<Option<String>, Failure> {
        match self.board.claim(name) {
            Some(claim) if claim.state.public && claim.state.view.is_none() => {
                return Ok(Some(why.to_string()));
            }
            Some(_) => {
                self.standing.set_withdrawn(name, true);
                let mut transaction = self.lock.begin()?;
                transaction.remove(name).and_then(|()| transaction.commit())?;
                self.board.remove(name);
                tracing::warn!(
                    "{name} is no longer granted to this mirror, so its copy is deleted"
                );
            }
            None => {}
        }
        Ok((!self.standing.is_withdrawn(name)).then(|| why.to_string()))
    }
}

fn is_rejection(why: &Failure) -> bool {
    matches!(why.downcast_ref(), Some(CopyError::Rejected(_)))
        || kind(why) == Some(ErrorKind::Rejected)
}

fn kind(why: &Failure) -> Option<ErrorKind> {
    why.downcast_ref().map(sworn_client::Error::kind)
}

/// How a copy went.
struct Copied {
    /// How many rows the stream has, if it has a new state.
    rows: Option<u64>,
    /// Why that may not be the newest.
    behind: Option<String>,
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
fn copy(lock: &WriteLock, upstream: &Server, name: &str, load: &Load) -> Result<Copied, Failure> {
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
fn check_covers(lock: &WriteLock, name: &str) -> Result<(), Failure> {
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
