//! The JetStream stream that is a cluster's log, and the compare-and-swap that adds to it.
//!
//! JetStream is asked to compare the subject's last number, and not the stream's. nats-server 2.9
//! compares the stream's after replication, and its replicas count such refusals each on their
//! own. A restart or a second election loses that count, and they then drop entries in silence.
//! It compares the subject's before replication, where two entries that race can both pass. So
//! each entry also names the number that it expects, and one that is stored at any other is void.
//!
//! Servers that lose power also lose their newest entries, and others then take those numbers. So
//! after any failure or delay, a writer reads back that the entry it followed is still there.
//!
//! A 2.9 server that led until it was paused then stores the entries that it was sent meanwhile, in
//! place of the next few of the log's. They show as one that is late, and then some that are void.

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
pub(super) enum Fate {
    Kept,
    Replaced,
    Absent,
}

/// What follows an entry in the log.
enum Sequel {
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

    /// Whether it is too soon for the servers to have chosen another leader before `next`.
    fn is_just_before(&self, next: Place) -> bool {
        self.stored.is_some_and(|time| next.time - time < (LEASE / 2).as_nanos() as i128)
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
        let stream = broker.run(async {
            let unfound = |why: &dyn std::fmt::Display| {
                failed(format!("cannot open the JetStream stream {name}: {why}"))
            };
            match founds {
                true => {
                    broker.jetstream.get_or_create_stream(config).await.map_err(|it| unfound(&it))
                }
                false => broker.jetstream.get_stream(&name).await.map_err(|it| unfound(&it)),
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

    pub(super) async fn fate(&self, end: &End) -> Result<Fate, Error> {
        let Some((place, message)) = self.read(end.number.max(1)).await? else {
            return Ok(Fate::Absent);
        };
        let is_same = message.last_chunk() == end.tag.as_ref()
            && end.stored.is_none_or(|time| time == place.time);
        Ok(if end.number == 0 || is_same { Fate::Kept } else { Fate::Replaced })
    }

    pub(super) async fn read(&self, number: u64) -> Result<Option<Stored>, Error> {
        let stored =
            timeout(REQUEST, stored_message(&self.stream, number)).await.map_err(failed)??;
        Ok(stored.map(|it| (Place { number, time: it.time.unix_timestamp_nanos() }, it.payload)))
    }

    /// Checks a message after `end` that some replica gave, if it is in doubt, against the leading
    /// one's. There is none if that has none.
    pub(super) async fn confirm(&self, end: &End, given: Stored) -> Result<Option<Stored>, Error> {
        if end.is_just_before(given.0) && !is_void(&given) {
            return Ok(Some(given));
        }
        Ok(self.read(given.0.number).await?.map(|leading| likelier(leading, given)))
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
                Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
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
            match self.sequel(end, entry).await? {
                Sequel::Own(number) => return Ok(Some(number)),
                Sequel::Rival => return Ok(None),
                Sequel::Void(later) if later > last => last = later,
                Sequel::Void(_) => {
                    return Err(failed(format!(
                        "the log does not end at entry {last}, or after it"
                    )));
                }
            }
            self.offer(broker, last, entry).await?;
        }
    }

    async fn sequel(&self, end: &End, offered: &[u8]) -> Result<Sequel, Error> {
        let (mut last, mut own, mut strays) = (end.number, None, 0);
        while let Some((_, message)) = self.read(last + 1).await? {
            last += 1;
            match entry_at(last, &message) {
                None => {}
                // It may be an earlier attempt, whose reply was lost.
                Some(entry) if own.is_none() && entry == offered => own = Some(last),
                Some(HALT) => return Ok(Sequel::Rival),
                // Another node has gone on, and perhaps from what other replicas have in that place.
                Some(_) if own.is_some() || strays == MAX_STRAYS => return Ok(Sequel::Rival),
                Some(entry) if Record::open(entry, &end.membership.key).is_ok() => {
                    return Ok(Sequel::Rival);
                }
                Some(_) => strays += 1,
            }
        }
        match self.fate(end).await? {
            Fate::Replaced => Ok(Sequel::Rival),
            Fate::Absent if end.number > 0 => Err(lacks(end.number)),
            _ => Ok(own.map_or(Sequel::Void(last), Sequel::Own)),
        }
    }

    async fn offer(&self, broker: &Broker, last: u64, entry: &[u8]) -> Result<bool, Error> {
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

fn is_void((place, message): &Stored) -> bool {
    entry_at(place.number, message).is_none()
}

/// The server that was paused may lead again, but it stamped its own entries only as it resumed.
fn likelier(leading: Stored, given: Stored) -> Stored {
    let rank = |copy: &Stored| (is_void(copy), copy.0.time);
    if given.1 != leading.1 && rank(&given) < rank(&leading) { given } else { leading }
}

pub(super) fn lacks(number: u64) -> Error {
    failed(format!("the log lacks entry {number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_that_was_stored_first_counts_whichever_replica_leads() {
        let copy = |time, expected: u64, entry: &[u8]| {
            (Place { number: 7, time }, Bytes::from([&expected.to_be_bytes(), entry].concat()))
        };
        let sound = copy(50, 7, b"beat");
        for other in [copy(90, 7, b"write"), copy(90, 6, b"write"), copy(10, 6, b"write")] {
            assert_eq!(likelier(sound.clone(), other.clone()).1, sound.1);
            assert_eq!(likelier(other, sound.clone()).1, sound.1);
        }
        // It is the leading replica that is asked later whether the entry is still there.
        assert_eq!(likelier(copy(90, 7, b"beat"), sound).0.time, 90);
    }
}
