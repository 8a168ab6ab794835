//! Binding a join.

use std::mem::{replace, take};

use sqlparser::ast::Spanned;
use sworn_types::Value;
use sworn_types::schema::same_name;

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::relation::Relation;
use super::scope::{Named, Scope};
use super::syntax::{Constraint, Select, Source};
use super::{functions, operators};
use crate::expr::{Comparison, Estimate, Expr};
use crate::tree::{Apply, Link, Operator, OuterKind, Step, Test};

impl Binder {
    pub(super) fn join(
        &mut self,
        sides: &[Source; 2],
        (kind, constraint): (Option<OuterKind>, &Constraint),
        select: &Select,
    ) -> Bound<Relation> {
        let left = self.source(&sides[0], select)?;
        // The terms of an as-of join must each read both sides, whatever turns out to be constant.
        let is_as_of_join = matches!(kind, Some(OuterKind::AsOf { .. }));
        let left = if is_as_of_join || kind.is_some_and(|it| it.keeps()[1]) {
            self.nullable(left)
        } else {
            left
        };
        let before = replace(&mut self.scope, left.scope.clone());
        self.scope.columns.extend(before.columns.iter().cloned());
        let right = self.source(&sides[1], select);
        self.scope = before;
        let mut right = right?;
        let mut names = right.scope.columns.iter().filter_map(|it| it.qualifier.as_deref());
        if let Some(name) = names.find(|name| left.scope.under(Some(name)).next().is_some()) {
            return Err(Problem::new(
                sides[1].alias.as_ref().map_or(sides[1].span, |it| it.name.span),
                format!("{name} is named twice; give one an alias"),
            ));
        } else if is_as_of_join || kind.is_some_and(|it| it.keeps()[0]) {
            right = self.nullable(right);
        }

        let weight = match (left.streams, right.streams) {
            (_, 0) => left.scope.weight.clone(),
            (0, _) => right.scope.weight.clone(),
            _ => None,
        };
        let time = left.scope.time.clone().or(right.scope.time.clone());
        let columns = [&left.scope.columns[..], &right.scope.columns].concat();
        let before =
            replace(&mut self.scope, Scope { columns, time, weight, dialect: left.scope.dialect });
        let terms = self.constraint(constraint, kind, [&left.scope, &right.scope]);
        let (scope, terms) = (replace(&mut self.scope, before), terms?);
        let streams = self.context.join(left.streams, right.streams);
        let (own, read) = (left.operator.outputs(), right.operator.free());
        let is_lateral = own.iter().any(|id| read.contains(id));

        let Some(kind) = kind else {
            let operator = match is_lateral {
                true => self.lateral(left.operator, right.operator, false)?,
                false => Operator::new(Step::Join(Vec::new()), [left.operator, right.operator]),
            };
            return self.filtered(Relation { operator, scope, streams }, terms);
        };
        let operator = match kind {
            // A subquery in its condition may read both sides, as only a lateral one can.
            OuterKind::Left if is_lateral || self.has_subquery(&terms) => {
                let right = self.filtered(right, terms)?;
                self.lateral(left.operator, right.operator, true)?
            }
            _ if is_lateral || self.has_subquery(&terms) => {
                return Err("only an inner or a LEFT join can be lateral, or have a subquery in its condition".to_owned().into());
            }
            OuterKind::AsOf { .. } if !is_as_of(&terms, &own, &right.operator.outputs()) => {
                let at = if let Constraint::On(condition) = constraint {
                    condition.span()
                } else {
                    sides[1].span
                };
                return Err(Problem::new(
                    at,
                    "ASOF needs one inequality between its sides, and any equalities",
                ));
            }
            _ => Operator::new(Step::Outer(kind, terms), [left.operator, right.operator]),
        };
        Ok(Relation { operator, scope, streams })
    }

    fn lateral(&mut self, left: Operator, right: Operator, keeps_left: bool) -> Bound<Operator> {
        let apply =
            Apply { test: Test::Lateral { keeps_left }, result: self.ids.one(), domain: None };
        Ok(left
            .apply(apply, right, &mut self.ids)
            .map_err(|what| format!("{what} is not supported"))?)
    }

    /// Computes before an outer join each column that would not be null where its inputs are.
    fn nullable(&mut self, side: Relation) -> Relation {
        let (mut own, is_continuous) = (side.operator.outputs(), self.context.is_continuous);
        // What a subquery gives may be taken out of the tree as a constant, which no join makes null.
        for operator in side.operator.all() {
            if let Step::Apply(Apply { test: Test::Count, result, domain: None }) = operator.step {
                let given = operator.inputs[1].outputs();
                own.retain(|id| *id != result && !given.contains(id));
            }
        }
        self.computed(side, |expr| {
            let is_strict =
                expr.estimate(&|_| Estimate::exactly(Value::Null)).constant() == Some(&Value::Null);
            // The turn of a continuous query is never null.
            !is_strict
                || expr.reads(|id| !own.contains(&id))
                || is_continuous && expr.input().is_none()
        })
    }

    /// The terms of a join. The scope has both its sides' columns, and `USING` merges some of those.
    fn constraint(
        &mut self,
        constraint: &Constraint,
        kind: Option<OuterKind>,
        [left, right]: [&Scope; 2],
    ) -> Bound<Vec<Expr>> {
        let shown = |scope: &Scope| {
            Vec::from_iter(scope.under(None).filter(|it| !it.is_system).map(|it| it.name.clone()))
        };
        let names = match constraint {
            Constraint::None => return Ok(Vec::new()),
            Constraint::On(condition) => return self.conjuncts(condition, "ON"),
            Constraint::Using(names) => names.clone(),
            Constraint::Natural => {
                let (mut names, others) = (shown(left), shown(right));
                names.retain(|name| others.iter().any(|other| same_name(name, other)));
                names.into_iter().map(sqlparser::ast::Ident::new).collect()
            }
        };
        let (mut merged, mut terms) = (Vec::new(), Vec::new());
        for (place, name) in names.iter().enumerate() {
            let mut merge = || {
                let (Some(a), Some(b)) =
                    (left.find(None, &name.value)?, right.find(None, &name.value)?)
                else {
                    return Err(format!("both sides need a column named {:?}", name.value));
                };
                let is_nearest =
                    matches!(kind, Some(OuterKind::AsOf { .. })) && place + 1 == names.len();
                let test = if is_nearest { Comparison::AT_LEAST } else { Comparison::EQUAL };
                terms.push(operators::compare(test, a.value.clone(), b.value.clone())?.expr);
                let either = match kind.is_some_and(|it| it.keeps()[1]) {
                    true => functions::call("coalesce", vec![a.value.clone(), b.value.clone()])?,
                    false => a.value.clone(),
                };
                Ok(Named::new(None, &a.name, either))
            };
            merged.push(merge().map_err(|why| Problem::new(name.span, why))?);
        }
        for mut column in take(&mut self.scope.columns) {
            column.is_merged |= names.iter().any(|name| same_name(&name.value, &column.name));
            merged.push(column);
        }
        self.scope.columns = merged;
        Ok(terms)
    }
}

/// A term that reads only the second side chooses among its rows first.
fn is_as_of(terms: &[Expr], left: &[usize], right: &[usize]) -> bool {
    let between = terms.iter().filter(|term| term.reads(|id| left.contains(&id)));
    let links = between.map(|term| Link::of(term, left, right)).collect::<Option<Vec<_>>>();
    links.is_some_and(|links| links.iter().filter(|link| !link.is_key()).count() == 1)
}
