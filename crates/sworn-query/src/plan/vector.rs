//! Computing an expression for a whole batch at once.
//!
//! This is only a quicker way to what [`Expr::eval`] gives row by row. Wherever a row could fail,
//! or a value does not fit a word, it gives up and leaves the batch to that.

use std::borrow::Cow;
use std::mem::discriminant;

use num_traits::ToPrimitive;
use sworn_types::{
    Column, ColumnBuilder, Dictionary, TimeUnit, Type, Value, double_to_word, word_to_double,
};

use super::classes::Classes;
use super::inputs::Open;
use crate::budget;
use crate::expr::{Arithmetic, Expr, Function};

/// The most bytes of the distinct values of one expression.
const MAX_BYTES: usize = 4 << 20;

impl<'a> Open<'a> {
    /// The value of `expr` in every row.
    pub(crate) fn vector(&self, expr: &Expr) -> Option<Cow<'a, Column>> {
        if let Some(column) = expr.input().and_then(|id| self.column(id)) {
            return Some(Cow::Borrowed(column));
        }
        budget::spend(self.rows() / 32).ok()?;
        self.kernel(expr).or_else(|| self.by_class(expr)).map(Cow::Owned)
    }

    fn kernel(&self, expr: &Expr) -> Option<Column> {
        let words = |expr| self.vector(expr).filter(|column| !column.ty().is_bytes());
        let reads_bytes = |id| self.column(id).is_some_and(|column| column.ty().is_bytes());
        match (expr, expr.children()) {
            (Expr::Literal(value), _) => {
                let ty = narrow_type(value)?;
                value.with_cell(ty, |cell| Column::repeat(ty, cell, self.rows()))
            }
            (Expr::Call(Function::Arithmetic(op), _), [a, b]) => {
                arithmetic(*op, &*words(a)?, &*words(b)?)
            }
            (Expr::Call(Function::Cast { to, .. }, _), [a])
                if to.is_number() && !a.reads(reads_bytes) =>
            {
                cast(&*words(a)?, *to)
            }
            (Expr::Call(Function::Compare(test), _), [a, b]) if !expr.reads(reads_bytes) => {
                let [a, b] = aligned([words(a)?, words(b)?])?;
                zip(Type::Boolean, &a, &b, |a, b| Some(test.holds(a.cmp(&b)).into()))
            }
            (Expr::Junction { decider, terms }, _) => {
                let (decided, undecided) = (i64::from(*decider), i64::from(!decider));
                let mut cells = vec![Some(undecided); self.rows()];
                for term in terms {
                    let term = words(term)?;
                    for (row, cell) in cells.iter_mut().enumerate() {
                        if *cell != Some(decided) && term.word(row) != Some(undecided) {
                            *cell = term.word(row);
                        }
                    }
                }
                Some(of_cells(Type::Boolean, cells))
            }
            (Expr::Case(parts), _) => self.case(parts),
            _ => None,
        }
    }

    /// The arms are applied from the last to the first, so the first that holds is left.
    fn case(&self, parts: &[Expr]) -> Option<Column> {
        let mut chosen: Option<Column> = None;
        for arm in parts.chunks(2).rev() {
            let result = self.vector(arm.last()?).filter(|column| !column.ty().is_bytes())?;
            let [condition, _] = arm else {
                chosen = Some(result.into_owned());
                continue;
            };
            let others = chosen.unwrap_or_else(|| Column::all_null(result.ty(), self.rows()));
            let (holds, [result, others]) =
                (self.vector(condition)?, aligned([result, Cow::Owned(others)])?);
            let pick = |(row, &holds)| if holds == 0 { others.word(row) } else { result.word(row) };
            chosen =
                Some(of_cells(result.ty(), holds.words().iter().enumerate().map(pick).collect()));
        }
        chosen
    }

    /// Computes `expr` once for each class of rows that it cannot tell apart.
    fn by_class(&self, expr: &Expr) -> Option<Column> {
        let classes = Classes::by(&self.reads([expr]), self.rows());
        let (mut values, mut bytes) = (Vec::with_capacity(classes.count()), 0);
        let mut ty: Option<Type> = None;
        for &row in &classes.firsts {
            let value = self.eval(expr, row as usize).ok()?;
            bytes += value.footprint();
            if !value.is_null() {
                let own = narrow_type(&value).filter(|_| bytes <= MAX_BYTES)?;
                // An integer and a decimal that are equal divide differently.
                ty.is_none_or(|ty| discriminant(&ty) == discriminant(&own)).then_some(())?;
                ty = ty.filter(|ty| ty.scale() >= own.scale()).or(Some(own));
            }
            values.push(value);
        }
        let mut column = ColumnBuilder::new(ty.unwrap_or(Type::Boolean), values.len());
        values.iter().try_for_each(|value| column.push_value(value))?;
        Some(column.finish().take(&classes.of))
    }
}

fn decimal(scale: u8) -> Option<Type> {
    Type::decimal(Type::NARROW_DIGITS, scale)
}

/// The type of a column that is likely to hold `value` and its like in words, or as strings.
fn narrow_type(value: &Value) -> Option<Type> {
    match value {
        Value::Null | Value::Boolean(_) => Some(Type::Boolean),
        Value::Integer(_) => Some(Type::Integer),
        Value::Decimal(number) => {
            number.mantissa().to_i64().and(decimal(number.scale().try_into().ok()?))
        }
        Value::Double(_) => Some(Type::Double),
        Value::Text(_) => Some(Type::Text),
        Value::Bytes(_) => Some(Type::Bytes),
        Value::Timestamp(_) => Some(Type::Timestamp(TimeUnit::Micros)),
        Value::Interval(_) => None,
    }
}

fn of_cells(ty: Type, cells: Vec<Option<i64>>) -> Column {
    let nulls = Vec::from_iter(cells.iter().map(Option::is_none));
    let nulls = if nulls.contains(&true) { nulls } else { Vec::new() };
    Column::new(
        ty,
        cells.iter().map(|cell| cell.unwrap_or(0)).collect(),
        nulls,
        Dictionary::default(),
    )
}

/// `combine` of each pair of words, if it has a result wherever neither is null.
#[inline]
fn zip(
    ty: Type,
    a: &Column,
    b: &Column,
    combine: impl Fn(i64, i64) -> Option<i64>,
) -> Option<Column> {
    let nulls = match (a.nulls(), b.nulls()) {
        (Some(a), Some(b)) => a.iter().zip(b).map(|(a, b)| a | b).collect(),
        (a, b) => a.or(b).unwrap_or_default().to_vec(),
    };
    let mut is_sound = true;
    let words = a.words().iter().zip(b.words()).enumerate().map(|(row, (&a, &b))| {
        let word = if nulls.get(row) == Some(&true) { Some(0) } else { combine(a, b) };
        is_sound &= word.is_some();
        word.unwrap_or(0)
    });
    let words = words.collect();
    is_sound.then(|| Column::new(ty, words, nulls, Dictionary::default()))
}

fn is_exact(ty: Type) -> bool {
    ty.is_number() && ty != Type::Double
}

/// An exact number with more digits after the point.
fn rescaled(column: &Column, scale: u8) -> Option<Column> {
    let factor = 10i64.checked_pow(scale.checked_sub(column.ty().scale())?.into())?;
    zip(decimal(scale)?, column, column, |word, _| word.checked_mul(factor))
}

/// Both columns in one type, so that their words compare and add.
fn aligned(columns: [Cow<'_, Column>; 2]) -> Option<[Cow<'_, Column>; 2]> {
    let [a, b] = [0, 1].map(|side| columns[side].ty());
    if a == b {
        return Some(columns);
    }
    (is_exact(a) && is_exact(b)).then_some(())?;
    let [a, b] = columns.map(|column| rescaled(&column, a.scale().max(b.scale())).map(Cow::Owned));
    Some([a?, b?])
}

fn arithmetic(op: Arithmetic, a: &Column, b: &Column) -> Option<Column> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    let real = |combine: fn(f64, f64) -> f64| {
        zip(Type::Double, a, b, |a, b| {
            let result = combine(word_to_double(a), word_to_double(b));
            result.is_finite().then(|| double_to_word(result))
        })
    };
    match (op, a.ty(), b.ty()) {
        (Add, Type::Double, Type::Double) => real(|a, b| a + b),
        (Subtract, Type::Double, Type::Double) => real(|a, b| a - b),
        (Multiply, Type::Double, Type::Double) => real(|a, b| a * b),
        (Divide, Type::Double, Type::Double) => real(|a, b| a / b),
        (_, a, b) if !is_exact(a) || !is_exact(b) => None,
        (Divide, Type::Integer, Type::Integer) => zip(Type::Integer, a, b, i64::checked_div),
        (Remainder, Type::Integer, Type::Integer) => zip(Type::Integer, a, b, i64::checked_rem),
        (Multiply, Type::Integer, Type::Integer) => zip(Type::Integer, a, b, i64::checked_mul),
        (Multiply, x, y) => zip(decimal(x.scale() + y.scale())?, a, b, i64::checked_mul),
        (Add | Subtract, ..) => match aligned([a, b].map(Cow::Borrowed))? {
            [a, b] if op == Add => zip(a.ty(), &a, &b, i64::checked_add),
            [a, b] => zip(a.ty(), &a, &b, i64::checked_sub),
        },
        (Divide | Remainder, ..) => None,
    }
}

/// The casts that SQL makes without being asked.
fn cast(column: &Column, to: Type) -> Option<Column> {
    let from = Some(column.ty()).filter(|&ty| is_exact(ty))?;
    let unit = 10i64.pow(from.scale().into()) as f64;
    match to {
        Type::Decimal { precision: Type::MAX_DIGITS, scale } => rescaled(column, scale),
        // Both operands are exact, so the one division rounds correctly.
        Type::Double => zip(to, column, column, |word, _| {
            (word.unsigned_abs() < 1 << 53).then(|| double_to_word(word as f64 / unit))
        }),
        _ => None,
    }
}
