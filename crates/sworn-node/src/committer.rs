//! A publisher's background work: sealing rows in groups, ticking, and building covers.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use sworn_engine::{Command, Prepared};
use sworn_proof::{Sealed, State};
use sworn_query::Batch;
use sworn_store::{Delivery, Error, Receipt, Sealing, Step, WriteLock};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::board::Board;
use crate::metrics::Metrics;

/// How often rows expire and idle clocks move.
const TICK_PERIOD: Duration = Duration::from_millis(250);
const COVER_PERIOD: Duration = Duration::from_secs(1);
/// A group takes no more once it has this many rows, so that those in it are not held up.
const MAX_GROUP_ROWS: usize = 1 << 18;

/// Hands work to the one thread that commits.
#[derive(Clone)]
pub(crate) struct Committer {
    jobs: Sender<Job>,
    lock: Arc<WriteLock>,
}

/// An error can be that of a whole group.
type Outcome = Result<Receipt, Arc<Error>>;

enum Job {
    Rows(Waiting),
    Covers(String, Prepared, Sender<()>),
    /// The server is stopping, so nothing should be held back.
    Stop,
}

struct Waiting {
    delivery: Delivery,
    since: Instant,
    reply: oneshot::Sender<Outcome>,
    /// Its share of the queue.
    _room: OwnedSemaphorePermit,
}

impl Committer {
    pub(crate) fn start(lock: &Arc<WriteLock>, board: &Arc<Board>, metrics: &Arc<Metrics>) -> Self {
        let (jobs, queue) = mpsc::channel();
        let sealer = Groups {
            lock: Arc::clone(lock),
            board: Arc::clone(board),
            metrics: Arc::clone(metrics),
            queue,
            last_written: HashMap::new(),
            is_failing: false,
        };
        std::thread::spawn(move || sealer.run());
        let this = Self { jobs, lock: Arc::clone(lock) };
        let (coverer, board) = (this.clone(), Arc::clone(board));
        std::thread::spawn(move || coverer.keep_covering(&board));
        this
    }

    /// Resolves once the rows are durable and a checkpoint holds them, unless the thread has died.
    pub(crate) async fn deliver(
        &self,
        delivery: Delivery,
        room: OwnedSemaphorePermit,
    ) -> Option<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.jobs
            .send(Job::Rows(Waiting { delivery, since: Instant::now(), reply, _room: room }))
            .ok()?;
        outcome.await.ok()
    }

    pub(crate) fn stop(&self) {
        // If the thread has died, nothing is waiting for it.
        let _ = self.jobs.send(Job::Stop);
    }

    /// Runs statements, all or none, and returns the token of each user that they create.
    pub(crate) fn execute(&self, sql: String) -> Result<Vec<String>, Error> {
        let mut sealing = Sealing::begin(&self.lock)?;
        let tokens = sealing.take(Step::Script(sql))?;
        sealing.commit().map(|()| tokens)
    }

    fn keep_covering(self, board: &Board) {
        // Covers only make proofs smaller, so they give way to all else. On Linux this is per thread.
        let _ = rustix::process::nice(10);
        loop {
            std::thread::sleep(COVER_PERIOD);
            for claim in board.claims().iter().filter(|claim| !claim.state.is_dropped) {
                // A backlog takes several rounds, and rows that come meanwhile wait for the next.
                let (name, end) = (&claim.state.name, claim.state.rows.end);
                let covered = || board.claim(name).map_or(end, |claim| claim.state.covered);
                let mut before = None;
                while covered() < end && before.replace(covered()) != Some(covered()) {
                    self.cover(name)
                        .unwrap_or_else(|error| tracing::warn!("cannot build covers: {error}"));
                }
            }
        }
    }

    fn cover(&self, name: &str) -> Result<(), Error> {
        let prepared = self.lock.store().read(|snapshot| {
            let Some(stream) = snapshot.find(name)? else { return Ok(None) };
            let sealed = Sealed { state: &stream.claim.state, source: &snapshot.source(&stream) };
            Ok(Prepared::build(sealed, sworn_store::moment()?.seed)?)
        })?;
        let (done, wait) = mpsc::channel();
        if let Some(prepared) = prepared {
            // The sender is dropped when the job has ended, whichever way.
            let _ = (self.jobs.send(Job::Covers(name.to_owned(), prepared, done)), wait.recv());
        }
        Ok(())
    }
}

/// Deliveries that will be sealed in one commit.
#[derive(Default)]
struct Group {
    members: Vec<Waiting>,
    rows: usize,
    deadline: Option<Instant>,
}

impl Group {
    /// The group is due once it has a block of rows, or a member has waited its stream's longest.
    fn add(&mut self, waiting: Waiting, state: Option<&State>) {
        self.rows += waiting.delivery.batches.iter().map(Batch::rows).sum::<usize>();
        let roomy = state.filter(|state| self.rows < state.layout.block_rows as usize);
        let delay = roomy.map_or(0, |state| state.settings.max_delay.nanos());
        let deadline = waiting.since + Duration::from_nanos(delay as u64);
        self.deadline = Some(self.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
        self.members.push(waiting);
    }
}

/// The committing thread.
struct Groups {
    lock: Arc<WriteLock>,
    board: Arc<Board>,
    metrics: Arc<Metrics>,
    queue: Receiver<Job>,
    last_written: HashMap<String, Instant>,
    /// Whether the last upkeep failed, so that a full disk is logged once.
    is_failing: bool,
}

impl Groups {
    fn run(mut self) {
        let (mut group, mut next_tick, mut is_stopping) = (Group::default(), Instant::now(), false);
        loop {
            let wake = group.deadline.map_or(next_tick, |deadline| deadline.min(next_tick));
            // What is already queued joins the group, even past its deadline.
            match self.queue.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Ok(Job::Rows(waiting)) => {
                    let claim = self.board.claim(&waiting.delivery.stream).filter(|_| !is_stopping);
                    group.add(waiting, claim.as_ref().map(|claim| &claim.state));
                    if group.rows < MAX_GROUP_ROWS {
                        continue;
                    }
                }
                Ok(Job::Covers(name, prepared, _done)) => {
                    self.upkeep(vec![(name, Command::Attach(prepared))])
                }
                Ok(Job::Stop) => is_stopping = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if is_stopping || group.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.commit(std::mem::take(&mut group).members);
            }
            if next_tick <= Instant::now() {
                let claims = self
                    .board
                    .claims()
                    .into_iter()
                    .filter(|claim| claim.state.settings.needs_ticks());
                self.upkeep(
                    claims.map(|claim| (claim.state.name.clone(), Command::Tick)).collect(),
                );
                next_tick = Instant::now() + TICK_PERIOD;
                self.last_written.retain(|_, written| written.elapsed() < TICK_PERIOD);
            }
        }
    }

    fn commit(&mut self, mut group: Vec<Waiting>) {
        // A sender that has gone needs no reply: it finds out by its idempotency key.
        while !group.is_empty() {
            match self.try_commit(&group) {
                Ok(receipts) => {
                    let fresh = receipts.iter().filter(|receipt| !receipt.is_repeat);
                    self.metrics
                        .rows_written
                        .add(fresh.map(|receipt| receipt.rows.clone().count()).sum());
                    self.metrics.commits.add(1);
                    group
                        .drain(..)
                        .zip(receipts)
                        .for_each(|(waiting, receipt)| drop(waiting.reply.send(Ok(receipt))));
                }
                // One producer's bad rows must not cost the others theirs.
                Err((Some(place), error)) if error.is_bad_input() => {
                    drop(group.remove(place).reply.send(Err(error.into())))
                }
                Err((_, error)) => {
                    let error = Arc::new(error);
                    group
                        .drain(..)
                        .for_each(|waiting| drop(waiting.reply.send(Err(Arc::clone(&error)))));
                }
            }
        }
    }

    /// An error comes with the place of the delivery that caused it, if one did.
    fn try_commit(&mut self, group: &[Waiting]) -> Result<Vec<Receipt>, (Option<usize>, Error)> {
        let mut sealing = Sealing::begin(&self.lock).map_err(|error| (None, error))?;
        let deliver = |(place, waiting): (usize, &Waiting)| {
            sealing.deliver(&waiting.delivery).map_err(|error| (Some(place), error))
        };
        let receipts = group.iter().enumerate().map(deliver).collect::<Result<_, _>>()?;
        // A lone write is held to the retention at once. A busy stream waits for the next tick.
        for name in BTreeSet::from_iter(
            group.iter().map(|waiting| waiting.delivery.stream.to_ascii_lowercase()),
        ) {
            if self.last_written.insert(name.clone(), Instant::now()).is_none() {
                sealing.apply(&name, Command::Tick).map_err(|error| (None, error))?;
            }
        }
        sealing.commit().map(|()| receipts).map_err(|error| (None, error))
    }

    /// Commits commands that nobody waits for.
    fn upkeep(&mut self, commands: Vec<(String, Command)>) {
        if commands.is_empty() {
            return;
        }
        let outcome = Sealing::begin(&self.lock).and_then(|mut sealing| {
            commands.into_iter().try_for_each(|(name, command)| sealing.apply(&name, command))?;
            sealing.commit()
        });
        // A stream may have been dropped since its command was made.
        let failure = outcome.err().filter(|error| !error.is_bad_input());
        if let (Some(error), false) = (&failure, self.is_failing) {
            tracing::error!("cannot expire rows or attach covers: {error}");
        }
        self.is_failing = failure.is_some();
    }
}
