//! How a request is turned down.

use axum::http::StatusCode;
use sworn_store::{Error, Fault};

/// A status and a message for the client.
pub(crate) type Refusal = (StatusCode, String);

/// How a request that failed is answered, if nothing about it is secret.
pub(crate) fn failure(error: &Error) -> Refusal {
    match (error, error.fault()) {
        (Error::KeyReused | Error::BookmarkMoved | Error::LoadedMeanwhile, _) => {
            (StatusCode::CONFLICT, error.to_string())
        }
        (Error::Unshared(_) | Error::Conflict, _) => unavailable(error),
        (Error::TimeInDoubt { .. } | Error::Outlived(_), _) => unavailable(error),
        (_, Fault::Policy) => forbidden(error),
        (_, Fault::Input) => unprocessable(error),
        _ if error.is_disk_full() => {
            tracing::error!("a write failed: {error}");
            (StatusCode::INSUFFICIENT_STORAGE, "the server's disk is full".into())
        }
        _ => internal(error),
    }
}

pub(crate) fn forbidden(why: impl ToString) -> Refusal {
    (StatusCode::FORBIDDEN, why.to_string())
}

pub(crate) fn bad_request(why: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, why.to_string())
}

pub(crate) fn too_large(why: impl ToString) -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, why.to_string())
}

pub(crate) fn unprocessable(why: impl ToString) -> Refusal {
    (StatusCode::UNPROCESSABLE_ENTITY, why.to_string())
}

pub(crate) fn unavailable(why: impl ToString) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_string())
}

/// The cause may name the server's files, so it goes only to the log.
pub(crate) fn internal(error: &dyn std::error::Error) -> Refusal {
    tracing::error!("a request failed: {error}");
    (StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its log says why".into())
}
