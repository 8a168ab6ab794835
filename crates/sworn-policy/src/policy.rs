//! The options of a stream that say what may be done with its rows.

use sworn_query::{Position, Refusal};
use sworn_record::Codec;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::{Partition, Schema, Timestamp, Type, Value};

use crate::consent::{Preference, Released, SubjectRecord};
use crate::error::{Error, Result};
use crate::purpose::{Declaration, Purpose};

/// A stream's policy. Only its publisher holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// The ID of the column that says whom each row is about.
    pub subject: Option<usize>,
    /// The ID of the column in which a row can bring its subject's consent.
    pub consent: Option<usize>,
    /// The ID of the column that decides each row's partition, if there is no subject to do that.
    pub partition_by: Option<usize>,
    /// The purposes that apply from each of these row numbers on, in order.
    epochs: Vec<(u64, Vec<Declaration>)>,
    /// Whether only what a granted view needs is stored,
    pub collects_needed: bool,
    /// and kept only for the longest of their windows.
    pub retains_needed: bool,
    /// Whether an overloaded server keeps a sample, and does not push back.
    pub sheds: bool,
    /// The time up to which statistics have been released, by any view that there has been.
    pub released: Option<Position>,
    /// The names of the views that it once had, which may have held any subject's rows.
    pub dropped: Vec<String>,
    /// Each set of columns, by ID, that was ever left out of rows as not needed.
    pub left_out: Vec<Vec<usize>>,
    /// How its subjects have been filed.
    pub spelling: Spelling,
    /// How many times its views have taken the earlier rows of a long file of consents.
    pub backfills: u64,
}

/// By which spelling a stream's subjects have been filed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// Always by the canonical one.
    #[default]
    Canonical,
    /// As each was written, as format 1 did.
    Written,
    /// That way until this time. Rows still go to partitions that way, and a subject that had no
    /// rows then may still be filed so.
    Upgraded(Timestamp),
}

/// Whether a row may be used for a purpose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may, as far as these columns go, and if it is dated after any such time.
    Allowed(Released, Option<Timestamp>),
    /// The purpose was not declared for it.
    Undeclared,
    /// The purpose needs consent, and the row names nobody to give it.
    NoSubject,
    /// Its subject does not consent.
    NoConsent,
}

impl Policy {
    /// The options that are policy alone.
    pub const NAMES: [&str; 7] =
        ["subject", "consent", "partition_by", "purposes", "purposes_from", "collect", "overload"];

    /// Gives some of [`NAMES`](Self::NAMES) their values or, with none, their defaults, in a partition
    /// that has given out the row numbers below `end`. Returns the row that new purposes apply from.
    pub fn set(
        &mut self,
        options: &[(String, Option<String>)],
        schema: &Schema,
        (partition, end): (Partition, u64),
    ) -> Result<Option<u64>> {
        let (mut purposes, mut from) = (None, None);
        for (name, value) in options {
            let takes = |takes| Error::takes(name, takes);
            let word = value.as_ref().map(|word| word.trim().to_ascii_lowercase());
            let column = || value.as_deref().map(|name| schema.require(name.trim())).transpose();
            let fitting = |fits: &dyn Fn(usize, Type) -> bool, what| match column()? {
                Some(id) if !fits(id, schema.types()[id]) => Err(takes(what)),
                id => Ok(id),
            };
            match (name.as_str(), word.as_deref()) {
                ("subject", _) if self.subject.is_some() && column()? != self.subject => {
                    let why =
                        "a stream's subject cannot change, as its consents and erasures rest on it";
                    return Err(Refusal::new("subject", why).into());
                }
                ("subject", _) => {
                    let fits = |id, ty: Type| {
                        !schema.is_system(id) && (ty == Type::Text || ty.is_number())
                    };
                    self.subject = fitting(&fits, "a column of text or numbers")?
                }
                ("consent", _) => {
                    let fits = |_, ty| matches!(ty, Type::Text | Type::Boolean);
                    self.consent = fitting(&fits, "a column of text or booleans")?
                }
                ("partition_by", _) => {
                    let fits = |id, _| !schema.is_system(id) && partition.count > 1;
                    self.partition_by =
                        fitting(&fits, "a column of a stream that has the option partitions")?
                }
                ("purposes", list) => {
                    purposes = Some(Declaration::parse_all(list.unwrap_or_default())?)
                }
                ("purposes_from", row) => {
                    from = Some(row.and_then(|row| row.parse().ok()).ok_or(takes("a row number"))?);
                    if from > Some(0) && partition.count > 1 {
                        return Err(takes(
                            "only 0, as the rows of several partitions are in no one order",
                        ));
                    }
                }
                ("collect", None | Some("all")) => self.collects_needed = false,
                ("collect", Some("needed")) => self.collects_needed = true,
                ("collect", _) => return Err(takes("'all' or 'needed'")),
                ("overload", None | Some("push_back")) => self.sheds = false,
                ("overload", Some("sample")) => self.sheds = true,
                ("overload", _) => return Err(takes("'push_back' or 'sample'")),
                _ => return Err(Error::unknown(name, &Self::NAMES)),
            }
        }
        if self.consent.is_some() && self.subject.is_none_or(|id| Some(id) == self.consent) {
            return Err(Error::takes(
                "consent",
                "a column beside the one that the option subject names",
            ));
        }
        if self.partition_by.is_some() && self.partition_by != self.key() {
            return Err(Error::takes("partition_by", "only the subject, if there is one"));
        }
        let Some(purposes) = purposes else {
            return from.map_or(Ok(None), |_| {
                Err(Error::takes("purposes_from", "effect only together with purposes"))
            });
        };
        // The first purposes to be declared say why the rows so far were collected.
        let from = from.unwrap_or(if self.epochs.is_empty() { 0 } else { end });
        self.epochs.retain(|(start, _)| *start < from);
        self.epochs.push((from, purposes));
        Ok(Some(from))
    }

    /// The ID of the column that decides each row's partition, if any does.
    pub fn key(&self) -> Option<usize> {
        self.subject.or(self.partition_by)
    }

    /// Whether a row, whose subject has this record, may be used for `purpose`.
    pub fn verdict(&self, purpose: &Purpose, row: u64, record: Option<&SubjectRecord>) -> Verdict {
        let covering =
            self.declared_at(row).iter().filter(|declared| declared.purpose.covers(purpose));
        match (covering.max_by_key(|declared| declared.depth()), record) {
            (None, _) => Verdict::Undeclared,
            (Some(declared), _) if self.subject.is_none() || !declared.needs_consent() => {
                Verdict::Allowed(None, None)
            }
            (_, None) => Verdict::NoSubject,
            (_, Some(record)) => {
                record.allows(purpose, row).map_or(Verdict::NoConsent, |consent| {
                    Verdict::Allowed(consent.columns.clone(), consent.since)
                })
            }
        }
    }

    /// The next row number after `row` at which a verdict could differ.
    pub fn next_change(&self, row: u64, record: Option<&SubjectRecord>) -> u64 {
        let consents = record.iter().flat_map(|record| record.consents());
        let starts =
            self.epochs.iter().map(|(from, _)| *from).chain(consents.map(|consent| consent.from));
        starts.filter(|&from| from > row).min().unwrap_or(u64::MAX)
    }

    /// Whether any purpose that was declared for a row, or any part of one, still allows it.
    pub fn has_use_for(&self, row: u64, record: &SubjectRecord) -> bool {
        let is_wanted = |declared: &Declaration| {
            let mut own = record.consents().iter().map(|consent| &consent.purpose);
            !declared.needs_consent()
                || own.any(|purpose| {
                    purpose.overlaps(&declared.purpose) && record.allows(purpose, row).is_some()
                })
        };
        self.declared_at(row).iter().any(is_wanted)
    }

    /// Checks that the stream has declared a purpose that `test` relates to `purpose`.
    pub fn require(
        &self,
        stream: &str,
        purpose: &Purpose,
        test: fn(&Purpose, &Purpose) -> bool,
    ) -> Result<(), Refusal> {
        let mut declared = self.epochs.iter().flat_map(|(_, declared)| declared);
        declared.any(|declared| test(&declared.purpose, purpose)).then_some(()).ok_or_else(|| {
            Refusal::new(
                "purpose",
                format!("{stream} has not declared the purpose {purpose}; see its option purposes"),
            )
        })
    }

    /// The purposes that need consent for a row.
    fn asking_at(&self, row: u64) -> impl Iterator<Item = &Purpose> {
        self.declared_at(row)
            .iter()
            .filter(|declared| declared.needs_consent())
            .map(|declared| &declared.purpose)
    }

    fn declared_at(&self, row: u64) -> &[Declaration] {
        self.epochs.iter().rfind(|(from, _)| *from <= row).map_or(&[], |(_, declared)| declared)
    }

    /// The options that are set, in lists that `ALTER STREAM … SET` would take one after another.
    pub fn describe(&self, schema: &Schema, partition: Partition) -> Vec<String> {
        let column =
            |option, id: Option<usize>| id.map(|id| assignment(option, &schema.names()[id]));
        let options = [
            column("subject", self.subject),
            column("consent", self.consent),
            column("partition_by", self.partition_by),
            self.collects_needed.then(|| "collect = 'needed'".into()),
            self.retains_needed.then(|| "retention = 'needed'".into()),
            self.sheds.then(|| "overload = 'sample'".into()),
        ];
        let options = Some(Vec::from_iter(options.into_iter().flatten()).join(", "))
            .filter(|text| !text.is_empty());
        let epochs = self.epochs.iter().map(|(from, declared)| match (from, partition.count) {
            (0, _) | (_, 1) => format!("purposes = '{}', purposes_from = {from}", list(declared)),
            _ => format!("purposes = '{}'", list(declared)),
        });
        options.into_iter().chain(epochs).collect()
    }

    /// Writes the policy.
    pub fn encode(&self, w: &mut Writer) {
        w.version(Record::POLICY);
        [self.subject, self.consent, self.partition_by].encode(w);
        w.list(&self.epochs, |(from, declared), w| {
            w.uint(*from);
            w.text(&list(declared));
        });
        [self.collects_needed, self.retains_needed, self.sheds].encode(w);
        self.released.encode(w);
        self.dropped.encode(w);
        self.left_out.encode(w);
        w.flag(self.spelling == Spelling::Written);
        let upgrade = if let Spelling::Upgraded(time) = self.spelling { Some(time) } else { None };
        w.option(upgrade, Timestamp::encode);
        w.uint(self.backfills);
    }

    /// Reads a policy.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let version = r.version(Record::POLICY)?;
        let declared = |text| Declaration::parse_all(text).or(Err(Malformed::Invalid("policy")));
        let mut this = Self {
            subject: r.option(Reader::uint)?,
            consent: r.option(Reader::uint)?,
            partition_by: r.option(Reader::uint)?,
            epochs: r.list(r.rest().len(), |r| Ok((r.uint()?, declared(r.text()?)?)))?,
            collects_needed: r.flag()?,
            retains_needed: r.flag()?,
            sheds: r.flag()?,
            released: r.option(Reader::int)?,
            dropped: Codec::decode(r)?,
            left_out: Codec::decode(r)?,
            ..Self::default()
        };
        let (is_written, upgrade) = match version {
            1 => (this.subject.is_some(), None),
            _ => (r.flag()?, r.option(Timestamp::decode)?),
        };
        this.backfills = if version > 1 { r.uint()? } else { 0 };
        let written = is_written.then_some(Spelling::Written);
        this.spelling = written.or(upgrade.map(Spelling::Upgraded)).unwrap_or_default();
        Ok(this)
    }

    /// The preference in a cell of the row with this number, if that states any.
    pub fn preference(&self, cell: &Value, row: u64) -> Option<Preference> {
        let wanted: Vec<Purpose> = match cell {
            Value::Boolean(agrees) => self.asking_at(row).filter(|_| *agrees).cloned().collect(),
            Value::Text(list) if !list.trim().is_empty() => {
                let named = list.split([',', ';', '|', ' ']).filter_map(|name| name.parse().ok());
                named
                    .filter(|named| self.asking_at(row).any(|declared| declared.overlaps(named)))
                    .collect()
            }
            _ => return None,
        };
        let is_refused = |declared: &&Purpose| !wanted.iter().any(|own| own.covers(declared));
        let refused = self.asking_at(row).filter(is_refused).cloned().collect();
        Some(Preference { refused, wanted })
    }
}

/// An option as a statement gives it.
pub(crate) fn assignment(name: &str, value: &str) -> String {
    format!("{name} = '{}'", value.replace('\'', "''"))
}

fn list(declared: &[Declaration]) -> String {
    Vec::from_iter(declared.iter().map(Declaration::to_string)).join(", ")
}
