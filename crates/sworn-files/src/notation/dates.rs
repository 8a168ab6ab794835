//! Dates as people write them, in digits or with the month's name.

use jiff::civil::{Date, ISOWeekDate, Weekday};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Words that say nothing of the date, as in `the 1st of May at`.
const FILLERS: [&str; 7] = ["st", "nd", "rd", "th", "the", "of", "at"];

/// Which part comes first in a date that is all digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Order {
    DayFirst,
    MonthFirst,
    YearFirst,
}

impl Order {
    pub(crate) const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::DayFirst => "day-first",
            Self::MonthFirst => "month-first",
            Self::YearFirst => "year-first",
        }
    }
}

/// What a written date can mean.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Day {
    /// By [`Order`]. At least one is a date.
    readings: [Option<Date>; 3],
    /// As in `01.02.2026`, which is day-first wherever it is the custom.
    pub(crate) is_dotted: bool,
    /// Whether it is as likely a code, as `2026-001` is.
    pub(crate) may_be_code: bool,
    /// The first and last numbers of a date such as `26/01/05`, which seldom starts with its year.
    pub(crate) ends: Option<[i32; 2]>,
}

#[derive(Clone, Copy)]
enum Part {
    /// A value and the number of its digits.
    Digits(i32, usize),
    Month(i32),
}

impl Day {
    pub(crate) fn known(date: Date) -> Self {
        Self { readings: [Some(date); 3], is_dotted: false, may_be_code: false, ends: None }
    }

    pub(crate) fn under(&self, order: Order) -> Option<Date> {
        self.readings[order as usize]
    }

    /// Whether it is a date either day-first or month-first, and not both.
    pub(crate) fn is_telling(&self) -> bool {
        self.under(Order::DayFirst).is_some() != self.under(Order::MonthFirst).is_some()
    }

    /// Whether two usual orders make different dates of it.
    pub(crate) fn is_ambiguous(&self) -> bool {
        let usual = self.readings.iter().take(if self.ends.is_some() { 2 } else { 3 }).flatten();
        usual.clone().min() != usual.max()
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        use Part::{Digits, Month};
        if let Some(day) = Self::of_week(text) {
            return Some(day);
        }
        let (parts, marks) = split(text)?;
        let is_numeric = parts.iter().all(|part| matches!(part, Digits(..)));
        let code = |date| Self { may_be_code: true, ..Self::known(date) };
        match (&parts[..], marks.as_str()) {
            (&[Digits(all, 8)], "") => date(all / 10_000, all / 100 % 100, all % 100).map(code),
            (&[Digits(all, 7)], "") => ordinal(all / 1000, all % 1000).map(code),
            (&[Digits(year, 4), Digits(day, 3)], "-") => ordinal(year, day).map(code),
            (&[Digits(year, 4), Digits(month, 2)], "-" | "/")
            | (&[Month(month), Digits(year, 4)], _) => date(year, month, 1).map(code),
            (_, marks) if is_numeric && !["--", "//", "..", "..."].contains(&marks) => None,
            // A version can be `2026.1.5`.
            (&[Digits(year, 4), Digits(month, a @ 1..=2), Digits(day, b @ 1..=2)], _) => {
                let may_be_code = marks.starts_with('.') && a + b < 4;
                date(year, month, day).map(|date| Self { may_be_code, ..Self::known(date) })
            }
            (&[Digits(year, 4), Month(month), Digits(day, 1..=2)], _) => {
                date(year, month, day).map(Self::known)
            }
            (&[Digits(day, 1..=2), Month(month), year], _)
            | (&[Month(month), Digits(day, 1..=2), year], _) => {
                date(full_year(year)?, month, day).map(Self::known)
            }
            (
                &[a @ Digits(first, 1..=2), Digits(second, b @ 1..=2), c @ Digits(third, width)],
                _,
            ) => {
                let (year, is_dotted) = (full_year(c)?, marks.starts_with('.'));
                let is_short = width == 2;
                let readings = [
                    date(year, second, first),
                    // `10.30.15` is a time of day, if anything.
                    date(year, first, second).filter(|_| !(is_dotted && is_short)),
                    full_year(a)
                        .and_then(|year| date(year, second, third))
                        .filter(|_| is_short && b == 2),
                ];
                let ends = (is_short && marks != "--").then_some([first, third]);
                let may_be_code = is_short && is_dotted && text.len() < 8
                    || ends.is_some() && readings[..2] == [None; 2];
                let day = Self { readings, is_dotted, may_be_code, ends };
                readings.iter().any(Option::is_some).then_some(day)
            }
            _ => None,
        }
    }

    /// Reads `2026-W02-1`, `2026W021` or `2026-W02`.
    fn of_week(text: &str) -> Option<Self> {
        let (year, rest) = text.trim_end().split_once('W')?;
        let (week, day) = rest.split_at_checked(2)?;
        let (year, day) = (year.strip_suffix('-').unwrap_or(year), day.trim_start_matches('-'));
        let weekday = if day.is_empty() { 1 } else { day.parse().ok()? };
        let weekday = Weekday::from_monday_one_offset(weekday).ok()?;
        let date = ISOWeekDate::new(year.parse().ok()?, week.parse().ok()?, weekday).ok()?.date();
        (year.len() == 4).then(|| Self { may_be_code: day.is_empty(), ..Self::known(date) })
    }
}

/// The numbers and months in `text`, and the marks between them other than spaces and commas.
fn split(text: &str) -> Option<(Vec<Part>, String)> {
    let (mut parts, mut marks, mut rest) = (Vec::new(), String::new(), text);
    while let Some(first) = rest.chars().next() {
        if first.is_ascii_digit() && parts.len() < 3 {
            let digits = take_while(&mut rest, |c| c.is_ascii_digit());
            parts.push(Part::Digits(digits.parse().ok()?, digits.len()));
        } else if first.is_ascii_alphabetic() {
            let word = take_while(&mut rest, |c| c.is_ascii_alphabetic());
            let is_filler = FILLERS.iter().any(|filler| word.eq_ignore_ascii_case(filler));
            match month(word) {
                Some(month) => parts.push(Part::Month(month)),
                None if is_filler || find_name(&WEEKDAYS, word).is_some() => {}
                None => return None,
            }
        } else if "-/., ".contains(first) {
            marks.extend(Some(first).filter(|mark| !", ".contains(*mark)));
            rest = &rest[1..];
        } else {
            return None;
        }
    }
    Some((parts, marks))
}

pub(crate) fn take_while<'a>(text: &mut &'a str, keep: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    taken
}

/// The number of the month that `word` names, in three letters or more.
pub(crate) fn month(word: &str) -> Option<i32> {
    find_name(&MONTHS, word).map(|index| index as i32 + 1)
}

fn find_name(names: &[&str], word: &str) -> Option<usize> {
    let starts =
        |name: &&str| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    names.iter().position(starts).filter(|_| word.len() >= 3)
}

/// Two digits stand for a year from 1969 to 2068, as POSIX has it.
fn full_year(part: Part) -> Option<i32> {
    match part {
        Part::Digits(year, 4) => Some(year),
        Part::Digits(year, 2) => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    }
}

/// Outside these years, it is likelier a part number. Databases write 9999 for "never".
fn date(year: i32, month: i32, day: i32) -> Option<Date> {
    let year = matches!(year, 1000..2200 | 9999).then_some(year as i16)?;
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn ordinal(year: i32, day: i32) -> Option<Date> {
    date(year, 1, 1)?.with().day_of_year(day.try_into().ok()?).build().ok()
}
