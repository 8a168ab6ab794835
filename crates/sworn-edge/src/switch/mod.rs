//! The switch: it counts a visit from the token in its first packet, before any handshake.

mod filter;
#[cfg(feature = "xdp")]
mod kernel;
mod relay;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use axum::Router;
use axum::routing::get;
use sworn_protocol::{metric, route};

use crate::reporting::Destination;

#[cfg(feature = "xdp")]
pub use self::kernel::Kernel;
use crate::config::{Role, Rules};
use crate::error::Error;
use crate::link::Link;
use crate::reporting::{Meter, Reporter};

/// Where a switch sees packets.
#[derive(Debug)]
pub enum Wire {
    /// In the kernel, as they come in on the network interface with this name.
    Interface(String),
    /// In user space, as it passes them on from the first address to an edge at the second.
    Relay(SocketAddr, SocketAddr),
}

/// A switch at work.
pub struct Switch {
    counts: Arc<Counts>,
    reporter: JoinHandle<Result<(), Error>>,
}

/// What both kinds of switch count in.
struct Counts {
    meter: Meter,
    repeats: AtomicU64,
}

/// What the two kinds do differently.
trait Tap: Send + Sync {
    /// Takes up the keys of a new config.
    fn install(&self, rules: Option<&Rules>);

    /// Puts all that it has counted in the meter. After the `last` time, it counts no more.
    fn drain(&self, last: bool);
}

impl Switch {
    /// Starts to count. Its state is within `state`, and its reports go as an edge's do.
    pub fn start(
        link: Link,
        state: &Path,
        wire: Wire,
        aggregator: Option<String>,
    ) -> Result<Self, Error> {
        let state_dir = link.state_dir(state, Role::Switch)?;
        let counts = Arc::new(Counts { meter: Meter::new(1), repeats: AtomicU64::new(0) });
        let tap: Arc<dyn Tap> = match wire {
            Wire::Relay(own, edge) => relay::Relay::start(own, edge, &counts)?,
            #[cfg(feature = "xdp")]
            Wire::Interface(name) => kernel::Attached::start(&name, &counts)?,
            #[cfg(not(feature = "xdp"))]
            Wire::Interface(_) => return Err(Error::Invalid("this build has no XDP program; build with --features xdp, or relay in user space with --to".into())),
        };
        let aggregator = Destination { stated: aggregator, fallback: link.address() };
        let (own, own_tap) = (Arc::clone(&counts), Arc::clone(&tap));
        link.follow(Role::Switch, Arc::clone(&state_dir), move |config| {
            let rules = config.map(Arc::new);
            own.meter.install(rules.clone());
            own_tap.install(rules.as_ref());
        })?;
        let own = Arc::clone(&counts);
        let reporter = std::thread::spawn(move || {
            Reporter::new(&own.meter, &state_dir, &aggregator).run(&|last| tap.drain(last))
        });
        Ok(Self { counts, reporter })
    }

    /// Its health and its counters.
    pub fn routes(&self) -> Router {
        let counts = Arc::clone(&self.counts);
        let metrics = move || {
            let (help, count) = ("Packets whose token had come before.", &counts.repeats);
            let repeats =
                metric("switch_repeats_total", "counter", help, count.load(Ordering::Relaxed));
            std::future::ready(Meter::metrics([&counts.meter].into_iter(), Role::Switch) + &repeats)
        };
        Router::new().route(route::HEALTH, get("ok\n")).route(route::METRICS, get(metrics))
    }

    /// Stops counting, and sends its last reports.
    pub fn stop(self) -> Result<(), Error> {
        self.counts.meter.stop();
        self.reporter.join().unwrap_or(Err(Error::Failed("the reporter failed".into())))
    }
}
