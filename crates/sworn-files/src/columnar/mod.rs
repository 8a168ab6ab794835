//! The syntaxes whose values come in typed columns: Arrow IPC and Parquet.
//!
//! Each is decoded into batches of arrays, which go to a visitor a column at a time.

mod arrow;
pub(crate) mod message;
mod parquet;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Fields};

use crate::error::{Error, Problem};
use crate::input::Input;
use crate::limits::{MAX_FIELDS, MAX_RECORD_BYTES};
use crate::names;
use crate::record::{Fault, Run, Slice, Visitor};
use crate::value::array::{Array, Kind};

/// What a value takes in a batch, besides its string.
const CELL_BYTES: u64 = 8;

/// The columns of an input, each of a type that can be read, and where its batches are.
#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) names: Vec<String>,
    pub(crate) kinds: Vec<Kind>,
    file: File,
}

#[derive(Debug)]
enum File {
    Arrow(arrow::File),
    Parquet(Box<parquet::File>),
}

/// One or more rows.
struct Batch {
    arrays: Vec<Array>,
    rows: usize,
    string_bytes: u64,
    /// How much of the input it accounts for.
    bytes: u64,
}

impl Table {
    /// The table in `input`, unless that is text.
    pub(crate) fn detect(input: &Input) -> Result<Option<Self>, Error> {
        let bad = |problem| input.bad_file(problem);
        let (fields, file) = if let Some(budget) = &input.parquet {
            let (fields, file) = parquet::File::open(input, budget).map_err(bad)?;
            (fields, File::Parquet(Box::new(file)))
        } else if let Some((fields, file)) = arrow::File::detect(input)? {
            (fields, File::Arrow(file))
        } else {
            return Ok(None);
        };
        Self::new(&fields, file).map(Some).map_err(bad)
    }

    fn new(fields: &Fields, file: File) -> Result<Self, Problem> {
        if fields.len() > MAX_FIELDS {
            return Err(Problem::TooManyColumns);
        }
        let names = names::of_columns(fields.iter().map(|field| field.name().clone()).collect())?;
        let kinds = fields.iter().zip(&names).map(|(field, name)| {
            let ty = value_type(field.data_type());
            Kind::of(ty)
                .ok_or_else(|| Problem::ArrowType { column: name.clone(), ty: type_name(ty) })
        });
        Ok(Self { kinds: kinds.collect::<Result<_, _>>()?, names, file })
    }

    pub(crate) fn description(&self) -> &'static str {
        match self.file {
            File::Arrow(_) => "Arrow IPC",
            File::Parquet(_) => parquet::FORMAT,
        }
    }

    /// Splits and joins the batches into chunks whose values take about `most_bytes`. They end
    /// with the first error.
    pub(crate) fn chunks<'a>(
        &'a self,
        input: &'a Input,
        most_bytes: usize,
        most_rows: usize,
    ) -> impl Iterator<Item = Result<Rows<'a>, Error>> {
        let mut batches: Box<dyn Iterator<Item = Result<Batch, Error>>> = match &self.file {
            File::Arrow(file) => Box::new(file.batches(input, &self.kinds)),
            File::Parquet(file) => Box::new(file.batches(input)),
        };
        let (mut rest, mut before) = (None, 0);
        iter::from_fn(move || {
            let mut chunk = Rows { names: &self.names, slices: Vec::new(), before, bytes: 0 };
            let (mut room, mut rows) = (most_bytes.max(1), 0);
            while room > 0 && rows < most_rows {
                let next = || Some(batches.next()?.map(|batch| (Arc::new(batch), 0)));
                let (batch, start) = match rest.take().map(Ok).or_else(next) {
                    Some(Ok(next)) => next,
                    Some(Err(error)) => {
                        batches = Box::new(iter::empty());
                        return Some(Err(error));
                    }
                    None => break,
                };
                let row_bytes = batch.row_bytes();
                let end = batch.rows.min(start + room.div_ceil(row_bytes).min(most_rows - rows));
                room = room.saturating_sub((end - start) * row_bytes);
                rows += end - start;
                match end < batch.rows {
                    true => rest = Some((Arc::clone(&batch), end)),
                    false => chunk.bytes += batch.bytes,
                }
                chunk.slices.push((batch, start..end));
            }
            before += rows as u64;
            (rows > 0).then_some(Ok(chunk))
        })
    }
}

/// Consecutive rows of a table.
pub(crate) struct Rows<'a> {
    names: &'a [String],
    slices: Vec<(Arc<Batch>, Range<usize>)>,
    /// The number of rows before these.
    before: u64,
    /// The size of the batches that end here.
    pub(crate) bytes: u64,
}

impl Rows<'_> {
    /// Those of these rows that are at `places`.
    pub(crate) fn slice(&self, places: Range<usize>) -> Self {
        let mut first = 0;
        let slices = self.slices.iter().filter_map(|(batch, rows)| {
            let row = |place: usize| rows.start + place.saturating_sub(first).min(rows.len());
            let kept = row(places.start)..row(places.end);
            first += rows.len();
            (!kept.is_empty()).then(|| (Arc::clone(batch), kept))
        });
        let before = self.before + places.start as u64;
        Self { names: self.names, slices: slices.collect(), before, bytes: 0 }
    }

    /// Those of these rows that `runs` have.
    pub(crate) fn within(&self, runs: &[Run]) -> Self {
        let end = self.range().end;
        let runs = &runs[runs.partition_point(|run| run.range.end <= self.before)..];
        let place = |row: u64| row.saturating_sub(self.before) as usize;
        let slices = runs.iter().take_while(|run| run.range.start < end);
        let slices =
            slices.flat_map(|run| self.slice(place(run.range.start)..place(run.range.end)).slices);
        Self { slices: slices.collect(), ..*self }
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.before..self.before + self.count() as u64
    }

    pub(crate) fn count(&self) -> usize {
        self.slices.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Hands `visitor` the rows. Offsets count rows, not bytes.
    pub(crate) fn scan(&self, visitor: &mut impl Visitor) -> Result<(), Fault> {
        let columns = visitor.columns(self.names)?;
        let mut before = 0;
        for (batch, rows) in &self.slices {
            let shifted = |fault: Fault| fault.problem.at(before + fault.offset);
            let may_be_long =
                batch.arrays.iter().map(|it| it.longest).sum::<usize>() > MAX_RECORD_BYTES;
            let mut declined = Vec::new();
            for ((array, name), &column) in batch.arrays.iter().zip(self.names).zip(&columns) {
                let slice = Slice { name, array, start: rows.start, rows: rows.len() };
                if may_be_long || !visitor.slice(column, slice).map_err(shifted)? {
                    declined.push((column, slice));
                }
            }
            for (place, row) in rows.clone().enumerate() {
                let mut bytes = 0;
                for (column, slice) in &declined {
                    bytes += if may_be_long { slice.array.length(row) } else { 0 };
                    if bytes > MAX_RECORD_BYTES {
                        return Err(Problem::TooLong.at(before + place));
                    }
                    slice.visit(place, *column, visitor).map_err(shifted)?;
                }
                visitor.end_row(before + place + 1).map_err(|it| it.at(before + place))?;
            }
            before += rows.len();
        }
        Ok(())
    }
}

impl Batch {
    fn new(arrays: Vec<Array>, rows: usize, bytes: u64) -> Self {
        let string_bytes = arrays.iter().map(|it| it.string_bytes).fold(0, u64::saturating_add);
        Self { arrays, rows, string_bytes, bytes }
    }

    /// What the values of a row take, on average.
    fn row_bytes(&self) -> usize {
        CELL_BYTES as usize * self.arrays.len() + self.string_bytes as usize / self.rows
    }
}

/// The type of a column's values, whether they are in a dictionary or not.
fn value_type(ty: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = ty { values } else { ty }
}

/// A type's name in Arrow's specification. Only a decimal is refused for its parameters.
fn type_name(ty: &DataType) -> String {
    let shown = ty.to_string().replace(' ', "");
    let length = shown.find(|c: char| !c.is_alphabetic()).filter(|_| !ty.is_decimal());
    shown[..length.unwrap_or(shown.len())].to_owned()
}
