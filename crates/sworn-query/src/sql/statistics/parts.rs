//! The sets of a group's rows that its figures, or differences of them, could tell of apart.
//!
//! No such part may rest on a few subjects. An aggregate for which the parts cannot be told from
//! its SQL, or which is one row's own value, has no place in a view of statistics.

use sworn_types::{Type, Value};

use super::argument::{Argument, Objection, is_column, is_null};
use crate::expr::Expr;
use crate::plan::{Aggregate, Statistic};

const OWN_VALUE: Objection = "min, max, first, last, bool_and, bool_or, median and percentiles give out one subject's own value; use avg and stddev, or count the rows in bands";
const DISTINCT: Objection = "DISTINCT could single one subject out, unless it counts the values of a column; write count(DISTINCT column), or leave DISTINCT out";
const TWO_ROUNDINGS: Objection = "two ways to round or divide one column inside aggregates could single one subject out; round the aggregates' results, or divide by 100.0 in place of 100";

/// One of the parts of a group that a row is in.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The same for all of the part's rows.
    pub id: u64,
    /// A hash of what the row adds to it.
    pub digest: u64,
    /// Whether it is the rows that meet and fail the same conditions.
    pub is_case: bool,
}

/// How a view's aggregates divide a group.
#[derive(Debug, Default)]
pub(super) struct Parts {
    /// Each with the terms whose rows other than zero a reader could set apart.
    aggregates: Vec<(Aggregate, Vec<Expr>)>,
    conditions: Vec<Expr>,
}

impl Parts {
    /// The parts of these aggregates, of columns with these `types`. In a view that `is_guarded`,
    /// any that could give out one subject's value is made null, and the reason comes too.
    pub(super) fn of<'a>(
        aggregates: impl Iterator<Item = &'a mut Aggregate>,
        types: &[Type],
        is_guarded: bool,
    ) -> (Self, Option<Objection>) {
        let (mut this, mut objection) = (Self::default(), None);
        let mut studied = Vec::<(Aggregate, Argument)>::new();
        for aggregate in aggregates {
            match study(aggregate, types, &studied) {
                Ok(argument) => studied.push((aggregate.clone(), argument)),
                Err(why) if is_guarded => {
                    aggregate.argument = Expr::Literal(Value::Null);
                    // A count of nulls would be a wrong 0.
                    if aggregate.statistic == Statistic::Count {
                        (aggregate.statistic, aggregate.ty) = (Statistic::Max, Type::Integer);
                        aggregate.distinct = false;
                    }
                    objection = objection.or(Some(why));
                }
                Err(_) => studied.push((aggregate.clone(), Argument::default())),
            }
        }
        studied.retain(|(aggregate, _)| !matches!(aggregate.argument, Expr::Literal(_)));
        for (aggregate, own) in &studied {
            own.conditions.iter().for_each(|it| this.divide_by(it.clone()));
            let is_shared = studied.iter().any(|(other, its)| {
                other.argument != aggregate.argument
                    && its.operands.iter().any(|id| own.operands.contains(id))
            });
            let repeats = (0..own.operands.len())
                .any(|place| own.operands[..place].contains(&own.operands[place]));
            // A reader can take away a constant, or a term that it has from elsewhere.
            let mut terms = Vec::new();
            if own.has_offset || repeats || is_shared {
                terms.extend(own.terms.iter().chain([&aggregate.argument]).cloned());
            }
            if is_shared {
                terms.extend(own.losses.iter().cloned());
            }
            this.aggregates.push((aggregate.clone(), terms));
        }
        let operands = Vec::from_iter(studied.into_iter().map(|(_, own)| own.operands));
        // `sum(a) + sum(b) - sum(a + b)` is of the rows in which one of the two is null.
        for (place, own) in operands.iter().enumerate() {
            let shares = |(other, ids): (usize, &Vec<usize>)| {
                other != place && ids.iter().any(|id| own.contains(id))
            };
            if own.iter().any(|id| *id != own[0]) && operands.iter().enumerate().any(shares) {
                own.iter().for_each(|&id| this.divide_by(is_null(Expr::Input(id))));
            }
        }
        (this, objection)
    }

    fn divide_by(&mut self, condition: Expr) {
        if !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
    }

    /// Replaces `parts` with those of the row whose cells `input` gives.
    pub(super) fn find(&self, input: &dyn Fn(usize) -> Value, parts: &mut Vec<Part>) {
        let part = |kind: [u64; 3], digest| Part { id: digest_of(kind), digest, is_case: false };
        parts.clear();
        parts.push(part([0; 3], 0));
        let (mut numbers, mut all) = (Vec::new(), 0);
        let holds = |it: &Expr| u64::from(it.eval(input) == Ok(Value::Boolean(true)));
        let case = digest_of(self.conditions.iter().map(holds));
        for (place, (aggregate, terms)) in (1..).zip(&self.aggregates) {
            let value = aggregate.argument.eval(input).unwrap_or(Value::Null);
            let is_count = aggregate.statistic == Statistic::Count;
            let digest = if is_count && !aggregate.distinct { 0 } else { rough_digest(&value) };
            all = digest_of([all, digest]);
            parts.extend(
                (!value.is_null()).then(|| part([place, 0, 0], u64::from(is_count) * digest)),
            );
            if !is_count {
                let number = number(&value).unwrap_or(0.0);
                parts.extend(counts(&value).then(|| part([place, 0, 1], digest)));
                for (term, expr) in (0..).zip(terms).filter(|_| !value.is_null()) {
                    let own = expr.eval(input).ok().filter(counts);
                    let kind = [place, digest_of([term, case]), 4];
                    parts.extend(own.map(|own| part(kind, rough_digest(&own))));
                }
                // One sum less another is of the rows in which the two differ.
                let gaps =
                    (0..).zip(&numbers).map(|(other, own): (u64, &f64)| (other, number - own));
                let gaps = gaps.filter(|(_, gap)| *gap != 0.0);
                parts.extend(gaps.map(|(other, gap)| part([place, other, 2], gap.to_bits())));
                numbers.push(number);
            }
        }
        if !self.conditions.is_empty() {
            parts.push(Part { is_case: true, ..part([0, case, 3], all) });
        }
    }
}

/// The makings of an aggregate's argument, unless it has no place beside the `earlier` ones.
fn study(
    aggregate: &Aggregate,
    types: &[Type],
    earlier: &[(Aggregate, Argument)],
) -> Result<Argument, Objection> {
    let argument = Argument::of(&aggregate.argument, types);
    match (aggregate.statistic, aggregate.distinct) {
        (Statistic::Count, distinct) if !distinct || is_column(&aggregate.argument) => {
            let is_missing = || vec![is_null(aggregate.argument.clone())];
            let conditions = argument.map_or_else(|_| is_missing(), |it| it.conditions);
            Ok(Argument { conditions, ..Argument::default() })
        }
        (Statistic::Count, _)
        | (Statistic::Sum | Statistic::Average | Statistic::Spread { .. }, true) => Err(DISTINCT),
        (Statistic::Sum | Statistic::Average | Statistic::Spread { .. }, false) => {
            // Enough roundings of one column would give the number of rows at each of its values.
            let own = argument?;
            let mut others = earlier.iter().flat_map(|(_, it)| &it.steps).chain(&own.steps);
            let clashes = |a: &Expr, b: &Expr| a != b && a.reads(|id| b.reads(|other| other == id));
            match others.any(|other| own.steps.iter().any(|step| clashes(step, other))) {
                true => Err(TWO_ROUNDINGS),
                false => Ok(own),
            }
        }
        _ => Err(OWN_VALUE),
    }
}

/// Whether a value is something other than zero.
fn counts(value: &Value) -> bool {
    match value {
        Value::Timestamp(_) | Value::Boolean(true) => true,
        Value::Interval(length) => *length != sworn_types::Interval::ZERO,
        _ => number(value).is_some_and(|number| number != 0.0),
    }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        Value::Decimal(number) => Some(number.clone().trimmed(0).to_f64()),
        // Both zeros are one number.
        Value::Double(number) => Some(number + 0.0),
        _ => None,
    }
}

/// A hash of some words, which is stored and so never changes.
pub fn digest_of(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |hash: u64, word| {
        // The mixer of SplitMix64.
        let hash = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        hash ^ hash >> 31
    })
}

/// A hash that differs for different values of one type.
pub(super) fn digest(value: &Value) -> u64 {
    let of_bytes = |bytes: &[u8]| {
        let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        digest_of([1, bytes.len() as u64].into_iter().chain(bytes.chunks(8).map(word)))
    };
    match value {
        Value::Null => 0,
        Value::Integer(number) => digest_of([2, *number as u64]),
        Value::Double(_) => rough_digest(value),
        Value::Text(text) => of_bytes(text.as_bytes()),
        Value::Bytes(bytes) => of_bytes(bytes),
        Value::Timestamp(time) => digest_of([3, time.nanos() as u64, (time.nanos() >> 64) as u64]),
        Value::Decimal(number) => {
            let text = number.clone().trimmed(0).to_string();
            text.parse()
                .map_or_else(|_| of_bytes(text.as_bytes()), |it| digest(&Value::Integer(it)))
        }
        other => of_bytes(other.to_string().as_bytes()),
    }
}

/// Like [`digest`], but the same for a number in any type, and so for a few close numbers.
pub(super) fn rough_digest(value: &Value) -> u64 {
    number(value).map_or_else(|| digest(value), |number| digest_of([4, number.to_bits()]))
}
