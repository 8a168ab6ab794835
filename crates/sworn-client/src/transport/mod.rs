//! HTTP requests to one server. Nothing that comes back is trusted here.
//!
//! A program that plays a mirror, a publisher or a device needs these. They can change in any release.

mod copying;
mod credentials;

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sworn_protocol::witness::Submission;
use sworn_protocol::{header, route};
use sworn_types::codec::Reader;
use sworn_verify::log::{Extension, MAX_PROOF_HASHES};
use sworn_verify::{Anchor, WriteId, watch};
use ureq::http::{Response, StatusCode, Uri};
use ureq::{Agent, Body, RequestBuilder};

pub(crate) use self::credentials::Credentials;
use self::credentials::Pass;
use crate::error::{Error, ErrorKind};
use crate::tls::agent_tls;

/// A server holds a request that waits for news for less time than this.
pub(crate) const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
/// Every write waits for the witnesses, so one that is slower than this is done without.
const WITNESS_TIMEOUT: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may stay silent, and how long a whole query may take.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(600);
/// A proof gets this much longer for each of its bytes.
const BYTE_TIME: Duration = Duration::from_micros(20);
const MAX_MESSAGE_BYTES: u64 = 2000;
const MAX_CONFIG_BYTES: usize = 64 << 20;
const MAX_ATTESTATION_BYTES: usize = 64 << 10;

pub(crate) type Sent = Result<Response<Body>, ureq::Error>;

/// A publisher, a mirror or a witness.
#[derive(Clone)]
pub struct Server {
    pub(crate) agent: Agent,
    /// For loopback, which no proxy stands before, and for any other host.
    agents: Arc<[Agent; 2]>,
    url: String,
    allows_plain_http: bool,
    patience: Duration,
    credentials: Option<Arc<Credentials>>,
    pass: Pass,
}

/// A server's reply to a query, or to one step of a continuous one.
#[derive(Debug)]
pub struct Reply<B = Vec<u8>> {
    /// What it claims is a proof, or a step.
    pub body: B,
    /// Why it says that it is behind, if it does.
    pub behind: Option<String>,
}

/// A reply whose proof is still coming.
pub type Arriving = Reply<Box<dyn Read + Send>>;

/// A witness's reply to a checkpoint.
#[derive(Debug)]
pub enum WitnessReply {
    /// Lines that it claims are cosignatures.
    Cosigned(String),
    /// It holds the log at this size, and not at the one that it was told.
    Holds(u64),
    /// It will not cosign this log as it is, though it may others.
    Declined(Error),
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
            return Err(Error::invalid(
                "a server's address looks like http://127.0.0.1:7401 or https://mirror.example",
            ));
        }
        let tls = agent_tls(authorities)?;
        let config = || {
            Agent::config_builder()
                .tls_config(tls.clone())
                .user_agent(concat!("sworn/", env!("CARGO_PKG_VERSION")))
                .http_status_as_error(false)
                // An untrusted server does not get to point its reader at other hosts.
                .max_redirects(0)
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .timeout_per_read(Some(SILENCE_TIMEOUT))
                .timeout_per_write(Some(SILENCE_TIMEOUT))
        };
        let agents = [config().proxy(None), config()].map(|config| Agent::from(config.build()));
        Ok(Self {
            agent: agent_for(&agents, url).clone(),
            agents: agents.into(),
            allows_plain_http: false,
            url: url.trim_end_matches('/').to_owned(),
            patience: Duration::ZERO,
            credentials: None,
            pass: Pass::default(),
        })
    }

    /// Keeps trying a refused connection for this long, as for a server that is still starting.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Says whether tokens and tickets may leave this machine with no TLS.
    pub fn allowing_plain_http(self, allows_plain_http: bool) -> Self {
        Self { allows_plain_http, ..self }
    }

    /// The same server, with other certificate authorities.
    pub(crate) fn trusting(self, authorities: &[u8]) -> Result<Self, Error> {
        let Self { agent, agents, .. } = Self::new(&self.url, Some(authorities))?;
        Ok(Self { agent, agents, ..self })
    }

    /// Checks that nobody on the way to `url` could read a token, or that the user accepts that.
    pub fn check_private(&self, url: &str) -> Result<(), Error> {
        let has_tls = url.parse::<Uri>().is_ok_and(|uri| uri.scheme_str() == Some("https"));
        match has_tls || is_loopback(url) || self.allows_plain_http {
            true => Ok(()),
            false => Err(Error::refused(format!(
                "no token or ticket is sent to {url}, as anyone on the way could read it; \
                     use https, or insist with --allow-plain-http"
            ))),
        }
    }

    /// Gives it a token, which is sent only to the publisher that has `key`.
    pub fn with_token(self, token: &str, key: &sworn_verify::PublicKey) -> Result<Self, Error> {
        Ok(Self { credentials: Some(Credentials::new(token, Some(key.clone()))?.into()), ..self })
    }

    /// Gives it a ticket that its publisher issued, to read with in place of a token.
    pub fn with_ticket(self, ticket: &str) -> Self {
        Self { pass: Pass::of_ticket(ticket.as_bytes()), ..self }
    }

    pub(crate) fn credentials(&self) -> Option<&Arc<Credentials>> {
        self.credentials.as_ref()
    }

    /// Another server, which is reached in the same way.
    pub(crate) fn moved(&self, url: &str, credentials: Credentials) -> Self {
        let agent = agent_for(&self.agents, url).clone();
        let (url, credentials) = (url.to_owned(), Some(credentials.into()));
        Self { agent, url, credentials, pass: Pass::default(), ..self.clone() }
    }

    /// The same server, with any token or ticket that it takes to read these streams.
    pub(crate) fn reading(&self, streams: &[&str]) -> Self {
        let pass = self.credentials.as_ref().map(|credentials| credentials.pass(self, streams));
        Self { pass: pass.unwrap_or_else(|| self.pass.clone()), ..self.clone() }
    }

    /// The same server, with any token that it takes to copy from it, and why that is not used if it is not.
    pub fn copying(&self) -> Result<(Self, Option<Error>), Error> {
        let Some(credentials) = &self.credentials else { return Ok((self.clone(), None)) };
        let mut pass = credentials.own_pass(self)?;
        let failure = pass.failure.take();
        Ok((Self { pass, ..self.clone() }, failure))
    }

    pub(crate) fn authorised<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let Some(value) = &self.pass.authorization else { return request };
        request.header("authorization", value)
    }

    /// The response to a read, unless it is a refusal. One that a missing ticket explains says so.
    fn admitted(&self, response: Response<Body>) -> Result<Response<Body>, Error> {
        let is_turned_away = [401, 403, 404].contains(&response.status().as_u16());
        accepted(response)
            .map_err(|error| self.pass.failure.clone().filter(|_| is_turned_away).unwrap_or(error))
    }

    /// Sends a controller a device's sealed hello, and returns what it claims is the reply.
    pub fn config_for(&self, app: &str, device: u64, hello: &[u8]) -> Result<Vec<u8>, Error> {
        let url = self.at(route::DEVICE, &[app, &device.to_string()]);
        let response = self.send(|| within(WAIT_TIMEOUT, self.agent.post(&url)).send(hello));
        let reply = response.and_then(|it| read_all(accepted(it)?, MAX_CONFIG_BYTES));
        reply.map_err(|error| error.of([self.url()]))
    }

    /// Asks for the publisher's signed address.
    pub fn publisher_address(&self) -> Result<String, Error> {
        let url = self.at(route::PUBLISHER, &[]);
        let response = self.send(|| within(WAIT_TIMEOUT, self.agent.get(&url)).call())?;
        let is_stranger = response.status() == StatusCode::NOT_FOUND;
        let response = accepted(response).map_err(|error| match is_stranger {
            true => Error::refused(format!("it is no publisher or mirror: {error}")),
            false => error,
        })?;
        Ok(String::from_utf8_lossy(&read_all(response, MAX_ATTESTATION_BYTES)?).into_owned())
    }

    /// The addresses that the holder of `key` has signed and that can be reached from here, with
    /// those that keep a token private first.
    pub fn publisher_urls(&self, key: &sworn_verify::PublicKey) -> Result<Vec<String>, Error> {
        let mut urls = sworn_verify::publisher_addresses(
            &self.publisher_address()?,
            key,
            SystemTime::now().into(),
        )?;
        // Seen from elsewhere, a publisher's loopback is this machine's.
        urls.retain(|url| !is_loopback(url) || is_loopback(self.url()));
        urls.sort_by_key(|url| self.check_private(url).is_err());
        Ok(urls)
    }

    /// Checks that the publisher at `url` serves the page that opens links.
    pub fn check_page(&self, url: &str) -> Result<(), Error> {
        let page = format!("{url}{}", route::PAGE);
        let response =
            self.send(|| within(WAIT_TIMEOUT, agent_for(&self.agents, url).get(&page)).call());
        response.and_then(accepted).map(drop).map_err(|error| error.of([url]))
    }

    /// Asks the publisher for a ticket to read `streams` at this server.
    pub(crate) fn ticket(
        &self,
        publisher: &str,
        bearer: &str,
        streams: &str,
    ) -> Result<Vec<u8>, Error> {
        let url = format!("{publisher}{}", route::TICKETS);
        let response = self.send(|| {
            let request = within(WAIT_TIMEOUT, agent_for(&self.agents, publisher).post(&url));
            let request = request.query("mirror", &self.url).query("streams", streams);
            request.header("authorization", bearer).send_empty()
        });
        let ticket = response.and_then(|it| read_all(accepted(it)?, MAX_ATTESTATION_BYTES));
        ticket.map_err(|error| {
            Error::new(error.kind(), format!("no ticket from {publisher}: {error}"))
        })
    }

    /// The address.
    pub fn url(&self) -> &str {
        &self.url
    }

    fn at(&self, route: &str, values: &[&str]) -> String {
        format!("{}{}", self.url, route::path(route, values))
    }

    /// Asks for the proof of a query. The server may first wait a little for a write.
    pub fn query(
        &self,
        sql: &str,
        after: Option<&WriteId>,
        anchor: Option<Anchor>,
    ) -> Result<Arriving, Error> {
        let url = self.at(route::QUERY, &[]);
        let response = self.send(|| {
            self.authorised(self.agent.post(&url))
                .config()
                .timeout_recv_response(Some(QUERY_TIMEOUT))
                .build()
                .query_pairs(after.map(|write| ("after", write.to_string())))
                .query_pairs(anchor.map(|anchor| ("at", anchor.to_string())))
                .send(sql)
        });
        let response = self.admitted(response?)?;
        let (behind, body) = (behind(&response), response.into_body().into_reader());
        Ok(Reply { behind, body: Box::new(Paced { body, patience: QUERY_TIMEOUT }) })
    }

    /// Asks for one step of a continuous query.
    pub fn step(&self, sql: &str, step: &watch::Request) -> Result<Reply, Error> {
        let url = self.at(route::WATCH, &[]);
        let response = self.send(|| {
            let request = within(QUERY_TIMEOUT, self.authorised(self.agent.get(&url)));
            let request = request.query("sql", sql).query("step", step.to_hex());
            request.config().timeout_recv_response(step.until.map(|_| WAIT_TIMEOUT)).build().call()
        });
        Reply::read(self.admitted(response?)?, watch::Reply::MAX_BYTES)
    }

    /// Asks what a stream's log of size `to` was at size `from`.
    pub fn consistency(&self, stream: &str, from: u64, to: u64) -> Result<Extension, Error> {
        let url = format!("{}?from={from}&to={to}", self.at(route::CONSISTENCY, &[stream]));
        let response =
            self.send(|| within(QUERY_TIMEOUT, self.authorised(self.agent.get(&url))).call());
        let bytes = read_all(self.admitted(response?)?, 33 + 32 * MAX_PROOF_HASHES)?;
        Reader::whole(&bytes, Extension::decode).map_err(Error::rejected)
    }

    /// Asks a witness to cosign a checkpoint, whose signing key has this certificate.
    pub fn add_checkpoint(
        &self,
        submission: &Submission,
        certificate: &[u8],
    ) -> Result<WitnessReply, Error> {
        let url = self.at(route::ADD_CHECKPOINT, &[]);
        let response = self.send(|| {
            within(WITNESS_TIMEOUT, self.agent.post(&url))
                .header(header::CERTIFICATE, BASE64_STANDARD.encode(certificate))
                .send(submission.to_bytes())
        })?;
        let text = |response| {
            Ok(String::from_utf8_lossy(&read_all(response, Submission::MAX_BYTES)?).into_owned())
        };
        let status = response.status();
        if status != StatusCode::CONFLICT {
            return match accepted(response) {
                Err(why) if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS => {
                    Ok(WitnessReply::Declined(why))
                }
                response => text(response?).map(WitnessReply::Cosigned),
            };
        }
        let size = text(response)?.trim().parse().map(WitnessReply::Holds);
        size.map_err(|_| Error::failed("it reports a conflict, and no size"))
    }

    /// Makes a request, and returns the response whatever its status.
    pub(crate) fn send(&self, request: impl Fn() -> Sent) -> Result<Response<Body>, Error> {
        let start = Instant::now();
        loop {
            match request() {
                Err(ureq::Error::Io(error))
                    if error.kind() == io::ErrorKind::ConnectionRefused
                        && start.elapsed() < self.patience =>
                {
                    std::thread::sleep(Duration::from_millis(25));
                }
                outcome => {
                    return outcome.map_err(|error| {
                        Error::failed(format!("cannot be reached: {}", error.into_io()))
                    });
                }
            }
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("url", &self.url).finish_non_exhaustive()
    }
}

/// A body that may take as long as it likes, provided that it keeps coming.
struct Paced {
    body: ureq::BodyReader<'static>,
    patience: Duration,
}

impl Read for Paced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        // A connection that breaks off is no fault of the proof, as one that ends too early is.
        let count = self.body.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other(error.to_string()),
            _ => error,
        })?;
        let left = (self.patience + BYTE_TIME * count as u32).checked_sub(start.elapsed());
        self.patience = left.ok_or(io::Error::other("it comes too slowly"))?.min(QUERY_TIMEOUT);
        Ok(count)
    }
}

impl<B> Reply<B> {
    /// What the server says of its own lag, as a remark on it.
    pub(crate) fn lag(&self) -> Option<String> {
        self.behind.as_ref().map(|why| format!("it says that it is behind: {why}"))
    }

    /// That remark as a warning, which names the server at `url`.
    pub(crate) fn warning(&self, url: Option<&str>) -> Option<String> {
        Some(format!("{}: {}", url?, self.lag()?))
    }
}

impl Reply {
    fn read(response: Response<Body>, limit: usize) -> Result<Self, Error> {
        Ok(Self { behind: behind(&response), body: read_all(response, limit)? })
    }
}

fn within<B>(timeout: Duration, request: RequestBuilder<B>) -> RequestBuilder<B> {
    request.config().timeout_global(Some(timeout)).build()
}

fn agent_for<'a>([near, far]: &'a [Agent; 2], url: &str) -> &'a Agent {
    if is_loopback(url) { near } else { far }
}

/// Whether an address is of this machine.
pub fn is_loopback(url: &str) -> bool {
    let is_local = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    };
    url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_local))
}

pub(crate) fn behind(response: &Response<Body>) -> Option<String> {
    response.headers().get(header::BEHIND).map(|why| quoted(why.as_bytes()))
}

/// The response, unless it is a refusal.
pub(crate) fn accepted(response: Response<Body>) -> Result<Response<Body>, Error> {
    let (status, mut message) = (response.status(), Vec::new());
    let kind = match status {
        StatusCode::OK => return Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ErrorKind::Refused,
        _ => ErrorKind::Failed,
    };
    // The status says enough if the message cannot be read.
    let _ = response.into_body().into_reader().take(MAX_MESSAGE_BYTES).read_to_end(&mut message);
    Err(Error::new(kind, format!("{} (HTTP {})", quoted(&message), status.as_u16())))
}

pub(crate) fn read_all(response: Response<Body>, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match response.into_body().into_reader().take(limit as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => {
            Err(Error::new(ErrorKind::Rejected, format!("the reply is longer than {limit} bytes")))
        }
        Err(error) => Err(Error::failed(format!("the reply broke off: {error}"))),
    }
}

/// A server's own words, on one short line, so that they cannot pass for a verdict.
fn quoted(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_MESSAGE_BYTES as usize)]);
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_leaves_the_machine_only_under_tls_unless_the_user_insists() {
        let server = Server::new("http://127.0.0.1:7401", None).unwrap();
        let is_private = |url| server.check_private(url).is_ok();
        let safe =
            ["http://127.8.0.1", "http://LOCALHOST:1", "http://[::1]:1", "https://a.example"];
        let open = [
            "http://192.0.2.1",
            "HTTP://a.example",
            "http://localhost.example",
            "http://127.0.0.1.example",
        ];
        assert!(safe.into_iter().all(is_private) && !open.into_iter().any(is_private));
        assert!(server.clone().allowing_plain_http(true).check_private(open[0]).is_ok());
    }
}
