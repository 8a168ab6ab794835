//! The scalar calls that are more than a name and values: those with keywords or named arguments,
//! and those that need the current time.

use sqlparser::ast::{
    self, CeilFloorKind, DateTimeField, FunctionArg, FunctionArgExpr, FunctionArguments,
    TrimWhereField,
};
use sworn_types::{Type, Value};

use super::binder::{Binder, Bound};
use super::literals::number;
use super::times::INTERVAL_PARTS;
use super::typing::Typed;
use super::{Ast, functions};
use crate::Kind;
use crate::expr::Expr;

impl Binder {
    /// Functions that SQL writes with keywords.
    pub(super) fn special_call(&mut self, ast: &Ast) -> Bound {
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
            Ast::AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            Ast::Overlay { expr, overlay_what, overlay_from, overlay_for } => (
                "overlay",
                [expr, overlay_what, overlay_from]
                    .into_iter()
                    .chain(overlay_for)
                    .map(|it| &**it)
                    .collect(),
            ),
            Ast::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Ast::Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
                return Ok(functions::call(
                    "substring",
                    vec![self.bind(expr)?, number("1")?, self.bind(count)?],
                )?);
            }
            Ast::Substring { expr, substring_from, substring_for, shorthand, .. } => (
                if *shorthand { "substr" } else { "substring" },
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

    /// The calls that need the current time, or that have named arguments.
    pub(super) fn time_call(&mut self, ast: &Ast) -> Bound<Option<Typed>> {
        let Some((name, args)) = plain_call(ast) else { return Ok(None) };
        let now = |this: &Self| {
            this.now().map(|now| this.zoned(Typed::literal(Value::Timestamp(now), Type::TIMESTAMP)))
        };
        let today = |this: &Self| functions::call("date", vec![now(this)?]);
        Ok(Some(match (name.as_str(), args.as_slice()) {
            ("statement_timestamp" | "transaction_timestamp", []) => now(self)?,
            ("current_date", []) => today(self)?,
            ("localtimestamp", []) => {
                Typed::new(now(self)?.into_time(Kind::Local, Type::TIMESTAMP)?, Type::TIMESTAMP)
                    .of_kind(Kind::Local)
            }
            ("age", [(None, time)]) => {
                functions::call("age", vec![today(self)?, self.bind(time)?])?
            }
            ("make_interval", _) => {
                let mut parts = [const { None }; INTERVAL_PARTS.len()];
                for (index, (name, count)) in args.into_iter().enumerate() {
                    let place = name.map_or(Some(index), |name| {
                        INTERVAL_PARTS.iter().position(|it| *it == name)
                    });
                    let part =
                        place.and_then(|place| parts.get_mut(place)).filter(|part| part.is_none());
                    let usage = || {
                        format!("make_interval takes each of {} once", INTERVAL_PARTS.join(", "))
                    };
                    *part.ok_or_else(usage)? = Some(self.bind(count)?);
                }
                functions::call(&name, parts.map(|part| part.unwrap_or(Typed::integer(0))).into())?
            }
            _ => return Ok(None),
        }))
    }
}

/// An argument, and its name if it has one.
type Argument<'a> = (Option<String>, &'a Ast);

/// The name and the arguments of a call that has no other clause.
pub(super) fn plain_call(ast: &Ast) -> Option<(String, Vec<Argument<'_>>)> {
    let Ast::Function(ast::Function {
        name,
        args,
        within_group,
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
    }) = ast
    else {
        return None;
    };
    let args = match args {
        _ if !within_group.is_empty() => return None,
        FunctionArguments::None => &[][..],
        FunctionArguments::List(list)
            if list.clauses.is_empty() && list.duplicate_treatment.is_none() =>
        {
            &list.args
        }
        _ => return None,
    };
    let lower = |name: &dyn ToString| name.to_string().to_ascii_lowercase();
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some((None, arg)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(arg), .. } => {
            Some((Some(lower(name)), arg))
        }
        FunctionArg::ExprNamed { name, arg: FunctionArgExpr::Expr(arg), .. } => {
            Some((Some(lower(name)), arg))
        }
        _ => None,
    });
    Some((lower(name).replace("pg_catalog.", ""), args.collect::<Option<_>>()?))
}
