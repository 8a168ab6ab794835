//! The paths that servers answer.

/// GET: whether a server is sound.
pub const HEALTH: &str = "/healthz";
/// GET: its counters.
pub const METRICS: &str = "/metrics";
/// POST: the proof of a query.
pub const QUERY: &str = "/v1/query";
/// GET: one step of a continuous query.
pub const WATCH: &str = "/v1/watch";
/// GET: what a log was at an earlier size.
pub const CONSISTENCY: &str = "/v1/streams/{name}/consistency";
/// GET: the publisher's signed address.
pub const PUBLISHER: &str = "/v1/publisher";
/// GET: the key of the publisher that answers, and of no mirror.
pub const KEY: &str = "/v1/key";
/// GET: the page that opens a link.
pub const PAGE: &str = "/share/";
/// GET: the script that embeds an answer.
pub const EMBED: &str = "/share/embed.js";
/// POST: a ticket to read at one mirror.
pub const TICKETS: &str = "/v1/tickets";
/// POST: statements.
pub const SQL: &str = "/v1/sql";
/// POST: rows.
pub const ROWS: &str = "/v1/streams/{name}/rows";
/// POST: consents.
pub const CONSENTS: &str = "/v1/streams/{name}/consents";
/// POST: which rows of some files a stream has had already.
pub const REPEATS: &str = "/v1/streams/{name}/repeats";
/// GET: what a stream takes.
pub const COLUMNS: &str = "/v1/streams/{name}/columns";
/// GET: where a producer's bookmark stands.
pub const BOOKMARK: &str = "/v1/streams/{name}/bookmarks/{bookmark}";
/// POST: all that a mirror lacks.
pub const COPY_ALL: &str = "/v1/copy";
/// GET: what is newer in one log.
pub const COPY: &str = "/v1/streams/{name}/copy";
/// POST: the shapes of the costly queries that a mirror has answered.
pub const SHAPES: &str = "/v1/streams/{name}/shapes";
/// POST: an order to the controller.
pub const APPS: &str = "/v1/apps";
/// POST: a device's settings.
pub const DEVICE: &str = "/v1/apps/{app}/devices/{device}";
/// POST: a witness's cosignature.
pub const ADD_CHECKPOINT: &str = "/add-checkpoint";

/// A route with `values` in place of its parameters, in order.
pub fn path(route: &str, values: &[&str]) -> String {
    let mut values = values.iter().copied();
    let fill =
        |part| if str::starts_with(part, '{') { values.next().unwrap_or(part) } else { part };
    Vec::from_iter(route.split('/').map(fill)).join("/")
}
