//! The `SELECT` of a view, and what it makes of each row.

use sqlparser::ast::{FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Spanned};
use std::sync::Arc;
use sworn_types::{Batch, Cell, Column, ColumnBuilder, Field, Schema, Type, Value};

use super::binder::{Binder, Bound};
use super::call::function_name;
use super::clauses::{Clauses, tokenize};
use super::condition::Condition;
use super::error::Problem;
use super::expression::unwrapped;
use super::flat::Flat;
use super::scope::Scope;
use super::syntax::{Block, Body, Factor, Item, Select, Windowing};
use super::{Ast, Dialect, SqlError, with_stack_for};
use crate::expr::{Arithmetic, Expr, Function};

/// The `SELECT` of a view, whose names are not yet resolved.
#[derive(Debug)]
pub struct ViewQuery {
    pub(super) sql: String,
    pub(super) select: Box<Select>,
    source: String,
    qualifier: String,
    dialect: Dialect,
}

/// The columns and the filter of a view, bound to its source's schema.
#[derive(Debug)]
pub struct Projection {
    /// Which rows it shows.
    pub condition: Condition,
    /// The condition's SQL.
    filter: Option<String>,
    shown: Vec<Shown>,
}

#[derive(Debug)]
struct Shown {
    field: Field,
    mask: Option<Mask>,
    /// The mask's arguments, or else the column itself.
    inputs: Vec<(Expr, Type)>,
}

/// A function that only a view can use, and only for a whole column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    /// A keyed hash of any value, as text.
    Hash,
    /// A frame, with the regions that some text lists painted over.
    Blur,
}

impl ViewQuery {
    /// Reads it.
    pub fn parse(sql: &str) -> Result<Self, SqlError> {
        with_stack_for(sql, || Clauses::whole(tokenize(sql)?, |clauses| clauses.view_query(sql)))
    }

    /// The same text, with this meaning.
    pub fn in_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The name of the stream that it reads.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it gives statistics of windows, and not rows.
    pub fn is_statistics(&self) -> bool {
        self.windowing().is_some()
    }

    pub(super) fn windowing(&self) -> Option<&Windowing> {
        let Factor::Name(_, windowing) = &self.select.from.as_ref()?.factor else { return None };
        windowing.as_deref()
    }

    /// Binds it to the first `width` columns of `schema`, so that `*` takes in no later one. A
    /// view of statistics gets only its filter.
    pub fn project(&self, schema: &Schema, width: usize) -> Result<Projection, SqlError> {
        with_stack_for(&self.sql, || {
            let mut scope = self.scope(schema, width);
            // The source's row numbers would tell of the rows that the view leaves out.
            scope.columns.retain(|column| !column.is_system);
            let mut binder = Binder::new(scope, None);
            binder.scalar_only = Some("a view, unless it reads TUMBLE");
            let condition = Condition::bind(self.select.filter.as_ref(), schema, &mut binder)?;
            let items = self.select.items.iter().filter(|_| !self.is_statistics());
            let shown = items.map(|item| binder.shown(item)).collect::<Bound<Vec<_>>>()?;
            let filter = self.select.filter.as_ref().map(Ast::to_string);
            Ok(Projection { condition, filter, shown: shown.into_iter().flatten().collect() })
        })
    }

    pub(super) fn scope(&self, schema: &Schema, width: usize) -> Scope {
        let mut scope = Scope::of(schema, &self.qualifier);
        scope.columns.truncate(width);
        scope.dialect = self.dialect;
        scope
    }
}

impl Clauses {
    pub(super) fn view_query(&mut self, sql: &str) -> Result<ViewQuery, Problem> {
        let query = self.query(sql, false)?;
        let span = query.span();
        let message = match query.flat() {
            None => "a view reads one stream, with no subquery, OVER or grouping sets",
            Some(Flat { select: Select { window_size: Some(_), .. }, .. }) => {
                "a view takes no WINDOW SIZE; give it the option max_window"
            }
            Some(Flat { select, tail, .. })
                if select.distinct || !tail.is_empty() || query.promise() != Default::default() =>
            {
                "a view takes no DISTINCT, ORDER BY, LIMIT or closing WITH"
            }
            Some(Flat { select: Select { having, grouping, .. }, windowing: None, .. })
                if having.is_some() || grouping.is_all || !grouping.keys.is_empty() =>
            {
                "a view that groups rows must read TUMBLE(stream, time, size), and group by window_start"
            }
            Some(Flat { stream, qualifier, .. }) => {
                let (source, qualifier) = (stream.value.clone(), qualifier.to_owned());
                match Arc::into_inner(query.syntax).and_then(|mut it| it.blocks.pop_first()) {
                    Some((_, Block { body: Body::Select(select), .. })) => {
                        return Ok(ViewQuery {
                            sql: query.sql,
                            select,
                            source,
                            qualifier,
                            dialect: Dialect::Current,
                        });
                    }
                    _ => "a view is one SELECT",
                }
            }
        };
        Err(Problem::new(span, message))
    }
}

impl Binder {
    fn shown(&mut self, item: &Item) -> Bound<Vec<Shown>> {
        if let Item::Expr(ast, alias) = item
            && let Some(masked) = self.masked(unwrapped(ast), alias.as_ref())?
        {
            return Ok(vec![masked]);
        }
        let outputs = self.outputs([item], true)?.into_iter().map(|output| {
            let field = storable(output.field(), &output.value.expr, &|_| false)
                .map_err(|why| Problem::new(output.span, why))?;
            Ok(Shown { inputs: vec![(output.value.expr, field.ty)], field, mask: None })
        });
        outputs.collect()
    }

    fn masked(&mut self, ast: &Ast, alias: Option<&Ident>) -> Bound<Option<Shown>> {
        let Ast::Function(call) = ast else { return Ok(None) };
        let (mask, ty, usage) = match function_name(call).as_str() {
            "hash" => (Mask::Hash, Type::Text, "write hash(column)"),
            "blur" => (Mask::Blur, Type::Bytes, "write blur(frame, regions), of bytes and text"),
            _ => return Ok(None),
        };
        let usage = || Problem::new(ast.span(), usage);
        let FunctionArguments::List(list) = &call.args else { return Err(usage()) };
        let mut inputs = Vec::new();
        for arg in &list.args {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) = arg else { return Err(usage()) };
            let typed = self.bind(arg)?;
            let field = storable(Field::new("", typed.settled()), &typed.expr, &|_| false)?;
            inputs.push((typed.expr, field.ty));
        }
        let ((Mask::Hash, [(first, _)]) | (Mask::Blur, [(first, Type::Bytes), (_, Type::Text)])) =
            (mask, inputs.as_slice())
        else {
            return Err(usage());
        };
        let name = alias.map(|alias| alias.value.as_str()).or(self.scope.name_of(first));
        let field = Field::new(name.map_or_else(|| function_name(call), str::to_owned), ty);
        Ok(Some(Shown { field, mask: Some(mask), inputs }))
    }
}

/// The column that can hold `expr`. A quotient has no last digit, so it is kept as a double.
pub(super) fn storable(
    field: Field,
    expr: &Expr,
    is_quotient: &dyn Fn(usize) -> bool,
) -> Result<Field, String> {
    fn is_endless(expr: &Expr, is_quotient: &dyn Fn(usize) -> bool) -> bool {
        match expr {
            Expr::Input(input) => is_quotient(*input),
            Expr::Call(Function::Round(_) | Function::Cast { .. }, _) => false,
            Expr::Call(Function::Arithmetic(Arithmetic::Divide) | Function::Extract(_), _) => true,
            _ => expr.children().iter().any(|child| is_endless(child, is_quotient)),
        }
    }
    match field.ty {
        _ if field.name == "?column?" => Err("name this column with AS".into()),
        Type::Interval => Err("an interval cannot be stored".into()),
        Type::Decimal { .. } if is_endless(expr, is_quotient) => {
            Ok(Field { ty: Type::Double, ..field })
        }
        _ => Ok(field),
    }
}

/// Adds a value to a column that [`storable`] gave, or null if it does not fit.
pub(super) fn store(column: &mut ColumnBuilder, value: Value) {
    let value = match value {
        Value::Decimal(decimal) if column.ty() == Type::Double => Value::Double(decimal.to_f64()),
        value => value,
    };
    column.push_value(&value).unwrap_or_else(|| column.push(Cell::Null));
}

impl Projection {
    /// The view's columns.
    pub fn fields(&self) -> Vec<Field> {
        self.shown.iter().map(|shown| shown.field.clone()).collect()
    }

    /// The name under which the view shows the source's column `id`, or a time computed from it.
    pub fn name_of_time(&self, id: usize) -> Option<&str> {
        let times = self.shown.iter().filter(|shown| matches!(shown.field.ty, Type::Timestamp(_)));
        let derived = times.filter(|shown| shown.inputs[0].0.reads(|input| input == id));
        derived
            .min_by_key(|shown| shown.inputs[0].0 != Expr::Input(id))
            .map(|shown| shown.field.name.as_str())
    }

    /// The IDs of the source's columns that the view's are made from, in order.
    pub fn reads(&self) -> Vec<usize> {
        let mut ids = Vec::new();
        let inputs = self.shown.iter().flat_map(|shown| &shown.inputs);
        inputs.for_each(|(expr, _)| expr.visit_inputs(&mut |id, _| ids.push(id)));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Whether an expression computes with the source's column `id`, and so depends on its type.
    pub fn computes_with(&self, id: usize) -> bool {
        let mut inputs = self.shown.iter().flat_map(|shown| &shown.inputs);
        inputs.any(|(expr, _)| *expr != Expr::Input(id) && expr.reads(|input| input == id))
    }

    /// Whether it shows every row that `other` does, for all that their filters say.
    pub fn has_rows_of(&self, other: &Self) -> bool {
        self.filter.is_none() || self.filter == other.filter
    }

    /// Whether a row of `other` tells whether that row meets this one's filter.
    pub fn is_filtered_within(&self, other: &Self) -> bool {
        self.filter == other.filter
            || self.condition.reads().into_iter().all(|id| other.tells(&Expr::Input(id)))
    }

    /// Whether each of its columns tells nothing of a row that the same row of `other` does not. A
    /// hash tells of every row that has it, so it passes only if `other` `has_all_rows` too.
    pub fn has_columns_within(&self, other: &Self, has_all_rows: bool) -> bool {
        self.shown.iter().all(|own| {
            let is_same = |it: &Shown| (it.mask, &it.inputs) == (own.mask, &own.inputs);
            let is_told = other.tells(&own.inputs[0].0) || other.shown.iter().any(is_same);
            is_told && (has_all_rows || own.mask != Some(Mask::Hash))
        })
    }

    /// Whether `expr` can be computed from its columns.
    fn tells(&self, expr: &Expr) -> bool {
        self.shown.iter().any(|shown| shown.mask.is_none() && shown.inputs[0].0 == *expr)
            || !matches!(expr, Expr::Input(_)) && expr.children().iter().all(|it| self.tells(it))
    }

    /// The view's columns for a batch that has all of the source's. A cell is null where its
    /// expression fails.
    pub fn apply(&self, batch: &Batch, mask: &dyn Fn(Mask, &[Column]) -> Column) -> Vec<Column> {
        let source = batch.columns();
        let compute = |(expr, ty): &(Expr, Type)| match expr {
            Expr::Input(id) => source[*id].clone(),
            _ => {
                let mut column = ColumnBuilder::new(*ty, batch.rows());
                let values = (0..batch.rows()).map(|row| expr.eval(&|id| source[id].value(row)));
                values.for_each(|value| store(&mut column, value.unwrap_or(Value::Null)));
                column.finish()
            }
        };
        let column = |shown: &Shown| match shown.mask {
            Some(kind) => mask(kind, &Vec::from_iter(shown.inputs.iter().map(compute))),
            None => compute(&shown.inputs[0]),
        };
        self.shown.iter().map(column).collect()
    }
}
