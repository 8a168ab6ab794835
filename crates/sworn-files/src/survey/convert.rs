//! The second pass over a chunk: its values as the cells of a batch.

use sworn_types::{Batch, Cell, Column, ColumnBuilder, Field, Type, double_to_word, wide_to_bytes};

use super::recent::Recent;
use crate::error::{Origin, Problem, Reason};
use crate::names::Names;
use crate::record::{Fault, Slice, Visitor};
use crate::rules::Rule;
use crate::value::number::{Number, POWERS_OF_TEN, Plain};
use crate::value::words::Words;
use crate::value::{Datum, Raw, scalar};

/// Builds the batch of one chunk.
///
/// It trusts nothing of the first pass, because a file can change in between.
pub(crate) struct Converter<'a> {
    fields: &'a [Field],
    names: &'a Names,
    /// The names that are no field's.
    others: Names,
    columns: Vec<Cells>,
    pub(crate) rows: usize,
    /// Whether a value belonged to none of the fields.
    pub(crate) has_stray_value: bool,
    scratch: Vec<u8>,
}

/// A column in the making.
struct Cells {
    builder: ColumnBuilder,
    /// How many it has, which lags behind the rows after a null.
    count: usize,
    recent: Recent,
}

impl Cells {
    /// Fills the rows before `row` with nulls, ahead of `count` more cells.
    #[inline(always)]
    fn skip_to(&mut self, row: usize, count: usize) -> &mut ColumnBuilder {
        (self.count..row).for_each(|_| self.builder.push(Cell::Null));
        self.count = row + count;
        &mut self.builder
    }

    #[inline(always)]
    fn put(&mut self, row: usize, cell: Cell<'_>) {
        let word = match cell {
            Cell::Word(word) => word,
            Cell::Bytes(bytes) => self.intern(bytes),
            Cell::Null => return,
        };
        // Unlike `push`, this is small enough to be inlined.
        self.skip_to(row, 1).extend([word]);
    }

    /// Adds the `words` of `slice` from the row `first` on, unless a key stands for no text.
    fn extend(&mut self, first: usize, slice: Slice<'_>, words: &Words) -> Option<()> {
        let interned = match words.ty {
            Type::Text => Some(self.intern_keys(slice, words)?),
            _ => None,
        };
        for (place, run) in words.runs() {
            let builder = self.skip_to(first + place, run.len());
            match &interned {
                Some(interned) => builder.extend(run.iter().map(|&key| interned[key as usize])),
                None => builder.extend(run.iter().copied()),
            }
        }
        Some(())
    }

    /// By key, the word of each string that `slice` has, and a negative number for any other.
    fn intern_keys(&mut self, slice: Slice<'_>, keys: &Words) -> Option<Vec<i64>> {
        let mut words = vec![-1; keys.bounds[1] as usize];
        for (first, run) in keys.runs() {
            for (place, &key) in (first..).zip(run) {
                let word = words.get_mut(key as usize)?;
                if *word < 0 {
                    *word = self.builder.intern(slice.text(place)?.text.as_bytes());
                }
            }
        }
        Some(words)
    }

    #[inline(always)]
    fn intern(&mut self, bytes: &[u8]) -> i64 {
        self.recent.word(bytes, || self.builder.intern(bytes))
    }
}

impl<'a> Converter<'a> {
    /// A converter with room for `rows` rows. `names` are those of `fields`.
    pub(crate) fn new(fields: &'a [Field], names: &'a Names, rows: usize) -> Self {
        let cells = |&Field { ty, .. }: &Field| {
            let recent = Recent::new(if ty.is_bytes() { rows } else { 0 });
            Cells { builder: ColumnBuilder::new(ty, rows), count: 0, recent }
        };
        let (columns, (others, scratch)) = (fields.iter().map(cells).collect(), Default::default());
        Self { fields, names, others, columns, rows: 0, has_stray_value: false, scratch }
    }

    pub(crate) fn finish(self) -> Batch {
        let column = |mut cells: Cells| {
            if cells.count == 0 {
                return Column::all_null(cells.builder.ty(), self.rows);
            }
            cells.skip_to(self.rows, 0);
            cells.builder.finish()
        };
        Batch::new(self.columns.into_iter().map(column).collect())
    }

    /// The type of a column, if it is a field.
    pub(crate) fn ty(&self, column: usize) -> Option<Type> {
        self.fields.get(column).map(|field| field.ty)
    }

    /// Takes a field's value as its word.
    #[inline(always)]
    pub(crate) fn word(&mut self, column: usize, word: i64) {
        self.columns[column].put(self.rows, Cell::Word(word));
    }

    /// Takes a field's words in the rows from `first` on.
    #[inline]
    pub(crate) fn words(&mut self, column: usize, first: usize, words: &[i64]) {
        self.columns[column].skip_to(first, words.len()).extend(words.iter().copied());
    }

    /// Takes the value of a field of text, and gives its number among the distinct ones so far.
    #[inline(always)]
    pub(crate) fn text(&mut self, column: usize, text: &str) -> usize {
        let cells = &mut self.columns[column];
        let word = cells.intern(text.as_bytes());
        cells.put(self.rows, Cell::Word(word));
        word as usize
    }

    /// Takes all the values of `slice`, which are `words` if it has them.
    pub(crate) fn take(
        &mut self,
        column: usize,
        slice: Slice<'_>,
        words: Option<&Words>,
    ) -> Result<(), Fault> {
        let first = self.rows;
        let words = words.filter(|words| self.ty(column).is_some_and(|ty| holds(ty, words)));
        if words.is_some_and(|words| self.columns[column].extend(first, slice, words).is_some()) {
            return Ok(());
        }
        for place in 0..slice.rows {
            self.rows = first + place;
            slice.visit(place, column, self)?;
        }
        self.rows = first;
        Ok(())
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
        let Some(cells) = self.columns.get_mut(column) else {
            self.has_stray_value = true;
            return Ok(());
        };
        match cell(raw.text, cells.builder.ty(), &mut self.scratch) {
            Some(cell) => {
                cells.put(self.rows, cell);
                Ok(())
            }
            None if scalar::is_null(raw.text.trim_ascii()) => Ok(()),
            None => Err(self.misfit(column, raw.text)),
        }
    }

    #[inline(always)]
    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        if let Some(cells) = self.columns.get_mut(column)
            && let Some(cell) = datum_cell(datum, cells.builder.ty(), &mut self.scratch)
        {
            cells.put(self.rows, cell);
            return Ok(());
        }
        datum.as_text(|raw| self.value(column, raw))
    }

    fn slice(&mut self, column: usize, slice: Slice<'_>) -> Result<bool, Fault> {
        self.take(column, slice, slice.words().as_ref()).and(Ok(true))
    }

    #[inline]
    fn end_row(&mut self, _: usize) -> Result<(), Problem> {
        self.rows += 1;
        Ok(())
    }
}

/// Whether a column of type `ty` holds `words` as they are.
fn holds(ty: Type, words: &Words) -> bool {
    match (ty, words.ty) {
        (Type::Decimal { precision, scale }, Type::Decimal { scale: own, .. }) => {
            !ty.is_bytes() && scale == own && words.has_at_most(precision)
        }
        (_, own) => ty == own,
    }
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
        (Datum::Time(time) | Datum::Local(time), Type::Timestamp(unit)) => time.count(unit)?,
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
        Type::Timestamp(unit) => scalar::time(text)?.count(unit)?,
        Type::Interval => return None,
    };
    Some(Cell::Word(word))
}
