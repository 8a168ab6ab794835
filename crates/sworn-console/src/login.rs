//! Signing in, and the sessions that come of it.
//!
//! A session's ID travels in a header and never in a cookie. A browser would send a cookie to every
//! port of the host, and with requests that other sites make.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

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
use crate::reply::{Problem, blocking, parse, respond};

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
    /// Of the random name that its browser gave. A browser's sessions all end together.
    browser: Option<Fingerprint>,
    since: (Instant, SystemTime),
    access: Access,
}

impl Session {
    /// The steady clock stops while a machine sleeps, and the wall clock can be set back.
    fn has_expired(&self) -> bool {
        self.since.0.elapsed().max(self.since.1.elapsed().unwrap_or_default()) >= LIFETIME
    }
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
        open.retain(|session| !session.has_expired());
        open
    }

    fn begin(&self, given: &str, browser: Option<String>) -> Result<String, Error> {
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
        let (browser, since) = (browser.map(Fingerprint::of), (Instant::now(), SystemTime::now()));
        open.push_back(Session { id: Fingerprint::of(&id), secret, browser, since, access });
        Ok(id)
    }

    /// What the session that a request names may do. It ends with its user.
    pub(super) fn find(&self, headers: &HeaderMap) -> Result<Access, Problem> {
        let id = headers.get(HEADER).map(Fingerprint::of);
        let is_named = |session: &&Session| Some(&session.id) == id.as_ref();
        let access = self.lasting().iter().find(is_named).map(|session| session.access.clone());
        let access = access.ok_or(Problem::SignedOut)?;
        match access.user() {
            Err(failure) if failure.kind() == ErrorKind::Refused => {
                self.end(headers, None);
                Err(Problem::SignedOut)
            }
            checked => Ok(checked.and(Ok(access))?),
        }
    }

    /// Ends the session that a request names, and all those of a browser.
    fn end(&self, headers: &HeaderMap, browser: Option<String>) {
        let (id, browser) =
            (headers.get(HEADER).map(Fingerprint::of), browser.map(Fingerprint::of));
        self.lasting().retain(|session| {
            Some(&session.id) != id.as_ref() && (browser.is_none() || session.browser != browser)
        });
    }
}

/// All that the page may know before it signs in.
pub(super) async fn auth(State(sessions): State<Arc<Sessions>>) -> Response {
    let takes = if matches!(sessions.auth, Auth::Token(_)) { "token" } else { "secret" };
    respond(Ok(json!({ "takes": takes, "demo": sessions.is_demo })))
}

pub(super) async fn login(State(sessions): State<Arc<Sessions>>, body: Bytes) -> Response {
    #[derive(Deserialize)]
    struct Login {
        secret: String,
        browser: Option<String>,
    }
    let begin = move || {
        let Login { secret, browser } = parse(&body)?;
        Ok(json!({ "session": sessions.begin(secret.trim(), browser)? }))
    };
    respond(blocking(begin).await)
}

pub(super) async fn logout(
    State(sessions): State<Arc<Sessions>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    #[derive(Deserialize)]
    struct Logout {
        browser: Option<String>,
    }
    sessions.end(&headers, parse(&body).ok().and_then(|logout: Logout| logout.browser));
    respond(Ok(json!({})))
}

pub(super) fn whoami(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    let user = access.user()?;
    Ok(json!({
        "user": user.as_ref().map(|user| &user.name),
        "max_queries": user.and_then(|user| user.account.quotas.queries),
        "may_govern": access.may_govern(),
        "may_audit": access.may_audit()?,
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
    route(move |access, request| Ok(handle(access, request)?))
}

/// The same, for a call that can fail in more ways.
pub(super) fn route<R: DeserializeOwned>(
    handle: impl Fn(&Access, R) -> Result<Json, Problem> + Clone + Send + Sync + 'static,
) -> Call {
    post(move |State(sessions): State<Arc<Sessions>>, headers: HeaderMap, body: Bytes| async move {
        respond(blocking(move || handle(&sessions.find(&headers)?, parse(&body)?)).await)
    })
}
