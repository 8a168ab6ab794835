//! Checking that a continuous query keeps its windows apart.
//!
//! A window's answer is its part of the one-shot answer only if no operator looks from one window
//! into another. The query's last groups and limits are exempt: those are each window's own.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::expr::{Comparison, Function, Placing};

const JOIN: &str =
    "a continuous join or subquery pairs rows within one window; equate the sides' window_start";
const OVER: &str = "in a continuous query, a window function sees one window at a time; put window_start in its PARTITION BY";
const GROUP: &str = "in a continuous query, a subquery's groups and limits are each within one window; group by window_start, equate it with the outer query's, or use QUALIFY";
const SESSIONS: &str =
    "sessions can start together; tell them apart by both window_start and window_end";
const KEPT: &str = "in a continuous query, rows without windows cannot depend on what a window lacks; start from the stream that has the windows";
const RECURSION: &str = "a recursion cannot read a continuous query's windows";

/// The rule that a query breaks, and the place of a stream that it concerns.
pub(crate) type Objection = (&'static str, usize);

/// What a column is known to say of its row's window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Start,
    End,
    /// One of a session's keys.
    Key(usize),
    /// The number of an outer row, to whose window a subquery's rows are tied.
    Domain,
}

struct Checker<'a> {
    tree: &'a Tree,
    marks: BTreeMap<usize, Mark>,
    /// By slot, a windowed stream that its rows come from.
    slots: BTreeMap<usize, Option<usize>>,
    /// The keys of the sessions, if the windows are those.
    keys: Vec<Expr>,
    places: u64,
}

/// `places` are those of the streams that have windows, as bits.
pub(super) fn check(tree: &Tree, places: u64) -> Result<(), Objection> {
    let (marks, slots) = Default::default();
    Checker { tree, marks, slots, keys: Vec::new(), places }.check(&tree.root, true).map(drop)
}

impl Checker<'_> {
    /// Returns a windowed stream that the operator's rows come from, if there is one. It `is_last`
    /// if they reach the answer with no further grouping or joining.
    fn check(&mut self, operator: &Operator, is_last: bool) -> Result<Option<usize>, Objection> {
        let mut sides = Vec::new();
        for input in &operator.inputs {
            // By the second input, the first has said what a domain's columns are.
            if let (Step::Apply(Apply { domain: Some(domain), .. }), [first]) =
                (&operator.step, &sides[..])
            {
                self.define(&domain.columns);
                self.marks.insert(domain.slot, Mark::Domain);
                self.slots.insert(domain.slot, *first);
            }
            let passes = match &operator.step {
                Step::Aggregate(_) | Step::Join(_) | Step::Outer(..) => false,
                Step::Set(set) => set.kind == SetKind::Union,
                _ => sides.is_empty(),
            };
            sides.push(self.check(input, is_last && passes)?);
        }
        match &operator.step {
            Step::Scan(scan) => {
                return Ok((self.places >> scan.place & 1 == 1).then_some(scan.place));
            }
            Step::Shared(slot, columns) => {
                if let (Some(query), false) =
                    (self.tree.shared.get(slot), self.slots.contains_key(slot))
                {
                    let place = self.check(query, false)?;
                    self.slots.insert(*slot, place);
                }
                self.define(
                    &columns.iter().map(|&(id, source)| (id, Expr::Input(source))).collect(),
                );
                return Ok(self.slots.get(slot).copied().flatten());
            }
            Step::Map(columns) | Step::Aggregate(Aggregation { keys: columns, .. }) => {
                self.define(columns)
            }
            Step::Set(Set { ids, columns, .. }) => {
                let either = |place: usize| {
                    Expr::Coalesce(columns.iter().map(|own| own[place].clone()).collect())
                };
                self.define(&ids.iter().copied().zip((0..).map(either)).collect());
            }
            Step::Session(session) => {
                self.marks.extend(session.bounds.into_iter().zip([Mark::Start, Mark::End]));
                self.keys = session.keys.clone();
            }
            _ => {}
        }
        let Some(&place) = sides.iter().flatten().next_back() else { return Ok(None) };
        let has_windows = Vec::from_iter(sides.iter().map(Option::is_some));
        self.judge(operator, &has_windows, is_last).map_err(|why| (why, place))?;
        Ok(Some(place))
    }

    /// Judges an operator of which some input has windows.
    fn judge(
        &self,
        operator: &Operator,
        has_windows: &[bool],
        is_last: bool,
    ) -> Result<(), &'static str> {
        let marks = |exprs: &[Expr]| exprs.iter().filter_map(|it| self.mark(it)).collect();
        let of_ids = |ids: &mut dyn Iterator<Item = &usize>| {
            ids.filter_map(|id| self.marks.get(id).copied()).collect()
        };
        match &operator.step {
            Step::Recursive(_) => Err(RECURSION),
            Step::Apply(_) | Step::Set(Set { kind: SetKind::Except { .. }, .. })
                if !has_windows[0] =>
            {
                Err(KEPT)
            }
            Step::Outer(kind, _)
                if (0..2).any(|side| kind.keeps()[side] && !has_windows[side])
                    || matches!(kind, OuterKind::AsOf { .. }) && !has_windows[0] =>
            {
                Err(KEPT)
            }
            Step::Window(over) => self.settle(marks(&over.partition), OVER),
            Step::Aggregate(_) | Step::Limit(_) if is_last => Ok(()),
            Step::Limit(limit) => self.settle(marks(&limit.per), GROUP),
            Step::Aggregate(Aggregation { sets: Some((_, sets)), .. }) => {
                sets.iter().try_for_each(|set| self.settle(of_ids(&mut set.iter()), GROUP))
            }
            Step::Aggregate(Aggregation { keys, .. }) => {
                self.settle(of_ids(&mut keys.iter().map(|(id, _)| id)), GROUP)
            }
            _ if has_windows.iter().filter(|it| **it).count() < 2 => Ok(()),
            Step::Set(Set { kind: SetKind::Union, .. }) => Ok(()),
            Step::Set(Set { ids, .. }) => self.settle(of_ids(&mut ids.iter()), JOIN),
            Step::Apply(Apply { test: Test::In(pairs), domain: None, .. }) => self
                .settle(pairs.iter().filter_map(|it| self.shared(it.each_ref())).collect(), JOIN),
            Step::Apply(Apply { domain: None, .. }) => Err(JOIN),
            Step::Join(terms) | Step::Outer(_, terms) => {
                let each = operator.inputs.iter().zip(has_windows).filter(|(_, has)| **has);
                let mut rest = Vec::from_iter(each.map(|(input, _)| input.outputs()));
                let mut joined = rest.remove(0);
                let link = |own: &[usize], joined: &[usize]| {
                    let links = terms.iter().filter_map(|it| Link::of(it, own, joined));
                    let equal = links.filter(|it| it.test == Comparison::EQUAL);
                    self.settle(equal.filter_map(|it| self.shared(it.sides)).collect(), JOIN)
                };
                while let Some(next) = rest.iter().position(|own| link(own, &joined).is_ok()) {
                    joined.extend(rest.remove(next));
                }
                rest.first().map_or(Ok(()), |own| link(own, &joined))
            }
            _ => Ok(()),
        }
    }

    /// Objects unless rows that are equal in columns with these marks are of one window.
    fn settle(&self, marks: BTreeSet<Mark>, why: &'static str) -> Result<(), &'static str> {
        let has_keys = (0..self.keys.len()).all(|key| marks.contains(&Mark::Key(key)));
        match [Mark::Domain, Mark::Start, Mark::End].map(|mark| marks.contains(&mark)) {
            [true, ..] | [_, true, true] => Ok(()),
            [_, false, false] => Err(why),
            _ => has_keys.then_some(()).ok_or(SESSIONS),
        }
    }

    fn define(&mut self, columns: &Defined) {
        for (id, expr) in columns {
            self.marks.extend(self.mark(expr).map(|mark| (*id, mark)));
        }
    }

    fn mark(&self, expr: &Expr) -> Option<Mark> {
        match expr {
            _ if let Some(key) = self.keys.iter().position(|key| key == expr) => {
                Some(Mark::Key(key))
            }
            Expr::Input(id) => self.marks.get(id).copied(),
            Expr::Call(Function::Place(Placing::Start, _), _) => Some(Mark::Start),
            Expr::Call(Function::Place(Placing::End, _), _) => Some(Mark::End),
            Expr::Coalesce(options) => {
                options.iter().map(|it| self.mark(it)).reduce(|a, b| a.filter(|_| a == b)).flatten()
            }
            _ => None,
        }
    }

    /// The mark that both have.
    fn shared(&self, [a, b]: [&Expr; 2]) -> Option<Mark> {
        self.mark(a).filter(|mark| self.mark(b) == Some(*mark))
    }
}
