//! `WHERE`, compiled to tests that run on whole columns and on summaries alike.

use sworn_types::{Cell, Column, Type, Value, double_to_word, wide_to_bytes};

use super::inputs::{Closed, Open};
use crate::expr::{Comparison, EvalError, Expr, Function, literal_prefix};

/// A condition with every `NOT` pushed into its tests. A row is kept when the condition is
/// true, so in this form false and null need not be told apart.
#[derive(Clone, Debug)]
pub(crate) enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    /// A column's word is in this range, whose ends are included.
    Words(usize, i64, i64),
    /// A column's bytes are at least the first string, and below the second if there is one.
    Bytes(usize, Vec<u8>, Option<Vec<u8>>),
    /// A column's word is one of these, which are in order.
    AmongWords(usize, Vec<i64>),
    /// Its bytes are.
    AmongBytes(usize, Vec<Vec<u8>>),
    /// A column is null, or is not.
    Null(usize, bool),
    /// Any other expression has this value.
    Holds(Expr, bool),
}

/// How a filter treats one row. `AND` takes the least of its terms and `OR` the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Dropped,
    Failed,
    Kept,
}

/// How a filter may treat a set of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Matches {
    /// Some row may be kept.
    pub(super) some: bool,
    /// Every row is sure to be.
    pub(super) every: bool,
    pub(super) may_fail: bool,
}

impl Matches {
    const NONE: Self = Self::certain(false, false);
    const EVERY: Self = Self::certain(true, true);

    pub(super) fn is_settled(self) -> bool {
        self == Self::NONE || self == Self::EVERY
    }

    const fn certain(some: bool, every: bool) -> Self {
        Self { some, every, may_fail: false }
    }
}

impl Filter {
    /// The filter that keeps the rows for which `expr` is `wanted`.
    pub(crate) fn new(expr: &Expr, wanted: bool, types: &[Type]) -> Self {
        let tests = match expr {
            Expr::Junction { decider: true, terms }
                if wanted && let Some(among) = Self::among(terms, types) =>
            {
                Some(among)
            }
            Expr::Junction { decider, terms } => {
                let terms = terms.iter().map(|term| Self::new(term, wanted, types)).collect();
                Some(if *decider == wanted { Self::Any(terms) } else { Self::All(terms) })
            }
            Expr::Call(Function::Not, args) => {
                args.first().map(|arg| Self::new(arg, !wanted, types))
            }
            Expr::Call(function, args) => Self::on_column(*function, args, wanted, types),
            _ => None,
        };
        tests.unwrap_or_else(|| Self::Holds(expr.clone(), wanted))
    }

    /// One test for a long list of a column's values.
    fn among(terms: &[Expr], types: &[Type]) -> Option<Self> {
        let id = terms.get(8)?.children().first()?.input()?;
        let (ty, mut words, mut strings) = (*types.get(id)?, Vec::new(), Vec::new());
        for term in terms {
            let Expr::Call(Function::Compare(Comparison::EQUAL), args) = term else { return None };
            let [Expr::Input(own), Expr::Literal(value)] = &args[..] else { return None };
            (*own == id).then_some(())?;
            // No cell equals a value that the column could not hold.
            value.with_cell(ty, |cell| match cell {
                Cell::Word(word) => words.push(word),
                Cell::Bytes(bytes) => strings.push(bytes.to_vec()),
                Cell::Null => {}
            });
        }
        words.sort_unstable();
        strings.sort_unstable();
        Some(if ty.is_bytes() {
            Self::AmongBytes(id, strings)
        } else {
            Self::AmongWords(id, words)
        })
    }

    fn on_column(function: Function, args: &[Expr], wanted: bool, types: &[Type]) -> Option<Self> {
        let compare = |id: usize, test: Comparison, value| {
            Self::comparison(id, *types.get(id)?, if wanted { test } else { test.negated() }, value)
        };
        match (function, args) {
            (Function::IsNull, &[Expr::Input(id)]) => Some(Self::Null(id, wanted)),
            (Function::Compare(test), [Expr::Input(id), Expr::Literal(value)]) => {
                compare(*id, test, value)
            }
            (Function::Compare(test), [Expr::Literal(value), Expr::Input(id)]) => {
                compare(*id, test.mirrored(), value)
            }
            (
                Function::Like { escape, any_case: false },
                [Expr::Input(id), Expr::Literal(Value::Text(pattern))],
            ) => {
                let from = literal_prefix(pattern, escape)?.into_bytes();
                // No byte of UTF-8 is 0xff, so this is above all the text that starts so.
                let to = [&from[..], &[0xff]].concat();
                let test = if wanted { Comparison::EQUAL } else { Comparison::EQUAL.negated() };
                Some(Self::bytes(*id, test, from, to))
            }
            _ => None,
        }
    }

    fn comparison(id: usize, ty: Type, test: Comparison, value: &Value) -> Option<Self> {
        let string =
            |bytes: &[u8]| Some(Self::bytes(id, test, bytes.into(), [bytes, &[0]].concat()));
        let (least, greatest) = match (value, ty) {
            (Value::Null, _) => return Some(Self::Any(Vec::new())),
            (Value::Text(text), _) => return string(text.as_bytes()),
            (Value::Bytes(bytes), _) => return string(bytes),
            (_, Type::Boolean) => (0, 1),
            (_, Type::Double) => {
                (double_to_word(f64::NEG_INFINITY).into(), double_to_word(f64::NAN).into())
            }
            _ if ty.is_bytes() => (1 - 10i128.pow(38), 10i128.pow(38) - 1),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        // Cells sort as their values do, so a search finds where a literal of any scale or
        // resolution falls among them, with no rounding rule for each pair of types.
        let first_cell = |reaches: fn(&Value, &Value) -> bool| {
            let (mut low, mut high): (i128, i128) = (least, greatest + 1);
            while low < high {
                let middle = low + (high.abs_diff(low) / 2) as i128;
                let bytes = wide_to_bytes(middle);
                let cell =
                    if ty.is_bytes() { Cell::Bytes(&bytes) } else { Cell::Word(middle as i64) };
                if reaches(&Value::from_cell(ty, cell), value) {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            low
        };
        let (from, to) = (first_cell(Value::ge), first_cell(Value::gt));
        if ty.is_bytes() {
            return Some(Self::bytes(
                id,
                test,
                wide_to_bytes(from).into(),
                wide_to_bytes(to).into(),
            ));
        }
        let cuts = [least, from, to, greatest + 1];
        let ranges = stretches(test).filter(|&(start, end)| cuts[start] < cuts[end]);
        Some(Self::Any(
            ranges
                .map(|(start, end)| Self::Words(id, cuts[start] as i64, (cuts[end] - 1) as i64))
                .collect(),
        ))
    }

    /// A test against a literal that equals the strings from `from` up to `to`.
    fn bytes(id: usize, test: Comparison, from: Vec<u8>, to: Vec<u8>) -> Self {
        let cuts = [Vec::new(), from, to];
        let range = |(start, end): (usize, usize)| {
            Self::Bytes(id, cuts[start].clone(), cuts.get(end).cloned())
        };
        Self::Any(stretches(test).map(range).collect())
    }

    /// Judges closed rows.
    pub(super) fn over(&self, closed: &Closed<'_>) -> Matches {
        let outline = &closed.outline;
        let range = |id: usize, outside: bool, inside: bool| {
            Matches::certain(!outside, inside && outline.nulls(id) == 0)
        };
        match self {
            Self::All(terms) => join(terms, closed, Matches::EVERY, Matches::NONE, |a, b| a && b),
            Self::Any(terms) => join(terms, closed, Matches::NONE, Matches::EVERY, |a, b| a || b),
            Self::Words(id, from, to) => match outline.ends(*id) {
                Some([(Cell::Word(min), _), (Cell::Word(max), _)]) => {
                    range(*id, max < *from || min > *to, min >= *from && max <= *to)
                }
                _ => Matches::NONE,
            },
            Self::Bytes(id, from, to) => match outline.ends(*id) {
                Some([(Cell::Bytes(min), _), (Cell::Bytes(max), is_cut)]) => {
                    let all_from = |bound: &Vec<u8>| min >= bound.as_slice();
                    let all_below = |bound: &Vec<u8>| {
                        max < bound.as_slice() && !(is_cut && bound.starts_with(max))
                    };
                    let outside = all_below(from) || to.as_ref().is_some_and(all_from);
                    range(*id, outside, all_from(from) && to.as_ref().is_none_or(all_below))
                }
                _ => Matches::NONE,
            },
            Self::AmongWords(id, words) => match outline.ends(*id) {
                Some([(Cell::Word(min), _), (Cell::Word(max), _)]) => {
                    let next = words.get(words.partition_point(|word| *word < min));
                    let is_met = next.is_some_and(|next| *next <= max);
                    range(*id, !is_met, is_met && min == max)
                }
                _ => Matches::NONE,
            },
            Self::AmongBytes(id, strings) => match outline.ends(*id) {
                Some([(Cell::Bytes(min), _), (Cell::Bytes(max), is_cut)]) => {
                    let next = strings.get(strings.partition_point(|it| it.as_slice() < min));
                    let is_met = next.is_some_and(|next| {
                        next.as_slice() <= max || is_cut && next.starts_with(max)
                    });
                    range(*id, !is_met, is_met && min == max && !is_cut)
                }
                _ => Matches::NONE,
            },
            Self::Null(id, wanted) => {
                let (nulls, rows) = (outline.nulls(*id), outline.summary.rows);
                let kept = if *wanted { nulls } else { rows - nulls };
                Matches::certain(kept > 0, kept == rows)
            }
            Self::Holds(expr, wanted) => {
                let estimate = closed.estimate(expr);
                Matches {
                    some: estimate.may_be(*wanted),
                    every: estimate.is(*wanted),
                    may_fail: estimate.fails,
                }
            }
        }
    }

    /// Lowers the mark of each open row to what this filter gives it.
    pub(super) fn narrow(&self, open: &Open<'_>, marks: &mut [Mark]) {
        match self {
            Self::All(terms) => terms.iter().for_each(|term| term.narrow(open, marks)),
            Self::Any(terms) if terms.len() == 1 => terms[0].narrow(open, marks),
            Self::Any(terms) => {
                let before = marks.to_vec();
                marks.fill(Mark::Dropped);
                for term in terms {
                    let mut narrowed = before.clone();
                    term.narrow(open, &mut narrowed);
                    marks
                        .iter_mut()
                        .zip(narrowed)
                        .for_each(|(mark, other)| *mark = other.max(*mark));
                }
            }
            Self::Words(id, from, to) => narrow_column(open.column(*id), marks, |_| (*from, *to)),
            Self::Bytes(id, from, to) => narrow_column(open.column(*id), marks, |column| {
                let end = to.as_ref().map_or(i64::MAX, |to| column.first_word_from(to) - 1);
                (column.first_word_from(from), end)
            }),
            Self::AmongWords(id, words) => {
                narrow_among(open.column(*id), marks, |_, word| words.binary_search(&word).is_ok())
            }
            Self::AmongBytes(id, strings) => {
                narrow_among(open.column(*id), marks, |column, word| {
                    strings.binary_search_by_key(&column.bytes_of(word), Vec::as_slice).is_ok()
                })
            }
            Self::Null(id, wanted) => {
                let nulls = open.column(*id).and_then(Column::nulls).unwrap_or_default();
                drop_unless(marks, (0..).map(|row| (nulls.get(row) == Some(&true)) == *wanted));
            }
            Self::Holds(expr, wanted) => {
                let rows = rows_marked(marks, |mark| mark != Mark::Dropped);
                let Some(left) = open.selection(&rows) else { return };
                let left = Open { batch: &left, ..*open };
                let vector = left.vector(expr);
                for (place, &row) in rows.iter().enumerate() {
                    let holds = match &vector {
                        Some(vector) => Ok(vector.word(place) == Some((*wanted).into())),
                        None => {
                            left.eval(expr, place).map(|value| value == Value::Boolean(*wanted))
                        }
                    };
                    let mark =
                        holds.map_or(
                            Mark::Failed,
                            |holds| if holds { Mark::Kept } else { Mark::Dropped },
                        );
                    marks[row as usize] = mark.min(marks[row as usize]);
                }
            }
        }
    }

    /// The open rows that it keeps, unless it fails on one.
    pub(crate) fn select(&self, open: &Open<'_>) -> Result<Vec<u32>, EvalError> {
        let mut marks = vec![Mark::Kept; open.rows()];
        self.narrow(open, &mut marks);
        match marks.iter().position(|mark| *mark == Mark::Failed) {
            Some(row) => Err(self.failure(open, row).unwrap_or(EvalError::Mistyped)),
            None => Ok(rows_marked(&marks, |mark| mark == Mark::Kept)),
        }
    }

    /// Why a row was marked as failed. A term that did not fail may have been read without its pages.
    pub(super) fn failure(&self, open: &Open<'_>, row: usize) -> Option<EvalError> {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                let alone = open.selection(&[row as u32])?;
                let fails = |term: &&Self| {
                    let mut marks = [Mark::Kept];
                    term.narrow(&Open { batch: &alone, ..*open }, &mut marks);
                    marks == [Mark::Failed]
                };
                terms.iter().find(fails)?.failure(open, row)
            }
            Self::Holds(expr, _) => open.eval(expr, row).err(),
            _ => None,
        }
    }

    pub(crate) fn visit_inputs(&self, visit: &mut dyn FnMut(usize, i128)) {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.visit_inputs(visit))
            }
            Self::Words(id, ..)
            | Self::Bytes(id, ..)
            | Self::AmongWords(id, _)
            | Self::AmongBytes(id, _)
            | Self::Null(id, _) => visit(*id, 1),
            Self::Holds(expr, _) => expr.visit_inputs(visit),
        }
    }

    /// The terms that must all keep a row.
    pub(crate) fn terms(&self) -> Vec<&Self> {
        match self {
            Self::All(terms) => terms.iter().flat_map(Self::terms).collect(),
            term => vec![term],
        }
    }

    /// Whether it only compares columns with constants, and so costs little and cannot fail.
    pub(crate) fn is_simple(&self) -> bool {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().all(Self::is_simple),
            Self::Holds(..) => false,
            _ => true,
        }
    }
}

/// The ranges that pass `test`, as pairs of these four cuts: the least cell, the first that
/// equals the literal, the first above it, and the end.
fn stretches(test: Comparison) -> impl Iterator<Item = (usize, usize)> {
    let below = test.less.then_some((0, 1 + usize::from(test.equal)));
    let above = test.greater.then_some((2 - usize::from(test.equal), 3));
    [below, above, (test == Comparison::EQUAL).then_some((1, 2))].into_iter().flatten()
}

fn join(
    terms: &[Filter],
    closed: &Closed<'_>,
    start: Matches,
    decider: Matches,
    op: fn(bool, bool) -> bool,
) -> Matches {
    let mut joined = start;
    for term in terms {
        let term = term.over(closed);
        if term == decider {
            return decider;
        }
        joined = Matches {
            some: op(joined.some, term.some),
            every: op(joined.every, term.every),
            may_fail: joined.may_fail || term.may_fail,
        };
    }
    joined
}

fn narrow_column(
    column: Option<&Column>,
    marks: &mut [Mark],
    range: impl Fn(&Column) -> (i64, i64),
) {
    let Some(column) = column else { return };
    let (from, to) = range(column);
    let (is_any, span) = (from <= to, to.abs_diff(from));
    let words = column.words().iter();
    drop_unless(marks, words.map(|word| is_any & (word.wrapping_sub(from) as u64 <= span)));
    drop_unless(marks, column.nulls().unwrap_or_default().iter().map(|null| !null));
}

fn narrow_among(column: Option<&Column>, marks: &mut [Mark], has: impl Fn(&Column, i64) -> bool) {
    let Some(column) = column else { return };
    // A table by word spares most searches.
    let mut known = [None; 256];
    for (row, mark) in marks.iter_mut().enumerate().filter(|(_, mark)| **mark != Mark::Dropped) {
        let is_kept = column.word(row).is_some_and(|word| match &mut known[word as u8 as usize] {
            Some((own, is_kept)) if *own == word => *is_kept,
            slot => slot.insert((word, has(column, word))).1,
        });
        *mark = if is_kept { *mark } else { Mark::Dropped };
    }
}

fn drop_unless(marks: &mut [Mark], kept: impl Iterator<Item = bool>) {
    marks
        .iter_mut()
        .zip(kept)
        .for_each(|(mark, kept)| *mark = if kept { *mark } else { Mark::Dropped });
}

/// The rows whose marks pass `test`, in order.
pub(super) fn rows_marked(marks: &[Mark], test: impl Fn(Mark) -> bool) -> Vec<u32> {
    // Which rows pass is hard to predict, so nothing here branches on it.
    let (mut rows, mut count) = (vec![0; marks.len()], 0);
    for (row, &mark) in marks.iter().enumerate() {
        rows[count] = row as u32;
        count += usize::from(test(mark));
    }
    rows.truncate(count);
    rows
}
