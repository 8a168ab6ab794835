//! Which windows of a fixed series a watcher has been told of, and what is owed to it.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use sworn_query::{FAR, Page, PageRows, Panes, Position, Reach, Series, Unanswered};
use sworn_types::Value;

use super::taken::{Amendment, Taken};
use super::told::Told;
use super::{Follower, Request, Step, Update, UpdateKind};
use crate::State;

/// Panes are kept for this many closed windows, so that most corrections need no proof.
const WINDOWS_KEPT: i128 = 64;
/// One step fetches the panes of corrections that are at most this many windows apart.
const WINDOWS_FETCHED: i128 = 1024;
/// A longer run of empty sliding windows is passed over.
const MAX_EMPTY_WINDOWS: i128 = 1000;
#[derive(Debug)]
pub(super) struct Progress {
    taken: Taken,
    series: Series,
    /// The panes from here on are whole: they hold exactly those rows, as `heads` has them.
    whole_from: Position,
    /// So are these, which the last step fetched again.
    fetched: Range<Position>,
    /// The windows that are behind the watcher. Absent until a window has closed.
    passed: Option<Range<i128>>,
    /// The last window that the watcher was given.
    shown: Option<i128>,
    /// Windows that are owed a correction,
    late: BTreeSet<i128>,
    /// and corrections that are ready.
    corrections: VecDeque<Update>,
    reset: Option<Reset>,
    /// Whether a window was passed over since the last shown, though rows of it may have expired.
    has_gap: bool,
    /// The last few windows that were shown after rows of theirs had expired.
    partial: BTreeSet<i128>,
    told: Told,
}

/// Which window is owed a whole answer after an amendment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reset {
    Next,
    /// The one last shown, unless the next has closed.
    Shown,
}

impl Follower for Progress {
    fn taken(&self) -> &Taken {
        &self.taken
    }

    fn request(&self, page_rows: u64) -> Request {
        let late = self.late.first().filter(|&&window| self.is_settled(window));
        let again = match (self.missing(), late) {
            (Some(start), _) => start..FAR,
            (None, Some(&first)) => {
                let last = self.late.range(..=first + WINDOWS_FETCHED).last().unwrap_or(&first);
                self.span(first).start..self.span(*last).end
            }
            (None, None) => self
                .told
                .suspects(WINDOWS_FETCHED)
                .filter(|&[first, _]| self.is_settled(first))
                .map_or(0..0, |[first, last]| self.span(first).start..self.span(last).end),
        };
        self.taken.request(page_rows, again, self.next().map_or(-FAR, |next| self.span(next).end))
    }

    fn advance(&mut self, step: Step) -> Result<(), Unanswered> {
        let (amendments, Page { again, .. }, rows) = self.taken.begin(step);
        amendments.into_iter().for_each(|amendment| self.note_amendment(amendment));
        self.note_late_rows(&rows)?;
        self.note_other_rows(&rows);
        self.taken.merge(rows, again.clone())?;
        if again.end >= self.whole_from && !again.is_empty() {
            self.whole_from = self.whole_from.min(again.start);
        }
        self.fetched = again;
        if let (None, Some(closed)) = (&self.passed, self.taken.closed) {
            // Even a window before the first row can be corrected.
            self.passed = Some(-FAR..self.first_window(closed));
        }
        Ok(())
    }

    fn next_update(&mut self) -> Result<Option<Update>, Unanswered> {
        let update = match self.next_in_order()? {
            None => self.next_changed()?,
            update => update,
        };
        if update.is_none() && self.missing().is_none() {
            self.forget()?;
        }
        Ok(update)
    }

    fn take_unchecked(&mut self) -> Option<Value> {
        self.told.take_unchecked().map(|window| self.series.windows.value(self.span(window).end))
    }

    fn next_open(&self) -> Option<Range<Position>> {
        Some(self.first_with_rows(self.next()?))
            .filter(|window| *window < FAR)
            .map(|window| self.span(window))
    }
}

impl Progress {
    pub(super) fn new(step: Step, from_start: bool) -> Self {
        let mut this = Self {
            series: step.paged.series(),
            taken: Taken::new(step),
            whole_from: -FAR,
            fetched: 0..0,
            passed: None,
            shown: None,
            late: BTreeSet::new(),
            corrections: VecDeque::new(),
            reset: None,
            has_gap: false,
            partial: BTreeSet::new(),
            told: Told::default(),
        };
        if let Some(progress) = this.taken.progress().filter(|_| !from_start) {
            let first = this.last_closed(progress).max(this.first_window(progress));
            this.taken.skip();
            (this.passed, this.whole_from) = (Some(first..first), FAR);
        }
        this
    }

    /// Stops trusting the panes that an amendment may have changed.
    fn note_amendment(&mut self, amendment: Amendment) {
        let (reach, reset) = match amendment {
            Amendment::Reloaded => return self.told.suspect_all(),
            Amendment::Changed { is_erased } => {
                // A state does not say when an erased row was, so it can have been in any window.
                is_erased.then(|| self.told.suspect_all());
                (FAR, Reset::Shown)
            }
            // A closed window of `TUMBLE` or `HOP` stands, and a sliding one is still the current.
            Amendment::Expired(floor) => {
                (floor, if self.series.is_sliding { Reset::Shown } else { Reset::Next })
            }
        };
        self.whole_from = self.whole_from.max(reach);
        let current = if reset == Reset::Shown { self.shown } else { self.shown.and(self.next()) };
        if current.is_some_and(|window| self.span(window).start < reach) {
            self.reset = self.reset.max(Some(reset));
        }
    }

    /// Has the windows checked again on which a fresh row of a stream without windows could bear.
    fn note_other_rows(&mut self, rows: &[PageRows]) {
        let windows = self.series.windows;
        for (rows, reach) in rows.iter().zip(self.taken.paged.reaches()) {
            let (Some(first), Some(last)) =
                (rows.fresh.positions(-FAR).next(), rows.fresh.positions(-FAR).last())
            else {
                continue;
            };
            match *reach {
                Reach::Window => {}
                Reach::Whole => self.told.suspect_all(),
                Reach::Near { before, after, .. } => {
                    let end = if before < FAR / 2 {
                        windows.holding(last + before.max(0)).end() + 2
                    } else {
                        FAR
                    };
                    self.told.suspect(*windows.holding(first - after.max(0) - 1).start()..end);
                }
            }
        }
    }

    /// The first window whose panes are kept.
    fn first_kept(&self) -> i128 {
        self.next().map_or(FAR, |next| {
            next - if self.series.windows.are_rows() { 1 } else { WINDOWS_KEPT }
        })
    }

    /// Owes a correction for each passed window in which a fresh row falls.
    fn note_late_rows(&mut self, rows: &[PageRows]) -> Result<(), Unanswered> {
        let (Some(passed), Series { windows, is_sliding, is_plain }) =
            (self.passed.clone(), self.series)
        else {
            return Ok(());
        };
        let mut late = BTreeSet::new();
        let windowed =
            rows.iter().zip(self.taken.paged.reaches()).filter(|(_, it)| **it == Reach::Window);
        for pane in Vec::from_iter(windowed.flat_map(|(rows, _)| rows.fresh.positions(-FAR))) {
            let holding = windows.holding(pane);
            let mut holding = passed.start.max(*holding.start())..passed.end.min(holding.end() + 1);
            match is_plain && is_sliding {
                // The watcher keeps one set of rows, so it is told of each once.
                true => {
                    if let Some(window) = holding.next_back() {
                        self.correct_with(window, pane..pane + 1, &rows[0].fresh)?;
                    }
                }
                false => late.extend(holding),
            }
        }
        match is_plain {
            true => late.into_iter().try_for_each(|window| {
                self.correct_with(window, self.span(window), &rows[0].fresh)
            })?,
            false => self.late.append(&mut late),
        }
        Ok(())
    }

    fn correct_with(
        &mut self,
        window: i128,
        span: Range<Position>,
        late: &Panes,
    ) -> Result<(), Unanswered> {
        let table = self.taken.paged.window(window, span, std::slice::from_ref(late))?;
        if !table.rows.is_empty() {
            if !self.series.is_sliding {
                self.told.add(window, &table);
            }
            self.corrections.push_back(self.taken.update(
                UpdateKind::Correct,
                self.span(window),
                table,
            ));
        }
        Ok(())
    }

    /// The first window that an erasure or another stream has changed, of those whose panes are at hand.
    fn next_changed(&mut self) -> Result<Option<Update>, Unanswered> {
        while let Some([window, _]) = self.told.suspects(0) {
            if self.stands(window) {
                self.told.forget(window);
                continue;
            } else if !self.is_whole(window) {
                break;
            }
            let kind = if self.series.is_plain { UpdateKind::Reset } else { UpdateKind::Correct };
            let update = self.answer(kind, window)?;
            if self.told.recheck(window, &update.table) {
                return Ok(Some(update));
            }
        }
        Ok(None)
    }

    /// What is left of a window could only replace a right answer with a wrong one.
    fn stands(&self, window: i128) -> bool {
        self.has_expired(window) && !self.partial.contains(&window)
    }

    /// Whether the panes hold all the rows that `heads` has in a window.
    fn is_whole(&self, window: i128) -> bool {
        let Range { start, end } = self.span(window);
        let is_fetched = self.fetched.start <= start && end <= self.fetched.end;
        self.is_settled(window) && (start >= self.whole_from || is_fetched)
    }

    /// Whether none of a window's rows is past the cursors, which can stop in the middle of a write.
    fn is_settled(&self, window: i128) -> bool {
        self.span(window).end <= self.taken.ahead
    }

    fn next_in_order(&mut self) -> Result<Option<Update>, Unanswered> {
        if let Some(correction) = self.corrections.pop_front() {
            return Ok(Some(correction));
        }
        self.late = self.late.iter().copied().filter(|&window| !self.stands(window)).collect();
        if let Some(window) = self.late.iter().copied().find(|&window| self.is_whole(window)) {
            self.late.remove(&window);
            return self.tell(UpdateKind::Correct, window).map(Some);
        } else if self.missing().is_some() {
            return Ok(None);
        }
        Ok(match (self.pass_to_next(), self.shown) {
            (Some((window, skipped)), _) => {
                let follows_gap = std::mem::take(&mut self.has_gap);
                Some(Update { is_new: true, skipped, follows_gap, ..self.show(window)? })
            }
            (None, Some(shown)) if self.reset == Some(Reset::Shown) && self.is_settled(shown) => {
                Some(self.show(shown)?)
            }
            (None, _) => None,
        })
    }

    /// Moves past the next window to show, if it has closed, and says how many were skipped.
    fn pass_to_next(&mut self) -> Option<(i128, u64)> {
        let (next, due) = self
            .next()
            .zip(self.taken.closed.map(|it| self.last_closed(it)))
            .filter(|(next, due)| next <= due)?;
        let window = match self.series.is_sliding {
            false => self.first_with_rows(next).min(due + 1),
            true if self.first_with_rows(next - 1).min(due) > next + MAX_EMPTY_WINDOWS
                && self.shown.is_some() =>
            {
                self.first_with_rows(next).min(due)
            }
            true => next,
        };
        self.has_gap |= window > next
            && self.has_expired(next)
            && (self.shown.is_some() || !self.is_from_start());
        self.passed.as_mut()?.end = window.min(due) + 1;
        let skipped = if self.series.is_sliding { window - next } else { 0 };
        (window <= due).then_some((window, skipped as u64))
    }

    fn show(&mut self, window: i128) -> Result<Update, Unanswered> {
        let (before, Series { is_sliding, is_plain, .. }) =
            (self.shown.replace(window), self.series);
        self.partial.retain(|partial| *partial > window - WINDOWS_KEPT);
        self.partial.extend(self.has_expired(window).then_some(window));
        if self.reset.take().is_some() {
            return self.tell(UpdateKind::Reset, window);
        }
        let Some(before) = before.filter(|_| is_sliding && is_plain) else {
            return self.tell(UpdateKind::Insert, window);
        };
        let (old, new) = (self.span(before), self.span(window));
        let rows = |span| self.taken.paged.window(window, span, &self.taken.panes);
        let deleted = rows(old.start..old.end.min(new.start))?.rows;
        Ok(Update {
            deleted,
            ..self.taken.update(
                UpdateKind::Insert,
                self.span(window),
                rows(new.start.max(old.end)..new.end)?,
            )
        })
    }

    /// Drops the panes that no window will need, short of a very late row.
    fn forget(&mut self) -> Result<(), Unanswered> {
        let Some(from) = self.next().map(|_| self.span(self.first_kept()).start) else {
            return Ok(());
        };
        (self.whole_from, self.fetched) = (self.whole_from.max(from), 0..0);
        let Taken { paged, panes, .. } = &mut self.taken;
        panes.iter_mut().enumerate().try_for_each(|(place, panes)| paged.forget(place, panes, from))
    }

    /// Where the panes start that must be fetched again before any window can be shown.
    fn missing(&self) -> Option<Position> {
        let window = if self.reset == Some(Reset::Shown) { self.shown } else { self.next() };
        window.map(|window| self.span(window).start).filter(|&start| start < self.whole_from)
    }

    /// A window's whole answer, which is remembered as told. A plain query that slides has only
    /// ever one window, which any erasure resets.
    fn tell(&mut self, kind: UpdateKind, window: i128) -> Result<Update, Unanswered> {
        let update = self.answer(kind, window)?;
        if !(self.series.is_plain && self.series.is_sliding) {
            self.told.replace(window, &update.table);
        }
        Ok(update)
    }

    fn answer(&self, kind: UpdateKind, window: i128) -> Result<Update, Unanswered> {
        Ok(self.taken.update(
            kind,
            self.span(window),
            self.taken.paged.window(window, self.span(window), &self.taken.panes)?,
        ))
    }

    /// The first window from `from` on that holds a matching row, or one far away.
    fn first_with_rows(&self, from: i128) -> i128 {
        let first = |panes: &Panes| {
            let holding = panes
                .positions(self.span(from).start)
                .map(|pane| self.series.windows.holding(pane));
            holding
                .filter(|holding| !holding.is_empty())
                .map(|holding| from.max(*holding.start()))
                .next()
        };
        self.taken
            .panes
            .iter()
            .zip(self.taken.paged.reaches())
            .filter(|(_, it)| **it == Reach::Window)
            .filter_map(|(panes, _)| first(panes))
            .min()
            .unwrap_or(FAR)
    }

    /// The first window that holds a row of any stream, or that is open at `progress`.
    fn first_window(&self, progress: Position) -> i128 {
        let earliest = |state: &State| match self.series.windows.are_rows() {
            true => Some(state.rows.start.into()),
            false => state.earliest().map(|time| time.nanos()),
        };
        self.last_closed(self.taken.windowed().filter_map(earliest).fold(progress, Position::min))
            + 1
    }

    /// Whether any of a window's rows may have expired.
    fn has_expired(&self, window: i128) -> bool {
        let lead = |reach: &Reach| match *reach {
            Reach::Window => Some(0),
            Reach::Near { before, .. } => Some(before.max(0)).filter(|it| *it < FAR / 2),
            Reach::Whole => None,
        };
        self.taken.parts().any(|(state, reach)| {
            lead(reach).is_some_and(|lead| {
                state.floor(self.series.windows.are_rows()) > Some(self.span(window).start - lead)
            })
        })
    }

    fn is_from_start(&self) -> bool {
        self.passed.as_ref().is_some_and(|passed| passed.start == -FAR)
    }

    fn last_closed(&self, progress: Position) -> i128 {
        self.series.windows.holding(progress).start() - 1
    }

    fn next(&self) -> Option<i128> {
        self.passed.as_ref().map(|passed| passed.end)
    }

    fn span(&self, window: i128) -> Range<Position> {
        self.series.windows.span(window)
    }
}
