//! A publisher's committing thread, which seals rows in groups and ticks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use sworn_engine::Prepared;
use sworn_proof::State;
use sworn_query::Batch;
use sworn_store::{Delivery, Error, Fault, Receipt, Report, Sealing, WriteLock};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::board::Board;
use crate::load::Load;
use crate::metrics::Metrics;

/// How often rows expire and idle clocks move.
const TICK_PERIOD: Duration = Duration::from_millis(250);
/// A group takes no more once it has this many rows, so that those in it are not held up.
const MAX_GROUP_ROWS: usize = 1 << 18;

/// Hands work to the one thread that commits.
#[derive(Clone)]
pub(crate) struct Committer {
    jobs: Sender<Job>,
    pub(crate) lock: Arc<WriteLock>,
}

/// An error can be that of a whole group.
type Outcome = Result<Receipt, Arc<Error>>;

enum Job {
    Rows(Box<Waiting>),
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
    pub(crate) fn start(
        lock: &Arc<WriteLock>,
        board: &Arc<Board>,
        metrics: &Arc<Metrics>,
        load: &Arc<Load>,
    ) -> Self {
        let (jobs, queue) = mpsc::channel();
        let mut sealer = Groups {
            load: Arc::clone(load),
            lock: Arc::clone(lock),
            board: Arc::clone(board),
            metrics: Arc::clone(metrics),
            queue,
            last_written: HashMap::new(),
            is_failing: false,
        };
        // What ended while no server ran must not be served even once.
        sealer.tick();
        std::thread::spawn(move || sealer.run());
        Self { jobs, lock: Arc::clone(lock) }
    }

    /// Resolves once the rows are durable and a checkpoint holds them, unless the thread has died.
    pub(crate) async fn deliver(
        &self,
        delivery: Delivery,
        room: OwnedSemaphorePermit,
    ) -> Option<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.jobs
            .send(Job::Rows(Waiting { delivery, since: Instant::now(), reply, _room: room }.into()))
            .ok()?;
        outcome.await.ok()
    }

    pub(crate) fn stop(&self) {
        // If the thread has died, nothing is waiting for it.
        let _ = self.jobs.send(Job::Stop);
    }

    /// Makes a write of its own, between two groups.
    pub(crate) fn write(
        &self,
        write: impl FnOnce(&mut Sealing<'_>) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        let mut sealing = Sealing::begin(&self.lock)?;
        write(&mut sealing).and_then(|()| sealing.commit())
    }

    /// Returns once covers that were built off the write path are in, or have failed to go in.
    pub(crate) fn attach(&self, name: &str, prepared: Prepared) {
        let (done, wait) = mpsc::channel();
        // The sender is dropped when the job has ended, whichever way.
        let _ = (self.jobs.send(Job::Covers(name.to_owned(), prepared, done)), wait.recv());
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
    load: Arc<Load>,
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
                    group.add(*waiting, claim.as_ref().map(|claim| &claim.state));
                    if group.rows < MAX_GROUP_ROWS {
                        continue;
                    }
                }
                Ok(Job::Covers(name, prepared, _done)) => {
                    self.upkeep(|sealing| sealing.attach(&name, prepared))
                }
                Ok(Job::Stop) => is_stopping = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if is_stopping || group.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                let Group { members, deadline, .. } = std::mem::take(&mut group);
                self.commit(members);
                deadline.into_iter().for_each(|deadline| self.load.note_lag(deadline.elapsed()));
            }
            if next_tick <= Instant::now() {
                self.tick();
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
                Err((Some(place), error)) if error.fault() != Fault::Machine => {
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
                sealing.tick(&name).map_err(|error| (None, error))?;
            }
        }
        sealing.commit().map(|_| receipts).map_err(|error| (None, error))
    }

    fn tick(&mut self) {
        let claims = self.board.claims().into_iter();
        let mut claims = claims.filter(|claim| sworn_store::needs_ticks(&claim.state));
        self.upkeep(|sealing| {
            sealing
                .keep_up()
                .and_then(|()| claims.try_for_each(|claim| sealing.tick(&claim.state.name)))
        });
    }

    /// Makes a write that nobody waits for.
    fn upkeep(&mut self, write: impl FnOnce(&mut Sealing<'_>) -> Result<(), Error>) {
        let outcome = Sealing::begin(&self.lock)
            .and_then(|mut sealing| write(&mut sealing).and_then(|()| sealing.commit()));
        // A stream may have been dropped since its command was made.
        let failure = outcome.err().filter(|error| error.fault() == Fault::Machine);
        if let (Some(error), false) = (&failure, self.is_failing) {
            tracing::error!("cannot expire rows or attach covers: {error}");
        }
        self.is_failing = failure.is_some();
    }
}
