//! Internal to Sworn: the controller, the edge, the sidecar, the switch and the aggregator.
//!
//! The [`Controller`] keeps each application's versions, and configures its devices over their
//! [`Link`]s. An [`Edge`] counts requests and beacons, and reports to an
//! [`Aggregator`], which hands rows to a publisher. For blind cookies, a [`Sidecar`] stands
//! between the edge and the origin. A [`Switch`] before the edge counts visits from their first packets.

mod aggregator;
mod config;
mod controller;
mod cookies;
mod edge;
mod error;
mod jar;
mod link;
mod proxy;
mod reporting;
mod sidecar;
mod state_dir;
mod switch;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub use aggregator::{Aggregator, Parcel, Shipment, Sink, start_within_publisher};
pub use config::Role;
pub use controller::{AppCommand, Controller};
pub use edge::{Countries, Edge, EdgeOptions, OtherCookies, TrustedProxy};
pub use error::Error;
pub use link::Link;
pub use proxy::{Origin, Proxy};
pub use sidecar::Sidecar;
#[cfg(feature = "xdp")]
pub use switch::Kernel;
pub use switch::{Switch, Wire};

/// A UDP socket that sends to `peer`, and hears no other.
async fn dial_udp(peer: SocketAddr) -> std::io::Result<tokio::net::UdpSocket> {
    let own: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = tokio::net::UdpSocket::bind((own, 0)).await?;
    socket.connect(peer).await.map(|()| socket)
}
