//! How far the followers have got: what each says, and what the leader makes of that.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use sworn_types::sync::hold;
use tokio::task::JoinHandle;

use super::BEAT_PERIOD;
use super::log::SharedLog;
use crate::nats::{Broker, Error, failed};

/// A follower speaks for this long after it last read the log. It may be unable to read for as
/// long as NATS takes to elect its metadata leader, and still has the key to what it will find.
const ABSENCE: Duration = Duration::from_secs(30);
/// A follower is counted on for this long after it last spoke.
const FOLLOWER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a write that cannot be refused waits for the followers.
const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps telling the leader which write this node has, for as long as it can read the log.
pub(super) struct Progress {
    said: Arc<Mutex<Said>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Said {
    position: u64,
    read: Option<Instant>,
    /// Whether it is repeating a write, which can take long.
    is_busy: bool,
}

/// What the other nodes have said.
#[derive(Default)]
pub(super) struct Followers {
    heard: Mutex<Heard>,
    has_news: Condvar,
}

#[derive(Default)]
struct Heard {
    last: Option<Instant>,
    /// The position and the size of each write that none of them has yet.
    unshared: VecDeque<(u64, u64)>,
}

impl Progress {
    pub(super) fn start(broker: &Broker, log: &SharedLog) -> Self {
        let said = Arc::<Mutex<Said>>::default();
        let (client, subject, own) =
            (broker.client.clone(), log.progress_subject.clone(), Arc::clone(&said));
        let task = broker.runtime.spawn(async move {
            loop {
                let position = hold(&own).position();
                if let Some(position) = position {
                    // The next one makes up for any that is lost.
                    let _ = client.publish(subject.clone(), position.to_string().into()).await;
                }
                tokio::time::sleep(BEAT_PERIOD).await;
            }
        });
        Self { said, task }
    }

    pub(super) fn note_busy(&self) {
        hold(&self.said).is_busy = true;
    }

    pub(super) fn note(&self, position: u64) {
        *hold(&self.said) = Said { position, read: Some(Instant::now()), is_busy: false };
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Said {
    fn position(&self) -> Option<u64> {
        let has_read = self.read.is_some_and(|time| time.elapsed() < ABSENCE);
        (self.is_busy || has_read).then_some(self.position)
    }
}

impl Followers {
    pub(super) fn listen(broker: &Broker, log: &SharedLog) -> Result<Arc<Self>, Error> {
        let subscribe =
            async { broker.client.subscribe(log.progress_subject.clone()).await.map_err(failed) };
        let (mut reports, this) = (broker.run(subscribe)?, Arc::<Self>::default());
        let own = Arc::clone(&this);
        broker.runtime.spawn(async move {
            while let Some(report) = reports.next().await {
                let position = str::from_utf8(&report.payload).ok().and_then(|it| it.parse().ok());
                position.into_iter().for_each(|position| own.note(position));
            }
        });
        Ok(this)
    }

    fn note(&self, position: u64) {
        let mut heard = hold(&self.heard);
        heard.last = Some(Instant::now());
        heard.unshared.retain(|(own, _)| *own > position);
        self.has_news.notify_all();
    }

    /// Waits a moment for one to speak, so that a new leader's first rows are not refused.
    pub(super) fn await_first(&self) {
        let is_silent = |heard: &mut Heard| heard.last.is_none();
        drop(self.has_news.wait_timeout_while(hold(&self.heard), 2 * BEAT_PERIOD, is_silent));
    }

    /// The leader has added a write of this many bytes.
    pub(super) fn expect(&self, position: u64, bytes: u64) {
        hold(&self.heard).unshared.push_back((position, bytes));
    }

    /// Refuses rows that would be lost with this node's disk: the log is of use only to a node that
    /// has its key, and only until it drops what that node has yet to read.
    pub(super) fn admit(&self, most_bytes: u64) -> Result<(), sworn_store::Error> {
        match &*hold(&self.heard) {
            heard if !heard.is_recent() => Err("no other node is following"),
            heard if heard.lag() > most_bytes => Err("the other nodes are too far behind"),
            _ => Ok(()),
        }
        .map_err(sworn_store::Error::Unshared)
    }

    /// Gives those that are far behind time to catch up, before a write that must go in anyway.
    pub(super) fn await_room(&self, most_bytes: u64) {
        let (start, mut heard) = (Instant::now(), hold(&self.heard));
        while heard.is_recent() && heard.lag() > most_bytes && start.elapsed() < PATIENCE {
            let woken = self.has_news.wait_timeout(heard, BEAT_PERIOD);
            heard = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Heard {
    fn is_recent(&self) -> bool {
        self.last.is_some_and(|time| time.elapsed() < FOLLOWER_TIMEOUT)
    }

    fn lag(&self) -> u64 {
        self.unshared.iter().map(|(_, bytes)| bytes).sum()
    }
}
