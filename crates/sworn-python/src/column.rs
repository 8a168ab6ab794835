//! One column of an answer, held in Arrow's layout wherever that has room for its values.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use sworn_client::Error;
use sworn_query::{Kind, array_elements};
use sworn_types::{Type, Value};

use crate::arrays;

/// The values of a column, in the chunks in which they were verified.
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) kind: Kind,
    chunks: Vec<Chunk>,
}

enum Chunk {
    /// In the usual type of a plain column.
    Packed(ArrayRef),
    /// Some do not fit that type, and which one they all need is known only at the end.
    Loose(Vec<Value>),
}

/// How many elements each array of a chunk has, unless it is null.
type Lengths = Vec<Option<usize>>;

/// The library that is to read some arrays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Consumer {
    Any,
    /// It has no interval with months, and no decimal of over 38 digits.
    Polars,
}

impl Column {
    pub(crate) fn new(name: String, ty: Type, kind: Kind) -> Self {
        Self { name, ty, kind, chunks: Vec::new() }
    }

    pub(crate) fn push(&mut self, values: &[&Value]) {
        let packed = arrays::encode(&arrays::usual(self.ty, Kind::Plain), values);
        let loose = || Chunk::Loose(values.iter().copied().cloned().collect());
        self.chunks.push(packed.map_or_else(loose, Chunk::Packed));
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Cow<'_, Value>> {
        self.chunks.iter().flat_map(Chunk::values)
    }

    /// If it holds arrays: a column of all their elements, and the length of each, chunk by chunk.
    pub(crate) fn elements(&self) -> Result<Option<(Self, Vec<Lengths>)>, Error> {
        let Kind::Array(ty, &kind) = self.kind else { return Ok(None) };
        let (mut elements, mut lengths) = (Self::new(self.name.clone(), ty, kind), Vec::new());
        for chunk in &self.chunks {
            let parse = |value: Cow<'_, Value>| match &*value {
                Value::Text(array) => array_elements(array, ty).map(Some),
                _ => Ok(None),
            };
            let lists = chunk.values().map(parse).collect::<Result<Vec<_>, _>>();
            let lists = lists.map_err(|why| Error::invalid(format!("{:?}: {why}", self.name)))?;
            elements.push(&Vec::from_iter(lists.iter().flatten().flatten()));
            lengths.push(lists.iter().map(|list| list.as_ref().map(Vec::len)).collect());
        }
        Ok(Some((elements, lengths)))
    }

    /// An array for each chunk, all of the first type that holds every value exactly.
    pub(crate) fn to_arrays(&self, consumer: Consumer) -> Result<Vec<ArrayRef>, Error> {
        let arrays = match self.elements()? {
            Some((elements, lengths)) => {
                let elements = elements.to_arrays(consumer)?;
                elements.into_iter().zip(lengths).map(|(it, lengths)| lists(it, &lengths)).collect()
            }
            None => self.encode(&arrays::usual(self.ty, self.kind), consumer).or_else(|| {
                let decimals = self.values().filter_map(|value| value.to_decimal());
                let scale = decimals.map(|it| it.trimmed(0).scale()).max().unwrap_or(0);
                let wider = arrays::wider(self.ty, self.kind, scale);
                wider.iter().find_map(|ty| self.encode(ty, consumer))
            }),
        };
        arrays.ok_or_else(|| {
            let library = if consumer == Consumer::Polars { "Polars" } else { "Arrow" };
            Error::invalid(format!(
                "{library} has no type that holds all of {:?} exactly; round or cast it, or use rows()",
                self.name
            ))
        })
    }

    fn encode(&self, ty: &DataType, consumer: Consumer) -> Option<Vec<ArrayRef>> {
        let arrays = self.chunks.iter().map(|chunk| chunk.encode(ty));
        match (consumer, ty) {
            (Consumer::Polars, DataType::Decimal256(..)) => None,
            (Consumer::Polars, &arrays::CALENDAR) => {
                arrays.map(|array| arrays::in_parts(&array?)).collect()
            }
            _ => arrays.collect(),
        }
    }
}

impl Chunk {
    fn values(&self) -> Box<dyn Iterator<Item = Cow<'_, Value>> + '_> {
        match self {
            Self::Packed(array) => {
                let value = |row| Cow::Owned(arrays::decode(array, row).unwrap_or(Value::Null));
                Box::new((0..array.len()).map(value))
            }
            Self::Loose(values) => Box::new(values.iter().map(Cow::Borrowed)),
        }
    }

    fn encode(&self, ty: &DataType) -> Option<ArrayRef> {
        match self {
            Self::Packed(array) if array.data_type() == ty => Some(Arc::clone(array)),
            _ => {
                let values = Vec::from_iter(self.values());
                arrays::encode(ty, &Vec::from_iter(values.iter().map(|value| &**value)))
            }
        }
    }
}

fn lists(elements: ArrayRef, lengths: &[Option<usize>]) -> Option<ArrayRef> {
    i32::try_from(elements.len()).ok()?;
    let field = Field::new_list_field(elements.data_type().clone(), true);
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let nulls = NullBuffer::from_iter(lengths.iter().map(Option::is_some));
    Some(Arc::new(ListArray::try_new(field.into(), offsets, elements, Some(nulls)).ok()?))
}
