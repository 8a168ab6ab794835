//! The script, the pixel, and the beacons that they send.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashSet;
use foldhash::quality::RandomState;
use hyper::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_TYPE,
    HeaderName, HeaderValue, ORIGIN, REFERER,
};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use sworn_cookie::site::{Action, Beacon, Dropped, MAX_BEACON_BYTES};
use sworn_cookie::site_host;
use sworn_types::sync::hold;

use super::consent::{field, with};
use crate::cookies::SET;
use crate::proxy::{Body, Inbound, text};

pub(super) const SCRIPT: &str = "/.sworn/script.js";
pub(super) const BEACON: &str = "/.sworn/beacon";
pub(super) const PIXEL: &str = "/.sworn/pixel.gif";
const SERVER_TIMING: HeaderName = HeaderName::from_static("server-timing");
/// One clear point.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
/// An edge takes this many different pages, links, referrers and campaigns from beacons in a period.
const MAX_VALUES: usize = 1 << 16;
const VALUES_PERIOD: Duration = Duration::from_hours(1);

/// The values that beacons have had lately. No origin vouches for those, so anyone can make more.
pub(super) struct Variety {
    hasher: RandomState,
    seen: Mutex<(Instant, HashSet<u64>)>,
}

impl Variety {
    pub(super) fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            seen: Mutex::new((Instant::now(), HashSet::default())),
        }
    }

    pub(super) fn admit(&self, values: impl Iterator<Item: AsRef<str>>) -> Result<(), Dropped> {
        let hashes = Vec::from_iter(values.map(|value| self.hasher.hash_one(value.as_ref())));
        let (since, seen) = &mut *hold(&self.seen);
        if since.elapsed() > VALUES_PERIOD {
            (*since, *seen) = (Instant::now(), HashSet::default());
        }
        if seen.len() >= MAX_VALUES && !hashes.iter().all(|hash| seen.contains(hash)) {
            return Err(Dropped::Variety);
        }
        seen.extend(hashes);
        Ok(())
    }
}

pub(super) fn script() -> Response<Body> {
    let script = text(StatusCode::OK, include_str!("script.min.js"));
    with(with(script, CONTENT_TYPE, "text/javascript"), CACHE_CONTROL, "max-age=3600")
}

/// Reads a request for the pixel or for the beacons' path, and returns its head too.
pub(super) async fn read(request: Request<Inbound>) -> (Request<()>, Result<Beacon, Dropped>) {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).map(|it| it.to_str().unwrap_or_default());
    let beacon = match (head.uri.path(), &head.method) {
        (PIXEL, &Method::GET) => {
            let (named, shown_on) =
                (field(head.uri.query().unwrap_or_default().as_bytes(), "page"), header(REFERER));
            let is_its = |beacon: &Beacon| {
                shown_on
                    .and_then(|it| it.split_once("://"))
                    .is_none_or(|it| site_host(it.1) == beacon.host)
            };
            let beacon = Beacon::of_pixel(named.as_deref().or(shown_on).unwrap_or_default());
            beacon.and_then(|beacon| Some(beacon).filter(is_its).ok_or(Dropped::Host))
        }
        (BEACON, &Method::POST) => match body.whole(MAX_BEACON_BYTES).await {
            Some(body) => Beacon::parse(&body, header(ORIGIN)),
            None => Err(Dropped::Size),
        },
        _ => Err(Dropped::Form),
    };
    (Request::from_parts(head, ()), beacon)
}

/// The answer to a beacon that was taken. The script compares its time with a page's [`stamp`].
pub(super) fn thanks(beacon: &Beacon, request: &HeaderMap) -> Response<Body> {
    if !beacon.is_scripted() {
        return with(text(StatusCode::OK, GIF), CONTENT_TYPE, "image/gif");
    }
    let mut response = text(StatusCode::OK, milliseconds().to_string());
    response
        .headers_mut()
        .extend(request.get(ORIGIN).map(|it| (ACCESS_CONTROL_ALLOW_ORIGIN, it.clone())));
    let response = with(response, ACCESS_CONTROL_ALLOW_CREDENTIALS, "true");
    match beacon.action {
        Action::Consent(is_given) => {
            with(response, SET, if is_given { "consent=?1" } else { "consent=?0" })
        }
        _ => response,
    }
}

pub(super) fn refusal(why: Dropped) -> Response<Body> {
    let (status, why) = match why {
        Dropped::Host => {
            (StatusCode::FORBIDDEN, "this edge does not collect for that site; see --host\n")
        }
        Dropped::Size => (StatusCode::PAYLOAD_TOO_LARGE, "the beacon is too large or too slow\n"),
        Dropped::Form | Dropped::Revenue => {
            (StatusCode::BAD_REQUEST, "that is no beacon of /.sworn/script.js\n")
        }
        Dropped::Event => {
            (StatusCode::BAD_REQUEST, "that event is not in the application's [events]\n")
        }
        Dropped::Variety => {
            (StatusCode::TOO_MANY_REQUESTS, "beacons have had too many new values this hour\n")
        }
    };
    text(status, why)
}

/// Tells a page's script that the proxy has counted it, and when.
pub(super) fn stamp(page: &mut HeaderMap) {
    let stamp = HeaderValue::try_from(format!("sworn;desc={}", milliseconds()));
    stamp.into_iter().for_each(|stamp| _ = page.append(SERVER_TIMING, stamp));
}

fn milliseconds() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
}
