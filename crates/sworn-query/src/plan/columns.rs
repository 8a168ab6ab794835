//! Making, joining and sorting the columns of computed values.
//!
//! Such a column has the narrowest type that holds its values, whatever their type in SQL. One that
//! has only nulls can have any.

use num_traits::ToPrimitive;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Cell, Column, ColumnBuilder, TimeUnit, Type, Value};

use crate::expr::EvalError;

/// A column, and how it is to sort.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) column: &'a Column,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// Where a row sorts by one key: by whether it is null, and then by its word.
pub(crate) type Place = (bool, i64);

impl<'a> Key<'a> {
    pub(crate) fn ascending(column: &'a Column) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    #[inline]
    pub(crate) fn place(&self, row: usize) -> Place {
        match self.column.word(row) {
            None => (!self.nulls_first, 0),
            Some(word) => (self.nulls_first, if self.descending { !word } else { word }),
        }
    }
}

/// The numbers of `count` rows in the order of `keys`. Rows that tie stay as they were.
pub(crate) fn sorted(keys: &[Key<'_>], count: usize) -> Vec<u32> {
    fn sort(rows: &mut [(bool, i64, u32)], keys: &[Key<'_>]) {
        let (Some((key, rest)), 2..) = (keys.split_first(), rows.len()) else { return };
        rows.iter_mut().for_each(|row| (row.0, row.1) = key.place(row.2 as usize));
        rows.sort_unstable();
        stacker::maybe_grow(64 << 10, 1 << 20, || {
            rows.chunk_by_mut(|a, b| (a.0, a.1) == (b.0, b.1)).for_each(|ties| sort(ties, rest))
        });
    }
    let mut rows = Vec::from_iter((0..count as u32).map(|row| (false, 0, row)));
    sort(&mut rows, keys);
    rows.iter().map(|row| row.2).collect()
}

pub(crate) fn integers(words: impl IntoIterator<Item = impl Into<i64>>) -> Column {
    Column::from_words(Type::Integer, words.into_iter().map(Into::into).collect())
}

pub(crate) fn nulls(rows: usize) -> Column {
    Column::all_null(Type::Boolean, rows)
}

/// The column of values of one expression.
pub(crate) fn of_values(values: &[Value]) -> Result<Column, EvalError> {
    let scale =
        |value: &Value| if let Value::Decimal(it) = value { Some(it.scale()) } else { None };
    let narrow = |scale: u32| Type::decimal(Type::NARROW_DIGITS, scale.try_into().ok()?);
    let types =
        match (values.iter().find(|it| !it.is_null()), values.iter().filter_map(scale).max()) {
            (_, Some(scale)) => [narrow(scale), Some(Type::UNBOUNDED)],
            (Some(Value::Timestamp(_)), _) => {
                [TimeUnit::Micros, TimeUnit::Nanos].map(|it| Some(Type::Timestamp(it)))
            }
            (Some(Value::Integer(_)), _) => [Some(Type::Integer), None],
            (Some(Value::Double(_)), _) => [Some(Type::Double), None],
            (Some(Value::Text(_)), _) => [Some(Type::Text), None],
            (Some(Value::Bytes(_)), _) => [Some(Type::Bytes), None],
            (Some(Value::Interval(_)), _) => [Some(Type::Interval), None],
            _ => [Some(Type::Boolean), None],
        };
    let column = |ty: Type| {
        let mut column = ColumnBuilder::new(ty, values.len());
        for value in values {
            match value {
                Value::Decimal(number) if !ty.is_bytes() => {
                    let unit = 10i64.pow(u32::from(ty.scale()) - number.scale());
                    column.push(Cell::Word(number.mantissa().to_i64()?.checked_mul(unit)?));
                }
                value => column.push_value(value)?,
            }
        }
        Some(column.finish())
    };
    types.into_iter().flatten().find_map(column).ok_or(MIXED)
}

const MIXED: EvalError = EvalError::OutOfRange("times that have nanoseconds");

/// The same columns in one type.
pub(crate) fn alike(parts: Vec<Column>) -> Result<(Type, Vec<Column>), EvalError> {
    let is_void = |part: &Column| (0..part.words().len()).all(|row| part.word(row).is_none());
    let mut types = Vec::from_iter(parts.iter().filter(|it| !is_void(it)).map(Column::ty));
    types.dedup();
    let scale = types.iter().map(|ty| ty.scale()).max().unwrap_or(0);
    let types = match types[..] {
        [] => [Some(Type::Boolean), None],
        [ty] => [Some(ty), None],
        [Type::Timestamp(_), ..] => {
            [TimeUnit::Micros, TimeUnit::Nanos].map(|it| Some(Type::Timestamp(it)))
        }
        _ => [Type::decimal(Type::NARROW_DIGITS, scale), Some(Type::UNBOUNDED)],
    };
    let convert = |ty: Type| {
        let convert = |part: &Column| match part.ty() != ty && is_void(part) {
            true => Some(Column::all_null(ty, part.words().len())),
            false => part.clone().convert(ty),
        };
        Some((ty, parts.iter().map(convert).collect::<Option<_>>()?))
    };
    types.into_iter().flatten().find_map(convert).ok_or(MIXED)
}

/// The cells of all the parts.
pub(crate) fn concat(mut parts: Vec<Column>) -> Result<Column, EvalError> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    alike(parts).map(|(ty, parts)| Column::concat(ty, parts.iter()))
}

/// The same columns, with words that compare between them as their values do.
pub(crate) fn comparable(parts: Vec<Column>) -> Result<Vec<Column>, EvalError> {
    let (ty, parts) = alike(parts)?;
    if !ty.is_bytes() {
        return Ok(parts);
    }
    let (all, mut end) = (Column::concat(ty, parts.iter()), 0);
    let own = |part: &Column| {
        end += part.words().len();
        all.slice(end - part.words().len()..end)
    };
    Ok(parts.iter().map(own).collect())
}

/// A scan's batches of `width` columns as one, in an order that the prover had no say in: that of
/// `_seq`, and then the reverse of the turns. If it `has_turns`, those are a further column.
pub(crate) fn in_order(
    mut batches: Vec<(Batch, i64)>,
    width: usize,
    has_turns: bool,
) -> Result<Batch, EvalError> {
    batches.sort_by_key(|(batch, _)| batch.columns()[SEQ].words().first().copied());
    let mut parts = vec![Vec::new(); width + usize::from(has_turns)];
    for (batch, turn) in batches {
        let turns =
            has_turns.then(|| Column::repeat(Type::Integer, Cell::Word(turn), batch.rows()));
        parts
            .iter_mut()
            .zip(batch.into_columns().into_iter().chain(turns))
            .for_each(|(all, one)| all.push(one));
    }
    let columns = parts.into_iter().map(concat).collect::<Result<Vec<_>, _>>()?;
    if columns[SEQ].words().is_sorted_by(|a, b| a < b) {
        return Ok(Batch::new(columns));
    }
    let turns = columns.get(width).map(|turns| Key { descending: true, ..Key::ascending(turns) });
    let keys = Vec::from_iter([Key::ascending(&columns[SEQ])].into_iter().chain(turns));
    let order = sorted(&keys, columns[SEQ].words().len());
    Ok(Batch::new(columns.into_iter().map(|column| column.take(&order)).collect()))
}
