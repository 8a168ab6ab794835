//! The second pass over a chunk: its values as the cells of a batch.

use sworn_types::{
    Batch, Cell, Column, ColumnBuilder, Field, TimeUnit, Type, double_to_word, wide_to_bytes,
};

use crate::error::{Origin, Problem, Reason};
use crate::names::Names;
use crate::record::{Fault, Slice, Visitor};
use crate::rules::Rule;
use crate::value::array::Entry;
use crate::value::number::{Number, POWERS_OF_TEN, Plain};
use crate::value::{Datum, Raw, scalar};

/// Builds the batch of one chunk.
///
/// It trusts nothing of the first pass, because a file can change in between.
pub(crate) struct Converter<'a> {
    fields: &'a [Field],
    names: &'a Names,
    /// The names that are no field's.
    others: Names,
    /// Each with the number of its cells, which lags behind `rows` after a null.
    builders: Vec<(ColumnBuilder, usize)>,
    rows: usize,
    has_stray_value: bool,
    scratch: Vec<u8>,
}

impl<'a> Converter<'a> {
    /// A converter with room for `rows` rows. `names` are those of `fields`.
    pub(crate) fn new(fields: &'a [Field], names: &'a Names, rows: usize) -> Self {
        let builders = fields.iter().map(|field| (ColumnBuilder::new(field.ty, rows), 0)).collect();
        let (others, scratch) = Default::default();
        Self { fields, names, others, builders, rows: 0, has_stray_value: false, scratch }
    }

    /// The batch, unless a value belonged to none of the fields.
    pub(crate) fn finish(self) -> Option<Batch> {
        let column = |(mut builder, cells): (ColumnBuilder, usize)| {
            if cells == 0 {
                return Column::all_null(builder.ty(), self.rows);
            }
            (cells..self.rows).for_each(|_| builder.push(Cell::Null));
            builder.finish()
        };
        (!self.has_stray_value).then(|| Batch::new(self.builders.into_iter().map(column).collect()))
    }

    #[cold]
    fn misfit(&self, column: usize, value: &str) -> Problem {
        let Field { name, ty } = &self.fields[column];
        Rule::new(*ty, Origin::Stream).misfit(name, value, Reason::OutOfRange)
    }
}

impl Visitor for Converter<'_> {
    /// A name that is no field's gets a number past them all. Such a column may hold nulls.
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        Ok(self.names.find(name).unwrap_or_else(|| self.fields.len() + self.others.add(name)))
    }

    #[inline]
    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        let Some((builder, cells)) = self.builders.get_mut(column) else {
            self.has_stray_value = true;
            return Ok(());
        };
        match cell(raw.text, builder.ty(), &mut self.scratch) {
            Some(cell) => {
                put(builder, cells, self.rows, cell);
                Ok(())
            }
            None if scalar::is_null(raw.text.trim_ascii()) => Ok(()),
            None => Err(self.misfit(column, raw.text)),
        }
    }

    #[inline(always)]
    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        if let Some((builder, cells)) = self.builders.get_mut(column)
            && let Some(cell) = datum_cell(datum, builder.ty(), &mut self.scratch)
        {
            put(builder, cells, self.rows, cell);
            return Ok(());
        }
        datum.as_text(|raw| self.value(column, raw))
    }

    fn slice(&mut self, column: usize, slice: Slice<'_>) -> Result<bool, Fault> {
        let first = self.rows;
        let is_text = self.fields.get(column).is_some_and(|field| field.ty == Type::Text);
        // Each string of a dictionary is looked up once, unless these rows can use few of them.
        let keys = slice.array.key_count().filter(|&keys| is_text && keys <= 16 * slice.rows);
        let mut words = vec![None; keys.unwrap_or(0)];
        for place in 0..slice.rows {
            self.rows = first + place;
            let row = slice.start + place;
            if let Some(word) = keys.and_then(|_| words.get_mut(slice.array.key(row)?)) {
                let (builder, cells) = &mut self.builders[column];
                if word.is_none()
                    && let Ok(Entry::Text(text)) = slice.array.get(row)
                {
                    *word = Some(builder.intern(text.as_bytes()));
                }
                if let Some(word) = *word {
                    put(builder, cells, self.rows, Cell::Word(word));
                    continue;
                }
            }
            slice.visit(place, column, self)?;
        }
        self.rows = first;
        Ok(true)
    }

    #[inline]
    fn end_row(&mut self, _: usize) -> Result<(), Problem> {
        self.rows += 1;
        Ok(())
    }
}

/// Puts `cell` in `row` of a column that has `cells` cells so far.
#[inline(always)]
fn put(builder: &mut ColumnBuilder, cells: &mut usize, row: usize, cell: Cell<'_>) {
    (*cells..row).for_each(|_| builder.push(Cell::Null));
    match cell {
        // Unlike `push`, this is small enough to be inlined.
        Cell::Word(word) => builder.extend([word]),
        _ => builder.push(cell),
    }
    *cells = row + 1;
}

/// The cell for `datum`, if it is of the kind that `ty` holds and within its range.
#[inline(always)]
fn datum_cell<'a>(datum: Datum<'a>, ty: Type, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    Some(Cell::Word(match (datum, ty) {
        (Datum::Bytes(bytes), Type::Bytes) => return Some(Cell::Bytes(bytes)),
        (Datum::Boolean(flag), Type::Boolean) => flag.into(),
        (Datum::Exact { units, scale: 0 }, Type::Integer) => units.try_into().ok()?,
        (Datum::Exact { units, scale: from }, Type::Decimal { precision, scale }) => {
            let fits =
                from == scale && units.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)];
            let units = if fits {
                units
            } else {
                Number::from_units(units, from).units(precision, scale)?
            };
            return Some(decimal_cell(units, ty, scratch));
        }
        (Datum::Double(double), Type::Double) => double_to_word(double),
        (Datum::Time(time) | Datum::Local(time), Type::Timestamp(TimeUnit::Micros)) => {
            time.micros()?
        }
        (Datum::Time(time) | Datum::Local(time), Type::Timestamp(TimeUnit::Nanos)) => {
            time.nanos()?
        }
        _ => return None,
    }))
}

#[inline]
fn decimal_cell(units: i128, ty: Type, scratch: &mut Vec<u8>) -> Cell<'_> {
    if !ty.is_bytes() {
        return Cell::Word(units as i64);
    }
    scratch.clear();
    scratch.extend(wide_to_bytes(units));
    Cell::Bytes(scratch)
}

/// The cell that `written` stands for, if a column of type `ty` can hold it.
#[inline]
fn cell<'a>(written: &'a str, ty: Type, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    let text = written.trim_ascii();
    let word = match ty {
        Type::Text => return Some(Cell::Bytes(written.as_bytes())),
        Type::Bytes => return scalar::bytes(text, scratch).map(Cell::Bytes),
        Type::Boolean => scalar::boolean(text)?.into(),
        Type::Integer => text.parse().ok().or_else(|| Number::parse(text)?.integer())?,
        Type::Decimal { precision, scale } => {
            if let Some(units) = Plain::parse(text).and_then(|it| it.units(precision, scale)) {
                return Some(Cell::Word(units));
            }
            let units = Number::parse(text)?.units(precision, scale)?;
            return Some(decimal_cell(units, ty, scratch));
        }
        Type::Double => double_to_word(text.parse().ok()?),
        Type::Timestamp(TimeUnit::Micros) => scalar::time(text)?.micros()?,
        Type::Timestamp(TimeUnit::Nanos) => scalar::time(text)?.nanos()?,
        Type::Interval => return None,
    };
    Some(Cell::Word(word))
}
