//! Counting in months, however far from the years that a timestamp can have.

use jiff::civil::Date;
use num_integer::Integer;
use sworn_types::Timestamp;
use sworn_types::time::DAY;

/// The calendar repeats after 400 years, and one such cycle starts on 1 January 2000.
const CYCLE_START: i128 = 10_957;
const CYCLE_DAYS: i128 = 146_097;
const CYCLE_MONTHS: i128 = 4800;

/// The month of a day. Days count from 1 January 1970, and months from January 2000.
pub(crate) fn month_of(day: i128) -> i128 {
    let (cycles, day) = (day - CYCLE_START).div_mod_floor(&CYCLE_DAYS);
    let date = Timestamp::clamped((CYCLE_START + day) * DAY).civil();
    cycles * CYCLE_MONTHS + i128::from(date.year() - 2000) * 12 + i128::from(date.month() - 1)
}

pub(crate) fn first_day_of(month: i128) -> i128 {
    let (cycles, month) = month.div_mod_floor(&CYCLE_MONTHS);
    let date = Date::new(2000 + (month / 12) as i16, (month % 12) as i8 + 1, 1).unwrap_or_default();
    cycles * CYCLE_DAYS + Timestamp::from_civil(date.into()).unwrap_or_default().nanos() / DAY
}
