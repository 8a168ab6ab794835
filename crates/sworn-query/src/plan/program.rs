//! A whole query: a scan of each stream that it reads, and how the reader combines them.

use std::ops::Range;

use sworn_types::schema::SEQ;
use sworn_types::{Field, Value};

use super::{Evaluation, Join, Panes, Plan, Rank, SortKey, Table, Unanswered};
use crate::expr::{EvalError, Expr, eval_all};
use crate::windows::{Position, Windows};

/// A query bound to one state of each of its streams.
#[derive(Debug)]
pub struct Program {
    /// One for each stream that the query names, in that order.
    pub(crate) scans: Vec<Plan>,
    /// One for each `SELECT`. Each takes the next scan, or the next few.
    pub(crate) branches: Vec<Branch>,
    /// Present if there are several branches.
    pub(crate) union: Option<Union>,
}

/// How one `SELECT` gets its answer.
#[derive(Debug)]
pub(crate) enum Branch {
    /// Its scan gives it.
    Scan,
    /// Its scan gives panes, and this runs over those of each window.
    Panes(Plan),
    Join(Join),
}

/// `UNION ALL`.
#[derive(Debug)]
pub(crate) struct Union {
    pub(crate) fields: Vec<Field>,
    /// For each branch, its outputs converted to the types of `fields`.
    pub(crate) conversions: Vec<Vec<Expr>>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) offset: usize,
    pub(crate) limit: Option<usize>,
}

/// The windows of a continuous query, and how their answers relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series {
    /// The windows.
    pub windows: Windows,
    /// Whether the query says `SLIDE EVERY`, so that a window without rows has an answer too.
    pub is_sliding: bool,
    /// Whether each matching row gives one result, whatever other rows there are.
    pub is_plain: bool,
}

impl Program {
    /// What to prove of each stream that the query names, in that order.
    pub fn scans(&self) -> &[Plan] {
        &self.scans
    }

    /// The columns of the answer.
    pub fn fields(&self) -> &[Field] {
        match (&self.union, &self.branches[0]) {
            (Some(union), _) => &union.fields,
            (_, Branch::Scan) => &self.scans[0].fields,
            (_, Branch::Panes(plan) | Branch::Join(Join { plan, .. })) => &plan.fields,
        }
    }

    /// Whether the answer is just the matching rows of one stream, in order of arrival. Its start is
    /// then known before its end.
    pub fn is_plain_scan(&self) -> bool {
        let ([plan], [Branch::Scan]) = (&self.scans[..], &self.branches[..]) else { return false };
        let is_by_number = |key: &SortKey| key.expr.input() == Some(SEQ) && !key.descending;
        (plan.grouping.is_none() && plan.limit.is_none() && plan.offset == 0)
            && plan.order.first().is_some_and(is_by_number)
    }

    /// The answer, from a complete evaluation of each scan.
    pub fn finish(&self, evaluations: Vec<Evaluation<'_>>) -> Result<Table, Unanswered> {
        evaluations.iter().try_for_each(Evaluation::check)?;
        let mut evaluations = evaluations.into_iter();
        self.unite(self.branches.iter().map(|branch| match branch {
            Branch::Join(join) => {
                join.run(evaluations.by_ref().take(join.sides.len()).map(|e| e.kept).collect())
            }
            _ => evaluations.next().ok_or(EvalError::Mistyped)?.finish(),
        }))
    }

    /// The answer for window `number`, over the part of it in `span`, from each scan's panes.
    pub fn window(
        &self,
        number: i128,
        span: Range<Position>,
        panes: &[Panes],
    ) -> Result<Table, Unanswered> {
        let turn = i64::try_from(number).map_err(|_| EvalError::OutOfRange("a window"))?;
        let mut panes = panes.iter();
        let rows = |panes: &Panes| panes.batches(span.clone()).map(|b| (b.clone(), turn)).collect();
        self.unite(self.branches.iter().map(|branch| match branch {
            Branch::Join(join) => {
                join.run(panes.by_ref().take(join.sides.len()).map(rows).collect())
            }
            Branch::Panes(plan) => {
                panes.next().ok_or(EvalError::Mistyped)?.answer(plan, span.clone(), turn)
            }
            Branch::Scan => Err(EvalError::Mistyped.into()),
        }))
    }

    fn unite(
        &self,
        mut tables: impl Iterator<Item = Result<Table, Unanswered>>,
    ) -> Result<Table, Unanswered> {
        let Some(Union { fields, conversions, order, offset, limit }) = &self.union else {
            return tables.next().ok_or(EvalError::Mistyped)?;
        };
        let mut ranked = Vec::new();
        for (table, conversions) in tables.zip(conversions) {
            for row in table?.rows {
                let row = eval_all(conversions, &|output| row[output].clone())?;
                ranked.push((Rank::of(order, &|output| row[output].clone())?, row));
            }
        }
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        let canonical = |(_, row): (Rank, Vec<Value>)| {
            row.into_iter().zip(fields).map(|(value, field)| value.canonical(field.ty)).collect()
        };
        let rows = ranked.into_iter().skip(*offset).take(limit.unwrap_or(usize::MAX));
        Ok(Table { fields: fields.clone(), rows: rows.map(canonical).collect() })
    }
}
