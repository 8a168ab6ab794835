//! The running aggregates of each group.

use foldhash::HashMap;
use sworn_types::Value;

use super::aggregate::{Accumulator, Aggregate};
use super::order::{Rank, Ranked};
use super::{Grouping, MAX_BYTES, Plan, TOO_LARGE};
use crate::expr::{EvalError, eval_all};

#[derive(Debug, Default)]
pub(super) struct Groups {
    /// By key, where a group's accumulators start.
    places: HashMap<Vec<Value>, usize>,
    accumulators: Vec<Accumulator>,
    /// Their footprint.
    pub(super) bytes: usize,
}

impl Groups {
    pub(super) fn count(&self) -> usize {
        self.places.len()
    }

    /// The place of the group with this key, which is started if it is new.
    pub(super) fn place(&mut self, key: Vec<Value>, plan: &Plan) -> usize {
        *self.places.entry(key).or_insert_with_key(|key| {
            let place = self.accumulators.len();
            let start = |it: &Aggregate| Accumulator::new(it.statistic, it.distinct);
            self.accumulators.extend(plan.aggregates().iter().map(start));
            self.bytes += 2 * size_of::<Vec<Value>>()
                + key.iter().map(Value::footprint).sum::<usize>()
                + self.accumulators[place..].iter().map(Accumulator::footprint).sum::<usize>();
            place
        })
    }

    /// Hands `add` the accumulator at a group's place plus the number of an aggregate.
    #[inline]
    pub(super) fn update(&mut self, place: usize, add: impl FnOnce(&mut Accumulator)) {
        // Past the limit there is no answer, so nothing more is worth its memory.
        if self.bytes <= MAX_BYTES {
            let accumulator = &mut self.accumulators[place];
            self.bytes -= accumulator.footprint();
            add(accumulator);
            self.bytes += accumulator.footprint();
        }
    }

    /// Adds the aggregates of other rows to the group with this key.
    pub(super) fn merge(&mut self, key: Vec<Value>, plan: &Plan, others: &[Accumulator]) {
        let place = self.place(key, plan);
        for ((place, aggregate), other) in (place..).zip(plan.aggregates()).zip(others) {
            self.update(place, |accumulator| accumulator.merge(aggregate, other));
        }
    }

    /// Adds every group of other rows.
    pub(super) fn absorb(&mut self, other: Self, plan: &Plan) {
        // What is over the limit has stopped counting.
        self.bytes += if other.bytes > MAX_BYTES { other.bytes } else { 0 };
        for (key, place) in other.places {
            self.merge(key, plan, &other.accumulators[place..]);
        }
    }

    /// Each group's key and accumulators, in no order.
    pub(super) fn iter(&self, plan: &Plan) -> impl Iterator<Item = (&[Value], &[Accumulator])> {
        let width = plan.aggregates().len();
        self.places
            .iter()
            .map(move |(key, &place)| (&key[..], &self.accumulators[place..place + width]))
    }

    /// Whether every node that was closed on the promise of an earlier or later row had one.
    pub(super) fn are_justified(&self, plan: &Plan) -> bool {
        let mut all = self.accumulators.iter().zip(plan.aggregates().iter().cycle());
        all.all(|(accumulator, aggregate)| accumulator.is_justified(aggregate))
    }

    pub(super) fn finish(
        mut self,
        plan: &Plan,
        grouping: &Grouping,
    ) -> Result<Vec<Ranked>, EvalError> {
        if grouping.keys.is_empty() {
            self.place(Vec::new(), plan);
        }

        // In order of their keys, so that the same group is the first to fail each time.
        let mut groups = Vec::from_iter(self.places);
        groups.sort_unstable();

        let (mut results, mut bytes) = (Vec::new(), 0);
        for (mut inputs, place) in groups {
            for (accumulator, aggregate) in
                self.accumulators[place..].iter_mut().zip(&grouping.aggregates)
            {
                inputs
                    .push(std::mem::replace(accumulator, Accumulator::Count(0)).finish(aggregate)?);
            }
            let input = |index: usize| inputs[index].clone();
            if grouping.having.eval(&input)? == Value::Boolean(true) {
                let result = Ranked {
                    rank: Rank::of(&plan.order, &input)?,
                    values: Ok(eval_all(&plan.outputs, &input)?),
                };
                bytes += result.footprint();
                results.push(result);
            }
            if bytes > MAX_BYTES {
                return Err(TOO_LARGE);
            }
        }
        Ok(results)
    }
}
