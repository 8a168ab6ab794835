//! The tables in which requests are counted, one for each thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use sworn_cookie::blind::Sum;
use sworn_cookie::site::Hit;
use sworn_cookie::{Counter, Counters, Visits};
use sworn_protocol::metric;
use sworn_types::codec::Writer;
use sworn_types::sync::hold;
use tokio::sync::Notify;

use crate::config::{Role, Rules};
use crate::jar::Jar;

/// A table of this many rows is reported before its period ends,
const BUSY_ROWS: usize = 1 << 12;
/// and one of this many takes no new ones.
const MAX_ROWS: usize = 1 << 16;

/// What the threads that count share with the one that reports.
#[derive(Default)]
pub(crate) struct Meter {
    tallies: Vec<Mutex<Tally>>,
    /// Those that a new config has ended.
    ended: Mutex<Vec<Tally>>,
    /// Rung when there is something to report at once.
    pub(crate) wake_up: Notify,
    is_stopped: AtomicBool,
    totals: Mutex<Counters>,
    unacknowledged: AtomicU64,
}

/// Requests that were counted under one config.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) rules: Option<Rules>,
    pub(crate) counters: Counters,
    /// By the bytes of a row of `requests`. Tasks are run on each row once, however often it came.
    /// After a row comes the version of its connection's token, if that counted it.
    pub(crate) rows: HashMap<Vec<u8>, Seen>,
    /// How often each hit of a site came, by its bytes.
    pub(crate) hits: HashMap<Vec<u8>, u64>,
    /// By version and group.
    pub(crate) visits: HashMap<(u64, u64), Visits>,
    pub(crate) jar: Jar,
    scratch: Writer,
}

/// The requests that had one row.
#[derive(Default)]
pub(crate) struct Seen {
    /// How many had no blind cookie,
    pub(crate) plain: u64,
    /// and the cookies of the others.
    pub(crate) sums: Vec<Sum>,
}

impl Meter {
    pub(crate) fn new(threads: usize) -> Self {
        Self { tallies: (0..threads).map(|_| Mutex::default()).collect(), ..Self::default() }
    }

    /// Hands `count` a thread's table.
    pub(crate) fn with_tally<T>(&self, thread: usize, count: impl FnOnce(&mut Tally) -> T) -> T {
        let mut tally = hold(&self.tallies[thread % self.tallies.len()]);
        let outcome = count(&mut tally);
        if tally.rows.len() == BUSY_ROWS
            || tally.hits.len() >= BUSY_ROWS
            || tally.rules.as_ref().is_some_and(|rules| rules.live.app.forward.is_none())
        {
            self.wake_up.notify_one();
        }
        outcome
    }

    /// Hands `count` a table that is under `rules`, which a new config may have ended.
    pub(crate) fn with_tally_of(
        &self,
        thread: usize,
        rules: &Rules,
        count: impl FnOnce(&mut Tally),
    ) {
        self.with_tally(thread, |tally| {
            if tally.rules.as_ref().is_some_and(|own| Arc::ptr_eq(own, rules)) {
                return count(tally);
            }
            let mut late = Tally { rules: Some(Arc::clone(rules)), ..Tally::default() };
            count(&mut late);
            hold(&self.ended).push(late);
        })
    }

    /// Counts every later request by these rules.
    pub(crate) fn install(&self, rules: Option<Rules>) {
        let fresh = || Tally { rules: rules.clone(), ..Tally::default() };
        let ended = Vec::from_iter(
            self.tallies.iter().map(|tally| std::mem::replace(&mut *hold(tally), fresh())),
        );
        hold(&self.ended).extend(ended);
        self.wake_up.notify_one();
    }

    pub(crate) fn rules(&self) -> Option<Rules> {
        hold(self.tallies.first()?).rules.clone()
    }

    /// Takes all that has been counted.
    pub(crate) fn take(&self) -> Vec<Tally> {
        let mut taken = std::mem::take(&mut *hold(&self.ended));
        let is_used = |tally: &Tally| {
            tally.counters != Counters::default()
                || !tally.rows.is_empty()
                || !tally.hits.is_empty()
        };
        for mut tally in self.tallies.iter().map(hold).filter(|tally| is_used(tally)) {
            let fresh = Tally { rules: tally.rules.clone(), ..Tally::default() };
            taken.push(std::mem::replace(&mut *tally, fresh));
        }
        taken
    }

    /// Keeps the figures that `/metrics` shows.
    pub(crate) fn note(&self, counters: &Counters, unacknowledged: usize) {
        hold(&self.totals).merge(counters);
        self.unacknowledged.store(unacknowledged as u64, Ordering::Relaxed);
    }

    /// The counters of a device in this role, over all its meters, in Prometheus' text format.
    pub(crate) fn metrics<'a>(
        meters: impl Iterator<Item = &'a Self> + Clone,
        role: Role,
    ) -> String {
        let mut totals = Counters::default();
        for meter in meters.clone() {
            totals.merge(&hold(&meter.totals));
            meter.tallies.iter().for_each(|tally| totals.merge(&hold(tally).counters));
        }
        let is_own = |counter: &Counter| match role {
            Role::Switch => matches!(counter, Counter::Tokens | Counter::Lost | Counter::Crashes),
            _ => *counter != Counter::Withheld,
        };
        let counter = |it: Counter| {
            metric(&format!("{role}_{}_total", it.name()), "counter", it.help(), totals[it])
        };
        let gauge = |name, help, value| metric(&format!("{role}_{name}"), "gauge", help, value);
        let versions = meters.clone().map(|it| it.rules().map_or(0, |rules| rules.live.number));
        let version = versions.min().unwrap_or(0);
        let waiting = meters.map(|it| it.unacknowledged.load(Ordering::Relaxed)).sum();
        String::from_iter(Counter::ALL.into_iter().filter(is_own).map(counter))
            + &gauge("version", "The live version, or 0 with no config.", version)
            + &gauge("unacknowledged", "Reports that the aggregator has not acknowledged.", waiting)
    }

    /// Says that no more requests will come.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.wake_up.notify_one();
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }
}

impl Tally {
    /// Counts the visit of a token that has these features.
    pub(crate) fn add_token(&mut self, version: u64, packed: u64) {
        let own = self.rules.as_ref().and_then(|rules| rules.version(version).ok());
        match own.map(|own| own.app.packing.visit(packed)) {
            Some((key, visits)) => self.add_visits(version, key, &visits),
            None => self.counters[Counter::Expired] += 1,
        }
    }

    pub(crate) fn add_visits(&mut self, version: u64, key: u64, visits: &Visits) {
        self.counters[Counter::Tokens] += visits.count;
        self.visits.entry((version, key)).or_default().merge(visits);
    }

    pub(crate) fn add_hit(&mut self, hit: &Hit<'_>) {
        self.scratch.0.clear();
        hit.encode(&mut self.scratch);
        let is_full = self.hits.len() >= MAX_ROWS;
        match self.hits.get_mut(&self.scratch.0) {
            Some(count) => *count += 1,
            None if is_full => self.counters[Counter::Lost] += 1,
            None => _ = self.hits.insert(self.scratch.0.clone(), 1),
        }
    }

    /// Counts a request with the row that `write` gives, and perhaps a blind cookie.
    pub(crate) fn add(&mut self, cookie: Option<Sum>, write: impl FnOnce(&mut Writer)) {
        self.scratch.0.clear();
        write(&mut self.scratch);
        let is_full = self.rows.len() >= MAX_ROWS;
        let seen = match self.rows.get_mut(&self.scratch.0) {
            Some(seen) => seen,
            None if is_full => return self.counters[Counter::Lost] += 1,
            None => self.rows.entry(self.scratch.0.clone()).or_default(),
        };
        let Some(cookie) = cookie else { return seen.plain += 1 };
        let key =
            self.rules.as_ref().and_then(|rules| rules.version(cookie.version).ok()?.keys.public());
        // A sum that is full goes before those that still take cookies.
        match seen.sums.iter_mut().rfind(|sum| sum.version == cookie.version).zip(key) {
            Some((sum, key)) => {
                sum.add(cookie, key).into_iter().for_each(|full| seen.sums.insert(0, full))
            }
            None => seen.sums.push(cookie),
        }
    }
}
