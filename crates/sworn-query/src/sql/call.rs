//! Calls written as `name(…)`, and the aggregates among them.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments, OrderBySort,
};
use sworn_types::time::DAY;
use sworn_types::{Timestamp, Type, Value};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::functions::{self, exactly};
use super::typing::{Kind, Typed, kind, numeric};
use super::{Ast, operators};
use crate::expr::{Comparison, Expr};
use crate::plan::{Aggregate, Statistic};

const INSIDE: &str = "another aggregate";

fn statistic(name: &str) -> Option<Statistic> {
    Some(match name {
        "count" => Statistic::Count,
        "sum" => Statistic::Sum,
        "avg" => Statistic::Average,
        "min" | "bool_and" => Statistic::Min,
        "max" | "bool_or" => Statistic::Max,
        "stddev" | "stddev_samp" => Statistic::Spread { sample: true, root: true },
        "stddev_pop" => Statistic::Spread { sample: false, root: true },
        "variance" | "var_samp" => Statistic::Spread { sample: true, root: false },
        "var_pop" => Statistic::Spread { sample: false, root: false },
        "median" | "percentile_cont" => Statistic::Percentile(0.5),
        "first" => Statistic::First,
        "last" => Statistic::Last,
        _ => return None,
    })
}

/// The name of the function that `call` calls, in lower case.
pub(super) fn function_name(call: &ast::Function) -> String {
    call.name.to_string().to_ascii_lowercase()
}

impl Binder {
    pub(super) fn call(&mut self, call: &ast::Function) -> Bound {
        let name = function_name(call);
        let refuse = |message: &str| Err(Problem::at(&call.name, message));
        let list = match call {
            ast::Function { over: Some(_), .. } => {
                return refuse("OVER is not supported; use GROUP BY, TUMBLE or HOP");
            }
            ast::Function {
                uses_odbc_syntax: false,
                parameters: FunctionArguments::None,
                null_treatment: None,
                args,
                ..
            } => match args {
                FunctionArguments::List(list) if list.clauses.is_empty() => list,
                FunctionArguments::None => return self.bare_word(&name, call),
                _ => return refuse("a call takes only its arguments, and no further clause"),
            },
            _ => return refuse("this form of call is not supported"),
        };
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let mut args = Vec::new();
        for arg in &list.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => args.push(arg),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if name == "count" && !distinct && list.args.len() == 1 =>
                {
                    return self.aggregate(call, Statistic::Count, None, false);
                }
                _ => return refuse("arguments are plain expressions, and * is only for count(*)"),
            }
        }
        match (statistic(&name), name.as_str()) {
            (Some(_), "percentile_cont") if !distinct => self.percentile(call, args),
            _ if !call.within_group.is_empty() => {
                refuse("WITHIN GROUP is only for percentile_cont")
            }
            (Some(Statistic::First | Statistic::Last), _) if distinct || args.len() != 1 => {
                refuse("first and last take one argument, and go by the stream's time column")
            }
            (Some(statistic), _) => exactly(&name, args)
                .map_err(Problem::from)
                .and_then(|[arg]| self.aggregate(call, statistic, Some(arg), distinct)),
            _ if distinct || call.filter.is_some() => {
                refuse("DISTINCT and FILTER are only for aggregates")
            }
            (_, "now") if args.is_empty() => {
                Ok(Typed::literal(Value::Timestamp(self.now()?), Type::TIMESTAMP))
            }
            (_, "nullif") => {
                let [value, other] = exactly(&name, args)?;
                // The result has the type that the two are compared in, so `7 / nullif(n, 0.0)` keeps its fraction.
                let ty = self
                    .bind(other)?
                    .ty
                    .filter(|ty| ty.is_number())
                    .map(|ty| if ty.scale() > 0 { numeric(0u8) } else { ty });
                let null = Typed { ty, ..Typed::untyped(Expr::Literal(Value::Null)) };
                Ok(operators::case(
                    vec![(self.compare(Comparison::EQUAL, value, other)?, null)],
                    Some(self.bind(value)?),
                )?)
            }
            (_, "bucket" | "date_bin") => {
                Ok(functions::bucket(&name, self.bind_all(args)?, self.scope.dialect)?)
            }
            _ => Ok(functions::call(&name, self.bind_all(args)?)?),
        }
    }

    /// A word that PostgreSQL calls without parentheses. `user` is one, and a likely column.
    fn bare_word(&self, name: &str, call: &ast::Function) -> Bound {
        let time = |time| Typed::literal(Value::Timestamp(time), Type::TIMESTAMP);
        match name {
            "current_timestamp" => Ok(time(self.now()?)),
            "current_date" => {
                Ok(time(Timestamp::clamped(self.now()?.nanos().div_euclid(DAY) * DAY))
                    .of_kind(Kind::Date))
            }
            _ => self.column(&ast::Ident::new(call.name.to_string())),
        }
    }

    fn percentile(&mut self, call: &ast::Function, args: Vec<&Ast>) -> Bound {
        let usage = || {
            Problem::at(
                &call.name,
                "write percentile_cont(0.95) WITHIN GROUP (ORDER BY x), with a constant from 0 to 1",
            )
        };
        let ([fraction], [key]) = (args.as_slice(), call.within_group.as_slice()) else {
            return Err(usage());
        };
        let fraction =
            match (self.scalar(fraction, INSIDE)?.coerce(Type::Double)?, &key.options.sort) {
                (Expr::Literal(Value::Double(fraction)), None | Some(OrderBySort::Asc)) => fraction,
                (Expr::Literal(Value::Double(fraction)), Some(OrderBySort::Desc)) => 1.0 - fraction,
                _ => return Err(usage()),
            };
        match (0.0..=1.0).contains(&fraction) {
            true => self.aggregate(call, Statistic::Percentile(fraction), Some(&key.expr), false),
            false => Err(usage()),
        }
    }

    /// Binds an aggregate of `arg`, or of every row.
    fn aggregate(
        &mut self,
        call: &ast::Function,
        statistic: Statistic,
        arg: Option<&Ast>,
        distinct: bool,
    ) -> Bound {
        if let Some(place) = self.scalar_only {
            return Err(Problem::at(&call.name, format!("an aggregate is not allowed in {place}")));
        }
        let written = arg;
        let mut arg = match arg {
            Some(arg) => self.scalar(arg, INSIDE)?,
            None => Typed::literal(Value::Integer(1), Type::Integer),
        };
        if let Some(filter) = &call.filter {
            arg = operators::case(vec![(self.scalar(filter, "FILTER")?, arg)], None)?;
            let value = || written.map_or("1".to_owned(), Ast::to_string);
            self.note_spelling(&arg.expr, || format!("CASE WHEN {filter} THEN {} END", value()));
        }
        let (name, given) = (function_name(call), arg.settled());
        let (ty, result) = match statistic {
            Statistic::Count => (given, Type::Integer),
            _ if name.starts_with("bool_") => (Type::Boolean, Type::Boolean),
            Statistic::Min | Statistic::Max | Statistic::First | Statistic::Last => (given, given),
            _ if !given.is_number() => {
                let remedy = super::typing::remedy(given).unwrap_or_default();
                return Err(format!("{name} takes a number, not {}{remedy}", kind(given)).into());
            }
            Statistic::Percentile(_) => (Type::Double, Type::Double),
            Statistic::Sum if given != Type::Double => (given, numeric(given.scale())),
            Statistic::Average if given != Type::Double => (given, numeric(0u8)),
            _ => (given, Type::Double),
        };
        let kind = if result == given { arg.kind } else { Kind::Plain };
        let argument = Typed::new(arg.coerce(ty)?, ty);
        match (self.scope.weight, statistic) {
            (Some(weight), Statistic::Count | Statistic::Sum | Statistic::Average) if !distinct => {
                Ok(self.estimate(statistic, argument, weight)?)
            }
            _ => Ok(self
                .register(Aggregate { statistic, argument: argument.expr, ty, distinct }, result)
                .of_kind(kind)),
        }
    }

    /// The input that stands for an aggregate, whose result has this type.
    pub(super) fn register(&mut self, aggregate: Aggregate, result: Type) -> Typed {
        let index = self
            .aggregates
            .iter()
            .position(|known| *known == aggregate)
            .unwrap_or(self.aggregates.len());
        if index == self.aggregates.len() {
            self.aggregates.push(aggregate);
        }
        Typed::new(Expr::Input(self.first_aggregate() + index), result)
    }

    /// The number of the input that stands for the first aggregate.
    pub(super) fn first_aggregate(&self) -> usize {
        self.scope.types.len() + 1
    }

    fn now(&self) -> Result<Timestamp, String> {
        self.now.ok_or(
            "the current time has no one value in a continuous query or a stored column".into(),
        )
    }
}
