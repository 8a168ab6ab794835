//! The operators of a catalogue query.

use std::cmp::Ordering;

use sqlparser::ast::{
    AccessExpr, BinaryOperator as Op, Expr, Ident, InTarget, Query, Subscript, UnaryOperator,
    Value as Literal,
};
use sworn_types::{Type, Value};

use super::datum::Datum;
use super::select::{Outer, column};
use super::{Catalogue, unsupported};
use crate::error::{Error, State};
use crate::types::{self, NUMERIC};

const MAX_VALUE_BYTES: usize = 1 << 20;
/// What compiling a pattern costs, beside its length.
const PATTERN_WORK: usize = 500;

impl Catalogue<'_> {
    /// Whether a condition, if there is one, is true.
    pub(super) fn holds(&self, condition: Option<&Expr>, scope: Outer<'_>) -> Result<bool, Error> {
        condition
            .map_or(Ok(true), |condition| Ok(self.value(condition, scope)?.truth()? == Some(true)))
    }

    pub(super) fn value(&self, expr: &Expr, scope: Outer<'_>) -> Result<Datum, Error> {
        let value = self.deeper(|| self.evaluate(expr, scope))?;
        if value.size() > MAX_VALUE_BYTES {
            return Err(State::PROGRAM_LIMIT_EXCEEDED.because("a value in the query is too large"));
        }
        self.spend(value.size() / 4).map(|()| value)
    }

    /// The first column of a subquery.
    pub(super) fn list(&self, query: &Query, scope: Outer<'_>) -> Result<Vec<Datum>, Error> {
        let rows = self.query(query, scope)?.rows;
        Ok(rows.into_iter().filter_map(|row| row.into_iter().next()).collect())
    }

    fn evaluate(&self, expr: &Expr, scope: Outer<'_>) -> Result<Datum, Error> {
        let value = |expr: &Expr| self.value(expr, scope);
        let values = |exprs: &[Expr]| exprs.iter().map(value).collect::<Result<Vec<_>, _>>();
        let not_if =
            |negated: bool, truth: Option<bool>| truth.map(|truth| truth != negated).into();
        Ok(match expr {
            Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => value(inner)?,
            Expr::Identifier(name) => self.named(std::slice::from_ref(name), scope)?,
            Expr::CompoundIdentifier(path) => self.named(path, scope)?,
            Expr::Value(literal) => constant(&literal.value)?,
            Expr::Cast { expr, data_type, .. } => {
                self.cast(value(expr)?, &data_type.to_string().to_lowercase())?
            }
            Expr::Function(call) => self.call(call, scope)?,
            Expr::Trim { expr, trim_where: None, trim_what: None, trim_characters: None } => {
                self.function("btrim", &[value(expr)?])?
            }
            Expr::Array(array) => Datum::array(values(&array.elem)?),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let [AccessExpr::Subscript(Subscript::Index { index })] = &access_chain[..] else {
                    return Err(unsupported("this kind of subscript"));
                };
                let place = usize::try_from(value(index)?.integer()?.saturating_sub(1)).ok();
                let elements = value(root)?.elements();
                place.and_then(|place| elements.into_iter().nth(place)).into()
            }
            Expr::Subquery(query) => self.list(query, scope)?.into_iter().next().into(),
            Expr::Exists { subquery, negated } => {
                (self.query(subquery, scope)?.rows.is_empty() == *negated).into()
            }
            Expr::IsNull(inner) => value(inner)?.is_null().into(),
            Expr::IsNotNull(inner) => (!value(inner)?.is_null()).into(),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => not_if(true, value(expr)?.truth()?),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                self.operate(&0.into(), &Op::Minus, &value(expr)?)?
            }
            Expr::BinaryOp { left, op: op @ (Op::And | Op::Or), right } => {
                junction(*op == Op::Or, [left, right].into_iter().map(|term| value(term)))?.into()
            }
            Expr::BinaryOp { left, op, right } => {
                self.operate(&value(left)?, op, &value(right)?)?
            }
            Expr::AnyOp { left, compare_op, right, .. } => {
                self.any(&value(left)?, compare_op, &value(right)?.elements())?.into()
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                not_if(*negated, self.any(&value(expr)?, &Op::Eq, &values(list)?)?)
            }
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => {
                not_if(*negated, self.any(&value(expr)?, &Op::Eq, &self.list(query, scope)?)?)
            }
            Expr::Like { negated, expr: text, pattern, escape_char, .. }
            | Expr::ILike { negated, expr: text, pattern, escape_char, .. } => {
                let escape = escape_char.as_deref().map_or(Ok("\\".into()), value)?.text();
                let (text, pattern) = (value(text)?, value(pattern)?);
                let regex = like(&pattern.text(), &escape, matches!(expr, Expr::ILike { .. }));
                let is_known = !text.is_null() && !pattern.is_null();
                not_if(*negated, is_known.then(|| self.is_match(&text.text(), &regex)).transpose()?)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let wanted = operand.as_deref().map_or(Ok(true.into()), value)?;
                for arm in conditions {
                    if value(&arm.condition)?.compare(&wanted)? == Some(Ordering::Equal) {
                        return value(&arm.result);
                    }
                }
                else_result.as_deref().map(value).transpose()?.into()
            }
            _ => return Err(unsupported("this kind of expression")),
        })
    }

    fn named(&self, path: &[Ident], scope: Outer<'_>) -> Result<Datum, Error> {
        let name = || Vec::from_iter(path.iter().map(|part| part.value.to_lowercase())).join(".");
        let unknown = |_| unsupported(format_args!("the column {:?}", name()));
        // Some functions are written without parentheses.
        column(path, scope).map_or_else(|| self.function(&name(), &[]).map_err(unknown), Ok)
    }

    fn cast(&self, value: Datum, ty: &str) -> Result<Datum, Error> {
        match (ty.trim_start_matches("pg_catalog."), &value) {
            (ty, _) if ty.ends_with("[]") => Ok(value),
            (ty @ ("regclass" | "regtype"), Datum::One(Value::Text(_))) => {
                self.function(&format!("to_{ty}"), &[value])
            }
            ("regtype", _) => self.function("format_type", &[value, (-1).into()]),
            ("regclass" | "regnamespace", _) => Ok(value),
            // These would round or cut the value.
            (ty, _) if ty == "date" || ty.contains('(') && !value.is_null() => {
                Err(unsupported(format_args!("a cast to {ty} with no FROM")))
            }
            (ty, _) => {
                let ty =
                    types::named(ty).ok_or_else(|| unsupported(format_args!("the type {ty}")))?;
                value.cast(ty).map(Datum::One)
            }
        }
    }

    fn any(&self, value: &Datum, op: &Op, others: &[Datum]) -> Result<Option<bool>, Error> {
        junction(true, others.iter().map(|other| self.operate(value, op, other)))
    }

    fn operate(&self, a: &Datum, op: &Op, b: &Datum) -> Result<Datum, Error> {
        if a.is_null() || b.is_null() {
            return Ok(Datum::NULL);
        }
        self.spend(1 + a.size() / 4)?;
        let compare = |test: fn(Ordering) -> bool| Ok(a.compare(b)?.map(test).into());
        let compute = |apply: fn(i64, i64) -> Option<i64>| {
            let undefined = || State::DATA_EXCEPTION.because("the result is no integer");
            let whole =
                |it: &Datum| it.integer().map_err(|_| unsupported("arithmetic but on integers"));
            apply(whole(a)?, whole(b)?).map(Datum::from).ok_or_else(undefined)
        };
        match op {
            Op::Eq => compare(Ordering::is_eq),
            Op::NotEq => compare(Ordering::is_ne),
            Op::Lt => compare(Ordering::is_lt),
            Op::LtEq => compare(Ordering::is_le),
            Op::Gt => compare(Ordering::is_gt),
            Op::GtEq => compare(Ordering::is_ge),
            Op::Plus => compute(i64::checked_add),
            Op::Minus => compute(i64::checked_sub),
            Op::Multiply => compute(i64::checked_mul),
            Op::Divide => compute(i64::checked_div),
            Op::StringConcat => Ok((a.text() + &b.text()).as_str().into()),
            Op::PGRegexMatch => Ok(self.is_match(&a.text(), &b.text())?.into()),
            Op::PGRegexNotMatch => Ok((!self.is_match(&a.text(), &b.text())?).into()),
            Op::PGCustomBinaryOperator(path) if path.last().is_some_and(|op| op == "~") => {
                self.operate(a, &Op::PGRegexMatch, b)
            }
            _ => Err(unsupported(format_args!("the operator {op}"))),
        }
    }

    fn is_match(&self, text: &str, pattern: &str) -> Result<bool, Error> {
        self.spend(PATTERN_WORK + pattern.len().saturating_mul(text.len()))?;
        let regex = regex_lite::RegexBuilder::new(pattern).size_limit(1 << 16).build();
        regex.map(|regex| regex.is_match(text)).map_err(|why| State::DATA_EXCEPTION.because(why))
    }
}

/// `OR` when `decider` is true, and `AND` when it is false. It stops at the term that decides.
fn junction(
    decider: bool,
    terms: impl Iterator<Item = Result<Datum, Error>>,
) -> Result<Option<bool>, Error> {
    let mut outcome = Some(!decider);
    for term in terms {
        match term?.truth()? {
            Some(truth) if truth == decider => return Ok(Some(decider)),
            truth => outcome = truth.and(outcome),
        }
    }
    Ok(outcome)
}

fn constant(literal: &Literal) -> Result<Datum, Error> {
    Ok(match literal {
        Literal::Null => Datum::NULL,
        Literal::Boolean(flag) => (*flag).into(),
        Literal::Number(digits, _) => {
            let digits = Datum::from(&**digits);
            Datum::One(digits.cast(Type::Integer).or_else(|_| digits.cast(NUMERIC))?)
        }
        Literal::SingleQuotedString(text) | Literal::EscapedStringLiteral(text) => {
            text.as_str().into()
        }
        _ => return Err(unsupported("this kind of literal")),
    })
}

/// The regular expression for a pattern of `LIKE`.
fn like(pattern: &str, escape: &str, ignores_case: bool) -> String {
    let mut regex = String::from(if ignores_case { "(?is)^" } else { "(?s)^" });
    let mut is_escaped = false;
    for c in pattern.chars() {
        match (std::mem::take(&mut is_escaped), c) {
            (false, _) if escape.starts_with(c) => is_escaped = true,
            (false, '%') => regex += ".*",
            (false, '_') => regex += ".",
            _ => regex += &regex_lite::escape(&c.to_string()),
        }
    }
    regex + "$"
}
