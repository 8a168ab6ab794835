//! The routes that take a token: rows, bookmarks and statements.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use sworn_client::internal::{
    KEY_HEADER, KEY_RULE, MAX_BODY_BYTES, Provenance, ReceiptBody, ScriptBody, is_key, write_id,
};
use sworn_formats::{Input, Options, Survey};
use sworn_store::{Bookmark, Delivery, Error, IdempotencyKey, Snapshot, Stream, User};
use tokio::sync::OwnedSemaphorePermit;

use crate::Role;
use crate::committer::Committer;
use crate::routes::{Refusal, Shared, bad_request, internal};

/// The most rows times columns of one request. A null takes no room in a body, but does in memory.
const MAX_CELLS: u64 = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// How rows are read for a stream that has this state.
pub fn survey_options(state: &sworn_proof::State) -> Options {
    let (schema, existing) = (&state.schema, state.inputs());
    let time = existing
        .iter()
        .map(|field| &field.name)
        .find(|name| schema.find(name) == Some(schema.time()));
    Options {
        time: time.cloned(),
        fixed: !state.settings.evolves,
        computed: state.formulas.iter().map(|(id, _)| schema.list(&[*id])).collect(),
        existing,
        ..Options::default()
    }
}

pub(crate) async fn rows(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(provenance): Query<Provenance>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let (token, stream) = (token(&shared, &headers)?, name.clone());
    let (user, stream) = shared
        .work(&shared.parsers, move |shared| producer(&snapshot(shared)?, &token, &stream))
        .await?;
    let key =
        headers.get(KEY_HEADER).map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let Provenance { file, lines_skipped, bookmark, from, to } = provenance;
    let bookmark = bookmark.map(|name| Bookmark { name, from, to });
    let marks = bookmark.iter().flat_map(|mark| [&mark.name, &mark.to]);
    if !key.iter().chain(marks).all(|text| is_key(text)) {
        return Err(bad_request(KEY_RULE));
    } else if headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the rows uncompressed".into()));
    }
    let slow =
        |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {BODY_TIMEOUT:?}"));
    let (body, mut room) =
        tokio::time::timeout(BODY_TIMEOUT, receive(&shared, body)).await.map_err(slow)??;

    let parse = move |shared: &Shared| {
        let key = key.map(|key| IdempotencyKey::new(&key, &body));
        let input = Input::from_bytes(file.as_deref().unwrap_or("the body"), body);
        let input = input.skipping_lines(lines_skipped.min(1 << 62));
        let unreadable =
            |why: sworn_formats::Error| (StatusCode::UNPROCESSABLE_ENTITY, why.to_string());
        let survey = Survey::new(vec![input], &survey_options(&stream.claim.state), &|_| {})
            .map_err(unreadable)?;
        let cells = survey.rows()
            * survey.fields().len().max(stream.claim.state.schema.types().len()) as u64;
        if cells > MAX_CELLS {
            return Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("one write can have at most {MAX_CELLS} values, nulls included"),
            ));
        }
        grow(shared, &mut room, 8 * cells as usize)?;
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        survey.read(&|_| {}, keep).map_err(unreadable)?;
        Ok((
            Delivery {
                stream: name,
                user,
                fields: survey.fields().to_vec(),
                batches,
                key,
                bookmark,
            },
            room,
        ))
    };
    let (delivery, room) = shared.work(&shared.parsers, parse).await?;
    let name = delivery.stream.clone();
    let outcome = committer(&shared)?.deliver(delivery, room).await;
    let receipt = outcome
        .ok_or_else(|| internal(&std::io::Error::other("the sealer has stopped")))?
        .map_err(|error| refusal(&error))?;
    json(&ReceiptBody {
        rows: receipt.rows.end - receipt.rows.start,
        first_seq: receipt.rows.start,
        repeat: receipt.is_repeat,
        write: write_id(&name, receipt.origin, receipt.rows.end).to_string(),
    })
}

pub(crate) async fn bookmark(
    State(shared): State<Arc<Shared>>,
    Path((name, bookmark)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let token = token(&shared, &headers)?;
    let read = move |shared: &Shared| {
        let snapshot = snapshot(shared)?;
        let (user, stream) = producer(&snapshot, &token, &name)?;
        snapshot.bookmark(&stream, user, &bookmark).map_err(|error| refusal(&error))
    };
    shared.work(&shared.parsers, read).await
}

pub(crate) async fn sql(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    sql: String,
) -> Result<Response, Refusal> {
    let token = token(&shared, &headers)?;
    let execute = move |shared: &Shared| {
        if !user(&snapshot(shared)?, &token)?.is_superuser {
            return Err((
                StatusCode::FORBIDDEN,
                "only a superuser may run statements; see CREATE USER … SUPERUSER".into(),
            ));
        }
        committer(shared)?.execute(sql).map_err(|error| refusal(&error))
    };
    json(&ScriptBody { tokens: shared.work(&shared.provers, execute).await? })
}

fn committer(shared: &Shared) -> Result<&Committer, Refusal> {
    match &shared.node.role {
        Role::Publisher { committer, .. } => Ok(committer),
        Role::Mirror(_) => Err((
            StatusCode::MISDIRECTED_REQUEST,
            "this is a mirror, which takes no writes; use the publisher, and replace the token that was sent here".into(),
        )),
    }
}

fn token(shared: &Shared, headers: &HeaderMap) -> Result<String, Refusal> {
    committer(shared)?;
    let credentials =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Ok(token.trim().to_owned()),
        None => Err((
            StatusCode::UNAUTHORIZED,
            "send the header Authorization: Bearer TOKEN; CREATE USER prints a token".into(),
        )),
    }
}

fn snapshot(shared: &Shared) -> Result<Snapshot, Refusal> {
    shared.node.store.snapshot().map_err(|error| refusal(&error))
}

fn user(snapshot: &Snapshot, token: &str) -> Result<User, Refusal> {
    snapshot
        .user(token)
        .map_err(|error| refusal(&error))?
        .ok_or((StatusCode::UNAUTHORIZED, "no user has that token".into()))
}

fn producer(snapshot: &Snapshot, token: &str, name: &str) -> Result<(User, Stream), Refusal> {
    let user = user(snapshot, token)?;
    // One answer for both cases, so that a stream's name stays private.
    let refused = || {
        (
            StatusCode::FORBIDDEN,
            format!(
                "this user may add rows to no stream named {name:?}; see CREATE STREAM and GRANT INSERT"
            ),
        )
    };
    Ok((
        user,
        snapshot.insertable(name, user).map_err(|error| refusal(&error))?.ok_or_else(refused)?,
    ))
}

/// Reads a body, for which the queue must have room.
async fn receive(shared: &Shared, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
    let mut room =
        Arc::clone(&shared.queue).try_acquire_many_owned(0).map_err(|error| internal(&error))?;
    let mut expect = |bytes: u64| match usize::try_from(bytes) {
        Ok(bytes @ ..=MAX_BODY_BYTES) => grow(shared, &mut room, bytes),
        _ => Err((
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("one write can have at most {} MiB; send several", MAX_BODY_BYTES >> 20),
        )),
    };
    expect(body.size_hint().lower())?;
    let (mut bytes, mut chunks) =
        (Vec::with_capacity(body.size_hint().lower() as usize), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| bad_request("the body broke off"))?;
        expect((bytes.len() + chunk.len()) as u64)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, room))
}

/// Makes `room` hold at least `bytes` of the queue, or all of it if that is less.
fn grow(shared: &Shared, room: &mut OwnedSemaphorePermit, bytes: usize) -> Result<(), Refusal> {
    let wanted =
        (bytes / 1024 + 4).min(shared.limits.queue_bytes >> 10).saturating_sub(room.num_permits());
    let full = |_| {
        (
            StatusCode::TOO_MANY_REQUESTS,
            "the queue of rows is full, and none of these were stored; try again".into(),
        )
    };
    Arc::clone(&shared.queue)
        .try_acquire_many_owned(wanted as u32)
        .map(|more| room.merge(more))
        .map_err(full)
}

/// How a write that failed is answered.
fn refusal(error: &Error) -> Refusal {
    match error {
        Error::KeyReused | Error::BookmarkMoved => (StatusCode::CONFLICT, error.to_string()),
        _ if error.is_bad_input() => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
        _ if error.is_disk_full() => {
            tracing::error!("a write failed: {error}");
            (StatusCode::INSUFFICIENT_STORAGE, "the server's disk is full".into())
        }
        _ => internal(error),
    }
}

fn json(body: &impl serde::Serialize) -> Result<Response, Refusal> {
    let text = serde_json::to_string(body).map_err(|error| internal(&error))?;
    Ok(([(CONTENT_TYPE, "application/json")], text + "\n").into_response())
}
