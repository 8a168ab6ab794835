//! What a `SELECT` makes of its rows: groups, windows, order and limits, in that order.

use std::mem::take;

use sqlparser::ast::Spanned;
use sqlparser::tokenizer::Span;
use sworn_types::{Type, Value};

use super::Ast;
use super::binder::{Binder, Bound};
use super::error::Problem;
use super::outputs::{Output, sort_key};
use super::relation::Relation;
use super::scope::{Named, Scope};
use super::syntax::{Item, Select, Tail};
use super::typing::numeric;
use super::windowing::other_bound;
use crate::expr::Expr;
use crate::plan::SortKey;
use crate::tree::{Aggregation, Defined, Ids, Limit, Step, equal};

/// The clauses of a `SELECT` that come after `WHERE`.
pub(super) struct Selected {
    pub(super) outputs: Vec<Output>,
    /// Present if it has groups. All the other expressions are then over those.
    pub(super) keys: Option<Defined>,
    sets: Option<Vec<Ids>>,
    pub(super) having: Option<Expr>,
    qualify: Option<Expr>,
    order: Vec<SortKey>,
    /// The first row for each value of these is kept, if there are any.
    distinct: Vec<Expr>,
}

impl Binder {
    pub(super) fn select(
        &mut self,
        select: &Select,
        tail: &Tail,
        has_margins: bool,
    ) -> Bound<Relation> {
        let rows = self.from(select)?;
        self.select_from(rows, select, tail, has_margins)
    }

    pub(super) fn select_from(
        &mut self,
        rows: Relation,
        select: &Select,
        tail: &Tail,
        has_margins: bool,
    ) -> Bound<Relation> {
        // A key can be null where what it is made from is not, so no two columns may share a part.
        let mut rows = self.computed(rows, |_| select.grouping.sets.is_some());
        self.scope = rows.scope.clone();
        (self.level.own, self.level.streams) =
            (rows.operator.outputs().into_iter().collect(), rows.streams);
        if let Some(filter) = &select.filter {
            let terms = self.conjuncts(filter, "WHERE")?;
            rows = self.filtered(rows, terms)?;
        }
        let mut selected = self.selected((select, &[]), tail, has_margins)?;
        if let Some(keys) = selected.keys.clone() {
            rows = self.grouped(rows, keys, selected.sets.take())?;
            self.regroup_all(&mut selected, select, tail)?;
            (rows.scope.time, rows.scope.weight) = (None, None);
        }
        let Selected { outputs, having, qualify, order, distinct, .. } = selected;
        rows = self.filtered(rows, having.map_or(Vec::new(), Expr::into_conjuncts))?;
        for over in take(&mut self.level.windows) {
            rows = self.with_step(rows, Step::Window(over))?;
        }
        let (limit, is_whole) =
            (self.limit(tail, &order)?, qualify.is_none() && distinct.is_empty());
        rows = self.filtered(rows, qualify.map_or(Vec::new(), Expr::into_conjuncts))?;
        if let generators @ [_, ..] = &take(&mut self.level.generators)[..] {
            let step = Step::Expand(generators.to_vec(), self.ids.one());
            rows = self.with_step(rows, step)?;
        }
        rows = self.attach(rows, outputs.iter().map(|it| &it.value.expr).chain(&distinct))?;
        rows.scope.time.take_if(|_| !order.is_empty());
        rows.scope.weight.take_if(|_| !is_whole);
        rows = self.with_step(rows, Step::Sort(order))?;
        for limit in
            (!distinct.is_empty()).then(|| Limit::firsts(distinct)).into_iter().chain(limit)
        {
            rows.operator = rows.operator.then(Step::Limit(limit));
        }
        rows.scope.columns =
            outputs.into_iter().map(|it| Named::new(None, &it.name, it.value)).collect();
        Ok(rows)
    }

    /// Binds them, with some `more` items after the query's own.
    pub(super) fn selected(
        &mut self,
        (select, more): (&Select, &[Item]),
        tail: &Tail,
        has_margins: bool,
    ) -> Bound<Selected> {
        let grouping = &select.grouping;
        self.level.is_grouped = !grouping.keys.is_empty()
            || grouping.sets.is_some()
            || grouping.is_all
            || select.having.is_some();
        self.level.named_windows = select.windows.clone();
        let outputs = self.outputs(select.items.iter().chain(more), has_margins)?;
        let mut keys = grouping
            .keys
            .iter()
            .map(|key| self.group_key(key, &outputs))
            .collect::<Bound<Vec<_>>>()?;
        let having = select
            .having
            .as_ref()
            .map(|ast| boolean(self.unwindowed(ast, "HAVING"), ast))
            .transpose()?;
        let aliases = outputs.iter().map(|it| Named::new(None, &it.name, it.value.clone()));
        self.outer.push(Scope { columns: aliases.collect(), ..Scope::default() });
        let qualify = select.qualify.as_ref().map(|ast| boolean(self.bind(ast), ast));
        self.outer.pop();
        let (qualify, mut order) = (qualify.transpose()?, Vec::new());
        for key in &tail.order_by {
            let value = self.output_or_expr(&key.expr, &outputs)?;
            if select.distinct && !outputs.iter().any(|output| output.value.expr == value.expr) {
                return Err(Problem::at(
                    key,
                    "with DISTINCT, ORDER BY can use only what is selected",
                ));
            }
            order.push(sort_key(key, value)?);
        }
        let distinct =
            select.distinct_on.iter().map(|ast| Ok(self.output_or_expr(ast, &outputs)?.expr));
        let mut distinct = distinct.collect::<Bound<Vec<_>>>()?;

        let shown = || outputs.iter().map(|output| output.value.expr.clone());
        let mut is_grouped = self.level.is_grouped || !self.level.aggregates.is_empty();
        let is_late = is_grouped
            || !self.level.windows.is_empty()
            || !self.level.generators.is_empty()
            || qualify.is_some();
        if grouping.is_all {
            keys = shown().filter(|expr| !self.is_of_groups(expr)).collect();
        }
        match (select.distinct, is_late) {
            (true, true) => distinct = shown().collect(),
            (true, false) => (keys, is_grouped) = (shown().collect(), true),
            _ => {}
        }
        // Either bound of a window settles the other.
        let uses = Vec::from_iter(
            shown()
                .chain(order.iter().map(|key| key.expr.clone()))
                .chain(having.clone())
                .chain(qualify.clone()),
        );
        let is_wanted =
            |bound: &Expr| uses.iter().any(|expr| expr.contains(bound)) && !keys.contains(bound);
        keys.extend(Vec::from_iter(keys.iter().filter_map(other_bound).filter(is_wanted)));
        let keys = Vec::from_iter(keys.into_iter().map(|key| (self.ids.one(), key)));
        let count = grouping.sets.as_ref().map_or(0, Vec::len);
        self.spend(count * (2 * self.level.groupings.len() + keys.len() / 8))?;
        let firsts =
            Vec::from_iter(keys.iter().map(|(_, own)| keys.iter().find(|it| it.1 == *own)));
        let first = |place: &usize| firsts[*place].map(|(id, _)| *id);
        let mut sets = grouping.sets.as_ref().map(|sets| {
            Vec::<Ids>::from_iter(sets.iter().map(|set| set.iter().filter_map(first).collect()))
        });
        let mut seen = Vec::new();
        sets.iter_mut().for_each(|sets| {
            sets.retain(|set| {
                !grouping.distinct
                    || !seen.contains(set) && {
                        seen.push(set.clone());
                        true
                    }
            })
        });
        Ok(Selected {
            outputs,
            keys: is_grouped.then_some(keys),
            sets,
            having,
            qualify,
            order,
            distinct,
        })
    }

    fn grouped(
        &mut self,
        rows: Relation,
        keys: Defined,
        sets: Option<Vec<Ids>>,
    ) -> Bound<Relation> {
        let (number, mut flags) = (self.ids.one(), Vec::new());
        for (id, (args, span)) in take(&mut self.level.groupings) {
            let place = |arg: &Expr| keys.iter().find(|(_, key)| key == arg).map(|(id, _)| *id);
            let args = args.iter().map(place).collect::<Option<Vec<_>>>();
            let args = args.ok_or_else(|| {
                Problem::new(span, "the arguments of GROUPING must be in GROUP BY")
            })?;
            let integer = |integer| Expr::Literal(Value::Integer(integer));
            let arm = |(place, set): (i64, &Ids)| {
                let bits = args.iter().fold(0, |bits, id| bits << 1 | i64::from(!set.contains(id)));
                [equal(Expr::Input(number), integer(place)), integer(bits)]
            };
            flags.push((
                id,
                sets.as_ref()
                    .map_or(integer(0), |sets| Expr::Case((0..).zip(sets).flat_map(arm).collect())),
            ));
        }
        let (aggregates, time) = (self.level.aggregates.clone(), rows.scope.time.clone());
        let step = Step::Aggregate(Aggregation {
            keys,
            aggregates,
            time,
            sets: sets.map(|sets| (number, sets)),
        });
        let rows = self.with_step(rows, step)?;
        self.level.own.extend(rows.operator.inputs[0].outputs());
        Ok(Relation { operator: rows.operator.then(Step::Map(flags)), ..rows })
    }

    /// Rewrites every expression that comes after the grouping.
    pub(super) fn regroup_all(
        &mut self,
        selected: &mut Selected,
        select: &Select,
        tail: &Tail,
    ) -> Bound<()> {
        let Selected { outputs, keys, having, qualify, order, distinct, .. } = selected;
        let (keys, mut level) = (keys.as_deref().unwrap_or_default(), take(&mut self.level));
        let regroup = |expr: &mut Expr, span: Span| match keys.iter().find(|(_, key)| key == expr) {
            Some((id, _)) => {
                *expr = Expr::Input(*id);
                Ok(())
            }
            None => self.regroup(expr, keys, &level.own).map_err(|why| Problem::new(span, why)),
        };
        outputs.iter_mut().try_for_each(|it| regroup(&mut it.value.expr, it.span))?;
        order
            .iter_mut()
            .zip(&tail.order_by)
            .try_for_each(|(key, ast)| regroup(&mut key.expr, ast.span()))?;
        let conditions =
            having.iter_mut().zip(&select.having).chain(qualify.iter_mut().zip(&select.qualify));
        conditions.into_iter().try_for_each(|(expr, ast)| regroup(expr, ast.span()))?;
        distinct.iter_mut().try_for_each(|expr| regroup(expr, select.span))?;

        let mut part = |expr: &mut Expr| {
            self.regroup(expr, keys, &level.own).map_err(|why| Problem::new(select.span, why))
        };
        level.generators.iter_mut().flat_map(|(_, it)| it.args_mut()).try_for_each(&mut part)?;
        level.windows.iter_mut().flat_map(|over| over.exprs_mut()).try_for_each(&mut part)?;
        for subquery in &mut level.subqueries {
            subquery.operator.try_each_expr(&mut part)?;
            subquery.apply.exprs_mut().into_iter().try_for_each(&mut part)?;
        }
        self.level = level;
        Ok(())
    }

    /// Rewrites an expression over rows, which have the columns `own`, into one over a group.
    fn regroup(&self, expr: &mut Expr, keys: &[(usize, Expr)], own: &Ids) -> Result<(), String> {
        if !expr.reads(|id| own.contains(&id)) {
            return Ok(());
        } else if let Some((id, _)) = keys.iter().find(|(_, key)| key == expr) {
            *expr = Expr::Input(*id);
            return Ok(());
        }
        let ungrouped = |name| format!("{name:?} must be in GROUP BY or inside an aggregate");
        let name = self.scope.name_of(expr);
        if expr.input().is_some() {
            return Err(ungrouped(name.unwrap_or("a column")));
        }
        let regrouped =
            expr.children_mut().iter_mut().try_for_each(|child| self.regroup(child, keys, own));
        regrouped.map_err(|why| name.map_or(why, ungrouped))
    }

    fn limit(&mut self, tail: &Tail, order: &[SortKey]) -> Bound<Option<Limit>> {
        let mut count = |ast: &Option<Ast>| {
            let Some(ast) = ast else { return Ok(None) };
            match self.scalar(ast, "LIMIT")?.coerce(numeric(0u8)) {
                Ok(Expr::Literal(Value::Null)) => Ok(None),
                Ok(Expr::Literal(Value::Decimal(count)))
                    if let Some(count @ 0..) = count.to_units(0) =>
                {
                    Ok(Some(count.try_into().unwrap_or(usize::MAX)))
                }
                _ => Err(Problem::at(ast, "expected a whole number of rows")),
            }
        };
        let (count, offset) = (count(&tail.limit)?, count(&tail.offset)?.unwrap_or(0));
        let ties = order.iter().filter(|_| tail.has_ties).map(|key| key.expr.clone()).collect();
        Ok((count.is_some() || offset > 0).then_some(Limit {
            per: Vec::new(),
            offset,
            count,
            ties,
        }))
    }
}

fn boolean(condition: Bound, ast: &Ast) -> Bound<Expr> {
    condition?.coerce(Type::Boolean).map_err(|why| Problem::at(ast, why))
}
