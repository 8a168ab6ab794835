//! The scalar functions by name, and the types that each takes and gives.

use std::cmp::Ordering;

use sworn_types::Type::{self, Boolean, Double, Integer, Text};
use sworn_types::decimal::Rounding;
use sworn_types::time::{DAY, unit_length};
use sworn_types::{Timestamp, Value};

use super::dates::Dialect;
use super::operators;
use super::typing::{Kind, Typed, kind, numeric, unify};
use crate::expr::{Arithmetic, DatePart, Expr, Function, Period, Real, Side, format_time};

pub(super) fn call(name: &str, mut args: Vec<Typed>) -> Result<Typed, String> {
    let plain = |function, takes: &[Type], gives, args| {
        Ok(Typed::call(function, coerce_all(name, takes, args)?, gives))
    };
    let space = || Typed::literal(Value::Text(" ".into()), Text);
    match name {
        "coalesce" | "greatest" | "least" if args.is_empty() => {
            Err(format!("{name} takes at least one argument"))
        }
        "coalesce" | "greatest" | "least" => {
            let args = unify(args)?;
            let (ty, kind) = (args[0].settled(), args[0].kind);
            let args = Vec::from_iter(args.into_iter().map(|arg| arg.expr));
            Ok(match name {
                "coalesce" => Typed::new(Expr::Coalesce(args), ty),
                "least" => Typed::call(Function::Extreme(Ordering::Less), args, ty),
                _ => Typed::call(Function::Extreme(Ordering::Greater), args, ty),
            }
            .of_kind(kind))
        }

        "abs" => exactly(name, args).and_then(|[x]| operators::signed(Function::Abs, x)),
        "sign" => {
            let [x] = exactly(name, args)?;
            let ty = if matches!(x.ty, Some(Type::Decimal { .. })) { numeric(0u8) } else { Double };
            let sign = Typed { ty: Some(Integer), ..operators::signed(Function::Sign, x)? };
            Ok(Typed::new(sign.coerce(ty)?, ty))
        }
        "mod" => exactly(name, args)
            .and_then(|[a, b]| operators::arithmetic(Arithmetic::Remainder, a, b)),
        "round" => round(name, Rounding::Nearest, args),
        "trunc" => round(name, Rounding::TowardZero, args),
        "floor" => round(name, Rounding::Floor, args),
        "ceil" | "ceiling" => round(name, Rounding::Ceiling, args),
        "power" | "pow" => match args.as_slice() {
            [
                Typed { expr, ty: Some(Type::Decimal { scale, .. }), .. },
                Typed { expr: Expr::Literal(Value::Integer(times @ 1..=16)), .. },
            ] => Ok(Typed::call(
                Function::Raise(*times as u32),
                [expr.clone()],
                numeric(u32::from(*scale) * *times as u32),
            )),
            _ => plain(Function::Power, &[Double, Double], Double, args),
        },
        "log" if args.len() == 2 => {
            let [base, x] = exactly(name, args)?;
            operators::arithmetic(
                Arithmetic::Divide,
                call("log", vec![x])?,
                call("log", vec![base])?,
            )
        }
        "atan2" => plain(Function::Atan2, &[Double, Double], Double, args),
        "pi" => exactly(name, args)
            .map(|[]| Typed::literal(Value::Double(std::f64::consts::PI), Double)),

        "lower" => plain(Function::Lower, &[Text], Text, args),
        "upper" => plain(Function::Upper, &[Text], Text, args),
        "reverse" => plain(Function::Reverse, &[Text], Text, args),
        "length" | "char_length" | "character_length" | "octet_length" => {
            let takes =
                args.first().and_then(|arg| arg.ty).filter(|ty| *ty == Type::Bytes).unwrap_or(Text);
            plain(
                if name == "octet_length" { Function::OctetLength } else { Function::Length },
                &[takes],
                Integer,
                args,
            )
        }
        "substring" | "substr"
            if args
                .get(1)
                .is_some_and(|from| matches!(from.expr, Expr::Literal(Value::Text(_)))) =>
        {
            Err("substring takes a position; patterns are not supported".into())
        }
        "lpad" | "rpad" => {
            args.extend((args.len() == 2).then(space));
            plain(
                Function::Pad(if name == "lpad" { Side::Left } else { Side::Right }),
                &[Text, Integer, Text],
                Text,
                args,
            )
        }
        "substring" | "substr" => plain(
            Function::Substring,
            &[Text, Integer, Integer][..args.len().clamp(2, 3)],
            Text,
            args,
        ),
        "left" => plain(Function::Keep(Side::Left), &[Text, Integer], Text, args),
        "right" => plain(Function::Keep(Side::Right), &[Text, Integer], Text, args),
        "btrim" | "ltrim" | "rtrim" => {
            args.extend((args.len() == 1).then(space));
            let side =
                (name != "btrim").then_some(if name == "ltrim" { Side::Left } else { Side::Right });
            plain(Function::Trim(side), &[Text, Text], Text, args)
        }
        "replace" => plain(Function::Replace, &[Text, Text, Text], Text, args),
        "strpos" => plain(Function::Position, &[Text, Text], Integer, args),
        "starts_with" => plain(Function::StartsWith, &[Text, Text], Boolean, args),
        "split_part" => plain(Function::SplitPart, &[Text, Text, Integer], Text, args),
        "concat" => {
            let or_empty = |arg: Typed| {
                Expr::Coalesce(vec![arg.text(), Expr::Literal(Value::Text(String::new()))])
            };
            Ok(Typed::call(
                Function::Concat,
                args.into_iter().map(or_empty).collect::<Vec<_>>(),
                Text,
            ))
        }

        "date_trunc" => {
            exactly(name, args).and_then(|[unit, time]| of_time(truncation(&word(unit)?)?, time))
        }
        "date" => {
            let [value] = exactly(name, args)?;
            Ok(Typed::call(
                Function::Bucket { width: DAY, origin: 0 },
                [value.cast(Type::TIMESTAMP)?],
                Type::TIMESTAMP,
            )
            .of_kind(Kind::Date))
        }
        "to_char" => {
            let args = coerce_all(name, &[Type::TIMESTAMP, Text], args)?;
            let Expr::Literal(Value::Text(picture)) = &args[1] else {
                return Err("the format of to_char must be text in quotes".into());
            };
            format_time(Timestamp::default(), picture).map_err(|error| error.to_string())?;
            Ok(Typed::call(Function::FormatTime, args, Text))
        }
        "truncate" => exactly(name, args).and_then(|[value, kept]| match value.settled() {
            Text => call("left", vec![value, kept]),
            Type::Timestamp(_) => call("date_trunc", vec![kept, value]),
            _ => round(name, Rounding::TowardZero, vec![value, kept]),
        }),
        "hash" | "blur" => {
            Err(format!("{name} is a mask, and can only be a whole column of a view"))
        }
        "date_part" => exactly(name, args).and_then(|[part, value]| extract(&word(part)?, value)),
        "to_timestamp" => match exactly(name, args)? {
            [seconds] if seconds.settled().is_number() => {
                Ok(Typed::call(Function::FromEpoch, [seconds.expr], Type::TIMESTAMP))
            }
            _ => Err("to_timestamp takes a number of seconds; CAST reads a time from text".into()),
        },

        _ => match Real::named(name) {
            Some(real) => plain(Function::Real(real), &[Double], Double, args),
            None => Err(format!("there is no function named {name}")),
        },
    }
}

pub(super) fn wrong_count(name: &str, count: usize) -> String {
    format!("{name} takes {count} argument{}", if count == 1 { "" } else { "s" })
}

pub(super) fn exactly<T, const N: usize>(name: &str, args: Vec<T>) -> Result<[T; N], String> {
    args.try_into().map_err(|_| wrong_count(name, N))
}

fn coerce_all(name: &str, types: &[Type], args: Vec<Typed>) -> Result<Vec<Expr>, String> {
    if args.len() != types.len() {
        return Err(wrong_count(name, types.len()));
    }
    let coerce =
        |(arg, &ty): (Typed, &Type)| arg.coerce(ty).map_err(|why| format!("{name}: {why}"));
    args.into_iter().zip(types).map(coerce).collect()
}

/// A quoted word, such as the unit of `date_trunc`.
fn word(arg: Typed) -> Result<String, String> {
    match arg.expr {
        Expr::Literal(Value::Text(word)) => Ok(word.to_ascii_lowercase()),
        _ => Err("the unit must be a word in quotes, such as 'hour'".into()),
    }
}

/// The nanoseconds of a constant interval above zero.
pub(super) fn positive_length(arg: Typed) -> Result<i128, String> {
    match arg.coerce(Type::Interval)? {
        Expr::Literal(Value::Interval(length)) if length.months() != 0 => {
            Err("months and years vary in length; give a number of days".into())
        }
        Expr::Literal(Value::Interval(length)) if length.nanos() > 0 => Ok(length.nanos()),
        _ => Err("expected a constant interval above zero, such as INTERVAL '1 minute'".into()),
    }
}

fn round(name: &str, rounding: Rounding, mut args: Vec<Typed>) -> Result<Typed, String> {
    if args.len() == 1 {
        args.push(Typed::literal(Value::Integer(0), Integer));
    }
    let [value, digits] = exactly(name, args)?;
    let digits = digits.coerce(Integer)?;
    let ty = match (value.settled(), &digits) {
        (Double, _) => Double,
        (ty, _) if !ty.is_number() => {
            return Err(format!("{name}: expected a number, found {}", kind(ty)));
        }
        (_, Expr::Literal(Value::Integer(digits))) => numeric(u32::try_from(*digits).unwrap_or(0)),
        _ => numeric(0u8),
    };
    Ok(Typed::call(Function::Round(rounding), [value.coerce(ty)?, digits], ty))
}

fn of_time(function: Function, time: Typed) -> Result<Typed, String> {
    Ok(Typed::call(function, [time.coerce(Type::TIMESTAMP)?], Type::TIMESTAMP))
}

fn truncation(unit: &str) -> Result<Function, String> {
    Ok(match unit.strip_suffix('s').unwrap_or(unit) {
        "year" => Function::StartOf(Period::Year),
        "quarter" => Function::StartOf(Period::Quarter),
        "month" => Function::StartOf(Period::Month),
        _ => {
            let width =
                unit_length(unit).ok_or_else(|| format!("date_trunc has no unit {unit:?}"))?;
            Function::Bucket { width, origin: Dialect::Current.origin(width) }
        }
    })
}

/// `bucket` or `date_bin`.
pub(super) fn bucket(name: &str, args: Vec<Typed>, dialect: Dialect) -> Result<Typed, String> {
    if name == "date_bin" {
        return bin(name, args, dialect);
    }
    let ([value, width], apply) = (exactly(name, args)?, operators::arithmetic);
    match value.settled() {
        Type::Timestamp(_) => bin(name, vec![width, value], dialect),
        Integer if width.ty == Some(Integer) => {
            let rest = apply(Arithmetic::Remainder, value.clone(), width.clone())?;
            let rest = apply(Arithmetic::Add, rest, width.clone())?;
            apply(Arithmetic::Subtract, value, apply(Arithmetic::Remainder, rest, width)?)
        }
        _ => {
            let steps = apply(Arithmetic::Divide, value, width.clone())?;
            apply(Arithmetic::Multiply, round(name, Rounding::Floor, vec![steps])?, width)
        }
    }
}

fn bin(name: &str, mut args: Vec<Typed>, dialect: Dialect) -> Result<Typed, String> {
    let origin = match args.len() {
        3 => match args.remove(2).coerce(Type::TIMESTAMP)? {
            Expr::Literal(Value::Timestamp(origin)) => Some(origin.nanos()),
            _ => return Err(format!("the origin of {name} must be a constant time")),
        },
        _ => None,
    };
    let [width, time] = exactly(name, args)?;
    let width = positive_length(width)?;
    of_time(Function::Bucket { width, origin: origin.unwrap_or(dialect.origin(width)) }, time)
}

pub(super) fn extract(name: &str, value: Typed) -> Result<Typed, String> {
    let part = DatePart::named(name).ok_or_else(|| format!("a time has no part {name:?}"))?;
    let value = match (value.ty, part) {
        (Some(Type::Interval), DatePart::Epoch) => value.expr,
        _ => value.coerce(Type::TIMESTAMP)?,
    };
    Ok(Typed::call(Function::Extract(part), [value], numeric(0u8)))
}
