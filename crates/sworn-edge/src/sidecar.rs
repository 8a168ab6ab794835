//! The sidecar: a proxy at the origin that turns blind cookies into the two headers, and back.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use hyper::header::HeaderValue;
use hyper::{HeaderMap, Request, Response};
use rand_core::OsRng;
use sworn_cookie::blind::{Blinding, Issuer};
use sworn_cookie::{Change, Envelope, Features, Head, describe};
use sworn_protocol::metric;
use sworn_types::sync::hold;

use crate::config::{Config, Role, SidecarKeys, Version};
use crate::cookies::{self, FEATURES, Names, SET};
use crate::error::Error;
use crate::link::Link;
use crate::proxy::{Body, Handler, Inbound, Peer, Proxy};

/// How many blindings are made ahead for a version.
const STOCK: usize = 1024;
/// The last of them are kept for cookies that say something new.
const RESERVE: usize = 64;

type Rules = Arc<Config<SidecarKeys>>;

/// A sidecar.
pub struct Sidecar {
    names: Names,
    stock: Mutex<Stock>,
    /// Signalled when blindings are taken, or the rules change.
    spent: Condvar,
    /// How many cookies had to wait for a blinding.
    waits: AtomicU64,
}

/// Why a cookie is made again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reissue {
    /// It says something new, so its response waits for a blinding if there is none.
    Change,
    /// It is of an older version, and takes any blinding that is ready.
    Upgrade,
    /// Other bytes would keep an edge from linking two pages. It takes none of the reserve.
    Refresh,
}

#[derive(Default)]
struct Stock {
    rules: Option<Rules>,
    /// By version.
    blindings: BTreeMap<u64, Vec<Blinding>>,
}

impl Sidecar {
    /// Serves until the process gets SIGINT or SIGTERM. Its state is within `state`.
    pub fn serve(
        link: Link,
        state: &Path,
        proxy: Proxy,
        on_ready: impl FnOnce(),
    ) -> Result<(), Error> {
        let (stock, spent, waits) = Default::default();
        let this = Arc::new(Self { names: Names::of(&link.app), stock, spent, waits });
        let (state_dir, follower, maker) =
            (link.state_dir(state, Role::Sidecar)?, Arc::clone(&this), Arc::clone(&this));
        link.follow(Role::Sidecar, state_dir, move |config| {
            let (mut stock, rules) = (hold(&follower.stock), config.map(Arc::new));
            stock.blindings.retain(|&number, _| {
                rules.as_ref().is_some_and(|rules: &Rules| number >= rules.live.number)
            });
            stock.rules = rules;
            follower.spent.notify_one();
        })?;
        std::thread::spawn(move || maker.restock());
        proxy.serve(&this, on_ready)
    }

    /// Makes blindings for the live version and the next, with the time that nothing else wants.
    fn restock(&self) {
        let _ = rustix::process::nice(10);
        let mut stock = hold(&self.stock);
        loop {
            let count = |version: &&Version<SidecarKeys>| {
                stock.blindings.get(&version.number).map_or(0, Vec::len)
            };
            let rules = stock.rules.clone();
            let coming = rules.iter().flat_map(|rules| {
                let later = rules.others.iter().filter(|other| other.number > rules.live.number);
                later.chain([&rules.live])
            });
            let Some(version) = coming.filter(|version| count(version) < STOCK).min_by_key(count)
            else {
                stock = self.spent.wait(stock).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(stock);
            let Some(blinding) =
                version.keys.public.as_ref().and_then(|key| key.blinding(&mut OsRng))
            else {
                return;
            };
            stock = hold(&self.stock);
            stock.blindings.entry(version.number).or_default().push(blinding);
        }
    }

    /// The features in a request's cookie, in terms of the version with the number that comes too.
    fn open(rules: &Rules, cookie: &Envelope) -> Option<(Features, u64)> {
        let (own, next) = (rules.version(cookie.version).ok()?, rules.successor(cookie.version));
        let features = issuer(own)?.read(cookie).ok()?;
        Some((features.carry(&own.app.features, &next.app.features).0, next.number))
    }

    /// Enough blindings for one cookie, if it is worth them.
    async fn blindings(
        &self,
        version: &Version<SidecarKeys>,
        reason: Reissue,
    ) -> Option<Vec<Blinding>> {
        let count = version.app.slots.plaintexts();
        let stocked = hold(&self.stock).blindings.get_mut(&version.number).and_then(|stocked| {
            let left = stocked.len().checked_sub(count)?;
            (reason != Reissue::Refresh || left >= RESERVE).then(|| stocked.split_off(left))
        });
        self.spent.notify_one();
        if stocked.is_some() || reason != Reissue::Change {
            return stocked;
        }
        self.waits.fetch_add(1, Ordering::Relaxed);
        let key = version.keys.public.clone()?;
        tokio::task::spawn_blocking(move || (0..count).map(|_| key.blinding(&mut OsRng)).collect())
            .await
            .ok()?
    }
}

fn issuer(Version { number, app, keys }: &Version<SidecarKeys>) -> Option<Issuer<'_>> {
    let (public, own, tag) = (keys.public.as_ref()?, &keys.own, &keys.tag);
    Some(Issuer { version: *number, app, public, own, tag })
}

impl Handler for Sidecar {
    async fn handle(&self, mut request: Request<Inbound>, peer: &Peer) -> Response<Body> {
        let (rules, mut cookie, method) =
            (hold(&self.stock).rules.clone(), None, request.method().clone());
        let (path, headers) = (request.uri().path().to_owned(), request.headers_mut());
        cookies::sift(headers, |name, value| {
            let is_own = name == self.names.blind.as_bytes();
            cookie = cookie.take().or_else(|| Envelope::parse(value).ok().filter(|_| is_own));
            !is_own
        });
        // The edge says whether the visitor consents, and nothing else of its header is believed.
        let said =
            headers.remove(FEATURES).and_then(|line| Change::parse([line.as_bytes()], &[]).consent);
        let (objects, is_secure) = (cookies::objects(headers), cookies::is_secure(headers));
        let header = &|name: &str| headers.get(name).map(HeaderValue::as_bytes);
        let is_navigation =
            Head { method: method.as_str(), path: &path, query: "", header }.is_navigation();
        let consents = said == Some(true) && !objects;
        let held = rules.as_ref().zip(cookie.as_ref()).filter(|_| consents);
        let held = held.and_then(|(rules, cookie)| Self::open(rules, cookie));
        let number = held.as_ref().map_or(0, |(_, number)| *number);
        let version = rules.as_ref().map(|rules| rules.successor(number));
        let schema = version.map_or(&[][..], |version| &version.app.features);
        let before = held.map_or_else(|| Features::none(schema), |(features, _)| features);
        if consents && let Ok(line) = HeaderValue::try_from(describe(&before, schema)) {
            headers.append(FEATURES, line);
        }

        let mut response = peer.forward(request).await;
        let change = cookies::take_change(response.headers_mut(), schema);
        let mut features = before.clone();
        change.apply(&mut features);
        pass_on(&change, response.headers_mut());
        let Some(version) = version.filter(|_| change.consent.unwrap_or(consents) && !objects)
        else {
            return response;
        };
        // A cookie from before a withdrawal must not come back to life with a new consent.
        let reason = match cookie {
            _ if features != before => Reissue::Change,
            Some(_) if !consents => Reissue::Change,
            Some(cookie) if is_navigation && cookie.version != version.number => Reissue::Upgrade,
            Some(_) if is_navigation => Reissue::Refresh,
            _ => return response,
        };
        if let Some((issuer, blindings)) =
            issuer(version).zip(self.blindings(version, reason).await)
        {
            let cookie = issuer.issue(&features, blindings);
            let cookie = Some((&*cookie, version.app.lifetime));
            cookies::set(response.headers_mut(), &self.names.blind, cookie, is_secure);
        }
        response
    }

    fn metrics(&self) -> String {
        let stock = hold(&self.stock);
        let live = stock.rules.as_ref().map_or(0, |rules| rules.live.number);
        let ready = stock.blindings.get(&live).map_or(0, Vec::len) as u64;
        let waits = self.waits.load(Ordering::Relaxed);
        metric("sidecar_version", "gauge", "The live version, or 0 with no config.", live)
            + &metric("sidecar_blindings", "gauge", "Blindings that are ready.", ready)
            + &metric(
                "sidecar_waits_total",
                "counter",
                "Cookies that waited for a blinding.",
                waits,
            )
    }
}

/// Tells the edge of the consent, and of whether the rest was valid, which the edge counts.
fn pass_on(change: &Change, headers: &mut HeaderMap) {
    let consent = change.consent.map(|consents| if consents { "consent=?1" } else { "consent=?0" });
    for line in consent.into_iter().chain(change.is_invalid.then_some("invalid")) {
        headers.append(SET, HeaderValue::from_static(line));
    }
}
