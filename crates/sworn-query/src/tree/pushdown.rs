//! Moving each term of a filter as far toward the scans as it can go.

use std::collections::BTreeMap;

use sworn_types::Value;

use super::*;
use crate::expr::{Comparison, Estimate, Function, Values};

/// What a `WITH` query's readers ask can double with each that reads another, and is dropped past this size.
const MAX_ASKED: usize = 400;

/// For each slot, what each of its readers asks of its rows.
#[derive(Default)]
pub(super) struct Pushing(BTreeMap<usize, Vec<Expr>>);

impl Tree {
    pub(super) fn push_filters(&mut self) {
        let mut pushing = Pushing::default();
        self.root = pushing.push(std::mem::take(&mut self.root), Vec::new());
        for (slot, query) in self.shared.iter_mut().rev() {
            let any =
                Expr::Junction { decider: true, terms: pushing.0.remove(slot).unwrap_or_default() };
            let is_whole = any.size() > MAX_ASKED
                || any.children().iter().any(|asked| asked.children().is_empty());
            *query = pushing
                .push(std::mem::take(query), if is_whole { Vec::new() } else { factored(any) });
        }
    }
}

impl Pushing {
    /// The same operator, giving only the rows for which `terms` are true.
    pub(super) fn push(&mut self, mut operator: Operator, mut terms: Vec<Expr>) -> Operator {
        terms.retain(|term| *term != truth(true));
        if terms.iter().any(|term| matches!(term, Expr::Literal(_)))
            || matches!(operator.step, Step::Limit(Limit { count: Some(0), .. }))
        {
            return Operator::empty(operator.outputs());
        }
        let mut below = vec![Vec::new(); operator.inputs.len()];
        let defined = operator.step.defines();
        let reads_own = |term: &Expr| term.reads(|id| defined.contains(&id));
        let is_of = |term: &Expr, keys: &[Expr]| !term.reads(|id| !keys.contains(&Expr::Input(id)));
        let mut pass = |through: &dyn Fn(&Expr) -> Option<Expr>| {
            terms.retain(|term| through(term).map(|term| below[0].extend(factored(term))).is_none())
        };
        match &mut operator.step {
            Step::Filter(own) => {
                let terms =
                    std::mem::take(own).into_iter().flat_map(factored).chain(terms).collect();
                return self.push(operator.inputs.remove(0), terms);
            }
            Step::Join(_) => return self.join(operator, terms),
            Step::Outer(..) => return self.outer(operator, terms),
            Step::Scan(scan) => scan.conditions.append(&mut terms),
            Step::Map(columns) => pass(&|term| inlined(term, columns)),
            Step::Sort(_) => below[0].append(&mut terms),
            Step::Aggregate(Aggregation { keys, aggregates, sets: None, .. })
                if !keys.is_empty() =>
            {
                let is_of_groups =
                    |term: &Expr| term.reads(|id| aggregates.iter().any(|it| it.0 == id));
                pass(&|term| inlined(term, keys).filter(|_| !is_of_groups(term)))
            }
            Step::Window(Over { partition: keys, .. })
            | Step::Limit(Limit { per: keys, .. })
            | Step::Session(Session { keys, .. }) => {
                pass(&|term| is_of(term, keys).then(|| term.clone()))
            }
            Step::Expand(..) => pass(&|term| (!reads_own(term)).then(|| term.clone())),
            Step::Apply(_) => return self.apply(operator, terms),
            Step::Set(Set { ids, columns, .. }) => terms.retain(|term| {
                let own = |exprs: &Vec<Expr>| {
                    inlined(term, &Vec::from_iter(ids.iter().copied().zip(exprs.clone())))
                };
                let Some(each) = columns.iter().map(own).collect::<Option<Vec<_>>>() else {
                    return true;
                };
                below.iter_mut().zip(each).for_each(|(below, term)| below.extend(factored(term)));
                false
            }),
            Step::Shared(slot, columns) => {
                let sources =
                    Vec::from_iter(columns.iter().map(|&(id, source)| (id, Expr::Input(source))));
                let asked = terms.iter().filter_map(|term| inlined(term, &sources));
                self.0.entry(*slot).or_default().push(Expr::and(asked.collect()));
            }
            Step::Aggregate(_) | Step::Values(..) | Step::Recursive(_) => {}
        }
        self.descend(operator, below).then(Step::Filter(terms))
    }

    fn descend(&mut self, operator: Operator, below: Vec<Vec<Expr>>) -> Operator {
        let mut below = below.into_iter();
        operator.map_inputs(|input| self.push(input, below.next().unwrap_or_default()))
    }

    fn apply(&mut self, mut operator: Operator, terms: Vec<Expr>) -> Operator {
        // A test of one side of a join is made before the join.
        if let (Step::Apply(Apply { test: Test::In(pairs), domain: None, .. }), Step::Join(_)) =
            (&operator.step, &operator.inputs[0].step)
        {
            let needles = reads(pairs.iter().map(|[needle, _]| needle));
            let has_all =
                |side: &Operator| needles.is_subset(&side.outputs().into_iter().collect());
            if let Some(side) = operator.inputs[0].inputs.iter().position(has_all) {
                let mut join = operator.inputs.remove(0);
                operator.inputs.insert(0, std::mem::take(&mut join.inputs[side]));
                join.inputs[side] = operator;
                return self.push(join, terms);
            }
        }
        let added = [operator.step.defines(), operator.inputs[1].outputs()].concat();
        let (above, below) =
            terms.into_iter().partition(|it: &Expr| it.reads(|id| added.contains(&id)));
        self.descend(operator, vec![below, Vec::new()]).then(Step::Filter(above))
    }

    fn join(&mut self, operator: Operator, mut terms: Vec<Expr>) -> Operator {
        fn flatten(mut operator: Operator, inputs: &mut Vec<Operator>, terms: &mut Vec<Expr>) {
            let (Step::Join(own) | Step::Filter(own)) = &mut operator.step else {
                return inputs.push(operator);
            };
            terms.extend(std::mem::take(own).into_iter().flat_map(factored));
            operator.inputs.into_iter().for_each(|input| flatten(input, inputs, terms));
        }
        let mut inputs = Vec::new();
        flatten(operator, &mut inputs, &mut terms);
        let sides = Vec::from_iter(inputs.iter().map(Operator::outputs));
        let is_within = |term: &Expr, side: usize| {
            !term.reads(|id| {
                sides.iter().enumerate().any(|(other, ids)| other != side && ids.contains(&id))
            })
        };
        let (mut below, mut own) = (vec![Vec::new(); inputs.len()], Vec::new());
        terms.extend(transitive(&terms, &terms));
        for term in terms {
            match (0..sides.len()).find(|&side| is_within(&term, side)) {
                _ if matches!(term, Expr::Literal(_)) => {
                    below.iter_mut().for_each(|it| it.push(term.clone()))
                }
                Some(side) => below[side].push(term),
                None => {
                    for (side, below) in below.iter_mut().enumerate() {
                        below.extend(implied(&term, &|part| is_within(part, side)));
                    }
                    own.push(term);
                }
            }
        }
        self.descend(Operator::new(Step::Join(own), inputs), below)
    }

    fn outer(&mut self, mut operator: Operator, mut terms: Vec<Expr>) -> Operator {
        let sides = [0, 1].map(|side| operator.inputs[side].outputs());
        let reads = |term: &Expr, side: usize| term.reads(|id| sides[side].contains(&id));
        let Step::Outer(kind, own) = &mut operator.step else { return operator };
        *own = std::mem::take(own).into_iter().flat_map(factored).collect();
        let mut below = vec![Vec::new(); 2];
        if let Some((leader, other)) = kind.leader().map(|side| (side, 1 - side)) {
            if !matches!(kind, OuterKind::AsOf { .. })
                && terms.iter().any(|term| rejects_nulls(term, &sides[other]))
            {
                operator.step = Step::Join(std::mem::take(own));
                return self.join(operator, terms);
            }
            below[leader].extend(terms.extract_if(.., |term| !reads(term, other)));
            below[other].extend(own.extract_if(.., |term| !reads(term, leader)));
            let keys = Vec::from_iter(
                own.iter().filter(|it| Link::of(it, &sides[0], &sides[1]).is_some()).cloned(),
            );
            let passed = transitive(&keys, &below[leader]);
            below[other].extend(passed);
        }
        self.descend(operator, below).then(Step::Filter(terms))
    }
}

/// The terms of a condition. One that every branch of an `OR` has is taken out of it.
fn factored(condition: Expr) -> Vec<Expr> {
    let factor = |term: Expr| {
        let Expr::Junction { decider: true, terms: branches } = &term else { return vec![term] };
        let mut branches = Vec::from_iter(branches.iter().cloned().map(Expr::into_conjuncts));
        let mut shared = branches.first().cloned().unwrap_or_default();
        shared.retain(|part| branches.iter().all(|branch| branch.contains(part)));
        if shared.is_empty() {
            return vec![term];
        }
        branches.iter_mut().for_each(|branch| branch.retain(|part| !shared.contains(part)));
        if branches.iter().all(|branch| !branch.is_empty()) {
            shared.push(Expr::Junction {
                decider: true,
                terms: branches.into_iter().map(Expr::and).collect(),
            });
        }
        shared
    };
    condition.into_conjuncts().into_iter().flat_map(factor).collect()
}

/// What an `OR` says of one side of a join, if each of its branches says something that cannot fail.
fn implied(term: &Expr, is_of_side: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
    let Expr::Junction { decider: true, terms: branches } = term else { return None };
    let own = |branch: &Expr| {
        let mut parts = branch.clone().into_conjuncts();
        parts.retain(|part| is_of_side(part) && !part.estimate(&|_| ANYTHING).fails);
        (!parts.is_empty()).then(|| Expr::and(parts))
    };
    Some(Expr::Junction { decider: true, terms: branches.iter().map(own).collect::<Option<_>>()? })
}

/// The `bounds` on some columns, said of the columns that `links` equate with those.
fn transitive(links: &[Expr], bounds: &[Expr]) -> Vec<Expr> {
    let mut found = Vec::new();
    for link in links {
        let Expr::Call(Function::Compare(Comparison::EQUAL), pair) = link else { continue };
        let &[Expr::Input(a), Expr::Input(b)] = &pair[..] else { continue };
        for bound in bounds {
            if let Expr::Call(Function::Compare(_), args) = bound
                && let [Expr::Input(id), Expr::Literal(_)] = args[..]
                && [a, b].contains(&id)
                && found.len() < 64
            {
                let mut other = bound.clone();
                other.renumber(&|id| a + b - id);
                found.extend((!bounds.contains(&other)).then_some(other));
            }
        }
    }
    found
}

const ANYTHING: Estimate = Estimate { values: Values::Any, nulls: true, fails: false };

/// Whether a term cannot be true where all these columns are null.
fn rejects_nulls(term: &Expr, ids: &[usize]) -> bool {
    let input = |id| if ids.contains(&id) { Estimate::exactly(Value::Null) } else { ANYTHING };
    !term.estimate(&input).may_be(true)
}
