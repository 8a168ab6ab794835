//! A stream's columns, and the types that they have had.

use crate::codec::{Malformed, Reader, Writer};
use crate::types::Type;

/// The most columns of a stream, `_seq` included.
pub const MAX_COLUMNS: usize = 1024;
/// The longest name of a column, in bytes.
pub const MAX_NAME_BYTES: usize = 256;
const MAX_VERSIONS: usize = 1024;

/// The ID of `_seq`, a row's number in its stream.
pub const SEQ: usize = 0;
const SEQ_NAME: &str = "_seq";
/// The time column of a stream whose rows bring none.
const ARRIVAL_NAME: &str = "_arrival";
/// In a sampled stream, how many rows each one stands for. Null is 1.
const WEIGHT_NAME: &str = "_weight";

/// A stream's columns.
///
/// Columns are only ever appended, so a column's position is its stable ID. A new column
/// or a wider type makes a new version, and trees sealed under older ones stay as they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    names: Vec<String>,
    /// Never empty.
    versions: Vec<Vec<Type>>,
    time: usize,
}

/// A named, typed column of a file, a stream or an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// As it was first written.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
}

/// Why columns cannot form a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum SchemaError {
    #[error("a stream can have at most {} columns", MAX_COLUMNS - 3)]
    TooManyColumns,
    #[error("a stream's columns can change at most {} times", MAX_VERSIONS - 1)]
    TooManyVersions,
    #[error("a column's name must have from 1 to {MAX_NAME_BYTES} bytes")]
    NameLength,
    #[error("two columns are named {0:?}; names match without regard to case")]
    Repeated(String),
    #[error("the column name {0:?} is reserved; rename the column")]
    Reserved(String),
    #[error("there is no column named {0:?}")]
    NoSuchColumn(String),
    #[error("column {name:?} is {ty}, and the time column must be a timestamp")]
    NotATime { name: String, ty: Type },
    #[error("column {name:?} is {from} and cannot become {to}")]
    NotWider { name: String, from: Type, to: Type },
}

/// Whether text is safe where a stream's name goes, as in a URL.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether two names of columns or streams are the same, without regard to case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Whether `name` is a letter and then letters, digits and underscores, up to `most_bytes` in all.
pub fn is_plain_name(name: &str, most_bytes: usize) -> bool {
    name.len() <= most_bytes
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Schema {
    /// The schema of `_seq` and `fields`. Without a `time` column, it gains `_arrival`.
    pub fn new(fields: &[Field], time: Option<&str>) -> Result<Self, SchemaError> {
        let (mut names, mut types) = (vec![SEQ_NAME.to_owned()], vec![Type::Integer]);
        if time.is_none() {
            names.push(ARRIVAL_NAME.to_owned());
            types.push(Type::TIMESTAMP);
        }
        let mut schema = Self { names, versions: vec![types], time: 1 };
        fields.iter().try_for_each(|field| schema.push(field))?;
        if let Some(name) = time {
            schema.time = schema.require(name)?;
            let ty = schema.types()[schema.time];
            if !matches!(ty, Type::Timestamp(_)) {
                return Err(SchemaError::NotATime { name: name.to_owned(), ty });
            }
        }
        Ok(schema)
    }

    /// This schema with each of `fields` added or widened: a new version, if that changes it.
    pub fn evolve(&self, fields: &[Field]) -> Result<Self, SchemaError> {
        let mut next = self.clone();
        next.versions.push(self.types().to_vec());
        for field in fields {
            let Some(id) = self.find(&field.name).filter(|&id| !self.is_system(id)) else {
                next.push(field)?;
                continue;
            };
            let (from, to) = (self.types()[id], field.ty);
            if !from.may_become(to) {
                return Err(SchemaError::NotWider { name: field.name.clone(), from, to });
            }
            next.versions[self.versions.len()][id] = to;
        }
        match next.versions.len() {
            _ if next.types() == self.types() => Ok(self.clone()),
            ..=MAX_VERSIONS => Ok(next),
            _ => Err(SchemaError::TooManyVersions),
        }
    }

    /// This schema with `_weight`, in a new version if it lacks that.
    pub fn weighted(&self) -> Result<Self, SchemaError> {
        let mut next = self.clone();
        if self.weight().is_none() {
            next.names.push(WEIGHT_NAME.to_owned());
            next.versions.push([self.types(), &[Type::Double]].concat());
        }
        (next.versions.len() <= MAX_VERSIONS).then_some(next).ok_or(SchemaError::TooManyVersions)
    }

    fn push(&mut self, Field { name, ty }: &Field) -> Result<(), SchemaError> {
        if self.fields().count() == MAX_COLUMNS - 3 {
            return Err(SchemaError::TooManyColumns);
        } else if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(SchemaError::NameLength);
        } else if [SEQ_NAME, ARRIVAL_NAME, WEIGHT_NAME].iter().any(|own| same_name(name, own)) {
            return Err(SchemaError::Reserved(name.clone()));
        } else if self.find(name).is_some() {
            return Err(SchemaError::Repeated(name.clone()));
        }
        let version = self.version();
        self.names.push(name.clone());
        self.versions[version].push(*ty);
        Ok(())
    }

    /// The newest version, counted from 0.
    pub fn version(&self) -> usize {
        self.versions.len() - 1
    }

    /// The type of each column now, by ID.
    pub fn types(&self) -> &[Type] {
        &self.versions[self.version()]
    }

    /// The type of each column that `version` had, by ID.
    pub fn types_at(&self, version: usize) -> Result<&[Type], Malformed> {
        self.versions.get(version).map(Vec::as_slice).ok_or(Malformed::Invalid("schema version"))
    }

    /// The schema as it was in `version`.
    pub fn at(&self, version: usize) -> Result<Self, Malformed> {
        let names = self.names[..self.types_at(version)?.len()].to_vec();
        Ok(Self { names, versions: self.versions[..=version].to_vec(), time: self.time })
    }

    /// The name of each column, by ID.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names of some columns, for a message.
    pub fn list(&self, ids: &[usize]) -> String {
        ids.iter().map(|&id| self.names[id].as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The ID of the column that holds each row's event time.
    pub fn time(&self) -> usize {
        self.time
    }

    /// The ID of `_weight`, if the stream has ever been sampled.
    pub fn weight(&self) -> Option<usize> {
        self.names.iter().position(|name| name == WEIGHT_NAME)
    }

    /// The ID of the column called `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| same_name(known, name))
    }

    /// The ID of the column called `name`, or an error that says that there is none.
    pub fn require(&self, name: &str) -> Result<usize, SchemaError> {
        self.find(name).ok_or_else(|| SchemaError::NoSuchColumn(name.to_owned()))
    }

    /// Whether the publisher fills this column in. `SELECT *` leaves such columns out.
    pub fn is_system(&self, id: usize) -> bool {
        id == SEQ || [ARRIVAL_NAME, WEIGHT_NAME].contains(&self.names[id].as_str())
    }

    /// The columns that rows bring with them, in order.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        (0..self.names.len())
            .filter(|&id| !self.is_system(id))
            .map(|id| Field { name: self.names[id].clone(), ty: self.types()[id] })
    }

    /// Whether this is `older`, or `older` with further versions.
    pub fn extends(&self, older: &Self) -> bool {
        self.time == older.time
            && self.names.starts_with(&older.names)
            && self.versions.starts_with(&older.versions)
    }

    /// Writes the schema.
    pub fn encode(&self, w: &mut Writer) {
        w.list(&self.names, |name, w| w.text(name));
        w.list(&self.versions, |types, w| w.list(types, Type::encode));
        w.size(self.time);
    }

    /// Reads a schema, and checks what the rest of the code relies on.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let names = r.list(MAX_COLUMNS, |r| r.text().map(str::to_owned))?;
        let versions = r.list(MAX_VERSIONS, |r| r.list(MAX_COLUMNS, Type::decode))?;
        let time: usize = r.uint()?;
        let widens = |old: &Vec<Type>, new: &Vec<Type>| {
            old.len() <= new.len() && old.iter().zip(new).all(|(old, new)| old.may_become(*new))
        };
        let sound = versions.last().is_some_and(|types| types.len() == names.len())
            && versions.is_sorted_by(widens)
            && versions.iter().all(|types| types.first() == Some(&Type::Integer))
            && matches!(versions[0].get(time), Some(Type::Timestamp(_)))
            && names
                .iter()
                .zip(&versions[versions.len() - 1])
                .all(|(name, ty)| name != WEIGHT_NAME || *ty == Type::Double);
        sound.then_some(Self { names, versions, time }).ok_or(Malformed::Invalid("schema"))
    }
}

impl Field {
    /// A field of this name and type.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.text(&self.name);
        self.ty.encode(w);
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self::new(r.text()?, Type::decode(r)?))
    }
}
