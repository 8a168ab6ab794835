//! The typing rules of operators.

use sworn_types::Type;

use super::typing::{Typed, common_kind, common_type, kind, numeric};
use crate::expr::{Arithmetic, Comparison, Expr, Function};

/// A test of two values that are first brought to one type.
pub(super) fn test(function: Function, a: Typed, b: Typed) -> Result<Typed, String> {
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
    let (right, result) = match (a.ty, op, b.ty) {
        (Some(Type::Timestamp(_)), Subtract, Some(Type::Timestamp(_)) | None) => {
            (Type::TIMESTAMP, Type::Interval)
        }
        (
            Some(ty @ (Type::Timestamp(_) | Type::Interval)),
            Add | Subtract,
            Some(Type::Interval) | None,
        ) => (Type::Interval, ty),
        (Some(Type::Interval), Multiply | Divide, Some(ty)) if ty.is_number() => {
            (ty, Type::Interval)
        }
        (Some(Type::Interval), Add, Some(Type::Timestamp(_))) => return arithmetic(op, b, a),
        (ty, Multiply, Some(Type::Interval)) if is_number(ty) => return arithmetic(op, b, a),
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
            return Ok(Typed::call(function, [a.operand(ty)?, b.operand(ty)?], result));
        }
    };
    Ok(Typed::call(function, [a.expr, b.coerce(right)?], result))
}

/// `-x` or `abs(x)`.
pub(super) fn signed(function: Function, value: Typed) -> Result<Typed, String> {
    match value.settled() {
        ty if ty.is_number() || ty == Type::Interval => Ok(Typed::call(function, [value.expr], ty)),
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
        types if types.contains(&Type::Text) && !types.contains(&Type::Bytes) => {
            Ok(Typed::call(Function::Concat, [a.text(), b.text()], Type::Text))
        }
        [a, b] => Err(format!("|| joins text, not {} and {}", kind(a), kind(b))),
    }
}

/// `CASE`, from its conditions with their results.
pub(super) fn case(arms: Vec<(Typed, Typed)>, otherwise: Option<Typed>) -> Result<Typed, String> {
    let results = || arms.iter().map(|(_, result)| result).chain(&otherwise);
    let (ty, kind) = (common_type(results())?, common_kind(results())?);
    let mut parts = Vec::new();
    for (condition, result) in arms {
        parts.extend([condition.coerce(Type::Boolean)?, result.coerce(ty)?]);
    }
    parts.extend(otherwise.map(|result| result.coerce(ty)).transpose()?);
    Ok(Typed::new(Expr::Case(parts), ty).of_kind(kind))
}
