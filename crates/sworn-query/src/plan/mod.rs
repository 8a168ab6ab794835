//! A query bound to one state of a stream, and the rule that says which nodes may stay closed.

mod aggregate;
mod classes;
pub(crate) mod columns;
mod evaluation;
mod exact;
mod feeding;
mod filter;
mod fold;
mod groups;
mod inputs;
mod order;
mod pages;
mod panes;
mod rollup;
mod tabulate;
mod vector;

use std::ops::Range;

pub(crate) use aggregate::{Accumulator, Aggregate, Share, Statistic};
pub use evaluation::{Evaluation, Table, Unanswered, Unjustified};
pub(crate) use filter::Filter;
use filter::Mark;
pub use fold::Fold;
use inputs::Closed;
pub(crate) use order::SortKey;
pub use order::{Ends, Rank};
pub use pages::{Pages, Sieve};
pub use panes::{PageRows, Panes};
pub(crate) use {
    classes::Classes,
    feeding::Feeder,
    groups::Groups,
    inputs::{Open, places},
};

pub(crate) use rollup::BoundMeasure;
pub use rollup::{BoundRollup, Kept, RollupColumns};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Field, Outline, Timestamp, Type, Value};

use crate::budget;
use crate::expr::{EvalError, Expr};

/// The most memory that a query's results or groups may take, by their footprints.
pub(crate) const MAX_BYTES: usize = 1 << 30;
const TOO_LARGE: EvalError = too_large("the answer");

/// The error of an operator that would pass that limit.
pub(crate) const fn too_large(operator: &'static str) -> EvalError {
    EvalError::TooLarge(operator, MAX_BYTES >> 20)
}

/// One pass over one stream, ready to run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The stream's types, by column ID.
    pub(crate) types: Vec<Type>,
    /// The ID of the time column.
    pub(crate) time: usize,
    /// How many `HOP` windows a row can fall in, or 1. The plan sees each row this many times,
    /// with the number of the turn as the input after the last column.
    pub(crate) turns: i64,
    /// A row matches if all these are true,
    pub(crate) conditions: Vec<Expr>,
    /// which this tests.
    pub(crate) filter: Filter,
    /// When present, `outputs` and `order` read its keys and then its aggregates.
    pub(crate) grouping: Option<Grouping>,
    pub(crate) outputs: Vec<Expr>,
    pub(crate) fields: Vec<Field>,
    /// Ends in the keys that break ties, so no two results sort alike.
    pub(crate) order: Vec<SortKey>,

    pub(crate) offset: usize,
    pub(crate) limit: Option<usize>,
    pub(crate) window: Option<Window>,
    /// The IDs of the columns to keep of each matching row, if rows are wanted and no results.
    pub(crate) keeps: Option<Vec<usize>>,

    /// The row numbers of a continuous query's page.
    pub(crate) page: Option<Range<i64>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    pub(crate) keys: Vec<Expr>,
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) having: Expr,
}

/// The rows that a `WINDOW SIZE` clause came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Window {
    /// These row numbers, of which some are below 0 if the stream is shorter than the window.
    Rows(Range<i64>),
    /// Event times after the first, up to and including the second.
    Time(Timestamp, Timestamp),
}

/// What a query needs from the rows under a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// No row matches.
    Nothing,
    /// Every row matches, they fall in one group, and the summary holds what the aggregates need.
    Summary,
    /// The summary, and the earliest or latest row too, unless another in the group beats it.
    Ends,
    /// Nothing, if enough results sort before this.
    Unless(Rank),
    /// A closer look, as some rows may match.
    Some,
    /// Every row.
    Every,
}

/// A closed node's whole part in one group.
struct Shares {
    key: Vec<Value>,
    /// Each with the number of its aggregate.
    shares: Vec<(usize, Share)>,
}

impl Plan {
    /// The plan that takes the rows which meet `conditions`, and does nothing with them yet.
    pub(crate) fn filtering(types: &[Type], time: usize, conditions: Vec<Expr>) -> Self {
        Self {
            types: types.to_vec(),
            time,
            turns: 1,
            filter: Filter::All(conditions.iter().map(|it| Filter::new(it, true, types)).collect()),
            conditions,
            grouping: None,
            outputs: Vec::new(),
            fields: Vec::new(),
            order: Vec::new(),

            offset: 0,
            limit: None,
            window: None,
            keeps: None,

            page: None,
        }
    }

    /// The same plan, of only the rows that meet these conditions too.
    pub(crate) fn narrowed(&self, more: Vec<Expr>) -> Self {
        let conditions = [self.conditions.clone(), more].concat();
        let Self { conditions, filter, .. } = Self::filtering(&self.types, self.time, conditions);
        Self { conditions, filter, ..self.clone() }
    }

    /// Judges a node by its outline. The prover and the verifier both decide by this rule.
    pub fn need(&self, outline: Outline<'_>) -> Need {
        self.judge(outline, &mut |_| {})
    }

    /// Like [`need`](Self::need), and hands `take` what the node adds to each group. That is
    /// complete only if the need is `Summary` or `Ends`.
    fn judge(&self, outline: Outline<'_>, take: &mut dyn FnMut(Shares)) -> Need {
        let mut need = Need::Nothing;
        for turn in 0..self.turns {
            need = match (
                need,
                self.judge_turn(&Closed { types: &self.types, outline, turn }, take),
            ) {
                (_, open @ (Need::Some | Need::Every)) => return open,
                (Need::Unless(a), Need::Unless(b)) => Need::Unless(a.min(b)),
                (kept @ Need::Ends, _) | (kept, Need::Nothing) | (_, kept) => kept,
            };
        }
        need
    }

    fn judge_turn(&self, closed: &Closed<'_>, take: &mut dyn FnMut(Shares)) -> Need {
        let matches = self.filter.over(closed);
        if matches.may_fail || budget::spend(32).is_err() {
            return Need::Some;
        } else if !matches.some {
            return Need::Nothing;
        }
        let Some(Grouping { keys, aggregates, .. }) = &self.grouping else {
            return match self.limit.and_then(|_| Rank::least(&self.order, closed)) {
                Some(rank) => Need::Unless(rank),
                None if matches.every && self.limit.is_none() => Need::Every,
                None => Need::Some,
            };
        };
        if !matches.every {
            return Need::Some;
        }
        let key =
            keys.iter().map(|key| closed.estimate(key).constant().cloned()).collect::<Option<_>>();
        let shares =
            || aggregates.iter().map(|a| a.share(closed, self.time)).collect::<Option<Vec<_>>>();
        let Some((key, shares)) = key.and_then(|key| Some((key, shares()?))) else {
            return Need::Some;
        };
        let has_ends = shares.iter().any(|share| matches!(share, Share::Beaten(_)));
        take(Shares { key, shares: shares.into_iter().enumerate().collect() });
        if has_ends { Need::Ends } else { Need::Summary }
    }

    /// Which ends of a group `FIRST` and `LAST` ask for.
    pub fn ends(&self) -> Ends {
        let asks = |statistic| self.aggregates().iter().any(|a| a.statistic == statistic);
        Ends { first: asks(Statistic::First), last: asks(Statistic::Last) }
    }

    /// Of the ends that are `owed` by a node whose need is [`Need::Ends`], those that its
    /// `child` still owes: the ones that no row of `sibling` is sure to beat.
    pub fn ends_owed(&self, owed: Ends, child: Outline<'_>, sibling: Outline<'_>) -> Ends {
        let is_whole = |turn| {
            let closed = Closed { types: &self.types, outline: sibling, turn };
            self.aggregates().iter().filter(|a| a.statistic.is_end()).all(|a| {
                let estimate = closed.estimate(&a.argument);
                !estimate.nulls && !estimate.fails
            })
        };
        match (0..self.turns).all(is_whole) {
            true => owed.unless_beaten(child, sibling, self.time),
            false => owed,
        }
    }

    /// Whether the answer is the first few rows in some order, so that a prover must find
    /// the last of them before it can close a node.
    pub fn is_ranked(&self) -> bool {
        self.grouping.is_none() && self.limit.is_some()
    }

    pub(crate) fn follows_order(&self) -> bool {
        self.aggregates().iter().any(|it| it.statistic.follows_order())
    }

    /// Whether it puts rows in groups.
    pub fn has_groups(&self) -> bool {
        self.grouping.is_some()
    }

    /// Whether summaries can stand in for rows that all match and fall in one group.
    pub fn takes_summaries(&self) -> bool {
        self.grouping.is_some() && self.aggregates().iter().all(Aggregate::is_in_summaries)
    }

    /// The IDs of the columns that [`Evaluation::add_rows`] reads, in order.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = self.deciding_columns();
        let mut add = |id, _| columns.push(id);
        match &self.grouping {
            Some(grouping) => grouping
                .aggregates
                .iter()
                .flat_map(Aggregate::exprs)
                .for_each(|it| it.visit_inputs(&mut add)),
            None => self
                .outputs
                .iter()
                .chain(self.order.iter().map(|key| &key.expr))
                .for_each(|e| e.visit_inputs(&mut add)),
        }
        columns.push(SEQ);
        columns.extend(self.keeps.iter().flatten());
        if self.ends().any() || self.page.is_some() {
            columns.push(self.time);
        }
        self.tidy(columns)
    }

    /// The IDs of the columns by which rows must be arranged for nodes to close: those that
    /// filter, group or have their distinct values counted.
    pub fn deciding_columns(&self) -> Vec<usize> {
        let mut columns = self.filtered_columns();
        let mut add = |id, _| columns.push(id);
        let keys = self.grouping.iter().flat_map(|grouping| &grouping.keys);
        let counted = self.aggregates().iter().filter(|a| a.distinct).map(|a| &a.argument);
        keys.chain(counted).for_each(|expr| expr.visit_inputs(&mut add));
        self.tidy(columns)
    }

    /// The IDs of the columns that the filter reads.
    pub fn filtered_columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.filter.visit_inputs(&mut |id, _| columns.push(id));
        self.tidy(columns)
    }

    /// Whether the filter keeps each row of a batch that has every column, and its first failure.
    pub(crate) fn test(&self, batch: &Batch) -> (Vec<bool>, Option<EvalError>) {
        let open = Open { batch, places: &Vec::from_iter(0..self.types.len()), turn: 0 };
        let mut marks = vec![Mark::Kept; batch.rows()];
        self.filter.narrow(&open, &mut marks);
        let failed = marks.iter().position(|mark| *mark == Mark::Failed);
        let failure = failed.and_then(|row| self.filter.failure(&open, row));
        (marks.into_iter().map(|mark| mark == Mark::Kept).collect(), failure)
    }

    /// The types of the columns that it was made for, by ID.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The rows that `WINDOW SIZE` came to, if the query has that clause and there are any.
    pub fn window(&self) -> Option<&Window> {
        self.window.as_ref()
    }

    fn tidy(&self, mut columns: Vec<usize>) -> Vec<usize> {
        columns.retain(|&id| id < self.types.len());
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn canonical(&self, row: Vec<Value>) -> Vec<Value> {
        row.into_iter().zip(&self.fields).map(|(value, field)| value.canonical(field.ty)).collect()
    }

    pub(crate) fn aggregates(&self) -> &[Aggregate] {
        self.grouping.as_ref().map_or(&[], |grouping| &grouping.aggregates)
    }
}
