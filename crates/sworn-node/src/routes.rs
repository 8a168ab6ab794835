//! The HTTP routes. `docs/servers.md` describes them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use serde::Deserialize;
use sworn_client::internal::BEHIND_HEADER;
use sworn_engine::copy;
use sworn_proof::{Hash, StorageError, log};
use sworn_query::codec::Writer;
use sworn_query::{MAX_SQL_BYTES, Question};
use sworn_store::{Audience, Error, Snapshot, Store, write_frame};
use tokio::sync::{Semaphore, mpsc};

use crate::Node;

/// How long a mirror holds a request for a stream that it may be about to get.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(5);
/// A copy is sent in pieces of this size, and dropped if its reader takes none for this long.
const PIECE_BYTES: usize = 256 << 10;
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_COPIES: usize = 32;

struct Shared {
    node: Node,
    /// Proofs are made one a core, which bounds the memory that they take while being made.
    provers: Arc<Semaphore>,
    copiers: Arc<Semaphore>,
}

/// A status and a message for the reader.
type Refusal = (StatusCode, String);

pub(crate) fn router(node: Node) -> Router {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let shared = Arc::new(Shared {
        node,
        provers: Semaphore::new(cores.max(2)).into(),
        copiers: Semaphore::new(MAX_COPIES).into(),
    });
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .route("/v1/query", post(query).layer(DefaultBodyLimit::max(MAX_SQL_BYTES)))
        .route("/v1/streams/{name}/consistency", get(consistency))
        .route("/v1/streams/{name}/copy", get(copy))
        .layer(middleware::map_response_with_state(Arc::clone(&shared), finish))
        .with_state(shared)
}

async fn finish(State(shared): State<Arc<Shared>>, mut response: Response) -> Response {
    shared.node.metrics.refusals.add(response.status().is_client_error().into());
    shared.node.metrics.failures.add(response.status().is_server_error().into());
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn metrics(State(shared): State<Arc<Shared>>) -> String {
    shared.node.metrics.render(shared.behind(None).is_some())
}

async fn query(State(shared): State<Arc<Shared>>, sql: String) -> Result<Response, Refusal> {
    let question = shared
        .work(move |_| Ok(Question::parse(&sql)))
        .await?
        .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    let stream = question.stream().map(str::to_owned);
    if let Some(standing) = &shared.node.standing {
        let name = stream.clone();
        let is_held = move |store: &Store| match name {
            Some(name) => Ok(store.snapshot(&name, Audience::Public)?.is_some()),
            None => Ok(!store.names()?.is_empty()),
        };
        if !shared.work(is_held).await? {
            standing.catch_up(CATCH_UP_PATIENCE).await;
        }
    }
    let behind = shared.behind(stream.as_deref());
    let proof = shared.work(move |store| store.prove(&question, Audience::Public)).await?;
    shared.node.metrics.proofs.add(1);
    shared.node.metrics.proof_bytes.add(proof.len());

    let mut response = proof.into_response();
    let plain =
        |why: String| HeaderValue::try_from(why.replace(|c: char| !c.is_ascii_graphic(), " ")).ok();
    response
        .headers_mut()
        .extend(behind.and_then(plain).map(|why| (HeaderName::from_static(BEHIND_HEADER), why)));
    Ok(response)
}

#[derive(Deserialize)]
struct Sizes {
    from: u64,
    to: u64,
}

async fn consistency(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(Sizes { from, to }): Query<Sizes>,
) -> Result<Vec<u8>, Refusal> {
    let proof = shared.work(move |store| {
        let Snapshot { claim, source, .. } = public_snapshot(store, name)?;
        let is_held = 1 <= from && from <= to && to <= claim.checkpoint.size;
        Ok(is_held.then(|| log::prove_extension(from, to, &source)).transpose()?)
    });
    let proof = proof
        .await?
        .ok_or((StatusCode::BAD_REQUEST, "the log here has not had those two sizes".into()))?;
    Ok(Writer::collect(|w| w.list(&proof, Hash::encode)))
}

#[derive(Deserialize)]
struct Since {
    since: u64,
}

async fn copy(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(Since { since }): Query<Since>,
) -> Result<Response, Refusal> {
    let busy = |_| {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_COPIES} copies are under way; try again"))
    };
    let permit = Arc::clone(&shared.copiers).try_acquire_owned().map_err(busy)?;
    let Snapshot { head, source, .. } =
        shared.work(move |store| public_snapshot(store, name)).await?;
    let (sender, mut receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let mut out = io::BufWriter::with_capacity(PIECE_BYTES, Pieces(sender));
        let mut emit = |frame: Vec<u8>| {
            write_frame(&mut out, &frame).map_err(|error| StorageError::Io(error.into()))
        };
        if let Err(error) = copy::send(&head, &source, since, &mut emit) {
            // The mirror sees its frames stop short, and tries again.
            tracing::warn!("a copy was cut short: {error}");
        }
        drop((out, permit));
    });
    let pieces = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|piece| piece.map(Ok::<Bytes, io::Error>))
    });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(pieces)).into_response())
}

/// Writes from a blocking thread into a response's body.
struct Pieces(mpsc::Sender<Bytes>);

impl io::Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        let sent = tokio::runtime::Handle::current()
            .block_on(self.0.send_timeout(Bytes::copy_from_slice(piece), STALL_TIMEOUT));
        sent.map(|()| piece.len()).map_err(|_| io::Error::other("its reader stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn public_snapshot(store: &Store, name: String) -> Result<Snapshot, Error> {
    store.snapshot(&name, Audience::Public)?.ok_or(Error::NoSuchStream(name))
}

impl Shared {
    fn behind(&self, stream: Option<&str>) -> Option<String> {
        self.node.standing.as_ref()?.behind(stream)
    }

    /// Runs `job` on a blocking thread, when a core is free.
    async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (permit, store) =
            (Arc::clone(&self.provers).acquire_owned().await, Arc::clone(&self.node.store));
        let outcome = tokio::task::spawn_blocking(move || (job(&store), permit).0).await;
        outcome.map_err(|error| internal(&error))?.map_err(|error| self.refusal(&error))
    }

    fn refusal(&self, error: &Error) -> Refusal {
        match error {
            // One answer for both cases, so that a private stream's name stays private.
            Error::NoSuchStream(name) if self.node.standing.is_none() => (
                StatusCode::FORBIDDEN,
                format!(
                    "there is no public stream named {name:?}; a stream is private until it is ingested with --public"
                ),
            ),
            Error::NoSuchStream(name) => match self.behind(Some(name)) {
                Some(why) => (
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("this mirror is behind, and has no copy of {name:?} yet: {why}"),
                ),
                None => (
                    StatusCode::NOT_FOUND,
                    format!("this mirror does not hold a stream named {name:?}"),
                ),
            },
            error if error.is_bad_input() => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
            error => internal(error),
        }
    }
}

/// The cause may name the server's files, so it goes only to the log.
fn internal(error: &dyn std::error::Error) -> Refusal {
    tracing::error!("a request failed: {error}");
    (StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its log says why".into())
}
