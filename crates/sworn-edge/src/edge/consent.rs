//! The endpoint for consent banners. It answers as an origin would, with `Sworn-Set`.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};

use hyper::header::{
    ACCEPT, ALLOW, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderName, HeaderValue, LOCATION,
    ORIGIN,
};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};

use super::visit::Visit;
use crate::cookies::SET;
use crate::proxy::{Body, Inbound, text};

pub(super) const PATH: &str = "/.sworn/consent";
const PAGE: &str = include_str!("consent.html");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'";
const MAX_BODY_BYTES: usize = 4096;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn answer(request: Request<Inbound>, visit: &Visit<'_>) -> Response<Body> {
    let ((head, body), (consents, can_consent)) = (request.into_parts(), visit.consent());
    let types = head.headers.get(ACCEPT).and_then(|types| types.to_str().ok());
    let wants_page = types.is_some_and(|types| types.contains("text/html"));
    let status = |consents: bool| {
        let json = text(StatusCode::OK, format!("{{\"consent\":{consents}}}\n"));
        with(json, CONTENT_TYPE, "application/json")
    };
    match head.method {
        Method::GET | Method::HEAD if wants_page => return page(consents, can_consent),
        Method::GET | Method::HEAD => return status(consents),
        Method::POST if is_same_origin(&head.headers) => {}
        Method::POST => {
            return text(StatusCode::FORBIDDEN, "only this site's own pages can give consent\n");
        }
        _ => {
            let refusal = text(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST\n");
            return with(refusal, ALLOW, "GET, HEAD, POST");
        }
    }

    let body =
        tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await;
    let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes()).unwrap_or_default();
    let field = |name: &str| {
        let mut fields = form_urlencoded::parse(&body)
            .chain(form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()));
        fields.find(|(key, _)| key == name).map(|(_, value)| value)
    };
    let (agrees, change) = match field("consent").as_deref() {
        Some("1" | "true") => (true, "consent=?1"),
        Some("0" | "false") => (false, "consent=?0"),
        _ => {
            let why = "send consent=1 or consent=0, in the query or as a form\n";
            return text(StatusCode::BAD_REQUEST, why);
        }
    };
    // Only a path of this site: a browser reads `//host` and `/\host` as another.
    let is_path = |next: &str| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    let next = field("next").filter(|next| is_path(next));
    let response = match wants_page {
        true => with(text(StatusCode::SEE_OTHER, ""), LOCATION, next.as_deref().unwrap_or("/")),
        false => status(agrees && can_consent),
    };
    with(response, SET, change)
}

fn page(consents: bool, can_consent: bool) -> Response<Body> {
    let status = match (consents, can_consent) {
        (true, _) => "You have allowed it.",
        (false, true) => "You have not allowed it.",
        (false, false) => {
            "No cookie will be kept: your browser asks sites not to, or this site is not counting."
        }
    };
    let page = text(StatusCode::OK, PAGE.replace("STATUS", status));
    with(with(page, CONTENT_TYPE, "text/html; charset=utf-8"), CONTENT_SECURITY_POLICY, POLICY)
}

/// Another site must not be able to consent for its visitors. A client that is no browser says neither.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST.as_str()))
        }
        (None, None) => true,
    }
}

fn with(mut response: Response<Body>, name: HeaderName, value: &str) -> Response<Body> {
    response.headers_mut().extend(HeaderValue::from_str(value).map(|value| (name, value)));
    response
}
