//! Having a publisher's checkpoints cosigned by its witnesses.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sworn_client::transport::{Server, WitnessReply};
use sworn_engine::log;
use sworn_protocol::witness::Submission;
use sworn_store::{Snapshot, Store, Stream};
use sworn_types::sync::hold;
use sworn_verify::log::Checkpoint;
use sworn_verify::{Claim, Origin, State, WitnessKey};

/// How long a witness that is away is left alone, so that it slows few writes.
const REST: Duration = Duration::from_secs(3);
const SWEEP_PERIOD: Duration = Duration::from_millis(500);
/// A quiet log is cosigned afresh after this long for each log that there is, within the bounds
/// below. So a witness gets 50 such requests a second for up to 1,000 logs, and a reader's
/// default age of a minute is met three times over.
const RENEWAL_PER_LOG: Duration = Duration::from_millis(20);
const SOONEST_RENEWAL: Duration = Duration::from_secs(2);
const LATEST_RENEWAL: Duration = Duration::from_secs(20);
/// How many logs are renewed at once, so that a distant witness keeps up.
const LANES: usize = 8;
/// How long a request waits for the witnesses to be asked about the head that it found.
const PATIENCE: Duration = Duration::from_secs(3);
/// Cosignatures are kept for this many of a stream's newest checkpoints.
const RECENT: usize = 64;

/// A witness, and where to reach it.
#[derive(Clone, Debug)]
pub struct WitnessAddress {
    /// What it cosigns with.
    pub key: WitnessKey,
    /// Its submission prefix.
    pub server: Server,
}

/// Every checkpoint of a public stream or a view is submitted before the next is made. So any state that a
/// reader gets can carry cosignatures of its own, and not just of an earlier one.
pub(crate) struct Cosigning {
    store: Arc<Store>,
    witnesses: Vec<WitnessAddress>,
    /// When each witness was last found to be away, unless it has answered since.
    absences: Mutex<Vec<Option<Instant>>>,
    /// By name in lower case.
    logs: Mutex<HashMap<String, Log>>,
    submitted: Condvar,
}

/// Each witness's cosignature on one checkpoint, if it has given one.
type Lines = Vec<Option<String>>;

struct Log {
    origin: Origin,
    /// Held through a submission, so that a write waits for no other log's.
    turn: Arc<Mutex<()>>,
    /// Whether readers can still ask for it.
    is_live: bool,
    /// One for each witness.
    progress: Vec<Progress>,
    /// The newest checkpoints that were submitted.
    recent: VecDeque<(Checkpoint, Lines)>,
}

/// How one log stands with one witness.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The size that the witness holds, if that is known.
    size: Option<u64>,
    /// When it last cosigned or declined the log.
    answered: Option<Instant>,
    has_declined: bool,
}

/// Why a witness gave no cosignature.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Uncosigned {
    /// It would give none for any log.
    #[error("{0}")]
    Away(String),
    #[error("{0}")]
    Declined(String),
}

impl Cosigning {
    pub(crate) fn start(
        store: &Arc<Store>,
        witnesses: Vec<WitnessAddress>,
    ) -> Result<Arc<Self>, sworn_store::Error> {
        let this = Arc::new(Self {
            store: Arc::clone(store),
            absences: Mutex::new(vec![None; witnesses.len()]),
            witnesses,
            logs: Mutex::default(),
            submitted: Condvar::new(),
        });
        if !this.witnesses.is_empty() {
            in_lanes(&store.snapshot()?.streams()?, |stream| this.submit(stream));
            let this = Arc::clone(&this);
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(SWEEP_PERIOD);
                    in_lanes(&this.due(), |name| this.renew(name));
                }
            });
        }
        Ok(this)
    }

    /// The names of the logs whose newest checkpoint a witness should be asked about again.
    fn due(&self) -> Vec<String> {
        let logs = hold(&self.logs);
        let is_due = |(_, log): &(&String, &Log)| {
            let lines = log.recent.back().filter(|_| log.is_live).map(|(_, lines)| lines);
            lines.is_some_and(|lines| !self.owed(log, lines, logs.len()).is_empty())
        };
        logs.iter().filter(is_due).map(|(name, _)| name.clone()).collect()
    }

    /// The witnesses to ask about a checkpoint that has these `lines`, in one of `count` logs.
    fn owed(&self, log: &Log, lines: &Lines, count: usize) -> Vec<usize> {
        let period = (RENEWAL_PER_LOG * count as u32).clamp(SOONEST_RENEWAL, LATEST_RENEWAL);
        let absences = hold(&self.absences);
        let is_past = |time: Option<Instant>, wait| time.is_none_or(|time| time.elapsed() > wait);
        let is_owed = |&place: &usize| {
            let Progress { answered, has_declined, .. } = log.progress[place];
            is_past(absences[place], REST)
                && (lines[place].is_none() && !has_declined || is_past(answered, period))
        };
        (0..self.witnesses.len()).filter(is_owed).collect()
    }

    fn renew(&self, name: &str) {
        match self.store.snapshot().and_then(|snapshot| snapshot.find(name)) {
            Ok(Some(stream)) => self.submit(&stream),
            Ok(None) => self.retire(name),
            Err(error) => tracing::warn!("cannot read the head of {name} to cosign: {error}"),
        }
    }

    fn retire(&self, name: &str) {
        hold(&self.logs).get_mut(name).into_iter().for_each(|log| log.is_live = false);
    }

    /// Asks each witness that has not cosigned the stream's checkpoint lately, unless it is resting.
    pub(crate) fn submit(&self, stream: &Stream) {
        let (state, checkpoint) = (&stream.claim.state, stream.claim.checkpoint);
        let name = state.name.to_ascii_lowercase();
        if self.witnesses.is_empty() || !is_witnessed(state) {
            return self.retire(&name);
        }
        let turn = self.enter(&name, state);
        let _turn = hold(&turn);
        let Some((owed, mut lines)) = self.so_far(&name, &stream.claim) else { return };
        let outcomes = std::thread::scope(|scope| {
            let ask = |(place, old): (usize, u64)| {
                scope.spawn(move || (place, self.witnesses[place].cosign(&self.store, stream, old)))
            };
            let asked = Vec::from_iter(owed.into_iter().map(ask));
            Vec::from_iter(asked.into_iter().filter_map(|thread| thread.join().ok()))
        });

        let mut logs = hold(&self.logs);
        let Some(log) = logs.get_mut(&name).filter(|log| log.origin == state.origin) else {
            return;
        };
        for (place, outcome) in outcomes {
            let (progress, now) = (&mut log.progress[place], Some(Instant::now()));
            let absence = now.filter(|_| matches!(outcome, Err(Uncosigned::Away(_))));
            let was_away = std::mem::replace(&mut hold(&self.absences)[place], absence).is_some();
            let is_known = if absence.is_some() { was_away } else { progress.has_declined };
            if absence.is_none() {
                (progress.answered, progress.has_declined) = (now, outcome.is_err());
            }
            match outcome {
                Ok(line) => (lines[place], progress.size) = (Some(line), Some(checkpoint.size)),
                Err(_) if is_known => {}
                Err(why) => {
                    let url = self.witnesses[place].server.url();
                    tracing::warn!("the witness {url} has not cosigned {}: {why}", state.name)
                }
            }
        }
        log.recent.retain(|(known, _)| {
            *known != checkpoint && known.size + RECENT as u64 > checkpoint.size
        });
        log.recent.push_back((checkpoint, lines));
        log.is_live = !state.is_dropped;
        self.submitted.notify_all();
    }

    /// Begins a record of the log if there is none, and gives its turn.
    fn enter(&self, name: &str, state: &State) -> Arc<Mutex<()>> {
        let new = || Log {
            origin: state.origin,
            turn: Arc::default(),
            is_live: true,
            progress: vec![Progress::default(); self.witnesses.len()],
            recent: VecDeque::new(),
        };
        let mut logs = hold(&self.logs);
        let log = logs.entry(name.to_owned()).or_insert_with(new);
        if log.origin != state.origin {
            *log = new();
        }
        Arc::clone(&log.turn)
    }

    /// The witnesses to ask, each with the size that it holds, and what all have said of this
    /// checkpoint. `None` if a later one was submitted.
    fn so_far(&self, name: &str, claim: &Claim) -> Option<(Vec<(usize, u64)>, Lines)> {
        let logs = hold(&self.logs);
        let log = logs.get(name).filter(|log| log.origin == claim.state.origin)?;
        let lines = match log.recent.back() {
            Some((last, _)) if last.size > claim.checkpoint.size => return None,
            Some((last, lines)) if *last == claim.checkpoint => lines.clone(),
            _ => vec![None; self.witnesses.len()],
        };
        let owed = self.owed(log, &lines, logs.len()).into_iter();
        Some((owed.map(|place| (place, log.progress[place].size.unwrap_or(0))).collect(), lines))
    }

    /// Adds the cosignatures of a stream's checkpoint to its head.
    pub(crate) fn attach(&self, Stream { head, claim, .. }: &mut Stream) {
        if self.witnesses.is_empty() || !is_witnessed(&claim.state) {
            return;
        }
        let name = claim.state.name.to_ascii_lowercase();
        let is_pending = |logs: &mut HashMap<String, Log>| {
            let log = logs.get(&name).filter(|log| log.origin == claim.state.origin);
            log.and_then(|log| log.recent.back())
                .is_none_or(|(last, _)| last.size < claim.checkpoint.size)
        };
        let woken = self.submitted.wait_timeout_while(hold(&self.logs), PATIENCE, is_pending);
        let (logs, _) = woken.unwrap_or_else(PoisonError::into_inner);
        let recent = logs.get(&name).into_iter().flat_map(|log| &log.recent);
        for (_, lines) in recent.filter(|(known, _)| *known == claim.checkpoint) {
            head.checkpoint.extend(lines.iter().flatten().flat_map(|line| line.bytes()));
        }
    }

    /// The least size that a witness holds. `recorded` stands in for those that have not said.
    pub(crate) fn least_size(&self, name: &str, recorded: Option<u64>) -> Option<u64> {
        let logs = hold(&self.logs);
        let log = logs.get(&name.to_ascii_lowercase());
        let size = |place: usize| log.and_then(|log| log.progress[place].size).or(recorded);
        (0..self.witnesses.len()).filter_map(size).min()
    }
}

/// A witness learns how often a log grows, which of a private stream is nobody else's business.
fn is_witnessed(state: &State) -> bool {
    state.public || state.view.is_some()
}

fn in_lanes<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for lane in items.chunks(items.len().div_ceil(LANES).max(1)) {
            scope.spawn(|| lane.iter().for_each(&work));
        }
    });
}

impl WitnessAddress {
    /// The line that cosigns a stream's checkpoint. The witness is thought to hold size `old`.
    pub(crate) fn cosign(
        &self,
        store: &Arc<Store>,
        stream: &Stream,
        old: u64,
    ) -> Result<String, Uncosigned> {
        use Uncosigned::{Away, Declined};
        let (Stream { head, claim, .. }, size) = (stream, stream.claim.checkpoint.size);
        let submit = |old: u64| {
            let prove = |it: &Snapshot| Ok(log::extension(old, size, &it.source(stream))?.proof);
            let proof = match old {
                _ if old == 0 || old == size => Ok(Vec::new()),
                _ if old > size => Err(format!(
                    "it holds {old} entries of the log, and there are only {size} here"
                )),
                _ if old < claim.state.log_floor => {
                    Err(format!("it holds {old} entries, and the log is pruned past that"))
                }
                _ => store.read(prove).map_err(|why| why.to_string()),
            }
            .map_err(Declined)?;
            let submission = Submission { old, proof, note: head.checkpoint.clone() };
            self.server
                .add_checkpoint(&submission, &head.certificate)
                .map_err(|why| Away(why.to_string()))
        };
        let reply = match submit(old)? {
            WitnessReply::Holds(held) if held != old => submit(held)?,
            reply => reply,
        };
        let lines = match reply {
            WitnessReply::Cosigned(lines) => lines,
            WitnessReply::Holds(_) => {
                return Err(Declined("it holds another history of the log".into()));
            }
            WitnessReply::Declined(why) => {
                let key = store.key().of_log(&claim.state.origin.to_string(), &head.certificate);
                let key = key.map(|key| format!("; the log's key is {key}")).unwrap_or_default();
                return Err(Declined(format!("{why}{key}")));
            }
        };
        let is_valid =
            |line: &String| self.key.has_cosigned(&[&head.checkpoint, line.as_bytes()].concat());
        let line = lines.lines().map(|line| format!("{line}\n")).find(is_valid);
        line.ok_or(Declined("its reply has no cosignature by its key".into()))
    }
}
