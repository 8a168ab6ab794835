//! Reading an application from its TOML file.

mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use sworn_query::Task;
use sworn_types::schema::is_plain_name;
use sworn_types::{Field, Interval, Schema, Type};

use self::site::{EventFile, SiteFile};
use crate::app::{App, HEALTH, IMPORTED, Mode};
use crate::blind::{MAX_BATCH, Slots};
use crate::dimension::{Dimension, MAX_VALUE_CHARS, Source};
use crate::feature::{Domain, Feature};
use crate::packing::Packing;
use crate::task::{Fact, NamedTask, TIME_COLUMN};

const MAX_FILE_BYTES: usize = 64 << 10;
/// Of an application, and of each thing that its file names.
pub const MAX_NAME_BYTES: usize = 31;
/// Of features, of dimensions and of tasks.
const MAX_ITEMS: usize = 32;
const MAX_MAGNITUDE: i64 = 1_000_000_000;
/// Unless its file says otherwise, a number has at most this many buckets.
const BUCKETS: u32 = 32;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
/// A cookie's lifetime spans at most this many rotations.
const MAX_ROTATIONS: u32 = 32;
/// Every zone's midnight is at a multiple of this.
const QUARTER: Duration = Duration::from_mins(15);

/// Why a file is no application.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidApp(pub(crate) String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    #[serde(default)]
    mode: Mode,
    #[serde(alias = "purposes")]
    purpose: toml::Value,
    audience: u64,
    forward: Option<String>,
    rotate: Option<String>,
    lifetime: Option<String>,
    min_batch: Option<u32>,
    hold: Option<String>,
    aggregator: Option<String>,
    #[serde(default)]
    features: BTreeMap<String, toml::Value>,
    #[serde(default)]
    request: BTreeMap<String, DimensionFile>,
    #[serde(default)]
    tasks: BTreeMap<String, String>,
    site: Option<SiteFile>,
    #[serde(default)]
    events: BTreeMap<String, EventFile>,
    #[serde(default)]
    funnels: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NumberFile {
    min: i64,
    max: i64,
    bucket: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DimensionFile {
    path: Option<Vec<String>>,
    query: Option<String>,
    referrer: Option<String>,
    device: Option<String>,
    country: Option<String>,
    values: Option<Vec<String>>,
}

/// The file of an application with a site's usual figures, whose days are those of `zone`.
pub fn preset(name: &str, zone: &str) -> String {
    format!("name = {name:?}\n{}zone = {zone:?}\n", include_str!("preset.toml"))
}

impl App {
    /// Reads its file. Whether it keeps to its [`Budget`](crate::Budget) is a question of its own.
    pub fn parse(text: &str) -> Result<Self, InvalidApp> {
        if text.len() > MAX_FILE_BYTES {
            let most = MAX_FILE_BYTES >> 10;
            return Err(InvalidApp(format!("an application's file can have at most {most} KiB")));
        }
        let file: File = toml::from_str(text)
            .map_err(|why| InvalidApp(why.to_string().trim_end().to_owned()))?;
        file.check().map_err(InvalidApp)
    }
}

impl File {
    fn check(self) -> Result<App, String> {
        let name = checked_name(&self.name).map_err(|why| format!("name: {why}"))?;
        let mut features = section("features", self.features, feature)?;
        let site = match self.site {
            Some(_) if self.mode == Mode::Blind => {
                return Err("site: it needs mode = \"sealed\"".into());
            }
            Some(site) => Some(site.check(&name, self.events, self.funnels, &mut features)?),
            None if self.events.is_empty() && self.funnels.is_empty() => None,
            None => return Err("events and funnels need a table [site]".into()),
        };
        let dimensions = section("request", self.request, dimension)?;
        let mut columns = Vec::from_iter(features.iter().map(|it| Field::new(&it.name, it.ty())));
        columns.extend(dimensions.iter().map(|it| Field::new(&it.name, Type::Text)));
        columns.extend(Fact::ALL.map(|fact| Field::new(fact.name(), Type::Boolean)));
        Schema::new(&columns, None).map_err(|why| {
            format!("{why}; every request has {}", Fact::ALL.map(Fact::name).join(", "))
        })?;
        let tasks = section("tasks", self.tasks, |own, sql| {
            task(&name, &own, &sql, &columns, features.len())
        })?;
        let is_sites = |task: &&NamedTask| {
            task.stream == format!("{name}_{IMPORTED}") && site.is_some()
                || site.iter().flat_map(|site| &site.tasks).any(|own| own.stream == task.stream)
        };
        if tasks.is_empty() && site.is_none() {
            return Err("tasks: an application needs at least one, or a table [site]".into());
        } else if let Some(NamedTask { stream, .. }) = tasks.iter().find(is_sites) {
            return Err(format!("tasks: [site] fills {stream}, so drop or rename that task"));
        } else if BTreeSet::from_iter(tasks.iter().map(|task| &task.stream)).len() < tasks.len() {
            return Err("tasks: two names differ only in case".into());
        }

        let lifetime = length("lifetime", self.lifetime, 90 * DAY, SECOND..=400 * DAY)?;
        let rotations = lifetime / MAX_ROTATIONS..=400 * DAY;
        let rotate = length("rotate", self.rotate, lifetime.min(30 * DAY), rotations)?;
        let forward = match self.forward {
            Some(forward) if forward == "each" => None,
            forward => Some(
                length("forward", forward, SECOND, SECOND / 1000..=HOUR)
                    .map_err(|why| why + ", or \"each\"")?,
            ),
        };
        let fits = |period: Duration| QUARTER.as_nanos().is_multiple_of(period.as_nanos());
        if site.is_some() && !forward.is_none_or(fits) {
            return Err("forward: with [site], it must go into 15 minutes evenly".into());
        }
        let min_batch = self.min_batch.unwrap_or(10);
        if !(1..=MAX_BATCH / 2).contains(&min_batch) {
            return Err(format!("min_batch: give a number from 1 to {}", MAX_BATCH / 2));
        } else if !self.aggregator.as_deref().is_none_or(is_address) {
            return Err("aggregator: write it as HOST:PORT".into());
        }
        let (slots, packing) = match self.mode {
            Mode::Blind => (Slots::new(&features, &tasks)?, Packing::default()),
            Mode::Sealed => (Slots::default(), Packing::new(&features, columns.len(), &tasks)),
        };
        let is_read = |id| tasks.iter().any(|task| task.task.use_of(id).is_some());
        Ok(App {
            slots,
            packing,
            is_read: (0..columns.len()).map(is_read).collect(),
            purposes: purposes(self.purpose)
                .ok_or("purpose: give one such as \"analytics.reporting\", or a list of them")?,
            hold: length("hold", self.hold, HOUR, SECOND / 10..=DAY)?,
            mode: self.mode,
            audience: self.audience,
            aggregator: self.aggregator,
            name,
            forward,
            rotate,
            lifetime,
            min_batch,
            features,
            dimensions,
            tasks,
            site,
        })
    }
}

fn is_address(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').unwrap_or_default();
    !host.contains('/') && port.parse::<u16>().is_ok()
}

/// Reads each item of a table, and says which one is at fault.
fn section<T, U>(
    title: &str,
    items: BTreeMap<String, T>,
    read: impl Fn(String, T) -> Result<U, String>,
) -> Result<Vec<U>, String> {
    if items.len() > MAX_ITEMS {
        return Err(format!("{title}: an application can have at most {MAX_ITEMS}"));
    }
    let read = |(name, item): (String, T)| {
        checked_name(&name)
            .and_then(|own| read(own, item))
            .map_err(|why| format!("{title}.{name}: {why}"))
    };
    items.into_iter().map(read).collect()
}

/// A name must serve in SQL, in a cookie's name and as a key of RFC 9651, which has no capitals.
fn checked_name(name: &str) -> Result<String, String> {
    is_plain_name(name, MAX_NAME_BYTES).then(|| name.to_ascii_lowercase()).ok_or_else(|| {
        format!("a name has up to {MAX_NAME_BYTES} letters, digits and underscores, and starts with a letter")
    })
}

fn length(
    key: &str,
    text: Option<String>,
    default: Duration,
    range: RangeInclusive<Duration>,
) -> Result<Duration, String> {
    let Some(text) = text else { return Ok(default) };
    let nanos = Interval::parse(&text).and_then(|length| u64::try_from(length.nanos()).ok());
    nanos
        .map(Duration::from_nanos)
        .filter(|length| range.contains(length) && length.subsec_nanos() % 1000 == 0)
        .ok_or_else(|| {
            let [least, most] = [range.start(), range.end()].map(|end| spell(*end));
            format!("{key}: give a length of time with its unit, from {least} to {most}")
        })
}

/// A length in the largest unit that it has a whole number of.
fn spell(length: Duration) -> String {
    let units = [(DAY, " days"), (HOUR, "h"), (60 * SECOND, " minutes"), (SECOND, "s")];
    let whole =
        units.into_iter().find(|(unit, _)| length.as_nanos().is_multiple_of(unit.as_nanos()));
    let (unit, name) = whole.unwrap_or((SECOND / 1000, "ms"));
    format!("{}{name}", length.as_nanos().div_ceil(unit.as_nanos()))
}

fn purposes(value: toml::Value) -> Option<String> {
    let list = match value {
        toml::Value::String(one) => one,
        several => several.try_into::<Vec<String>>().ok()?.join(", "),
    };
    let is_plain = list.chars().all(|c| c.is_ascii_alphanumeric() || "_-., ()".contains(c));
    (is_plain && !list.trim().is_empty()).then_some(list)
}

fn listed(values: Vec<String>) -> Result<Vec<String>, String> {
    let is_valid = |(place, value): (usize, &String)| {
        (1..=MAX_VALUE_CHARS).contains(&value.chars().count())
            && !value.contains(char::is_control)
            && !values[..place].contains(value)
    };
    match values.iter().enumerate().all(is_valid) {
        true => Ok(values),
        false => Err(format!(
            "the values must differ, and each have from 1 to {MAX_VALUE_CHARS} characters of plain text"
        )),
    }
}

fn feature(name: String, value: toml::Value) -> Result<Feature, String> {
    const USAGE: &str =
        "write a category as [\"a\", \"b\"], and a whole number as { min = 0, max = 9 }";
    let domain = if value.is_table() {
        let NumberFile { min, max, bucket } = value.try_into().or(Err(USAGE))?;
        if !(-MAX_MAGNITUDE <= min && min <= max && max <= MAX_MAGNITUDE) || bucket == Some(0) {
            return Err(format!(
                "min must not exceed max, both must be within {MAX_MAGNITUDE} of 0, and a bucket must be at least 1"
            ));
        }
        let bucket = bucket.unwrap_or(((max - min + 1) as u32).div_ceil(BUCKETS));
        Domain::Number { min, max, bucket }
    } else {
        let values = value.try_into().ok().filter(|values: &Vec<_>| !values.is_empty());
        Domain::Category(listed(values.ok_or(USAGE)?)?)
    };
    Ok(Feature { name, domain })
}

fn dimension(name: String, file: DimensionFile) -> Result<Dimension, String> {
    let DimensionFile { path, query, referrer, device, country, values } = file;
    let is_header = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (source, values) = match (path, query, referrer.as_deref(), device.as_deref(), country) {
        (Some(patterns), None, None, None, None) if values.is_none() => {
            patterns.iter().try_for_each(|pattern| check_pattern(pattern))?;
            (Source::Path, Some(patterns))
        }
        (None, Some(parameter), None, None, None) => (Source::Query(parameter), values),
        (None, None, Some("host"), None, None) => (Source::Referrer, values),
        (None, None, None, Some("class"), None) => (Source::Device, values),
        (None, None, None, None, Some(header)) if is_header(&header) => (Source::Country(header.to_ascii_lowercase()), values),
        _ => return Err("give one of path = [patterns], query = \"parameter\", referrer = \"host\", device = \"class\" and country = \"Header-Name\"".into()),
    };
    Ok(Dimension { name, source, values: listed(values.unwrap_or_default())? })
}

fn check_pattern(pattern: &str) -> Result<(), &'static str> {
    let mut segments = pattern.strip_suffix("/**").unwrap_or(pattern).split('/');
    match pattern.starts_with('/') && segments.all(|it| it == "*" || !it.contains('*')) {
        true => Ok(()),
        false => {
            Err("a pattern starts with /, and has * for a whole segment or a last ** for the rest")
        }
    }
}

fn task(
    app: &str,
    name: &str,
    sql: &str,
    columns: &[Field],
    features: usize,
) -> Result<NamedTask, String> {
    if name == HEALTH {
        return Err("every application has a stream of that name already".into());
    }
    let task = Task::new(sql, columns).map_err(|why| why.to_string())?;
    let reads_features = (0..features).any(|id| task.use_of(id).is_some());
    let named = NamedTask { reads_features, ..NamedTask::new(app, name, task, None) };
    Schema::new(&named.fields, Some(TIME_COLUMN))
        .map_err(|why| format!("{why}; give it another name with AS"))?;
    Ok(named)
}
