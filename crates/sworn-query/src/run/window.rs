//! Window functions and sessions, which both look along sorted partitions of the rows.

use std::ops::Range;

use sworn_types::{Column, Timestamp, Value};

use super::frames::{Framing, Moving};
use super::rows::NO_ROW;
use super::{Executor, Outcome, Rows, classes, sort_keys};
use crate::expr::EvalError;
use crate::plan::columns::{self, Key};
use crate::tree::{Over, Session, WindowCall, WindowFunction};
use crate::windows::{Position, position};

/// Rows in the order of a window.
pub(super) struct Sorted {
    /// By place, its row.
    pub(super) rows: Vec<u32>,
    /// By place, the number of its group of peers,
    pub(super) peers: Vec<u32>,
    /// and by that, its first place. One more has the end.
    pub(super) starts: Vec<u32>,
    pub(super) partitions: Vec<Range<usize>>,
}

impl Sorted {
    fn new(partition: &[Column], order: &[Key<'_>], count: usize) -> Self {
        let numbers = columns::integers(classes(partition, count).of);
        let keys = [&[Key::ascending(&numbers)], order].concat();
        let rows = columns::sorted(&keys, count);
        let mut this = Self {
            rows,
            peers: Vec::with_capacity(count),
            starts: Vec::new(),
            partitions: Vec::new(),
        };
        for place in 0..count {
            let differs = |key: &Key<'_>| {
                place == 0
                    || key.place(this.rows[place - 1] as usize)
                        != key.place(this.rows[place] as usize)
            };
            this.partitions.extend(differs(&keys[0]).then_some(place..place));
            this.partitions.last_mut().into_iter().for_each(|last| last.end += 1);
            this.starts.extend(keys.iter().any(differs).then_some(place as u32));
            this.peers.push(this.starts.len() as u32 - 1);
        }
        this.starts.push(count as u32);
        this
    }

    /// The places of a row's peers.
    pub(super) fn group(&self, place: usize) -> Range<usize> {
        let group = self.peers[place] as usize;
        self.starts[group] as usize..self.starts[group + 1] as usize
    }

    /// What `compute` gives for each place and its partition, by row.
    fn each<T: Clone>(
        &self,
        blank: T,
        mut compute: impl FnMut(usize, &Range<usize>) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let mut results = vec![blank; self.rows.len()];
        for partition in &self.partitions {
            for place in partition.clone() {
                results[self.rows[place] as usize] = compute(place, partition)?;
            }
        }
        Ok(results)
    }
}

/// The places, in order, of the rows that a function does not skip.
struct Present(Option<Vec<u32>>);

impl Present {
    /// How many are before a place.
    fn before(&self, place: usize) -> usize {
        self.0.as_ref().map_or(place, |all| all.partition_point(|own| (*own as usize) < place))
    }

    /// The `n`th in some ranges of places, counted from 0 and from their start or their end.
    fn nth(&self, ranges: &[Range<usize>], mut n: usize, from_end: bool) -> Option<usize> {
        for turn in 0..ranges.len() {
            let range = &ranges[if from_end { ranges.len() - 1 - turn } else { turn }];
            let own = self.before(range.start)..self.before(range.end.max(range.start));
            match if from_end { own.clone().nth_back(n) } else { own.clone().nth(n) } {
                Some(found) => {
                    return Some(self.0.as_ref().map_or(found, |all| all[found] as usize));
                }
                None => n -= own.len(),
            }
        }
        None
    }
}

impl Executor<'_> {
    pub(super) fn window(&self, rows: Rows, Over { partition, order, calls }: &Over) -> Outcome {
        self.reserve(rows.count() * (2 * size_of::<Value>() + calls.len() * size_of::<i64>()))?;
        let values = self.columns(&rows, order.iter().map(|key| &key.expr))?;
        let keys = sort_keys(order, &values);
        let sorted = Sorted::new(&self.columns(&rows, partition)?, &keys, rows.count());
        let made = self.shared_out(rows.count(), calls, |(id, call)| {
            Ok((*id, self.call(&rows, (&sorted, &keys), call)?))
        })?;
        Ok(rows.with(made))
    }

    fn call(
        &self,
        rows: &Rows,
        (sorted, keys): (&Sorted, &[Key<'_>]),
        call: &WindowCall,
    ) -> Outcome<Column> {
        let (args, framing) = (
            self.columns(rows, &call.args)?,
            Framing::new(self, rows, (sorted, keys), &call.frame)?,
        );
        let count = |compute: &dyn Fn(usize, &Range<usize>) -> usize| {
            sorted.each(0, |place, all| Ok(compute(place, all) as u32)).map(columns::integers)
        };
        let share = |compute: &dyn Fn(usize, &Range<usize>) -> [usize; 2]| {
            let ratio =
                |[part, whole]: [usize; 2]| Value::Double(part as f64 / whole.max(1) as f64);
            columns::of_values(
                &sorted.each(Value::Null, |place, all| Ok(ratio(compute(place, all))))?,
            )
        };
        let argument = |number: usize, place: usize| args[number].word(sorted.rows[place] as usize);
        let present = || {
            Present(call.ignores_nulls.then(|| {
                (0..rows.count() as u32)
                    .filter(|&place| argument(0, place as usize).is_some())
                    .collect()
            }))
        };
        match &call.function {
            WindowFunction::RowNumber => count(&|place, all| place - all.start + 1),
            WindowFunction::Rank => count(&|place, all| sorted.group(place).start - all.start + 1),
            WindowFunction::DenseRank => {
                count(&|place, all| (sorted.peers[place] - sorted.peers[all.start]) as usize + 1)
            }
            WindowFunction::PercentRank => {
                share(&|place, all| [sorted.group(place).start - all.start, all.len() - 1])
            }
            WindowFunction::CumeDist => {
                share(&|place, all| [sorted.group(place).end - all.start, all.len()])
            }
            WindowFunction::Ntile => {
                columns::of_values(&sorted.each(Value::Null, |place, all| {
                    match argument(0, all.start) {
                        None => Ok(Value::Null),
                        Some(..=0) => Err(EvalError::Undefined("ntile")),
                        Some(tiles) => {
                            let (place, size, larger) = (
                                (place - all.start) as i64,
                                all.len() as i64 / tiles,
                                all.len() as i64 % tiles,
                            );
                            let is_in_larger = place < larger * (size + 1);
                            Ok(Value::Integer(
                                1 + if is_in_larger {
                                    place / (size + 1)
                                } else {
                                    (place - larger) / size
                                },
                            ))
                        }
                    }
                })?)
            }
            WindowFunction::Shift { ahead } => {
                let (present, both) =
                    (present(), columns::concat(vec![args[0].clone(), args[2].clone()])?);
                let pick = |place: usize, all: &Range<usize>| {
                    let Some(offset) = argument(1, place) else { return Ok(NO_ROW) };
                    let n = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
                    let is_back = (offset < 0) == *ahead;
                    let range = if is_back { all.start..place } else { place + 1..all.end };
                    let found =
                        if n == 0 { Some(place) } else { present.nth(&[range], n - 1, is_back) };
                    Ok(found.map_or(rows.count() as u32 + sorted.rows[place], |found| {
                        sorted.rows[found]
                    }))
                };
                Ok(both.take_or_null(&sorted.each(NO_ROW, pick)?))
            }
            WindowFunction::Nth { from_end } => {
                let present = present();
                let pick = |place: usize, all: &Range<usize>| match argument(1, place) {
                    None => Ok(NO_ROW),
                    Some(..=0) => Err(EvalError::Undefined("nth_value")),
                    Some(n) => {
                        let found = present.nth(
                            &framing.of(place, all),
                            usize::try_from(n - 1).unwrap_or(usize::MAX),
                            *from_end,
                        );
                        Ok(found.map_or(NO_ROW, |found| sorted.rows[found]))
                    }
                };
                Ok(args[0].take_or_null(&sorted.each(NO_ROW, pick)?))
            }
            WindowFunction::Aggregate(aggregate) => {
                let filter =
                    aggregate.filter.as_ref().map(|it| self.column(rows, it)).transpose()?;
                let values = self.column(rows, &aggregate.argument)?.take(&sorted.rows);
                let (mut moving, mut bytes) =
                    (Moving::new(aggregate, values, filter.map(|it| it.take(&sorted.rows))), 0);
                columns::of_values(&sorted.each(Value::Null, |place, all| {
                    let value = moving.over(framing.of(place, all))?;
                    bytes += value.footprint();
                    self.reserve(bytes).map(|()| value)
                })?)
            }
        }
    }

    pub(super) fn session(&self, rows: Rows, session: &Session) -> Outcome {
        self.reserve(rows.count() * 3 * size_of::<Value>())?;
        let spans = sessions(self, &rows, session)?;
        let bound = |end: fn(&Range<Position>) -> Position| {
            let time = |span| {
                Timestamp::from_nanos(end(span))
                    .map(Value::Timestamp)
                    .ok_or(EvalError::OutOfRange("a window"))
            };
            columns::of_values(&spans.iter().map(time).collect::<Outcome<Vec<_>>>()?)
        };
        Ok(rows.with(session.bounds.into_iter().zip([bound(|it| it.start)?, bound(|it| it.end)?])))
    }
}

/// The session of each row. All have a time.
pub(crate) fn sessions(
    executor: &Executor<'_>,
    rows: &Rows,
    Session { time, gap, keys, .. }: &Session,
) -> Outcome<Vec<Range<Position>>> {
    let times = executor.column(rows, time)?;
    let sorted =
        Sorted::new(&executor.columns(rows, keys)?, &[Key::ascending(&times)], rows.count());
    let (time, mut spans) =
        (|row: &u32| position(&times.value(*row as usize)).unwrap_or(0), vec![0..0; rows.count()]);
    for partition in sorted.partitions {
        for own in sorted.rows[partition].chunk_by(|a, b| time(b) - time(a) < *gap) {
            let span = time(&own[0])..time(&own[own.len() - 1]) + gap;
            own.iter().for_each(|&row| spans[row as usize] = span.clone());
        }
    }
    Ok(spans)
}
