//! The entries of the journal, which a restored backup must catch up with.

use sworn_record::Codec;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::schema::same_name;
use sworn_types::{Partition, Timestamp};

use crate::erasure::Erasure;
use crate::restriction::Restriction;

/// The first byte of an entry that is no erasure. An erasure's is its version.
const RESTRICTION: u8 = 0x80;

/// One entry. Later ones have later times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Rows or consents went.
    Erasure(Erasure),
    /// Access was taken away at this time.
    Restriction(Timestamp, Restriction),
}

impl Entry {
    /// When it was made.
    pub fn at(&self) -> Timestamp {
        match self {
            Self::Erasure(Erasure { at, .. }) | Self::Restriction(at, _) => *at,
        }
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        match self {
            Self::Erasure(erasure) => erasure.encode(w),
            Self::Restriction(at, restriction) => {
                w.byte(RESTRICTION);
                w.version(Record::RESTRICTION);
                at.encode(w);
                restriction.encode(w);
            }
        }
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        if !r.rest().starts_with(&[RESTRICTION]) {
            return Erasure::decode(r).map(Self::Erasure);
        }
        r.byte()?;
        r.version(Record::RESTRICTION)?;
        Ok(Self::Restriction(Timestamp::decode(r)?, Restriction::decode(r)?))
    }

    /// As the journal has it.
    pub fn bytes(&self) -> Vec<u8> {
        Writer::collect(|w| self.encode(w))
    }

    /// Whether it takes rows or consents from the stream of this name, or may.
    pub fn bears_on(&self, stream: &str) -> bool {
        match self {
            Self::Erasure(it) => same_name(Partition::stream_of(&it.stream), stream),
            Self::Restriction(_, Restriction::Options(name) | Restriction::Dropped(name)) => {
                same_name(name, stream)
            }
            Self::Restriction(..) => false,
        }
    }
}
