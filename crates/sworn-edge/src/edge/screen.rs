//! Keeping from the origin what could identify a visitor, and what only the edge may say.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Mutex;

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use sworn_cookie::{Counter, Counters, cookie_could_identify};

use super::EdgeOptions;
use crate::cookies::{PROTOCOL, is_secure};
use crate::lock;
use crate::proxy::{Peer, drop_headers};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
/// The ends of the names under which proxies before the edge put a visitor's address.
const ADDRESS_HEADERS: [&str; 12] = [
    "-ip",
    "-ipv4",
    "-ipv6",
    "clientip",
    "socketip",
    "-addr",
    "client-address",
    "remote-address",
    "viewer-address",
    "external-address",
    "forwarded",
    "forwarded-for",
];
const MAX_LOGGED: usize = 32;

/// What becomes of a cookie that is not Sworn's and looks like an identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherCookies {
    /// Nothing.
    Pass,
    /// It is counted, and its name is logged if the origin sets it.
    Flag,
    /// That, and it is removed in both directions.
    Strip,
}

pub(super) struct Screen {
    options: EdgeOptions,
    logged: Mutex<BTreeSet<Vec<u8>>>,
}

impl Screen {
    pub(super) fn new(options: EdgeOptions) -> Self {
        Self { options, logged: Mutex::default() }
    }

    /// Edits the headers of a visitor's request.
    pub(super) fn headers(&self, headers: &mut HeaderMap, peer: &Peer) {
        let forwards_address = self.options.forwards_address;
        let is_barred = |name: &str| {
            let has_address = || ADDRESS_HEADERS.iter().any(|end| name.ends_with(end));
            name.starts_with("sworn-") || (!forwards_address && has_address())
        };
        // To CGI and its heirs, `Sworn_Features` and `Sworn.Features` are `Sworn-Features` too.
        let is_odd = |c: char| c != '-' && !c.is_ascii_alphanumeric();
        drop_headers(headers, |name| {
            if name.contains(is_odd) {
                is_barred(&name.replace(is_odd, "-"))
            } else {
                is_barred(name)
            }
        });
        let protocol = if peer.is_tls || is_secure(headers) { "https" } else { "http" };
        headers.insert(PROTOCOL, HeaderValue::from_static(protocol));
        if forwards_address {
            let (earlier, own) = (headers.get_all(FORWARDED_FOR), peer.address.to_string());
            let chain = Vec::from_iter(
                earlier.iter().filter_map(|line| line.to_str().ok()).chain([own.as_str()]),
            )
            .join(", ");
            HeaderValue::try_from(chain)
                .into_iter()
                .for_each(|chain| _ = headers.insert(FORWARDED_FOR, chain));
        }
    }

    pub(super) fn looks_at_cookies(&self) -> bool {
        self.options.other_cookies != OtherCookies::Pass
    }

    /// Whether another's cookie passes. A visitor can put anything in a name, so only those that
    /// the origin sets are logged.
    pub(super) fn passes(
        &self,
        name: &[u8],
        value: &[u8],
        is_origins: bool,
        counters: &mut Counters,
    ) -> bool {
        let is_kept = || self.options.kept_cookies.iter().any(|kept| kept.as_bytes() == name);
        if !self.looks_at_cookies() || !cookie_could_identify(value) || is_kept() {
            return true;
        }
        counters[Counter::Identifiers] += 1;
        if let Some(mut logged) = is_origins.then(|| lock(&self.logged))
            && logged.len() < MAX_LOGGED
            && logged.insert(name.to_vec())
        {
            tracing::warn!(
                "the origin's cookie \"{}\" looks like an identifier",
                name[..name.len().min(64)].escape_ascii()
            );
        }
        self.options.other_cookies == OtherCookies::Flag
    }
}

impl FromStr for OtherCookies {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "pass" => Ok(Self::Pass),
            "flag" => Ok(Self::Flag),
            "strip" => Ok(Self::Strip),
            _ => Err("write pass, flag or strip"),
        }
    }
}
