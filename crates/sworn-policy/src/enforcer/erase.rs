//! Erasure: taking rows out of a partition and its views for good.

use std::sync::Arc;

use foldhash::HashMap;
use sworn_engine::{Cause, Command, blocks_where};
use sworn_query::Condition;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Partition, RowSet, Timestamp};

use super::Enforcer;
use super::open_view::Way;
use super::spellings::{Sought, named};
use super::tombstones::event_times;
use crate::consent::Answer;
use crate::erasure::{Forgotten, fingerprints};
use crate::error::{Error, Result};
use crate::report::counted;
use crate::secret::Tag;
use crate::storage::Storage;

/// How many rows left a partition, and then each of its views that held any.
pub(crate) type Removed = Vec<(String, u64)>;

impl<S: Storage> Enforcer<'_, S> {
    /// The subjects that a condition lists, if it says no more than that.
    pub(crate) fn listed_subjects(&mut self, condition: &str) -> Result<Option<Vec<String>>> {
        let (subject, schema) = (self.own.policy.subject, &self.state()?.schema);
        Ok(subject.and_then(|id| Condition::listed(condition, schema, id)))
    }

    /// Takes out the rows that meet a condition. They may come again, as in a corrected file.
    pub(crate) fn delete(&mut self, condition: &str, now: Timestamp) -> Result<Removed> {
        let (partition, schema) = (self.own.partition, self.state()?.schema.clone());
        let condition = Condition::new(condition, &schema, now)?;
        let blocks = self.logs.read(&self.own.name, |sealed| {
            blocks_where(sealed, &|summary| condition.may_hold(&partition.summary(summary)))
        })?;
        // Most blocks are ruled out by the few columns that the condition reads.
        let mut numbers = Vec::new();
        self.scan(&blocks, &condition.reads(), |_, rows| {
            let rows = partition.rows(rows);
            let (meets, failure) = condition.test(&rows);
            let seqs = rows.columns()[SEQ].words().iter().zip(meets).filter(|(_, meets)| *meets);
            numbers.extend(seqs.map(|(&seq, _)| partition.first_from(seq as u64)));
            failure.map_or(Ok(()), |why| {
                Err(Error::Invalid(format!("the condition fails on a row: {why}")))
            })
        })?;
        let numbers = RowSet::from_iter(numbers);
        let (secret, inputs, mut tags) = (self.secret("row")?, self.state()?.inputs(), Vec::new());
        self.scan_numbered(&numbers, |_, rows| {
            tags.extend((0..rows.rows()).map(fingerprints(rows, &schema, &inputs, &secret)));
            Ok(())
        })?;
        let stream = Partition::stream_of(&self.own.name);
        let seqs = numbers.iter().map(|number| partition.seq(number));
        match self.logs.outcome.forgotten.last_mut() {
            Some((name, Forgotten::Rows(others, Some(all))))
                if partition.index > 0 && name == stream =>
            {
                others.extend(tags);
                *all = all.iter().chain(seqs).collect();
            }
            _ if tags.is_empty() => {}
            _ => {
                let rows = Forgotten::Rows(tags, Some(seqs.collect()));
                self.logs.outcome.forgotten.push((stream.to_owned(), rows))
            }
        }
        self.retract(&numbers)
    }

    pub(crate) fn erase_named(&mut self, subjects: &[&str]) -> Result<Removed> {
        let mut sought = Sought::default();
        for subject in subjects {
            let subject = named(subject)?;
            sought.insert(self.hold_subject(&subject)?, Some(subject.folded_hash()));
        }
        // An entry in the journal is for every partition.
        if self.own.partition.index == 0 {
            let tags = sought.keys().copied().collect();
            self.logs.outcome.forgotten.push((self.own.name.clone(), Forgotten::Subjects(tags)));
        }
        self.erase_subjects(&sought, self.logs.now()?)
    }

    /// Erases subjects' rows and consents. Their rows that are dated up to `now` stay out from then on.
    pub(super) fn erase_subjects(&mut self, sought: &Sought, now: Timestamp) -> Result<Removed> {
        let ids = Vec::from_iter(0..self.state()?.schema.types().len());
        let mut owners = HashMap::default();
        self.scan_subjects(sought, &ids, |this, rows| {
            let (subjects, times) = (this.identify(rows)?, event_times(this.state()?, rows));
            let numbers = rows.columns()[SEQ].words().iter().enumerate();
            owners.extend(
                numbers.filter_map(|(row, &number)| Some((number as u64, subjects.tag(row)?))),
            );
            // The date cannot tell these from rows that are new, so each is remembered.
            let is_unbarred = times.iter().map(|time| time.is_none_or(|time| time > now));
            this.tombstones()?.add(&rows.filter(&Vec::from_iter(is_unbarred)))
        })?;
        // Views of statistics must see the rows go under the consents that let them in.
        let removed = self.remove(&owners.keys().copied().collect(), &owners)?;
        for &tag in sought.keys().chain(owners.values()) {
            let held = self.hold(tag)?;
            held.record.erase(now);
            held.before = None;
        }
        let state = self.state()?.clone();
        self.logs.storage.purge_soon(self.own.slot, &state).map(|()| removed)
    }

    /// Erases rows from every view, and then from the stream. `owners` has the subjects of some.
    pub(super) fn remove(
        &mut self,
        numbers: &RowSet,
        owners: &HashMap<u64, Tag>,
    ) -> Result<Removed> {
        let mut removed = vec![(self.own.name.clone(), numbers.len())];
        if numbers.is_empty() {
            return Ok(removed);
        }
        for view in 0..self.own.views.len() {
            if self.own.views[view].bound.statistics.is_some() {
                self.scan_numbered(numbers, |this, rows| this.account_for(view, rows, Way::Out))?;
            }
            let held = self.take_out(view, numbers, Cause::Erasure)?;
            let name = self.own.views[view].name.clone();
            removed.extend((!held.is_empty()).then_some((name, held.len() as u64)));
            for (source, number, _) in held {
                let Some(&tag) = owners.get(&source) else { continue };
                self.note_left(tag, Some(view), number)?;
            }
        }
        owners.iter().try_for_each(|(&number, &tag)| self.note_left(tag, None, number))?;
        self.logs.apply(&self.own.name, Command::Remove(numbers.clone(), Cause::Erasure))?;
        Ok(removed)
    }

    /// Erases rows, and ends each consent that nothing but they gave.
    pub(super) fn retract(&mut self, numbers: &RowSet) -> Result<Removed> {
        let (mut deleted, mut sought) = (HashMap::<Tag, Vec<Answer>>::default(), Sought::default());
        if self.own.has_subject() {
            self.scan_numbered(numbers, |this, rows| {
                this.make_room()?;
                for (tag, answer) in this.answers(rows)? {
                    let held = this.hold(tag)?;
                    if held.record.rests_on(&answer) {
                        sought.insert(tag, held.folded_hash);
                        deleted.entry(tag).or_default().push(answer);
                    }
                }
                Ok(())
            })?;
        }
        // Views of statistics must see the rows go under the consents that let them in.
        let removed = self.remove(numbers, &HashMap::default())?;
        if sought.is_empty() {
            return Ok(removed);
        }
        let time = self.state()?.schema.time();
        let mut remaining = HashMap::<Tag, Vec<Answer>>::default();
        let ids = Vec::from_iter(self.own.policy.consent.into_iter().chain([time]));
        self.scan_subjects(&sought, &ids, |this, rows| {
            let stating = this.answers(rows)?.into_iter().filter(|(_, it)| it.preference.is_some());
            stating.for_each(|(tag, answer)| remaining.entry(tag).or_default().push(answer));
            Ok(())
        })?;
        let mut ended = 0;
        for (tag, deleted) in deleted {
            let (held, remaining) = (self.hold(tag)?, remaining.remove(&tag).unwrap_or_default());
            held.folded_hash = sought[&tag];
            ended += u64::from(held.unsettle().retract(&deleted, &remaining));
        }
        self.settle_subjects()?;
        if ended > 0 {
            let subjects = counted(ended, "subject");
            self.notice(format!("the consent that the deleted rows gave has ended for {subjects}"));
        }
        Ok(removed)
    }

    /// What each of `rows` that has a subject says, with the tag of that.
    fn answers(&mut self, rows: &Batch) -> Result<Vec<(Tag, Answer)>> {
        let (subjects, times) = (self.identify(rows)?, event_times(self.state()?, rows));
        let (policy, mut known) = (&self.own.policy, HashMap::default());
        let answer = |(place, time)| {
            let row = rows.columns()[SEQ].words()[place] as u64;
            let preference = policy.consent.map(|id| &rows.columns()[id]).and_then(|cells| {
                let read = || policy.preference(&cells.value(place), row).map(Arc::new);
                let key = (cells.word(place), policy.next_change(row, None));
                known.entry(key).or_insert_with(read).clone()
            });
            Some((subjects.tag(place)?, Answer { row, time, preference }))
        };
        Ok(times.into_iter().enumerate().filter_map(answer).collect())
    }
}
