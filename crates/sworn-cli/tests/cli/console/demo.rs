//! `sworn demo`: its three lies, and what it leaves behind.

use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::json;

use super::tab::Tab;
use crate::scene::{Scene, Server, eventually};

const FORGED: &str = "do not hash to the signed root";

/// A demo whose files are in the scene's `tmp`.
fn demo(scene: &Scene) -> Server {
    std::fs::create_dir_all(scene.path("tmp")).unwrap();
    let mut demo = scene.spawn(scene.command("demo").env("TMPDIR", scene.path("tmp")));
    demo.url = demo.link().split_once("/console/").unwrap().0.to_owned();
    demo
}

/// What the demo printed after this label.
fn printed(demo: &Server, label: &str) -> String {
    let line = demo
        .log()
        .lines()
        .find_map(|line| Some(line.strip_prefix(&format!("  {label} "))?.to_owned()));
    line.unwrap().trim().split(',').next().unwrap().to_owned()
}

#[test]
fn the_page_shows_each_lie_caught_and_recovers() {
    let scene = Scene::new();
    let demo = demo(&scene);
    let Some(mut tab) = Tab::open(&scene, &demo.link()) else { return };
    let all_are = |selector: &str| {
        format!(
            "[...document.querySelectorAll('section.card')].filter(card => card.querySelector(\"{selector}\")).length == 11"
        )
    };
    tab.shows("section[aria-label='Top pages']", "/products/teapot");
    tab.shows("section[aria-label='Gender']", "female");
    tab.until("parseInt(document.querySelector('[aria-label^=Uniques] .figure').innerText) > 1");

    for (lie, kind, reason) in [
        ("Drop a row", "rejected", FORGED),
        ("Inflate a sum", "rejected", FORGED),
        ("Freeze", "stale", "the limit is 5s"),
    ] {
        tab.until(&all_are(".mark"));
        tab.click("label", lie);
        tab.until(&format!(
            "{} && !document.querySelector('.mark, .figure, .bars, canvas')",
            all_are(&format!("[data-kind={kind}]"))
        ));
        tab.shows(".notice", reason);
        tab.click("label", "Honest");
    }
    tab.until(&all_are(".mark"));

    tab.click("nav a", "Query");
    for (example, drawn) in [
        ("Views by campaign", ".u-legend"),
        ("A price range", ".figure"),
        ("One symbol's day", "canvas"),
        ("A consented view", ".bars"),
        ("Explain", "table"),
    ] {
        tab.click("button", example);
        tab.shows(drawn, "");
    }
    tab.click("label", "Live");
    tab.click("button", "A price range");
    assert_eq!(tab.count("main input:checked"), 0);
    for (lie, shown) in
        [("Honest", ".figure"), ("Drop a row", "[data-kind=rejected]"), ("Honest", ".figure")]
    {
        tab.click("label", lie);
        tab.shows(shown, "");
    }
    tab.assert_sound();
}

#[test]
fn any_reader_catches_the_forgeries_in_rows_summaries_and_roll_ups() {
    let scene = Scene::new();
    let demo = demo(&scene);
    let session = demo.follow_link();
    let [publisher, mirror, key] =
        ["publisher", "mirror", "key"].map(|label| printed(&demo, label));
    let ask = |url: &str, sql: &str| scene.query(sql, &format!("--server {url} --key {key}"));
    let queries = [
        "SELECT sum(size) FROM trades",
        "SELECT * FROM trades WINDOW SIZE 10",
        "SELECT symbol, sum(size) FROM trades WHERE _seq < 262144 GROUP BY symbol",
    ];
    let is_rolled_up = || ask(&mirror, &format!("EXPLAIN {}", queries[2])).out.contains("roll-ups");
    assert!(eventually(is_rolled_up));
    // The first rests on the summary in the state itself.
    for (sql, why) in
        queries.into_iter().zip(["not the last entry of the signed log", FORGED, FORGED])
    {
        for conduct in ["drop-row", "inflate-sum"] {
            session.call("demo", json!({ "conduct": conduct }));
            ask(&mirror, sql).fails(3, why);
        }
        session.call("demo", json!({ "conduct": "honest" }));
        // Another reader, since this one would remember a checkpoint that the mirror may not have yet.
        let scene = Scene::new();
        let flags = |url| format!("--server {url} --key {key}");
        assert_eq!(
            scene.query(sql, &flags(&mirror)).rows(),
            scene.query(sql, &flags(&publisher)).rows()
        );
    }
    assert_eq!(demo.call("", "demo", &json!({ "conduct": "freeze" })).0, 401);
}

#[test]
fn it_leaves_nothing_running_and_a_killed_ones_files_go_with_the_next() {
    let scene = Scene::new();
    let directories = || std::fs::read_dir(scene.path("tmp")).unwrap().count();
    let mut killed = demo(&scene);
    let urls = ["shop", "publisher", "mirror"].map(|label| printed(&killed, label));
    let is_up = |url: &String| TcpStream::connect(url.trim_start_matches("http://")).is_ok();
    assert!(urls.iter().all(is_up));
    let threads = std::fs::read_dir(format!("/proc/{}/task", killed.child.id())).unwrap().flatten();
    let mut children =
        threads.filter_map(|thread| std::fs::read(thread.path().join("children")).ok());
    assert!(children.all(|ids| ids.is_empty()));
    killed.child.kill().and_then(|()| killed.child.wait()).unwrap();
    assert!(eventually(|| !urls.iter().any(is_up)));
    assert_eq!(directories(), 1);

    let mut running = [demo(&scene), demo(&scene)];
    assert_eq!(directories(), 2);
    for ((demo, signal), left) in running.iter_mut().zip([Signal::INT, Signal::HUP]).zip([1, 0]) {
        demo.signal(signal);
        assert_eq!((demo.end(), directories()), (0, left), "{}", demo.log());
    }
}
