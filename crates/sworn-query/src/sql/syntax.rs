//! A query as it is written, with its names not yet resolved. Its expressions are `sqlparser`'s.

use std::collections::BTreeMap;

use sqlparser::ast::{Ident, OrderByExpr};
use sqlparser::tokenizer::{Location, Span};

use super::Ast;
use crate::tree::{Exclusion, OuterKind, SetKind};

/// All the parts of a query, each by the place at which it starts.
#[derive(Debug, Default)]
pub(super) struct Syntax {
    pub(super) root: Option<Location>,
    pub(super) blocks: BTreeMap<Location, Block>,
    pub(super) windows: BTreeMap<Location, Over>,
    /// The names that are streams', in order,
    pub(super) streams: Vec<Ident>,
    /// and for each of the others, the `WITH` query that it is.
    pub(super) references: BTreeMap<Location, Reference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    pub(super) block: Location,
    /// Whether it stands within that query itself.
    pub(super) is_recursive: bool,
}

/// The whole query, or one in parentheses.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) span: Span,
    pub(super) with: Vec<Definition>,
    pub(super) is_recursive: bool,
    pub(super) body: Body,
    pub(super) tail: Tail,
    /// The blocks that are directly within it.
    pub(super) children: Vec<Location>,
}

/// One query of `WITH`.
#[derive(Debug)]
pub(super) struct Definition {
    pub(super) alias: Alias,
    pub(super) block: Location,
}

/// The clauses that end a query.
#[derive(Debug, Default)]
pub(super) struct Tail {
    pub(super) order_by: Vec<OrderByExpr>,
    pub(super) limit: Option<Ast>,
    pub(super) offset: Option<Ast>,
    pub(super) has_ties: bool,
}

#[derive(Debug)]
pub(super) enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Ast>>, Span),
    Block(Location),
    /// A union can have more sides than two.
    Set {
        kind: SetKind,
        distinct: bool,
        sides: Vec<Body>,
        span: Span,
    },
}

#[derive(Debug)]
pub(super) struct Select {
    pub(super) span: Span,
    pub(super) distinct: bool,
    pub(super) distinct_on: Vec<Ast>,
    pub(super) items: Vec<Item>,
    pub(super) from: Option<Source>,
    pub(super) filter: Option<Ast>,
    pub(super) grouping: Grouping,
    pub(super) having: Option<Ast>,
    pub(super) windows: Vec<(Ident, Over)>,
    pub(super) qualify: Option<Ast>,
    pub(super) window_size: Option<Ast>,
    /// Where that size is written or, with none, where the clause would go.
    pub(super) size_at: Span,
    pub(super) slide: Option<Ast>,
}

#[derive(Debug, Default)]
pub(super) struct Grouping {
    pub(super) keys: Vec<Ast>,
    /// The places among those of each set's keys, unless there is just one set.
    pub(super) sets: Option<Vec<Vec<usize>>>,
    /// Whether a set that comes twice counts once.
    pub(super) distinct: bool,
    /// `GROUP BY ALL`.
    pub(super) is_all: bool,
}

#[derive(Debug)]
pub(super) enum Item {
    /// `*`, or `name.*`.
    Wildcard(Option<Ident>, Span),
    Expr(Box<Ast>, Option<Ident>),
}

/// What a `FROM` reads.
#[derive(Debug)]
pub(super) struct Source {
    pub(super) factor: Factor,
    pub(super) alias: Option<Alias>,
    pub(super) span: Span,
}

#[derive(Debug)]
pub(super) struct Alias {
    pub(super) name: Ident,
    pub(super) columns: Vec<Ident>,
}

#[derive(Debug)]
pub(super) enum Factor {
    Name(Ident, Option<Box<Windowing>>),
    Session {
        name: Ident,
        time: Box<Ast>,
        gap: Box<(Ast, Span)>,
        keys: Vec<Ast>,
    },
    Block {
        start: Location,
        is_lateral: bool,
    },
    Function {
        name: String,
        args: Vec<Ast>,
        is_numbered: bool,
    },
    /// With no kind, an inner one.
    Join(Box<[Source; 2]>, Option<OuterKind>, Constraint),
}

#[derive(Debug)]
pub(super) enum Constraint {
    None,
    On(Box<Ast>),
    Using(Vec<Ident>),
    Natural,
}

/// The arguments of `HOP`, or those of `TUMBLE` with its size as the slide too.
#[derive(Debug)]
pub(super) struct Windowing {
    pub(super) column: Ast,
    pub(super) slide: Ast,
    pub(super) size: Ast,
    pub(super) size_at: Span,
    pub(super) zone: Option<Ast>,
}

/// What follows `OVER`.
#[derive(Clone, Debug, Default)]
pub(super) struct Over {
    pub(super) base: Option<Ident>,
    pub(super) partition_by: Vec<Ast>,
    pub(super) order_by: Vec<OrderByExpr>,
    pub(super) frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub(super) unit: Unit,
    pub(super) edges: [Edge; 2],
    pub(super) exclusion: Exclusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug)]
pub(super) enum Edge {
    Unbounded,
    Current,
    Offset { by: Box<Ast>, at: Span, is_ahead: bool },
}

impl Syntax {
    /// Every `SELECT`, in no order.
    pub(super) fn selects(&self) -> impl Iterator<Item = &Select> {
        self.blocks.values().flat_map(|block| block.body.selects())
    }
}

impl Body {
    pub(super) fn selects(&self) -> Vec<&Select> {
        match self {
            Self::Select(select) => vec![select],
            Self::Set { sides, .. } => sides.iter().flat_map(Self::selects).collect(),
            Self::Values(..) | Self::Block(_) => Vec::new(),
        }
    }
}

impl Tail {
    pub(super) fn is_empty(&self) -> bool {
        self.order_by.is_empty() && self.limit.is_none() && self.offset.is_none()
    }
}

impl Select {
    /// `SELECT *`, of nothing yet.
    pub(super) fn all(span: Span) -> Self {
        Self {
            span,
            distinct: false,
            distinct_on: Vec::new(),
            items: vec![Item::Wildcard(None, span)],
            from: None,
            filter: None,
            grouping: Grouping::default(),
            having: None,
            windows: Vec::new(),
            qualify: None,
            window_size: None,
            size_at: span,
            slide: None,
        }
    }

    /// The names of the streams and `WITH` queries in its own `FROM`.
    pub(super) fn names(&self) -> Vec<&Ident> {
        let (mut pending, mut names) = (Vec::from_iter(&self.from), Vec::new());
        while let Some(source) = pending.pop() {
            match &source.factor {
                Factor::Name(name, _) | Factor::Session { name, .. } => names.push(name),
                Factor::Join(sides, ..) => pending.extend(sides.iter().rev()),
                Factor::Block { .. } | Factor::Function { .. } => {}
            }
        }
        names
    }
}
