//! Instants and units of time, in nanoseconds, on the UTC calendar.

mod interval;

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;

pub use self::interval::{Interval, unit_months};
use crate::codec::{Malformed, Reader, Writer};

/// Nanoseconds in a second.
pub const SECOND: i128 = 1_000_000_000;
/// Nanoseconds in a minute.
pub const MINUTE: i128 = 60 * SECOND;
/// Nanoseconds in an hour.
pub const HOUR: i128 = 60 * MINUTE;
/// Nanoseconds in a day.
pub const DAY: i128 = 24 * HOUR;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// An instant in the years 0 to 9999, the range that RFC 3339 can write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i128);

impl Timestamp {
    pub(crate) const MIN: i128 = -62_167_219_200 * SECOND;
    pub(crate) const MAX: i128 = 253_402_300_800 * SECOND - 1;

    /// The instant `nanos` after the epoch, if it is in range.
    pub fn from_nanos(nanos: i128) -> Option<Self> {
        (Self::MIN..=Self::MAX).contains(&nanos).then_some(Self(nanos))
    }

    /// How long after `earlier` it is, or zero if it is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos_u128(u128::try_from(self.nanos() - earlier.nanos()).unwrap_or(0))
    }

    /// The instant in range that is nearest to `nanos` after the epoch.
    pub fn clamped(nanos: i128) -> Self {
        Self(nanos.clamp(Self::MIN, Self::MAX))
    }

    /// Nanoseconds since the epoch.
    pub fn nanos(self) -> i128 {
        self.0
    }

    /// The instant in range that is nearest to a fixed `length` before this one.
    pub fn before(self, length: Interval) -> Self {
        Self::clamped(self.0 - length.nanos())
    }

    /// Reads an ISO 8601 date, with an optional time and offset. Without an offset it is UTC.
    pub fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)).ok()?;
        let offset = match pieces.offset() {
            Some(offset) => offset.to_numeric_offset().seconds(),
            None if pieces.time_zone_annotation().is_some() => return None,
            None => 0,
        };
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Self::from_nanos(local.duration_since(EPOCH).as_nanos() - i128::from(offset) * SECOND)
    }

    /// The instant at which a UTC clock shows `civil`.
    pub fn from_civil(civil: DateTime) -> Option<Self> {
        Self::from_nanos(civil.duration_since(EPOCH).as_nanos())
    }

    /// What a UTC clock shows at this instant.
    pub fn civil(self) -> DateTime {
        let since = SignedDuration::new((self.0 / SECOND) as i64, (self.0 % SECOND) as i32);
        EPOCH.saturating_add(since)
    }

    /// Writes the instant.
    pub fn encode(self, w: &mut Writer) {
        w.int(self.0);
    }

    /// Reads an instant.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Self::from_nanos(r.int()?).ok_or(Malformed::Invalid("time"))
    }
}

impl From<SystemTime> for Timestamp {
    /// Keeps whole microseconds, the unit of an ordinary timestamp column.
    fn from(time: SystemTime) -> Self {
        let micros = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_micros() as i128,
            Err(before) => -(before.duration().as_micros() as i128),
        };
        Self::clamped(micros * 1000)
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        let distance = Duration::from_nanos_u128(time.0.unsigned_abs());
        if time.0 < 0 { UNIX_EPOCH - distance } else { UNIX_EPOCH + distance }
    }
}

impl fmt::Display for Timestamp {
    /// RFC 3339 in UTC, with 0, 3, 6 or 9 digits after the second.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}Z", fraction_digits(self.0), self.civil())
    }
}

pub(crate) fn fraction_digits(nanos: i128) -> usize {
    [SECOND, 1_000_000, 1000].iter().take_while(|&unit| nanos % unit != 0).count() * 3
}

/// The length of a unit that always has the same one.
pub fn unit_length(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" | "nanosecond" | "nanoseconds" => 1,
        "us" | "usec" | "usecs" | "microsecond" | "microseconds" => 1000,
        "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_read_as_utc_and_print_as_rfc_3339() {
        for (text, shown) in [
            ("2026-01-26", "2026-01-26T00:00:00Z"),
            ("2026-01-26 15:57:02.25+01", "2026-01-26T14:57:02.250Z"),
            ("1969-12-31T23:59:59.999999999Z", "1969-12-31T23:59:59.999999999Z"),
            ("9999-12-31 23:59:59", "9999-12-31T23:59:59Z"),
            ("0000-01-01", "0000-01-01T00:00:00Z"),
        ] {
            assert_eq!(Timestamp::parse(text).unwrap().to_string(), shown);
        }
        for text in ["2026-02-30", "2026-01-01T00:00[Asia/Tokyo]", "9999-12-31T23:00-05", "noon"] {
            assert_eq!(Timestamp::parse(text), None, "{text}");
        }
    }
}
