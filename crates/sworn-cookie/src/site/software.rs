//! What a browser says of itself, cut down to classes that many visitors share.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::identifier::OTHER;

/// Each browser also names those that it is built on, so the first match decides.
const BROWSERS: [(&str, &[&str]); 12] = [
    ("Edge", &["Edg/", "EdgA/", "EdgiOS/", "Edge/"]),
    ("Opera", &["OPR/", "OPT/", "OPX/", "Opera"]),
    ("Samsung Internet", &["SamsungBrowser/"]),
    ("Yandex", &["YaBrowser/"]),
    ("DuckDuckGo", &["DuckDuckGo/", "Ddg/"]),
    ("UC Browser", &["UCBrowser/"]),
    ("Vivaldi", &["Vivaldi/"]),
    ("In an app", &["FBAN/", "FBAV/", "Instagram", "MicroMessenger/", "GSA/", "; wv)"]),
    ("Firefox", &["Firefox/", "FxiOS/"]),
    ("Chrome", &["Chrome/", "CriOS/"]),
    ("Safari", &["Safari/"]),
    ("In an app", &["Mobile/"]),
];
const SYSTEMS: [(&str, &[&str]); 6] = [
    ("iOS", &["iPhone", "iPad", "iPod"]),
    ("Android", &["Android"]),
    ("Windows", &["Windows"]),
    ("ChromeOS", &["CrOS"]),
    ("macOS", &["Macintosh"]),
    ("Linux", &["Linux", "X11"]),
];

pub(super) fn browser(agent: &str) -> &'static str {
    first_named(&BROWSERS, agent)
}

pub(super) fn system(agent: &str) -> &'static str {
    first_named(&SYSTEMS, agent)
}

fn first_named(classes: &[(&'static str, &[&str])], agent: &str) -> &'static str {
    let found = classes.iter().find(|(_, words)| words.iter().any(|word| agent.contains(word)));
    found.map_or(OTHER, |(name, _)| name)
}

/// The first language of `Accept-Language`.
pub(super) fn language(header: &str) -> Option<String> {
    let tag = header.split([',', ';', '-', '_']).next()?.trim();
    let is_code = (2..=3).contains(&tag.len()) && tag.bytes().all(|it| it.is_ascii_alphabetic());
    is_code.then(|| tag.to_ascii_lowercase())
}

/// The country that a time zone such as `Europe/Oslo` is in.
pub fn country_of_zone(zone: &str) -> Option<&'static str> {
    static COUNTRIES: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
        let lines = include_str!("zones.txt").lines().skip(1).filter_map(|it| it.split_once(' '));
        lines.flat_map(|(code, zones)| zones.split(' ').map(move |zone| (zone, code))).collect()
    });
    COUNTRIES.get(zone).copied()
}
