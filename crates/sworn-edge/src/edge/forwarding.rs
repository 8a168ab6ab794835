//! What the origin is told of where a request came from, and whose word is taken for that.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Once;

use hyper::HeaderMap;
use hyper::header::{FORWARDED, HeaderName, HeaderValue};
use ipnet::IpNet;

use crate::proxy::{PROTOCOL, Peer, drop_headers};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
/// The dummy address of RFC 7600. With no address, or with `unknown`, an origin falls back on that
/// of the connection, and takes the visitor for this machine.
const NOBODY: &str = "192.0.0.8";
const NOBODY_BY_HTTP: &str = "for=192.0.0.8;proto=http";
const NOBODY_BY_HTTPS: &str = "for=192.0.0.8;proto=https";

/// The ends of the names under which proxies put a visitor's address.
const ADDRESS_ENDS: [&str; 12] = [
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
/// The starts of those under which they tell of the host, scheme, path or user of a request.
const CLAIM_STARTS: [&str; 20] = [
    "x-original-",
    "x-real-",
    "x-rewrite-",
    "x-host",
    "x-http-host",
    "x-scheme",
    "x-url-scheme",
    "x-script-name",
    "x-ssl",
    "x-arr-ssl",
    "x-client-cert",
    "x-envoy-",
    "x-proxyuser-",
    "x-remote-",
    "x-auth-request-",
    "remote-user",
    "ssl-client-",
    "front-end-https",
    "fastly-ssl",
    "cf-visitor",
];

/// The address or the network of a proxy that stands in front of the edge.
#[derive(Clone, Copy, Debug)]
pub struct TrustedProxy(IpNet);

pub(super) struct Forwarding {
    tells_address: bool,
    trusted: Vec<TrustedProxy>,
    warning: Once,
}

impl Forwarding {
    pub(super) fn new(tells_address: bool, trusted: Vec<TrustedProxy>) -> Self {
        Self { tells_address, trusted, warning: Once::new() }
    }

    /// Removes from a request what its sender has no right to say, and says where it came from.
    pub(super) fn apply(&self, headers: &mut HeaderMap, peer: &Peer) {
        let is_trusted = self.trusts(peer.address);
        if !is_trusted && is_near(peer.address) && headers.contains_key(FORWARDED_FOR) {
            self.warning.call_once(|| {
                tracing::warn!(
                    "a request from this machine or network had X-Forwarded headers, which were removed; if a proxy stands in front of the edge, name it with --trusted-proxy"
                )
            });
        }
        let client = self.tells_address.then(|| self.client(headers, peer.address)).flatten();
        let is_barred = |name: &str, is_believed: bool| {
            name.starts_with("sworn-")
                // CGI would make it the variable HTTP_PROXY.
                || name == "proxy"
                || (!(is_believed && self.tells_address) && is_address(name))
                || (!is_believed && is_claim(name))
        };
        // To CGI and its heirs, `X_Real_IP` is `X-Real-IP`. A proxy lets it by as a visitor wrote it.
        let is_odd = |c: char| c != '-' && !c.is_ascii_alphanumeric();
        drop_headers(headers, |name| match name.contains(is_odd) {
            true => is_barred(&name.replace(is_odd, "-"), false),
            false => is_barred(name, is_trusted),
        });
        let said = first(headers, &PROTOCOL);
        let is_secure = said.map_or(peer.is_tls, |scheme| scheme.eq_ignore_ascii_case("https"));
        describe(headers, client, is_secure);
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|TrustedProxy(network)| network.contains(&address))
    }

    /// Each proxy adds the address that it saw, so the last that is no trusted proxy's is the
    /// visitor's, and any before that are only the visitor's word.
    pub(super) fn client(&self, headers: &HeaderMap, peer: IpAddr) -> Option<IpAddr> {
        let lines = headers.get_all(FORWARDED_FOR).into_iter().rev();
        let hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
        let address = |hop: &str| {
            let with_port = || hop.trim().parse().map(|both: SocketAddr| both.ip());
            hop.trim().parse().or_else(|_| with_port()).ok().map(|it: IpAddr| it.to_canonical())
        };
        let mut hops = hops.map(address).peekable();
        let mut client = Some(peer).filter(|&peer| !self.trusts(peer) || hops.peek().is_some());
        while client.is_some_and(|client| self.trusts(client))
            && let Some(earlier) = hops.next()
        {
            client = earlier;
        }
        client
    }
}

/// Sets each header that an origin may look in, as one that it finds empty leaves it with loopback.
fn describe(headers: &mut HeaderMap, client: Option<IpAddr>, is_secure: bool) {
    let scheme = if is_secure { "https" } else { "http" };
    let host = first(headers, &FORWARDED_HOST).filter(|host| !host.contains(['"', '\\']));
    let mut address = HeaderValue::from_static(NOBODY);
    let mut forwarded =
        HeaderValue::from_static(if is_secure { NOBODY_BY_HTTPS } else { NOBODY_BY_HTTP });
    if client.is_some() || host.is_some() {
        let text = client.map_or(NOBODY.into(), |client| client.to_string());
        let node = if text.contains(':') { format!("\"[{text}]\"") } else { text.clone() };
        let host = host.map(|host| format!(";host=\"{host}\"")).unwrap_or_default();
        forwarded = format!("for={node};proto={scheme}{host}").try_into().unwrap_or(forwarded);
        address = text.try_into().unwrap_or(address);
    }
    headers.insert(PROTOCOL, HeaderValue::from_static(scheme));
    headers.insert(FORWARDED_FOR, address.clone());
    headers.insert(REAL_IP, address);
    headers.insert(FORWARDED, forwarded);
}

fn first<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim)
}

fn is_address(name: &str) -> bool {
    ADDRESS_ENDS.iter().any(|end| name.ends_with(end))
}

fn is_claim(name: &str) -> bool {
    name.split('-').any(|word| word == "forwarded")
        // An upload's `X-Original-Filename` is the visitor's to choose.
        || (CLAIM_STARTS.iter().any(|start| name.starts_with(start)) && !name.ends_with("-filename"))
}

fn is_near(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_loopback() || address.is_private(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
}

impl FromStr for TrustedProxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let alone = || text.parse().map(|address: IpAddr| address.to_canonical().into());
        let network = text.parse().or_else(|_| alone());
        network
            .map(Self)
            .or(Err("write an address such as 127.0.0.1, or a network such as 10.0.0.0/8"))
    }
}
