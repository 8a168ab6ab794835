//! The edge: it counts each request that it passes on to an origin, and each beacon of its script.
//!
//! A request only adds to a table in memory. Another thread turns the tables into reports, so no
//! trouble with the controller, the aggregator or the disk can reach a page.

mod beacons;
mod consent;
mod consent_page;
mod countries;
mod forwarding;
mod redirects;
mod screen;
mod visit;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper::header::{HOST, SET_COOKIE};
use hyper::{HeaderMap, Request, Response, StatusCode};
use sworn_cookie::site::{Dropped, Hit};
use sworn_cookie::{Device, site_host};

use self::beacons::Variety;
pub use self::countries::Countries;
use self::forwarding::Forwarding;
pub use self::forwarding::TrustedProxy;
use self::redirects::Redirects;
pub use self::screen::OtherCookies;
use self::screen::Screen;
use self::visit::Visit;
use crate::config::Role;
use crate::cookies::{Names, SET, TOKENS};
use crate::error::Error;
use crate::link::Link;
use crate::proxy::{Body, Handler, Inbound, Peer, Proxy, text, threads};
use crate::reporting::{Destination, Meter, Reporter};
use crate::state_dir::StateDir;

/// An edge that is ready to serve, once it has an application.
pub struct Edge {
    options: EdgeOptions,
    apps: Vec<Arc<Counting>>,
    links: Vec<(Link, Arc<StateDir>)>,
}

/// What an edge's operator decides.
#[derive(Debug, Default)]
pub struct EdgeOptions {
    /// Whether the origin is told each visitor's address.
    pub forwards_address: bool,
    /// The proxies in front of it, whose word is taken for where a request came from.
    pub trusted_proxies: Vec<TrustedProxy>,
    /// What becomes of other cookies that look like identifiers,
    pub other_cookies: OtherCookies,
    /// unless they have one of these names.
    pub kept_cookies: Vec<String>,
    /// With this, a country comes from an address, and not from a time zone.
    pub countries: Option<Countries>,
}

/// What every request passes.
struct Front {
    forwarding: Forwarding,
    countries: Option<Countries>,
    /// The first also counts what is for no host of another's.
    apps: Vec<Arc<Counting>>,
}

/// What one application's requests pass.
struct Counting {
    /// The sites whose beacons it takes, besides any that the edge is the proxy of.
    hosts: Vec<String>,
    meter: Meter,
    names: Names,
    screen: Screen,
    redirects: Redirects,
    variety: Variety,
    /// Whether a request's address gives its country.
    locates: bool,
}

impl Edge {
    /// One with no application yet.
    pub fn new(options: EdgeOptions) -> Self {
        Device::prepare();
        Self { options, apps: Vec::new(), links: Vec::new() }
    }

    /// Has it count `hosts` for the application of `link`, with a directory of its own in `state`.
    /// Returns that, where an aggregator that serves this edge alone can keep its own state too.
    pub fn add(&mut self, link: Link, hosts: &[String], state: &Path) -> Result<PathBuf, Error> {
        let (state_dir, options) = (link.state_dir(state, Role::Edge)?, &self.options);
        self.apps.push(Arc::new(Counting {
            hosts: hosts.iter().map(|host| site_host(host)).collect(),
            meter: Meter::new(threads()),
            names: Names::of(&link.app),
            screen: Screen::new(options.other_cookies, options.kept_cookies.clone()),
            redirects: Redirects::default(),
            variety: Variety::new(),
            locates: options.countries.is_some(),
        }));
        let dir = state_dir.dir().to_owned();
        self.links.push((link, state_dir));
        Ok(dir)
    }

    /// Serves until the process gets SIGINT or SIGTERM, and then sends its last reports. An
    /// application's go to its `aggregator`, or else where its file says, or else to the controller.
    pub fn serve(
        self,
        proxy: Proxy,
        aggregator: impl Fn(&str) -> Option<String>,
        on_ready: impl FnOnce(),
    ) -> Result<(), Error> {
        let Self { options, apps, links } = self;
        let mut lines = Vec::new();
        for (counting, (link, state_dir)) in apps.iter().zip(links) {
            let stated = aggregator(&link.app);
            let (destination, own) =
                (Destination { stated, fallback: link.address() }, Arc::clone(counting));
            link.follow(Role::Edge, Arc::clone(&state_dir), move |config| {
                own.meter.install(config.map(Arc::new))
            })?;
            lines.push((&counting.meter, state_dir, destination));
        }
        let front = Arc::new(Front {
            forwarding: Forwarding::new(options.forwards_address, options.trusted_proxies),
            countries: options.countries,
            apps: apps.clone(),
        });

        std::thread::scope(|scope| {
            let reporting = Vec::from_iter(lines.iter().map(|(meter, state_dir, destination)| {
                let reporter = Reporter::new(meter, state_dir, destination);
                scope.spawn(|| reporter.run(&|_| {}))
            }));
            let served = proxy.serve(&front, on_ready);
            apps.iter().for_each(|counting| counting.meter.stop());
            let failed = || Err(Error::Failed("the reporter failed".into()));
            let reported = reporting.into_iter().map(|it| it.join().unwrap_or_else(|_| failed()));
            reported.fold(served, Result::and)
        })
    }
}

impl Handler for Front {
    async fn handle(&self, mut request: Request<Inbound>, peer: &Peer) -> Response<Body> {
        let wants_tokens = request.headers().get(TOKENS).is_some_and(|wish| wish == "?1");
        // Past here, nothing has the visitor's address.
        let country = self.countries.as_ref().and_then(|countries| {
            countries.of(self.forwarding.client(request.headers(), peer.address)?)
        });
        self.forwarding.apply(request.headers_mut(), peer);
        let is_consent = match request.uri().path() {
            beacons::SCRIPT => return beacons::script(),
            beacons::BEACON | beacons::PIXEL => {
                return Box::pin(self.hear(request, peer, country)).await;
            }
            consent::PATH => true,
            _ if peer.pool.is_none() => return peer.forward(request).await,
            _ => false,
        };
        let counting = self.app_for(request.headers());
        let visit = Visit::begin(counting, &mut request, peer, country, !is_consent);
        let mut response = match is_consent {
            true => Box::pin(consent::answer(request, &visit)).await,
            false => peer.forward(request).await,
        };
        if visit.is_page_for_later(&response) {
            response = decline(&response);
        }
        visit.end(&mut response, wants_tokens);
        response
    }

    fn metrics(&self) -> String {
        Meter::metrics(self.apps.iter().map(|counting| &counting.meter), Role::Edge)
    }
}

impl Front {
    fn app_for(&self, request: &HeaderMap) -> &Counting {
        let named = (self.apps.len() > 1).then(|| self.app_of(&host_of(request)));
        named.flatten().unwrap_or(&self.apps[0])
    }

    fn app_of(&self, host: &str) -> Option<&Counting> {
        self.apps.iter().map(Arc::as_ref).find(|it| it.hosts.iter().any(|own| own == host))
    }

    async fn hear(
        &self,
        request: Request<Inbound>,
        peer: &Peer,
        country: Option<String>,
    ) -> Response<Body> {
        let (mut request, beacon) = beacons::read(request).await;
        let mut counting = self.app_for(request.headers());
        let heard = beacon.and_then(|beacon| {
            let is_proxy = peer.pool.is_some() && host_of(request.headers()) == beacon.host;
            counting =
                self.app_of(&beacon.host).or(is_proxy.then_some(counting)).ok_or(Dropped::Host)?;
            let mut visit = Visit::begin(counting, &mut request, peer, country, false);
            visit.hear(&beacon, request.headers(), is_proxy)?;
            let mut response = beacons::thanks(&beacon, request.headers());
            visit.end(&mut response, false);
            Ok(response)
        });
        heard.unwrap_or_else(|why| {
            counting.meter.with_tally(peer.thread, |tally| {
                let rules = tally.rules.clone();
                let site = rules.as_ref().and_then(|rules| rules.live.app.site.as_ref());
                site.into_iter().for_each(|site| tally.add_hit(&Hit::dropped(site, why)));
            });
            beacons::refusal(why)
        })
    }
}

/// The host that the visitor asked for.
fn host_of(request: &HeaderMap) -> String {
    let host =
        request.get("x-forwarded-host").or(request.get(HOST)).and_then(|it| it.to_str().ok());
    site_host(host.and_then(|hosts| hosts.split(',').next()).unwrap_or_default())
}

/// A browser shows a page that it has prefetched with no further request, and ignores `no-store`
/// for that. Only a failure makes it ask again, once the visitor does open the page.
fn decline(page: &Response<Body>) -> Response<Body> {
    let mut response = text(StatusCode::SERVICE_UNAVAILABLE, "pages here are not prefetched\n");
    for name in [SET_COOKIE, SET] {
        for line in page.headers().get_all(&name) {
            response.headers_mut().append(&name, line.clone());
        }
    }
    response
}
