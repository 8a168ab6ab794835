//! `sworn sidecar`, `sworn switch` and `sworn aggregator`, and the flags that they share with an edge.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sworn_edge::{Controller, Link, Origin, Proxy, Role, Wire};
use sworn_store::Store;

use crate::failure::Failure;
use crate::listen::{Https, Tls, address};
use crate::target::{Authorities, DeviceTarget, WriteFlags, WriteTarget, age, state_dir};

#[derive(Args)]
pub(crate) struct Sidecar {
    /// Pass requests on to this server
    #[arg(long, value_name = "URL")]
    origin: String,
    /// The application
    #[arg(long, value_name = "NAME")]
    app: String,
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
pub(super) struct Front {
    #[command(flatten)]
    pub(super) state: State,
    #[command(flatten)]
    pub(super) controller: WriteFlags,
    /// Give a request up when the origin or the visitor has been silent for this long
    #[arg(long, value_name = "AGE", default_value = "60s", value_parser = age)]
    timeout: Duration,
    #[command(flatten)]
    pub(super) https: Https,
}

#[derive(Args)]
struct Device {
    /// The application
    #[arg(long, value_name = "NAME")]
    app: String,
    #[command(flatten)]
    state: State,
}

#[derive(Args)]
pub(super) struct State {
    /// Keep what must outlast a restart here [default: $XDG_STATE_HOME/sworn/devices]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl State {
    pub(super) fn dir(&self) -> Result<PathBuf, Failure> {
        let state = self.state.clone().or_else(|| Some(state_dir()?.join("devices")));
        state.ok_or(Failure::invalid(
            "there is no home directory, so say with --state where to keep this device's state",
        ))
    }
}

impl Front {
    /// Binds the proxy, and returns it with what to call once it serves.
    pub(super) fn bind(
        self,
        role: Role,
        address: SocketAddr,
        url: Option<&str>,
    ) -> Result<(Proxy, impl FnOnce() + use<>), Failure> {
        if self.timeout.is_zero() {
            return Err(Failure::invalid("--timeout must be above zero"));
        }
        let authorities = self.controller.authorities.read()?;
        let origin = url.map(|url| Origin::new(url, authorities.as_deref(), self.timeout));
        let (origin, listener) = (origin.transpose()?, self.https.bind(address)?);
        let doing = match url {
            Some(url) => format!("in front of {url}"),
            None => format!(
                r#"for pages that have <script defer src="{}/.sworn/script.js"></script>"#,
                listener.own_urls()[0]
            ),
        };
        let news = format!("{role} listening on {} {doing}", listener.url());
        Ok((Proxy { listener, origin }, move || tracing::info!("{news}")))
    }
}

impl Sidecar {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let link = match self.front.controller.for_device()? {
            DeviceTarget::Server(server, token) => Link::remote(server, &self.app, &token)?,
            DeviceTarget::Data(dir) => {
                let controller = Controller::new(Store::open(&dir)?);
                controller.keep_up();
                Link::here(&controller, &self.app, Role::Sidecar)?
            }
        };
        let state = self.front.state.dir()?;
        let (proxy, on_ready) = self.front.bind(Role::Sidecar, self.listen, Some(&self.origin))?;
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
        let switch =
            sworn_edge::Switch::start(link, &self.device.state.dir()?, wire, self.aggregator)?;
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
        aggregator.adopt(link, &self.device.state.dir()?)?;
        tracing::info!("aggregator listening on {} and on that port for UDP", listener.url());
        listener.serve(aggregator.routes(), || {}).map_err(Failure::failed)
    }
}
