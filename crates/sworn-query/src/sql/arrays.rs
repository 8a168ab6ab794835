//! The types of arrays, and their functions and operators by name.

use sworn_types::Type::{self, Text};
use sworn_types::Value;

use super::functions::{builtin, exactly};
use super::typing::{Typed, unify};
use crate::Kind;
use crate::expr::{Comparison, Expr, Function, array};

pub(super) fn call(name: &str, mut args: Vec<Typed>) -> Result<Typed, String> {
    match name {
        "array_cat" | "array_append" | "array_prepend" => {
            exactly(name, args).and_then(|[a, b]| match name {
                "array_append" => with_element("array_cat", a, b, false),
                "array_prepend" => with_element("array_cat", b, a, true),
                _ => of_two(name, a, b),
            })
        }
        "array_position" | "array_remove" => {
            exactly(name, args).and_then(|[array, value]| with_element(name, array, value, false))
        }
        _ => {
            if let Some(array) = args.first_mut() {
                element(array)?;
            }
            builtin(name, args)
        }
    }
}

fn element(array: &Typed) -> Result<Typed, String> {
    array.element().ok_or("expected an array, such as ARRAY[1, 2] or '{1,2}'::integer[]".into())
}

/// `ARRAY[…]`. An empty one has no type until its use gives one.
pub(super) fn of(items: Vec<Typed>) -> Result<Typed, String> {
    let items = unify(items)?;
    match items.first().cloned() {
        Some(like) => build(&like, items),
        None => Ok(Typed::quoted("{}")),
    }
}

fn build(like: &Typed, items: Vec<Typed>) -> Result<Typed, String> {
    let items = Vec::from_iter(items.into_iter().map(|item| item.expr));
    like.array_of(Expr::call(Function::Array(like.settled()), items))
}

/// The elements, if it is known how many there are. Those of a literal with no type have none.
pub(super) fn items(array: &Typed) -> Result<Option<Vec<Typed>>, String> {
    let like = array.element().unwrap_or_else(|| Typed { kind: Kind::Plain, ..array.clone() });
    let exprs = match &array.expr {
        Expr::Literal(Value::Text(text)) => {
            let values =
                array::elements(text, like.settled()).map_err(|error| error.to_string())?;
            values.into_iter().map(Expr::Literal).collect()
        }
        Expr::Call(Function::Array(_), items) if array.element().is_some() => items.clone(),
        _ => return Ok(None),
    };
    Ok(Some(exprs.into_iter().map(|expr| like.with(expr)).collect()))
}

/// Converts each element of an array, or of text that spells one.
pub(super) fn convert(
    array: Typed,
    each: &dyn Fn(Typed) -> Result<Typed, String>,
) -> Result<Typed, String> {
    let from = array.element().unwrap_or_else(|| array.clone());
    array.clone().coerce(Text).or(Err("only text and arrays can be cast to arrays"))?;
    let like = each(from.with(Expr::Input(0)))?;
    if let Some(items) = items(&array)? {
        return build(&like, items.into_iter().map(each).collect::<Result<_, _>>()?);
    }
    // Otherwise each element is read again as the new type, which must come to the same.
    let is_same = match &like.expr {
        Expr::Call(function, args) => {
            args[..] == [Expr::Input(0)]
                && match *function {
                    Function::Cast { from, to: Type::Decimal { precision, .. } } => {
                        from == Type::Integer && precision == Type::MAX_DIGITS
                    }
                    Function::Cast { from, to } => {
                        from == Text || from.is_number() && matches!(to, Text | Type::Double)
                    }
                    function => function == Function::Exact && from.ty != Some(Type::Double),
                }
        }
        expr => expr.input().is_some(),
    };
    match is_same || array.expr == Expr::Literal(Value::Null) {
        true => like.array_of(Expr::call(Function::Respell(like.settled()), [array.expr])),
        false => {
            Err("this cast is only for an array that is written out; cast its elements".into())
        }
    }
}

/// A function of two arrays that are first brought to one type.
pub(super) fn of_two(name: &str, a: Typed, b: Typed) -> Result<Typed, String> {
    let both = unify(vec![a, b])?;
    let like = element(&both[0])?;
    let result = builtin(name, both)?;
    if result.ty == Some(Text) { like.array_of(result.expr) } else { Ok(result) }
}

fn with_element(name: &str, array: Typed, value: Typed, is_first: bool) -> Result<Typed, String> {
    let [_, value] = exactly(name, unify(vec![element(&array)?, value])?)?;
    let single = of(vec![value])?;
    if is_first { of_two(name, single, array) } else { of_two(name, array, single) }
}

/// `||`, where one side is an array.
pub(super) fn concat(a: Typed, b: Typed) -> Result<Typed, String> {
    let is_element = |it: &Typed| it.ty.is_some() && it.element().is_none();
    let name = match (is_element(&a), is_element(&b)) {
        (true, _) => "array_prepend",
        (_, true) => "array_append",
        _ => "array_cat",
    };
    call(name, vec![a, b])
}

/// `array[index]`.
pub(super) fn at(array: Typed, index: Typed) -> Result<Typed, String> {
    let like = element(&array)?;
    let text = builtin("array at index", [array, index])?;
    Ok(like.with(match like.settled() {
        Type::Decimal { .. } => text.convert(Function::Exact)?,
        ty => text.cast(ty)?,
    }))
}

/// `array[first:last]`.
pub(super) fn slice(array: Typed, first: Typed, last: Typed) -> Result<Typed, String> {
    element(&array)?.array_of(builtin("array slice", [array, first, last])?.expr)
}

/// `value op ANY (array)`.
pub(super) fn any(value: Typed, comparison: Comparison, array: Typed) -> Result<Typed, String> {
    let [value, like] = exactly("ANY", unify(vec![value, element(&array)?])?)?;
    super::operators::compare(comparison, like.clone(), like.clone())?;
    let array = array.conform(like.array_of(like.expr.clone())?.kind)?;
    Ok(Typed::call(
        Function::Any(comparison, like.settled()),
        [value.expr, array.expr],
        Type::Boolean,
    ))
}
