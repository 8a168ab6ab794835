//! A `WHERE` on its own, as a view and `DELETE` have one.

use sqlparser::ast::{self, BinaryOperator, InTarget};
use sworn_types::{Batch, Schema, Summary, Timestamp};

use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::error::Problem;
use super::expression::unwrapped;
use super::scope::Scope;
use super::{Ast, SqlError, with_stack_for};
use crate::expr::{EvalError, Expr};
use crate::plan::{Need, Plan};

/// A test of a stream's rows.
#[derive(Debug)]
pub struct Condition {
    plan: Plan,
}

impl Condition {
    /// Binds `text` to all the columns of a stream.
    pub fn new(text: &str, schema: &Schema, now: Timestamp) -> Result<Self, SqlError> {
        with_stack_for(text, || {
            let ast = Clauses::whole(tokenize(text)?, Clauses::expr)?;
            Self::bind(Some(&ast), schema, &mut Binder::new(Scope::of(schema, ""), Some(now)))
        })
    }

    /// The values that `text` lists, if it is `column = value` or `column IN (…)`.
    pub fn listed(text: &str, schema: &Schema, column: usize) -> Option<Vec<String>> {
        let ast = with_stack_for(text, || {
            let ast = Clauses::whole(tokenize(text)?, Clauses::expr)?;
            Ok(listing(&ast, &mut Binder::new(Scope::of(schema, ""), None)))
        });
        ast.ok()?.filter(|(id, _)| *id == column).map(|(_, values)| values)
    }

    pub(super) fn bind(
        ast: Option<&Ast>,
        schema: &Schema,
        binder: &mut Binder,
    ) -> Result<Self, Problem> {
        let terms = ast.map_or(Ok(Vec::new()), |ast| binder.conjuncts(ast, "WHERE"))?;
        Ok(Self { plan: Plan::filtering(schema.types(), schema.time(), terms) })
    }

    /// The IDs of the columns that it reads.
    pub fn reads(&self) -> Vec<usize> {
        self.plan.deciding_columns()
    }

    /// Whether any of the rows behind a summary could meet it.
    pub fn may_hold(&self, summary: &Summary) -> bool {
        self.plan.need(summary.into()) != Need::Nothing
    }

    /// Whether each row of a batch that has every column meets it. A row on which it fails does
    /// not, and the first such failure comes too.
    pub fn test(&self, batch: &Batch) -> (Vec<bool>, Option<EvalError>) {
        self.plan.test(batch)
    }
}

fn listing(ast: &Ast, binder: &mut Binder) -> Option<(usize, Vec<String>)> {
    let (column, values) = match unwrapped(ast) {
        Ast::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            (left, std::slice::from_ref(&**right))
        }
        Ast::In { expr, target: InTarget::List(list), negated: false, global: false } => {
            (expr, list.as_slice())
        }
        _ => return None,
    };
    let Expr::Input(id) = binder.bind(column).ok()?.expr else { return None };
    let text = |value: &Ast| match value {
        Ast::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text) | ast::Value::Number(text, _),
            ..
        }) => Some(text.clone()),
        _ => None,
    };
    Some((id, values.iter().map(text).collect::<Option<_>>()?))
}
