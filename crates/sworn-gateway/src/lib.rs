//! Internal to Sworn: a reader that PostgreSQL's clients take for a server.
//!
//! `pgwire` reads and writes the messages. Each connection has a thread, as verifying blocks.

mod catalogue;
mod cursor;
mod describe;
mod error;
mod greeting;
mod portal;
mod prepared;
mod session;
mod settings;
mod statement;
mod template;
mod types;
mod values;
mod wire;
mod zone;

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sworn_client::{Answer, Client, Error, ErrorKind, PublicKey};
use sworn_protocol::metric;
use sworn_server::{Listener, accept_until_stopped};
use tokio::sync::Semaphore;

use self::greeting::Admission;
use self::session::Session;

const MAX_CONNECTIONS: usize = 256;
/// A syntax tree can be as deep as its query is long, and is dropped by recursion.
const STACK_BYTES: usize = 32 << 20;

/// The reader that all connections share, with counts of how its queries went.
struct Source {
    client: Client,
    key: PublicKey,
    verified: AtomicU64,
    rejected: AtomicU64,
    stale: AtomicU64,
}

/// Answers with what `client` verifies under `key`, to whoever knows any `password`.
pub fn serve(
    listener: Listener,
    client: Client,
    key: PublicKey,
    password: Option<&str>,
) -> Result<(), Error> {
    let (address, (socket, tls)) = (listener.address(), listener.into_parts());
    let admission = Arc::new(Admission::new(tls, password));
    let [verified, rejected, stale] = Default::default();
    let source = Arc::new(Source { client, key, verified, rejected, stale });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .and_then(|runtime| runtime.block_on(accept(socket, admission, source)))
        .map_err(|why| Error::failed(format!("cannot serve on {address}: {why}")))
}

/// Serves until the process gets SIGINT or SIGTERM. No connection has a write to finish.
async fn accept(
    socket: std::net::TcpListener,
    admission: Arc<Admission>,
    source: Arc<Source>,
) -> io::Result<()> {
    let (address, seats) = (socket.local_addr()?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let on_ready = || tracing::info!("gateway listening on postgresql://{address}");
    let take = |stream: tokio::net::TcpStream, _| {
        let (stream, admission, source) =
            (stream.into_std()?, Arc::clone(&admission), Arc::clone(&source));
        stream.set_nonblocking(false)?;
        let Ok(seat) = Arc::clone(&seats).try_acquire_owned() else {
            return greeting::turn_away(stream);
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || (converse(stream, &admission, &source), drop(seat))).map(drop)
    };
    accept_until_stopped(socket, on_ready, take).await
}

/// A connection that fails concerns only its client, which sees the failure itself.
fn converse(stream: TcpStream, admission: &Admission, source: &Source) -> io::Result<()> {
    match admission.admit(stream, || source.metrics())? {
        Some((wire, settings)) => Session::new(wire, settings, source).run(),
        None => Ok(()),
    }
}

impl Source {
    /// The only way by which anything about a stream enters the gateway.
    fn query(&self, sql: &str) -> Result<Answer, Error> {
        let outcome = self.client.query(sql);
        let counter = match outcome.as_ref().map_err(Error::kind) {
            Ok(_) => &self.verified,
            Err(ErrorKind::Rejected) => &self.rejected,
            Err(ErrorKind::Stale) => &self.stale,
            Err(_) => return outcome,
        };
        counter.fetch_add(1, Relaxed);
        outcome.inspect_err(|why| tracing::warn!("{}", sworn_files::printable(&why.to_string())))
    }

    fn metrics(&self) -> String {
        let counters = [
            ("answers_verified_total", "Answers that were verified.", &self.verified),
            ("answers_rejected_total", "Queries that failed on a rejected proof.", &self.rejected),
            ("answers_stale_total", "Queries that failed on a stale answer.", &self.stale),
        ];
        counters
            .map(|(name, help, count)| metric(name, "counter", help, count.load(Relaxed)))
            .concat()
    }
}
