//! The running aggregates of each group.

use foldhash::HashMap;
use sworn_types::Batch;
use sworn_types::Column;
use sworn_types::Value;

use super::aggregate::{Accumulator, Aggregate};
use super::columns;
use super::columns::Key;
use super::order::{Rank, Ranked};
use super::{Grouping, MAX_BYTES, Plan, TOO_LARGE};
use crate::expr::{EvalError, eval_all};

#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// By key, where a group's accumulators start.
    places: HashMap<Vec<Value>, usize>,
    accumulators: Vec<Accumulator>,
    /// Their footprint.
    pub(crate) bytes: usize,
}

impl Groups {
    /// This many groups, which are known by their numbers and have no keys.
    pub(crate) fn counted(count: usize, aggregates: &[&Aggregate]) -> Self {
        let one = aggregates.iter().map(|it| Accumulator::new(it.statistic, it.distinct));
        let accumulators = Vec::from_iter(one.cycle().take(count * aggregates.len()));
        let bytes = accumulators.iter().map(Accumulator::footprint).sum();
        Self { places: HashMap::default(), accumulators, bytes }
    }

    /// Adds what other rows gave to the same counted groups.
    pub(crate) fn absorb_counted(&mut self, other: &Self, aggregates: &[&Aggregate]) {
        self.bytes += if other.bytes > MAX_BYTES { other.bytes } else { 0 };
        for (place, (other, aggregate)) in
            other.accumulators.iter().zip(aggregates.iter().cycle()).enumerate()
        {
            self.update(place, |accumulator| accumulator.merge(aggregate, other));
        }
    }

    /// A column for each key and then each aggregate, with the groups in the order that they began.
    pub(crate) fn into_columns(
        self,
        keys: usize,
        aggregates: &[&Aggregate],
    ) -> Result<Vec<Column>, EvalError> {
        (self.bytes <= MAX_BYTES).then_some(()).ok_or(super::too_large("GROUP BY"))?;
        let (width, mut values) =
            (aggregates.len(), vec![vec![Value::Null; self.places.len()]; keys]);
        for (number, (key, place)) in self.places.into_iter().enumerate() {
            let number = place.checked_div(width).unwrap_or(number);
            values.iter_mut().zip(key).for_each(|(values, value)| values[number] = value);
        }
        values.resize(keys + width, Vec::new());
        // The order of groups can be a prover's choice, so it does not decide between two errors.
        let mut errors = Vec::new();
        for (accumulator, number) in self.accumulators.into_iter().zip((0..width).cycle()) {
            match accumulator.finish(aggregates[number]) {
                Ok(value) => values[keys + number].push(value),
                Err(error) => errors.push(error),
            }
        }
        match errors.into_iter().min_by_key(ToString::to_string) {
            Some(error) => Err(error),
            None => values.into_iter().map(|values| columns::of_values(&values)).collect(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.places.len()
    }

    /// The place of the group with this key, which is started if it is new.
    pub(crate) fn place(&mut self, key: Vec<Value>, plan: &Plan) -> usize {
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
    pub(crate) fn update(&mut self, place: usize, add: impl FnOnce(&mut Accumulator)) {
        // Past the limit there is no answer, so nothing more is worth its memory.
        if self.bytes <= MAX_BYTES {
            let accumulator = &mut self.accumulators[place];
            self.bytes -= accumulator.footprint();
            add(accumulator);
            self.bytes += accumulator.footprint();
        }
    }

    /// Adds the aggregates of other rows to the group with this key.
    pub(crate) fn merge(&mut self, key: Vec<Value>, plan: &Plan, others: &[Accumulator]) {
        let place = self.place(key, plan);
        for ((place, aggregate), other) in (place..).zip(plan.aggregates()).zip(others) {
            self.update(place, |accumulator| accumulator.merge(aggregate, other));
        }
    }

    /// Adds every group of other rows.
    pub(crate) fn absorb(&mut self, other: Self, plan: &Plan) {
        // What is over the limit has stopped counting.
        self.bytes += if other.bytes > MAX_BYTES { other.bytes } else { 0 };
        for (key, place) in other.places {
            self.merge(key, plan, &other.accumulators[place..]);
        }
    }

    /// Each group's key and accumulators, in no order.
    pub(crate) fn iter(&self, plan: &Plan) -> impl Iterator<Item = (&[Value], &[Accumulator])> {
        let width = plan.aggregates().len();
        self.places
            .iter()
            .map(move |(key, &place)| (&key[..], &self.accumulators[place..place + width]))
    }

    /// Whether every node that was closed on the promise of an earlier or later row had one.
    pub(crate) fn are_justified(&self, plan: &Plan) -> bool {
        let mut all = self.accumulators.iter().zip(plan.aggregates().iter().cycle());
        all.all(|(accumulator, aggregate)| accumulator.is_justified(aggregate))
    }

    /// The keys and the aggregates, in order of the keys.
    pub(crate) fn into_batch(
        mut self,
        plan: &Plan,
        Grouping { keys, aggregates, .. }: &Grouping,
    ) -> Result<Batch, EvalError> {
        if keys.is_empty() {
            self.place(Vec::new(), plan);
        }
        let count = self.count();
        let all = self.into_columns(keys.len(), &Vec::from_iter(aggregates))?;
        let order =
            columns::sorted(&Vec::from_iter(all[..keys.len()].iter().map(Key::ascending)), count);
        Ok(Batch::with_rows(count, all).take(&order))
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
