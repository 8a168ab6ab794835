//! The edge: a proxy that counts each request, by its head and that of its answer.
//!
//! A request only adds to a table in memory. Another thread turns the tables into reports, so no
//! trouble with the controller, the aggregator or the disk can reach a page.

mod consent;
mod consent_page;
mod forwarding;
mod redirects;
mod screen;
mod visit;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper::header::SET_COOKIE;
use hyper::{Request, Response, StatusCode};
use sworn_cookie::Device;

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

/// An edge that has its config, if one could be had, and is ready to serve.
pub struct Edge {
    counting: Arc<Counting>,
    link: Link,
    state_dir: Arc<StateDir>,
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
}

struct Counting {
    meter: Meter,
    names: Names,
    screen: Screen,
    forwarding: Forwarding,
    redirects: Redirects,
}

impl Edge {
    /// An edge whose state is in a directory of its own within `state`.
    pub fn new(link: Link, state: &Path, options: EdgeOptions) -> Result<Self, Error> {
        let state_dir = link.state_dir(state, Role::Edge)?;

        Device::prepare();
        let counting = Counting {
            meter: Meter::new(threads()),
            names: Names::of(&link.app),
            screen: Screen::new(options.other_cookies, options.kept_cookies),
            forwarding: Forwarding::new(options.forwards_address, options.trusted_proxies),
            redirects: Redirects::default(),
        };
        Ok(Self { counting: Arc::new(counting), link, state_dir })
    }

    /// Where an aggregator that serves this edge alone can keep its own state.
    pub fn dir(&self) -> PathBuf {
        self.state_dir.dir().to_owned()
    }

    /// Serves until the process gets SIGINT or SIGTERM, and then sends its last reports. They go
    /// to `aggregator`, or else where the application says, or else to the controller's address.
    pub fn serve(
        self,
        proxy: Proxy,
        aggregator: Option<String>,
        on_ready: impl FnOnce(),
    ) -> Result<(), Error> {
        let Self { counting, link, state_dir } = self;
        let aggregator = Destination { stated: aggregator, fallback: link.address() };
        let own = Arc::clone(&counting);
        link.follow(Role::Edge, Arc::clone(&state_dir), move |config| {
            own.meter.install(config.map(Arc::new))
        })?;
        let reporter = Reporter::new(&counting.meter, &state_dir, &aggregator);

        std::thread::scope(|scope| {
            let reporting = scope.spawn(|| reporter.run(&|_| {}));
            let served = proxy.serve(&counting, on_ready);
            counting.meter.stop();
            served.and(reporting.join().unwrap_or(Err(Error::Failed("the reporter failed".into()))))
        })
    }
}

impl Handler for Counting {
    async fn handle(&self, mut request: Request<Inbound>, peer: &Peer) -> Response<Body> {
        let wants_tokens = request.headers().get(TOKENS).is_some_and(|wish| wish == "?1");
        self.forwarding.apply(request.headers_mut(), peer);
        let is_consent = request.uri().path() == consent::PATH;
        let visit = Visit::begin(self, &mut request, peer, !is_consent);
        let mut response = match is_consent {
            true => Box::pin(consent::answer(request, &visit)).await,
            false => peer.pool.forward(request).await,
        };
        if visit.is_page_for_later(&response) {
            response = decline(&response);
        }
        visit.end(&mut response, wants_tokens);
        response
    }

    fn metrics(&self) -> String {
        self.meter.metrics(Role::Edge)
    }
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
