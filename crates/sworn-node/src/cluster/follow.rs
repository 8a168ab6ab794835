//! A node that repeats the leader's writes, until the log is quiet and it takes the lease.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::DeliverPolicy;
use axum::body::Bytes;
use sworn_store::{Membership, Replica};

use super::log::{End, SharedLog, entry_at};
use super::progress::Progress;
use super::record::{HALT, Record, WritePart};
use super::relay::Relay;
use super::{LEASE, Trouble};
use crate::Error;
use crate::nats::{self, Broker, Cursor, failed, stored_message};

/// Longer than the time between two beats, so that a request seldom ends just as one comes.
const WAIT: Duration = Duration::from_millis(400);

pub(super) struct Following<'a> {
    replica: Replica<'a>,
    broker: &'a Broker,
    log: &'a SharedLog,
    address: &'a str,
    end: End,
    /// There is none after a failure.
    cursor: Option<Cursor>,
    /// The parts so far of a write that has more, and how many they are.
    unfinished: (Vec<u8>, u64),
    /// When the last entry came, and who added it.
    heard: (Instant, Option<String>),
    /// Where the log ended when this node began. An earlier entry may name an earlier leader.
    present: Option<u64>,
    progress: Progress,
}

impl<'a> Following<'a> {
    pub(super) fn new(
        replica: Replica<'a>,
        broker: &'a Broker,
        log: &'a SharedLog,
        membership: Membership,
        address: &'a str,
    ) -> Self {
        Self {
            replica,
            broker,
            log,
            address,
            end: End { number: membership.position, membership },
            cursor: None,
            unfinished: Default::default(),
            heard: (Instant::now(), None),
            present: None,
            progress: Progress::start(broker, log),
        }
    }

    /// Returns once the log ends in a beat of this node's.
    pub(super) fn until_lease(mut self, relay: &Relay) -> Result<End, Error> {
        let mut trouble = Trouble::default();
        loop {
            match self.step() {
                Ok(true) => return Ok(self.end),
                Ok(false) => trouble = Trouble::default(),
                Err(Error::Nats(nats::Error::Failed(why))) => trouble.bear(why),
                Err(error) => return Err(error),
            }
            self.replica.purge()?;
            // Each node then knows of a later leader than those that pass connections to it do.
            if self.present.is_some_and(|present| self.end.number >= present) {
                relay.aim(self.heard.1.as_deref().filter(|leader| *leader != self.address));
            }
        }
    }

    /// Takes the entries that are ready or, after a quiet lease, tries to lead.
    fn step(&mut self) -> Result<bool, Error> {
        let mut cursor = self.cursor.take().map_or_else(|| self.resume(), Ok)?;
        let entries = self.broker.run(cursor.next(self.broker, Some(WAIT)))?;
        if !entries.is_empty() {
            self.take(entries.into_iter().map(|(place, entry)| (place.number, entry)))?;
        } else if self.heard.0.elapsed() > LEASE {
            // Only a node that has every write may lead, and the log would refuse any other.
            let is_last = self.broker.run(self.log.last_number())? == self.end.number;
            let beat = Record { leader: self.address.to_owned(), part: None };
            let beat = beat.seal(&self.end.membership.key)?;
            let added = is_last.then(|| self.log.append(self.broker, self.end.number, &beat));
            let added = added.transpose()?.flatten();
            self.end.number = added.unwrap_or(self.end.number);
            // Otherwise there are entries that this cursor has not brought, and a new one will.
            return Ok(added.is_some());
        }
        self.cursor = Some(cursor);
        Ok(false)
    }

    /// A cursor after the last entry that was taken, if the log still has the directory's last write.
    fn resume(&mut self) -> Result<Cursor, Error> {
        let (Membership { position, key, .. }, stream) = (&self.end.membership, &self.log.stream);
        let last = self.broker.run(self.log.last_number())?;
        if last < *position {
            // A node that lacks the write would otherwise lead, and vouch for an older state. If the
            // server's figure was only out of date, the entry is refused.
            return Err(match self.log.append(self.broker, last, HALT)? {
                Some(_) => Error::Ahead(*position),
                None => failed(format!("the log seems to end before entry {position}")).into(),
            });
        } else if *position > 0
            && let Some(stored) = self.broker.run(stored_message(stream, *position))?
            && !entry_at(*position, &stored.payload).is_some_and(|it| Record::leads_to(it, key))
        {
            return Err(Error::Ahead(*position));
        }
        // Beats that the log has lost changed nothing.
        if last < self.end.number {
            (self.end.number, self.unfinished, self.present) =
                (*position, Default::default(), None);
        }
        self.present.get_or_insert(last);
        let start = DeliverPolicy::ByStartSequence { start_sequence: self.end.number + 1 };
        Ok(self.broker.run(Cursor::open(stream, &self.log.subject, start))?)
    }

    /// An entry opens only under the key that all the writes before it lead to, so none can be
    /// missed unnoticed.
    fn take(&mut self, messages: impl Iterator<Item = (u64, Bytes)>) -> Result<(), Error> {
        let mut writes = Vec::new();
        for (number, message) in messages {
            self.end.number = number;
            let Some(entry) = entry_at(number, &message) else { continue };
            let membership = &mut self.end.membership;
            if entry == HALT {
                return Err(Error::Halted(number));
            }
            let record = Record::open(entry, &membership.key).or(Err(Error::Behind(number)))?;
            membership.key = record.key_after(&membership.key);
            let is_last = record.part.as_ref().is_some_and(|part| part.nonce.is_some());
            match record.part {
                Some(WritePart { number: 0, bytes, .. }) => self.unfinished = (bytes, 1),
                Some(WritePart { number: place, ref bytes, .. }) if place == self.unfinished.1 => {
                    self.unfinished.0.extend(bytes);
                    self.unfinished.1 += 1;
                }
                Some(_) => return Err(Error::Behind(number)),
                // A leader was cut off in the middle of any write that is unfinished.
                None => self.unfinished = Default::default(),
            }
            if is_last {
                writes.push(std::mem::take(&mut self.unfinished).0);
                membership.position = number;
            }
            self.heard.1 = Some(record.leader);
        }
        if !writes.is_empty() {
            self.progress.note_busy();
            self.replica.repeat(&writes, &self.end.membership)?;
        }
        self.heard.0 = Instant::now();
        self.progress.note(self.end.membership.position);
        Ok(())
    }
}
