//! A publisher or a mirror, and the background work that each starts.

use std::sync::Arc;

use sworn_client::transport::Server;
use sworn_store::{Observer, Sealing, Store, Stream, WriteLock};

use crate::committer::Committer;
use crate::cosigning::{Cosigning, WitnessAddress};
use crate::error::Error;
use crate::follow::Follower;
use crate::lag::Lag;
use crate::latest::Latest;
use crate::lessons::Lessons;
use crate::load::Load;
use crate::metrics::Metrics;
use crate::round::Selection;
use crate::upkeep;

/// A publisher or a mirror that has started its background work and is ready to serve.
pub struct Node {
    pub(crate) store: Arc<Store>,
    pub(crate) latest: Arc<Latest>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) load: Arc<Load>,
    pub(crate) lessons: Arc<Lessons>,
    pub(crate) role: Role,
}

impl Node {
    /// The publisher of a directory, which readers reach at `urls`. It holds the write lock until
    /// the process ends.
    pub fn publisher(
        lock: WriteLock,
        witnesses: Vec<WitnessAddress>,
        urls: Vec<String>,
    ) -> Result<Self, Error> {
        // This fails if the directory was restored.
        drop(Sealing::begin(&lock)?);
        let (store, lock) = (Arc::clone(lock.store()), Arc::new(lock));
        let (metrics, load) = Default::default();
        let (latest, cosigning) = (Latest::of(&store)?, Cosigning::start(&store, witnesses)?);
        lock.observe(Announcer { latest: Arc::clone(&latest), cosigning: Arc::clone(&cosigning) });
        let committer = Committer::start(&lock, &latest, &metrics, &load);
        let lessons = Arc::<Lessons>::default();
        upkeep::start(&committer, &latest, Arc::clone(&lessons));
        sworn_store::accept_writes(lock)?;
        let role = Role::Publisher { committer, cosigning, urls };
        Ok(Self { store, latest, metrics, load, lessons, role })
    }

    /// A mirror that keeps copying a `selection` from `upstream`. With a `token`, that can take in
    /// what was granted to it.
    pub fn mirror(
        lock: WriteLock,
        upstream: Server,
        selection: Selection,
        token: Option<String>,
    ) -> Result<Self, Error> {
        let store = Arc::clone(lock.store());
        let (lag, metrics, load) = Default::default();
        let latest = Latest::of(&store)?;
        let upstream = token
            .iter()
            .try_fold(upstream, |upstream, token| upstream.with_token(token, store.key()))?;
        lock.observe(Announcer {
            latest: Arc::clone(&latest),
            cosigning: Cosigning::start(&store, Vec::new())?,
        });
        let is_partial = !selection.partitions.is_empty();
        let lessons = Arc::<Lessons>::default();
        let (reporting, to) = (Arc::clone(&lessons), upstream.clone());
        std::thread::spawn(move || reporting.keep_reporting(&to));
        Follower {
            lock,
            upstream,
            selection,
            latest: Arc::clone(&latest),
            lag: Arc::clone(&lag),
            metrics: Arc::clone(&metrics),
            load: Arc::clone(&load),
        }
        .start();
        Ok(Self {
            store,
            latest,
            metrics,
            load,
            lessons,
            role: Role::Mirror { lag, token, is_partial },
        })
    }

    /// A mirror has none.
    pub(crate) fn committer(&self) -> Option<&Committer> {
        if let Role::Publisher { committer, .. } = &self.role { Some(committer) } else { None }
    }
}

pub(crate) enum Role {
    /// With the addresses at which it is safe to send it a token.
    Publisher { committer: Committer, cosigning: Arc<Cosigning>, urls: Vec<String> },
    /// With its own token, which tickets name, and whether it holds only some partitions.
    Mirror { lag: Arc<Lag>, token: Option<String>, is_partial: bool },
}

/// Has each new head cosigned, and then wakes the requests that wait for it.
struct Announcer {
    latest: Arc<Latest>,
    cosigning: Arc<Cosigning>,
}

impl Observer for Announcer {
    fn committed(&self, streams: &[Stream]) {
        streams.iter().for_each(|stream| self.cosigning.submit(stream));
        self.latest.post(streams);
    }

    fn witnessed(&self, name: &str, recorded: Option<u64>) -> Option<u64> {
        self.cosigning.least_size(name, recorded)
    }
}
