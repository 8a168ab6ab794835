//! Having a publisher's checkpoints cosigned by its witnesses.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sworn_client::internal::{Server, Testimony};
use sworn_proof::Origin;
use sworn_proof::log::{Checkpoint, Extension};
use sworn_proof::witness::{Submission, WitnessKey};
use sworn_store::{Store, Stream};

/// How long a witness that failed is left alone, so that it slows few writes.
const REST: Duration = Duration::from_secs(3);
const RETRY_PERIOD: Duration = Duration::from_millis(500);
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
    /// When each witness last failed, unless it has answered since. Held through a submission.
    failed: Mutex<Vec<Option<Instant>>>,
    /// By name in lower case.
    logs: Mutex<HashMap<String, Log>>,
    submitted: Condvar,
}

/// Each witness's cosignature on one checkpoint, if it has given one.
type Lines = Vec<Option<String>>;

struct Log {
    origin: Origin,
    /// The size that each witness holds, where that is known.
    sizes: Vec<Option<u64>>,
    /// The newest checkpoints that were submitted.
    recent: VecDeque<(Checkpoint, Lines)>,
}

impl Cosigning {
    pub(crate) fn start(
        store: &Arc<Store>,
        witnesses: Vec<WitnessAddress>,
    ) -> Result<Arc<Self>, sworn_store::Error> {
        let failed = Mutex::new(vec![None; witnesses.len()]);
        let this = Arc::new(Self {
            store: Arc::clone(store),
            witnesses,
            failed,
            logs: Mutex::default(),
            submitted: Condvar::new(),
        });
        if !this.witnesses.is_empty() {
            this.submit_all()?;
            let this = Arc::clone(&this);
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(RETRY_PERIOD);
                    this.submit_all().unwrap_or_else(|error| {
                        tracing::warn!("cannot read the heads to cosign: {error}")
                    });
                }
            });
        }
        Ok(this)
    }

    fn submit_all(&self) -> Result<(), sworn_store::Error> {
        let streams = self.store.snapshot()?.streams()?;
        streams.iter().for_each(|stream| self.submit(stream));
        Ok(())
    }

    /// Asks each witness that has not cosigned the stream's checkpoint, unless it is resting.
    pub(crate) fn submit(&self, stream: &Stream) {
        let (state, checkpoint) = (&stream.claim.state, stream.claim.checkpoint);
        if self.witnesses.is_empty() || !state.public && state.view.is_none() {
            return;
        }
        let mut failed = self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((sizes, mut lines)) = self.so_far(stream) else { return };
        let outcomes = std::thread::scope(|scope| {
            let is_owed = |&place: &usize| {
                lines[place].is_none() && failed[place].is_none_or(|when| when.elapsed() > REST)
            };
            let ask = |place: usize| {
                let (witness, old) = (&self.witnesses[place], sizes[place].unwrap_or(0));
                (place, scope.spawn(move || witness.cosign(&self.store, stream, old)))
            };
            let asked = Vec::from_iter((0..self.witnesses.len()).filter(is_owed).map(ask));
            Vec::from_iter(
                asked.into_iter().filter_map(|(place, thread)| Some((place, thread.join().ok()?))),
            )
        });

        let mut logs = self.logs();
        let Some(log) = logs.get_mut(&state.name.to_ascii_lowercase()) else { return };
        for (place, outcome) in outcomes {
            if let (Err(why), None) = (&outcome, failed[place]) {
                tracing::warn!(
                    "the witness {} has not cosigned {}: {why}",
                    self.witnesses[place].server.url(),
                    state.name
                );
            }
            failed[place] = outcome.is_err().then(Instant::now);
            lines[place] = outcome.ok();
            log.sizes[place] = lines[place].as_ref().map(|_| checkpoint.size).or(log.sizes[place]);
        }
        log.recent.retain(|(known, _)| {
            *known != checkpoint && known.size + RECENT as u64 > checkpoint.size
        });
        log.recent.push_back((checkpoint, lines));
        self.submitted.notify_all();
    }

    /// What each witness holds, and has said of this checkpoint, unless a later one was submitted.
    fn so_far(&self, Stream { claim, .. }: &Stream) -> Option<(Vec<Option<u64>>, Lines)> {
        let (mut logs, count) = (self.logs(), self.witnesses.len());
        let new = || Log {
            origin: claim.state.origin,
            sizes: vec![None; count],
            recent: VecDeque::new(),
        };
        let log = logs.entry(claim.state.name.to_ascii_lowercase()).or_insert_with(new);
        if log.origin != claim.state.origin {
            *log = new();
        }
        match log.recent.back() {
            Some((last, _)) if last.size > claim.checkpoint.size => None,
            Some((last, lines)) if *last == claim.checkpoint => {
                Some((log.sizes.clone(), lines.clone()))
            }
            _ => Some((log.sizes.clone(), vec![None; count])),
        }
    }

    /// Adds the cosignatures of a stream's checkpoint to its head.
    pub(crate) fn attach(&self, Stream { head, claim, .. }: &mut Stream) {
        if self.witnesses.is_empty() {
            return;
        }
        let name = claim.state.name.to_ascii_lowercase();
        let is_pending = |logs: &mut HashMap<String, Log>| {
            let log = logs.get(&name).filter(|log| log.origin == claim.state.origin);
            log.and_then(|log| log.recent.back())
                .is_none_or(|(last, _)| last.size < claim.checkpoint.size)
        };
        let (logs, _) = self
            .submitted
            .wait_timeout_while(self.logs(), PATIENCE, is_pending)
            .unwrap_or_else(PoisonError::into_inner);
        let recent = logs
            .get(&name)
            .into_iter()
            .flat_map(|log| &log.recent)
            .filter(|(known, _)| *known == claim.checkpoint);
        head.checkpoint.extend(
            recent.flat_map(|(_, lines)| lines.iter().flatten()).flat_map(|line| line.bytes()),
        );
    }

    /// The least size that a witness holds. `recorded` stands in for those that have not said.
    pub(crate) fn least_size(&self, name: &str, recorded: Option<u64>) -> Option<u64> {
        let logs = self.logs();
        let size = |place: usize| {
            logs.get(&name.to_ascii_lowercase()).and_then(|log| log.sizes[place]).or(recorded)
        };
        (0..self.witnesses.len()).filter_map(size).min()
    }

    fn logs(&self) -> MutexGuard<'_, HashMap<String, Log>> {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WitnessAddress {
    /// The line that cosigns a stream's checkpoint. The witness is thought to hold size `old`.
    pub(crate) fn cosign(
        &self,
        store: &Arc<Store>,
        stream: &Stream,
        old: u64,
    ) -> Result<String, String> {
        let (Stream { head, claim, .. }, size) = (stream, stream.claim.checkpoint.size);
        let submit = |old: u64| {
            let proof = match old {
                0 => Vec::new(),
                _ if old > size => {
                    return Err(format!(
                        "it holds {old} entries of the log, and there are only {size} here"
                    ));
                }
                _ if old < claim.state.log_floor => {
                    return Err(format!("it holds {old} entries, and the log is pruned past that"));
                }
                _ => {
                    let prove = |snapshot: &sworn_store::Snapshot| {
                        Ok(Extension::prove(old, size, &snapshot.source(stream))?)
                    };
                    store.read(prove).map_err(|why| why.to_string())?.proof
                }
            };
            let submission = Submission { old, proof, note: head.checkpoint.clone() };
            self.server.add_checkpoint(&submission, &head.certificate).map_err(|why| {
                let key = store.key().of_log(&claim.state.origin.to_string(), &head.certificate);
                format!(
                    "{why}{}",
                    key.map(|key| format!("; the log's key is {key}")).unwrap_or_default()
                )
            })
        };
        let testimony = match submit(old)? {
            Testimony::Holds(held) if held != old => submit(held)?,
            testimony => testimony,
        };
        let Testimony::Cosigned(lines) = testimony else {
            return Err("it holds another history of the log".into());
        };
        let is_valid =
            |line: &String| self.key.has_cosigned(&[&head.checkpoint, line.as_bytes()].concat());
        lines
            .lines()
            .map(|line| format!("{line}\n"))
            .find(is_valid)
            .ok_or("its reply has no cosignature by its key".into())
    }
}
