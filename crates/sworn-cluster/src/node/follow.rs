//! A node that repeats the leader's writes, until the log is quiet and it takes the lease.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::DeliverPolicy;
use sworn_store::{Membership, Replica};
use sworn_types::codec::Malformed;

use super::log::{End, EntryStatus, MAX_STRAYS, SharedLog, entry_at};
use super::progress::Progress;
use super::record::{HALT, Record, WritePart};
use super::relay::Relay;
use super::{LEASE, Trouble};
use crate::error::Error;
use crate::nats::{self, Broker, Cursor, Place, Stored, failed};

/// Longer than the time between two beats, so that a request seldom ends just as one comes.
const WAIT: Duration = Duration::from_millis(400);
/// Each cursor reads a replica of JetStream's choice, and another may have what one lacks.
const MAX_DEAD_ENDS: u32 = 20;

pub(super) struct Following<'a> {
    replica: Replica<'a>,
    broker: &'a Broker,
    log: &'a SharedLog,
    address: &'a str,
    end: End,
    /// The number of the last message that was read, which may be void.
    read: u64,
    /// How many entries in a row have been under another key.
    strays: u32,
    /// How many cursors in a row have come to too many of those.
    dead_ends: u32,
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
            read: membership.position,
            strays: 0,
            dead_ends: 0,
            end: End::new(membership),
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
            if self.present.is_some_and(|present| self.read >= present) {
                relay.aim(self.heard.1.as_deref().filter(|leader| *leader != self.address));
            }
        }
    }

    /// Takes the entries that are ready or, after a quiet lease, tries to lead.
    fn step(&mut self) -> Result<bool, Error> {
        let mut cursor = self.cursor.take().map_or_else(|| self.resume(), Ok)?;
        let entries = self.broker.run(cursor.next(self.broker, Some(WAIT)))?;
        if !entries.is_empty() {
            self.take(entries)?;
        } else if self.heard.0.elapsed() > LEASE {
            // Only a node that has every write may lead, and the log would refuse any other.
            let is_last = self.broker.run(self.log.last_number())? == self.read;
            let beat = Record { leader: self.address.to_owned(), part: None };
            let beat = beat.seal(&self.end.membership.key)?;
            // Otherwise there are entries that this cursor has not brought, and a new one will.
            return Ok(is_last && self.log.append(self.broker, &mut self.end, &beat)?);
        }
        self.cursor = Some(cursor);
        Ok(false)
    }

    /// A cursor after the last entry that was taken, if the log still has the directory's last write.
    fn resume(&mut self) -> Result<Cursor, Error> {
        let position = self.end.membership.position;
        let last = self.broker.run(self.log.last_number())?;
        if last < position {
            // A node that lacks the write would otherwise lead, and vouch for an older state. If the
            // server's figure was only out of date, the entry is refused.
            return Err(match self.broker.run(self.log.halt(self.broker, last))? {
                true => Error::Ahead(position),
                false => failed(format!("the log seems to end before entry {position}")).into(),
            });
        }
        // Beats that the log has lost changed nothing, but writes may have taken their numbers. No
        // cursor outlasts such a loss, so it is opened before the check.
        let (mut cursor, number) = (self.open_cursor()?, self.end.number);
        if self.broker.run(self.log.status(&self.end))? != EntryStatus::Kept {
            self.rewind()?;
        }
        if self.end.number != number {
            cursor = self.open_cursor()?;
        }
        self.present.get_or_insert(last);
        (self.read, self.strays) = (self.end.number, 0);
        Ok(cursor)
    }

    fn open_cursor(&self) -> Result<Cursor, nats::Error> {
        let start = DeliverPolicy::ByStartSequence { start_sequence: self.end.number + 1 };
        self.broker.run(Cursor::open(&self.log.stream, &self.log.subject, start))
    }

    /// Goes back to the directory's last write.
    fn rewind(&mut self) -> Result<(), Error> {
        let mut end = End::new(self.end.membership.clone());
        if end.number > 0
            && let Some((place, message)) = self.broker.run(self.log.read(end.number))?
        {
            let entry = entry_at(end.number, &message);
            let entry = entry.filter(|entry| Record::leads_to(entry, &end.membership.key));
            end.move_to(place, entry.ok_or(Error::Ahead(end.number))?);
        }
        (self.end, self.unfinished, self.present) = (end, Default::default(), None);
        Ok(())
    }

    fn take(&mut self, messages: Vec<Stored>) -> Result<(), Error> {
        let (mut writes, before) = (Vec::new(), self.end.number);
        let outcome = messages.into_iter().try_for_each(|(place, message)| {
            let number = place.number;
            self.read = number;
            let entry = entry_at(number, &message);
            entry.map_or(Ok(()), |entry| self.take_entry(place, entry, &mut writes))
        });
        if !writes.is_empty() {
            self.progress.note_busy();
            self.replica.repeat(&writes, &self.end.membership)?;
        }
        self.heard.0 = Instant::now();
        if self.end.number != before {
            self.progress.note(self.end.membership.position);
        }
        outcome
    }

    /// An entry opens only under the key that all the writes before it lead to, so none can be
    /// missed unnoticed.
    fn take_entry(
        &mut self,
        place @ Place { number, .. }: Place,
        entry: &[u8],
        writes: &mut Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        if entry == HALT {
            return Err(Error::Halted(number));
        }
        let mut record = match Record::open(entry, &self.end.membership.key) {
            Ok(record) => record,
            Err(later @ Malformed::Later(_)) => return Err(Error::Store(later.into())),
            Err(_) => return self.pass_stray(number),
        };
        (self.strays, self.dead_ends) = (0, 0);
        let continues = self.heard.1.as_ref() == Some(&record.leader);
        let is_in_turn =
            |part: &WritePart| part.number == 0 || continues && part.number == self.unfinished.1;
        if !record.part.as_ref().is_none_or(is_in_turn) {
            self.check_none_missed(number)?;
            record.part = None;
        }
        self.end.move_to(place, entry);
        self.end.membership.key = record.key_after(&self.end.membership.key);
        // A leader was cut off in the middle of any write that is unfinished.
        if record.part.as_ref().is_none_or(|part| part.number == 0) {
            self.unfinished = Default::default();
        }
        if let Some(WritePart { bytes, nonce, .. }) = record.part {
            self.unfinished.0.extend(bytes);
            self.unfinished.1 += 1;
            if nonce.is_some() {
                writes.push(std::mem::take(&mut self.unfinished).0);
                self.end.membership.position = number;
            }
        }
        self.heard.1 = Some(record.leader);
        Ok(())
    }

    fn pass_stray(&mut self, number: u64) -> Result<(), Error> {
        self.check_none_missed(number)?;
        self.strays += 1;
        if self.strays <= MAX_STRAYS {
            return Ok(());
        }
        self.dead_ends += 1;
        Err(match self.dead_ends > MAX_DEAD_ENDS {
            true => Error::Ahead(self.end.membership.position),
            false => failed(format!("nothing follows from entry {}", self.end.number)).into(),
        })
    }

    /// If this node has missed nothing, the entry that makes no sense to it is that of a former
    /// leader, whose own last entries the log has lost. That node gives up, and does not commit.
    fn check_none_missed(&self, number: u64) -> Result<(), Error> {
        match self.broker.run(self.log.status(&self.end))? {
            EntryStatus::Kept => Ok(()),
            EntryStatus::Absent
                if self.broker.run(self.log.first_number())? > self.end.number.max(1) =>
            {
                Err(Error::Behind(number))
            }
            _ => {
                Err(failed(format!("the log seems to have lost entry {}", self.end.number)).into())
            }
        }
    }
}
