//! One partition of a view, within a write.

use std::collections::BTreeMap;
use std::sync::Arc;

use sworn_engine::latest_timely;
use sworn_query::Position;
use sworn_types::{Batch, Cell, ColumnBuilder, Timestamp, Type};

use crate::bound_view::BoundView;
use crate::consent::Released;
use crate::policy::Policy;
use crate::revision::Change;
use crate::storage::{Slot, StoredView};
use crate::subject::Subject;
use crate::view::Progress;

/// One of the stream's views.
pub(super) struct OpenView {
    pub(super) name: String,
    pub(super) slot: Slot,

    pub(super) bound: Arc<BoundView>,
    pub(super) progress: Progress,
    pub(super) stored_progress: Progress,
    /// Whether this write has given it rows.
    pub(super) has_grown: bool,
    /// In a view of statistics: what this write has changed in the windows that it has released,
    /// by window and by label,
    pub(super) changes: BTreeMap<i128, BTreeMap<u64, Change>>,
    /// and whether the row that set its clock may have gone.
    pub(super) has_lost_clock: bool,
}

impl OpenView {
    pub(super) fn new((name, slot, bound, progress): StoredView) -> Self {
        let stored_progress = progress.clone();
        let (has_grown, changes, has_lost_clock) = Default::default();
        Self { name, slot, bound, progress, stored_progress, has_grown, changes, has_lost_clock }
    }

    /// The time at which the last window that a view has released ends.
    pub(super) fn released_end(&self) -> Position {
        let released = self.bound.statistics.as_ref().zip(self.progress.next_window);
        released.map_or(Position::MIN, |(statistics, next)| statistics.windows().span(next - 1).end)
    }

    /// Tells a view of statistics of those among `rows` that it may newly use, or no longer.
    pub(super) fn account_for(
        &mut self,
        policy: &Policy,
        rows: &Batch,
        mut shown: Vec<(u32, Released)>,
        way: Way,
    ) {
        let end = self.released_end();
        let Self { bound, progress, changes, has_lost_clock, .. } = self;
        let Some(statistics) = &bound.statistics else { return };
        let time = |(row, _): &(u32, Released)| bound.time_of(rows, *row as usize);
        *has_lost_clock |= way == Way::Out && shown.iter().any(|row| time(row) >= progress.clock);
        shown.retain(|row| time(row).is_some_and(|time| time.nanos() < end));
        let ((places, released), min_group): ((Vec<_>, Vec<_>), _) =
            (shown.into_iter().unzip(), bound.view.min_group(policy));
        let late = countable(bound, rows.take(&places), &released, policy.subject);
        statistics.divide(&late, |group, subject, parts| {
            if (progress.first_window..progress.next_window).contains(&Some(group.window)) {
                let change =
                    changes.entry(group.window).or_default().entry(group.label).or_default();
                change.add(way as i64, (group, subject, parts), min_group);
            }
        });
    }

    /// Moves the clock of a view of statistics by rows that it may use.
    pub(super) fn note_times(&mut self, rows: &Batch, shown: &[(u32, Released)], now: Timestamp) {
        for time in shown.iter().filter_map(|(row, _)| self.bound.time_of(rows, *row as usize)) {
            if self.progress.note_time(time, latest_timely(now)) {
                self.progress.last_arrival = Some(now);
            }
        }
    }
}

/// Whether rows enter what a view of statistics may use, or leave it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    In = 1,
    Out = -1,
}

/// Rows with only what is released of them, but each with its subject in that one's one spelling.
pub(super) fn countable(
    bound: &BoundView,
    rows: Batch,
    released: &[Released],
    subject: Option<usize>,
) -> Batch {
    let subjects = subject.map(|id| (id, rows.columns()[id].clone()));
    let mut rows = bound.withholding(&rows, released).unwrap_or(rows);
    match subjects {
        Some((id, subjects)) if subjects.ty() == Type::Text => {
            let mut spelled = ColumnBuilder::new(Type::Text, rows.rows());
            for subject in (0..rows.rows()).map(|row| Subject::of(&subjects.value(row))) {
                let subject = subject.as_ref().map(Subject::canonical);
                spelled.push(subject.as_ref().map_or(Cell::Null, |it| Cell::Bytes(it.as_bytes())));
            }
            rows.replace(id, spelled.finish());
        }
        Some((id, subjects)) => rows.replace(id, subjects),
        None => {}
    }
    rows
}
