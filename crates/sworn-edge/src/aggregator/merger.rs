//! One application's reports, round by round: merge, make durable, ship, acknowledge.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use rand_core::{OsRng, RngCore};
use sworn_cookie::site::Held;
use sworn_cookie::{Ack, Address, Counter, Counters, Entry, Groups, Report, Secret};
use sworn_record::Codec;
use sworn_types::codec::{Reader, Writer};
use sworn_types::{Batch, Field, Timestamp, Value};

use super::ledger::{Ledger, MEMORY};
use super::pairing::Pairing;
use super::shipping::{Parcel, Shipping};
use super::{Aggregator, Verdict};
use crate::config::{AggregatorKeys, Config, Reporter, report_key};
use crate::error::{Error, Trouble};
use crate::state_dir::{Journal, StateDir};

const FILE: &str = "ledger";
const IDLE: Duration = Duration::from_millis(250);
/// A round ends after this long, even if more reports are waiting.
const LONGEST_ROUND: Duration = Duration::from_millis(100);
/// With this many rows waiting for the publisher, reports are left with their edges.
const MAX_WAITING_ROWS: usize = 1 << 17;
/// The file is written afresh once it has grown by this, and by this for each held group.
const MAX_FILE_BYTES: usize = 1 << 20;
const GROUP_BYTES: usize = 256;
/// A lull does that too, after this long for each held group.
const GROUP_PAUSE: Duration = Duration::from_millis(1);
/// How long, beyond a period, the reports of a switch and of an edge may be apart.
const PAIRING_PATIENCE: Duration = Duration::from_secs(10);
const NUMBERS_IN_AN_ACK: usize = 100;

pub(super) enum Event {
    Datagram(Vec<u8>, SocketAddr),
    Configured(Option<Box<Config<AggregatorKeys>>>),
}

pub(super) struct Merger {
    aggregator: Arc<Aggregator>,
    dir: Arc<StateDir>,
    rules: Option<Box<Config<AggregatorKeys>>>,
    ledger: Ledger,
    held: Held,
    /// Whether the ledger has reports or rows that its file lacks.
    is_unsaved: bool,
    /// Each of its frames is a whole ledger, of which the last counts, and then changes to what is held.
    file: Option<Journal>,
    /// Since when it may have had rows that have been shipped.
    untidy: Option<Instant>,
    shipping: Shipping,
    troubles: [Trouble; 2],
    round: Round,
}

/// What the reports of one round come to.
#[derive(Default)]
struct Round {
    /// By version and period. Edges' periods are aligned, so their groups merge.
    groups: BTreeMap<(u64, Timestamp), Groups>,
    /// By period and device.
    health: BTreeMap<(Timestamp, String), Counters>,
    /// The numbers to acknowledge, by where they came from and their run.
    replies: HashMap<(SocketAddr, Address, u64), (Secret, Vec<u64>)>,
}

impl Merger {
    pub(super) fn open(aggregator: Arc<Aggregator>, dir: Arc<StateDir>) -> Result<Self, Error> {
        let (mut ledger, mut held) =
            (Ledger { id: OsRng.next_u64(), ..Ledger::default() }, Held::default());
        for frame in dir.read(FILE)? {
            Reader::whole(&frame, |r| {
                ledger = Ledger::decode(r)?;
                // Format 1 held nothing.
                if r.rest().is_empty() { Ok(()) } else { held.read(r) }
            })?;
        }
        let (rules, is_unsaved, file, untidy, shipping, troubles, round) = Default::default();
        Ok(Self {
            aggregator,
            dir,
            rules,
            ledger,
            held,
            is_unsaved,
            file,
            untidy,
            shipping,
            troubles,
            round,
        })
    }

    /// Works until its application is gone.
    pub(super) fn run(mut self, queue: &Receiver<Event>) {
        loop {
            let first = match queue.recv_timeout(IDLE) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            // In a lull, the rows that have been shipped leave the file.
            let pause = GROUP_PAUSE * self.held.len() as u32;
            if first.is_none() && self.untidy.take_if(|last| last.elapsed() > pause).is_some() {
                self.file = None;
                self.save();
                self.untidy = None;
            }
            let (start, has_room) = (Instant::now(), self.ledger.waiting_rows() < MAX_WAITING_ROWS);
            let rest = std::iter::from_fn(|| {
                (start.elapsed() < LONGEST_ROUND).then(|| queue.try_recv().ok())?
            });
            for event in first.into_iter().chain(rest) {
                match event {
                    Event::Datagram(datagram, from) => {
                        let verdict = has_room.then(|| self.take(&datagram, from)).flatten();
                        self.aggregator.count(verdict.unwrap_or(Verdict::Ignored));
                    }
                    Event::Configured(rules) => {
                        self.pack();
                        if let Some(rules) = &rules {
                            self.ledger.pairings.retain(|key, _| rules.version(key.0).is_ok());
                        }
                        self.rules = rules;
                    }
                }
            }
            self.end_round();
        }
    }

    /// Takes a datagram, unless it is no report that can be read yet.
    fn take(&mut self, datagram: &[u8], from: SocketAddr) -> Option<Verdict> {
        let (rules, address) = (self.rules.as_ref()?, Address::of(datagram)?);
        let device = rules.reporters.iter().find(|device| device.id == address.device)?;
        let key = report_key(&rules.version(address.version).ok()?.keys.reports, address.device);
        let (Report { run, number, time, version, mut counters, entries }, floor) =
            Report::open(datagram, &key)?;
        let is_known = |version| version <= rules.live.number || rules.version(version).is_ok();
        let is_early = |it: &Entry| matches!(it, Entry::Blind(_, sum) if !is_known(sum.version));
        if !is_known(version) || entries.iter().any(is_early) {
            return None;
        }

        self.round.replies.entry((from, address, run)).or_insert((key, Vec::new())).1.push(number);
        let is_ancient = time.nanos() + MEMORY < Timestamp::from(SystemTime::now()).nanos();
        let is_forgotten = is_ancient && !self.ledger.runs.contains_key(&(address.device, run));
        if is_forgotten || !self.ledger.admit((address.device, run), number, floor, time) {
            return Some(Verdict::Repeated);
        }
        self.is_unsaved = true;
        if let Ok(own) = rules.version(version) {
            let groups = self.round.groups.entry((version, time)).or_default();
            for entry in entries {
                match entry {
                    Entry::Group(group) => groups.merge(group),
                    Entry::Visits(key, visits) => {
                        let is_switch = |it: &Reporter| it.is_switch && it.region == device.region;
                        let patience = PAIRING_PATIENCE + own.app.forward.unwrap_or_default();
                        let deadline = Timestamp::from(SystemTime::now() + patience);
                        let group = (version, device.region.clone(), key);
                        let news = match rules.reporters.iter().any(is_switch) {
                            true => self.ledger.pair(group, device.is_switch, &visits, deadline),
                            false => Some(visits),
                        };
                        news.iter().for_each(|news| own.app.count_visits(key, news, groups));
                    }
                    Entry::Blind(row, sum) => {
                        let source = rules.version(sum.version).ok();
                        let source =
                            source.and_then(|it| Some((&it.app, it.keys.private.as_ref()?)));
                        let source = source.filter(|_| sum.cookies() >= own.app.min_batch);
                        if !sum.count(&row, &own.app, source, groups) {
                            counters[Counter::Withheld] =
                                counters[Counter::Withheld].saturating_add(sum.cookies().into());
                        }
                    }
                }
            }
        } else {
            counters[Counter::Lost] = counters[Counter::Requests];
        }
        if counters != Counters::default() {
            self.round.health.entry((time, device.name.clone())).or_default().merge(&counters);
        }
        Some(Verdict::New)
    }

    /// Puts the round's rows in the ledger.
    fn pack(&mut self) {
        let Some(rules) = &self.rules else { return };
        let mut tables = BTreeMap::<(u64, String), (Vec<Field>, Vec<Vec<Value>>)>::new();
        let now = Timestamp::from(SystemTime::now());
        for ((version, time), groups) in std::mem::take(&mut self.round.groups) {
            for group in groups.finish() {
                let Ok(own) = rules.version(version) else { continue };
                let Some(named) = own.app.all_tasks().nth(group.task) else { continue };
                let values = named.task.finish(&group.key, &group.partials);
                if let Some((hold, site)) = named.hold.zip(own.app.site.as_ref()) {
                    let stream = (named.stream.as_str(), &named.fields[..], hold);
                    values
                        .into_iter()
                        .for_each(|row| self.held.add(stream, site.day_of(time), row, now));
                    continue;
                }
                let table = tables.entry((version, named.stream.clone()));
                let (_, rows) = table.or_insert_with(|| (named.fields.clone(), Vec::new()));
                rows.extend(values.map(|values| [vec![Value::Timestamp(time)], values].concat()));
            }
        }
        let has_ended = self.held.release(now, |stream, fields, row| {
            let table = tables.entry((0, stream.to_owned()));
            table.or_insert_with(|| (fields.to_vec(), Vec::new())).1.push(row);
        });
        if has_ended {
            (self.file, self.is_unsaved) = (None, true);
        }
        let (stream, fields) = rules.live.app.health();
        let row = |((time, device), Counters(counts)): ((Timestamp, String), Counters)| {
            let counts = counts.map(|count| Value::Integer(count.try_into().unwrap_or(i64::MAX)));
            Vec::from_iter([Value::Timestamp(time), Value::Text(device)].into_iter().chain(counts))
        };
        let rows = std::mem::take(&mut self.round.health).into_iter().map(row).collect();
        tables.insert((0, stream), (fields, rows));

        let micros = (now.nanos() / 1000) as u64;
        for ((_, stream), (fields, mut rows)) in tables {
            // Only an edge that breaks the protocol sends a value that does not fit.
            let fits =
                |(value, field): (&Value, &Field)| value.with_cell(field.ty, |_| ()).is_some();
            rows.retain(|row| row.iter().zip(&fields).all(fits));
            let types = Vec::from_iter(fields.iter().map(|field| field.ty));
            let Some(rows) = Batch::from_rows(&types, &rows).filter(|rows| rows.rows() > 0) else {
                continue;
            };
            self.ledger.last_parcel = micros.max(self.ledger.last_parcel + 1);
            let parcel = Parcel { number: self.ledger.last_parcel, fields, rows };
            self.ledger.parcels.entry(stream).or_default().push(parcel);
        }
    }

    /// Counts the visits that have waited long enough for another side's reports.
    fn end_waits(&mut self) {
        let now = Timestamp::from(SystemTime::now());
        let Some(rules) = &self.rules else { return };
        let is_overdue = |it: &Pairing| it.deadline.is_some_and(|deadline| deadline <= now);
        let overdue = self.ledger.pairings.iter_mut().filter(|it| is_overdue(it.1));
        for (&(version, _, key), pairing) in overdue {
            let Ok(own) = rules.version(version) else { continue };
            if let Some(news) = pairing.give_up() {
                let groups = self.round.groups.entry((version, now)).or_default();
                own.app.count_visits(key, &news, groups);
            }
            self.is_unsaved = true;
        }
    }

    fn end_round(&mut self) {
        self.end_waits();
        self.pack();
        self.prepare();
        let replies = std::mem::take(&mut self.round.replies);
        if self.is_unsaved {
            self.save();
        }
        // Nothing may be shipped or acknowledged that a restart would not know of.
        if self.is_unsaved {
            return;
        }
        let script = || self.rules.as_ref().map(|rules| rules.live.app.script(None));
        self.shipping.ship(&*self.aggregator.sink, &mut self.ledger, script);

        for ((to, address, run), (key, numbers)) in replies {
            let next = self.ledger.runs.get(&(address.device, run)).map_or(0, |run| run.next);
            for later in numbers.chunks(NUMBERS_IN_AN_ACK) {
                let later = later.iter().copied().filter(|&number| number >= next).collect();
                let ack = Ack { run, next, later };
                // One that is lost only makes the edge ask again.
                let _ = self.aggregator.socket.send_to(&ack.seal(address, &key), to);
            }
        }
    }

    /// Adds a frame to the file or, if there is none or it is too long, writes it afresh.
    fn save(&mut self) {
        self.ledger.forget_runs(SystemTime::now().into());
        let most = MAX_FILE_BYTES + GROUP_BYTES * self.held.len();
        let mut frame = |is_whole| {
            Writer::collect(|w| {
                self.ledger.encode(w);
                self.held.write(is_whole, w);
            })
        };
        let appended =
            self.file.take().and_then(|it| it.append(&self.dir, &frame(false), true, most));
        let saved = appended.map_or_else(|| self.dir.replace(FILE, &frame(true)), Ok);
        self.file = self.troubles[0].note("keep the ledger", saved);
        self.untidy.get_or_insert_with(Instant::now);
        self.is_unsaved = self.file.is_none();
    }

    /// Makes the streams ready for the newest version, unless the controller shares their publisher
    /// and so has done that.
    fn prepare(&mut self) {
        let rules = self.rules.as_ref().filter(|rules| rules.live.app.aggregator.is_some());
        let Some(rules) = rules else { return };
        let newest = rules.versions().max_by_key(|version| version.number).unwrap_or(&rules.live);
        if newest.number != self.ledger.prepared {
            let before = rules.version(self.ledger.prepared).ok().map(|before| &before.app);
            let made = self.aggregator.sink.execute(&newest.app.script(before));
            if self.troubles[1].note("make the streams", made).is_some() {
                (self.ledger.prepared, self.is_unsaved) = (newest.number, true);
            }
        }
    }
}
