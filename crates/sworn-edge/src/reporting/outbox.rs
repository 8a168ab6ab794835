//! Reports until they are acknowledged, and sums until they are large enough, across restarts.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand_core::{OsRng, RngCore};
use sworn_cookie::blind::Sum;
use sworn_cookie::{Ack, Report};
use sworn_record::{Codec, fields};
use sworn_types::Timestamp;
use sworn_types::codec::{Reader, Writer};

use crate::error::{Error, Trouble};
use crate::state_dir::{Journal, StateDir};

const FILE: &str = "outbox";
/// With this much waiting, requests are only added up, and get the time of a later period.
const MAX_BYTES: usize = 64 << 20;
/// The file is written afresh when it has this much more than twice what is waiting.
const SLACK_BYTES: usize = 1 << 20;
/// At most this many reports of a run are on their way, within this many numbers.
const WINDOW: usize = 64;
const REACH: u64 = 4096;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const MOST_DOUBLINGS: u32 = 3;

/// The version whose tasks a sum is for, its cookies' own, and the bytes of its row.
pub(super) type Place = (u64, u64, Vec<u8>);

/// A sum of too few cookies, and when it is given up.
#[derive(Clone)]
pub(super) struct Held {
    pub(super) sum: Sum,
    pub(super) due: Timestamp,
}

/// One frame of the file: new reports, and what became of the sums that went into them.
#[derive(Default)]
pub(super) struct Change {
    pub(super) reports: Vec<Report>,
    pub(super) held: BTreeMap<Place, Option<Held>>,
    /// Whether its run ended with it, and so lost nothing.
    is_last: bool,
}

pub(super) struct Outbox<'a> {
    pub(super) dir: &'a StateDir,
    /// Each start is a new run, so no number is used twice whatever the disk has lost.
    pub(super) run: u64,
    pub(super) next: u64,
    /// By run and number.
    waiting: BTreeMap<(u64, u64), Waiting>,
    waiting_bytes: usize,
    pub(super) held: BTreeMap<Place, Held>,
    /// It is absent after a failure, until it is written afresh.
    file: Option<Journal>,
    trouble: Trouble,
}

struct Waiting {
    report: Report,
    bytes: usize,
    /// How often it has been sent, and when it is to be again.
    tries: u32,
    due: Instant,
}

impl<'a> Outbox<'a> {
    /// Takes over what the last run left, and says whether that one was cut short.
    pub(super) fn open(dir: &'a StateDir) -> (Self, bool) {
        let (waiting, waiting_bytes, held, file, trouble) = Default::default();
        let run = OsRng.next_u64();
        let mut this = Self { dir, run, next: 0, waiting, waiting_bytes, held, file, trouble };
        let changes = Trouble::default().note("read the last run's reports", Change::read(dir));
        let has_crashed =
            changes.as_ref().is_none_or(|changes| changes.last().is_some_and(|last| !last.is_last));
        changes.into_iter().flatten().for_each(|change| this.apply(change));
        this.rewrite(false);
        (this, has_crashed)
    }

    /// Whether the last run in a directory left anything that is to be sent by `now`.
    pub(super) fn is_due(dir: &StateDir, now: Timestamp) -> bool {
        let is_due = |change: &Change| {
            !change.is_last
                || !change.reports.is_empty()
                || change.held.values().flatten().any(|held| held.due <= now)
        };
        Change::read(dir).is_ok_and(|changes| changes.iter().any(is_due))
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.waiting_bytes > MAX_BYTES
    }

    /// Takes a change, and writes it down before any of its reports can be sent.
    pub(super) fn commit(&mut self, change: Change) {
        let frame = Writer::collect(|w| change.encode(w));
        // A sum that came back after a power cut would be sent again under another number.
        let must_sync = change.held.keys().any(|place| self.held.contains_key(place))
            && change.reports.iter().any(Report::has_sums);
        self.next += change.reports.len() as u64;
        self.apply(change);
        let room = 2 * self.waiting_bytes + SLACK_BYTES + 1024 * self.held.len();
        self.file =
            self.file.take().and_then(|file| file.append(self.dir, &frame, must_sync, room));
        if self.file.is_none() {
            self.rewrite(false);
        }
    }

    fn apply(&mut self, change: Change) {
        for report in change.reports {
            let bytes = Writer::collect(|w| report.encode(w)).len();
            self.waiting_bytes += bytes;
            let key = (report.run, report.number);
            self.waiting.insert(key, Waiting { report, bytes, tries: 0, due: Instant::now() });
        }
        for (place, held) in change.held {
            match held {
                Some(held) => self.held.insert(place, held),
                None => self.held.remove(&place),
            };
        }
    }

    /// Writes the file afresh, with only what is still needed.
    pub(super) fn rewrite(&mut self, is_last: bool) {
        let reports = self.waiting.values().map(|waiting| waiting.report.clone()).collect();
        let held = self.held.iter().map(|(place, held)| (place.clone(), Some(held.clone())));
        let whole = Change { reports, held: held.collect(), is_last };
        let frame = Writer::collect(|w| whole.encode(w));
        let file = self.trouble.note("keep reports for a restart", self.dir.replace(FILE, &frame));
        // What it says of held sums is out of date.
        file.is_none().then(|| self.dir.forget(FILE));
        self.file = file;
    }

    pub(super) fn acknowledge(&mut self, ack: &Ack) {
        let end = ack.later.iter().copied().chain([ack.next]).max().unwrap_or(0);
        let sent = (ack.run, 0)..=(ack.run, end);
        let done = self.waiting.extract_if(sent, |(_, number), _| ack.has(*number));
        self.waiting_bytes -= done.map(|(_, waiting)| waiting.bytes).sum::<usize>();
    }

    /// Hands `send` each report that is due, with the lowest number that its run still waits on.
    /// Returns whether any had been sent before.
    pub(super) fn send(&mut self, now: Instant, mut send: impl FnMut(&Report, u64)) -> bool {
        let (mut first, mut is_repeating) = (self.waiting.keys().next().copied(), false);
        while let Some((run, floor)) = first {
            let reach = (run, floor)..(run, floor.saturating_add(REACH));
            let window = self.waiting.range_mut(reach).take(WINDOW);
            for (_, waiting) in window.filter(|(_, waiting)| waiting.due <= now) {
                send(&waiting.report, floor);
                is_repeating |= waiting.tries > 0;
                waiting.due = now + FIRST_WAIT * (1 << waiting.tries.min(MOST_DOUBLINGS));
                waiting.tries = waiting.tries.saturating_add(1);
            }
            let mut later = self.waiting.range((run, u64::MAX)..).map(|(key, _)| *key);
            first = later.find(|(other, _)| *other > run);
        }
        is_repeating
    }
}

impl Change {
    fn read(dir: &StateDir) -> Result<Vec<Self>, Error> {
        dir.read(FILE)?.iter().map(|frame| Ok(Reader::whole(frame, Self::decode)?)).collect()
    }
}

fields!(Change { reports, held, is_last });
fields!(Held { sum via Sum, due });
