//! The routes from which mirrors copy: all that one wants at one instant, or a single log.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, UNIX_EPOCH};

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use serde::Deserialize;
use sworn_engine::StorageError;
use sworn_engine::copy::Sender;
use sworn_store::{Audience, Error, Snapshot, Stream, write_frame};
use sworn_types::Partition;
use sworn_types::codec::{Reader, Writer};
use sworn_types::sync::hold;
use sworn_verify::Claim;
use sworn_verify::listing::Listed;
use tokio::sync::OwnedSemaphorePermit;

use crate::http::Shared;
use crate::node::Role;
use crate::refusal::{Refusal, bad_request, internal, unavailable};
use crate::round::{Held, Preface, Wants};

/// The most long copies at a time. Each holds a snapshot.
pub(crate) const MAX_COPIES: usize = 32;
/// A copy is sent in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;
/// How long a request for one log waits for a new state, before it gets just a heartbeat.
const PATIENCE: Duration = Duration::from_secs(1);
/// A round with no news ends on the next multiple of this by the wall clock.
const BEAT: Duration = Duration::from_millis(500);
/// A round takes on new streams until they have this many rows, so that each is served soon.
const NEW_ROWS: u64 = 1 << 20;

#[derive(Deserialize)]
pub(crate) struct Since {
    since: u64,
}

/// The snapshot of one beat. Mirrors that hold only some partitions all copy from it, since a
/// reader can put their answers together only if they are of one instant.
#[derive(Default)]
pub(crate) struct Pinned(Mutex<(u128, Weak<Mutex<Snapshot>>)>);

/// Copies that are under way. They take a thread only while they make a piece.
struct Copies {
    snapshot: Arc<Mutex<Snapshot>>,
    /// Frames that are made, and not yet sent.
    ready: Vec<u8>,
    logs: VecDeque<(Stream, Sender)>,
    _place: Option<OwnedSemaphorePermit>,
}

impl Copies {
    fn new(snapshot: Arc<Mutex<Snapshot>>) -> Self {
        Self { snapshot, ready: Vec::new(), logs: VecDeque::new(), _place: None }
    }

    fn add(&mut self, shared: &Shared, mut stream: Stream, since: u64) -> Result<(), Error> {
        shared.cosign(&mut stream);
        let sender = Sender::new(stream.head.clone(), since)?;
        self.logs.push_back((stream, sender));
        Ok(())
    }

    fn write(&mut self, frame: &[u8]) -> Result<(), StorageError> {
        write_frame(&mut self.ready, frame).map_err(|error| StorageError::Io(error.into()))
    }

    /// The next piece, and the copies if they have more.
    fn piece(mut self) -> (Bytes, Option<Self>) {
        while self.ready.len() < PIECE_BYTES
            && let Some((stream, sender)) = self.logs.front_mut()
        {
            let frame = sender.next(&hold(&self.snapshot).source(stream));
            let name = stream.claim.state.name.clone();
            match frame.and_then(|frame| frame.map(|frame| self.write(&frame)).transpose()) {
                Ok(Some(())) => {}
                Ok(None) => drop(self.logs.pop_front()),
                // The mirror sees in which log its frames stop short, and tries again.
                Err(error) => {
                    tracing::warn!("a copy of {name} broke off: {error}");
                    self.logs.clear();
                }
            }
        }
        (std::mem::take(&mut self.ready).into(), Some(self).filter(|it| !it.logs.is_empty()))
    }
}

/// `GET /v1/streams/NAME/copy`.
pub(crate) async fn one(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(Since { since }): Query<Since>,
    headers: HeaderMap,
) -> Result<(HeaderMap, Body), Refusal> {
    let caller = shared.caller(&headers, &[&name])?;
    shared.node.latest.outgrow(&name, caller.is_admitted, PATIENCE, since).await;
    let headers = shared.headers(&[&name]);
    let begin = move |shared: &Shared| {
        let snapshot = shared.node.store.snapshot()?;
        let mut stream = snapshot.disclose(&name, &caller.audience, since)?;
        snapshot.list_together(std::slice::from_mut(&mut stream))?;
        let mut copies = Copies::new(Mutex::new(snapshot).into());
        copies.add(shared, stream, since).map(|()| copies)
    };
    let body = send(&shared, move |shared| begin(shared).map_err(|it| shared.refusal(it))).await?;
    Ok((headers, body))
}

/// `POST /v1/copy`.
pub(crate) async fn all(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(HeaderMap, Body), Refusal> {
    let caller = shared.caller(&headers, &[])?;
    let wants = Reader::whole(&body, Wants::decode)
        .map_err(|why| bad_request(format!("the request is malformed: {why}")))?;
    let (wants, audience) = (Arc::new(wants), caller.audience);
    let since_1970 = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let beat = since_1970 / BEAT.as_nanos() + 1;
    let patience = Duration::from_nanos_u128(beat * BEAT.as_nanos() - since_1970);
    // One that follows another such mirror is paced by that.
    let is_paced = !wants.selection.partitions.is_empty()
        && !matches!(shared.node.role, Role::Mirror { is_partial: true, .. });
    let pinned = if is_paced {
        tokio::time::sleep(patience).await;
        Some(shared.pin(beat).map_err(|error| shared.refusal(error))?)
    } else {
        await_news(&shared, &wants, &audience, patience).await?;
        None
    };
    let begin = move |shared: &Shared| {
        let fresh = || shared.node.store.snapshot().map(|it| Arc::new(Mutex::new(it)));
        let copies =
            pinned.map_or_else(fresh, Ok).and_then(|it| plan(shared, it, &wants, &audience));
        let copies = copies.map_err(|error| shared.refusal(error))?;
        copies.ok_or_else(|| unavailable("this mirror has no copy of anything yet"))
    };
    let body = send(&shared, begin).await?;
    Ok((shared.headers_saying(shared.cut_off()), body))
}

/// Waits for a state that the mirror lacks. A log that it may not have never ends the wait, which
/// would tell when that was written.
async fn await_news(
    shared: &Arc<Shared>,
    wants: &Arc<Wants>,
    audience: &Audience,
    patience: Duration,
) -> Result<(), Refusal> {
    let (own, audience) = (Arc::clone(wants), audience.clone());
    let granted = match audience {
        Audience::User(_) => {
            let list = move |shared: &Shared| {
                let is_wanted = |log: &str| own.selection.has_stream_of(log);
                let logs = shared.node.store.snapshot()?.copyable(&audience, is_wanted)?;
                Ok(logs.into_iter().filter(|(_, log)| log.is_ok()).map(|(name, _)| name).collect())
            };
            shared
                .work(&shared.steppers, move |it| list(it).map_err(|error| it.refusal(error)))
                .await?
        }
        _ => HashSet::new(),
    };
    let is_news = |Claim { state, checkpoint, .. }: &Claim| {
        (state.public || granted.contains(&state.name))
            && checkpoint.size > wants.since(state)
            && wants.takes(state)
    };
    shared.node.latest.await_any(patience, is_news).await;
    Ok(())
}

/// The reply to `wants`, unless this is a mirror that has nothing to give yet.
fn plan(
    shared: &Shared,
    snapshot: Arc<Mutex<Snapshot>>,
    wants: &Wants,
    audience: &Audience,
) -> Result<Option<Copies>, Error> {
    let (mut copies, snapshot) = (Copies::new(Arc::clone(&snapshot)), hold(&snapshot));
    let (mut logs, mut troubled) = (Vec::new(), Vec::new());
    for (name, log) in snapshot.copyable(audience, |log| wants.selection.has_stream_of(log))? {
        let why = match log {
            Ok(log) => {
                logs.push(log);
                shared.trouble_with(&name)
            }
            Err(error @ (Error::TimeInDoubt { .. } | Error::Outlived(_))) => {
                Some(error.to_string())
            }
            Err(_) => wants.held(&name).map(|_| "it cannot be read; the log there says why".into()),
        };
        troubled.extend(why.map(|why| (name, why)));
    }
    let Some(listing) = snapshot.listing(&logs)? else { return Ok(None) };
    let offered = HashSet::<&str>::from_iter(logs.iter().map(|log| log.claim.state.stream()));
    // A mirror with no token was itself given only what is public, and may not have all that yet.
    let is_public = matches!(shared.node.role, Role::Mirror { token: None, .. });
    let listing = listing.showing(|Listed { name, .. }| {
        offered.contains(Partition::stream_of(name))
            || is_public && wants.selection.has_stream_of(name)
    });
    let mut new_rows = 0;
    for partitions in logs.chunk_by(|a, b| a.claim.state.stream() == b.claim.state.stream()) {
        if partitions.iter().all(|log| wants.held(&log.claim.state.name).is_none()) {
            if new_rows >= NEW_ROWS {
                continue;
            }
            let taken = partitions.iter().filter(|log| wants.takes(&log.claim.state));
            new_rows += taken.map(|log| log.claim.state.row_count()).sum::<u64>();
        }
        for log in partitions.iter().filter(|log| wants.takes(&log.claim.state)) {
            let (state, since) = (&log.claim.state, wants.since(&log.claim.state));
            if wants.held(&state.name) != Some(shared.as_held(log)) {
                copies.add(shared, snapshot.disclose(&state.name, audience, since)?, since)?;
            }
        }
    }
    let copied = copies.logs.iter().map(|(log, _)| log.claim.state.name.clone()).collect();
    copies.write(&Writer::collect(|w| Preface { listing, copied, troubled }.encode(w)))?;
    Ok(Some(copies))
}

impl Shared {
    /// What a mirror holds of a log when it is up to date, cosignatures and all.
    fn as_held(&self, log: &Stream) -> Held {
        let mut cosigned = log.clone();
        self.cosign(&mut cosigned);
        Held::from(&cosigned)
    }

    fn pin(&self, beat: u128) -> Result<Arc<Mutex<Snapshot>>, Error> {
        let mut pinned = hold(&self.pinned.0);
        if let Some(snapshot) = pinned.1.upgrade().filter(|_| pinned.0 == beat) {
            return Ok(snapshot);
        }
        let snapshot = Arc::new(Mutex::new(self.node.store.snapshot()?));
        *pinned = (beat, Arc::downgrade(&snapshot));
        // Long enough for all that waited for this beat, and short enough to hold up no purge.
        let kept = Arc::clone(&snapshot);
        tokio::spawn(async move {
            tokio::time::sleep(BEAT / 4).await;
            drop(kept);
        });
        Ok(snapshot)
    }
}

/// The body with the copies that `begin` gives.
async fn send(
    shared: &Arc<Shared>,
    begin: impl FnOnce(&Shared) -> Result<Copies, Refusal> + Send + 'static,
) -> Result<Body, Refusal> {
    let (first, rest) = shared.work(&shared.steppers, |it| begin(it).map(Copies::piece)).await?;
    let Some(rest) = rest else { return Ok(first.into()) };
    let busy = |_| unavailable(format!("{MAX_COPIES} copies are under way; try again"));
    let place = Arc::clone(&shared.copiers).try_acquire_owned().map_err(busy)?;
    let rest = Copies { _place: Some(place), ..rest };
    let pieces = futures_util::stream::try_unfold((Some(first), Some(rest)), |state| async {
        Ok::<_, io::Error>(match state {
            (Some(piece), rest) => Some((piece, (None, rest))),
            (None, None) => None,
            (None, Some(copies)) => {
                let piece = tokio::task::spawn_blocking(|| copies.piece()).await;
                let (piece, rest) = piece.map_err(|error| io::Error::other(internal(&error).1))?;
                Some((piece, (None, rest)))
            }
        })
    });
    Ok(Body::from_stream(pieces))
}
