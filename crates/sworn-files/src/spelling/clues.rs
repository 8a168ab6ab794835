//! What the values of a column show of how its numbers or its times are written.

use crate::notation::amounts::Amount;
use crate::notation::counts::{self, Counted};
use crate::notation::written::{self, Written};
use crate::notation::{Count, Mark, Order, TimeFormat};
use crate::reading::Reading;
use crate::record::Example;
use crate::value::number::{Number, Plain};
use crate::value::{Hint, Raw, scalar};

/// What a column is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Numbers,
    Times,
    /// Whatever its values are, and its name suggests times.
    LikelyTimes,
    Anything,
    /// Values that have one spelling, or that are kept as they are.
    Nothing,
}

/// The kinds of value that a column has shown. Clues merge in the order of the rows.
#[derive(Clone, Debug, Default)]
pub(super) struct Clues {
    /// A set of the constants below.
    seen: u32,
    /// How many numbers and times there were, and how many of those were not one number.
    pub(super) values: u64,
    pub(super) times: u64,
    /// The unit of the first amount that had one.
    pub(super) unit: Option<&'static str>,
    /// How many other values there were, and how many of those were `true` or `false`.
    pub(super) booleans: u64,
    pub(super) texts: u64,
    pub(super) first_text: Option<Example>,
    /// The first value that has two readings,
    first_doubt: Option<Example>,
    /// and for each [`Order`] the first date that rules it out.
    first_against: [Option<Example>; 3],
    /// The first date such as `26/01/05`, and the sets of the numbers at either end of those.
    pub(super) first_short_date: Option<Example>,
    ends: [u128; 2],
    /// The first time that a change of the clocks skipped or repeated.
    pub(super) first_clock_change: Option<Example>,
}

/// A number or a time that would be misread, or not read, as it stands.
pub(super) const FOREIGN: u32 = 1 << 0;
pub(super) const NUMBER: u32 = 1 << 1;
/// A number that only a decimal point explains, and one that only a decimal comma does.
pub(super) const POINT: u32 = 1 << 2;
pub(super) const COMMA: u32 = 1 << 3;
/// `1.234` and `1,234`.
pub(super) const DOUBTFUL_POINT: u32 = 1 << 4;
pub(super) const DOUBTFUL_COMMA: u32 = 1 << 5;

/// A time that is not one number.
pub(super) const TIME: u32 = 1 << 6;
pub(super) const AMBIGUOUS_DATE: u32 = 1 << 7;
pub(super) const NOT_DOTTED: u32 = 1 << 8;
pub(super) const PATTERN: u32 = 1 << 9;
pub(super) const NOT_PATTERN: u32 = 1 << 10;
/// A number that is no time of our own days.
pub(super) const UNLIKELY: u32 = 1 << 11;
pub(super) const NOT_HOURLY: u32 = 1 << 12;
pub(super) const NOT_CLOCK: u32 = 1 << 13;
/// The first of three bits, each of which says that a date rules out an [`Order`].
const RULED_OUT: u32 = 1 << 14;
/// The first of five bits, each of which says that a number is evidently of one of [`COUNTS`].
const COUNTED: u32 = 1 << 17;
/// A number with a fraction, grouped digits, a unit or brackets, as codes do not have.
pub(super) const AMOUNT: u32 = 1 << 22;
/// A number with leading zeros, as codes have.
pub(super) const CODE: u32 = 1 << 23;
/// A date with slashes or dashes, which only one order explains.
pub(super) const TELLING_DATE: u32 = 1 << 24;
/// A value that is not a spreadsheet's number for a day from 1990 to 2100.
pub(super) const NOT_SERIAL: u32 = 1 << 25;

const COUNTS: [Count; 5] = [
    Count::Calendar,
    Count::Epoch { digits: 0 },
    Count::Epoch { digits: 3 },
    Count::Epoch { digits: 6 },
    Count::Epoch { digits: 9 },
];

impl Clues {
    pub(super) fn has(&self, any_of: u32) -> bool {
        self.seen & any_of != 0
    }

    /// Whether every date makes sense in this order.
    pub(super) fn allows(&self, order: Order) -> bool {
        !self.has(RULED_OUT << order as u32)
    }

    /// Whether dates such as `26/01/05` may start with their years, against custom. A year changes
    /// less often than a day.
    pub(super) fn may_start_with_years(&self) -> bool {
        let [first, last] = self.ends.map(u128::count_ones);
        let is_only_order = !self.allows(Order::DayFirst) && !self.allows(Order::MonthFirst);
        first > 0 && self.allows(Order::YearFirst) && (last > first || is_only_order)
    }

    /// The first value that has two readings, or that disagrees with those before it.
    pub(super) fn doubt(&self) -> Option<&Example> {
        let against = self.first_against.iter().flatten();
        let last = against.clone().max_by_key(|it| it.after).filter(|_| against.count() == 3);
        self.first_doubt.iter().chain(last).min_by_key(|it| it.after)
    }

    /// What the numbers evidently count, if they are times.
    pub(super) fn counts(&self) -> Vec<Count> {
        let seen = (0..).zip(COUNTS).filter(|(bit, _)| self.has(COUNTED << bit));
        seen.map(|(_, count)| count).collect()
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.seen |= later.seen;
        self.values += later.values;
        self.texts += later.texts;
        self.times += later.times;
        self.booleans += later.booleans;
        self.unit = self.unit.or(later.unit);
        self.first_text = self.first_text.take().or(later.first_text);
        self.first_doubt = self.first_doubt.take().or(later.first_doubt);
        for (own, later) in self.first_against.iter_mut().zip(later.first_against) {
            *own = own.take().or(later);
        }
        self.first_short_date = self.first_short_date.take().or(later.first_short_date);
        self.ends = [0, 1].map(|end| self.ends[end] | later.ends[end]);
        self.first_clock_change = self.first_clock_change.take().or(later.first_clock_change);
    }

    /// Takes account of a value in the row after the offset `after`.
    pub(super) fn observe(
        &mut self,
        raw: Raw<'_>,
        after: u64,
        wanted: Wanted,
        reading: &Reading,
        scratch: &mut String,
    ) {
        // Few values need the slow search for Unicode's spaces.
        let text = match raw.text.as_bytes() {
            [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => raw.text,
            _ => raw.text.trim(),
        };
        let is_free = matches!(wanted, Wanted::LikelyTimes | Wanted::Anything);
        // Nothing more can change what is made of a column that is plainly text.
        let is_text = is_free && self.texts > self.values + 8;
        if wanted == Wanted::Nothing || scalar::is_null(text) {
            return;
        } else if scalar::boolean(text).is_some() {
            self.booleans += 1;
        }
        if is_text {
            self.texts += 1;
            return;
        }
        let example = || Example { after, text: raw.text.to_owned(), hint: raw.hint };
        let as_number = match (wanted, raw.hint) {
            (Wanted::Times, _) => None,
            _ if scalar::rfc_3339(text.as_bytes()).is_some() => None,
            (_, Hint::Typed) => number(text, scratch).map(|seen| seen & (NUMBER | AMOUNT)),
            _ => number(text, scratch).or_else(|| self.amount(text, scratch)),
        };
        let as_time = match wanted {
            Wanted::Anything if as_number.is_some() => None,
            Wanted::Numbers => None,
            _ => self.time(text, wanted != Wanted::Anything, reading, example),
        };
        if as_number.is_none() && as_time.is_none() {
            self.seen |= if written::is_clock(text) { 0 } else { NOT_CLOCK };
            self.texts += 1;
            self.first_text.get_or_insert_with(example);
            return;
        }
        let seen = as_number.unwrap_or(0) | as_time.unwrap_or(UNLIKELY | NOT_PATTERN);
        let days = || text.parse().or_else(|_| text.replace(',', ".").parse());
        let is_serial = wanted == Wanted::LikelyTimes
            && seen & (NUMBER | PATTERN) != 0
            && days().is_ok_and(|days: f64| (32874.0..73051.0).contains(&days));
        for order in Order::ALL.into_iter().filter(|&order| seen & (RULED_OUT << order as u32) != 0)
        {
            self.first_against[order as usize].get_or_insert_with(example);
        }
        self.seen |= seen | NOT_CLOCK | flag(NOT_SERIAL, !is_serial);
        self.values += 1;
        self.times += u64::from(seen & (TIME | PATTERN) != 0);
        let is_doubtful = seen & (DOUBTFUL_POINT | DOUBTFUL_COMMA | AMBIGUOUS_DATE) != 0
            || is_serial
            || wanted == Wanted::Times && seen & NUMBER != 0;
        if is_doubtful {
            self.first_doubt.get_or_insert_with(example);
        }
    }

    /// What `text` shows as a number with a unit or in brackets.
    fn amount(&mut self, text: &str, scratch: &mut String) -> Option<u32> {
        let Amount { unit, digits, .. } = Amount::parse(text)?;
        let seen = number(digits, scratch)?;
        self.unit = self.unit.or(unit);
        // Brackets alone may be those of notes or area codes, unless other values are numbers.
        let is_evident = unit.is_some() || seen & AMOUNT != 0;
        self.seen |= AMOUNT | FOREIGN | seen & CODE;
        is_evident.then_some(seen)
    }

    /// What `text` shows as a time. One that may be a code counts only if times are `expected`.
    fn time(
        &mut self,
        text: &str,
        expected: bool,
        reading: &Reading,
        example: impl Fn() -> Example,
    ) -> Option<u32> {
        let pattern = reading.time_format.as_ref().and_then(TimeFormat::pattern);
        let by_pattern = pattern.and_then(|pattern| Written::parse_by(pattern, text));
        let (seen, written) = match (by_pattern, Number::parse(text)) {
            (Some(written), _) => (PATTERN, written),
            (None, Some(number)) => {
                let Some(count) = Count::of(&number, text).filter(|_| expected) else {
                    return expected.then_some(NUMBER | NOT_PATTERN | UNLIKELY);
                };
                let bit = COUNTS.iter().position(|known| *known == count)?;
                let seen = NUMBER
                    | NOT_PATTERN
                    | COUNTED << bit
                    | flag(UNLIKELY, !count.is_likely(&number))
                    | flag(NOT_HOURLY, !counts::may_be_hourly(text));
                match count.read(&number, text) {
                    Some(Counted::Local(written)) => (seen, written),
                    _ => return Some(seen),
                }
            }
            (None, None) if reading.zone.is_none() && scalar::time(text).is_some() => {
                return Some(TIME | NOT_PATTERN);
            }
            (None, None) => {
                let written = Written::parse(text).filter(|it| expected || !it.day.may_be_code)?;
                let (day, is_foreign) = (written.day, scalar::time(text).is_none());
                if let Some(ends) = day.ends {
                    self.ends = [0, 1].map(|end| self.ends[end] | 1 << ends[end]);
                    self.first_short_date.get_or_insert_with(&example);
                }
                let ruled_out = Order::ALL.into_iter().filter(|&order| day.under(order).is_none());
                let seen = ruled_out.fold(0, |seen, order| seen | RULED_OUT << order as u32)
                    | flag(AMBIGUOUS_DATE, day.is_ambiguous())
                    | flag(NOT_DOTTED, day.is_ambiguous() && !day.is_dotted)
                    | flag(TELLING_DATE, !day.is_dotted && day.is_telling())
                    | flag(FOREIGN, is_foreign);
                (seen | TIME | NOT_PATTERN, written)
            }
        };
        let zone = reading.zone.as_ref().map(|zone| &zone.0);
        let mut readings = Order::ALL.into_iter().filter_map(|order| written.instant(order, zone));
        if readings.next()?.1 {
            self.first_clock_change.get_or_insert_with(example);
        }
        Some(seen)
    }
}

/// What `text` shows as a number.
fn number(text: &str, scratch: &mut String) -> Option<u32> {
    match Plain::parse(text).map(|it| it.written_scale) {
        Some(0) => return Some(NUMBER),
        // Three digits after a point may be a group of thousands.
        Some(1 | 2 | 4..) => return Some(NUMBER | POINT | AMOUNT),
        _ => {}
    }
    let plain = Number::parse(text);
    let is_plain = plain.is_some() || scalar::is_infinite(text);
    let seen = NUMBER | flag(CODE, plain.is_some_and(|it| it.is_code));
    if is_plain && !text.contains('.') {
        return Some(seen);
    }
    let by_point = is_plain || Mark::Point.respell(text, scratch).is_some();
    let mark = match (by_point, Mark::Comma.respell(text, scratch).is_some()) {
        (false, false) => return None,
        (true, false) => POINT,
        (false, true) => COMMA,
        (true, true) => {
            flag(DOUBTFUL_POINT, text.contains('.')) | flag(DOUBTFUL_COMMA, text.contains(','))
        }
    };
    Some(seen | mark | flag(AMOUNT, text.contains(['.', ',', '\''])) | flag(FOREIGN, !is_plain))
}

fn flag(flag: u32, applies: bool) -> u32 {
    if applies { flag } else { 0 }
}
