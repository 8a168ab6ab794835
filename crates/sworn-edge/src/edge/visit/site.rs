//! What a request or a beacon adds to the figures of a site.

use std::borrow::Cow;
use std::time::SystemTime;

use hyper::HeaderMap;
use hyper::header::HeaderValue;
use sworn_cookie::site::{Action, Approach, Beacon, Dropped, Proxied, Scope, View};
use sworn_cookie::{Features, Head, Visitor, encode_value};
use sworn_types::Value;

use super::Visit;
use crate::config::Rules;
use crate::reporting::Tally;

impl Visit<'_> {
    /// Counts a beacon that has these headers. If this edge `is_proxy` of its page's host, that may
    /// have counted its view already.
    pub(in crate::edge) fn hear(
        &mut self,
        beacon: &Beacon,
        headers: &HeaderMap,
        is_proxy: bool,
    ) -> Result<(), Dropped> {
        let Some(rules) = self.rules.clone() else { return Ok(()) };
        let (edge, action, app) = (self.edge, &beacon.action, &rules.live.app);
        let is_new = !matches!(
            (beacon.proxied, is_proxy),
            (Some(Proxied::Yes), _) | (Some(Proxied::IfThereIsOne), true)
        );
        let is_first = beacon.proxied.is_some() && beacon.is_scripted();
        let countries = match action {
            Action::View if edge.locates => is_new,
            Action::View => is_first,
            _ => true,
        };
        let country =
            if edge.locates { self.country.take() } else { beacon.country.map(Into::into) };
        if *action == Action::Consent(true) && !self.objects && self.visitor.is_none() {
            let features = Features::none(app.sealed_features());
            (self.visitor, self.version) =
                (Some(Visitor { features, last_seen: None }), rules.live.number);
            self.has_moved = true;
        }
        self.is_view = is_new && *action == Action::View;

        beacon.with_head(
            |name| headers.get(name).map(HeaderValue::as_bytes),
            |head, approach| {
                let view = View::of(head, approach, country);
                let link = match action {
                    Action::Outbound(url) | Action::Download(url) => Some(url),
                    _ => None,
                };
                let own = view.utm.iter().flatten().chain(link).chain([&view.page]).map(Cow::from);
                let declared = app.dimensions.iter().filter_map(|it| it.read(head, true));
                edge.variety.admit(own.chain(declared).chain(head.referrer().map(Cow::from)))?;

                let mut outcome = Ok(());
                edge.meter.with_tally_of(self.thread, &rules, |tally| {
                    if self.is_view {
                        tally.add(None, |w| {
                            self.write_row(
                                &rules,
                                head,
                                true,
                                app.day(SystemTime::now().into()),
                                w,
                            );
                            encode_value(&Value::Null, w);
                        });
                    }
                    outcome = self.add_hits(
                        tally,
                        &rules,
                        (&view, action),
                        Scope { countries, rest: is_new },
                    );
                    if is_first && *action == Action::View {
                        let all = Scope { countries: true, rest: true };
                        outcome = self.add_hits(tally, &rules, (&view, &Action::Start), all);
                    }
                });
                outcome
            },
        )
    }

    /// Counts a navigation that the origin has answered with a page, or else with a 404.
    pub(super) fn add_navigation(&mut self, tally: &mut Tally, rules: &Rules, head: &Head<'_>) {
        let view = View::of(head, Approach::of(head), self.country.take());
        let action = if self.is_view { Action::View } else { Action::Missing };
        let scope = Scope { countries: self.edge.locates, rest: true };
        // Only an event can be refused.
        let _ = self.add_hits(tally, rules, (&view, &action), scope);
    }

    fn add_hits(
        &mut self,
        tally: &mut Tally,
        rules: &Rules,
        what: (&View, &Action),
        scope: Scope,
    ) -> Result<(), Dropped> {
        // A hit means the same in every version, and features are in terms of their cookie's.
        let app = &rules.successor(self.version).app;
        let Some(site) = &app.site else { return Ok(()) };
        let before = self.visitor.clone();
        let features = self.visitor.as_mut().map(|it| (&app.features[..], &mut it.features));
        site.count(what, scope, features, &mut |hit| tally.add_hit(hit))?;
        self.has_moved |= before != self.visitor;
        Ok(())
    }
}
