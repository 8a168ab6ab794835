//! The HTTP API, for routes in the same process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use sworn_store::{Report, User};
use sworn_verify::Claim;

use crate::http::callers::{self, Wanted};
use crate::http::lanes::Class;
use crate::http::{Shared, Sql, reading, writing};
use crate::node::Role;
use crate::refusal::{Refusal, bad_request};

/// A way to a server's own handlers. Each call takes a token, and meets the same policy, quotas and
/// audit as a request that carries it.
#[derive(Clone)]
pub struct Api(pub(crate) Arc<Shared>);

impl Api {
    /// The user that has this token.
    pub fn user(&self, token: &str) -> Result<User, Refusal> {
        self.0.user(&bearer(token)?).map(|(_, user)| user)
    }

    /// Whether that user may read a stream.
    pub fn may_read(&self, token: &str, stream: &str) -> Result<bool, Refusal> {
        Ok(self.0.caller(&bearer(token)?, &[stream])?.is_admitted)
    }

    /// The addresses that a publisher signs as its own, those of `--url` first.
    pub fn urls(&self) -> &[String] {
        if let Role::Publisher { urls, .. } = &self.0.node.role { urls } else { &[] }
    }

    /// `POST /v1/query`.
    pub async fn query(&self, token: &str, sql: String) -> Result<Body, Refusal> {
        let (shared, after) = (State(Arc::clone(&self.0)), Query(Default::default()));
        reading::query(shared, after, bearer(token)?, Sql(sql)).await.map(|(_, proof)| proof)
    }

    /// Waits, for at most `patience`, until the sizes of some stream's logs no longer add up to what
    /// is `seen`, and names those streams. Any that the user may not read is among them. It tells
    /// less than `SHOW STREAMS`, and so is neither charged nor audited.
    pub async fn await_change(
        &self,
        token: &str,
        seen: &BTreeMap<String, u64>,
        patience: Duration,
    ) -> Result<Vec<String>, Refusal> {
        let (headers, latest) = (bearer(token)?, &self.0.node.latest);
        let names = Vec::from_iter(seen.keys().map(String::as_str));
        let total = seen.values().fold(0, |total: u64, size| total.wrapping_add(*size));
        let has_changed =
            |claims: &[&Claim]| claims.iter().map(|it| it.checkpoint.size).sum::<u64>() != total;
        if self.0.caller(&headers, &names)?.is_admitted {
            latest.wait(&names, true, patience, has_changed).await;
        }
        let mut changed = Vec::new();
        for (name, seen) in seen {
            let size: u64 = latest.partitions(name).iter().map(|it| it.checkpoint.size).sum();
            if size != *seen || !self.may_read(token, name)? {
                changed.push(name.clone());
            }
        }
        Ok(changed)
    }

    /// `POST /v1/tickets`, for all that the user may read at a mirror.
    pub async fn ticket(&self, token: &str, mirror: &str) -> Result<String, Refusal> {
        let wanted = Query(Wanted { mirror: mirror.to_owned(), streams: String::new() });
        callers::ticket(State(Arc::clone(&self.0)), wanted, bearer(token)?).await
    }

    /// Does a reader's work for a user, within what one query may take. It may be begun twice.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl Fn() -> T + Send + Sync + 'static,
    ) -> Result<T, Refusal> {
        let class = Class { is_step: false, is_public: false };
        Ok(self.0.lanes.run(class, move || Ok(work())).await?.value)
    }

    /// `POST /v1/sql`.
    pub async fn execute(&self, token: &str, sql: String) -> Result<Report, Refusal> {
        writing::run_script(&self.0, &bearer(token)?, sql).await
    }
}

fn bearer(token: &str) -> Result<HeaderMap, Refusal> {
    let value = Some(format!("Bearer {token}")).filter(|value| value.is_ascii());
    let value = value.and_then(|value| value.try_into().ok());
    let value = value.ok_or_else(|| bad_request("this is not a token; CREATE USER prints one"))?;
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
