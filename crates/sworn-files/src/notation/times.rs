//! How the times of one column are written.

use std::str::FromStr;

use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use sworn_types::Timestamp;

use super::counts::{Count, Counted};
use super::dates::Order;
use super::written::{Written, offset_seconds};
use crate::value::number::Number;

/// What a user says of how times are written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the types say it")]
pub enum TimeFormat {
    Order(Order),
    Count(Count),
    /// For `strftime`.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(order) = Order::ALL.into_iter().find(|order| order.name() == text) {
            return Ok(Self::Order(order));
        } else if let Some((_, count)) = Count::NAMED.into_iter().find(|(name, _)| *name == text) {
            return Ok(Self::Count(count));
        }
        let sample = strtime::format(
            text,
            &jiff::ZonedDateTime::new(jiff::Timestamp::UNIX_EPOCH, TimeZone::UTC),
        );
        match sample.ok().and_then(|sample| Written::parse_by(text, &sample)) {
            Some(_) => Ok(Self::Pattern(text.to_owned())),
            None => Err("write day-first, month-first, year-first, epoch-s, epoch-ms, epoch-us, \
                 epoch-ns, spreadsheet, or a pattern with a whole date such as '%d/%m/%Y %H:%M'"),
        }
    }
}

impl TimeFormat {
    pub(crate) fn pattern(&self) -> Option<&str> {
        match self {
            Self::Pattern(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// A pattern gives the order of dates in other columns too, whatever else they have.
    pub(crate) fn order(&self) -> Option<Order> {
        let place = |letters: &[char]| {
            let starts = |item: &str| item.trim_start_matches(['-', '_', '0']).starts_with(letters);
            self.pattern()?.split('%').skip(1).position(starts)
        };
        match (self, place(&['d', 'e']), place(&['m']), place(&['y', 'Y'])) {
            (Self::Order(order), ..) => Some(*order),
            (_, Some(day), Some(_), Some(year)) if year < day => Some(Order::YearFirst),
            (_, Some(day), Some(month), _) if day < month => Some(Order::DayFirst),
            (_, Some(_), Some(_), _) => Some(Order::MonthFirst),
            _ => None,
        }
    }
}

/// How to read each time in a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub(crate) uses_pattern: bool,
    /// Of those that are numbers.
    pub(crate) count: Option<Count>,
    pub(crate) order: Order,
}

impl Times {
    pub(crate) fn read(
        self,
        text: &str,
        format: Option<&TimeFormat>,
        zone: Option<&Zone>,
    ) -> Option<Timestamp> {
        let pattern = format.and_then(TimeFormat::pattern).filter(|_| self.uses_pattern);
        let by_pattern = pattern.and_then(|it| Written::parse_by(it, text));
        let written = match (by_pattern, Number::parse(text)) {
            (Some(written), _) => written,
            (None, None) => Written::parse(text)?,
            (None, Some(number)) => match self.count?.read(&number, text)? {
                Counted::Instant(instant) => return Some(instant),
                Counted::Local(written) => written,
            },
        };
        written.instant(self.order, zone.map(|zone| &zone.0)).map(|(instant, _)| instant)
    }
}

/// Reads a time that needs nothing to be decided, as those of logs do.
pub(crate) fn evident_time(text: &str, zone: Option<&Zone>) -> Option<Timestamp> {
    let count = Number::parse(text).and_then(|number| Count::of(&number, text));
    let times = Times { uses_pattern: false, count, order: Order::YearFirst };
    times.read(text, None, zone)
}

/// Whether a column's name says that it holds instants, as `created_at` does and `wait_time`
/// does not.
pub(crate) fn names_a_time(name: &str) -> bool {
    const INSTANTS: [&str; 8] =
        ["ts", "timestamp", "date", "datetime", "dt", "epoch", "unixtime", "datum"];
    const BEFORE_TIME: [&str; 9] =
        ["event", "unix", "open", "close", "start", "end", "create", "update", "local"];
    const ALONE: [&str; 6] = ["time", "day", "week", "month", "created", "updated"];
    let words = crate::names::words(name.rsplit('.').next().unwrap_or(name));
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [word] => ALONE.contains(&word) || INSTANTS.contains(&word),
        [_, .., "at"] | ["time", "stamp" | "utc" | "s" | "ms" | "us" | "ns"] => true,
        [.., before, "time"] if BEFORE_TIME.contains(&before) => true,
        [.., "id" | "no" | "number" | "code"] | [] => false,
        [first, .., last] => INSTANTS.contains(&first) || INSTANTS.contains(&last),
    }
}

/// A zone of the IANA database, or a fixed offset.
#[derive(Clone, Debug)]
pub struct Zone(pub(crate) TimeZone);

impl FromStr for Zone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fixed = offset_seconds(text)
            .and_then(|seconds| Offset::from_seconds(seconds).ok())
            .map(TimeZone::fixed);
        let named = || TimeZoneDatabase::bundled().get(text).ok().filter(|zone| !zone.is_unknown());
        fixed.or_else(named).map(Self).ok_or("write a zone as Europe/London or +05:30")
    }
}
