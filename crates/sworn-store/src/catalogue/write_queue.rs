//! The turns that the writes of one process take at the catalogue, which has room for one.
//!
//! A write that has had the turn for a while gives way to any that waits: it is rolled back, and
//! when its turn comes again it replays the rows that it had changed. Meanwhile the streams that
//! it has opened stay reserved for it, so nothing that it has read of them goes out of date.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sworn_types::sync::hold;

use crate::error::{Error, Result};

/// How long a write keeps the turn when another waits.
pub(super) const SLICE: Duration = Duration::from_millis(100);
/// How often the next in line tries again to take the turn from a write that is in a statement.
const RETRY_PERIOD: Duration = Duration::from_millis(2);

/// Rolls a write back if it can give way just now, and says whether it has.
pub(super) type SetAside = Box<dyn Fn() -> bool + Send>;

#[derive(Default)]
pub(crate) struct WriteQueue {
    line: Mutex<Line>,
    has_moved: Condvar,
}

/// Writes are known by their numbers.
#[derive(Default)]
struct Line {
    last_number: u64,
    holder: Option<u64>,
    /// From when the holder gives way, if it does.
    offer: Option<(Instant, SetAside)>,
    waiting: VecDeque<u64>,
    /// Those that have had the turn, and have not ended.
    begun: BTreeSet<u64>,
    reserved: HashMap<String, u64>,
    /// The write that each one waits for the end of.
    awaited: HashMap<u64, u64>,
    /// The segments that each is adding to.
    segments: HashMap<i64, u64>,
}

/// One write's place. Dropping it ends the write's turn and its reservations.
pub(crate) struct Turn {
    queue: Arc<WriteQueue>,
    number: u64,
}

impl WriteQueue {
    /// Waits in line for the turn.
    pub(crate) fn take(self: &Arc<Self>) -> Turn {
        let number = {
            let mut line = hold(&self.line);
            line.last_number += 1;
            line.last_number
        };
        let turn = Turn { queue: Arc::clone(self), number };
        turn.retake();
        hold(&self.line).begun.insert(number);
        turn
    }

    pub(crate) fn is_reserved(&self, name: &str) -> bool {
        hold(&self.line).reserved.contains_key(name)
    }
}

impl Turn {
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        hold(&self.queue.line)
    }

    /// Waits in line, unless this write has the turn. It keeps that until it makes an offer.
    pub(crate) fn retake(&self) {
        let mut line = self.line();
        if line.holder != Some(self.number) {
            line.waiting.push_back(self.number);
            loop {
                let (is_next, now) = (line.waiting.front() == Some(&self.number), Instant::now());
                let pause = match &line.offer {
                    _ if is_next && line.holder.is_none() => break,
                    Some((from, set_aside)) if is_next && *from <= now && set_aside() => break,
                    Some((from, _)) if is_next => (*from - now).max(RETRY_PERIOD),
                    _ => SLICE,
                };
                let woken = self.queue.has_moved.wait_timeout(line, pause);
                line = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
            line.waiting.pop_front();
        }
        (line.holder, line.offer) = (Some(self.number), None);
    }

    /// Lets the next in line take the turn after `slice`.
    pub(super) fn offer(&self, slice: Duration, set_aside: SetAside) {
        self.line().offer = Some((Instant::now() + slice, set_aside));
    }

    /// Whether another write waits, and this one has had its time.
    pub(super) fn is_over(&self) -> bool {
        let line = self.line();
        !line.waiting.is_empty() && line.offer.as_ref().is_some_and(|it| it.0 <= Instant::now())
    }

    /// Gives up the turn, if this write has it.
    pub(super) fn leave(&self) {
        let mut line = self.line();
        if line.holder == Some(self.number) {
            (line.holder, line.offer) = (None, None);
        }
        self.queue.has_moved.notify_all();
    }

    /// Reserves `name` for this write, or else returns the one that has it.
    pub(super) fn try_reserve(&self, name: &str) -> Option<u64> {
        let owner = *self.line().reserved.entry(name.to_owned()).or_insert(self.number);
        Some(owner).filter(|&owner| owner != self.number)
    }

    pub(super) fn is_free(&self, name: &str) -> bool {
        self.line().reserved.get(name).is_none_or(|&owner| owner == self.number)
    }

    /// Any other write that has begun and not ended.
    pub(super) fn other(&self) -> Option<u64> {
        self.line().begun.iter().copied().find(|&other| other != self.number)
    }

    /// Any other write that has reserved something.
    pub(super) fn other_owner(&self) -> Option<u64> {
        self.line().reserved.values().copied().find(|&owner| owner != self.number)
    }

    /// Waits for the end of another write, unless that one is waiting for this.
    pub(super) fn wait_for(&self, other: u64) -> Result<()> {
        let mut line = self.line();
        if std::iter::successors(Some(other), |it| line.awaited.get(it).copied())
            .any(|it| it == self.number)
        {
            return Err(Error::Conflict);
        }
        line.awaited.insert(self.number, other);
        let goes_on = |line: &mut Line| line.begun.contains(&other);
        let woken = self.queue.has_moved.wait_while(line, goes_on);
        woken.unwrap_or_else(PoisonError::into_inner).awaited.remove(&self.number);
        Ok(())
    }

    /// Keeps the sweeps of other writes from a segment.
    pub(crate) fn spare(&self, segment: i64) {
        self.line().segments.insert(segment, self.number);
    }

    /// Runs `cut`, unless another write is adding to the segment. None can begin to meanwhile.
    pub(crate) fn unless_spared(
        &self,
        segment: i64,
        cut: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let line = self.line();
        if line.segments.get(&segment).is_none_or(|&it| it == self.number) { cut() } else { Ok(()) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut line = self.line();
        line.begun.remove(&self.number);
        line.reserved.retain(|_, owner| *owner != self.number);
        line.segments.retain(|_, owner| *owner != self.number);
        drop(line);
        self.leave();
    }
}
