//! `sworn serve` and `sworn mirror`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sworn_client::PublicKey;
use sworn_client::internal::{self, Server};
use sworn_node::{Listener, Node, TlsFiles};
use sworn_store::{Store, WriteLock};

use crate::failure::Failure;
use crate::target::{Authorities, Data};

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    data: Data,
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7401", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    tls: Tls,
}

#[derive(Args)]
pub(crate) struct Mirror {
    #[command(flatten)]
    data: Data,
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7402", value_parser = address)]
    listen: SocketAddr,
    /// The publisher, or another mirror
    #[arg(long, value_name = "URL")]
    from: String,
    /// The publisher's public key, from `sworn key`
    #[arg(long, env = "SWORN_KEY")]
    key: PublicKey,
    /// Copy only these streams [default: every public one]
    #[arg(long = "stream", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    streams: Vec<String>,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    authorities: Authorities,
}

#[derive(Args)]
struct Tls {
    /// Serve https with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.trim_start_matches(':').parse() {
        Ok(port) => Some((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.to_socket_addrs().ok().and_then(|mut found| found.next()),
    }
    .ok_or("write an address as 127.0.0.1:7401, or give just a port")
}

impl Serve {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let listener = self.tls.bind(self.listen)?;
        let lock = lock(Store::publisher(&self.data.dir)?)?;
        let key = lock.store().key().to_string();
        let node = Node::publisher(lock)?;
        tracing::info!("publisher listening on {} with the key {key}", listener.url());
        Ok(node.serve(listener)?)
    }
}

impl Mirror {
    pub(crate) fn run(self) -> Result<(), Failure> {
        self.streams.iter().try_for_each(|name| sworn_engine::check_name(name))?;
        let upstream = Server::new(&self.from, self.authorities.read()?.as_deref())?;
        let listener = self.tls.bind(self.listen)?;
        let lock = lock(Store::mirror(&self.data.dir, internal::key(&self.key))?)?;
        tracing::info!("mirror listening on {} and following {}", listener.url(), upstream.url());
        Ok(Node::mirror(lock, upstream, self.streams).serve(listener)?)
    }
}

impl Tls {
    /// Binds `address`, and starts the server's log.
    fn bind(self, address: SocketAddr) -> Result<Listener, Failure> {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
        let files =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
        Ok(Listener::bind(address, files.as_ref())?)
    }
}

fn lock(store: Store) -> Result<WriteLock, Failure> {
    Ok(WriteLock::take_for_server(&Arc::new(store), || {
        tracing::info!("waiting for another command to finish writing")
    })?)
}
