//! The tables in which requests are counted, one for each thread.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use foldhash::HashMap;
use sworn_cookie::blind::Sum;
use sworn_cookie::{Counter, Counters};
use sworn_query::codec::Writer;
use tokio::sync::Notify;

use super::Rules;
use super::jar::Jar;
use crate::{lock, proxy};

/// A table of this many rows is reported before its period ends,
const BUSY_ROWS: usize = 1 << 12;
/// and one of this many takes no new ones.
const MAX_ROWS: usize = 1 << 16;

/// What the threads that serve visitors share with the one that reports.
pub(super) struct Meter {
    tallies: Vec<Mutex<Tally>>,
    /// Those that a new briefing has ended.
    ended: Mutex<Vec<Tally>>,
    /// Rung when there is something to report at once.
    pub(super) bell: Notify,
    is_stopped: AtomicBool,
    totals: Mutex<Counters>,
    unacknowledged: AtomicU64,
}

/// Requests that were counted under one briefing.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) rules: Option<Rules>,
    pub(super) counters: Counters,
    /// By the bytes of a row of `requests`. Tasks are run on each row once, however often it came.
    pub(super) rows: HashMap<Vec<u8>, Seen>,
    pub(super) jar: Jar,
    scratch: Writer,
}

/// The requests that had one row.
#[derive(Default)]
pub(super) struct Seen {
    /// How many had no blind cookie,
    pub(super) plain: u64,
    /// and the cookies of the others.
    pub(super) sums: Vec<Sum>,
}

impl Meter {
    pub(super) fn new() -> Self {
        let (ended, bell, is_stopped, totals, unacknowledged) = Default::default();
        Self {
            tallies: (0..proxy::threads()).map(|_| Mutex::default()).collect(),
            ended,
            bell,
            is_stopped,
            totals,
            unacknowledged,
        }
    }

    /// Hands `count` a thread's table.
    pub(super) fn with_tally<T>(&self, thread: usize, count: impl FnOnce(&mut Tally) -> T) -> T {
        let mut tally = lock(&self.tallies[thread % self.tallies.len()]);
        let outcome = count(&mut tally);
        if tally.rows.len() == BUSY_ROWS
            || tally.rules.as_ref().is_some_and(|rules| rules.live.app.forward.is_none())
        {
            self.bell.notify_one();
        }
        outcome
    }

    /// Counts every later request by these rules.
    pub(super) fn install(&self, rules: Option<Rules>) {
        let fresh = || Tally { rules: rules.clone(), ..Tally::default() };
        let ended = Vec::from_iter(
            self.tallies.iter().map(|tally| std::mem::replace(&mut *lock(tally), fresh())),
        );
        lock(&self.ended).extend(ended);
        self.bell.notify_one();
    }

    pub(super) fn rules(&self) -> Option<Rules> {
        lock(self.tallies.first()?).rules.clone()
    }

    /// Takes all that has been counted.
    pub(super) fn take(&self) -> Vec<Tally> {
        let mut taken = std::mem::take(&mut *lock(&self.ended));
        for mut tally in
            self.tallies.iter().map(lock).filter(|tally| tally.counters != Counters::default())
        {
            let fresh = Tally { rules: tally.rules.clone(), ..Tally::default() };
            taken.push(std::mem::replace(&mut *tally, fresh));
        }
        taken
    }

    /// Keeps the figures that `/metrics` shows.
    pub(super) fn note(&self, counters: &Counters, unacknowledged: usize) {
        lock(&self.totals).merge(counters);
        self.unacknowledged.store(unacknowledged as u64, Ordering::Relaxed);
    }

    pub(super) fn totals(&self) -> (Counters, u64) {
        let mut totals = *lock(&self.totals);
        self.tallies.iter().for_each(|tally| totals.merge(&lock(tally).counters));
        (totals, self.unacknowledged.load(Ordering::Relaxed))
    }

    /// Says that no more requests will come.
    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.bell.notify_one();
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }
}

impl Tally {
    /// Counts a request with the row that `write` gives, and perhaps a blind cookie.
    pub(super) fn add(&mut self, cookie: Option<Sum>, write: impl FnOnce(&mut Writer)) {
        self.scratch.0.clear();
        write(&mut self.scratch);
        let is_full = self.rows.len() >= MAX_ROWS;
        let seen = match self.rows.get_mut(&self.scratch.0) {
            Some(seen) => seen,
            None if is_full => return self.counters[Counter::Lost] += 1,
            None => self.rows.entry(self.scratch.0.clone()).or_default(),
        };
        let Some(cookie) = cookie else { return seen.plain += 1 };
        let key = self
            .rules
            .as_ref()
            .and_then(|rules| rules.version(cookie.version).ok()?.keys.public.as_ref());
        // A sum that is full goes before those that still take cookies.
        match seen.sums.iter_mut().rfind(|sum| sum.version == cookie.version).zip(key) {
            Some((sum, key)) => {
                sum.add(cookie, key).into_iter().for_each(|full| seen.sums.insert(0, full))
            }
            None => seen.sums.push(cookie),
        }
    }
}
