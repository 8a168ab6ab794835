//! The order of results, and of the rows that `FIRST` and `LAST` choose between.

use std::cmp::{Ordering, Reverse};
use std::ops::RangeInclusive;

use sworn_types::schema::SEQ;
use sworn_types::summary::Bounds;
use sworn_types::{Cell, Outline, Type, Value};

use super::inputs::Closed;
use crate::expr::{EvalError, Expr, Values, eval_all};

/// One term of `ORDER BY`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortKey {
    pub(crate) expr: Expr,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

impl SortKey {
    pub(crate) fn ascending(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: false }
    }

    fn place(&self, value: Value) -> Place {
        match value {
            Value::Null if self.nulls_first => Place::NullFirst,
            Value::Null => Place::NullLast,
            value if self.descending => Place::Descending(Reverse(value)),
            value => Place::Ascending(value),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    NullFirst,
    Ascending(Value),
    Descending(Reverse<Value>),
    NullLast,
}

/// Where a result sorts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Vec<Place>);

impl Rank {
    pub(crate) fn of(keys: &[SortKey], input: &dyn Fn(usize) -> Value) -> Result<Self, EvalError> {
        let values = eval_all(keys.iter().map(|key| &key.expr), input)?;
        Ok(Self(keys.iter().zip(values).map(|(key, value)| key.place(value)).collect()))
    }

    /// The same rank, with its ties broken by these numbers.
    pub(super) fn then(mut self, numbers: &[i64]) -> Self {
        self.0.extend(numbers.iter().map(|&number| Place::Ascending(Value::Integer(number))));
        self
    }

    /// About how many bytes this takes in memory.
    pub fn footprint(&self) -> usize {
        let footprint = |place: &Place| match place {
            Place::Ascending(value) | Place::Descending(Reverse(value)) => value.footprint(),
            _ => size_of::<Place>(),
        };
        self.0.iter().map(footprint).sum()
    }

    /// The least rank of a row with this number, in a plan that sorts by that.
    pub(crate) fn of_row(number: i64) -> Self {
        Self(vec![Place::Ascending(Value::Integer(number))])
    }

    /// The words of a column of type `ty` that can sort no later than this, if that is its first key.
    pub(super) fn reach(&self, ty: Type) -> Option<RangeInclusive<i64>> {
        let word = |value: &Value| {
            value.with_cell(ty, |cell| if let Cell::Word(word) = cell { Some(word) } else { None })
        };
        match self.0.first()? {
            Place::Ascending(value) => Some(i64::MIN..=word(value)??),
            Place::Descending(Reverse(value)) => Some(word(value)??..=i64::MAX),
            Place::NullFirst | Place::NullLast => None,
        }
    }

    /// A rank that none of the closed rows sorts before, unless ranking one could fail.
    pub(super) fn least(keys: &[SortKey], closed: &Closed<'_>) -> Option<Self> {
        let mut places = Vec::with_capacity(keys.len());
        for key in keys {
            let estimate = Some(closed.estimate(&key.expr)).filter(|estimate| !estimate.fails)?;
            places.push(match estimate.values {
                _ if estimate.nulls && key.nulls_first => Place::NullFirst,
                Values::None => key.place(Value::Null),
                Values::Between(min, max) => key.place(if key.descending { max } else { min }),
                // No place is lower.
                Values::Any => Place::NullFirst,
            });
        }
        Some(Self(places))
    }
}

/// A choice among the earliest and the latest row of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    pub(super) first: bool,
    pub(super) last: bool,
}

impl Ends {
    /// Whether either is chosen.
    pub fn any(self) -> bool {
        self.first || self.last
    }

    /// Drops each end at which some row of `sibling` is sure to beat all of `child`.
    pub(super) fn unless_beaten(
        self,
        child: Outline<'_>,
        sibling: Outline<'_>,
        time: usize,
    ) -> Self {
        let (Some(child), Some(sibling)) = (Span::of(child, time), Span::of(sibling, time)) else {
            return self;
        };
        Self {
            first: self.first && (sibling.times.0, sibling.seqs.1) >= child.end(Ordering::Less),
            last: self.last && (sibling.times.1, sibling.seqs.0) <= child.end(Ordering::Greater),
        }
    }
}

/// The words of a row's time and number, by which `FIRST` and `LAST` order rows.
pub(crate) type Moment = (i64, i64);

/// The bounds of the moments of closed rows.
pub(super) struct Span {
    times: (i64, i64),
    seqs: (i64, i64),
}

impl Span {
    /// `None` if no row has a time.
    pub(super) fn of(outline: Outline<'_>, time: usize) -> Option<Self> {
        match (outline.column(time).bounds, outline.column(SEQ).bounds) {
            (Bounds::Words(a, b), Bounds::Words(c, d)) => {
                Some(Self { times: (a, b), seqs: (c, d) })
            }
            _ => None,
        }
    }

    /// A moment that no row goes beyond in this direction.
    pub(super) fn end(&self, direction: Ordering) -> Moment {
        match direction {
            Ordering::Less => (self.times.0, self.seqs.0),
            _ => (self.times.1, self.seqs.1),
        }
    }
}

/// A result, which sorts by its rank alone.
#[derive(Debug)]
pub(super) struct Ranked {
    pub(super) rank: Rank,
    /// Or why an output failed, and the number of the row.
    pub(super) values: Result<Vec<Value>, Box<(EvalError, i64)>>,
}

impl Ranked {
    pub(super) fn footprint(&self) -> usize {
        let values = self.values.iter().flatten().map(Value::footprint);
        size_of::<Self>() + self.rank.footprint() + values.sum::<usize>()
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Ranked {}
