//! The routes that prove a query once, and that a log has only grown.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use sworn_policy::AUDIT;
use sworn_query::Question;
use sworn_store::{Asker, Snapshot, Step, Store};
use sworn_types::codec::Writer;
use sworn_verify::{Anchor, WriteId};

use crate::http::callers::Caller;
use crate::http::{Shared, Sql};
use crate::node::Role;
use crate::refusal::{Refusal, bad_request};

/// How long a request is held for a stream or a write that the server may be about to get.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
pub(crate) struct Moment {
    after: Option<String>,
    at: Option<String>,
}

pub(crate) async fn query(
    State(shared): State<Arc<Shared>>,
    Query(Moment { after, at }): Query<Moment>,
    headers: HeaderMap,
    Sql(sql): Sql,
) -> Result<(HeaderMap, Body), Refusal> {
    let after = after.map(|write| write.parse::<WriteId>()).transpose().map_err(bad_request)?;
    let anchor = at.map(|anchor| anchor.parse::<Anchor>()).transpose().map_err(bad_request)?;
    let question = shared
        .work(&shared.lanes.queries, move |_| Question::parse(&sql).map_err(bad_request))
        .await?;
    let names = question.streams();
    let caller = shared.caller(&headers, &names)?;
    // A mirror lists its upstream's streams again and again.
    if !names.is_empty() {
        shared.charge(&caller, names.first().copied(), question.sql(), false)?;
    }
    catch_up(&shared, &caller, &names).await?;
    if let Some(write) = after {
        let is_admitted = caller.is_admitted
            && names.iter().any(|name| name.eq_ignore_ascii_case(write.stream()));
        shared
            .node
            .latest
            .wait(&[write.stream()], is_admitted, PATIENCE, |claims| {
                write.is_in(claims.iter().map(|claim| &claim.state))
            })
            .await;
    }
    if let Role::Publisher { committer, .. } = &shared.node.role
        && caller.is_admitted
        && names.iter().any(|name| name.eq_ignore_ascii_case(AUDIT))
    {
        let committer = committer.clone();
        let seal = move |shared: &Shared| {
            committer.write(|sealing| sealing.take(Step::Audit)).map_err(|it| shared.refusal(it))
        };
        shared.work(&shared.provers, seal).await?;
    }
    let reply = shared.headers(&names);
    let prove = move |store: &Arc<Store>, asker: Asker<'_>| {
        store.begin_proof(&question, Asker { anchor, ..asker })
    };
    Ok((reply, shared.prove((caller, headers), prove).await?))
}

/// Gives a mirror that lacks some of these streams, or with none has nothing, a chance to copy.
pub(crate) async fn catch_up(
    shared: &Shared,
    caller: &Caller,
    streams: &[&str],
) -> Result<(), Refusal> {
    let (latest, Role::Mirror { lag, .. }) = (&shared.node.latest, &shared.node.role) else {
        return Ok(());
    };
    let is_empty = || streams.is_empty() && latest.claims().is_empty();
    let is_unknown = !caller.is_admitted && !streams.iter().all(|name| latest.is_public(name));
    if is_empty() || is_unknown {
        lag.catch_up(streams, PATIENCE).await;
    }
    match shared.behind(&[]).filter(|_| is_empty()) {
        Some(why) => Err((
            StatusCode::SERVICE_UNAVAILABLE,
            format!("this mirror is behind, and has no copy of anything yet: {why}"),
        )),
        None => Ok(()),
    }
}

/// Whoever may read a stream may say what is asked of it. A false report can only waste its budget.
pub(crate) async fn shapes(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    report: Bytes,
) -> Result<(), Refusal> {
    let audience = shared.caller(&headers, &[])?.audience;
    let note = move |shared: &Shared| {
        let offered =
            shared.node.store.read(|snapshot| snapshot.offer_partitions(&name, &audience));
        offered.map_err(|error| shared.refusal(error))?;
        shared.node.lessons.note_report(&name, &report).map_err(bad_request)
    };
    shared.work(&shared.steppers, note).await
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
    headers: HeaderMap,
) -> Result<Vec<u8>, Refusal> {
    let caller = shared.caller(&headers, &[])?;
    let prove = move |snapshot: &Snapshot| {
        let stream = snapshot.offer(&name, &caller.audience)?;
        let is_held = stream.claim.state.log_floor.max(1) <= from
            && from <= to
            && to <= stream.claim.checkpoint.size;
        Ok(is_held
            .then(|| sworn_engine::log::extension(from, to, &snapshot.source(&stream)))
            .transpose()?)
    };
    let extension = shared.work(&shared.steppers, |shared| {
        shared.node.store.read(prove).map_err(|error| shared.refusal(error))
    });
    let extension = extension
        .await?
        .ok_or_else(|| bad_request("the log here does not have those two sizes"))?;
    Ok(Writer::collect(|w| extension.encode(w)))
}
