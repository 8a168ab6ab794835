//! The datagrams between an edge or a switch and its aggregator.

use sworn_query::Partial;
use sworn_record::{Codec, codec, fields};
use sworn_types::Timestamp;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;

use crate::blind::Sum;
use crate::counters::Counters;
use crate::groups::Group;
use crate::packing::Visits;
use crate::row::{Row, decode_row, encode_row};
use crate::secret::Secret;

/// With its head, a report of this many bytes of entries needs no fragments on any path.
const ENTRY_BYTES: usize = 1050;
/// No list in a datagram can be longer than the datagram.
const MAX_ITEMS: usize = 1 << 16;

/// What an edge counted in one period, or a part of that. It never changes once it has a number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Drawn at random each time that an edge starts.
    pub run: u64,
    /// Its place in the run, from 0.
    pub number: u64,
    /// When the period began.
    pub time: Timestamp,
    /// The version whose tasks it is for.
    pub version: u64,
    /// What went on.
    pub counters: Counters,
    /// What the tasks counted.
    pub entries: Vec<Entry>,
}

/// A part of a report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// One group of a task.
    Group(Group),
    /// The blind cookies of requests that are equal in this row, which has no features.
    Blind(Row, Sum),
    /// The visits whose tokens fall in the group with this key.
    Visits(u64, Visits),
}

/// Which reports of a run the aggregator has made durable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ack {
    /// The run.
    pub run: u64,
    /// All those numbered below this,
    pub next: u64,
    /// and these.
    pub later: Vec<u64>,
}

/// The part of a datagram that is in the clear, and finds its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The application's ID.
    pub app: u64,
    /// The edge's ID.
    pub device: u64,
    /// The version whose key it is under.
    pub version: u64,
}

impl Report {
    /// Cuts it into parts that each fit a datagram, numbered from its own number on. Only an entry
    /// that is too large alone makes a longer one.
    pub fn split(mut self) -> Vec<Self> {
        let (entries, mut bytes) = (std::mem::take(&mut self.entries), 0);
        let mut parts = Vec::new();
        for entry in entries {
            let size = Writer::collect(|w| entry.encode(w)).len();
            if bytes > 0 && bytes + size > ENTRY_BYTES {
                let next = Self {
                    number: self.number + 1,
                    counters: Counters::default(),
                    entries: Vec::new(),
                    ..self
                };
                parts.push(std::mem::replace(&mut self, next));
                bytes = 0;
            }
            bytes += size;
            self.entries.push(entry);
        }
        parts.push(self);
        parts
    }

    /// Whether it has any blind cookies.
    pub fn has_sums(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Blind(..)))
    }

    /// Its datagram. The run's reports that are numbered below `floor` have been acknowledged.
    pub fn seal(&self, floor: u64, address: Address, key: &Secret) -> Vec<u8> {
        address.seal(false, key, |w| {
            w.uint(floor);
            self.encode(w);
        })
    }

    /// The report in a datagram, and its floor.
    pub fn open(datagram: &[u8], key: &Secret) -> Option<(Self, u64)> {
        Address::open(datagram, false, key).map(|(floor, report)| (report, floor))
    }
}

fields!(Report { run, number, version, counters, time, entries });
fields!(Ack { run, next, later });
fields!(Address as Record::REPORT { app, device, version });
codec!(Counters, |Counters(counts), w| counts.encode(w), |r| Codec::decode(r).map(Self));

impl Codec for Entry {
    fn encode(&self, w: &mut Writer) {
        match self {
            Self::Group(Group { task, key, partials }) => {
                w.byte(0);
                w.size(*task);
                w.bytes(&encode_row(key));
                w.list(partials, Partial::encode);
            }
            Self::Blind(row, sum) => {
                w.byte(1);
                w.bytes(&encode_row(row));
                sum.encode(w);
            }
            Self::Visits(key, visits) => {
                w.byte(2);
                w.uint(*key);
                visits.encode(w);
            }
        }
    }

    fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match r.byte()? {
            0 => Self::Group(Group {
                task: r.uint()?,
                key: decode_row(r.bytes()?)?,
                partials: r.list(MAX_ITEMS, Partial::decode)?,
            }),
            1 => Self::Blind(decode_row(r.bytes()?)?, Sum::decode(r)?),
            2 => Self::Visits(r.uint()?, Visits::decode(r)?),
            _ => return Err(Malformed::Invalid("entry")),
        })
    }
}

impl Ack {
    /// Whether it covers the report of its run with this number.
    pub fn has(&self, number: u64) -> bool {
        number < self.next || self.later.contains(&number)
    }

    /// Its datagram.
    pub fn seal(&self, address: Address, key: &Secret) -> Vec<u8> {
        address.seal(true, key, |w| self.encode(w))
    }

    /// The acknowledgement in a datagram.
    pub fn open(datagram: &[u8], key: &Secret) -> Option<Self> {
        Address::open(datagram, true, key)
    }
}

impl Address {
    /// The one that a datagram claims.
    pub fn of(datagram: &[u8]) -> Option<Self> {
        Self::decode(&mut Reader::new(datagram)).ok()
    }

    fn seal(self, is_ack: bool, key: &Secret, encode: impl FnOnce(&mut Writer)) -> Vec<u8> {
        Writer::collect(|w| {
            (self, is_ack).encode(w);
            w.raw(&key.seal(&w.0, &Writer::collect(encode)));
        })
    }

    fn open<T: Codec>(datagram: &[u8], is_ack: bool, key: &Secret) -> Option<T> {
        let mut r = Reader::new(datagram);
        <(Self, bool)>::decode(&mut r).ok().filter(|&(_, kind)| kind == is_ack)?;
        let (head, sealed) = datagram.split_at(datagram.len() - r.rest().len());
        Reader::whole(&key.open(head, sealed)?, T::decode).ok()
    }
}
