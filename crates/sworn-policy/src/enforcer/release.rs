//! Views of statistics: computing each window when it closes.

use std::ops::Range;
use std::sync::Arc;

use sworn_engine::{Command, blocks_where, latest_timely};
use sworn_query::statistics::Group;
use sworn_query::{Position, Refusal, Statistics};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Outline, RowSet, Value};

use super::Enforcer;
use super::open_view::countable;
use crate::audit::Action;
use crate::bound_view::BoundView;
use crate::consent::Released;
use crate::error::Result;
use crate::revision::Revision;
use crate::storage::Storage;
use crate::support::Support;

/// Some windows, with the rows that can be released of them and the group of each, unless their
/// SQL fails.
type Computed = (Range<i128>, Option<(Batch, Vec<Group>)>);

pub(super) fn sampled() -> Refusal {
    let why =
        "groups are counted exactly, so a stream that sheds rows can have no view of statistics";
    Refusal::new("min_group", why)
}

impl<S: Storage> Enforcer<'_, S> {
    /// The first window of a new view of statistics that is sure to have lost no row to expiry.
    pub(super) fn first_whole_window(&mut self, bound: &BoundView) -> Result<Option<i128>> {
        let bounds = bound.statistics.as_ref().zip(self.state()?.floor(false));
        Ok(bounds.map(|(statistics, floor)| statistics.windows().holding(floor - 1).end() + 1))
    }

    /// Notes the open windows of a view of statistics that are about to lose rows which it may use.
    pub(super) fn note_expiring(&mut self, view: usize, expiring: &RowSet) -> Result<()> {
        let bound = Arc::clone(&self.own.views[view].bound);
        let next = self.own.views[view].progress.next_window;
        let statistics = bound.statistics.as_ref().filter(|_| !expiring.is_empty());
        let Some(windows) = statistics.map(Statistics::windows) else { return Ok(()) };
        let open = next.map_or(Position::MIN, |next| windows.span(next).start)..Position::MAX;
        self.scan_usable(view, &open, Some(expiring), |this, rows, _| {
            for time in (0..rows.rows()).filter_map(|row| bound.time_of(&rows, row)) {
                let holding = windows.holding(time.nanos()).filter(|&number| Some(number) >= next);
                this.own.views[view].progress.incomplete.extend(holding);
            }
        })
    }

    /// Hands `visit` the rows that a view may use and that are dated within `span`, with what is
    /// released of each. It can be limited to those with some `numbers`.
    fn scan_usable(
        &mut self,
        view: usize,
        span: &Range<Position>,
        numbers: Option<&RowSet>,
        mut visit: impl FnMut(&mut Self, Batch, &[Released]),
    ) -> Result<()> {
        let bound = Arc::clone(&self.own.views[view].bound);
        let time = bound.schema.time();
        let is_numbered =
            |[first, last]: [u64; 2]| numbers.is_none_or(|numbers| numbers.meets(first, last).0);
        let overlaps = |summary: &_| {
            let outline = Outline::from(summary);
            is_numbered(outline.numbers())
                && outline.times(time, bound.schema.types()[time]).is_some_and(|[first, last]| {
                    first.nanos() < span.end && last.nanos() >= span.start
                })
        };
        let blocks = self.logs.read(&self.own.name, |sealed| blocks_where(sealed, &overlaps))?;
        let ids = self.columns_of(view..view + 1)?;
        self.scan(&blocks, &ids, |this, rows| {
            this.make_room()?;
            let subjects = this.identify(&rows)?;
            let records = subjects.records(|tag| this.own.subjects.settled(tag));
            let is_within = |row: usize| {
                let is_dated =
                    bound.time_of(&rows, row).is_some_and(|it| span.contains(&it.nanos()));
                is_dated && is_numbered([rows.columns()[SEQ].words()[row] as u64; 2])
            };
            let shown = bound.visible_rows(&rows, &this.own.policy, records).rows.into_iter();
            let (places, released): (Vec<_>, Vec<_>) =
                shown.filter(|(row, _)| is_within(*row as usize)).unzip();
            visit(this, rows.take(&places), &released);
            Ok(())
        })
    }

    /// Finds a view's clock again, if the row that set it has gone or a row's time has come. Only
    /// the rows of open windows can close any.
    fn reset_clock(&mut self, view: usize, statistics: &Statistics) -> Result<()> {
        let (now, own) = (self.logs.now()?, &mut self.own.views[view]);
        let (bound, progress) = (Arc::clone(&own.bound), &mut own.progress);
        let due = progress.ahead.filter(|&ahead| ahead <= latest_timely(now));
        let start = if std::mem::take(&mut own.has_lost_clock) {
            progress.clock = None;
            progress.next_window.map_or(Position::MIN, |next| statistics.windows().span(next).start)
        } else if let Some(due) = due {
            due.nanos()
        } else {
            return Ok(());
        };
        (progress.ahead, progress.last_arrival) =
            (None, due.and(Some(now)).or(progress.last_arrival));
        self.scan_usable(view, &(start..Position::MAX), None, |this, rows, _| {
            for time in (0..rows.rows()).filter_map(|row| bound.time_of(&rows, row)) {
                this.own.views[view].progress.note_time(time, latest_timely(now));
            }
        })
    }

    /// Corrects the windows that have changed, and releases those that have closed.
    pub(super) fn release(&mut self) -> Result<()> {
        for view in 0..self.own.views.len() {
            let bound = Arc::clone(&self.own.views[view].bound);
            let Some(statistics) = &bound.statistics else { continue };
            self.settle_subjects()?;
            self.check_released(view, statistics)?;
            self.correct(view, statistics)?;
            self.reset_clock(view, statistics)?;
            self.release_closed(view, statistics)?;
            self.declare_incomplete(view, statistics)?;
        }
        Ok(())
    }

    fn release_closed(&mut self, view: usize, statistics: &Statistics) -> Result<()> {
        let progress = self.own.views[view].progress.clone();
        let (now, settings, windows) =
            (self.logs.now()?, self.state()?.settings, statistics.windows());
        let idle_since = settings.idle.map(|idle| now.before(idle));
        let is_idle = progress.last_arrival.is_some_and(|last| Some(last) <= idle_since);
        let Some(clock) = progress.clock.max(is_idle.then_some(now)) else { return Ok(()) };
        let open = *windows.holding(clock.before(settings.lateness).nanos()).start();
        if progress.next_window.is_some_and(|next| next >= open) {
            return Ok(());
        }
        let earliest = self.logs.read(&self.own.name, |sealed| Ok(sealed.state.earliest()))?;
        let first = earliest.map_or(open, |earliest| *windows.holding(earliest.nanos()).start());
        let mut next = first.max(progress.next_window.unwrap_or(first));
        for &number in progress.incomplete.range(..open) {
            self.release_windows(view, statistics, next..number)?;
            self.withhold(view, statistics, number, "some of its rows expired before it closed")?;
            next = next.max(number + 1);
        }
        self.release_windows(view, statistics, next..open)?;
        self.own.views[view].progress.incomplete.retain(|&number| number >= open);
        self.own.views[view].progress.next_window = Some(open);
        self.own.policy.released = self.own.policy.released.max(Some(windows.span(open - 1).end));
        Ok(())
    }

    fn release_windows(
        &mut self,
        view: usize,
        statistics: &Statistics,
        numbers: Range<i128>,
    ) -> Result<()> {
        let computed = self.compute(view, statistics, numbers)?;
        computed.into_iter().try_for_each(|(numbers, rows)| match rows {
            Some((rows, _)) => self.publish(view, rows),
            None => self.withhold(view, statistics, numbers.start, "its SQL failed"),
        })
    }

    /// Computes some windows from the rows that a view may use now.
    pub(super) fn compute(
        &mut self,
        view: usize,
        statistics: &Statistics,
        numbers: Range<i128>,
    ) -> Result<Vec<Computed>> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let (bound, windows) = (Arc::clone(&self.own.views[view].bound), statistics.windows());
        let mut evaluation = statistics.begin();
        let mut support = Support::new(bound.view.min_group(&self.own.policy));
        let span = windows.span(numbers.start).start..windows.span(numbers.end - 1).end;
        self.scan_usable(view, &span, None, |this, rows, released| {
            let rows = countable(&bound, rows, released, this.own.policy.subject);
            statistics.add(&mut evaluation, &rows);
            statistics.divide(&rows, |group, subject, parts| support.add(group, subject, parts));
        })?;
        match statistics.finish(evaluation, span.start..windows.span(numbers.end).start) {
            Ok(all) => Ok(vec![(numbers, Some(bound.view.releasable(statistics, all, support)?))]),
            // One window that has no value must cost neither the others nor the rows that closed it.
            Err(_) if numbers.end - numbers.start > 1 => {
                let middle = numbers.start.midpoint(numbers.end);
                let mut computed = self.compute(view, statistics, numbers.start..middle)?;
                computed.extend(self.compute(view, statistics, middle..numbers.end)?);
                Ok(computed)
            }
            Err(_) => Ok(vec![(numbers, None)]),
        }
    }

    /// Adds rows to a view of statistics.
    pub(super) fn publish(&mut self, view: usize, mut rows: Batch) -> Result<()> {
        if let Some(age) = self.own.views[view].bound.view.max_window {
            let oldest = Value::Timestamp(self.logs.now()?.before(age));
            let is_young = |row| rows.columns()[0].value(row) > oldest;
            rows = rows.filter(&Vec::from_iter((0..rows.rows()).map(is_young)));
        }
        let rows = self.fit(view, vec![vec![0; rows.rows()]], rows.into_columns())?;
        self.own.views[view].has_grown |= rows.rows() > 0;
        self.command(view, Command::Admit(rows))
    }

    /// Records why a window is not released.
    fn withhold(
        &mut self,
        view: usize,
        statistics: &Statistics,
        number: i128,
        why: &str,
    ) -> Result<()> {
        let (name, windows) = (self.own.views[view].name.clone(), statistics.windows());
        let start = windows.value(windows.span(number).start);
        let outcome = format!("the window from {start} is withheld, as {why}");
        self.logs.record("owner", Action::Refusal, &name, outcome)?;
        self.store_revision(view, number, &Revision::withheld())
    }
}
