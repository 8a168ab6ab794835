//! The scalar functions by name, and the types that each takes and gives.

use std::cmp::Ordering;

use sworn_types::Type::{self, Boolean, Double, Integer, Text};
use sworn_types::Value;
use sworn_types::decimal::Rounding;

use super::dates::Dialect;
use super::typing::{Typed, kind, numeric, unify};
use super::{arrays, json, operators, times};
use crate::expr::{Arithmetic, Builtin, Expr, Function, Real, Side};

pub(super) fn call(name: &str, mut args: Vec<Typed>) -> Result<Typed, String> {
    let name = name.strip_prefix("pg_catalog.").unwrap_or(name);
    let zone = args.iter().find_map(|arg| arg.zone);
    args.iter_mut().for_each(|arg| arg.zone = zone);
    let plain = |function, takes: &[Type], gives, args| {
        Ok(Typed::call(function, coerce_all(name, takes, args)?, gives))
    };
    let space = || Typed::literal(Value::Text(" ".into()), Text);
    match name {
        "coalesce" | "greatest" | "least" if args.is_empty() => {
            Err(format!("{name} takes at least one argument"))
        }
        "greatest" | "least" if !args.iter().all(Typed::is_ordered) => {
            Err("arrays and JSON have no order; compare their parts".into())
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
        "substring"
            if args.get(1).is_some_and(|from| {
                from.settled() == Text && from.expr != Expr::Literal(Value::Null)
            }) =>
        {
            let [text, pattern] = exactly("substring with a pattern", args)?;
            let one = || Typed::integer(1);
            builtin("regexp_substr", [text, pattern, one(), one(), Typed::quoted(""), one()])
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

        "concat_ws" | "format" | "quote_literal" | "quote_nullable" | "num_nulls"
        | "num_nonnulls" => {
            builtin(name, Vec::from_iter(args.into_iter().map(|arg| Typed::new(arg.text(), Text))))
        }
        "md5" if args.iter().any(|arg| arg.ty == Some(Type::Bytes)) => {
            builtin("md5 of bytes", args)
        }
        "width_bucket" if args.iter().any(|arg| arg.ty == Some(Double)) => {
            builtin("width_bucket of doubles", args)
        }

        "truncate" => exactly(name, args).and_then(|[value, kept]| match value.settled() {
            Text => call("left", vec![value, kept]),
            Type::Timestamp(_) => call("date_trunc", vec![kept, value]),
            _ => round(name, Rounding::TowardZero, vec![value, kept]),
        }),
        "hash" | "blur" => {
            Err(format!("{name} is a mask, and can only be a whole column of a view"))
        }

        _ if name.contains(' ') => Err(format!("there is no function named {name}")),
        _ if name.contains("json") => json::call(name, args),
        _ if name.starts_with("array_") && named(name).is_ok() => arrays::call(name, args),
        "array_append" | "array_prepend" | "cardinality" => arrays::call(name, args),
        _ => match Real::named(name) {
            Some(real) => plain(Function::Real(real), &[Double], Double, args),
            None => times::call(name, args),
        },
    }
}

pub(super) fn named(name: &str) -> Result<&'static Builtin, String> {
    Builtin::named(name).ok_or_else(|| format!("there is no function named {name}"))
}

/// A call of a function whose types are all in its table.
pub(super) fn builtin(name: &str, args: impl Into<Vec<Typed>>) -> Result<Typed, String> {
    let (builtin, args) = (named(name)?, args.into());
    let count = args.len().clamp(builtin.least, builtin.most);
    let types = builtin.takes.iter().chain(builtin.takes.last().into_iter().cycle()).take(count);
    let args = coerce_all(name, &Vec::from_iter(types.copied()), args)?;
    if name.starts_with("regexp_") || name == "to_date" {
        rehearse(Function::Builtin(builtin), Value::Text(String::new()), &args)?;
    }
    Ok(Typed::call(Function::Builtin(builtin), args, builtin.gives).of_kind(builtin.kind))
}

/// Tries a constant pattern or format on `first`, so that a bad one is an error at its place.
pub(super) fn rehearse(function: Function, first: Value, args: &[Expr]) -> Result<(), String> {
    let constant = |arg: &Expr| if let Expr::Literal(it) = arg { Some(it.clone()) } else { None };
    let values: Option<Vec<_>> =
        [Some(first)].into_iter().chain(args.iter().skip(1).map(constant)).collect();
    values.map_or(Ok(()), |values| function.apply(&values).map(drop).map_err(|it| it.to_string()))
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

/// `bucket` or `date_bin`.
pub(super) fn bucket(name: &str, args: Vec<Typed>, dialect: Dialect) -> Result<Typed, String> {
    if name == "date_bin" {
        return times::bin(name, args, dialect);
    }
    let ([value, width], apply) = (exactly(name, args)?, operators::arithmetic);
    match value.settled() {
        Type::Timestamp(_) => times::bin(name, vec![width, value], dialect),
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
