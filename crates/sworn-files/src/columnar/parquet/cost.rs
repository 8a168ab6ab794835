//! What it takes to decode a row group, found before any of it is decoded.
//!
//! Runs, dictionaries and shared prefixes let a few bytes stand for any number, and the crate
//! allocates by the counts that a page states.

use std::iter;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::Page;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int32Type;
use parquet::schema::types::{ColumnDescriptor, ColumnPath, SchemaDescriptor, Type};

use super::damaged;
use super::footer::{ColumnChunk, RowGroup};
use super::page::{self, Header, Kind};
use super::rows::Pages;
use super::thrift::{Thrift, malformed};
use crate::error::Problem;
use crate::input::{Budget, Input};
use crate::limits::{MAX_PAGES_BYTES, MAX_RECORD_BYTES};

const BATCH_BYTES: u64 = 32 << 20;
const BATCH_ROWS: u64 = 32 << 10;
/// A row that could take more than this is taken to be too long.
const MAX_ROW_BYTES: u64 = 256 << 20;
/// What a value takes besides its bytes: its levels, its offset, or the digits of a number.
const VALUE_BYTES: u64 = 48;

/// The cost of the row groups so far.
pub(super) struct Cost<'a> {
    input: &'a Input,
    budget: &'a Budget,
    /// What all their pages stand for.
    unpacked_bytes: u64,
}

/// The cost of a column chunk.
#[derive(Default)]
struct Chunk {
    rows: u64,
    /// The most values in a row, and how many the last row has.
    row_values: u64,
    open_values: u64,
    /// The most that a value takes. The pages that a batch ends in count as `page_bytes`, so for
    /// values that are written out this is a page's average.
    value_bytes: u64,
    dictionary_bytes: u64,
    page_bytes: u64,
}

impl<'a> Cost<'a> {
    pub(super) fn new(input: &'a Input, budget: &'a Budget) -> Self {
        Self { input, budget, unpacked_bytes: 0 }
    }

    /// Checks `group`, and notes in it how it is to be decoded.
    pub(super) fn check(
        &mut self,
        schema: &SchemaDescriptor,
        group: &mut RowGroup,
    ) -> Result<(), Problem> {
        let (mut held, mut row_bytes) = (0, 1u64);
        for (column, chunk) in schema.columns().iter().zip(&mut group.chunks) {
            let chunk = self.chunk(column, chunk, MAX_PAGES_BYTES - held)?;
            if chunk.rows != group.rows {
                return Err(damaged("a row group's count of rows is not that of its pages"));
            }
            // In a list, each value comes with the names of the structs around it.
            let names = column.path().parts().iter().map(|name| name.len() as u64).sum();
            let names = if column.max_rep_level() > 0 { names } else { 0 };
            held += chunk.dictionary_bytes + chunk.page_bytes;
            row_bytes += chunk.row_values * (VALUE_BYTES + chunk.value_bytes + names);
            if row_bytes > MAX_ROW_BYTES {
                return Err(Problem::TooLong);
            }
        }
        group.batch_rows = (BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS) as usize;
        group.bytes = row_bytes.saturating_mul(group.rows).saturating_add(held);
        Ok(())
    }

    fn chunk(
        &mut self,
        column: &ColumnDescriptor,
        chunk: &mut ColumnChunk,
        room: u64,
    ) -> Result<Chunk, Problem> {
        let value_bytes = match column.physical_type() {
            Physical::FIXED_LEN_BYTE_ARRAY => column.type_length().unsigned_abs().into(),
            _ => 0,
        };
        let mut cost = Chunk { row_values: 1, value_bytes, ..Chunk::default() };
        chunk.has_only_keys = true;
        for header in page::headers(self.input.clone(), chunk.clone()) {
            let header = header?;
            let (bytes, values) = (u64::from(header.bytes), u64::from(header.values));
            self.unpacked_bytes += bytes.max(4 * values).max(header.stored_bytes);
            self.budget.check(self.unpacked_bytes)?;
            if !header.has_content() {
                continue;
            }
            let encoding = header.encoding()?;
            let has_lengths =
                matches!(encoding, Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY);
            chunk.has_only_keys &= header.kind == Kind::Dictionary
                || matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
            match header.kind {
                Kind::Dictionary if values > 8 * bytes => return Err(malformed()),
                Kind::Dictionary => cost.dictionary_bytes += bytes + 12 * values,
                _ if has_lengths => cost.page_bytes = cost.page_bytes.max(bytes + 8 * values),
                _ => cost.page_bytes = cost.page_bytes.max(bytes),
            }
            if cost.dictionary_bytes + cost.page_bytes > room {
                return Err(Problem::LargePages);
            }

            cost.add_values(self.input, column, &header, has_lengths)?;
        }
        Ok(cost)
    }
}

impl Chunk {
    /// Takes account of a page's rows, and of how long its values can be.
    fn add_values(
        &mut self,
        input: &Input,
        column: &ColumnDescriptor,
        header: &Header,
        has_lengths: bool,
    ) -> Result<(), Problem> {
        let (bytes, values) = (u64::from(header.bytes), u64::from(header.values));
        let (is_string, is_list) =
            (column.physical_type() == Physical::BYTE_ARRAY, column.max_rep_level() > 0);
        // A large page's average could hide many long strings in a row.
        let is_measured = is_string
            && (header.kind == Kind::Dictionary
                || bytes > BATCH_BYTES && header.encoding()? == Encoding::PLAIN);
        let mut longest = if is_string { bytes / values.max(1) } else { 0 };
        let has_rows = header.kind != Kind::Dictionary;
        if is_measured || has_rows && (is_list || has_lengths) {
            let page = header.load(input)?;
            let (levels, encoded) = split(&page, column)?;
            if has_rows && is_list {
                self.add_rows(levels, column.max_rep_level(), values)?;
            }
            if is_measured {
                longest = longest_string(&encoded);
            } else if has_lengths {
                longest += longest_prefix(encoded, page.encoding(), values)?;
            }
        }
        self.rows += if has_rows && !is_list { values } else { 0 };
        self.value_bytes = self.value_bytes.max(longest);
        // An average counts some of the page's levels, and a prefix comes on top of it.
        if self.value_bytes > 3 * MAX_RECORD_BYTES as u64 { Err(Problem::TooLong) } else { Ok(()) }
    }

    /// Counts the rows in `count` repetition levels. Each level of 0 starts one.
    fn add_rows(&mut self, levels: &[u8], most: i16, mut count: u64) -> Result<(), Problem> {
        let (mut runs, width) = (Thrift(levels), u64::from(most.ilog2()) + 1);
        while count > 0 {
            let head = runs.unsigned()?;
            if head >> 1 > i32::MAX as u64 {
                return Err(malformed());
            } else if head & 1 == 0 {
                let length = count.min(head >> 1);
                self.add_run(runs.take(1)? == [0], length)?;
                count -= length;
                continue;
            }
            let length = count.min(8 * (head >> 1));
            let packed = runs.take((length * width).div_ceil(8))?;
            let is_clear = |bit: u64| packed[bit as usize / 8] >> (bit % 8) & 1 == 0;
            for level in 0..length {
                self.add_run((level * width..(level + 1) * width).all(is_clear), 1)?;
            }
            count -= length;
        }
        Ok(())
    }

    fn add_run(&mut self, starts_rows: bool, length: u64) -> Result<(), Problem> {
        match starts_rows && length > 0 {
            true => (self.rows, self.open_values) = (self.rows + length, 1),
            false => self.open_values += length,
        }
        self.row_values = self.row_values.max(self.open_values);
        if self.row_values > MAX_RECORD_BYTES as u64 { Err(Problem::TooLong) } else { Ok(()) }
    }
}

/// A data page's repetition levels, and its values.
fn split<'a>(page: &'a Page, column: &ColumnDescriptor) -> Result<(&'a [u8], Bytes), Problem> {
    let mut rest = Thrift(page.buffer());
    let mut prefixed = |most: i16, encoding: Encoding| match (most, encoding) {
        (0, _) => Ok(&[][..]),
        (_, Encoding::RLE) => {
            let length = rest.take(4)?.first_chunk().copied().map_or(0, u32::from_le_bytes);
            rest.take(length.into())
        }
        _ => Err(damaged("its levels have an encoding that is no longer in use")),
    };
    let levels = match *page {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
            let levels = prefixed(column.max_rep_level(), rep_level_encoding)?;
            prefixed(column.max_def_level(), def_level_encoding).and(Ok(levels))?
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            let levels = rest.take(rep_levels_byte_len.into())?;
            rest.take(def_levels_byte_len.into()).and(Ok(levels))?
        }
        Page::DictionaryPage { .. } => &[],
    };
    Ok((levels, page.buffer().slice_ref(rest.0)))
}

/// The length of the longest of some strings, each of which has its length before it.
fn longest_string(mut plain: &[u8]) -> u64 {
    let lengths = iter::from_fn(|| {
        let (length, rest) = plain.split_first_chunk()?;
        let length = u32::from_le_bytes(*length);
        plain = rest.get(length as usize..)?;
        Some(length)
    });
    lengths.max().unwrap_or(0).into()
}

/// The most bytes that one of a page's `count` strings takes from the one before it. Also checks
/// that the page has no more lengths than values.
fn longest_prefix(encoded: Bytes, encoding: Encoding, count: u64) -> Result<u64, Problem> {
    if encoded.is_empty() {
        return Ok(0);
    }
    let mut rest = Thrift(&encoded);
    let prefixes = skip_deltas(&mut rest, count)?;
    if encoding != Encoding::DELTA_BYTE_ARRAY {
        return Ok(0);
    }
    skip_deltas(&mut rest, count)?;
    // The lengths are decoded as the only page of a column of integers.
    let page = Page::DataPage {
        buf: encoded,
        num_values: prefixes as u32,
        encoding: Encoding::DELTA_BINARY_PACKED,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let ty = Type::primitive_type_builder("", Physical::INT32);
    let ty = Arc::new(ty.with_repetition(Repetition::REQUIRED).build().map_err(damaged)?);
    let column = Arc::new(ColumnDescriptor::new(ty, 0, 0, ColumnPath::from("")));
    let (pages, mut lengths) = (Box::new(Pages::new(iter::once(Ok(page)))), Vec::new());
    let mut reader = ColumnReaderImpl::<Int32Type>::new(column, pages);
    reader.read_records(prefixes as usize, None, None, &mut lengths).map_err(damaged)?;
    Ok(lengths.into_iter().map(i32::unsigned_abs).max().unwrap_or(0).into())
}

/// Skips integers in the delta encoding, and says how many they are, which is at `most` this.
fn skip_deltas(rest: &mut Thrift<'_>, most: u64) -> Result<u64, Problem> {
    let (block, parts, count) = (rest.unsigned()?, rest.unsigned()?, rest.unsigned()?);
    let part =
        block.checked_div(parts).filter(|part| (1..=1 << 24).contains(part) && count <= most);
    let (part, mut left) = (part.ok_or_else(malformed)?, count.saturating_sub(1));
    // The first value, and then for each block its least delta and the widths of its parts.
    rest.unsigned()?;
    while left > 0 {
        rest.unsigned()?;
        for &width in rest.take(parts)?.iter().take(left.div_ceil(part) as usize) {
            left = left.saturating_sub(part);
            // A writer may leave out the padding after the last value of all.
            rest.take((part * u64::from(width) / 8).min(rest.0.len() as u64))?;
        }
    }
    Ok(count)
}
