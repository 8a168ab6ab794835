//! Asking servers until one gives a sound answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_proof::log::Extension;
use sworn_proof::wire::Proof;
use sworn_proof::{Basis, Rejection};
use sworn_query::Question;
use sworn_query::schema::same_name;

use crate::answer::{Answer, PublicKey};
use crate::error::{Error, ErrorKind};
use crate::history::{check_age, check_history, save_evidence};
use crate::memory::Memory;
use crate::producer::Producer;
use crate::quorum::Quorum;
use crate::receipt::{WriteId, holds};
use crate::transport::Server;
use crate::watch::{Start, Watch};

/// How long to wait for a checkpoint that holds a write.
const WRITE_PATIENCE: Duration = Duration::from_secs(15);
/// How long to wait for a server that is still starting, when there is no other to try.
const STARTUP_PATIENCE: Duration = Duration::from_secs(2);

/// A reader of one publisher's streams, through any of its servers.
///
/// It remembers the newest checkpoint that it has seen of each stream, and refuses an answer
/// from an older or a forked one.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) key: PublicKey,
    pub(crate) servers: Vec<Server>,
    pub(crate) max_age: Duration,
    quorum: Quorum,
    pub(crate) memory: Arc<Memory>,
}

/// Sets up a [`Client`].
#[derive(Clone)]
pub struct ClientBuilder {
    key: PublicKey,
    urls: Vec<String>,
    max_age: Duration,
    quorum: Quorum,
    state_dir: Option<PathBuf>,
    authorities: Option<Vec<u8>>,
    token: Option<String>,
}

impl ClientBuilder {
    /// Adds a publisher or a mirror. Servers are tried in order until one gives a sound answer.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.urls.push(url.into());
        self
    }

    /// Reads as the user that has this token. Only the publisher sees it: at a mirror, the client
    /// shows a ticket that it fetches from the publisher.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Refuses an answer that the publisher last vouched for longer ago than this, by this
    /// machine's clock. It is 60 seconds unless set.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age, ..self }
    }

    /// Refuses an answer that too few of these witnesses have cosigned.
    pub fn quorum(self, quorum: Quorum) -> Self {
        Self { quorum, ..self }
    }

    /// Keeps remembered checkpoints in `dir`, so that they outlive the client, and any evidence of
    /// a fork.
    pub fn state_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { state_dir: Some(dir.into()), ..self }
    }

    /// For TLS, trusts the certificate authorities in this PEM text instead of the public ones.
    pub fn tls_authorities(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authorities: Some(pem.into()), ..self }
    }

    /// The client. It connects only when it is asked something.
    pub fn build(self) -> Result<Client, Error> {
        let patience = match self.urls.len() {
            0 => return Err(Error::new(ErrorKind::Invalid, "a client needs at least one server")),
            1 => STARTUP_PATIENCE,
            _ => Duration::ZERO,
        };
        let server = |url: &String| {
            let server = Server::new(url, self.authorities.as_deref())?.with_patience(patience);
            self.token
                .iter()
                .try_fold(server, |server, token| server.with_token(token, &self.key.0))
        };
        let servers = self.urls.iter().map(server).collect::<Result<_, Error>>()?;
        let memory =
            self.state_dir.map_or_else(|| Memory::Process(Default::default()), Memory::Directory);
        Ok(Client {
            key: self.key,
            servers,
            max_age: self.max_age,
            quorum: self.quorum,
            memory: memory.into(),
        })
    }
}

impl std::fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("key", &self.key)
            .field("urls", &self.urls)
            .finish_non_exhaustive()
    }
}

impl Client {
    /// Starts to set up a reader of the streams that `key` signs.
    pub fn builder(key: PublicKey) -> ClientBuilder {
        ClientBuilder {
            key,
            urls: Vec::new(),
            max_age: Duration::from_secs(60),
            quorum: Quorum::default(),
            state_dir: None,
            authorities: None,
            token: None,
        }
    }

    /// Answers `SELECT`, `EXPLAIN`, `DESCRIBE` or `SHOW STREAMS`.
    pub fn query(&self, sql: &str) -> Result<Answer, Error> {
        self.ask_all(&Question::parse(sql).map_err(Error::sql)?, None)
    }

    /// Like [`query`](Self::query), from a checkpoint that holds `write`. It waits about 15
    /// seconds for a server to have one, and then fails as stale.
    pub fn query_after(&self, sql: &str, write: &WriteId) -> Result<Answer, Error> {
        let (question, start) = (Question::parse(sql).map_err(Error::sql)?, Instant::now());
        check_names(&question, write)?;
        loop {
            match self.ask_all(&question, Some(write)) {
                Err(error)
                    if error.kind() == ErrorKind::Stale && start.elapsed() < WRITE_PATIENCE =>
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                outcome => return outcome,
            }
        }
    }

    /// Follows a query that has `SLIDE EVERY`, `TUMBLE` or `HOP`, window by window.
    pub fn watch(&self, sql: &str, start: Start) -> Result<Watch, Error> {
        Watch::new(self.clone(), sql, start)
    }

    /// The same reader at one server, with a memory of its own.
    fn only(&self, server: Server) -> Self {
        let memory = Memory::Process(Default::default()).into();
        Self { servers: vec![server], memory, ..self.clone() }
    }

    fn ask_all(&self, question: &Question, after: Option<&WriteId>) -> Result<Answer, Error> {
        let mut failures = Vec::new();
        for server in &self.servers {
            match self.ask(server, question, after, &[]) {
                Ok(mut answer) => {
                    answer.warnings.extend(failures.iter().map(Error::to_string));
                    return Ok(answer);
                }
                // This was verified and is fresh, so no other server would say otherwise.
                Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
                Err(error) => failures.push(error.of(server)),
            }
        }
        Err(Error::gravest(&failures))
    }

    /// A list of streams is held to the heads in `earlier`, where that has them.
    fn ask(
        &self,
        server: &Server,
        question: &Question,
        after: Option<&WriteId>,
        earlier: &[Basis],
    ) -> Result<Answer, Error> {
        // Read before the request: another query may move the memory past what this one is sent.
        let seen = self.recall(&question.streams())?;
        let server = &server.reading(&question.streams());
        let reply = server.query(question.sql(), after)?;
        let behind = reply.behind.map(|why| format!("it says that it is behind: {why}"));
        let proof = Arc::new(reply.body);
        let outcome = Answer::new(Arc::clone(&proof), &self.key, Some(question));
        let bases = match &outcome {
            Ok(answer) => answer.verified.bases.clone(),
            Err(error) if error.kind() != ErrorKind::Rejected => {
                self.bases(&proof, &question.streams())?
            }
            Err(error) => return Err(error.clone()),
        };
        let names = Vec::from_iter(bases.iter().map(|basis| basis.claim.state.name.as_str()));
        let is_list = question.streams().is_empty();
        let held_to = |(name, newest): (&&str, Option<Basis>)| {
            let is_named = |basis: &&Basis| same_name(&basis.claim.state.name, name);
            earlier.iter().find(is_named).cloned().or(newest)
        };
        let seen = match is_list {
            true => names.iter().zip(self.recall(&names)?).map(held_to).collect(),
            false => seen,
        };
        let judged = match after {
            _ if bases.is_empty() => Err(Error::new(ErrorKind::Failed, Rejection::NothingSigned)),
            Some(write) if !bases.iter().any(|basis| holds(&basis.claim.state, write)) => {
                Err(Error::new(
                    ErrorKind::Stale,
                    format!("its checkpoint does not hold the write {write}"),
                ))
            }
            _ => self.judge(server, &bases, &seen, &[]),
        };
        // A list's names come with the reply, by when another query may have moved the memory past
        // it. Only a reply to a request that was made after that is sure to be stale.
        let is_stale = judged.as_ref().is_err_and(|error| error.kind() == ErrorKind::Stale);
        if is_list && is_stale && earlier.is_empty() && seen.iter().any(Option::is_some) {
            return self.ask(server, question, after, &Vec::from_iter(seen.into_iter().flatten()));
        }
        let mut warnings = judged.map_err(|error| error.and(behind.clone()))?;
        warnings.extend(self.remember(&seen, &bases));
        warnings.extend(behind.map(|behind| format!("{}: {behind}", server.url())));
        outcome.map(|answer| Answer { warnings: [warnings, answer.warnings].concat(), ..answer })
    }

    /// The states behind a proof from which the query has no answer.
    pub(crate) fn bases(&self, proof: &[u8], streams: &[&str]) -> Result<Vec<Basis>, Error> {
        Proof::parse(proof)
            .and_then(|proof| sworn_proof::bases(&proof, streams, &self.key.0))
            .map_err(Error::rejected)
    }

    pub(crate) fn recall(&self, names: &[&str]) -> Result<Vec<Option<Basis>>, Error> {
        names.iter().map(|name| self.memory.recall(name, &self.key.0)).collect()
    }

    /// Checks that each state is witnessed, continues the one `seen`, and is fresh. Returns what
    /// could not be checked. An extension that is not among those `given` is asked for.
    pub(crate) fn judge(
        &self,
        server: &Server,
        bases: &[Basis],
        seen: &[Option<Basis>],
        given: &[Option<Extension>],
    ) -> Result<Vec<String>, Error> {
        let mut unchecked = Vec::new();
        for (place, (now, seen)) in bases.iter().zip(seen).enumerate() {
            let Some(seen) = seen else { continue };
            let (name, [from, to]) =
                (&now.claim.state.name, [seen, now].map(|basis| basis.claim.checkpoint.size));
            let extension = || {
                given
                    .get(place)
                    .cloned()
                    .flatten()
                    .map_or_else(|| server.consistency(name, from, to), Ok)
            };
            unchecked.extend(
                check_history(now, seen, &self.key.0, extension)
                    .map_err(|error| self.keep_evidence(error))?,
            );
        }
        // A witness that is away for a moment leaves a state without its cosignature.
        bases
            .iter()
            .try_for_each(|basis| self.quorum.check_basis(basis))
            .map_err(Error::passing)?;
        unchecked.dedup();
        check_age(bases, self.max_age).map(|()| unchecked)
    }

    /// Moves the memory on, and says why if it cannot.
    pub(crate) fn remember(&self, seen: &[Option<Basis>], bases: &[Basis]) -> Option<String> {
        let mut pairs = seen.iter().zip(bases);
        pairs
            .try_for_each(|(seen, now)| self.memory.advance(seen.as_ref(), now, &self.key.0))
            .err()
            .map(|error| error.to_string())
    }

    fn keep_evidence(&self, error: Error) -> Error {
        let saved = match (&*self.memory, error.evidence()) {
            (Memory::Directory(dir), Some(evidence)) => {
                Some(save_evidence(dir, evidence, &self.key.0))
            }
            _ => None,
        };
        error.and(saved)
    }
}

/// The address of each of a client's servers, with a client that asks it alone. That starts with
/// no memory, so that one server's lead does not make the others look rolled back.
pub fn each_server(client: &Client) -> impl Iterator<Item = (&str, Client)> {
    let alone = |server: &Server| client.only(server.clone());
    client.servers.iter().map(move |server| (server.url(), alone(server)))
}

/// A reader and a writer with a client's token, at the address that its publisher signed. So the
/// token reaches no mirror, whichever servers the client has.
pub fn at_publisher(client: &Client) -> Result<(Client, Producer), Error> {
    let mut failures = Vec::new();
    for found in client.servers.iter().filter_map(Server::publisher) {
        match found {
            Ok((server, bearer)) => {
                return Ok((client.only(server.clone()), Producer::at(server, bearer)));
            }
            Err(error) => failures.push(error),
        }
    }
    Err(match failures.is_empty() {
        true => Error::new(ErrorKind::Refused, "this takes a superuser's token, and there is none"),
        false => Error::gravest(&failures),
    })
}

/// Checks that a question reads the stream that a write went to.
pub fn check_names(question: &Question, write: &WriteId) -> Result<(), Error> {
    match question.streams().iter().any(|name| same_name(name, write.stream())) {
        true => Ok(()),
        false => Err(Error::new(
            ErrorKind::Invalid,
            format!("the write went to {}, which the query does not read", write.stream()),
        )),
    }
}
