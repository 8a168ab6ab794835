//! The frame of each row of a window, and aggregates over frames that move.

use std::ops::Range;

use sworn_types::{Column, Value};

use super::window::Sorted;
use super::{Executor, Outcome, Rows};
use crate::budget;
use crate::plan::columns::{self, Key};
use crate::plan::{Accumulator, Aggregate, Rank, Share};
use crate::tree::{Edge, Exclusion, Frame};

/// The places in a frame: those before what it excludes, the row itself if that is put back, and the rest.
type Ranges = [Range<usize>; 3];

pub(super) struct Framing<'a> {
    sorted: &'a Sorted,
    frame: &'a Frame,
    /// For an edge that is a value: where each row sorts, and where its edge does, both by place.
    values: [Option<[Vec<columns::Place>; 2]>; 2],
}

impl<'a> Framing<'a> {
    pub(super) fn new(
        executor: &Executor<'_>,
        rows: &Rows,
        (sorted, keys): (&'a Sorted, &[Key<'_>]),
        frame: &'a Frame,
    ) -> Outcome<Self> {
        let mut values = [None, None];
        for (values, edge) in values.iter_mut().zip(&frame.edges) {
            if let (Edge::Value(edge), [key]) = (edge, keys) {
                let both =
                    columns::comparable(vec![key.column.clone(), executor.column(rows, edge)?])?;
                let places = |side: usize| {
                    sorted
                        .rows
                        .iter()
                        .map(|&row| Key { column: &both[side], ..*key }.place(row as usize))
                        .collect()
                };
                *values = Some([0, 1].map(places));
            }
        }
        Ok(Self { sorted, frame, values })
    }

    /// The frame of the row at a place in a partition.
    pub(super) fn of(&self, place: usize, all: &Range<usize>) -> Ranges {
        let [start, end] = [0, 1].map(|side| self.edge(side, place, all).clamp(all.start, all.end));
        let excluded = match self.frame.exclusion {
            Exclusion::Nothing => end..end,
            Exclusion::Row => place..place + 1,
            Exclusion::Group | Exclusion::Ties => self.sorted.group(place),
        };
        let is_back = self.frame.exclusion == Exclusion::Ties && (start..end).contains(&place);
        let ranges = [
            start..end.min(excluded.start),
            place..place + usize::from(is_back),
            start.max(excluded.end)..end,
        ];
        ranges.map(|range| if range.is_empty() { 0..0 } else { range })
    }

    /// The first place of a frame on side 0, and the one after its last on side 1.
    fn edge(&self, side: usize, place: usize, all: &Range<usize>) -> usize {
        let moved = |from: usize, by: i64| {
            usize::try_from((from as i64 + side as i64).saturating_add(by).max(0))
                .unwrap_or(usize::MAX)
        };
        match (&self.frame.edges[side], &self.values[side]) {
            (Edge::Rows(rows), _) => moved(place, *rows),
            (Edge::Groups(groups), _) => self
                .sorted
                .starts
                .get(moved(self.sorted.peers[place] as usize, *groups))
                .map_or(all.end, |&it| it as usize),
            (_, Some([own, edges])) => {
                all.start
                    + own[all.clone()].partition_point(|it| {
                        *it < edges[place] || side == 1 && *it == edges[place]
                    })
            }
            _ => [all.start, all.end][side],
        }
    }
}

/// An aggregate over one frame after another. While frames only move on, each row is added twice at most.
pub(super) struct Moving<'a> {
    input: Input<'a>,
    queues: [Queue; 3],
    last: Option<(Ranges, Value)>,
}

struct Input<'a> {
    aggregate: &'a Aggregate,
    /// By place.
    values: Column,
    filter: Option<Column>,
}

/// A range of places, as two stacks.
struct Queue {
    range: Range<usize>,
    /// For each of its first places, the total from there to the last of those. The first is on top.
    front: Vec<Accumulator>,
    /// The total of the others.
    back: Accumulator,
}

impl<'a> Moving<'a> {
    pub(super) fn new(aggregate: &'a Aggregate, values: Column, filter: Option<Column>) -> Self {
        let input = Input { aggregate, values, filter };
        Self {
            queues: [(); 3].map(|()| Queue { range: 0..0, front: Vec::new(), back: input.blank() }),
            input,
            last: None,
        }
    }

    pub(super) fn over(&mut self, frame: Ranges) -> Outcome<Value> {
        if let Some((_, value)) = self.last.as_ref().filter(|(last, _)| *last == frame) {
            return Ok(value.clone());
        }
        let (input, mut total) = (&self.input, self.input.blank());
        for (queue, range) in
            self.queues.iter_mut().zip(frame.clone()).filter(|(_, it)| !it.is_empty())
        {
            budget::spend(if input.aggregate.is_bounded() { 1 } else { range.len() })?;
            queue.move_to(range, input);
            queue
                .front
                .last()
                .into_iter()
                .chain([&queue.back])
                .for_each(|it| total.merge(input.aggregate, it));
        }
        let value = total.finish(input.aggregate)?;
        Ok(self.last.insert((frame, value)).1.clone())
    }
}

impl Input<'_> {
    fn blank(&self) -> Accumulator {
        Accumulator::new(self.aggregate.statistic, self.aggregate.distinct)
    }

    fn add(&self, total: &mut Accumulator, place: usize) {
        let value = self.values.value(place);
        match self.aggregate.statistic.is_ordered() {
            true if self.filter.as_ref().is_some_and(|it| it.word(place) != Some(1)) => {}
            true => total.add_ranked(self.aggregate, Rank::of_row(place as i64), value),
            false => total.add_share(self.aggregate, Share::Repeated(value, 1)),
        }
    }
}

impl Queue {
    fn move_to(&mut self, range: Range<usize>, input: &Input<'_>) {
        let has_left =
            range.start.checked_sub(self.range.start).filter(|_| range.end >= self.range.end);
        match has_left.and_then(|count| self.front.len().checked_sub(count)) {
            Some(count) => self.front.truncate(count),
            None => {
                // A total that holds values would be copied once for each place.
                let end = if input.aggregate.is_bounded() && has_left.is_some() {
                    self.range.end.max(range.start)
                } else {
                    range.start
                };
                let mut total = input.blank();
                let add = |place| {
                    input.add(&mut total, place);
                    total.clone()
                };
                *self = Self {
                    range: range.start..end,
                    front: (range.start..end).rev().map(add).collect(),
                    back: input.blank(),
                };
            }
        }
        (self.range.end..range.end).for_each(|place| input.add(&mut self.back, place));
        self.range = range;
    }
}
