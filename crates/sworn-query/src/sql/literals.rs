//! Numbers, text and intervals as they are written in a query.

use sqlparser::ast::{self, DateTimeField};
use sworn_types::{Decimal, Type, Value};

use super::typing::{Typed, numeric};
use super::{Ast, times};
use crate::expr::Expr;

pub(super) fn value(literal: &ast::Value) -> Result<Typed, String> {
    match literal {
        ast::Value::Null => Ok(Typed::untyped(Expr::Literal(Value::Null))),
        ast::Value::Boolean(flag) => Ok(Typed::literal(Value::Boolean(*flag), Type::Boolean)),
        ast::Value::Number(digits, false) => number(digits),
        ast::Value::SingleQuotedString(text)
        | ast::Value::EscapedStringLiteral(text)
        | ast::Value::UnicodeStringLiteral(text) => Ok(Typed::quoted(text)),
        ast::Value::DollarQuotedString(text) => Ok(Typed::quoted(&text.value)),
        other => Err(format!("this kind of literal is not supported: {other}")),
    }
}

pub(super) fn number(digits: &str) -> Result<Typed, String> {
    let digits = digits.replace('_', "");
    if let Ok(integer) = digits.parse() {
        return Ok(Typed::integer(integer));
    }
    let decimal = Decimal::parse(&digits)
        .ok_or("a number is written in decimal, with at most 1000 digits")?;
    let ty = numeric(decimal.scale());
    Ok(Typed::literal(Value::Decimal(decimal), ty))
}

pub(super) fn interval(interval: &ast::Interval) -> Result<Typed, String> {
    const USAGE: &str = "write an interval as INTERVAL '90 seconds'";
    let ast::Interval {
        value,
        leading_field,
        leading_precision: None,
        last_field,
        fractional_seconds_precision: None,
    } = interval
    else {
        return Err(USAGE.into());
    };
    let Ast::Value(literal) = &**value else { return Err(USAGE.into()) };
    let amount = literal.value.clone().into_string().unwrap_or_else(|| literal.to_string());
    let unit = match (leading_field, last_field) {
        (Some(unit), None) => unit.to_string(),
        (None, None) if Decimal::parse(amount.trim()).is_some() => "seconds".into(),
        (None, None) => String::new(),
        // These two ranges drop no field, and change the meaning of none.
        (Some(DateTimeField::Year), Some(DateTimeField::Month))
            if !amount.contains([' ', ':']) && !amount.contains(char::is_alphabetic) =>
        {
            String::new()
        }
        (Some(DateTimeField::Day | DateTimeField::Hour), Some(DateTimeField::Second)) => {
            String::new()
        }
        _ => return Err(USAGE.into()),
    };
    times::interval(Typed::quoted(&format!("{amount} {unit}"))).map_err(|_| {
        format!("cannot read {amount:?} as an interval; write one as INTERVAL '90 seconds'")
    })
}
