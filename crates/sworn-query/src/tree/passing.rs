//! Passing what one part of a query finds to the scans of another.
//!
//! A subquery of one row becomes a constant in their conditions, and the keys of a join's small side
//! become a filter on its large side. The prover must compute the same, so this is done only for
//! parts that are cheap. The reader takes nothing from it: it derives each from rows that it has verified.

use sworn_types::schema::SEQ;

use super::lower::Stream;
use super::pushdown::Pushing;
use super::*;
use crate::plan::Aggregate;

/// A prover reads a stream of at most this many rows to pass them on,
const SMALL: u64 = 1 << 18;
/// to one that has at least this many times more.
const LEAST_RATIO: u64 = 4;

/// A filter on a scan: one of its columns must be among the values that `key` has in some rows.
#[derive(Clone, Debug)]
pub(crate) struct Passed {
    pub(crate) place: usize,
    pub(crate) column: usize,
    pub(crate) from: Operator,
    pub(crate) key: Expr,
}

/// The filters that have been found, and for each scan those that it waits for, as bits.
pub(super) struct Passing<'a> {
    streams: &'a [Stream],
    constants: &'a [Operator],
    pub(super) passed: Vec<Passed>,
    pub(super) waits: Vec<u64>,
}

impl Operator {
    /// About the most rows that it gives, by the signed counts.
    pub(super) fn size(&self, streams: &[Stream]) -> u64 {
        let each = self.inputs.iter().map(|input| input.size(streams));
        match &self.step {
            Step::Scan(scan) => streams[scan.place].rows,
            Step::Values(_, rows) => rows.rows() as u64,
            Step::Aggregate(it) if it.keys.is_empty() => 1,
            Step::Limit(Limit { per, count: Some(count), .. }) if per.is_empty() => {
                each.fold(*count as u64, u64::min)
            }
            Step::Shared(..) | Step::Expand(..) | Step::Recursive(_) => u64::MAX,
            Step::Set(_) => each.fold(0, u64::saturating_add),
            _ => each.max().unwrap_or(0),
        }
    }

    /// Whether it takes little work: it reads few rows, or only summaries.
    fn is_cheap(&self, streams: &[Stream]) -> bool {
        let is_total =
            |(_, it): &(usize, Aggregate)| it.is_in_summaries() && !it.statistic.is_end();
        match (&self.step, self.inputs.first().map(|it| &it.step)) {
            (Step::Aggregate(it), Some(Step::Scan(scan)))
                if it.keys.is_empty() && it.aggregates.iter().all(is_total) =>
            {
                let ordered = [SEQ, streams[scan.place].time].map(|id| scan.ids.start + id);
                reads(&scan.conditions).iter().all(|id| ordered.contains(id))
                    || self.inputs[0].is_cheap(streams)
            }
            (Step::Scan(scan), _) => {
                streams[scan.place].rows <= SMALL && streams[scan.place].turns == 1
            }
            (
                Step::Values(..)
                | Step::Filter(_)
                | Step::Map(_)
                | Step::Aggregate(_)
                | Step::Sort(_)
                | Step::Limit(_)
                | Step::Set(_),
                _,
            ) => self.inputs.iter().all(|input| input.is_cheap(streams)),
            _ => false,
        }
    }

    /// The scan and the column that `id` is from, if dropping rows there by its value only drops
    /// the rows that have that value here.
    fn origin(&self, id: usize) -> Option<(&Scan, usize)> {
        let first = self.inputs.first();
        match &self.step {
            Step::Scan(scan) => {
                (scan.ids.start..scan.ids.end - 1).contains(&id).then_some((scan, id))
            }
            Step::Aggregate(it) if it.sets.is_none() => {
                first?.origin(it.keys.iter().find(|key| key.0 == id)?.1.input()?)
            }
            Step::Join(_) => self.inputs.iter().find_map(|input| input.origin(id)),
            Step::Filter(_) | Step::Map(_) | Step::Sort(_) | Step::Apply(_) => first?.origin(id),
            Step::Outer(kind, _) => self.inputs[kind.leader()?].origin(id),
            _ => None,
        }
    }
}

impl Tree {
    /// Takes out each cheap subquery that has the same one row for all of its input's.
    pub(super) fn lift_constants(&mut self, streams: &[Stream]) {
        fn lift(operator: Operator, streams: &[Stream], constants: &mut Vec<Operator>) -> Operator {
            let mut operator = operator.map_inputs(|input| lift(input, streams, constants));
            if let Step::Apply(Apply { test: Test::Count, domain: None, .. }) = operator.step {
                let subquery = Pushing::default().push(operator.inputs[1].clone(), Vec::new());
                if subquery.is_cheap(streams) {
                    constants.push(Operator::new(operator.step, [Operator::unit(), subquery]));
                    return operator.inputs.remove(0);
                }
            }
            operator
        }
        let mut constants = Vec::new();
        self.rewrite(|operator, _| lift(operator, streams, &mut constants));
        self.constants = constants;
    }
}

impl<'a> Passing<'a> {
    pub(super) fn of(tree: &'a Tree, streams: &'a [Stream]) -> Self {
        let mut this = Self {
            streams,
            constants: &tree.constants,
            passed: Vec::new(),
            waits: vec![0; streams.len()],
        };
        for scan in tree.parts().flat_map(Operator::scans) {
            let mut read = reads(&scan.conditions);
            read.retain(|id| !scan.ids.contains(id));
            this.waits[scan.place] = this.behind_constants(&read);
        }
        tree.parts().flat_map(Operator::all).for_each(|operator| this.find(operator));
        this
    }

    fn behind_constants(&self, ids: &Ids) -> u64 {
        let read = self.constants.iter().filter(|it| it.keeps.iter().any(|id| ids.contains(id)));
        read.fold(0, |bits, constant| bits | self.behind(constant))
    }

    /// The scans that it takes to run an operator.
    fn behind(&self, operator: &Operator) -> u64 {
        operator
            .scans()
            .fold(self.behind_constants(&operator.free()), |bits, scan| bits | 1 << scan.place)
    }

    /// Those, and all that they wait for.
    pub(super) fn closure(&self, mut bits: u64) -> u64 {
        for _ in 0..self.waits.len() {
            bits = (0..).zip(&self.waits).fold(bits, |all, (place, waits)| {
                all | if bits >> place & 1 == 1 { *waits } else { 0 }
            });
        }
        bits
    }

    fn find(&mut self, operator: &Operator) {
        match (&operator.step, &operator.inputs[..]) {
            (Step::Join(terms), inputs) => {
                // From the smallest side up, so that one can pass on what it was passed.
                let mut sides = Vec::from_iter(inputs);
                sides.sort_by_key(|side| side.size(self.streams));
                for (place, small) in sides.iter().enumerate() {
                    sides[place + 1..].iter().for_each(|large| self.link(terms, small, large));
                }
            }
            (Step::Outer(kind, terms), sides) => kind
                .leader()
                .into_iter()
                .for_each(|side| self.link(terms, &sides[side], &sides[1 - side])),
            (Step::Filter(terms), [input]) => {
                let mut next = input;
                while let (Step::Apply(apply), [rows, subquery]) = (&next.step, &next.inputs[..]) {
                    if let Apply { test: Test::In(pairs), result, domain: None } = apply
                        && terms.contains(&Expr::Input(*result))
                    {
                        pairs.iter().for_each(|[needle, key]| {
                            _ = self.pass((subquery, key), (rows, needle), true)
                        });
                    }
                    next = rows;
                }
            }
            _ => {}
        }
    }

    fn link(&mut self, terms: &[Expr], small: &Operator, large: &Operator) {
        let (left, right) = (small.outputs(), large.outputs());
        let links = terms.iter().filter_map(|term| Link::of(term, &left, &right));
        for Link { sides: [key, column], .. } in links.filter(|it| it.is_key() && !it.joins_nulls) {
            self.pass((small, key), (large, column), false);
        }
    }

    /// A side that has all the rows of its streams most likely has every key, unless it is a list.
    fn pass(
        &mut self,
        (from, key): (&Operator, &Expr),
        (to, column): (&Operator, &Expr),
        is_list: bool,
    ) -> Option<()> {
        let (scan, column) = to.origin(column.input()?)?;
        let is_whole = |it: &Operator| match &it.step {
            Step::Scan(scan) => scan.conditions.is_empty() && self.waits[scan.place] == 0,
            step => !matches!(step, Step::Filter(_) | Step::Limit(_) | Step::Values(..)),
        };
        let (own, mut read) = (from.outputs(), reads([key]));
        read.retain(|id| !own.contains(id));
        read.iter().all(|id| self.constants.iter().any(|it| it.keeps.contains(id))).then_some(())?;
        let behind = self.behind(from) | self.behind_constants(&read);
        let pays = from.is_cheap(self.streams)
            && (is_list || !from.all().into_iter().all(is_whole))
            && from.size(self.streams).saturating_mul(LEAST_RATIO) <= self.streams[scan.place].rows;
        (pays && self.closure(behind) >> scan.place & 1 == 0).then_some(())?;
        self.waits[scan.place] |= behind;
        self.passed.push(Passed {
            place: scan.place,
            column,
            from: from.clone(),
            key: key.clone(),
        });
        Some(())
    }
}
