//! A table of any size, cut into Arrow streams that each fit in one write.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use sworn_protocol::MAX_BODY_BYTES;

/// With room for the mark that ends a stream.
const MAX_BYTES: usize = MAX_BODY_BYTES - 8;
/// A longer batch is halved before it is encoded, so that little work is lost if it does not fit.
const PIECE_ROWS: usize = 1 << 14;

/// The same batches always give the same parts, and no batches give one part with no rows.
pub(crate) struct Parts<R> {
    batches: R,
    /// Rows that were read and are in no part yet, with the next at the end.
    waiting: Vec<RecordBatch>,
    has_ended: bool,
}

impl<R: RecordBatchReader> Parts<R> {
    pub(crate) fn new(batches: R) -> Self {
        Self { batches, waiting: Vec::new(), has_ended: false }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(crate) fn next_part(&mut self) -> Result<Vec<u8>, ArrowError> {
        let schema = self.batches.schema();
        let (mut writer, mut is_empty) = (StreamWriter::try_new(Vec::new(), &schema)?, true);
        while let Some(piece) = self.next_piece()? {
            let before = writer.get_ref().len();
            writer.write(&compact(&piece)?)?;
            if writer.get_ref().len() <= MAX_BYTES {
                is_empty = false;
            } else if !is_empty {
                writer.get_mut().truncate(before);
                self.waiting.push(piece);
                return writer.into_inner();
            } else if piece.num_rows() > 1 {
                // The old writer takes the piece's dictionaries to have been sent.
                writer = StreamWriter::try_new(Vec::new(), &schema)?;
                self.halve(&piece);
            } else {
                let why = format!("a row has over {} MiB", MAX_BODY_BYTES >> 20);
                return Err(ArrowError::InvalidArgumentError(why));
            }
        }
        self.has_ended = true;
        writer.into_inner()
    }

    fn next_piece(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        loop {
            match self.waiting.pop().map(Ok).or_else(|| self.batches.next()).transpose()? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) if batch.num_rows() > PIECE_ROWS => self.halve(&batch),
                piece => return Ok(piece),
            }
        }
    }

    fn halve(&mut self, batch: &RecordBatch) {
        let (rows, half) = (batch.num_rows(), batch.num_rows() / 2);
        self.waiting.extend([batch.slice(half, rows - half), batch.slice(0, half)]);
    }
}

/// A slice shares its whole table's strings and dictionaries. Those of other rows must not be sent:
/// they would fill the write, and the caller may have filtered them out on purpose.
fn compact(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let arrays = batch.columns().iter().map(compact_array).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), arrays, &options)
}

fn compact_array(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Dictionary(..) => {
            let used = garbage_collect_any_dictionary(array.as_any_dictionary())?;
            let used = used.as_any_dictionary();
            used.with_values(compact_array(used.values())?)
        }
        _ => Arc::clone(array),
    })
}
