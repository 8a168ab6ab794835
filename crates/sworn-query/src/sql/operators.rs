//! The typing rules of operators.

use sworn_types::{Type, Value};

use super::functions::{self, builtin};
use super::typing::{Typed, common_kind, common_type, kind, numeric, unify};
use super::{arrays, json, times};
use crate::Kind;
use crate::expr::{Arithmetic, Comparison, Expr, Function};

/// The comparison that a symbol stands for, if it is one.
pub(super) fn comparison(symbol: &str) -> Option<Comparison> {
    Some(match symbol {
        "=" => Comparison::EQUAL,
        "<>" | "!=" => Comparison::EQUAL.negated(),
        "<" => Comparison::LESS,
        "<=" => Comparison::AT_MOST,
        ">" => Comparison::GREATER,
        ">=" => Comparison::AT_LEAST,
        _ => return None,
    })
}

/// Any operator but `+` and `-`, whose meaning depends on the dialect.
pub(super) fn binary(symbol: &str, a: Typed, b: Typed) -> Result<Typed, String> {
    if let Some(comparison) = comparison(symbol) {
        return compare(comparison, a, b);
    }
    let has_array = a.element().or(b.element()).is_some();
    match symbol {
        "*" => arithmetic(Arithmetic::Multiply, a, b),
        "/" => arithmetic(Arithmetic::Divide, a, b),
        "%" => arithmetic(Arithmetic::Remainder, a, b),
        "^" => functions::call("power", vec![a, b]),
        "&" | "|" | "#" | "<<" | ">>" => builtin(&format!("operator {symbol}"), [a, b]),
        "||" => concat(a, b),
        "^@" => functions::call("starts_with", vec![a, b]),
        "~" => builtin("regexp_like", [a, b]),
        "~*" => builtin("regexp_like", [a, b, Typed::quoted("i")]),
        "~~" | "~~*" => like(a, b, Some('\\'), symbol == "~~*"),
        "!~" | "!~*" | "!~~" | "!~~*" => Ok(binary(&symbol[1..], a, b)?.not_if(true)),
        "->" | "->>" | "#>" | "#>>" | "?" | "?|" | "?&" => json::operator(symbol, a, b),
        "<@" => binary("@>", b, a),
        "@>" if has_array => arrays::of_two("array contains", a, b),
        "@>" if !a.is_ordered() || !b.is_ordered() => builtin(
            "json contains",
            [json::convert(a, Kind::Jsonb)?, json::convert(b, Kind::Jsonb)?],
        ),
        "&&" => arrays::of_two("array overlaps", a, b),
        _ => Err(format!(
            "the operator {symbol} is not supported for {} and {}",
            kind(a.settled()),
            kind(b.settled())
        )),
    }
}

/// Both, in the kind that they have in common. JSON is compared by what it means.
fn conformed(a: Typed, b: Typed) -> Result<(Typed, Typed), String> {
    common_type([&a, &b])?;
    let (kind, zone) = (common_kind([&a, &b])?, a.zone.or(b.zone));
    let kind = if kind == Kind::Json { Kind::Jsonb } else { kind };
    Ok((Typed { zone, ..a }.conform(kind)?, Typed { zone, ..b }.conform(kind)?))
}

/// A test of two values that are first brought to one type.
pub(super) fn test(function: Function, a: Typed, b: Typed) -> Result<Typed, String> {
    let (a, b) = conformed(a, b)?;
    let ty = match common_type([&a, &b])? {
        // So that '2.5' can be compared with an integer.
        Type::Integer => numeric(0u8),
        ty => ty,
    };
    Ok(Typed::call(function, [a.operand(ty)?, b.operand(ty)?], Type::Boolean))
}

pub(super) fn compare(comparison: Comparison, a: Typed, b: Typed) -> Result<Typed, String> {
    if comparison.less != comparison.greater && !(a.is_ordered() && b.is_ordered()) {
        return Err("arrays and JSON have no order; compare their parts".into());
    }
    test(Function::Compare(comparison), a, b)
}

/// `AND` when `decider` is false, and `OR` when it is true.
pub(super) fn junction(decider: bool, terms: Vec<Typed>) -> Result<Typed, String> {
    let terms =
        terms.into_iter().map(|term| term.coerce(Type::Boolean)).collect::<Result<_, _>>()?;
    Ok(Typed::new(Expr::Junction { decider, terms }, Type::Boolean))
}

pub(super) fn arithmetic(op: Arithmetic, a: Typed, b: Typed) -> Result<Typed, String> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    let function = Function::Arithmetic(op);
    let is_number = |ty: Option<Type>| ty.is_some_and(Type::is_number);
    let zone = a.zone.or(b.zone);
    // Beside an interval, a literal is another, unless months are added to one that spells a time.
    let settle = |literal: Typed, other: &Typed| {
        let has_months =
            matches!(other.expr, Expr::Literal(Value::Interval(it)) if it.months() != 0);
        match literal.clone().coerce(Type::TIMESTAMP) {
            Ok(time) if has_months => Ok(Typed::new(time, Type::TIMESTAMP)),
            _ => times::interval(literal),
        }
    };
    match (a.ty, op, b.ty) {
        (Some(Type::Timestamp(_)), Subtract, Some(Type::Timestamp(_)) | None)
        | (None, Subtract, Some(Type::Timestamp(_))) => {
            let (a, b) = conformed(a, b)?;
            Ok(Typed::call(
                function,
                [a.coerce(Type::TIMESTAMP)?, b.coerce(Type::TIMESTAMP)?],
                Type::Interval,
            ))
        }
        (Some(Type::Timestamp(_)), Add | Subtract, Some(Type::Interval) | None) => {
            times::shift(op, Typed { zone, ..a }, times::interval(b)?)
        }
        (Some(Type::Interval), Add | Subtract, None) => arithmetic(op, a.clone(), settle(b, &a)?),
        (None, Add | Subtract, Some(Type::Interval)) => arithmetic(op, settle(a, &b)?, b),
        (Some(Type::Interval), Add | Subtract, Some(Type::Interval)) => {
            let kind = common_kind([&a, &b])?;
            Ok(Typed::call(function, [a.expr, b.expr], Type::Interval).of_kind(kind))
        }
        (Some(Type::Interval), Multiply | Divide, Some(ty)) if ty.is_number() => {
            Ok(Typed::call(function, [a.expr, b.expr], Type::Interval).of_kind(a.kind))
        }
        (Some(Type::Interval) | None, Add, Some(Type::Timestamp(_))) => arithmetic(op, b, a),
        (ty, Multiply, Some(Type::Interval)) if is_number(ty) => arithmetic(op, b, a),
        _ => {
            let ty = common_type([&a, &b]).ok().filter(|ty| ty.is_number());
            let (left, right) = (a.settled(), b.settled());
            let ty = ty.ok_or_else(|| {
                format!("this operator does not take {} and {}", kind(left), kind(right))
            })?;
            let result = match (ty, op) {
                (Type::Decimal { .. }, Add | Subtract | Remainder) => numeric(ty.scale()),
                (Type::Decimal { .. }, Multiply) => numeric(left.scale() + right.scale()),
                (Type::Decimal { .. }, Divide) => numeric(0u8),
                _ => ty,
            };
            Ok(Typed::call(function, [a.operand(ty)?, b.operand(ty)?], result))
        }
    }
}

/// `-x` or `abs(x)`.
pub(super) fn signed(function: Function, value: Typed) -> Result<Typed, String> {
    match value.settled() {
        ty if ty.is_number() || ty == Type::Interval => {
            Ok(Typed::call(function, [value.expr], ty).of_kind(value.kind))
        }
        ty => Err(format!("expected a number, found {}", kind(ty))),
    }
}

pub(super) fn like(
    text: Typed,
    pattern: Typed,
    escape: Option<char>,
    any_case: bool,
) -> Result<Typed, String> {
    let args = [text.coerce(Type::Text)?, pattern.coerce(Type::Text)?];
    Ok(Typed::call(Function::Like { escape, any_case }, args, Type::Boolean))
}

/// `||`, which turns one side into text if the other is text.
pub(super) fn concat(a: Typed, b: Typed) -> Result<Typed, String> {
    match [a.settled(), b.settled()] {
        _ if a.element().or(b.element()).is_some() => arrays::concat(a, b),
        _ if common_kind([&a, &b]) == Ok(Kind::Jsonb) => {
            Err("|| does not merge JSON; cast it to text to join that".into())
        }
        types if types.contains(&Type::Text) && !types.contains(&Type::Bytes) => {
            Ok(Typed::call(Function::Concat, [a.text(), b.text()], Type::Text))
        }
        [a, b] => Err(format!("|| joins text, not {} and {}", kind(a), kind(b))),
    }
}

/// `CASE`, from its conditions with their results.
pub(super) fn case(arms: Vec<(Typed, Typed)>, otherwise: Option<Typed>) -> Result<Typed, String> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = arms.into_iter().unzip();
    results.extend(otherwise);
    let results = unify(results)?;
    let like = results.first().ok_or("CASE needs a WHEN")?.with(Expr::Literal(Value::Null));
    let (mut conditions, mut parts) = (conditions.into_iter(), Vec::new());
    for result in results {
        parts.extend(conditions.next().map(|it| it.coerce(Type::Boolean)).transpose()?);
        parts.push(result.expr);
    }
    Ok(like.with(Expr::Case(parts)))
}
