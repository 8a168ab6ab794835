//! Finding subjects' rows however they are spelled, and stopping at a spelling that is only near.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use sworn_engine::Life;
use sworn_types::{Batch, Column, Decimal, Partition, Type, Value};
use sworn_verify::Address;

use super::Enforcer;
use crate::consent::SubjectRecord;
use crate::error::{Error, Result};
use crate::policy::Spelling;
use crate::purpose::Purpose;
use crate::secret::Tag;
use crate::storage::Storage;
use crate::subject::{FoldedHash, Subject, Subjects};

/// An error names at most this many near spellings.
pub(crate) const MAX_NAMED: usize = 10;
/// The rows that a search finds are handed on together, up to this many bytes.
const FOUND_BYTES: usize = 4 << 20;

/// The tags of some subjects, each with its folded hash if that is known.
pub(super) type Sought = HashMap<Tag, Option<FoldedHash>>;

/// The subject that a statement names.
pub(crate) fn named(text: &str) -> Result<Subject> {
    Subject::parse(text).ok_or_else(|| Error::Invalid("a subject cannot be blank".into()))
}

impl<S: Storage> Enforcer<'_, S> {
    /// Each of `subjects` that has a near spelling here, with that spelling.
    pub(crate) fn near_spellings(
        &mut self,
        subjects: &[Subject],
    ) -> Result<Vec<(Subject, Subject)>> {
        let (id, mut near) = (self.own.subject_column()?, BTreeSet::new());
        let ty = self.state()?.schema.types()[id];
        let canonical = HashSet::from_iter(subjects.iter().map(Subject::canonical));
        let by_fold = HashMap::from_iter(subjects.iter().map(|own| (own.folded(), own)));
        let hashes = subjects.iter().map(Subject::folded_hash).collect();
        let mut note = |other: Subject| {
            if let Some(&own) = by_fold.get(&other.folded())
                && !canonical.contains(&other.canonical())
            {
                near.insert((own.clone(), other));
            }
        };
        self.scan_alike(Some(&hashes), &[], |_, rows| {
            Subject::all(&rows.columns()[id]).for_each(&mut note);
            Ok(())
        })?;
        for subject in subjects {
            if is_ambiguous_as(ty, subject) && self.own.policy.spelling != Spelling::Canonical {
                let stream = Partition::stream_of(&self.own.name).to_owned();
                let named = subject.as_str().to_owned();
                return Err(Error::AmbiguousSubject { stream, named });
            }
            // A subject that has consents and no rows yet can only be guessed at.
            let cases = [str::to_lowercase, str::to_uppercase].map(|case| case(subject.as_str()));
            for guess in cases.iter().filter_map(|it| Subject::parse(it)).chain([subject.folded()])
            {
                if !canonical.contains(&guess.canonical()) {
                    let tag = self.tag(&guess)?;
                    if !self.hold(tag)?.record.consents().is_empty() {
                        note(guess);
                    }
                }
            }
        }
        Ok(near.into_iter().collect())
    }

    /// Hands `visit` the rows of some subjects, in order.
    pub(super) fn scan_subjects(
        &mut self,
        sought: &Sought,
        ids: &[usize],
        mut visit: impl FnMut(&mut Self, &Batch) -> Result<()>,
    ) -> Result<()> {
        let (id, hashes) = (self.own.subject_column()?, sought.values().copied().collect());
        self.scan_alike(Option::as_ref(&hashes), ids, |this, rows| {
            let Subjects { distinct, of_rows } = Subjects::of(&rows.columns()[id]);
            // A journal from format 1 has the tags of subjects as they were written.
            let is_sought = distinct.iter().map(|subject| {
                Ok(sought.contains_key(&this.tag(subject)?)
                    || subject.has_variants()
                        && sought.contains_key(&this.tag_of(subject.as_str())?))
            });
            let is_sought = is_sought.collect::<Result<Vec<_>>>()?;
            let keeps = of_rows.iter().map(|place| place.is_some_and(|it| is_sought[it as usize]));
            let rows = rows.filter(&Vec::from_iter(keeps));
            if rows.rows() > 0 { visit(this, &rows) } else { Ok(()) }
        })
    }

    /// Hands `visit` the rows whose subjects have one of these folded hashes or, with none, all
    /// rows.
    pub(crate) fn scan_alike(
        &mut self,
        hashes: Option<&HashSet<FoldedHash>>,
        ids: &[usize],
        mut visit: impl FnMut(&mut Self, Batch) -> Result<()>,
    ) -> Result<()> {
        self.upgrade_spelling()?;
        let (id, mut blocks) = (self.own.subject_column()?, self.blocks_from(0)?);
        let Some(hashes) = hashes else {
            return self.scan(&blocks, &[ids, &[id]].concat(), visit);
        };
        let hints = HashSet::from_iter(hashes.iter().map(|folded_hash| folded_hash.hint()));
        for block in std::mem::take(&mut blocks) {
            let list = self.logs.storage.hints(self.own.slot, block)?;
            let is_hinted = |list: Vec<u16>| list.iter().any(|hint| hints.contains(hint));
            blocks.extend(list.is_none_or(is_hinted).then_some(block));
        }
        let types = self.state()?.schema.types().to_vec();
        let (mut scratch, mut found, mut bytes) = (String::new(), Vec::new(), 0);
        self.scan(&blocks, &[ids, &[id]].concat(), |this, rows| {
            let (column, mut last) = (&rows.columns()[id], (None, false));
            let keeps = Vec::from_iter((0..rows.rows()).map(|row| {
                if column.word(row) != last.0 {
                    let folded_hash = FoldedHash::of(column, row, &mut scratch);
                    last = (column.word(row), folded_hash.is_some_and(|it| hashes.contains(&it)));
                }
                last.1
            }));
            if keeps.contains(&true) {
                let rows = rows.filter(&keeps);
                bytes += rows.footprint();
                found.push(rows);
            }
            if bytes > FOUND_BYTES {
                bytes = 0;
                visit(this, Batch::concat(&types, &std::mem::take(&mut found)))?;
            }
            Ok(())
        })?;
        if found.is_empty() { Ok(()) } else { visit(self, Batch::concat(&types, &found)) }
    }

    /// Refuses subjects that their column cannot tell from others. A stream of format 1 may have
    /// such already, and then each request about one asks first.
    pub(super) fn check_subjects(&mut self, id: usize, subjects: &Column) -> Result<()> {
        let is_ambiguous = |row| Subject::is_ambiguous(&subjects.value(row));
        if (subjects.ty() == Type::Double || subjects.ty().scale() > 0)
            && self.own.policy.spelling == Spelling::Canonical
            && (0..subjects.words().len()).any(is_ambiguous)
        {
            return Err(Error::AmbiguousColumn(self.state()?.schema.list(&[id])));
        }
        Ok(())
    }

    /// Gives each block the hints of its subjects, and hands `visit` its rows.
    pub(super) fn write_hints(
        &mut self,
        mut visit: impl FnMut(&mut Self, &Batch) -> Result<()>,
    ) -> Result<()> {
        let (id, blocks) = (self.own.subject_column()?, self.blocks_from(0)?);
        let mut places = blocks.iter();
        self.scan(&blocks, &[id], |this, rows| {
            let block = places.next().copied().unwrap_or_default();
            let life = Life::of(Address::block(block), this.state()?);
            this.logs.storage.put_hints(this.own.slot, block, &rows.columns()[id], life)?;
            visit(this, &rows)
        })
    }

    /// Files the subjects that have rows in a stream of format 1 by their canonical spellings.
    pub(super) fn upgrade_spelling(&mut self) -> Result<()> {
        if self.own.policy.spelling != Spelling::Written {
            return Ok(());
        }
        self.own.policy.spelling = Spelling::Upgraded(self.logs.now()?);
        let id = self.own.subject_column()?;
        self.write_hints(|this, rows| {
            let all = Subjects::of(&rows.columns()[id]).distinct;
            let mut others = all.iter().filter(|subject| subject.canonical() != subject.as_str());
            others.try_for_each(|subject| this.hold_subject(subject).map(drop))
        })
    }

    /// Moves to `tag` whatever format 1 filed under a subject as it is written.
    pub(super) fn merge_written(&mut self, subject: &Subject, tag: Tag) -> Result<()> {
        if self.own.policy.spelling == Spelling::Canonical
            || subject.canonical() == subject.as_str()
        {
            return Ok(());
        }
        let written = self.tag_of(subject.as_str())?;
        let old = self.hold(written)?;
        let (record, outlived) = (std::mem::take(&mut old.record), old.outlived.clone());
        if record != SubjectRecord::default() {
            let held = self.hold(tag)?;
            let both = held.record.merge(record);
            held.before.get_or_insert(both.into());
            held.outlived =
                held.outlived.start.min(outlived.start)..held.outlived.end.max(outlived.end);
        }
        Ok(())
    }

    /// Each subject that refuses, with each near spelling that has rows here and consents. The
    /// refusals are filed by their subjects' folded spellings.
    pub(crate) fn missed_by(
        &mut self,
        refusals: &HashMap<Subject, Vec<(Subject, Vec<Purpose>)>>,
    ) -> Result<BTreeSet<(Subject, Subject)>> {
        let hashes = refusals.values().flatten().map(|(own, _)| own.folded_hash()).collect();
        let (id, mut missed) = (self.own.subject_column()?, BTreeSet::new());
        self.scan_alike(Some(&hashes), &[], |this, rows| {
            this.make_room()?;
            for near in Subjects::of(&rows.columns()[id]).distinct {
                let alike = refusals.get(&near.folded()).into_iter().flatten();
                for (own, refused) in alike.filter(|(own, _)| own.canonical() != near.canonical()) {
                    let tag = this.hold_subject(&near)?;
                    let mut consents = this.hold(tag)?.record.consents().iter();
                    if consents.any(|it| {
                        it.is_granted && refused.iter().any(|refused| refused.covers(&it.purpose))
                    }) {
                        missed.insert((own.clone(), near.clone()));
                    }
                }
            }
            Ok(())
        })?;
        Ok(missed)
    }
}

/// Whether a column of this type would hold `subject` as a number that may stand for others too.
fn is_ambiguous_as(ty: Type, subject: &Subject) -> bool {
    let number = Decimal::parse(subject.as_str()).filter(|_| ty.is_number() && ty != Type::Integer);
    let cell = |it: Decimal| {
        if ty == Type::Double { Value::Double(it.to_f64()) } else { Value::Decimal(it) }
    };
    number.is_some_and(|number| Subject::is_ambiguous(&cell(number)))
}
