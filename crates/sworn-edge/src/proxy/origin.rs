//! Sending requests to the origin, on connections that are kept for the next.
//!
//! The pool is not hyper-util's, for two reasons. In a bare proxy with 64 connections, that took
//! 13.4 µs of CPU for each request where this takes 10.7, and the difference is about 12% of what
//! the edge spends on one. And it fails a GET that crosses the origin's closing of a kept
//! connection, which this sends again.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{COOKIE, HOST, HeaderValue, LOCATION, SET_COOKIE, TRANSFER_ENCODING, UPGRADE};
use hyper::http::uri::Authority;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use sworn_client::tls::client_tls;
use sworn_types::sync::hold;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::admission::Via;
use super::body::{Body, Guard, Inbound, text};
use super::hop;
use crate::error::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For each thread.
const MAX_IDLE: usize = 512;
/// Below the five seconds for which Apache and Node keep a connection, so that a request which
/// cannot be sent again does not meet one that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const IDLE_CHECK: Duration = Duration::from_secs(1);
const WARNING_PERIOD: Duration = Duration::from_secs(10);

/// The server behind a proxy.
pub struct Origin {
    address: String,
    host: HeaderValue,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// How long it, or a visitor, may be silent within a request.
    pub(super) patience: Duration,
    pub(super) via: Via,
    last_warning: Mutex<Option<Instant>>,
}

/// One thread's connections to the origin.
pub(crate) struct Pool {
    pub(super) origin: Arc<Origin>,
    /// Each with when it was last used, oldest first.
    idle: Mutex<Vec<(SendRequest<Body>, Instant)>>,
    busy: AtomicUsize,
}

/// A request that is under way, and its connection, which goes back to the pool after it.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    connection: Option<SendRequest<Body>>,
}

/// As much of a request as says whether a redirect would only bring it again.
struct Asked {
    is_safe: bool,
    target: Uri,
    cookies: Option<HeaderValue>,
}

impl Origin {
    /// The one at `url`. With `authorities`, which is PEM, TLS trusts those and no others.
    pub fn new(url: &str, authorities: Option<&[u8]>, patience: Duration) -> Result<Self, Error> {
        let invalid = || {
            Error::Invalid("an origin's address looks like http://127.0.0.1:8080 or https://shop.example, with no path".into())
        };
        let url: Uri = url.parse().map_err(|_| invalid())?;
        let authority = url.authority().ok_or_else(invalid)?;
        if authority.as_str().contains('@') || url.path() != "/" || url.query().is_some() {
            return Err(invalid());
        }
        let (port, tls) = match url.scheme_str() {
            Some("http") => (80, None),
            Some("https") => {
                let host = authority.host().trim_matches(['[', ']']).to_owned();
                let name = ServerName::try_from(host).map_err(|_| invalid())?;
                (443, Some((Arc::new(client_tls(authorities)?).into(), name)))
            }
            _ => return Err(invalid()),
        };
        Ok(Self {
            address: format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(port)),
            host: HeaderValue::from_str(authority.as_str()).map_err(|_| invalid())?,
            tls,
            patience,
            via: Via::new(),
            last_warning: Mutex::default(),
        })
    }

    async fn connect(&self) -> io::Result<SendRequest<Body>> {
        let stream = TcpStream::connect(&self.address).await?;
        tune(&stream, self.patience)?;
        match &self.tls {
            Some((tls, name)) => shake_hands(tls.connect(name.clone(), stream).await?).await,
            None => shake_hands(stream).await,
        }
    }

    /// The path of a redirect to the origin's own scheme and port, under its name or the `host` that
    /// it was asked by, and whether it is under the latter. A visitor must stay with the proxy's.
    fn own_path(&self, target: &HeaderValue, host: &HeaderValue) -> Option<(String, bool)> {
        let (own_scheme, default) = if self.tls.is_some() { ("https", 443) } else { ("http", 80) };
        let (scheme, rest) = target.to_str().ok()?.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let authority = authority.parse::<Authority>().ok()?;
        let asked = Authority::try_from(host.as_bytes()).ok()?;
        let (name, port) = self.address.rsplit_once(':')?;
        let is_same_host = asked.host().eq_ignore_ascii_case(authority.host());
        let is_own = scheme.eq_ignore_ascii_case(own_scheme)
            && port.parse() == Ok(authority.port_u16().unwrap_or(default))
            && (is_same_host || name.eq_ignore_ascii_case(authority.host()));
        let path = path.strip_prefix('/').unwrap_or(path);
        // A browser skips tabs, and reads `//host` and `/\host` as another site.
        (is_own && !path.starts_with(['/', '\\', '\t'])).then(|| (format!("/{path}"), is_same_host))
    }

    /// What a visitor gets when the origin fails. The log says why, now and then, and not for whom.
    fn error_page(&self, error: &io::Error) -> Response<Body> {
        let mut last = hold(&self.last_warning);
        if last.is_none_or(|last| last.elapsed() > WARNING_PERIOD) {
            *last = Some(Instant::now());
            tracing::warn!("a request to the origin at {} failed: {error}", self.address);
        }
        match error.kind() {
            io::ErrorKind::TimedOut => {
                text(StatusCode::GATEWAY_TIMEOUT, "the site took too long to answer\n")
            }
            _ => text(StatusCode::BAD_GATEWAY, "the site cannot be reached\n"),
        }
    }
}

/// Has a socket send at once, and give up on a peer that takes no bytes or is gone.
pub(super) fn tune(stream: &TcpStream, patience: Duration) -> io::Result<()> {
    use rustix::net::sockopt;
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(stream, true)?;
    let millis = patience.as_millis().min(i32::MAX as u128) as u32;
    Ok(sockopt::set_tcp_user_timeout(stream, millis)?)
}

async fn shake_hands(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<SendRequest<Body>> {
    let shaken = http1::Builder::new().writev(false).handshake(TokioIo::new(stream)).await;
    let (sender, connection) = shaken.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

impl Pool {
    pub(super) fn new(origin: &Arc<Origin>) -> Arc<Self> {
        Arc::new(Self { origin: Arc::clone(origin), idle: Mutex::default(), busy: 0.into() })
    }

    pub(super) fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Relaxed) > 0
    }

    /// The origin's response, or an error page.
    pub(super) async fn forward(self: &Arc<Self>, mut request: Request<Inbound>) -> Response<Body> {
        self.busy.fetch_add(1, Ordering::Relaxed);
        let mut lease = Lease { pool: Arc::clone(self), connection: None };
        let patience = self.origin.patience;
        let visitor =
            request.headers().contains_key(UPGRADE).then(|| hyper::upgrade::on(&mut request));
        let (mut head, body) = request.into_parts();
        let host = head.headers.entry(HOST).or_insert_with(|| self.origin.host.clone()).clone();
        let asked = Asked {
            is_safe: head.method.is_safe(),
            target: head.uri.clone(),
            cookies: head.headers.get(COOKIE).cloned(),
        };
        let (body, upload) = if body.is_end_stream() {
            (Body::EMPTY, None)
        } else {
            // Without this, a GET whose length is unknown would lose its body.
            if body.size_hint().exact().is_none() {
                head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
            }
            let (done, upload) = oneshot::channel();
            (Body::streamed(body, patience, Guard::Upload(done)), Some(upload))
        };
        // An upload may take as long as it likes, so long as it keeps moving.
        let deadline = async {
            if let Some(upload) = upload {
                let _ = upload.await;
            }
            tokio::time::sleep(patience).await;
        };
        let outcome = tokio::select! {
            biased;
            outcome = lease.send(Request::from_parts(head, body)) => outcome,
            () = deadline => Err(io::ErrorKind::TimedOut.into()),
        };
        let mut response = match outcome {
            Ok(response) => response,
            Err(error) => return self.origin.error_page(&error),
        };
        let is_switching = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        match visitor.filter(|_| is_switching) {
            Some(visitor) => drop(tokio::spawn(splice(visitor, hyper::upgrade::on(&mut response)))),
            None if is_switching => {
                return self.origin.error_page(&io::Error::other("it switched protocols unasked"));
            }
            None if !response.body().is_end_stream()
                && !hop::is_only_chunked(response.headers()) =>
            {
                let why = "it used a transfer coding other than chunked, which it was not offered";
                return self.origin.error_page(&io::Error::other(why));
            }
            None => {}
        }
        hop::strip(response.headers_mut(), is_switching);
        if let Some(target) = response.headers().get(LOCATION)
            && let Some((path, is_same_host)) = self.origin.own_path(target, &host)
            && !asked.would_loop(&response, &path, is_same_host)
            && let Ok(path) = path.try_into()
        {
            response.headers_mut().insert(LOCATION, path);
        }
        *response.version_mut() = Version::HTTP_11;
        response.map(|body| Body::streamed(Inbound::Tcp(body), patience, Guard::Download(lease)))
    }

    fn take_idle(&self) -> Option<SendRequest<Body>> {
        let mut idle = hold(&self.idle);
        let ready = idle.iter().rposition(|(connection, _)| connection.is_ready());
        ready.map(|place| idle.remove(place).0)
    }

    /// Closes the connections that go unused, for as long as its runtime lives.
    pub(super) async fn close_idle(self: Arc<Self>) {
        loop {
            tokio::time::sleep(IDLE_CHECK).await;
            hold(&self.idle)
                .retain(|(own, used)| !own.is_closed() && used.elapsed() < IDLE_TIMEOUT);
        }
    }
}

impl Asked {
    /// A redirect to the same path is for the sake of its scheme or its host, and must keep them,
    /// unless the next request will differ: by its method, or by a cookie that it has not had.
    /// A cookie that comes with another host, or with a redirect that a browser caches, is by the way.
    fn would_loop<B>(&self, redirect: &Response<B>, path: &str, is_same_host: bool) -> bool {
        let has_had = |line: &HeaderValue| {
            let name = line.as_bytes().split_inclusive(|&byte| byte == b'=').next();
            let mut pairs =
                self.cookies.iter().flat_map(|it| it.as_bytes().split(|&byte| byte == b';'));
            pairs.any(|pair| pair.trim_ascii().starts_with(name.unwrap_or_default()))
        };
        let is_for_cookie = is_same_host
            && !matches!(redirect.status().as_u16(), 301 | 308)
            && !redirect.headers().get_all(SET_COOKIE).iter().all(has_had);
        self.target.path_and_query().map(|target| target.as_str()) == path.split('#').next()
            && redirect.status().is_redirection()
            && (self.is_safe || matches!(redirect.status().as_u16(), 307 | 308))
            && !is_for_cookie
    }
}

impl Lease {
    async fn send(&mut self, mut request: Request<Body>) -> io::Result<Response<Incoming>> {
        if let Some(idle) = self.pool.take_idle() {
            // The origin may be closing it just now. A request that changes nothing can go again.
            let spare = (request.method().is_safe() && request.body().is_end_stream()).then(|| {
                (request.method().clone(), request.uri().clone(), request.headers().clone())
            });
            request = match (self.connection.insert(idle).try_send_request(request).await, spare) {
                (Ok(response), _) => return Ok(response),
                (Err(_), Some(spare)) => {
                    let mut request = Request::new(Body::EMPTY);
                    (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = spare;
                    request
                }
                (Err(mut error), None) => {
                    error.take_message().ok_or_else(|| io::Error::other(error.into_error()))?
                }
            };
        }
        let connection = timeout(CONNECT_TIMEOUT, Box::pin(self.pool.origin.connect())).await??;
        self.connection.insert(connection).send_request(request).await.map_err(io::Error::other)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.busy.fetch_sub(1, Ordering::Relaxed);
        let mut idle = hold(&self.pool.idle);
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        let connection = self.connection.take().filter(|connection| !connection.is_closed());
        idle.extend(connection.map(|connection| (connection, Instant::now())));
    }
}

/// Joins the two ends of a WebSocket, until either closes.
async fn splice(visitor: OnUpgrade, origin: OnUpgrade) -> io::Result<()> {
    let (visitor, origin) = tokio::try_join!(visitor, origin).map_err(io::Error::other)?;
    let [mut visitor, mut origin] = [visitor, origin].map(TokioIo::new);
    tokio::io::copy_bidirectional(&mut visitor, &mut origin).await.map(drop)
}
