//! Signing in, and the sessions that come of it.
//!
//! A session's ID travels in a header and never in a cookie. A browser would send a cookie to every
//! port of the host, and with requests that other sites make.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use sworn_client::{Error, ErrorKind};
use sworn_types::sync::hold;

use super::access::{Access, Publisher};
use crate::access::Reader;
use crate::reply::{parse, respond};

/// Not `Authorization`, which a proxy in front may want for a login of its own.
const HEADER: &str = "sworn-session";
const LIFETIME: Duration = Duration::from_hours(12);
/// One more with the same secret ends the oldest, so nobody can crowd out another's.
const SESSIONS_PER_SECRET: usize = 32;

/// What it takes to sign in, and what that gives.
pub enum Auth {
    /// This secret gives all the rights of the command that made it.
    Secret(String, Arc<Reader>),
    /// A user's token gives that user's rights.
    Token(Arc<Publisher>),
}

/// Those who have signed in, oldest first.
pub struct Sessions {
    auth: Auth,
    is_demo: bool,
    open: Mutex<VecDeque<Session>>,
}

struct Session {
    id: Fingerprint,
    secret: Fingerprint,
    since: Instant,
    access: Access,
}

/// Secrets are compared by their hashes, so the time that it takes says nothing of them.
#[derive(PartialEq)]
struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(secret: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

/// 256 random bits, in hex.
pub(super) fn secret() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(hex::encode(bytes))
}

impl Sessions {
    pub(super) fn new(auth: Auth, is_demo: bool) -> Self {
        Self { auth, is_demo, open: Mutex::default() }
    }

    fn lasting(&self) -> MutexGuard<'_, VecDeque<Session>> {
        let mut open = hold(&self.open);
        open.retain(|session| session.since.elapsed() < LIFETIME);
        open
    }

    fn begin(&self, given: &str) -> Result<String, Error> {
        let access = match &self.auth {
            Auth::Secret(own, reader) if Fingerprint::of(own) == Fingerprint::of(given) => {
                Access::Reader(Arc::clone(reader))
            }
            Auth::Secret(..) => {
                return Err(Error::refused(
                    "that is not this console's secret; each start prints a new link",
                ));
            }
            Auth::Token(publisher) => Access::User(Arc::clone(publisher), given.to_owned()),
        };
        access.user()?;
        let (id, secret, mut open) = (secret()?, Fingerprint::of(given), self.lasting());
        let mut own = open.iter().enumerate().filter(|(_, session)| session.secret == secret);
        if let Some((oldest, _)) = own.nth_back(SESSIONS_PER_SECRET - 1) {
            open.remove(oldest);
        }
        open.push_back(Session { id: Fingerprint::of(&id), secret, since: Instant::now(), access });
        Ok(id)
    }

    /// What the session that a request names may do. It ends with its user.
    pub(super) fn find(&self, headers: &HeaderMap) -> Result<Option<Access>, Error> {
        let id = headers.get(HEADER).map(Fingerprint::of);
        let is_named = |session: &&Session| Some(&session.id) == id.as_ref();
        let access = self.lasting().iter().find(is_named).map(|session| session.access.clone());
        match access.as_ref().map(Access::user) {
            Some(Err(failure)) if failure.kind() == ErrorKind::Refused => {
                self.end(headers);
                Ok(None)
            }
            checked => checked.transpose().and(Ok(access)),
        }
    }

    fn end(&self, headers: &HeaderMap) {
        let id = headers.get(HEADER).map(Fingerprint::of);
        self.lasting().retain(|session| Some(&session.id) != id.as_ref());
    }
}

/// All that the page may know before it signs in.
pub(super) async fn auth(State(sessions): State<Arc<Sessions>>) -> Response {
    let takes = if matches!(sessions.auth, Auth::Token(_)) { "token" } else { "secret" };
    respond(move || Ok(Some(json!({ "takes": takes, "demo": sessions.is_demo })))).await
}

pub(super) async fn login(State(sessions): State<Arc<Sessions>>, body: Bytes) -> Response {
    #[derive(Deserialize)]
    struct Login {
        secret: String,
    }
    respond(move || {
        let id = sessions.begin(parse::<Login>(&body)?.secret.trim())?;
        Ok(Some(json!({ "session": id })))
    })
    .await
}

pub(super) async fn logout(State(sessions): State<Arc<Sessions>>, headers: HeaderMap) -> Response {
    sessions.end(&headers);
    respond(|| Ok(Some(json!({})))).await
}

pub(super) fn whoami(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    Ok(json!({
        "user": access.user()?.map(|user| user.name),
        "key": access.key().to_string(),
        "sources": access.sources(),
    }))
}

/// The route of one call.
pub type Call = MethodRouter<Arc<Sessions>>;

/// A route that only a session reaches.
pub fn call<R: DeserializeOwned>(
    handle: impl Fn(&Access, R) -> Result<Json, Error> + Clone + Send + Sync + 'static,
) -> Call {
    post(move |State(sessions): State<Arc<Sessions>>, headers: HeaderMap, body: Bytes| {
        respond(move || match sessions.find(&headers)? {
            Some(access) => handle(&access, parse(&body)?).map(Some),
            None => Ok(None),
        })
    })
}
