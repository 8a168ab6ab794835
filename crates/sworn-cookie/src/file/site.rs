//! Reading `[site]`, `[events]` and `[funnels]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use sworn_query::Zone;

use super::{check_pattern, listed, section};
use crate::feature::{Domain, Feature};
use crate::site::{Event, Funnel, Site, tasks};

const LAST_CAMPAIGN: &str = "last_campaign";
const MAX_STEPS: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SiteFile {
    zone: Option<String>,
    currency: Option<String>,
    #[serde(default)]
    campaigns: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventFile {
    path: Option<String>,
    #[serde(default)]
    revenue: bool,
    #[serde(default)]
    properties: BTreeMap<String, Vec<String>>,
}

impl SiteFile {
    /// The site of `app`. The features that it needs join the file's own.
    pub(super) fn check(
        self,
        app: &str,
        events: BTreeMap<String, EventFile>,
        funnels: BTreeMap<String, Vec<String>>,
        features: &mut Vec<Feature>,
    ) -> Result<Site, String> {
        let zone_name = self.zone.unwrap_or_else(|| "UTC".into());
        // SQL reads an offset as westward, and people as eastward.
        let zone =
            Zone::named(&zone_name).ok().filter(|it| matches!(*it, Zone::UTC | Zone::Named(_)));
        let zone = zone.ok_or("site.zone: name a time zone, such as \"Europe/London\"")?;
        let is_code = |it: &String| it.len() == 3 && it.bytes().all(|it| it.is_ascii_uppercase());
        let events = section("events", events, event)?;
        if !self.currency.as_ref().map_or(!events.iter().any(|it| it.has_revenue), is_code) {
            return Err("site.currency: give that of the revenue, such as \"EUR\"".into());
        }
        let funnels = section("funnels", funnels, |name, steps| {
            let known = |step: &String| {
                let event = events.iter().find(|it| it.name.eq_ignore_ascii_case(step));
                event.map(|it| it.name.clone()).ok_or(format!("{step:?} is not in [events]"))
            };
            match steps.len() {
                2..=MAX_STEPS => {
                    Ok((name, steps.iter().map(known).collect::<Result<Vec<_>, _>>()?))
                }
                _ => Err(format!("list from 2 to {MAX_STEPS} events")),
            }
        })?;

        let progress = |funnel: &str| format!("funnel_{funnel}");
        features.extend(funnels.iter().map(|(name, steps)| Feature {
            name: progress(name),
            domain: Domain::Number { min: 1, max: steps.len() as i64, bucket: 1 },
        }));
        let campaigns = listed(self.campaigns).map_err(|why| format!("site.campaigns: {why}"))?;
        let is_credited = !campaigns.is_empty();
        if is_credited {
            features
                .push(Feature { name: LAST_CAMPAIGN.into(), domain: Domain::Category(campaigns) });
        }
        features.sort_by(|a, b| a.name.cmp(&b.name));
        let place = |name: &str| features.partition_point(|feature| feature.name.as_str() < name);
        let funnel =
            |(name, steps): (String, _)| Funnel { feature: place(&progress(&name)), name, steps };
        let site = Site {
            currency: self.currency,
            last_campaign: is_credited.then(|| place(LAST_CAMPAIGN)),
            funnels: funnels.into_iter().map(funnel).collect(),
            tasks: Vec::new(),
            zone_name,
            zone,
            events,
        };
        Ok(Site { tasks: tasks(app, &site)?, ..site })
    }
}

fn event(name: String, file: EventFile) -> Result<Event, String> {
    let EventFile { path, revenue, properties } = file;
    path.iter().try_for_each(|pattern| check_pattern(pattern))?;
    let properties = section("properties", properties, |name, values| match values.is_empty() {
        true => Err("list the values to keep".into()),
        false => Ok((name, listed(values)?)),
    })?;
    Ok(Event { name, path, has_revenue: revenue, properties })
}
