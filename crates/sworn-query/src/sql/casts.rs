//! `CAST`, to a type by any of its names.

use sqlparser::ast::DataType;
use sworn_types::{Interval, Type, UnknownType, Value};

use super::typing::{Typed, numeric};
use super::{arrays, functions, json, times};
use crate::Kind;
use crate::expr::{Arithmetic, Expr, Function};

pub(super) fn cast(value: Typed, to: &DataType) -> Result<Typed, String> {
    let name = to.to_string().to_ascii_lowercase().replace('"', "");
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    match name.strip_suffix("[]") {
        Some(element) => arrays::convert(value, &|item| scalar(item, element)),
        None => scalar(value, name),
    }
}

fn scalar(value: Typed, name: &str) -> Result<Typed, String> {
    let (from, figured) = (value.settled(), without_figure(name));
    let (base, figure) = figured.as_ref().map_or((name, None), |(base, it)| (base, Some(*it)));
    let text = |value: Typed| Typed::new(value.text(), Type::Text);
    let first = |count: u32, value| {
        functions::call("left", vec![text(value), Typed::integer(count.into())])
    };
    let to = match (base, figure) {
        ("date", None) => return functions::call("date", vec![value]),
        ("timestamp" | "timestamp without time zone", _) => {
            return time(value, Kind::Local, figure);
        }
        ("timestamptz" | "timestamp with time zone", _) => return time(value, Kind::Plain, figure),
        ("interval", None) => return times::interval(value),
        ("json", None) => return json::convert(value, Kind::Json),
        ("jsonb", None) => return json::convert(value, Kind::Jsonb),
        ("numeric" | "decimal", None) if from.is_number() || from == Type::Text => {
            return Ok(Typed::new(value.convert(Function::Exact)?, numeric(from.scale())));
        }
        ("varchar" | "character varying", Some(count @ 1..)) => return first(count, value),
        // The spaces that would pad it count for nothing in PostgreSQL.
        ("char" | "character", None | Some(1..)) => {
            return functions::call("rtrim", vec![first(figure.unwrap_or(1), value)?]);
        }
        ("name" | "bpchar", None) => Type::Text,
        ("oid", None) => Type::Integer,
        ("float4", None) | ("float", Some(1..=53)) => Type::Double,
        _ => name.parse().map_err(|error: UnknownType| error.to_string())?,
    };
    Ok(if to == Type::Text { text(value) } else { Typed::new(value.cast(to)?, to) })
}

/// The rest of a name that has one number in parentheses, and that number.
fn without_figure(name: &str) -> Option<(String, u32)> {
    let (before, rest) = name.split_once('(')?;
    let (figure, after) = rest.split_once(')')?;
    Some((format!("{before}{after}"), figure.parse().ok()?))
}

fn time(value: Typed, kind: Kind, digits: Option<u32>) -> Result<Typed, String> {
    let ty = match digits {
        None | Some(0..=6) => Type::TIMESTAMP,
        Some(digits) => format!("timestamp({digits})")
            .parse()
            .map_err(|error: UnknownType| error.to_string())?,
    };
    let mut time = value.into_time(kind, ty)?;
    if let Some(digits @ 0..6) = digits {
        let width = 10i128.pow(9 - digits);
        let half =
            Expr::Literal(Value::Interval(Interval::from_nanos(width / 2).unwrap_or_default()));
        time = Expr::call(Function::Arithmetic(Arithmetic::Add), [time, half]);
        time = Expr::call(Function::Bucket { width, origin: 0 }, [time]);
    }
    Ok(Typed::new(time, ty).of_kind(kind))
}
