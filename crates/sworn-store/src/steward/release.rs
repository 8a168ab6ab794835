//! Views of statistics: each window is computed once, when it closes, and never again.

use std::ops::Range;
use std::sync::Arc;

use sworn_engine::{Command, blocks_where};
use sworn_policy::{Lens, Released, Subject};
use sworn_query::{Batch, ColumnBuilder, Outline, Position, Refusal, Statistics, Type, Value};

use super::Steward;
use crate::error::Error;

pub(super) fn sampled() -> Refusal {
    Refusal::new(
        "min_group",
        "groups are counted exactly, so a stream that sheds rows can have no view of statistics",
    )
}

impl Steward<'_, '_> {
    /// Admits a new view of statistics, and gives its first window if it cannot have them all.
    pub(super) fn first_window(&self, lens: &Lens) -> Result<Option<i128>, Error> {
        let Some(windows) = lens.statistics.as_ref().map(Statistics::windows) else {
            return Ok(None);
        };
        let other = self.own.views.iter().find(|view| view.lens.statistics.is_some());
        let overlap = |whose: &str| {
            let why = format!(
                "its windows would overlap {whose}, and subtracting them could single a subject out; the owner can say overlap = 'allow'"
            );
            Err(Refusal::new("overlap", why).into())
        };
        match other {
            _ if self.own.policy.sheds || lens.schema.weight().is_some() => Err(sampled().into()),
            _ if lens.view.may_overlap()? => Ok(None),
            _ if windows.overlap() > 1 => overlap("each other"),
            Some(other) => overlap(&format!("those of {}", other.name)),
            None => Ok(self.own.policy.released.map(|end| windows.holding(end - 1).end() + 1)),
        }
    }

    /// Moves the clock of a view of statistics by rows that it may use.
    pub(super) fn note_times(
        &mut self,
        view: usize,
        rows: &Batch,
        shown: &[(u32, Released)],
    ) -> Result<(), Error> {
        let (now, view) = (self.sealing.moment()?.now, &mut self.own.views[view]);
        let time = |(row, _): &(u32, Released)| match rows.columns()[view.lens.schema.time()]
            .value(*row as usize)
        {
            Value::Timestamp(time) if time <= now => Some(time),
            _ => None,
        };
        if let Some(newest) = shown.iter().filter_map(time).max() {
            (view.progress.clock, view.progress.last_arrival) =
                (view.progress.clock.max(Some(newest)), Some(now));
        }
        Ok(())
    }

    /// Releases every window that has closed.
    pub(super) fn release(&mut self) -> Result<(), Error> {
        for view in 0..self.own.views.len() {
            let (lens, progress) =
                (Arc::clone(&self.own.views[view].lens), self.own.views[view].progress.clone());
            let Some(statistics) = &lens.statistics else { continue };
            let (now, settings, windows) =
                (self.sealing.moment()?.now, self.state()?.settings, statistics.windows());
            let is_idle = settings
                .idle
                .zip(progress.last_arrival)
                .is_some_and(|(idle, last)| last <= now.before(idle));
            let Some(clock) = progress.clock.max(is_idle.then_some(now)) else { continue };
            let open = *windows.holding(clock.before(settings.lateness).nanos()).start();
            if progress.next_window.is_some_and(|next| next >= open) {
                continue;
            }
            self.settle_subjects()?;
            let earliest =
                self.sealing.read(&self.own.name, |sealed| Ok(sealed.state.earliest()))?;
            let first =
                earliest.map_or(open, |earliest| *windows.holding(earliest.nanos()).start());
            self.release_windows(
                view,
                &lens,
                statistics,
                first.max(progress.next_window.unwrap_or(first))..open,
            )?;
            self.own.views[view].progress.next_window = Some(open);
            self.own.policy.released =
                self.own.policy.released.max(Some(windows.span(open - 1).end));
        }
        Ok(())
    }

    fn release_windows(
        &mut self,
        view: usize,
        lens: &Lens,
        statistics: &Statistics,
        numbers: Range<i128>,
    ) -> Result<(), Error> {
        if numbers.is_empty() {
            return Ok(());
        }
        let (windows, time) = (statistics.windows(), lens.schema.time());
        let span: Range<Position> =
            windows.span(numbers.start).start..windows.span(numbers.end - 1).end;
        let overlaps = |summary: &_| {
            Outline::from(summary)
                .times(time, lens.schema.types()[time])
                .is_some_and(|[first, last]| first.nanos() < span.end && last.nanos() >= span.start)
        };
        let (blocks, ids) = (
            self.sealing.read(&self.own.name, |sealed| blocks_where(sealed, &overlaps))?,
            self.columns_of(view..view + 1)?,
        );
        let mut evaluation = statistics.begin();
        self.scan(&blocks, &ids, |this, rows| {
            this.make_room()?;
            let subjects = this.identify(&rows)?;
            let mut shown = lens.sight(&rows, &this.own.policy, subjects.standings(|tag| this.own.standings.get(tag))).rows;
            shown.retain(|(row, _)| matches!(rows.columns()[time].value(*row as usize), Value::Timestamp(time) if span.contains(&time.nanos())));
            let (places, released): (Vec<_>, Vec<_>) = shown.into_iter().unzip();
            statistics.add(&mut evaluation, &countable(lens, rows.take(&places), &released, this.own.policy.subject));
            Ok(())
        })?;
        match statistics.finish(evaluation, span.start..windows.span(numbers.end).start) {
            Ok(groups) => {
                let groups = lens.view.releasable(statistics, groups, &self.own.policy)?;
                let rows = self.fit(view, vec![vec![0; groups.rows()]], groups.into_columns())?;
                self.own.views[view].has_grown |= rows.rows() > 0;
                self.command(view, Command::Admit(rows))
            }
            // One window that has no value must cost neither the others nor the rows that closed it.
            Err(_) if numbers.end - numbers.start > 1 => {
                let middle = numbers.start.midpoint(numbers.end);
                [numbers.start..middle, middle..numbers.end]
                    .into_iter()
                    .try_for_each(|half| self.release_windows(view, lens, statistics, half))
            }
            Err(_) => {
                let (name, start) = (&self.own.views[view].name, windows.value(span.start));
                let outcome =
                    Some(format!("the window from {start} is withheld, as its SQL failed"));
                let event = sworn_policy::Event::new(
                    "owner",
                    sworn_policy::Action::Refusal,
                    self.sealing.moment()?.now,
                );
                self.sealing.events.push(sworn_policy::Event {
                    stream: Some(name.clone()),
                    outcome,
                    ..event
                });
                Ok(())
            }
        }
    }
}

/// Rows with only what is released of them, but each with its subject in that one's one spelling.
fn countable(lens: &Lens, rows: Batch, released: &[Released], subject: Option<usize>) -> Batch {
    let subjects = subject.map(|id| (id, rows.columns()[id].clone()));
    let mut rows = lens.withholding(&rows, released).unwrap_or(rows);
    match subjects {
        Some((id, subjects)) if subjects.ty() == Type::Text => {
            let mut spelled = ColumnBuilder::new(Type::Text, rows.rows());
            for subject in (0..rows.rows()).map(|row| Subject::of(&subjects.value(row))) {
                spelled.push(subject.as_ref().map_or(sworn_query::Cell::Null, |subject| {
                    sworn_query::Cell::Bytes(subject.as_str().as_bytes())
                }));
            }
            rows.replace(id, spelled.finish());
        }
        Some((id, subjects)) => rows.replace(id, subjects),
        None => {}
    }
    rows
}
