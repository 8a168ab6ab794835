//! Visiting a site over HTTP/3, with a transport cookie in the first packet.

mod connection;
mod jar;

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};

use self::connection::Call;
use self::jar::{Jar, Site};
use crate::error::Error;

const TOKENS: &str = "sworn-tokens";
const TIMEOUT: Duration = Duration::from_secs(300);

/// An HTTP/3 client for sites behind `sworn edge`. It needs the feature `visitor`.
///
/// Once the user consents, it keeps the single-use tokens that the edge hands out, and sends one as
/// the first connection ID of each request, so that a switch can count the visit before any
/// handshake. It keeps Sworn's own cookies, and no others.
///
/// ```no_run
/// # fn main() -> Result<(), sworn_client::Error> {
/// let mut visitor = sworn_client::Visitor::new()?;
/// visitor.post("https://shop.example/.sworn/consent", b"consent=1")?;
/// assert!(visitor.get("https://shop.example/")?.had_token());
/// # Ok(())
/// # }
/// ```
pub struct Visitor {
    runtime: Runtime,
    tls: connection::Tls,
    jar: Jar,
    headers: HeaderMap,
    via: Option<SocketAddr>,
    uses_tokens: bool,
    uses_early_data: bool,
    /// The last connection, which stays open a moment for its session tickets.
    closing: Option<JoinHandle<()>>,
}

/// A site's response to a [`Visitor`].
#[derive(Clone, Debug)]
pub struct Page {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    had_token: bool,
    was_early: bool,
}

impl Visitor {
    /// One that has no cookie yet, and trusts the public certificate authorities.
    pub fn new() -> Result<Self, Error> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Ok(Self {
            runtime: runtime.map_err(Error::failed)?,
            tls: connection::tls(None)?,
            jar: Jar::Memory(Default::default()),
            headers: HeaderMap::new(),
            via: None,
            uses_tokens: true,
            uses_early_data: true,
            closing: None,
        })
    }

    /// Trusts the certificate authorities in this PEM text instead of the public ones.
    pub fn tls_authorities(mut self, pem: &[u8]) -> Result<Self, Error> {
        self.tls = connection::tls(Some(pem))?;
        Ok(self)
    }

    /// Keeps cookies and tokens in this file, and not in memory.
    pub fn jar(mut self, path: impl Into<PathBuf>) -> Self {
        self.jar = Jar::File(path.into());
        self
    }

    /// Adds a header to every request. With `Sec-GPC: 1`, no token is sent.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header
            .ok_or_else(|| Error::invalid(format!("{name:?} and its value cannot be a header")))?;
        self.headers.append(name, value);
        Ok(self)
    }

    /// Sends its packets to this address, whatever a URL's host is.
    pub fn via(mut self, address: SocketAddr) -> Self {
        self.via = Some(address);
        self
    }

    /// Whether to use tokens. It does unless told not to.
    pub fn tokens(mut self, uses_tokens: bool) -> Self {
        self.uses_tokens = uses_tokens;
        self
    }

    /// Whether to resume TLS sessions, and send a `GET` in 0-RTT. It does unless told not to. The
    /// edge, and only that, could link a resumed connection to the one before.
    pub fn early_data(mut self, uses_early_data: bool) -> Self {
        self.uses_early_data = uses_early_data;
        self
    }

    /// Makes a `GET` request on a new connection. The body of the response can have 64 MiB.
    pub fn get(&mut self, url: &str) -> Result<Page, Error> {
        self.visit(Method::GET, url, &[])
    }

    /// Makes a `POST` request on a new connection.
    pub fn post(&mut self, url: &str, body: &[u8]) -> Result<Page, Error> {
        self.visit(Method::POST, url, body)
    }

    fn visit(&mut self, method: Method, url: &str, body: &[u8]) -> Result<Page, Error> {
        let invalid = || {
            Error::invalid(
                "a page's address looks like https://shop.example/; HTTP/3 is always encrypted",
            )
        };
        let failed = |why: &dyn fmt::Display| Error::failed(format!("{url}: {why}"));
        let is_https = |uri: &Uri| uri.scheme_str() == Some("https");
        let uri = url.parse().ok().filter(is_https).ok_or_else(invalid)?;
        let host = uri.host().ok_or_else(invalid)?.to_ascii_lowercase();
        let site = format!("{host}:{}", uri.port_u16().unwrap_or(443));
        let address = match self.via {
            Some(address) => address,
            None => {
                site.to_socket_addrs().map_err(|why| failed(&why))?.min().ok_or_else(invalid)?
            }
        };
        self.finish_closing();

        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let uses_tokens =
            self.uses_tokens && self.headers.get("sec-gpc").is_none_or(|value| value != "1");
        // The edge's own pages are no visits, and one of them withdraws consent.
        let is_counted = !uri.path().starts_with("/.sworn/");
        let jar_failed = |why: std::io::Error| Error::failed(format!("cannot use the jar {why}"));
        let spends = uses_tokens && is_counted;
        let take =
            |site: &mut Site| (site.cookies(now), spends.then(|| site.take_token()).flatten());
        let (cookies, token) = self.jar.with(&site, take).map_err(jar_failed)?;
        let mut request = Request::builder().method(&method).uri(uri);
        request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let own = [
            ("cookie", cookies),
            (TOKENS, uses_tokens.then(|| "?1".into())),
            ("content-length", (method != Method::GET).then(|| body.len().to_string())),
        ];
        for (name, value) in own.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }

        let call = Call {
            tls: &self.tls,
            address,
            host: host.trim_matches(['[', ']']),
            token,
            request: request.body(()).map_err(|why| failed(&why))?,
            body,
            resumes: self.uses_early_data,
        };
        let made =
            self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, call.make()).await });
        let (page, closing) =
            made.map_err(|_| failed(&"it took too long to answer"))?.map_err(|why| failed(&why))?;
        self.closing = Some(closing);
        self.jar.with(&site, |site| site.learn(&page.headers, now)).map_err(jar_failed)?;
        Ok(page)
    }

    fn finish_closing(&mut self) {
        if let Some(closing) = self.closing.take() {
            // It ends by itself within a second.
            let _ = self.runtime.block_on(closing);
        }
    }
}

impl Drop for Visitor {
    fn drop(&mut self) {
        self.finish_closing();
    }
}

impl fmt::Debug for Visitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visitor").finish_non_exhaustive()
    }
}

impl Page {
    /// Its HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header of this name, if that is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Its body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Whether its connection began with a token.
    pub fn had_token(&self) -> bool {
        self.had_token
    }

    /// Whether its request went in 0-RTT.
    pub fn was_early(&self) -> bool {
        self.was_early
    }
}
