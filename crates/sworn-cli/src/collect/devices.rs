//! `sworn edge`, `sworn sidecar`, `sworn switch` and `sworn aggregator`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sworn_edge::{
    Controller, EdgeOptions, Link, Origin, OtherCookies, Proxy, Role, TrustedProxy, Wire,
};
use sworn_store::Store;
use sworn_types::schema::same_name;

use crate::failure::Failure;
use crate::listen::{Tls, address};
use crate::target::{Authorities, DeviceTarget, WriteFlags, WriteTarget, age, state_dir};

#[derive(Args)]
pub(crate) struct Edge {
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7480", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    front: Front,
    /// Send reports here [default: where the application says, or else the host and port of --server]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "data")]
    aggregator: Option<String>,
    /// Tell the origin each visitor's address, in X-Forwarded-For
    #[arg(long)]
    forward_address: bool,
    /// Believe the X-Forwarded headers of the proxy at this address or network; repeat for more
    #[arg(long = "trusted-proxy", value_name = "ADDR")]
    trusted_proxies: Vec<TrustedProxy>,
    /// pass, flag or strip other cookies that look like identifiers
    #[arg(long, value_name = "HOW", default_value = "pass")]
    other_cookies: OtherCookies,
    /// Never flag or strip the cookie with this name; repeat for more
    #[arg(long = "keep-cookie", value_name = "NAME")]
    kept_cookies: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Sidecar {
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7481", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    front: Front,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("wire").args(["interface", "to"]).required(true))]
pub(crate) struct Switch {
    /// Count in the kernel, on the network interface where visitors' packets come in
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    /// Count in user space, and relay UDP from --listen to the edge at this address
    #[arg(long, value_name = "ADDR", value_parser = address)]
    to: Option<SocketAddr>,
    /// HOST:PORT, or a port on loopback, for /healthz and /metrics and for a relay's UDP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7482", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    device: Device,
    /// The `sworn serve` that is the application's controller
    #[arg(long, value_name = "URL", env = "SWORN_SERVER")]
    server: String,
    /// The token that `sworn app enrol --role switch` printed
    #[arg(long, value_name = "T", env = "SWORN_TOKEN", hide_env_values = true)]
    token: String,
    /// Accepted so that one set of flags serves every command
    #[arg(long, hide = true)]
    key: Option<String>,
    /// Send reports here [default: where the application says, or else the host and port of --server]
    #[arg(long, value_name = "HOST:PORT")]
    aggregator: Option<String>,
    #[command(flatten)]
    authorities: Authorities,
}

#[derive(Args)]
pub(crate) struct Aggregator {
    /// Take reports over UDP at this HOST:PORT, or port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7404", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    device: Device,
    /// The `sworn serve` that is the application's controller
    #[arg(long, value_name = "URL")]
    controller: String,
    /// The token that `sworn app enrol --role aggregator` printed
    #[arg(long, value_name = "T", env = "SWORN_DEVICE_TOKEN", hide_env_values = true)]
    device_token: String,
    #[command(flatten)]
    publisher: WriteFlags,
}

/// The flags of a device that stands in front of an origin.
#[derive(Args)]
#[command(mut_arg("data", |arg| arg.help("Be the controller and the aggregator of this data directory too [env: SWORN_DATA]")))]
#[command(mut_arg("server", |arg| arg.help("The `sworn serve` that is the application's controller [env: SWORN_SERVER]")))]
#[command(mut_arg("token", |arg| arg.help("The token that `sworn app enrol` printed [env: SWORN_TOKEN]")))]
struct Front {
    /// Pass requests on to this server
    #[arg(long, value_name = "URL")]
    origin: String,
    #[command(flatten)]
    device: Device,
    #[command(flatten)]
    controller: WriteFlags,
    /// Give a request up when the origin or the visitor has been silent for this long
    #[arg(long, value_name = "AGE", default_value = "60s", value_parser = age)]
    timeout: Duration,
    #[command(flatten)]
    tls: Tls,
}

#[derive(Args)]
struct Device {
    /// The application
    #[arg(long, value_name = "NAME")]
    app: String,
    /// Keep what must outlast a restart here [default: $XDG_STATE_HOME/sworn/devices]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Device {
    fn state(&self) -> Result<PathBuf, Failure> {
        let state = self.state.clone().or_else(|| Some(state_dir()?.join("devices")));
        state.ok_or(Failure::invalid(
            "there is no home directory, so say with --state where to keep this device's state",
        ))
    }
}

impl Front {
    /// Binds the proxy, and returns it with what to call once it serves.
    fn bind(self, role: Role, address: SocketAddr) -> Result<(Proxy, impl FnOnce()), Failure> {
        if self.timeout.is_zero() {
            return Err(Failure::invalid("--timeout must be above zero"));
        }
        let authorities = self.controller.authorities.read()?;
        let origin = Origin::new(&self.origin, authorities.as_deref(), self.timeout)?;
        let listener = self.tls.bind(address)?;
        let news = format!("{role} listening on {} in front of {}", listener.url(), self.origin);
        Ok((Proxy { listener, origin }, move || tracing::info!("{news}")))
    }

    /// The device's link, and its controller if that is in this process.
    fn link(&self, role: Role) -> Result<(Link, Option<Controller>), Failure> {
        Ok(match self.controller.for_device()? {
            DeviceTarget::Server(server, token) => {
                (Link::remote(server, &self.device.app, &token)?, None)
            }
            DeviceTarget::Data(dir) => {
                let controller = Controller::new(Store::open(&dir)?);
                (Link::here(&controller, &self.device.app, role)?, Some(controller))
            }
        })
    }
}

impl Edge {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let (link, here) = self.front.link(Role::Edge)?;
        let (state, app) = (self.front.device.state()?, self.front.device.app.clone());
        let (proxy, on_ready) = self.front.bind(Role::Edge, self.listen)?;
        let options = EdgeOptions {
            forwards_address: self.forward_address,
            trusted_proxies: self.trusted_proxies,
            other_cookies: self.other_cookies,
            kept_cookies: self.kept_cookies,
        };
        let edge = sworn_edge::Edge::new(link, &state, options)?;
        let mut aggregator = self.aggregator;
        if let Some(controller) = here {
            controller.keep_up();
            if controller.aggregated_here()?.iter().any(|(name, _)| same_name(name, &app)) {
                let loopback = (Ipv4Addr::LOCALHOST, 0).into();
                let own = sworn_edge::Aggregator::start(loopback, controller.store().clone())?;
                own.adopt(Link::here(&controller, &app, Role::Aggregator)?, &edge.dir())?;
                aggregator = Some(own.address()?.to_string());
            }
        }
        Ok(edge.serve(proxy, aggregator, on_ready)?)
    }
}

impl Sidecar {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let ((link, here), state) = (self.front.link(Role::Sidecar)?, self.front.device.state()?);
        here.iter().for_each(Controller::keep_up);
        let (proxy, on_ready) = self.front.bind(Role::Sidecar, self.listen)?;
        Ok(sworn_edge::Sidecar::serve(link, &state, proxy, on_ready)?)
    }
}

impl Switch {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let link =
            Link::remote(self.authorities.server(&self.server)?, &self.device.app, &self.token)?;
        let listener = Tls::default().bind(self.listen)?;
        let address = listener.address();
        let name = self.interface.unwrap_or_default();
        let (doing, wire) = match self.to {
            Some(to) => (format!("relaying UDP from there to {to}"), Wire::Relay(address, to)),
            None => (format!("counting in the kernel on {name}"), Wire::Interface(name)),
        };
        let switch = sworn_edge::Switch::start(link, &self.device.state()?, wire, self.aggregator)?;
        tracing::info!("switch listening on {} and {doing}", listener.url());
        listener.serve(switch.routes(), || {}).map_err(Failure::failed)?;
        Ok(switch.stop()?)
    }
}

impl Aggregator {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let controller = self.publisher.authorities.server(&self.controller)?;
        let link = Link::remote(controller, &self.device.app, &self.device_token)?;
        let (publisher, listener) = (self.publisher.resolve()?, Tls::default().bind(self.listen)?);
        let address = listener.address();
        let aggregator = match publisher {
            WriteTarget::Data(dir) => {
                sworn_edge::Aggregator::start(address, Store::publisher(&dir)?)
            }
            // It keeps the rows and tries again by itself.
            WriteTarget::Server(producer) => {
                sworn_edge::Aggregator::start(address, producer.patience(Duration::ZERO))
            }
        }?;
        aggregator.adopt(link, &self.device.state()?)?;
        tracing::info!("aggregator listening on {} and on that port for UDP", listener.url());
        listener.serve(aggregator.routes(), || {}).map_err(Failure::failed)
    }
}
