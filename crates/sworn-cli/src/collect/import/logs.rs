//! The views in access logs, counted as an edge would have, as far as a log can tell.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use sworn_cookie::site::{Approach, View};
use sworn_cookie::{Answer, Head};
use sworn_files::{BadRow, Input, Options, Reading, Survey};
use sworn_types::Timestamp;

use super::{Figures, History, Record, TOTAL};
use crate::failure::Failure;
use crate::report;

const USAGE: &str = "give access logs, or the full export in Plausible's site settings, whose files \
    are named like imported_visitors; its dashboard's export has no figures by the day";

pub(super) fn read(
    inputs: Vec<Input>,
    host: Option<&str>,
    history: &mut History<'_>,
) -> Result<(), Failure> {
    let keep = ["agent", "query", "raw_path"].map(String::from).into();
    let options = Options { reading: Reading { keep, ..Reading::default() }, ..Options::default() };
    let (names, mut bad, mut first_bad) = (Vec::from_iter(inputs.iter().map(Input::name)), 0, None);
    let mut set_aside = |BadRow { file, line, .. }: BadRow<'_>| {
        bad += 1;
        first_bad.get_or_insert_with(|| format!("{file}:{line}"));
        Ok(())
    };
    let survey = Survey::sifting(inputs, &options, &|_| {}, Some(&mut set_aside));
    let survey = survey.map_err(|why| Failure::invalid(format!("{why}; {USAGE}")))?;
    if let Some(other) = survey.accounts().iter().find(|it| !it.dialect.contains("access log")) {
        return Err(Failure::invalid(format!("{} is no access log; {USAGE}", other.file)));
    }
    let host = host
        .ok_or(Failure::invalid("name the site with --host, to tell its own links from others'"))?;
    if let Some(first) = first_bad {
        report::note(format_args!(
            "warning: left out {bad} lines that are no requests, from {first} on"
        ));
    }
    let mut read = BTreeMap::new();
    for (place, name) in names.iter().enumerate() {
        let mut hasher = DefaultHasher::new();
        Record::each(&survey, place, |line| line.1.hash(&mut hasher))?;
        if let Some(twin) = read.insert(hasher.finish(), name) {
            report::note(format_args!("left out {name}, which has the same requests as {twin}"));
            continue;
        }
        let mut span = None::<Range<Timestamp>>;
        Record::each(&survey, place, |line| {
            let Some(time) = line.time("time") else { return };
            let own = time..Timestamp::clamped(time.nanos() + 1000);
            if history.admits(&own) {
                let Range { start, end } = span.take().unwrap_or(own.clone());
                span = Some(start.min(own.start)..end.max(own.end));
                add(&line, host, history.site.day_of(time)[0], history);
            }
        })?;
        history.spans.extend(span);
    }
    Ok(())
}

fn add(line: &Record<'_>, host: &str, day: Timestamp, history: &mut History<'_>) {
    let (path, status) = (line.text("raw_path").unwrap_or_default(), line.number("status"));
    let status = status.and_then(|it| it.try_into().ok()).unwrap_or(0);
    let is_page = path.starts_with('/') && Answer { status, header: &|_| None }.is_page(path);
    if line.text("method") != Some("GET") || !is_page || path.starts_with("/.sworn/") {
        return;
    }
    let referrer = line.text("referrer").map(|from| format!("https://{from}/"));
    let header = |name: &str| match name {
        "host" => Some(host.as_bytes()),
        "referer" => referrer.as_deref().map(str::as_bytes),
        "user-agent" => line.text("agent").map(str::as_bytes),
        _ => None,
    };
    let head = Head {
        method: "GET",
        path,
        query: line.text("query").unwrap_or_default(),
        header: &header,
    };
    // The Common format has neither agents nor referrers.
    let is_combined = line.text("device").is_some();
    let view =
        View::of(&head, if is_combined { Approach::of(&head) } else { Approach::Unknown }, None);
    let visits = is_combined.then_some((view.approach == Approach::Arrival).into());
    let figures: Figures = [Some(1), visits, None, None, None, None, None];
    if is_combined {
        history.add(day, "device", Some(view.device.name().into()), figures);
        if view.is_bot() {
            return;
        }
        history.add(day, "browser", Some(view.browser.into()), figures);
        history.add(day, "system", Some(view.system.into()), figures);
    }
    history.add(day, TOTAL, None, figures);
    let (source, channel) = view.source.map(|(source, channel)| (source, channel.into())).unzip();
    let traits = [
        ("page", Some(view.page)),
        ("source", source),
        ("channel", channel),
        ("referrer", head.referrer()),
    ];
    let utm = ["campaign", "utm_source", "medium", "term", "content"].into_iter().zip(view.utm);
    for (name, value) in traits.into_iter().chain(utm).filter(|(_, value)| value.is_some()) {
        history.add(day, name, value, figures);
    }
}
