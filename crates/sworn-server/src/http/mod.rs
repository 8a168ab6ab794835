//! The HTTP routes of a publisher or a mirror, and what they share. `docs/reference/http.md` lists them.

mod api;
mod callers;
mod copying;
mod lanes;
mod proving;
mod reading;
mod watching;
mod writing;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use api::Api;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};
pub use callers::credential;
pub use lanes::Allowance;
use sworn_protocol::{header, metric, route};
use sworn_query::MAX_SQL_BYTES;
use sworn_store::{Error, Step, Stream};
use tokio::sync::Semaphore;
use tower_http::cors::{Any, CorsLayer};
pub use writing::{read_consents, survey_options};

use crate::committer::Committer;
use crate::http::callers::Caller;
use crate::http::copying::Pinned;
use crate::http::lanes::{Lanes, cores};
use crate::http::watching::Steps;
use crate::lessons::MAX_REPORT_BYTES;
use crate::listen::Listener;
use crate::node::{Node, Role};
use crate::refusal::{Refusal, failure, forbidden, internal, unavailable};
use crate::round::MAX_WANTS_BYTES;

const MAX_SCRIPTS: usize = 16;
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(7200);

pub(crate) struct Shared {
    pub(crate) node: Node,
    pub(crate) limits: Limits,
    pub(crate) steps: Steps,
    pub(crate) pinned: Pinned,
    pub(crate) lanes: Lanes,
    /// Turns for statements, which may spend most of their time waiting for a stream.
    pub(crate) provers: Arc<Semaphore>,
    /// Copies and producers each have a thread for each core, so that neither starves the other.
    pub(crate) steppers: Arc<Semaphore>,
    pub(crate) parsers: Arc<Semaphore>,
    pub(crate) copiers: Arc<Semaphore>,
    pub(crate) watchers: Semaphore,
    /// Counts KiB.
    pub(crate) queue: Arc<Semaphore>,
}

/// Serves what `extend` makes of a node's routes, until the process gets SIGINT or SIGTERM.
pub fn serve(
    node: Node,
    listener: Listener,
    limits: Limits,
    extend: impl FnOnce(Router, Api) -> Router,
) -> Result<(), crate::error::Error> {
    let latest = Arc::clone(&node.latest);
    let committer = node.committer().cloned();
    let stop = || {
        latest.close();
        committer.iter().for_each(Committer::stop);
    };
    listener.serve(router(node, limits, extend), stop)?;
    // A cluster's node may never lead again, and its audit events would wait for that.
    if let Some(committer) = &committer
        && committer.lock.store().spooled_bytes() > 0
        && let Err(error) = committer.write(|sealing| sealing.take(Step::Audit))
    {
        tracing::warn!("cannot seal the last audit events: {error}");
    }
    Ok(())
}

fn router(node: Node, limits: Limits, extend: impl FnOnce(Router, Api) -> Router) -> Router {
    let shared = Arc::new(Shared {
        lanes: Lanes::new(limits.query),
        node,
        limits,
        steps: Steps::default(),
        pinned: Pinned::default(),
        provers: Semaphore::new(MAX_SCRIPTS).into(),
        steppers: cores(),
        parsers: cores(),
        copiers: Semaphore::new(copying::MAX_COPIES).into(),
        watchers: Semaphore::new(limits.watchers),
        queue: Semaphore::new(limits.queue_bytes >> 10).into(),
    });
    // No cookie counts on these, so a page on any site can read only what it could with no browser.
    let any_origin = CorsLayer::new()
        .allow_origin(Any)
        .allow_headers([AUTHORIZATION])
        .expose_headers([HeaderName::from_static(header::BEHIND)])
        .max_age(PREFLIGHT_LIFETIME);
    let own = Router::new()
        .route(route::QUERY, post(reading::query))
        .route(route::WATCH, get(watching::watch))
        .route(route::CONSISTENCY, get(reading::consistency))
        .route(route::PUBLISHER, get(callers::publisher_address))
        .route(route::KEY, get(callers::key))
        .route(route::TICKETS, post(callers::ticket))
        .route_layer(any_origin)
        .route(route::HEALTH, get(healthz))
        .route(route::METRICS, get(metrics))
        .route(route::SQL, post(writing::sql))
        .route(route::CONSENTS, post(writing::consents))
        .route(route::COLUMNS, get(writing::columns))
        .route(route::REPEATS, post(writing::repeats))
        .route(route::ROWS, post(writing::rows))
        .route(route::BOOKMARK, get(writing::bookmark))
        .route(route::COPY, get(copying::one))
        .route(route::SHAPES, post(reading::shapes).layer(DefaultBodyLimit::max(MAX_REPORT_BYTES)))
        .route(route::COPY_ALL, post(copying::all).layer(DefaultBodyLimit::max(MAX_WANTS_BYTES)))
        .with_state(Arc::clone(&shared));
    extend(own, Api(Arc::clone(&shared))).layer(middleware::map_response_with_state(shared, finish))
}

/// A body that is SQL.
pub(crate) struct Sql(pub(crate) String);

impl<S: Send + Sync> FromRequest<S> for Sql {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Refusal> {
        DefaultBodyLimit::max(MAX_SQL_BYTES).apply(&mut request);
        String::from_request(request, state).await.map(Self).map_err(|why| match why.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                (status, format!("a query or a script can have at most {MAX_SQL_BYTES} bytes"))
            }
            status => (status, why.body_text()),
        })
    }
}

async fn finish(State(shared): State<Arc<Shared>>, mut response: Response) -> Response {
    let (status, headers) = (response.status(), response.headers_mut());
    shared.node.metrics.refusals.add(status.is_client_error().into());
    shared.node.metrics.failures.add(status.is_server_error().into());
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.extend(match status {
        StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            Some((RETRY_AFTER, 1.into()))
        }
        _ => None,
    });
    response
}

async fn metrics(State(shared): State<Arc<Shared>>) -> String {
    let watchers = shared.limits.watchers - shared.watchers.available_permits();
    let queued = shared.limits.queue_bytes - (shared.queue.available_permits() << 10);
    let costly = shared.lanes.costly() as u64;
    shared.node.metrics.render(shared.behind(&[]).is_some(), watchers, queued)
        + &metric("costly_queries", "gauge", "Queries that are running in a slow lane.", costly)
}

impl Shared {
    /// Why a mirror may not have the newest state of these streams or, with none, of any.
    pub(crate) fn behind(&self, streams: &[&str]) -> Option<String> {
        let Role::Mirror { lag, token, .. } = &self.node.role else { return None };
        if streams.is_empty() {
            // The reason could name a private stream.
            lag.behind(None)
                .map(|why| if token.is_some() { "its log says why".into() } else { why })
        } else {
            streams.iter().find_map(|name| lag.behind(Some(name)))
        }
    }

    /// Why a mirror has no news of any stream.
    pub(crate) fn cut_off(&self) -> Option<String> {
        let Role::Mirror { lag, .. } = &self.node.role else { return None };
        lag.cut_off()
    }

    /// Why a mirror has no news of this log in particular.
    pub(crate) fn trouble_with(&self, log: &str) -> Option<String> {
        let Role::Mirror { lag, .. } = &self.node.role else { return None };
        lag.trouble_with(log)
    }

    /// The headers of a binary reply about these streams.
    pub(crate) fn headers(&self, streams: &[&str]) -> HeaderMap {
        self.headers_saying(self.behind(streams))
    }

    pub(crate) fn headers_saying(&self, behind: Option<String>) -> HeaderMap {
        let binary = HeaderValue::from_static("application/octet-stream");
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, binary)]);
        let plain = behind.map(|why| why.replace(|c: char| !c.is_ascii_graphic(), " "));
        if let Some(why) = plain.and_then(|why| why.try_into().ok()) {
            headers.insert(header::BEHIND, why);
        }
        headers
    }

    /// Gives a publisher's head its cosignatures. A mirror's has those that it was sent.
    pub(crate) fn cosign(&self, stream: &mut Stream) {
        if let Role::Publisher { cosigning, .. } = &self.node.role {
            cosigning.attach(stream);
        }
    }

    /// Counts a query of the stream `name`, or a step of a continuous one, against its caller's quotas.
    pub(crate) fn charge(
        &self,
        caller: &Caller,
        name: Option<&str>,
        sql: &str,
        is_step: bool,
    ) -> Result<(), Refusal> {
        let Some(Err(refusal)) =
            caller.user.as_ref().map(|user| self.node.load.charge(user, is_step.then_some(sql)))
        else {
            return Ok(());
        };
        let recorded = self.node.store.snapshot().and_then(|snapshot| {
            snapshot.record_refusal(&caller.audience, name, Some(sql), refusal.rule)
        });
        Err(recorded.map_or_else(|error| self.refusal(error), |()| forbidden(refusal)))
    }

    /// Runs `job` on a blocking thread, when `pool` has a turn for it.
    pub(crate) async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        pool: &Arc<Semaphore>,
        job: impl FnOnce(&Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (turn, this) = (Arc::clone(pool).acquire_owned().await, Arc::clone(self));
        tokio::task::spawn_blocking(move || (job(&this), turn).0)
            .await
            .map_err(|error| internal(&error))?
    }

    /// How a read that failed is answered.
    pub(crate) fn refusal(&self, error: Error) -> Refusal {
        match (error, &self.node.role) {
            (Error::NoSuchStream(name), Role::Mirror { lag, token: None, .. })
                if !lag.is_withdrawn(&name) =>
            {
                let Some(why) = lag.behind(Some(&name)) else {
                    let why = format!("this mirror does not hold a stream named {name:?}");
                    return (StatusCode::NOT_FOUND, why);
                };
                unavailable(format!(
                    "this mirror is behind, and has no copy of {name:?} yet: {why}"
                ))
            }
            // One answer for both cases, so that a private stream's name stays private.
            (Error::NoSuchStream(name), _) => {
                let why = format!(
                    "there is no stream named {name:?} that this reader may read here; a stream is private until --public or GRANT SELECT"
                );
                forbidden(sworn_query::Refusal::new("grant", why))
            }
            (error, _) => failure(&error),
        }
    }
}

/// How much a server takes on before it refuses.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Watchers that are waiting for a step.
    pub watchers: usize,
    /// Bytes of rows that have been received and are not yet durable.
    pub queue_bytes: usize,
    /// What one query may take.
    pub query: Allowance,
}

/// Anyone may ask, so the answer names files and no stream.
async fn healthz(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let store = &shared.node.store;
    let files = BTreeSet::from_iter(store.damage().into_iter().map(|damage| damage.file));
    let files = files.iter().map(|file| {
        let inside = file.strip_prefix(store.dir()).ok();
        format!("damaged: {}\n", inside.map_or("a key".into(), |file| file.to_string_lossy()))
    });
    match String::from_iter(files.chain(store.clock_trouble().map(|why| why + "\n"))) {
        troubles if troubles.is_empty() => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles),
    }
}
