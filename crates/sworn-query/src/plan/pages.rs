//! Which columns of some rows a plan must see, given their outline.

use sworn_types::schema::SEQ;
use sworn_types::{Batch, Outline};

use super::Aggregate;
use super::Plan;
use super::filter::{Filter, Mark, rows_marked};
use super::inputs::{Closed, Open, places};
use crate::expr::Expr;

/// The IDs of the columns whose cells matter, each list in order.
#[derive(Clone, Debug)]
pub struct Pages {
    /// Those of the terms of the filter that the outline does not settle.
    pub filtered: Vec<usize>,
    /// Those and any others.
    pub all: Vec<usize>,
}

/// The terms of a filter that read only some columns. A row that these drop cannot match or fail.
#[derive(Debug)]
pub struct Sieve<'a> {
    plan: &'a Plan,
    terms: Vec<&'a Filter>,
}

impl Plan {
    /// The columns that the plan must see of the rows behind an outline. The prover and the
    /// verifier both decide by this rule.
    pub fn pages(&self, outline: Outline<'_>) -> Pages {
        let (mut filtered, mut all, mut may_fail) = (Vec::new(), Vec::new(), false);
        let exprs: Vec<&Expr> = match &self.grouping {
            Some(grouping) => grouping
                .keys
                .iter()
                .chain(self.aggregates().iter().flat_map(Aggregate::exprs))
                .collect(),
            None => self.outputs.iter().chain(self.order.iter().map(|key| &key.expr)).collect(),
        };
        for turn in 0..self.turns {
            let closed = Closed { types: &self.types, outline, turn };
            for (matches, term) in
                self.filter.terms().into_iter().map(|term| (term.over(&closed), term))
            {
                may_fail |= matches.may_fail;
                if !matches.is_settled() {
                    term.visit_inputs(&mut |id, _| filtered.push(id));
                }
            }
            for (estimate, expr) in exprs.iter().map(|expr| (closed.estimate(expr), expr)) {
                may_fail |= estimate.fails;
                if estimate.constant().is_none() {
                    expr.visit_inputs(&mut |id, _| all.push(id));
                }
            }
            (filtered, all) = (self.tidy(filtered), self.tidy(all));
        }
        all.extend(self.keeps.iter().flatten().chain(&filtered));

        // An error names its row, and a key of long strings can fail by its size alone.
        let has_strings =
            |key: &Expr| key.reads(|id| self.types.get(id).is_some_and(|ty| ty.is_bytes()));
        let is_ahead =
            self.page.as_ref().is_some_and(|page| outline.numbers()[1] as i64 >= page.end);
        if self.ends().any() || is_ahead {
            all.extend([SEQ, self.time]);
        } else if may_fail
            || self.aggregates().iter().any(|it| it.statistic.is_ordered())
            || self.grouping.as_ref().is_none_or(|it| it.keys.iter().any(has_strings))
        {
            all.push(SEQ);
        }

        let varies = |id: &usize| match outline.ends(*id) {
            Some([least, most]) => least != most || least.1 || outline.nulls(*id) > 0,
            None => false,
        };
        let [filtered, all] =
            [filtered, self.tidy(all)].map(|ids| ids.into_iter().filter(varies).collect());
        Pages { filtered, all }
    }

    /// The terms of the filter that read only the columns which a reader `has`.
    pub fn sieve(&self, has: impl Fn(usize) -> bool) -> Sieve<'_> {
        let mut terms = self.filter.terms();
        terms.retain(|term| {
            let mut is_whole = true;
            term.visit_inputs(&mut |id, _| is_whole &= id < self.types.len() && has(id));
            is_whole
        });
        Sieve { plan: self, terms }
    }
}

impl Sieve<'_> {
    /// Keeps only the terms that cost next to nothing.
    pub fn cheap(mut self) -> Self {
        self.terms.retain(|term| term.is_simple());
        self
    }

    /// The IDs of the columns that it reads, in order.
    pub fn columns(&self) -> Vec<usize> {
        let mut ids = Vec::new();
        self.terms.iter().for_each(|term| term.visit_inputs(&mut |id, _| ids.push(id)));
        self.plan.tidy(ids)
    }

    /// Whether it drops every row behind an outline.
    pub fn drops(&self, outline: Outline<'_>) -> bool {
        let closed = Closed { types: &self.plan.types, outline, turn: 0 };
        self.terms.iter().map(|term| term.over(&closed)).any(|it| !it.some && !it.may_fail)
    }

    /// The rows that it does not drop, of a batch of the columns with these `ids`.
    pub fn passes(&self, batch: &Batch, ids: &[usize]) -> Vec<u32> {
        let open = Open { batch, places: &places(ids, self.plan.types.len()), turn: 0 };
        let mut marks = vec![Mark::Kept; batch.rows()];
        self.terms.iter().for_each(|term| term.narrow(&open, &mut marks));
        rows_marked(&marks, |mark| mark != Mark::Dropped)
    }
}
