//! A `SELECT`'s columns, and the clauses that can refer to them by name or position.

use sqlparser::ast::{OrderByExpr, OrderBySort, Spanned, UnaryOperator};
use sqlparser::tokenizer::Span;
use sworn_types::Field;
use sworn_types::schema::{MAX_COLUMNS, same_name};

use super::Ast;
use super::binder::{Binder, Bound};
use super::call::function_name;
use super::error::Problem;
use super::estimates::is_estimated;
use super::expression::unwrapped;
use super::syntax::Item;
use super::typing::Typed;
use crate::expr::Expr;
use crate::plan::SortKey;

pub(super) struct Output {
    pub(super) name: String,
    pub(super) value: Typed,
    pub(super) span: Span,
}

impl Output {
    pub(super) fn field(&self) -> Field {
        Field::new(&self.name, self.value.settled())
    }
}

impl Binder {
    /// The outputs that `items` name, and then any margin of each that is an estimate.
    pub(super) fn outputs<'i>(
        &mut self,
        items: impl IntoIterator<Item = &'i Item>,
        has_margins: bool,
    ) -> Bound<Vec<Output>> {
        let (mut outputs, mut margins) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Item::Wildcard(qualifier, span) => {
                    let qualifier = qualifier.as_ref().map(|name| name.value.as_str());
                    if self.scope.under(qualifier).next().is_none() {
                        let why = qualifier.map_or("* needs a FROM".into(), |name| {
                            format!("the query reads no stream named {name:?}")
                        });
                        return Err(Problem::new(*span, why));
                    }
                    let columns = self.scope.under(qualifier).filter(|column| !column.is_system);
                    outputs.extend(columns.map(|it| Output {
                        name: it.name.clone(),
                        value: it.value.clone(),
                        span: *span,
                    }));
                }
                Item::Expr(ast, alias) => {
                    let (value, span) = (self.bind(ast)?, ast.span());
                    let name = alias
                        .as_ref()
                        .map_or_else(|| self.default_name(ast), |alias| alias.value.clone());
                    let margin =
                        self.margin.take().filter(|_| has_margins && is_estimated(unwrapped(ast)));
                    margins.extend(margin.map(|value| Output {
                        name: format!("{name}_margin"),
                        value,
                        span,
                    }));
                    outputs.push(Output { name, value, span });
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
    fn default_name(&self, ast: &Ast) -> String {
        let own = |found: Result<Option<&super::scope::Named>, _>| {
            found.ok().flatten().map(|it| it.name.clone()).unwrap_or_default()
        };
        match ast {
            Ast::Nested(inner) | Ast::Cast { expr: inner, .. } => self.default_name(inner),
            Ast::Function(call) => function_name(call),
            Ast::Identifier(name) if self.is_defined(&name.value) => name.value.clone(),
            Ast::Identifier(name) => own(self.find(None, &name.value)),
            Ast::CompoundIdentifier(parts) => own(self.find_dotted(parts)),
            Ast::Subquery(_) => {
                self.level.subqueries.last().map_or("?column?".into(), |it| it.name.clone())
            }
            Ast::Case { .. } => "case".into(),
            Ast::Exists { negated: false, .. } => "exists".into(),
            Ast::Array(_) => "array".into(),
            Ast::AtTimeZone { .. } => "timezone".into(),
            Ast::Extract { .. }
            | Ast::Ceil { .. }
            | Ast::Floor { .. }
            | Ast::Position { .. }
            | Ast::Substring { .. }
            | Ast::Trim { .. }
            | Ast::Overlay { .. } => {
                ast.to_string().to_ascii_lowercase().split('(').take(1).collect()
            }
            _ => "?column?".into(),
        }
    }

    /// In `GROUP BY`, a column's name wins over an alias.
    pub(super) fn group_key(&mut self, ast: &Ast, outputs: &[Output]) -> Bound<Expr> {
        let ast = unwrapped(ast);
        let is_column = matches!(ast, Ast::Identifier(name) if !matches!(self.scope.find(None, &name.value), Ok(None)));
        let output = if is_column { None } else { named_output(ast, outputs)? };
        let Some(Typed { expr: key, .. }) = output else {
            return Ok(self.scalar(ast, "GROUP BY")?.expr);
        };
        self.spend(key.size())?;
        match self.is_of_groups(&key) {
            true => Err(Problem::at(
                ast,
                "an aggregate or a window function is not allowed in GROUP BY",
            )),
            false => Ok(key),
        }
    }

    /// Whether an expression can be computed only once rows are in their groups.
    pub(super) fn is_of_groups(&self, expr: &Expr) -> bool {
        let level = &self.level;
        let calls = level.windows.iter().flat_map(|over| &over.calls).map(|it| it.0);
        let ids = Vec::from_iter(
            calls
                .chain(level.aggregates.iter().map(|it| it.0))
                .chain(level.groupings.iter().map(|it| it.0))
                .chain(level.generators.iter().map(|it| it.0)),
        );
        expr.reads(|id| ids.contains(&id))
    }

    /// In `ORDER BY` and `DISTINCT ON`, an alias wins.
    pub(super) fn output_or_expr(&mut self, ast: &Ast, outputs: &[Output]) -> Bound {
        match named_output(unwrapped(ast), outputs)? {
            Some(value) => self.spend(value.expr.size()).map(|()| value),
            None => self.bind(ast),
        }
    }
}

/// The term of `ORDER BY` that sorts by `value` as `key` says.
pub(super) fn sort_key(key: &OrderByExpr, value: Typed) -> Bound<SortKey> {
    let descending = match (&key.options.sort, &key.with_fill) {
        _ if !value.is_ordered() => {
            return Err(Problem::at(key, "arrays and JSON have no order; cast them to text"));
        }
        (None | Some(OrderBySort::Asc), None) => false,
        (Some(OrderBySort::Desc), None) => true,
        _ => return Err(Problem::at(key, "ORDER BY takes ASC, DESC, NULLS FIRST and NULLS LAST")),
    };
    Ok(SortKey { expr: value.expr, descending, nulls_first: key.options.nulls_first == Some(true) })
}

/// The output that `ast` names by its position or its name, if it does.
fn named_output(ast: &Ast, outputs: &[Output]) -> Bound<Option<Typed>> {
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
            output.map(|output| Some(output.value.clone())).ok_or_else(missing)
        }
        Ast::Identifier(name) => {
            let mut named = outputs.iter().filter(|output| same_name(&output.name, &name.value));
            let first = named.next().map(|output| output.value.clone());
            match named
                .all(|other| first.as_ref().is_some_and(|first| first.expr == other.value.expr))
            {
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
