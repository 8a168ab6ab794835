//! What a command can ask of the process that holds the write lock.

use sworn_engine::{Command, Definition};
use sworn_query::codec::{Malformed, Reader, Writer};
use sworn_query::schema::MAX_COLUMNS;
use sworn_query::{Batch, Directive, Field, Type};

use crate::delivery::Bookmark;
use crate::error::Error;
use crate::sealing::Sealing;
use crate::users::User;

/// One part of a write. A first field that is text names a stream, except in a script.
#[derive(Clone, Debug)]
pub enum Step {
    /// [`Command::Create`], with a definition that was inferred.
    Create(String, Box<Definition>),
    /// [`Command::Append`].
    Append(String, Vec<Field>, Batch),
    /// [`Command::Publish`].
    Publish(String),
    /// [`Command::Cover`].
    Cover(String),
    /// [`Command::Tick`].
    Tick(String),
    /// Moves a bookmark of the directory's owner.
    Bookmark(String, Bookmark),
    /// SQL statements that make changes.
    Script(String),
    /// Switches to the signing key that has this certificate.
    Rotate(Vec<u8>),
}

impl Sealing<'_> {
    /// Takes a step, and returns the token of each user that it creates.
    pub fn take(&mut self, step: Step) -> Result<Vec<String>, Error> {
        match step {
            Step::Create(stream, definition) => self.apply(&stream, Command::Create(*definition)),
            Step::Append(stream, fields, rows) => {
                self.apply(&stream, Command::Append(fields, rows))
            }
            Step::Publish(stream) => self.apply(&stream, Command::Publish(true)),
            Step::Cover(stream) => self.apply(&stream, Command::Cover),
            Step::Tick(stream) => self.apply(&stream, Command::Tick),
            Step::Bookmark(stream, bookmark) => self.move_bookmark(&stream, User::OWNER, &bookmark),
            Step::Rotate(certificate) => self.rotate(&certificate),
            Step::Script(sql) => {
                let directives = Directive::parse_all(&sql)?.into_iter();
                return directives
                    .filter_map(|directive| self.direct(directive).transpose())
                    .collect();
            }
        }
        .map(|()| Vec::new())
    }
}

impl Step {
    pub(crate) fn encode(&self, w: &mut Writer) {
        let mut open = |code: u8, subject: &[u8]| {
            w.byte(code);
            w.bytes(subject);
        };
        match self {
            Self::Create(stream, definition) => {
                open(0, stream.as_bytes());
                definition.encode(w);
            }
            Self::Append(stream, fields, rows) => {
                open(1, stream.as_bytes());
                w.list(fields, |field, w| {
                    w.text(&field.name);
                    field.ty.encode(w);
                });
                rows.encode(w);
            }
            Self::Publish(stream) => open(2, stream.as_bytes()),
            Self::Cover(stream) => open(3, stream.as_bytes()),
            Self::Tick(stream) => open(4, stream.as_bytes()),
            Self::Bookmark(stream, Bookmark { name, from, to }) => {
                open(5, stream.as_bytes());
                [name, from, to].into_iter().for_each(|text| w.text(text));
            }
            Self::Script(sql) => open(6, sql.as_bytes()),
            Self::Rotate(certificate) => open(7, certificate),
        }
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let text = |r: &mut Reader<'_>| r.text().map(str::to_owned);
        let (code, subject) = (r.byte()?, text(r)?);
        Ok(match code {
            0 => Self::Create(subject, Box::new(Definition::decode(r)?)),
            1 => {
                let fields =
                    r.list(MAX_COLUMNS, |r| Ok(Field::new(r.text()?, Type::decode(r)?)))?;
                Self::Append(subject, fields, Batch::decode(r)?)
            }
            2 => Self::Publish(subject),
            3 => Self::Cover(subject),
            4 => Self::Tick(subject),
            5 => Self::Bookmark(subject, Bookmark { name: text(r)?, from: text(r)?, to: text(r)? }),
            6 => Self::Script(subject),
            7 => Self::Rotate(subject.into_bytes()),
            _ => return Err(Malformed::Invalid("step")),
        })
    }
}
