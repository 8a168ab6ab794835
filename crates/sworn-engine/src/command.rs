//! Commands: the only way in which a stream changes.

use sworn_proof::{Layout, LayoutKind};
use sworn_query::codec::{Malformed, Reader, Writer};
use sworn_query::schema::MAX_COLUMNS;
use sworn_query::{Batch, Field, Schema, Type};

use crate::SealError;

/// One change to a stream.
#[derive(Clone, Debug)]
pub enum Command {
    /// Starts the stream.
    Create(Definition),
    /// Adds each of these columns, or widens it.
    Evolve(Vec<Field>),
    /// Appends rows, whose columns are the schema's [`fields`](Schema::fields).
    Append(Batch),
    /// Lets anyone read the stream.
    Publish,
    /// Builds the covers that the layout asks for and the stream lacks.
    Cover,
}

/// A new stream's columns and layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    schema: Schema,
    layout: Layout,
}

impl Definition {
    /// Checks that the layout can be built over this schema.
    pub fn new(
        schema: Schema,
        kind: LayoutKind,
        index: &[String],
        block_rows: u32,
    ) -> Result<Self, SealError> {
        let mut ids = Vec::new();
        for name in index {
            ids.extend(Some(schema.require(name)?).filter(|id| !ids.contains(id)));
        }
        let refuse = |why| Err(SealError::Layout(why));
        match (kind, ids.len()) {
            _ if !Layout::BLOCK_ROWS.contains(&block_rows) => {
                refuse("a block holds from 1 to 65536 rows")
            }
            (LayoutKind::Tm, 2..) => {
                refuse("the layout tm sorts by one column; index one, or use tmkd")
            }
            (LayoutKind::Dmkd, 0 | 2..) => {
                refuse("the layout dmkd needs exactly one indexed column")
            }
            (_, Layout::MAX_COLUMNS..) => refuse("a stream can have at most 15 indexed columns"),
            _ => Ok(Self {
                schema,
                layout: Layout { kind, block_rows, index: ids, rollups: Vec::new() },
            }),
        }
    }

    pub(crate) fn into_parts(self) -> (Schema, Layout) {
        (self.schema, self.layout)
    }
}

impl Command {
    /// Writes the command.
    pub fn encode(&self, w: &mut Writer) {
        match self {
            Self::Create(Definition { schema, layout }) => {
                w.byte(0);
                schema.encode(w);
                layout.encode(w);
            }
            Self::Evolve(fields) => {
                w.byte(1);
                w.list(fields, |field, w| {
                    w.text(&field.name);
                    field.ty.encode(w);
                });
            }
            Self::Append(batch) => {
                w.byte(2);
                batch.encode(w);
            }
            Self::Publish => w.byte(3),
            Self::Cover => w.byte(4),
        }
    }

    /// Reads a command.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match r.byte()? {
            0 => {
                let schema = Schema::decode(r)?;
                Self::Create(Definition { layout: Layout::decode(&schema, r)?, schema })
            }
            1 => {
                Self::Evolve(r.list(MAX_COLUMNS, |r| Ok(Field::new(r.text()?, Type::decode(r)?)))?)
            }
            2 => Self::Append(Batch::decode(r)?),
            3 => Self::Publish,
            4 => Self::Cover,
            _ => return Err(Malformed::Invalid("command")),
        })
    }
}
