//! The newest claim of each stream, in memory, for requests to wait on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use sworn_proof::Claim;
use sworn_store::{Error, Store, Stream};
use tokio::sync::watch;

/// What each stream's last commit claimed.
pub(crate) struct Board(watch::Sender<Posted>);

#[derive(Default)]
struct Posted {
    /// By name in lower case.
    claims: HashMap<String, Arc<Claim>>,
    /// Whether the server is stopping, so that nothing should wait.
    is_closed: bool,
}

impl Board {
    pub(crate) fn of(store: &Arc<Store>) -> Result<Arc<Self>, Error> {
        let board = Self(watch::Sender::default());
        board.post(&store.snapshot()?.streams()?);
        Ok(Arc::new(board))
    }

    pub(crate) fn post(&self, streams: &[Stream]) {
        let claims = streams.iter().map(|stream| {
            (stream.claim.state.name.to_ascii_lowercase(), Arc::new(stream.claim.clone()))
        });
        self.0.send_modify(|posted| posted.claims.extend(claims));
    }

    pub(crate) fn close(&self) {
        self.0.send_modify(|posted| posted.is_closed = true);
    }

    pub(crate) fn claim(&self, name: &str) -> Option<Arc<Claim>> {
        self.0.borrow().claims.get(&name.to_ascii_lowercase()).cloned()
    }

    pub(crate) fn is_public(&self, name: &str) -> bool {
        self.claim(name).is_some_and(|claim| claim.state.public)
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.send_modify(|posted| drop(posted.claims.remove(&name.to_ascii_lowercase())));
    }

    pub(crate) fn claims(&self) -> Vec<Arc<Claim>> {
        self.0.borrow().claims.values().cloned().collect()
    }

    /// Waits, for at most `patience`, until the claims of the streams with these names pass `test`,
    /// and says whether they have. Unless the caller `is_admitted`, it waits for no stream that is
    /// private or missing, so that the wait tells nobody which it is.
    pub(crate) async fn wait(
        &self,
        names: &[&str],
        is_admitted: bool,
        patience: Duration,
        test: impl Fn(&[&Claim]) -> bool,
    ) -> bool {
        let names = Vec::from_iter(names.iter().map(|name| name.to_ascii_lowercase()));
        let is_over = |posted: &Posted| {
            let public = |name| {
                posted
                    .claims
                    .get(name)
                    .map(|claim| &**claim)
                    .filter(|claim| is_admitted || claim.state.public)
            };
            posted.is_closed
                || names
                    .iter()
                    .map(public)
                    .collect::<Option<Vec<_>>>()
                    .is_none_or(|claims| test(&claims))
        };
        tokio::time::timeout(patience, self.0.subscribe().wait_for(is_over)).await.is_ok()
    }
}
