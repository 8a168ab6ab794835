//! The switch in user space: a UDP relay in front of an edge, which needs no privilege.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use sworn_cookie::{TokenKey, initial_id};
use sworn_types::sync::hold;
use tokio::net::UdpSocket;

use super::filter::{Filter, Rotation};
use super::{Counts, Tap};
use crate::config::Rules;
use crate::dial_udp;
use crate::error::Error;

/// Past this many, a new client's datagrams are dropped.
const MAX_CLIENTS: usize = 1 << 14;
/// A client's way to the edge is closed when the edge has sent it nothing for this long.
const IDLE: Duration = Duration::from_secs(60);

pub(super) struct Relay {
    counts: Arc<Counts>,
    /// Each with its version's number.
    keys: Mutex<Vec<(u64, TokenKey)>>,
}

impl Relay {
    pub(super) fn start(
        own: SocketAddr,
        edge: SocketAddr,
        counts: &Arc<Counts>,
    ) -> Result<Arc<Self>, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = runtime
            .block_on(UdpSocket::bind(own))
            .map_err(|error| Error::Failed(format!("cannot relay UDP on {own}: {error}")))?;
        let this = Arc::new(Self { counts: Arc::clone(counts), keys: Mutex::default() });
        let relay = Arc::clone(&this);
        std::thread::spawn(move || runtime.block_on(relay.run(Arc::new(socket), edge)));
        Ok(this)
    }

    async fn run(&self, socket: Arc<UdpSocket>, edge: SocketAddr) {
        let (mut filter, mut rotation, mut tokens) = (Filter::new(), Rotation::new(), 0);
        let mut ways = HashMap::<SocketAddr, Weak<UdpSocket>>::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            let Ok((length, client)) = socket.recv_from(&mut buffer).await else { continue };
            let datagram = &buffer[..length];
            let open = |token| {
                hold(&self.keys)
                    .iter()
                    .find_map(|(version, key)| Some((token, *version, key.open(token)?)))
            };
            match initial_id(datagram).and_then(open) {
                Some((token, ..)) if filter.is_repeat(token, rotation.generation(tokens)) => {
                    _ = self.counts.repeats.fetch_add(1, Ordering::Relaxed)
                }
                Some((_, version, packed)) => {
                    tokens += 1;
                    self.counts.meter.with_tally(0, |tally| tally.add_token(version, packed));
                }
                None => {}
            }

            let mut way = ways.get(&client).and_then(Weak::upgrade);
            if way.is_none() {
                ways.retain(|_, way| way.strong_count() > 0);
                if ways.len() < MAX_CLIENTS
                    && let Ok(new) = dial_udp(edge).await.map(Arc::new)
                {
                    ways.insert(client, Arc::downgrade(&new));
                    tokio::spawn(carry_back(Arc::clone(&new), Arc::clone(&socket), client));
                    way = Some(new);
                }
            }
            if let Some(way) = way {
                // A datagram that cannot be sent is lost, as on any network.
                let _ = way.send(datagram).await;
            }
        }
    }
}

async fn carry_back(
    way: Arc<UdpSocket>,
    socket: Arc<UdpSocket>,
    client: SocketAddr,
) -> io::Result<()> {
    loop {
        tokio::time::timeout(IDLE, way.readable()).await??;
        let mut datagram = Vec::with_capacity(1 << 16);
        if way.try_recv_buf(&mut datagram).is_ok() {
            let _ = socket.send_to(&datagram, client).await;
        }
    }
}

impl Tap for Relay {
    fn install(&self, rules: Option<&Rules>) {
        let versions = rules.into_iter().flat_map(|rules| rules.versions());
        *hold(&self.keys) =
            versions.map(|version| (version.number, TokenKey::new(&version.keys.token))).collect();
    }

    fn drain(&self, last: bool) {
        last.then(|| self.install(None));
    }
}
