//! The node that has the lease: its writes and beats, and how far behind it the others may be.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use futures_util::StreamExt;
use sworn_store::{Log, LogKey, Membership, Store, WriteLock};

use super::log::{End, SharedLog};
use super::record::{Record, WritePart};
use super::{BEAT_PERIOD, Part};
use crate::Error;
use crate::nats::{Broker, failed};

/// Rows are taken only while another node has been heard from within this time.
const COMPANY: Duration = Duration::from_secs(5);
/// A write is held in memory, by every node.
const MAX_WRITE_BYTES: u64 = 2 << 30;

struct Leading {
    store: Arc<Store>,
    broker: Broker,
    log: SharedLog,
    part: Part,
    /// Held from before an entry is added until the directory has caught up with it. So no beat
    /// comes within a write, or vouches for a directory that lacks one.
    end: Mutex<(End, Instant)>,
    followers: Arc<Mutex<Followers>>,
}

/// What the other nodes have said.
#[derive(Default)]
struct Followers {
    heard: Option<Instant>,
    /// The position and the size of each write that none of them has yet.
    unshared: VecDeque<(u64, u64)>,
}

/// Has every write under `lock` go through `log`, whose `end` is a beat of this node's.
pub(super) fn start(
    lock: &WriteLock,
    broker: Broker,
    log: SharedLog,
    end: End,
    part: Part,
) -> Result<(), Error> {
    let followers = Arc::<Mutex<Followers>>::default();
    let subscribe =
        async { broker.client.subscribe(log.progress_subject.clone()).await.map_err(failed) };
    let (mut reports, heard) = (broker.run(subscribe)?, Arc::clone(&followers));
    broker.runtime.spawn(async move {
        while let Some(report) = reports.next().await {
            let position = str::from_utf8(&report.payload).ok().and_then(|it| it.parse().ok());
            position.into_iter().for_each(|position| hold(&heard).note(position));
        }
    });
    let (store, end) = (Arc::clone(lock.store()), Mutex::new((end, Instant::now())));
    let leading = Arc::new(Leading { store, broker, log, part, end, followers });
    leading.beat(Duration::ZERO);
    lock.replicate(Arc::clone(&leading) as Arc<dyn Log>);

    // A follower that is there speaks at once, and the first rows should not be refused meanwhile.
    let start = Instant::now();
    while hold(&leading.followers).heard.is_none() && start.elapsed() < 2 * BEAT_PERIOD {
        std::thread::sleep(BEAT_PERIOD / 25);
    }
    std::thread::spawn(move || {
        loop {
            leading.beat(BEAT_PERIOD / 2);
            std::thread::sleep(BEAT_PERIOD);
        }
    });
    Ok(())
}

impl Leading {
    /// Adds a beat, unless there has been an entry within `quiet`.
    fn beat(&self, quiet: Duration) {
        let (mut end, now) = (hold(&self.end), SystemTime::now());
        if end.1.elapsed() >= quiet {
            self.add(&mut end, None);
            self.store.vouch_until(now.into());
        }
    }

    /// Returns only if the entry went in.
    fn add(&self, (end, added): &mut (End, Instant), part: Option<WritePart>) {
        let (record, key) =
            (Record { leader: self.part.address.clone(), part }, &end.membership.key);
        let entry = record.seal(key).unwrap_or_else(|error| self.give_up(error));
        match self.log.append(&self.broker, end.number, &entry) {
            Ok(true) => {}
            Ok(false) => self.give_up("another node has the lease"),
            Err(error) => self.give_up(error),
        }
        (end.number, end.membership.key, *added) =
            (end.number + 1, record.key_after(key), Instant::now());
    }

    fn give_up(&self, why: impl std::fmt::Display) -> ! {
        tracing::warn!("this node no longer leads: {why}");
        (self.part.on_loss)()
    }
}

impl Log for Leading {
    /// With as much again that no follower has, the log still drops none of it.
    fn most_bytes(&self) -> u64 {
        MAX_WRITE_BYTES.min(self.log.kept_bytes() / 5 * 2)
    }

    fn append(
        &self,
        write: &[u8],
        takes_rows: bool,
        commit: &dyn Fn(&Membership) -> Result<(), sworn_store::Error>,
    ) -> Result<(), sworn_store::Error> {
        // Erasure, expiry and the end of a grant must not wait for another node.
        if takes_rows {
            hold(&self.followers).admit(self.most_bytes())?;
        }
        let (nonce, mut end, now) = (LogKey::nonce()?, hold(&self.end), SystemTime::now());
        let parts = write.chunks(Record::part_bytes(SharedLog::entry_bytes(&self.broker)));
        let count = parts.len() as u64;
        for (bytes, number) in parts.zip(0..) {
            let nonce = (number + 1 == count).then_some(nonce);
            self.add(&mut end, Some(WritePart { number, bytes: bytes.to_vec(), nonce }));
        }
        end.0.membership.position = end.0.number;
        hold(&self.followers).unshared.push_back((end.0.number, write.len() as u64));
        // The write has happened, and as a follower this node will get it from the log.
        commit(&end.0.membership).unwrap_or_else(|error| self.give_up(error));
        self.store.vouch_until(now.into());
        Ok(())
    }
}

impl Followers {
    fn note(&mut self, position: u64) {
        self.heard = Some(Instant::now());
        self.unshared.retain(|(own, _)| *own > position);
    }

    /// Refuses rows that would be lost with this node's disk: the log is of use only to a node that
    /// has its key, and only until it drops what that node has yet to read.
    fn admit(&self, most_bytes: u64) -> Result<(), sworn_store::Error> {
        let why = if self.heard.is_none_or(|heard| heard.elapsed() > COMPANY) {
            "no other node is following"
        } else if self.unshared.iter().map(|(_, bytes)| bytes).sum::<u64>() > most_bytes {
            "the other nodes are too far behind"
        } else {
            return Ok(());
        };
        Err(sworn_store::Error::Unshared(why))
    }
}

fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
