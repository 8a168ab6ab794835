//! Time zones, and what their clocks show.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use sworn_types::time::{DAY, HOUR, SECOND};
use sworn_types::{Interval, Timestamp};

/// A time zone. No offset reaches a whole day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// One of the IANA database. The rules are built in, so that a prover and a reader do not
    /// depend on their machines to agree.
    Named(&'static TimeZone),
    /// This many seconds east of Greenwich.
    Fixed(i32),
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self::Fixed(0);

    pub(crate) fn fixed(offset: i128) -> Option<Self> {
        (offset.abs() < DAY && offset % SECOND == 0)
            .then_some(Self::Fixed((offset / SECOND) as i32))
    }

    /// As in PostgreSQL, the offset in a name such as `UTC+3` or `+03:00` counts westward.
    pub fn named(name: &str) -> Result<Self, String> {
        /// Each zone is loaded once and for good, which lets an expression copy it freely.
        static LOADED: Mutex<BTreeMap<String, Zone>> = Mutex::new(BTreeMap::new());
        let key = name.to_ascii_lowercase();
        let offset = key.strip_prefix("utc").or(key.strip_prefix("gmt")).unwrap_or(&key);
        if ["utc", "etc/utc", "gmt", "z"].contains(&key.as_str()) {
            return Ok(Self::UTC);
        } else if let Some(west) =
            parse_offset(offset).filter(|_| offset.len() < 4 || offset.contains(':'))
        {
            return Ok(Self::Fixed((-west / SECOND) as i32));
        }
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(zone) = loaded.get(&key) {
            return Ok(*zone);
        }
        let zone = TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown());
        let zone = zone.ok_or_else(|| {
            format!("there is no time zone named {name:?}; write one as 'Europe/London'")
        })?;
        Ok(*loaded.entry(key).or_insert(Self::Named(Box::leak(Box::new(zone)))))
    }

    /// How far its clocks are ahead of UTC at an instant. All times here are in nanoseconds.
    pub fn offset(self, instant: i128) -> i128 {
        SECOND
            * i128::from(match self {
                Self::Named(rules) => rules.to_offset(second_of(instant)).seconds(),
                Self::Fixed(seconds) => seconds,
            })
    }

    pub(crate) fn abbreviation(self, instant: i128) -> String {
        match self {
            Self::Named(rules) => rules.to_offset_info(second_of(instant)).abbreviation().into(),
            Self::UTC => "UTC".into(),
            Self::Fixed(_) => String::new(),
        }
    }

    /// The instants in `(after, until]` at which the offset may change.
    pub(crate) fn changes(self, after: i128, until: i128) -> impl Iterator<Item = i128> {
        let rules = if let Self::Named(rules) = self { Some(rules) } else { None };
        let all = rules.into_iter().flat_map(move |rules| rules.following(second_of(after)));
        all.map(|change| change.timestamp().as_nanosecond()).take_while(move |at| *at <= until)
    }

    /// Whether its clocks show a multiple of `width` just when UTC's do, from `first` to `last`.
    pub(crate) fn is_aligned(self, width: i128, first: i128, last: i128) -> bool {
        self.offset(first) % width == 0
            && self.changes(first, last).all(|at| at % width == 0 && self.offset(at) % width == 0)
    }

    /// When its clocks show `local`. As in PostgreSQL, that is the later of two such instants, and
    /// a time that is skipped has the offset from before.
    pub(crate) fn instant(self, local: i128) -> i128 {
        local - self.offsets_of(local)[1]
    }

    /// The first instant of a local day. Day 0 is 1 January 1970.
    pub fn midnight(self, day: i128) -> i128 {
        day * DAY - self.offsets_of(day * DAY)[0]
    }

    /// The offsets with which a local time comes first and last.
    fn offsets_of(self, local: i128) -> [i128; 2] {
        let Self::Named(rules) = self else { return [self.offset(0); 2] };
        let offsets = match rules.to_ambiguous_timestamp(Timestamp::clamped(local).civil()).offset()
        {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. } => [offset; 2],
            AmbiguousOffset::Fold { before, after } => [before, after],
        };
        offsets.map(|offset| i128::from(offset.seconds()) * SECOND)
    }

    /// The latest time that a clock has shown by `instant`, which never decreases. The clock
    /// takes each of the zone's offsets as `taken` says, which must keep it under a day.
    pub(crate) fn latest_shown(self, instant: i128, taken: impl Fn(i128) -> i128) -> i128 {
        let shown = |at| at + taken(self.offset(at));
        self.changes(instant - 2 * DAY, instant)
            .map(|at| shown(at - 1))
            .fold(shown(instant), i128::max)
    }

    /// The first instant by which such a clock has shown `local` or later.
    pub(crate) fn first_showing(self, local: i128, taken: impl Fn(i128) -> i128) -> i128 {
        let under_offset_of = |at: i128| at.max(local - taken(self.offset(at)));
        let mut first = under_offset_of(local - DAY);
        for change in self.changes(local - DAY, local + DAY) {
            if change <= first {
                first = under_offset_of(change);
            }
        }
        first
    }

    /// The last local day to have begun by this instant. Unlike the date on a clock that is
    /// turned back across midnight, it never decreases.
    pub fn day(self, nanos: i128) -> i128 {
        let utc = nanos.div_euclid(DAY);
        [utc + 1, utc].into_iter().find(|&day| self.midnight(day) <= nanos).unwrap_or(utc - 1)
    }
}

/// The whole second that holds an instant, or the nearest for which there are rules.
fn second_of(instant: i128) -> jiff::Timestamp {
    let [min, max] = [jiff::Timestamp::MIN, jiff::Timestamp::MAX].map(|it| it.as_second().into());
    jiff::Timestamp::from_second(instant.div_euclid(SECOND).clamp(min, max) as i64)
        .unwrap_or_default()
}

/// Reads `+5`, `-05:30` or `+0530`.
pub(crate) fn parse_offset(text: &str) -> Option<i128> {
    let digits = text.strip_prefix(['+', '-'])?;
    digits.bytes().all(|c| c.is_ascii_digit() || c == b':').then_some(())?;
    let clock = match digits.len() {
        _ if digits.contains(':') => digits.into(),
        length @ 3.. => format!("{}:{}", &digits[..length - 2], &digits[length - 2..]),
        _ => format!("{digits}:00"),
    };
    let size = Interval::parse(&clock)?.nanos();
    (size < 16 * HOUR).then_some(if text.starts_with('-') { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_runs_from_midnight_to_midnight_however_long_that_is() {
        let nanos = |text| Timestamp::parse(text).unwrap().nanos();
        for (zone, time, start, end) in [
            ("Europe/London", "2026-03-29T12:00Z", "2026-03-29T00:00Z", "2026-03-29T23:00Z"),
            ("europe/london", "2026-10-25T23:59Z", "2026-10-24T23:00Z", "2026-10-26T00:00Z"),
            // Midnight is skipped,
            ("America/Santiago", "2026-09-06T04:00Z", "2026-09-06T04:00Z", "2026-09-07T03:00Z"),
            // comes twice,
            ("America/St_Johns", "2010-11-07T03:00Z", "2010-11-07T02:30Z", "2010-11-08T03:30Z"),
            // or starts a day that never was.
            ("Pacific/Apia", "2011-12-30T10:00Z", "2011-12-30T10:00Z", "2011-12-31T10:00Z"),
        ] {
            let zone = Zone::named(zone).unwrap();
            let day = zone.day(nanos(time));
            assert_eq!([day, day + 1].map(|day| zone.midnight(day)), [start, end].map(nanos));
        }
        assert!(Zone::named("../etc/passwd").is_err());
    }
}
