//! The records of the subjects that a write meets.

use std::ops::Range;

use foldhash::HashMap;
use sworn_types::time::SECOND;
use sworn_types::{Batch, Timestamp};

use super::Enforcer;
use crate::consent::SubjectRecord;
use crate::error::{Error, Result};
use crate::policy::Spelling;
use crate::secret::{Secret, Tag};
use crate::storage::{Storage, StoredSubject};
use crate::subject::{FoldedHash, Subject, Subjects};

/// Past this many, those that a write has finished with are stored and let go.
const MAX_HELD: usize = 1 << 17;
/// A write remembers what it has stored of this many subjects, at 18 bytes each,
const MAX_RECALLED: usize = 1_800_000;
/// if each has one of this many records.
const MAX_COMMON: usize = 16;

#[derive(Default)]
pub(super) struct SubjectCache {
    secret: Option<Secret>,
    tags: HashMap<Subject, Tag>,
    pub(super) held: HashMap<Tag, Held>,
    /// For subjects that this write has stored, the place of each one's record in `common`. A file
    /// of consents gives most the same, and reading each back would take longer than all else.
    recalled: HashMap<Tag, u8>,
    common: Vec<SubjectRecord>,
}

/// One subject within a write.
#[derive(Default)]
pub(super) struct Held {
    pub(super) record: SubjectRecord,
    /// By which its blocks are found. It is kept only as long as some consent is.
    pub(super) folded_hash: Option<FoldedHash>,
    /// As the catalogue has it, if at all,
    stored: Option<Box<SubjectRecord>>,
    /// and when that is due.
    due: Option<Timestamp>,
    /// The record that the views agree with, until a review has brought them up to date.
    pub(super) before: Option<Box<SubjectRecord>>,
    /// Its rows with these numbers have just outlived a retention of its own, as have any before them.
    pub(super) outlived: Range<u64>,
    /// The numbers of its rows, if a review has found them and it has such a retention.
    pub(super) rows: Option<Vec<u64>>,
}

impl Held {
    /// The record, for a change that may bear on rows which are stored.
    pub(super) fn unsettle(&mut self) -> &mut SubjectRecord {
        self.before.get_or_insert_with(|| self.record.clone().into());
        // Its rows are to be reviewed anyway, and the change must come after what it awaited.
        self.record.backfill(u64::MAX);
        &mut self.record
    }

    /// Whether the catalogue has nothing to learn from it.
    fn is_stored(&self, now: Timestamp) -> bool {
        self.record == *self.stored.as_deref().unwrap_or(&SubjectRecord::default())
            && self.rows.is_none()
            && self.due.is_none_or(|due| due > now)
    }
}

/// The subjects of some rows, whose records are held.
#[derive(Default)]
pub(super) struct Identified {
    pub(super) tags: Vec<Tag>,
    /// For each row, the place of its subject's tag. Empty if the stream has no subjects.
    of_rows: Vec<Option<u32>>,
}

impl Identified {
    #[inline]
    pub(super) fn place(&self, row: usize) -> Option<usize> {
        self.of_rows.get(row).copied().flatten().map(|place| place as usize)
    }

    pub(super) fn tag(&self, row: usize) -> Option<Tag> {
        self.place(row).map(|place| self.tags[place])
    }

    /// Those of the rows whose flag is set.
    pub(super) fn filter(self, keeps: &[bool]) -> Self {
        let kept = self.of_rows.into_iter().zip(keeps).filter(|(_, keeps)| **keeps);
        Self { of_rows: kept.map(|(place, _)| place).collect(), ..self }
    }

    /// Gives each row its subject's record, as `find` has it.
    pub(super) fn records<'a, F: Fn(&Tag) -> Option<&'a SubjectRecord>>(
        &self,
        find: F,
    ) -> impl Fn(usize) -> Option<&'a SubjectRecord> + use<'a, '_, F> {
        let records = Vec::from_iter(self.tags.iter().map(find));
        move |row| records[self.place(row)?]
    }
}

impl SubjectCache {
    /// Notes what has been stored under a tag. One that is `due` needs its folded hash too.
    fn remember(&mut self, tag: Tag, record: SubjectRecord, due: Option<Timestamp>) {
        self.recalled.remove(&tag);
        let place = self.common.iter().position(|own| *own == record).unwrap_or(self.common.len());
        if due.is_none() && place < MAX_COMMON && self.recalled.len() < MAX_RECALLED {
            self.common.extend((place == self.common.len()).then_some(record));
            self.recalled.insert(tag, place as u8);
        }
    }

    pub(super) fn get(&self, tag: &Tag) -> Option<&SubjectRecord> {
        self.held.get(tag).map(|held| &held.record)
    }

    /// Whether rows of any of these subjects may have outlived a retention since their last review.
    pub(super) fn has_outlived(&self, tags: &[Tag]) -> bool {
        tags.iter().filter_map(|tag| self.held.get(tag)).any(|held| !held.outlived.is_empty())
    }

    /// For each of these subjects, if some of its rows must not come again, when it was last erased.
    pub(super) fn barred(&self, tags: &[Tag]) -> Vec<Option<Option<Timestamp>>> {
        let records = tags.iter().map(|tag| self.get(tag));
        records
            .map(|it| it.filter(|it| it.erased.is_some() || it.has_outlived).map(|it| it.erased))
            .collect()
    }

    /// Whether any subject needs a review.
    pub(super) fn is_unsettled(&self) -> bool {
        self.held.values().any(|held| held.before.is_some())
    }

    /// The record that the views agree with.
    pub(super) fn settled(&self, tag: &Tag) -> Option<&SubjectRecord> {
        self.held.get(tag).map(|held| held.before.as_deref().unwrap_or(&held.record))
    }
}

impl<S: Storage> Enforcer<'_, S> {
    /// The tag under which a subject is filed.
    pub(super) fn tag(&mut self, subject: &Subject) -> Result<Tag> {
        self.tag_of(&subject.canonical())
    }

    pub(super) fn tag_of(&mut self, spelling: &str) -> Result<Tag> {
        let secret = self.own.subjects.secret.take().map_or_else(|| self.secret("subject"), Ok)?;
        Ok(self.own.subjects.secret.insert(secret).tag(spelling.as_bytes()))
    }

    /// Holds a subject, and gives its tag.
    pub(super) fn hold_subject(&mut self, subject: &Subject) -> Result<Tag> {
        if let Some(tag) = self.own.subjects.tags.get(subject) {
            return Ok(*tag);
        }
        let tag = self.tag(subject)?;
        self.hold(tag)?.folded_hash = Some(subject.folded_hash());
        self.merge_written(subject, tag)?;
        self.own.subjects.tags.insert(subject.clone(), tag);
        Ok(tag)
    }

    /// The subject with this tag, with any of its consents that have run out ended.
    pub(super) fn hold(&mut self, tag: Tag) -> Result<&mut Held> {
        self.upgrade_spelling()?;
        if !self.own.subjects.held.contains_key(&tag) {
            let mut held = Held::default();
            if let Some(stored) = self.read_subject(tag)? {
                (held.folded_hash, held.record, held.due) = stored;
                if let Spelling::Upgraded(time) = self.own.policy.spelling {
                    held.record.date_withdrawals(time);
                }
                held.record.backfill(self.own.policy.backfills);
                held.stored = Some(held.record.clone().into());
            }
            if let Some(due) = held.due
                && due <= self.logs.now()?
            {
                self.age(&mut held, self.logs.now()?)?;
            }
            self.own.subjects.held.insert(tag, held);
        }
        Ok(self.own.subjects.held.entry(tag).or_default())
    }

    fn read_subject(&self, tag: Tag) -> Result<Option<StoredSubject>> {
        let SubjectCache { recalled, common, .. } = &self.own.subjects;
        if let Some(&place) = recalled.get(&tag) {
            return Ok(Some((None, common[usize::from(place)].clone(), None)));
        }
        self.logs.catalogue().subject(self.own.slot, tag)
    }

    pub(super) fn age(&mut self, held: &mut Held, now: Timestamp) -> Result<()> {
        let arrived_by = |time| self.logs.catalogue().arrived_by(self.own.slot, time);
        let (new, old) = (held.unsettle().age(now, arrived_by)?, &held.outlived);
        let start = if old.is_empty() { new.start } else { new.start.min(old.start) };
        held.outlived = start..new.end.max(old.end);
        Ok(())
    }

    /// Holds each subject for which the time has brought a change.
    pub(crate) fn age_subjects(&mut self) -> Result<()> {
        let tags = self.logs.catalogue().due_subjects(self.own.slot, self.logs.now()?)?;
        tags.into_iter().try_for_each(|tag| self.hold(tag).map(drop))
    }

    /// Holds the subjects of `rows`.
    pub(super) fn identify(&mut self, rows: &Batch) -> Result<Identified> {
        let Some(id) = self.own.policy.subject else { return Ok(Identified::default()) };
        let Subjects { distinct, of_rows } = Subjects::of(&rows.columns()[id]);
        let (mut tags, mut known, mut places) = (Vec::new(), HashMap::default(), Vec::new());
        for subject in &distinct {
            let (tag, next) = (self.hold_subject(subject)?, tags.len() as u32);
            let place = *known.entry(tag).or_insert(next);
            tags.extend((place == next).then_some(tag));
            places.push(place);
        }
        let of_rows = of_rows.into_iter().map(|place| Some(places[place? as usize])).collect();
        Ok(Identified { tags, of_rows })
    }

    /// Bounds the memory of a long write.
    pub(super) fn make_room(&mut self) -> Result<()> {
        if self.own.subjects.tags.len() < MAX_HELD {
            return Ok(());
        }
        self.store_subjects()
    }

    /// Bounds it more closely, in a pass that changes no record.
    pub(super) fn shed_subjects(&mut self) -> Result<()> {
        if self.own.subjects.tags.len() < MAX_HELD / 4 { Ok(()) } else { self.store_subjects() }
    }

    /// Stores, and lets go of, every subject whose rows are where they should be.
    pub(crate) fn store_subjects(&mut self) -> Result<()> {
        self.own.subjects.tags.clear();
        let (now, held) = (self.logs.now()?, &mut self.own.subjects.held);
        let settled = held.extract_if(|_, held| held.before.is_none());
        let mut changed = Vec::from_iter(settled.filter(|(_, held)| !held.is_stored(now)));
        if changed.is_empty() {
            return Ok(());
        }
        // In the table's own order, each of its pages is visited once.
        changed.sort_by_cached_key(|(tag, _)| *tag);
        let (step, slot) = ((self.state()?.settings.grace.nanos() / 4).max(1), self.own.slot);
        let catalogue = self.logs.storage.catalogue();
        for (tag, Held { record, folded_hash, due, rows, .. }) in changed {
            let arrival = |from: u64| {
                let Some(row) = rows.iter().flatten().find(|&&row| row >= from) else {
                    return Ok(now);
                };

                // Each row that goes is an amendment, so many subjects' rows go together.
                let on_step = |second: i64| {
                    Timestamp::clamped((i128::from(second) * SECOND + step - 1) / step * step)
                };
                Ok::<_, Error>(catalogue.arrival(slot, *row)?.map_or(now, on_step))
            };
            let earlier = due.filter(|due| rows.is_none() && *due > now);
            let due = record.due(arrival)?.map(|due| due.min(earlier.unwrap_or(due)));
            let folded_hash = folded_hash.filter(|_| !record.consents().is_empty());
            let stored = (folded_hash, record, due);
            let is_empty = stored.1 == SubjectRecord::default();
            catalogue.put_subject(slot, tag, (!is_empty).then_some(&stored))?;
            self.own.subjects.remember(tag, stored.1, due);
        }
        Ok(())
    }
}
