//! A mirror's loops: one copies all its logs round by round, and one checks their covers.
//!
//! A round is one commit, so the mirror holds each of its upstream's writes whole or not at all.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sworn_client::ErrorKind;
use sworn_client::transport::Server;
use sworn_engine::Listing;
use sworn_engine::copy::CopyError;
use sworn_store::{Stream, WriteLock};
use sworn_types::codec::{Reader, Writer};
use sworn_types::sync::hold;

use crate::lag::{Lag, key};
use crate::latest::Latest;
use crate::load::Load;
use crate::metrics::Metrics;
use crate::receive::{self, Failure, Untaken, check_covers, forked, next_frame};
use crate::round::{Preface, Selection, Wants};

/// The least time between two rounds that bring no new state.
const PAUSE: Duration = Duration::from_millis(100);
/// How long a stream is left out after a copy that was rejected, which may have been a large one.
const REST: Duration = Duration::from_secs(2);
const ADDRESS_PERIOD: Duration = Duration::from_secs(60);
const CHECK_PERIOD: Duration = Duration::from_millis(500);
/// A listing that comes with no new head is stored this seldom.
const STORE_PERIOD: Duration = Duration::from_secs(10);
/// Streams that are copied again and again are logged this seldom.
const LOG_PERIOD: Duration = Duration::from_secs(60);

pub(crate) struct Follower {
    pub(crate) lock: WriteLock,
    pub(crate) upstream: Server,
    pub(crate) selection: Selection,
    pub(crate) latest: Arc<Latest>,
    pub(crate) lag: Arc<Lag>,
    pub(crate) load: Arc<Load>,
    pub(crate) metrics: Arc<Metrics>,
}

/// What the two loops tell each other.
#[derive(Default)]
struct Covers {
    /// The logs that may have covers to check.
    unchecked: BTreeSet<String>,
    /// The streams that are followed no more, as their publisher signed a cover that is false.
    false_ones: HashSet<String>,
}

/// The loop that copies.
struct Rounds<'a> {
    own: &'a Follower,
    covers: &'a Mutex<Covers>,
    /// By stream, when its copy last failed and for how long it is left out.
    failed: HashMap<String, (Instant, Duration)>,
    /// When each log was last logged as copied.
    logged: HashMap<String, Instant>,
    addressed: Option<Instant>,
    stored: Option<Instant>,
}

/// The logs that are held, by name in lower case.
type Holdings = HashMap<String, Arc<Stream>>;

impl Follower {
    pub(crate) fn start(self) {
        let unchecked = self.latest.claims().iter().map(|it| it.state.name.clone()).collect();
        let covers = Mutex::new(Covers { unchecked, ..Covers::default() });
        std::thread::spawn(move || {
            std::thread::scope(|scope| {
                scope.spawn(|| crate::upkeep::keep_purging(&self.lock, || Ok(())));
                scope.spawn(|| crate::reconcile::keep_repairing(&self.lock, &self.upstream));
                scope.spawn(|| self.keep_checking(&covers));
                let (failed, logged, addressed, stored) = Default::default();
                Rounds { own: &self, covers: &covers, failed, logged, addressed, stored }.run()
            })
        });
    }

    fn keep_checking(&self, covers: &Mutex<Covers>) {
        // Covers only make proofs smaller, so they give way to all else. On Linux this is per thread.
        let _ = rustix::process::nice(10);
        loop {
            std::thread::sleep(CHECK_PERIOD);
            let unchecked = std::mem::take(&mut hold(covers).unchecked);
            for name in unchecked {
                // Any other failure usually means that a later copy has just taken the rows away.
                if let Err(why) = check_covers(&self.lock, &name)
                    && is_rejection(&why)
                {
                    hold(covers).false_ones.insert(key(&name));
                    self.metrics.copies_rejected.add(1);
                    self.lag.report(Some(&name), Some(why.to_string()));
                }
            }
        }
    }
}

impl Rounds<'_> {
    fn run(mut self) {
        let Follower { upstream, lag, metrics, .. } = self.own;
        loop {
            let start = Instant::now();
            if self.addressed.is_none_or(|since| since.elapsed() > ADDRESS_PERIOD)
                && self.learn_publisher_address().is_ok()
            {
                self.addressed = Some(start);
            }
            let has_news = self.round().unwrap_or_else(|why| {
                metrics.copies_rejected.add(is_rejection(&why).into());
                lag.report(None, Some(format!("{}: {why}", upstream.url())));
                lag.count_round();
                false
            });
            if !has_news {
                std::thread::sleep(PAUSE.saturating_sub(start.elapsed()));
            }
        }
    }

    /// Fetches the publisher's signed address, for readers that have tokens.
    fn learn_publisher_address(&self) -> Result<(), Failure> {
        let Follower { upstream, lag, .. } = self.own;
        lag.set_publisher_address(upstream.publisher_address()?);
        upstream.copying()?.1.into_iter().for_each(|why| tracing::warn!("{why}"));
        Ok(())
    }

    /// Says whether it brought a new state. An error is about no stream in particular.
    fn round(&mut self) -> Result<bool, Failure> {
        let Follower { lock, lag, selection, .. } = self.own;
        // A log whose head cannot be read is copied afresh.
        let logs = lock.store().snapshot()?.logs()?.into_iter();
        let held: Holdings =
            logs.filter_map(|(name, log)| Some((name.to_ascii_lowercase(), log.ok()?))).collect();
        let resting = self.failed.iter().filter(|(_, (since, rest))| since.elapsed() < *rest);
        let mut resting = Vec::from_iter(resting.map(|(name, _)| name.clone()));
        resting.extend(hold(self.covers).false_ones.iter().cloned());
        let sizes = held.iter().map(|(name, log)| (name.clone(), (&**log).into())).collect();
        let wants = Wants { selection: selection.clone(), held: sizes, resting };

        let (frames, behind) = self.ask(&Writer::collect(|w| wants.encode(w)))?;
        let frames = &mut BufReader::with_capacity(64 << 10, frames);
        let Preface { listing, copied, troubled } =
            Reader::whole(&next_frame(frames)?, Preface::decode).map_err(CopyError::from)?;
        listing.verify(lock.store().key()).map_err(CopyError::from)?;
        lag.report(None, behind.map(|why| format!("its upstream is behind: {why:.200}")));

        let offered = listing.logs().map(|log| &log.name).chain(troubled.iter().map(|it| &it.0));
        let offered = HashSet::from_iter(offered.map(|log| key(log)));
        self.let_go(&held, &offered)?;
        let mut lasting = HashSet::<String>::from_iter(wants.resting);
        for (name, why) in troubled.iter().map(|(name, why)| (name, why.escape_debug())) {
            lag.report(Some(name), Some(format!("its upstream says: {:.300}", why.to_string())));
            lasting.insert(key(name));
        }
        for name in selection.streams.iter().filter(|name| !offered.contains(&key(name))) {
            lag.report(Some(name), Some("its upstream does not offer that stream".into()));
            lasting.insert(key(name));
        }
        let known =
            HashSet::<String>::from_iter(held.keys().chain(self.failed.keys()).map(|it| key(it)));
        let is_selected =
            |index| selection.partitions.is_empty() || selection.partitions.contains(&index);
        for log in listing.logs().filter(|log| is_selected(log.origin.partition)) {
            if !known.contains(&key(&log.name)) && !lasting.contains(&key(&log.name)) {
                lag.begin_copying(&log.name);
                // The upstream may have left it for a later round.
                lasting.extend((!copied.contains(&log.name)).then(|| key(&log.name)));
            }
        }
        lag.count_round();

        let taken = self.take(&held, &copied, listing.into(), frames)?;
        if taken.is_some() {
            self.failed.retain(|name, _| lasting.contains(name));
            lag.keep_troubles(|name| lasting.contains(name));
        }
        Ok(taken != Some(false))
    }

    /// A mirror whose token is no longer known asks as anyone may, and so lets go of the rest.
    fn ask(&self, wants: &[u8]) -> Result<(impl Read + use<>, Option<String>), Failure> {
        let upstream = &self.own.upstream;
        Ok(match upstream.copying()?.0.copy_all(wants) {
            Err(why) if why.kind() == ErrorKind::Refused => upstream.copy_all(wants),
            outcome => outcome,
        }?)
    }

    /// Deletes each log of a stream that is no longer `offered`: its erasures would not arrive.
    fn let_go(&self, held: &Holdings, offered: &HashSet<String>) -> Result<(), Failure> {
        let Follower { lock, lag, latest, .. } = self.own;
        let gone = Vec::from_iter(held.keys().filter(|log| !offered.contains(&key(log))));
        if gone.is_empty() {
            return Ok(());
        }
        let mut transaction = lock.begin()?;
        for log in &gone {
            lag.set_withdrawn(log, true);
            transaction.remove(log)?;
        }
        transaction.commit()?;
        for log in gone {
            latest.remove(log);
            tracing::warn!("{log} is no longer granted to this mirror, so its copy is deleted");
        }
        Ok(())
    }

    /// Stores all the copies and says whether any had a new state, or none if one fails.
    fn take(
        &mut self,
        held: &Holdings,
        copied: &[String],
        listing: Arc<Listing>,
        frames: &mut impl Read,
    ) -> Result<Option<bool>, Failure> {
        let (Follower { lock, lag, load, metrics, .. }, start) = (self.own, Instant::now());
        let (store, mut news) = (lock.store(), Vec::new());
        if copied.is_empty() && self.stored.is_some_and(|since| since.elapsed() < STORE_PERIOD) {
            store.note_listing(listing);
        } else {
            let mut transaction = lock.begin()?;
            for name in copied {
                let log = (name.as_str(), held.get(&name.to_ascii_lowercase()).map(Arc::as_ref));
                match receive::take(&mut transaction, log, (&listing, store.key()), frames) {
                    Ok(claim) => news.extend(claim),
                    Err(why) => {
                        drop(transaction);
                        self.note_failure(name, why);
                        return Ok(None);
                    }
                }
            }
            transaction.put_listing(&listing)?;
            store.note_listing(listing);
            transaction.commit()?;
            self.stored = Some(start);
            load.note_lag(start.elapsed());
        }
        // Reading to the end lets the connection be used again.
        let _ = frames.read(&mut [0]);
        metrics.states_copied.add(news.len());
        self.logged.retain(|_, since| since.elapsed() < LOG_PERIOD);
        for state in news.iter().map(|claim| &claim.state) {
            lag.set_withdrawn(&state.name, false);
            hold(self.covers).unchecked.insert(state.name.clone());
            self.logged.entry(state.name.clone()).or_insert_with(|| {
                let (name, rows) = (&state.name, state.row_count());
                tracing::info!("copied and checked {name}, which now has {rows} rows");
                start
            });
        }
        Ok(Some(!news.is_empty()))
    }

    /// A copy that only broke off is tried again at once, but not twice.
    fn note_failure(&mut self, log: &str, why: Untaken) {
        let Follower { lock, upstream, lag, metrics, .. } = self.own;
        let why = match why {
            Untaken::Fork(both) => forked(lock, upstream, &both.0, &both.1),
            Untaken::Other(why) => why,
        };
        metrics.copies_rejected.add(is_rejection(&why).into());
        let is_lasting = is_rejection(&why) || self.failed.contains_key(&key(log));
        let rest = if is_lasting { REST } else { Duration::ZERO };
        self.failed.insert(key(log), (Instant::now(), rest));
        lag.report(Some(log), Some(why.to_string()));
    }
}

fn is_rejection(why: &Failure) -> bool {
    matches!(why.downcast_ref(), Some(CopyError::Rejected(_)))
}
