//! The spellings of null, booleans, times, bytes and doubles that are not numbers.

use sworn_types::{TimeUnit, Timestamp};

/// Whether `text` means null in a column that is not text. In one of doubles, `NaN` is a value.
pub(crate) fn is_null(text: &str) -> bool {
    const WORDS: [&str; 19] = [
        "", "null", "(null)", "<null>", "none", "nil", "na", "n/a", "n.a.", "#n/a", "<na>", "nan",
        "nat", r"\N", "-", "--", "—", "?", ".",
    ];
    // Most values are told apart by their first byte.
    matches!(
        text.as_bytes(),
        [] | [b'n' | b'N' | b'(' | b'<' | b'#' | b'\\' | b'-' | b'?' | b'.' | 0xe2, ..]
    ) && WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case("true");
    (is_true || text.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// Whether `text` is an infinity, in a spelling that `f64` can parse.
pub(crate) fn is_infinite(text: &str) -> bool {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    ["inf", "infinity"].iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// Decodes `\x` and pairs of hex digits into `buffer`.
pub(crate) fn bytes<'a>(text: &str, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let digits = text.strip_prefix(r"\x")?;
    buffer.resize(digits.len() / 2, 0);
    hex::decode_to_slice(digits, buffer).ok()?;
    Some(buffer)
}

/// An instant, split so that neither unit of a column needs 128-bit division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Time {
    micros: i64,
    /// From 0 to 999.
    nanos: i64,
}

impl Time {
    /// The instant `count` units after the epoch, if it is in range. A unit is `unit` nanoseconds:
    /// one, or some whole microseconds.
    #[inline]
    pub(crate) fn from_count(count: i64, unit: i64) -> Option<Self> {
        Timestamp::from_nanos(i128::from(count) * i128::from(unit))?;
        Some(match unit {
            1 => Self { micros: count.div_euclid(1000), nanos: count.rem_euclid(1000) },
            _ => Self { micros: count * (unit / 1000), nanos: 0 },
        })
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::clamped(i128::from(self.micros) * 1000 + i128::from(self.nanos))
    }

    /// How many of `unit` it is after the epoch, if a word holds that exactly.
    #[inline]
    pub(crate) fn count(self, unit: TimeUnit) -> Option<i64> {
        match unit {
            TimeUnit::Micros => self.micros(),
            TimeUnit::Nanos => self.nanos(),
        }
    }

    /// Microseconds since the epoch, if that is exact.
    pub(crate) fn micros(self) -> Option<i64> {
        (self.nanos == 0).then_some(self.micros)
    }

    /// Nanoseconds since the epoch, if they fit.
    pub(crate) fn nanos(self) -> Option<i64> {
        (i128::from(self.micros) * 1000 + i128::from(self.nanos)).try_into().ok()
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        let nanos = time.nanos();
        Self { micros: nanos.div_euclid(1000) as i64, nanos: nanos.rem_euclid(1000) as i64 }
    }
}

/// Reads what [`Timestamp::parse`] reads.
#[inline]
pub(crate) fn time(text: &str) -> Option<Time> {
    rfc_3339(text.as_bytes()).or_else(|| Timestamp::parse(text).map(Time::from))
}

/// Reads the usual shapes of time. `None` leaves the verdict to the full parser.
#[inline]
pub(crate) fn rfc_3339(bytes: &[u8]) -> Option<Time> {
    let &[c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = bytes else { return None };
    let days = days_since_epoch(pair(c0, c1)? * 100 + pair(y0, y1)?, pair(m0, m1)?, pair(d0, d1)?)?;
    let (clock, rest) = match *rest {
        [] => (0, rest),
        [b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] => {
            let second = pair(s0, s1).filter(|&second| second < 60)?;
            (seconds(pair(h0, h1)?, pair(m0, m1)?)? + second, rest)
        }
        _ => return None,
    };
    let (nanos, rest) = match rest {
        [b'.', rest @ ..] => split_fraction(rest)?,
        _ => (0, rest),
    };
    let offset = match *rest {
        [] | [b'Z'] => 0,
        [b'+', h0, h1, b':', m0, m1] => seconds(pair(h0, h1)?, pair(m0, m1)?)?,
        [b'-', h0, h1, b':', m0, m1] => -seconds(pair(h0, h1)?, pair(m0, m1)?)?,
        _ => return None,
    };
    let micros = (days * 86_400 + clock - offset) * 1_000_000 + nanos / 1000;
    Some(Time { micros, nanos: nanos % 1000 })
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

#[inline]
fn seconds(hour: i64, minute: i64) -> Option<i64> {
    (hour < 24 && minute < 60).then_some(hour * 3600 + minute * 60)
}

/// The nanoseconds that the leading digits stand for, and what follows them.
#[inline]
fn split_fraction(bytes: &[u8]) -> Option<(i64, &[u8])> {
    const UNITS: [i64; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).zip(UNITS);
    let (nanos, length) = digits.fold((0, 0), |(nanos, length), (digit, unit)| {
        (nanos + i64::from(digit - b'0') * unit, length + 1)
    });
    (length > 0).then(|| (nanos, &bytes[length..]))
}

/// Leaves out the first and last years, where an offset can take a time out of range.
#[inline]
fn days_since_epoch(year: i64, month: i64, day: i64) -> Option<i64> {
    const MONTH_STARTS: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const DAYS_BEFORE_EPOCH: i64 = 719_162;
    if !(1..9999).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let start = |month: i64| MONTH_STARTS[month as usize - 1] + i64::from(is_leap && month > 2);
    let past = year - 1;
    let year_start = past * 365 + past / 4 - past / 100 + past / 400 - DAYS_BEFORE_EPOCH;
    (1..=start(month + 1) - start(month))
        .contains(&day)
        .then(|| year_start + start(month) + day - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_for_times_agrees_with_the_full_parser() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut fast = 0;
        for _ in 0..50_000 {
            let any = rng.u32(..10_000);
            let year = rng.choice([0, 1, 1900, 1969, 2000, 2024, 9998, 9999, any, any]).unwrap();
            let mut text = format!("{year:04}-{:02}-{:02}", rng.u8(..14), rng.u8(..33));
            if rng.u8(..8) > 0 {
                text.push(rng.choice(['T', ' ']).unwrap());
                text += &format!("{:02}:{:02}:{:02}", rng.u8(..25), rng.u8(..61), rng.u8(..61));
                text += &".9081726354"[..rng.usize(..12)];
            }
            text += rng.choice(["", "", "Z", "+05:30", "-23:59", "+01:60", "-08", "x"]).unwrap();
            fast += usize::from(rfc_3339(text.as_bytes()).is_some());
            assert_eq!(time(&text), Timestamp::parse(&text).map(Time::from), "{text}");
        }
        assert!(fast > 10_000);
    }
}
