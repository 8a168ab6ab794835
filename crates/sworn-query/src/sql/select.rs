//! From a parsed `SELECT` to its plan.

use sqlparser::ast::{OrderByExpr, OrderBySort, Spanned, UnaryOperator};
use sqlparser::tokenizer::Span;

use super::call::function_name;
use super::error::Problem;
use super::expression::{Binder, Bound, unwrapped};
use super::functions::positive_length;
use super::{Ast, Horizon, Item, Select, SqlError, Windowing, with_stack_for};
use crate::expr::{Arithmetic, Comparison, Expr, Function};
use crate::plan::{Filter, Grouping, Plan, SortKey, Window};
use crate::schema::{Field, MAX_COLUMNS, SEQ, Schema, same_name};
use crate::time::{Interval, Timestamp};
use crate::types::Type;
use crate::value::Value;

/// The most `HOP` windows that one row may fall in.
const MAX_TURNS: i128 = 10_000;

struct Output {
    expr: Expr,
    field: Field,
    span: Span,
}

impl Select {
    /// Binds the query to one state of its stream.
    pub fn plan(&self, schema: &Schema, horizon: Horizon) -> Result<Plan, SqlError> {
        let qualifier = &self.alias.as_ref().unwrap_or(&self.stream).value;
        with_stack_for(&self.sql, || {
            self.bind(Binder::new(schema, qualifier, horizon.now), horizon)
        })
    }

    fn bind(&self, mut binder: Binder<'_>, horizon: Horizon) -> Bound<Plan> {
        let types = binder.schema.types();
        let mut conditions = Vec::new();
        let window = self
            .window
            .as_ref()
            .map(|size| binder.window(size, horizon, &mut conditions))
            .transpose()?
            .flatten();
        let turns = self
            .windowing
            .as_ref()
            .map_or(Ok(1), |windowing| binder.windowing(windowing, &mut conditions))?;
        if let Some(filter) = &self.filter {
            conditions.push(
                binder
                    .scalar(filter, "WHERE")?
                    .coerce(Type::Boolean)
                    .map_err(|why| Problem::at(filter, why))?,
            );
        }
        if self.limit == Some(0) {
            conditions.push(Expr::Literal(Value::Boolean(false)));
        }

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
        let mut order = self
            .order_by
            .iter()
            .map(|key| binder.sort_key(key, &outputs, self.distinct))
            .collect::<Bound<Vec<_>>>()?;

        let is_aggregated =
            !keys.is_empty() || self.having.is_some() || !binder.aggregates.is_empty();
        if self.distinct && !is_aggregated {
            keys = outputs.iter().map(|output| output.expr.clone()).collect();
        }
        let grouping = if is_aggregated || self.distinct {
            let outputs = outputs.iter_mut().map(|output| (&mut output.expr, output.span));
            let order_keys =
                order.iter_mut().zip(&self.order_by).map(|(key, ast)| (&mut key.expr, ast.span()));
            let having_term = self.having.as_ref().map(|ast| (&mut having, ast.span()));
            for (expr, span) in outputs.chain(order_keys).chain(having_term) {
                binder.regroup(expr, &keys).map_err(|why| Problem::new(span, why))?;
            }
            order.extend((0..keys.len()).map(Expr::Input).map(SortKey::ascending));
            Some(Grouping { keys, aggregates: std::mem::take(&mut binder.aggregates), having })
        } else {
            order.push(SortKey::ascending(Expr::Input(SEQ)));
            order.extend((turns > 1).then(|| SortKey {
                descending: true,
                ..SortKey::ascending(Expr::Input(types.len()))
            }));
            None
        };
        let (outputs, fields) =
            outputs.into_iter().map(|output| (output.expr, output.field)).unzip();
        Ok(Plan {
            types: types.to_vec(),
            time: binder.schema.time(),
            turns,
            filter: Filter::new(&Expr::and(conditions), true, types),
            grouping,
            outputs,
            fields,
            order,
            distinct: self.distinct && is_aggregated,
            offset: self.offset,
            limit: self.limit,
            window,
        })
    }
}

fn compare(a: Expr, comparison: Comparison, b: Expr) -> Expr {
    Expr::call(Function::Compare(comparison), [a, b])
}

impl Binder<'_> {
    /// Turns `WINDOW SIZE` into conditions on the row number or the time.
    fn window(
        &mut self,
        ast: &Ast,
        horizon: Horizon,
        conditions: &mut Vec<Expr>,
    ) -> Bound<Option<Window>> {
        let size = self.scalar(ast, "WINDOW SIZE")?;
        if let Expr::Literal(Value::Integer(rows @ 1..)) = size.expr {
            let start = horizon.end.saturating_sub(rows.unsigned_abs());
            conditions.push(compare(
                Expr::Input(SEQ),
                Comparison::AT_LEAST,
                Expr::Literal(Value::Integer(start as i64)),
            ));
            return Ok(Some(Window::Rows(start..horizon.end)));
        }
        let usage = "WINDOW SIZE takes a number of rows or an interval, above zero";
        let size = positive_length(size).map_err(|_| Problem::at(ast, usage))?;
        let Some(clock) = horizon.clock else {
            conditions.push(Expr::Literal(Value::Boolean(false)));
            return Ok(None);
        };
        let bound = |comparison, time| {
            compare(
                Expr::Input(self.schema.time()),
                comparison,
                Expr::Literal(Value::Timestamp(time)),
            )
        };
        conditions.push(bound(Comparison::AT_MOST, clock));
        conditions.extend(
            Timestamp::from_nanos(clock.nanos() - size)
                .map(|start| bound(Comparison::GREATER, start)),
        );
        Ok(Some(Window::Time(Timestamp::clamped(clock.nanos() - size), clock)))
    }

    /// Defines `window_start` and `window_end`, and returns the number of turns.
    ///
    /// On turn `n`, a row is tried in the window that starts `n` slides before its own slide.
    fn windowing(&mut self, windowing: &Windowing, conditions: &mut Vec<Expr>) -> Bound<i64> {
        const PLACE: &str = "TUMBLE or HOP";
        let Windowing { column, slide, size } = windowing;
        let time = self
            .scalar(column, PLACE)?
            .coerce(Type::TIMESTAMP)
            .map_err(|why| Problem::at(column, why))?;
        let mut length =
            |ast| positive_length(self.scalar(ast, PLACE)?).map_err(|why| Problem::at(ast, why));
        let (width, size) = (length(slide)?, length(size)?);
        let turns = (size + width - 1) / width;
        if turns > MAX_TURNS {
            return Err(Problem::at(
                slide,
                format!("a window can be at most {MAX_TURNS} slides long"),
            ));
        }
        let interval =
            |nanos| Expr::Literal(Interval::from_nanos(nanos).map_or(Value::Null, Value::Interval));
        let apply = |a, op, b| Expr::call(Function::Arithmetic(op), [a, b]);
        let mut start = Expr::call(Function::Bucket { width, origin: 0 }, [time.clone()]);
        if turns > 1 {
            let turn = Expr::Input(self.schema.types().len());
            start = apply(
                start,
                Arithmetic::Subtract,
                apply(interval(width), Arithmetic::Multiply, turn),
            );
        }
        let end = apply(start.clone(), Arithmetic::Add, interval(size));
        conditions.push(match size % width {
            0 => Expr::call(Function::Not, [Expr::call(Function::IsNull, [time])]),
            _ => compare(time, Comparison::LESS, end.clone()),
        });
        self.window_columns = vec![("window_start", start), ("window_end", end)];
        Ok(turns as i64)
    }

    fn outputs(&mut self, items: &[Item]) -> Bound<Vec<Output>> {
        let mut outputs = Vec::new();
        for item in items {
            match item {
                Item::Wildcard(Some(name), span) if !same_name(&name.value, self.qualifier) => {
                    return Err(Problem::new(
                        *span,
                        format!("the query reads no stream named {:?}", name.value),
                    ));
                }
                &Item::Wildcard(_, span) => {
                    let columns = self.schema.fields().filter_map(|field| {
                        Some((Expr::Input(self.schema.find(&field.name)?), field))
                    });
                    let bounds = self
                        .window_columns
                        .iter()
                        .map(|(name, expr)| (expr.clone(), Field::new(*name, Type::TIMESTAMP)));
                    outputs.extend(columns.chain(bounds).map(|(expr, field)| Output {
                        expr,
                        field,
                        span,
                    }));
                }
                Item::Expr(ast, alias) => {
                    let typed = self.bind(ast)?;
                    let name = alias.as_ref().map_or_else(
                        || self.default_name(ast, &typed.expr),
                        |alias| alias.value.clone(),
                    );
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
        Ok(outputs)
    }

    /// The name that PostgreSQL gives an output that has no alias.
    fn default_name(&self, ast: &Ast, expr: &Expr) -> String {
        match (ast, expr) {
            (Ast::Nested(inner) | Ast::Cast { expr: inner, .. }, _) => {
                self.default_name(inner, expr)
            }
            (Ast::Function(call), _) => function_name(call),
            (Ast::Identifier(_) | Ast::CompoundIdentifier(_), Expr::Input(id)) => {
                self.schema.names()[*id].clone()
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
        let is_column = matches!(ast, Ast::Identifier(name) if self.find(&name.value).is_some());
        let output = if is_column { None } else { named_output(ast, outputs)? };
        let Some(key) = output else { return Ok(self.scalar(ast, "GROUP BY")?.expr) };
        self.spend(key.size())?;
        let mut is_aggregate = false;
        key.visit_inputs(&mut |input, _| is_aggregate |= input >= self.first_aggregate());
        if is_aggregate {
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
        let descending = match (&key.options.sort, &key.with_fill) {
            (None | Some(OrderBySort::Asc), None) => false,
            (Some(OrderBySort::Desc), None) => true,
            _ => {
                return Err(Problem::at(
                    key,
                    "ORDER BY takes ASC, DESC, NULLS FIRST and NULLS LAST",
                ));
            }
        };
        let expr = match named_output(unwrapped(&key.expr), outputs)? {
            Some(expr) => self.spend(expr.size()).map(|()| expr)?,
            None => self.bind(&key.expr)?.expr,
        };
        if distinct && !outputs.iter().any(|output| output.expr == expr) {
            return Err(Problem::at(key, "with DISTINCT, ORDER BY can use only what is selected"));
        }
        Ok(SortKey { expr, descending, nulls_first: key.options.nulls_first == Some(true) })
    }

    /// Rewrites an expression over rows into one over a group's keys and aggregates.
    fn regroup(&self, expr: &mut Expr, keys: &[Expr]) -> Result<(), String> {
        match (keys.iter().position(|key| key == expr), &*expr) {
            (Some(key), _) => *expr = Expr::Input(key),
            (None, &Expr::Input(input)) if input >= self.first_aggregate() => {
                *expr = Expr::Input(keys.len() + input - self.first_aggregate());
            }
            (None, &Expr::Input(id)) => {
                let name = self.schema.names().get(id).map_or("window_start", String::as_str);
                return Err(format!("{name:?} must be in GROUP BY or inside an aggregate"));
            }
            _ => {
                let window_column = self.window_columns.iter().find(|(_, known)| known == expr);
                let regrouped =
                    expr.children_mut().iter_mut().try_for_each(|child| self.regroup(child, keys));
                return regrouped.map_err(|why| match window_column {
                    Some((name, _)) => {
                        format!("{name:?} must be in GROUP BY or inside an aggregate")
                    }
                    None => why,
                });
            }
        }
        Ok(())
    }
}

/// The output that `ast` names by its position or its name, if it does.
fn named_output(ast: &Ast, outputs: &[Output]) -> Bound<Option<Expr>> {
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
