//! Giving each scan a plan, which takes over as much of the work above it as it can.

use sworn_types::schema::SEQ;
use sworn_types::{Field, Type};

use super::passing::Passing;
use super::*;
use crate::plan::{Grouping, Plan, SortKey};

/// What rewriting knows of one of the streams that a query names.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub(crate) types: Vec<Type>,
    pub(crate) time: usize,
    /// How many rows it has had.
    pub(crate) rows: u64,
    /// How many windows a row is tried in.
    pub(crate) turns: i64,
}

/// A tree whose scans have their plans.
#[derive(Debug)]
pub(crate) struct Lowered {
    pub(crate) tree: Tree,
    pub(crate) sources: Vec<Source>,
    pub(crate) passed: Vec<Passed>,
    /// The place of the scan whose results are the answer itself, if there is one.
    pub(crate) direct: Option<usize>,
}

/// One scan.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) plan: Plan,
    /// The ID in the tree of the stream's first column.
    pub(crate) base: usize,
    /// The IDs in the tree of the columns that it gives.
    pub(crate) gives: Vec<usize>,
    /// Further conditions, which read constants.
    pub(crate) later: Vec<Expr>,
    /// The scans that must be done before it can begin, as bits.
    pub(crate) waits: u64,
}

impl Tree {
    /// Rewrites a query that is asked once.
    pub(crate) fn lower(mut self, streams: &[Stream], fields: &[Field]) -> Lowered {
        self.lift_constants(streams);
        self.push_filters();
        self.prune();
        self.aggregate_early(streams);
        self.prune();
        let passing = Passing::of(&self, streams);
        let waits = Vec::from_iter(passing.waits.iter().map(|&bits| passing.closure(bits)));
        let (mut passed, mut sources) = (passing.passed, Source::unread(streams));
        sources.iter_mut().zip(waits).for_each(|(source, waits)| source.waits = waits);

        let direct = ranked(&self.root, &self.outputs, streams, &mut sources);
        match direct {
            Some(place) => sources[place].plan.fields = fields.to_vec(),
            None => self.root = lower(std::mem::take(&mut self.root), streams, &mut sources),
        }
        let others = self.shared.values_mut().chain(&mut self.constants);
        others.for_each(|part| *part = lower(std::mem::take(part), streams, &mut sources));
        for Passed { from, .. } in &mut passed {
            *from = lower(std::mem::take(from), streams, &mut Source::unread(streams));
        }
        Lowered { tree: self, sources, passed, direct }
    }
}

impl Source {
    /// Scans that find nothing, which is right for any that rewriting has taken out of the tree.
    pub(super) fn unread(streams: &[Stream]) -> Vec<Self> {
        let source = |Stream { types, time, .. }: &Stream| Self {
            plan: Plan {
                keeps: Some(vec![SEQ]),
                ..Plan::filtering(types, *time, vec![truth(false)])
            },
            base: 0,
            gives: Vec::new(),
            later: Vec::new(),
            waits: 0,
        };
        streams.iter().map(source).collect()
    }

    /// Has it find the rows of a scan, and do nothing with them yet.
    pub(super) fn filter(&mut self, scan: &Scan, stream: &Stream) {
        let (own, later): (Vec<_>, _) =
            scan.conditions.iter().cloned().partition(|it| scan.owns(it));
        (self.base, self.later) = (scan.ids.start, later);
        let conditions = own.iter().map(|term| self.local(term)).collect();
        self.plan =
            Plan { turns: stream.turns, ..Plan::filtering(&stream.types, stream.time, conditions) };
    }

    /// Has it keep the columns with these IDs in the tree.
    pub(super) fn keep(&mut self, ids: impl IntoIterator<Item = usize>) {
        let turn = self.plan.types.len();
        let ids = Ids::from_iter(ids.into_iter().map(|id| id - self.base).chain([SEQ]));
        let keeps = Vec::from_iter(ids.into_iter().filter(|id| *id < turn));
        let gives = keeps.iter().copied().chain((self.plan.turns > 1).then_some(turn));
        self.gives = gives.map(|id| id + self.base).collect();
        self.plan.keeps = Some(keeps);
    }

    /// An expression of the tree, over the stream's own column IDs.
    pub(crate) fn local(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.renumber(&|id| id - self.base);
        expr
    }

    /// The groups of an aggregation that reads a scan directly, if the scan can make them.
    pub(super) fn grouping(&self, aggregation: &Aggregation) -> Option<Grouping> {
        let own = self.base..=self.base + self.plan.types.len();
        let time = aggregation
            .aggregates
            .iter()
            .any(|it| it.1.statistic.is_end())
            .then_some(Expr::Input(self.base + self.plan.time));
        let is_own = Step::Aggregate(aggregation.clone()).reads().iter().all(|id| own.contains(id));
        (is_own && aggregation.sets.is_none() && aggregation.time == time).then_some(())?;
        let mut aggregates = Vec::from_iter(aggregation.aggregates.iter().map(|it| it.1.clone()));
        aggregates.iter_mut().flat_map(|it| it.exprs_mut()).for_each(|it| *it = self.local(it));
        let keys = aggregation.keys.iter().map(|(_, key)| self.local(key)).collect();
        Some(Grouping { keys, aggregates, having: truth(true) })
    }
}

fn lower(operator: Operator, streams: &[Stream], sources: &mut [Source]) -> Operator {
    let (keeps, first) = (&operator.keeps, operator.inputs.first().map(|it| &it.step));
    let place = match (&operator.step, first) {
        (Step::Scan(scan), _) => {
            sources[scan.place].filter(scan, &streams[scan.place]);
            sources[scan.place].keep(keeps.clone());
            Some(scan.place)
        }
        (Step::Aggregate(aggregation), Some(Step::Scan(scan))) => {
            let source = &mut sources[scan.place];
            source.filter(scan, &streams[scan.place]);
            (source.plan.grouping, source.gives) =
                (source.grouping(aggregation), operator.step.defines());
            source.plan.grouping.as_ref().map(|_| scan.place)
        }
        (Step::Limit(Limit { count: Some(_), .. }), _) => {
            let outputs = Vec::from_iter(keeps.iter().copied().map(Expr::Input));
            ranked(&operator, &outputs, streams, sources).inspect(|&place| {
                let Source { plan, base, gives, .. } = &mut sources[place];
                let ty = |id: &usize| plan.types.get(id - *base).copied().unwrap_or(Type::Integer);
                (plan.fields, *gives) =
                    (keeps.iter().map(|id| Field::new("", ty(id))).collect(), keeps.clone());
            })
        }
        _ => None,
    };
    match place {
        Some(place) => Operator {
            step: Step::Scan(Scan { place, ids: 0..0, conditions: Vec::new() }),
            inputs: Vec::new(),
            ..operator
        },
        None => operator.map_inputs(|input| lower(input, streams, sources)),
    }
}

/// Has a scan give these outputs, if all that is above it sorts and limits its rows.
fn ranked(
    mut operator: &Operator,
    outputs: &[Expr],
    streams: &[Stream],
    sources: &mut [Source],
) -> Option<usize> {
    let (mut limit, mut order) = (&Limit::default(), &Vec::new());
    if let Step::Limit(own) = &operator.step {
        (limit, operator) = (own, &operator.inputs[0]);
    }
    if let Step::Sort(own) = &operator.step {
        (order, operator) = (own, &operator.inputs[0]);
    }
    let Step::Scan(scan) = &operator.step else { return None };
    let is_own = outputs.iter().chain(order.iter().map(|key| &key.expr)).all(|it| scan.owns(it));
    (is_own && limit.per.is_empty() && limit.ties.is_empty()).then_some(())?;

    let source = &mut sources[scan.place];
    source.filter(scan, &streams[scan.place]);
    let mut order =
        Vec::from_iter(order.iter().map(|key| SortKey { expr: source.local(&key.expr), ..*key }));
    let turn =
        SortKey { descending: true, ..SortKey::ascending(Expr::Input(source.plan.types.len())) };
    order.push(SortKey::ascending(Expr::Input(SEQ)));
    order.extend((source.plan.turns > 1).then_some(turn));
    source.plan.outputs = outputs.iter().map(|output| source.local(output)).collect();
    (source.plan.order, source.plan.offset, source.plan.limit) = (order, limit.offset, limit.count);
    Some(scan.place)
}
