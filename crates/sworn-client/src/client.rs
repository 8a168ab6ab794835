//! Asking servers, and judging whether what they prove is fresh and continues what was seen.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sworn_proof::wire::Proof;
use sworn_proof::{Claim, Rejection};
use sworn_query::Question;

use crate::answer::{Answer, PublicKey};
use crate::error::{Error, ErrorKind};
use crate::memory::Memory;
use crate::transport::Server;

/// How long to wait for a server that is still starting, when there is no other to try.
const STARTUP_PATIENCE: Duration = Duration::from_secs(2);

/// A reader of one publisher's streams, through any of its servers.
///
/// It remembers the newest checkpoint that it has seen of each stream, and refuses an answer
/// from an older or a forked one.
#[derive(Debug)]
pub struct Client {
    key: PublicKey,
    servers: Vec<Server>,
    max_age: Duration,
    memory: Memory,
}

/// Sets up a [`Client`].
#[derive(Clone, Debug)]
pub struct ClientBuilder {
    key: PublicKey,
    urls: Vec<String>,
    max_age: Duration,
    state_dir: Option<PathBuf>,
    authorities: Option<Vec<u8>>,
}

impl ClientBuilder {
    /// Adds a publisher or a mirror. Servers are tried in order until one gives a sound answer.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.urls.push(url.into());
        self
    }

    /// Refuses an answer that the publisher last vouched for longer ago than this, by this
    /// machine's clock. It is 60 seconds unless set.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age, ..self }
    }

    /// Keeps remembered checkpoints in `dir`, so that they outlive the client.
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
            Ok(Server::new(url, self.authorities.as_deref())?.with_patience(patience))
        };
        let servers = self.urls.iter().map(server).collect::<Result<_, Error>>()?;
        let memory =
            self.state_dir.map_or_else(|| Memory::Process(Default::default()), Memory::Directory);
        Ok(Client { key: self.key, servers, max_age: self.max_age, memory })
    }
}

impl Client {
    /// Starts to set up a reader of the streams that `key` signs.
    pub fn builder(key: PublicKey) -> ClientBuilder {
        ClientBuilder {
            key,
            urls: Vec::new(),
            max_age: Duration::from_secs(60),
            state_dir: None,
            authorities: None,
        }
    }

    /// Answers `SELECT`, `EXPLAIN`, `DESCRIBE` or `SHOW STREAMS`.
    pub fn query(&self, sql: &str) -> Result<Answer, Error> {
        let question = Question::parse(sql).map_err(Error::sql)?;
        let seen = question
            .stream()
            .map(|name| self.memory.recall(name, &self.key.0))
            .transpose()?
            .flatten();
        let mut failures = Vec::new();
        for server in &self.servers {
            match self.ask(server, &question, seen.as_ref()) {
                Ok(mut answer) => {
                    answer.warnings.extend(failures.iter().map(Error::to_string));
                    answer.warnings.extend(
                        self.remember(&question, &answer, seen.as_ref())
                            .err()
                            .map(|error| error.to_string()),
                    );
                    return Ok(answer);
                }
                // This was verified, so no other server would say otherwise.
                Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
                Err(error) => {
                    failures.push(Error::new(error.kind(), format!("{}: {error}", server.url())))
                }
            }
        }
        Err(Error::gravest(&failures))
    }

    fn ask(
        &self,
        server: &Server,
        question: &Question,
        seen: Option<&Claim>,
    ) -> Result<Answer, Error> {
        let reply = server.query(question.sql())?;
        let mut answer = Answer::new(reply.proof, &self.key, Some(question))?;
        let behind = reply.behind.map(|why| format!("it says that it is behind: {why}"));
        let stale = |what: String| {
            Error::new(
                ErrorKind::Stale,
                behind.iter().fold(what, |what, behind| format!("{what}; {behind}")),
            )
        };

        if let (Some(seen), [claim]) = (seen, answer.verified.claims.as_slice())
            && is_older(claim, seen, server)?
        {
            return Err(stale(format!(
                "the answer is from before a checkpoint that this reader saw, sealed at {}",
                seen.state.sealed
            )));
        }
        check_age(&answer, self.max_age).map_err(|error| stale(error.to_string()))?;
        answer.warnings.extend(behind.map(|behind| format!("{}: {behind}", server.url())));
        Ok(answer)
    }

    fn remember(
        &self,
        question: &Question,
        answer: &Answer,
        seen: Option<&Claim>,
    ) -> Result<(), Error> {
        let proof = Proof::parse(answer.proof()).map_err(Error::rejected)?;
        match (question.stream(), proof.parts.as_slice(), answer.verified.claims.as_slice()) {
            (Some(_), [part], [claim])
                if seen.is_none_or(|seen| seen.checkpoint != claim.checkpoint) =>
            {
                self.memory.advance(
                    seen,
                    &part.head().map_err(Error::rejected)?,
                    claim,
                    &self.key.0,
                )
            }
            _ => Ok(()),
        }
    }
}

/// Refuses an answer that the publisher last vouched for more than `max_age` ago.
pub fn check_age(answer: &Answer, max_age: Duration) -> Result<(), Error> {
    match answer.as_of().and_then(|as_of| SystemTime::now().duration_since(as_of).ok()) {
        Some(age) if age > max_age => Err(Error::new(
            ErrorKind::Stale,
            format!("the answer is {age:.1?} old, and the limit is {max_age:?}"),
        )),
        _ => Ok(()),
    }
}

/// Whether `claim` is from before `seen`. If it is not, it must continue the same history.
fn is_older(claim: &Claim, seen: &Claim, server: &Server) -> Result<bool, Error> {
    let (now, before) = (claim.checkpoint, seen.checkpoint);
    if claim.state.origin != seen.state.origin {
        // The name went to a new stream, and the newer of the two is the one that counts.
        return Ok(claim.state.started <= seen.state.started);
    } else if now.size < before.size {
        return Ok(true);
    }
    let proof = if now.size > before.size {
        server.consistency(&claim.state.name, before.size, now.size)?
    } else {
        Vec::new()
    };
    now.extends(&before, &proof)
        .then_some(false)
        .ok_or_else(|| Error::rejected(Rejection::Forked(before.size)))
}
