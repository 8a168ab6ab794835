//! A query as a tree of operators, and the rewriting that moves work toward its scans.
//!
//! Each column of a query has an ID of its own, by which expressions read it. An operator's rows
//! have one order, which rests on `_seq` alone, and no rewriting changes it where it could be seen.
//! Rewriting depends only on the query and on signed row counts, so a prover and a reader agree.

mod continuous;
mod decorrelate;
mod lower;
mod partial;
mod passing;
mod prune;
mod pushdown;
mod separation;
mod step;

use std::collections::{BTreeMap, BTreeSet};

pub use self::continuous::Reach;
pub(crate) use self::continuous::{Continuous, Windowed};
pub(crate) use self::lower::{Lowered, Source, Stream};
pub(crate) use self::passing::Passed;
pub(crate) use self::step::*;
use sworn_types::{Batch, Value};

use crate::expr::Expr;
use crate::plan::columns;

/// The IDs of some columns.
pub(crate) type Ids = BTreeSet<usize>;

/// A whole query.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) root: Operator,
    /// The answer's columns, over the rows of the root.
    pub(crate) outputs: Vec<Expr>,
    /// By slot, each `WITH` query that is read more than once. One reads only earlier ones.
    pub(crate) shared: BTreeMap<usize, Operator>,
    /// Subqueries of one row, whose columns any expression can read.
    pub(crate) constants: Vec<Operator>,
    pub(crate) ids: Allocator,
}

/// Gives out IDs.
#[derive(Debug, Default)]
pub(crate) struct Allocator(pub(crate) usize);

/// One step, and those that give it rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Operator {
    pub(crate) step: Step,
    pub(crate) inputs: Vec<Operator>,
    /// Once the tree is pruned: the columns that are read further up,
    pub(crate) keeps: Vec<usize>,
    /// and whether the order of its rows could be seen there.
    pub(crate) is_ordered: bool,
}

impl Allocator {
    pub(crate) fn one(&mut self) -> usize {
        self.several(1)
    }

    /// The first of `count` that follow each other.
    pub(crate) fn several(&mut self, count: usize) -> usize {
        self.0 += count;
        self.0 - count
    }
}

impl Tree {
    /// The top of each of its parts.
    fn parts(&self) -> impl Iterator<Item = &Operator> {
        self.shared.values().chain(&self.constants).chain([&self.root])
    }

    /// Rewrites each part.
    fn rewrite(&mut self, mut rewrite: impl FnMut(Operator, &mut Allocator) -> Operator) {
        for part in self.shared.values_mut().chain(&mut self.constants).chain([&mut self.root]) {
            *part = rewrite(std::mem::take(part), &mut self.ids);
        }
    }
}

impl Operator {
    pub(crate) fn new(step: Step, inputs: impl Into<Vec<Self>>) -> Self {
        Self { step, inputs: inputs.into(), keeps: Vec::new(), is_ordered: true }
    }

    /// One row, with no column.
    pub(crate) fn unit() -> Self {
        Self::new(Step::Values(Vec::new(), Batch::with_rows(1, Vec::new())), [])
    }

    /// No rows, with these columns.
    fn empty(ids: Vec<usize>) -> Self {
        let rows = Batch::with_rows(0, vec![columns::nulls(0); ids.len()]);
        Self::new(Step::Values(ids, rows), [])
    }

    pub(crate) fn then(self, step: Step) -> Self {
        match &step {
            Step::Filter(terms) if terms.is_empty() => self,
            Step::Map(columns) if columns.is_empty() => self,
            Step::Sort(keys) if keys.is_empty() => self,
            _ => Self::new(step, [self]),
        }
    }

    fn map_inputs(mut self, rewrite: impl FnMut(Self) -> Self) -> Self {
        self.inputs = self.inputs.into_iter().map(rewrite).collect();
        self
    }

    /// The columns of its rows.
    pub(crate) fn outputs(&self) -> Vec<usize> {
        let passes = !matches!(self.step, Step::Aggregate(_) | Step::Set(_) | Step::Recursive(_));
        let passed = self.inputs.iter().filter(|_| passes).flat_map(Self::outputs);
        passed.chain(self.step.defines()).collect()
    }

    /// Itself and all that are under it.
    pub(crate) fn all(&self) -> Vec<&Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(&operator) = all.get(next) {
            all.extend(&operator.inputs);
            next += 1;
        }
        all
    }

    /// Hands `visit` each expression in it and under it.
    pub(crate) fn try_each_expr<E>(
        &mut self,
        visit: &mut dyn FnMut(&mut Expr) -> Result<(), E>,
    ) -> Result<(), E> {
        self.step.exprs_mut().into_iter().try_for_each(&mut *visit)?;
        self.inputs.iter_mut().try_for_each(|input| input.try_each_expr(visit))
    }

    /// The columns that it reads and that nothing in it gives: those of the queries around it.
    pub(crate) fn free(&self) -> Ids {
        let all = self.all();
        let defined = Ids::from_iter(all.iter().flat_map(|it| it.step.defines()));
        all.iter().flat_map(|it| it.step.reads()).filter(|id| !defined.contains(id)).collect()
    }

    fn scans(&self) -> impl Iterator<Item = &Scan> {
        self.all()
            .into_iter()
            .filter_map(|it| if let Step::Scan(scan) = &it.step { Some(scan) } else { None })
    }
}

/// The columns that some expressions read.
pub(crate) fn reads<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Ids {
    let mut ids = Ids::new();
    exprs.into_iter().for_each(|expr| expr.visit_inputs(&mut |id, _| _ = ids.insert(id)));
    ids
}

/// Puts expressions in the place of some inputs, and folds what is then constant.
pub(crate) fn substitute(expr: &mut Expr, new: &dyn Fn(usize) -> Option<Expr>) {
    expr.children_mut().iter_mut().for_each(|child| substitute(child, new));
    match expr {
        Expr::Input(id) => new(*id).into_iter().for_each(|new| *expr = new),
        Expr::Literal(_) => {}
        _ if expr.reads(|_| true) => {}
        _ => expr.eval(&|_| Value::Null).into_iter().for_each(|value| *expr = Expr::Literal(value)),
    }
}

/// An expression with the definitions of some columns in their place, unless it would grow large.
fn inlined(expr: &Expr, columns: &[(usize, Expr)]) -> Option<Expr> {
    let definition = |id| columns.iter().find(|(own, _)| *own == id).map(|(_, expr)| expr);
    let mut size = expr.size();
    expr.visit_inputs(&mut |id, _| size += definition(id).map_or(0, |it| it.size() - 1));
    let mut inlined = (size <= expr.size().max(200)).then(|| expr.clone())?;
    substitute(&mut inlined, &|id| definition(id).cloned());
    Some(inlined)
}

pub(crate) fn truth(value: bool) -> Expr {
    Expr::Literal(Value::Boolean(value))
}
