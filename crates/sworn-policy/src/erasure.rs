//! What is remembered of an erasure, so that its rows stay gone. It holds only keyed hashes.

use std::borrow::Cow;
use std::ops::Range;

use sworn_record::Codec;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::{Batch, Field, RowSet, Schema, Timestamp};

use crate::consent::Consent;
use crate::purpose::Purpose;
use crate::secret::{Secret, Tag};
use crate::subject::Subject;

/// One entry of the journal that a restored backup catches up with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erasure {
    /// When it was made. Later entries have later times.
    pub at: Timestamp,
    /// In which stream.
    pub stream: String,
    /// What went.
    pub forgotten: Forgotten,
}

/// What an erasure took.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forgotten {
    /// All of the subjects with these tags.
    Subjects(Vec<Tag>),
    /// The rows that have these fingerprints and these `_seq`, which format 1 did not keep.
    Rows(Vec<Tag>, Option<RowSet>),
    /// These subjects' consent to a purpose or, with none, to any.
    Consents(Vec<Tag>, Option<Purpose>),
    /// What these subjects allowed beyond the terms of this consent.
    Terms(Vec<Tag>, Consent),
    /// Nothing yet, but later entries name the subjects in this column.
    SubjectColumn(Field),
}

/// Tags rows by their values in `inputs`. The same row gets the same tag after columns are
/// added, widened or reordered.
pub(crate) fn fingerprints<'a>(
    rows: &'a Batch,
    schema: &Schema,
    inputs: &[Field],
    secret: &'a Secret,
) -> impl Fn(usize) -> Tag + use<'a> {
    fingerprints_by(|value| value.as_str().into(), rows, schema, inputs, secret)
}

/// Like [`fingerprints`], but of each value in the spelling that `spell` gives it.
pub(crate) fn fingerprints_by<'a>(
    spell: fn(&Subject) -> Cow<'_, str>,
    rows: &'a Batch,
    schema: &Schema,
    inputs: &[Field],
    secret: &'a Secret,
) -> impl Fn(usize) -> Tag + use<'a> {
    let name = |field: &Field| Some((field.name.to_lowercase(), schema.find(&field.name)?));
    let mut named = Vec::from_iter(inputs.iter().filter_map(name));
    named.sort_unstable();
    move |row| {
        secret.tag(&Writer::collect(|w| {
            for (name, id) in &named {
                Subject::of(&rows.columns()[*id].value(row)).iter().for_each(|value| {
                    [name.as_str(), &spell(value)].into_iter().for_each(|text| w.text(text))
                });
            }
        }))
    }
}

impl Erasure {
    /// Writes the entry.
    pub fn encode(&self, w: &mut Writer) {
        w.version(Record::ERASURE);
        self.at.encode(w);
        w.text(&self.stream);
        let mut open = |kind: u8, tags: &[Tag]| {
            w.byte(kind);
            w.list(tags, |tag, w| w.raw(tag));
        };
        match &self.forgotten {
            Forgotten::Subjects(tags) => open(0, tags),
            Forgotten::Rows(tags, seqs) => {
                open(1, tags);
                seqs.as_ref().map(|seqs| seqs.ranges().to_vec()).encode(w);
            }
            Forgotten::Consents(tags, purpose) => {
                open(2, tags);
                w.option(purpose.as_ref(), Purpose::encode);
            }
            Forgotten::Terms(tags, consent) => {
                open(3, tags);
                consent.encode(w);
            }
            Forgotten::SubjectColumn(column) => {
                open(4, &[]);
                column.encode(w);
            }
        }
    }

    /// Reads an entry.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let version = r.version(Record::ERASURE)?;
        let (at, stream) = (Timestamp::decode(r)?, r.text()?.to_owned());
        let forgotten = match (r.byte()?, r.list(r.rest().len(), Reader::array)?) {
            (0, tags) => Forgotten::Subjects(tags),
            (1, tags) if version == 1 => Forgotten::Rows(tags, None),
            (1, tags) => {
                Forgotten::Rows(tags, Option::<Vec<Range<u64>>>::decode(r)?.map(RowSet::from_iter))
            }
            (2, tags) => Forgotten::Consents(tags, r.option(Purpose::decode)?),
            (3, tags) => Forgotten::Terms(tags, Consent::decode(version, r)?),
            (4, _) => Forgotten::SubjectColumn(Field::decode(r)?),
            _ => return Err(Malformed::Invalid("erasure")),
        };
        Ok(Self { at, stream, forgotten })
    }
}
