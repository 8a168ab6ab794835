//! The rows that a watcher has taken in of each of its streams.

use std::ops::Range;
use std::sync::Arc;

use sworn_query::{FAR, Page, PageRows, Paged, Panes, Position, Reach, Table, Unanswered};
use sworn_types::Value;
use sworn_types::time::SECOND;

use super::{Request, Step, Until, Update, UpdateKind};
use crate::{Claim, Partitions, SignedHead, State};

/// A feed counts as quiet after this long.
const QUIET: i128 = 2 * SECOND;

#[derive(Debug)]
pub(super) struct Taken {
    pub(super) heads: Arc<[SignedHead]>,
    pub(super) paged: Paged,
    /// For each partition, the place of its stream,
    places: Vec<usize>,
    /// and the row number below which all have been taken in.
    cursors: Vec<u64>,
    /// For each stream, the panes that those gave.
    pub(super) panes: Vec<Panes>,
    /// No row past the cursors bears on a window that ends by here.
    pub(super) ahead: Position,
    /// Windows that end by here have closed, if any has, and have no row past the cursors.
    pub(super) closed: Option<Position>,
}

/// How a stream was changed, other than by new rows.
pub(super) enum Amendment {
    /// Rows expired that bear on windows which start before this.
    Expired(Position),
    /// Rows were erased, or the columns changed.
    Changed { is_erased: bool },
    /// A stream that has no windows lost rows, and is being taken in again.
    Reloaded,
}

impl Taken {
    pub(super) fn new(Step { heads, paged, .. }: Step) -> Self {
        Self {
            places: Partitions::parts(&Partitions::of(&heads))
                .into_iter()
                .map(|(place, _)| place)
                .collect(),
            cursors: heads.iter().map(|signed| signed.claim.state.rows.start).collect(),
            panes: paged.scans().map(|_| Panes::default()).collect(),
            heads,
            paged,
            ahead: FAR,
            closed: None,
        }
    }

    fn in_rows(&self) -> bool {
        self.paged.series().windows.are_rows()
    }

    /// Each partition's state, with its stream's reach.
    pub(super) fn parts(&self) -> impl Iterator<Item = (&State, &Reach)> {
        self.heads
            .iter()
            .zip(&self.places)
            .map(|(signed, &place)| (&signed.claim.state, &self.paged.reaches()[place]))
    }

    /// The states of the streams that have the windows.
    pub(super) fn windowed(&self) -> impl Iterator<Item = &State> {
        self.parts().filter(|(_, reach)| **reach == Reach::Window).map(|(state, _)| state)
    }

    /// How far the streams have got. A window waits for another stream only if it looks ahead in that.
    pub(super) fn progress(&self) -> Option<Position> {
        let own = |(state, reach): (&State, &Reach)| match *reach {
            Reach::Window => state.progress(self.in_rows()),
            Reach::Near { after: after @ 1.., .. } => state.progress(false).map(|it| it - after),
            _ => Some(FAR),
        };
        self.parts().map(own).min().flatten()
    }

    /// Moves past the rows that there are, of every stream whose rows can be fetched by their times.
    pub(super) fn skip(&mut self) {
        let cursor = |(state, reach): (&State, &Reach)| {
            if *reach == Reach::Whole { state.rows.start } else { state.rows.end }
        };
        self.cursors = self.parts().map(cursor).collect();
    }

    /// Asks for the next rows, those at the positions `again`, and to wait for a window that ends at `position`.
    pub(super) fn request(
        &self,
        page_rows: u64,
        again: Range<Position>,
        position: Position,
    ) -> Request {
        let each = || self.heads.iter().map(|signed| &signed.claim.state).zip(&self.cursors);
        let has_all = each().all(|(state, &cursor)| cursor >= state.rows.end);
        let others = (0..)
            .zip(self.paged.reaches())
            .map(|(place, it)| u64::from(*it != Reach::Window) << place)
            .sum();
        let page = |(state, &cursor): (&State, &u64)| {
            cursor..cursor + page_rows.div_ceil(state.partitions.into())
        };
        Request {
            seen: self.heads.iter().map(|signed| signed.claim.checkpoint.size).collect(),
            until: (has_all && again.is_empty()).then_some(Until {
                in_rows: self.in_rows(),
                position,
                others,
            }),
            page: Page { rows: each().map(page).collect(), again },
        }
    }

    /// Moves on to the states of a step, and drops the rows that those may have changed. The step's
    /// own rows are handed back, for [`merge`](Self::merge).
    pub(super) fn begin(
        &mut self,
        Step { heads, paged, page, mut rows, .. }: Step,
    ) -> (Vec<Amendment>, Page, Vec<PageRows>) {
        let (before, mut amendments, mut reloaded) =
            (std::mem::replace(&mut self.heads, heads), Vec::new(), Vec::new());
        self.paged = paged;
        for ((old, (new, reach)), &place) in
            before.iter().map(|it| &it.claim.state).zip(self.parts()).zip(&self.places)
        {
            let is_erased = old.otherwise_removed() != new.otherwise_removed();
            let floor = new.floor(self.in_rows()).filter(|_| old.expired != new.expired);
            if *reach == Reach::Whole
                && (is_erased || old.schema != new.schema || old.expired != new.expired)
            {
                reloaded.push(place);
            }
            amendments.extend(match *reach {
                _ if is_erased || old.schema != new.schema => {
                    Some(Amendment::Changed { is_erased })
                }
                Reach::Window => floor.map(Amendment::Expired),
                Reach::Near { before, .. } => {
                    floor.map(|floor| Amendment::Expired(FAR.min(floor + before.max(0))))
                }
                Reach::Whole => (old.expired != new.expired).then_some(Amendment::Reloaded),
            });
        }
        let is_changed = amendments.iter().any(|it| matches!(it, Amendment::Changed { .. }));
        for (place, (panes, reach)) in self.panes.iter_mut().zip(self.paged.reaches()).enumerate() {
            if reloaded.contains(&place) {
                (*panes, rows[place]) = Default::default();
            } else if is_changed && *reach != Reach::Whole {
                *panes = Panes::default();
            }
        }
        for (((cursor, signed), numbers), place) in
            self.cursors.iter_mut().zip(&*self.heads).zip(&page.rows).zip(&self.places)
        {
            let Range { start, end } = signed.claim.state.rows;
            *cursor = if reloaded.contains(place) { start } else { numbers.end.min(end) };
        }
        (amendments, page, rows)
    }

    /// Takes in a step's rows, of which some are those at the positions `again`.
    pub(super) fn merge(
        &mut self,
        rows: Vec<PageRows>,
        again: Range<Position>,
    ) -> Result<(), Unanswered> {
        let (windows, mut ahead) = (self.paged.series().windows, FAR);
        for (place, ((panes, reach), rows)) in
            self.panes.iter_mut().zip(self.paged.reaches()).zip(rows).enumerate()
        {
            panes.remove(reach.refetched(&windows, again.clone()));
            panes.merge(rows.again, self.paged.scan(place))?;
            panes.merge(rows.fresh, self.paged.scan(place))?;
            let after = if let Reach::Near { after, .. } = reach { *after.max(&0) + 1 } else { 0 };
            let earliest =
                rows.earliest_ahead.filter(|_| !windows.are_rows() && *reach != Reach::Whole);
            ahead = earliest.map_or(ahead, |earliest| ahead.min(earliest - after));
        }
        let each = || self.parts().zip(&self.cursors);
        let is_loaded = each()
            .all(|((state, reach), &cursor)| *reach != Reach::Whole || cursor >= state.rows.end);
        let cursors =
            each().filter(|((_, reach), _)| windows.are_rows() && **reach == Reach::Window);
        let taken_in = cursors.map(|(_, &cursor)| cursor.into()).fold(ahead, Position::min);
        self.closed = self.progress().filter(|_| is_loaded).map(|progress| progress.min(taken_in));
        self.ahead = if is_loaded { ahead } else { -FAR };
        Ok(())
    }

    /// The bounds of a window that has yet to close, if only a later row can close it.
    pub(super) fn overdue(&self, Range { start, end }: Range<Position>) -> Option<Range<Value>> {
        let is_overdue = |(signed, (_, reach)): (&SignedHead, (&State, &Reach))| {
            let Claim { state, as_of, .. } = &signed.claim;
            let end = match *reach {
                Reach::Window => end,
                Reach::Near { after: after @ 1.., .. } => end + after,
                _ => return false,
            };
            let due = end + state.settings.lateness.nanos();
            let since = state.last_arrival.map_or(due, |last| last.nanos().max(due));
            state.settings.idle.is_none()
                && state.progress(false) < Some(end)
                && as_of.nanos() >= since + QUIET
        };
        let windows = self.paged.series().windows;
        (!self.in_rows() && self.heads.iter().zip(self.parts()).any(is_overdue))
            .then(|| windows.value(start)..windows.value(end))
    }

    pub(super) fn update(
        &self,
        kind: UpdateKind,
        Range { start, end }: Range<Position>,
        table: Table,
    ) -> Update {
        let (series, streams) = (self.paged.series(), Partitions::of(&self.heads));
        let windowed =
            streams.iter().zip(self.paged.reaches()).filter(|(_, reach)| **reach == Reach::Window);
        Update {
            kind,
            is_new: false,
            window: series.windows.value(start)..series.windows.value(end),
            table,
            deleted: Vec::new(),
            shortfall: windowed
                .filter_map(|(stream, _)| stream.shortfall(self.in_rows(), start))
                .min(),
            skipped: 0,
            follows_gap: false,
            is_whole: !series.is_plain || kind == UpdateKind::Reset,
            heads: Arc::clone(&self.heads),
        }
    }
}
