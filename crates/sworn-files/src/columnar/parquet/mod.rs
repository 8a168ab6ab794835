//! A Parquet file, as batches of flat columns. Row groups are decoded side by side on all cores,
//! and so are their columns. A large group is decoded a batch at a time, to bound memory.
//!
//! The `parquet` crate decodes the values. The footer and the pages are read here, because its
//! own reader recurses, allocates and decompresses as far as a file tells it to: see
//! `a_schema_that_would_fill_the_stack_is_refused` and `pages_that_would_fill_memory_are_refused`.

mod calendar;
mod codec;
mod cost;
mod flatten;
mod footer;
mod int96;
mod page;
mod rows;
mod thrift;

use std::borrow::Cow;
use std::fmt::Display;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Fields};
use parquet::arrow::{
    FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema,
};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use rayon::prelude::*;

use self::cost::Cost;
use self::flatten::flatten;
use self::footer::{Footer, RowGroup};
use self::rows::Rows;
use super::Batch;
use crate::error::{Error, Problem};
use crate::input::{Budget, Input, contain};
use crate::value::array::{Array, Dictionary, Kind};

pub(super) const FORMAT: &str = "Parquet";
/// Fewer cells than this are decoded sooner than another thread wakes.
const TASK_CELLS: usize = 4096;
/// The most that the row groups which are decoded together could take, and the most of their columns.
const WAVE_BYTES: u64 = 256 << 20;
const WAVE_CHUNKS: usize = 4096;

/// A file whose pages have been checked for what they cost.
#[derive(Debug)]
pub(super) struct File {
    footer: Footer,
    columns: Vec<Column>,
    budget: Budget,
}

/// A column at the top of the schema, with all that is nested in it.
#[derive(Debug)]
struct Column {
    /// As if it were alone in the file, and the place that its first leaf really has.
    schema: SchemaDescriptor,
    first: usize,
    levels: FieldLevels,
    /// If it is plain text, those by which it is decoded as keys to a dictionary.
    keyed: Option<FieldLevels>,
    /// The names of the INT96 leaves in which some time has nanoseconds. The others are read as
    /// microseconds, which reach the years 0 to 9999.
    in_nanos: Vec<String>,
}

impl File {
    /// The flat columns and the layout of `input`.
    pub(super) fn open(input: &Input, budget: &Budget) -> Result<(Fields, Self), Problem> {
        contain(FORMAT, || {
            let (mut footer, mut cost) = (Footer::read(input)?, Cost::new(input, budget));
            let schema = footer.metadata.file_metadata().schema_descr_ptr();
            footer.groups.iter_mut().try_for_each(|group| cost.check(&schema, group))?;
            footer.groups.retain(|group| group.rows > 0);
            let (mut fields, mut columns, mut first) = (Vec::new(), Vec::new(), 0);
            for root in schema.root_schema().get_fields() {
                let Some((flat, column)) = Column::new(input, &footer, root, first)? else {
                    continue;
                };
                first += column.schema.num_columns();
                fields.extend_from_slice(&flat);
                columns.push(column);
            }
            if columns.is_empty() {
                return Err(damaged("it has no columns"));
            }
            Ok((fields.into(), Self { footer, columns, budget: budget.clone() }))
        })?
    }

    pub(super) fn batches<'a>(
        &'a self,
        input: &'a Input,
    ) -> impl Iterator<Item = Result<Batch, Error>> {
        let batches = self.waves().flat_map(move |wave| {
            let (alone, together) = wave.split_at(usize::from(wave.len() == 1));
            let decode = |group| Vec::from_iter(self.group_batches(input, group));
            let decoded = Vec::from_par_iter(together.par_iter().map(decode));
            let alone = alone.iter().flat_map(move |group| self.group_batches(input, group));
            alone.chain(decoded.into_iter().flatten())
        });
        let mut all = 0;
        batches.map(move |batch| {
            let paid = batch.and_then(|(batch, bytes)| {
                all += bytes;
                self.budget.check(all).map(|()| batch)
            });
            paid.map_err(|problem| input.bad_file(problem))
        })
    }

    /// The row groups, a few at a time. The first comes alone, since a caller may want no more.
    fn waves(&self) -> impl Iterator<Item = &[RowGroup]> {
        let (mut groups, mut most) = (&self.footer.groups[..], 1);
        iter::from_fn(move || {
            let totals = groups.iter().take(most).scan(0u64, |total, group| {
                *total = total.saturating_add(group.bytes);
                Some(*total)
            });
            most = (2 * most).min(WAVE_CHUNKS / self.columns.len());
            groups.split_off(..totals.take_while(|total| *total <= WAVE_BYTES).count().max(1))
        })
    }

    /// The batches of a group, up to the first that fails.
    fn group_batches<'a>(
        &'a self,
        input: &'a Input,
        group: &'a RowGroup,
    ) -> impl Iterator<Item = Result<(Batch, u64), Problem>> {
        let open = |column: &'a Column| {
            let keyed = column.keyed.as_ref().filter(|_| group.chunks[column.first].has_only_keys);
            Rows::new(input, &self.footer, group, column.first, keyed.unwrap_or(&column.levels))
        };
        let mut readers = Some(Vec::from_iter(self.columns.iter().map(open)));
        group.batches().map_while(move |rows| {
            Some(self.batch(group, readers.as_mut()?, rows).inspect_err(|_| readers = None))
        })
    }

    /// The next `rows` of each column, and what they would take with no dictionaries.
    fn batch(
        &self,
        group: &RowGroup,
        readers: &mut [Rows<'_>],
        rows: usize,
    ) -> Result<(Batch, u64), Problem> {
        let decode = |(column, reader): (&Column, &mut Rows<'_>)| {
            let flat = flatten(&reader.next(rows)?, &column.schema, &column.in_nanos)?;
            if self.footer.is_julian {
                calendar::check(&flat)?;
            }
            flat.columns().iter().map(measured).collect::<Result<Vec<_>, _>>()
        };
        let tasks = self.columns.par_iter().zip(readers).with_min_len(TASK_CELLS.div_ceil(rows));
        let columns = Vec::from_par_iter(tasks.map(|task| contain(FORMAT, || decode(task))?));
        let columns = columns.into_iter().collect::<Result<Vec<_>, _>>()?;
        let (arrays, widths): (_, Vec<usize>) = columns.into_iter().flatten().unzip();
        let stored = group
            .chunks
            .iter()
            .map(|it| it.pages.end - it.pages.start)
            .fold(0, u64::saturating_add);
        let batch = Batch::new(arrays, rows, stored.saturating_mul(rows as u64) / group.rows);
        let bytes = batch.string_bytes + (widths.iter().sum::<usize>() * rows) as u64;
        Ok((batch, bytes))
    }
}

impl Column {
    /// The column for `root` and its flat fields, unless it has no leaves.
    fn new(
        input: &Input,
        footer: &Footer,
        root: &TypePtr,
        first: usize,
    ) -> Result<Option<(Fields, Self)>, Problem> {
        let alone = Type::group_type_builder("").with_fields(vec![Arc::clone(root)]).build();
        let schema = SchemaDescriptor::new(Arc::new(alone.map_err(damaged)?));
        if schema.num_columns() == 0 {
            return Ok(None);
        }
        let levels =
            |mask, hint| parquet_to_arrow_field_levels(&schema, mask, hint).map_err(damaged);
        // Parquet's own types are fewer than those that an Arrow writer may have noted.
        let nested = parquet_to_arrow_schema(&schema, None).map_err(damaged)?;
        let keys = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        let hint = Fields::from(vec![Field::new(root.name(), keys, true)]);
        let is_text = *nested.field(0).data_type() == DataType::Utf8;
        let keyed = is_text.then(|| levels(ProjectionMask::all(), Some(&hint))).transpose()?;

        let leaves = schema.columns().iter().enumerate();
        let times = leaves.filter(|(_, leaf)| leaf.max_rep_level() == 0 && int96::is_int96(leaf));
        let mut in_nanos = Vec::new();
        for (place, leaf) in times {
            let levels = levels(ProjectionMask::leaves(&schema, [place]), None)?;
            for group in &footer.groups {
                let mut reader = Rows::new(input, footer, group, first, &levels);
                for rows in group.batches() {
                    let flat = reader.next(rows)?.normalize(".", None).map_err(damaged)?;
                    if int96::needs_nanos(flat.column(0))
                        && !in_nanos.contains(&leaf.path().string())
                    {
                        in_nanos.push(leaf.path().string());
                    }
                }
            }
        }
        let flat = flatten(&RecordBatch::new_empty(Arc::new(nested)), &schema, &in_nanos)?;
        let levels = levels(ProjectionMask::all(), None)?;
        Ok(Some((flat.schema().fields.clone(), Self { schema, first, levels, keyed, in_nanos })))
    }
}

/// A flat column, and the bytes of each of its cells.
fn measured(flat: &ArrayRef) -> Result<(Array, usize), Problem> {
    let array = match flat.as_any_dictionary_opt() {
        Some(keyed) => {
            let mut dictionary = Dictionary::default();
            dictionary.push(Array::new(Kind::Text, keyed.values()));
            Array::of_keys(keyed.keys(), &dictionary)
        }
        None => Array::new(Kind::of(flat.data_type()).ok_or_else(thrift::malformed)?, flat),
    };
    Ok((array.measured(), flat.data_type().primitive_width().unwrap_or(size_of::<i32>())))
}

/// The bytes in `range`, or those up to the end of the file.
fn read(input: &Input, range: Range<u64>) -> Result<Cow<'_, [u8]>, Problem> {
    input.read(range).map_err(damaged)
}

fn damaged(cause: impl Display) -> Problem {
    Problem::Unreadable { format: FORMAT, cause: cause.to_string() }
}
