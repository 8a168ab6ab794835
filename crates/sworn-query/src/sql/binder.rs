//! The state in which a query's expressions are bound.

use sqlparser::ast::{Ident, Spanned};
use sworn_types::{Timestamp, Type};

use super::Ast;
use super::error::Problem;
use super::scope::{Named, Scope};
use super::typing::Typed;
use crate::expr::Expr;
use crate::plan::Aggregate;
use crate::zone::Zone;

/// A hundred operators, and the operand under them.
const MAX_DEPTH: usize = 101;
/// `BETWEEN`, `IN` and the like repeat their operand, which could grow without this limit.
const MAX_TERMS: usize = 100_000;

/// Resolves names and checks types.
///
/// Inputs are numbered: those of the scope, then the turn, then `aggregates`.
pub(super) struct Binder {
    pub(super) scope: Scope,
    /// The value of `now()`, where it has just one.
    pub(super) now: Option<Timestamp>,
    /// The zone of the calendar, if it is not UTC.
    #[expect(dead_code, reason = "no query can name one")]
    pub(super) zone: Option<Zone>,
    pub(super) aggregates: Vec<Aggregate>,
    /// The place being bound, if aggregates are not allowed there.
    pub(super) scalar_only: Option<&'static str>,
    /// That of the last estimate to be bound.
    pub(super) margin: Option<Typed>,
    /// How each small expression was written, if that is wanted.
    pub(super) spellings: Option<Vec<(Expr, String)>>,
    depth: usize,
    terms: usize,
}

/// A problem with a place, or a message about the expression that is being bound.
pub(super) type Bound<T = Typed> = Result<T, Problem>;

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new(sqlparser::tokenizer::Span::empty(), message)
    }
}

impl Binder {
    pub(super) fn new(scope: Scope, now: Option<Timestamp>) -> Self {
        Self {
            scope,
            now,
            zone: None,
            aggregates: Vec::new(),
            scalar_only: None,
            margin: None,
            spellings: None,
            depth: 0,
            terms: 0,
        }
    }

    pub(super) fn bind(&mut self, ast: &Ast) -> Bound {
        self.depth += 1;
        let bound =
            self.spend(1).and_then(|()| self.expression(ast)).and_then(|typed| match &typed.expr {
                literal @ Expr::Literal(_) => self.spend(literal.size() - 1).map(|()| typed),
                _ => Ok(typed),
            });
        self.depth -= 1;
        if let (Ok(typed), false) = (&bound, matches!(ast, Ast::Nested(_))) {
            self.note_spelling(&typed.expr, || ast.to_string());
        }
        bound.map_err(|problem| problem.or_at(|| ast.span()))
    }

    pub(super) fn note_spelling(&mut self, expr: &Expr, sql: impl FnOnce() -> String) {
        if let Some(spellings) = &mut self.spellings
            && !expr.children().is_empty()
            && expr.size() <= super::shape::MAX_TERMS
        {
            spellings.push((expr.clone(), sql()));
        }
    }

    /// Counts `terms` more toward the size of the query.
    pub(super) fn spend(&mut self, terms: usize) -> Bound<()> {
        self.terms += terms;
        match self.depth > MAX_DEPTH || self.terms > MAX_TERMS {
            true => Err("the query's expressions are too deep or too large".to_owned().into()),
            false => Ok(()),
        }
    }

    /// Binds an expression in a `place` that allows no aggregates.
    pub(super) fn scalar(&mut self, ast: &Ast, place: &'static str) -> Bound {
        let outer = self.scalar_only.replace(place);
        let bound = self.bind(ast);
        self.scalar_only = outer;
        bound
    }

    pub(super) fn bind_all<'e>(
        &mut self,
        asts: impl IntoIterator<Item = &'e Ast>,
    ) -> Bound<Vec<Typed>> {
        asts.into_iter().map(|ast| self.bind(ast)).collect()
    }

    /// Binds a condition, as the terms that must all be true.
    pub(super) fn conjuncts(&mut self, ast: &Ast, place: &'static str) -> Bound<Vec<Expr>> {
        let condition = self.scalar(ast, place)?.coerce(Type::Boolean);
        Ok(condition.map_err(|why| Problem::at(ast, why))?.into_conjuncts())
    }

    pub(super) fn column(&self, Ident { value: name, span, quote_style }: &Ident) -> Bound {
        let found = self.scope.find(None, name).map_err(|why| Problem::new(*span, why))?;
        found.map(Named::typed).ok_or_else(|| {
            let known = self.scope.under(None).filter(|column| !column.is_system).take(24);
            let known = Vec::from_iter(known.map(|column| column.name.as_str())).join(", ");
            let hint = if quote_style.is_some() { " (text goes in single quotes)" } else { "" };
            Problem::new(
                *span,
                format!("there is no column named {name:?}{hint}; the stream has {known}"),
            )
        })
    }

    /// `stream.column`, or a column with dots in its name, as nested JSON gives.
    pub(super) fn dotted(&self, parts: &[Ident]) -> Bound {
        let names = Vec::from_iter(parts.iter().map(|part| part.value.as_str()));
        match self.scope.find(names.first().copied(), &names[1..].join("."))? {
            Some(column) => Ok(column.typed()),
            None => self.column(&Ident::new(names.join("."))),
        }
    }
}
