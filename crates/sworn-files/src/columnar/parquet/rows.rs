//! A row group's pages, in the form from which the `parquet` crate decodes batches.

use std::iter::{self, Peekable};

use arrow_array::RecordBatch;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::damaged;
use super::footer::{Footer, RowGroup};
use super::page::{self, Header};
use crate::error::Problem;
use crate::input::Input;

/// The rows of one column in a row group whose cost has been checked.
pub(super) struct Rows<'a> {
    pages: Chunks<'a>,
    levels: &'a FieldLevels,
    /// `None` until the first are read.
    reader: Option<ParquetRecordBatchReader>,
    left: usize,
}

/// The chunks of that column's leaves, the first of which is at `first` in the group.
struct Chunks<'a> {
    input: &'a Input,
    metadata: &'a ParquetMetaData,
    group: &'a RowGroup,
    first: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        input: &'a Input,
        footer: &'a Footer,
        group: &'a RowGroup,
        first: usize,
        levels: &'a FieldLevels,
    ) -> Self {
        let pages = Chunks { input, metadata: &footer.metadata, group, first };
        Self { pages, levels, reader: None, left: group.rows as usize }
    }

    /// The next batch, which must have this many `rows`.
    pub(super) fn next(&mut self, rows: usize) -> Result<RecordBatch, Problem> {
        // Each layer of the crate puts its name before the cause.
        let failed = |cause: String| damaged(cause.rsplit("error: ").next().unwrap_or_default());
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                let reader = ParquetRecordBatchReader::try_new_with_row_groups(
                    self.levels,
                    &self.pages,
                    rows,
                    None,
                );
                self.reader.insert(reader.map_err(|cause| failed(cause.to_string()))?)
            }
        };
        let mut next = || reader.next().transpose().map_err(|cause| failed(cause.to_string()));
        self.left -= rows;
        match next()? {
            Some(batch) if batch.num_rows() == rows && (self.left > 0 || next()?.is_none()) => {
                Ok(batch)
            }
            _ => Err(damaged("its pages hold other rows than they count")),
        }
    }
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.group.rows as usize
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        let input = self.input.clone();
        let pages = page::headers(input.clone(), self.group.chunks[self.first + column].clone())
            .filter(|header| header.as_ref().map_or(true, Header::has_content))
            .map(move |header| header?.load(&input));
        Ok(Box::new(OneChunk(Some(Box::new(Pages::new(pages))))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// The pages of a column chunk.
pub(super) struct Pages<I: Iterator>(Peekable<I>);

impl<I: Iterator> Pages<I> {
    pub(super) fn new(pages: I) -> Self {
        Self(pages.peekable())
    }
}

impl<I: Iterator<Item = Result<Page, Problem>>> Iterator for Pages<I> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map_err(|problem| match problem {
            Problem::Unreadable { cause, .. } => ParquetError::General(cause),
            problem => ParquetError::General(problem.to_string()),
        }))
    }
}

impl<I: Iterator<Item = Result<Page, Problem>> + Send> PageReader for Pages<I> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.next().transpose()
    }

    /// Says only whether there is another page, into which a row may go on.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.peek().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
