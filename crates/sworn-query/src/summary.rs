//! The summary: what a set of rows looks like from outside.
//!
//! A summary is a function of the set alone. Merging is exact, so every way of splitting
//! the same rows gives the same summary, and no choice of a prover can change an answer.

use std::hint::select_unpredictable;

use crate::codec::{Malformed, Reader, Writer};
use crate::column::Column;
use crate::schema::SEQ;
use crate::time::Timestamp;
use crate::types::Type;
use crate::value::{Cell, Value, bytes_to_wide, word_to_double};

/// More rows than this could overflow a sum of words.
const MAX_ROWS: u64 = (1 << 62) - 1;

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

/// The least and greatest cells of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    /// Every cell is null.
    Empty,
    /// Of a type that is stored in words.
    Words(i64, i64),
    /// Of a type that is stored as byte strings.
    Bytes(Prefix, Prefix),
}

/// A byte string cut to 16 bytes, with a flag if it was longer. Cutting keeps order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix {
    padded: [u8; Self::BYTES],
    /// One more than `BYTES` when cut.
    len: u8,
}

/// `mantissa × 2^exponent`, in units of the column's last digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    /// The sum itself, for any type but double.
    pub mantissa: i128,
    /// For doubles, the place of the lowest bit that is set in any of them. Otherwise 0.
    pub exponent: i16,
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

    /// The summary of the given rows of `column`.
    pub fn of_rows(column: &Column, rows: &[usize]) -> Self {
        let mut words = Vec::with_capacity(rows.len());
        words.extend(rows.iter().filter_map(|&row| column.word(row)));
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

    fn merge(&self, other: &Self, ty: Type, rows: u64) -> Option<Self> {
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

    fn encode(&self, ty: Type, rows: u64, w: &mut Writer) {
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

    fn decode(ty: Type, rows: u64, r: &mut Reader<'_>) -> Result<Self, Malformed> {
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

#[inline]
fn ends(words: &[i64]) -> Option<(i64, i64)> {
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

impl Bounds {
    /// The ends are found by their first eight bytes, as numbers that compare without a
    /// branch, and only strings that tie on those are compared in full.
    #[inline]
    fn of_bytes(strings: &[&[u8]]) -> Option<Self> {
        let lead =
            |string: &[u8]| match (string.first_chunk(), string.first_chunk(), string.last_chunk())
            {
                (Some(eight), ..) => u64::from_be_bytes(*eight),
                (None, Some(first), Some(last)) => {
                    u64::from(u32::from_be_bytes(*first)) << 32
                        | u64::from(u32::from_be_bytes(*last)) << (64 - 8 * string.len())
                }
                _ => (0..)
                    .zip(string)
                    .fold(0, |lead, (at, &byte)| lead | u64::from(byte) << (56 - 8 * at)),
            };
        let (low, high) = strings
            .iter()
            .map(|string| lead(string))
            .fold((u64::MAX, 0), |(low, high), next| (low.min(next), high.max(next)));
        let tied = |with: u64| strings.iter().filter(move |string| lead(string) == with);
        Some(Self::Bytes(Prefix::new(tied(low).min()?), Prefix::new(tied(high).max()?)))
    }

    /// The bounds around two that are of the same kind and not empty.
    fn union(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Words(a, b), Self::Words(c, d)) => Some(Self::Words(a.min(c), b.max(d))),
            (Self::Bytes(a, b), Self::Bytes(c, d)) => Some(Self::Bytes(a.min(c), b.max(d))),
            _ => None,
        }
    }
}

impl Prefix {
    const BYTES: usize = 16;

    /// Cuts `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        let mut padded = [0; Self::BYTES];
        let kept = bytes.len().min(Self::BYTES);
        padded[..kept].copy_from_slice(&bytes[..kept]);
        Self { padded, len: bytes.len().min(Self::BYTES + 1) as u8 }
    }

    /// The bytes that were kept.
    pub fn bytes(&self) -> &[u8] {
        &self.padded[..usize::from(self.len).min(Self::BYTES)]
    }

    /// Whether the string went on after them.
    pub fn is_cut(&self) -> bool {
        usize::from(self.len) > Self::BYTES
    }

    fn encode(&self, w: &mut Writer) {
        w.byte(self.len);
        w.raw(self.bytes());
    }

    fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        match r.byte()? {
            len if usize::from(len) > Self::BYTES + 1 => Err(INVALID),
            len => Ok(Self { len, ..Self::new(r.take(usize::from(len).min(Self::BYTES))?) }),
        }
    }
}

impl Sum {
    /// The exponent of a zero, which has no lowest bit: above that of any other double.
    const NO_BITS: i16 = 1024;

    fn whole(mantissa: i128) -> Self {
        Self { mantissa, exponent: 0 }
    }

    /// A finite double, exactly.
    pub(crate) fn of_double(double: f64) -> Option<Self> {
        if double == 0.0 {
            return Some(Self { mantissa: 0, exponent: Self::NO_BITS });
        }
        let (bits, exponent, sign) = num_traits::Float::integer_decode(double);
        let zeros = bits.trailing_zeros();
        let mantissa = i128::from(bits >> zeros) * i128::from(sign);
        double.is_finite().then_some(Self { mantissa, exponent: exponent + zeros as i16 })
    }

    fn of_terms(terms: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        terms.reduce(|a, b| a?.plus(b?)).flatten()
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let lower = |sum: Self| match sum.exponent.abs_diff(exponent) {
            shift if shift == 0 || sum.mantissa == 0 => Some(sum.mantissa),
            shift @ ..127 => sum.mantissa.checked_mul(1 << shift),
            _ => None,
        };
        Some(Self { mantissa: lower(self)?.checked_add(lower(other)?)?, exponent })
    }

    /// Whether `count` values within `bounds` are sure to add up without overflow, in any
    /// order. This, and not whether they happened to, decides if a summary has a sum.
    fn is_promised(&self, ty: Type, bounds: &Bounds, count: u64) -> bool {
        let bits = |n: u128| (128 - n.leading_zeros()) as i32;
        let height = |end: Self| match end.mantissa {
            0 => 0,
            _ => {
                bits(end.mantissa.unsigned_abs()) + i32::from(end.exponent)
                    - i32::from(self.exponent)
            }
        };
        let ends = match *bounds {
            Bounds::Words(min, max) if ty == Type::Double => {
                [min, max].map(|word| Self::of_double(word_to_double(word)))
            }
            Bounds::Bytes(min, max) => {
                [min, max].map(|end| Some(Self::whole(bytes_to_wide(end.bytes()))))
            }
            _ => return true,
        };
        ends.iter().all(|end| end.is_some_and(|end| height(end) + bits(count.into()) <= 126))
    }
}

/// All that a reader learns of rows that a proof leaves closed.
#[derive(Clone, Copy, Debug)]
pub struct Outline<'a> {
    /// Their summary.
    pub summary: &'a Summary,
    /// A column and the value that all the rows have in it, if a roll-up gives one that is
    /// too long for the summary's bounds.
    pub shared: Option<(usize, &'a [u8])>,
}

impl<'a> From<&'a Summary> for Outline<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self { summary, shared: None }
    }
}

impl<'a> Outline<'a> {
    /// The least and greatest cells of a column, each with a flag if it is only a prefix.
    pub(crate) fn ends(&self, column: usize) -> Option<[(Cell<'a>, bool); 2]> {
        match (&self.summary.columns[column].bounds, self.shared) {
            (Bounds::Empty, _) => None,
            (_, Some((shared, bytes))) if shared == column => {
                Some([(Cell::Bytes(bytes), false); 2])
            }
            (Bounds::Words(min, max), _) => Some([min, max].map(|&word| (Cell::Word(word), false))),
            (Bounds::Bytes(min, max), _) => {
                Some([min, max].map(|end| (Cell::Bytes(end.bytes()), end.is_cut())))
            }
        }
    }

    /// The least value of a column of type `ty`, or its prefix; null if it has no values.
    pub fn least(&self, column: usize, ty: Type) -> Value {
        self.ends(column).map_or(Value::Null, |[(cell, _), _]| Value::from_cell(ty, cell))
    }

    /// The least and greatest instants in a column of times, unless it has none.
    pub fn times(&self, column: usize, ty: Type) -> Option<[Timestamp; 2]> {
        match self.ends(column)?.map(|(cell, _)| Value::from_cell(ty, cell)) {
            [Value::Timestamp(least), Value::Timestamp(greatest)] => Some([least, greatest]),
            _ => None,
        }
    }

    /// The least and greatest row numbers.
    pub fn numbers(&self) -> [u64; 2] {
        match self.summary.columns[SEQ].bounds {
            Bounds::Words(least, greatest) => [least as u64, greatest as u64],
            _ => [0, u64::MAX],
        }
    }

    pub(crate) fn nulls(&self, column: usize) -> u64 {
        self.summary.columns[column].nulls
    }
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

    #[test]
    fn cutting_keeps_order() {
        let long = |tail: &str| format!("0123456789abcdef{tail}");
        let sorted =
            [String::new(), "0".into(), "0\0".into(), long(""), long("\0"), long("z"), "1".into()];
        assert!(sorted.is_sorted());
        assert!(sorted.map(|text| Prefix::new(text.as_bytes())).is_sorted());
    }
}
