//! The aggregates by name, and the types that each takes and gives.

use sqlparser::ast::{NullTreatment, OrderByExpr, Spanned};
use sworn_types::time::SECOND;
use sworn_types::{Interval, Type, Value};

use super::binder::{Binder, Bound};
use super::call::Call;
use super::functions::{self, exactly};
use super::outputs::sort_key;
use super::typing::{Typed, kind, numeric};
use super::windowing::is_not_null;
use super::{Ast, operators};
use crate::expr::Arithmetic::{Divide, Multiply, Subtract};
use crate::expr::{Comparison, Expr, Function};
use crate::plan::{Aggregate, SortKey, Statistic};
use crate::tree::{WindowCall, WindowFunction};

const INSIDE: &str = "another aggregate";
const PAIRED: &str = "corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy";

fn statistic(name: &str) -> Option<Statistic> {
    Some(match name {
        "count" => Statistic::Count,
        "sum" => Statistic::Sum,
        "avg" => Statistic::Average,
        "min" | "bool_and" | "every" => Statistic::Min,
        "max" | "bool_or" => Statistic::Max,
        "stddev" | "stddev_samp" => Statistic::Spread { sample: true, root: true },
        "stddev_pop" => Statistic::Spread { sample: false, root: true },
        "variance" | "var_samp" => Statistic::Spread { sample: true, root: false },
        "var_pop" => Statistic::Spread { sample: false, root: false },
        "median" | "percentile_cont" => Statistic::Percentile(0.5),
        "mode" | "percentile_disc" => Statistic::Discrete { fraction: None, descending: false },
        "first" => Statistic::First,
        "last" => Statistic::Last,
        "any_value" | "arg_min" | "arg_max" | "min_by" | "max_by" => {
            Statistic::Pick { last: false }
        }
        "array_agg" | "string_agg" | "json_agg" | "jsonb_agg" => Statistic::Collect,
        _ => return None,
    })
}

impl Binder {
    /// The value of a call, if it is of an aggregate.
    pub(super) fn aggregate(&mut self, call: &Call<'_>) -> Bound<Option<Typed>> {
        let (name, is_over) = (call.name.as_str(), self.level.over.is_some());
        let statistic = statistic(name);
        let is_sorted = matches!(name, "percentile_cont" | "percentile_disc")
            || name == "mode" && call.args.is_empty();
        let why = match (statistic, self.scalar_only) {
            (None, _) if !PAIRED.split(' ').any(|own| own == name) => return Ok(None),
            (_, Some(place)) => format!("an aggregate is not allowed in {place}"),
            _ if is_sorted && (call.within_group.len() != 1 || call.distinct) => format!(
                "write {name}({}) WITHIN GROUP (ORDER BY x)",
                if name == "mode" { "" } else { "0.95" }
            ),
            _ if !is_sorted && !call.within_group.is_empty() => {
                "WITHIN GROUP is only for percentile_cont, percentile_disc and mode".into()
            }
            _ if call.nulls == Some(NullTreatment::RespectNulls)
                || call.nulls.is_some() && name.ends_with("_agg") =>
            {
                format!("{name} has its own rule for nulls")
            }
            _ if is_over && !call.order_by.is_empty() => {
                "over a window, an aggregate goes by the window's own ORDER BY".into()
            }
            (None | Some(Statistic::First | Statistic::Last | Statistic::Pick { .. }), _)
                if call.distinct =>
            {
                format!("{name} takes no DISTINCT")
            }
            _ => {
                let before = self.named.borrow().len();
                let value = match statistic {
                    Some(statistic) => self.single(call, statistic)?,
                    None => self.paired(call)?,
                };
                // In PostgreSQL, such an aggregate would be the outer query's own.
                match self.named.borrow()[before..]
                    .iter()
                    .filter(|depth| **depth <= self.outer.len())
                    .max()
                {
                    Some(depth) if *depth < self.outer.len() && !is_over => {
                        "an aggregate of only an outer query's columns is not supported".into()
                    }
                    _ => return Ok(Some(value)),
                }
            }
        };
        Err(why.into())
    }

    /// Over a window, the argument of an aggregate can be another aggregate.
    fn argument(&mut self, ast: &Ast, place: &'static str) -> Bound {
        let Some(over) = self.level.over.take() else { return self.scalar(ast, place) };
        let bound = self.unwindowed(ast, "another window function");
        self.level.over = Some(over);
        bound
    }

    fn single(&mut self, call: &Call<'_>, mut statistic: Statistic) -> Bound {
        let (name, mut args) = (call.name.as_str(), call.args.clone());
        let key =
            |this: &mut Self, key: &OrderByExpr| sort_key(key, this.argument(&key.expr, INSIDE)?);
        let mut order = call.order_by.iter().map(|it| key(self, it)).collect::<Bound<Vec<_>>>()?;
        let mut filter = call
            .filter
            .map(|ast| Bound::Ok(self.argument(ast, "FILTER")?.coerce(Type::Boolean)?))
            .transpose()?;
        let mut separator = None;
        match (name, call.within_group) {
            (_, [sorted]) => {
                let SortKey { descending, .. } = key(self, sorted)?;
                statistic = self.quantile(name, args, descending)?;
                args = vec![&sorted.expr];
            }
            ("string_agg", _) => {
                let [value, between] = exactly(name, args)?;
                (args, separator) = (vec![value], Some(self.argument(between, INSIDE)?));
            }
            ("arg_min" | "arg_max" | "min_by" | "max_by", _) if self.level.over.is_none() => {
                let [value, by] = exactly(name, args)?;
                let by = self.argument(by, INSIDE)?.expr;
                filter =
                    Some(Expr::and(filter.into_iter().chain([is_not_null(by.clone())]).collect()));
                order.insert(
                    0,
                    SortKey { descending: name.contains("max"), ..SortKey::ascending(by) },
                );
                args = vec![value];
            }
            ("arg_min" | "arg_max" | "min_by" | "max_by", _) => {
                return Err(format!("{name} takes no OVER; use first_value").into());
            }
            ("first" | "last", _) if !order.is_empty() || self.level.over.is_some() => {
                statistic = Statistic::Pick { last: name == "last" }
            }
            _ => {}
        }
        let (written, mut value) = match args[..] {
            [] if name == "count" => (None, Typed::literal(Value::Integer(1), Type::Integer)),
            _ => exactly(name, args)
                .map_err(Into::into)
                .and_then(|[arg]| Bound::Ok((Some(arg), self.argument(arg, INSIDE)?)))?,
        };
        if statistic.is_ordered() {
            return self.ordered(
                call,
                Aggregate {
                    order,
                    filter,
                    ..Aggregate::new(statistic, value.expr.clone(), value.settled())
                },
                value,
                separator,
            );
        } else if let (Some(ast), Some(filter)) = (call.filter, filter) {
            value = operators::case(vec![(Typed::new(filter, Type::Boolean), value)], None)?;
            let shown = || written.map_or("1".to_owned(), Ast::to_string);
            self.note_spelling(&value.expr, || format!("CASE WHEN {ast} THEN {} END", shown()));
        }
        self.total(name, statistic, value, call.distinct)
    }

    fn quantile(&mut self, name: &str, args: Vec<&Ast>, descending: bool) -> Bound<Statistic> {
        if name == "mode" {
            return Ok(Statistic::Discrete { fraction: None, descending });
        }
        let [fraction] = exactly(name, args)?;
        match self.scalar(fraction, INSIDE)?.coerce(Type::Double) {
            Ok(Expr::Literal(Value::Double(fraction @ 0.0..=1.0))) => Ok(match name {
                "percentile_disc" => Statistic::Discrete { fraction: Some(fraction), descending },
                _ => Statistic::Percentile(if descending { 1.0 - fraction } else { fraction }),
            }),
            _ => Err(format!("{name} takes a constant from 0 to 1").into()),
        }
    }

    /// An aggregate for which the order of rows makes no difference, or only their times do.
    fn total(&mut self, name: &str, statistic: Statistic, value: Typed, distinct: bool) -> Bound {
        let given = value.settled();
        let (ty, result) = match statistic {
            Statistic::Count => (given, Type::Integer),
            _ if name.starts_with("bool_") || name == "every" => (Type::Boolean, Type::Boolean),
            Statistic::Min | Statistic::Max | Statistic::Discrete { .. } if !value.is_ordered() => {
                return Err("arrays and JSON have no order; cast them to text".to_owned().into());
            }
            Statistic::Min
            | Statistic::Max
            | Statistic::Discrete { .. }
            | Statistic::First
            | Statistic::Last => (given, given),
            Statistic::Sum | Statistic::Average | Statistic::Percentile(_)
                if given == Type::Interval =>
            {
                let seconds = functions::call(
                    "date_part",
                    vec![Typed::untyped(Expr::Literal(Value::Text("epoch".into()))), value],
                )?;
                let second = Typed::literal(
                    Value::Interval(Interval::from_nanos(SECOND).unwrap_or_default()),
                    Type::Interval,
                );
                return Ok(operators::arithmetic(
                    Multiply,
                    second,
                    self.total(name, statistic, seconds, distinct)?,
                )?);
            }
            _ if !given.is_number() => {
                return Err(format!("{name} takes a number, not {}", kind(given)).into());
            }
            Statistic::Percentile(_) => (Type::Double, Type::Double),
            Statistic::Sum if given != Type::Double => (given, numeric(given.scale())),
            Statistic::Average if given != Type::Double => (given, numeric(0u8)),
            _ => (given, Type::Double),
        };
        let (like, argument) =
            (value.with(Expr::Literal(Value::Null)), Typed::new(value.coerce(ty)?, ty));
        // A window of groups is not a sample.
        let is_of_groups = self.level.over.is_some()
            && (self.level.is_grouped || !self.level.aggregates.is_empty());
        match (self.scope.weight.clone().filter(|_| !distinct && !is_of_groups), statistic) {
            (Some(weight), Statistic::Count | Statistic::Sum | Statistic::Average) => {
                Ok(self.estimate(statistic, argument, weight)?)
            }
            _ => {
                let total = self.register(
                    Aggregate { distinct, ..Aggregate::new(statistic, argument.expr, ty) },
                    result,
                );
                Ok(if result == given && statistic != Statistic::Count {
                    Typed { ty: total.ty, ..like.with(total.expr) }
                } else {
                    total
                })
            }
        }
    }

    fn ordered(
        &mut self,
        call: &Call<'_>,
        mut aggregate: Aggregate,
        value: Typed,
        separator: Option<Typed>,
    ) -> Bound {
        if call.name == "string_agg" || aggregate.statistic != Statistic::Collect {
            aggregate.filter = Some(Expr::and(
                aggregate.filter.into_iter().chain([is_not_null(value.expr.clone())]).collect(),
            ));
        }
        if call.distinct && aggregate.order.is_empty() {
            aggregate.order.push(SortKey::ascending(value.expr.clone()));
        }
        let is_array = aggregate.statistic == Statistic::Collect;
        let result =
            self.register(Aggregate { distinct: call.distinct, ..aggregate }, value.settled());
        let result = if is_array {
            value.array_of(result.expr)?
        } else {
            Typed { ty: result.ty, ..value.with(result.expr) }
        };
        Ok(match (call.name.as_str(), separator) {
            (_, Some(separator)) => {
                let nothing = Typed::literal(Value::Text(String::new()), Type::Text);
                functions::call(
                    "array_to_string",
                    vec![result, functions::call("coalesce", vec![separator, nothing])?],
                )?
            }
            ("json_agg", _) => functions::call("to_json", vec![result])?,
            ("jsonb_agg", _) => functions::call("to_jsonb", vec![result])?,
            _ => result,
        })
    }

    /// Statistics of pairs, from exact sums over the rows that have both.
    fn paired(&mut self, call: &Call<'_>) -> Bound {
        let (name, apply) = (call.name.as_str(), operators::arithmetic);
        let mut exact = |ast| {
            let value = self.argument(ast, INSIDE)?;
            Bound::Ok(match value.ty {
                Some(Type::Double) => Typed::new(value.convert(Function::Exact)?, numeric(0u8)),
                ty => Typed::new(value.coerce(numeric(0u8))?, numeric(ty.map_or(0, Type::scale))),
            })
        };
        let [y, x] = exactly(name, call.args.clone())?;
        let (y, x) = (exact(y)?, exact(x)?);
        let mut terms = vec![is_not_null(x.expr.clone()), is_not_null(y.expr.clone())];
        terms.extend(
            call.filter
                .map(|ast| Bound::Ok(self.argument(ast, "FILTER")?.coerce(Type::Boolean)?))
                .transpose()?,
        );
        let mut total = |statistic, value: Typed, result| {
            let argument = Expr::Case(vec![Expr::and(terms.clone()), value.expr.clone()]);
            self.register(Aggregate::new(statistic, argument, value.settled()), result)
        };
        let count = total(Statistic::Count, x.clone(), Type::Integer);
        let n = Typed::new(count.clone().coerce(numeric(0u8))?, numeric(0u8));
        let mut sum = |value: Typed| total(Statistic::Sum, value, numeric(0u8));
        let (sum_x, sum_y) = (sum(x.clone()), sum(y.clone()));
        // The count times the sum of the products of the deviations from the means.
        let mut scatter = |(a, sum_a): (&Typed, &Typed), (b, sum_b): (&Typed, &Typed)| {
            let products = apply(Multiply, n.clone(), sum(apply(Multiply, a.clone(), b.clone())?))?;
            apply(Subtract, products, apply(Multiply, sum_a.clone(), sum_b.clone())?)
        };
        let (x, y) = ((&x, &sum_x), (&y, &sum_y));
        let (xx, xy, yy) = (scatter(x, x)?, scatter(x, y)?, scatter(y, y)?);
        let times = |a: &Typed, b: &Typed| apply(Multiply, a.clone(), b.clone());
        let double =
            |value: Typed| value.coerce(Type::Double).map(|expr| Typed::new(expr, Type::Double));
        let whole = |value| Typed::literal(Value::Integer(value), Type::Integer);
        let ratio = |top: Typed, bottom: Typed| {
            let has_one = operators::compare(Comparison::GREATER, bottom.clone(), whole(0))?;
            operators::case(vec![(has_one, apply(Divide, double(top)?, double(bottom)?)?)], None)
        };
        Ok(match name {
            "regr_count" => count,
            "regr_avgx" => ratio(sum_x, n)?,
            "regr_avgy" => ratio(sum_y, n)?,
            "regr_sxx" => ratio(xx, n)?,
            "regr_sxy" => ratio(xy, n)?,
            "regr_syy" => ratio(yy, n)?,
            "covar_pop" => ratio(xy, times(&n, &n)?)?,
            "covar_samp" => ratio(xy, times(&n, &apply(Subtract, n.clone(), whole(1))?)?)?,
            "regr_slope" => ratio(xy, xx)?,
            "regr_intercept" => {
                ratio(apply(Subtract, times(&sum_y, &xx)?, times(&sum_x, &xy)?)?, times(&n, &xx)?)?
            }
            "regr_r2" => functions::call(
                "coalesce",
                vec![ratio(times(&xy, &xy)?, times(&xx, &yy)?)?, ratio(xx.clone(), xx)?],
            )?,
            _ => {
                let size =
                    functions::call("sqrt", vec![ratio(times(&xy, &xy)?, times(&xx, &yy)?)?])?;
                times(&size, &functions::call("sign", vec![xy])?)?
            }
        })
    }

    /// The input that stands for an aggregate, whose result has this type.
    pub(super) fn register(&mut self, aggregate: Aggregate, result: Type) -> Typed {
        let id = match self.level.over.clone() {
            Some((window, frame)) => self.register_call(
                window,
                WindowCall {
                    function: WindowFunction::Aggregate(aggregate.into()),
                    args: Vec::new(),
                    frame,
                    ignores_nulls: false,
                },
            ),
            None => self
                .level
                .aggregates
                .iter()
                .find(|(_, known)| *known == aggregate)
                .map(|(id, _)| *id)
                .unwrap_or_else(|| {
                    self.level.aggregates.push((self.ids.one(), aggregate));
                    self.ids.0 - 1
                }),
        };
        Typed::new(Expr::Input(id), result)
    }

    /// `GROUPING(…)`: a bit for each argument, set where a row's grouping set lacks it.
    pub(super) fn grouping(&mut self, args: Vec<&Ast>) -> Bound {
        if self.scalar_only.is_some() || !self.level.is_grouped || !(1..32).contains(&args.len()) {
            return Err(
                "GROUPING takes up to 31 terms of GROUP BY, and goes where an aggregate can"
                    .to_owned()
                    .into(),
            );
        }
        let (id, span) = (self.ids.one(), args[0].span());
        let args = args
            .into_iter()
            .map(|arg| Ok(self.scalar(arg, "GROUPING")?.expr))
            .collect::<Bound<_>>()?;
        self.level.groupings.push((id, (args, span)));
        Ok(Typed::new(Expr::Input(id), Type::Integer))
    }
}
