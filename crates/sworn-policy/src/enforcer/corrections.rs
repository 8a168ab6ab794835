//! Correcting the windows that a view of statistics has released, or saying that it has not.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use sworn_engine::{Cause, Command, blocks_where, latest_timely, read_blocks};
use sworn_query::{Position, Statistics};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Outline, Timestamp, Value};

use super::open_view::{OpenView, Way};
use super::{Enforcer, WAVE};
use crate::error::Result;
use crate::revision::Revision;
use crate::storage::Storage;

/// Windows are computed together unless this many lie between them.
const MAX_GAP: i128 = 64;

/// Something of each of a view's rows, by window and by label.
type Shown<T> = BTreeMap<i128, BTreeMap<u64, Vec<T>>>;

impl<S: Storage> Enforcer<'_, S> {
    pub(crate) fn freeze(&mut self) -> Result<()> {
        let latest = latest_timely(self.logs.now()?).nanos();
        for view in 0..self.own.views.len() {
            let bound = Arc::clone(&self.own.views[view].bound);
            let Some(windows) = bound.statistics.as_ref().map(Statistics::windows) else {
                continue;
            };
            if bound.view.min_group == Some(1) {
                continue;
            }
            let open = *windows.holding(latest).start();
            let OpenView { name, progress, changes, .. } = &mut self.own.views[view];
            (progress.first_window, progress.next_window) = (Some(open), Some(open));
            progress.incomplete.retain(|&number| number >= open);
            changes.clear();
            let notice = format!(
                "warning: {name} neither adds nor corrects a window before {}, and so is incomplete; to release those again, make it anew with overlap = 'allow'",
                windows.value(windows.span(open).start)
            );
            self.logs.notice(notice);
            self.own.policy.released =
                self.own.policy.released.max(Some(windows.span(open - 1).end));
            self.store_revision(view, open - 1, &Revision::stale())?;
        }
        Ok(())
    }

    /// Tells a view of statistics of rows that the source has gained, or is about to lose.
    pub(super) fn account_for(&mut self, view: usize, rows: &Batch, way: Way) -> Result<()> {
        let bound = Arc::clone(&self.own.views[view].bound);
        let end = self.own.views[view].released_end();
        let is_late = |row| bound.time_of(rows, row).is_some_and(|time| time.nanos() < end);
        if way == Way::In && !(0..rows.rows()).any(is_late) {
            return Ok(());
        }
        let subjects = self.identify(rows)?;
        let records = subjects.records(|tag| self.own.subjects.settled(tag));
        let shown = bound.visible_rows(rows, &self.own.policy, records).rows;
        self.own.views[view].account_for(&self.own.policy, rows, shown, way);
        Ok(())
    }

    /// Replaces each figure behind whose change enough subjects now stand, and notes the others.
    pub(super) fn correct(&mut self, view: usize, statistics: &Statistics) -> Result<()> {
        let mut changes = std::mem::take(&mut self.own.views[view].changes);
        let first = self.first_kept(view, statistics)?;
        let changes = changes.split_off(&first);
        let (Some(&first), Some(&last)) = (changes.keys().next(), changes.keys().next_back())
        else {
            return Ok(());
        };
        let number = |rows: &Batch, row: usize| rows.columns()[SEQ].words()[row] as u64;
        let shown = self.shown(view, statistics, first..last + 1, number)?;
        let min_group = self.own.views[view].bound.view.min_group(&self.own.policy);
        let labels = |number: i128| {
            BTreeSet::from_iter(shown.get(&number).into_iter().flat_map(BTreeMap::keys).copied())
        };
        let (floor, mut due) = (self.state()?.floor(false), BTreeMap::new());
        for (number, changes) in changes {
            let mut revision = self.logs.catalogue().revision(self.own.views[view].slot, number)?;
            let is_due = revision.note(changes, &labels(number), min_group);
            revision.is_withheld |= is_due;
            if is_due && floor <= Some(statistics.windows().span(number).start) {
                due.insert(number, revision);
            } else {
                self.store_revision(view, number, &revision)?;
            }
        }

        let (mut going, mut coming) = (Vec::<u64>::new(), Vec::new());
        for run in Vec::from_iter(due.keys().copied()).chunk_by(|a, b| b - a <= MAX_GAP) {
            for (numbers, outcome) in
                self.compute(view, statistics, run[0]..run[run.len() - 1] + 1)?
            {
                let Some((rows, groups)) = outcome else { continue };
                let mut afresh = BTreeMap::<_, BTreeSet<_>>::new();
                let mut replaced = BTreeSet::new();
                groups
                    .iter()
                    .for_each(|it| _ = afresh.entry(it.window).or_default().insert(it.label));
                for (&number, revision) in due.range_mut(numbers) {
                    let afresh = afresh.remove(&number).unwrap_or_default();
                    for label in revision.conclude(&labels(number), &afresh, min_group) {
                        going.extend(
                            shown.get(&number).and_then(|it| it.get(&label)).into_iter().flatten(),
                        );
                        replaced.insert((number, label));
                    }
                }
                let is_new = groups.iter().map(|it| replaced.contains(&(it.window, it.label)));
                coming.push(rows.filter(&Vec::from_iter(is_new)));
            }
        }
        due.iter()
            .try_for_each(|(&number, revision)| self.store_revision(view, number, revision))?;
        if !going.is_empty() {
            self.command(view, Command::Remove(going.into_iter().collect(), Cause::Erasure))?;
        }
        coming.into_iter().try_for_each(|rows| self.publish(view, rows))
    }

    /// The number of the first window that a view can still hold.
    fn first_kept(&mut self, view: usize, statistics: &Statistics) -> Result<i128> {
        let (now, OpenView { name, bound, .. }) = (self.logs.now()?, &self.own.views[view]);
        let after = |time: Position| statistics.windows().holding(time).end() + 1;
        let first = bound.view.max_window.map_or(i128::MIN, |age| after(now.before(age).nanos()));
        // Format 1 did not note which windows a view must leave to one that was dropped before it.
        if bound.view.is_of_format_1 && !self.own.policy.dropped.is_empty() {
            let earliest = self.logs.read(name, |sealed| Ok(sealed.state.earliest()))?;
            return Ok(earliest.map_or(i128::MAX, |time| first.max(after(time.nanos()) - 1)));
        }
        Ok(first)
    }

    /// Marks the windows that format 1 released and left as they were when their rows changed.
    pub(super) fn check_released(&mut self, view: usize, statistics: &Statistics) -> Result<()> {
        let progress = &mut self.own.views[view].progress;
        let (true, Some(next)) = (std::mem::take(&mut progress.is_unchecked), progress.next_window)
        else {
            return Ok(());
        };
        let (windows, name) = (statistics.windows(), self.own.views[view].name.clone());
        let (own, source) = (self.logs.state(&name)?.earliest(), self.state()?);
        let Some(earliest) = own.into_iter().chain(source.earliest()).min() else { return Ok(()) };
        let whole = source.floor(false).map(|floor| windows.holding(floor - 1).end() + 1);
        let first = (*windows.holding(earliest.nanos()).start()).max(whole.unwrap_or(i128::MIN));
        let first = first.max(self.first_kept(view, statistics)?);
        if first >= next {
            return Ok(());
        }
        let mut shown = self.shown(view, statistics, first..next, |rows, row| rows.row(row))?;
        shown.retain(|number, _| (first..next).contains(number));
        let mut stale = BTreeSet::new();
        for (rows, groups) in
            self.compute(view, statistics, first..next)?.into_iter().filter_map(|it| it.1)
        {
            for (row, group) in groups.into_iter().enumerate() {
                // An aggregate that is no longer allowed is null now.
                let is_kept = |(new, old): (&Value, &Value)| new.is_null() || new == old;
                let is_same =
                    |old: &Vec<Value>| rows.row(row).iter().zip(&old[SEQ + 1..]).all(is_kept);
                let olds = shown.entry(group.window).or_default().entry(group.label).or_default();
                match olds.iter().position(is_same) {
                    Some(place) => drop(olds.swap_remove(place)),
                    None => drop(stale.insert(group.window)),
                }
            }
        }
        shown.retain(|_, labels| labels.values().any(|olds| !olds.is_empty()));
        stale
            .into_iter()
            .chain(shown.into_keys())
            .try_for_each(|number| self.store_revision(view, number, &Revision::stale()))
    }

    /// What `take` gives for each row that a view has of some windows, and perhaps of others.
    fn shown<T>(
        &mut self,
        view: usize,
        statistics: &Statistics,
        numbers: Range<i128>,
        take: impl Fn(&Batch, usize) -> T,
    ) -> Result<Shown<T>> {
        let [start, end] =
            [numbers.start, numbers.end].map(|it| statistics.windows().span(it).start);
        self.logs.read(&self.own.views[view].name, |sealed| {
            let (schema, mut shown) = (&sealed.state.schema, Shown::new());
            let blocks = blocks_where(sealed, &|summary| {
                let times =
                    Outline::from(summary).times(schema.time(), schema.types()[schema.time()]);
                times.is_some_and(|[first, last]| first.nanos() < end && last.nanos() >= start)
            })?;
            for wave in blocks.chunks(WAVE) {
                for rows in read_blocks(sealed, wave, &Vec::from_iter(0..schema.types().len()))? {
                    for row in 0..rows.rows() {
                        if let Some((window, label)) =
                            statistics.locate(&rows.columns()[SEQ + 1..], row)
                        {
                            let labels = shown.entry(window).or_default();
                            labels.entry(label).or_default().push(take(&rows, row));
                        }
                    }
                }
            }
            Ok(shown)
        })
    }

    /// Has a view sign whether it is incomplete. The time that it gives comes from the windows that
    /// it shows or else from the wall clock, never from its own clock, which an erased row may have
    /// set. It moves only when it must, so that it points to nobody's rows.
    pub(super) fn declare_incomplete(
        &mut self,
        view: usize,
        statistics: &Statistics,
    ) -> Result<()> {
        let (now, OpenView { name, slot, bound, .. }) = (self.logs.now()?, &self.own.views[view]);
        let (catalogue, windows) = (self.logs.storage.catalogue(), statistics.windows());
        if let Some(age) = bound.view.max_window {
            catalogue.forget_revisions(*slot, *windows.holding(now.before(age).nanos()).end())?;
        }
        let behind = catalogue.last_behind(*slot)?;
        let state = &self.logs.state(name)?;
        let Some(mut declared) = state.view.clone() else { return Ok(()) };
        let old = declared.incomplete_before;
        let start = |it| Timestamp::clamped(windows.span(it).start);
        let unshown = state.times().map(|[_, newest]| windows.holding(newest.nanos()).end() + 1);
        let open = *windows.holding(latest_timely(now).nanos()).start();
        declared.incomplete_before = behind.map(|behind| {
            let mut bounds = old.into_iter().chain(unshown.map(start)).chain([start(open)]);
            bounds.find(|&bound| start(behind) < bound).unwrap_or_else(|| start(behind + 1))
        });
        if declared.incomplete_before == old {
            Ok(())
        } else {
            self.command(view, Command::Declare(declared))
        }
    }

    pub(super) fn store_revision(
        &self,
        view: usize,
        number: i128,
        revision: &Revision,
    ) -> Result<()> {
        self.logs.catalogue().put_revision(self.own.views[view].slot, number, revision)
    }
}
