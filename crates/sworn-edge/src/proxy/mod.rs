//! A reverse proxy: HTTP/1.1, 2 and 3 in, and HTTP/1.1 out.
//!
//! Each core has a thread with its own connections to visitors and to the origin, so a request
//! never crosses threads.

mod admission;
mod body;
mod hop;
mod origin;
mod quic;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::header::{ALT_SVC, HeaderName, HeaderValue};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use sworn_cookie::Token;
use sworn_server::{Listener, accept_until_stopped};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

pub(crate) use self::body::{Body, Inbound, text};
pub(crate) use self::hop::drop_headers;
pub use self::origin::Origin;
pub(crate) use self::origin::Pool;
use self::quic::Quic;
use crate::error::Error;

pub(crate) const PROTOCOL: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// How long a visitor may take over a handshake or a request's head, or stay idle between requests.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long requests that are under way get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);
const MAX_HEAD_BYTES: usize = 128 << 10;

/// Where a proxy listens, and whom it stands in front of.
pub struct Proxy {
    /// Its socket, and any TLS.
    pub listener: Listener,
    /// Where requests go. With none, it answers only for its own paths.
    pub origin: Option<Origin>,
}

/// One visitor's connection.
pub(crate) struct Peer {
    pub(crate) address: IpAddr,
    pub(crate) is_tls: bool,
    /// The ID that a QUIC connection began with, until a request takes it.
    pub(crate) first_id: Mutex<Option<Token>>,
    /// `Alt-Svc`, for one that could be HTTP/3 and is not.
    alternative: Option<HeaderValue>,
    /// The number of the thread that serves it, and that thread's connections to the origin.
    pub(crate) thread: usize,
    pub(crate) pool: Option<Arc<Pool>>,
}

impl Peer {
    /// The origin's response, or an error page.
    pub(crate) async fn forward(&self, request: Request<Inbound>) -> Response<Body> {
        match &self.pool {
            Some(pool) => pool.forward(request).await,
            None => text(StatusCode::NOT_FOUND, "there is only /.sworn/script.js here\n"),
        }
    }
}

/// How long a visitor may be silent within a request.
fn patience(pool: Option<&Arc<Pool>>) -> Duration {
    pool.map_or(GREETING_TIMEOUT, |pool| pool.origin.patience)
}

/// What a proxy does besides passing requests on.
pub(crate) trait Handler: Send + Sync + 'static {
    /// Answers a request, which is in the form that the origin takes.
    fn handle(
        &self,
        request: Request<Inbound>,
        peer: &Peer,
    ) -> impl Future<Output = Response<Body>> + Send;

    /// Its counters, in Prometheus' text format.
    fn metrics(&self) -> String;
}

/// How many threads serve visitors.
pub(crate) fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

impl Proxy {
    /// Serves until the process gets SIGINT or SIGTERM. No request is handled after it returns.
    pub(crate) fn serve(
        self,
        handler: &Arc<impl Handler>,
        on_ready: impl FnOnce(),
    ) -> Result<(), Error> {
        let runtimes = (0..threads()).map(|_| runtime()).collect::<io::Result<Vec<_>>>()?;
        let (address, origin) = (self.listener.address(), self.origin.map(Arc::new));
        let (socket, tls) = self.listener.into_parts();
        let pools = Vec::from_iter(runtimes.iter().map(|_| origin.as_ref().map(Pool::new)));
        // HTTP/3 is on the last thread.
        let last = runtimes.iter().zip(&pools).enumerate().next_back();
        let quic = tls.clone().zip(last).and_then(|(tls, (thread, (runtime, pool)))| {
            let quic = runtime
                .block_on(async { Quic::start(address, tls, thread, pool.clone(), handler) });
            let warn = |why: &_| tracing::warn!("cannot serve HTTP/3 over UDP on {address}: {why}");
            quic.inspect_err(warn).ok()
        });
        let alternative =
            quic.as_ref().and(HeaderValue::try_from(format!("h3=\":{}\"", address.port())).ok());
        let tls = tls.map(|mut config| {
            config.alpn_protocols.splice(..0, [b"h2".to_vec(), b"http/1.1".to_vec()]);
            config.alpn_protocols.dedup();
            TlsAcceptor::from(Arc::new(config))
        });
        std::thread::scope(|scope| {
            let mut queues = Vec::new();
            for (thread, (runtime, pool)) in runtimes.into_iter().zip(&pools).enumerate() {
                let ((queue, mut arrivals), tls, alternative) =
                    (mpsc::unbounded_channel(), &tls, &alternative);
                queues.push(queue);
                let work = async move {
                    pool.iter().for_each(|pool| _ = tokio::spawn(Arc::clone(pool).close_idle()));
                    while let Some((stream, address)) = arrivals.recv().await {
                        let peer = Peer {
                            address,
                            is_tls: tls.is_some(),
                            first_id: Mutex::default(),
                            alternative: alternative.clone(),
                            thread,
                            pool: pool.clone(),
                        };
                        tokio::spawn(greet(stream, tls.clone(), peer, Arc::clone(handler)));
                    }
                };
                scope.spawn(move || runtime.block_on(work));
            }
            let mut next = queues.iter().cycle();
            let deal = |stream: TcpStream, peer: SocketAddr| {
                let arrival = (stream.into_std()?, peer.ip().to_canonical());
                drop(next.next().map(|queue| queue.send(arrival)));
                Ok(())
            };
            runtime()?.block_on(accept_until_stopped(socket, on_ready, deal))?;
            let start = Instant::now();
            let is_busy = || {
                quic.iter().any(Quic::is_draining)
                    || pools.iter().flatten().any(|pool| pool.is_busy())
            };
            while is_busy() && start.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(10));
            }
            quic.iter().for_each(Quic::close);
            // The last words may still be in a buffer.
            std::thread::sleep(Duration::from_millis(50));
            Ok(())
        })
    }
}

/// A connection that fails concerns only its visitor, so nothing is logged.
async fn greet(
    stream: std::net::TcpStream,
    tls: Option<TlsAcceptor>,
    peer: Peer,
    handler: Arc<impl Handler>,
) -> io::Result<()> {
    let stream = TcpStream::from_std(stream)?;
    origin::tune(&stream, patience(peer.pool.as_ref()))?;
    match tls {
        Some(tls) => {
            let stream = timeout(GREETING_TIMEOUT, tls.accept(stream)).await??;
            let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            converse(stream, is_http2, peer, handler).await
        }
        None => {
            let mut start = [0; 4];
            timeout(GREETING_TIMEOUT, stream.peek(&mut start)).await??;
            converse(stream, &start == b"PRI ", peer, handler).await
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
    peer: Peer,
    handler: Arc<impl Handler>,
) -> io::Result<()> {
    let shared = Arc::new((peer, handler));
    let service = service_fn(move |request: Request<Incoming>| {
        let shared = Arc::clone(&shared);
        async move { Ok::<_, Infallible>(route(request.map(Inbound::Tcp), &shared.0, &*shared.1).await) }
    });
    let outcome = if is_http2 {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .keep_alive_interval(GREETING_TIMEOUT)
            .max_header_list_size(MAX_HEAD_BYTES as u32);
        builder.serve_connection(TokioIo::new(stream), service).await
    } else {
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(GREETING_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .writev(false);
        builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await
    };
    outcome.map_err(io::Error::other)
}

async fn route(
    mut request: Request<Inbound>,
    peer: &Peer,
    handler: &impl Handler,
) -> Response<Body> {
    if let Err((status, why)) = admission::check(&mut request) {
        return text(status, why);
    }
    // These two paths are the origin's, unless the request comes straight from this machine.
    let is_local = || {
        peer.address.is_loopback()
            && ![PROTOCOL.as_str(), "x-forwarded-for", "x-real-ip", "forwarded", "via"]
                .iter()
                .any(|name| request.headers().contains_key(*name))
    };
    match request.uri().path() {
        "/.sworn/healthz" => text(StatusCode::OK, "ok\n"),
        "/healthz" if is_local() => text(StatusCode::OK, "ok\n"),
        "/metrics" if is_local() => text(StatusCode::OK, handler.metrics()),
        _ => match peer
            .pool
            .iter()
            .try_for_each(|it| admission::pass_on(&mut request, &it.origin.via))
        {
            Ok(()) => {
                let mut response = handler.handle(request, peer).await;
                response.headers_mut().extend(peer.alternative.clone().map(|own| (ALT_SVC, own)));
                response
            }
            Err((status, why)) => text(status, why),
        },
    }
}
