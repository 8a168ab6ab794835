//! The routes that prove a query once, and that a log has only grown.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use sworn_client::WriteId;
use sworn_client::internal::holds;
use sworn_proof::log::Extension;
use sworn_query::Question;
use sworn_query::codec::Writer;
use sworn_store::{Audience, Snapshot};

use crate::Role;
use crate::routes::{Refusal, Shared, bad_request};

/// How long a request is held for a stream or a write that the server may be about to get.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(crate) struct After {
    after: Option<String>,
}

pub(crate) async fn query(
    State(shared): State<Arc<Shared>>,
    Query(After { after }): Query<After>,
    sql: String,
) -> Result<(HeaderMap, Bytes), Refusal> {
    let after = after.map(|write| write.parse::<WriteId>()).transpose().map_err(bad_request)?;
    let question =
        shared.work(&shared.provers, move |_| Question::parse(&sql).map_err(bad_request)).await?;
    catch_up(&shared, &question.streams()).await?;
    if let Some(write) = after {
        shared
            .node
            .board
            .wait(&[write.stream()], PATIENCE, |claims| holds(&claims[0].state, &write))
            .await;
    }
    let prove = move |shared: &Shared| {
        let headers = shared.headers(&question.streams());
        let proof =
            shared.node.store.prove(&question, Audience::Public, &|stream| shared.cosign(stream));
        Ok((headers, shared.admit(proof.map_err(|error| shared.refusal(error))?)?))
    };
    shared.work(&shared.provers, prove).await
}

/// Gives a mirror that lacks one of these streams, or with none has nothing, a chance to copy.
pub(crate) async fn catch_up(shared: &Shared, streams: &[&str]) -> Result<(), Refusal> {
    let (board, Role::Mirror(standing)) = (&shared.node.board, &shared.node.role) else {
        return Ok(());
    };
    let is_empty = || streams.is_empty() && board.claims().is_empty();
    if is_empty() || streams.iter().any(|name| board.claim(name).is_none()) {
        standing.catch_up(streams, PATIENCE).await;
    }
    match standing.behind(None).filter(|_| is_empty()) {
        Some(why) => Err((
            StatusCode::SERVICE_UNAVAILABLE,
            format!("this mirror is behind, and has no copy of anything yet: {why}"),
        )),
        None => Ok(()),
    }
}

#[derive(Deserialize)]
pub(crate) struct Sizes {
    from: u64,
    to: u64,
}

pub(crate) async fn consistency(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(Sizes { from, to }): Query<Sizes>,
) -> Result<Vec<u8>, Refusal> {
    let prove = move |snapshot: &Snapshot| {
        let stream = snapshot.offer(&name, Audience::Public)?;
        let is_held = stream.claim.state.log_floor.max(1) <= from
            && from <= to
            && to <= stream.claim.checkpoint.size;
        Ok(is_held.then(|| Extension::prove(from, to, &snapshot.source(&stream))).transpose()?)
    };
    let extension = shared.work(&shared.steppers, |shared| {
        shared.node.store.read(prove).map_err(|error| shared.refusal(error))
    });
    let extension = extension
        .await?
        .ok_or_else(|| bad_request("the log here does not have those two sizes"))?;
    Ok(Writer::collect(|w| extension.encode(w)))
}
