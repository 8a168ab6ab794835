//! Dropping the columns, and the orders, that nothing further up can see.

use std::collections::BTreeMap;

use super::*;

/// For each slot, the columns that its readers need.
#[derive(Default)]
struct Pruning(BTreeMap<usize, Ids>);

impl Tree {
    pub(super) fn prune(&mut self) {
        let (mut pruning, mut read) = (Pruning::default(), reads(&self.outputs));
        pruning.prune(&mut self.root, read.clone(), true);
        read.extend(self.root.free());
        for slot in Vec::from_iter(self.shared.keys().rev().copied()) {
            match (pruning.0.remove(&slot), self.shared.get_mut(&slot)) {
                (Some(needed), Some(query)) => {
                    pruning.prune(query, needed, true);
                    read.extend(query.free());
                }
                _ => drop(self.shared.remove(&slot)),
            }
        }
        for constant in self.constants.iter_mut().rev() {
            pruning.prune(constant, read.clone(), true);
            read.extend(constant.free());
        }
    }
}

impl Pruning {
    fn prune(&mut self, operator: &mut Operator, mut needed: Ids, is_ordered: bool) {
        let own = operator.outputs();
        needed.retain(|id| own.contains(id));
        let is_idle = match &mut operator.step {
            Step::Map(columns) => retain(columns, &needed),
            Step::Window(over) => retain(&mut over.calls, &needed),
            Step::Sort(_) => !is_ordered,
            Step::Apply(Apply { test: Test::Count | Test::In(_), result, .. }) => {
                !operator.inputs[1].outputs().iter().chain([&*result]).any(|id| needed.contains(id))
            }
            Step::Aggregate(aggregation) => {
                retain(&mut aggregation.aggregates, &needed);
                aggregation
                    .time
                    .take_if(|_| !aggregation.aggregates.iter().any(|it| it.1.statistic.is_end()));
                false
            }
            Step::Set(Set { kind: SetKind::Union, ids, columns }) => {
                for exprs in columns {
                    let mut ids = ids.iter();
                    exprs.retain(|_| ids.next().is_some_and(|id| needed.contains(id)));
                }
                ids.retain(|id| needed.contains(id));
                false
            }
            Step::Shared(slot, columns) => {
                retain(columns, &needed);
                self.0.entry(*slot).or_default().extend(columns.iter().map(|(_, source)| source));
                false
            }
            _ => false,
        };
        if is_idle {
            *operator = operator.inputs.remove(0);
            return self.prune(operator, needed, is_ordered);
        }
        (operator.keeps, operator.is_ordered) = (needed.iter().copied().collect(), is_ordered);
        needed.extend(operator.step.reads());
        for (place, input) in operator.inputs.iter_mut().enumerate() {
            let is_seen = match (&operator.step, place) {
                (Step::Aggregate(it), _) => {
                    it.aggregates.iter().any(|it| it.1.statistic.follows_order())
                }
                (Step::Window(_) | Step::Limit(_) | Step::Recursive(_), _) => true,
                (Step::Outer(OuterKind::AsOf { .. }, _), 1) => true,
                (Step::Apply(Apply { test: Test::Count | Test::In(_), .. }), 1) => false,
                _ => is_ordered,
            };
            self.prune(input, needed.clone(), is_seen);
        }
    }
}

/// Keeps the columns that are needed, and says whether that is none.
fn retain<T>(columns: &mut Defined<T>, needed: &Ids) -> bool {
    columns.retain(|(id, _)| needed.contains(id));
    columns.is_empty()
}
