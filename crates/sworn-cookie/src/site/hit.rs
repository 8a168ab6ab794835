//! The rows that a site's own tasks count.

use sworn_types::codec::Writer;
use sworn_types::{Field, Type, Value};

use super::view::{Approach, View};
use super::{Action, Dropped, Site};
use crate::row::{encode_text, encode_value};

#[rustfmt::skip]
const TEXTS: [&str; 20] = [
    "kind", "zone", "currency", "name", "detail", "value", "credit", "page", "source", "channel",
    "campaign", "utm_source", "medium", "term", "content", "device", "browser", "system",
    "language", "country",
];
#[rustfmt::skip]
const NUMBERS: [&str; 8] = [
    "amount", "views", "visits", "fresh_views",
    "scripted_views", "seconds", "scripted_visits", "engaged_visits",
];

/// One thing to count. It lives only until the end of an edge's period.
#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    pub(super) kind: &'static str,
    pub(super) site: &'a Site,
    pub(super) view: Option<&'a View>,
    /// That of an event, a funnel or a link.
    pub(super) name: Option<&'a str>,
    /// An event's property or a funnel's step,
    pub(super) detail: Option<&'a str>,
    /// and the property's value.
    pub(super) value: Option<&'a str>,
    /// The campaign that an event or a step is put down to.
    pub(super) credit: Option<&'a str>,
    /// Revenue, or the number of a step.
    pub(super) amount: Option<i64>,
    pub(super) measures: Measures,
}

/// What an action adds to the figures of pages. What it cannot measure is null, and not zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measures {
    views: i64,
    visits: Option<i64>,
    /// The views that are no reload and no return.
    fresh_views: i64,
    /// The views that the script saw, their seconds, its visits, and those that did not bounce.
    scripted: Option<[i64; 4]>,
}

impl Measures {
    pub(super) fn of(view: &View, action: &Action) -> Option<Self> {
        let visits = i64::from(view.approach == Approach::Arrival);
        let scripted = |own| Some(Self { visits: Some(0), scripted: Some(own), ..Self::default() });
        match *action {
            Action::View => Some(Self {
                views: 1,
                visits: (view.approach != Approach::Unknown).then_some(visits),
                fresh_views: (view.approach != Approach::Repeat).into(),
                scripted: None,
            }),
            Action::Start => scripted([1, 0, visits, 0]),
            Action::Time(seconds) => scripted([0, seconds.into(), 0, 0]),
            Action::Engage if visits > 0 => scripted([0, 0, 0, 1]),
            _ => None,
        }
    }
}

impl<'a> Hit<'a> {
    pub(super) fn new(kind: &'static str, site: &'a Site, view: Option<&'a View>) -> Self {
        let (name, detail, value, credit, amount, measures) = Default::default();
        Self { kind, site, view, name, detail, value, credit, amount, measures }
    }

    /// That of a beacon that was not taken.
    pub fn dropped(site: &'a Site, why: Dropped) -> Self {
        Self { name: Some(why.name()), ..Self::new("dropped", site, None) }
    }

    pub(super) fn columns() -> Vec<Field> {
        let numbers = NUMBERS.map(|name| Field::new(name, Type::Integer));
        TEXTS.map(|name| Field::new(name, Type::Text)).into_iter().chain(numbers).collect()
    }

    /// Writes its row.
    pub fn encode(&self, w: &mut Writer) {
        let Self { kind, site, view, name, detail, value, credit, amount, measures } = *self;
        let (zone, currency) = (Some(site.zone_name.as_str()), site.currency.as_deref());
        let own = [Some(kind), zone, currency, name, detail, value, credit];
        let of_view = view.map_or([None; 13], |view| {
            let (source, channel) = view.source.as_ref().map(|it| (it.0.as_str(), it.1)).unzip();
            let [campaign, utm_source, medium, term, content] =
                view.utm.each_ref().map(Option::as_deref);
            [
                Some(view.page.as_str()),
                source,
                channel,
                campaign,
                utm_source,
                medium,
                term,
                content,
                Some(view.device.name()),
                Some(view.browser),
                Some(view.system),
                view.language.as_deref(),
                view.country.as_deref(),
            ]
        });
        own.into_iter().chain(of_view).for_each(|text| encode_text(text, w));
        let Measures { views, visits, fresh_views, scripted } = measures;
        let scripted = scripted.map_or([None; 4], |own| own.map(Some));
        for number in [amount, Some(views), visits, Some(fresh_views)].into_iter().chain(scripted) {
            encode_value(&number.map_or(Value::Null, Value::Integer), w);
        }
    }
}
