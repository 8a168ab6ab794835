//! What a mirror knows of how current it is.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sworn_proof::Claim;
use sworn_query::schema::same_name;
use sworn_query::{Partition, Timestamp};
use tokio::sync::watch;

const COPYING: &str = "it is still making its first copy";

/// Written by the threads that follow the upstream, and read by requests.
#[derive(Debug, Default)]
pub(crate) struct Standing(watch::Sender<Troubles>);

#[derive(Debug, Default)]
struct Troubles {
    /// How many times the upstream has been asked for its streams.
    rounds: u64,
    /// Why they could not be listed.
    upstream: Option<String>,
    /// The selected logs that it last listed: the name of each, and when its stream began.
    listed: Vec<(String, Timestamp)>,
    /// Why each of these logs, by name in lower case, is behind.
    streams: HashMap<String, String>,
    /// The names, in lower case, of those that the upstream no longer lets this mirror have.
    withdrawn: HashSet<String>,
    /// The publisher's signed address.
    whereabouts: Option<String>,
}

impl Troubles {
    /// Those of the logs of the stream that has this name, or a log of this name.
    fn of(&self, name: &str) -> impl Iterator<Item = &String> {
        self.streams.iter().filter(move |(log, _)| are_siblings(log, name)).map(|(_, why)| why)
    }
}

fn are_siblings(a: &str, b: &str) -> bool {
    same_name(Partition::stream_of(a), Partition::stream_of(b))
}

impl Standing {
    /// Why `stream` may be out of date or, with none, why any may be.
    pub(crate) fn behind(&self, stream: Option<&str>) -> Option<String> {
        let troubles = self.0.borrow();
        let own = match stream {
            Some(name) => troubles.of(name).min(),
            None => troubles.streams.values().min(),
        };
        troubles.upstream.as_ref().or(own).cloned()
    }

    /// Records what is wrong with `stream` or, with none, with the upstream, and logs it if it is news.
    pub(crate) fn report(&self, stream: Option<&str>, trouble: Option<String>) {
        let is_news = self.0.send_if_modified(|troubles| {
            let before = match (stream.map(str::to_ascii_lowercase), trouble.clone()) {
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
        self.0.borrow().withdrawn.iter().any(|log| are_siblings(log, stream))
    }

    pub(crate) fn set_withdrawn(&self, stream: &str, is_withdrawn: bool) {
        let name = stream.to_ascii_lowercase();
        self.0.send_if_modified(|troubles| {
            if is_withdrawn {
                troubles.withdrawn.insert(name)
            } else {
                troubles.withdrawn.remove(&name)
            }
        });
    }

    /// The publisher's signed address, once the upstream has been asked for it.
    pub(crate) async fn whereabouts(&self) -> Option<String> {
        self.0.subscribe().wait_for(|troubles| troubles.rounds > 0).await.ok()?.whereabouts.clone()
    }

    pub(crate) fn set_whereabouts(&self, signed: String) {
        self.0.send_modify(|troubles| troubles.whereabouts = Some(signed));
    }

    pub(crate) fn begin_copying(&self, stream: &str) {
        self.report(Some(stream), Some(COPYING.into()));
    }

    /// Notes that the upstream was asked, and that copies have begun of any logs that it `listed`.
    pub(crate) fn end_round(&self, listed: Option<Vec<(String, Timestamp)>>) {
        self.0.send_modify(|troubles| {
            troubles.rounds += 1;
            listed.into_iter().for_each(|listed| troubles.listed = listed);
        });
    }

    /// Whether more partitions may be to be had of a stream of which these are `held`.
    pub(crate) fn expects_more(&self, held: &[Arc<Claim>]) -> bool {
        let Some(Claim { state, .. }) = held.first().map(Arc::as_ref) else { return false };
        let is_own = |(log, started): &&(String, Timestamp)| {
            are_siblings(log, &state.name) && *started == state.started
        };
        let listed = || self.0.borrow().listed.iter().filter(is_own).count();
        held.len() < state.partitions as usize && !(1..=held.len()).contains(&listed())
    }

    /// Waits, for at most `patience`, until the upstream has been asked afresh and a first copy
    /// of each of `streams`, or with none of every one, has been tried.
    pub(crate) async fn catch_up(&self, streams: &[&str], patience: Duration) {
        let wanted = self.0.borrow().rounds + 2;
        let is_awaited =
            |name: &String| streams.is_empty() || streams.iter().any(|own| are_siblings(own, name));
        let is_done = |troubles: &Troubles| {
            troubles.rounds >= wanted
                && !troubles.streams.iter().any(|(name, why)| why == COPYING && is_awaited(name))
        };
        // Either way, the caller looks at what the mirror holds by then.
        let _ = tokio::time::timeout(patience, self.0.subscribe().wait_for(is_done)).await;
    }
}
