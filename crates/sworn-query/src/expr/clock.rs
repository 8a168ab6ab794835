//! The functions of times that take a zone, and those that build times or take them apart.
//!
//! A *local* time is what a clock shows, held as the instant at which a UTC clock shows the same.

use jiff::civil::Date;
use sworn_types::Type::{self, Boolean, Integer, Text};
use sworn_types::decimal::Rounding;
use sworn_types::time::{DAY, HOUR, MINUTE};
use sworn_types::{Interval, Timestamp, Value};

use super::builtin::{Args, Builtin, NUMERIC, Outcome, text};
use super::calendar::{NO_SUCH_TIME, add_months, instant, length};
use super::{EvalError, Values, cast, moment, picture};
use crate::Kind;
use crate::zone::Zone;

const TIME: Type = Type::TIMESTAMP;

const DAYS_OR_HOURS: EvalError = EvalError::Other(
    "the clocks change within a computed interval, which may be of days or of hours; add n * INTERVAL '1 day' or n * INTERVAL '1 hour'",
);

pub(super) const ALL: &[Builtin] = &[
    Builtin::new("age of local times", &[TIME; 2], Type::Interval, |a| age(a.time(0)?, a.time(1)?)),
    Builtin::new("instant in zone", &[TIME, Text], TIME, |a| {
        Zoned::FromLocal.apply(zone(a)?, &a.0[..1])
    })
    .by_rules(),
    Builtin::new("isfinite", &[Text], Boolean, |_| Ok(Value::Boolean(true))),
    Builtin::new("justify_interval", &[Type::Interval], Type::Interval, |a| {
        let [Value::Interval(it)] = a.0 else { return Err(EvalError::Mistyped) };
        let nominal = i128::from(it.months()) * Interval::MONTH + it.nanos();
        length((nominal / Interval::MONTH) as i32, nominal % Interval::MONTH)
    }),
    Builtin::new("local in zone", &[TIME, Text], TIME, |a| {
        Zoned::ToLocal.apply(zone(a)?, &a.0[..1])
    })
    .of_kind(Kind::Local)
    .by_rules(),
    Builtin::new("local time as date", &[Text], TIME, |a| {
        instant(read(a.text(0)?)?.0.div_euclid(DAY) * DAY)
    })
    .of_kind(Kind::Date)
    .by_rules(),
    Builtin::new("local time as written", &[Text], TIME, |a| instant(read(a.text(0)?)?.0))
        .of_kind(Kind::Local)
        .by_rules(),
    Builtin::new("make_date", &[Integer; 3], TIME, |a| instant(midnight(a)?)).of_kind(Kind::Date),
    Builtin::new(
        "make_timestamp",
        &[Integer, Integer, Integer, Integer, Integer, NUMERIC],
        TIME,
        |a| {
            let nanos = a.decimal(5)?.round(9, Rounding::Nearest).to_units(9);
            let (hour @ 0..=24, minute @ 0..60, Some(nanos @ 0..=MINUTE)) =
                (a.integer(3)?, a.integer(4)?, nanos)
            else {
                return Err(NO_SUCH_TIME);
            };
            let clock = i128::from(hour) * HOUR + i128::from(minute) * MINUTE + nanos;
            instant(midnight(a)? + Some(clock).filter(|clock| *clock <= DAY).ok_or(NO_SUCH_TIME)?)
        },
    )
    .of_kind(Kind::Local),
    Builtin::new("operator overlaps", &[TIME; 4], Boolean, |a| {
        Ok(overlaps(a).map_or(Value::Null, Value::Boolean))
    })
    .taking_null(),
    Builtin::new("to_date", &[Text; 2], TIME, |a| {
        instant(picture::read(a.text(0)?, a.text(1)?)?.0.div_euclid(DAY) * DAY)
    })
    .of_kind(Kind::Date),
];

/// What to compute with a zone. None gives null, unless an argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zoned {
    ToLocal,
    FromLocal,
    /// The offset at an instant, as an interval.
    Offset,
    /// An instant, less what its clock shows beyond a multiple of this length, which is under a day.
    Truncate(i128),
    /// An instant plus an interval, whose months and whole days are the zone's. Unless it is known to be
    /// in days, there is no result if as many hours would give another.
    Add {
        is_in_days: bool,
    },
    /// An instant from text, and perhaps a format.
    Read,
    /// `to_char`.
    Format,
    /// A time of this kind as PostgreSQL writes it, in text or in JSON.
    Show {
        kind: Kind,
        in_json: bool,
    },
}

impl Zoned {
    pub(super) fn apply(self, zone: Zone, args: &[Value]) -> Outcome {
        let a = Args(args);
        match self {
            Self::ToLocal => local(a.time(0)?, zone).map(Value::Timestamp),
            Self::FromLocal => instant(zone.instant(a.time(0)?.nanos())),
            Self::Offset => length(0, zone.offset(a.time(0)?.nanos())),
            Self::Truncate(width) => {
                let nanos = a.time(0)?.nanos();
                instant(nanos - (nanos + zone.offset(nanos)).rem_euclid(width))
            }
            Self::Add { is_in_days } => {
                let [_, Value::Interval(step)] = args else { return Err(EvalError::Mistyped) };
                let moved = |time, months, days| match (months, days) {
                    (0, 0) => Ok(time),
                    _ => {
                        let shown = add_months(local(time, zone)?, months)?.nanos() + days * DAY;
                        Timestamp::from_nanos(zone.instant(shown)).ok_or(NO_SUCH_TIME)
                    }
                };
                let start = moved(a.time(0)?, step.months(), 0)?;
                let end = moved(start, 0, step.nanos() / DAY)?.nanos() + step.nanos() % DAY;
                (is_in_days || end == start.nanos() + step.nanos())
                    .then_some(())
                    .ok_or(DAYS_OR_HOURS)?;
                instant(end)
            }
            Self::Read => {
                let (clock, own) = match a.optional_text(1) {
                    Some(format) => picture::read(a.text(0)?, format)?,
                    None => read(a.text(0)?)?,
                };
                instant(own.unwrap_or(zone).instant(clock))
            }
            Self::Format => text(picture::write(a.time(0)?, zone, a.text(1)?)?),
            Self::Show { kind, in_json } => {
                let (time, gap) = (a.time(0)?, if in_json { "%FT%T%.f" } else { "%F %T%.f" });
                text(match kind {
                    Kind::Date => time.civil().strftime("%F").to_string(),
                    Kind::Local => time.civil().strftime(gap).to_string(),
                    _ => {
                        local(time, zone)?.civil().strftime(gap).to_string()
                            + &picture::offset_text(zone.offset(time.nanos()), in_json)
                    }
                })
            }
        }
    }

    /// Bounds on the results for all times from `min` to `max`, if none of them fails.
    pub(super) fn bounds(self, zone: Zone, min: Timestamp, max: Timestamp) -> Option<Values> {
        // Each of these moves a time by less than a day, and is monotonic under any one offset.
        let margin = match self {
            Self::ToLocal | Self::Truncate(_) => 0,
            Self::FromLocal => DAY,
            _ => return None,
        };
        let [low, high] = match zone.changes(min.nanos() - margin, max.nanos() + margin).next() {
            None => [min, max].map(|time| self.apply(zone, &[Value::Timestamp(time)])),
            Some(_) => [min.nanos() - DAY, max.nanos() + DAY].map(instant),
        };
        Some(Values::Between(low.ok()?, high.ok()?))
    }
}

pub(super) fn local(time: Timestamp, zone: Zone) -> Outcome<Timestamp> {
    Timestamp::from_nanos(time.nanos() + zone.offset(time.nanos())).ok_or(NO_SUCH_TIME)
}

fn zone(a: Args<'_>) -> Outcome<Zone> {
    Zone::named(a.text(1)?).or(Err(EvalError::Other("a row names a time zone that does not exist")))
}

fn read(text: &str) -> Outcome<(i128, Option<Zone>)> {
    moment::read(text).ok_or_else(|| cast::unreadable(&Value::Text(text.into()), Text, TIME))
}

/// The start of the date whose year, month and day are the first arguments.
fn midnight(a: Args<'_>) -> Outcome<i128> {
    let (Ok(year @ 1..), Ok(month), Ok(day)) =
        (i16::try_from(a.integer(0)?), a.integer(1)?.try_into(), a.integer(2)?.try_into())
    else {
        return Err(NO_SUCH_TIME);
    };
    let date = Date::new(year, month, day).ok().and_then(|date| Timestamp::from_civil(date.into()));
    date.map(Timestamp::nanos).ok_or(NO_SUCH_TIME)
}

/// A month that is not yet full counts as the days of the earlier time's month.
fn age(to: Timestamp, from: Timestamp) -> Outcome {
    let sign = if to < from { -1 } else { 1 };
    let [(early, first), (late, last)] = [to.min(from), to.max(from)].map(|time| {
        let civil = time.civil();
        (civil, i128::from(civil.day()) * DAY + time.nanos().rem_euclid(DAY))
    });
    let months =
        i32::from(late.year() - early.year()) * 12 + i32::from(late.month() - early.month());
    let (months, nanos) = match last < first {
        true => (months - 1, last - first + i128::from(early.days_in_month()) * DAY),
        false => (months, last - first),
    };
    length(sign * months, i128::from(sign) * nanos)
}

fn overlaps(a: Args<'_>) -> Option<bool> {
    let [first, second] = [0, 2].map(|at| match (a.optional_time(at), a.optional_time(at + 1)) {
        (Some(x), Some(y)) => Some((x.min(y), Some(x.max(y)))),
        (x, y) => Some((x.or(y)?, None)),
    });
    let (early, late) = (first?.min(second?), first?.max(second?));
    match late.0 > early.0 && late.0 < early.1? {
        true => Some(true),
        false => early.1.and(late.1).map(|_| late.0 == early.0),
    }
}
