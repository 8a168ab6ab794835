//! Plausible's full export, which has a file of days for each trait, in Sworn's spellings.

use sworn_cookie::mask_value;
use sworn_cookie::site::{channel, page_name, source_name};
use sworn_files::{Input, Options, Survey};
use sworn_types::{Field, Type};

use super::{Figures, History, Record, TOTAL};
use crate::failure::Failure;
use crate::report;

/// How the name of each of its files starts, after [`PREFIX`]. The first has the totals.
#[rustfmt::skip]
const TABLES: [&str; 9] = [
    "visitors", "pages", "entry_pages", "sources", "locations", "devices", "browsers",
    "operating_systems", "custom_events",
];
const PREFIX: &str = "imported_";
#[rustfmt::skip]
const TEXTS: [&str; 14] = [
    "page", "entry_page", "source", "referrer", "utm_campaign", "utm_source", "utm_medium", "utm_term",
    "utm_content", "country", "device", "browser", "operating_system", "name",
];
#[rustfmt::skip]
const NUMBERS: [&str; 7] = [
    "pageviews", "visits", "entrances", "bounces", "total_time_on_page", "total_time_on_page_visits", "events",
];
/// Its names for devices, browsers and systems, where they differ from ours.
const RENAMED: [(&str, &str); 14] = [
    ("Desktop", "desktop"),
    ("Laptop", "desktop"),
    ("Mobile", "mobile"),
    ("Tablet", "tablet"),
    ("Microsoft Edge", "Edge"),
    ("Samsung Browser", "Samsung Internet"),
    ("Yandex Browser", "Yandex"),
    ("DuckDuckGo Privacy Browser", "DuckDuckGo"),
    ("Mobile App", "In an app"),
    ("Mac", "macOS"),
    ("iPadOS", "iOS"),
    ("Chrome OS", "ChromeOS"),
    ("GNU/Linux", "Linux"),
    ("Ubuntu", "Linux"),
];

pub(super) fn is_table(input: &Input) -> bool {
    table_of(input).is_some()
}

fn table_of(input: &Input) -> Option<&'static str> {
    let name = input.name();
    let (_, rest) = name.rsplit('/').next()?.rsplit_once(PREFIX)?;
    TABLES.into_iter().find(|table| rest.starts_with(table))
}

pub(super) fn read(inputs: Vec<Input>, history: &mut History<'_>) -> Result<(), Failure> {
    let files_of = |table| inputs.iter().filter(|it| table_of(it) == Some(table)).count();
    let has_others = inputs.iter().any(|input| !input.name().contains(PREFIX));
    if has_others || files_of(TABLES[0]) == 0 || TABLES.into_iter().any(|table| files_of(table) > 1)
    {
        return Err(Failure::invalid(format!(
            "give one whole export of Plausible at a time, with its file {PREFIX}{} and with no logs",
            TABLES[0]
        )));
    }
    let texts = TEXTS.map(|name| Field::new(name, Type::Text));
    let existing =
        texts.into_iter().chain(NUMBERS.map(|name| Field::new(name, Type::Integer))).collect();
    let options = Options { existing, time: Some("date".into()), ..Options::default() };
    for input in inputs {
        let Some(table) = table_of(&input) else {
            report::note(format_args!(
                "left out {}, which the dashboard has no figure for",
                input.name()
            ));
            continue;
        };
        Record::each(&Survey::new(vec![input], &options, &|_| {})?, 0, |row| {
            let Some(date) = row.time("date") else { return };
            let [start, end] = history.site.day_of(history.site.midnight_of(date));
            if !history.admits(&(start..end)) {
                return;
            }
            match history.spans.last_mut() {
                _ if table != TABLES[0] => {}
                Some(last) if last.end == start => last.end = end,
                _ => history.spans.push(start..end),
            }
            traits(table, &row, |name, value, figures| history.add(start, name, value, figures));
        })?;
    }
    Ok(())
}

/// Hands `add` each trait that a row of `table` has figures for.
fn traits(
    table: &str,
    row: &Record<'_>,
    mut add: impl FnMut(&'static str, Option<String>, Figures),
) {
    let visits = row.number("entrances").or(row.number("visits"));
    let engaged =
        visits.zip(row.number("bounces")).map(|(all, bounced)| all.saturating_sub(bounced));
    let with_views = |views| [views, visits, None, None, engaged.and(visits), engaged, None];
    let all = with_views(row.number("pageviews"));
    let kept = |column| row.text(column).map(|text| mask_value(text).to_owned());
    let renamed = |column| {
        let name = row.text(column).filter(|name| *name != "(not set)")?;
        Some(RENAMED.iter().find(|it| it.0 == name).map_or(name, |it| it.1).to_owned())
    };
    match table {
        "visitors" => add(TOTAL, None, all),
        "pages" => {
            let [timed, seconds] =
                ["total_time_on_page_visits", "total_time_on_page"].map(|it| row.number(it));
            let time = [None, None, timed, timed.and(seconds), None, None, None];
            let mut own = time;
            own[0] = all[0];
            add("page", row.text("page").map(page_name), own);
            add(TOTAL, None, time);
        }
        "entry_pages" => add("page", row.text("entry_page").map(page_name), with_views(None)),
        "sources" => {
            // A source's views here are only those that began its visits.
            let own = with_views(visits);
            let source =
                kept("source").filter(|it| it != "Direct / None").map(|it| source_name(&it));
            let medium = kept("utm_medium").map(|it| it.to_lowercase());
            add("channel", Some(channel(source.as_deref(), medium.as_deref(), false).into()), own);
            add("source", source.or(Some("direct".into())), own);
            let host = row
                .text("referrer")
                .map(|it| format!("https://{}", it.rsplit("://").next().unwrap_or(it)));
            let tags = [
                ("referrer", host.as_deref().and_then(sworn_cookie::referrer_host)),
                ("campaign", kept("utm_campaign")),
                ("utm_source", kept("utm_source").map(|it| source_name(&it))),
                ("medium", medium),
                ("term", kept("utm_term")),
                ("content", kept("utm_content")),
            ];
            tags.into_iter()
                .filter(|it| it.1.is_some())
                .for_each(|(name, value)| add(name, value, own));
        }
        "locations" => add(
            "country",
            row.text("country").filter(|it| it.len() == 2 && *it != "ZZ").map(Into::into),
            all,
        ),
        "devices" => add("device", renamed("device"), all),
        "browsers" => add("browser", renamed("browser"), all),
        "operating_systems" => add("system", renamed("operating_system"), all),
        // It counts scrolling as an event of that name.
        _ if row.text("name") == Some("engagement") => {}
        _ => {
            let events = [None, None, None, None, None, None, row.number("events")];
            add("event", kept("name").map(|name| name.to_lowercase()), events);
        }
    }
}
