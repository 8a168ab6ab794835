//! HTTP requests to one server. Nothing that comes back is trusted here.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_proof::Hash;
use sworn_proof::log::MAX_PROOF_HASHES;
use sworn_proof::wire::MAX_PROOF_BYTES;
use sworn_query::codec::Reader;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::error::{Error, ErrorKind};

/// With this header, a mirror says why it may not have the newest state.
pub const BEHIND_HEADER: &str = "sworn-behind";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may stay silent, and how long a whole query may take.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_MESSAGE_BYTES: u64 = 500;

/// A publisher or a mirror.
#[derive(Clone, Debug)]
pub struct Server {
    agent: Agent,
    url: String,
    patience: Duration,
}

/// A server's reply to a query.
#[derive(Debug)]
pub struct Reply {
    /// What it claims is a proof.
    pub proof: Vec<u8>,
    /// Why it says that it is behind, if it does.
    pub behind: Option<String>,
}

impl Server {
    /// The server at `url`. With `authorities`, which is PEM, TLS trusts those and no others.
    pub fn new(url: &str, authorities: Option<&[u8]>) -> Result<Self, Error> {
        let is_plain = |uri: Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.query().is_none()
                && uri.authority().is_some_and(|host| !host.as_str().contains('@'))
        };
        if !url.parse().is_ok_and(is_plain) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a server's address looks like http://127.0.0.1:7401 or https://mirror.example",
            ));
        }
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(tls_provider())
            .root_certs(authorities.map_or(Ok(RootCerts::WebPki), roots)?);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("sworn/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // An untrusted server does not get to point its reader at other hosts.
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        Ok(Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').to_owned(),
            patience: Duration::ZERO,
        })
    }

    /// Keeps trying a refused connection for this long, as for a server that is still starting.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// The address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Asks for the proof of a query.
    pub fn query(&self, sql: &str) -> Result<Reply, Error> {
        let url = format!("{}/v1/query", self.url);
        let response = self.send(|| {
            self.agent.post(&url).config().timeout_global(Some(QUERY_TIMEOUT)).build().send(sql)
        })?;
        let behind = response.headers().get(BEHIND_HEADER).map(|why| quoted(why.as_bytes()));
        Ok(Reply { proof: read_all(response, MAX_PROOF_BYTES)?, behind })
    }

    /// Asks for the proof that a stream's log at size `to` starts with its log at size `from`.
    pub fn consistency(&self, stream: &str, from: u64, to: u64) -> Result<Vec<Hash>, Error> {
        let url = format!("{}/v1/streams/{stream}/consistency?from={from}&to={to}", self.url);
        let response = self.send(|| {
            self.agent.get(&url).config().timeout_global(Some(QUERY_TIMEOUT)).build().call()
        })?;
        let bytes = read_all(response, 1 + 32 * MAX_PROOF_HASHES)?;
        Reader::whole(&bytes, |r| r.list(MAX_PROOF_HASHES, Hash::decode)).map_err(Error::rejected)
    }

    /// Asks for the frames that bring a copy of a stream's log of size `since` up to date.
    pub fn copy(&self, stream: &str, since: u64) -> Result<impl Read + use<>, Error> {
        let url = format!("{}/v1/streams/{stream}/copy?since={since}", self.url);
        Ok(self.send(|| self.agent.get(&url).call())?.into_body().into_reader())
    }

    fn send(
        &self,
        request: impl Fn() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Response<Body>, Error> {
        let start = Instant::now();
        let response = loop {
            match request() {
                Err(ureq::Error::Io(error))
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && start.elapsed() < self.patience =>
                {
                    std::thread::sleep(Duration::from_millis(25));
                }
                outcome => {
                    break outcome.map_err(|error| {
                        Error::new(
                            ErrorKind::Failed,
                            format!("cannot be reached: {}", error.into_io()),
                        )
                    })?;
                }
            }
        };
        let (status, mut message) = (response.status(), Vec::new());
        if status == StatusCode::OK {
            return Ok(response);
        }
        // The status says enough if the message cannot be read.
        let _ =
            response.into_body().into_reader().take(MAX_MESSAGE_BYTES).read_to_end(&mut message);
        let kind =
            if status == StatusCode::FORBIDDEN { ErrorKind::Refused } else { ErrorKind::Failed };
        Err(Error::new(kind, format!("{} (HTTP {})", quoted(&message), status.as_u16())))
    }
}

/// The cryptography behind TLS, for clients and servers alike.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs only a C compiler")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn roots(pem: &[u8]) -> Result<RootCerts, Error> {
    let certificates = ureq::tls::parse_pem(pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    match certificates.collect::<Vec<_>>().as_slice() {
        [] => Err(Error::new(
            ErrorKind::Invalid,
            "the file of certificate authorities holds no PEM certificate",
        )),
        certificates => Ok(RootCerts::new_with_certs(certificates)),
    }
}

fn read_all(response: Response<Body>, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match response.into_body().into_reader().take(limit as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => {
            Err(Error::new(ErrorKind::Rejected, format!("the reply is longer than {limit} bytes")))
        }
        Err(error) => Err(Error::new(ErrorKind::Failed, format!("the reply broke off: {error}"))),
    }
}

/// A server's own words, on one short line, so that they cannot pass for a verdict.
fn quoted(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_MESSAGE_BYTES as usize)]);
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}
