//! Replying to the page's calls: JSON in and out, on a thread that may block.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use sworn_client::{Error, ErrorKind};
use sworn_files::printable;
use tokio::sync::Semaphore;

/// A call blocks its thread while a publisher's handlers use others of the same pool, so calls must
/// never be able to fill it.
static PERMITS: Semaphore = Semaphore::const_new(64);

pub(super) fn parse<R: DeserializeOwned>(body: &[u8]) -> Result<R, Error> {
    serde_json::from_slice(body)
        .map_err(|why| Error::invalid(format!("the request cannot be read: {why}")))
}

/// Why a call gives nothing.
pub(super) enum Problem {
    /// The request names no session that lasts.
    SignedOut,
    /// A query reads a stream that is not listed for this session. Those that are `near` it are.
    Unlisted {
        stream: String,
        near: Vec<String>,
        error: Error,
    },
    Other(Error),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Does `work` on a thread that may block.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let permit = PERMITS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || (work(), permit).0).await;
    outcome.unwrap_or_else(|error| Err(Error::failed(error).into()))
}

pub(super) fn respond(outcome: Result<Json, Problem>) -> Response {
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(Problem::SignedOut) => {
            (StatusCode::UNAUTHORIZED, json!({ "kind": "signed-out", "message": "sign in first" }))
        }
        Err(Problem::Unlisted { stream, near, error }) => {
            let (stream, message) = (printable(&stream), legible(&error.to_string()));
            let body =
                json!({ "kind": "unlisted", "message": message, "stream": stream, "near": near });
            (StatusCode::NOT_FOUND, body)
        }
        Err(Problem::Other(failure)) => (name(failure.kind()).1, describe(&failure)),
    };
    (status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

/// A failure, as the page takes it.
pub(super) fn describe(failure: &Error) -> Json {
    json!({ "kind": name(failure.kind()).0, "message": legible(&failure.to_string()) })
}

fn name(kind: ErrorKind) -> (&'static str, StatusCode) {
    match kind {
        ErrorKind::Invalid => ("invalid", StatusCode::UNPROCESSABLE_ENTITY),
        ErrorKind::Refused => ("refused", StatusCode::FORBIDDEN),
        ErrorKind::Rejected => ("rejected", StatusCode::BAD_GATEWAY),
        ErrorKind::Stale => ("stale", StatusCode::BAD_GATEWAY),
        _ => ("failed", StatusCode::BAD_GATEWAY),
    }
}

/// Lines with nothing in them that would reorder or hide their neighbours.
pub(super) fn legible(text: &str) -> String {
    Vec::from_iter(text.lines().map(printable)).join("\n")
}
