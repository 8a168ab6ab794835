//! Aggregate functions, fed by rows and by summaries in any order with the same result.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use sworn_types::{Decimal, Type, Value, double_to_word, word_to_double};

use super::exact::{ExactSum, Term};
use super::inputs::Closed;
use super::order::{Moment, Span};
use super::order::{Rank, SortKey};
use crate::expr::array;
use crate::expr::{EvalError, Expr, Values};

/// One aggregate of a query. All but `Collect` skip the rows whose argument is null.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Aggregate {
    pub(crate) statistic: Statistic,
    pub(crate) argument: Expr,
    /// The type of the argument. A cast of a time leaves its column in another unit than this.
    pub(crate) ty: Type,
    pub(crate) distinct: bool,
    /// The order in which `Pick` and `Collect` see rows, before their own breaks ties,
    pub(crate) order: Vec<SortKey>,
    /// and which rows they see.
    pub(crate) filter: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Count,
    Sum,
    Average,
    Min,
    Max,
    /// The variance of a sample or of the population, or its square root.
    Spread {
        sample: bool,
        root: bool,
    },
    /// `PERCENTILE_CONT` at this fraction, of doubles.
    Percentile(f64),
    /// `PERCENTILE_DISC` at this fraction or, with none, `MODE`.
    Discrete {
        fraction: Option<f64>,
        descending: bool,
    },
    /// By time.
    First,
    Last,
    /// The value that comes first or last in the aggregate's own order.
    Pick {
        last: bool,
    },
    /// An array of all the values.
    Collect,
}

impl Statistic {
    pub(crate) fn is_ordered(self) -> bool {
        matches!(self, Self::Pick { .. } | Self::Collect)
    }

    /// Whether it can tell rows in one order from the same rows in another.
    pub(crate) fn follows_order(self) -> bool {
        self.is_ordered() || self.is_end()
    }

    pub(crate) fn is_end(self) -> bool {
        matches!(self, Self::First | Self::Last)
    }

    /// How a better candidate compares with a worse one.
    pub(super) fn direction(self) -> Ordering {
        if matches!(self, Self::Min | Self::First | Self::Pick { last: false }) {
            Ordering::Less
        } else {
            Ordering::Greater
        }
    }
}

/// What a closed node adds to one aggregate.
#[derive(Debug)]
pub(crate) enum Share {
    /// This value, this many times.
    Repeated(Value, u64),
    /// This many values, with this sum where one is needed.
    Total(u64, Option<Term>),
    /// A part of the sum of this power of values that are counted apart.
    Power(usize, Term),
    /// Nothing, provided that a row of the group beats this moment.
    Beaten(Moment),
}

impl Aggregate {
    pub(crate) fn new(statistic: Statistic, argument: Expr, ty: Type) -> Self {
        Self { statistic, argument, ty, distinct: false, order: Vec::new(), filter: None }
    }

    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        [&self.argument]
            .into_iter()
            .chain(self.order.iter().map(|key| &key.expr))
            .chain(&self.filter)
    }

    pub(crate) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.order.iter_mut().map(|key| &mut key.expr);
        [&mut self.argument].into_iter().chain(keys).chain(&mut self.filter)
    }

    /// Whether its state is small, however many rows it has seen.
    pub(crate) fn is_bounded(&self) -> bool {
        use Statistic::{Average, Count, Max, Min, Spread, Sum};
        !self.distinct
            && matches!(self.statistic, Count | Sum | Average | Min | Max | Spread { .. })
    }

    /// Whether a summary holds what this needs even when the argument varies.
    pub(crate) fn is_in_summaries(&self) -> bool {
        let is_total = self.is_bounded() && !matches!(self.statistic, Statistic::Spread { .. });
        self.statistic.is_end() || is_total && self.argument.children().is_empty()
    }

    /// What closed rows that all count add to the aggregate, if their outline shows it.
    pub(super) fn share(&self, closed: &Closed<'_>, time: usize) -> Option<Share> {
        (!self.statistic.is_ordered()).then_some(())?;
        let summary = closed.outline.summary;
        let nothing = Some(Share::Total(0, None));
        let estimate = Some(closed.estimate(&self.argument)).filter(|estimate| !estimate.fails)?;
        if matches!(estimate.values, Values::None) {
            return nothing;
        } else if self.statistic.is_end() {
            let beaten = |span: Span| Some(Share::Beaten(span.end(self.statistic.direction())));
            return Span::of(closed.outline, time).map_or(nothing, beaten);
        }
        let id = closed.column(&self.argument);
        let count = match id {
            Some(id) => summary.rows - closed.outline.nulls(id),
            None => (!estimate.nulls).then_some(summary.rows)?,
        };
        match (self.statistic, estimate.values) {
            (_, Values::Between(min, max)) if min == max => Some(Share::Repeated(min, count)),
            _ if self.distinct => None,
            (Statistic::Count, _) => Some(Share::Total(count, None)),
            (Statistic::Sum | Statistic::Average, _) => Some(Share::Total(
                count,
                Some(Term::of_sum(closed.outline.column(id?).sum?, self.ty)),
            )),
            // Only a column is sure to reach its bounds.
            (Statistic::Min | Statistic::Max, _) => {
                let id = id?;
                let (cell, is_cut) =
                    closed.outline.ends(id)?[usize::from(self.statistic == Statistic::Max)];
                (!is_cut).then(|| Share::Repeated(Value::from_cell(closed.types[id], cell), 1))
            }
            _ => None,
        }
    }
}

/// The running state of one aggregate in one group.
#[derive(Clone, Debug)]
pub(crate) enum Accumulator {
    /// How often each value occurs, and their footprint.
    Counts(HashMap<Value, u64>, usize),
    /// The values that could be in the result, in no order, and their footprint.
    Ranked(Vec<(Rank, Value)>, usize),
    /// The values, and their footprint.
    Distinct(HashSet<Value>, usize),
    Count(u64),
    /// The count, the sum and, for a variance, the sum of squares.
    Moments(u64, ExactSum, Option<Box<ExactSum>>),
    Extreme(Value),
    /// The word of each value, with how often it occurs.
    Sample(HashMap<i64, u64>),
    /// The best row so far, and the best that a closed node could hold.
    End {
        best: Option<(Moment, Value)>,
        closed: Option<Moment>,
    },
}

impl Accumulator {
    pub(crate) fn new(statistic: Statistic, distinct: bool) -> Self {
        match statistic {
            Statistic::Pick { .. } | Statistic::Collect => Self::Ranked(Vec::new(), 0),
            Statistic::Discrete { .. } => Self::Counts(HashMap::default(), 0),
            _ if distinct => Self::Distinct(HashSet::default(), 0),
            Statistic::Count => Self::Count(0),
            Statistic::Sum | Statistic::Average => Self::Moments(0, ExactSum::default(), None),
            Statistic::Spread { .. } => Self::Moments(0, ExactSum::default(), Some(Box::default())),
            Statistic::Min | Statistic::Max => Self::Extreme(Value::Null),
            Statistic::Percentile(_) => Self::Sample(HashMap::default()),
            Statistic::First | Statistic::Last => Self::End { best: None, closed: None },
        }
    }

    /// Counts saturate, as those of a roll-up are whatever its publisher signed.
    #[inline]
    pub(crate) fn add_share(&mut self, aggregate: &Aggregate, share: Share) {
        let direction = aggregate.statistic.direction();
        match (self, share) {
            (_, Share::Repeated(Value::Null, _)) => {}
            (Self::Counts(counts, bytes), Share::Repeated(value, times)) => {
                let count = counts.entry(value).or_insert_with_key(|value| {
                    *bytes += value.footprint();
                    0
                });
                *count = count.saturating_add(times);
            }
            (Self::Distinct(seen, bytes), Share::Repeated(value, _)) => {
                let footprint = value.footprint();
                *bytes += if seen.insert(value) { footprint } else { 0 };
            }
            (Self::Count(count), Share::Repeated(_, more) | Share::Total(more, _)) => {
                *count = count.saturating_add(more)
            }
            (Self::Moments(count, sum, squares), Share::Repeated(value, times)) => {
                *count = count.saturating_add(times);
                sum.add(&value, 1, times);
                squares.iter_mut().for_each(|squares| squares.add(&value, 2, times));
            }
            (Self::Moments(count, sum, _), Share::Total(more, term)) => {
                *count = count.saturating_add(more);
                term.into_iter().for_each(|term| sum.add_term(term));
            }
            (Self::Moments(_, sum, _), Share::Power(1, term)) => sum.add_term(term),
            (Self::Moments(_, _, Some(squares)), Share::Power(2, term)) => squares.add_term(term),
            (Self::Extreme(best), Share::Repeated(value, _))
                if best.is_null() || value.cmp(best) == direction =>
            {
                *best = value;
            }
            (Self::Sample(sample), Share::Repeated(Value::Double(value), times)) => {
                let count = sample.entry(double_to_word(value)).or_default();
                *count = count.saturating_add(times);
            }
            (Self::End { closed, .. }, Share::Beaten(moment))
                if closed.is_none_or(|c| moment.cmp(&c) == direction) =>
            {
                *closed = Some(moment);
            }
            _ => {}
        }
    }

    /// Offers `FIRST` or `LAST` a row.
    pub(super) fn add_end(
        &mut self,
        aggregate: &Aggregate,
        moment: Moment,
        value: impl FnOnce() -> Value,
    ) {
        let direction = aggregate.statistic.direction();
        if let Self::End { best, .. } = self
            && best.as_ref().is_none_or(|(best, _)| moment.cmp(best) == direction)
        {
            *best = Some((moment, value()));
        }
    }

    /// Offers `Pick` or `Collect` a row.
    pub(crate) fn add_ranked(&mut self, aggregate: &Aggregate, rank: Rank, value: Value) {
        let Self::Ranked(values, bytes) = self else { return };
        if let (Statistic::Pick { .. }, Some((best, _))) = (aggregate.statistic, values.first()) {
            if rank.cmp(best) != aggregate.statistic.direction() {
                return;
            }
            values.clear();
            *bytes = 0;
        }
        *bytes += size_of::<Rank>() + rank.footprint() + value.footprint();
        values.push((rank, value));
    }

    /// Adds all that `other` was given, which must have been justified on its own.
    pub(crate) fn merge(&mut self, aggregate: &Aggregate, other: &Self) {
        let once = |value: &Value| Share::Repeated(value.clone(), 1);
        match (self, other) {
            (this, Self::Distinct(seen, _)) => {
                seen.iter().for_each(|value| this.add_share(aggregate, once(value)))
            }
            (this, Self::Extreme(value)) => this.add_share(aggregate, once(value)),
            (this, Self::Counts(counts, _)) => counts.iter().for_each(|(value, &times)| {
                this.add_share(aggregate, Share::Repeated(value.clone(), times))
            }),
            (this, Self::Ranked(values, _)) => values
                .iter()
                .cloned()
                .for_each(|(rank, value)| this.add_ranked(aggregate, rank, value)),
            (this, Self::Count(more)) => this.add_share(aggregate, Share::Total(*more, None)),
            (Self::Moments(count, sum, squares), Self::Moments(more, other, other_squares)) => {
                *count = count.saturating_add(*more);
                sum.merge(other);
                squares.iter_mut().zip(other_squares).for_each(|(own, other)| own.merge(other));
            }
            (this, Self::Sample(more)) => more.iter().for_each(|(&word, &times)| {
                this.add_share(
                    aggregate,
                    Share::Repeated(Value::Double(word_to_double(word)), times),
                )
            }),
            (this, Self::End { best: Some((moment, value)), .. }) => {
                this.add_end(aggregate, *moment, || value.clone())
            }
            (_, Self::Moments(..) | Self::End { best: None, .. }) => {}
        }
    }

    /// About how many bytes this takes in memory.
    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Distinct(_, bytes) | Self::Counts(_, bytes) | Self::Ranked(_, bytes) => {
                    *bytes
                }
                Self::Moments(_, _, squares) => squares.as_deref().map_or(0, size_of_val),
                Self::Extreme(value) | Self::End { best: Some((_, value)), .. } => {
                    value.footprint()
                }
                Self::Sample(sample) => sample.len() * 24,
                Self::Count(_) | Self::End { .. } => 0,
            }
    }

    /// Whether every node that was closed on the promise of a better row had one.
    pub(super) fn is_justified(&self, aggregate: &Aggregate) -> bool {
        let Self::End { best, closed: Some(closed) } = self else { return true };
        best.as_ref().is_some_and(|(best, _)| best.cmp(closed) == aggregate.statistic.direction())
    }

    pub(crate) fn finish(self, aggregate: &Aggregate) -> Result<Value, EvalError> {
        Ok(match (self, aggregate.statistic) {
            (Self::Distinct(seen, _), statistic) => {
                let mut plain = Self::new(statistic, false);
                seen.into_iter()
                    .for_each(|value| plain.add_share(aggregate, Share::Repeated(value, 1)));
                return plain.finish(aggregate);
            }
            (Self::Count(count), _) => Value::Integer(
                count.try_into().map_err(|_| EvalError::OutOfRange("a 64-bit integer"))?,
            ),
            (Self::Moments(count, sum, squares), _) => {
                return from_moments(
                    aggregate,
                    count,
                    &Vec::from_iter([sum].into_iter().chain(squares.map(|it| *it))),
                );
            }
            (Self::Extreme(value), _) | (Self::End { best: Some((_, value)), .. }, _) => value,
            (Self::Sample(sample), Statistic::Percentile(fraction)) => percentile(sample, fraction),
            (Self::Counts(counts, _), Statistic::Discrete { fraction, descending }) => {
                discrete(counts, fraction, descending)
            }
            (Self::Ranked(mut values, _), Statistic::Collect) if !values.is_empty() => {
                values.sort_unstable();
                let mut seen = HashSet::default();
                let values = values.into_iter().map(|(_, value)| value);
                array::of(
                    values.filter(|it| !aggregate.distinct || seen.insert(it.clone())),
                    aggregate.ty,
                )?
            }
            (Self::Ranked(mut values, _), _) => {
                values.pop().map_or(Value::Null, |(_, value)| value)
            }
            (Self::Sample(_) | Self::Counts(..) | Self::End { best: None, .. }, _) => Value::Null,
        })
    }
}

/// A sum, mean or spread, rounded only once the exact figure is known.
fn from_moments(aggregate: &Aggregate, count: u64, sums: &[ExactSum]) -> Result<Value, EvalError> {
    let whole = |n: u64| Decimal::new(n, 0);
    let is_double = aggregate.ty == Type::Double;
    let totals: Result<Vec<Decimal>, f64> = sums.iter().map(ExactSum::total).collect();
    let double = match (aggregate.statistic, totals.as_deref()) {
        _ if count == 0 => None,
        (Statistic::Spread { sample: true, .. }, _) if count == 1 => None,
        (Statistic::Spread { sample, root }, Ok([sum, squares])) => {
            let scatter = &(&whole(count) * squares) - &(sum * sum);
            let variance =
                scatter.divide_to_f64(&(&whole(count) * &whole(count - u64::from(sample))));
            variance.map(|variance| if root { variance.sqrt() } else { variance })
        }
        (Statistic::Spread { .. }, _) => return Ok(Value::Double(f64::NAN)),
        (_, Err(special)) => return Ok(Value::Double(*special)),
        (Statistic::Average, Ok([sum])) if is_double => sum.divide_to_f64(&whole(count)),
        (Statistic::Average, Ok([sum])) => {
            return Ok(sum.divide(&whole(count)).map_or(Value::Null, Value::Decimal));
        }
        (_, Ok([sum])) if !is_double => return Ok(Value::Decimal(sum.clone())),
        (_, Ok(totals)) => totals.first().map(Decimal::to_f64),
    };
    match double {
        Some(double) if !double.is_finite() => Err(EvalError::OutOfRange("a double")),
        double => Ok(double.map_or(Value::Null, |double| Value::Double(double + 0.0))),
    }
}

fn percentile(sample: HashMap<i64, u64>, fraction: f64) -> Value {
    let mut sample = Vec::from_iter(sample);
    sample.sort_unstable();
    let Some(last) =
        sample.iter().map(|(_, times)| *times).fold(0, u64::saturating_add).checked_sub(1)
    else {
        return Value::Null;
    };
    let at = |place: f64| {
        let mut passed = 0;
        let reached = sample.iter().find(|(_, times)| {
            passed = times.saturating_add(passed);
            passed > (place as u64).min(last)
        });
        reached.map_or(f64::NAN, |(word, _)| word_to_double(*word))
    };
    let place = last as f64 * fraction;
    let (below, above, weight) = (at(place.floor()), at(place.ceil()), place.fract());
    Value::Double(match above - below {
        _ if below == above => below,
        gap if gap.is_finite() => below + gap * weight,
        _ => below * (1.0 - weight) + above * weight,
    })
}

/// The first value that reaches a fraction of all of them or, with none, the first of the commonest.
fn discrete(counts: HashMap<Value, u64>, fraction: Option<f64>, descending: bool) -> Value {
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable();
    if descending {
        counts.reverse();
    }
    let (times, mut passed) = (counts.iter().map(|(_, times)| *times), 0u64);
    let (most, total) = (times.clone().max(), times.fold(0, u64::saturating_add));
    let found = counts.into_iter().find(|(_, times)| {
        passed = passed.saturating_add(*times);
        fraction.map_or(Some(*times) == most, |it| passed >= (it * total as f64).ceil() as u64)
    });
    found.map_or(Value::Null, |(value, _)| value)
}
