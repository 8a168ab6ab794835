//! Who is reading, by the token or the ticket that a request carries, and the routes that tickets need.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Query, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use sworn_policy::Quotas;
use sworn_store::{Audience, Snapshot, Ticket, User};

use crate::http::Shared;
use crate::node::Role;
use crate::refusal::{Refusal, bad_request, forbidden, unavailable};

const MAX_TICKET_STREAMS: usize = 64;

/// A reader of some streams.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) audience: Audience,
    /// Its name and its quotas, unless it is the public.
    pub(crate) user: Option<(String, Quotas)>,
    /// Whether it is known to be allowed every one of those streams, private or not.
    pub(crate) is_admitted: bool,
}

impl Shared {
    /// Who asks about the streams with these names. It takes a few lookups, and no thread of its own.
    pub(crate) fn caller(&self, headers: &HeaderMap, names: &[&str]) -> Result<Caller, Refusal> {
        let public = Caller { audience: Audience::Public, user: None, is_admitted: false };
        match (&self.node.role, credential(headers, "ticket")) {
            (Role::Publisher { .. }, _) if credential(headers, "bearer").is_none() => Ok(public),
            (Role::Publisher { .. }, _) => {
                let (snapshot, user) = self.user(headers)?;
                let own = Some((user.name.clone(), user.account.quotas));
                let audience = Audience::User(user);
                let is_admitted = names.iter().all(|name| snapshot.offer(name, &audience).is_ok());
                Ok(Caller { audience, user: own, is_admitted })
            }
            (Role::Mirror { token: Some(token), .. }, Some(ticket)) => {
                let ticket = BASE64_STANDARD.decode(ticket).unwrap_or_default();
                let text = String::from_utf8(ticket).unwrap_or_default();
                let ticket =
                    Ticket::open(&text, self.node.store.key(), token, SystemTime::now().into())
                        .map_err(forbidden)?;
                if ticket.is_outdated(self.node.latest.claims().iter().map(|claim| &**claim)) {
                    return Err(unavailable("the key that signed the ticket has been replaced"));
                }
                let admits = |name: &&str| {
                    self.node.latest.partitions(name).iter().any(|it| ticket.admits(&it.state))
                };
                let is_admitted = names.iter().all(admits);
                let Ticket { user, quotas, audience, .. } = ticket;
                Ok(Caller { audience, user: Some((user, quotas)), is_admitted })
            }
            (Role::Mirror { .. }, _) if credential(headers, "bearer").is_some() => {
                Err(misdirected())
            }
            (Role::Mirror { .. }, _) => Ok(public),
        }
    }

    /// The user whose token a request to a publisher carries, with the snapshot that says so.
    pub(crate) fn user(&self, headers: &HeaderMap) -> Result<(Snapshot, User), Refusal> {
        if matches!(self.node.role, Role::Mirror { .. }) {
            return Err(misdirected());
        }
        let unauthorised = |why: &str| {
            (StatusCode::UNAUTHORIZED, sworn_query::Refusal::new("token", why).to_string())
        };
        let token = credential(headers, "bearer").ok_or_else(|| {
            unauthorised("send the header Authorization: Bearer TOKEN; CREATE USER prints a token")
        })?;
        let refuse = |error| self.refusal(error);
        let snapshot = self.node.store.snapshot().map_err(refuse)?;
        let Some(user) = snapshot.user(token).map_err(refuse)? else {
            snapshot.record_refusal(&Audience::Public, None, None, "token").map_err(refuse)?;
            return Err(unauthorised("no user has that token"));
        };
        Ok((snapshot, user))
    }
}

/// What a request's `Authorization` header holds, if that is of this scheme.
pub fn credential<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (own, credential) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    own.eq_ignore_ascii_case(scheme).then_some(credential.trim())
}

fn misdirected() -> Refusal {
    (StatusCode::MISDIRECTED_REQUEST, "this is a mirror, which takes no writes and no tokens; use the publisher, and replace any token that was sent here".into())
}

/// The publisher's signed address. A mirror passes on the one that it has.
pub(crate) async fn publisher_address(
    State(shared): State<Arc<Shared>>,
) -> Result<String, Refusal> {
    match &shared.node.role {
        Role::Publisher { urls, .. } => {
            let signed =
                shared.node.store.snapshot().and_then(|it| it.attest_publisher_address(urls));
            signed.map_err(|error| shared.refusal(error))
        }
        Role::Mirror { lag, .. } => lag
            .publisher_address()
            .await
            .ok_or(unavailable("this mirror has not heard from the publisher yet")),
    }
}

/// By this, a page can tell its visitor whose site a key belongs to.
pub(crate) async fn key(State(shared): State<Arc<Shared>>) -> Result<String, Refusal> {
    match shared.node.role {
        Role::Publisher { .. } => Ok(shared.node.store.key().to_string()),
        Role::Mirror { .. } => Err((
            StatusCode::MISDIRECTED_REQUEST,
            "this is a mirror, which has no key of its own".into(),
        )),
    }
}

#[derive(Deserialize)]
pub(crate) struct Wanted {
    pub(crate) mirror: String,
    #[serde(default)]
    pub(crate) streams: String,
}

pub(crate) async fn ticket(
    State(shared): State<Arc<Shared>>,
    Query(Wanted { mirror, streams }): Query<Wanted>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let issue = move |shared: &Shared| {
        let (snapshot, user) = shared.user(&headers)?;
        let names = Vec::from_iter(streams.split_terminator(','));
        if names.len() > MAX_TICKET_STREAMS {
            return Err(bad_request(format!(
                "a ticket can name at most {MAX_TICKET_STREAMS} streams"
            )));
        }
        snapshot
            .issue_ticket(&user, mirror.trim_end_matches('/'), &names)
            .map_err(|error| shared.refusal(error))
    };
    shared.work(&shared.steppers, issue).await
}
