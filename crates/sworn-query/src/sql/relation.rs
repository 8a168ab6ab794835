//! Rows with named columns, and what is gathered about a whole query as it is bound.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlparser::tokenizer::{Location, Span};
use sworn_types::{Schema, Timestamp};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::scope::Scope;
use super::standalone::Environment;
use super::syntax::{Alias, Syntax};
use super::typing::Typed;
use crate::expr::Expr;
use crate::plan::Window;
use crate::tree::{Operator, Step};
use crate::windows::{Axis, Windows};

/// An operator, and columns over its rows. Those are computed only where they are used.
#[derive(Clone, Debug)]
pub(super) struct Relation {
    pub(super) operator: Operator,
    pub(super) scope: Scope,
    /// The places of the streams that it reads, as bits.
    pub(super) streams: u64,
}

#[derive(Default)]
pub(super) struct Context {
    pub(super) syntax: Arc<Syntax>,
    /// One for each time that a stream is named.
    pub(super) mentions: Vec<Mention>,
    /// Each `WITH` query, by where it starts.
    pub(super) defined: BTreeMap<Location, Relation>,
    /// By slot, those that are read more than once.
    pub(super) shared: BTreeMap<usize, Operator>,
    /// The slots of the recursions that are being bound.
    pub(super) recursions: Vec<usize>,
    pub(super) is_continuous: bool,
    /// The windows of a continuous query, and the places of the streams that have them, as bits.
    pub(super) series: Option<(Windows, Form, u64)>,
    /// The places of the streams that are joined with others.
    pub(super) joined: u64,
    /// Only a standalone query has one.
    pub(super) environment: Option<Environment>,
}

/// How a continuous query's windows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Hopping,
    Sliding,
    Sessions,
}

/// One naming of a stream, and what the query asks of it.
pub(super) struct Mention {
    pub(super) schema: Schema,
    pub(super) partitions: u32,
    pub(super) end: u64,
    pub(super) clock: Option<Timestamp>,
    /// It has one scan, and so one place in the tree.
    pub(super) is_bound: bool,
    /// How many windows a row is tried in, once it has any.
    pub(super) turns: Option<i64>,
    /// Its `WINDOW SIZE`, and the rows that this came to.
    pub(super) newest: Option<(Axis, i128)>,
    pub(super) window: Option<Window>,
    /// Where that size is written or, with none, where the clause would go.
    pub(super) size_at: Span,
    /// The lengths of time that its windows, sessions and frames span.
    pub(super) lengths: Vec<(i128, Span)>,
}

impl Context {
    pub(super) fn mentions_of(&mut self, streams: u64) -> impl Iterator<Item = &mut Mention> {
        (0..)
            .zip(&mut self.mentions)
            .filter(move |(place, _)| streams >> place & 1 == 1)
            .map(|(_, it)| it)
    }

    /// Takes note that rows of these two sets of streams are matched with each other.
    pub(super) fn join(&mut self, left: u64, right: u64) -> u64 {
        self.joined |= if left != 0 && right != 0 { left | right } else { 0 };
        left | right
    }
}

impl Relation {
    /// One row, with no column.
    pub(super) fn unit() -> Self {
        Self { operator: Operator::unit(), scope: Scope::default(), streams: 0 }
    }

    /// The same columns under another name.
    pub(super) fn aliased(mut self, alias: &Alias) -> Bound<Self> {
        self.scope.columns.retain(|column| !column.is_merged);
        self.scope
            .columns
            .iter_mut()
            .for_each(|column| column.qualifier = Some(alias.name.value.clone()));
        let mut shown = self.scope.columns.iter_mut().filter(|column| !column.is_system);
        for name in &alias.columns {
            let column = shown
                .next()
                .ok_or_else(|| Problem::new(name.span, "there are more names than columns"))?;
            column.name = name.value.clone();
        }
        Ok(self)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Typed> {
        self.scope.columns.iter().map(|column| &column.value)
    }
}

impl Binder {
    /// Computes each column that `is_wanted` where it stands, so that it is a plain input from there on.
    pub(super) fn computed(
        &mut self,
        mut relation: Relation,
        is_wanted: impl Fn(&Expr) -> bool,
    ) -> Relation {
        let mut columns = Vec::new();
        for expr in relation.scope.exprs_mut().filter(|expr| is_wanted(expr)) {
            let id = self.ids.one();
            columns.push((id, std::mem::replace(expr, Expr::Input(id))));
        }
        Relation { operator: relation.operator.then(Step::Map(columns)), ..relation }
    }

    /// A subquery's columns as a `FROM` has them: each with a type, and none so large that using it
    /// again and again could make the query grow without limit.
    pub(super) fn settled(&mut self, mut relation: Relation) -> Relation {
        relation.scope.columns.iter_mut().for_each(|it| it.value.ty = Some(it.value.settled()));
        self.computed(relation, |expr| expr.size() > 64)
    }
}
