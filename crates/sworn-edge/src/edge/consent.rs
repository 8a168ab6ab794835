//! The endpoint for consent banners. It answers as an origin would, with `Sworn-Set`.

use hyper::header::{
    ACCEPT, ALLOW, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderName, HeaderValue, LOCATION,
    ORIGIN,
};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};

use super::consent_page::{self, Standing};
use super::visit::Visit;
use crate::cookies::SET;
use crate::proxy::{Body, Inbound, text};

pub(super) const PATH: &str = "/.sworn/consent";
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'";
const MAX_BODY_BYTES: usize = 4096;

pub(super) async fn answer(request: Request<Inbound>, visit: &Visit<'_>) -> Response<Body> {
    let ((head, body), standing) = (request.into_parts(), visit.standing());
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let types = head.headers.get(ACCEPT).and_then(|types| types.to_str().ok());
    let wants_page = types.is_some_and(|types| types.contains("text/html"));
    let status = |consents: bool| {
        let json = text(StatusCode::OK, format!("{{\"consent\":{consents}}}\n"));
        with(json, CONTENT_TYPE, "application/json")
    };
    match head.method {
        Method::GET | Method::HEAD if wants_page => return page(standing, query),
        Method::GET | Method::HEAD => return status(standing == Standing::Consents),
        Method::POST if is_same_origin(&head.headers) => {}
        Method::POST => {
            return text(StatusCode::FORBIDDEN, "only this site's own pages can give consent\n");
        }
        _ => {
            let refusal = text(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST\n");
            return with(refusal, ALLOW, "GET, HEAD, POST");
        }
    }

    let body = body.whole(MAX_BODY_BYTES).await.unwrap_or_default();
    let field = |name: &str| field(&body, name).or_else(|| field(query, name));
    let (agrees, change) = match field("consent").as_deref() {
        Some("1" | "true") => (true, "consent=?1"),
        Some("0" | "false") => (false, "consent=?0"),
        _ => {
            let why = "send consent=1 or consent=0, in the query or as a form\n";
            return text(StatusCode::BAD_REQUEST, why);
        }
    };
    let response = match wants_page {
        true => with(text(StatusCode::SEE_OTHER, ""), LOCATION, &own_path(field("next"))),
        false => status(agrees && matches!(standing, Standing::Consents | Standing::MayConsent)),
    };
    with(response, SET, change)
}

fn page(standing: Standing, query: &[u8]) -> Response<Body> {
    let chosen = field(query, "chosen").map(|choice| choice == "1");
    let page = consent_page::render(standing, chosen, PATH, &own_path(field(query, "next")));
    let page = with(text(StatusCode::OK, page), CONTENT_TYPE, "text/html; charset=utf-8");
    with(page, CONTENT_SECURITY_POLICY, POLICY)
}

pub(super) fn field(form: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(form).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// `next` if it is a path of this site, or else the root. A browser reads `//host` and `/\host` as
/// another site.
fn own_path(next: Option<String>) -> String {
    let is_path = |next: &String| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    next.filter(is_path).unwrap_or_else(|| "/".into())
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

pub(super) fn with(mut response: Response<Body>, name: HeaderName, value: &str) -> Response<Body> {
    HeaderValue::from_str(value)
        .into_iter()
        .for_each(|it| _ = response.headers_mut().insert(&name, it));
    response
}
