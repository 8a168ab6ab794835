//! The functions of times by name, and which calendar each goes by.
//!
//! Dates and local times have a calendar of their own. That of instants is the query's zone.

use sworn_types::Type::{self, Integer, Text};
use sworn_types::time::{DAY, SECOND, unit_length, unit_months};
use sworn_types::{Interval, Timestamp, Value};

use super::dates::{Dialect, MONDAY};
use super::functions::{self, builtin, exactly, named, positive_length};
use super::operators::arithmetic;
use super::typing::{Typed, common_kind, numeric};
use crate::Kind;
use crate::expr::{Arithmetic, DatePart, Expr, Function, Period, Zoned};
use crate::months::{first_day_of, month_of};
use crate::zone::Zone;

const TIME: Type = Type::TIMESTAMP;

/// The arguments of `make_interval` in order.
pub(super) const INTERVAL_PARTS: [&str; 7] =
    ["years", "months", "weeks", "days", "hours", "mins", "secs"];

pub(super) fn call(name: &str, mut args: Vec<Typed>) -> Result<Typed, String> {
    match name {
        "age" => {
            let local = |time: Typed| Ok(Typed::new(time.local()?, TIME));
            let [to, from] = exactly(name, args)?;
            let kind = common_kind([&to, &from])?;
            builtin(
                "age of local times",
                [to, from]
                    .map(|time| time.conform(kind).and_then(local))
                    .into_iter()
                    .collect::<Result<Vec<_>, String>>()?,
            )
        }
        "date" => {
            let [value] = exactly(name, args)?;
            let day = Function::Bucket { width: DAY, origin: 0 };
            Ok(Typed::call(day, [value.into_time(Kind::Date, TIME)?], TIME).of_kind(Kind::Date))
        }
        "date_part" => exactly(name, args).and_then(|[part, value]| extract(&word(part)?, value)),
        "date_trunc" => {
            let zone = pop_nth(&mut args, 3).map(|zone| constant_zone(&zone)).transpose()?;
            let [unit, time] = exactly(name, args)?;
            truncate(truncation(&word(unit)?)?, time, zone)
        }
        "isfinite" => {
            let [value] = exactly(name, args)?;
            let ty = value.ty.filter(|ty| *ty == Type::Interval).unwrap_or(TIME);
            builtin(name, [Typed::new(Typed::new(value.coerce(ty)?, ty).text(), Text)])
        }
        "justify_hours" => exactly(name, args)
            .and_then(|[it]| Ok(Typed::new(it.coerce(Type::Interval)?, Type::Interval))),
        "make_interval" if args.len() <= INTERVAL_PARTS.len() => {
            let mut parts = args.into_iter().zip(INTERVAL_PARTS);
            parts.try_fold(interval(Typed::quoted("0 secs"))?, |sum, (count, unit)| {
                let ty = if unit == "secs" { count.ty.unwrap_or(Type::Double) } else { Integer };
                let count = Typed::new(count.coerce(ty)?, ty);
                if count.expr == Expr::Literal(Value::Integer(0)) {
                    return Ok(sum);
                }
                let unit = interval(Typed::quoted(&format!("1 {unit}")))?;
                arithmetic(Arithmetic::Add, sum, arithmetic(Arithmetic::Multiply, unit, count)?)
            })
        }
        "make_timestamp" => {
            if let Some(seconds) = args.last_mut().filter(|last| last.ty == Some(Type::Double)) {
                *seconds = Typed::new(seconds.clone().convert(Function::Exact)?, numeric(0u8));
            }
            builtin(name, args)
        }
        "make_timestamptz" => {
            let (zone, own) = (args.first().and_then(|arg| arg.zone), pop_nth(&mut args, 7));
            let local = Typed { zone, ..call("make_timestamp", args)? };
            match own {
                Some(zone) => at_zone(local, zone),
                None => local.conform(Kind::Plain),
            }
        }
        "time_bucket" => time_bucket(args),
        "timezone" => exactly(name, args).and_then(|[zone, time]| at_zone(time, zone)),
        "to_char" => {
            let [value, picture] = exactly(name, args)?;
            if value.settled().is_number() {
                let number = Typed::new(value.convert(Function::Exact)?, numeric(0u8));
                return builtin("to_char of a number", [number, picture]);
            }
            let zone = value.calendar().filter(|_| value.kind != Kind::Local);
            let time = if zone.is_some() { value.conform(Kind::Plain)? } else { value };
            let format = Function::Zoned(Zoned::Format, zone.unwrap_or(Zone::UTC));
            let args = [time.coerce(TIME)?, picture.coerce(Text)?];
            functions::rehearse(format, Value::Timestamp(Timestamp::default()), &args)?;
            Ok(Typed::call(format, args, Text))
        }
        "to_timestamp" if args.len() == 2 => {
            let [text, picture] = exactly(name, args)?;
            let read = Function::Zoned(Zoned::Read, text.zone.unwrap_or(Zone::UTC));
            let args = [text.coerce(Text)?, picture.coerce(Text)?];
            // No text reads as the first day of all, which east of Greenwich is out of range.
            let in_utc = Function::Zoned(Zoned::Read, Zone::UTC);
            functions::rehearse(in_utc, Value::Text(String::new()), &args)?;
            Ok(Typed::call(read, args, TIME))
        }
        "to_timestamp" => match exactly(name, args)? {
            [seconds] if seconds.settled().is_number() => {
                Ok(Typed::call(Function::FromEpoch, [seconds.expr], TIME))
            }
            _ => Err("to_timestamp takes a number of seconds, or text and its format".into()),
        },
        _ => builtin(name, args),
    }
}

impl Typed {
    /// The zone of instants, if its calendar is not UTC's.
    fn calendar(&self) -> Option<Zone> {
        self.zone.filter(|zone| *zone != Zone::UTC)
    }

    /// A time as its calendar has it.
    fn local(self) -> Result<Expr, String> {
        let zone = self.calendar().filter(|_| self.kind == Kind::Plain);
        Ok(zoned(Zoned::ToLocal, zone, self.coerce(TIME)?))
    }

    /// Casts text or a time to a time of this kind. A date keeps its time of day.
    pub(super) fn into_time(self, kind: Kind, to: Type) -> Result<Expr, String> {
        if self.settled() != Text {
            let step = match (self.kind, kind) {
                (Kind::Plain, Kind::Date | Kind::Local) => Zoned::ToLocal,
                (Kind::Date | Kind::Local, Kind::Plain) => Zoned::FromLocal,
                _ => return self.cast(to),
            };
            return Ok(zoned(step, self.calendar(), self.cast(to)?));
        }
        // With no zone, an offset in ISO 8601 is applied whatever the kind, as it always was.
        let is_iso = !matches!(&self.expr, Expr::Literal(Value::Text(text)) if Timestamp::parse(text.trim()).is_none());
        let read = match kind {
            _ if is_iso && self.zone.is_none() => Function::Cast { from: Text, to },
            Kind::Date => Function::Builtin(named("local time as date")?),
            Kind::Local => Function::Builtin(named("local time as written")?),
            _ => Function::Zoned(Zoned::Read, self.zone.unwrap_or(Zone::UTC)),
        };
        self.convert(read)
    }
}

fn zoned(step: Zoned, zone: Option<Zone>, time: Expr) -> Expr {
    match zone.filter(|zone| *zone != Zone::UTC) {
        Some(zone) => Expr::call(Function::Zoned(step, zone), [time]),
        None => time,
    }
}

/// Casts to an interval, and notes whether a literal is written without days.
pub(super) fn interval(value: Typed) -> Result<Typed, String> {
    let is_short = |unit: &str| {
        unit.is_empty() || unit == "pt" || unit_length(unit).is_some_and(|it| it < DAY)
    };
    let kind = match &value.expr {
        Expr::Literal(Value::Text(text)) => {
            let text = text.trim().to_ascii_lowercase().replace(" ago", "");
            let has_units =
                text.contains(char::is_alphabetic) || text.contains(':') && !text.contains(' ');
            let is_hours = has_units && text.split(|c: char| !c.is_alphabetic()).all(is_short);
            if is_hours { Kind::Hours } else { Kind::Plain }
        }
        _ => value.kind,
    };
    Ok(Typed::new(value.cast(Type::Interval)?, Type::Interval).of_kind(kind))
}

/// A time plus or minus an interval.
pub(super) fn shift(op: Arithmetic, time: Typed, step: Typed) -> Result<Typed, String> {
    let constant = if let Expr::Literal(Value::Interval(it)) = step.expr { Some(it) } else { None };
    let is_fixed = step.kind == Kind::Hours
        || constant.is_some_and(|it| it.months() == 0 && it.nanos().abs() < DAY);
    let zone = time.calendar().filter(|_| time.kind == Kind::Plain && !is_fixed);
    let (add, sign) = (Function::Arithmetic(op), if op == Arithmetic::Add { 1 } else { -1 });
    let (ty, kind) =
        (time.settled(), if time.kind == Kind::Plain { Kind::Plain } else { Kind::Local });
    Ok(match (zone, constant.filter(|it| it.months() != 0)) {
        (Some(zone), _) => {
            let add = Zoned::Add { is_in_days: is_in_days(&step.expr) };
            let step = if sign < 0 { Expr::call(Function::Negate, [step.expr]) } else { step.expr };
            Typed::call(Function::Zoned(add, zone), [time.expr, step], ty)
        }
        (None, Some(step)) => {
            let moved = Expr::call(Function::AddMonths(sign * step.months()), [time.expr]);
            let rest = Value::Interval(Interval::from_nanos(step.nanos()).unwrap_or_default());
            Typed::call(add, [moved, Expr::Literal(rest)], TIME)
        }
        (None, None) => Typed::call(add, [time.expr, step.expr], ty),
    }
    .of_kind(kind))
}

/// Whether an interval's whole days are sure to be days. Its value does not tell them from 24 hours.
fn is_in_days(interval: &Expr) -> bool {
    match (interval, interval.children()) {
        (Expr::Literal(_), _) => true,
        (
            Expr::Call(Function::Arithmetic(Arithmetic::Multiply), _),
            [Expr::Literal(Value::Interval(unit)), _],
        ) => unit.nanos() % DAY == 0,
        (
            Expr::Call(
                Function::Negate | Function::Arithmetic(Arithmetic::Add | Arithmetic::Subtract),
                _,
            ),
            parts,
        ) => parts.iter().all(is_in_days),
        _ => false,
    }
}

pub(super) fn constant_zone(zone: &Typed) -> Result<Zone, String> {
    match &zone.expr {
        Expr::Literal(Value::Text(name)) => Zone::named(name),
        Expr::Literal(Value::Interval(east)) if east.months() == 0 => {
            Zone::fixed(east.nanos()).ok_or("an offset is whole seconds, and under a day".into())
        }
        _ => Err("write a time zone in quotes, as 'Europe/London'".into()),
    }
}

/// `AT TIME ZONE`, which turns a local time into an instant, and anything else into a local time.
fn at_zone(time: Typed, zone: Typed) -> Result<Typed, String> {
    let (step, by_row, kind, time) = match time.kind {
        Kind::Local => (Zoned::FromLocal, "instant in zone", Kind::Plain, time),
        _ => (Zoned::ToLocal, "local in zone", Kind::Local, time.conform(Kind::Plain)?),
    };
    if !matches!(zone.expr, Expr::Literal(Value::Text(_) | Value::Interval(_))) {
        return builtin(by_row, [time, zone]);
    }
    Ok(Typed::new(zoned(step, Some(constant_zone(&zone)?), time.coerce(TIME)?), TIME).of_kind(kind))
}

/// A quoted word, such as the unit of `date_trunc`.
fn word(arg: Typed) -> Result<String, String> {
    match arg.expr {
        Expr::Literal(Value::Text(word)) => Ok(word.to_ascii_lowercase()),
        _ => Err("the unit must be a word in quotes, such as 'hour'".into()),
    }
}

fn truncation(unit: &str) -> Result<Function, String> {
    if let Some(months) = unit_months(unit) {
        // Centuries and millennia start in years that end in 1.
        let origin = if months >= 1200 { 12 } else { 0 };
        return Ok(Function::StartOf(Period { months: months.into(), origin }));
    }
    let width = unit_length(unit).ok_or_else(|| format!("date_trunc has no unit {unit:?}"))?;
    Ok(Function::Bucket { width, origin: Dialect::Current.origin(width) })
}

fn truncate(start: Function, time: Typed, zone: Option<Zone>) -> Result<Typed, String> {
    if time.kind == Kind::Local && zone.is_none() {
        return Ok(time.with(Expr::call(start, [time.expr.clone()])));
    }
    let zone = zone.or(time.zone).filter(|zone| *zone != Zone::UTC);
    let time = time.conform(Kind::Plain)?.coerce(TIME)?;
    let start = match (start, zone) {
        (Function::Bucket { width: ..=SECOND, .. }, _) | (_, None) => Expr::call(start, [time]),
        // The offset stays, so an hour that comes twice is two hours.
        (Function::Bucket { width: width @ ..DAY, .. }, _) => {
            zoned(Zoned::Truncate(width), zone, time)
        }
        _ => on_clocks(start, zone, time),
    };
    Ok(Typed::new(start, TIME))
}

/// The instant at which a zone's clocks show `start` of what they show at `time`.
fn on_clocks(start: Function, zone: Option<Zone>, time: Expr) -> Expr {
    zoned(Zoned::FromLocal, zone, Expr::call(start, [zoned(Zoned::ToLocal, zone, time)]))
}

fn constant_time(name: &str, time: Expr) -> Result<i128, String> {
    match time {
        Expr::Literal(Value::Timestamp(time)) => Ok(time.nanos()),
        _ => Err(format!("the origin of {name} must be a constant time")),
    }
}

/// `date_bin`, or `bucket` of a time.
pub(super) fn bin(name: &str, mut args: Vec<Typed>, dialect: Dialect) -> Result<Typed, String> {
    let origin = pop_nth(&mut args, 3);
    let [width, time] = exactly(name, args)?;
    let kind = Some(common_kind(origin.iter().chain([&time]))?)
        .filter(|it| *it == Kind::Local)
        .unwrap_or_default();
    let origin =
        origin.map(|it| constant_time(name, it.conform(kind)?.coerce(TIME)?)).transpose()?;
    let width = positive_length(width)?;
    let start = Function::Bucket { width, origin: origin.unwrap_or(dialect.origin(width)) };
    Ok(Typed::call(start, [time.conform(kind)?.coerce(TIME)?], TIME).of_kind(kind))
}

/// Timescale's, which takes a width and a time, then any of a zone, an origin and an offset.
fn time_bucket(args: Vec<Typed>) -> Result<Typed, String> {
    const USAGE: &str =
        "time_bucket takes a width and a time, then perhaps a zone, an origin and an offset";
    if args.first().is_some_and(|width| width.ty == Some(Integer)) {
        return functions::bucket(
            "time_bucket",
            args.into_iter().rev().collect(),
            Dialect::Current,
        );
    }
    let mut args = args.into_iter().peekable();
    let (width, time) = args.next().zip(args.next()).ok_or(USAGE)?;
    let is_zone =
        |arg: &Typed| arg.settled() == Text && arg.clone().into_time(Kind::Local, TIME).is_err();
    let zone = args.next_if(is_zone).map(|zone| constant_zone(&zone)).transpose()?;
    let kind = if zone.is_some() { Kind::Plain } else { time.kind };
    let origin = match args.next_if(|arg| arg.ty != Some(Type::Interval)) {
        Some(origin) => Some(constant_time(
            "time_bucket",
            zoned(Zoned::ToLocal, zone, origin.conform(kind)?.coerce(TIME)?),
        )?),
        None => None,
    };
    let offset = match (args.next().map(|arg| arg.expr), args.next()) {
        (None, _) => 0,
        (Some(Expr::Literal(Value::Interval(it))), None) if it.months() == 0 => it.nanos(),
        _ => return Err(USAGE.into()),
    };
    let start = match width.clone().coerce(Type::Interval)? {
        Expr::Literal(Value::Interval(it)) if it.months() > 0 && it.nanos() == 0 => {
            let month = origin.map_or(0, |origin| month_of(origin.div_euclid(DAY)));
            if offset != 0 || origin.is_some_and(|origin| origin != first_day_of(month) * DAY) {
                return Err("buckets of months start at midnight on the first of a month".into());
            }
            Function::StartOf(Period { months: it.months().into(), origin: month })
        }
        _ => {
            let (width, origin) = (positive_length(width)?, origin.unwrap_or(MONDAY) + offset);
            Function::Bucket { width, origin: origin.rem_euclid(width) }
        }
    };
    let start = on_clocks(start, zone, time.conform(kind)?.coerce(TIME)?);
    let is_whole_days = matches!(&start, Expr::Call(function, _) if function.grain() % DAY == 0)
        || matches!(&start, Expr::Literal(Value::Timestamp(it)) if it.nanos() % DAY == 0);
    Ok(Typed::new(start, TIME).of_kind(if kind == Kind::Date && !is_whole_days {
        Kind::Local
    } else {
        kind
    }))
}

pub(super) fn extract(name: &str, value: Typed) -> Result<Typed, String> {
    let of_offset = match name {
        "timezone" => Some("epoch"),
        _ => name.strip_prefix("timezone_").filter(|part| ["hour", "minute"].contains(part)),
    };
    if let Some(part) = of_offset.filter(|_| value.kind == Kind::Plain) {
        let offset = Function::Zoned(Zoned::Offset, value.zone.unwrap_or(Zone::UTC));
        return extract(part, Typed::call(offset, [value.coerce(TIME)?], Type::Interval));
    }
    let part = DatePart::named(name).ok_or_else(|| format!("a time has no part {name:?}"))?;
    let value = match (value.ty, part) {
        (Some(Type::Interval), _) if part.of_interval(Interval::ZERO).is_some() => value.expr,
        (_, DatePart::Epoch) => value.coerce(TIME)?,
        _ => value.local()?,
    };
    Ok(Typed::call(Function::Extract(part), [value], numeric(0u8)))
}

/// The last argument, if there are just so many.
fn pop_nth(args: &mut Vec<Typed>, count: usize) -> Option<Typed> {
    (args.len() == count).then(|| args.pop()).flatten()
}
