//! Calls written as `name(…)`.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, NullTreatment, OrderByExpr,
};
use sworn_types::{Timestamp, Type, Value};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::functions::exactly;
use super::typing::{Typed, numeric};
use super::{Ast, functions, operators};
use crate::expr::{Comparison, Expr};

/// A call, with all that it can have besides its arguments.
pub(super) struct Call<'a> {
    pub(super) name: String,
    /// `count(*)` has none.
    pub(super) args: Vec<&'a Ast>,
    pub(super) distinct: bool,
    pub(super) order_by: &'a [OrderByExpr],
    pub(super) within_group: &'a [OrderByExpr],
    pub(super) filter: Option<&'a Ast>,
    pub(super) nulls: Option<NullTreatment>,
}

/// The name of the function that `call` calls, in lower case.
pub(super) fn function_name(call: &ast::Function) -> String {
    let name = call.name.to_string().to_ascii_lowercase().replace('"', "");
    name.strip_prefix("pg_catalog.").map_or_else(|| name.clone(), str::to_owned)
}

impl<'a> Call<'a> {
    fn new(
        call: &'a ast::Function,
        list: &'a ast::FunctionArgumentList,
    ) -> Result<Self, &'static str> {
        let mut this = Self {
            name: function_name(call),
            args: Vec::new(),
            distinct: list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            order_by: &[],
            within_group: &call.within_group,
            filter: call.filter.as_deref(),
            nulls: call.null_treatment,
        };
        for clause in &list.clauses {
            let FunctionArgumentClause::OrderBy(keys) = clause else {
                return Err("this clause is not supported in a call");
            };
            this.order_by = keys;
        }
        for arg in &list.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => this.args.push(arg),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if this.name == "count" && !this.distinct && list.args.len() == 1 => {}
                _ => return Err("arguments are plain expressions, and * is only for count(*)"),
            }
        }
        (this.name != "count" || !list.args.is_empty()).then_some(this).ok_or("write count(*)")
    }

    /// Whether it has no more than its arguments.
    pub(super) fn is_plain(&self) -> bool {
        !self.distinct
            && self.order_by.is_empty()
            && self.within_group.is_empty()
            && self.filter.is_none()
    }
}

impl Binder {
    pub(super) fn call(&mut self, written: &ast::Function) -> Bound {
        match (&written.args, &written.parameters, written.uses_odbc_syntax) {
            (FunctionArguments::None, FunctionArguments::None, false) => {
                self.bare_word(&function_name(written), written)
            }
            (FunctionArguments::List(list), FunctionArguments::None, false) => {
                match (Call::new(written, list), &written.over) {
                    (Ok(call), Some(window)) => self.over(&call, window),
                    (Ok(call), None) => {
                        self.aggregate(&call).transpose().unwrap_or_else(|| self.function(call))
                    }
                    (Err(why), _) => Err(Problem::at(&written.name, why)),
                }
            }
            _ => Err(Problem::at(&written.name, "this form of call is not supported")),
        }
    }

    fn function(&mut self, call: Call<'_>) -> Bound {
        if !call.is_plain() || call.nulls.is_some() {
            return Err("DISTINCT, FILTER, ORDER BY and WITHIN GROUP are only for aggregates"
                .to_owned()
                .into());
        }
        let Call { name, args, .. } = call;
        match name.as_str() {
            "grouping" => self.grouping(args),
            _ if super::over::is_window_function(&name) => Err(format!("{name} needs OVER").into()),
            _ if super::generators::is_generator(&name) => self.generated(&name, args),
            "now" if args.is_empty() => {
                Ok(Typed::literal(Value::Timestamp(self.now()?), Type::TIMESTAMP))
            }
            "nullif" => {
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
            "bucket" | "date_bin" => {
                Ok(functions::bucket(&name, self.bind_all(args)?, self.scope.dialect)?)
            }
            _ => Ok(functions::call(&name, self.bind_all(args)?)?),
        }
    }

    /// A word that PostgreSQL calls without parentheses. `user` is one, and a likely column.
    fn bare_word(&mut self, name: &str, call: &ast::Function) -> Bound {
        let time = |time| Typed::literal(Value::Timestamp(time), Type::TIMESTAMP);
        match name {
            "current_timestamp" => Ok(time(self.now()?)),
            _ => self.column(&ast::Ident::new(call.name.to_string())),
        }
    }

    pub(super) fn now(&self) -> Result<Timestamp, String> {
        self.now.ok_or(
            "the current time has no one value in a continuous query or a stored column".into(),
        )
    }
}
