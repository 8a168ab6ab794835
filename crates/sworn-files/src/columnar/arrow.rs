//! Arrow IPC, in the stream format and the file format.
//!
//! `arrow-ipc` decodes the schema and each batch. A server reads these bytes from producers, so
//! what a message stands for is paid for here first: the crate inflates as much as a buffer
//! states (`compressed_batches_are_read_within_a_limit`), and copies a whole dictionary for each
//! delta (`many_deltas_cost_no_more_than_their_size`).

use std::collections::HashMap;
use std::iter;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_ipc::{self as ipc, Endianness, MetadataVersion};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};

use super::message::{self, BAD_METADATA, Framing, NO_SCHEMA, PREFIX_BYTES, STRAY_MESSAGE, Stored};
use super::{Batch, CELL_BYTES, value_type};
use crate::error::{Error, Problem};
use crate::input::{Input, contain};
use crate::limits::{MAX_EXPANSION, MAX_INFLATED_BYTES};
use crate::value::array::{Array, Dictionary, Kind};

const FORMAT: &str = "Arrow";
/// What any input's values may take, however small it is.
const FREE_BYTES: u64 = 8 << 20;
const MISMATCH: Problem = Problem::Damaged("a batch does not match the schema");

/// How the batches of an input are laid out, and where they are.
#[derive(Debug)]
pub(super) struct File {
    /// That of a batch, which has keys in the place of a dictionary's values.
    schema: SchemaRef,
    /// For each column that has a dictionary, its id and the schema of its messages.
    dictionaries: Vec<Option<(i64, SchemaRef)>>,
    places: Places,
}

/// Where the messages after the schema are.
#[derive(Debug)]
enum Places {
    /// One after another, from this offset.
    From(u64),
    /// At these offsets.
    Listed(Vec<u64>),
}

impl File {
    /// The columns and the layout of `input`, unless that is not Arrow data.
    pub(super) fn detect(input: &Input) -> Result<Option<(Fields, Self)>, Error> {
        let file = match Framing::detect(&input.read(0..PREFIX_BYTES as u64)?) {
            None => return Ok(None),
            Some(Framing::Stream) => Stored::read(input, 0)?.ok_or(NO_SCHEMA).and_then(|first| {
                Self::new(
                    message::parse(&first.metadata)?.header_as_schema(),
                    Places::From(first.bytes()),
                )
            }),
            Some(Framing::File) => {
                message::footer(&message::read_footer(input)?).and_then(|footer| {
                    // A file's dictionaries hold for all its batches, wherever they are written.
                    let blocks =
                        [footer.dictionaries(), footer.recordBatches()].into_iter().flatten();
                    let offsets = blocks.flatten().map(|block| message::size(block.offset()));
                    Self::new(footer.schema(), Places::Listed(offsets.collect::<Result<_, _>>()?))
                })
            }
        };
        file.map(Some).map_err(|problem| input.bad_file(problem))
    }

    fn new(written: Option<ipc::Schema<'_>>, places: Places) -> Result<(Fields, Self), Problem> {
        let written = written.ok_or(NO_SCHEMA)?;
        let columns = written.fields().filter(|columns| !columns.is_empty());
        let columns = columns.ok_or(Problem::Damaged("it has no columns"))?;
        if written.endianness() != Endianness::Little {
            return Err(Problem::Damaged("it is not little-endian"));
        }
        let schema = contain(FORMAT, || ipc::convert::try_fb_to_schema(written))?;
        let fields = schema.or(Err(BAD_METADATA))?.fields;
        let dictionaries = columns.iter().zip(&fields).map(|(column, field)| {
            Some((column.dictionary()?.id(), stored_as([value_type(field.data_type())])))
        });
        let (dictionaries, schema) =
            (dictionaries.collect(), stored_as(fields.iter().map(|it| it.data_type())));
        Ok((fields, Self { schema, dictionaries, places }))
    }

    /// The batches in order, each with the dictionaries that hold for it.
    pub(super) fn batches<'a>(
        &'a self,
        input: &'a Input,
        kinds: &'a [Kind],
    ) -> impl Iterator<Item = Result<Batch, Error>> {
        let budget = input.bytes().saturating_mul(MAX_EXPANSION).saturating_add(FREE_BYTES);
        let mut decoder =
            Decoder { file: self, kinds, dictionaries: HashMap::new(), budget, inflatable: budget };
        self.messages(input).filter_map(move |message| {
            message.and_then(|it| decoder.take(it).map_err(|it| input.bad_file(it))).transpose()
        })
    }

    fn messages<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = Result<Stored<'a>, Error>> {
        let (mut count, mut bytes) = (0, 0);
        let damaged = |how| Some(Err(input.bad_file(Problem::Damaged(how))));
        iter::from_fn(move || {
            let offset = match &self.places {
                Places::From(start) => Some(start + bytes).filter(|&at| at < input.bytes())?,
                Places::Listed(offsets) => *offsets.get(count)?,
            };
            let message = Stored::read(input, offset).transpose();
            count += 1;
            bytes += message.iter().flatten().map(Stored::bytes).sum::<u64>();
            match message {
                None if offset + PREFIX_BYTES as u64 != input.bytes() => {
                    damaged("more follows the end of its stream")
                }
                _ if bytes > input.bytes() => damaged("its messages overlap"),
                message => message,
            }
        })
    }
}

/// The schema by which the crate is to decode columns of these types. It takes text for bytes, so
/// that a string which is not UTF-8 is one bad row, and none is checked before it is paid for.
fn stored_as<'a>(types: impl IntoIterator<Item = &'a DataType>) -> SchemaRef {
    let stored = types.into_iter().map(|ty| match ty {
        DataType::Dictionary(keys, _) => *keys.clone(),
        DataType::Utf8 => DataType::Binary,
        DataType::LargeUtf8 => DataType::LargeBinary,
        DataType::Utf8View => DataType::BinaryView,
        ty => ty.clone(),
    });
    Arc::new(Schema::new(Fields::from_iter(stored.map(|ty| Field::new("", ty, true)))))
}

/// Takes the messages of an input in order.
struct Decoder<'a> {
    file: &'a File,
    kinds: &'a [Kind],
    dictionaries: HashMap<i64, Dictionary>,
    /// What the values still to come may take, and what their compressed buffers may.
    budget: u64,
    inflatable: u64,
}

impl Decoder<'_> {
    /// Takes account of a message, and gives its rows if it has any.
    fn take(&mut self, message: Stored<'_>) -> Result<Option<Batch>, Problem> {
        let (bytes, body) = (message.bytes(), Buffer::from_vec(message.body.into_owned()));
        let metadata = message::parse(&message.metadata)?;
        let columns = self.file.dictionaries.iter().zip(self.kinds);
        if let Some(update) = metadata.header_as_dictionary_batch() {
            let mut users =
                columns.filter_map(|(dictionary, kind)| Some((dictionary.as_ref()?, *kind)));
            let ((id, schema), kind) =
                users.find(|((id, _), _)| *id == update.id()).ok_or(STRAY_MESSAGE)?;
            let arrays = self.decode(update.data().ok_or(STRAY_MESSAGE)?, &body, schema)?;
            let dictionary = self.dictionaries.entry(*id).or_default();
            if !update.isDelta() {
                *dictionary = Dictionary::default();
            }
            arrays.iter().for_each(|values| dictionary.push(Array::new(kind, values)));
            return Ok(None);
        }

        let batch = metadata.header_as_record_batch().ok_or(STRAY_MESSAGE)?;
        let arrays = self.decode(batch, &body, &self.file.schema)?;
        let arrays = arrays.iter().zip(columns).map(|(array, (dictionary, kind))| {
            let array = match dictionary {
                Some((id, _)) => Array::of_keys(array, self.dictionaries.entry(*id).or_default()),
                None => Array::new(*kind, array),
            };
            let array = array.measured();
            spend(&mut self.budget, array.string_bytes).map(|()| array)
        });
        let batch = Batch::new(arrays.collect::<Result<_, _>>()?, batch.length() as usize, bytes);
        Ok(Some(batch).filter(|batch| batch.rows > 0))
    }

    fn decode(
        &mut self,
        batch: ipc::RecordBatch<'_>,
        body: &Buffer,
        schema: &SchemaRef,
    ) -> Result<Vec<ArrayRef>, Problem> {
        // The cells are paid for first, so that no loop runs over a count that is only claimed.
        let cells =
            message::size::<u64>(batch.length())?.saturating_mul(schema.fields.len() as u64);
        spend(&mut self.budget, cells.saturating_mul(CELL_BYTES))?;
        spend(&mut self.inflatable, inflated_bytes(batch, body)?)?;
        let nodes = Vec::from_iter(batch.nodes().into_iter().flatten());
        if nodes.len() != schema.fields.len()
            || nodes.iter().any(|it| it.length() != batch.length() || it.null_count() < 0)
        {
            return Err(MISMATCH);
        }
        let (schema, version) = (Arc::clone(schema), MetadataVersion::V5);
        let decode =
            || ipc::reader::read_record_batch(body, batch, schema, &HashMap::new(), None, &version);
        Ok(contain(FORMAT, decode)?.or(Err(MISMATCH))?.into_parts().1)
    }
}

/// What the compressed buffers of `batch` state that they stand for.
fn inflated_bytes(batch: ipc::RecordBatch<'_>, body: &[u8]) -> Result<u64, Problem> {
    let (mut stored, mut inflated) = (0, 0u64);
    for buffer in batch.buffers().into_iter().flatten() {
        let (start, length): (usize, usize) =
            (message::size(buffer.offset())?, message::size(buffer.length())?);
        let bytes = body.get(start..).and_then(|rest| rest.get(..length));
        let bytes = bytes.ok_or(Problem::Damaged("a buffer lies outside its message"))?;
        // The crate checks each buffer and may copy it, however many share the same bytes.
        stored += length;
        if stored > body.len() {
            return Err(Problem::Damaged("its buffers overlap"));
        }
        // A buffer starts with its plain length, or with -1 if it was left as it is.
        let stated = batch.compression().and(bytes.first_chunk().copied()).map(i64::from_le_bytes);
        inflated = inflated.saturating_add(stated.unwrap_or(0).max(0).unsigned_abs());
    }
    if inflated <= MAX_INFLATED_BYTES { Ok(inflated) } else { Err(Problem::Expands) }
}

fn spend(budget: &mut u64, bytes: u64) -> Result<(), Problem> {
    budget.checked_sub(bytes).map(|left| *budget = left).ok_or(Problem::Expands)
}
