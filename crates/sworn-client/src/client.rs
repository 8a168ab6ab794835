//! A reader: its servers, what it demands of their states, and what it remembers of those.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_query::Question;
use sworn_types::schema::same_name;
use sworn_verify::{SignedHead, Verifier};

use crate::answer::Answer;
use crate::arrival::{Outlets, Receiver};
use crate::ask::ask;
use crate::error::{Error, ErrorKind};
use crate::heads::{self, Holdings};
use crate::key::PublicKey;
use crate::memory::Memory;
use crate::producer::Producer;
use crate::prover::Prover;
use crate::quorum::Quorum;
use crate::reader::Reader;
use crate::receipt::WriteId;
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
pub struct Client(Reader);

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
    allows_plain_http: bool,
}

impl ClientBuilder {
    /// Adds a publisher or a mirror. Servers are tried in order until one gives a sound answer.
    /// If one has only some of a stream's partitions, the rest are asked for the others.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.urls.push(url.into());
        self
    }

    /// Reads as the user that has this token. Only the publisher sees it: at a mirror, the client
    /// shows a ticket that it fetches from the publisher.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Lets the token and its tickets go to an `http://` address beyond loopback, where anyone on
    /// the way can read them. Otherwise only public streams can be read there.
    pub fn allow_plain_http(self) -> Self {
        Self { allows_plain_http: true, ..self }
    }

    /// Refuses an answer that the publisher last vouched for longer ago than this, by this
    /// machine's clock. It is 60 seconds unless set.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age, ..self }
    }

    /// Refuses an answer that too few of these witnesses have cosigned within the
    /// [`max_age`](Self::max_age).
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
            0 => return Err(Error::invalid("a client needs at least one server")),
            1 => STARTUP_PATIENCE,
            _ => Duration::ZERO,
        };
        let server = |url: &String| {
            let server = Server::new(url, self.authorities.as_deref())?.with_patience(patience);
            let server = server.allowing_plain_http(self.allows_plain_http);
            let with_token = |server: Server, token: &String| server.with_token(token, &self.key);
            Ok(Arc::new(self.token.iter().try_fold(server, with_token)?) as Arc<dyn Prover>)
        };
        let provers = self.urls.iter().map(server).collect::<Result<_, Error>>()?;
        let memory =
            self.state_dir.map_or_else(|| Memory::Process(Default::default()), Memory::Directory);
        let (max_age, quorum) = (Some(self.max_age), self.quorum.into());
        let verifier = Verifier { max_age, quorum, ..Verifier::new(self.key.0) };
        Ok(Client(Reader { verifier, provers, memory: memory.into() }))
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
            allows_plain_http: false,
        }
    }

    /// A reader of data that it owns, through a prover in its own process. It remembers nothing
    /// and waits for no write, and its answers pass the same checks as any other's.
    pub fn own(prover: impl Prover + 'static, key: PublicKey, max_age: Option<Duration>) -> Self {
        let verifier = Verifier { max_age, is_own: true, ..Verifier::new(key.0) };
        Self(Reader { verifier, provers: vec![Arc::new(prover)], memory: Memory::None.into() })
    }

    /// Answers `SELECT`, `EXPLAIN`, `DESCRIBE`, `SHOW STREAMS` or `SHOW ROLLUPS`.
    pub fn query(&self, sql: &str) -> Result<Answer, Error> {
        self.ask(sql, None, None)
    }

    /// Like [`query`](Self::query), from a checkpoint that holds `write`. It waits about 15
    /// seconds for a server to have one, and then fails as stale.
    pub fn query_after(&self, sql: &str, write: &WriteId) -> Result<Answer, Error> {
        self.ask(sql, Some(write), None)
    }

    /// Like either of those, in bounded memory: the proof and a long answer go to `outlets`.
    pub fn query_into(
        &self,
        sql: &str,
        after: Option<&WriteId>,
        outlets: Outlets<'_>,
    ) -> Result<Answer, Error> {
        self.ask(sql, after, Some(outlets))
    }

    fn ask(
        &self,
        sql: &str,
        after: Option<&WriteId>,
        outlets: Option<Outlets<'_>>,
    ) -> Result<Answer, Error> {
        let (question, start) = (Question::parse(sql).map_err(Error::invalid)?, Instant::now());
        let receiver = &mut Receiver::new(outlets);
        let Some(write) = after else { return ask(&self.0, &question, None, receiver) };
        if !question.streams().iter().any(|name| same_name(name, write.stream())) {
            let why =
                format!("the write went to {}, which the query does not read", write.stream());
            return Err(Error::invalid(why));
        }
        let is_patient = || !self.0.verifier.is_own && start.elapsed() < WRITE_PATIENCE;
        loop {
            match ask(&self.0, &question, Some(&write.0), receiver) {
                Err(error) if error.kind() == ErrorKind::Stale && is_patient() => {
                    std::thread::sleep(Duration::from_millis(50));
                }
                outcome => return outcome,
            }
        }
    }

    /// Follows a query that has `SLIDE EVERY`, `TUMBLE` or `HOP`, window by window.
    pub fn watch(&self, sql: &str, start: Start) -> Result<Watch, Error> {
        Watch::new(self.0.clone(), sql, start)
    }

    /// The heads of a stream, once its logs are larger than `sizes` or a few seconds have passed.
    /// They are signed and fresh, but not checked against those that it remembers.
    #[doc(hidden)]
    pub fn await_change(&self, stream: &str, sizes: &[u64]) -> Result<Vec<SignedHead>, Error> {
        heads::await_change(&self.0, stream, sizes)
    }

    /// The streams that its first server to answer holds, judged in the same way.
    #[doc(hidden)]
    pub fn holdings(&self) -> Result<Holdings, Error> {
        heads::holdings(&self.0)
    }

    /// The address of each of its servers, with a client that asks it alone. That starts with no
    /// memory, so that one server's lead does not make the others look rolled back.
    pub fn each_server(&self) -> impl Iterator<Item = (&str, Self)> {
        self.servers().map(|server| (server.url(), self.only(server.clone())))
    }

    /// A reader and a writer with its token, at the address that its publisher signed. So the token
    /// reaches no mirror, whichever servers it has.
    pub fn at_publisher(&self) -> Result<(Self, Producer), Error> {
        let mut failures = Vec::new();
        for server in self.servers() {
            let Some(credentials) = server.credentials() else { continue };
            match credentials.destination(server) {
                Ok((publisher, _)) => {
                    let producer = Producer::at(server.clone(), Arc::clone(credentials));
                    return Ok((self.only(publisher), producer));
                }
                Err(error) => failures.push(error.of([server.url()])),
            }
        }
        Err(match failures.is_empty() {
            true => Error::refused("this takes a superuser's token, and there is none"),
            false => Error::gravest(&failures),
        })
    }

    /// What it trusts and demands. That form can change in any release.
    pub fn verifier(&self) -> &Verifier {
        &self.0.verifier
    }

    /// Its servers. That form can change in any release.
    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.0.provers.iter().filter_map(|prover| prover.server())
    }

    fn only(&self, server: Server) -> Self {
        let memory = Memory::Process(Default::default()).into();
        Self(Reader { provers: vec![Arc::new(server)], memory, ..self.0.clone() })
    }
}
