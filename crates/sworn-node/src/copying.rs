//! The route from which mirrors copy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use sworn_engine::copy::Sender;
use sworn_store::{Error, Snapshot, Stream, write_frame};
use tokio::sync::OwnedSemaphorePermit;

use crate::routes::{Refusal, Shared, internal};

/// The most long copies at a time. Each holds a snapshot.
pub(crate) const MAX_COPIES: usize = 32;
/// A copy is sent in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;
/// How long a request waits for a new state, before it gets just a heartbeat.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(crate) struct Since {
    since: u64,
}

/// A copy that is under way. It takes a thread only while it makes a piece.
struct Copy {
    snapshot: Snapshot,
    stream: Stream,
    sender: Sender,
    _place: Option<OwnedSemaphorePermit>,
}

impl Copy {
    /// The next piece, and the copy if it has more.
    fn piece(mut self) -> Result<(Bytes, Option<Self>), Error> {
        let mut piece = Vec::new();
        while piece.len() < PIECE_BYTES {
            let Some(frame) = self.sender.next(&self.snapshot.source(&self.stream))? else {
                return Ok((piece.into(), None));
            };
            write_frame(&mut piece, &frame)
                .map_err(|error| sworn_proof::StorageError::Io(error.into()))?;
        }
        Ok((piece.into(), Some(self)))
    }
}

pub(crate) async fn copy(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(Since { since }): Query<Since>,
    headers: HeaderMap,
) -> Result<(HeaderMap, Body), Refusal> {
    let caller = shared.caller(&headers, &[&name])?;
    shared.node.board.outgrow(&name, caller.is_admitted, PATIENCE, since).await;
    let headers = shared.headers(&[&name]);
    let begin = move |shared: &Shared| {
        let snapshot = shared.node.store.snapshot()?;
        let mut stream = snapshot.disclose(&name, &caller.audience, since)?;
        shared.cosign(&mut stream);
        Copy { sender: Sender::new(stream.head.clone(), since)?, snapshot, stream, _place: None }
            .piece()
    };
    let begin = move |shared: &Shared| {
        let retried =
            |error: Error| if error.is_missing_file() { begin(shared) } else { Err(error) };
        begin(shared).or_else(retried).map_err(|error| shared.refusal(error))
    };
    let (first, rest) = shared.work(&shared.steppers, begin).await?;
    let Some(rest) = rest else { return Ok((headers, first.into())) };
    let busy = |_| {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_COPIES} copies are under way; try again"))
    };
    let rest = Copy {
        _place: Some(Arc::clone(&shared.copiers).try_acquire_owned().map_err(busy)?),
        ..rest
    };
    let pieces = futures_util::stream::try_unfold((Some(first), Some(rest)), |state| async {
        Ok::<_, io::Error>(match state {
            (Some(piece), rest) => Some((piece, (None, rest))),
            (None, None) => None,
            // If this fails, the mirror sees its frames stop short, and tries again.
            (None, Some(copy)) => {
                let (piece, rest) = tokio::task::spawn_blocking(|| copy.piece())
                    .await?
                    .map_err(|error| io::Error::other(internal(&error).1))?;
                Some((piece, (None, rest)))
            }
        })
    });
    Ok((headers, Body::from_stream(pieces)))
}
