//! Passing a follower's connections on to the leader, byte for byte.
//!
//! So every route works through any node, TLS ends at the leader, and a follower sees no token.

use std::io;
use std::time::Duration;

use sworn_server::{Listener, stop_signal, tune};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::time::timeout;

use super::BEAT_PERIOD;

/// How long a connection waits for there to be a leader.
const PATIENCE: Duration = Duration::from_secs(1);

/// Takes a listener's connections, and cuts them all off when it is dropped.
pub(super) struct Relay {
    leader: watch::Sender<Option<String>>,
    _runtime: Runtime,
}

impl Relay {
    pub(super) fn start(listener: &Listener) -> io::Result<Self> {
        let (runtime, (leader, known)) = (Runtime::new()?, watch::channel(None));
        let socket = runtime.block_on(async { TcpListener::from_std(listener.share()?) })?;
        let stop = runtime.block_on(async { stop_signal() })?;
        // A follower holds nothing back, and can stop at any point.
        runtime.spawn(async {
            stop.await;
            std::process::exit(0)
        });
        runtime.spawn(async move {
            loop {
                match socket.accept().await {
                    Ok((client, _)) => drop(tokio::spawn(pass_on(client, known.clone()))),
                    Err(_) => tokio::time::sleep(BEAT_PERIOD).await,
                }
            }
        });
        Ok(Self { leader, _runtime: runtime })
    }

    /// Cuts off the connections to any earlier leader, which may never answer them.
    pub(super) fn aim(&self, leader: Option<&str>) {
        if self.leader.borrow().as_deref() != leader {
            leader.inspect(|leader| tracing::info!("following the node at {leader}"));
            self.leader.send_replace(leader.map(str::to_owned));
        }
    }
}

/// A connection that fails concerns only its client, which sees the failure itself.
async fn pass_on(
    mut client: TcpStream,
    mut known: watch::Receiver<Option<String>>,
) -> io::Result<()> {
    let address = timeout(PATIENCE, known.wait_for(Option::is_some)).await?;
    let address =
        address.map(|address| address.clone().unwrap_or_default()).map_err(io::Error::other)?;
    let copy = async {
        let mut leader = TcpStream::connect(address).await?;
        [&client, &leader].into_iter().try_for_each(tune)?;
        let (mut asked, mut to_client) = client.split();
        let (mut answered, mut to_leader) = leader.split();
        // The leader decides when a connection has been idle for too long, so only its end counts.
        let pass_requests = async {
            tokio::io::copy(&mut asked, &mut to_leader).await?;
            to_leader.shutdown().await?;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            copied = tokio::io::copy(&mut answered, &mut to_client) => copied.map(drop),
            failure = pass_requests => failure,
        }
    };
    tokio::select! {
        copied = copy => copied,
        _ = known.changed() => Ok(()),
    }
}
