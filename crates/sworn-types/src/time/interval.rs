//! Lengths of time, and how they are written.

use std::fmt;

use super::{DAY, HOUR, MINUTE, SECOND, Timestamp, fraction_digits, unit_length};
use crate::codec::{Malformed, Reader, Writer};
use crate::decimal::{Decimal, Rounding};

/// A number of months, whose lengths vary, and a fixed length in nanoseconds.
///
/// Intervals are ordered as if months had 30 days, and then by their months.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    /// The length with such months, and below that the months in 32 bits, with their sign.
    packed: i128,
}

impl Interval {
    /// No time at all.
    pub const ZERO: Self = Self { packed: 0 };
    /// What a month counts as, where it has no place in the calendar.
    pub const MONTH: i128 = 30 * DAY;

    /// The interval of both parts, if neither is longer than the range of timestamps.
    pub fn new(months: i32, nanos: i128) -> Option<Self> {
        (months.unsigned_abs() <= 120_000
            && nanos.unsigned_abs() <= Timestamp::MAX.abs_diff(Timestamp::MIN))
        .then(|| Self {
            packed: ((nanos + i128::from(months) * Self::MONTH) << 32) + i128::from(months),
        })
    }

    /// The interval of a fixed length.
    pub fn from_nanos(nanos: i128) -> Option<Self> {
        Self::new(0, nanos)
    }

    /// The fixed part, in nanoseconds.
    pub fn nanos(self) -> i128 {
        let months = i128::from(self.months());
        ((self.packed - months) >> 32) - months * Self::MONTH
    }

    /// The part whose length varies.
    pub fn months(self) -> i32 {
        self.packed as i32
    }

    /// Writes the length of a setting, which has no months.
    pub fn encode(self, w: &mut Writer) {
        w.int(self.nanos());
    }

    /// Reads an encoded length.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Self::from_nanos(r.int()?).ok_or(Malformed::Invalid("interval"))
    }

    /// Reads a fixed length such as `90s`, `1.5 hours` or `1 day 02:30:00`.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_with_months(text).filter(|length| length.months() == 0)
    }

    /// Reads PostgreSQL's forms, such as `1 year 2 mons`, `3 days ago` and `P1Y2MT3H`.
    pub fn parse_with_months(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (text, sign) = text.strip_suffix(" ago").map_or((&*text, 1), |rest| (rest, -1));
        let mut rest = text.strip_prefix(['@', 'p']).unwrap_or(text).trim();
        let (mut months, mut nanos, mut in_iso_date) = (0i128, 0i128, text.starts_with('p'));
        loop {
            if let Some(time) = rest.strip_prefix('t').filter(|_| in_iso_date) {
                (rest, in_iso_date) = (time, false);
            }
            let number = take_while(&mut rest, |c| c.is_ascii_digit() || "+-.:".contains(c));
            let unit = take_while(&mut rest, |c| c.is_alphabetic() && !(in_iso_date && c == 't'));
            let times = |length: i128| Some(&Decimal::parse(number)? * &Decimal::new(length, 0));
            let (more_months, more_nanos) = match (unit, unit_months(unit)) {
                ("", _) if number.contains(':') => (0, clock_length(number)?),
                ("", _) if signed(number).1.contains('-') => (years_and_months(number)?, 0),
                ("", _) if rest.contains(':') && !rest.contains(char::is_alphabetic) => {
                    (0, times(DAY)?.to_units(0)?)
                }
                ("m", _) if in_iso_date => (times(1)?.to_units(0)?, 0),
                (_, Some(1)) => {
                    let nominal = times(Self::MONTH)?.to_units(0)?;
                    (nominal / Self::MONTH, nominal % Self::MONTH)
                }
                (_, Some(each)) => {
                    (times(each.into())?.round(0, Rounding::Nearest).to_units(0)?, 0)
                }
                _ => (0, times(unit_length(unit)?)?.to_units(0)?),
            };
            (months, nanos) = (months.checked_add(more_months)?, nanos.checked_add(more_nanos)?);
            if rest.is_empty() {
                let months = months.checked_mul(sign)?.try_into().ok()?;
                return Self::new(months, nanos.checked_mul(sign)?);
            }
        }
    }
}

/// The months in a unit whose length varies.
pub fn unit_months(unit: &str) -> Option<i32> {
    Some(match unit {
        "mon" | "mons" | "month" | "months" => 1,
        "quarter" | "quarters" => 3,
        "y" | "yr" | "yrs" | "year" | "years" => 12,
        "decade" | "decades" => 120,
        "century" | "centuries" => 1200,
        "millennium" | "millennia" => 12_000,
        _ => return None,
    })
}

fn take_while<'a>(text: &mut &'a str, keep: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    *text = rest.trim_start();
    taken
}

fn signed(text: &str) -> (i128, &str) {
    text.strip_prefix('-').map_or((1, text), |rest| (-1, rest))
}

/// The months of `Y-M`, with an optional sign.
fn years_and_months(text: &str) -> Option<i128> {
    let (sign, text) = signed(text);
    let (years, months) = text.split_once('-')?;
    let months = months.parse::<u8>().ok().filter(|months| *months < 12)?;
    Some(sign * (i128::from(years.parse::<u32>().ok()?) * 12 + i128::from(months)))
}

/// The length of `H:MM` or `H:MM:SS`, with an optional sign.
fn clock_length(text: &str) -> Option<i128> {
    let (sign, text) = signed(text);
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let seconds = Decimal::parse(seconds)?.to_units(9).filter(|s| (0..MINUTE).contains(s))?;
    let minutes = minutes.parse::<i128>().ok().filter(|m| (0..60).contains(m))?;
    Some(sign * (i128::from(hours.parse::<u32>().ok()?) * HOUR + minutes * MINUTE + seconds))
}

impl fmt::Display for Interval {
    /// As PostgreSQL writes it: `1 year 2 mons 3 days 04:05:06.250`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (months, rest) = (i128::from(self.months()), self.nanos() % DAY);
        let (mut gap, mut plus) = ("", "");
        for (count, unit) in
            [(months / 12, "year"), (months % 12, "mon"), (self.nanos() / DAY, "day")]
        {
            if count != 0 {
                let sign = if count < 0 { "" } else { plus };
                write!(f, "{gap}{sign}{count} {unit}{}", if count == 1 { "" } else { "s" })?;
                (gap, plus) = (" ", if count < 0 { "+" } else { "" });
            }
        }
        if rest == 0 && !gap.is_empty() {
            return Ok(());
        }
        let (sign, clock) = (if rest < 0 { "-" } else { plus }, Timestamp::clamped(rest.abs()));
        write!(f, "{gap}{sign}{:.*}", fraction_digits(rest % SECOND), clock.civil().time())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_read_back_as_they_print() {
        for (text, shown) in [
            ("90s", "00:01:30"),
            ("1.5 days", "1 day 12:00:00"),
            ("-49h -250ms", "-2 days -01:00:00.250"),
            ("0 years 0 mons 1 days 0 hours 0 mins 0.0 secs", "1 day"),
            ("@ 14 months -1 hour ago", "-1 years -2 mons +01:00:00"),
            ("P1Y2M3DT4H5M", "1 year 2 mons 3 days 04:05:00"),
            ("PT5M", "00:05:00"),
            ("1-2 3 04:05", "1 year 2 mons 3 days 04:05:00"),
            ("1.5 months", "1 mon 15 days"),
        ] {
            let interval = Interval::parse_with_months(text).unwrap();
            assert_eq!(interval.to_string(), shown);
            assert_eq!(Interval::parse_with_months(shown), Some(interval));
        }
        for text in ["", "5", "P", "1 month", "0.5 ns", "1 fortnight", "1h!", "99999999 days"] {
            assert_eq!(Interval::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_month_sorts_just_after_30_days() {
        let lengths = ["30 days", "1 month", "30 days 1 ns"].map(Interval::parse_with_months);
        assert!(lengths.is_sorted_by(|a, b| a < b));
    }
}
