//! What `[site]` adds to an application: the figures that a site's owner expects.
//!
//! An edge describes a page's request as a [`View`], and what happened on the page as an [`Action`].
//! Those come to a few [`Hit`]s, which the site's own tasks count as other tasks count requests.

mod beacon;
mod goals;
mod held;
mod hit;
mod software;
mod source;
mod streams;
mod view;

use sworn_query::Zone;
use sworn_types::Timestamp;

pub use self::beacon::{Beacon, Dropped, MAX_BEACON_BYTES, Proxied};
pub(crate) use self::goals::{Event, Funnel};
pub use self::held::Held;
pub use self::hit::Hit;
use self::hit::Measures;
pub use self::software::country_of_zone;
pub use self::source::{channel, source_name};
pub(crate) use self::streams::{rollups, tasks};
pub use self::view::{Approach, View, page_name};
use crate::feature::{Feature, Features};
use crate::task::NamedTask;

/// The site of an application.
#[derive(Debug)]
pub struct Site {
    /// The name of the time zone in which its days begin.
    pub zone_name: String,
    pub(crate) zone: Zone,
    /// That of its revenue.
    pub(crate) currency: Option<String>,
    /// The place of the feature that holds the last listed campaign that a visitor came by.
    pub(crate) last_campaign: Option<usize>,
    pub(crate) events: Vec<Event>,
    pub(crate) funnels: Vec<Funnel>,
    /// They read hits, and not requests.
    pub tasks: Vec<NamedTask>,
}

/// What happened on a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was shown.
    View,
    /// The origin did not have it.
    Missing,
    /// The script has started on it, whoever counts its view.
    Start,
    /// It was in sight for this many more seconds.
    Time(u32),
    /// A visit that began on it went on to a second page.
    Engage,
    /// A link to this address on another site was followed,
    Outbound(String),
    /// or to this file.
    Download(String),
    /// A link within the site was followed, which the script could not tell from a download.
    Nothing,
    /// Its own code told of an event.
    Event {
        /// As `[events]` has it.
        name: String,
        /// In hundredths of the site's currency.
        cents: Option<i64>,
        /// Names and values.
        properties: Vec<(String, String)>,
    },
    /// Its visitor consented, or withdrew.
    Consent(bool),
}

/// Which of the figures an action is to go into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// Those by country. A proxy may count a view, and leave its country to the script.
    pub countries: bool,
    /// All the others.
    pub rest: bool,
}

impl Site {
    /// Hands `count` what an action comes to. With a visitor's `features`, it moves those on.
    pub fn count(
        &self,
        (view, action): (&View, &Action),
        scope: Scope,
        features: Option<(&[Feature], &mut Features)>,
        count: &mut dyn FnMut(&Hit<'_>),
    ) -> Result<(), Dropped> {
        if let Some(measures) = Measures::of(view, action) {
            let hit = |kind| Hit { measures, ..Hit::new(kind, self, Some(view)) };
            scope.rest.then(|| count(&hit("page")));
            scope.countries.then(|| count(&hit("place")));
        }
        if !scope.rest || view.is_bot() {
            return Ok(());
        }
        let hit = |kind, name| Hit { name, ..Hit::new(kind, self, Some(view)) };
        match action {
            Action::Missing if view.approach != Approach::Repeat => count(&hit("missing", None)),
            Action::Outbound(url) => count(&hit("outbound", Some(url))),
            Action::Download(url) => count(&hit("download", Some(url))),
            _ => self.count_goals(view, action, features, count)?,
        }
        Ok(())
    }

    /// The first instant of the day that has `time`, and that of the next.
    pub fn day_of(&self, time: Timestamp) -> [Timestamp; 2] {
        let day = self.zone.day(time.nanos());
        [day, day + 1].map(|day| Timestamp::clamped(self.zone.midnight(day)))
    }

    /// The first instant of a date, which is given as its midnight in UTC.
    pub fn midnight_of(&self, date: Timestamp) -> Timestamp {
        Timestamp::clamped(self.zone.midnight(date.nanos().div_euclid(sworn_types::time::DAY)))
    }
}
