//! The aggregator: it turns reports into rows, each exactly once.
//!
//! A report is first made durable in a ledger, with the rows that it comes to. Those then go to
//! the publisher with a bookmark, by which a restart tells what got there.

mod ledger;
mod merger;
mod pairing;
mod shipping;
mod sinks;

use std::collections::{HashMap, HashSet};
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use sworn_cookie::Address;
use sworn_protocol::{metric, route};
use sworn_store::Store;
use sworn_types::sync::hold;

use self::merger::{Event, Merger};
pub use self::shipping::{Parcel, Shipment, Sink};
use crate::config::{AggregatorKeys, Config, Role};
use crate::controller::Controller;
use crate::error::{Error, Trouble};
use crate::link::Link;

/// An application's datagrams beyond this many are dropped, and so come again.
const QUEUE: usize = 4096;
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
const DISCOVERY_PERIOD: Duration = Duration::from_millis(500);

/// Where, in a data directory, the aggregator inside `serve` keeps its ledgers.
const LEDGERS: &str = "aggregator";

/// Takes the reports of any number of applications on one socket.
pub struct Aggregator {
    socket: UdpSocket,
    sink: Box<dyn Sink>,
    /// By the application's ID.
    mergers: Mutex<HashMap<u64, SyncSender<Event>>>,
    /// How many datagrams were new, were repeats, and could not be opened.
    datagrams: [AtomicU64; 3],
}

#[derive(Clone, Copy)]
enum Verdict {
    New,
    Repeated,
    Ignored,
}

impl Aggregator {
    /// Listens at `address` for as long as the process lives.
    pub fn start(address: SocketAddr, sink: impl Sink + 'static) -> Result<Arc<Self>, Error> {
        let socket = UdpSocket::bind(address).map_err(|error| {
            Error::Failed(format!("cannot take reports over UDP on {address}: {error}"))
        })?;
        // The system may allow less.
        let _ = rustix::net::sockopt::set_socket_recv_buffer_size(&socket, RECEIVE_BUFFER_BYTES);
        let this = Arc::new(Self {
            socket,
            sink: Box::new(sink),
            mergers: Mutex::default(),
            datagrams: Default::default(),
        });
        let own = Arc::clone(&this);
        std::thread::spawn(move || own.receive());
        Ok(this)
    }

    /// Where it listens.
    pub fn address(&self) -> Result<SocketAddr, Error> {
        Ok(self.socket.local_addr()?)
    }

    /// Takes on the application of `link`, with its ledger in a directory within `state`.
    pub fn adopt(self: &Arc<Self>, link: Link, state: &Path) -> Result<(), Error> {
        let (state_dir, (events, queue), this) =
            (link.state_dir(state, Role::Aggregator)?, mpsc::sync_channel(QUEUE), Arc::clone(self));
        let merger = Merger::open(Arc::clone(self), Arc::clone(&state_dir))?;
        std::thread::spawn(move || merger.run(&queue));
        let mut app = None;
        link.follow(Role::Aggregator, state_dir, move |config: Option<Config<AggregatorKeys>>| {
            let known = std::mem::replace(&mut app, config.as_ref().map(|config| config.app));
            // It fails only if the merger has gone, and then nothing is acknowledged.
            let _ = events.send(Event::Configured(config.map(Box::new)));
            let mut mergers = hold(&this.mergers);
            known.iter().for_each(|known| drop(mergers.remove(known)));
            mergers.extend(app.map(|app| (app, events.clone())));
        })
    }

    /// Takes on each application of `controller` that names no other aggregator, as they come.
    fn adopt_all(self: &Arc<Self>, controller: Controller, state: PathBuf) {
        let (this, mut adopted, mut trouble) =
            (Arc::clone(self), HashSet::new(), Trouble::default());
        std::thread::spawn(move || {
            loop {
                let mut adopt = |(name, id): (String, u64)| {
                    if !adopted.contains(&id) {
                        this.adopt(Link::here(&controller, &name, Role::Aggregator)?, &state)?;
                        adopted.insert(id);
                    }
                    Ok(())
                };
                let outcome = controller
                    .aggregated_here()
                    .and_then(|apps| apps.into_iter().map(&mut adopt).fold(Ok(()), Result::and));
                trouble.note("aggregate for every application", outcome);
                std::thread::sleep(DISCOVERY_PERIOD);
            }
        });
    }

    /// The routes of an aggregator that stands alone.
    pub fn routes(self: &Arc<Self>) -> Router {
        let this = Arc::clone(self);
        let metrics = move || {
            let kinds = [
                ("reports", "Reports that were new."),
                ("repeats", "Reports that had come before."),
                ("ignored", "Datagrams that were not taken."),
            ];
            let line = |((name, help), count): ((&str, &str), &AtomicU64)| {
                metric(&format!("aggregator_{name}_total"), "counter", help, count.load(Relaxed))
            };
            std::future::ready(String::from_iter(kinds.into_iter().zip(&this.datagrams).map(line)))
        };
        Router::new().route(route::HEALTH, get("ok\n")).route(route::METRICS, get(metrics))
    }

    fn receive(&self) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let Ok((length, from)) = self.socket.recv_from(&mut buffer) else { continue };
            let pass_on = |address: Address| {
                let datagram = Event::Datagram(buffer[..length].to_vec(), from);
                hold(&self.mergers).get(&address.app)?.try_send(datagram).ok()
            };
            if Address::of(&buffer[..length]).and_then(pass_on).is_none() {
                self.count(Verdict::Ignored);
            }
        }
    }

    fn count(&self, verdict: Verdict) {
        self.datagrams[verdict as usize].fetch_add(1, Relaxed);
    }
}

/// Starts the controller of a publisher that listens at `address`, and any aggregator.
pub fn start_within_publisher(store: &Arc<Store>, address: SocketAddr) -> Controller {
    let controller = Controller::new(Arc::clone(store));
    controller.keep_up();
    if controller.takes_reports().is_ok_and(|takes| takes) {
        match Aggregator::start(address, Arc::clone(store)) {
            Ok(aggregator) => aggregator.adopt_all(controller.clone(), store.dir().join(LEDGERS)),
            Err(error) => tracing::warn!("edges cannot report here: {error}"),
        }
    }
    controller
}
