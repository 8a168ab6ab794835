//! A `SELECT` whose groups are counted in many places, and merged.

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::same_name;
use sworn_types::{Field, Schema, Type, Value};

use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::error::Problem;
use super::flat::Flat;
use super::scope::Scope;
use super::{Query, SqlError, with_stack_for};
use crate::expr::Expr;
use crate::plan::{Aggregate, Plan, Statistic};

const SOURCE: &str = "requests";
/// A schema without a time starts with `_seq` and `_arrival`, which a request does not have.
const SYSTEM_COLUMNS: usize = 2;

/// A filter, groups and aggregates over requests. A row is a value for each of their columns.
#[derive(Debug)]
pub struct Task {
    filter: Expr,
    keys: Vec<Expr>,
    aggregates: Vec<Aggregate>,
    /// Each output's name and type, with its place in the keys and then the aggregates.
    outputs: Vec<(Field, usize)>,
}

/// What every aggregate of some integers can be worked out from. Merging is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Partial {
    /// How many there are.
    pub count: u64,
    /// Their sum.
    pub sum: i128,
    /// The least and the greatest.
    pub bounds: Option<(i64, i64)>,
}

/// How a task uses a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// It only counts, sums or averages it.
    Total,
    /// It also takes its least or greatest.
    Bounds,
    /// It filters, groups or computes by each value.
    Values,
}

impl Partial {
    /// That of `value`, this many times. Of anything but an integer it has only the count.
    pub fn of(value: &Value, count: u64) -> Self {
        match *value {
            Value::Null => Self::default(),
            Value::Integer(value) => Self {
                count,
                sum: i128::from(value) * i128::from(count),
                bounds: Some((value, value)),
            },
            _ => Self { count, ..Self::default() },
        }
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.uint(self.count);
        w.int(self.sum);
        w.option(self.bounds, |(min, max), w| {
            [min, max].into_iter().for_each(|bound| w.int(bound))
        });
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            count: r.uint()?,
            sum: r.int()?,
            bounds: r.option(|r| Ok((r.int()?, r.int()?)))?,
        })
    }

    /// Takes in another's integers.
    pub fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum = self.sum.saturating_add(other.sum);
        let bounds = self.bounds.into_iter().chain(other.bounds);
        self.bounds = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Task {
    /// Binds `sql` to requests that have these columns.
    pub fn new(sql: &str, columns: &[Field]) -> Result<Self, SqlError> {
        with_stack_for(sql, || {
            let query = Clauses::whole(tokenize(sql)?, |clauses| clauses.query(sql, false))?;
            Self::bind(&query, &Schema::new(columns, None).map_err(|why| why.to_string())?)
        })
    }

    fn bind(query: &Query, schema: &Schema) -> Result<Self, Problem> {
        let refuse = |message: &str| Problem::new(query.span(), message);
        let is_plain = |Flat { select, tail, stream, windowing, .. }: &Flat<'_>| {
            (windowing.is_none() && select.window_size.is_none() && select.having.is_none())
                && (!select.distinct && tail.is_empty() && query.promise() == Default::default())
                && same_name(&stream.value, SOURCE)
        };
        let Some(Flat { select, qualifier, .. }) = query.flat().filter(is_plain) else {
            return Err(refuse(
                "a task is SELECT … FROM requests, with only WHERE and GROUP BY; readers do the rest on its stream",
            ));
        };

        let mut scope = Scope::of(schema, qualifier);
        scope.columns.retain(|column| !column.is_system);
        let mut binder = Binder::new(scope, None);
        let terms =
            select.filter.as_ref().map_or(Ok(Vec::new()), |ast| binder.conjuncts(ast, "WHERE"))?;
        let plan = Plan::filtering(schema.types(), schema.time(), Vec::new());
        let Plan { grouping, outputs, fields, .. } = binder.complete(plan, select, &[])?;
        let grouping = grouping.filter(|grouping| !grouping.aggregates.is_empty());
        let grouping = grouping
            .ok_or_else(|| refuse("a task needs an aggregate, such as count(*) AS views"))?;
        let is_mergeable = |aggregate: &Aggregate| match aggregate.statistic {
            _ if aggregate.distinct => false,
            Statistic::Count => true,
            Statistic::Sum | Statistic::Average | Statistic::Min | Statistic::Max => {
                aggregate.ty == Type::Integer
            }
            _ => false,
        };
        if !grouping.aggregates.iter().all(is_mergeable) {
            return Err(refuse(
                "a task can count, and take the sum, avg, min or max of whole numbers, without DISTINCT",
            ));
        }
        let output = |(field, expr): (Field, Expr)| match (expr, field.ty) {
            _ if field.name == "?column?" => Err(refuse("name each computed column with AS")),
            (Expr::Input(place), _) if place >= grouping.keys.len() => Ok((field, place)),
            (Expr::Input(place), Type::Text | Type::Integer | Type::Boolean) => Ok((field, place)),
            _ => Err(refuse(&format!(
                "{:?} must be one aggregate, or a term of GROUP BY that is text, a whole number or a boolean",
                field.name
            ))),
        };
        let outputs = fields.into_iter().zip(outputs).map(output).collect::<Result<Vec<_>, _>>()?;
        if !(0..grouping.keys.len()).all(|key| outputs.iter().any(|(_, place)| *place == key)) {
            return Err(refuse("a task must select each term of its GROUP BY"));
        }
        Ok(Self {
            filter: Expr::and(terms),
            keys: grouping.keys,
            aggregates: grouping.aggregates,
            outputs,
        })
    }

    /// The columns of its results. An average cannot be merged, so its sum and count follow it.
    pub fn fields(&self) -> Vec<Field> {
        let fields = |(field, place): &(Field, usize)| match self.statistic(*place) {
            None => vec![field.clone()],
            Some(Statistic::Average) => vec![
                Field::new(&field.name, Type::Double),
                Field::new(format!("{}_sum", field.name), Type::Integer),
                Field::new(format!("{}_count", field.name), Type::Integer),
            ],
            Some(_) => vec![Field::new(&field.name, Type::Integer)],
        };
        self.outputs.iter().flat_map(fields).collect()
    }

    /// How it uses the column at this place, if it does.
    pub fn use_of(&self, column: usize) -> Option<Use> {
        let reads = |expr: &Expr| expr.reads(|input| input == column + SYSTEM_COLUMNS);
        let aggregates = self.aggregates.iter().filter(|aggregate| reads(&aggregate.argument));
        let uses = aggregates.map(|aggregate| match (&aggregate.argument, aggregate.statistic) {
            (Expr::Input(_), Statistic::Min | Statistic::Max) => Use::Bounds,
            (Expr::Input(_), _) if aggregate.ty == Type::Integer => Use::Total,
            _ => Use::Values,
        });
        uses.chain(self.keys.iter().chain([&self.filter]).any(reads).then_some(Use::Values)).max()
    }

    /// The key of the group that a row falls in, unless the filter leaves the row out.
    pub fn key(&self, row: &[Value]) -> Option<Vec<Value>> {
        (value(&self.filter, row) == Value::Boolean(true))
            .then(|| self.keys.iter().map(|key| value(key, row)).collect())
    }

    /// What `count` requests that have this row add to each aggregate. They may differ in the
    /// columns for which `spread` has an answer.
    pub fn partials(
        &self,
        row: &[Value],
        count: u64,
        spread: impl Fn(usize) -> Option<Partial>,
    ) -> Vec<Partial> {
        let partial = |Aggregate { argument, .. }: &Aggregate| {
            let spread =
                if let Expr::Input(id) = argument { spread(id - SYSTEM_COLUMNS) } else { None };
            spread.unwrap_or_else(|| Partial::of(&value(argument, row), count))
        };
        self.aggregates.iter().map(partial).collect()
    }

    /// A group's value for each of the [`fields`](Self::fields), unless the group is another
    /// task's. A sum that outgrows 64 bits is null.
    pub fn finish(&self, key: &[Value], partials: &[Partial]) -> Option<Vec<Value>> {
        let integer = |integer: Option<i128>| {
            integer.and_then(|integer| integer.try_into().ok()).map_or(Value::Null, Value::Integer)
        };
        let values = |(_, place): &(Field, usize)| {
            let Some(statistic) = self.statistic(*place) else { return vec![key[*place].clone()] };
            let Partial { count, sum, bounds } = partials[place - key.len()];
            let (total, number) =
                (integer((count > 0).then_some(sum)), integer(Some(count.into())));
            match statistic {
                Statistic::Sum => vec![total],
                Statistic::Average if count == 0 => vec![Value::Null, total, number],
                Statistic::Average => vec![Value::Double(sum as f64 / count as f64), total, number],
                Statistic::Min => vec![integer(bounds.map(|bounds| bounds.0.into()))],
                Statistic::Max => vec![integer(bounds.map(|bounds| bounds.1.into()))],
                _ => vec![number],
            }
        };
        ((key.len(), partials.len()) == (self.keys.len(), self.aggregates.len()))
            .then(|| self.outputs.iter().flat_map(values).collect())
    }

    fn statistic(&self, place: usize) -> Option<Statistic> {
        place.checked_sub(self.keys.len()).map(|place| self.aggregates[place].statistic)
    }
}

/// As in a view, an expression that fails is null.
fn value(expr: &Expr, row: &[Value]) -> Value {
    expr.eval(&|id| row.get(id - SYSTEM_COLUMNS).cloned().unwrap_or(Value::Null))
        .unwrap_or(Value::Null)
}
