//! From `sqlparser`'s expressions to typed ones.

use sqlparser::ast::{
    self, BinaryOperator as Op, CastKind, CeilFloorKind, DataType, DateTimeField, InTarget,
    TrimWhereField, UnaryOperator,
};
use sworn_types::{Decimal, Interval, Type, Value};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::typing::{Typed, numeric};
use super::{Ast, functions, operators};
use crate::expr::{Arithmetic, Comparison, Expr, Function};

impl Binder {
    pub(super) fn expression(&mut self, ast: &Ast) -> Bound {
        let truth = |value| Typed::literal(Value::Boolean(value), Type::Boolean);
        let is_null = |value: Typed| Typed::call(Function::IsNull, [value.expr], Type::Boolean);
        Ok(match ast {
            Ast::Nested(inner) => self.bind(inner)?,
            Ast::Identifier(name) => self.column(name)?,
            Ast::CompoundIdentifier(parts) => self.dotted(parts)?,
            Ast::Value(literal) => literal_value(&literal.value)?,
            Ast::TypedString(typed) => cast(literal_value(&typed.value.value)?, &typed.data_type)?,
            Ast::Interval(interval) => {
                Typed::literal(Value::Interval(interval_value(interval)?), Type::Interval)
            }
            Ast::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => cast(self.bind(expr)?, data_type)?,
            Ast::Function(call) => self.call(call)?,

            Ast::UnaryOp { op: UnaryOperator::Not, expr } => {
                Typed::new(self.bind(expr)?.coerce(Type::Boolean)?, Type::Boolean).not_if(true)
            }
            Ast::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                Ast::Value(ast::ValueWithSpan {
                    value: ast::Value::Number(digits, false), ..
                }) => number(&format!("-{digits}"))?,
                Ast::BinaryOp { op: Op::PGExp, .. } => {
                    return Err("write -(x ^ y) or (-x) ^ y, to say which is meant"
                        .to_owned()
                        .into());
                }
                _ => operators::signed(Function::Negate, self.bind(expr)?)?,
            },
            Ast::UnaryOp { op: UnaryOperator::Plus, expr } => {
                operators::arithmetic(Arithmetic::Add, self.bind(expr)?, number("0")?)?
            }
            Ast::BinaryOp { op: op @ (Op::And | Op::Or), .. } => {
                operators::junction(*op == Op::Or, self.bind_all(chain(ast, op))?)?
            }
            Ast::BinaryOp { left, op, right } => self.binary(left, op, right)?,

            Ast::IsNull(expr) | Ast::IsUnknown(expr) => is_null(self.bind(expr)?),
            Ast::IsNotNull(expr) | Ast::IsNotUnknown(expr) => {
                is_null(self.bind(expr)?).not_if(true)
            }
            Ast::IsTrue(expr) => operators::test(Function::Same, self.bind(expr)?, truth(true))?,
            Ast::IsFalse(expr) => operators::test(Function::Same, self.bind(expr)?, truth(false))?,
            Ast::IsNotTrue(expr) => {
                operators::test(Function::Same, self.bind(expr)?, truth(true))?.not_if(true)
            }
            Ast::IsNotFalse(expr) => {
                operators::test(Function::Same, self.bind(expr)?, truth(false))?.not_if(true)
            }
            Ast::IsNotDistinctFrom(a, b) => {
                operators::test(Function::Same, self.bind(a)?, self.bind(b)?)?
            }
            Ast::IsDistinctFrom(a, b) => {
                operators::test(Function::Same, self.bind(a)?, self.bind(b)?)?.not_if(true)
            }
            Ast::Between { expr, negated, low, high } => {
                let terms = vec![
                    self.compare(Comparison::AT_LEAST, expr, low)?,
                    self.compare(Comparison::AT_MOST, expr, high)?,
                ];
                operators::junction(false, terms)?.not_if(*negated)
            }
            Ast::In { expr, target: InTarget::List(list), negated, global: false } => {
                let terms = list.iter().map(|item| self.compare(Comparison::EQUAL, expr, item));
                operators::junction(true, terms.collect::<Bound<_>>()?)?.not_if(*negated)
            }
            Ast::Like { negated, any: false, expr, pattern, escape_char }
            | Ast::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape =
                    escape_char.as_deref().map_or(Ok(Some('\\')), |ast| self.escape(ast))?;
                operators::like(
                    self.bind(expr)?,
                    self.bind(pattern)?,
                    escape,
                    matches!(ast, Ast::ILike { .. }),
                )?
                .not_if(*negated)
            }
            Ast::Case { operand, conditions, else_result, .. } => {
                let mut arms = Vec::new();
                for arm in conditions {
                    let condition = match operand {
                        Some(operand) => {
                            self.compare(Comparison::EQUAL, operand, &arm.condition)?
                        }
                        None => self.bind(&arm.condition)?,
                    };
                    arms.push((condition, self.bind(&arm.result)?));
                }
                operators::case(
                    arms,
                    else_result.as_deref().map(|ast| self.bind(ast)).transpose()?,
                )?
            }
            other => self.special_call(other)?,
        })
    }

    /// Functions that SQL writes with keywords.
    fn special_call(&mut self, ast: &Ast) -> Bound {
        let (name, args): (_, Vec<&Ast>) = match ast {
            Ast::Extract { field, expr, .. } => {
                let part =
                    Typed::untyped(Expr::Literal(Value::Text(field.to_string().replace('\'', ""))));
                return Ok(functions::call("date_part", vec![part, self.bind(expr)?])?);
            }
            Ast::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                ("ceil", vec![expr])
            }
            Ast::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                ("floor", vec![expr])
            }
            Ast::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Ast::Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
                return Ok(functions::call(
                    "substring",
                    vec![self.bind(expr)?, number("1")?, self.bind(count)?],
                )?);
            }
            Ast::Substring { expr, substring_from, substring_for, .. } => (
                "substring",
                [&**expr]
                    .into_iter()
                    .chain(substring_from.as_deref())
                    .chain(substring_for.as_deref())
                    .collect(),
            ),
            Ast::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "btrim",
                };
                (
                    name,
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten())
                        .collect(),
                )
            }
            other => {
                return Err(format!("this kind of expression is not supported: {other}").into());
            }
        };
        Ok(functions::call(name, self.bind_all(args)?)?)
    }

    fn binary(&mut self, left: &Ast, op: &Op, right: &Ast) -> Bound {
        let (time, step) = if *op == Op::Plus && matches!(unwrapped(left), Ast::Interval(_)) {
            (right, left)
        } else {
            (left, right)
        };
        if let (Op::Plus | Op::Minus, Ast::Interval(interval)) = (op, unwrapped(step))
            && let length = interval_value(interval)?
            && length.months() != 0
        {
            let (months, length) =
                (length.months(), Interval::from_nanos(length.nanos()).unwrap_or_default());
            let (months, op) = if *op == Op::Plus {
                (months, Arithmetic::Add)
            } else {
                (months.saturating_neg(), Arithmetic::Subtract)
            };
            let moved = Typed::call(
                Function::AddMonths(months),
                [self.bind(time)?.coerce(Type::TIMESTAMP)?],
                Type::TIMESTAMP,
            );
            return Ok(operators::arithmetic(
                op,
                moved,
                Typed::literal(Value::Interval(length), Type::Interval),
            )?);
        }
        let (a, b) = (self.bind(left)?, self.bind(right)?);
        Ok(match op {
            Op::Eq => operators::compare(Comparison::EQUAL, a, b),
            Op::NotEq => operators::compare(Comparison::EQUAL.negated(), a, b),
            Op::Lt => operators::compare(Comparison::LESS, a, b),
            Op::LtEq => operators::compare(Comparison::AT_MOST, a, b),
            Op::Gt => operators::compare(Comparison::GREATER, a, b),
            Op::GtEq => operators::compare(Comparison::AT_LEAST, a, b),
            Op::Plus => self.scope.dialect.add(Arithmetic::Add, a, b),
            Op::Minus => self.scope.dialect.add(Arithmetic::Subtract, a, b),
            Op::Multiply => operators::arithmetic(Arithmetic::Multiply, a, b),
            Op::Divide => operators::arithmetic(Arithmetic::Divide, a, b),
            Op::Modulo => operators::arithmetic(Arithmetic::Remainder, a, b),
            Op::PGExp => functions::call("power", vec![a, b]),
            Op::StringConcat => operators::concat(a, b),
            other => Err(format!("the operator {other} is not supported")),
        }?)
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: &Ast, b: &Ast) -> Bound {
        Ok(operators::compare(comparison, self.bind(a)?, self.bind(b)?)?)
    }

    fn escape(&mut self, ast: &Ast) -> Bound<Option<char>> {
        match self.bind(ast)?.expr {
            Expr::Literal(Value::Text(text)) if text.chars().count() <= 1 => {
                Ok(text.chars().next())
            }
            _ => Err(Problem::at(ast, "ESCAPE takes one character in quotes")),
        }
    }
}

/// An expression without the parentheses around it.
pub(super) fn unwrapped(mut ast: &Ast) -> &Ast {
    while let Ast::Nested(inner) = ast {
        ast = inner;
    }
    ast
}

/// The terms of `a op b op c …`, found without recursion, as such chains can be long.
fn chain<'a>(mut ast: &'a Ast, wanted: &Op) -> Vec<&'a Ast> {
    let mut terms = Vec::new();
    while let Ast::BinaryOp { left, op, right } = ast
        && op == wanted
    {
        terms.push(&**right);
        ast = left;
    }
    terms.push(ast);
    terms.reverse();
    terms
}

fn literal_value(literal: &ast::Value) -> Result<Typed, String> {
    let untyped = |value| Ok(Typed::untyped(Expr::Literal(value)));
    match literal {
        ast::Value::Null => untyped(Value::Null),
        ast::Value::Boolean(flag) => Ok(Typed::literal(Value::Boolean(*flag), Type::Boolean)),
        ast::Value::Number(digits, false) => number(digits),
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => {
            untyped(Value::Text(text.clone()))
        }
        other => Err(format!("this kind of literal is not supported: {other}")),
    }
}

fn number(digits: &str) -> Result<Typed, String> {
    let digits = digits.replace('_', "");
    if let Ok(integer) = digits.parse() {
        return Ok(Typed::literal(Value::Integer(integer), Type::Integer));
    }
    let decimal = Decimal::parse(&digits)
        .ok_or("a number is written in decimal, with at most 1000 digits")?;
    let ty = numeric(decimal.scale());
    Ok(Typed::literal(Value::Decimal(decimal), ty))
}

/// The months and the fixed length of an `INTERVAL` literal.
fn interval_value(interval: &ast::Interval) -> Result<Interval, String> {
    let ast::Interval {
        value,
        leading_field,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    } = interval
    else {
        return Err("write an interval as INTERVAL '90 seconds'".into());
    };
    let amount = match &**value {
        Ast::Value(literal) => {
            literal.value.clone().into_string().unwrap_or_else(|| literal.to_string())
        }
        _ => String::new(),
    };
    let unit = leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    Interval::parse_with_months(&format!("{amount} {unit}")).ok_or_else(|| {
        format!("cannot read {amount:?} as an interval; write one as INTERVAL '90 seconds'")
    })
}

fn cast(value: Typed, to: &DataType) -> Result<Typed, String> {
    let (from, name) = (value.settled(), to.to_string().to_ascii_lowercase());
    let to = match name.as_str() {
        "date" => {
            return functions::call("date", vec![value]);
        }
        "numeric" | "decimal" if from.is_number() || from == Type::Text => {
            return Ok(Typed::new(value.convert(Function::Exact)?, numeric(from.scale())));
        }
        "interval" => Type::Interval,
        name => name.parse().map_err(|error: sworn_types::UnknownType| error.to_string())?,
    };
    Ok(Typed::new(value.cast(to)?, to))
}
