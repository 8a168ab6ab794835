//! What a session may read and change. Every answer that leaves here has passed the verifier.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use sworn_client::{Answer, Client, Error, ErrorKind, PublicKey};
use sworn_edge::{AppCommand, Controller};
use sworn_policy::AUDIT;
use sworn_protocol::OutcomeBody;
use sworn_query::{Question, Refusal};
use sworn_server::Api;
use sworn_store::{Store, User};
use sworn_verify::Verifier;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// Verifying is a reader's work, so a publisher does it only for so many proofs, of up to this size.
const VERIFIERS: usize = 2;
const MAX_PROOF_BYTES: usize = 64 << 20;

/// A session's rights. Its methods block.
#[derive(Clone)]
pub enum Access {
    /// Those of the flags of `sworn console`.
    Reader(Arc<Reader>),
    /// Those of a token, at the publisher that serves the console.
    User(Arc<Publisher>, String),
}

/// A reader who runs a console of their own.
pub struct Reader {
    /// What verifies each answer,
    pub client: Client,
    /// under this key.
    pub key: PublicKey,
    /// The data directory, unless it asks servers.
    pub dir: Option<PathBuf>,
    /// Where its changes go.
    pub admin: Box<dyn Admin>,
}

/// A way to change what a publisher holds.
pub trait Admin: Send + Sync {
    /// Runs statements.
    fn execute(&self, script: &str) -> Result<OutcomeBody, Error>;

    /// Has the controller run a command.
    fn run_app_command(&self, command: AppCommand) -> Result<OutcomeBody, Error>;
}

/// Changes go to its publisher, and never to a mirror, which must not see its token.
impl Admin for Client {
    fn execute(&self, script: &str) -> Result<OutcomeBody, Error> {
        self.at_publisher()?.1.execute(script).map(OutcomeBody::from)
    }

    fn run_app_command(&self, command: AppCommand) -> Result<OutcomeBody, Error> {
        let command = serde_json::to_vec(&command).map_err(Error::failed)?;
        self.at_publisher()?.1.run_app_command(&command).map(OutcomeBody::from)
    }
}

/// The publisher that serves a console.
pub struct Publisher {
    api: Api,
    controller: Controller,
    key: PublicKey,
    /// Those that it trusts for TLS, as PEM, if not the public ones.
    authorities: Option<Vec<u8>>,
    verifiers: Semaphore,
}

impl Publisher {
    /// The one that has this key, and trusts these authorities for TLS.
    pub fn new(
        api: Api,
        controller: Controller,
        key: PublicKey,
        authorities: Option<Vec<u8>>,
    ) -> Arc<Self> {
        Arc::new(Self { api, controller, key, authorities, verifiers: Semaphore::new(VERIFIERS) })
    }

    /// Those of the streams whose logs no longer have the sizes `seen`, once there are any.
    pub(super) async fn await_change(
        &self,
        token: &str,
        seen: &BTreeMap<String, u64>,
        patience: Duration,
    ) -> Result<Vec<String>, Error> {
        self.api.await_change(token, seen, patience).await.map_err(failure)
    }

    fn query(&self, token: &str, sql: &str) -> Result<Answer, Error> {
        Question::parse(sql).map_err(Error::invalid)?;
        let runtime = Handle::current();
        let _turn = runtime.block_on(self.verifiers.acquire());
        let proof = runtime.block_on(self.api.query(token, sql.to_owned())).map_err(failure)?;
        let proof = runtime.block_on(axum::body::to_bytes(proof, MAX_PROOF_BYTES)).map_err(|_| {
            Error::invalid(format!(
                "the proof takes over {}, which is more than a publisher verifies for its console; \
                 narrow the query, or run `sworn console` on your own machine",
                sworn_client::verdict::bytes(MAX_PROOF_BYTES)
            ))
        })?;
        let verifier = Verifier { is_own: true, ..Verifier::new((*self.key).clone()) };
        let sql = sql.to_owned();
        let verify = move || sworn_client::verify_from(&proof[..], &verifier, Some(&sql), None);
        runtime.block_on(self.api.compute(verify)).map_err(failure)?
    }
}

impl Access {
    /// The key that answers must be signed with.
    pub(super) fn key(&self) -> &PublicKey {
        match self {
            Self::Reader(reader) => &reader.key,
            Self::User(publisher, _) => &publisher.key,
        }
    }

    /// The user who has its token by now, if it is a user's.
    pub(super) fn user(&self) -> Result<Option<User>, Error> {
        match self {
            Self::Reader(_) => Ok(None),
            Self::User(publisher, token) => publisher.api.user(token).map(Some).map_err(failure),
        }
    }

    /// Whether it is the owner or a superuser. If the publisher cannot be asked, it may be.
    pub(super) fn may_govern(&self) -> bool {
        !is_refused(&self.run_app_command(AppCommand::List))
    }

    /// Whether it may read the audit trail, which is in no list. A reader would have to spend a
    /// query to find out, so any with a token is taken to.
    pub(super) fn may_audit(&self) -> Result<bool, Error> {
        match self {
            Self::Reader(reader) => {
                Ok(reader.dir.is_some() || !is_refused(&reader.client.at_publisher()))
            }
            Self::User(publisher, token) => publisher.api.may_read(token, AUDIT).map_err(failure),
        }
    }

    /// The ticket with which it can read private streams at the mirror at `url`. A reader of
    /// servers needs none, as its client fetches its own.
    pub(super) fn ticket(&self, url: &str) -> Result<Option<String>, Error> {
        match self {
            Self::Reader(reader) => {
                let issue =
                    |dir| Store::open(dir)?.snapshot()?.issue_ticket(&User::owner(), url, &[]);
                reader.dir.as_deref().map(issue).transpose().map_err(Error::failed)
            }
            Self::User(publisher, token) => Handle::current()
                .block_on(publisher.api.ticket(token, url))
                .map(Some)
                .map_err(failure),
        }
    }

    /// The directory or the servers that a reader asks.
    pub(super) fn sources(&self) -> Vec<String> {
        match self.reader() {
            Some(Reader { dir: Some(dir), .. }) => vec![dir.display().to_string()],
            Some(Reader { client, .. }) => {
                client.each_server().map(|(url, _)| url.to_owned()).collect()
            }
            None => Vec::new(),
        }
    }

    /// The servers that someone else could ask for the same answers, and what to demand of those.
    pub(super) fn way_in(&self) -> Result<(Vec<String>, Verifier), Error> {
        let (servers, verifier) = match self {
            Self::Reader(reader) => (
                Vec::from_iter(reader.client.servers().map(|it| it.url().to_owned())),
                reader.client.verifier().clone(),
            ),
            Self::User(publisher, _) => (
                publisher.api.urls().iter().take(1).cloned().collect(),
                Verifier::new((*publisher.key).clone()),
            ),
        };
        let why = "a link needs a server that a browser can ask; run `sworn serve --url URL`, and share through that";
        (!servers.is_empty()).then_some((servers, verifier)).ok_or(Error::invalid(why))
    }

    pub(super) fn reader(&self) -> Option<&Reader> {
        if let Self::Reader(reader) = self { Some(reader) } else { None }
    }

    pub(super) fn authorities(&self) -> Option<&[u8]> {
        if let Self::User(publisher, _) = self { publisher.authorities.as_deref() } else { None }
    }

    /// A query that is `at_publisher` can ask about what no mirror holds, such as the audit trail.
    pub(super) fn query(&self, sql: &str, at_publisher: bool) -> Result<Answer, Error> {
        match self {
            Self::Reader(reader) if at_publisher && reader.dir.is_none() => {
                reader.client.at_publisher()?.0.query(sql)
            }
            Self::Reader(reader) => reader.client.query(sql),
            Self::User(publisher, token) => publisher.query(token, sql),
        }
    }

    pub(super) fn execute(&self, script: &str) -> Result<OutcomeBody, Error> {
        match self {
            Self::Reader(reader) => reader.admin.execute(script),
            Self::User(publisher, token) => {
                let report =
                    Handle::current().block_on(publisher.api.execute(token, script.into()));
                report.map(OutcomeBody::from).map_err(failure)
            }
        }
    }

    /// Has the controller run a command.
    pub(super) fn run_app_command(&self, command: AppCommand) -> Result<OutcomeBody, Error> {
        match self {
            Self::Reader(reader) => reader.admin.run_app_command(command),
            Self::User(publisher, _) if self.user()?.is_some_and(|user| user.is_superuser) => {
                publisher.controller.execute(command).map_err(Error::from)
            }
            Self::User(..) => Err(Error::refused(Refusal::new(
                "superuser",
                "only a superuser may see applications and their devices",
            ))),
        }
    }
}

fn is_refused<T>(outcome: &Result<T, Error>) -> bool {
    outcome.as_ref().is_err_and(|why| why.kind() == ErrorKind::Refused)
}

fn failure((status, why): (StatusCode, String)) -> Error {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::refused(why),
        _ if status.is_client_error() => Error::invalid(why),
        _ => Error::failed(why),
    }
}
