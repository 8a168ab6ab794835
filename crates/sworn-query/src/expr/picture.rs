//! Times written and read by a format such as `YYYY-MM-DD`: `to_char`, `to_timestamp` and `to_date`.

use jiff::civil::{Date, DateTime};
use sworn_types::Timestamp;
use sworn_types::time::{DAY, HOUR, MINUTE, SECOND};

use super::EvalError;
use super::builtin::{Outcome, append};
use super::calendar::JULIAN_EPOCH;
use crate::zone::Zone;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

type Figure = fn(DateTime) -> i32;

/// The patterns that are numbers, with their widths.
const NUMBERS: [(&str, usize, Figure); 34] = [
    ("YYYY", 4, |t| t.year().into()),
    ("YYY", 3, |t| i32::from(t.year()) % 1000),
    ("YY", 2, |t| i32::from(t.year()) % 100),
    ("Y", 1, |t| i32::from(t.year()) % 10),
    ("IYYY", 4, |t| t.iso_week_date().year().into()),
    ("IYY", 3, |t| i32::from(t.iso_week_date().year()) % 1000),
    ("IY", 2, |t| i32::from(t.iso_week_date().year()) % 100),
    ("I", 1, |t| i32::from(t.iso_week_date().year()) % 10),
    ("CC", 2, |t| (i32::from(t.year()) + 99) / 100),
    ("Q", 1, |t| (i32::from(t.month()) + 2) / 3),
    ("MM", 2, |t| t.month().into()),
    ("WW", 2, |t| (i32::from(t.day_of_year()) + 6) / 7),
    ("W", 1, |t| (i32::from(t.day()) + 6) / 7),
    ("IW", 2, |t| t.iso_week_date().week().into()),
    ("DDD", 3, |t| t.day_of_year().into()),
    ("DD", 2, |t| t.day().into()),
    ("D", 1, |t| t.weekday().to_sunday_one_offset().into()),
    ("ID", 1, |t| t.weekday().to_monday_one_offset().into()),
    ("J", 1, |t| Timestamp::from_civil(t).map_or(0, |t| (t.nanos() - JULIAN_EPOCH) / DAY) as i32),
    ("HH24", 2, |t| t.hour().into()),
    ("HH12", 2, |t| (i32::from(t.hour()) + 11) % 12 + 1),
    ("HH", 2, |t| (i32::from(t.hour()) + 11) % 12 + 1),
    ("MI", 2, |t| t.minute().into()),
    ("SS", 2, |t| t.second().into()),
    ("SSSS", 1, second_of_day),
    ("SSSSS", 1, second_of_day),
    ("MS", 3, |t| t.millisecond().into()),
    ("US", 6, |t| t.subsec_nanosecond() / 1000),
    ("FF1", 1, |t| t.subsec_nanosecond() / 100_000_000),
    ("FF2", 2, |t| t.subsec_nanosecond() / 10_000_000),
    ("FF3", 3, |t| t.millisecond().into()),
    ("FF4", 4, |t| t.subsec_nanosecond() / 100_000),
    ("FF5", 5, |t| t.subsec_nanosecond() / 10_000),
    ("FF6", 6, |t| t.subsec_nanosecond() / 1000),
];

/// The other patterns. The first four can also be written as `Month` is.
const WORDS: [&str; 12] =
    ["MONTH", "MON", "DAY", "DY", "AM", "PM", "A.M.", "P.M.", "TZ", "TZH", "TZM", "OF"];

/// What has a meaning in PostgreSQL, and none here.
const REFUSED: [&str; 9] = ["Y,YYY", "IDDD", "AD", "BC", "A.D.", "B.C.", "RM", "FX", "TM"];

fn second_of_day(time: DateTime) -> i32 {
    (i32::from(time.hour()) * 60 + i32::from(time.minute())) * 60 + i32::from(time.second())
}

enum Token<'a> {
    Literal(char),
    Field { name: &'static str, written: &'a str, is_bare: bool, ordinal: &'a str },
}

fn tokens(mut picture: &str) -> Outcome<Vec<Token<'_>>> {
    (picture.len() <= 1 << 16).then_some(()).ok_or(EvalError::OutOfRange("a format"))?;
    let (mut tokens, mut in_quotes) = (Vec::new(), false);
    while let Some(next) = picture.chars().next() {
        let bare = picture.strip_prefix("FM").or(picture.strip_prefix("fm"));
        let rest = bare.unwrap_or(picture);
        let is_next = |name: &&str| {
            rest.get(..name.len()).filter(|it| it.eq_ignore_ascii_case(name)).is_some_and(|it| {
                let tail = if WORDS[..4].contains(name) { &it[1..] } else { it };
                it == *name || !tail.contains(char::is_uppercase)
            })
        };
        let names = NUMBERS.iter().map(|number| number.0).chain(WORDS).chain(REFUSED);
        let name = names.filter(is_next).max_by_key(|name| name.len()).filter(|_| !in_quotes);
        if name.map_or(bare.is_some() && !in_quotes, |name| REFUSED.contains(&name)) {
            return Err(EvalError::Picture(picture.chars().take(12).collect()));
        } else if let Some(name) = name {
            let (written, rest) = rest.split_at(name.len());
            let ordinal = rest.get(..2).filter(|it| ["TH", "th"].contains(it)).unwrap_or_default();
            tokens.push(Token::Field { name, written, is_bare: bare.is_some(), ordinal });
            picture = &rest[ordinal.len()..];
            continue;
        }
        let mut chars = picture[next.len_utf8()..].chars();
        match next {
            '"' => in_quotes = !in_quotes,
            '\\' if in_quotes || chars.as_str().starts_with('"') => {
                tokens.push(Token::Literal(chars.next().unwrap_or(next)))
            }
            _ => tokens.push(Token::Literal(next)),
        }
        picture = chars.as_str();
    }
    Ok(tokens)
}

/// An offset as `+05`, or as `+05:30` if it has minutes or `is_full`.
pub(super) fn offset_text(offset: i128, is_full: bool) -> String {
    let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs() / SECOND);
    let text = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    text[..if seconds % 60 != 0 {
        9
    } else if is_full || seconds % 3600 != 0 {
        6
    } else {
        3
    }]
        .into()
}

pub(super) fn write(time: Timestamp, zone: Zone, picture: &str) -> Outcome<String> {
    let (civil, offset) = (super::clock::local(time, zone)?.civil(), zone.offset(time.nanos()));
    let month = MONTHS[civil.month() as usize - 1];
    let day = DAYS[civil.weekday().to_monday_zero_offset() as usize];
    let mut text = String::new();
    for token in tokens(picture)? {
        let (name, written, is_bare, ordinal) = match token {
            Token::Field { name, written, is_bare, ordinal } => (name, written, is_bare, ordinal),
            Token::Literal(c) => {
                text.push(c);
                continue;
            }
        };
        if let Some((_, width, figure)) = NUMBERS.iter().find(|number| number.0 == name) {
            let (figure, width) =
                (figure(civil), if is_bare && !is_fraction(name) { 0 } else { *width });
            let suffix = match (figure / 10 % 10, figure % 10) {
                _ if ordinal.is_empty() => "",
                (1, _) | (_, 0 | 4..) => "th",
                (_, 1) => "st",
                (_, 2) => "nd",
                _ => "rd",
            };
            text += &format!("{figure:0width$}{}", in_case_of(ordinal, suffix));
            continue;
        }
        let width = if is_bare { 0 } else { 9 };
        let word = match name {
            "MONTH" => format!("{month:width$}"),
            "DAY" => format!("{day:width$}"),
            "MON" => month[..3].into(),
            "DY" => day[..3].into(),
            "TZ" => zone.abbreviation(time.nanos()),
            "TZH" => offset_text(offset, true)[..3].into(),
            "TZM" => offset_text(offset, true)[4..6].into(),
            "OF" => offset_text(offset / MINUTE * MINUTE, false),
            _ => format!("{}{}", if civil.hour() < 12 { 'A' } else { 'P' }, &name[1..]),
        };
        append(&mut text, &in_case_of(written, &word))?;
    }
    Ok(text)
}

fn is_fraction(name: &str) -> bool {
    matches!(name, "MS" | "US") || name.starts_with("FF")
}

fn in_case_of(model: &str, word: &str) -> String {
    match (model.contains(char::is_uppercase), model.contains(char::is_lowercase)) {
        (true, true) => word.into(),
        (true, false) => word.to_ascii_uppercase(),
        (false, _) => word.to_ascii_lowercase(),
    }
}

/// What a clock shows, and its zone if the text gives that.
pub(super) fn read(text: &str, picture: &str) -> Outcome<(i128, Option<Zone>)> {
    let tokens = tokens(picture)?;
    let mut fields = Fields::default();
    let unfit = || EvalError::Unfit {
        text: text.chars().take(60).collect(),
        picture: picture.chars().take(60).collect(),
    };
    let (mut rest, mut spaces) = (text, 0);
    for (index, token) in tokens.iter().enumerate() {
        let is_separator = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
        match *token {
            Token::Field { name, .. } if !Fields::can_read(name) => {
                return Err(EvalError::Picture(name.into()));
            }
            _ if rest.is_empty() => {}
            Token::Literal(c) if is_separator(c) => {
                let is_sign =
                    matches!(tokens.get(index + 1), Some(Token::Field { name: "TZH", .. }));
                rest = rest
                    .strip_prefix(|c| is_separator(c) && !(is_sign && c == '-'))
                    .unwrap_or(rest);
            }
            Token::Literal(_) if spaces > 0 => spaces -= 1,
            Token::Literal(_) => rest = rest.strip_prefix(|_| true).unwrap_or(rest),
            Token::Field { name, is_bare, ordinal, .. } => {
                let runs_on = !is_bare
                    && ordinal.is_empty()
                    && match tokens.get(index + 1) {
                        Some(Token::Field { name, .. }) => *name == "TZM" || !WORDS.contains(name),
                        Some(Token::Literal(c)) => c.is_ascii_digit(),
                        None => false,
                    };
                let after = fields.read(name, rest.trim_start(), runs_on).ok_or_else(unfit)?;
                let after = after.get(ordinal.len()..).unwrap_or_default();
                rest = after.trim_start();
                spaces = after.len() - rest.len();
            }
        }
    }
    fields.time().ok_or_else(unfit)
}

/// What has been read so far.
#[derive(Default)]
struct Fields {
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    hour: Option<i32>,
    minute: Option<i32>,
    second: Option<i32>,
    nanos: Option<i32>,
    /// On a clock of 12 hours.
    is_afternoon: Option<bool>,
    zone_hours: Option<i32>,
    zone_minutes: Option<i32>,
    is_west: bool,
}

impl Fields {
    fn can_read(name: &str) -> bool {
        let numbers = ["YYYY", "YY", "MM", "DD", "DDD", "HH24", "HH12", "HH", "MI", "SS"];
        numbers.contains(&name)
            || is_fraction(name)
            || WORDS.contains(&name) && !["TZ", "OF"].contains(&name)
    }

    /// Returns the text after the field. One that `runs_on` into another number has its full width.
    fn read<'a>(&mut self, name: &str, mut text: &'a str, runs_on: bool) -> Option<&'a str> {
        let word = |words: &[&str], most: usize| {
            words.iter().zip(1..).find_map(|(word, number)| {
                let (start, rest) = text.split_at_checked(word.len().min(most))?;
                start.eq_ignore_ascii_case(&word[..start.len()]).then_some((number, rest))
            })
        };
        let set =
            |field: &mut Option<i32>, value| (*field.get_or_insert(value) == value).then_some(());
        match name {
            "MONTH" | "MON" => {
                let (month, rest) = word(&MONTHS, if name == "MON" { 3 } else { 9 })?;
                return set(&mut self.month, month).map(|()| rest);
            }
            "DAY" | "DY" => return Some(word(&DAYS, if name == "DY" { 3 } else { 9 })?.1),
            "AM" | "PM" | "A.M." | "P.M." => {
                let (half, rest) = word(&["am", "pm", "a.m.", "p.m."], 4)?;
                self.is_afternoon = Some(half % 2 == 0);
                return Some(rest);
            }
            "TZH" => {
                self.is_west = text.starts_with('-');
                text = text.strip_prefix(['+', '-']).unwrap_or(text);
            }
            _ => {}
        }
        let width = NUMBERS.iter().find(|number| number.0 == name).map_or(2, |number| number.1);
        let run = text.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = text.split_at_checked(if runs_on { width } else { run })?;
        let value: i32 = digits.parse().ok().filter(|_| digits.len() <= run)?;
        match name {
            "YY" if digits.len() < 4 => set(
                &mut self.year,
                value
                    + match value {
                        ..70 => 2000,
                        70..100 => 1900,
                        100..520 => 2000,
                        _ => 1000,
                    },
            ),
            "YYYY" | "YY" => set(&mut self.year, value),
            "MM" => set(&mut self.month, value),
            "DD" => set(&mut self.day, value),
            "DDD" => set(&mut self.day_of_year, value),
            "HH24" => set(&mut self.hour, value),
            "HH12" | "HH" => {
                set(&mut self.hour, value).map(|()| _ = self.is_afternoon.get_or_insert(false))
            }
            "MI" => set(&mut self.minute, value),
            "SS" => set(&mut self.second, value),
            "TZH" => set(&mut self.zone_hours, value),
            "TZM" => set(&mut self.zone_minutes, value),
            _ if digits.len() > if name == "MS" { 3 } else { 6 } => None,
            _ => {
                // A fraction is rounded to the digits that its pattern has.
                let (nanos, unit) =
                    (value * 10i32.pow(9 - digits.len() as u32), 10i32.pow(9 - width as u32));
                set(&mut self.nanos, (nanos + unit / 2) / unit * unit)
            }
        }?;
        Some(rest)
    }

    fn time(&self) -> Option<(i128, Option<Zone>)> {
        let below =
            |field: Option<i32>, end| Some(i128::from(field.unwrap_or(0))).filter(|it| *it < end);
        let part = |field: Option<i32>| i8::try_from(field.unwrap_or(1).max(1)).ok();
        let mut date =
            Date::new(self.year.unwrap_or(0).try_into().ok()?, part(self.month)?, part(self.day)?)
                .ok()?;
        if let Some(day) = self.day_of_year.filter(|_| self.month.or(self.day).is_none()) {
            date = date.with().day_of_year(day.try_into().ok()?).build().ok()?;
        }
        let hour = match self.is_afternoon {
            Some(is_afternoon) => {
                below(self.hour, 13).filter(|hour| *hour > 0)? % 12 + 12 * i128::from(is_afternoon)
            }
            None => below(self.hour, 24)?,
        };
        let clock =
            hour * HOUR + below(self.minute, 60)? * MINUTE + below(self.second, 60)? * SECOND;
        let offset = below(self.zone_hours, 16)? * HOUR + below(self.zone_minutes, 60)? * MINUTE;
        let zone = self.zone_hours.and(Zone::fixed(if self.is_west { -offset } else { offset }));
        Some((
            Timestamp::from_civil(date.into())?.nanos()
                + clock
                + i128::from(self.nanos.unwrap_or(0)),
            zone,
        ))
    }
}
