//! A date, a time of day and an offset, as people write them together.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use sworn_types::Timestamp;
use sworn_types::time::{DAY, HOUR, MINUTE, SECOND};

use super::dates::{self, Day, Order, take_while};

/// Abbreviations that mean one thing the world over, with their hours east of Greenwich.
const ABBREVIATIONS: [(&str, i32); 18] = [
    ("Z", 0),
    ("UT", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("EST", -5),
    ("EDT", -4),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

/// A time that has been read as far as it can be without knowing its order or its zone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Written<'a> {
    pub(crate) day: Day,
    /// Nanoseconds since midnight.
    clock: i128,
    offset: Offset<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Offset<'a> {
    Absent,
    Seconds(i32),
    /// Such as `IST`, which only a zone can explain.
    Abbreviated(&'a str),
}

impl<'a> Written<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if !text.bytes().any(|byte| byte.is_ascii_digit()) || text.len() > 96 {
            return None;
        }
        Self::parse_free(text).or_else(|| {
            let pieces = Pieces::parse(text).ok()?;
            let seconds = pieces.offset().map(|offset| offset.to_numeric_offset().seconds());
            let is_whole = seconds.is_some() || pieces.time_zone_annotation().is_none();
            is_whole.then(|| Self::new(pieces.date(), pieces.time().unwrap_or_default(), seconds))
        })
    }

    /// Reads `text` by a `strftime` pattern.
    pub(crate) fn parse_by(pattern: &str, text: &str) -> Option<Self> {
        let mut parts = strtime::parse(pattern, text).ok()?;
        if let Some(instant) = parts.timestamp() {
            let utc = TimeZone::UTC.to_datetime(instant);
            return Some(Self::new(utc.date(), utc.time(), Some(0)));
        } else if parts.month().is_some() && parts.day().is_none() {
            parts.set_day(Some(1)).ok()?;
        }
        let time = parts.hour().map_or(Ok(civil::Time::MIN), |_| parts.to_time()).ok()?;
        Some(Self::new(parts.to_date().ok()?, time, parts.offset().map(|it| it.seconds())))
    }

    pub(crate) fn local(time: DateTime) -> Self {
        Self::new(time.date(), time.time(), None)
    }

    fn new(date: civil::Date, time: civil::Time, offset: Option<i32>) -> Self {
        let clock = time.duration_since(civil::Time::MIN).as_nanos();
        Self {
            day: Day::known(date),
            clock,
            offset: offset.map_or(Offset::Absent, Offset::Seconds),
        }
    }

    /// Takes out the time of day and the offset after it, and reads what is left as the date.
    fn parse_free(text: &'a str) -> Option<Self> {
        // As in `GMT+0100 (Central European Time)`.
        let text = text.split_once(" (").filter(|_| text.ends_with(')')).map_or(text, |it| it.0);
        let Some((before, mut rest)) = split_at_clock(text) else {
            let alone = Day::parse(text).map(|day| Self { day, clock: 0, offset: Offset::Absent });
            return alone.or_else(|| Self::parse_without_colons(text));
        };
        let (clock, offset) = (take_clock(&mut rest)?, take_offset(&mut rest)?);
        let mut day = match rest.is_empty() {
            true => Day::parse(before)?,
            false => Day::parse(&format!("{before} {rest}"))?,
        };
        day.may_be_code = false;
        Some(Self { day, clock, offset })
    }

    /// Reads `2026-01-05 1030` or `5/1/2026 10.30.00`. Either could be a date and something else.
    fn parse_without_colons(text: &str) -> Option<Self> {
        text.match_indices(' ').find_map(|(at, _)| {
            let (mut day, clock) = (Day::parse(&text[..at])?, with_colons(&text[at + 1..]));
            // `10.30` may be half past ten, or 10.3 hours.
            let is_doubtful = clock.find('.').is_some_and(|point| point < 6);
            let mut rest = Some(&*clock).filter(|_| !is_doubtful)?;
            let (clock, offset) = (take_clock(&mut rest)?, take_offset(&mut rest)?);
            let offset = match offset {
                Offset::Absent if rest.is_empty() => Offset::Absent,
                Offset::Seconds(seconds) if rest.is_empty() => Offset::Seconds(seconds),
                _ => return None,
            };
            day.may_be_code = true;
            Some(Self { day, clock, offset })
        })
    }

    /// The instant, and whether a change of the clocks in `zone` skipped or repeated the time.
    /// Such a time is read by the offset from before the change.
    pub(crate) fn instant(
        &self,
        order: Order,
        zone: Option<&TimeZone>,
    ) -> Option<(Timestamp, bool)> {
        let midnight = self.day.under(order)?.to_datetime(civil::Time::MIN);
        let local = midnight.checked_add(SignedDuration::from_nanos(self.clock as i64)).ok()?;
        let offsets = |zone: &TimeZone| match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => [offset; 2],
            AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
                [before, after]
            }
        };
        let (seconds, is_doubtful) = match (self.offset, zone) {
            (Offset::Seconds(seconds), _) => (seconds, false),
            (Offset::Absent, None) => (0, false),
            (Offset::Absent, Some(zone)) => {
                let [before, after] = offsets(zone);
                (before.seconds(), before != after)
            }
            (Offset::Abbreviated(word), zone) => {
                let zone = zone?;
                let is_meant = |offset: &jiff::tz::Offset| {
                    let instant = offset.to_timestamp(local);
                    instant.is_ok_and(|it| zone.to_offset_info(it).abbreviation() == word)
                };
                (offsets(zone).into_iter().find(is_meant)?.seconds(), false)
            }
        };
        let nanos = Timestamp::from_civil(local)?.nanos() - i128::from(seconds) * SECOND;
        Some((Timestamp::from_nanos(nanos)?, is_doubtful))
    }
}

/// Whether `text` is a time of day and no more.
pub(crate) fn is_clock(text: &str) -> bool {
    let mut text = &*with_colons(text);
    text.contains(':') && take_clock(&mut text).is_some() && text.is_empty()
}

/// Rewrites `10.30.00`.
fn with_colons(clock: &str) -> Cow<'_, str> {
    match clock.as_bytes() {
        [_, _, b'.', _, _, b'.', _, _] => clock.replace('.', ":").into(),
        _ => clock.into(),
    }
}

/// What comes before the time of day, and the rest from there on.
fn split_at_clock(text: &str) -> Option<(&str, &str)> {
    let is_iso = |three: &[u8]| matches!(three, [b'0'..=b'9', b'T', b'0'..=b'9']);
    if let Some(at) = text.as_bytes().windows(3).position(is_iso) {
        return Some((&text[..=at], &text[at + 2..]));
    }
    let colon = text.find(':')?;
    let before = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    Some(match colon - before.len() {
        // As in `17/May/2015:10:05:03`.
        4 => (&text[..colon], &text[colon + 1..]),
        _ => text.split_at(before.len()),
    })
}

/// Takes a time of day in either ISO 8601 form, or with AM or PM. Its last part may have a fraction.
fn take_clock(text: &mut &str) -> Option<i128> {
    let digits = take_while(text, |c| c.is_ascii_digit() || c == ':');
    let mut parts = Vec::from_iter(digits.split(':'));
    if parts.len() == 1 && digits.len() > 2 {
        parts =
            (0..digits.len()).step_by(2).map(|at| digits.get(at..at + 2)).collect::<Option<_>>()?;
    }
    let (mut clock, mut unit) = (0, DAY);
    for (place, part) in parts.iter().enumerate() {
        let value = part.parse::<u8>().ok().filter(|_| part.len() == 2 || place == 0)?;
        let value = match (place, value) {
            (0, 0..=24) | (1 | 2, 0..60) => value,
            (2, 60) => 59,
            _ => return None,
        };
        unit = [HOUR, MINUTE, SECOND][place];
        clock += i128::from(value) * unit;
    }
    if let [b'.' | b',', b'0'..=b'9', ..] = text.as_bytes() {
        *text = &text[1..];
        let digits = take_while(text, |c| c.is_ascii_digit()).trim_end_matches('0');
        if digits.len() > 9 {
            return None;
        }
        clock += digits.parse::<i128>().unwrap_or(0) * unit / 10i128.pow(digits.len() as u32);
    }
    let mut rest = text.trim_start();
    let half = take_while(&mut rest, |c| c.is_ascii_alphabetic() || c == '.');
    let start = match half.replace('.', "").to_ascii_lowercase().as_str() {
        "am" => 0,
        "pm" => 12 * HOUR,
        _ => return (clock <= DAY).then_some(clock),
    };
    *text = rest;
    (clock < 13 * HOUR).then_some(start + clock % (12 * HOUR))
}

/// Takes an offset, an abbreviation, or both as in `GMT+0100` and `+0100 CET`.
fn take_offset<'a>(text: &mut &'a str) -> Option<Offset<'a>> {
    let take_word = |text: &mut &'a str| {
        let mut rest = text.trim_start();
        let word = take_while(&mut rest, |c| c.is_ascii_alphabetic());
        let is_zone =
            !word.contains(|c: char| c.is_ascii_lowercase()) && dates::month(word).is_none();
        *text = if is_zone { rest } else { text.trim_start() };
        Some(word).filter(|word| is_zone && !word.is_empty())
    };
    let word = take_word(text);
    let known = ABBREVIATIONS.iter().find(|(known, _)| word == Some(known)).map(|it| it.1 * 3600);
    if text.starts_with(['+', '-', '−']) && word.is_none_or(|_| known == Some(0)) {
        let seconds = offset_seconds(take_while(text, |c| c != ' '))?;
        take_word(text);
        return Some(Offset::Seconds(seconds));
    }
    Some(known.map(Offset::Seconds).or(word.map(Offset::Abbreviated)).unwrap_or(Offset::Absent))
}

/// Reads `+5`, `+05`, `+0530`, `+5:30` or `+05:30`.
pub(super) fn offset_seconds(text: &str) -> Option<i32> {
    let east = text.strip_prefix('+').map(|rest| (1, rest));
    let (sign, digits) = east.or(text.strip_prefix(['-', '−']).map(|rest| (-1, rest)))?;
    let (hours, minutes) = match digits.len() {
        1 | 2 => (digits, "00"),
        _ => digits.split_once(':').or(digits.split_at_checked(2))?,
    };
    let below = |text: &str, bound: u8| {
        let is_digits = text.len() <= 2 && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse::<u8>().ok().filter(|&value| is_digits && value < bound).map(i32::from)
    };
    (minutes.len() == 2).then_some(sign * (below(hours, 24)? * 3600 + below(minutes, 60)? * 60))
}
