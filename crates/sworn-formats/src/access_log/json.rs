//! The JSON logs of Caddy, and of nginx with its variables' names as keys.

use serde_json::Value as Json;
use sworn_query::Timestamp;

use super::{Request, count, split_request_line, time};
use crate::rules::Rules;

/// The keys under which a line of JSON can have its time.
pub const TIME_KEYS: [&str; 8] =
    ["ts", "time", "time_iso8601", "time_local", "timestamp", "@timestamp", "msec", "StartUTC"];
const TARGET_KEYS: [&str; 4] = ["request.uri", "request_uri", "request", "uri"];
const ADDRESS_KEYS: [&str; 4] =
    ["request.client_ip", "request.remote_ip", "request.remote_addr", "remote_addr"];
const AGENT_KEYS: [&str; 3] = ["request.headers.User-Agent", "http_user_agent", "user_agent"];
const REFERRER_KEYS: [&str; 5] =
    ["request.headers.Referer", "http_referer", "http_referrer", "referer", "referrer"];

/// Whether `record` is a request, unless the stream was made to take such objects whole.
pub(super) fn is_request(record: &str, rules: &Rules) -> bool {
    let is_whole =
        TARGET_KEYS.iter().any(|key| rules.get(key).is_some()) && rules.get("path").is_none();
    let is_logged = |object: Json| {
        let has = |key: &&str| find(&object, key).is_some();
        parse(&object).is_some() && ADDRESS_KEYS.iter().chain(&AGENT_KEYS[..2]).any(has)
    };
    !is_whole && record.contains("\"status\"") && serde_json::from_str(record).is_ok_and(is_logged)
}

pub(super) fn parse(object: &Json) -> Option<Request<'_>> {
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
        time: time_of(object)?,
        method: text(&["request.method", "request_method", "method"]).or(method),
        target: text(&TARGET_KEYS[..2]).or(target).or(text(&["uri"])),
        status: number(&["status"], None)?,
        bytes: number(&["size", "body_bytes_sent", "bytes_sent"], Some(0))?,
        referrer: text(&REFERRER_KEYS),
        agent: text(&AGENT_KEYS).or(find(object, "request.headers").map(|_| "")),
        address: text(&ADDRESS_KEYS),
        user: text(&["user_id", "remote_user"]),
        is_cut_off: false,
    })
}

pub(super) fn time_of(object: &Json) -> Option<Timestamp> {
    TIME_KEYS.iter().find_map(|key| match &object[key] {
        Json::String(text) => time(text),
        number => time(&number.as_number()?.to_string()),
    })
}

/// The value that a dotted path leads to, unless it is null.
pub(super) fn find<'a>(object: &'a Json, path: &str) -> Option<&'a Json> {
    let nested = || path.split('.').try_fold(object, |object, key| object.get(key));
    object.get(path).or_else(nested).filter(|value| !value.is_null())
}
