//! `site`: each panel of a site's dashboard, on a year with 10 million views.
//!
//! The rows are those that an edge and its aggregator would store, by the same tasks.

use std::collections::BTreeMap;
use std::time::{Instant, SystemTime};

use rayon::prelude::*;
use sworn_client::Client;
use sworn_cookie::site::{Action, Approach, Held, Scope, Site, View, channel};
use sworn_cookie::{App, Device, Groups, Row, decode_row};
use sworn_store::{Step, Store, Writer};
use sworn_types::time::{DAY, SECOND};
use sworn_types::{Batch, Field, Timestamp, Value};

use crate::Outcome;
use crate::process::{Running, output, sworn};
use crate::scorecard::Scorecard;

const DAYS: i128 = 365;
const VIEWS_A_DAY: usize = 27_400;
const ROUNDS: usize = 5;
const ZONE: &str = "Europe/Berlin";
const MEASURES: &str =
    "sum(views) AS views, sum(visits), sum(scripted_visits), sum(engaged_visits)";
/// Each list's title, stream, key and filter, as the console's `site/lists.js` has them.
const LISTS: [[&str; 4]; 9] = [
    ["Top pages", "pages", "page", "true"],
    ["Sources", "sources", "source", "true"],
    ["Campaigns", "campaigns", "campaign", "true"],
    ["Countries", "countries", "country", "true"],
    ["Devices", "devices", "device", "true"],
    ["Browsers", "browsers", "browser", "true"],
    ["Pages by source", "mixes", "page", "trait = 'channel' AND source = 'site0.example'"],
    ["Sources by country", "mixes", "source", "trait = 'country' AND value = 'C0'"],
    ["Countries by page", "mixes", "value", "trait = 'country' AND page = '/posts/0'"],
];

type Tables = BTreeMap<String, (Vec<Field>, Vec<Row>)>;

pub(crate) fn run(scorecard: &mut Scorecard) -> Outcome {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let run = |args: &[&str]| output(sworn(dir.path(), &[args, &["--data", "pub"]].concat()));
    run(&["app", "apply", "--preset", "blog", "--zone", ZONE])?;
    let app = App::parse(&sworn_cookie::preset("blog", ZONE))?;
    let site = app.site.as_ref().ok_or("the preset has no site")?;
    let writer = Writer::open(&Store::open(&dir.path().join("pub"))?, || {})?;
    let now = Timestamp::from(SystemTime::now()).nanos();
    let days = Vec::from_iter((1..=DAYS).rev().map(|back| Timestamp::clamped(now - back * DAY)));
    for some in days.chunks(4) {
        let tables: Vec<Tables> = some.par_iter().map(|&noon| day(site, noon)).collect();
        let step = |(stream, (fields, rows)): (String, (Vec<Field>, Vec<Row>))| {
            let types = Vec::from_iter(fields.iter().map(|field| field.ty));
            Batch::from_rows(&types, &rows).map(|rows| Step::Counted(stream, fields, rows))
        };
        writer.write_all(tables.into_iter().flatten().filter_map(step))?;
    }
    writer.tidy()?;
    drop(writer);

    let admin = run(&["sql", "CREATE USER admin SUPERUSER"])?;
    let (_publisher, url) = Running::serve(sworn(dir.path(), &["serve", "--data", "pub"]))?;
    let client = Client::builder(run(&["key"])?.parse()?).server(&url).token(admin).build()?;
    let views = client.query("SELECT sum(views) FROM blog_pages")?.verified().table.rows.concat();
    if views[0].to_string() != (DAYS as usize * VIEWS_A_DAY).to_string() {
        return Err(format!("the stream has {} views", views[0]).into());
    }
    let wall = format!("AT TIME ZONE '{ZONE}'");
    let year = format!("ts >= (date_trunc('day', now() {wall}) - INTERVAL '360 days') {wall}");
    let lists = LISTS.map(|[title, stream, key, filter]| {
        let parts = format!("SELECT {key} AS label, {MEASURES} FROM blog_{stream} WHERE {year} AND {filter} GROUP BY 1");
        (title, format!("SELECT *, sum(views) OVER () FROM ({parts}) parts ORDER BY 2 DESC, 1 LIMIT 9"))
    });
    let by = |step| {
        format!(
            "SELECT date_trunc('{step}', ts {wall}), sum(views), sum(visits) FROM blog_pages WHERE {year} GROUP BY 1"
        )
    };
    let totals = format!(
        "SELECT {MEASURES}, sum(scripted_views), sum(seconds), count(views) - count(visits) FROM blog_pages WHERE {year}"
    );
    for (title, sql) in
        [("Totals", totals), ("Views per day", by("day")), ("Views per month", by("month"))]
            .into_iter()
            .chain(lists)
    {
        let ask = |_| {
            let start = Instant::now();
            let bytes = client.query(&sql)?.proof_size();
            Outcome::Ok((start.elapsed(), bytes))
        };
        let mut runs = (0..ROUNDS).map(ask).collect::<Outcome<Vec<_>>>()?;
        runs.sort();
        let (time, bytes) = runs[ROUNDS / 2];
        scorecard.under(
            &format!("{title}, from {} kB", bytes / 1000),
            time.as_secs_f64() * 1e3,
            200.0,
            "ms",
        );
    }
    Ok(())
}

/// One day's rows. Two views in five are visits, and each view is timed half a minute later.
fn day(site: &Site, noon: Timestamp) -> Tables {
    let (bounds, mut rng) =
        (site.day_of(noon), fastrand::Rng::with_seed((noon.nanos() / DAY) as u64));
    let mut seconds = BTreeMap::<i128, Groups>::new();
    for _ in 0..VIEWS_A_DAY {
        let (view, second) = (view(&mut rng), rng.i128(0..23 * 3600 - 30));
        let later =
            [Action::Time(rng.u32(1..60)), Action::Engage].into_iter().take(rng.usize(1..=2));
        for (second, action) in [Action::View, Action::Start]
            .map(|it| (second, it))
            .into_iter()
            .chain(later.map(|it| (second + 30, it)))
        {
            let groups = seconds.entry(second).or_default();
            let _ = site.count(
                (&view, &action),
                Scope { countries: true, rest: true },
                None,
                &mut |hit| {
                    let row = decode_row(&sworn_types::codec::Writer::collect(|w| hit.encode(w)))
                        .unwrap_or_default();
                    site.tasks
                        .iter()
                        .enumerate()
                        .for_each(|(place, named)| groups.add(place, &named.task, &row, 1));
                },
            );
        }
    }
    let (mut tables, mut held) = (Tables::new(), Held::default());
    let mut store = |stream: &str, fields: &[Field], row| {
        tables.entry(stream.into()).or_insert_with(|| (fields.to_vec(), Vec::new())).1.push(row)
    };
    for (second, groups) in seconds {
        let now = Timestamp::clamped(bounds[0].nanos() + second * SECOND);
        for group in groups.finish() {
            let named = &site.tasks[group.task];
            let row = named.task.finish(&group.key, &group.partials).unwrap_or_default();
            match named.hold {
                Some(hold) => held.add((&named.stream, &named.fields, hold), bounds, row, now),
                None => {
                    store(&named.stream, &named.fields, [vec![Value::Timestamp(now)], row].concat())
                }
            }
        }
        held.release(now, &mut store);
        held.write(false, &mut Default::default());
    }
    held.release(Timestamp::clamped(bounds[1].nanos() + DAY), &mut store);
    tables
}

/// A few values of each trait have most of the views.
fn view(rng: &mut fastrand::Rng) -> View {
    let is_visit = rng.u8(..5) < 2;
    let has_campaign = is_visit && rng.u8(..10) == 0;
    let mut pick = |count: usize| (count as f64 + 1.0).powf(rng.f64()) as usize - 1;
    let source = format!("site{}.example", pick(300));
    View {
        page: format!("/posts/{}", pick(2000)),
        approach: if is_visit { Approach::Arrival } else { Approach::Within },
        utm: [has_campaign.then(|| format!("campaign {}", pick(40))), None, None, None, None],
        source: is_visit.then(|| (source.clone(), channel(Some(&source), None, false))),
        device: [Device::Mobile, Device::Desktop, Device::Tablet][pick(3)],
        browser: ["Chrome", "Safari", "Firefox", "Edge", "Opera"][pick(5)],
        system: ["Android", "iOS", "Windows", "macOS", "Linux"][pick(5)],
        language: Some(format!("l{}", pick(30))),
        country: Some(format!("C{}", pick(120))),
    }
}
