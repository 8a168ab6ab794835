//! A publisher's committing thread, which seals rows in groups and ticks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use sworn_engine::Command;
use sworn_store::{Delivery, Error, Fault, Receipt, Report, Sealing, WriteLock};
use sworn_types::Batch;
use sworn_types::schema::same_name;
use sworn_verify::State;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::latest::Latest;
use crate::load::Load;
use crate::metrics::Metrics;

/// How often rows expire and idle clocks move.
const TICK_PERIOD: Duration = Duration::from_millis(250);
/// How often deliveries that are held look whether their stream is free.
const HOLD_PERIOD: Duration = Duration::from_millis(10);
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
    Covers(String, Box<Command>, Sender<()>),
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
        latest: &Arc<Latest>,
        metrics: &Arc<Metrics>,
        load: &Arc<Load>,
    ) -> Self {
        let (jobs, queue) = mpsc::channel();
        let mut sealer = Groups {
            load: Arc::clone(load),
            lock: Arc::clone(lock),
            latest: Arc::clone(latest),
            metrics: Arc::clone(metrics),
            queue,
            last_written: HashMap::new(),
            held: Vec::new(),
            failing: BTreeSet::new(),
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

    /// Makes a write of its own, which gives way to groups if it is long.
    pub(crate) fn write(
        &self,
        write: impl FnOnce(&mut Sealing<'_>) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        let mut sealing = Sealing::begin(&self.lock)?;
        write(&mut sealing).and_then(|()| sealing.commit())
    }

    /// Returns once covers that were built off the write path are in, or have failed to go in.
    pub(crate) fn arrange(&self, name: &str, command: Command) {
        let (done, wait) = mpsc::channel();
        // The sender is dropped when the job has ended, whichever way.
        let _ = (self.jobs.send(Job::Covers(name.to_owned(), command.into(), done)), wait.recv());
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
    latest: Arc<Latest>,
    metrics: Arc<Metrics>,
    load: Arc<Load>,
    queue: Receiver<Job>,
    last_written: HashMap<String, Instant>,
    /// Deliveries that wait for a long write to end, each with what that has reserved.
    held: Vec<(String, Waiting)>,
    /// Why the last tick failed, so that a full disk or a damaged stream is logged once.
    failing: BTreeSet<String>,
}

impl Groups {
    fn run(mut self) {
        let (mut group, mut next_tick, mut is_stopping) = (Group::default(), Instant::now(), false);
        loop {
            self.release();
            let look = (!self.held.is_empty()).then(|| Instant::now() + HOLD_PERIOD);
            let wake = group.deadline.into_iter().chain(look).fold(next_tick, Instant::min);
            // What is already queued joins the group, even past its deadline.
            match self.queue.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Ok(Job::Rows(waiting)) => {
                    let claim =
                        self.latest.claim(&waiting.delivery.stream).filter(|_| !is_stopping);
                    group.add(*waiting, claim.as_ref().map(|claim| &claim.state));
                    if group.rows < MAX_GROUP_ROWS {
                        continue;
                    }
                }
                Ok(Job::Covers(name, command, _done)) => self.arrange(&name, *command),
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

    /// Commits the deliveries whose wait is over.
    fn release(&mut self) {
        let mut names = BTreeSet::from_iter(self.held.iter().map(|(name, _)| name.clone()));
        names.retain(|name| !self.lock.is_reserved(name));
        let free = self.held.extract_if(.., |(name, _)| names.contains(name));
        let free = free.map(|(_, waiting)| waiting).collect();
        self.commit(free);
    }

    fn commit(&mut self, mut group: Vec<Waiting>) {
        // No delivery overtakes an earlier one to its stream.
        for (name, stream) in BTreeSet::from_iter(
            self.held.iter().map(|(name, held)| (name.clone(), held.delivery.stream.clone())),
        ) {
            self.held.extend(take_those_of(&stream, &mut group).map(|it| (name.clone(), it)));
        }
        // A sender that has gone needs no reply: it finds out by its idempotency key.
        while !group.is_empty() {
            match self.try_commit(&group) {
                Ok(receipts) => {
                    let fresh = receipts.iter().filter(|receipt| !receipt.is_repeat);
                    let rows = fresh.map(|receipt| receipt.rows.clone().count()).sum();
                    self.metrics.rows_written.add(rows);
                    self.metrics.commits.add(1);
                    for (waiting, receipt) in group.drain(..).zip(receipts) {
                        let _ = waiting.reply.send(Ok(receipt));
                    }
                }
                // One producer's bad rows must not cost the others theirs.
                Err((Some(place), error)) if error.fault() != Fault::Machine => {
                    drop(group.remove(place).reply.send(Err(error.into())))
                }
                // Nor must one stream that is damaged, or that a long write has.
                Err((place, error)) => {
                    let stream = group[place.unwrap_or(0)].delivery.stream.clone();
                    let own = Vec::from_iter(take_those_of(&stream, &mut group));
                    match error.reserved() {
                        _ if place.is_none() && !group.is_empty() => self.commit(own),
                        Some(name) => self.held.extend(own.into_iter().map(|it| (name.into(), it))),
                        None => {
                            let error = Arc::new(error);
                            own.into_iter().for_each(|it| drop(it.reply.send(Err(error.clone()))));
                        }
                    }
                }
            }
        }
    }

    /// An error comes with the place of the delivery that caused it, if one did.
    fn try_commit(&mut self, group: &[Waiting]) -> Result<Vec<Receipt>, (Option<usize>, Error)> {
        let mut sealing = Sealing::begin_promptly(&self.lock).map_err(|error| (None, error))?;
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
        let claims = self.latest.claims();
        let ticked = claims.iter().filter(|claim| sworn_store::needs_ticks(&claim.state));
        let ticked = Vec::from_iter(ticked.map(|claim| claim.state.name.clone()));
        let failures = sworn_store::run_upkeep(&self.lock, &ticked)
            .unwrap_or_else(|it| vec![("any stream".into(), it)]);
        let failures = failures.into_iter().filter(|(_, error)| is_worth_logging(error));
        let failing = BTreeSet::from_iter(failures.map(|(name, error)| format!("{name}: {error}")));
        for failure in failing.difference(&self.failing) {
            tracing::error!("cannot expire rows of {failure}");
        }
        self.failing = failing;
    }

    fn arrange(&self, name: &str, command: Command) {
        let outcome = Sealing::begin_promptly(&self.lock)
            .and_then(|mut sealing| sealing.arrange(name, command).and_then(|()| sealing.commit()));
        if let Some(error) = outcome.err().filter(is_worth_logging) {
            tracing::warn!("cannot attach covers to {name}: {error}");
        }
    }
}

fn take_those_of(stream: &str, group: &mut Vec<Waiting>) -> impl Iterator<Item = Waiting> {
    group.extract_if(.., move |waiting| same_name(&waiting.delivery.stream, stream))
}

/// A stream may have been dropped or reserved since a command was made, and the clock's trouble is
/// logged apart.
fn is_worth_logging(error: &Error) -> bool {
    error.fault() == Fault::Machine
        && !matches!(error, Error::Reserved(_) | Error::TimeInDoubt { .. })
}
