//! A stream's clock: the newest event time of its rows that is not in the future.

use sworn_types::summary::ends;
use sworn_types::time::{MINUTE, SECOND};
use sworn_types::{Batch, Outline, Timestamp, Type};
use sworn_verify::State;

use crate::scan::{WAVE, read_blocks, times, walk};
use crate::spine::Draft;
use crate::tree::StorageError;

/// A producer's clock may be this fast. A row that is dated later waits for its time to come.
const SKEW: i128 = 5 * SECOND;

/// The latest event time that is not in the future at `now`.
pub fn latest_timely(now: Timestamp) -> Timestamp {
    Timestamp::clamped(now.nanos() + SKEW)
}

/// Whether a tick at `now` would move the clock of a stream that is not idle, either way.
pub fn is_clock_due(state: &State, now: Timestamp) -> bool {
    state.ahead.is_some_and(|ahead| ahead <= latest_timely(now)) || is_from_future(state, now)
}

/// Whether the state was made while the wall clock was fast.
fn is_from_future(state: &State, now: Timestamp) -> bool {
    state.clock.unwrap_or(now).max(state.sealed).nanos() > now.nanos() + MINUTE
}

/// Of some rows' times: the newest that is not in the future, and the earliest that is.
#[derive(Clone, Copy, Default)]
struct Frontier {
    timely: Option<Timestamp>,
    ahead: Option<Timestamp>,
}

impl Frontier {
    fn add(&mut self, time: Timestamp, now: Timestamp) {
        match time <= latest_timely(now) {
            true => self.timely = self.timely.max(Some(time)),
            false => self.ahead = self.ahead.into_iter().chain([time]).min(),
        }
    }

    fn add_rows(&mut self, rows: &Batch, id: usize, now: Timestamp) {
        let times = &rows.columns()[id];
        let unit = if let Type::Timestamp(unit) = times.ty() { unit.nanos().into() } else { 1 };
        let limit = latest_timely(now).nanos().div_euclid(unit);
        let present = times.present(0..rows.rows());
        let Some((_, latest)) = ends(&present) else { return };
        let words = present.iter().copied().map(i128::from);
        let (timely, ahead) = match i128::from(latest) {
            latest if latest <= limit => (Some(latest), None),
            _ => (
                words.clone().filter(|&word| word <= limit).max(),
                words.filter(|&word| word > limit).min(),
            ),
        };
        for word in timely.into_iter().chain(ahead) {
            self.add(Timestamp::clamped(word * unit), now);
        }
    }
}

/// Moves the clock by rows that arrive `now`.
pub(crate) fn note_times(state: &mut State, rows: &Batch, now: Timestamp) {
    let mut frontier = Frontier { timely: None, ahead: state.ahead };
    frontier.add_rows(rows, state.schema.time(), now);
    state.last_timely = frontier.timely.map(|_| now).or(state.last_timely);
    state.ahead = frontier.ahead;
    move_clock(state, frontier.timely);
}

/// Moves the clock and the watermark on. Only [`Draft::rewind`] takes them back.
pub(crate) fn move_clock(state: &mut State, time: impl Into<Option<Timestamp>>) {
    state.clock = state.clock.max(time.into());
    state.watermark =
        state.watermark.max(state.clock.map(|clock| clock.before(state.settings.lateness)));
}

/// The last block must be sealed.
impl Draft<'_> {
    /// Does to the clock what the time calls for.
    pub(crate) fn keep_time(&mut self, now: Timestamp) -> Result<(), StorageError> {
        if is_from_future(self.state, now) {
            self.state.sealed = now;
            return self.rewind(now);
        } else if is_clock_due(self.state, now) {
            let Frontier { timely, ahead } = self.frontier(now)?;
            if timely > self.state.clock {
                self.state.last_timely = Some(now);
            }
            self.state.ahead = ahead;
            move_clock(self.state, timely);
        }
        self.follow_if_idle(now);
        Ok(())
    }

    /// Lowers each time in the state to what the stream's own rows give, so that it shows nothing
    /// of a row that was erased, or of a wall clock that was fast.
    pub(crate) fn rewind(&mut self, now: Timestamp) -> Result<(), StorageError> {
        let (Frontier { timely, ahead }, arrival) = (self.frontier(now)?, self.last_arrival(now)?);
        let state = &mut *self.state;
        let expired = state.expired.floor.map(|floor| Timestamp::clamped(floor.nanos() - 1));
        (state.clock, state.watermark, state.ahead) = (None, None, ahead);
        (state.last_arrival, state.last_timely) = (arrival, state.last_timely.min(arrival));
        move_clock(state, timely.max(expired.filter(|&time| time <= now)));
        self.follow_if_idle(now);
        Ok(())
    }

    /// Lets the clock follow the wall clock, if the stream asks for that and has gone quiet.
    fn follow_if_idle(&mut self, now: Timestamp) {
        let Some(idle) = self.state.settings.idle else { return };
        if self.state.last_timely.unwrap_or(self.state.created) <= now.before(idle) {
            // In steps, since each move is an entry in the log.
            let step = idle.nanos().clamp(1, SECOND);
            move_clock(self.state, Timestamp::clamped(now.nanos() - now.nanos().rem_euclid(step)));
        }
    }

    fn frontier(&self, now: Timestamp) -> Result<Frontier, StorageError> {
        let (mut frontier, mut mixed) = (Frontier::default(), Vec::new());
        walk(self.sealed(), &mut |address, summary| {
            let Some(bounds @ [first, last]) = times(summary, self.state) else { return false };
            bounds.into_iter().for_each(|time| frontier.add(time, now));
            let is_mixed = (first..last).contains(&latest_timely(now));
            mixed.extend((is_mixed && address.level == 0).then_some(address.index));
            is_mixed
        })?;
        let id = self.state.schema.time();
        for wave in mixed.chunks(WAVE) {
            let blocks = read_blocks(self.sealed(), wave, &[id])?;
            blocks.iter().for_each(|rows| frontier.add_rows(rows, id, now));
        }
        Ok(frontier)
    }

    /// When the last row that is left arrived, to the second if later ones are gone.
    fn last_arrival(&self, now: Timestamp) -> Result<Option<Timestamp>, StorageError> {
        let State { root, rows, last_arrival, .. } = &*self.state;
        let Some((root, latest)) = root.as_ref().zip((*last_arrival).min(Some(now))) else {
            return Ok(None);
        };
        let last = Outline::from(&root.commitment.summary).numbers()[1];
        if last + 1 == rows.end {
            return Ok(Some(latest));
        }
        // The first second by which it had arrived.
        let (mut low, mut high) = (1, latest.nanos() / SECOND + 1);
        while low < high {
            let middle = low.midpoint(high);
            match self.storage.arrived_by(Timestamp::clamped(middle * SECOND))? > last {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        Ok(Some(Timestamp::clamped((high - 1) * SECOND)))
    }
}
