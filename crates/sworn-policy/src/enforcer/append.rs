//! Rows as they come: what is kept of them, and which views they enter.

use foldhash::HashMap;
use sworn_engine::Command;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Field, Type, double_to_word};

use super::Enforcer;
use super::open_view::{OpenView, Way};
use super::subjects::Identified;
use super::tombstones::event_times;
use crate::bound_view::VisibleRows;
use crate::consent::Stated;
use crate::error::Result;
use crate::purpose::Purpose;
use crate::report::Tally;
use crate::secret::Secret;
use crate::storage::Storage;
use crate::subject::Subject;

impl<S: Storage> Enforcer<'_, S> {
    /// Appends rows. If the stream sheds, each is kept with a chance of `rate`.
    pub(crate) fn append(&mut self, fields: &[Field], rows: Batch, rate: f64) -> Result<Tally> {
        let (rate, moment) = (if self.own.policy.sheds { rate } else { 1.0 }, self.logs.moment()?);
        if rate < 1.0 && self.state()?.schema.weight().is_none() {
            self.logs.apply(&self.own.name, Command::Weigh)?;
        }
        let mut rows = self.logs.with_sealer(&self.own.name, |sealer, storage| {
            sealer.complete(storage, fields, rows, moment)
        })?;
        self.rebind_views()?;
        let (first, mut tally) = (self.state()?.rows.end, Tally::default());
        let preferences = self.own.policy.consent.map(|id| rows.columns()[id].clone());
        let granted = if self.own.policy.collects_needed { self.granted_views()? } else { None };

        // Until the rows are admitted, each keeps the number that it would have if all were.
        self.make_room()?;
        if let Some(id) = self.own.policy.subject {
            self.check_subjects(id, &rows.columns()[id])?;
        }
        let mut subjects = self.identify(&rows)?;
        // A row that has just outlived its retention gets its tombstone in a review.
        if self.own.subjects.has_outlived(&subjects.tags) {
            self.settle_subjects()?;
        }
        let barred = self.own.subjects.barred(&subjects.tags);
        let mut keeps = match barred.iter().any(Option::is_some) {
            true => self
                .tombstones()?
                .admit(&rows, &self.own.policy, |row| barred[subjects.place(row)?])?,
            false => vec![true; rows.rows()],
        };
        granted.iter().try_for_each(|views| self.blank_unneeded(&mut rows, views, &mut tally))?;
        tally.erased = count_out(&keeps);
        if self.own.has_subject() {
            let nameless = (0..rows.rows()).filter(|&row| subjects.place(row).is_none());
            tally.without_subject = nameless.count() as u64;
        }
        // A preference counts even if its row is not kept.
        preferences.iter().try_for_each(|preferences| {
            self.take_preferences(preferences, &rows, &subjects, &keeps)
        })?;
        if let Some(id) = self.state()?.schema.weight().filter(|_| rate < 1.0) {
            let draws = Secret::new(&moment.seed.derive(b"shedding").0);
            keeps.iter_mut().zip(draws.draws(0)).for_each(|(keeps, draw)| *keeps &= draw < rate);
            tally.shed = count_out(&keeps) - tally.erased;
            let weights = vec![double_to_word(1.0 / rate); rows.rows()];
            rows.replace(id, Column::from_words(Type::Double, weights));
        }
        if tally.left_out() > 0 {
            (rows, subjects) = (rows.filter(&keeps), subjects.filter(&keeps));
        }

        let record = subjects.records(|tag| self.own.subjects.get(tag));
        let visible = |view: &OpenView| view.bound.visible_rows(&rows, &self.own.policy, &record);
        let mut per_view = Vec::from_iter(self.own.views.iter().map(visible));
        drop(record);
        if let Some(granted) = granted {
            let keeps = keep_needed(&mut per_view, &granted, rows.rows());
            (tally.unneeded, rows) = (count_out(&keeps), rows.filter(&keeps));
        }
        if tally.left_out() > 0 {
            self.renumber(&mut rows, first, &subjects);
        }
        let rows = self
            .logs
            .with_sealer(&self.own.name, |sealer, storage| sealer.admit(storage, rows, moment))?;
        for (view, VisibleRows { rows: shown, without_subject }) in per_view.into_iter().enumerate()
        {
            self.own.views[view].progress.without_subject += without_subject;
            self.offer(view, &rows, shown)?;
            if self.own.views[view].bound.statistics.is_some() {
                self.account_for(view, &rows, Way::In)?;
            }
        }
        Ok(tally)
    }

    /// Empties the columns that none of `views` reads. Windows need the time, and erasure the subject.
    fn blank_unneeded(
        &mut self,
        rows: &mut Batch,
        views: &[usize],
        tally: &mut Tally,
    ) -> Result<()> {
        let schema = &self.logs.state(&self.own.name)?.schema;
        let is_needed = |id: usize| {
            let is_read = views.iter().any(|&view| self.own.views[view].bound.reads.contains(&id));
            is_read
                || schema.is_system(id)
                || id == schema.time()
                || Some(id) == self.own.policy.subject
        };
        let unneeded = Vec::from_iter((0..schema.types().len()).filter(|&id| !is_needed(id)));
        for &id in &unneeded {
            if (0..rows.rows()).any(|row| rows.columns()[id].word(row).is_some()) {
                tally.unneeded_columns.insert(schema.list(&[id]));
                rows.replace(id, Column::all_null(schema.types()[id], rows.rows()));
            }
        }
        if !unneeded.is_empty() && !self.own.policy.left_out.contains(&unneeded) {
            self.own.policy.left_out.push(unneeded);
        }
        Ok(())
    }

    /// Takes the consent that rows bring, in their order.
    fn take_preferences(
        &mut self,
        preferences: &Column,
        rows: &Batch,
        subjects: &Identified,
        keeps: &[bool],
    ) -> Result<()> {
        let (now, times) = (self.logs.now()?, event_times(self.state()?, rows));
        let (schema, mut known) = (&self.state()?.schema, HashMap::default());
        let undated =
            if schema.is_system(schema.time()) { Stated::OnArrival } else { Stated::Undated };
        // For each subject, a row of it and all that its rows refuse.
        let mut refusals = vec![(0, Vec::new()); subjects.tags.len()];
        for row in (0..keeps.len()).filter(|&row| keeps[row]) {
            let Some((word, tag)) = preferences.word(row).zip(subjects.tag(row)) else { continue };
            let (number, policy) = (rows.columns()[SEQ].words()[row] as u64, &self.own.policy);
            let preference = known
                .entry((word, policy.next_change(number, None)))
                .or_insert_with(|| policy.preference(&preferences.value(row), number));
            let Some((preference, held)) =
                preference.as_ref().zip(self.own.subjects.held.get_mut(&tag))
            else {
                continue;
            };
            if preference.threatens(&held.record) {
                held.unsettle();
            }
            let stated = times[row].map_or(undated, Stated::At);
            for purpose in held.record.prefer(preference, (number, stated), now) {
                self.journal_withdrawal(tag, Some(purpose));
            }
            if self.own.scatters_spellings() {
                self.own.unshared.extend(preference.refused().iter().map(|it| (tag, it.clone())));
            }
            if let Some((example, refused)) = subjects.place(row).map(|it| &mut refusals[it]) {
                *example = row;
                add_new(refused, preference.refused());
            }
        }
        for (row, refused) in refusals.into_iter().filter(|(_, refused)| !refused.is_empty()) {
            if let Some(subject) =
                Subject::of(&rows.columns()[self.own.subject_column()?].value(row))
            {
                add_new(self.own.refusals.entry(subject).or_default(), &refused);
            }
        }
        Ok(())
    }

    /// Closes the gaps that rows which were left out have made, also in the consents that rows brought.
    fn renumber(&mut self, rows: &mut Batch, first: u64, subjects: &Identified) {
        let numbers = rows.columns()[SEQ].words();
        let held = &mut self.own.subjects.held;
        for tag in &subjects.tags {
            let closed = |from: u64| {
                first + numbers.partition_point(|&number| (number as u64) < from) as u64
            };
            if let Some(held) = held.get_mut(tag) {
                let records = held.before.as_deref_mut().into_iter().chain([&mut held.record]);
                records.for_each(|record| record.renumber(first, closed));
            }
        }
        let numbers = (first as i64..).take(rows.rows()).collect();
        rows.replace(SEQ, Column::from_words(Type::Integer, numbers));
    }
}

fn add_new(purposes: &mut Vec<Purpose>, more: &[Purpose]) {
    for purpose in more {
        if !purposes.contains(purpose) {
            purposes.push(purpose.clone());
        }
    }
}

fn count_out(keeps: &[bool]) -> u64 {
    keeps.iter().filter(|keeps| !**keeps).count() as u64
}

/// Which of `count` rows some granted view shows. Every view's list is narrowed to those.
fn keep_needed(per_view: &mut [VisibleRows], granted: &[usize], count: usize) -> Vec<bool> {
    let mut keeps = vec![false; count];
    for (row, _) in granted.iter().flat_map(|&view| &per_view[view].rows) {
        keeps[*row as usize] = true;
    }
    let place = |kept: &mut u32, &keeps| Some(std::mem::replace(kept, *kept + u32::from(keeps)));
    let places = Vec::from_iter(keeps.iter().scan(0, place));
    for VisibleRows { rows, .. } in per_view {
        rows.retain_mut(|(row, _)| keeps[std::mem::replace(row, places[*row as usize]) as usize]);
    }
    keeps
}
