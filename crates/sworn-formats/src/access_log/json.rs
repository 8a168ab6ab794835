//! The JSON logs of Caddy, and of nginx with its variables' names as keys.

use serde_json::Value as Json;
use sworn_query::Timestamp;

use super::{Request, count, split_request_line, time};
use crate::reading::Zone;
use crate::rules::Rules;

/// The keys under which a line of JSON can have its time.
pub const TIME_KEYS: [&str; 8] =
    ["ts", "time", "time_iso8601", "time_local", "timestamp", "@timestamp", "msec", "StartUTC"];
const TARGET_KEYS: [&str; 4] = ["request.uri", "request_uri", "request", "uri"];
const STATUS_KEYS: [&str; 2] = ["status", "response"];
const ADDRESS_KEYS: [&str; 6] = [
    "request.client_ip",
    "request.remote_ip",
    "request.remote_addr",
    "remote_addr",
    "remote_ip",
    "client_ip",
];
const AGENT_KEYS: [&str; 4] =
    ["request.headers.User-Agent", "http_user_agent", "user_agent", "agent"];
/// Parts of the keys by which a log is told from other JSON.
pub(super) const SIGNS: [&str; 4] =
    ["\"remote_", "\"client_ip", "\"http_user_agent", "\"User-Agent"];
const REFERRER_KEYS: [&str; 5] =
    ["request.headers.Referer", "http_referer", "http_referrer", "referer", "referrer"];

/// Whether `record` tells of a request, unless the stream was made to take such objects whole.
pub(super) fn is_request(record: &str, rules: &Rules) -> bool {
    let is_whole =
        || TARGET_KEYS.iter().any(|key| rules.get(key).is_some()) && rules.get("path").is_none();
    let is_logged = |(prefix, object): (&str, &str)| {
        let object = serde_json::from_str(object).unwrap_or_default();
        let has = |key: &&str| find(&object, key).is_some();
        parse(prefix, &object, rules.reading.zone.as_ref()).is_some()
            && STATUS_KEYS.iter().any(has)
            && ADDRESS_KEYS.iter().chain(&AGENT_KEYS[..2]).any(has)
    };
    SIGNS.iter().any(|sign| record.contains(sign))
        && !is_whole()
        && split(record).is_some_and(is_logged)
}

/// What stands before the object in `record`, and that object. Caddy's console format has the
/// time and the logger there.
pub(super) fn split(record: &str) -> Option<(&str, &str)> {
    let console = || record.find("\t{\"").filter(|_| record.contains("\thttp.log."));
    Some(record.split_at(if record.starts_with('{') { 0 } else { console()? }))
}

/// Whether it is Caddy's report of an error, whose request has a line of its own.
pub(super) fn is_error(prefix: &str, object: &Json) -> bool {
    object["logger"].as_str().unwrap_or(prefix).contains("http.log.error")
}

pub(super) fn parse<'a>(
    prefix: &str,
    object: &'a Json,
    zone: Option<&Zone>,
) -> Option<Request<'a>> {
    // Caddy has a list for each header.
    let text = |keys: &[&str]| {
        let value = |key: &&str| find(object, key).and_then(|it| it.get(0).unwrap_or(it).as_str());
        keys.iter().find_map(value)
    };
    let number = |keys: &[&str], dash| match keys.iter().find_map(|key| find(object, key)) {
        Some(Json::String(text)) => count(text, dash),
        Some(number) => number.as_i64().map(Some),
        None => Some(None),
    };
    let (method, target) = text(&["request"]).map(split_request_line).unwrap_or_default();
    text(&TARGET_KEYS)?;
    Some(Request {
        time: time_of(object, zone).or_else(|| time(prefix.split_once('\t')?.0, zone))?,
        method: text(&["request.method", "request_method", "method"]).or(method),
        target: text(&TARGET_KEYS[..2]).or(target).or(text(&["uri"])),
        query: text(&["args", "query_string"]),
        status: number(&STATUS_KEYS, None)?,
        bytes: number(&["size", "body_bytes_sent", "bytes_sent", "bytes"], Some(0))?,
        referrer: text(&REFERRER_KEYS),
        agent: text(&AGENT_KEYS).or(find(object, "request.headers").map(|_| "")),
        address: text(&ADDRESS_KEYS),
        user: text(&["user_id", "remote_user"]),
        is_cut_off: false,
    })
}

pub(super) fn time_of(object: &Json, zone: Option<&Zone>) -> Option<Timestamp> {
    TIME_KEYS.iter().find_map(|key| match &object[key] {
        Json::String(text) => time(text, zone),
        number => time(&number.as_number()?.to_string(), zone),
    })
}

/// The value that a dotted path leads to, unless it is null.
pub(super) fn find<'a>(object: &'a Json, path: &str) -> Option<&'a Json> {
    let nested = || path.split('.').try_fold(object, |object, key| object.get(key));
    object.get(path).or_else(nested).filter(|value| !value.is_null())
}
