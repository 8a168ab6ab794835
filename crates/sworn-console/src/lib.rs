//! Internal to Sworn: the console, a page in the browser, and the routes behind it.
//!
//! The page verifies nothing. It shows what the process that served it has verified, so only a
//! publisher and the reader's own `sworn console` serve it.

mod access;
mod answer;
mod assets;
mod footprint;
mod guard;
mod health;
mod login;
mod privacy;
mod reply;
mod share;
mod streams;
mod subject;
mod watches;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};
use sworn_client::Error;
use sworn_query::MAX_SQL_BYTES;
use sworn_server::Listener;

pub use self::access::{Access, Admin, Publisher, Reader};
pub use self::guard::Hosts;
pub use self::login::{Auth, Call, Sessions, call};
pub use self::share::{Campaign, Shared, Sharing};
pub use self::subject::{SubjectReport, Whom};

/// Room for the longest query, whatever JSON makes of it.
const MAX_REQUEST_BYTES: usize = 8 * MAX_SQL_BYTES;

/// The routes of a console that has `listener` to itself, and the link that signs in to it.
pub fn stand_alone(
    reader: Reader,
    listener: &Listener,
    demo: Option<Call>,
) -> Result<(Router, String), Error> {
    let (secret, urls) = (login::secret()?, listener.own_urls());
    let url = urls.first().cloned().unwrap_or_else(|| listener.url());
    // A browser sends a link's fragment to no server.
    let link = format!("{url}/console/#secret={secret}");
    let routes =
        routes(Auth::Secret(secret, Arc::new(reader)), Hosts::new(listener.address(), &urls), demo);
    Ok((routes.route("/healthz", get("ok\n")), link))
}

/// All that is under `/console`, and the way there from `/`. Only `sworn demo` has a `demo` call, which works its switch.
pub fn routes(auth: Auth, hosts: Hosts, demo: Option<Call>) -> Router {
    let sessions = Sessions::new(auth, demo.is_some());
    let calls = [
        ("auth", post(login::auth)),
        ("login", post(login::login)),
        ("logout", post(login::logout)),
        ("whoami", call(login::whoami)),
        ("streams", call(streams::streams)),
        ("query", login::route(answer::query)),
        ("csv", login::route(answer::csv)),
        ("watch", watches::route()),
        ("share", call(share::share)),
        ("revoke", call(share::revoke)),
        ("policy", call(privacy::policy)),
        ("subject", call(privacy::subject)),
        ("export", call(privacy::export)),
        ("consent", call(privacy::consent)),
        ("erase", call(privacy::erase)),
        ("devices", call(health::devices)),
        ("mirrors", call(health::mirrors)),
    ];
    calls
        .into_iter()
        .chain(demo.map(|demo| ("demo", demo)))
        .fold(assets::routes(), |all, (name, call)| {
            all.route(&format!("/console/api/{name}"), call)
        })
        .route("/console", get(Redirect::temporary("console/")))
        .with_state(Arc::new(sessions))
        .route_layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .route_layer(middleware::from_fn_with_state(Arc::new(hosts), guard::guard))
        .route("/", get(Redirect::temporary("console/")))
}

/// The routes of the page that opens links, for a publisher to serve.
pub fn page_routes() -> Router {
    share::page::routes()
}
