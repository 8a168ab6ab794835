//! The page's files, which are part of the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embed {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("assets/", $path)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "index.html",
    "icon.svg",
    "css/answers.css",
    "css/base.css",
    "css/forms.css",
    "css/layout.css",
    "css/proof.css",
    "js/address.js",
    "js/api.js",
    "js/axes.js",
    "js/bars.js",
    "js/card.js",
    "js/chart.js",
    "js/command.js",
    "js/completion.js",
    "js/csv.js",
    "js/dialog.js",
    "js/dom.js",
    "js/download.js",
    "js/footprint.js",
    "js/format.js",
    "js/hints.js",
    "js/icons.js",
    "js/live.js",
    "js/login.js",
    "js/main.js",
    "js/notice.js",
    "js/pages/audience.js",
    "js/pages/audit.js",
    "js/pages/consent.js",
    "js/pages/erasure.js",
    "js/pages/health.js",
    "js/pages/policy.js",
    "js/pages/privacy.js",
    "js/pages/query.js",
    "js/pages/streams.js",
    "js/pages/subject.js",
    "js/picture.js",
    "js/quota.js",
    "js/saved.js",
    "js/series.js",
    "js/session.js",
    "js/share.js",
    "js/shell.js",
    "js/site/board.js",
    "js/site/lists.js",
    "js/site/period.js",
    "js/site/tables.js",
    "js/site/totals.js",
    "js/steady.js",
    "js/story.js",
    "js/switch.js",
    "js/table.js",
    "js/theme.js",
    "js/verdict.js",
    "js/waiting.js",
    "js/watch.js",
    "vendor/uPlot.LICENSE.txt",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |routes, &(path, text)| {
        let route = format!("/console/{}", path.trim_end_matches("index.html"));
        routes.route(&route, get(([(CONTENT_TYPE, media_type(path))], text)))
    })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
