//! One request at the edge: its cookies as it comes, and as its response leaves.

use std::time::SystemTime;

use hyper::header::HeaderValue;
use hyper::{HeaderMap, Request};
use sworn_cookie::blind::Sum;
use sworn_cookie::{
    App, Counter, Counters, Day, Device, Envelope, Fact, Features, Head, Token, TokenKey, Visitor,
    encode_text, encode_value,
};
use sworn_query::Value;
use sworn_query::codec::Writer;

use crate::jar::Ignored;

use super::Counting;
use crate::briefing::Rules;
use crate::cookies::{self, FEATURES};
use crate::reporting::Tally;

/// What the edge remembers of a request until its response.
#[derive(Default)]
pub(super) struct Visit {
    /// Absent while the edge has no briefing.
    rules: Option<Rules>,
    /// Present if the visitor consents. It is in terms of this version.
    visitor: Option<Visitor>,
    version: u64,
    /// Whether the cookie should say something else than it does.
    is_stale: bool,
    /// Whether cookies came that are of no use, and should go.
    has_litter: bool,
    /// A response for an asset may race with a page's, so it changes no cookie unasked.
    is_navigation: bool,
    objects: bool,
    is_secure: bool,
}

impl Visit {
    /// Opens a request's cookies, counts it if it `is_counted`, and tells the origin its features.
    /// The first request of a connection brings that one's ID, which may be a `token`.
    pub(super) fn begin<B>(
        edge: &Counting,
        request: &mut Request<B>,
        token: Option<Token>,
        tally: &mut Tally,
        is_counted: bool,
    ) -> Self {
        let (mut sealed, mut blind, objects) = (None, None, cookies::objects(request.headers()));
        let today = Day::of(SystemTime::now().into());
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
            return Self::default();
        };

        let (app, headers) = (&rules.live.app, request.headers());
        let head = Head {
            method: request.method().as_str(),
            path: request.uri().path(),
            query: request.uri().query().unwrap_or_default(),
            header: &|name| headers.get(name).map(HeaderValue::as_bytes),
        };
        let has_cookies = sealed.is_some() || blind.is_some();
        let mut visit = Self {
            is_navigation: is_counted && head.is_navigation(),
            objects,
            is_secure: cookies::is_secure(headers),
            ..Self::default()
        };
        let mut features = None;
        visit.has_litter = has_cookies;
        match sealed.filter(|_| !objects) {
            Some(Ok(opened)) => {
                tally.counters[Counter::OutOfRange] += u64::from(!opened.is_whole);
                (visit.visitor, features) = (Some(opened.visitor), opened.header);
                (visit.version, visit.is_stale, visit.has_litter) =
                    (opened.version, opened.is_old, false);
            }
            Some(Err(Ignored { flaw, may_be_new })) => {
                tally.counters[flaw.into()] += 1;
                visit.has_litter = !may_be_new;
            }
            None => {}
        }
        let sum = blind.filter(|_| is_counted && visit.visitor.is_some()).and_then(|cookie| {
            let sum = |cookie: Envelope| {
                rules
                    .version(cookie.version)
                    .and_then(|own| Sum::of(&cookie, &own.app.slots, &own.keys.cookies()?.tag))
            };
            cookie.and_then(sum).map_err(|flaw| tally.counters[flaw.into()] += 1).ok()
        });
        let token = token.and_then(|token| {
            rules
                .versions()
                .find_map(|own| Some((own.number, TokenKey::new(&own.keys.token).open(&token)?)))
        });
        token.into_iter().for_each(|(version, packed)| tally.add_token(version, packed));
        if is_counted {
            tally.add(sum, |w| {
                visit.write_row(&rules, &head, today, w);
                encode_value(
                    &token.map_or(Value::Null, |(version, _)| Value::Integer(version as i64)),
                    w,
                );
            });
        }
        request.headers_mut().extend(features.map(|features| (FEATURES, features)));
        visit.is_stale |= visit
            .visitor
            .as_ref()
            .is_some_and(|visitor| visitor.last_seen.is_some() && !app.counts_visitors());
        Self { rules: Some(rules), ..visit }
    }

    /// Writes the request's row, with null wherever no task looks, and moves the last-seen day.
    fn write_row(&mut self, rules: &Rules, head: &Head<'_>, today: Day, w: &mut Writer) {
        let app: &App = &rules.live.app;
        let (of_features, of_dimensions) = app.is_read.split_at(app.features.len());
        let carried =
            self.visitor.as_ref().filter(|_| self.version != rules.live.number).map(|visitor| {
                visitor
                    .features
                    .carry(
                        rules.successor(self.version).app.sealed_features(),
                        app.sealed_features(),
                    )
                    .0
            });
        let codes = carried
            .as_ref()
            .or(self.visitor.as_ref().map(|visitor| &visitor.features))
            .map_or(&[][..], |features| &features.0);
        for (place, feature) in app.features.iter().enumerate() {
            feature
                .encode(codes.get(place).copied().filter(|_| of_features[place]).unwrap_or(0), w);
        }
        for (dimension, &is_read) in app.dimensions.iter().zip(of_dimensions) {
            encode_text(is_read.then(|| dimension.read(head)).flatten().as_deref(), w);
        }

        let counts_visitors = app.counts_visitors();
        let is_bot = (counts_visitors || app.reads(Fact::Bot)) && head.device() == Device::Bot;
        let is_visit = counts_visitors && self.is_navigation && !is_bot;
        let first =
            self.visitor.as_mut().filter(|visitor| is_visit && visitor.last_seen < Some(today));
        let before = first.map(|visitor| visitor.last_seen.replace(today));
        self.is_stale |= before.is_some();
        for fact in Fact::ALL {
            let holds = app.reads(fact).then(|| match fact {
                Fact::Navigation => self.is_navigation,
                Fact::Bot => is_bot,
                Fact::Consent => self.visitor.is_some(),
                Fact::FirstToday => before.is_some(),
                Fact::FirstThisMonth => before.is_some_and(|day| day < Some(today.month())),
                Fact::Returned => before.flatten().is_some(),
            });
            encode_value(&holds.map_or(Value::Null, Value::Boolean), w);
        }
    }

    /// Whether the visitor consents now, and whether a consent could be kept.
    pub(super) fn consent(&self) -> (bool, bool) {
        (self.visitor.is_some(), self.rules.is_some() && !self.objects)
    }

    /// Does what the origin's response asks to the visitor's cookies, and returns what to count.
    pub(super) fn end(
        self,
        edge: &Counting,
        headers: &mut HeaderMap,
        wants_tokens: bool,
    ) -> Counters {
        let (mut counters, names) = (Counters::default(), &edge.names);
        let version = self.rules.as_ref().map(|rules| rules.successor(self.version));
        let change = cookies::take_change(
            headers,
            version.map_or(&[], |version| version.app.sealed_features()),
        );
        cookies::vary(headers);
        let consents = change.consent.unwrap_or(self.visitor.is_some()) && !self.objects;
        if edge.screen.looks_at_cookies() || !consents {
            cookies::sift_set(headers, |name, value| match name == names.blind.as_bytes() {
                true => consents,
                false => edge.screen.passes(name, value, true, &mut counters),
            });
        }
        counters[Counter::OutOfRange] += u64::from(change.is_invalid && version.is_some());
        match version
            .filter(|_| consents)
            .and_then(|version| Some((version, version.keys.cookies().ok()?)))
        {
            Some((version, keys)) => {
                let schema = version.app.sealed_features();
                let mut visitor = self.visitor.clone().unwrap_or_else(|| Visitor {
                    features: Features::none(schema),
                    last_seen: None,
                });
                change.apply(&mut visitor.features);
                if wants_tokens && !version.app.packing.tasks.is_empty() {
                    cookies::give_tokens(
                        headers,
                        &TokenKey::new(&version.keys.token),
                        version.app.packing.pack(&visitor.features),
                    );
                }
                if Some(&visitor) != self.visitor.as_ref() || (self.is_stale && self.is_navigation)
                {
                    visitor.last_seen = visitor.last_seen.filter(|_| version.app.counts_visitors());
                    let cookie = visitor.seal(version.number, schema, &keys.sealed);
                    cookies::set(
                        headers,
                        &names.sealed,
                        Some((&cookie, version.app.lifetime)),
                        self.is_secure,
                    );
                }
            }
            None if (self.has_litter && self.is_navigation)
                || (change.consent == Some(false)
                    && (self.has_litter || self.visitor.is_some() || version.is_none())) =>
            {
                [&names.sealed, &names.blind]
                    .into_iter()
                    .for_each(|name| cookies::set(headers, name, None, self.is_secure));
            }
            None => {}
        }
        counters
    }
}
