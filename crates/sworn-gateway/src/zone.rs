//! A session's time zone, in any of the ways that PostgreSQL lets it be written.

use sworn_query::Zone;
use sworn_types::Interval;
use sworn_types::time::{HOUR, SECOND};

use super::error::{Error, State};
use super::values::offset_text;

#[derive(Clone)]
pub(super) struct SessionZone {
    pub(super) rules: Zone,
    /// As the client is told it.
    pub(super) shown: String,
    /// As a query names it. Even UTC is named, as only then are times read and written as text by
    /// PostgreSQL's rules.
    pub(super) name: String,
}

impl SessionZone {
    pub(super) fn utc() -> Self {
        Self { rules: Zone::UTC, shown: "UTC".into(), name: "UTC".into() }
    }

    /// A number of hours or an interval counts eastward, and an offset in a name westward.
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let hours = text.parse::<f64>().ok().filter(|hours| hours.abs() < 24.0);
        let east =
            hours.map(|hours| (hours * (HOUR / SECOND) as f64) as i128 * SECOND).or_else(|| {
                let length = Interval::parse(
                    text.strip_prefix("interval")?.trim_end_matches("hourtominute"),
                )?;
                Some(length.nanos()).filter(|nanos| nanos.abs() < 24 * HOUR)
            });
        let shown = east
            .map_or(text.into(), |east| format!("<{}>{}", offset_text(east), offset_text(-east)));
        let name =
            shown.strip_prefix('<').and_then(|it| it.split_once('>')).map_or(&*shown, |it| it.1);
        let rules = Zone::named(name).map_err(|why| State::INVALID_PARAMETER_VALUE.because(why))?;
        let name = name.to_owned();
        // Clients look the name up, and some mind its case.
        let shown = match rules {
            Zone::Named(rules) => rules.iana_name().map_or(shown, String::from),
            Zone::UTC => "UTC".into(),
            Zone::Fixed(_) => shown.to_uppercase(),
        };
        Ok(Self { rules, shown, name })
    }
}
