//! Sources, beacons, held rows and a site's file, without a network.

use std::collections::BTreeMap;

use sworn_types::codec::{Reader, Writer};
use sworn_types::{Timestamp, Value};

use crate::site::*;
use crate::{App, Budget, NamedTask, Row, preset};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

fn view(fields: &[(&str, &str)], agent: &str) -> View {
    let mut form = form_urlencoded::Serializer::new(String::new());
    let body = form.extend_pairs(fields).append_pair("k", "view").finish();
    let beacon = Beacon::parse(body.as_bytes(), None).unwrap();
    let header = |name: &str| (name == "user-agent").then_some(agent.as_bytes());
    beacon.with_head(header, |head, approach| View::of(head, approach, None))
}

#[test]
fn a_source_has_one_spelling_and_a_channel() {
    for (query, referrer, wanted) in [
        ("", "", "direct, direct"),
        ("", "https://www.google.co.uk/", "google, search"),
        ("", "android-app://com.google.android.googlequicksearchbox/", "google, search"),
        ("utm_source=Google", "", "google, search"),
        ("utm_source=google.com&utm_medium=CPC", "", "google, paid search"),
        ("gclid=a", "https://google.de/", "google, paid search"),
        ("", "https://mail.google.com/", "gmail, email"),
        ("", "https://docs.google.com/", "docs.google.com, referral"),
        ("", "https://google.example.com/", "google.example.com, referral"),
        ("", "https://l.facebook.com/l.php", "facebook, social"),
        ("utm_source=FB&utm_medium=paid_social", "", "facebook, paid social"),
        ("", "https://notfacebook.com/", "notfacebook.com, referral"),
        ("", "https://m.news.example/", "news.example, referral"),
        ("utm_source=WWW.News.example", "https://t.co/a", "news.example, referral"),
        ("utm_source=ada@mail.example&utm_medium=email", "", "other, email"),
        ("utm_source=a", "https://www.shop.example:8443/", ""),
    ] {
        let url = format!("https://shop.example/?{query}");
        let source = view(&[("u", &url), ("r", referrer)], FIREFOX).source;
        assert_eq!(source.map(|it| format!("{}, {}", it.0, it.1)).unwrap_or_default(), wanted);
    }
}

#[test]
fn a_view_keeps_only_classes_and_a_masked_page() {
    for (url, page) in [
        ("http://a.example", "/"),
        ("http://a.example/guide/?q=1#top", "/guide"),
        ("http://a.example/#/cart/?item=7", "/#/cart"),
        ("http://a.example/u/ada@mail.example/", "/u/*"),
    ] {
        assert_eq!(view(&[("u", url)], FIREFOX).page, page);
    }
    let webkit = "AppleWebKit/605.1.15 (KHTML, like Gecko)";
    for (platform, products, wanted) in [
        ("Windows NT 10.0", "Chrome/140.0 Safari/537.36 Edg/140.0", ("Edge", "Windows")),
        (
            "iPhone; CPU iPhone OS 18_0 like Mac OS X",
            "CriOS/140.0 Mobile/15E148 Safari/604.1",
            ("Chrome", "iOS"),
        ),
        ("iPhone; CPU iPhone OS 18_0 like Mac OS X", "Mobile/15E148", ("In an app", "iOS")),
        (
            "Linux; Android 10; K",
            "SamsungBrowser/28.0 Chrome/130.0 Mobile Safari/537.36",
            ("Samsung Internet", "Android"),
        ),
        ("Macintosh; Intel Mac OS X 10_15_7", "Version/18.0 Safari/605.1.15", ("Safari", "macOS")),
    ] {
        let own = view(
            &[("u", "http://a.example")],
            &format!("Mozilla/5.0 ({platform}) {webkit} {products}"),
        );
        assert_eq!((own.browser, own.system), wanted);
    }
    let zones = ["Asia/Calcutta", "Europe/Oslo", "Africa/Asmera", "UTC", "Etc/GMT+3"];
    assert_eq!(zones.map(country_of_zone), [Some("IN"), Some("NO"), Some("ER"), None, None]);
}

/// The rows that some views of one day come to, with a restart after each round.
fn stored(task: &NamedTask, rounds: &[Vec<Row>]) -> Vec<Vec<Row>> {
    let day = ["2026-03-01", "2026-03-02"].map(|it| Timestamp::parse(it).unwrap());
    let (mut frames, mut all) = (Vec::<Vec<u8>>::new(), Vec::new());
    let end = (&Vec::new(), Timestamp::parse("2026-03-03").unwrap());
    for (rows, now) in rounds.iter().map(|rows| (rows, day[0])).chain([end]) {
        let (mut held, mut left) = (Held::default(), Vec::new());
        frames.iter().for_each(|frame| Reader::whole(frame, |r| held.read(r)).unwrap());
        let stream = ("s", &task.fields[..], task.hold.unwrap());
        rows.iter().for_each(|row| held.add(stream, day, row.clone(), now));
        let has_ended = held.release(now, |_, _, row| left.push(row[1..].to_vec()));
        assert_eq!(has_ended, now > day[1]);
        frames.push(Writer::collect(|w| held.write(false, w)));
        all.push(left);
    }
    all
}

#[test]
fn held_rows_keep_their_totals_and_show_no_small_group() {
    let (app, mut rng) = (App::parse(&preset("a", "UTC")).unwrap(), fastrand::Rng::with_seed(21));
    let task = |name: &str| app.all_tasks().find(|task| task.stream == name).unwrap();
    let by = |rows: &[Row], keys: usize, number: usize| {
        let mut sums = BTreeMap::<String, i64>::new();
        for row in rows {
            let key = Vec::from_iter(row[..keys].iter().map(Value::to_string)).join(" ");
            *sums.entry(key).or_default() += row[number].to_string().parse::<i64>().unwrap();
        }
        sums
    };
    for count in [5, 40, 150] {
        let mut pick = |name: &str, most: u8| {
            Value::Text(format!("{name}{}", rng.u8(..most).min(rng.u8(..most))))
        };
        let mut round = || {
            let keys = [Value::Text("country".into()), pick("c", 3), pick("s", 3), pick("p", 4)];
            vec![keys.into_iter().chain(vec![Value::Integer(1); 5]).collect::<Row>()]
        };
        let rounds = Vec::from_iter((0..count).map(|_| round()));
        let mixes = stored(task("a_mixes"), &rounds).concat();
        assert_eq!(by(&mixes, 2, 5), by(&rounds.concat(), 2, 5));
        let (kept, all) = (by(&mixes, 4, 5), by(&rounds.concat(), 4, 5));
        assert!(
            kept.iter().all(|(key, &views)| views >= 5 || key.ends_with("other other")),
            "{kept:?}"
        );
        assert!(all.iter().all(|(key, &views)| kept.get(key) == (views >= 5).then_some(&views)));

        let alone = |rows: &Vec<Row>| vec![[&rows[0][1..2], &rows[0][5..]].concat()];
        let rounds = Vec::from_iter(rounds.iter().map(alone));
        let batches = stored(task("a_countries"), &rounds);
        assert_eq!(by(&batches.concat(), 1, 2), by(&rounds.concat(), 1, 2));
        let sizes = Vec::from_iter(batches.iter().flat_map(|rows| by(rows, 0, 2).into_values()));
        assert!(sizes.iter().all(|&visits| visits >= 5) && sizes.len() == count / 5);
    }
}

#[test]
fn a_file_s_site_is_checked_and_its_funnels_spend_the_budget() {
    let parse = |more: &str| App::parse(&(preset("a", "Asia/Kathmandu") + more));
    for (more, why) in [
        ("[events]\nbuy = { revenue = true }", "site.currency"),
        ("[events]\nbuy = { properties = { plan = [] } }", "events.buy: properties.plan: list"),
        ("[events]\nbuy = {}\n[funnels]\nf = ['buy', 'pay']", "funnels.f: \"pay\" is not in"),
    ] {
        assert!(parse(more).unwrap_err().to_string().starts_with(why), "{more}");
    }
    for zone in ["+02:00", "Mars/Olympus", "a' || 'b"] {
        assert!(App::parse(&preset("a", zone)).unwrap_err().to_string().starts_with("site.zone"));
    }
    let funnel = parse("[events]\na = {}\nb = {}\n[funnels]\nf = ['a', 'b']").unwrap();
    assert!(Budget::of(&funnel).check().unwrap_err().to_string().contains("single a visitor out"));
    let day = funnel.site.unwrap().day_of(Timestamp::parse("2026-03-01T18:15:00Z").unwrap());
    assert_eq!(day.map(|it| it.to_string()), ["2026-03-01T18:15:00Z", "2026-03-02T18:15:00Z"]);
}
