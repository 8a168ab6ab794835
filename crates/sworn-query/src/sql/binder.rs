//! The state in which a query's expressions are bound.

use sqlparser::ast::{Ident, Spanned};
use sqlparser::tokenizer::{Location, Span};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::take;
use sworn_types::schema::{MAX_COLUMNS, same_name};
use sworn_types::{Timestamp, Type};

use super::Ast;
use super::error::Problem;
use super::relation::Context;
use super::scope::{Named, Scope};
use super::subquery::Subquery;
use super::syntax;
use super::typing::Typed;
use crate::expr::Expr;
use crate::plan::Aggregate;
use crate::tree::{Allocator, Defined, Frame, Generator, Ids, Over};
use crate::zone::Zone;

/// A hundred operators, and the operand under them.
const MAX_DEPTH: usize = 101;
/// `BETWEEN`, `IN` and the like repeat their operand, which could grow without this limit.
const MAX_TERMS: usize = 100_000;

/// Resolves names and checks types.
#[derive(Default)]
pub(super) struct Binder {
    pub(super) scope: Scope,
    /// Those of the queries around this one, with the nearest last.
    pub(super) outer: Vec<Scope>,
    pub(super) level: Level,
    pub(super) ids: Allocator,
    /// For each column that has been named, how many scopes are around its own.
    pub(super) named: RefCell<Vec<usize>>,
    /// What a whole query has, and an expression on its own lacks.
    pub(super) context: Context,
    /// The value of `now()`, where it has just one.
    pub(super) now: Option<Timestamp>,
    /// The zone of the calendar, if it is not UTC.
    pub(super) zone: Option<Zone>,

    /// The place being bound, if aggregates are not allowed there.
    pub(super) scalar_only: Option<&'static str>,
    /// That of the last estimate to be bound.
    pub(super) margin: Option<Typed>,
    /// How each small expression was written, if that is wanted.
    pub(super) spellings: Option<Vec<(Expr, String)>>,
    depth: usize,
    terms: usize,
}

/// What the expressions of one `SELECT` need to have computed for them.
#[derive(Default)]
pub(super) struct Level {
    /// The columns of its `FROM`,
    pub(super) own: Ids,
    /// and the places of the streams that those are from, as bits.
    pub(super) streams: u64,
    pub(super) aggregates: Defined<Aggregate>,
    /// Whether it has groups, whatever aggregates it has.
    pub(super) is_grouped: bool,
    /// The arguments of each `GROUPING`.
    pub(super) groupings: Defined<(Vec<Expr>, Span)>,
    pub(super) subqueries: Vec<Subquery>,
    /// The value of each, by where it starts. `BETWEEN` and its like bind an operand more than once.
    pub(super) answers: BTreeMap<Location, Typed>,
    pub(super) generators: Defined<Generator>,
    pub(super) windows: Vec<Over>,
    pub(super) named_windows: Vec<(Ident, syntax::Over)>,
    /// The place being bound, if window functions and series are not allowed there.
    pub(super) before_windows: Option<&'static str>,
    /// The place among `windows` of the one that aggregates are over for now, and their frame.
    pub(super) over: Option<(usize, Frame)>,
}

/// A problem with a place, or a message about the expression that is being bound.
pub(super) type Bound<T = Typed> = Result<T, Problem>;

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new(Span::empty(), message)
    }
}

impl Binder {
    /// For expressions over the columns of one stream, with their own IDs. The turn follows those.
    pub(super) fn new(scope: Scope, now: Option<Timestamp>) -> Self {
        let level = Level { own: (0..=MAX_COLUMNS).collect(), ..Level::default() };
        Self { scope, now, level, ids: Allocator(MAX_COLUMNS + 1), ..Self::default() }
    }

    /// Binds a query within the one that is being bound.
    pub(super) fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Bound<T>) -> Bound<T> {
        self.outer.push(take(&mut self.scope));
        self.depth += 1;
        let around = (take(&mut self.level), self.scalar_only.take(), self.margin.take());
        let bound = self.spend(1).and_then(|()| bind(self));
        (self.level, self.scalar_only, self.margin) = around;
        self.depth -= 1;
        self.scope = self.outer.pop().unwrap_or_default();
        bound
    }

    pub(super) fn bind(&mut self, ast: &Ast) -> Bound {
        self.depth += 1;
        let bound = self
            .spend(1)
            .and_then(|()| self.subquery(ast).transpose().unwrap_or_else(|| self.expression(ast)))
            .map(|typed| self.zoned(typed))
            .and_then(|typed| match &typed.expr {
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

    /// Binds one in a `place` that allows aggregates, but no window functions.
    pub(super) fn unwindowed(&mut self, ast: &Ast, place: &'static str) -> Bound {
        let outer = self.level.before_windows.replace(place);
        let bound = self.bind(ast);
        self.level.before_windows = outer;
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

    /// The column of this name in the nearest scope that has one, and its own spelling of that.
    pub(super) fn find(
        &self,
        qualifier: Option<&str>,
        name: &str,
    ) -> Result<Option<&Named>, String> {
        // Spellings are of one stream's columns, whatever each query calls that.
        let qualifier = qualifier.filter(|_| self.spellings.is_none());
        for (depth, scope) in
            Vec::from_iter(self.outer.iter().chain([&self.scope]).enumerate()).into_iter().rev()
        {
            match scope.find(qualifier, name)? {
                None if qualifier.is_none() || scope.under(qualifier).next().is_none() => {}
                found => return Ok(found.inspect(|_| self.named.borrow_mut().push(depth))),
            }
        }
        Ok(None)
    }

    /// The same for a name with dots: `stream.column`, or a column as nested JSON gives.
    pub(super) fn find_dotted(&self, parts: &[Ident]) -> Result<Option<&Named>, String> {
        let names = Vec::from_iter(parts.iter().map(|part| part.value.as_str()));
        let qualified = |skip: usize| self.find(Some(names[skip]), &names[skip + 1..].join("."));
        match qualified(0)? {
            None if names.len() > 2 && same_name(names[0], "public") => qualified(1),
            None => self.find(None, &names.join(".")),
            found => Ok(found),
        }
    }

    pub(super) fn column(&mut self, name: &Ident) -> Bound {
        let found = self.find(None, &name.value).map(|it| it.map(|it| it.value.clone()));
        self.found(found, name)
    }

    fn found(
        &mut self,
        found: Result<Option<Typed>, String>,
        Ident { value: name, span, quote_style }: &Ident,
    ) -> Bound {
        let value = found.map_err(|why| Problem::new(*span, why))?.ok_or_else(|| {
            let known = self.scope.under(None).filter(|column| !column.is_system).take(24);
            let known = Vec::from_iter(known.map(|column| column.name.as_str())).join(", ");
            let hint = if quote_style.is_some() { " (text goes in single quotes)" } else { "" };
            let has = if known.is_empty() { "" } else { "; the stream has " };
            Problem::new(*span, format!("there is no column named {name:?}{hint}{has}{known}"))
        })?;
        self.spend(value.expr.size() - 1).map(|()| value)
    }

    pub(super) fn dotted(&mut self, parts: &[Ident]) -> Bound {
        let found = self.find_dotted(parts).map(|it| it.map(|it| it.value.clone()));
        self.found(
            found,
            &Ident::new(Vec::from_iter(parts.iter().map(|it| it.value.as_str())).join(".")),
        )
    }
}
