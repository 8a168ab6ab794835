//! The state: all that a checkpoint says about a stream.

use std::fmt;
use std::ops::Range;

use sworn_query::{Position, Terms};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::format::{CURRENT, Later};
use sworn_types::schema::MAX_COLUMNS;
use sworn_types::summary::Bounds;
use sworn_types::{Field, Outline, Partition, Schema, Timestamp, Type, Value};

use crate::hash::Commitment;
use crate::layout::Layout;
use crate::layout::LayoutKind;
use crate::settings::Settings;
use crate::spine::Address;
use crate::view::View;

const MAX_FURTHER_FIELDS: usize = 64;

/// One state of one partition of a stream: an entry in its checkpoint log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// The name of its log, which is its [stream's](Self::stream) in the first partition.
    pub name: String,
    /// Which stream and partition this is, whatever else has had that name.
    pub origin: Origin,
    /// How many partitions the stream has.
    pub partitions: u32,
    /// Whether anyone may read it.
    pub public: bool,
    /// Present if the stream is a view of another.
    pub view: Option<View>,
    /// Present if only an application's edges may add to it.
    pub application: Option<Application>,
    /// Its columns, in every version.
    pub schema: Schema,
    /// The ID and the SQL of each column that the publisher computes, in order of ID.
    pub formulas: Vec<(usize, String)>,
    /// Its options.
    pub settings: Settings,
    /// The trees that its publisher builds.
    pub layout: Layout,
    /// The top of the spine, unless there are no rows.
    pub root: Option<Root>,
    /// The lowest row number that has not expired, and the next to be given out.
    pub rows: Range<u64>,
    /// The block that takes the next row.
    pub open: OpenBlock,
    /// The rows below this number have all the covers that the layout asks for.
    pub covered: u64,
    /// When this log began. Of two streams with one name, the later counts.
    pub created: Timestamp,
    /// When collection began.
    pub started: Timestamp,
    /// When this state was made.
    pub sealed: Timestamp,
    /// When the newest row arrived.
    pub last_arrival: Option<Timestamp>,
    /// When a row last arrived whose time was not in the future.
    pub last_timely: Option<Timestamp>,
    /// The newest event time that is not in the future, or the wall clock while the stream is idle.
    pub clock: Option<Timestamp>,
    /// Windows that end at or before this event time are closed.
    pub watermark: Option<Timestamp>,
    /// No row that is dated after the clock is earlier than this. Absent if there is no such row.
    pub ahead: Option<Timestamp>,
    /// What retention has removed.
    pub expired: Expired,
    /// How many times sealed rows have been expired or erased.
    pub amendments: u64,
    /// How many rows have been erased.
    pub erased: u64,
    /// The least size from which the log can still be proved consistent.
    pub log_floor: u64,
    /// Whether the stream was dropped. Such a state is the last, and tells mirrors to let go.
    pub is_dropped: bool,
}

/// The application whose edges fill a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Application {
    /// Its name.
    pub name: String,
    /// The rows from this number on came from its aggregator. Earlier ones could be anyone's.
    pub first_row: u64,
}

/// The last block, which has room for more rows. Every block before it is closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenBlock {
    /// Its place among the blocks.
    pub index: u64,
    /// The first row number that it took, or will take.
    pub first_row: u64,
}

/// Bounds on all the rows that have expired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Expired {
    /// Each had a lower row number than this.
    pub below: u64,
    /// Each that is counted had an earlier time than this, or none.
    pub floor: Option<Timestamp>,
    /// Their count. It leaves out rows dated in the future, so that one cannot raise the floor
    /// above every window.
    pub rows: u64,
}

/// Why a window lacks rows that it would otherwise have, the graver reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Shortfall {
    #[error("reaches past the retention, so some of its rows may have expired")]
    Expired,
    #[error("starts before collection began")]
    BeforeCollection,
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
    /// Under the newest version of the schema, and with one hash over all its columns.
    pub commitment: Commitment,
}

impl Root {
    /// The root that a node with this commitment is.
    pub fn new(address: Address, node: Commitment, types: &[Type]) -> Self {
        Self { address, commitment: Commitment::new(node.digest(types), node.summary) }
    }
}

impl State {
    /// Writes the state.
    pub fn encode(&self, w: &mut Writer) {
        w.version(Record::STATE);
        w.text(&self.name);
        w.raw(&self.origin.stream);
        w.uint(self.origin.partition);
        w.uint(self.partitions);
        w.flag(self.public);
        w.option(self.view.as_ref(), View::encode);
        self.schema.encode(w);
        w.list(&self.formulas, |(id, sql), w| {
            w.size(*id);
            w.text(sql);
        });
        self.settings.encode(w);
        self.layout.encode(w);
        w.option(self.root.as_ref(), |root, w| {
            w.byte(root.address.level);
            root.commitment.encode(self.schema.types(), w);
        });
        [self.rows.start, self.rows.end, self.covered]
            .into_iter()
            .for_each(|number| w.uint(number));
        [self.created, self.started, self.sealed].into_iter().for_each(|time| time.encode(w));
        [self.last_arrival, self.last_timely, self.clock, self.watermark]
            .into_iter()
            .for_each(|time| w.option(time, Timestamp::encode));
        w.uint(self.expired.below);
        w.option(self.expired.floor, Timestamp::encode);
        w.uint(self.expired.rows);
        w.uint(self.amendments);
        w.uint(self.erased);
        w.uint(self.log_floor);
        w.flag(self.is_dropped);
        [self.open.index, self.open.first_row].into_iter().for_each(|number| w.uint(number));
        w.option(self.ahead, Timestamp::encode);
        w.option(self.application.as_ref(), |application, w| {
            w.text(&application.name);
            w.uint(application.first_row);
        });
        // No further fields, as yet.
        w.size(0);
    }

    /// Reads a state.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let version = r.version(Record::STATE)?;
        let name = r.text()?.to_owned();
        let origin = Origin { stream: r.array()?, partition: r.uint()? };
        let (partitions, public) = (r.uint()?, r.flag()?);
        let view = r.option(|r| View::decode(version, r))?;
        let schema = Schema::decode(r)?;
        let formulas = r.list(MAX_COLUMNS, |r| Ok((r.uint()?, r.text()?.to_owned())))?;
        let settings = Settings::decode(version, r)?;
        let layout = Layout::decode(&schema, version, r)?;
        let root = r.option(|r| {
            let address = Address { level: r.byte()?, index: 0 };
            Ok(Root { address, commitment: Commitment::decode(schema.types(), r)? })
        })?;
        let mut state = Self {
            name,
            origin,
            partitions,
            public,
            view,
            schema,
            formulas,
            settings,
            layout,
            root,
            rows: r.uint()?..r.uint()?,
            covered: r.uint()?,
            created: Timestamp::decode(r)?,
            started: Timestamp::decode(r)?,
            sealed: Timestamp::decode(r)?,
            last_arrival: r.option(Timestamp::decode)?,
            last_timely: r.option(Timestamp::decode)?,
            clock: r.option(Timestamp::decode)?,
            watermark: r.option(Timestamp::decode)?,
            expired: Expired {
                below: r.uint()?,
                floor: r.option(Timestamp::decode)?,
                rows: r.uint()?,
            },
            amendments: r.uint()?,
            erased: r.uint()?,
            log_floor: r.uint()?,
            is_dropped: r.flag()?,
            open: OpenBlock::default(),
            ahead: None,
            application: None,
        };
        if version == 1 {
            state.imply_format_2();
        } else {
            state.open = OpenBlock { index: r.uint()?, first_row: r.uint()? };
            state.ahead = r.option(Timestamp::decode)?;
            state.application =
                r.option(|r| Ok(Application { name: r.text()?.to_owned(), first_row: r.uint()? }))?;
            // A later release may add fields. One with an odd number is safe to pass over.
            r.list(MAX_FURTHER_FIELDS, |r| match (r.uint::<u32>()? % 2, r.bytes()?) {
                (1, _) => Ok(()),
                _ => Err(Malformed::Later(Later { what: "stream's state", format: CURRENT + 1 })),
            })?;
        }
        let OpenBlock { index, first_row } = state.open;
        let sound = state.origin.partition < state.partitions
            && state.partitions <= Partition::MAX
            && state.name == state.partition().log_of(state.stream())
            && state.rows.start <= state.rows.end
            && index <= first_row
            && first_row <= state.rows.end
            && state.rows.end - first_row < state.layout.block_rows.into()
            && state.formulas.iter().all(|(id, _)| *id < state.schema.types().len())
            && state.partition().seq(state.rows.end) < 1 << Address::MAX_LEVEL
            && state.root.as_ref().is_none_or(|root| root.address.level <= Address::MAX_LEVEL);
        sound.then_some(state).ok_or(Malformed::Invalid("state"))
    }

    /// In format 1 only a full block was closed, nothing was kept of rows after the clock, and no
    /// block was in columns.
    fn imply_format_2(&mut self) {
        let (end, size) = (self.rows.end, u64::from(self.layout.block_rows));
        self.open = OpenBlock { index: end / size, first_row: end - end % size };
        let later = self.times().filter(|[_, latest]| Some(*latest) > self.clock);
        self.ahead = later.map(|[earliest, _]| earliest);
        if self.layout.kind == LayoutKind::Auto {
            self.covered = 0;
        }
    }

    /// The block that has a row number, unless large rows have closed some block early.
    pub fn regular_block_of(&self, number: u64) -> Option<u64> {
        let (OpenBlock { index, first_row }, size) = (self.open, self.layout.block_rows.into());
        (index.checked_mul(size) == Some(first_row)).then(|| number / size)
    }

    /// The name that queries use.
    pub fn stream(&self) -> &str {
        Partition::stream_of(&self.name)
    }

    /// Which of the stream's partitions this is.
    pub fn partition(&self) -> Partition {
        Partition { index: self.origin.partition, count: self.partitions }
    }

    /// Where it comes in a list of streams.
    pub fn place_in_list(&self) -> (String, u32) {
        (self.stream().to_ascii_lowercase(), self.origin.partition)
    }

    /// How many rows the stream holds.
    pub fn row_count(&self) -> u64 {
        self.root.as_ref().map_or(0, |root| root.commitment.summary.rows)
    }

    /// Whether it holds just what an application's edges counted, but for what has expired.
    pub fn is_as_counted(&self) -> bool {
        self.application.as_ref().is_some_and(|own| own.first_row <= self.rows.start)
            && self.erased == 0
            && self.formulas.is_empty()
    }

    /// How many rows are gone that [`expired`](Self::expired) does not account for.
    pub fn otherwise_removed(&self) -> u64 {
        self.rows.end.saturating_sub(self.row_count()).saturating_sub(self.expired.rows)
    }

    /// Whether the values that it holds in a column would fit a wider type.
    pub fn fits(&self, id: usize, ty: Type) -> bool {
        let held = self.schema.types();
        let Some(root) = self.root.as_ref().filter(|_| held.get(id).is_some_and(|own| *own != ty))
        else {
            return true;
        };
        let mut types = held.to_vec();
        types[id] = ty;
        root.commitment.summary.clone().widen(held, &types).is_some()
    }

    /// The greatest number of rows that any one of the stream's stands for.
    pub fn greatest_weight(&self) -> f64 {
        let weights = self.root.as_ref().zip(self.schema.weight());
        match weights.map(|(root, id)| root.commitment.summary.columns[id].bounds) {
            Some(Bounds::Words(_, most)) => {
                match Value::from_cell(Type::Double, sworn_types::Cell::Word(most)) {
                    Value::Double(weight) => weight.max(1.0),
                    _ => 1.0,
                }
            }
            _ => 1.0,
        }
    }

    /// What the stream allows its readers, and offers them.
    pub fn terms(&self) -> Terms {
        let (view, weight) = (self.view.as_ref(), self.greatest_weight());
        Terms {
            max_window: view.and_then(|view| view.max_window),
            rate: 1.0 / weight,
            thin: view.filter(|view| view.is_too_thin(weight)).and_then(|view| view.thin),
            delay: self.settings.max_delay,
        }
    }

    /// The columns that a producer gives: those that are neither the system's nor computed.
    pub fn inputs(&self) -> Vec<Field> {
        let is_given = |field: &Field| self.formula(self.schema.find(&field.name)).is_none();
        self.schema.fields().filter(is_given).collect()
    }

    /// The SQL that computes a column, if any does.
    pub fn formula(&self, id: impl Into<Option<usize>>) -> Option<&str> {
        let id = id.into()?;
        self.formulas.iter().find(|(own, _)| *own == id).map(|(_, sql)| sql.as_str())
    }

    /// The earliest event time of the rows that the stream holds.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.times().map(|[earliest, _]| earliest)
    }

    /// The earliest and the latest event time of its rows.
    pub fn times(&self) -> Option<[Timestamp; 2]> {
        let (outline, id) =
            (Outline::from(&self.root.as_ref()?.commitment.summary), self.schema.time());
        outline.times(id, self.schema.types()[id])
    }

    /// The row number, or the time, up to which windows are closed.
    pub fn progress(&self, in_rows: bool) -> Option<Position> {
        if in_rows { Some(self.rows.end.into()) } else { self.watermark.map(Timestamp::nanos) }
    }

    /// The row number, or the time, before which rows may have expired.
    pub fn floor(&self, in_rows: bool) -> Option<Position> {
        let Expired { below, floor, .. } = self.expired;
        if in_rows { (below > 0).then_some(below.into()) } else { floor.map(Timestamp::nanos) }
    }

    /// What a window lacks that begins at this row number or time.
    pub fn shortfall(&self, in_rows: bool, start: Position) -> Option<Shortfall> {
        // Rows from a file can be older than their stream.
        let began = self.earliest().map_or(self.started, |earliest| earliest.min(self.started));
        match self.floor(in_rows) {
            Some(floor) => (start < floor).then_some(Shortfall::Expired),
            None => (start < if in_rows { 0 } else { began.nanos() })
                .then_some(Shortfall::BeforeCollection),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sworn/{}/{}", hex::encode(self.stream), self.partition)
    }
}
