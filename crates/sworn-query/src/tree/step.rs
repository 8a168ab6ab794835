//! The kinds of operator, and the columns that each reads and gives.

use std::ops::Range;

use sworn_types::{Batch, Type};

use super::{Ids, reads};
use crate::expr::{Comparison, Expr, Function};
use crate::plan::{Aggregate, SortKey};

/// Columns, each with its ID and its definition.
pub(crate) type Defined<T = Expr> = Vec<(usize, T)>;

/// What an operator does. Unless its variant says otherwise, it keeps the order of its input.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// Verified rows, in order of `_seq`.
    Scan(Scan),
    Values(Vec<usize>, Batch),
    /// The rows in a slot: a `WITH` query's, a [`Domain`], or a recursion's latest. Each column
    /// comes with the ID that it has there.
    Shared(usize, Defined<usize>),
    /// The rows for which all the terms are true.
    Filter(Vec<Expr>),
    /// Adds columns.
    Map(Defined),
    /// One row for each group, in order of its set and then of its keys.
    Aggregate(Aggregation),
    Window(Over),
    Sort(Vec<SortKey>),
    Limit(Limit),
    /// The inner join of any number of inputs, in the order of the first, then of the second…
    Join(Vec<Expr>),
    /// The same for two, with the rows that have no match. Those of the second come last.
    Outer(OuterKind, Vec<Expr>),
    /// Gives each row of the first input what the second, a subquery, has for it.
    Apply(Apply),
    Set(Set),
    /// Repeats each row for the values of some functions, side by side, and numbers the repeats.
    Expand(Defined<Generator>, usize),
    Session(Session),
    /// Runs its second input on its own latest rows, at first those of the first, until none come.
    Recursive(Recursion),
}

#[derive(Clone, Debug)]
pub(crate) struct Scan {
    /// Its place among the streams that the query names.
    pub(crate) place: usize,
    /// The stream's columns, and then the turn.
    pub(crate) ids: Range<usize>,
    pub(crate) conditions: Vec<Expr>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Aggregation {
    pub(crate) keys: Defined,
    pub(crate) aggregates: Defined<Aggregate>,
    /// What `FIRST` and `LAST` go by, if not the order of rows.
    pub(crate) time: Option<Expr>,
    /// The column that has the number of a row's grouping set, and the IDs of each set's keys.
    pub(crate) sets: Option<(usize, Vec<Ids>)>,
}

/// The window functions that share one order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Over {
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) calls: Defined<WindowCall>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WindowCall {
    pub(crate) function: WindowFunction,
    pub(crate) args: Vec<Expr>,
    pub(crate) frame: Frame,
    pub(crate) ignores_nulls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    /// `lag` or `lead`, of a value, an offset and a default.
    Shift {
        ahead: bool,
    },
    /// A value, and which of the frame's rows to take it from.
    Nth {
        from_end: bool,
    },
    Aggregate(Box<Aggregate>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Frame {
    pub(crate) edges: [Edge; 2],
    pub(crate) exclusion: Exclusion,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edge {
    Unbounded,
    /// This many rows after the current one,
    Rows(i64),
    /// or groups of peers.
    Groups(i64),
    /// Where this would sort.
    Value(Expr),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Exclusion {
    #[default]
    Nothing,
    Row,
    Group,
    Ties,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Limit {
    /// Rows are counted apart for each value of these.
    pub(crate) per: Vec<Expr>,
    pub(crate) offset: usize,
    pub(crate) count: Option<usize>,
    /// If there are any, rows that equal the last in these are taken too.
    pub(crate) ties: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OuterKind {
    Left,
    Right,
    Full,
    /// A row has one match: the nearest by the one inequality, and the last of those that tie.
    AsOf {
        keeps_left: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Apply {
    pub(crate) test: Test,
    /// The column that has the outcome.
    pub(crate) result: usize,
    /// Present once a subquery that read the first input has been rewritten not to.
    pub(crate) domain: Option<Domain>,
}

#[derive(Clone, Debug)]
pub(crate) enum Test {
    /// How many rows there are. The columns of the first come too, or nulls.
    Count,
    /// Whether a row has all these equal, each pair over the input and then over the subquery.
    In(Vec<[Expr; 2]>),
    /// The row is joined with each of the subquery's, and there is no outcome.
    Lateral { keeps_left: bool },
}

/// The distinct values of the columns that a subquery reads of its input. It runs once for all.
#[derive(Clone, Debug)]
pub(crate) struct Domain {
    /// Where they go. It is also the ID, there, of the column that numbers them.
    pub(crate) slot: usize,
    pub(crate) columns: Defined,
    /// The subquery's column that says which of them a row is for.
    pub(crate) number: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct Set {
    pub(crate) kind: SetKind,
    pub(crate) ids: Vec<usize>,
    /// What each input gives to those.
    pub(crate) columns: Vec<Vec<Expr>>,
}

/// Each counts repeated rows, as with `ALL`, unless it is `distinct`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetKind {
    Union,
    Intersect { distinct: bool },
    Except { distinct: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Generator {
    /// A start, an end, and a step that this adds to input 0 from input 1.
    Series(Box<[Expr; 3]>, Expr),
    Unnest(Expr, Type),
}

#[derive(Clone, Debug)]
pub(crate) struct Session {
    pub(crate) time: Expr,
    pub(crate) gap: i128,
    pub(crate) keys: Vec<Expr>,
    pub(crate) bounds: [usize; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Recursion {
    pub(crate) slot: usize,
    pub(crate) union: Set,
    pub(crate) distinct: bool,
}

impl Default for Step {
    fn default() -> Self {
        Self::Values(Vec::new(), Batch::default())
    }
}

impl OuterKind {
    /// Whether each side's rows are kept without a match.
    pub(crate) fn keeps(self) -> [bool; 2] {
        match self {
            Self::Left => [true, false],
            Self::Right => [false, true],
            Self::Full => [true, true],
            Self::AsOf { keeps_left } => [keeps_left, false],
        }
    }

    /// The side that looks for matches in the other, and so is never made null.
    pub(crate) fn leader(self) -> Option<usize> {
        (self != Self::Full).then_some(usize::from(self == Self::Right))
    }
}

impl Scan {
    pub(crate) fn owns(&self, expr: &Expr) -> bool {
        !expr.reads(|id| !self.ids.contains(&id))
    }
}

impl Limit {
    /// The first row that has each value of `per`.
    pub(crate) fn firsts(per: Vec<Expr>) -> Self {
        Self { per, count: Some(1), ..Self::default() }
    }
}

impl Step {
    /// What a message calls it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Scan(_) | Self::Values(..) | Self::Shared(..) => "the scan of a stream's rows",
            Self::Filter(_) => "a filter",
            Self::Map(_) => "a computed column",
            Self::Aggregate(_) => "GROUP BY",
            Self::Window(_) => "a window function",
            Self::Sort(_) => "ORDER BY",
            Self::Limit(_) => "DISTINCT or LIMIT",
            Self::Join(_) | Self::Outer(..) => "a join",
            Self::Apply(_) => "a subquery",
            Self::Set(_) => "UNION, INTERSECT or EXCEPT",
            Self::Expand(..) => "generate_series, unnest or HOP",
            Self::Session(_) => "SESSION",
            Self::Recursive(_) => "WITH RECURSIVE",
        }
    }

    /// The columns that it adds.
    pub(crate) fn defines(&self) -> Vec<usize> {
        fn ids<T>(columns: &Defined<T>) -> impl Iterator<Item = usize> {
            columns.iter().map(|(id, _)| *id)
        }
        match self {
            Self::Scan(scan) => scan.ids.clone().collect(),
            Self::Values(ids, _) | Self::Set(Set { ids, .. }) => ids.clone(),
            Self::Recursive(it) => it.union.ids.clone(),
            Self::Shared(_, columns) => ids(columns).collect(),
            Self::Map(columns) => ids(columns).collect(),
            Self::Aggregate(it) => ids(&it.keys)
                .chain(ids(&it.aggregates))
                .chain(it.sets.iter().map(|it| it.0))
                .collect(),
            Self::Window(over) => ids(&over.calls).collect(),
            Self::Apply(Apply { test: Test::Lateral { .. }, .. }) => Vec::new(),
            Self::Apply(apply) => vec![apply.result],
            Self::Expand(generators, number) => ids(generators).chain([*number]).collect(),
            Self::Session(session) => session.bounds.into(),
            Self::Filter(_) | Self::Sort(_) | Self::Limit(_) | Self::Join(_) | Self::Outer(..) => {
                Vec::new()
            }
        }
    }

    /// The columns that its own expressions read.
    pub(crate) fn reads(&self) -> Ids {
        reads(self.clone().exprs_mut().into_iter().map(|expr| &*expr))
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        fn defined(columns: &mut Defined) -> impl Iterator<Item = &mut Expr> {
            columns.iter_mut().map(|(_, expr)| expr)
        }

        match self {
            Self::Values(..) | Self::Shared(..) => Vec::new(),
            Self::Scan(Scan { conditions: terms, .. })
            | Self::Filter(terms)
            | Self::Join(terms)
            | Self::Outer(_, terms) => terms.iter_mut().collect(),
            Self::Map(columns) => defined(columns).collect(),
            Self::Aggregate(Aggregation { keys, aggregates, time, .. }) => {
                let arguments = aggregates.iter_mut().flat_map(|(_, it)| it.exprs_mut());
                defined(keys).chain(arguments).chain(time).collect()
            }
            Self::Window(over) => over.exprs_mut(),
            Self::Sort(keys) => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::Limit(Limit { per, ties, .. }) => per.iter_mut().chain(ties).collect(),
            Self::Apply(apply) => apply.exprs_mut(),
            Self::Set(set) | Self::Recursive(Recursion { union: set, .. }) => {
                set.columns.iter_mut().flatten().collect()
            }
            Self::Expand(generators, _) => {
                generators.iter_mut().flat_map(|(_, it)| it.args_mut()).collect()
            }
            Self::Session(Session { time, keys, .. }) => keys.iter_mut().chain([time]).collect(),
        }
    }
}

impl Over {
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let own = self.calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
        self.partition
            .iter_mut()
            .chain(self.order.iter_mut().map(|key| &mut key.expr))
            .chain(own)
            .collect()
    }
}

impl Apply {
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let pairs = if let Test::In(pairs) = &mut self.test { &mut pairs[..] } else { &mut [] };
        let own = self
            .domain
            .iter_mut()
            .flat_map(|it| it.columns.iter_mut().map(|(_, expr)| expr).chain([&mut it.number]));
        pairs.iter_mut().flatten().chain(own).collect()
    }
}

impl WindowCall {
    fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs = Vec::from_iter(&mut self.args);
        if let WindowFunction::Aggregate(aggregate) = &mut self.function {
            exprs.extend(aggregate.exprs_mut());
        }
        for edge in &mut self.frame.edges {
            if let Edge::Value(expr) = edge {
                exprs.push(expr);
            }
        }
        exprs
    }
}

impl Generator {
    pub(crate) fn args_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Series(args, _) => &mut args[..],
            Self::Unnest(array, _) => std::slice::from_mut(array),
        }
    }
}

pub(crate) fn equal(a: Expr, b: Expr) -> Expr {
    Expr::Call(Function::Compare(Comparison::EQUAL), vec![a, b])
}

/// A term that compares an expression over some `left` columns with one over some `right` ones.
pub(crate) struct Link<'a> {
    pub(crate) sides: [&'a Expr; 2],
    pub(crate) test: Comparison,
    /// Whether two nulls pass.
    pub(crate) joins_nulls: bool,
}

impl<'a> Link<'a> {
    pub(crate) fn of(term: &'a Expr, left: &[usize], right: &[usize]) -> Option<Self> {
        let (test, joins_nulls) = match term {
            Expr::Call(Function::Compare(test), _) if *test != Comparison::EQUAL.negated() => {
                (*test, false)
            }
            Expr::Call(Function::Same, _) => (Comparison::EQUAL, true),
            _ => return None,
        };
        let [a, b] = term.children() else { return None };
        let sides = |expr: &Expr| [left, right].map(|ids| expr.reads(|id| ids.contains(&id)));
        match (sides(a), sides(b)) {
            ([true, false], [false, true]) => Some(Self { sides: [a, b], test, joins_nulls }),
            ([false, true], [true, false]) => {
                Some(Self { sides: [b, a], test: test.mirrored(), joins_nulls })
            }
            _ => None,
        }
    }

    pub(crate) fn is_key(&self) -> bool {
        self.test == Comparison::EQUAL
    }
}
