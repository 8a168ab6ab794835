//! One request at the edge: its cookies as it comes, and its count and cookies as its answer leaves.

mod site;

use std::time::SystemTime;

use hyper::header::{HeaderValue, REFERER};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use sworn_cookie::blind::Sum;
use sworn_cookie::{
    Answer, App, Counter, Counters, Day, Device, Envelope, Fact, Features, Head, Token, TokenKey,
    Visitor, encode_text, encode_value,
};
use sworn_types::Value;
use sworn_types::codec::Writer;
use sworn_types::sync::hold;

use super::consent_page::Standing;
use super::redirects::Dropped;
use super::{Counting, beacons};
use crate::config::{CounterKeys, Rules, Version};
use crate::cookies::{self, FEATURES};
use crate::jar::Ignored;
use crate::proxy::Peer;
use crate::reporting::Tally;

/// What the edge remembers of a request until its answer.
pub(super) struct Visit<'a> {
    edge: &'a Counting,
    thread: usize,
    /// Absent while the edge has no config.
    rules: Option<Rules>,
    uri: Uri,
    uncounted: Option<Uncounted>,
    /// Present if the visitor consents. It is in terms of this version.
    visitor: Option<Visitor>,
    version: u64,
    /// Whether the cookie should say something else than it does.
    is_stale: bool,
    /// Whether it must, as the visitor has just consented or has moved on in a funnel.
    has_moved: bool,
    /// That of the visitor's address.
    country: Option<String>,
    /// Whether cookies came that are of no use, and should go.
    has_bad_cookie: bool,
    is_navigation: bool,
    /// Known from the answer. An asset's may race with a page's, so it changes no cookie unasked.
    is_view: bool,
    /// Whether it is a navigation that the origin has answered with a 404.
    is_missing: bool,
    is_speculative: bool,
    objects: bool,
    is_secure: bool,
}

/// What a request's row is made from.
struct Uncounted {
    method: Method,
    uri: Uri,
    /// Its query, if a redirect to it had dropped some of that.
    restored: Option<String>,
    headers: HeaderMap,
    today: Day,
    blind: Option<Sum>,
    /// The version of its connection's token, if that counted it.
    token: Option<u64>,
}

impl<'a> Visit<'a> {
    /// Opens a request's cookies, and tells the origin its features. If it `is_counted` and its row
    /// depends on its answer, that waits for its [`end`](Self::end), or until it is dropped.
    pub(super) fn begin<B>(
        edge: &'a Counting,
        request: &mut Request<B>,
        peer: &Peer,
        country: Option<String>,
        is_counted: bool,
    ) -> Self {
        let mut this = Self {
            edge,
            thread: peer.thread,
            rules: None,
            uri: request.uri().clone(),
            uncounted: None,
            visitor: None,
            version: 0,
            is_stale: false,
            has_moved: false,
            country,
            has_bad_cookie: false,
            is_navigation: false,
            is_view: false,
            is_missing: false,
            is_speculative: false,
            objects: cookies::objects(request.headers()),
            is_secure: cookies::is_secure(request.headers()),
        };
        let token = hold(&peer.first_id).take();
        edge.meter.with_tally(peer.thread, |tally| this.open(request, token, tally, is_counted));
        this
    }

    /// The first request of a connection brings that one's ID, which may be a `token`.
    fn open<B>(
        &mut self,
        request: &mut Request<B>,
        token: Option<Token>,
        tally: &mut Tally,
        is_counted: bool,
    ) {
        let (mut sealed, mut blind, edge, objects) = (None, None, self.edge, self.objects);
        let now = SystemTime::now().into();
        let today = tally.rules.as_ref().map_or(Day::of(now), |rules| rules.live.app.day(now));
        cookies::sift(request.headers_mut(), |name, value| {
            if name == edge.names.sealed.as_bytes() {
                sealed = sealed
                    .take()
                    .or_else(|| Some(tally.jar.open(value, tally.rules.as_ref()?, today)));
                false
            } else if name == edge.names.blind.as_bytes() {
                blind.get_or_insert_with(|| Envelope::parse(value));
                !objects
            } else {
                edge.screen.passes(name, value, false, &mut tally.counters)
            }
        });
        tally.counters[Counter::Requests] += u64::from(is_counted);
        let Some(rules) = tally.rules.clone() else {
            tally.counters[Counter::Lost] += u64::from(is_counted);
            return;
        };

        let mut features = None;
        self.has_bad_cookie = sealed.is_some() || blind.is_some();
        match sealed.filter(|_| !objects) {
            Some(Ok(opened)) => {
                tally.counters[Counter::OutOfRange] += u64::from(!opened.is_whole);
                (self.visitor, features) = (Some(opened.visitor), opened.header);
                (self.version, self.is_stale, self.has_bad_cookie) =
                    (opened.version, opened.is_old, false);
            }
            Some(Err(Ignored { flaw, may_be_new })) => {
                tally.counters[flaw.into()] += 1;
                self.has_bad_cookie = !may_be_new;
            }
            None => {}
        }
        let sum = blind.filter(|_| is_counted && self.visitor.is_some()).and_then(|cookie| {
            let sum = |cookie: Envelope| {
                let own = rules.version(cookie.version)?;
                Sum::of(&cookie, &own.app.slots, &own.keys.cookies()?.tag)
            };
            cookie.and_then(sum).map_err(|flaw| tally.counters[flaw.into()] += 1).ok()
        });
        let open = |own: &Version<CounterKeys>| {
            Some((own.number, TokenKey::new(&own.keys.token).open(token.as_ref()?)?))
        };
        let token = token.and_then(|_| rules.versions().find_map(open));
        token.into_iter().for_each(|(version, packed)| tally.add_token(version, packed));
        if is_counted {
            let uncounted = Uncounted {
                method: request.method().clone(),
                uri: request.uri().clone(),
                restored: None,
                headers: request.headers().clone(),
                today,
                blind: sum,
                token: token.map(|(version, _)| version),
            };
            (self.is_navigation, self.is_speculative) =
                uncounted.with_head(|head| (head.is_navigation(), head.is_speculative()));
            match rules.live.app.needs_answers() {
                true => self.uncounted = Some(uncounted),
                false => self.add_row(tally, &rules, uncounted, None),
            }
        }
        request.headers_mut().extend(features.map(|features| (FEATURES, features)));
        self.is_stale |= self.visitor.as_ref().is_some_and(|visitor| {
            visitor.last_seen.is_some() && !rules.live.app.counts_visitors()
        });
        self.rules = Some(rules);
    }

    /// Whether `response` is a page that a browser would keep, and later show uncounted.
    pub(super) fn is_page_for_later<B>(&self, response: &Response<B>) -> bool {
        self.is_speculative
            && self.rules.as_ref().is_some_and(|rules| rules.live.app.counts_views())
            && with_answer(response, |answer| answer.is_page(self.uri.path()))
    }

    /// Counts a request that has waited for its answer, under the rules that it came under.
    fn count(&mut self, answer: Option<&Answer<'_>>) {
        let Some(mut request) = self.uncounted.take() else { return };
        let Some(rules) = self.rules.clone() else { return };
        let (edge, app) = (self.edge, &rules.live.app);
        // A request that came too early comes again.
        let answer = answer.filter(|answer| answer.status != StatusCode::TOO_EARLY);
        if let Some(answer) = answer.filter(|_| self.is_navigation && app.counts_views()) {
            let dropped = request.with_head(|head| edge.redirects.restore(head));
            let is_restored = dropped.is_some_and(|dropped| request.restore(dropped));
            request
                .with_head(|head| edge.redirects.note(head, answer, &app.dimensions, is_restored));
        }
        edge.meter.with_tally_of(self.thread, &rules, |tally| {
            if app.site.is_some() && (self.is_view || self.is_missing) {
                request.with_head(|head| self.add_navigation(tally, &rules, head));
            }
            self.add_row(tally, &rules, request, answer)
        });
    }

    fn add_row(
        &mut self,
        tally: &mut Tally,
        rules: &Rules,
        mut request: Uncounted,
        answer: Option<&Answer<'_>>,
    ) {
        tally.add(request.blind.take(), |w| {
            let is_found = answer.is_some_and(Answer::is_found);
            request.with_head(|head| self.write_row(rules, head, is_found, request.today, w));
            let version = request.token.map(|version| Value::Integer(version as i64));
            encode_value(&version.unwrap_or(Value::Null), w);
        })
    }

    /// Writes the request's row, with null wherever no task looks, and moves the last-seen day.
    fn write_row(
        &mut self,
        rules: &Rules,
        head: &Head<'_>,
        is_found: bool,
        today: Day,
        w: &mut Writer,
    ) {
        let app: &App = &rules.live.app;
        let (of_features, of_dimensions) = app.is_read.split_at(app.features.len());
        let own = self.visitor.as_ref().map(|visitor| &visitor.features);
        let carried = own.filter(|_| self.version != rules.live.number).map(|features| {
            let from = rules.successor(self.version).app.sealed_features();
            features.carry(from, app.sealed_features()).0
        });
        let codes = carried.as_ref().or(own).map_or(&[][..], |features| &features.0);
        for (place, feature) in app.features.iter().enumerate() {
            let code = codes.get(place).copied().filter(|_| of_features[place]);
            feature.encode(code.unwrap_or(0), w);
        }
        for (dimension, &is_read) in app.dimensions.iter().zip(of_dimensions) {
            encode_text(is_read.then(|| dimension.read(head, is_found)).flatten().as_deref(), w);
        }

        let counts_visitors = app.counts_visitors();
        let is_bot = (counts_visitors || app.reads(Fact::Bot)) && head.device() == Device::Bot;
        let is_visit = counts_visitors && self.is_view && !is_bot;
        let first =
            self.visitor.as_mut().filter(|visitor| is_visit && visitor.last_seen < Some(today));
        let before = first.map(|visitor| visitor.last_seen.replace(today));
        self.is_stale |= before.is_some();
        for fact in Fact::ALL {
            let holds = app.reads(fact).then(|| match fact {
                Fact::Navigation => self.is_view,
                Fact::Bot => is_bot,
                Fact::Consent => self.visitor.is_some(),
                Fact::FirstToday => before.is_some(),
                Fact::FirstThisMonth => before.is_some_and(|day| day < Some(today.month())),
                Fact::Returned => before.flatten().is_some(),
            });
            encode_value(&holds.map_or(Value::Null, Value::Boolean), w);
        }
    }

    /// Whether the visitor consents now or, if not, whether a consent could be kept.
    pub(super) fn standing(&self) -> Standing {
        match (&self.visitor, &self.rules) {
            _ if self.objects => Standing::Objects,
            (Some(_), _) => Standing::Consents,
            (None, Some(_)) => Standing::MayConsent,
            (None, None) => Standing::Uncounted,
        }
    }

    /// Counts the request by its response, and does what that asks to the visitor's cookies.
    pub(super) fn end<B>(mut self, response: &mut Response<B>, wants_tokens: bool) {
        with_answer(response, |answer| {
            self.is_view |= self.is_navigation && answer.is_page(self.uri.path());
            self.is_missing = self.is_navigation && answer.status == StatusCode::NOT_FOUND;
            self.count(Some(answer));
        });
        let counts_views = self.rules.as_ref().is_some_and(|rules| rules.live.app.counts_views());
        if counts_views && self.is_navigation && (self.is_view || self.is_missing) {
            beacons::stamp(response.headers_mut());
        }
        let counters = self.set_cookies(response.headers_mut(), wants_tokens);
        if counters != Counters::default() {
            self.edge.meter.with_tally(self.thread, |tally| tally.counters.merge(&counters));
        }
    }

    fn set_cookies(&self, headers: &mut HeaderMap, wants_tokens: bool) -> Counters {
        let edge = self.edge;
        let (mut counters, names) = (Counters::default(), &edge.names);
        let version = self.rules.as_ref().map(|rules| rules.successor(self.version));
        let schema = version.map_or(&[][..], |version| version.app.sealed_features());
        let change = cookies::take_change(headers, schema);
        cookies::vary(headers);
        let consents = change.consent.unwrap_or(self.visitor.is_some()) && !self.objects;
        if edge.screen.looks_at_cookies() || !consents {
            cookies::sift_set(headers, |name, value| match name == names.blind.as_bytes() {
                true => consents,
                false => edge.screen.passes(name, value, true, &mut counters),
            });
        }
        counters[Counter::OutOfRange] += u64::from(change.is_invalid && version.is_some());
        match version.filter(|_| consents).and_then(|it| Some((it, it.keys.cookies().ok()?))) {
            Some((version, keys)) => {
                let new = || Visitor { features: Features::none(schema), last_seen: None };
                let mut visitor = self.visitor.clone().unwrap_or_else(new);
                change.apply(&mut visitor.features);
                if wants_tokens && !version.app.packing.tasks.is_empty() {
                    let packed = version.app.packing.pack(&visitor.features);
                    cookies::give_tokens(headers, &TokenKey::new(&version.keys.token), packed);
                }
                if self.has_moved
                    || Some(&visitor) != self.visitor.as_ref()
                    || (self.is_stale && self.is_view)
                {
                    visitor.last_seen = visitor.last_seen.filter(|_| version.app.counts_visitors());
                    let cookie = visitor.seal(version.number, schema, &keys.sealed);
                    let cookie = Some((&*cookie, version.app.lifetime));
                    cookies::set(headers, &names.sealed, cookie, self.is_secure);
                }
            }
            None => {
                let may_have_any =
                    self.has_bad_cookie || self.visitor.is_some() || version.is_none();
                let withdraws = change.consent == Some(false) && may_have_any;
                if withdraws || self.has_bad_cookie && self.is_view {
                    cookies::set(headers, &names.sealed, None, self.is_secure);
                    cookies::set(headers, &names.blind, None, self.is_secure);
                }
            }
        }
        counters
    }
}

impl Drop for Visit<'_> {
    /// A visitor who leaves before the answer has made a request, and seen no page.
    fn drop(&mut self) {
        self.count(None);
    }
}

impl Uncounted {
    /// Gives it what a redirect to it dropped, and returns whether that included its referrer.
    fn restore(&mut self, Dropped { query, referrer }: Dropped) -> bool {
        self.restored = Some(format!("{query}&{}", self.uri.query().unwrap_or_default()));
        let referrer = referrer.filter(|_| !self.headers.contains_key(REFERER));
        let referrer = referrer.and_then(|url| HeaderValue::try_from(url).ok());
        referrer.map(|url| self.headers.insert(REFERER, url)).is_some()
    }

    fn with_head<T>(&self, read: impl FnOnce(&Head<'_>) -> T) -> T {
        read(&Head {
            method: self.method.as_str(),
            path: self.uri.path(),
            query: self.restored.as_deref().or(self.uri.query()).unwrap_or_default(),
            header: &|name| self.headers.get(name).map(HeaderValue::as_bytes),
        })
    }
}

fn with_answer<B, T>(response: &Response<B>, read: impl FnOnce(&Answer<'_>) -> T) -> T {
    let header = |name: &str| response.headers().get(name).map(HeaderValue::as_bytes);
    read(&Answer { status: response.status().as_u16(), header: &header })
}
