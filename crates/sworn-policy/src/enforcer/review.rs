//! Bringing views into line with purposes and consents that have changed for rows already held.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use sworn_engine::{Cause, Command};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, RowSet};

use super::Enforcer;
use super::open_view::Way;
use super::spellings::Sought;
use super::subjects::Identified;
use crate::consent::Released;
use crate::error::Result;
use crate::policy::Policy;
use crate::report::moved;
use crate::secret::Tag;
use crate::storage::Storage;

/// What a review found and did.
#[derive(Default)]
pub(crate) struct Review {
    /// The numbers of each subject's rows.
    rows: HashMap<Tag, Vec<u64>>,
    /// How many rows were given to views.
    added: u64,
    /// The place of each view that must lose rows, and their numbers in it. They go in one
    /// amendment, since several would tell its readers how the source's blocks lie.
    going: BTreeMap<usize, Vec<u64>>,
}

impl Review {
    /// How many rows entered views, and how many left them.
    pub(crate) fn moved(&self) -> [u64; 2] {
        [self.added, self.going.values().map(|numbers| numbers.len() as u64).sum()]
    }
}

impl<S: Storage> Enforcer<'_, S> {
    /// Gives a new view the rows that its source has. Returns how many there are, and may be used.
    pub(super) fn fill(&mut self, view: usize) -> Result<(u64, u64)> {
        let (blocks, ids, mut counts) =
            (self.blocks_from(0)?, self.columns_of(view..view + 1)?, (0, 0));
        self.scan(&blocks, &ids, |this, rows| {
            this.make_room()?;
            let subjects = this.identify(&rows)?;
            let records = subjects.records(|tag| this.own.subjects.get(tag));
            let visible = this.own.views[view].bound.visible_rows(&rows, &this.own.policy, records);
            this.own.views[view].progress.without_subject += visible.without_subject;
            counts =
                (counts.0 + rows.rows() as u64, counts.1 + this.offer(view, &rows, visible.rows)?);
            Ok(())
        })?;
        Ok(counts)
    }

    /// Reviews the rows from `first` on, whose purposes were those of `policy`.
    pub(super) fn review_purposes(&mut self, first: u64, policy: &Policy) -> Result<String> {
        if self.own.views.is_empty() {
            return Ok(String::new());
        }
        let blocks = self.blocks_from(first)?;
        let ids = self.columns_of(0..self.own.views.len())?;
        let mut review = Review::default();
        self.scan(&blocks, &ids, |this, rows| {
            this.make_room()?;
            let subjects = this.identify(&rows)?;
            this.review(&rows, &subjects, policy, &mut review)
        })?;
        self.conclude(&review).map(|()| moved(review.moved()))
    }

    /// Gives the views the earlier rows of each subject that awaits that, in one pass and in their
    /// order. No record is stored again for it.
    pub(crate) fn backfill(&mut self) -> Result<Review> {
        self.settle_subjects()?;
        let (policy, mut review) = (self.own.policy.clone(), Review::default());
        let blocks = if self.own.views.is_empty() { Vec::new() } else { self.blocks_from(0)? };
        let ids = self.columns_of(0..self.own.views.len())?;
        self.scan(&blocks, &ids, |this, rows| {
            this.shed_subjects()?;
            let (subjects, mut awaiting) = (this.identify(&rows)?, Vec::new());
            for tag in &subjects.tags {
                // One that is unsettled awaits nothing.
                let held = this.own.subjects.held.get_mut(tag);
                if let Some(held) = held.filter(|held| held.record.is_awaiting()) {
                    awaiting.push(tag);
                    held.unsettle();
                }
            }
            this.review(&rows, &subjects, &policy, &mut review)?;
            // A later block may have more of their rows.
            for tag in awaiting {
                let Some(held) = this.own.subjects.held.get_mut(tag) else { continue };
                let Some(mut before) = held.before.take() else { continue };
                before.left = std::mem::take(&mut held.record.left);
                held.record = *before;
            }
            Ok(())
        })?;
        self.conclude(&review)?;
        self.settle_subjects()?;
        self.store_subjects()?;
        self.own.policy.backfills += 1;
        Ok(review)
    }

    /// Reviews the rows of the subjects that are unsettled.
    pub(super) fn review_subjects(&mut self) -> Result<Review> {
        let unsettled = self.own.subjects.held.iter().filter(|(_, held)| held.before.is_some());
        let sought = Sought::from_iter(unsettled.map(|(tag, held)| (*tag, held.folded_hash)));
        let mut review = Review::default();
        if sought.is_empty() {
            return Ok(review);
        }
        let (policy, ids) = (self.own.policy.clone(), self.columns_of(0..self.own.views.len())?);
        self.scan_subjects(&sought, &ids, |this, rows| {
            let subjects = this.identify(rows)?;
            for (row, &number) in rows.columns()[SEQ].words().iter().enumerate() {
                let Some(tag) = subjects.tag(row) else { continue };
                review.rows.entry(tag).or_default().push(number as u64);
            }
            this.review(rows, &subjects, &policy, &mut review)
        })?;

        self.conclude(&review)?;

        let (mut useless, mut outlived) = (Vec::<u64>::new(), Vec::<u64>::new());
        for tag in sought.into_keys() {
            let held = self.hold(tag)?;
            let rows = review.rows.get(&tag).map_or(&[][..], Vec::as_slice);
            for &row in rows.iter().filter(|&&row| row < held.outlived.end) {
                let is_useless = !policy.has_use_for(row, &held.record);
                useless.extend(is_useless.then_some(row));
                if is_useless || held.outlived.contains(&row) {
                    outlived.push(row);
                    held.record.has_outlived = true;
                }
            }
            let has_retention = held.record.consents().iter().any(|it| it.retention.is_some());
            held.rows = has_retention.then(|| rows.to_vec());
            (held.before, held.outlived) = (None, 0..0);
        }
        // A retention runs from a row's arrival, so one that came again would begin another.
        self.scan_numbered(&outlived.into_iter().collect(), |it, rows| it.tombstones()?.add(rows))?;
        self.remove(&useless.into_iter().collect::<RowSet>(), &HashMap::default()).map(|_| review)
    }

    /// Reviews subjects until none is unsettled, as a review can meet more whose time has come.
    pub(super) fn settle_subjects(&mut self) -> Result<()> {
        while self.own.subjects.is_unsettled() {
            self.review_subjects()?;
        }
        Ok(())
    }

    fn conclude(&mut self, review: &Review) -> Result<()> {
        review.going.iter().try_for_each(|(&view, numbers)| {
            self.command(view, Command::Remove(numbers.iter().copied().collect(), Cause::Erasure))
        })
    }

    /// Gives each view those of `rows` that it newly may hold, and notes those that it may not. It
    /// gains only the rows that were not allowed `before`, so that none gets a second chance at
    /// its sample, or comes back once it has expired.
    fn review(
        &mut self,
        rows: &Batch,
        subjects: &Identified,
        before: &Policy,
        review: &mut Review,
    ) -> Result<()> {
        let numbers = rows.columns()[SEQ].words();
        let all = RowSet::from_iter(numbers.iter().map(|&number| number as u64));
        for view in 0..self.own.views.len() {
            let (bound, records) = (Arc::clone(&self.own.views[view].bound), &self.own.subjects);
            let mut now = bound
                .visible_rows(rows, &self.own.policy, subjects.records(|tag| records.get(tag)))
                .rows;
            let then =
                bound.visible_rows(rows, before, subjects.records(|tag| records.settled(tag))).rows;
            let find = |shown: &[(u32, Released)], row: usize| {
                shown.binary_search_by_key(&(row as u32), |(row, _)| *row).ok()
            };
            if bound.statistics.is_some() {
                let only_in = |own: &[(u32, Released)], other: &[(u32, Released)]| {
                    let is_own = |row: &&(u32, Released)| {
                        find(other, row.0 as usize).is_none_or(|place| other[place] != **row)
                    };
                    Vec::from_iter(own.iter().filter(is_own).cloned())
                };
                let gained = only_in(&now, &then);
                review.added += gained.len() as u64;
                let (view, policy) = (&mut self.own.views[view], &self.own.policy);
                view.note_times(rows, &gained, self.logs.now()?);
                view.account_for(policy, rows, gained, Way::In);
                view.account_for(policy, rows, only_in(&then, &now), Way::Out);
                continue;
            }
            let row_of = |source: u64| numbers.partition_point(|&number| (number as u64) < source);

            // A row of which other columns are now released goes, and comes again.
            let mut held = self.view_rows(view, &all)?;
            let is_kept = |(source, _, released): &(u64, u64, Released)| {
                find(&now, row_of(*source)).is_some_and(|place| now[place].1 == *released)
            };
            let kept = RowSet::from_iter(
                held.extract_if(.., |row| is_kept(row)).map(|(source, ..)| source),
            );
            let going = RowSet::from_iter(held.iter().map(|(source, ..)| *source));
            now.retain(|&(row, _)| {
                let source = numbers[row as usize] as u64;
                going.contains(source)
                    || !kept.contains(source) && find(&then, row as usize).is_none()
            });
            for (source, number, _) in held {
                review.going.entry(view).or_default().push(number);
                subjects
                    .tag(row_of(source))
                    .map_or(Ok(()), |tag| self.note_left(tag, Some(view), number))?;
            }
            review.added += self.offer(view, rows, now)?;
        }
        Ok(())
    }

    /// Remembers that a subject's row had this number in a view or, with none, in the stream.
    pub(super) fn note_left(&mut self, tag: Tag, view: Option<usize>, number: u64) -> Result<()> {
        let name = view.map_or(&self.own.name, |view| &self.own.views[view].name).clone();
        let left = &mut self.hold(tag)?.record.left;
        match left.iter_mut().find(|(own, _)| *own == name) {
            Some((_, rows)) => *rows = rows.start.min(number)..rows.end.max(number + 1),
            None => left.push((name, number..number + 1)),
        }
        Ok(())
    }

    /// The IDs of the columns that it takes to give rows to these views.
    pub(super) fn columns_of(&mut self, views: std::ops::Range<usize>) -> Result<Vec<usize>> {
        let schema = &self.logs.state(&self.own.name)?.schema;
        let reads = self.own.views[views].iter().flat_map(|view| view.bound.reads.iter().copied());
        let always = [Some(schema.time()), schema.weight(), self.own.policy.subject];
        Ok(reads.chain(always.into_iter().flatten()).collect())
    }
}
