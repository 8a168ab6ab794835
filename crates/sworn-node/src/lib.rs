//! Internal to Sworn: the publisher, the mirror and the witness over HTTP.
//!
//! A publisher and a mirror answer the same reads from a data directory. A publisher also takes
//! rows and seals them in groups, and a mirror follows its upstream.

mod board;
mod committer;
mod copying;
mod cosigning;
mod follow;
mod listen;
mod metrics;
mod reading;
mod reconcile;
mod routes;
mod standing;
mod watching;
mod witness;
mod writing;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

pub use cosigning::WitnessAddress;
pub use listen::{Listener, TlsFiles};
pub use reconcile::{Reference, reconcile};
use sworn_client::internal::Server;
use sworn_store::{Observer, Sealing, Store, Stream, WriteLock};
pub use witness::Witness;
pub use writing::survey_options;

use crate::board::Board;
use crate::committer::Committer;
use crate::cosigning::Cosigning;
use crate::follow::Follower;
use crate::metrics::Metrics;
use crate::standing::Standing;

/// A publisher or a mirror that has started its background work and is ready to serve.
pub struct Node {
    store: Arc<Store>,
    board: Arc<Board>,
    metrics: Arc<Metrics>,
    role: Role,
}

enum Role {
    Publisher { committer: Committer, cosigning: Arc<Cosigning> },
    Mirror(Arc<Standing>),
}

/// How much a server takes on before it refuses.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Watchers that are waiting for a step.
    pub watchers: usize,
    /// Bytes of rows that have been received and are not yet durable.
    pub queue_bytes: usize,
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
    pub fn publisher(lock: WriteLock, witnesses: Vec<WitnessAddress>) -> Result<Self, Error> {
        // This fails if the directory was restored.
        drop(Sealing::begin(&lock)?);
        let (store, lock, metrics) =
            (Arc::clone(lock.store()), Arc::new(lock), Arc::<Metrics>::default());
        let (board, cosigning) = (Board::of(&store)?, Cosigning::start(&store, witnesses)?);
        lock.observe(Announcer { board: Arc::clone(&board), cosigning: Arc::clone(&cosigning) });
        let committer = Committer::start(&lock, &board, &metrics);
        sworn_store::accept_writes(lock)?;
        Ok(Self { store, board, metrics, role: Role::Publisher { committer, cosigning } })
    }

    /// A mirror that keeps copying `streams` from `upstream`, or all of its streams if none are named.
    pub fn mirror(lock: WriteLock, upstream: Server, streams: Vec<String>) -> Result<Self, Error> {
        let (store, standing, metrics) =
            (Arc::clone(lock.store()), Arc::<Standing>::default(), Arc::<Metrics>::default());
        let board = Board::of(&store)?;
        lock.observe(Announcer {
            board: Arc::clone(&board),
            cosigning: Cosigning::start(&store, Vec::new())?,
        });
        Follower {
            lock,
            upstream,
            streams,
            standing: Arc::clone(&standing),
            metrics: Arc::clone(&metrics),
        }
        .start();
        Ok(Self { store, board, metrics, role: Role::Mirror(standing) })
    }

    /// Serves until the process gets SIGINT or SIGTERM.
    pub fn serve(self, listener: Listener, limits: Limits) -> Result<(), Error> {
        let board = Arc::clone(&self.board);
        let committer = if let Role::Publisher { committer, .. } = &self.role {
            Some(committer.clone())
        } else {
            None
        };
        let stop = move || {
            board.close();
            committer.iter().for_each(Committer::stop);
        };
        Ok(listener.serve(routes::router(self, limits), stop)?)
    }
}

/// Has each new head cosigned, and then wakes the requests that wait for it.
struct Announcer {
    board: Arc<Board>,
    cosigning: Arc<Cosigning>,
}

impl Observer for Announcer {
    fn committed(&self, streams: &[Stream]) {
        streams.iter().for_each(|stream| self.cosigning.submit(stream));
        self.board.post(streams);
    }

    fn witnessed(&self, name: &str, recorded: Option<u64>) -> Option<u64> {
        self.cosigning.least_size(name, recorded)
    }
}
