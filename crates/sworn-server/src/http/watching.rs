//! The route that proves one step of a continuous query.
//!
//! A request says all that there is to know, so nothing is kept for a query or a reader. Equal
//! requests that come within a second of each other share one wait and one proof.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, HeaderValue, Uri};
use serde::Deserialize;
use sworn_protocol::continuous;
use sworn_store::{Asker, Store};
use sworn_types::sync::hold;
use sworn_verify::Claim;
use sworn_verify::watch::Request;
use tokio::sync::watch;

use crate::http::Shared;
use crate::http::reading::catch_up;
use crate::refusal::{Refusal, bad_request, internal, unavailable};

/// How long a request waits for its window to close. After that any new state will do, which keeps
/// steps small and corrections prompt,
const WINDOW_PATIENCE: Duration = Duration::from_secs(1);
/// and after this much more, a heartbeat.
const NEWS_PATIENCE: Duration = Duration::from_secs(2);
/// How long a reply is good for, here and in any cache.
const LIFETIME: Duration = Duration::from_secs(1);
const CACHEABLE: HeaderValue = HeaderValue::from_static("public, max-age=1");

type Outcome = Result<(HeaderMap, Bytes), Refusal>;

/// The steps that are under way or have just been proved, by their users and query strings.
#[derive(Default)]
pub(crate) struct Steps(Mutex<HashMap<String, watch::Receiver<Option<Outcome>>>>);

impl Steps {
    /// Forgets a step once all its watchers have hung up.
    async fn abandoned(&self, key: &str, sender: &watch::Sender<Option<Outcome>>) {
        loop {
            tokio::time::sleep(LIFETIME).await;
            let mut steps = hold(&self.0);
            // One receiver is in the table, and new watchers get theirs only from there.
            if sender.receiver_count() == 1 {
                return drop(steps.remove(key));
            }
        }
    }
}

#[derive(Deserialize)]
struct Asked {
    sql: String,
    step: String,
}

pub(crate) async fn watch(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
) -> Outcome {
    let limit = shared.limits.watchers;
    let full = || {
        unavailable(format!("this server has its limit of {limit} watchers; try another, or later"))
    };
    let _place = shared.watchers.try_acquire().map_err(|_| full())?;
    // Only one user's own requests share a step, unless they are all the public's.
    let caller = shared.caller(&headers, &[])?;
    let user = caller.user.as_ref().map_or("", |(name, _)| name);
    let key = format!("{user}?{}", uri.query().unwrap_or_default());
    let mut outcome = {
        let mut steps = hold(&shared.steps.0);
        match steps.get(&key) {
            Some(outcome) => {
                shared.node.metrics.steps_shared.add(1);
                outcome.clone()
            }
            // A step outlives a watcher that hangs up, so steps are limited too.
            None if steps.len() >= limit.saturating_mul(4).max(4096) => return Err(full()),
            None => {
                let (sender, outcome) = watch::channel(None);
                steps.insert(key.clone(), outcome.clone());
                tokio::spawn(share(Arc::clone(&shared), key, (uri, headers), sender));
                outcome
            }
        }
    };
    let outcome =
        outcome.wait_for(Option::is_some).await.map_err(|error| internal(&error))?.clone();
    outcome.unwrap_or_else(|| Err(full()))
}

async fn share(
    shared: Arc<Shared>,
    key: String,
    (uri, headers): (Uri, HeaderMap),
    sender: watch::Sender<Option<Outcome>>,
) {
    let outcome = tokio::select! {
        outcome = step(&shared, &uri, &headers) => outcome,
        () = shared.steps.abandoned(&key, &sender) => return,
    };
    let is_cacheable =
        outcome.as_ref().is_ok_and(|(headers, _)| headers.contains_key(CACHE_CONTROL));
    if is_cacheable {
        sender.send_replace(Some(outcome));
        tokio::time::sleep(LIFETIME).await;
        hold(&shared.steps.0).remove(&key);
    } else {
        // Its readers will ask the same again, and must then wait afresh.
        hold(&shared.steps.0).remove(&key);
        sender.send_replace(Some(outcome));
    }
}

async fn step(shared: &Arc<Shared>, uri: &Uri, headers: &HeaderMap) -> Outcome {
    let Query(Asked { sql, step }) = Query::try_from_uri(uri).map_err(bad_request)?;
    let query =
        shared.work(&shared.steppers, move |_| continuous(&sql).map_err(bad_request)).await?;
    let (names, latest) = (query.streams(), &shared.node.latest);
    let request = Request::from_hex(&step, names.len())
        .map_err(|why| bad_request(format!("the step is malformed: {why}")))?;
    let caller = shared.caller(headers, &names)?;
    shared.charge(&caller, names.first().copied(), query.sql(), true)?;
    catch_up(shared, &caller, &names).await?;

    let has_news = |claims: &[&Claim]| request.has_news(claims.iter().copied());
    let is_due = |claims: &[&Claim]| request.is_due(claims.iter().copied()) && has_news(claims);
    let is_cacheable = match request.until {
        // The opening step must not be older than what its reader remembers.
        None => {
            let is_current = |claims: &[&Claim]| !request.is_ahead_of(claims.iter().copied());
            request.seen.iter().all(|&seen| seen > 0)
                && latest.wait(&names, caller.is_admitted, Duration::ZERO, is_current).await
        }
        Some(_) => {
            latest.wait(&names, caller.is_admitted, WINDOW_PATIENCE, is_due).await
                || latest.wait(&names, caller.is_admitted, NEWS_PATIENCE, has_news).await
        }
    };
    let mut headers = shared.headers(&names);
    headers.extend((is_cacheable && caller.user.is_none()).then_some((CACHE_CONTROL, CACHEABLE)));
    let prove =
        move |store: &Arc<Store>, asker: Asker<'_>| store.prove_step(&query, &request, asker);
    Ok((headers, shared.prove_step(caller, prove).await?))
}
