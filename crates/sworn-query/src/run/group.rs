//! `GROUP BY` over rows that no scan could group, with the accumulators that a scan would use.

use std::ops::Range;

use sworn_types::Column;
use sworn_types::schema::SEQ;

use super::rows::{SLICE_ROWS, slices};
use super::{Executor, Outcome, Rows, classes};
use crate::plan::columns::{self, Key};
use crate::plan::{Accumulator, Aggregate, Feeder, Groups};
use crate::tree::Aggregation;

impl Executor<'_> {
    pub(super) fn aggregate(
        &self,
        mut rows: Rows,
        Aggregation { keys, aggregates, time, sets }: &Aggregation,
    ) -> Outcome {
        let (ids, aggregates): (Vec<_>, Vec<_>) =
            aggregates.iter().map(|(id, it)| (*id, it)).unzip();
        // No column of a tree has the ID of `_seq`, and none has the next that would be given out.
        if aggregates.iter().any(|it| it.statistic.follows_order()) {
            let numbers = columns::integers(0..rows.count() as u32);
            let time =
                time.as_ref().map_or(Ok(numbers.clone()), |time| self.column(&rows, time))?;
            rows = rows.with([(SEQ, numbers), (self.tree.ids.0, time)]);
        }
        let values = self.columns(&rows, keys.iter().map(|(_, key)| key))?;
        let all = [keys.iter().map(|(id, _)| *id).collect()];
        let mut parts = vec![Vec::new(); keys.len() + ids.len() + 1];
        for (number, set) in (0u32..).zip(sets.as_ref().map_or(&all[..], |(_, sets)| sets)) {
            let is_in = |place: &usize| set.contains(&keys[*place].0);
            let own =
                Vec::from_iter((0..keys.len()).filter(is_in).map(|place| values[place].clone()));
            let groups = classes(&own, rows.count());
            let count = groups.count().max(own.is_empty().into());
            let results = self.fold(&rows, (&groups.of, count), &aggregates)?;

            let own = Vec::from_iter(own.iter().map(|key| key.take(&groups.firsts)));
            let order = columns::sorted(&Vec::from_iter(own.iter().map(Key::ascending)), count);
            let mut own = own.into_iter();
            let keys = (0..keys.len()).map(|place| {
                is_in(&place).then(|| own.next()).flatten().unwrap_or_else(|| columns::nulls(count))
            });
            let all = keys.chain(results).chain([columns::integers(vec![number; count])]);
            parts.iter_mut().zip(all).for_each(|(parts, column)| parts.push(column.take(&order)));
            self.reserve(
                parts.len() * parts[0].iter().map(|it| size_of_val(it.words())).sum::<usize>(),
            )?;
        }
        let columns = parts.into_iter().map(columns::concat).collect::<Outcome<Vec<_>>>()?;
        let ids = keys.iter().map(|(id, _)| *id).chain(ids).chain(sets.iter().map(|(id, _)| *id));
        Ok(Rows::none(columns[0].words().len()).with(ids.zip(columns)))
    }

    /// Each aggregate for each of `count` groups, given the number of each row's.
    fn fold(
        &self,
        rows: &Rows,
        (numbers, count): (&[u32], usize),
        aggregates: &[&Aggregate],
    ) -> Outcome<Vec<Column>> {
        self.reserve(count.saturating_mul(aggregates.len() * 2 * size_of::<Accumulator>()))?;
        let time = self.tree.ids.0;
        let more = Vec::from_iter([SEQ, time].into_iter().filter(|id| rows.ids.contains(id)));
        let slicer = rows.slicer(aggregates.iter().flat_map(|it| it.exprs()), &more)?;
        let fold = |part: &Range<usize>| {
            let (mut groups, mut failure) = (Groups::counted(count, aggregates), None);
            for slice in slices(part.clone(), SLICE_ROWS) {
                slicer.open(slice.clone(), |open| {
                    let mut feeder =
                        Feeder::numbered(open, &numbers[slice], aggregates.len(), &mut groups);
                    for (number, aggregate) in aggregates.iter().enumerate() {
                        feeder.feed(
                            (number, aggregate),
                            &aggregate.argument,
                            time,
                            &mut |_, error| _ = failure.get_or_insert(error),
                        );
                    }
                });
                failure.take().map_or(self.reserve(groups.bytes), Err)?;
            }
            Ok(groups)
        };
        // Each part has all the groups, so there are several only if that is a small cost.
        let size = match aggregates.iter().all(|it| it.is_bounded()) {
            true => count.saturating_mul(64).max(8 * SLICE_ROWS),
            false => rows.count().max(1),
        };
        let parts = slices(0..if aggregates.is_empty() { 0 } else { rows.count() }, size);
        let mut parts = self.shared_out(rows.count(), &parts, fold)?.into_iter();
        let mut groups = parts.next().unwrap_or_else(|| Groups::counted(count, aggregates));
        parts.for_each(|part| groups.absorb_counted(&part, aggregates));
        groups.into_columns(0, aggregates)
    }
}
