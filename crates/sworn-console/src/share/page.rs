//! The page that opens links and the script that embeds answers, as `web/build` made them.

use axum::Router;
use axum::routing::get;
use sworn_protocol::route;

#[cfg(has_page)]
pub(crate) fn routes() -> Router {
    macro_rules! file {
        ($name:literal, $media_type:literal) => {{
            let headers = [
                ("content-type", concat!($media_type, "; charset=utf-8")),
                ("cache-control", "max-age=3600"),
                // With this, a site can pin the script by its hash.
                ("access-control-allow-origin", "*"),
            ];
            get((headers, include_str!(concat!(env!("SWORN_WEB"), "/", $name))))
        }};
    }
    Router::new()
        .route(route::PAGE, file!("index.html", "text/html"))
        .route(route::EMBED, file!("embed.js", "text/javascript"))
}

#[cfg(not(has_page))]
pub(crate) fn routes() -> Router {
    const HOW: &str = "this build of sworn lacks the page that opens links; \
        `scripts/release` in Sworn's source builds one that has it, and the page alone for any other host\n";
    let missing = get((axum::http::StatusCode::NOT_FOUND, HOW));
    Router::new().route(route::PAGE, missing.clone()).route(route::EMBED, missing)
}
