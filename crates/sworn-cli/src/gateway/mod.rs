//! `sworn gateway`: a reader that PostgreSQL's clients take for a server.
//!
//! `pgwire` reads and writes the messages. Each connection has a thread, as verifying blocks.

mod catalogue;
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
mod wire;

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use sworn_client::internal::metric;
use sworn_client::{Answer, ErrorKind};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use self::greeting::Door;
use self::session::Session;
use crate::failure::Failure;
use crate::serve::{Tls, address};
use crate::target::{ReadFlags, Reader};

const MAX_CONNECTIONS: usize = 256;
/// A syntax tree can be as deep as its query is long, and is dropped by recursion.
const STACK_BYTES: usize = 32 << 20;

#[derive(Args)]
#[command(mut_arg("tls_cert", |arg| arg.help("Demand TLS, with the certificate chain in this PEM file")))]
pub(crate) struct Gateway {
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7432", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    target: ReadFlags,
    /// Let in only clients that know this password; --data and --token need one
    #[arg(long, env = "SWORN_GATEWAY_PASSWORD", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    password: Option<String>,
    #[command(flatten)]
    tls: Tls,
}

/// The reader that all connections share, with counts of how its queries went.
struct Source {
    reader: Reader,
    verified: AtomicU64,
    rejected: AtomicU64,
    stale: AtomicU64,
}

impl Gateway {
    pub(crate) fn run(self) -> Result<(), Failure> {
        if self.target.is_privileged() && self.password.is_none() {
            return Err(Failure::invalid(
                "with --data or a token, anyone who reached the port would read private streams; set SWORN_GATEWAY_PASSWORD or --password",
            ));
        }
        let reader = self.target.resolve()?;
        let listener = self.tls.bind(self.listen)?;
        let (address, (socket, tls)) = (listener.address(), listener.into_parts());
        let door = Arc::new(Door::new(tls, self.password.as_deref()));
        let [verified, rejected, stale] = Default::default();
        let source = Arc::new(Source { reader, verified, rejected, stale });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime
            .and_then(|runtime| runtime.block_on(accept(socket, door, source)))
            .map_err(|why| Failure::failed(format!("cannot serve on {address}: {why}")))
    }
}

/// Serves until the process gets SIGINT or SIGTERM. No connection has a write to finish.
async fn accept(
    socket: std::net::TcpListener,
    door: Arc<Door>,
    source: Arc<Source>,
) -> io::Result<()> {
    let (socket, seats) =
        (TcpListener::from_std(socket)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tracing::info!("gateway listening on postgresql://{}", socket.local_addr()?);
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            _ = interrupt.recv() => return Ok(()),
            _ = terminate.recv() => return Ok(()),
        };
        let started = accepted.and_then(|(stream, _)| {
            let (stream, door, source) =
                (stream.into_std()?, Arc::clone(&door), Arc::clone(&source));
            stream.set_nonblocking(false)?;
            let Ok(seat) = Arc::clone(&seats).try_acquire_owned() else {
                return greeting::turn_away(stream);
            };
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn(move || (converse(stream, &door, &source), drop(seat))).map(drop)
        });
        if let Err(error) = started {
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

/// A connection that fails concerns only its client, which sees the failure itself.
fn converse(stream: TcpStream, door: &Door, source: &Source) -> io::Result<()> {
    match door.admit(stream, || source.metrics())? {
        Some((wire, settings)) => Session::new(wire, settings, source).run(),
        None => Ok(()),
    }
}

impl Source {
    /// The only way by which anything about a stream enters the gateway.
    fn query(&self, sql: &str) -> Result<Answer, Failure> {
        let outcome = self.reader.query(sql);
        let (counter, failure) = match &outcome {
            Ok(_) => (&self.verified, None),
            Err(failure) if failure.kind() == ErrorKind::Rejected => {
                (&self.rejected, Some(failure))
            }
            Err(failure) if failure.kind() == ErrorKind::Stale => (&self.stale, Some(failure)),
            Err(_) => return outcome,
        };
        counter.fetch_add(1, Relaxed);
        if let Some(failure) = failure {
            tracing::warn!("{}", sworn_formats::printable(&failure.to_string()));
        }
        outcome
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
