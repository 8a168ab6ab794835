//! A witness: C2SP tlog-witness over HTTP.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sworn_client::save_evidence;
use sworn_engine::Cosigner;
use sworn_protocol::witness::{Objection, Submission};
use sworn_protocol::{header, route};
use sworn_store::WitnessStore;
use sworn_types::sync::hold;
use sworn_verify::PublicKey;
use sworn_verify::fork::{Evidence, Signed};
use sworn_verify::log::{Checkpoint, Extension};

use crate::error::Error;
use crate::listen::Listener;
use crate::metrics::{Counter, render};
use crate::refusal::{Refusal, bad_request, internal, unprocessable};

/// A checkpoint that is cosigned again is written again, for monitors, once in this long.
const RECORD_PERIOD: Duration = Duration::from_secs(600);

/// Cosigns one history of each log that it knows the key of.
pub struct Witness {
    /// Held from reading a log's last checkpoint until the next is durable.
    store: Mutex<WitnessStore>,
    cosigner: Cosigner,
    /// Publishers' root keys, and the keys of other logs, whose names are their origins.
    keys: Vec<PublicKey>,
    cosigned: Counter,
    objections: Counter,
}

impl Witness {
    /// The witness that keeps its record in `store`.
    pub fn new(store: WitnessStore, cosigner: Cosigner, keys: Vec<PublicKey>) -> Self {
        let (cosigned, objections) = Default::default();
        Self { store: Mutex::new(store), cosigner, keys, cosigned, objections }
    }

    /// Serves until the process gets SIGINT or SIGTERM.
    pub fn serve(self, listener: Listener) -> Result<(), Error> {
        let limit = DefaultBodyLimit::max(Submission::MAX_BYTES);
        let router = Router::new()
            .route(route::HEALTH, get("ok\n"))
            .route(route::METRICS, get(metrics))
            .route("/{hash}/checkpoint", get(checkpoint))
            .route(route::ADD_CHECKPOINT, post(add_checkpoint).layer(limit));
        Ok(listener.serve(router.with_state(Arc::new(self)), || {})?)
    }

    fn add(&self, body: &[u8], certificate: Vec<u8>) -> Result<Response, Refusal> {
        let malformed = |why| bad_request(format!("the request is malformed: {why}"));
        let submission = Submission::parse(body).map_err(malformed)?;
        let (origin, new) = Checkpoint::from_note(&submission.note).map_err(malformed)?;
        let of_log = |root: &PublicKey| root.of_log(&origin, &certificate).ok();
        let root = self.keys.iter().find_map(|root| Some((root, of_log(root)?)));
        let own = self.keys.iter().filter(|key| key.name() == origin);
        let keys = Vec::from_iter(
            own.chain(root.as_ref().filter(|_| origin.starts_with("sworn/")).map(|(_, key)| key)),
        );
        if keys.is_empty() {
            return Err((StatusCode::NOT_FOUND, "this witness does not know the log".into()));
        }
        let unsigned =
            || (StatusCode::FORBIDDEN, "the log's current key did not sign the checkpoint".into());
        let open = |note: &[u8]| keys.iter().find_map(|key| key.open_note(note)).map(str::to_owned);
        let text = open(&submission.note).ok_or_else(unsigned)?;
        // Monitors get only the signatures that were checked.
        let lines = String::from_utf8_lossy(&submission.note[text.len()..]).into_owned();
        let is_checked = |line: &&str| open(format!("{text}\n{line}").as_bytes()).is_some();
        let lines = String::from_iter(lines.split_inclusive('\n').filter(is_checked));
        let certificate = if root.is_some() { certificate } else { Vec::new() };
        let mut signed = Signed { certificate, note: format!("{text}\n{lines}").into() };

        let mut store = hold(&self.store);
        let last = store.last(&origin).map_err(|why| internal(&why))?;
        let held = last.as_ref().map(|last| Checkpoint::from_note(&last.note));
        let held = held.transpose().map_err(|why| internal(&why))?;
        // A log stays with the publisher that began it, and with that publisher's newest key.
        if let Some(last) = last.as_ref().filter(|last| !last.certificate.is_empty()) {
            let has_it =
                |(root, _): &(&PublicKey, _)| root.of_log(&origin, &last.certificate).is_ok();
            let serial = |signed: &Signed| sworn_verify::key::serial(&signed.certificate).ok();
            if !root.as_ref().is_some_and(has_it) || serial(&signed) < serial(last) {
                return Err(unsigned());
            }
        }
        let Err(objection) = submission.judge(&new, held.as_ref().map(|(_, held)| held)) else {
            let line = self.cosigner.cosign(&text, SystemTime::now().into());
            if !last.is_some_and(|last| self.stands_for(&last, &signed)) {
                signed.note.extend(line.bytes());
                store.keep(&origin, &signed).map_err(|why| internal(&why))?;
            }
            self.cosigned.add(1);
            return Ok(line.into_response());
        };

        self.objections.add(1);
        if let Some((last, (root, _))) = last.zip(root) {
            let evidence = Evidence {
                checkpoints: [last, signed],
                extension: Extension { root: new.root, proof: Vec::new() },
            };
            if evidence.verify(root).is_ok() {
                let saved = save_evidence(store.dir(), &evidence.to_bytes(), root);
                tracing::error!("{origin} has forked; {saved}");
            }
        }
        match objection {
            Objection::Backwards => Err(bad_request(objection)),
            Objection::Inconsistent => Err(unprocessable(objection)),
            Objection::OtherSize(size) => {
                let kind = [(CONTENT_TYPE, "text/x.tlog.size")];
                Ok((StatusCode::CONFLICT, kind, format!("{size}\n")).into_response())
            }
        }
    }

    /// Whether `last` is `new` with a recent cosignature, so that a quiet log costs no write.
    fn stands_for(&self, last: &Signed, new: &Signed) -> bool {
        let time = self.cosigner.public().time_of(&last.note);
        let age = time.and_then(|time| SystemTime::from(time).elapsed().ok());
        last.certificate == new.certificate
            && last.note.starts_with(&new.note)
            && age.is_some_and(|age| age < RECORD_PERIOD)
    }

    /// The last checkpoint of the log whose origin has this hash, with its cosignature.
    fn recall(&self, hash: &str) -> Result<Response, Refusal> {
        let store = hold(&self.store);
        let last = store.last_by_hash(hash).map_err(|why| internal(&why))?;
        let last = last.filter(|last| self.cosigner.public().has_cosigned(&last.note));
        let unknown = || (StatusCode::NOT_FOUND, "this witness has cosigned no such log".into());
        let note = last.ok_or_else(unknown)?.note;
        Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], note).into_response())
    }
}

async fn checkpoint(
    State(witness): State<Arc<Witness>>,
    Path(hash): Path<String>,
) -> Result<Response, Refusal> {
    tokio::task::spawn_blocking(move || witness.recall(&hash))
        .await
        .map_err(|why| internal(&why))?
}

async fn add_checkpoint(
    State(witness): State<Arc<Witness>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let certificate =
        headers.get(header::CERTIFICATE).and_then(|text| BASE64_STANDARD.decode(text).ok());
    let added =
        tokio::task::spawn_blocking(move || witness.add(&body, certificate.unwrap_or_default()));
    added.await.map_err(|why| internal(&why))?
}

async fn metrics(State(witness): State<Arc<Witness>>) -> String {
    render(&[
        ("checkpoints_cosigned", "Checkpoints cosigned.", &witness.cosigned),
        (
            "checkpoints_refused",
            "Signed checkpoints that did not follow the last.",
            &witness.objections,
        ),
    ])
}
