//! A single `SELECT` of one stream, which is all that a view, a task or a roll-up can be.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use super::Query;
use super::binder::{Binder, Bound};
use super::clauses::Clauses;
use super::error::Problem;
use super::syntax::{Block, Body, Factor, Select, Source, Tail, Windowing};
use crate::expr::Expr;
use crate::plan::{Grouping, Plan, SortKey};
use crate::tree::truth;

/// The parts of such a query.
#[derive(Clone, Copy)]
pub(super) struct Flat<'a> {
    pub(super) select: &'a Select,
    pub(super) tail: &'a Tail,
    pub(super) stream: &'a Ident,
    pub(super) qualifier: &'a str,
    pub(super) windowing: Option<&'a Windowing>,
}

impl Query {
    /// Its parts, if it is no more than that.
    pub(super) fn flat(&self) -> Option<Flat<'_>> {
        let (syntax, mut blocks) = (&self.syntax, self.syntax.blocks.values());
        let (Some(Block { body: Body::Select(select), tail, .. }), None) =
            (blocks.next(), blocks.next())
        else {
            return None;
        };
        let Some(Source { factor: Factor::Name(stream, windowing), alias, .. }) = &select.from
        else {
            return None;
        };
        let is_flat = syntax.windows.is_empty()
            && (select.windows.is_empty()
                && select.qualify.is_none()
                && select.distinct_on.is_empty())
            && select.grouping.sets.is_none()
            && alias.iter().all(|alias| alias.columns.is_empty())
            && self.closing.zone.is_none();
        let qualifier = &alias.as_ref().map_or(stream, |alias| &alias.name).value;
        is_flat.then_some(Flat { select, tail, stream, qualifier, windowing: windowing.as_deref() })
    }

    /// Where it starts.
    pub(super) fn span(&self) -> Span {
        self.syntax.root.map_or(Span::empty(), |root| self.syntax.blocks[&root].span)
    }
}

impl Clauses {
    /// The query of `CREATE ROLLUP`.
    pub(super) fn rollup_query(&mut self, sql: &str) -> Result<Query, Problem> {
        let query = self.query(sql, false)?;
        let why = match query.flat() {
            None => {
                "a roll-up is one SELECT of one stream, with no JOIN, subquery, OVER or grouping sets"
            }
            Some(Flat { select: Select { filter: Some(_), .. }, .. }) => {
                "a roll-up has no WHERE; put the columns that queries filter on in its GROUP BY"
            }
            Some(Flat { select, tail, .. })
                if select.having.is_some()
                    || select.window_size.is_some()
                    || tail.limit.is_some()
                    || tail.offset.is_some() =>
            {
                "a roll-up has all its groups, with no HAVING, WINDOW SIZE or LIMIT"
            }
            Some(_) => return Ok(query),
        };
        Err(Problem::new(query.span(), why))
    }
}

impl Binder {
    /// Gives `plan`, which only finds rows, the groups and the outputs of a `SELECT` with some more `items`.
    pub(super) fn complete(
        mut self,
        plan: Plan,
        select: &Select,
        more: &[super::syntax::Item],
    ) -> Bound<Plan> {
        let mut selected = self.selected((select, more), &Tail::default(), true)?;
        let Some(keys) = selected.keys.clone() else { return Ok(plan) };
        self.regroup_all(&mut selected, select, &Tail::default())?;
        if !self.level.groupings.is_empty()
            || self.level.aggregates.iter().any(|(_, it)| it.statistic.is_ordered())
        {
            return Err(Problem::new(
                select.span,
                "GROUPING, and aggregates that list or sort rows, are only for queries",
            ));
        }
        let ids = Vec::from_iter(
            keys.iter().map(|it| it.0).chain(self.level.aggregates.iter().map(|it| it.0)),
        );
        let placed = |mut expr: Expr| {
            expr.renumber(&|id| ids.iter().position(|own| *own == id).unwrap_or(id));
            expr
        };
        Ok(Plan {
            order: (0..keys.len()).map(Expr::Input).map(SortKey::ascending).collect(),
            fields: selected.outputs.iter().map(|it| it.field()).collect(),
            outputs: selected.outputs.into_iter().map(|it| placed(it.value.expr)).collect(),
            grouping: Some(Grouping {
                keys: keys.into_iter().map(|it| it.1).collect(),
                aggregates: self.level.aggregates.into_iter().map(|it| it.1).collect(),
                having: selected.having.map_or(truth(true), placed),
            }),
            ..plan
        })
    }
}
