//! Taking cookies out of a request, and putting them in a response.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::{CACHE_CONTROL, COOKIE, Entry, HeaderName, HeaderValue, SET_COOKIE, VARY};
use rand_core::{OsRng, RngCore};
use sworn_cookie::{Change, FEATURES_HEADER, Feature, SET_HEADER, TOKENS_HEADER, TokenKey};

use crate::proxy::{PROTOCOL, drop_headers};

pub(crate) const SET: HeaderName = HeaderName::from_static(SET_HEADER);
pub(crate) const FEATURES: HeaderName = HeaderName::from_static(FEATURES_HEADER);
pub(crate) const TOKENS: HeaderName = HeaderName::from_static(TOKENS_HEADER);
pub(crate) const GPC: HeaderName = HeaderName::from_static("sec-gpc");
/// The ends of the headers by which a shared cache is told to keep a response, whatever `Cache-Control` says.
const SHARED_CACHE: [&str; 4] =
    ["-cache-control", "surrogate-control", "edge-control", "x-accel-expires"];

/// The names of an application's cookies.
#[derive(Debug)]
pub(crate) struct Names {
    pub(crate) sealed: String,
    pub(crate) blind: String,
}

impl Names {
    pub(crate) fn of(app: &str) -> Self {
        Self { sealed: format!("sworn-{app}"), blind: format!("sworn-{app}.blind") }
    }
}

/// Shows `keeps` each cookie's name and value, and leaves the request those that it says to, on
/// the one line that HTTP/1.1 allows.
pub(crate) fn sift(headers: &mut HeaderMap, mut keeps: impl FnMut(&[u8], &[u8]) -> bool) {
    let Entry::Occupied(mut entry) = headers.entry(COOKIE) else { return };
    let mut line = Vec::new();
    let pairs = entry.iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b';'));
    for pair in pairs.map(<[u8]>::trim_ascii) {
        let (name, value) = split(pair);
        if !pair.is_empty() && keeps(name, value) {
            line.extend_from_slice(if line.is_empty() { b"" } else { b"; " });
            line.extend_from_slice(pair);
        }
    }
    match HeaderValue::try_from(line) {
        Ok(line) if !line.is_empty() => drop(entry.insert(line)),
        _ => drop(entry.remove()),
    }
}

/// Likewise for the cookies that a response sets.
pub(crate) fn sift_set(headers: &mut HeaderMap, mut keeps: impl FnMut(&[u8], &[u8]) -> bool) {
    for line in take(headers, SET_COOKIE) {
        let (name, value) =
            split(line.as_bytes().split(|&byte| byte == b';').next().unwrap_or_default());
        if keeps(name, value) {
            headers.append(SET_COOKIE, line);
        }
    }
}

fn split(pair: &[u8]) -> (&[u8], &[u8]) {
    let place = pair.iter().position(|&byte| byte == b'=');
    place.map_or((&[], pair), |place| (pair[..place].trim_ascii(), pair[place + 1..].trim_ascii()))
}

fn take(headers: &mut HeaderMap, name: HeaderName) -> Vec<HeaderValue> {
    match headers.contains_key(&name).then(|| headers.entry(name)) {
        Some(Entry::Occupied(entry)) => entry.remove_entry_mult().1.collect(),
        _ => Vec::new(),
    }
}

/// Takes `Sworn-Set` out of a response.
pub(crate) fn take_change(headers: &mut HeaderMap, schema: &[Feature]) -> Change {
    Change::parse(take(headers, SET).iter().map(HeaderValue::as_bytes), schema)
}

/// A cache in front never sees `Sworn-Features`, so a response that varies by that is made to vary
/// by what it comes from.
pub(crate) fn vary(headers: &mut HeaderMap) {
    let names =
        headers.get_all(VARY).iter().filter_map(|line| line.to_str().ok()).flat_map(directives);
    if names.filter(|name| name.trim().eq_ignore_ascii_case(FEATURES_HEADER)).count() > 0 {
        headers.append(VARY, HeaderValue::from_static("Cookie, Sec-GPC"));
    }
}

/// The parts of a header between commas, but for those within quotes.
fn directives(line: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    line.split(move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    })
}

/// Whether a request says, by Global Privacy Control, that its visitor objects.
pub(crate) fn objects(headers: &HeaderMap) -> bool {
    headers.get(GPC).is_some_and(|value| value == "1")
}

/// Whether a request began as HTTPS.
pub(crate) fn is_secure(headers: &HeaderMap) -> bool {
    headers.get(PROTOCOL).is_some_and(|value| value == "https")
}

/// Sets a cookie for a time or, with none, clears it.
pub(crate) fn set(
    headers: &mut HeaderMap,
    name: &str,
    cookie: Option<(&str, Duration)>,
    is_secure: bool,
) {
    let (value, seconds) = cookie.map_or(("", 0), |(value, lifetime)| (value, lifetime.as_secs()));
    let secure = if is_secure { "; Secure" } else { "" };
    let line = format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
    add_private(headers, SET_COOKIE, line);
}

/// Hands out tokens of these features, as an RFC 9651 list. There are a few, for visits that overlap or fail.
pub(crate) fn give_tokens(headers: &mut HeaderMap, key: &TokenKey, packed: u64) {
    let mut nonces = [[0; 6]; 4];
    OsRng.fill_bytes(nonces.as_flattened_mut());
    let tokens = nonces.map(|it| format!(":{}:", BASE64_STANDARD.encode(key.issue(packed, it))));
    add_private(headers, TOKENS, tokens.join(", "));
}

/// Adds a header that is for one visitor. No shared cache may then keep the response, or it would
/// hand their consent and features to others.
fn add_private(headers: &mut HeaderMap, name: HeaderName, line: String) {
    let old = take(headers, CACHE_CONTROL);
    let old = old.iter().filter_map(|line| line.to_str().ok()).flat_map(directives).map(str::trim);
    let is_kept = |directive: &&str| {
        !["public", "private", "s-maxage"]
            .iter()
            .any(|word| directive.to_ascii_lowercase().starts_with(word))
    };
    let caching = Vec::from_iter(["private"].into_iter().chain(old.filter(is_kept))).join(", ");
    drop_headers(headers, |name| SHARED_CACHE.iter().any(|end| name.ends_with(end)));
    for (name, line) in [(name, line), (CACHE_CONTROL, caching)] {
        HeaderValue::try_from(line).into_iter().for_each(|line| _ = headers.append(&name, line));
    }
}
