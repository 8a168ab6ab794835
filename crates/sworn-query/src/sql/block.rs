//! Binding what surrounds a `SELECT`: `WITH`, set operations and `VALUES`.

use std::sync::Arc;

use sqlparser::tokenizer::{Location, Span};
use sworn_types::{Batch, Value};

use super::Ast;
use super::binder::{Binder, Bound};
use super::error::Problem;
use super::relation::Relation;
use super::scope::{Named, Scope};
use super::syntax::{Block, Body, Definition, Reference, Select, Tail};
use super::typing::{Typed, unify};
use crate::expr::Expr;
use crate::plan::columns;
use crate::tree::{Limit, Operator, Recursion, Set, SetKind, Step};

impl Binder {
    /// Binds the query that starts here. If it `has_margins`, each estimate from a sample brings one.
    pub(super) fn block(&mut self, start: Location, has_margins: bool) -> Bound<Relation> {
        let syntax = Arc::clone(&self.context.syntax);
        let block =
            syntax.blocks.get(&start).ok_or_else(|| "a subquery is not allowed here".to_owned())?;
        block.with.iter().try_for_each(|definition| {
            self.define(definition, &syntax.blocks[&definition.block])
        })?;
        match &block.body {
            Body::Select(select) => {
                self.nested(|this| this.select(select, &block.tail, has_margins))
            }
            body if block.tail.is_empty() => self.body(body, has_margins),
            body => {
                let rows = self.body(body, has_margins).map(|rows| self.settled(rows))?;
                self.nested(|this| {
                    this.select_from(rows, &Select::all(block.span), &block.tail, false)
                })
            }
        }
    }

    fn body(&mut self, body: &Body, has_margins: bool) -> Bound<Relation> {
        match body {
            Body::Select(select) => {
                self.nested(|this| this.select(select, &Tail::default(), has_margins))
            }
            Body::Block(start) => self.block(*start, has_margins),
            Body::Values(rows, span) => self.nested(|this| this.values(rows, *span)),
            Body::Set { kind, distinct, sides, span } => {
                let sides = self.nested(|this| {
                    sides.iter().map(|side| this.body(side, has_margins)).collect()
                })?;
                self.combine(*kind, *distinct, sides, *span)
            }
        }
    }

    fn combine(
        &mut self,
        kind: SetKind,
        distinct: bool,
        sides: Vec<Relation>,
        span: Span,
    ) -> Bound<Relation> {
        let (mut set, mut scope) = self.aligned(&sides, kind, span)?;
        let (is_all, mut streams) = (kind == SetKind::Union && !distinct, 0);
        for side in &sides {
            streams = if kind == SetKind::Union {
                streams | side.streams
            } else {
                self.context.join(streams, side.streams)
            };
        }
        let windowed = self.context.series.map_or(0, |(.., places)| places) & streams;
        if kind == SetKind::Union
            && windowed != 0
            && sides.iter().any(|it| it.streams != 0 && it.streams & windowed == 0)
        {
            return Err(Problem::new(
                span,
                "in a continuous query, each side of a union needs the same windows",
            ));
        }
        let ids = Vec::from_iter(set.ids.iter().copied().map(Expr::Input));
        let mut carry = |own: &dyn Fn(&Scope) -> Option<Expr>| {
            let each = set.columns.iter_mut().zip(&sides);
            each.for_each(|(columns, side)| {
                columns.push(own(&side.scope).unwrap_or(Expr::Literal(Value::Null)))
            });
            set.ids.push(self.ids.one());
            set.ids.last().copied().map(Expr::Input)
        };
        if is_all && sides.iter().all(|side| side.scope.time.is_some()) {
            scope.time = carry(&|scope| scope.time.clone());
        }
        if is_all && sides.iter().any(|side| side.scope.weight.is_some()) {
            scope.weight = carry(&|scope| scope.weight.clone());
        }
        let operator = Operator::new(
            Step::Set(set),
            Vec::from_iter(sides.into_iter().map(|side| side.operator)),
        );
        let operator = if kind == SetKind::Union && distinct {
            operator.then(Step::Limit(Limit::firsts(ids)))
        } else {
            operator
        };
        Ok(Relation { operator, scope, streams })
    }

    /// The columns of all the sides, in their common types and with the names of the first's.
    fn aligned(&mut self, sides: &[Relation], kind: SetKind, span: Span) -> Bound<(Set, Scope)> {
        let (mut set, mut scope) = (
            Set { kind, ids: Vec::new(), columns: vec![Vec::new(); sides.len()] },
            Scope::default(),
        );
        if sides.iter().any(|side| side.scope.columns.len() != sides[0].scope.columns.len()) {
            return Err(Problem::new(span, "each side must have as many columns"));
        }
        for (place, Named { name, .. }) in sides[0].scope.columns.iter().enumerate() {
            let all =
                unify(sides.iter().map(|side| side.scope.columns[place].value.clone()).collect());
            let all =
                all.map_err(|why| Problem::new(span, format!("in column {name:?}, {why}")))?;
            let id = self.ids.one();
            set.ids.push(id);
            scope.columns.push(Named::new(None, name, all[0].with(Expr::Input(id))));
            set.columns.iter_mut().zip(all).for_each(|(columns, own)| columns.push(own.expr));
        }
        Ok((set, scope))
    }

    fn values(&mut self, rows: &[Vec<Ast>], span: Span) -> Bound<Relation> {
        let mut sides = Vec::new();
        for row in rows {
            let mut side = Relation::unit();
            for (place, ast) in (1..).zip(row) {
                side.scope.columns.push(Named::new(
                    None,
                    &format!("column{place}"),
                    self.scalar(ast, "VALUES")?,
                ));
            }
            let exprs = Vec::from_iter(side.values().map(|it| it.expr.clone()));
            sides.push(self.attach(side, &exprs)?);
        }
        let (Set { ids, columns, .. }, scope) = self.aligned(&sides, SetKind::Union, span)?;
        let constant = |expr: &Expr| {
            (!expr.reads(|_| true)).then(|| expr.eval(&|_| Value::Null).ok()).flatten()
        };
        let column = |place: usize| {
            columns::of_values(
                &columns.iter().map(|row| constant(&row[place])).collect::<Option<Vec<_>>>()?,
            )
            .ok()
        };
        match (0..ids.len()).map(column).collect() {
            Some(made) => Ok(Relation {
                operator: Operator::new(Step::Values(ids, Batch::new(made)), []),
                scope,
                streams: 0,
            }),
            None => self.combine(SetKind::Union, false, sides, span),
        }
    }

    /// One that is read once stands where it is read. Any other runs once, and its rows are shared.
    fn define(
        &mut self,
        Definition { alias, block: start }: &Definition,
        block: &Block,
    ) -> Bound<()> {
        let count = |is_recursive| {
            self.context
                .syntax
                .references
                .values()
                .filter(|it| **it == Reference { block: *start, is_recursive })
                .count()
        };
        let (readers, is_recursive) = (count(false), count(true) > 0);
        let relation =
            if is_recursive { self.recursion(alias, block)? } else { self.block(*start, true)? };
        let mut relation = self.settled(relation).aliased(alias)?;
        if readers > 1 {
            relation = self.computed(relation, |_| true);
            let is_latest = |it: &&Operator| matches!(it.step, Step::Shared(slot, _) if self.context.recursions.contains(&slot));
            if !relation.operator.free().is_empty() || relation.operator.all().iter().any(is_latest)
            {
                return Err(Problem::new(
                    alias.name.span,
                    "a WITH query that reads an outer query's rows can be used only once",
                ));
            }
            let slot = self.ids.one();
            self.context.shared.insert(
                slot,
                std::mem::replace(
                    &mut relation.operator,
                    Operator::new(Step::Shared(slot, Vec::new()), []),
                ),
            );
        }
        self.context.defined.insert(*start, relation);
        Ok(())
    }

    /// The rows of a `WITH` query, where it is named.
    pub(super) fn reference(&mut self, reference: Reference) -> Bound<Relation> {
        let unready = || {
            "a recursion is written as a first query, UNION, and a query that names it".to_owned()
        };
        let mut relation = self.context.defined.get(&reference.block).ok_or_else(unready)?.clone();
        if let Step::Shared(_, columns) = &mut relation.operator.step
            && columns.is_empty()
        {
            for expr in relation.scope.exprs_mut() {
                let id = self.ids.one();
                columns.extend(
                    std::mem::replace(expr, Expr::Input(id)).input().map(|source| (id, source)),
                );
            }
        }
        Ok(relation)
    }

    fn recursion(&mut self, alias: &super::syntax::Alias, block: &Block) -> Bound<Relation> {
        let (Body::Set { kind: SetKind::Union, distinct, sides, span }, true) =
            (&block.body, block.tail.is_empty() && block.with.is_empty())
        else {
            return Err(Problem::new(
                block.span,
                "a recursion is a UNION, with no WITH, ORDER BY or LIMIT of its own",
            ));
        };
        let (last, firsts) = (&sides[sides.len() - 1], &sides[..sides.len() - 1]);
        let firsts = firsts.iter().map(|side| self.body(side, false)).collect::<Bound<_>>()?;
        let first = self.combine(SetKind::Union, false, firsts, *span)?;
        let ((mut union, scope), slot) =
            (self.aligned(std::slice::from_ref(&first), SetKind::Union, *span)?, self.ids.one());
        let latest = Relation {
            operator: Operator::new(Step::Shared(slot, Vec::new()), []),
            scope: scope.clone(),
            streams: first.streams,
        };
        self.context.defined.insert(block.span.start, latest.aliased(alias)?);
        self.context.recursions.push(slot);
        let next = self.body(last, false)?;
        self.context.recursions.pop();
        // Each round meets the rows of the one before.
        self.context.join(next.streams, next.streams);

        let conform =
            |(own, like): (&Typed, &Typed)| own.clone().conform(like.kind)?.coerce(like.settled());
        let columns = next.values().zip(first.values()).map(conform).collect::<Result<Vec<_>, _>>();
        union.columns.push(columns.map_err(|why| {
            Problem::new(*span, format!("{why}; the first query gives a recursion its types"))
        })?);
        if next.scope.columns.len() != scope.columns.len() {
            return Err(Problem::new(*span, "each side must have as many columns"));
        }
        let step = Step::Recursive(Recursion { slot, union, distinct: *distinct });
        Ok(Relation {
            operator: Operator::new(step, [first.operator, next.operator]),
            scope,
            streams: first.streams | next.streams,
        })
    }
}
