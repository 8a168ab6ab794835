//! Which sessions a watcher has been told of, and what is owed to it.
//!
//! Only the rows of open sessions are kept. A late row can stretch or merge closed ones, so the rows
//! before it are then fetched again, from further and further back, until each session's start is seen.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use sworn_query::{FAR, Page, Panes, Position, Reach, Table, Unanswered};
use sworn_types::Value;

use super::taken::{Amendment, Taken};
use super::told::{MAX_WINDOWS, digest};
use super::{Follower, Request, Step, Update, UpdateKind};

/// A session's end and start. Sessions with the same bounds are one window, whatever their keys.
type Bounds = (Position, Position);

#[derive(Debug)]
pub(super) struct Sessions {
    taken: Taken,
    /// The place of the stream that has them.
    place: usize,
    gap: Position,
    /// Those that end after its start and by its end are behind the watcher.
    passed: Range<Position>,
    /// Those that end after this may have changed, or may lack rows.
    changed: Option<Position>,
    /// All the rows from here on are at hand, besides those of open sessions.
    whole_from: Position,
    /// The rows from here on are to be fetched again.
    wanted: Option<Position>,
    first_open: Option<Bounds>,
    told: BTreeMap<Bounds, u64>,
    unchecked: Option<Position>,
    ready: VecDeque<Result<Update, Unanswered>>,
}

impl Sessions {
    pub(super) fn new(step: Step, from_start: bool) -> Self {
        let (place, gap) =
            (step.paged.sessions_of().unwrap_or(0), step.paged.series().windows.span(0).end);
        let mut taken = Taken::new(step);
        let start = taken.progress().filter(|_| !from_start).map(|progress| progress - gap);
        start.inspect(|_| taken.skip());
        Self {
            taken,
            place,
            gap,
            passed: start.map_or(-FAR..-FAR, |start| start..start),
            changed: start,
            whole_from: FAR,
            wanted: start.map(|start| start - 2 * gap),
            first_open: None,
            told: BTreeMap::new(),
            unchecked: None,
            ready: VecDeque::new(),
        }
    }

    fn note_change(&mut self, from: Position) {
        let from = from.max(self.passed.start);
        self.changed = Some(self.changed.map_or(from, |changed| changed.min(from)));
    }

    fn suspect_all(&mut self) {
        self.unchecked = Some(self.passed.start).filter(|_| self.told.len() == MAX_WINDOWS);
        self.note_change(-FAR);
    }

    /// Where rows must be fetched from to know all the sessions that end after `changed`, if they must.
    fn lacking(
        &self,
        changed: Position,
        sessions: impl Iterator<Item = Bounds>,
    ) -> Option<Position> {
        let earliest = self.taken.windowed().filter_map(|state| state.earliest()).min()?.nanos();
        let start = sessions
            .filter(|(end, _)| *end > changed)
            .map(|(_, start)| start)
            .fold(changed, Position::min);
        let lookback = (changed - start).max(self.gap);
        (self.whole_from > earliest && self.whole_from > start - self.gap)
            .then(|| (start - 2 * lookback).max(earliest))
    }

    fn settle(&mut self) -> Result<(), Unanswered> {
        let (Taken { paged, panes, ahead, closed, .. }, passed) = (&self.taken, self.passed.end);
        let mut sessions = paged.sessions(panes)?;
        self.first_open = sessions.keys().find(|(end, _)| *end > passed).copied();
        self.wanted =
            self.changed.and_then(|changed| self.lacking(changed, sessions.keys().copied()));
        let Some(closed) = closed.filter(|_| self.wanted.is_none() && *ahead >= passed) else {
            return Ok(());
        };
        let open = sessions.split_off(&(closed.max(passed) + 1, -FAR));
        let changed = self.changed.take().unwrap_or(passed).min(passed);

        // What is left of a session that has lost rows to expiry could only replace a right answer with a wrong one.
        let floor = self.taken.windowed().filter_map(|state| state.floor(false)).max();
        let stands = |&(end, start): &Bounds| {
            end <= passed && floor.is_some_and(|floor| start - self.gap < floor)
        };
        let gone = self
            .told
            .extract_if((changed + 1, -FAR).., |it, _| !sessions.contains_key(it) && !stands(it));
        for ((end, start), _) in gone {
            let nothing = Table { fields: paged.fields().to_vec(), rows: Vec::new() };
            self.ready.push_back(Ok(self.taken.update(UpdateKind::Correct, start..end, nothing)));
        }
        for (&(end, start), rows) in
            sessions.range((changed + 1, -FAR)..).filter(|(it, _)| !stands(it))
        {
            let (table, is_new) = (paged.session(rows, panes), end > passed);
            if table.as_ref().is_ok_and(|table| {
                self.told.insert((end, start), digest(table)) == Some(digest(table))
            }) {
                continue;
            }
            let kind = if is_new { UpdateKind::Insert } else { UpdateKind::Correct };
            self.ready.push_back(
                table.map(|table| Update { is_new, ..self.taken.update(kind, start..end, table) }),
            );
        }
        while self.told.len() > MAX_WINDOWS {
            self.passed.start =
                self.told.pop_first().map_or(self.passed.start, |((end, _), _)| end);
        }
        (self.passed.end, self.whole_from, self.first_open) =
            (closed.max(passed), FAR, open.keys().next().copied());
        self.taken.panes[self.place] = Panes::default();
        open.into_values().for_each(|rows| self.taken.panes[self.place].add(0, rows));
        Ok(())
    }
}

impl Follower for Sessions {
    fn taken(&self) -> &Taken {
        &self.taken
    }

    fn request(&self, page_rows: u64) -> Request {
        let next = self.first_open.map_or(FAR, |(end, _)| end).min(self.passed.end + self.gap);
        self.taken.request(page_rows, self.wanted.map_or(0..0, |from| from..FAR), next)
    }

    fn advance(&mut self, step: Step) -> Result<(), Unanswered> {
        let (amendments, Page { again, .. }, rows) = self.taken.begin(step);
        for amendment in amendments {
            match amendment {
                Amendment::Expired(floor)
                    if self
                        .taken
                        .paged
                        .earliest(self.place, &self.taken.panes[self.place])
                        .is_none_or(|it| it >= floor) =>
                {
                    continue;
                }
                Amendment::Expired(_) => self.note_change(self.passed.end),
                Amendment::Reloaded | Amendment::Changed { .. } => self.suspect_all(),
            }
            self.whole_from = FAR;
        }
        let others =
            rows.iter().zip(self.taken.paged.reaches()).filter(|(_, it)| **it != Reach::Window);
        if !self.told.is_empty()
            && others.into_iter().any(|(rows, _)| rows.fresh.positions(-FAR).next().is_some())
        {
            self.suspect_all();
        }
        if let Some(late) = self
            .taken
            .paged
            .earliest(self.place, &rows[self.place].fresh)
            .filter(|it| *it < self.passed.end)
        {
            self.note_change(late);
        }
        if !again.is_empty() {
            (self.taken.panes[self.place], self.whole_from) = (Panes::default(), again.start);
        }
        self.taken.merge(rows, 0..0)?;
        self.settle()
    }

    fn next_update(&mut self) -> Result<Option<Update>, Unanswered> {
        self.ready.pop_front().transpose()
    }

    fn take_unchecked(&mut self) -> Option<Value> {
        self.unchecked.take().map(|end| self.taken.paged.series().windows.value(end))
    }

    fn next_open(&self) -> Option<Range<Position>> {
        self.first_open.map(|(end, start)| start..end)
    }
}
