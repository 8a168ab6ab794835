//! What a mirror knows of how current it is.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use sworn_types::Partition;
use tokio::sync::watch;

const COPYING: &str = "it is still making its first copy";

/// Written by the threads that follow the upstream, and read by requests.
#[derive(Debug, Default)]
pub(crate) struct Lag(watch::Sender<Troubles>);

#[derive(Debug, Default)]
struct Troubles {
    /// How many times the upstream has been asked for its streams.
    rounds: u64,
    /// Why it gave no answer, or is itself behind.
    upstream: Option<String>,
    /// Why each of these streams is behind.
    streams: HashMap<String, String>,
    /// Those that the upstream no longer lets this mirror have.
    withdrawn: HashSet<String>,
    /// The publisher's signed address.
    publisher_address: Option<String>,
}

/// What the stream of a log is known by here.
pub(crate) fn key(log: &str) -> String {
    Partition::stream_of(log).to_ascii_lowercase()
}

impl Lag {
    /// Why `stream` may be out of date or, with none, why any may be.
    pub(crate) fn behind(&self, stream: Option<&str>) -> Option<String> {
        let troubles = self.0.borrow();
        let own = match stream {
            Some(name) => troubles.streams.get(&key(name)),
            None => troubles.streams.values().min(),
        };
        troubles.upstream.as_ref().or(own).cloned()
    }

    /// Why the upstream gives no news at all.
    pub(crate) fn cut_off(&self) -> Option<String> {
        self.0.borrow().upstream.clone()
    }

    /// What is wrong with one stream alone.
    pub(crate) fn trouble_with(&self, log: &str) -> Option<String> {
        self.0.borrow().streams.get(&key(log)).cloned()
    }

    /// Forgets the troubles of each stream but those that `lasts`.
    pub(crate) fn keep_troubles(&self, lasts: impl Fn(&str) -> bool) {
        self.0.send_if_modified(|troubles| {
            let before = troubles.streams.len();
            troubles.streams.retain(|stream, _| lasts(stream));
            troubles.streams.len() < before
        });
    }

    /// Records what is wrong with `stream` or, with none, with the upstream, and logs it if it is news.
    pub(crate) fn report(&self, stream: Option<&str>, trouble: Option<String>) {
        let is_news = self.0.send_if_modified(|troubles| {
            let before = match (stream.map(key), trouble.clone()) {
                (None, trouble) => std::mem::replace(&mut troubles.upstream, trouble),
                (Some(name), Some(trouble)) => troubles.streams.insert(name, trouble),
                (Some(name), None) => troubles.streams.remove(&name),
            };
            before != trouble
        });
        if let Some(trouble) = trouble.filter(|trouble| is_news && trouble != COPYING) {
            tracing::warn!("cannot follow {}: {trouble}", stream.unwrap_or("the upstream"));
        }
    }

    pub(crate) fn is_withdrawn(&self, stream: &str) -> bool {
        self.0.borrow().withdrawn.contains(&key(stream))
    }

    pub(crate) fn set_withdrawn(&self, stream: &str, is_withdrawn: bool) {
        let name = key(stream);
        self.0.send_if_modified(|troubles| {
            if is_withdrawn {
                troubles.withdrawn.insert(name)
            } else {
                troubles.withdrawn.remove(&name)
            }
        });
    }

    /// The publisher's signed address, once the upstream has been asked for it.
    pub(crate) async fn publisher_address(&self) -> Option<String> {
        self.0
            .subscribe()
            .wait_for(|troubles| troubles.rounds > 0)
            .await
            .ok()?
            .publisher_address
            .clone()
    }

    pub(crate) fn set_publisher_address(&self, signed: String) {
        self.0.send_modify(|troubles| troubles.publisher_address = Some(signed));
    }

    pub(crate) fn begin_copying(&self, stream: &str) {
        self.report(Some(stream), Some(COPYING.into()));
    }

    /// Notes that the upstream was asked, and that copies have begun of any new logs.
    pub(crate) fn count_round(&self) {
        self.0.send_modify(|troubles| troubles.rounds += 1);
    }

    /// Waits, for at most `patience`, until the upstream has been asked afresh and a first copy
    /// of each of `streams`, or with none of every one, has been tried.
    pub(crate) async fn catch_up(&self, streams: &[&str], patience: Duration) {
        let wanted = self.0.borrow().rounds + 2;
        let is_awaited =
            |name: &String| streams.is_empty() || streams.iter().any(|own| key(own) == *name);
        let is_done = |troubles: &Troubles| {
            troubles.rounds >= wanted
                && !troubles.streams.iter().any(|(name, why)| why == COPYING && is_awaited(name))
        };
        // Either way, the caller looks at what the mirror holds by then.
        let _ = tokio::time::timeout(patience, self.0.subscribe().wait_for(is_done)).await;
    }
}
