//! The spellings of null, booleans, times, bytes and doubles that are not numbers.

use sworn_types::{TimeUnit, Timestamp};

use super::digits;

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

#[inline]
pub(crate) fn boolean(text: &(impl AsRef<[u8]> + ?Sized)) -> Option<bool> {
    let is_true = text.as_ref().eq_ignore_ascii_case(b"true");
    (is_true || text.as_ref().eq_ignore_ascii_case(b"false")).then_some(is_true)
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

/// Reads times as [`rfc_3339`] does, and sooner if most have the date of the one before.
#[derive(Default)]
pub(crate) struct Times {
    /// The last date with the byte after it, and the second at which that day starts.
    last: Option<([u8; 11], i64)>,
}

impl Times {
    /// The time in the first `length` of `bytes`.
    #[inline(always)]
    pub(crate) fn read(&mut self, bytes: &[u8], length: usize) -> Option<Time> {
        self.read_in_utc(bytes, length).or_else(|| rfc_3339(&bytes[..length]))
    }

    #[inline(always)]
    fn read_in_utc(&mut self, bytes: &[u8], length: usize) -> Option<Time> {
        const COLONS: u64 = u64::from_le_bytes([0, 0, 10, 0, 0, 10, 0, 0]);
        // With these added, a pair that is too large for its place has its top bit set.
        const HEADROOM: u64 = u64::from_le_bytes([104, 0, 0, 68, 0, 0, 68, 0]);
        const PAIRS: u64 = u64::from_le_bytes([255, 0, 0, 255, 0, 0, 255, 0]);
        let bytes: &[u8; 30] = bytes.first_chunk().filter(|_| (19..=29).contains(&length))?;
        let (date, end) = (*bytes.first_chunk()?, length - usize::from(bytes[length - 1] == b'Z'));
        let midnight = match self.last {
            Some((last, midnight)) if last == date => midnight,
            _ => self.last.insert((date, Self::midnight(date)?)).1,
        };

        let (clock, places) = (digits::load(bytes, 11)? ^ COLONS, end.saturating_sub(20) as u32);
        let fraction = digits::load(bytes, 20)? & !u64::MAX.unbounded_shl(8 * places);
        let pairs = clock.wrapping_mul(10).wrapping_add(clock >> 8) & PAIRS;
        let faults = digits::others(clock)
            | digits::others(fraction)
            | clock & (COLONS / 10 * 255)
            | (pairs + HEADROOM) & (PAIRS / 255 * 128);
        let is_ended = (end == 19) | (bytes[19] == b'.') & (1..=8).contains(&places);
        (faults == 0 && is_ended).then_some(())?;

        let second = (pairs & 255) * 3600 + (pairs >> 24 & 255) * 60 + (pairs >> 48);
        let hundredths = digits::value(fraction);
        let micros = (midnight + second as i64) * 1_000_000 + (hundredths / 100) as i64;
        Some(Time { micros, nanos: (hundredths % 100 * 10) as i64 })
    }

    fn midnight(date: [u8; 11]) -> Option<i64> {
        let [date @ .., b'T' | b' '] = date else { return None };
        Some(rfc_3339(&date)?.micros / 1_000_000)
    }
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
    fn a_time_is_read_alike_whatever_came_before_it_and_follows_it() {
        let (mut rng, mut times, mut quick) = (fastrand::Rng::with_seed(3), Times::default(), 0);
        for _ in 0..200_000 {
            let date = ["2024-02-29T", "2024-02-29 ", "1969-12-31 "][rng.usize(..9) / 4];
            let clock = format!("{:02}:{:02}:{:02}", rng.u8(..25), rng.u8(..61), rng.u8(..61));
            let end = rng.choice(["", "", "Z", "+01:00"]).unwrap();
            let mut bytes =
                [date, &clock, &".9081726354"[..rng.usize(..12)], end].concat().into_bytes();
            let (length, place) = (bytes.len() - rng.usize(..9) / 8, rng.usize(..60));
            bytes.extend(&b"123Z.5678901"[rng.usize(..4)..]);
            if let Some(byte) = bytes.get_mut(place) {
                *byte = rng.choice([b'Z', b'.', b':', b'9', b'3', b'/', b';', 0xff]).unwrap();
            }
            assert_eq!(times.read(&bytes, length), rfc_3339(&bytes[..length]), "{bytes:?}");
            quick += usize::from(times.read_in_utc(&bytes, length).is_some());
        }
        assert!(quick > 30_000, "{quick}");
    }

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
