//! Writing to a publisher.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_protocol::{ColumnsBody, KEY_RULE, MAX_BODY_BYTES, Provenance, header, is_key, route};
use sworn_types::schema::is_word;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body};

use crate::erasure;
use crate::error::{Error, ErrorKind};
use crate::key::PublicKey;
use crate::outcome::Outcome;
use crate::receipt::Receipt;
use crate::transport::{Credentials, Sent, Server, accepted, read_all};

const MAX_REPLY_BYTES: usize = 64 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A writer to one publisher, with a token that `CREATE USER` gave.
///
/// The token goes only to an address that its publisher signed, and with TLS unless that is on
/// loopback. If the server is a mirror, writes go to the publisher behind it.
#[derive(Clone)]
pub struct Producer {
    server: Server,
    credentials: Arc<Credentials>,
    patience: Duration,
}

impl Producer {
    /// The producer for the publisher at `url`. It connects only when it has something to send.
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        Ok(Self::at(Server::new(url, None)?, Credentials::new(token, None)?.into()))
    }

    pub(crate) fn at(server: Server, credentials: Arc<Credentials>) -> Self {
        Self { server, credentials, patience: Duration::from_secs(30) }
    }

    /// Writes only to the publisher that has this key. A token names its own publisher, so only
    /// one that was made in a data directory of format 1 needs this.
    pub fn key(self, key: PublicKey) -> Self {
        Self { credentials: self.credentials.with_key(key.0).into(), ..self }
    }

    /// Lets the token go to an `http://` address beyond loopback, where anyone on the way can
    /// read it.
    pub fn allow_plain_http(self) -> Self {
        Self { server: self.server.allowing_plain_http(true), ..self }
    }

    /// For TLS, trusts the certificate authorities in this PEM text instead of the public ones.
    pub fn tls_authorities(self, pem: &[u8]) -> Result<Self, Error> {
        Ok(Self { server: self.server.trusting(pem)?, ..self })
    }

    /// Keeps trying a publisher that is busy or cannot be reached for this long. It is 30 seconds
    /// unless set.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Adds rows, as CSV with a header, JSON Lines or Arrow IPC, of up to 32 MiB. They go in
    /// together or not at all, and are durable when this returns. No retry adds them twice.
    pub fn send(&self, stream: &str, rows: &[u8]) -> Result<Receipt, Error> {
        self.send_with(stream, None, rows, &Provenance::default(), "skip")
    }

    /// Like [`send`](Self::send), with the caller's own idempotency key. Sending the same rows
    /// with the same key again, even from another process, adds nothing.
    pub fn send_once(&self, stream: &str, key: &str, rows: &[u8]) -> Result<Receipt, Error> {
        self.send_with(stream, Some(key), rows, &Provenance::default(), "skip")
    }

    /// Gives or withdraws consents, from CSV or JSON Lines with the columns `subject` and `purpose`,
    /// and perhaps `granted`, `including_past`, `until`, `retention`, `columns` and `exact`. They
    /// hold for every row that is sent after this returns.
    pub fn send_consents(&self, stream: &str, consents: &[u8]) -> Result<Outcome, Error> {
        self.post(&path(route::CONSENTS, &[stream])?, consents)
    }

    /// Runs statements such as `CREATE STREAM`, all or none. Most are only for a superuser.
    /// `DELETE` and `ERASE SUBJECT` succeed only with the publisher's receipt for this very call.
    pub fn execute(&self, sql: &str) -> Result<Outcome, Error> {
        let owed = erasure::count(&sworn_query::Directive::parse_all(sql).map_err(Error::invalid)?);
        // A receipt names the script's text, so no earlier one fits.
        let script = if owed > 0 { format!("{sql}\n-- {}", random_key()?) } else { sql.to_owned() };
        let outcome = self.post(route::SQL, script.as_bytes())?;
        erasure::check(outcome.receipts(), owed, &script, self.credentials.key()?)
            .map_err(|error| error.of([self.server.url()]))?;
        Ok(outcome)
    }

    /// Like [`send_once`](Self::send_once), with a random key if there is none, a bookmark to move,
    /// and what becomes of rows that were `erased` before: `skip`, `refuse` or `check`.
    pub fn send_with(
        &self,
        stream: &str,
        key: Option<&str>,
        rows: &[u8],
        provenance: &Provenance,
        erased: &str,
    ) -> Result<Receipt, Error> {
        let path = path(route::ROWS, &[stream])?;
        let key = key.map_or_else(random_key, |key| Ok(key.to_owned()))?;
        check_size(rows)?;
        if !is_key(&key) {
            return Err(Error::invalid(KEY_RULE));
        }
        let Provenance { bookmark, from, to, notes } = provenance;
        let notes = notes.map(|bytes| bytes.to_string());
        let query =
            bookmark.iter().flat_map(|name| [("bookmark", name), ("from", from), ("to", to)]);
        let query = query.chain(notes.iter().map(|bytes| ("notes", bytes)));
        let body = self.persist(&path, |agent, url, bearer| {
            let request = agent.post(url).query_pairs(query.clone());
            let request = request
                .header("authorization", bearer)
                .header(header::IDEMPOTENCY_KEY, &key)
                .header(header::ERASED, erased);
            // A refusal that comes while a long body is still being sent would be lost.
            if rows.len() > 1 << 20 { request.header("expect", "100-continue") } else { request }
                .send(rows)
        })?;
        Receipt::parse(&body).ok_or_else(|| self.garbled())
    }

    /// Where one of the producer's bookmarks stands. It is empty until rows have moved it.
    pub fn bookmark(&self, stream: &str, name: &str) -> Result<String, Error> {
        let body = self.get(&path(route::BOOKMARK, &[stream, name])?)?;
        String::from_utf8(body).map_err(|_| self.garbled())
    }

    /// The columns of a stream that this user may add to.
    pub fn columns(&self, stream: &str) -> Result<ColumnsBody, Error> {
        let body = self.get(&path(route::COLUMNS, &[stream])?)?;
        serde_json::from_slice(&body).map_err(|_| self.garbled())
    }

    /// Asks which rows of some files a stream has had from files already.
    pub fn repeats(&self, stream: &str, parts: &[u8]) -> Result<Vec<u8>, Error> {
        self.persist(&path(route::REPEATS, &[stream])?, |agent, url, bearer| {
            agent.post(url).header("authorization", bearer).send(parts)
        })
    }

    /// Has the publisher run a command of `sworn app`, which is given as JSON.
    pub fn run_app_command(&self, command: &[u8]) -> Result<Outcome, Error> {
        self.post(route::APPS, command)
    }

    fn get(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.persist(path, |agent, url, bearer| {
            agent.get(url).header("authorization", bearer).call()
        })
    }

    fn post(&self, path: &str, body: &[u8]) -> Result<Outcome, Error> {
        check_size(body)?;
        let request = |agent: &Agent, url: &str, bearer: &str| {
            agent.post(url).header("authorization", bearer).send(body)
        };
        let body = self.attempt(path, &request).map_err(|error| error.of([self.server.url()]))?;
        serde_json::from_slice(&body).map(Outcome).map_err(|_| self.garbled())
    }

    /// Makes a request that is safe to repeat, until it gets a final answer or patience runs out.
    fn persist(
        &self,
        path: &str,
        request: impl Fn(&Agent, &str, &str) -> Sent,
    ) -> Result<Vec<u8>, Error> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            match self.attempt(path, &request) {
                Err(error) if error.is_passing && start.elapsed() + pause < self.patience => {
                    std::thread::sleep(pause)
                }
                outcome => return outcome.map_err(|error| error.of([self.server.url()])),
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Makes a request of the publisher. `request` is given the URL and the header with the token.
    fn attempt(
        &self,
        path: &str,
        request: &dyn Fn(&Agent, &str, &str) -> Sent,
    ) -> Result<Vec<u8>, Error> {
        let (publisher, bearer) = self.credentials.destination(&self.server).map_err(|error| {
            if error.kind() == ErrorKind::Failed { error.passing() } else { error }
        })?;
        let url = format!("{}{path}", publisher.url());
        let response = publisher.send(|| request(&publisher.agent, &url, &bearer));
        let is_final = response.as_ref().is_ok_and(|response| {
            response.status().is_client_error()
                && response.status() != StatusCode::TOO_MANY_REQUESTS
        });
        response.and_then(read).map_err(|mut error| {
            if publisher.url() != self.server.url() {
                error = error.of([publisher.url()]);
            }
            if is_final {
                return error;
            }
            self.credentials.forget_address();
            error.passing()
        })
    }

    fn garbled(&self) -> Error {
        Error::failed("its reply is not a publisher's").of([self.server.url()])
    }
}

/// A route whose first value is a stream's name.
fn path(route: &str, values: &[&str]) -> Result<String, Error> {
    let stream = values[0];
    match is_word(stream) {
        true => Ok(route::path(route, values)),
        false => Err(Error::invalid(format!("{stream:?} cannot name a stream"))),
    }
}

fn check_size(body: &[u8]) -> Result<(), Error> {
    match body.len() {
        ..=MAX_BODY_BYTES => Ok(()),
        _ => {
            Err(Error::invalid(format!("one write can have at most {} MiB", MAX_BODY_BYTES >> 20)))
        }
    }
}

/// Keys start with the time, so that a publisher's index of them grows at one end.
fn random_key() -> Result<String, Error> {
    let mut random = [0; 12];
    getrandom::fill(&mut random).map_err(Error::failed)?;
    let micros = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    Ok(format!("{micros:x}{}", hex::encode(random)))
}

fn read(response: Response<Body>) -> Result<Vec<u8>, Error> {
    let is_invalid = [400, 409, 413, 422].contains(&response.status().as_u16());
    let response =
        accepted(response).map_err(|error| if is_invalid { Error::invalid(error) } else { error });
    read_all(response?, MAX_REPLY_BYTES).map_err(Error::failed)
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("url", &self.server.url()).finish_non_exhaustive()
    }
}
