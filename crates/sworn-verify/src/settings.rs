//! The options of a stream that `ALTER STREAM … SET` changes. They are part of its state.

use std::fmt;

use sworn_types::Interval;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::time::SECOND;

const DEFAULT_MAX_DELAY: i128 = SECOND / 200;
const DEFAULT_GRACE: i128 = 60 * SECOND;
const LONGEST_MAX_DELAY: i128 = 10 * SECOND;
/// How many checkpoints a stream with a retention keeps, unless it says otherwise.
const DEFAULT_CHECKPOINTS: u64 = 100_000;
const DEFAULT_TUNING: u16 = 25;
const MAX_TUNING: u16 = 1000;

/// How a stream is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// How long rows are kept.
    pub retention: Retention,
    /// Whether a row's age counts from its event time, and not from its arrival.
    pub ages_by_event: bool,
    /// How far the watermark stays behind the clock.
    pub lateness: Interval,
    /// After this long without rows, the clock follows the wall clock.
    pub idle: Option<Interval>,
    /// The longest that a server holds a row back, to seal it together with others.
    pub max_delay: Interval,
    /// How many of the newest checkpoints can be proved consistent, if not the default.
    pub checkpoints: Option<u64>,
    /// Whether rows may add columns and widen types.
    pub evolves: bool,
    /// How long the bytes of a row may stay on disk once it is erased or has expired.
    pub grace: Interval,
    /// The disk for learned roll-ups and covers, in hundredths of what the rows take.
    pub tuning: u16,
}

/// How long a stream keeps its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Until they are erased.
    Forever,
    /// The newest this many row numbers.
    Rows(u64),
    /// Until they are this old.
    Age(Interval),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retention: Retention::Forever,
            ages_by_event: false,
            lateness: Interval::default(),
            idle: None,
            max_delay: Interval::from_nanos(DEFAULT_MAX_DELAY).unwrap_or_default(),
            checkpoints: None,
            evolves: false,
            grace: Interval::from_nanos(DEFAULT_GRACE).unwrap_or_default(),
            tuning: DEFAULT_TUNING,
        }
    }
}

impl Settings {
    /// The names that [`set`](Self::set) takes.
    pub const NAMES: [&str; 9] = [
        "retention",
        "retention_by",
        "lateness",
        "idle",
        "max_delay",
        "checkpoints",
        "evolve",
        "grace",
        "tuning",
    ];

    /// Gives one of [`NAMES`](Self::NAMES) a value or, with none, its default. An error says
    /// what the option takes.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), &'static str> {
        let (default, value) =
            (Self::default(), value.map(|text| text.trim().to_ascii_lowercase()));
        let length =
            |text: &str, least| Interval::parse(text).filter(|length| length.nanos() >= least);
        let count = |text: &str| text.trim().parse().ok().filter(|&count: &u64| count > 0);
        match (name, value.as_deref()) {
            ("retention", None | Some("forever")) => self.retention = Retention::Forever,
            ("retention", Some(text)) => {
                let rows = count(text.trim_end_matches("rows").trim_end_matches("row"));
                self.retention = (rows
                    .map(Retention::Rows)
                    .or(length(text, 1).map(Retention::Age)))
                .ok_or("an age such as '90 days', a count such as '1000000 rows', 'forever' or 'needed'")?;
            }
            ("retention_by", None | Some("arrival")) => self.ages_by_event = false,
            ("retention_by", Some("event")) => self.ages_by_event = true,
            ("retention_by", _) => return Err("'arrival' or 'event'"),
            ("lateness", None) => self.lateness = default.lateness,
            ("lateness", Some(text)) => {
                self.lateness = length(text, 0).ok_or("a length such as '5 seconds'")?
            }
            ("idle", None | Some("never")) => self.idle = None,
            ("idle", Some(text)) => {
                self.idle = Some(length(text, 1).ok_or("a length such as '5 seconds', or 'never'")?)
            }
            ("max_delay", None) => self.max_delay = default.max_delay,
            ("max_delay", Some(text)) => {
                let delay = length(text, 0).filter(|delay| delay.nanos() <= LONGEST_MAX_DELAY);
                self.max_delay = delay.ok_or("a length of up to 10 seconds, such as '5 ms'")?;
            }
            ("checkpoints", None) => self.checkpoints = None,
            ("checkpoints", Some(text)) => {
                self.checkpoints = Some(count(text).ok_or("a number above zero")?)
            }
            ("evolve", None | Some("false")) => self.evolves = false,
            ("evolve", Some("true")) => self.evolves = true,
            ("evolve", _) => return Err("true or false"),
            ("grace", None) => self.grace = default.grace,
            ("grace", Some(text)) => {
                self.grace = length(text, 0).ok_or("a length such as '1 minute'")?
            }
            ("tuning", None | Some("on")) => self.tuning = default.tuning,
            ("tuning", Some("off")) => self.tuning = 0,
            ("tuning", Some(text)) => {
                let share = text.strip_suffix('%').and_then(|share| share.trim().parse().ok());
                let share = share.filter(|share| *share <= MAX_TUNING);
                self.tuning =
                    share.ok_or("a share of the stream's size such as '25%', or 'off'")?;
            }
            _ => return Err("no value"),
        }
        Ok(())
    }

    /// Whether the state can change with no write, as time passes.
    pub fn needs_ticks(&self) -> bool {
        self.retention != Retention::Forever || self.idle.is_some()
    }

    /// How many of the newest checkpoints are kept, unless all are.
    pub fn checkpoints_kept(&self) -> Option<u64> {
        self.checkpoints.or((self.retention != Retention::Forever).then_some(DEFAULT_CHECKPOINTS))
    }

    pub(crate) fn encode(&self, w: &mut Writer) {
        match self.retention {
            Retention::Forever => w.byte(0),
            Retention::Rows(rows) => {
                w.byte(1);
                w.uint(rows);
            }
            Retention::Age(age) => {
                w.byte(2);
                age.encode(w);
            }
        }
        w.flag(self.ages_by_event);
        self.lateness.encode(w);
        w.option(self.idle, Interval::encode);
        self.max_delay.encode(w);
        w.option(self.checkpoints, |count, w| w.uint(count));
        w.flag(self.evolves);
        self.grace.encode(w);
        w.uint(self.tuning);
    }

    pub(crate) fn decode(format: u8, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            retention: match r.byte()? {
                0 => Retention::Forever,
                1 => Retention::Rows(r.uint()?),
                2 => Retention::Age(Interval::decode(r)?),
                _ => return Err(Malformed::Invalid("retention rule")),
            },
            ages_by_event: r.flag()?,
            lateness: Interval::decode(r)?,
            idle: r.option(Interval::decode)?,
            max_delay: Interval::decode(r)?,
            checkpoints: r.option(Reader::uint)?,
            evolves: r.flag()?,
            grace: Interval::decode(r)?,
            tuning: if format > 1 { r.uint()? } else { DEFAULT_TUNING },
        })
    }
}

impl fmt::Display for Settings {
    /// The options that are not at their defaults, as `WITH` takes them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = Self::default();
        let values = [
            match self.retention {
                Retention::Forever => None,
                Retention::Rows(rows) => Some(format!("{rows} rows")),
                Retention::Age(age) => Some(age.to_string()),
            },
            self.ages_by_event.then(|| "event".into()),
            (self.lateness != default.lateness).then(|| self.lateness.to_string()),
            self.idle.map(|idle| idle.to_string()),
            (self.max_delay != default.max_delay).then(|| self.max_delay.to_string()),
            self.checkpoints.map(|count| count.to_string()),
            self.evolves.then(|| "true".into()),
            (self.grace != default.grace).then(|| self.grace.to_string()),
            match self.tuning {
                DEFAULT_TUNING => None,
                0 => Some("off".into()),
                share => Some(format!("{share}%")),
            },
        ];
        let set = Self::NAMES
            .iter()
            .zip(values)
            .filter_map(|(name, value)| Some(format!("{name} = '{}'", value?)));
        f.write_str(&Vec::from_iter(set).join(", "))
    }
}
