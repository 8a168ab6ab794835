//! The controller's HTTP routes.

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use sworn_protocol::route;
use sworn_query::Refusal;
use tokio::sync::Semaphore;

use super::Controller;
use crate::error::Error;

const MAX_COMMAND_BYTES: usize = 256 << 10;
const MAX_HELLO_BYTES: usize = 1 << 10;
/// Anyone can knock, so only this many requests read the directory at a time.
static PERMITS: Semaphore = Semaphore::const_new(4);

type Response = Result<Vec<u8>, (StatusCode, String)>;

impl Controller {
    /// The routes by which owners and devices reach it.
    pub fn routes(&self) -> Router {
        Router::new()
            .route(route::APPS, post(command).layer(DefaultBodyLimit::max(MAX_COMMAND_BYTES)))
            .route(route::DEVICE, post(hello).layer(DefaultBodyLimit::max(MAX_HELLO_BYTES)))
            .with_state(self.clone())
    }
}

async fn command(
    State(controller): State<Controller>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    respond(move || {
        let token = sworn_server::credential(&headers, "bearer").unwrap_or_default();
        if !controller.store.snapshot()?.user(token)?.is_some_and(|user| user.is_superuser) {
            let why = "only a superuser's token can manage applications";
            return Err(Refusal::new("grant", why).into());
        }
        let command = serde_json::from_slice(&body)
            .map_err(|why| Error::Invalid(format!("this is no command of `sworn app`: {why}")))?;
        Ok(serde_json::to_vec(&controller.execute(command)?)?)
    })
    .await
}

async fn hello(
    State(controller): State<Controller>,
    Path((name, id)): Path<(String, u64)>,
    body: Bytes,
) -> Response {
    respond(move || controller.answer(&name, id, &body)).await
}

async fn respond(work: impl FnOnce() -> Result<Vec<u8>, Error> + Send + 'static) -> Response {
    let permit = PERMITS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || (work(), permit).0).await;
    outcome.unwrap_or_else(|error| Err(Error::Failed(error.to_string()))).map_err(|error| {
        match error {
            Error::Invalid(why) => (StatusCode::UNPROCESSABLE_ENTITY, why),
            Error::Refused(why) => (StatusCode::FORBIDDEN, why),
            Error::Failed(why) => {
                tracing::error!("the controller failed: {why}");
                let why = "the controller failed; its log says why";
                (StatusCode::INTERNAL_SERVER_ERROR, why.into())
            }
        }
    })
}
