//! Binding a `FROM` that joins several streams.

use std::ops::Range;

use sqlparser::ast::{Ident, Spanned};
use sworn_types::schema::same_name;
use sworn_types::{Timestamp, Type};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::scan::Scan;
use super::scope::{Named, Scope};
use super::{Constraint, Select, functions, operators};
use crate::expr::{Comparison, Expr, Function, Placing};
use crate::plan::{JoinKind, Joining};

/// The joined streams of one `SELECT`, with inputs as [`Join`](crate::plan::Join) numbers them.
pub(super) struct Joined {
    pub(super) binder: Binder,
    pub(super) sides: Vec<Range<usize>>,
    pub(super) joinings: Vec<Joining>,
}

impl Joined {
    pub(super) fn new(select: &Select, scans: &[Scan], now: Option<Timestamp>) -> Bound<Self> {
        let scope = Scope {
            columns: Vec::new(),
            types: vec![Type::Integer],
            time: 1 + scans[0].scope.time,
            weight: None,
            dialect: scans[0].scope.dialect,
        };
        let mut this =
            Self { binder: Binder::new(scope, now), sides: Vec::new(), joinings: Vec::new() };
        for (side, (source, scan)) in select.sources.iter().zip(scans).enumerate() {
            let Ident { value: qualifier, span, .. } = source.qualifier();
            if this.binder.scope.under(Some(qualifier)).next().is_some() {
                return Err(Problem::new(
                    *span,
                    format!("{qualifier} is named twice; give one an alias"),
                ));
            }
            let right = this.add_side(&scan.scope);
            let Some((kind, constraint)) = side.checked_sub(1).map(|join| &select.joins[join])
            else {
                this.binder.scope.columns = right;
                continue;
            };
            let (terms, span) = match constraint {
                Constraint::Using(names) => (this.using(names, *kind, right)?, names[0].span),
                Constraint::On(condition) => {
                    this.binder.scope.columns.extend(right);
                    (this.binder.conjuncts(condition, "ON")?, condition.span())
                }
            };
            let joining = this.joining(*kind, terms);
            if joining.keys[0].is_empty() {
                return Err(Problem::new(
                    span,
                    "a join needs at least one equality between its sides",
                ));
            } else if scan.series.is_some()
                && source.windowing.is_some()
                && !this.has_window_key(&joining)
            {
                let message = "a continuous join pairs rows within one window; equate the sides' window_start";
                return Err(Problem::new(span, message));
            }
            this.joinings.push(joining);
        }
        Ok(this)
    }

    /// Hands each side the terms of `WHERE` that can thin its rows before the join, so that its
    /// proof shrinks. Returns the rest.
    pub(super) fn push_down(&self, terms: Vec<Expr>, scans: &mut [Scan]) -> Vec<Expr> {
        let mut rest = Vec::new();
        for mut term in terms {
            let takes = |&side: &usize| {
                let Range { start, end } = self.sides[side];
                // A continuous scan's turn is not a window, so it cannot judge one.
                let end = end - usize::from(scans[side].series.is_some());
                self.is_always_present(side) && !term.reads(|input| !(start..end).contains(&input))
            };
            match (0..scans.len()).find(takes) {
                Some(side) => {
                    term.renumber(&|input| input - self.sides[side].start);
                    scans[side].conditions.push(term);
                }
                None => rest.push(term),
            }
        }
        rest
    }

    /// Whether no outer join can put nulls in place of this side's row.
    fn is_always_present(&self, side: usize) -> bool {
        let (earlier, later) = self.joinings.split_at(side);
        earlier.last().is_none_or(|own| !own.kind.keeps_left)
            && later.iter().all(|joining| !joining.kind.keeps_right)
    }

    /// Gives a side its inputs, and returns its columns.
    fn add_side(&mut self, scope: &Scope) -> Vec<Named> {
        let types = &mut self.binder.scope.types;
        let start = types.len();
        types.extend(scope.types.iter().chain([&Type::Integer]));
        self.sides.push(start..types.len());
        let mut columns = scope.columns.clone();
        columns.iter_mut().for_each(|column| column.expr.renumber(&|input| start + input));
        columns
    }

    /// Merges each named column of the two sides into one, and returns their equalities.
    fn using(&mut self, names: &[Ident], kind: JoinKind, right: Vec<Named>) -> Bound<Vec<Expr>> {
        let right = Scope { columns: right, ..self.binder.scope.clone() };
        let (mut merged, mut terms) = (Vec::new(), Vec::new());
        for Ident { value: name, span, .. } in names {
            let mut merge = || {
                let (Some(a), Some(b)) =
                    (self.binder.scope.find(None, name)?, right.find(None, name)?)
                else {
                    return Err(format!("both sides need a column named {name:?}"));
                };
                terms.push(operators::compare(Comparison::EQUAL, a.typed(), b.typed())?.expr);
                let either = match kind.keeps_right {
                    true => functions::call("coalesce", vec![a.typed(), b.typed()])?,
                    false => a.typed(),
                };
                Ok(Named::new(None, &a.name, either.expr.clone(), either.settled()))
            };
            merged.push(merge().map_err(|why| Problem::new(*span, why))?);
        }
        let columns = &mut self.binder.scope.columns;
        columns.extend(right.columns);
        for column in columns.iter_mut() {
            column.is_merged |= names.iter().any(|name| same_name(&name.value, &column.name));
        }
        columns.splice(..0, merged);
        Ok(terms)
    }

    /// Sorts the terms of the newest side's `ON` into keys and the rest.
    fn joining(&self, kind: JoinKind, terms: Vec<Expr>) -> Joining {
        let first = self.sides.last().map_or(0, |side| side.start);
        let reads =
            |expr: &Expr| [expr.reads(|input| input < first), expr.reads(|input| input >= first)];
        let (mut keys, mut rest) = ([Vec::new(), Vec::new()], Vec::new());
        for term in terms {
            let pair = match (&term, term.children()) {
                (Expr::Call(Function::Compare(Comparison::EQUAL), _), [a, b]) => [[a, b], [b, a]]
                    .into_iter()
                    .find(|pair| pair.map(reads) == [[true, false], [false, true]]),
                _ => None,
            };
            match pair {
                Some(pair) => {
                    keys.iter_mut().zip(pair).for_each(|(keys, key)| keys.push(key.clone()))
                }
                None => rest.push(term),
            }
        }
        Joining { kind, keys, condition: Expr::and(rest) }
    }

    fn has_window_key(&self, Joining { keys: [left, right], .. }: &Joining) -> bool {
        fn bound(expr: &Expr) -> Option<Placing> {
            match expr {
                Expr::Call(Function::Place(placing, _), _) => Some(*placing),
                Expr::Coalesce(options) => {
                    options.iter().map(bound).reduce(|a, b| a.filter(|_| a == b)).flatten()
                }
                _ => None,
            }
        }
        left.iter()
            .zip(right)
            .any(|(left, right)| bound(left).is_some() && bound(left) == bound(right))
    }
}
