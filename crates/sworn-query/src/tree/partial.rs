//! Aggregating and limiting rows early, so that summaries, roll-ups and bounds can stand for them.

use sworn_types::{Cell, Type, Value, wide_to_bytes};

use super::lower::Stream;
use super::*;
use crate::expr::{Arithmetic, Estimate, Function, Values};
use crate::plan::{Aggregate, Statistic};

/// A scan is grouped before a join if that leaves at most one row in this many.
const LEAST_GAIN: u64 = 16;

/// Some aggregates, in two phases.
struct Phases {
    first: Defined<Aggregate>,
    second: Defined<Aggregate>,
    /// The aggregates themselves, from the second phase.
    results: Defined,
}

impl Tree {
    pub(super) fn aggregate_early(&mut self, streams: &[Stream]) {
        self.rewrite(|operator, ids| early(operator, streams, ids));
    }
}

fn early(mut operator: Operator, streams: &[Stream], ids: &mut Allocator) -> Operator {
    if let Step::Limit(limit) = &operator.step {
        limit_branches(limit, &mut operator.inputs[0]);
    }
    while let (Step::Aggregate(_), Some(Step::Map(columns))) =
        (&operator.step, operator.inputs.first().map(|it| &it.step))
    {
        let mut step = operator.step.clone();
        if !step
            .exprs_mut()
            .into_iter()
            .all(|expr| inlined(expr, columns).map(|it| *expr = it).is_some())
        {
            break;
        }
        operator = Operator::new(step, operator.inputs.remove(0).inputs);
    }
    if let Step::Aggregate(aggregation) = &mut operator.step
        && let Some(Phases { first, second, results }) = Phases::of(&aggregation.aggregates, ids)
        && let Some(keys) = group_below(aggregation, first, &mut operator.inputs[0], (streams, ids))
    {
        (aggregation.keys, aggregation.aggregates) = (keys, second);
        // A join's scan is in groups by now, and they are not to be split again.
        return operator
            .map_inputs(|input| input.map_inputs(|it| early(it, streams, ids)))
            .then(Step::Map(results));
    }
    operator.map_inputs(|input| early(input, streams, ids))
}

/// Has `input` give the `first` phase of an aggregation, if that pays, and returns the keys of the second.
fn group_below(
    aggregation: &Aggregation,
    first: Defined<Aggregate>,
    input: &mut Operator,
    (streams, ids): (&[Stream], &mut Allocator),
) -> Option<Defined> {
    let own = Vec::from_iter(aggregation.keys.iter().map(|(_, key)| (ids.one(), key.clone())));
    let over = aggregation
        .keys
        .iter()
        .zip(&own)
        .map(|((id, _), (below, _))| (*id, Expr::Input(*below)))
        .collect();
    let grouped = Aggregation { keys: own, aggregates: first, ..Aggregation::default() };
    match &mut input.step {
        Step::Scan(_) if aggregation.sets.is_some() => {
            *input = std::mem::take(input).then(Step::Aggregate(grouped))
        }
        Step::Set(set @ Set { kind: SetKind::Union, .. }) => {
            group_branches(grouped, set, &mut input.inputs, ids)?
        }
        Step::Join(_) | Step::Outer(OuterKind::Left, _) => {
            return group_side(aggregation.keys.clone(), grouped.aggregates, input, (streams, ids));
        }
        _ => return None,
    }
    Some(over)
}

fn group_branches(
    grouped: Aggregation,
    set: &mut Set,
    branches: &mut [Operator],
    ids: &mut Allocator,
) -> Option<()> {
    let mut steps = Vec::new();
    for exprs in &set.columns {
        let (columns, mut own) =
            (Vec::from_iter(set.ids.iter().copied().zip(exprs.clone())), grouped.clone());
        own.keys
            .iter_mut()
            .map(|it| &mut it.0)
            .chain(own.aggregates.iter_mut().map(|it| &mut it.0))
            .for_each(|id| *id = ids.one());
        let mut step = Step::Aggregate(own);
        step.exprs_mut()
            .into_iter()
            .try_for_each(|expr| inlined(expr, &columns).map(|it| *expr = it))?;
        steps.push(step);
    }
    set.ids = Step::Aggregate(grouped).defines();
    set.columns =
        steps.iter().map(|step| step.defines().into_iter().map(Expr::Input).collect()).collect();
    branches
        .iter_mut()
        .zip(steps)
        .for_each(|(branch, step)| *branch = std::mem::take(branch).then(step));
    Some(())
}

/// Groups the largest side of a join by all that the join and the `keys` read of it.
fn group_side(
    mut keys: Defined,
    first: Defined<Aggregate>,
    join: &mut Operator,
    (streams, ids): (&[Stream], &mut Allocator),
) -> Option<Defined> {
    let sizes = Vec::from_iter(join.inputs.iter().map(|input| input.size(streams)));
    let side = (0..sizes.len()).max_by_key(|&side| sizes[side])?;
    let (Step::Scan(scan), Step::Join(terms) | Step::Outer(_, terms)) =
        (&join.inputs[side].step, &join.step)
    else {
        return None;
    };
    let (own, mut terms, mut groups) =
        (Vec::from_iter(scan.ids.clone()), terms.clone(), LEAST_GAIN);
    for term in terms.iter().filter(|term| term.reads(|id| scan.ids.contains(&id))) {
        let is_key =
            |other: &Operator| Link::of(term, &own, &other.outputs()).is_some_and(|it| it.is_key());
        groups = groups.saturating_mul(sizes[join.inputs.iter().position(is_key)?]);
    }
    let mut below: Defined = Vec::new();
    for expr in terms.iter_mut().chain(keys.iter_mut().map(|(_, key)| key)) {
        take_parts(expr, scan, &mut below, ids);
    }
    // Rows that the join would drop must raise no error.
    let types = &streams[scan.place].types;
    let is_safe = |expr: &Expr| {
        scan.owns(expr) && !expr.estimate(&|id| any(types.get(id - scan.ids.start))).fails
    };
    let is_sound =
        first.iter().map(|it| &it.1.argument).chain(below.iter().map(|it| &it.1)).all(is_safe);
    let is_kept = side == 0 || matches!(join.step, Step::Join(_));
    (is_sound && is_kept && !below.is_empty() && groups <= sizes[side]).then_some(())?;

    let grouped = Aggregation { keys: below, aggregates: first, ..Aggregation::default() };
    join.inputs[side] = std::mem::take(&mut join.inputs[side]).then(Step::Aggregate(grouped));
    join.step.exprs_mut().into_iter().zip(terms).for_each(|(own, term)| *own = term);
    Some(keys)
}

/// Puts a column in the place of each largest part of `expr` that reads only one scan.
fn take_parts(expr: &mut Expr, scan: &Scan, parts: &mut Defined, ids: &mut Allocator) {
    if !scan.owns(expr) {
        expr.children_mut().iter_mut().for_each(|child| take_parts(child, scan, parts, ids));
    } else if expr.reads(|_| true) {
        let place = parts.iter().position(|(_, part)| part == expr).unwrap_or_else(|| {
            parts.push((ids.one(), expr.clone()));
            parts.len() - 1
        });
        *expr = Expr::Input(parts[place].0);
    }
}

/// Any value that a column of this type can have. The turn has no type.
fn any(ty: Option<&Type>) -> Estimate {
    let between = |ty, ends: [Cell<'_>; 2]| {
        Values::Between(Value::from_cell(ty, ends[0]), Value::from_cell(ty, ends[1]))
    };
    let values = match ty.copied() {
        Some(ty @ Type::Decimal { .. }) if ty.is_bytes() => between(
            ty,
            [i128::MIN, i128::MAX].map(wide_to_bytes).each_ref().map(|it| Cell::Bytes(it)),
        ),
        Some(ty @ (Type::Integer | Type::Decimal { .. } | Type::Timestamp(_))) => {
            between(ty, [i64::MIN, i64::MAX].map(Cell::Word))
        }
        _ => Values::Any,
    };
    Estimate { values, nulls: true, fails: false }
}

impl Phases {
    /// There are none if two phases could round twice, or could not merge.
    fn of(aggregates: &Defined<Aggregate>, ids: &mut Allocator) -> Option<Self> {
        let (mut first, mut second, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let whole = Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 };
        for (id, aggregate) in aggregates {
            let mut phases = |statistic, merge, ty| {
                let (partial, merged) = (ids.one(), ids.one());
                first.push((partial, Aggregate { statistic, ..aggregate.clone() }));
                second.push((merged, Aggregate::new(merge, Expr::Input(partial), ty)));
                Expr::Input(merged)
            };
            let result = match aggregate.statistic {
                _ if aggregate.distinct => return None,
                end @ (Statistic::Min | Statistic::Max) => phases(end, end, aggregate.ty),
                Statistic::Count => {
                    let total = [phases(Statistic::Count, Statistic::Sum, Type::Integer)];
                    let total =
                        Expr::call(Function::Cast { from: whole, to: Type::Integer }, total);
                    Expr::Coalesce(vec![total, Expr::Literal(Value::Integer(0))])
                }
                _ if aggregate.ty == Type::Double => return None,
                Statistic::Sum => phases(Statistic::Sum, Statistic::Sum, whole),
                Statistic::Average => {
                    let totals = [Statistic::Sum, Statistic::Count]
                        .map(|it| phases(it, Statistic::Sum, whole));
                    Expr::call(Function::Arithmetic(Arithmetic::Divide), totals)
                }
                _ => return None,
            };
            results.push((*id, result));
        }
        Some(Self { first, second, results })
    }
}

/// No branch of a union need give more rows than are taken of it.
fn limit_branches(limit: &Limit, input: &mut Operator) -> Option<()> {
    let count = limit.count.filter(|_| limit.per.is_empty() && limit.ties.is_empty())?;
    let (order, union) = match &input.step {
        Step::Sort(order) => (order.clone(), &mut input.inputs[0]),
        _ => (Vec::new(), input),
    };
    let Step::Set(Set { kind: SetKind::Union, ids, columns }) = &union.step else { return None };
    for (branch, exprs) in union.inputs.iter_mut().zip(columns) {
        let (columns, mut order) =
            (Vec::from_iter(ids.iter().copied().zip(exprs.clone())), order.clone());
        order
            .iter_mut()
            .try_for_each(|key| inlined(&key.expr, &columns).map(|it| key.expr = it))?;
        let limit = Limit { count: Some(count.saturating_add(limit.offset)), ..Limit::default() };
        *branch = std::mem::take(branch).then(Step::Sort(order)).then(Step::Limit(limit));
    }
    Some(())
}
