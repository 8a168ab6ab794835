//! Logs with an object of JSON for each request.

use std::borrow::Cow;

use serde_json::Value as Json;
use sworn_types::Timestamp;

use super::request::{Request, count, time};
use crate::notation::Zone;
use crate::rules::Rules;

/// The keys under which a line of JSON can have its time.
pub const TIME_KEYS: [&str; 11] = [
    "ts",
    "StartUTC",
    "EdgeStartTimestamp",
    "start_time",
    "timestamp(ms)",
    "time",
    "time_iso8601",
    "time_local",
    "timestamp",
    "@timestamp",
    "msec",
];
/// Parts of the keys by which a log is told from other JSON.
pub(super) const SIGNS: [&str; 10] = [
    "\"remoteAddress",
    "\"remote_",
    "\"client_ip",
    "\"http_user_agent",
    "\"User-Agent",
    "\"RequestPath",
    "\"ClientRequest",
    "\"httpRequest",
    "\"response_flags",
    "\"cs-uri-stem",
];

/// Under which keys a server logs each part of a request.
struct Keys {
    /// One of these tells its objects from others.
    marks: &'static [&'static str],
    method: &'static [&'static str],
    target: &'static [&'static str],
    query: &'static [&'static str],
    status: &'static [&'static str],
    bytes: &'static [&'static str],
    referrer: &'static [&'static str],
    agent: &'static [&'static str],
    address: &'static [&'static str],
    user: &'static [&'static str],
}

/// The keys of a client's address, then the two of its agent.
const USUAL_MARKS: &[&str] = &[
    "request.client_ip",
    "request.remote_ip",
    "request.remote_addr",
    "remote_addr",
    "remote_ip",
    "client_ip",
    "request.headers.User-Agent",
    "http_user_agent",
];
/// Caddy's, and the names of nginx's variables. `request` may hold a whole request line.
const USUAL: Keys = Keys {
    marks: USUAL_MARKS,
    method: &["request.method", "request_method", "method"],
    target: &["request.uri", "request_uri", "request", "uri"],
    query: &["args", "query_string"],
    status: &["status", "response"],
    bytes: &["size", "body_bytes_sent", "bytes_sent", "bytes"],
    referrer: &["request.headers.Referer", "http_referer", "http_referrer", "referer", "referrer"],
    agent: &["request.headers.User-Agent", "http_user_agent", "user_agent", "agent"],
    address: USUAL_MARKS.split_at(USUAL_MARKS.len() - 2).0,
    user: &["user_id", "remote_user"],
};
const TRAEFIK: Keys = Keys {
    marks: &["DownstreamStatus", "StartUTC"],
    method: &["RequestMethod"],
    target: &["RequestPath"],
    query: &[],
    status: &["DownstreamStatus", "OriginStatus"],
    bytes: &["DownstreamContentSize", "OriginContentSize"],
    referrer: &["request_Referer"],
    agent: &["request_User-Agent"],
    address: &["ClientHost"],
    user: &["ClientUsername"],
};
const CLOUDFRONT: Keys = Keys {
    marks: &["cs-uri-stem"],
    method: &["cs-method"],
    target: &["cs-uri-stem"],
    query: &["cs-uri-query"],
    status: &["sc-status"],
    bytes: &["sc-bytes"],
    referrer: &["cs(Referer)"],
    agent: &["cs(User-Agent)"],
    address: &["c-ip"],
    user: &[],
};
const CLOUDFLARE: Keys = Keys {
    marks: &["EdgeStartTimestamp"],
    method: &["ClientRequestMethod"],
    target: &["ClientRequestURI", "ClientRequestPath"],
    query: &[],
    status: &["EdgeResponseStatus"],
    bytes: &["EdgeResponseBodyBytes", "EdgeResponseBytes"],
    referrer: &["ClientRequestReferer"],
    agent: &["ClientRequestUserAgent"],
    address: &["ClientIP"],
    user: &[],
};
const GOOGLE_CLOUD: Keys = Keys {
    marks: &["httpRequest"],
    method: &["httpRequest.requestMethod"],
    target: &["httpRequest.requestUrl"],
    query: &[],
    status: &["httpRequest.status"],
    bytes: &["httpRequest.responseSize"],
    referrer: &["httpRequest.referer"],
    agent: &["httpRequest.userAgent"],
    address: &["httpRequest.remoteIp"],
    user: &[],
};
const PINO: Keys = Keys {
    marks: &["req.remoteAddress"],
    method: &["req.method"],
    target: &["req.url"],
    query: &[],
    status: &["res.statusCode"],
    bytes: &["res.headers.content-length"],
    referrer: &["req.headers.referer"],
    agent: &["req.headers.user-agent"],
    address: &["req.remoteAddress"],
    user: &[],
};
/// nginx again, where the owner has called the target `path` or `url`.
const RENAMED: Keys = Keys { marks: &["remote_addr"], target: &["path", "url"], ..USUAL };
const ENVOY: Keys = Keys {
    marks: &["response_flags"],
    target: &["path", "x-envoy-origin-path"],
    status: &["response_code"],
    bytes: &["bytes_sent"],
    agent: &["user_agent", "user-agent"],
    address: &["x_forwarded_for", "x-forwarded-for"],
    ..USUAL
};

impl Keys {
    fn of(object: &Json) -> &'static Self {
        let is_marked = |keys: &&Self| keys.marks.iter().any(|mark| find(object, mark).is_some());
        let known = [&TRAEFIK, &CLOUDFRONT, &CLOUDFLARE, &GOOGLE_CLOUD, &ENVOY, &PINO];
        let has = |keys: &[&str]| keys.iter().any(|key| object.get(key).is_some());
        let is_renamed = || has(RENAMED.target) && has(USUAL.method) && !has(USUAL.target);
        known
            .into_iter()
            .find(is_marked)
            .unwrap_or_else(|| if is_renamed() { &RENAMED } else { &USUAL })
    }

    /// Whether the stream was made to take such objects whole.
    fn are_columns(&self, rules: &Rules) -> bool {
        let has = |name: &&str| rules.get(name).is_some();
        match self.target.contains(&"path") {
            true if self.marks == RENAMED.marks => {
                self.target.iter().any(has) && !rules.knows("device")
            }
            true => self.status.iter().any(has) && !has(&"status"),
            false => self.target.iter().any(has) && !has(&"path"),
        }
    }
}

/// Whether `record` tells of a request, unless the stream was made to take such objects whole.
pub(super) fn is_request(record: &str, rules: &Rules) -> bool {
    let is_logged = |(prefix, object): (&str, &str)| {
        let object = serde_json::from_str(object).unwrap_or_default();
        let (keys, has) = (Keys::of(&object), |key: &&str| find(&object, key).is_some());
        parse(prefix, &object, rules.reading.zone.as_ref()).is_some()
            && keys.status.iter().any(has)
            && keys.marks.iter().any(has)
            && !keys.are_columns(rules)
    };
    SIGNS.iter().any(|sign| record.contains(sign)) && split(record).is_some_and(is_logged)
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
    let keys = Keys::of(object);
    // Caddy has a list for each header.
    let text = |keys: &[&str]| {
        let value = |key: &&str| find(object, key).and_then(|it| it.get(0).unwrap_or(it).as_str());
        keys.iter().find_map(value)
    };
    let number = |keys: &[&str], dash| match keys.iter().find_map(|key| find(object, key)) {
        Some(Json::String(text)) => count(text, dash),
        // A table's export has every number as a double.
        Some(number) => {
            let whole = || number.as_f64().filter(|it| it.fract() == 0.0).map(|it| it as i64);
            number.as_i64().or_else(whole).map(Some)
        }
        None => Some(None),
    };
    let time = time_of(object, zone).or_else(|| time(prefix.split_once('\t')?.0, zone))?;
    let line = Request::of_line(text(&["request"]).unwrap_or_default(), time);
    let target = |key: &&str| match *key {
        "request" => line.target.clone(),
        key => text(&[key]).map(Cow::from),
    };
    text(keys.target)?;
    let request = Request {
        time,
        method: text(keys.method).or(line.method),
        target: keys.target.iter().find_map(target),
        query: text(keys.query).map(Cow::from),
        status: number(keys.status, None)?,
        bytes: number(keys.bytes, Some(0))?,
        referrer: text(keys.referrer),
        agent: (text(keys.agent).or(find(object, "request.headers").map(|_| "")))
            // Traefik's word for a header that it was told to hide.
            .filter(|agent| *agent != "REDACTED")
            .map(Cow::from),
        address: text(keys.address),
        user: text(keys.user),
        is_cut_off: false,
    };
    Some(if keys.marks == CLOUDFRONT.marks {
        request.without_cloudfront_escapes()
    } else {
        request
    })
}

pub(super) fn time_of(object: &Json, zone: Option<&Zone>) -> Option<Timestamp> {
    let whole = TIME_KEYS.iter().find_map(|key| match &object[key] {
        Json::String(text) => time(text, zone),
        number => time(&number.as_number()?.to_string(), zone),
    });
    // CloudFront has the date and the time of day apart, in UTC.
    let halves = || Some(format!("{} {}", object["date"].as_str()?, object["time"].as_str()?));
    whole.or_else(|| time(&halves()?, zone.filter(|_| object.get("cs-uri-stem").is_none())))
}

/// The value that a dotted path leads to, unless it is null.
pub(super) fn find<'a>(object: &'a Json, path: &str) -> Option<&'a Json> {
    let nested = || path.split('.').try_fold(object, |object, key| object.get(key));
    object.get(path).or_else(nested).filter(|value| !value.is_null())
}
