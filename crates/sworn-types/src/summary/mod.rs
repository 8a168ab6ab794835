//! The summary: what a set of rows looks like from outside.
//!
//! A summary is a function of the set alone. Merging is exact, so every way of splitting
//! the same rows gives the same summary, and no choice of a prover can change an answer.

mod bounds;
mod outline;
mod sum;

use std::hint::select_unpredictable;
use std::ops::Range;

pub use self::bounds::{Bounds, Prefix};
pub use self::outline::Outline;
pub use self::sum::Sum;
use crate::codec::{Malformed, Reader, Writer};
use crate::column::Column;
use crate::types::Type;
use crate::value::{Cell, Value, bytes_to_wide, word_to_double};

/// More rows than this could overflow a sum of words.
pub const MAX_ROWS: u64 = (1 << 62) - 1;

/// A row count and, for each column, a null count, minimum, maximum and sum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// At least 1.
    pub rows: u64,
    /// By column ID.
    pub columns: Vec<ColumnSummary>,
}

/// One column's part of a [`Summary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnSummary {
    /// How many cells are null.
    pub nulls: u64,
    /// The least and greatest cells that are not.
    pub bounds: Bounds,
    /// Their exact sum. Integers and decimals of up to 18 digits always have one; doubles
    /// and longer decimals have one whenever their bounds promise that it fits.
    pub sum: Option<Sum>,
}

impl Summary {
    /// The summary of both sets of rows, or `None` if no rows could have these summaries.
    pub fn merge(&self, other: &Self, types: &[Type]) -> Option<Self> {
        let rows = self.rows.checked_add(other.rows).filter(|&rows| rows <= MAX_ROWS)?;
        let mut columns = Vec::with_capacity(types.len());
        for ((left, right), &ty) in self.columns.iter().zip(&other.columns).zip(types) {
            columns.push(left.merge(right, ty, rows)?);
        }
        Some(Self { rows, columns })
    }

    /// The summary of the same rows under a later schema, or `None` if a value does not fit.
    pub fn widen(mut self, from: &[Type], to: &[Type]) -> Option<Self> {
        for ((column, &from), &to) in self.columns.iter_mut().zip(from).zip(to) {
            if from != to {
                *column = column.widen(from, to, self.rows)?;
            }
        }
        self.columns.resize(to.len(), ColumnSummary::all_null(self.rows));
        Some(self)
    }

    /// Writes the summary of rows of the given types.
    pub fn encode(&self, types: &[Type], w: &mut Writer) {
        w.uint(self.rows);
        for (column, &ty) in self.columns.iter().zip(types) {
            column.encode(ty, self.rows, w);
        }
    }

    /// Reads the summary of rows of the given types.
    pub fn decode(types: &[Type], r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let rows = r.uint()?;
        if !(1..=MAX_ROWS).contains(&rows) {
            return Err(INVALID);
        }
        let mut columns = Vec::with_capacity(types.len());
        for &ty in types {
            columns.push(ColumnSummary::decode(ty, rows, r)?);
        }
        Ok(Self { rows, columns })
    }
}

const INVALID: Malformed = Malformed::Invalid("summary");

impl ColumnSummary {
    /// The summary of `nulls` nulls.
    pub fn all_null(nulls: u64) -> Self {
        Self { nulls, bounds: Bounds::Empty, sum: None }
    }

    /// The summary of `nulls` nulls and of `words`.
    #[inline]
    pub fn of_words(ty: Type, nulls: u64, words: &[i64]) -> Self {
        let Some((min, max)) = ends(words) else { return Self::all_null(nulls) };
        let bounds = Bounds::Words(min, max);
        let sum = match ty {
            Type::Double => {
                let terms = words.iter().map(|&word| Sum::of_double(word_to_double(word)));
                Sum::of_terms(terms).filter(|sum| sum.is_promised(ty, &bounds, words.len() as u64))
            }
            _ => ty.is_number().then(|| Sum::whole(words.iter().copied().map(i128::from).sum())),
        };
        Self { nulls, bounds, sum }
    }

    /// The summary of `nulls` nulls and of the byte strings that `picks` choose from
    /// `distinct`, each of which they must choose at least once.
    #[inline]
    pub fn of_bytes(ty: Type, nulls: u64, distinct: &[&[u8]], picks: &[i64]) -> Self {
        let Some(bounds) = Bounds::of_bytes(distinct) else { return Self::all_null(nulls) };
        let term = |&pick: &i64| Some(Sum::whole(bytes_to_wide(distinct[pick as usize])));
        let sum = ty.is_number().then(|| Sum::of_terms(picks.iter().map(term))).flatten();
        Self {
            nulls,
            bounds,
            sum: sum.filter(|sum| sum.is_promised(ty, &bounds, picks.len() as u64)),
        }
    }

    /// The summary of consecutive rows of `column`.
    pub fn of_rows(column: &Column, rows: Range<usize>) -> Self {
        let words = column.present(rows.clone());
        Self::of_column(column, (rows.len() - words.len()) as u64, &words)
    }

    /// The summary of `nulls` nulls and of some of the words of `column`.
    #[inline]
    pub fn of_column(column: &Column, nulls: u64, words: &[i64]) -> Self {
        let ty = column.ty();
        if !ty.is_bytes() {
            return Self::of_words(ty, nulls, words);
        } else if ty.is_number() {
            let strings: Vec<&[u8]> = words.iter().map(|&word| column.bytes_of(word)).collect();
            return Self::of_bytes(ty, nulls, &strings, &Vec::from_iter(0..strings.len() as i64));
        }
        // Words sort as their strings do, so only the two ends need to be looked up.
        let end = |word| Prefix::new(column.bytes_of(word));
        let bounds =
            ends(words).map_or(Bounds::Empty, |(min, max)| Bounds::Bytes(end(min), end(max)));
        Self { nulls, bounds, sum: None }
    }

    /// The summary of both sets of cells, of which there are `rows` in all.
    pub fn merge(&self, other: &Self, ty: Type, rows: u64) -> Option<Self> {
        let nulls = self.nulls + other.nulls;
        let bounds = match (self.bounds, other.bounds) {
            (Bounds::Empty, _) => return Some(Self { nulls, ..*other }),
            (_, Bounds::Empty) => return Some(Self { nulls, ..*self }),
            (left, right) => left.union(right)?,
        };
        let sum = self.sum.zip(other.sum).and_then(|(a, b)| a.plus(b));
        if always_has_sum(ty) {
            return Some(Self { nulls, bounds, sum: Some(sum?) });
        }
        Some(Self {
            nulls,
            bounds,
            sum: sum.filter(|sum| sum.is_promised(ty, &bounds, rows - nulls)),
        })
    }

    fn widen(&self, from: Type, to: Type, rows: u64) -> Option<Self> {
        let (min, max) = match &self.bounds {
            Bounds::Empty => return Some(*self),
            Bounds::Words(min, max) => (Cell::Word(*min), Cell::Word(*max)),
            Bounds::Bytes(min, max) => (Cell::Bytes(min.bytes()), Cell::Bytes(max.bytes())),
        };
        let convert = |cell| {
            Value::from_cell(from, cell).with_cell(to, |cell| match cell {
                Cell::Word(word) => Bounds::Words(word, word),
                Cell::Bytes(bytes) => Bounds::Bytes(Prefix::new(bytes), Prefix::new(bytes)),
                Cell::Null => Bounds::Empty,
            })
        };
        let bounds = convert(min)?.union(convert(max)?)?;
        let factor = 10i128.checked_pow(to.scale().checked_sub(from.scale())?.into())?;
        let sum = self.sum.and_then(|sum| sum.mantissa.checked_mul(factor)).map(Sum::whole);
        let sum = sum.filter(|sum| sum.is_promised(to, &bounds, rows - self.nulls));
        Some(Self { nulls: self.nulls, bounds, sum })
    }

    /// Writes the summary of `rows` cells.
    pub fn encode(&self, ty: Type, rows: u64, w: &mut Writer) {
        w.uint(self.nulls);
        match self.bounds {
            Bounds::Empty => return,
            Bounds::Words(min, max) => {
                w.int(min);
                w.uint(max.abs_diff(min));
            }
            Bounds::Bytes(min, max) => [min, max].iter().for_each(|bound| bound.encode(w)),
        }
        match (self.bounds, self.sum) {
            (Bounds::Words(min, _), Some(sum)) if always_has_sum(ty) => {
                w.uint(sum.mantissa.abs_diff(i128::from(min) * i128::from(rows - self.nulls)));
            }
            (_, sum) if ty.is_number() => w.option(sum, |sum, w| {
                w.int(sum.mantissa);
                w.int(sum.exponent);
            }),
            _ => {}
        }
    }

    /// Reads the summary of `rows` cells.
    pub fn decode(ty: Type, rows: u64, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let nulls = r.uint()?;
        let values = rows.checked_sub(nulls).ok_or(INVALID)?;
        let bounds = if values == 0 {
            return Ok(Self::all_null(nulls));
        } else if ty.is_bytes() {
            let (min, max) = (Prefix::decode(r)?, Prefix::decode(r)?);
            (min <= max).then_some(Bounds::Bytes(min, max)).ok_or(INVALID)?
        } else {
            let min: i64 = r.int()?;
            Bounds::Words(min, min.checked_add_unsigned(r.uint()?).ok_or(INVALID)?)
        };
        let sum = match bounds {
            Bounds::Words(min, _) if always_has_sum(ty) => {
                let least = i128::from(min) * i128::from(values);
                Some(Sum::whole(least.checked_add_unsigned(r.uint()?).ok_or(INVALID)?))
            }
            _ if ty.is_number() => {
                r.option(|r| Ok(Sum { mantissa: r.int()?, exponent: r.int()? }))?
            }
            _ => None,
        };
        Ok(Self { nulls, bounds, sum })
    }
}

/// The least and the greatest of `words`.
#[inline]
pub fn ends(words: &[i64]) -> Option<(i64, i64)> {
    let first = *words.first()?;
    // In so few words, a new minimum or maximum is too common to branch on.
    let widen = |(min, max), &word| {
        (select_unpredictable(word < min, word, min), select_unpredictable(word > max, word, max))
    };
    Some(words.iter().fold((first, first), widen))
}

fn always_has_sum(ty: Type) -> bool {
    ty.is_number() && ty != Type::Double && !ty.is_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::double_to_word;

    fn of(ty: Type, words: &[i64]) -> Summary {
        Summary { rows: words.len() as u64, columns: vec![ColumnSummary::of_words(ty, 0, words)] }
    }

    fn split_at_random(rng: &mut fastrand::Rng, ty: Type, words: &[i64]) -> Summary {
        if words.len() == 1 || rng.u8(..4) == 0 {
            return of(ty, words);
        }
        let (left, right) = words.split_at(rng.usize(1..words.len()));
        split_at_random(rng, ty, left).merge(&split_at_random(rng, ty, right), &[ty]).unwrap()
    }

    #[test]
    fn every_order_and_split_gives_the_same_summary() {
        let doubles =
            [0.0, 0.1, -0.1, 3.0, 1e18, -1e18, 2e20, -2e20, 5e-324, 1e308, f64::INFINITY, f64::NAN];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut with_sum = 0;
        for _ in 0..3000 {
            let (ty, pool) = match rng.u8(..4) {
                0 => (Type::Integer, vec![i64::MIN, i64::MAX, 0, -1]),
                _ => (
                    Type::Double,
                    doubles[..rng.usize(1..=12)].iter().map(|&d| double_to_word(d)).collect(),
                ),
            };
            let mut words: Vec<i64> =
                (0..rng.usize(1..12)).map(|_| pool[rng.usize(..pool.len())]).collect();
            let whole = of(ty, &words);
            rng.shuffle(&mut words);
            assert_eq!(split_at_random(&mut rng, ty, &words), whole);
            let bytes = Writer::collect(|w| whole.encode(&[ty], w));
            assert_eq!(Reader::whole(&bytes, |r| Summary::decode(&[ty], r)).as_ref(), Ok(&whole));
            with_sum += usize::from(ty == Type::Double && whole.columns[0].sum.is_some());
        }
        assert!((500..2000).contains(&with_sum), "both outcomes are tried: {with_sum}");
    }
}
