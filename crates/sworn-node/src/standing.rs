//! What a mirror knows of how current it is.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

/// Written by the thread that follows the upstream, and read by requests.
#[derive(Debug, Default)]
pub(crate) struct Standing {
    troubles: Mutex<Troubles>,
    /// How many rounds of copying have ended.
    rounds: watch::Sender<u64>,
}

#[derive(Debug, Default)]
struct Troubles {
    /// Why the upstream's streams could not be listed.
    upstream: Option<String>,
    /// Why each of these streams, by name in lower case, is behind.
    streams: HashMap<String, String>,
}

impl Standing {
    /// Why `stream` may be out of date or, with none, why any may be.
    pub(crate) fn behind(&self, stream: Option<&str>) -> Option<String> {
        let troubles = self.troubles();
        let own = match stream {
            Some(name) => troubles.streams.get(&name.to_ascii_lowercase()),
            None => troubles.streams.values().min(),
        };
        troubles.upstream.as_ref().or(own).cloned()
    }

    /// Records what is wrong with `stream` or, with none, with the upstream. Returns whether that is news.
    pub(crate) fn report(&self, stream: Option<&str>, trouble: Option<String>) -> bool {
        let mut troubles = self.troubles();
        let before = match (stream.map(str::to_ascii_lowercase), trouble.clone()) {
            (None, trouble) => std::mem::replace(&mut troubles.upstream, trouble),
            (Some(name), Some(trouble)) => troubles.streams.insert(name, trouble),
            (Some(name), None) => troubles.streams.remove(&name),
        };
        before != trouble
    }

    pub(crate) fn end_round(&self) {
        self.rounds.send_modify(|rounds| *rounds += 1);
    }

    /// Waits, for at most `patience`, until a round that begins after this call has ended.
    pub(crate) async fn catch_up(&self, patience: Duration) {
        let mut rounds = self.rounds.subscribe();
        let wanted = *rounds.borrow() + 2;
        // Either way, the caller looks at what the mirror holds by then.
        let _ = tokio::time::timeout(patience, rounds.wait_for(|rounds| *rounds >= wanted)).await;
    }

    fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
