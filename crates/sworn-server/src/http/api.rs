//! The HTTP API, for routes in the same process.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use sworn_store::{Report, User};

use crate::http::lanes::Class;
use crate::http::{Shared, Sql, reading, writing};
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

    /// `POST /v1/query`.
    pub async fn query(&self, token: &str, sql: String) -> Result<Body, Refusal> {
        let (shared, after) = (State(Arc::clone(&self.0)), Query(Default::default()));
        reading::query(shared, after, bearer(token)?, Sql(sql)).await.map(|(_, proof)| proof)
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
