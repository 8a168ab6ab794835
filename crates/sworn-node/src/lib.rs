//! Internal to Sworn: the publisher and the mirror over HTTP.
//!
//! Both serve the same routes from a data directory. A publisher also takes other processes'
//! writes, and a mirror follows its upstream.

mod follow;
mod listen;
mod metrics;
mod routes;
mod standing;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

pub use listen::{Listener, TlsFiles};
use sworn_client::internal::Server;
use sworn_store::{Store, WriteLock};

use crate::follow::Follower;
use crate::metrics::Metrics;
use crate::standing::Standing;

/// A publisher or a mirror that has started its background work and is ready to serve.
pub struct Node {
    store: Arc<Store>,
    /// Present on a mirror.
    standing: Option<Arc<Standing>>,
    metrics: Arc<Metrics>,
}

/// Why a node could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("{}: {why}", path.display())]
    Tls { path: PathBuf, why: String },
    #[error("cannot start the server: {0}")]
    Runtime(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] sworn_store::Error),
}

impl Node {
    /// The publisher of a directory. It holds the write lock until the process ends.
    pub fn publisher(lock: WriteLock) -> Result<Self, Error> {
        let store = Arc::clone(lock.store());
        sworn_store::accept_writes(lock)?;
        Ok(Self { store, standing: None, metrics: Arc::default() })
    }

    /// A mirror that keeps copying `streams` from `upstream`, or all of its streams if none are named.
    pub fn mirror(lock: WriteLock, upstream: Server, streams: Vec<String>) -> Self {
        let (store, standing, metrics) =
            (Arc::clone(lock.store()), Arc::<Standing>::default(), Arc::<Metrics>::default());
        let follower = Follower {
            lock,
            upstream,
            streams,
            standing: Arc::clone(&standing),
            metrics: Arc::clone(&metrics),
        };
        std::thread::spawn(move || follower.run());
        Self { store, standing: Some(standing), metrics }
    }

    /// Serves until the process gets SIGINT or SIGTERM.
    pub fn serve(self, listener: Listener) -> Result<(), Error> {
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(listener.serve(routes::router(self)));
        runtime.shutdown_background();
        Ok(served?)
    }
}
