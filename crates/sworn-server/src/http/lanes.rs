//! Sharing a server's cores and memory among queries, so that no costly one holds up the rest.
//!
//! Every query begins in the quick lane. One that takes more than a little moves to a slow lane,
//! of which the public and the users each have one. If that is full, the query waits for a turn
//! there and begins again, so that it holds nothing meanwhile.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::StatusCode;
use rustix::time::{ClockId, clock_gettime};
use sworn_query::budget;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::refusal::{Refusal, internal};

/// Of its thread's own time, so that a busy machine makes no query costly.
const QUICK_TIME: Duration = Duration::from_millis(50);
const QUICK_BYTES: usize = 16 << 20;
/// How long a query waits for a turn in a slow lane.
const PATIENCE: Duration = Duration::from_secs(30);
/// A smaller proof is never refused, so slow readers of large ones cannot stall its reader.
const LARGE_PROOF_BYTES: usize = 1 << 20;

/// What one query may take.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// From when it begins to run.
    pub time: Duration,
    /// Bytes that all queries and their unsent proofs have between them.
    pub memory: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { time: Duration::from_secs(30), memory: 1280 << 20 }
    }
}

pub(crate) struct Lanes {
    allowance: Allowance,
    /// Watchers have a quick lane of their own.
    pub(crate) queries: Arc<Semaphore>,
    steps: Arc<Semaphore>,
    public: Arc<Semaphore>,
    users: Arc<Semaphore>,
    /// Counts KiB.
    memory: Arc<Semaphore>,
}

/// Which lanes a query takes.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    pub(crate) is_step: bool,
    pub(crate) is_public: bool,
}

/// What a query came to, with the memory that was counted for it.
pub(crate) struct Counted<T> {
    pub(crate) value: T,
    room: Option<OwnedSemaphorePermit>,
}

/// One attempt at a query, on its thread.
struct Run {
    allowance: Allowance,
    start: Instant,
    /// What its thread had used by then.
    thread_time: Duration,
    /// The slow lane, until the query has moved to it.
    slow: Option<Arc<Semaphore>>,
    turn: OwnedSemaphorePermit,
    memory: Arc<Semaphore>,
    room: Option<OwnedSemaphorePermit>,
    is_abandoned: Arc<AtomicBool>,
    stop: Option<Stop>,
}

/// Why an attempt was stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Abandoned,
    SlowLaneFull,
    TooLong,
    TooLarge,
    MemoryInUse,
}

/// Stops a query when its request is dropped, as it is when the client hangs up.
struct Interest(Arc<AtomicBool>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A turn for each core.
pub(crate) fn cores() -> Arc<Semaphore> {
    Semaphore::new(core_count()).into()
}

fn core_count() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(2, |it| it.get().max(2)));
    *CORES
}

impl Lanes {
    pub(crate) fn new(allowance: Allowance) -> Self {
        let memory = Semaphore::new(allowance.memory >> 10).into();
        Self {
            allowance,
            queries: cores(),
            steps: cores(),
            public: cores(),
            users: cores(),
            memory,
        }
    }

    /// Runs `query` within its allowance, perhaps twice.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        Class { is_step, is_public }: Class,
        query: impl Fn() -> Result<T, Refusal> + Send + Sync + 'static,
    ) -> Result<Counted<T>, Refusal> {
        let (query, interest) = (Arc::new(query), Interest(Arc::default()));
        let quick = Arc::clone(if is_step { &self.steps } else { &self.queries });
        let slow = Arc::clone(if is_public { &self.public } else { &self.users });
        let attempt = async |turn: Result<_, _>, slow| {
            let run = Run {
                allowance: self.allowance,
                start: Instant::now(),
                thread_time: Duration::ZERO,
                slow,
                turn: turn.map_err(|error: tokio::sync::AcquireError| internal(&error))?,
                memory: Arc::clone(&self.memory),
                room: None,
                is_abandoned: Arc::clone(&interest.0),
                stop: None,
            };
            let query = Arc::clone(&query);
            tokio::task::spawn_blocking(move || run.of(&*query)).await.map_err(|it| internal(&it))
        };
        let mut outcome = attempt(quick.acquire_owned().await, Some(Arc::clone(&slow))).await?;
        if outcome.as_ref().is_err_and(|stop| *stop == Stop::SlowLaneFull)
            && let Ok(turn) = tokio::time::timeout(PATIENCE, slow.acquire_owned()).await
        {
            outcome = attempt(turn, None).await?;
        }
        let Counted { value, room } = outcome.map_err(|stop| self.refusal(stop))?;
        Ok(Counted { value: value?, room })
    }

    /// A proof, which is counted at its real size until its last reader has it.
    pub(crate) fn unsent(&self, mut proof: Counted<Vec<u8>>) -> Result<Bytes, Refusal> {
        let bytes = Some(proof.value.len()).filter(|&bytes| bytes >= LARGE_PROOF_BYTES);
        self.count(&mut proof, bytes.unwrap_or(0)).map(|()| Bytes::from_owner(proof))
    }

    /// Counts something as this many bytes, for as long as it is kept.
    pub(crate) fn count<T>(&self, counted: &mut Counted<T>, bytes: usize) -> Result<(), Refusal> {
        resize(&mut counted.room, &self.memory, bytes).map_err(|it| self.refusal(it))
    }

    /// How many queries are in the slow lanes.
    pub(crate) fn costly(&self) -> usize {
        2 * core_count() - self.public.available_permits() - self.users.available_permits()
    }

    fn refusal(&self, stop: Stop) -> Refusal {
        let (Allowance { time, memory }, busy) = (self.allowance, StatusCode::SERVICE_UNAVAILABLE);
        let over = |limit| {
            let why = format!(
                "the query takes more than the {limit} that this server allows; narrow it, or make it simpler"
            );
            (StatusCode::UNPROCESSABLE_ENTITY, why)
        };
        match stop {
            Stop::TooLong => over(format!("{time:?}")),
            Stop::TooLarge => over(format!("{} MiB of memory", memory >> 20)),
            Stop::MemoryInUse => (busy, "too many large proofs are under way; try again".into()),
            _ => (busy, "too many costly queries are under way; try again".into()),
        }
    }
}

impl Run {
    fn of<T>(self, query: impl FnOnce() -> T) -> Result<Counted<T>, Stop> {
        let run = Rc::new(RefCell::new(Self { thread_time: thread_time(), ..self }));
        let own = Rc::clone(&run);
        let allows = move |bytes| {
            let mut run = own.borrow_mut();
            run.stop = run.check(bytes).err();
            run.stop.is_none()
        };
        let (outcome, mut run) = (budget::within(Rc::new(allows), query), run.borrow_mut());
        let value = outcome.map_err(|_| run.stop.unwrap_or(Stop::Abandoned))?;
        Ok(Counted { value, room: run.room.take() })
    }

    fn check(&mut self, bytes: usize) -> Result<(), Stop> {
        let time = self.start.elapsed();
        if self.is_abandoned.load(Ordering::Relaxed) {
            return Err(Stop::Abandoned);
        } else if time > self.allowance.time {
            return Err(Stop::TooLong);
        } else if bytes > self.allowance.memory {
            return Err(Stop::TooLarge);
        }
        let is_long = || time > QUICK_TIME && thread_time() > self.thread_time + QUICK_TIME;
        if let Some(slow) = self.slow.take_if(|_| bytes > QUICK_BYTES || is_long()) {
            self.turn = slow.try_acquire_owned().map_err(|_| Stop::SlowLaneFull)?;
        }
        if bytes > QUICK_BYTES { resize(&mut self.room, &self.memory, bytes) } else { Ok(()) }
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Makes `room` hold this many bytes of `memory`.
fn resize(
    room: &mut Option<OwnedSemaphorePermit>,
    memory: &Arc<Semaphore>,
    bytes: usize,
) -> Result<(), Stop> {
    let (held, wanted) = (room.as_ref().map_or(0, |room| room.num_permits()), bytes >> 10);
    let more = Arc::clone(memory).try_acquire_many_owned(wanted.saturating_sub(held) as u32);
    let mut all = more.map_err(|_| Stop::MemoryInUse)?;
    room.take().into_iter().for_each(|held| all.merge(held));
    *room = all.split(wanted);
    Ok(())
}

impl<T> Counted<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Counted<U> {
        Counted { value: change(self.value), room: self.room }
    }
}

impl AsRef<[u8]> for Counted<Vec<u8>> {
    fn as_ref(&self) -> &[u8] {
        &self.value
    }
}
