//! The routes that write: rows, consents, bookmarks and statements.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use sworn_files::{Input, Memory, Options, Reading, Survey, Suspicion};
use sworn_protocol::{
    ColumnBody, ColumnsBody, KEY_RULE, LeftOut, MAX_BODY_BYTES, OutcomeBody, Provenance,
    ReceiptBody, header, is_key,
};
use sworn_store::{
    Audience, Bookmark, Delivery, Error, FileNotes, IdempotencyKey, Parts, Readings, Report,
    Sealing, Snapshot, Tally, User, Verdict,
};
use sworn_types::codec::{Reader, Writer};
use sworn_types::{Batch, Field, Type};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use crate::committer::Committer;
use crate::http::{Shared, Sql};
use crate::refusal::{
    Refusal, bad_request, failure, forbidden, internal, too_large, unprocessable,
};

/// The most rows times columns of one request. A null takes no room in a body, but does in memory.
const MAX_CELLS: u64 = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// How rows are read for a stream that has this state.
pub fn survey_options(state: &sworn_verify::State, readings: &Readings) -> Options {
    let (schema, existing) = (&state.schema, state.inputs());
    let mut names = existing.iter().map(|field| &field.name);
    let time = names.find(|name| schema.find(name) == Some(schema.time()));
    Options {
        time: time.cloned(),
        subject: readings.subject.clone(),
        untyped: readings.untyped.clone(),
        fixed: !state.settings.evolves,
        computed: state.formulas.iter().map(|(id, _)| schema.list(&[*id])).collect(),
        existing,
        ..Options::default()
    }
}

/// Hands `take` the columns of a file of consents, and a way to go through its rows. They are all
/// text, so that each subject is as it was written.
pub fn read_consents<T, E: From<sworn_files::Error>>(
    input: Input,
    reading: Reading,
    take: impl FnOnce(
        &[Field],
        &dyn Fn(&mut dyn FnMut(Batch) -> Result<(), E>) -> Result<(), E>,
    ) -> Result<T, E>,
) -> Result<T, E> {
    let existing = sworn_policy::CONSENT_COLUMNS.map(|name| Field::new(name, Type::Text)).into();
    let survey =
        Survey::new(vec![input], &Options { existing, reading, ..Options::default() }, &|_| {})?;
    let is_given = |field: &Field| !survey.missing().contains(&field.name);
    let fields = Vec::from_iter(survey.fields().iter().filter(|field| is_given(field)).cloned());
    take(&fields, &|sink| {
        survey.read(&|_| {}, |rows| {
            let columns = survey.fields().iter().zip(rows.into_columns());
            sink(Batch::new(columns.filter(|(field, _)| is_given(field)).map(|it| it.1).collect()))
        })
    })
}

/// The refusal of a body of consents.
struct Untaken(Refusal);

impl From<sworn_files::Error> for Untaken {
    fn from(why: sworn_files::Error) -> Self {
        Self(unprocessable(why))
    }
}

impl From<Error> for Untaken {
    fn from(error: Error) -> Self {
        Self(failure(&error))
    }
}

pub(crate) async fn rows(
    State(shared): State<Arc<Shared>>,
    Path(stream): Path<String>,
    Query(provenance): Query<Provenance>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let Producing { user, options, readings, .. } = producer(&shared, &headers, &stream)?;
    let (refuses_erased, is_trial) = match headers.get(header::ERASED).map(HeaderValue::as_bytes) {
        None | Some(b"skip") => (false, false),
        Some(b"refuse") => (true, false),
        Some(b"check") => (true, true),
        Some(_) => return Err(bad_request("the header Sworn-Erased takes skip, refuse or check")),
    };
    let rate = affordable_rate(&shared);
    let key = headers.get(header::IDEMPOTENCY_KEY);
    let key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let Provenance { bookmark, from, to, notes } = provenance;
    let bookmark = bookmark.map(|name| Bookmark { name, from, to });
    let marks = bookmark.iter().flat_map(|mark| [&mark.name, &mark.to]);
    if !key.iter().chain(marks).all(|text| is_key(text)) {
        return Err(bad_request(KEY_RULE));
    } else if headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the rows uncompressed".into()));
    }
    let (mut body, mut room) = receive(&shared, body).await?;
    let (options, notes) = match notes {
        // `ingest` has read the file, and checked its names.
        Some(length) => {
            (Options { reading: Reading::unattended(), ..options }, take_notes(&mut body, length)?)
        }
        None => {
            let recalled = Memory::decode(&readings.flags).unwrap_or_default();
            let reading = Reading::unattended().recalling_values(recalled);
            (Options { reading, suspicion: Suspicion::Spelling, ..options }, FileNotes::default())
        }
    };

    let parse = move |shared: &Shared| {
        let key = key.map(|key| IdempotencyKey::new(&key, &body));
        let (fields, batches) =
            parse(shared, Input::from_bytes("the body", body), &options, &mut room)?;

        let delivery =
            Delivery { stream, user, fields, batches, key, bookmark, rate, refuses_erased, notes };
        Ok((delivery, room))
    };
    let (delivery, room) = shared.work(&shared.parsers, parse).await?;
    let (name, is_owner) = (delivery.stream.clone(), delivery.user.is_superuser);
    let outcome = if is_trial {
        let try_out = move |shared: &Shared| {
            let lock = &committer(shared)?.lock;
            // A write that is dropped has not happened.
            Ok(Sealing::begin(lock).and_then(|mut it| it.deliver(&delivery)).map_err(Arc::new))
        };
        Some(shared.work(&shared.provers, try_out).await?)
    } else {
        committer(&shared)?.deliver(delivery, room).await
    };
    let receipt = outcome
        .ok_or_else(|| internal(&std::io::Error::other("the sealer has stopped")))?
        .map_err(|error| match &*error {
            // A producer is told nothing of views.
            Error::Policy(sworn_policy::Error::InUse { column, .. }) if !is_owner => unprocessable(
                format!("the rows would change the type of column {column:?}, which is fixed"),
            ),
            error => failure(error),
        })?;
    let Tally { unneeded, erased, shed, without_subject, unneeded_columns } = receipt.tally;
    let columns = unneeded_columns.into_iter().collect();
    json(&ReceiptBody {
        rows: receipt.rows.end - receipt.rows.start,
        first_seq: receipt.rows.start,
        repeat: receipt.is_repeat,
        write: sworn_verify::WriteId::new(&name, receipt.origin, receipt.ends.clone()).to_string(),
        left_out: LeftOut { unneeded, erased, shed, columns },
        without_subject,
    })
}

/// Takes the first `length` bytes off a body, as notes on its rows.
fn take_notes(body: &mut Vec<u8>, length: usize) -> Result<FileNotes, Refusal> {
    let notes = body.get(..length).and_then(|it| Reader::whole(it, FileNotes::decode).ok());
    let notes =
        notes.filter(|it| it.flags.as_deref().is_none_or(|it| Memory::decode(it).is_some()));
    let notes = notes.ok_or_else(|| bad_request("the body does not start with notes"))?;
    body.drain(..length);
    Ok(notes)
}

pub(crate) async fn repeats(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Vec<u8>, Refusal> {
    let user = producer(&shared, &headers, &name)?.user;
    let (body, _room) = receive(&shared, body).await?;
    let compare = move |shared: &Shared| {
        let Parts { columns, parts } = Reader::whole(&body, Parts::decode).map_err(bad_request)?;
        let verdicts = shared.node.store.read(|it| it.compare(&name, &user, (&columns, &parts)));
        let verdicts = verdicts.map_err(|error| failure(&error))?;
        Ok(Writer::collect(|w| Verdict::encode_all(&verdicts, w)))
    };
    shared.work(&shared.parsers, compare).await
}

/// The share of its rows that a stream which sheds keeps now. It is the same for every such stream,
/// and is settled before the rows are seen. From half a queue on, it halves with each twelfth.
fn affordable_rate(shared: &Shared) -> f64 {
    let free = shared.queue.available_permits() as f64 / (shared.limits.queue_bytes >> 10) as f64;
    0.5f64.powi(((0.5 - free) * 12.0).ceil().max(0.0) as i32)
}

/// The rows of a body, which take `room` in the queue.
fn parse(
    shared: &Shared,
    input: Input,
    options: &Options,
    room: &mut OwnedSemaphorePermit,
) -> Result<(Vec<Field>, Vec<Batch>), Refusal> {
    let survey = Survey::new(vec![input], options, &|_| {}).map_err(unprocessable)?;
    let cells = survey.rows()
        * survey.fields().len().max(options.existing.len() + options.computed.len() + 1) as u64;
    if cells > MAX_CELLS {
        let why = format!("one write can have at most {MAX_CELLS} values, nulls included");
        return Err(too_large(why));
    }
    grow(shared, room, 8 * cells as usize)?;
    let mut batches = Vec::new();
    let keep = |batch| {
        batches.push(batch);
        Ok::<_, sworn_files::Error>(())
    };
    survey.read(&|_| {}, keep).map_err(unprocessable)?;
    Ok((survey.fields().to_vec(), batches))
}

pub(crate) async fn consents(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let user = producer(&shared, &headers, &name)?.user;
    let (body, _room) = receive(&shared, body).await?;
    let take = move |shared: &Shared| {
        let lock = &committer(shared)?.lock;
        read_consents(Input::from_bytes("the body", body), Reading::default(), |fields, read| {
            let mut sealing = Sealing::begin(lock)?;
            let take = |part| sealing.take_consents(&part, &user);
            shared.node.store.take_consents((&name, fields), read, take)?;
            Ok(sealing.commit()?)
        })
        .map_err(|Untaken(refusal)| refusal)
    };
    json(&OutcomeBody::from(shared.work(&shared.provers, take).await?))
}

pub(crate) async fn columns(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Producing { options, readings, newest_load, .. } = producer(&shared, &headers, &name)?;
    let Options { existing, time, fixed, computed, .. } = options;
    let Readings { flags, subject, untyped, unkept } = readings;
    let columns =
        existing.into_iter().map(|Field { name, ty }| ColumnBody { name, ty: ty.to_string() });
    json(&ColumnsBody {
        columns: columns.collect(),
        time,
        subject,
        fixed,
        computed,
        untyped,
        unkept,
        flags,
        newest_load,
    })
}

pub(crate) async fn bookmark(
    State(shared): State<Arc<Shared>>,
    Path((name, bookmark)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let user = producer(&shared, &headers, &name)?.user;
    let read = |snapshot: Snapshot| match snapshot.find(&name)? {
        Some(stream) => snapshot.bookmark(&stream, &user, &bookmark),
        None => Ok(String::new()),
    };
    shared.node.store.snapshot().and_then(read).map_err(|error| failure(&error))
}

pub(crate) async fn sql(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Sql(sql): Sql,
) -> Result<Response, Refusal> {
    json(&OutcomeBody::from(run_script(&shared, &headers, sql).await?))
}

/// Runs statements in the name of a request's user.
pub(crate) async fn run_script(
    shared: &Arc<Shared>,
    headers: &HeaderMap,
    sql: String,
) -> Result<Report, Refusal> {
    let (_, user) = shared.user(headers)?;
    let execute = move |shared: &Shared| {
        committer(shared)?
            .write(|sealing| sealing.run_script(&sql, &user))
            .map_err(|error| failure(&error))
    };
    shared.work(&shared.provers, execute).await
}

fn committer(shared: &Shared) -> Result<&Committer, Refusal> {
    let none = || internal(&std::io::Error::other("a mirror let a write in"));
    shared.node.committer().ok_or_else(none)
}

/// The user of a request, and how rows are read for the stream that it may add to.
struct Producing {
    user: User,
    options: Options,
    readings: Readings,
    newest_load: u64,
}

fn producer(shared: &Shared, headers: &HeaderMap, name: &str) -> Result<Producing, Refusal> {
    let (snapshot, user) = shared.user(headers)?;
    let claim = shared.node.latest.claim(name).filter(|claim| !claim.state.is_dropped);
    let find = || {
        let (true, Some(claim)) = (snapshot.may_insert(name, &user)?, claim) else {
            snapshot.record_refusal(&Audience::User(user), Some(name), None, "grant")?;
            return Ok(None);
        };
        let (readings, newest_load) = match snapshot.find(name)? {
            Some(stream) => (snapshot.readings(&stream, &user)?, snapshot.newest_load(&stream)?),
            None => Default::default(),
        };
        let options = survey_options(&claim.state, &readings);
        Ok(Some(Producing { user, options, readings, newest_load }))
    };
    // One answer for both cases, so that a stream's name stays private.
    let why = format!(
        "this user may add rows to no stream named {name:?}; see CREATE STREAM and GRANT INSERT"
    );
    find()
        .map_err(|error: Error| failure(&error))?
        .ok_or_else(|| forbidden(sworn_query::Refusal::new("grant", why)))
}

/// Reads a body within its time. The queue must have room for it.
async fn receive(shared: &Shared, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
    let deadline = Instant::now() + BODY_TIMEOUT;
    let slow =
        |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {BODY_TIMEOUT:?}"));
    let mut room =
        Arc::clone(&shared.queue).try_acquire_many_owned(0).map_err(|error| internal(&error))?;
    let most = MAX_BODY_BYTES >> 20;
    let mut expect = |bytes: u64| match usize::try_from(bytes) {
        Ok(bytes @ ..=MAX_BODY_BYTES) => grow(shared, &mut room, bytes),
        _ => Err(too_large(format!("one write can have at most {most} MiB; send several"))),
    };
    expect(body.size_hint().lower())?;
    let mut bytes = Vec::with_capacity(body.size_hint().lower() as usize);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(slow)? {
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
    let why = "the queue of rows is full, and none of these were stored; try again";
    let more = Arc::clone(&shared.queue).try_acquire_many_owned(wanted as u32);
    more.map(|more| room.merge(more)).map_err(|_| (StatusCode::TOO_MANY_REQUESTS, why.into()))
}

fn json(body: &impl serde::Serialize) -> Result<Response, Refusal> {
    let text = serde_json::to_string(body).map_err(|error| internal(&error))?;
    Ok(([(CONTENT_TYPE, "application/json")], text + "\n").into_response())
}
