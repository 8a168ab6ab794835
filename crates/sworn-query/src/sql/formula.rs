//! Stored computed columns.

use sworn_types::schema::SEQ;
use sworn_types::{Column, ColumnBuilder, Schema, Type};

use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::dates::Dialect;
use super::error::Problem;
use super::scope::Scope;
use super::typing::Typed;
use super::{SqlError, with_stack_for};
use crate::expr::{EvalError, Expr};

/// An expression that fills one column from those before it.
#[derive(Debug)]
pub struct Formula {
    expr: Expr,
    ty: Type,
}

/// Why a computed column has no value for a row.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum FormulaError {
    #[error("{0}")]
    Failed(#[from] EvalError),
    #[error("{value} does not fit {ty}; round it in the expression, or widen the column")]
    DoesNotFit { value: String, ty: Type },
}

impl Formula {
    /// Binds `text` to the columns of `schema` that come before `id`. It is to fill a column of
    /// type `ty` or, with none, of its own type.
    pub fn new(text: &str, schema: &Schema, id: usize, ty: Option<Type>) -> Result<Self, SqlError> {
        // A column that format 1 declared may use the difference of two dates as an interval.
        Self::bind(text, schema, id, ty, Dialect::Current)
            .or_else(|why| Self::bind(text, schema, id, ty, Dialect::Format1).or(Err(why)))
    }

    fn bind(
        text: &str,
        schema: &Schema,
        id: usize,
        ty: Option<Type>,
        dialect: Dialect,
    ) -> Result<Self, SqlError> {
        with_stack_for(text, || {
            let ast = Clauses::whole(tokenize(text)?, Clauses::expr)?;
            let mut scope = Scope { dialect, ..Scope::of(schema, "") };
            scope.columns.truncate(id);
            let typed: Typed = Binder::new(scope, None).scalar(&ast, "a stored column")?;
            let ty = ty.unwrap_or(typed.settled());
            match typed.operand(ty) {
                _ if ty == Type::Interval => Err(Problem::at(&ast, "an interval cannot be stored")),
                expr => Ok(Self { expr: expr.map_err(|why| Problem::at(&ast, why))?, ty }),
            }
        })
    }

    /// The type of the column.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The column for the rows in `earlier`, which has the columns before it. An error comes
    /// with the place of its row.
    pub fn fill(&self, earlier: &[Column]) -> Result<Column, (usize, FormulaError)> {
        let rows = earlier[SEQ].words().len();
        let mut column = ColumnBuilder::new(self.ty, rows);
        for row in 0..rows {
            let value =
                self.expr.eval(&|id| earlier[id].value(row)).map_err(|why| (row, why.into()))?;
            let misfit =
                || (row, FormulaError::DoesNotFit { value: value.to_string(), ty: self.ty });
            column.push_value(&value).ok_or_else(misfit)?;
        }
        Ok(column.finish())
    }
}
