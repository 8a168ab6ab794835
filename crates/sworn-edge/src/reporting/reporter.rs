//! The thread that ends each period, and sends reports until they are acknowledged.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use sworn_cookie::{Ack, Address, Counter, Counters};
use sworn_types::Timestamp;
use sworn_types::time::DAY;
use tokio::net::UdpSocket;

use super::cut::Cut;
use super::meter::Meter;
use super::outbox::Outbox;
use crate::config::Rules;
use crate::error::{Error, Trouble};
use crate::state_dir::StateDir;

/// The longest that it sleeps.
const TICK: Duration = Duration::from_millis(100);
/// The grain of times when each request is reported.
const MILLISECOND: Duration = Duration::from_millis(1);
/// The health stream then gets a row this often, so that it does not double the work on each.
const COUNTERS_PERIOD: Duration = Duration::from_millis(500);
/// After this much silence, the aggregator's name is looked up again, and its next address is tried.
const SILENCE: Duration = Duration::from_secs(3);
/// How long the last reports get at shutdown. What is left goes at the next start.
const GRACE: Duration = Duration::from_secs(3);
/// How often it looks for what other processes with the same token have left.
const SWEEP_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Reporter<'a> {
    meter: &'a Meter,
    outbox: Outbox<'a>,
    /// The counters that no report has yet, and when any were last put in one.
    unreported: Counters,
    last_counters: Instant,
    /// When the tables were last taken.
    last_cut: Timestamp,
    aggregator: &'a Destination,
    line: Option<Line>,
    dials: usize,
    trouble: Trouble,
}

/// The aggregator as the operator names it, and where it is if nobody does.
pub(crate) struct Destination {
    pub(crate) stated: Option<String>,
    pub(crate) fallback: Option<String>,
}

/// A socket to one of the aggregator's addresses.
struct Line {
    name: String,
    socket: UdpSocket,
    /// Since when reports have been repeated with no answer.
    silent_since: Option<Instant>,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(meter: &'a Meter, dir: &'a StateDir, aggregator: &'a Destination) -> Self {
        let (outbox, has_crashed) = Outbox::open(dir);
        let mut unreported = Counters::default();
        unreported[Counter::Crashes] = has_crashed.into();
        meter.note(&unreported, outbox.len());
        Self {
            meter,
            outbox,
            unreported,
            last_counters: Instant::now(),
            last_cut: SystemTime::now().into(),
            aggregator,
            line: None,
            dials: 0,
            trouble: Trouble::default(),
        }
    }

    /// Reports until the meter is stopped. Before it takes the tables it calls `fill`, and says
    /// whether that is the last time.
    pub(crate) fn run(self, fill: &dyn Fn(bool)) -> Result<(), Error> {
        let (meter, dir, aggregator) = (self.meter, self.outbox.dir, self.aggregator);
        let (running, end) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while end.recv_timeout(SWEEP_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    dir.abandoned().for_each(|other| finish_for(&other, meter.rules(), aggregator));
                }
            });
            let left = self.report(fill);
            drop(running);
            if let left @ 1.. = left? {
                tracing::warn!("reports wait for the next start: {left}");
            }
            Ok(())
        })
    }

    /// Returns how many reports are left.
    fn report(mut self, fill: &dyn Fn(bool)) -> Result<usize, Error> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            while !self.meter.is_stopped() {
                let period =
                    self.meter.rules().and_then(|rules| rules.live.app.forward).unwrap_or(TICK);
                let end = start_of(self.last_cut, period).nanos() + period.as_nanos() as i128;
                let left = (end - Timestamp::from(SystemTime::now()).nanos()).max(0);
                let is_woken = self.exchange(TICK.min(Duration::from_nanos(left as u64))).await;
                let is_over =
                    start_of(SystemTime::now().into(), period) != start_of(self.last_cut, period);
                if (is_woken || is_over) && !self.outbox.is_full() {
                    fill(false);
                    self.cut();
                } else if left == 0 {
                    tokio::time::sleep(TICK).await;
                }
            }
            fill(true);
            self.cut();
            self.outbox.rewrite(true);
            let start = Instant::now();
            while self.outbox.len() > 0 && start.elapsed() < GRACE {
                self.exchange(TICK).await;
            }
        });
        self.outbox.rewrite(true);
        Ok(self.outbox.len())
    }

    fn cut(&mut self) {
        let (now, rules, mut counted) =
            (SystemTime::now().into(), self.meter.rules(), Counters::default());
        let began = std::mem::replace(&mut self.last_cut, now);
        let mut cut = Cut::new(&self.outbox, now);
        for mut tally in self.meter.take() {
            counted.merge(&tally.counters);
            match tally.rules.take() {
                Some(rules) if rules.live.app.forward.is_some() => {
                    cut.count(rules.live.number, &tally.counters);
                    cut.add(&rules, tally);
                }
                rules => {
                    self.unreported.merge(&tally.counters);
                    rules.iter().for_each(|rules| cut.add(rules, std::mem::take(&mut tally)));
                }
            }
        }
        let is_due = self.meter.is_stopped() || self.last_counters.elapsed() > COUNTERS_PERIOD;
        if let Some(rules) = rules.as_ref().filter(|_| is_due) {
            cut.count(rules.live.number, &std::mem::take(&mut self.unreported));
            self.last_counters = Instant::now();
        }
        let period = rules.and_then(|rules| rules.live.app.forward);
        let change =
            cut.finish(period.map_or(start_of(now, MILLISECOND), |period| start_of(began, period)));

        if !change.reports.is_empty() || !change.held.is_empty() {
            self.outbox.commit(change);
        }
        self.meter.note(&counted, self.outbox.len());
    }

    /// Sends what is due, and waits at most `patience` for an answer or a wake-up. Returns whether it was woken.
    async fn exchange(&mut self, patience: Duration) -> bool {
        let rules = self.meter.rules();
        if let Some(rules) = rules.as_ref().filter(|_| self.outbox.len() > 0) {
            self.send(rules).await;
        }
        let mut datagram = [0; 2048];
        let receive = async {
            match &self.line {
                Some(line) => line.socket.recv(&mut datagram).await,
                None => std::future::pending().await,
            }
        };
        let received = tokio::select! {
            received = receive => received,
            () = self.meter.wake_up.notified() => return true,
            () = tokio::time::sleep(patience) => return false,
        };
        // An error is the echo of a datagram that found nobody, which is sent again in any case.
        let datagram = &datagram[..received.unwrap_or(0)];
        let open = |(address, rules): (Address, Rules)| {
            Ack::open(datagram, &rules.version(address.version).ok()?.keys.report)
        };
        if let Some((ack, line)) =
            Address::of(datagram).zip(rules).and_then(open).zip(self.line.as_mut())
        {
            self.outbox.acknowledge(&ack);
            self.meter.note(&Counters::default(), self.outbox.len());
            self.trouble.note("reach the aggregator", Ok(line.silent_since.take()));
        }
        false
    }

    async fn send(&mut self, rules: &Rules) {
        let Destination { stated, fallback } = self.aggregator;
        let name = stated.as_ref().or(rules.live.app.aggregator.as_ref());
        let name = name.or(fallback.as_ref()).cloned().unwrap_or_default();
        let silent_since = self.line.as_ref().and_then(|line| line.silent_since);
        let is_silent = silent_since.is_some_and(|since| since.elapsed() > SILENCE);
        if is_silent || self.line.as_ref().is_none_or(|line| line.name != name) {
            let dialled = Line::dial(&name, self.dials).await;
            let silence = is_silent.then(|| "it does not answer over UDP; reports are kept".into());
            if let Some(why) = dialled.as_ref().err().map(ToString::to_string).or(silence) {
                let failure = Error::Failed(format!("{name}: {why}"));
                self.trouble.note::<()>("reach the aggregator", Err(failure));
            }
            (self.line, self.dials) = (dialled.ok(), self.dials + 1);
        }
        let Some(line) = &mut self.line else { return };
        let address = Address { app: rules.app, device: rules.device, version: rules.live.number };
        let mut datagrams = Vec::new();
        if self.outbox.send(Instant::now(), |report, floor| {
            datagrams.push(report.seal(floor, address, &rules.live.keys.report))
        }) {
            line.silent_since.get_or_insert_with(Instant::now);
        }
        for datagram in datagrams {
            // One that cannot be sent is one that was lost.
            let _ = line.socket.send(&datagram).await;
        }
    }
}

/// Sends what another process of the same device left behind, if there is any.
fn finish_for(dir: &StateDir, rules: Option<Rules>, aggregator: &Destination) {
    if rules.is_some() && Outbox::is_due(dir, SystemTime::now().into()) {
        let meter = Meter::new(1);
        meter.install(rules);
        meter.stop();
        // What does not get through stays for the next sweep.
        let _ = Reporter::new(&meter, dir, aggregator).report(&|_| {});
    }
}

impl Line {
    /// A line to one of the addresses that `name` has, by turns. IPv4 has the first.
    async fn dial(name: &str, turn: usize) -> std::io::Result<Self> {
        let mut addresses =
            Vec::from_iter(tokio::time::timeout(SILENCE, tokio::net::lookup_host(name)).await??);
        addresses.sort_unstable();
        let address =
            *addresses.get(turn % addresses.len().max(1)).ok_or(std::io::ErrorKind::NotFound)?;
        let socket = crate::dial_udp(address).await?;
        Ok(Self { name: name.to_owned(), socket, silent_since: None })
    }
}

/// The start of the period that has `time`. Periods begin anew at midnight, so that no report
/// counts a visit in the day before its own.
fn start_of(time: Timestamp, period: Duration) -> Timestamp {
    Timestamp::clamped(time.nanos() - time.nanos().rem_euclid(DAY) % period.as_nanos() as i128)
}
