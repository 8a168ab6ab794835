//! What a `SELECT` makes of its rows: outputs, groups and order.

use sqlparser::ast::{OrderByExpr, OrderBySort, Spanned, UnaryOperator};
use sqlparser::tokenizer::Span;
use sworn_types::schema::{MAX_COLUMNS, SEQ, same_name};
use sworn_types::{Field, Type, Value};

use super::binder::{Binder, Bound};
use super::call::function_name;
use super::error::Problem;
use super::estimates::is_estimated;
use super::expression::unwrapped;
use super::windowing::other_bound;
use super::{Ast, Item, Select};
use crate::expr::Expr;
use crate::plan::{Grouping, Plan, SortKey};

pub(super) struct Output {
    pub(super) expr: Expr,
    pub(super) field: Field,
    pub(super) span: Span,
}

/// The clauses that end a query. They belong to its `SELECT` unless it has several.
#[derive(Clone, Copy, Default)]
pub(super) struct Tail<'a> {
    pub(super) order_by: &'a [OrderByExpr],
    pub(super) limit: Option<usize>,
    pub(super) offset: usize,
}

impl Select {
    /// Gives `plan`, which only finds rows, the rest of its work.
    pub(super) fn complete(&self, plan: Plan, mut binder: Binder, tail: Tail<'_>) -> Bound<Plan> {
        let mut outputs = binder.outputs(&self.items)?;
        let mut keys = self
            .group_by
            .iter()
            .map(|key| binder.group_key(key, &outputs))
            .collect::<Bound<Vec<_>>>()?;
        let mut having = match &self.having {
            Some(having) => binder
                .bind(having)?
                .coerce(Type::Boolean)
                .map_err(|why| Problem::at(having, why))?,
            None => Expr::Literal(Value::Boolean(true)),
        };
        let mut order = tail
            .order_by
            .iter()
            .map(|key| binder.sort_key(key, &outputs, self.distinct))
            .collect::<Bound<Vec<_>>>()?;

        let is_aggregated =
            !keys.is_empty() || self.having.is_some() || !binder.aggregates.is_empty();
        if self.distinct && !is_aggregated {
            keys = outputs.iter().map(|output| output.expr.clone()).collect();
        }
        // Either bound of a window settles the other.
        let uses =
            outputs.iter().map(|output| &output.expr).chain(order.iter().map(|key| &key.expr));
        let is_used = |bound: &Expr| uses.clone().chain([&having]).any(|expr| expr.contains(bound));
        keys.extend(Vec::from_iter(
            keys.iter()
                .filter_map(other_bound)
                .filter(|bound| is_used(bound) && !keys.contains(bound)),
        ));
        let grouping = if is_aggregated || self.distinct {
            let outputs = outputs.iter_mut().map(|output| (&mut output.expr, output.span));
            let order_keys =
                order.iter_mut().zip(tail.order_by).map(|(key, ast)| (&mut key.expr, ast.span()));
            let having_term = self.having.as_ref().map(|ast| (&mut having, ast.span()));
            for (expr, span) in outputs.chain(order_keys).chain(having_term) {
                binder.regroup(expr, &keys).map_err(|why| Problem::new(span, why))?;
            }
            order.extend((0..keys.len()).map(Expr::Input).map(SortKey::ascending));
            Some(Grouping { keys, aggregates: std::mem::take(&mut binder.aggregates), having })
        } else {
            order.push(SortKey::ascending(Expr::Input(SEQ)));
            order.extend((plan.turns > 1).then(|| SortKey {
                descending: true,
                ..SortKey::ascending(Expr::Input(plan.types.len()))
            }));
            None
        };
        let (outputs, fields) =
            outputs.into_iter().map(|output| (output.expr, output.field)).unzip();
        let (distinct, Tail { limit, offset, .. }) = (self.distinct && is_aggregated, tail);
        Ok(Plan { grouping, outputs, fields, order, distinct, offset, limit, ..plan })
    }
}

impl Binder {
    /// The outputs that `items` name, and then the margin of each that is an estimate.
    pub(super) fn outputs(&mut self, items: &[Item]) -> Bound<Vec<Output>> {
        let (mut outputs, mut margins) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Item::Wildcard(qualifier, span) => {
                    let qualifier = qualifier.as_ref().map(|name| name.value.as_str());
                    if let (Some(name), None) = (qualifier, self.scope.under(qualifier).next()) {
                        return Err(Problem::new(
                            *span,
                            format!("the query reads no stream named {name:?}"),
                        ));
                    }
                    let columns = self.scope.under(qualifier).filter(|column| !column.is_system);
                    outputs.extend(columns.map(|column| Output {
                        expr: column.expr.clone(),
                        field: Field::new(&column.name, column.ty),
                        span: *span,
                    }));
                }
                Item::Expr(ast, alias) => {
                    let typed = self.bind(ast)?;
                    let name = alias.as_ref().map_or_else(
                        || self.default_name(ast, &typed.expr),
                        |alias| alias.value.clone(),
                    );
                    let margin = self.margin.take().filter(|_| is_estimated(unwrapped(ast)));
                    margins.extend(margin.map(|margin| Output {
                        field: Field::new(format!("{name}_margin"), Type::Double),
                        expr: margin.expr,
                        span: ast.span(),
                    }));
                    outputs.push(Output {
                        field: Field::new(name, typed.settled()),
                        expr: typed.expr,
                        span: ast.span(),
                    });
                }
            }
            if outputs.len() > 4 * MAX_COLUMNS {
                return Err("the query selects too many columns".to_owned().into());
            }
        }
        outputs.append(&mut margins);
        Ok(outputs)
    }

    /// The name that PostgreSQL gives an output that has no alias.
    fn default_name(&self, ast: &Ast, expr: &Expr) -> String {
        match (ast, expr) {
            (Ast::Nested(inner) | Ast::Cast { expr: inner, .. }, _) => {
                self.default_name(inner, expr)
            }
            (Ast::Function(call), _) => function_name(call),
            (Ast::Identifier(_) | Ast::CompoundIdentifier(_), Expr::Input(_)) => {
                self.scope.name_of(expr).unwrap_or_default().to_owned()
            }
            (Ast::Identifier(name), _) => name.value.clone(),
            (Ast::CompoundIdentifier(parts), _) => {
                parts.last().map(|last| last.value.clone()).unwrap_or_default()
            }
            (Ast::Case { .. }, _) => "case".into(),
            (
                Ast::Extract { .. }
                | Ast::Ceil { .. }
                | Ast::Floor { .. }
                | Ast::Position { .. }
                | Ast::Substring { .. }
                | Ast::Trim { .. },
                _,
            ) => ast.to_string().to_ascii_lowercase().split('(').take(1).collect(),
            _ => "?column?".into(),
        }
    }

    /// In `GROUP BY`, a column's name wins over an alias.
    fn group_key(&mut self, ast: &Ast, outputs: &[Output]) -> Bound<Expr> {
        let ast = unwrapped(ast);
        let is_column = matches!(ast, Ast::Identifier(name) if !matches!(self.scope.find(None, &name.value), Ok(None)));
        let output = if is_column { None } else { named_output(ast, outputs)? };
        let Some(key) = output else { return Ok(self.scalar(ast, "GROUP BY")?.expr) };
        self.spend(key.size())?;
        if key.reads(|input| input >= self.first_aggregate()) {
            Err(Problem::at(ast, "an aggregate is not allowed in GROUP BY"))
        } else {
            Ok(key)
        }
    }

    fn sort_key(
        &mut self,
        key: &OrderByExpr,
        outputs: &[Output],
        distinct: bool,
    ) -> Bound<SortKey> {
        let expr = match named_output(unwrapped(&key.expr), outputs)? {
            Some(expr) => self.spend(expr.size()).map(|()| expr)?,
            None => self.bind(&key.expr)?.expr,
        };
        if distinct && !outputs.iter().any(|output| output.expr == expr) {
            return Err(Problem::at(key, "with DISTINCT, ORDER BY can use only what is selected"));
        }
        sort_key(key, expr)
    }

    /// Rewrites an expression over rows into one over a group's keys and aggregates.
    fn regroup(&self, expr: &mut Expr, keys: &[Expr]) -> Result<(), String> {
        match (keys.iter().position(|key| key == expr), &*expr) {
            (Some(key), _) => *expr = Expr::Input(key),
            (None, &Expr::Input(input)) if input >= self.first_aggregate() => {
                *expr = Expr::Input(keys.len() + input - self.first_aggregate());
            }
            (None, original) => {
                let ungrouped =
                    |name| format!("{name:?} must be in GROUP BY or inside an aggregate");
                let name = self.scope.name_of(original);
                if matches!(original, Expr::Input(_)) {
                    return Err(ungrouped(name.unwrap_or("window_start")));
                }
                let regrouped =
                    expr.children_mut().iter_mut().try_for_each(|child| self.regroup(child, keys));
                return regrouped.map_err(|why| name.map_or(why, ungrouped));
            }
        }
        Ok(())
    }
}

/// The term of `ORDER BY` that sorts by `expr` as `key` says.
pub(super) fn sort_key(key: &OrderByExpr, expr: Expr) -> Bound<SortKey> {
    let descending = match (&key.options.sort, &key.with_fill) {
        (None | Some(OrderBySort::Asc), None) => false,
        (Some(OrderBySort::Desc), None) => true,
        _ => return Err(Problem::at(key, "ORDER BY takes ASC, DESC, NULLS FIRST and NULLS LAST")),
    };
    Ok(SortKey { expr, descending, nulls_first: key.options.nulls_first == Some(true) })
}

/// The output that `ast` names by its position or its name, if it does.
pub(super) fn named_output(ast: &Ast, outputs: &[Output]) -> Bound<Option<Expr>> {
    let is_constant = |ast: &Ast| matches!(unwrapped(ast), Ast::Value(_));
    match ast {
        _ if is_constant(ast)
            || matches!(ast, Ast::UnaryOp { op: UnaryOperator::Minus, expr } if is_constant(expr)) =>
        {
            let output = ast
                .to_string()
                .parse::<usize>()
                .ok()
                .and_then(|place| outputs.get(place.checked_sub(1)?));
            let missing = || {
                Problem::at(
                    ast,
                    format!("expected an expression, or a position from 1 to {}", outputs.len()),
                )
            };
            output.map(|output| Some(output.expr.clone())).ok_or_else(missing)
        }
        Ast::Identifier(name) => {
            let mut named =
                outputs.iter().filter(|output| same_name(&output.field.name, &name.value));
            let first = named.next().map(|output| output.expr.clone());
            match named.all(|other| Some(&other.expr) == first.as_ref()) {
                true => Ok(first),
                false => Err(Problem::at(
                    ast,
                    format!("more than one selected column is named {:?}", name.value),
                )),
            }
        }
        _ => Ok(None),
    }
}
