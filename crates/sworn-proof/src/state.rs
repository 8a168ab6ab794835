//! The state: all that a checkpoint says about a stream.

use std::fmt;
use std::ops::Range;

use sworn_query::codec::{Malformed, Reader, Writer};
use sworn_query::{Interval, Schema, Timestamp};

use crate::hash::Commitment;
use crate::layout::Layout;
use crate::spine::Address;

const VERSION: u8 = 1;

/// One state of one partition of a stream: an entry in its checkpoint log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// The name that queries use.
    pub name: String,
    /// Which stream and partition this is, whatever else has had that name.
    pub origin: Origin,
    /// How many partitions the stream has.
    pub partitions: u32,
    /// Whether anyone may read it.
    pub public: bool,
    /// Present if the stream is a view of another.
    pub view: Option<View>,
    /// Its columns, in every version.
    pub schema: Schema,
    /// The trees that its publisher builds.
    pub layout: Layout,
    /// The top of the spine, unless there are no rows.
    pub root: Option<Root>,
    /// The lowest row number that has not expired, and the next to be given out.
    pub rows: Range<u64>,
    /// The rows below this number have all the covers that the layout asks for.
    pub covered: u64,
    /// When collection began.
    pub started: Timestamp,
    /// When this state was made.
    pub sealed: Timestamp,
    /// When the newest row arrived.
    pub last_arrival: Option<Timestamp>,
    /// The newest event time that was not in the future when its row arrived.
    pub clock: Option<Timestamp>,
    /// Windows that end at or before this event time are closed.
    pub watermark: Option<Timestamp>,
    /// How long rows are kept.
    pub retention: Retention,
    /// Rows before this time, on the clock that `retention` names, may have expired.
    pub floor: Option<Timestamp>,
    /// How many times sealed rows have been expired or erased.
    pub amendments: u64,
    /// The lowest rate of any block.
    pub sampling: Sampling,
}

/// The identity of a checkpoint log. It displays as a checkpoint's origin line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Drawn at random when the stream is created.
    pub stream: [u8; 16],
    /// Counted from 0.
    pub partition: u32,
}

/// The top node of a spine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    /// Its index is 0.
    pub address: Address,
    /// Under the newest version of the schema.
    pub commitment: Commitment,
}

/// What a view declares to its readers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The one purpose that it serves.
    pub purpose: String,
    /// The longest window that it may be asked for.
    pub max_window: Option<Interval>,
}

/// How long a stream keeps its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Until they are erased.
    Forever,
    /// The newest this many row numbers.
    Rows(u64),
    /// For this long after they arrive.
    SinceArrival(Interval),
    /// For this long after their event time.
    SinceEvent(Interval),
}

/// The share of offered rows that were kept, as the number in a million that were not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling(u32);

impl State {
    /// Writes the state.
    pub fn encode(&self, w: &mut Writer) {
        w.byte(VERSION);
        w.text(&self.name);
        w.raw(&self.origin.stream);
        w.uint(self.origin.partition);
        w.uint(self.partitions);
        w.flag(self.public);
        w.option(self.view.as_ref(), |view, w| {
            w.text(&view.purpose);
            w.option(view.max_window, |window, w| w.int(window.nanos()));
        });
        self.schema.encode(w);
        self.layout.encode(w);
        w.option(self.root.as_ref(), |root, w| {
            w.byte(root.address.level);
            root.commitment.encode(self.schema.types(), w);
        });
        [self.rows.start, self.rows.end, self.covered]
            .into_iter()
            .for_each(|number| w.uint(number));
        [self.started, self.sealed].into_iter().for_each(|time| time.encode(w));
        [self.last_arrival, self.clock, self.watermark]
            .into_iter()
            .for_each(|time| w.option(time, Timestamp::encode));
        self.retention.encode(w);
        w.option(self.floor, Timestamp::encode);
        w.uint(self.amendments);
        self.sampling.encode(w);
    }

    /// Reads a state.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.version("state", VERSION)?;
        let name = r.text()?.to_owned();
        let origin = Origin { stream: r.array()?, partition: r.uint()? };
        let (partitions, public) = (r.uint()?, r.flag()?);
        let view = r.option(|r| {
            Ok(View { purpose: r.text()?.to_owned(), max_window: r.option(interval)? })
        })?;
        let schema = Schema::decode(r)?;
        let layout = Layout::decode(&schema, r)?;
        let root = r.option(|r| {
            let address = Address { level: r.byte()?, index: 0 };
            Ok(Root { address, commitment: Commitment::decode(schema.types(), r)? })
        })?;
        let state = Self {
            name,
            origin,
            partitions,
            public,
            view,
            schema,
            layout,
            root,
            rows: r.uint()?..r.uint()?,
            covered: r.uint()?,
            started: Timestamp::decode(r)?,
            sealed: Timestamp::decode(r)?,
            last_arrival: r.option(Timestamp::decode)?,
            clock: r.option(Timestamp::decode)?,
            watermark: r.option(Timestamp::decode)?,
            retention: Retention::decode(r)?,
            floor: r.option(Timestamp::decode)?,
            amendments: r.uint()?,
            sampling: Sampling::decode(r)?,
        };
        let sound = state.origin.partition < state.partitions
            && state.rows.start <= state.rows.end
            && state.rows.end < 1 << Address::MAX_LEVEL
            && state.root.as_ref().is_none_or(|root| root.address.level <= Address::MAX_LEVEL);
        sound.then_some(state).ok_or(Malformed::Invalid("state"))
    }

    /// How many rows the stream holds.
    pub fn row_count(&self) -> u64 {
        self.root.as_ref().map_or(0, |root| root.commitment.summary.rows)
    }
}

fn interval(r: &mut Reader<'_>) -> Result<Interval, Malformed> {
    Interval::from_nanos(r.int()?).ok_or(Malformed::Invalid("interval"))
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sworn/{}/{}", hex::encode(self.stream), self.partition)
    }
}

impl Retention {
    fn encode(self, w: &mut Writer) {
        let (kind, figure) = match self {
            Self::Forever => return w.byte(0),
            Self::Rows(rows) => (1, rows.into()),
            Self::SinceArrival(length) => (2, length.nanos()),
            Self::SinceEvent(length) => (3, length.nanos()),
        };
        w.byte(kind);
        w.int(figure);
    }

    fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        match r.byte()? {
            0 => Ok(Self::Forever),
            1 => r.int().map(Self::Rows),
            2 => interval(r).map(Self::SinceArrival),
            3 => interval(r).map(Self::SinceEvent),
            _ => Err(Malformed::Invalid("retention rule")),
        }
    }
}

impl Sampling {
    /// Every row was kept.
    pub const ALL: Self = Self(0);

    pub(crate) fn encode(self, w: &mut Writer) {
        w.uint(self.0);
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Some(Self(r.uint()?))
            .filter(|rate| rate.0 < 1_000_000)
            .ok_or(Malformed::Invalid("sampling rate"))
    }
}
