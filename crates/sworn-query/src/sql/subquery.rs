//! Subqueries in expressions. Each waits until the operator that reads it is built.

use sqlparser::ast::{self, BinaryOperator as Op, FunctionArguments, InTarget, SetExpr};
use sqlparser::tokenizer::Location;
use sworn_types::{Type, Value};

use super::binder::{Binder, Bound};
use super::call::function_name;
use super::expression::unwrapped;
use super::relation::Relation;
use super::typing::{Typed, unify};
use super::{Ast, operators};
use crate::expr::{Comparison, Expr, Function};
use crate::plan::{Aggregate, Statistic};
use crate::tree::{Aggregation, Apply, Ids, Limit, Operator, Step, Test, reads};

/// `IN` looks at each mix of null and other columns apart.
const MAX_COMPARED: usize = 10;

pub(super) struct Subquery {
    pub(super) apply: Apply,
    pub(super) operator: Operator,
    /// That of its first column.
    pub(super) name: String,
    streams: u64,
}

impl Subquery {
    fn is_read(&self, ids: &Ids) -> bool {
        ids.contains(&self.apply.result)
            || self.operator.outputs().iter().any(|id| ids.contains(id))
    }
}

impl Binder {
    /// The value of `ast`, if it is a subquery or a test of one.
    pub(super) fn subquery(&mut self, ast: &Ast) -> Bound<Option<Typed>> {
        let query = match ast {
            Ast::Subquery(query)
            | Ast::Exists { subquery: query, .. }
            | Ast::In { target: InTarget::Subquery(query), global: false, .. } => query,
            Ast::AnyOp { right, .. } | Ast::AllOp { right, .. }
                if let Ast::Subquery(query) = &**right =>
            {
                query
            }
            Ast::Function(
                call @ ast::Function { args: FunctionArguments::Subquery(query), .. },
            ) if function_name(call) == "array" => query,
            _ => return Ok(None),
        };
        let SetExpr::Select(select) = &*query.body else {
            return Err("a subquery is not allowed here".to_owned().into());
        };
        let start = select.select_token.0.span.start;
        if let Some(known) = self.level.answers.get(&start).cloned() {
            return self.spend(known.expr.size()).map(|()| Some(known));
        }
        let value = match ast {
            Ast::Exists { negated, .. } => {
                let rows = self.rows_of(start, None)?;
                let count = self.wait(limited(rows, 1), Test::Count);
                operators::compare(Comparison::GREATER, count, integer(0))?.not_if(*negated)
            }
            Ast::In { expr, negated, .. } => {
                self.any(expr, Comparison::EQUAL, start)?.not_if(*negated)
            }
            Ast::AnyOp { left, compare_op, .. } => {
                self.any(left, comparison(compare_op)?, start)?
            }
            Ast::AllOp { left, compare_op, .. } => {
                self.any(left, comparison(compare_op)?.negated(), start)?.not_if(true)
            }
            Ast::Function(_) => {
                let rows = self.rows_of(start, Some(1))?;
                let element = rows.scope.columns[0].value.clone();
                let [all] = self.totals(rows, [(Statistic::Collect, element.expr.clone())]);
                element
                    .array_of(Expr::Coalesce(vec![all, Expr::Literal(Value::Text("{}".into()))]))?
            }
            _ => self.only(start)?,
        };
        self.level.answers.insert(start, value.clone());
        Ok(Some(value))
    }

    /// Binds the query that a stand-in is for.
    fn rows_of(&mut self, start: Location, columns: Option<usize>) -> Bound<Relation> {
        let rows = self.block(start, false)?;
        match columns.filter(|count| *count != rows.scope.columns.len()) {
            Some(1) => Err("this subquery must have one column".to_owned().into()),
            Some(count) => Err(format!("this subquery must have {count} columns").into()),
            None => Ok(self.settled(rows)),
        }
    }

    /// The outcome of a test of some rows.
    fn wait(&mut self, Relation { operator, scope, streams }: Relation, test: Test) -> Typed {
        let (result, ty) = (
            self.ids.one(),
            if matches!(test, Test::Count) { Type::Integer } else { Type::Boolean },
        );
        let name = scope.columns.first().map(|first| first.name.clone()).unwrap_or_default();
        self.level.subqueries.push(Subquery {
            apply: Apply { test, result, domain: None },
            operator,
            name,
            streams,
        });
        Typed::new(Expr::Input(result), ty)
    }

    /// The value in the one row of a subquery. More rows are an error only where the value is used.
    fn only(&mut self, start: Location) -> Bound {
        let rows = self.rows_of(start, Some(1))?;
        let value = rows.scope.columns[0].value.clone();
        if matches!(&rows.operator.step, Step::Aggregate(it) if it.keys.is_empty() && it.sets.is_none())
        {
            self.wait(rows, Test::Count);
            return Ok(value);
        }
        let count = self.wait(limited(rows, 2), Test::Count);
        let [one, more] = [Comparison::EQUAL, Comparison::GREATER]
            .map(|test| Expr::call(Function::Compare(test), [count.expr.clone(), integer(1).expr]));
        let failure = Expr::Call(
            Function::Fail("a subquery that stands for a value has more than one row"),
            Vec::new(),
        );
        Ok(value.with(Expr::Case(vec![one, value.expr.clone(), more, failure])))
    }

    /// Some aggregates of all of a subquery's rows.
    fn totals<const N: usize>(
        &mut self,
        rows: Relation,
        wanted: [(Statistic, Expr); N],
    ) -> [Expr; N] {
        let (first, ty) = (self.ids.several(N), rows.scope.columns[0].value.settled());
        let aggregates = (first..)
            .zip(wanted.map(|(statistic, argument)| Aggregate::new(statistic, argument, ty)))
            .collect();
        let operator = rows
            .operator
            .then(Step::Aggregate(Aggregation { aggregates, ..Aggregation::default() }));
        self.wait(Relation { operator, ..rows }, Test::Count);
        std::array::from_fn(|place| Expr::Input(first + place))
    }

    /// Whether a comparison holds with any row of a subquery. It is null if it might, but for nulls.
    fn any(&mut self, left: &Ast, test: Comparison, start: Location) -> Bound {
        let needles =
            match unwrapped(left) {
                Ast::Tuple(all) if test == Comparison::EQUAL && all.len() <= MAX_COMPARED => {
                    self.bind_all(all)?
                }
                Ast::Tuple(_) => return Err(format!(
                    "a row of up to {MAX_COMPARED} values can be tested with IN, and no other way"
                )
                .into()),
                one => vec![self.bind(one)?],
            };
        let rows = self.rows_of(start, Some(needles.len()))?;
        let pairs = needles
            .into_iter()
            .zip(rows.values())
            .map(|(needle, value)| unify(vec![needle, value.clone()]));
        let pairs = pairs.collect::<Result<Vec<_>, _>>()?;
        if test == Comparison::EQUAL {
            let pairs = pairs.into_iter().map(|pair| [0, 1].map(|side| pair[side].expr.clone()));
            return Ok(self.wait(rows, Test::In(pairs.collect())));
        }
        // Any other holds with some row if it holds with the least or the greatest.
        let (needle, value) = (&pairs[0][0], &pairs[0][1]);
        let is_null = Expr::call(Function::IsNull, [value.expr.clone()]);
        let wanted = [
            (Statistic::Min, value.expr.clone()),
            (Statistic::Max, value.expr.clone()),
            (Statistic::Max, is_null),
        ];
        let [least, most, has_null] = self.totals(rows, wanted);
        let [a, b] = [least, most]
            .map(|end| operators::compare(test, needle.clone(), value.with(end)).map(|it| it.expr));
        let unknown = Expr::and(vec![has_null.clone(), Expr::Literal(Value::Null)]);
        let has_rows = Expr::call(Function::Not, [Expr::call(Function::IsNull, [has_null])]);
        Ok(Typed::new(
            Expr::and(vec![
                has_rows,
                Expr::Junction { decider: true, terms: vec![a?, b?, unknown] },
            ]),
            Type::Boolean,
        ))
    }

    pub(super) fn has_subquery(&self, exprs: &[Expr]) -> bool {
        self.level.subqueries.iter().any(|it| it.is_read(&reads(exprs)))
    }

    /// Applies to some rows each waiting subquery that `exprs` read.
    pub(super) fn attach<'e>(
        &mut self,
        rows: Relation,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Bound<Relation> {
        self.attach_for(rows, reads(exprs))
    }

    fn attach_for(&mut self, mut rows: Relation, mut read: Ids) -> Bound<Relation> {
        let (mut due, own) = (Vec::new(), rows.streams);
        for place in (0..self.level.subqueries.len()).rev() {
            if self.level.subqueries[place].is_read(&read) {
                let subquery = self.level.subqueries.remove(place);
                read.extend(
                    Step::Apply(subquery.apply.clone())
                        .reads()
                        .into_iter()
                        .chain(subquery.operator.free()),
                );
                due.push(subquery);
            }
        }
        for Subquery { apply, operator, streams, .. } in due.into_iter().rev() {
            rows.streams |= self.context.join(own, streams);
            rows.operator = rows
                .operator
                .apply(apply, operator, &mut self.ids)
                .map_err(|what| format!("{what} is not supported"))?;
        }
        Ok(rows)
    }

    /// Takes one more step, after any subqueries that it reads.
    pub(super) fn with_step(&mut self, rows: Relation, step: Step) -> Bound<Relation> {
        let rows = self.attach_for(rows, step.reads())?;
        let operator = rows.operator.then(step);
        self.spend(operator.all().len() / 4)?;
        Ok(Relation { operator, ..rows })
    }

    pub(super) fn filtered(&mut self, rows: Relation, terms: Vec<Expr>) -> Bound<Relation> {
        self.with_step(rows, Step::Filter(terms))
    }
}

/// The first few rows are enough, and a scan can prove those cheaply unless they depend on an outer row.
fn limited(rows: Relation, count: usize) -> Relation {
    match rows.operator.free().is_empty() {
        true => Relation {
            operator: rows
                .operator
                .then(Step::Limit(Limit { count: Some(count), ..Limit::default() })),
            ..rows
        },
        false => rows,
    }
}

fn integer(value: i64) -> Typed {
    Typed::literal(Value::Integer(value), Type::Integer)
}

fn comparison(op: &Op) -> Result<Comparison, String> {
    Ok(match op {
        Op::Eq => Comparison::EQUAL,
        Op::NotEq => Comparison::EQUAL.negated(),
        Op::Lt => Comparison::LESS,
        Op::LtEq => Comparison::AT_MOST,
        Op::Gt => Comparison::GREATER,
        Op::GtEq => Comparison::AT_LEAST,
        other => return Err(format!("{other} cannot be used with a subquery")),
    })
}
