//! Times that are written as one number.

use std::ops::Range;

use jiff::civil;
use sworn_types::Timestamp;
use sworn_types::time::{DAY, SECOND};

use super::written::Written;
use crate::value::number::Number;

/// The seconds from 1990 to 2100. A column that nobody called a time must stay within them.
const LIKELY: Range<i128> = 631_152_000..4_102_444_800;

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Units since 1970, of which a second has `10^digits`.
    #[expect(missing_docs, reason = "the variant describes its field")]
    Epoch { digits: u8 },
    /// Days since 30 December 1899, as spreadsheets count them.
    Spreadsheet,
    /// Nothing: it is a date without separators, and perhaps a time, as in `19970101`.
    Calendar,
}

impl Count {
    pub(crate) const NAMED: [(&str, Self); 5] = [
        ("epoch-s", Self::Epoch { digits: 0 }),
        ("epoch-ms", Self::Epoch { digits: 3 }),
        ("epoch-us", Self::Epoch { digits: 6 }),
        ("epoch-ns", Self::Epoch { digits: 9 }),
        ("spreadsheet", Self::Spreadsheet),
    ];

    /// What `number`, which was read from `text`, evidently counts. Each unit has the three
    /// lengths that reach from 1973 to the year 5138, and a smaller number could be anything.
    pub(crate) fn of(number: &Number, text: &str) -> Option<Self> {
        match number.whole_digits() {
            _ if calendar(text).is_some() => Some(Self::Calendar),
            length @ 9..=20 => Some(Self::Epoch { digits: (length as u8 - 9) / 3 * 3 }),
            _ => None,
        }
    }

    /// Whether `number` is a time of our own days under this count.
    pub(crate) fn is_likely(self, number: &Number) -> bool {
        let Self::Epoch { digits } = self else { return true };
        number.units(38, 9 - digits).is_some_and(|nanos| LIKELY.contains(&(nanos / SECOND)))
    }

    pub(crate) fn read(self, number: &Number, text: &str) -> Option<Counted> {
        match self {
            Self::Epoch { digits } => {
                Timestamp::from_nanos(number.units(38, 9 - digits)?).map(Counted::Instant)
            }
            Self::Calendar => calendar(text).map(Counted::Local),
            Self::Spreadsheet => {
                // Spreadsheets keep milliseconds, and count a 29 February 1900 that never was.
                let days = text.parse::<f64>().ok().filter(|days| (61.0..3e6).contains(days))?;
                let millis = (days * (DAY / 1_000_000) as f64).round() as i128;
                let zero = Timestamp::from_civil(civil::date(1899, 12, 30).into())?;
                let time = Timestamp::from_nanos(zero.nanos() + millis * 1_000_000)?;
                Some(Counted::Local(Written::local(time.civil())))
            }
        }
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Epoch { digits: 0 } => "seconds since 1970",
            Self::Epoch { digits: 3 } => "milliseconds since 1970",
            Self::Epoch { digits: 6 } => "microseconds since 1970",
            Self::Epoch { .. } => "nanoseconds since 1970",
            Self::Spreadsheet => "a spreadsheet's days",
            Self::Calendar => "dates like 19970131",
        }
    }
}

/// What a number stands for.
pub(crate) enum Counted {
    Instant(Timestamp),
    /// A time in whichever zone the input has.
    Local(Written<'static>),
}

/// Whether `text` is like `2026010510`, which is a count of seconds too.
pub(crate) fn may_be_hourly(text: &str) -> bool {
    text.len() == 10 && calendar(&format!("{text}00")).is_some()
}

/// Reads `19970131`, `199701312359`, `19970131235959`, or that with milliseconds.
fn calendar(text: &str) -> Option<Written<'static>> {
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    let years = match text.len() {
        8 if is_digits => "1".."3",
        12 | 14 | 17 if is_digits => "19".."21",
        _ => return None,
    };
    let part = |range: Range<usize>| text.get(range).map_or(Some(0), |it| it.parse::<i16>().ok());
    let pair = |at: usize| part(at..at + 2).map(|value| value as i8);
    let nanos = i32::from(part(14..17)?) * 1_000_000;
    let time = civil::DateTime::new(
        part(0..4)?,
        pair(4)?,
        pair(6)?,
        pair(8)?,
        pair(10)?,
        pair(12)?,
        nanos,
    );
    time.ok().filter(|_| years.contains(&text)).map(Written::local)
}
