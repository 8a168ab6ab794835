//! What belongs to one hop of a message, and must not be passed on.

use hyper::header::{
    CONNECTION, CONTENT_LENGTH, HOST, HeaderName, HeaderValue, TRANSFER_ENCODING, UPGRADE,
};
use hyper::{HeaderMap, Method, Request, Uri, Version};

/// Removes each header whose name passes `test`, in one pass.
pub(crate) fn drop_headers(headers: &mut HeaderMap, test: impl Fn(&str) -> bool) {
    let names = Vec::from_iter(headers.keys().filter(|name| test(name.as_str())).cloned());
    names.into_iter().for_each(|name| drop(headers.remove(name)));
}

/// Removes the headers of the last hop, but for those that ask for a WebSocket or grant one. No
/// other upgrade passes: the requests within it would reach the origin with any headers at all.
pub(super) fn strip(headers: &mut HeaderMap, may_upgrade: bool) {
    let is_websocket = may_upgrade
        && headers
            .get(UPGRADE)
            .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let named = headers
        .get_all(CONNECTION)
        .iter()
        .filter(|line| *line != "keep-alive")
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let named = Vec::from_iter(
        named
            .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
            .filter(|name| name != HOST),
    );
    // With both, the length is not the body's.
    let is_chunked = headers.contains_key(TRANSFER_ENCODING);
    drop_headers(headers, |name| {
        matches!(
            name,
            "connection"
                | "keep-alive"
                | "proxy-connection"
                | "proxy-authorization"
                | "te"
                | "trailer"
                | "transfer-encoding"
                | "upgrade"
                | "expect"
        ) || (is_chunked && name == CONTENT_LENGTH)
            || named.iter().any(|named| named == name)
    });
    if is_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
}

/// Puts a visitor's request in the form that an HTTP/1.1 origin takes.
pub(super) fn prepare<B>(request: &mut Request<B>) -> Result<(), &'static str> {
    if request.method() == Method::CONNECT {
        return Err("this is a reverse proxy, and opens no tunnels\n");
    }
    let may_upgrade = request.version() == Version::HTTP_11;
    strip(request.headers_mut(), may_upgrade);
    if let Some(authority) = request.uri().authority() {
        let host = HeaderValue::from_str(authority.as_str()).or(Err("the host is not valid\n"))?;
        *request.uri_mut() =
            request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
        request.headers_mut().insert(HOST, host);
    }
    *request.version_mut() = Version::HTTP_11;
    Ok(())
}
