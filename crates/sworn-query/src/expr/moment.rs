//! Times as people and drivers write them, with no format to go by.

use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use sworn_types::time::{DAY, HOUR, SECOND};
use sworn_types::{Interval, Timestamp};

use super::picture::{DAYS, MONTHS};
use crate::zone::{Zone, parse_offset};

/// What a clock shows, and its zone if the text gives that.
pub(super) fn read(text: &str) -> Option<(i128, Option<Zone>)> {
    let text = text.trim();
    if let Some(pieces) = Pieces::parse(text).ok().filter(|it| it.time_zone_annotation().is_none())
    {
        let clock =
            Timestamp::from_civil(pieces.date().to_datetime(pieces.time().unwrap_or_default()))?;
        let zone = match pieces.offset() {
            Some(offset) => {
                Some(Zone::fixed(i128::from(offset.to_numeric_offset().seconds()) * SECOND)?)
            }
            None => None,
        };
        return Some((clock.nanos(), zone));
    } else if text.eq_ignore_ascii_case("epoch") {
        return Some((0, Some(Zone::UTC)));
    }

    let (mut numbers, mut month, mut clock, mut zone) = (Vec::new(), None, None, None);
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let lower = word.to_ascii_lowercase();
        let is_new = if word.starts_with(['+', '-']) {
            zone.replace(Zone::fixed(parse_offset(word)?)?).is_none()
        } else if word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(':') {
            let (time, offset) = word.split_at(word.find(['+', '-', 'Z']).unwrap_or(word.len()));
            let time =
                Interval::parse(time).filter(|_| !time.contains(char::is_alphabetic))?.nanos();
            let offset = if offset == "Z" { "+0" } else { offset };
            (time <= DAY && clock.replace(time).is_none())
                && (offset.is_empty()
                    || zone.replace(Zone::fixed(parse_offset(offset)?)?).is_none())
        } else if word.starts_with(|c: char| c.is_ascii_digit()) || among(&MONTHS, word).is_some() {
            word.split(['-', '/']).all(|part| match among(&MONTHS, part) {
                Some(number) => month.replace(number).is_none(),
                None => {
                    numbers.push(part);
                    numbers.len() <= 3
                }
            })
        } else if lower == "am" || lower == "pm" {
            let time = clock.filter(|time| *time < 13 * HOUR)? % (12 * HOUR);
            clock = Some(if lower == "pm" { time + 12 * HOUR } else { time });
            true
        } else {
            among(&DAYS, word).is_some() || zone.replace(Zone::named(word).ok()?).is_none()
        };
        is_new.then_some(())?;
    }
    // The year has all its digits. Unless it comes first, the month is before the day.
    let (year, month, day) = match (numbers.as_slice(), month) {
        (&[year, month, day] | &[month, day, year], None) if year.len() == 4 => {
            (year, month.parse().ok()?, day)
        }
        (&[year, day] | &[day, year], Some(month)) if year.len() == 4 => (year, month, day),
        _ => return None,
    };
    let date = Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()?;
    Some((Timestamp::from_civil(date.into())?.nanos() + clock.unwrap_or(0), zone))
}

/// The number, from 1, of the name that `word` is or has the first three letters of.
fn among(names: &[&str], word: &str) -> Option<i8> {
    let is_it =
        |name: &&str| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3]);
    names.iter().position(is_it).map(|index| index as i8 + 1)
}
