//! The audience page: which streams are sites, and what their cards count.

use std::time::{Duration, SystemTime};

use serde_json::json;
use sworn_types::Timestamp;

use super::tab::Tab;
use super::{HOSTILE, card};
use crate::scene::{Scene, eventually, own_address};

/// The time so many seconds ago, to the second.
fn ago(seconds: u64) -> String {
    let time = Timestamp::from(SystemTime::now() - Duration::from_secs(seconds));
    format!("{}Z", &time.to_string()[..19])
}

/// A scene with the site `blog`, which has 1,000 views of its longest path and one of each of nine
/// others, and one more in each half hour of the last 26 hours.
fn blog() -> Scene {
    let scene = Scene::new();
    let pages = (0..9).map(|page| format!("{},/{page},1\n", ago(60)));
    let earlier = (1..52).map(|half| format!("{},/earlier,1\n", ago(1800 * half)));
    let long = format!("{},/{},1000\n", ago(60), "w".repeat(127));
    scene.write(
        "rows.csv",
        format!("ts,page,views\n{long}{}", String::from_iter(pages.chain(earlier))),
    );
    scene.run("ingest rows.csv --stream blog_pages --data pub").ok();
    scene.write("rows.csv", format!("ts,daily,monthly,returned\n{},3,2,1\n", ago(0)));
    scene.run("ingest rows.csv --stream blog_visitors --data pub").ok();
    scene.run("app apply --preset blog --data pub").ok();
    scene
}

#[test]
fn a_chart_and_its_lists_have_one_total_and_a_long_path_hides_no_count() {
    let scene = blog();
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.narrow();
    tab.click("nav a", "Audience");
    tab.choose("Period", "Last 24 hours");
    let figures = format!("[...document.querySelectorAll(\"{} b\")]", card("Top pages"));
    tab.shows(&card("Top pages"), "All the rest 2");
    tab.until(&format!(
        "{figures}.every(own => own.getBoundingClientRect().right <= own.closest('section').getBoundingClientRect().right)"
    ));
    tab.fits();

    // Every view of the last 24 hours is in both, wherever in its hour the period starts.
    let listed =
        format!("{figures}.reduce((sum, own) => sum + Number(own.innerText.replace(',', '')), 0)");
    let drawn = "plot.data[1].reduce((sum, views) => sum + views, 0)";
    tab.until(&format!("{listed} === {drawn} && [1056, 1057, 1058].includes({drawn})"));
    tab.assert_sound();
}

#[test]
fn a_user_gets_what_one_grant_allows_and_keeps_half_of_a_quota() {
    let scene = blog();
    let users = "CREATE USER one; GRANT SELECT ON blog_visitors TO one; \
        CREATE USER few WITH (max_queries = 4); GRANT SELECT ON blog_pages TO few; GRANT SELECT ON blog_visitors TO few";
    let tokens = scene.sql(users).ok().out;
    let (one, few) = tokens.trim().split_once('\n').unwrap();
    let publisher = scene.start("serve --data pub");
    let Some(mut tab) = Tab::of_user(&scene, &publisher, one) else { return };
    tab.click("nav a", "Audience");
    tab.shows(&card("Uniques this month"), "Verified");
    tab.shows("main a", "blog_visitors");
    assert_eq!((tab.count(".card"), tab.count(".notice")), (2, 0));

    tab.click("[aria-label='Sign out']", "");
    tab.sign_in(few);
    tab.click("nav a", "Audience");
    tab.shows(&card("Views now"), "Verified");
    tab.shows(&card("Top pages"), "Paused, to leave you half of your quota of 4 a minute");
    tab.gives("answered('query', 'SELECT')", json!(2));
    tab.click(&format!("{} button", card("Top pages")), "Ask now");
    tab.shows(&card("Top pages"), "/earlier");
    // Neither a reload nor the editor's lists spend more, so the user's own query still has room.
    tab.reload();
    tab.shows(&card("Views now"), "Paused");
    tab.click("nav a", "Query");
    tab.run("SELECT sum(daily) FROM blog_visitors");
    tab.shows(".figure", "3");
    tab.assert_sound();
}

#[test]
fn only_applications_are_sites_and_each_takes_no_figure_from_another_and_says_what_has_expired() {
    let scene = Scene::new();
    for (stream, label) in [("blog_campaigns", "campaign"), ("blog_eu_pages", "page")] {
        scene.write("rows.csv", format!("ts,{label},views\n{},old,7\n", ago(600)));
        scene.run(&format!("ingest rows.csv --stream {stream} --data pub")).ok();
    }
    scene.write("rows.csv", "ts,animal,views\n2026-03-01 09:00:00,cat,7\n");
    for stream in ["animal_health", "animal_pages"] {
        scene.run(&format!("ingest rows.csv --stream {stream} --data pub")).ok();
    }
    let marked = "ALTER STREAM blog_campaigns SET (application = 'blog'); \
        ALTER STREAM blog_eu_pages SET (application = 'blog_eu')";
    scene.sql(marked).ok();
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Audience");
    tab.shows(
        &card("Campaigns"),
        "blog_campaigns is not just as an edge counted it. old 7 Download CSV Verified",
    );
    tab.shows("main", "There are no totals of views");
    assert_eq!(tab.count(".card"), 1);
    assert_eq!(tab.text("select[name=Site]"), "blog\nblog_eu");
    tab.choose("Site", "blog_eu");
    tab.choose("Period", "Last hour");
    tab.reload();
    tab.shows(&card("Top pages"), "7 views in blog_eu_pages");
    tab.shows(&card("Views per minute"), "7 views");
    tab.click("nav a", "Health");
    tab.shows(&card("Edges"), "No edge's counts");

    scene.sql("ALTER STREAM blog_campaigns SET (retention = '1 second')").ok();
    tab.click("nav a", "Streams");
    assert!(eventually(|| {
        scene.query("SELECT count(*) FROM blog_campaigns", "--data pub").rows() == "0"
    }));
    tab.click("nav a", "Audience");
    tab.shows(&card("Campaigns"), "have expired");
    tab.assert_sound();
}

#[test]
fn the_audience_is_verified_and_health_says_what_is_not() {
    let (scene, silent) = (Scene::new(), own_address());
    let now = ago(0);
    for (stream, head, rows) in [
        ("pages", "page,views", vec![format!("{HOSTILE},7"), "/,1200".into()]),
        ("campaigns", "campaign,source,views", vec![format!("spring,{HOSTILE},5")]),
        ("visitors", "daily,monthly,returned", vec!["3,2,1".into()]),
        ("health", "device,requests,forged", vec![format!("{HOSTILE},1207,4")]),
    ] {
        let rows = String::from_iter(rows.iter().map(|row| format!("{now},{row}\n")));
        scene.write("rows.csv", format!("ts,{head}\n{rows}"));
        scene.run(&format!("ingest rows.csv --stream blog_{stream} --data pub --public")).ok();
    }
    scene.run("app apply --preset blog --data pub").ok();
    scene.run("app enrol blog --data pub").ok();
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    let users = format!(
        "CREATE USER up WITH (mirror = '{}'); CREATE USER down WITH (mirror = 'http://{silent}')",
        mirror.url
    );
    scene.sql(&users).ok();
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };

    tab.click("nav a", "Audience");
    tab.shows(&card("Top pages"), &format!("/ 1,200 {HOSTILE} 7 Download CSV Verified"));
    tab.shows(
        &card("Campaigns"),
        "is not just as an edge counted it. spring 5 Download CSV Verified",
    );
    tab.shows("header", "may have been loaded or erased by hand");
    tab.shows(&card("Device"), "No views were measured in this period");
    // The tiles count from the last minute and from midnight, either of which a slow run can pass.
    for (title, stream, column, since) in [
        ("Views now", "pages", "views", "date_trunc('second', now()) - INTERVAL '1 minute'"),
        ("Uniques today", "visitors", "daily", "date_trunc('day', now())"),
    ] {
        let figure = format!(
            "document.querySelector(\"{} .figure\")?.innerText.replace(',', '')",
            card(title)
        );
        let sql =
            format!("SELECT coalesce(sum({column}), 0) FROM blog_{stream} WHERE ts >= {since}");
        assert!(eventually(|| tab.eval(&figure) == scene.query(&sql, "--data pub").rows()));
    }
    tab.shows(&format!("{}:has(canvas)", card("Views per day")), "Verified");
    tab.click(&format!("{} .verdict", card("Campaigns")), "");
    tab.shows("dialog", "1 row of blog_campaigns");
    tab.click(&format!("{} button", card("Campaigns")), "UTM sources");
    tab.click(&format!("{} li button", card("UTM sources")), HOSTILE);
    tab.shows(&card("Totals"), "Views 5");
    tab.assert_sound();

    tab.click("nav a", "Health");
    tab.shows(&card("Mirrors"), &format!("{} Answering", mirror.url));
    tab.shows(&card("Mirrors"), &format!("{silent} No answer"));
    tab.shows(&card("Devices"), "edge-1 Has never asked edge in default");
    tab.shows(&card("Edges of blog"), &format!("{HOSTILE} {now} 1207 4"));
    assert_eq!((tab.count(".mark"), tab.count(".unproved"), tab.count("dialog")), (1, 2, 0));
    tab.assert_sound();
}
