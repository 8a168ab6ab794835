//! From `sqlparser`'s expressions to typed ones.

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator as Op, CastKind, InTarget, Subscript, UnaryOperator,
};
use sworn_types::{Type, Value};

use super::binder::{Binder, Bound};
use super::casts::cast;
use super::error::Problem;
use super::forms::plain_call;
use super::functions::builtin;
use super::literals::{self, number};
use super::typing::Typed;
use super::{Ast, arrays, operators};
use crate::expr::{Arithmetic, Comparison, Expr, Function};

impl Binder {
    pub(super) fn expression(&mut self, ast: &Ast) -> Bound {
        let typed = self.defined(ast)?.map_or_else(|| self.form(ast), Ok)?;
        // These repeat their operands.
        if plain_call(ast).is_some_and(|(name, _)| name == "bucket" || name == "time_bucket") {
            self.spend(typed.expr.size())?;
        }
        Ok(typed)
    }

    /// Operators and functions learn the query's zone from their operands.
    pub(super) fn zoned(&self, typed: Typed) -> Typed {
        Typed { zone: self.zone, ..typed }
    }

    fn form(&mut self, ast: &Ast) -> Bound {
        let truth = |value| Typed::literal(Value::Boolean(value), Type::Boolean);
        let is_null = |value: Typed| Typed::call(Function::IsNull, [value.expr], Type::Boolean);
        Ok(match ast {
            Ast::Nested(inner) => self.bind(inner)?,
            Ast::Identifier(name) => self.column(name)?,
            Ast::CompoundIdentifier(parts) => self.dotted(parts)?,
            Ast::Value(literal) => literals::value(&literal.value)?,
            Ast::TypedString(typed) => {
                cast(self.zoned(literals::value(&typed.value.value)?), &typed.data_type)?
            }
            Ast::Interval(interval) => literals::interval(interval)?,
            Ast::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => cast(self.bind(expr)?, data_type)?,
            Ast::Function(call) => self.time_call(ast)?.map_or_else(|| self.call(call), Ok)?,
            Ast::Array(array) => arrays::of(self.bind_all(&array.elem)?)?,
            Ast::CompoundFieldAccess { root, access_chain } => {
                self.subscript(root, access_chain)?
            }
            Ast::Collate { expr, collation } => {
                let name = collation.to_string().to_ascii_lowercase().replace('"', "");
                if !["c", "posix", "default", "ucs_basic"]
                    .contains(&name.trim_start_matches("pg_catalog."))
                {
                    return Err(Problem::at(
                        collation,
                        "text sorts by its bytes, so the only collation is \"C\"",
                    ));
                }
                self.bind(expr)
                    .and_then(|text| Ok(text.clone().coerce(Type::Text).map(|_| text)?))?
            }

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
            Ast::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => {
                operators::binary("#", self.bind(expr)?, Typed::integer(-1))?
            }
            Ast::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, &compare_op.to_string(), true, right)?
            }
            Ast::AllOp { left, compare_op, right } => {
                self.quantified(left, &compare_op.to_string(), false, right)?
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
            Ast::IsNotDistinctFrom(a, b) => self.same(a, b)?,
            Ast::IsDistinctFrom(a, b) => self.same(a, b)?.not_if(true),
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
            Ast::Like { negated, any, expr, pattern, escape_char }
            | Ast::ILike { negated, any, expr, pattern, escape_char } => {
                let any_case = matches!(ast, Ast::ILike { .. });
                let symbol = format!(
                    "{}~~{}",
                    if *negated { "!" } else { "" },
                    if any_case { "*" } else { "" }
                );
                // `sqlparser` reads `ALL (…)` here as a call.
                let all =
                    plain_call(pattern).filter(|(name, _)| name == "all").map(|(_, args)| args);
                match (any, all.as_deref(), escape_char) {
                    (true, _, None) => self.quantified(expr, &symbol, true, pattern)?,
                    (false, Some([(None, patterns)]), None) => {
                        self.quantified(expr, &symbol, false, patterns)?
                    }
                    (false, None, _) => {
                        let escape = self.escape(escape_char.as_deref())?;
                        operators::like(self.bind(expr)?, self.bind(pattern)?, escape, any_case)?
                            .not_if(*negated)
                    }
                    _ => {
                        return Err("LIKE ANY and LIKE ALL take one array, and no ESCAPE"
                            .to_owned()
                            .into());
                    }
                }
            }
            Ast::SimilarTo { negated, expr, pattern, escape_char } => {
                let escape =
                    Typed::quoted(&String::from_iter(self.escape(escape_char.as_deref())?));
                let regex = builtin("similar_to_escape", [self.bind(pattern)?, escape])?;
                operators::binary("~", self.bind(expr)?, regex)?.not_if(*negated)
            }
            Ast::IsJson { expr, kind, unique_keys: None, negated } => {
                let kind = kind
                    .as_ref()
                    .map_or("value".into(), |kind| kind.to_string().to_ascii_lowercase());
                builtin("json is", [self.bind(expr)?, Typed::quoted(&kind)])?.not_if(*negated)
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

    fn subscript(&mut self, root: &Ast, chain: &[AccessExpr]) -> Bound {
        let usage = || "an array takes one subscript, as in a[1] or a[2:3]".to_owned();
        let Some((AccessExpr::Subscript(subscript), dots)) = chain.split_last() else {
            return Err(usage().into());
        };
        let name =
            |ast: &Ast| if let Ast::Identifier(name) = ast { Some(name.clone()) } else { None };
        let dotted =
            dots.iter().map(|it| if let AccessExpr::Dot(part) = it { name(part) } else { None });
        let array = match dots {
            [] => self.bind(root)?,
            _ => self.bind(&Ast::CompoundIdentifier(
                [name(root)].into_iter().chain(dotted).collect::<Option<_>>().ok_or_else(usage)?,
            ))?,
        };
        Ok(match subscript {
            Subscript::Index { index } => arrays::at(array, self.bind(index)?)?,
            Subscript::Slice { lower_bound, upper_bound, stride: None } => {
                let mut bound = |ast: &Option<Ast>, or| {
                    ast.as_ref().map_or(Ok(Typed::integer(or)), |ast| self.bind(ast))
                };
                arrays::slice(array, bound(lower_bound, 1)?, bound(upper_bound, i64::MAX)?)?
            }
            Subscript::Slice { .. } => return Err(usage().into()),
        })
    }

    fn binary(&mut self, left: &Ast, op: &Op, right: &Ast) -> Bound {
        let symbol = match op {
            Op::Overlaps => return self.overlaps(left, right),
            Op::PGCustomBinaryOperator(path) => path.join(".").replace("pg_catalog.", ""),
            _ => op.to_string(),
        };
        if ["+", "-", "*", "/", "%", "^"].contains(&symbol.as_str()) && ends_in_complement(left) {
            return Err(
                format!("write ~(x {symbol} y) or (~x) {symbol} y, to say which is meant").into()
            );
        } else if let Some(comparison) = operators::comparison(&symbol) {
            return self.compare(comparison, left, right);
        }
        let (a, b) = (self.bind(left)?, self.bind(right)?);
        Ok(match symbol.as_str() {
            "+" => self.scope.dialect.add(Arithmetic::Add, a, b),
            "-" => self.scope.dialect.add(Arithmetic::Subtract, a, b),
            symbol => operators::binary(symbol, a, b),
        }?)
    }

    fn escape(&mut self, ast: Option<&Ast>) -> Bound<Option<char>> {
        let Some(ast) = ast else { return Ok(Some('\\')) };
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

/// `sqlparser` gives `~` a narrower operand than PostgreSQL does.
fn ends_in_complement(mut ast: &Ast) -> bool {
    loop {
        ast = match ast {
            Ast::UnaryOp { op: UnaryOperator::BitwiseNot, .. } => return true,
            Ast::UnaryOp { expr: last, .. } | Ast::BinaryOp { right: last, .. } => last,
            _ => return false,
        }
    }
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
