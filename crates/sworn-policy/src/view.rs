//! What `CREATE VIEW` declares.

use std::collections::BTreeSet;

use sworn_query::statistics::Group;
use sworn_query::{Dialect, Options, Refusal, Statistics, ViewQuery};
use sworn_record::Codec;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::schema::same_name;
use sworn_types::{Batch, Interval, Schema, Timestamp, Type};

use crate::error::{Error, Result};
use crate::policy::{Policy, assignment};
use crate::purpose::Purpose;
use crate::support::{MinGroup, Support};

const NAMES: [&str; 9] = [
    "purpose",
    "max_window",
    "min_sample",
    "max_sample",
    "min_group",
    "counted_by",
    "overlap",
    "time",
    "index",
];
const ONLY_FOR_ROWS: [&str; 3] = ["min_sample", "max_sample", "time"];
const ONLY_FOR_STATISTICS: [&str; 3] = ["min_group", "counted_by", "overlap"];
const DEFAULT_MIN_GROUP: u64 = 5;

/// A view's definition. It never changes.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// Its `SELECT`.
    pub sql: String,
    /// Its options, as they were given.
    pub options: Options,
    /// How many columns its source had then.
    pub width: usize,
    /// The one purpose that it serves.
    pub purpose: Purpose,
    /// How far back from the present it reaches.
    pub max_window: Option<Interval>,
    /// It is held back below this sampling rate,
    pub min_sample: f64,
    /// and sampled down to this one.
    pub max_sample: f64,
    /// Present in a view of statistics: the size of the smallest group that it releases.
    pub min_group: Option<u64>,
    /// The secret of its masks and its sample.
    pub key: [u8; 32],
    /// Whether it was made in that format.
    pub is_of_format_1: bool,
}

/// How far a view has got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// How many rows have been put to its sample.
    pub offered: u64,
    /// How many rows stayed out as they came, for having no subject.
    pub without_subject: u64,
    /// In a view of statistics: the newest time of a row that it may use,
    pub clock: Option<Timestamp>,
    /// the earliest time of such a row that is still in the future,
    pub ahead: Option<Timestamp>,
    /// when such a row last came,
    pub last_arrival: Option<Timestamp>,
    /// and the number of the first window that is still to be released.
    pub next_window: Option<i128>,
    /// The number of the first that it may release at all, if not every one.
    pub first_window: Option<i128>,
    /// Whether format 1 released windows, which are yet to be compared with their rows.
    pub is_unchecked: bool,
    /// The later windows of which a row that it may use has expired.
    pub incomplete: BTreeSet<i128>,
}

impl View {
    /// The view with these options, of a source that has `width` columns.
    pub fn new(sql: String, options: Options, width: usize, key: [u8; 32]) -> Result<Self> {
        let value = |name| option(&options, name);
        if let Some((name, _)) = options.iter().find(|(name, _)| !NAMES.contains(&name.as_str())) {
            return Err(Error::unknown(name, &NAMES));
        }
        let is_statistics = ViewQuery::parse(&sql)?.is_statistics();
        let (foreign, takes) = match is_statistics {
            true => (ONLY_FOR_ROWS, "effect only in a view of rows"),
            false => (ONLY_FOR_STATISTICS, "effect only in a view that reads TUMBLE or HOP"),
        };
        if let Some(name) = foreign.iter().find(|name| value(name).is_some()) {
            return Err(Error::takes(name, takes));
        }

        let rate = |name, default| {
            let rate = value(name).map_or(Some(default), |rate| {
                rate.parse().ok().filter(|rate| (1e-6..=1.0).contains(rate))
            });
            rate.ok_or(Error::takes(name, "a rate from 0.000001 to 1"))
        };
        let (min_sample, max_sample) = (rate("min_sample", 0.0)?, rate("max_sample", 1.0)?);
        if min_sample > max_sample {
            return Err(Error::takes("min_sample", "a rate of at most max_sample"));
        }
        let max_window = value("max_window").map(|length| {
            let length = Interval::parse(length).filter(|length| length.nanos() > 0);
            length.ok_or(Error::takes("max_window", "a length such as '7 days'"))
        });
        let min_group = value("min_group")
            .map_or(Some(DEFAULT_MIN_GROUP), |size| size.parse().ok().filter(|&size| size > 0));
        let unstated =
            || Refusal::new("purpose", "a view must say what it is for: WITH (purpose = '…')");
        Ok(Self {
            purpose: value("purpose").ok_or_else(unstated)?.parse()?,
            max_window: max_window.transpose()?,
            min_sample,
            max_sample,
            min_group: Some(min_group.ok_or(Error::takes("min_group", "a number above zero"))?)
                .filter(|_| is_statistics),
            sql,
            options,
            width,
            key,
            is_of_format_1: false,
        })
    }

    /// Its `SELECT`, with the meaning that it had when the view was made.
    pub(crate) fn query(&self) -> Result<ViewQuery> {
        let dialect = if self.is_of_format_1 { Dialect::Format1 } else { Dialect::Current };
        Ok(ViewQuery::parse(&self.sql)?.in_dialect(dialect))
    }

    /// The value that an option was given.
    pub fn option(&self, name: &str) -> Option<&str> {
        option(&self.options, name)
    }

    /// Whether the owner lets its windows overlap each other, or another view's.
    pub fn may_overlap(&self) -> Result<bool> {
        match self.option("overlap") {
            None | Some("refuse") => Ok(false),
            Some("allow") => Ok(true),
            Some(_) => Err(Error::takes("overlap", "'refuse' or 'allow'")),
        }
    }

    /// The groups and aggregates of a view of statistics.
    pub(crate) fn statistics(&self, schema: &Schema, policy: &Policy) -> Result<Statistics> {
        let (query, is_guarded) = (self.query()?, self.min_group > Some(1));
        let statistics = Statistics::new(query, schema, self.width, policy.subject, is_guarded)?;
        self.counter(&statistics).map(|_| statistics)
    }

    /// How many must stand behind each of its figures.
    pub fn min_group(&self, policy: &Policy) -> MinGroup {
        let least = self.min_group.unwrap_or(DEFAULT_MIN_GROUP);
        MinGroup { least, counts_subjects: policy.subject.is_some() }
    }

    /// Those of some rows, each with its group, that have enough `support` to be released.
    pub fn releasable(
        &self,
        statistics: &Statistics,
        (rows, mut groups): (Batch, Vec<Group>),
        support: Support,
    ) -> Result<(Batch, Vec<Group>)> {
        let least = self.min_group.unwrap_or(DEFAULT_MIN_GROUP);
        let counter = self.counter(statistics)?;
        let lacking = support.lacking(counter.is_some());
        let is_large = |(row, group): (usize, &Group)| {
            let count = |place: usize| rows.columns()[place].value(row).to_decimal();
            !lacking.contains(group)
                && counter.is_none_or(|it| count(it).is_some_and(|it| it.to_f64() >= least as f64))
        };
        let keeps = Vec::from_iter(groups.iter().enumerate().map(is_large));
        let mut each = keeps.iter();
        groups.retain(|_| each.next() == Some(&true));
        Ok((rows.filter(&keeps), groups))
    }

    fn counter(&self, statistics: &Statistics) -> Result<Option<usize>> {
        let find = |name| {
            let place = statistics.fields().iter().position(|field| {
                same_name(&field.name, name)
                    && matches!(field.ty, Type::Integer | Type::Decimal { .. })
            });
            place.ok_or(Error::takes("counted_by", "the name of one of the view's counts or sums"))
        };
        self.option("counted_by").map(find).transpose()
    }

    /// The statement that made it.
    pub fn describe(&self, name: &str) -> String {
        let options =
            Vec::from_iter(self.options.iter().map(|(name, value)| assignment(name, value)));
        format!("CREATE VIEW {name} WITH ({}) AS {}", options.join(", "), self.sql)
    }

    /// Writes the view.
    pub fn encode(&self, w: &mut Writer) {
        w.byte(if self.is_of_format_1 { 1 } else { Record::VIEW.version() });
        w.text(&self.sql);
        self.options.encode(w);
        w.size(self.width);
        w.raw(&self.key);
    }

    /// Reads a view.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let is_of_format_1 = r.version(Record::VIEW)? == 1;
        let (sql, options) = Codec::decode(r)?;
        let view = Self::new(sql, options, r.uint()?, r.array()?);
        view.map(|view| Self { is_of_format_1, ..view }).or(Err(Malformed::Invalid("view")))
    }
}

fn option<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    options.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.trim())
}

impl Progress {
    /// Takes the time of a row, and says whether it is timely: no later than `latest`.
    pub fn note_time(&mut self, time: Timestamp, latest: Timestamp) -> bool {
        match time <= latest {
            true => self.clock = self.clock.max(Some(time)),
            false => self.ahead = Some(self.ahead.map_or(time, |ahead| ahead.min(time))),
        }
        time <= latest
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.version(Record::VIEW_PROGRESS);
        (self.offered, self.without_subject).encode(w);
        (self.clock, self.last_arrival, self.next_window).encode(w);
        self.incomplete.encode(w);
        (self.ahead, self.first_window, self.is_unchecked).encode(w);
    }

    /// Reads it.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let is_new = r.version(Record::VIEW_PROGRESS)? > 1;
        Ok(Self {
            offered: r.uint()?,
            without_subject: r.uint()?,
            clock: r.option(Timestamp::decode)?,
            last_arrival: r.option(Timestamp::decode)?,
            next_window: r.option(Reader::int)?,
            incomplete: Codec::decode(r)?,
            ahead: if is_new { r.option(Timestamp::decode)? } else { None },
            first_window: if is_new { r.option(Reader::int)? } else { None },
            is_unchecked: !is_new || r.flag()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use sworn_types::Field;
    use sworn_types::time::DAY;

    use super::*;

    #[test]
    fn a_view_from_format_1_keeps_its_weeks() {
        let sql = "SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '1 week') GROUP BY window_start";
        let schema = Schema::new(&[Field::new("ts", Type::TIMESTAMP)], Some("ts")).unwrap();
        let new = View::new(sql.into(), vec![("purpose".into(), "p".into())], 2, [0; 32]).unwrap();
        let start = |view: View| {
            let view = Reader::whole(&Writer::collect(|w| view.encode(w)), View::decode).unwrap();
            view.statistics(&schema, &Policy::default()).unwrap().windows().span(0).start
        };
        assert_eq!([View { is_of_format_1: true, ..new.clone() }, new].map(start), [0, 4 * DAY]);
    }
}
