//! Accepting connections, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sworn_client::tls::tls_provider;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::acme::{self, Acme};
use crate::error::Error;

/// How long a client may take over a TLS handshake or a request's head.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that takes no bytes for this long is cut off.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for a crowd of watchers that reconnect together. The system may allow fewer.
const BACKLOG: i32 = 4096;
/// How long requests that are under way get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);

/// A bound socket. Connections queue on it until it is served.
pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    /// Those that an authority vouches lead to it.
    domains: Vec<String>,
}

/// Where a server's certificate comes from.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the types say it")]
pub enum Certificate {
    Files(TlsFiles),
    Acme(Acme),
}

/// PEM files for TLS.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate, then any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Listener {
    /// Binds `address`.
    pub fn bind(address: SocketAddr, certificate: Option<&Certificate>) -> Result<Self, Error> {
        let socket = std::net::TcpListener::bind(address)
            .map_err(|source| Error::Listen { address, source })?;
        rustix::net::listen(&socket, BACKLOG).map_err(io::Error::from)?;
        socket.set_nonblocking(true)?;
        let (tls, domains) = match certificate {
            Some(Certificate::Files(files)) => (Some(files.acceptor()?), Vec::new()),
            Some(Certificate::Acme(acme)) => (Some(acceptor_by(acme)?), acme.domains.clone()),
            None => (None, Vec::new()),
        };
        Ok(Self { address: socket.local_addr()?, socket, tls, domains })
    }

    /// Where it is bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its socket and any TLS, for another to serve.
    pub fn into_parts(self) -> (std::net::TcpListener, Option<rustls::ServerConfig>) {
        (self.socket, self.tls.map(|tls| (**tls.config()).clone()))
    }

    /// Its socket, for another to accept from until this is served.
    pub fn share(&self) -> io::Result<std::net::TcpListener> {
        self.socket.try_clone()
    }

    /// Where readers reach it.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// The addresses that are sure to reach it. Of those of every interface, only loopback's are known.
    pub fn own_urls(&self) -> Vec<String> {
        if !self.domains.is_empty() {
            return self.domains.iter().map(|domain| format!("https://{domain}")).collect();
        }
        let (ip, scheme) = (self.address.ip(), if self.tls.is_some() { "https" } else { "http" });
        let is_local = ip.is_unspecified() || ip == std::net::Ipv4Addr::LOCALHOST;
        let local = ["127.0.0.1", "localhost"].into_iter().filter(|_| is_local);
        let local = local.map(|host| format!("{scheme}://{host}:{}", self.address.port()));
        local.chain((!is_local).then(|| self.url())).collect()
    }

    /// Serves until the process gets SIGINT or SIGTERM. It then calls `on_stop`, and lets the
    /// requests that are under way finish.
    pub fn serve(self, router: Router, on_stop: impl FnOnce()) -> io::Result<()> {
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(self.accept(router, on_stop));
        runtime.shutdown_background();
        served
    }

    async fn accept(self, router: Router, on_stop: impl FnOnce()) -> io::Result<()> {
        let connections = GracefulShutdown::new();
        let take = |stream, _| {
            tokio::spawn(greet(stream, self.tls.clone(), router.clone(), connections.watcher()));
            Ok(())
        };
        accept_until_stopped(self.socket, || {}, take).await?;
        on_stop();
        if timeout(GRACE, connections.shutdown()).await.is_err() {
            tracing::warn!("stopping with requests still under way");
        }
        Ok(())
    }
}

/// Hands `take` each connection, until the process gets SIGINT or SIGTERM. It calls `on_ready` once
/// it would hear those.
pub async fn accept_until_stopped(
    socket: std::net::TcpListener,
    on_ready: impl FnOnce(),
    mut take: impl FnMut(TcpStream, SocketAddr) -> io::Result<()>,
) -> io::Result<()> {
    let socket = TcpListener::from_std(socket)?;
    let mut stop = std::pin::pin!(stop_signal()?);
    on_ready();
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            () = &mut stop => return Ok(()),
        };
        if let Err(error) = accepted.and_then(|(stream, address)| take(stream, address)) {
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

/// Resolves when the process gets SIGINT or SIGTERM.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Sends without delay, and gives up on a peer that takes no bytes.
pub fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    Ok(rustix::net::sockopt::set_tcp_user_timeout(stream, STALL_TIMEOUT.as_millis() as u32)?)
}

/// A connection that fails concerns only its client, which sees the failure itself.
async fn greet(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    watcher: Watcher,
) -> io::Result<()> {
    tune(&stream)?;
    match tls {
        Some(tls) => {
            converse(timeout(GREETING_TIMEOUT, tls.accept(stream)).await??, router, watcher).await
        }
        None => converse(stream, router, watcher).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    watcher: Watcher,
) -> io::Result<()> {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(GREETING_TIMEOUT);
    let connection =
        builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    watcher.watch(connection).await.map_err(io::Error::other)
}

fn acceptor_by(acme: &Acme) -> Result<TlsAcceptor, Error> {
    let builder = rustls::ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(acme.start()?);
    config.alpn_protocols = vec![b"http/1.1".to_vec(), acme::CHALLENGE.to_vec()];
    Ok(Arc::new(config).into())
}

impl TlsFiles {
    fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let blame = |path: &Path, what: &str, why: &dyn std::fmt::Display| Error::Tls {
            path: path.to_owned(),
            why: format!("{what}: {why}"),
        };
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain =
            chain.map_err(|why| blame(&self.certificate, "cannot read a PEM certificate", &why))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|why| blame(&self.key, "cannot read a PEM private key", &why))?;
        let config = rustls::ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|why| {
                blame(&self.certificate, "this is not a usable certificate for the key", &why)
            })?;
        Ok(Arc::new(config).into())
    }
}
