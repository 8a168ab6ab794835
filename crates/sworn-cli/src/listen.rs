//! The flags that say where and how a server listens.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use clap::Args;
use sworn_server::{Acme, Certificate, Listener, TlsFiles};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::Failure;
use crate::target::state_dir;

/// Where a server with `--domain` listens, as that is where an authority looks for it.
pub(crate) const PUBLIC: &str = "0.0.0.0:443";
const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";

#[derive(Args, Default)]
pub(crate) struct Tls {
    /// Serve https with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

/// The same, for a server that can get its own certificate.
#[derive(Args)]
pub(crate) struct Https {
    /// Serve https for this name, with a certificate from --acme, whose terms this accepts; repeat for more
    #[arg(long = "domain", value_name = "NAME", conflicts_with = "tls_cert", value_parser = domain)]
    pub(crate) domains: Vec<String>,
    /// The directory of the authority that gives certificates [default: Let's Encrypt's]
    #[arg(long, value_name = "URL", requires = "domains")]
    acme: Option<String>,
    /// Trust the authorities in this PEM file for --acme, instead of the public ones
    #[arg(long, value_name = "FILE", requires = "acme")]
    acme_ca: Option<PathBuf>,
    #[command(flatten)]
    tls: Tls,
}

impl Https {
    pub(crate) fn bind(self, address: SocketAddr) -> Result<Listener, Failure> {
        if self.domains.is_empty() {
            return self.tls.bind(address);
        }
        let lack =
            "there is no home directory, so set XDG_STATE_HOME for certificates to be kept in";
        let acme = Acme {
            dir: state_dir().ok_or(Failure::invalid(lack))?.join("certificates"),
            authorities: self
                .acme_ca
                .map(|it| std::fs::read(&it).map_err(Failure::at(&it)))
                .transpose()?,
            directory: self.acme.unwrap_or_else(|| LETS_ENCRYPT.into()),
            domains: self.domains,
        };
        bind(address, Some(Certificate::Acme(acme)))
    }
}

fn domain(text: &str) -> Result<String, &'static str> {
    match url::Host::parse(text.trim_end_matches('.')) {
        Ok(url::Host::Domain(name)) if !name.contains(['*', ',']) => Ok(name),
        _ => Err("write one name, such as example.org, with no scheme or port"),
    }
}

impl Tls {
    pub(crate) fn bind(self, address: SocketAddr) -> Result<Listener, Failure> {
        let files =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
        bind(address, files.map(Certificate::Files))
    }
}

/// Binds `address`, and starts the server's log.
fn bind(address: SocketAddr, certificate: Option<Certificate>) -> Result<Listener, Failure> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    // Sworn says itself what a failure of NATS or of ACME means.
    let own = Targets::new()
        .with_default(Level::INFO)
        .with_target("async_nats", LevelFilter::OFF)
        .with_target("rustls_acme", LevelFilter::OFF);
    // It would report a closed standard error on standard error, and panic.
    log.log_internal_errors(false).finish().with(own).init();
    Ok(Listener::bind(address, certificate.as_ref())?)
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.trim_start_matches(':').parse() {
        Ok(port) => Some((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.to_socket_addrs().ok().and_then(|mut found| found.next()),
    }
    .ok_or("write an address as 127.0.0.1:7401, or give just a port")
}
