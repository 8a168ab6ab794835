//! What admission weighs: how far behind the server is, and how much each user has asked of it.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sworn_policy::Quotas;
use sworn_query::Refusal;
use sworn_types::Interval;
use sworn_types::sync::hold;

const MINUTE: Duration = Duration::from_secs(60);
/// A watcher asks again sooner than this, unless it has gone.
const WATCH_SILENCE: Duration = Duration::from_secs(4);
/// A lag counts for this long after it was measured.
const LAG_MEMORY: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(crate) struct Load {
    lag: Mutex<Option<(Duration, Instant)>>,
    /// By name, of the users that have quotas.
    users: Mutex<HashMap<String, Usage>>,
}

#[derive(Debug, Default)]
struct Usage {
    /// When each of the last minute's queries came.
    queries: VecDeque<Instant>,
    /// When each continuous query last took a step. Watchers of the same one share their proofs.
    watches: HashMap<String, Instant>,
}

impl Load {
    /// Notes that rows took this much longer to become readable than their stream asks.
    pub(crate) fn note_lag(&self, lag: Duration) {
        let mut last = hold(&self.lag);
        *last = last
            .filter(|(longer, since)| *longer > lag && since.elapsed() < LAG_MEMORY)
            .or(Some((lag, Instant::now())));
    }

    /// The longest lag of late, and the time that a request has `waited`, in whole milliseconds.
    pub(crate) fn delay(&self, waited: Duration) -> Interval {
        let lag =
            hold(&self.lag).filter(|(_, since)| since.elapsed() < LAG_MEMORY).map(|(lag, _)| lag);
        Interval::from_nanos((lag.unwrap_or_default() + waited).as_millis() as i128 * 1_000_000)
            .unwrap_or_default()
    }

    /// Counts a query, or a step of the continuous one `watch`, against a user's quotas.
    pub(crate) fn charge(
        &self,
        (name, quotas): &(String, Quotas),
        watch: Option<&str>,
    ) -> Result<(), Refusal> {
        if *quotas == Quotas::default() {
            return Ok(());
        }
        let mut users = hold(&self.users);
        let Usage { queries, watches } = users.entry(name.clone()).or_default();
        watches.retain(|_, since| since.elapsed() < WATCH_SILENCE);
        queries.retain(|since| since.elapsed() < MINUTE);
        if watch.is_none_or(|sql| !watches.contains_key(sql)) {
            quotas.admit(name, queries.len(), watch.map(|_| watches.len()))?;
            queries.extend(quotas.queries.map(|_| Instant::now()));
        }
        watches.extend(watch.map(|sql| (sql.to_owned(), Instant::now())));
        Ok(())
    }
}
