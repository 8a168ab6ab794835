//! The JetStream stream that is a cluster's log, and the compare-and-swap that adds to it.
//!
//! JetStream compares the subject's last number before it replicates an entry, where two that race
//! can both pass. So each entry also names the number that it expects, and one that is stored at
//! any other is void.
//!
//! Servers that do not sync each entry lose their newest with their power, and others then take
//! those numbers. So after any failure or delay, a writer reads back the entry that it followed.

use std::time::{Duration, Instant, SystemTime};

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::stream::{Config, Stream};
use axum::body::Bytes;
use sworn_store::Membership;
use tokio::time::timeout;

use super::LEASE;
use super::record::{HALT, Record};
use crate::nats::{Broker, Error, Place, Stored, failed, stored_message};

/// The oldest nats-server that has been seen to keep every entry. The replicas of 2.9 can differ.
const OLDEST_SOUND: [u32; 3] = [2, 10, 27];
/// What a new log keeps. Its operator can change that.
const KEPT_BYTES: i64 = 1 << 30;
const MAX_ENTRY_BYTES: usize = 512 << 10;
/// How long one request waits, and for how long an entry is tried again.
const REQUEST: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(50);
/// Each former leader can leave one entry under its old key. More are another history.
pub(super) const MAX_STRAYS: u32 = 8;

pub(super) struct SharedLog {
    pub(super) stream: Stream,
    pub(super) subject: String,
    /// Where followers say how far they have got. JetStream keeps none of that.
    pub(super) progress_subject: String,
}

/// The last entry that counts which a node knows, and its directory as of that.
pub(super) struct End {
    pub(super) number: u64,
    /// The entry's last bytes, which authenticate it, and so tell it from any other.
    tag: Option<[u8; 16]>,
    /// When JetStream stored it, if this node read it. A writer can send the same bytes again.
    stored: Option<i128>,
    /// When this node began to add it, if it did. This clock runs on while a machine sleeps.
    offered: Option<SystemTime>,
    pub(super) membership: Membership,
}

/// What has become of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryStatus {
    Kept,
    Replaced,
    Absent,
}

/// What follows an entry in the log.
enum Successor {
    /// The entry that was offered, at this number, and no other.
    Own(u64),
    Rival,
    /// Nothing that counts, up to this number.
    Void(u64),
}

impl End {
    /// The directory's last write.
    pub(super) fn new(membership: Membership) -> Self {
        Self { number: membership.position, tag: None, stored: None, offered: None, membership }
    }

    /// Moves to an entry that was read from the log.
    pub(super) fn move_to(&mut self, Place { number, time }: Place, entry: &[u8]) {
        (self.number, self.tag) = (number, entry.last_chunk().copied());
        (self.stored, self.offered) = (Some(time), None);
    }

    /// Whether it is too soon for the servers to have restarted and another node to have led.
    fn is_fresh(&self) -> bool {
        self.offered.and_then(|time| time.elapsed().ok()).is_some_and(|age| age < LEASE / 2)
    }
}

impl SharedLog {
    /// Finds the log, or makes it if that is for this node to do.
    pub(super) fn open(broker: &Broker, membership: &Membership) -> Result<Self, Error> {
        let Membership { cluster, founds, .. } = membership;
        let (name, subject) = (format!("SWORN_{cluster}"), format!("sworn.{cluster}.log"));
        let config = Config {
            name: name.clone(),
            subjects: vec![subject.clone()],
            max_bytes: KEPT_BYTES,
            num_replicas: if broker.client.server_info().cluster.is_some() { 3 } else { 1 },
            deny_delete: true,
            deny_purge: true,
            ..Config::default()
        };
        let unfound = |why: &dyn std::fmt::Display| {
            failed(format!("cannot open the JetStream stream {name}: {why}"))
        };
        let jetstream = &broker.jetstream;
        let stream = broker.run(async {
            match founds {
                true => jetstream.get_or_create_stream(config).await.map_err(|it| unfound(&it)),
                false => jetstream.get_stream(&name).await.map_err(|it| unfound(&it)),
            }
        })?;
        Ok(Self { stream, subject, progress_subject: format!("sworn.{cluster}.progress") })
    }

    /// How many bytes it keeps before it drops its oldest entries.
    pub(super) fn kept_bytes(&self) -> u64 {
        u64::try_from(self.stream.cached_info().config.max_bytes).unwrap_or(u64::MAX)
    }

    pub(super) fn entry_bytes(broker: &Broker) -> usize {
        MAX_ENTRY_BYTES.min(broker.client.server_info().max_payload)
    }

    pub(super) async fn last_number(&self) -> Result<u64, Error> {
        Ok(self.stream.get_info().await.map_err(failed)?.state.last_sequence)
    }

    pub(super) async fn first_number(&self) -> Result<u64, Error> {
        Ok(self.stream.get_info().await.map_err(failed)?.state.first_sequence)
    }

    pub(super) async fn status(&self, end: &End) -> Result<EntryStatus, Error> {
        let Some((place, message)) = self.read(end.number.max(1)).await? else {
            return Ok(EntryStatus::Absent);
        };
        let is_same = message.last_chunk() == end.tag.as_ref()
            && end.stored.is_none_or(|time| time == place.time);
        Ok(if end.number == 0 || is_same { EntryStatus::Kept } else { EntryStatus::Replaced })
    }

    pub(super) async fn read(&self, number: u64) -> Result<Option<Stored>, Error> {
        let stored =
            timeout(REQUEST, stored_message(&self.stream, number)).await.map_err(failed)??;
        Ok(stored.map(|it| (Place { number, time: it.time.unix_timestamp_nanos() }, it.payload)))
    }

    /// Adds `entry` and moves `end` to it, if only void ones have come after that. Says whether it
    /// did. After an error, that is not known.
    pub(super) fn append(
        &self,
        broker: &Broker,
        end: &mut End,
        entry: &[u8],
    ) -> Result<bool, Error> {
        let (start, offered, mut is_first) = (Instant::now(), SystemTime::now(), true);
        let number = loop {
            match broker.runtime.block_on(self.swap(broker, end, entry, is_first)) {
                Err(Error::Failed(_)) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
                outcome => break outcome?,
            }
            is_first = false;
        };
        let Some(number) = number else { return Ok(false) };
        (end.number, end.tag) = (number, entry.last_chunk().copied());
        (end.stored, end.offered) = (None, Some(offered));
        Ok(true)
    }

    /// Stops every node, if the log ends at number `last`. Says whether it did.
    pub(super) async fn halt(&self, broker: &Broker, last: u64) -> Result<bool, Error> {
        self.offer(broker, last, HALT).await
    }

    /// One attempt, which gives the number of `entry` if that is the next to count after `end`.
    async fn swap(
        &self,
        broker: &Broker,
        end: &End,
        entry: &[u8],
        is_first: bool,
    ) -> Result<Option<u64>, Error> {
        let mut last = end.number;
        if self.offer(broker, last, entry).await? && is_first && end.is_fresh() {
            return Ok(Some(last + 1));
        }
        loop {
            match self.successor(end, entry).await? {
                Successor::Own(number) => return Ok(Some(number)),
                Successor::Rival => return Ok(None),
                Successor::Void(later) if later > last => last = later,
                Successor::Void(_) => {
                    let why = format!("the log does not end at entry {last}, or after it");
                    return Err(failed(why));
                }
            }
            self.offer(broker, last, entry).await?;
        }
    }

    async fn successor(&self, end: &End, offered: &[u8]) -> Result<Successor, Error> {
        let (mut last, mut own, mut strays) = (end.number, None, 0);
        while let Some((_, message)) = self.read(last + 1).await? {
            last += 1;
            match entry_at(last, &message) {
                None => {}
                // It may be an earlier attempt, whose reply was lost.
                Some(entry) if own.is_none() && entry == offered => own = Some(last),
                Some(HALT) => return Ok(Successor::Rival),
                // Another node has gone on.
                Some(_) if own.is_some() || strays == MAX_STRAYS => return Ok(Successor::Rival),
                Some(entry) if Record::open(entry, &end.membership.key).is_ok() => {
                    return Ok(Successor::Rival);
                }
                Some(_) => strays += 1,
            }
        }
        match self.status(end).await? {
            EntryStatus::Replaced => Ok(Successor::Rival),
            EntryStatus::Absent if end.number > 0 => Err(lacks(end.number)),
            _ => Ok(own.map_or(Successor::Void(last), Successor::Own)),
        }
    }

    async fn offer(&self, broker: &Broker, last: u64, entry: &[u8]) -> Result<bool, Error> {
        // The connection may have moved to another server.
        check_version(&broker.client.server_info().version)?;
        let mut headers = HeaderMap::new();
        // That a subject is empty would be compared after replication.
        if last > 0 {
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, last.to_string());
        }
        let message = Bytes::from([&(last + 1).to_be_bytes(), entry].concat());
        let sent = broker.jetstream.publish_with_headers(self.subject.clone(), headers, message);
        let reply = async { Ok::<_, Error>(sent.await.map_err(failed)?.await) };
        match timeout(REQUEST, reply).await.map_err(failed)?? {
            Ok(stored) => Ok(stored.sequence == last + 1),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }
}

/// The entry in the message that is stored at `number`, if that is its own.
pub(super) fn entry_at(number: u64, message: &[u8]) -> Option<&[u8]> {
    message.strip_prefix(&number.to_be_bytes())
}

/// Refuses a server on which a cluster could lose writes that it acknowledged.
pub(super) fn check_version(version: &str) -> Result<(), Error> {
    let [major, minor, patch] = OLDEST_SOUND;
    is_sound(version).then_some(()).ok_or_else(|| {
        Error::Invalid(format!(
            "nats-server {version:?} can lose entries of a cluster's log; use {major}.{minor}.{patch} or later"
        ))
    })
}

/// The client's own comparison panics on some versions.
fn is_sound(version: &str) -> bool {
    let numbers = version.trim_start_matches('v').split(['.', '-', '+']).take(3);
    Vec::from_iter(numbers.map_while(|number| number.parse::<u32>().ok()))[..] >= OLDEST_SOUND[..]
}

fn lacks(number: u64) -> Error {
    failed(format!("the log lacks entry {number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_that_is_old_or_makes_no_sense_is_refused() {
        let unsound = ["2.9.25", "2.10.26", "2.10", "1.12.0", "2", "", "99999999999999999999.0.0"];
        assert!(!unsound.into_iter().any(is_sound));
        assert!(["v2.10.27", "2.10.100", "2.11", "2.12.0-RC.1", "3.0.0"].into_iter().all(is_sound));
    }
}
