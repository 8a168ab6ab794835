//! A catalogue query's clauses, run as nested loops.

use std::cmp::Ordering;
use std::rc::Rc;

use sqlparser::ast::{
    Distinct, Expr, FunctionArg, GroupByExpr, Ident, JoinConstraint, JoinOperator, LimitClause,
    ObjectName, OrderBy, OrderByExpr, OrderByKind, OrderBySort, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier, TableFactor,
};

use super::datum::Datum;
use super::{Catalogue, Relation, unsupported};
use crate::error::{Error, State};

/// What keeping a value costs, beside computing it.
const CELL_WORK: usize = 16;

/// The row that one source is at, and those of the sources around it.
pub(super) struct Scope<'a> {
    alias: &'a str,
    names: &'a [String],
    /// Empty for the nulls of an outer join.
    row: &'a [Datum],
    outer: Outer<'a>,
}

pub(super) type Outer<'a> = Option<&'a Scope<'a>>;

/// One item of a `FROM`.
struct Source<'a> {
    alias: String,
    names: Vec<String>,
    rows: Rows<'a>,
    condition: Option<&'a Expr>,
    is_optional: bool,
}

enum Rows<'a> {
    Table(Rc<Relation>),
    /// A function, whose arguments may name the sources before it.
    Call(String, &'a [FunctionArg]),
}

impl Catalogue<'_> {
    pub(super) fn query(&self, query: &Query, outer: Outer<'_>) -> Result<Relation, Error> {
        if query.with.is_some() || query.fetch.is_some() {
            return Err(unsupported("WITH or FETCH"));
        }
        let order = match &query.order_by {
            Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) => &keys[..],
            _ => &[],
        };
        let Relation { names, mut rows } = self.body(&query.body, order, outer)?;
        let keys = order.iter().enumerate().map(|(place, key)| {
            let column = output(&key.expr, &names).unwrap_or(names.len() + place);
            (column, key.options.sort == Some(OrderBySort::Desc))
        });
        let keys = Vec::from_iter(keys);
        rows.sort_by(|a, b| {
            let by = |&(column, descends): &(usize, bool)| {
                let order = a.get(column).cmp(&b.get(column));
                if descends { order.reverse() } else { order }
            };
            keys.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        rows.iter_mut().for_each(|row| row.truncate(names.len()));
        if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
            let count = |count: Option<&Expr>| {
                let count = count.map(|count| self.value(count, None)?.integer()).transpose()?;
                Ok::<_, Error>(count.map(|count| count.max(0) as usize))
            };
            let skipped = count(offset.as_ref().map(|offset| &offset.value))?.unwrap_or(0);
            let most = count(limit.as_ref())?.unwrap_or(usize::MAX);
            rows = rows.into_iter().skip(skipped).take(most).collect();
        }
        Ok(Relation { names, rows })
    }

    /// Its rows have the values of `order` after their own.
    fn body(
        &self,
        body: &SetExpr,
        order: &[OrderByExpr],
        outer: Outer<'_>,
    ) -> Result<Relation, Error> {
        let (mut relation, is_distinct) = self.deeper(|| match body {
            SetExpr::Select(select) => {
                let is_distinct = select.distinct == Some(Distinct::Distinct);
                Ok((self.select(select, order, outer)?, is_distinct))
            }
            SetExpr::Query(query) => Ok((self.query(query, outer)?, false)),
            SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } => {
                let mut left = self.body(left, &[], outer)?;
                let right = self.body(right, &[], outer)?;
                if left.names.len() != right.names.len() {
                    let why = "each side of UNION must have as many columns";
                    return Err(State::SYNTAX_ERROR.because(why));
                }
                left.rows.extend(right.rows);
                Ok((left, *set_quantifier != SetQuantifier::All))
            }
            _ => Err(unsupported("this kind of query")),
        })?;
        if is_distinct {
            relation.rows.sort();
            relation.rows.dedup();
        }
        Ok(relation)
    }

    fn select(
        &self,
        select: &Select,
        order: &[OrderByExpr],
        outer: Outer<'_>,
    ) -> Result<Relation, Error> {
        let sources = self.sources(select, outer)?;
        let wildcards = select.projection.iter().map(|item| self.wildcard(item, &sources));
        let wildcards = wildcards.collect::<Result<Vec<_>, _>>()?;
        let mut outputs = Vec::new();
        for (item, columns) in select.projection.iter().zip(&wildcards) {
            match item {
                SelectItem::UnnamedExpr(expr) => outputs.push((title(expr), expr)),
                SelectItem::ExprWithAlias { expr, alias } => outputs.push((name(alias), expr)),
                _ => outputs.extend(columns.iter().map(|column| (title(column), column))),
            }
        }
        let (names, exprs): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        let is_grouped = select.having.is_some()
            || matches!(select.distinct, Some(Distinct::On(_)))
            || !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let is_count = matches!(exprs[..], [only @ Expr::Function(_)] if only.to_string().eq_ignore_ascii_case("count(*)"));
        // With no rows to reach it, an aggregate would give no answer instead of an error.
        if !is_grouped && !is_count && exprs.iter().any(|expr| is_aggregate(expr)) {
            return Err(unsupported("aggregates other than a lone count(*)"));
        }
        let keys =
            order.iter().map(|key| Some(&key.expr).filter(|key| output(key, &names).is_none()));
        let cells = Vec::from_iter(exprs.into_iter().map(Some).chain(keys).filter(|_| !is_count));

        let mut rows = Vec::new();
        self.scan(&sources, outer, &mut |scope| {
            if !self.holds(select.selection.as_ref(), scope)? {
                return Ok(());
            } else if is_grouped {
                return Err(unsupported("GROUP BY, HAVING or DISTINCT ON"));
            }
            self.spend(CELL_WORK * (1 + cells.len()))?;
            let cell =
                |expr: &Option<&Expr>| expr.map_or(Ok(Datum::NULL), |expr| self.value(expr, scope));
            cells.iter().map(cell).collect::<Result<Vec<_>, _>>().map(|row| rows.push(row))
        })?;
        if is_count && !is_grouped {
            rows = vec![vec![(rows.len() as i64).into()]];
        }
        Ok(Relation { names, rows })
    }

    /// The columns that `*` or `name.*` stands for.
    fn wildcard(&self, item: &SelectItem, sources: &[Source<'_>]) -> Result<Vec<Expr>, Error> {
        let wanted = match item {
            SelectItem::Wildcard(_) => None,
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(alias),
                _,
            ) => Some(unqualified(alias)),
            _ => return Ok(Vec::new()),
        };
        let mut columns = Vec::new();
        for Source { alias, names, .. } in sources {
            if wanted.as_ref().is_none_or(|wanted| wanted == alias) {
                self.spend(names.len() * size_of::<Expr>())?;
                let column = |name| [alias, name].map(|part| Ident::with_quote('"', part)).into();
                columns.extend(names.iter().map(column).map(Expr::CompoundIdentifier));
            }
        }
        Ok(columns)
    }

    fn sources<'q>(&self, select: &'q Select, outer: Outer<'_>) -> Result<Vec<Source<'q>>, Error> {
        let mut sources = Vec::new();
        for from in &select.from {
            sources.push(self.source(&from.relation, outer)?);
            for join in &from.joins {
                let (is_optional, constraint) = match &join.join_operator {
                    JoinOperator::Join(on)
                    | JoinOperator::Inner(on)
                    | JoinOperator::CrossJoin(on) => (false, on),
                    JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (true, on),
                    _ => return Err(unsupported("this kind of join")),
                };
                let condition = match constraint {
                    JoinConstraint::On(condition) => Some(condition),
                    JoinConstraint::None => None,
                    _ => return Err(unsupported("joins without ON")),
                };
                let source = self.source(&join.relation, outer)?;
                sources.push(Source { condition, is_optional, ..source });
            }
        }
        Ok(sources)
    }

    fn source<'q>(&self, factor: &'q TableFactor, outer: Outer<'_>) -> Result<Source<'q>, Error> {
        let (own_name, alias, rows) = match factor {
            TableFactor::Table { name, alias, args: Some(list), .. } => {
                (unqualified(name), alias, Rows::Call(unqualified(name), &list.args))
            }
            TableFactor::Table { name: table, alias, .. } => {
                let parts = table.0.iter().filter_map(|part| part.as_ident()).map(name);
                let path = Vec::from_iter(parts.filter(|part| part != "pg_catalog")).join(".");
                (unqualified(table), alias, Rows::Table(self.table(&path)?))
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                (String::new(), alias, Rows::Table(self.query(subquery, outer)?.into()))
            }
            _ => return Err(unsupported("this kind of FROM")),
        };
        let renamed =
            alias.iter().flat_map(|alias| &alias.columns).map(|column| name(&column.name));
        let alias = alias.as_ref().map_or(own_name, |alias| name(&alias.name));
        let mut names = match &rows {
            Rows::Table(table) => table.names.clone(),
            Rows::Call(..) => vec![alias.clone()],
        };
        names.iter_mut().zip(renamed).for_each(|(name, new)| *name = new);
        Ok(Source { alias, names, rows, condition: None, is_optional: false })
    }

    /// Visits each combination of the sources' rows that their joins allow.
    fn scan(
        &self,
        sources: &[Source<'_>],
        outer: Outer<'_>,
        visit: &mut dyn FnMut(Outer<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some((first, rest)) = sources.split_first() else { return visit(outer) };
        let Source { alias, names, rows, condition, is_optional } = first;
        let called;
        let rows = match rows {
            Rows::Table(table) => &table.rows,
            Rows::Call(function, args) => {
                let values = self.rows_of(function, args, outer)?;
                called = Vec::from_iter(values.into_iter().map(|one| vec![one]));
                &called
            }
        };
        let mut is_matched = false;
        for row in rows {
            let scope = Some(&Scope { alias, names, row, outer });
            if self.holds(*condition, scope)? {
                is_matched = true;
                self.deeper(|| self.scan(rest, scope, visit))?;
            }
        }
        match *is_optional && !is_matched {
            true => self
                .deeper(|| self.scan(rest, Some(&Scope { alias, names, row: &[], outer }), visit)),
            false => Ok(()),
        }
    }
}

/// The value of the column that `path` names.
pub(super) fn column(path: &[Ident], scope: Outer<'_>) -> Option<Datum> {
    let mut parts = path.iter().rev().map(|part| &part.value);
    let (column, alias) = (parts.next()?, parts.next());
    let mut scopes = std::iter::successors(scope, |scope| scope.outer)
        .filter(|scope| alias.is_none_or(|alias| alias.eq_ignore_ascii_case(scope.alias)));
    let named = scopes.clone().find_map(|scope| {
        let place = scope.names.iter().position(|name| name.eq_ignore_ascii_case(column))?;
        Some(scope.row.get(place).cloned().into())
    });
    named.or_else(|| scopes.any(|scope| scope.names.is_empty()).then_some(Datum::NULL))
}

/// The output that a key of `ORDER BY` gives the position or the name of.
fn output(key: &Expr, names: &[String]) -> Option<usize> {
    match key {
        Expr::Identifier(key) => names.iter().position(|own| *own == name(key)),
        Expr::Value(place) => place.to_string().parse::<usize>().ok()?.checked_sub(1),
        _ => None,
    }
}

fn is_aggregate(expr: &Expr) -> bool {
    const NAMES: [&str; 7] = ["count", "sum", "avg", "min", "max", "array_agg", "string_agg"];
    matches!(expr, Expr::Function(call) if NAMES.contains(&unqualified(&call.name).as_str()))
}

/// The name of an output that has no alias.
fn title(mut expr: &Expr) -> String {
    while let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = expr {
        expr = inner;
    }
    match expr {
        Expr::Identifier(column) => name(column),
        Expr::CompoundIdentifier(path) => path.last().map(name).unwrap_or_default(),
        Expr::Function(call) => unqualified(&call.name),
        _ => "?column?".into(),
    }
}

fn name(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_lowercase() }
}

pub(super) fn unqualified(path: &ObjectName) -> String {
    path.0.last().and_then(|part| part.as_ident()).map(name).unwrap_or_default()
}
