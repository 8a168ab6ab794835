//! The streams that a site fills, and the roll-ups that keep a year of each quick to read.

use sworn_query::Task;
use sworn_types::time::{DAY, HOUR};
use sworn_types::{Field, Type};

use super::Site;
use super::hit::Hit;
use crate::task::{Hold, NamedTask};

/// A combination is kept if this many views in a day share it,
const CROWD: u64 = 5;
/// and the path of a missing page, which anyone can make up, if this many do.
const MISSING_CROWD: u64 = 3;
const COUNTS: &str = "sum(views) AS views, sum(visits) AS visits, \
    sum(scripted_visits) AS scripted_visits, sum(engaged_visits) AS engaged_visits";
/// No held stream has these, since a lone visit's seconds would tie its rows together.
const TIMES: &str = "sum(scripted_views) AS scripted_views, sum(seconds) AS seconds";
const PAGES: &str = "kind = 'page' AND device <> 'bot'";
const PLACES: &str = "kind = 'place' AND device <> 'bot'";
/// A day in January and one in July of 2026, counted from 1970.
const SEASONS: [i128; 2] = [20_454, 20_635];
/// What `mixes` has by source and page.
const TRAITS: [&str; 7] =
    ["channel", "campaign", "country", "device", "browser", "system", "language"];

/// The tasks of the application `app`. Several fill `mixes`.
pub(crate) fn tasks(app: &str, site: &Site) -> Result<Vec<NamedTask>, String> {
    let (columns, mut tasks) = (Hit::columns(), Vec::new());
    let mut add = |name: &str, keys: &str, measures: &str, filter: &str, hold| {
        let sql = format!("SELECT {keys}, {measures} FROM requests WHERE {filter} GROUP BY ALL");
        let task = Task::new(&sql, &columns).map_err(|why| why.to_string());
        tasks.push(task.map(|task| NamedTask::new(app, name, task, hold)));
    };
    let all = &format!("{COUNTS}, {TIMES}");
    add("pages", "page, zone", all, PAGES, None);
    add("sources", "source, channel", all, &format!("{PAGES} AND source IS NOT NULL"), None);
    let tagged = format!("{PAGES} AND coalesce(campaign, utm_source, medium, term, content) <> ''");
    add("campaigns", "campaign, utm_source AS source, medium, term, content", all, &tagged, None);
    add("devices", "device", all, "kind = 'page'", None);
    let links = "kind IN ('outbound', 'download')";
    add("links", "kind, name AS link, page", "count(*) AS clicks", links, None);
    add("dropped", "name AS reason", "count(*) AS beacons", "kind = 'dropped'", None);

    // The second measure of each of these, `visits`, makes its batches.
    let batches = Some(Hold::Batches(CROWD));
    add("countries", "country", COUNTS, PLACES, batches);
    for column in ["browser", "system", "language"] {
        add(&format!("{column}s"), column, COUNTS, PAGES, batches);
    }
    for column in TRAITS {
        let keys = format!("'{column}' AS trait, {column} AS value, source, page");
        let measures = format!("sum(fresh_views) AS fresh_views, {COUNTS}");
        let filter = match column {
            "country" => PLACES.into(),
            "campaign" => format!("{PAGES} AND campaign IS NOT NULL"),
            _ => PAGES.to_owned(),
        };
        add("mixes", &keys, &measures, &filter, Some(Hold::Crowds(CROWD, 2)));
    }
    let crowds = Some(Hold::Crowds(MISSING_CROWD, 0));
    add("missing", "page", "count(*) AS requests", "kind = 'missing'", crowds);

    if !site.events.is_empty() {
        let keys = "name AS event, page, credit AS campaign, currency";
        add("events", keys, "count(*) AS events, sum(amount) AS cents", "kind = 'event'", None);
    }
    if site.events.iter().any(|event| !event.properties.is_empty()) {
        let keys = "name AS event, detail AS property, value";
        add("properties", keys, "count(*) AS events", "kind = 'property'", None);
    }
    if !site.funnels.is_empty() {
        let keys = "name AS funnel, amount AS step, detail AS event, credit AS campaign";
        add("funnels", keys, "count(*) AS visitors", "kind = 'step'", None);
    }
    tasks.into_iter().collect()
}

/// The statements that declare a site's roll-ups.
pub(crate) fn rollups(site: &Site) -> String {
    let (mut script, mut last) = (String::new(), "");
    for NamedTask { stream, fields, .. } in &site.tasks {
        let named = |ty| fields.iter().filter(move |it| it.ty == ty).map(|it: &Field| &it.name);
        let (name, is_new) =
            (stream.rsplit('_').next(), std::mem::replace(&mut last, stream) != stream);
        if !is_new || matches!(name, Some("funnels" | "dropped" | "missing")) {
            continue;
        }
        let sums = String::from_iter(named(Type::Integer).map(|it| format!(", sum({it})")));
        let declare = |end: &str, keys: &str| {
            format!(
                "CREATE ROLLUP IF NOT EXISTS {stream}_{end} AS SELECT {keys}{sums} FROM \"{stream}\" GROUP BY {keys};\n"
            )
        };
        script += &declare("sums", &Vec::from_iter(named(Type::Text).cloned()).join(", "));
        if name == Some("pages") {
            // No roll-up can rest on a zone's rules, so this has steps that its days are made of.
            let is_hourly = SEASONS.iter().all(|&day| site.zone.offset(day * DAY) % HOUR == 0);
            script += &match is_hourly {
                true => declare("hours", "date_trunc('hour', ts)"),
                false => declare("quarters", "date_bin(INTERVAL '15 minutes', ts)"),
            };
        }
    }
    script
}
