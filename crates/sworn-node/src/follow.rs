//! A mirror's loops: one looks for logs, and for each, one copies and one checks covers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_client::ErrorKind;
use sworn_client::internal::Server;
use sworn_engine::copy::CopyError;
use sworn_proof::State;
use sworn_query::schema::same_name;
use sworn_query::{Partition, Question, Timestamp};
use sworn_store::WriteLock;

use crate::board::Board;
use crate::load::Load;
use crate::metrics::Metrics;
use crate::receive::{Copied, Failure, check_covers, copy};
use crate::standing::Standing;

const LIST_PERIOD: Duration = Duration::from_millis(300);
/// The least time between two copies that bring no new state.
const PAUSE: Duration = Duration::from_millis(100);
/// After a copy that was rejected, which may have been a large one.
const LONG_PAUSE: Duration = Duration::from_secs(2);
const ADDRESS_PERIOD: Duration = Duration::from_secs(60);
const CHECK_PERIOD: Duration = Duration::from_millis(500);
/// A stream that is copied again and again is logged this seldom.
const LOG_PERIOD: Duration = Duration::from_secs(60);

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
