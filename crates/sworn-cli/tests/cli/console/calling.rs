//! What a console's calls give.

use serde_json::{Value as Json, json};

use super::assert_fails;
use crate::scene::{COUNT, Scene, sales};

#[test]
fn a_footprint_covers_every_block_once_and_agrees_with_explain() {
    let scene = Scene::new();
    scene.write("sales.csv", sales(10_000));
    scene.ingest("--index total --block 128");
    scene.run("ingest sales.csv --stream fine --block 16 --data pub").ok();
    let console = scene.start("console --data pub");
    let session = console.follow_link();
    let number = |value: &Json| value.as_u64().unwrap();
    for (sql, route) in [
        ("SELECT sum(total) FROM sales WHERE total BETWEEN 10 AND 60", "covers sorted by total"),
        ("SELECT item, count(*) FROM sales GROUP BY item", "roll-ups by item"),
        ("SELECT * FROM sales WINDOW SIZE 100", "spine nodes"),
        ("SELECT * FROM sales", "blocks"),
    ] {
        let print = session.query(sql)["footprints"][0].take();
        let (mut blocks, mut lanes) = (Vec::new(), Vec::new());
        for lane in print["lanes"].as_array().unwrap() {
            let spans = lane["spans"].as_array().unwrap();
            blocks
                .extend(spans.iter().flat_map(|span| number(&span["start"])..number(&span["end"])));
            let sum = |key| spans.iter().map(|span| number(&span[key])).sum::<u64>().to_string();
            let sums = ["trees", "skipped", "summarised", "opened"].map(sum).join(",");
            lanes.push(format!("{},{sums},", lane["name"].as_str().unwrap()));
        }
        blocks.sort();
        assert_eq!(blocks, Vec::from_iter(0..79), "{sql}");
        let explained = scene.query(&format!("EXPLAIN {sql}"), "--data pub").ok().out;
        assert_eq!(explained.lines().count(), 1 + lanes.len());
        assert!(
            explained.contains(route) && lanes.iter().all(|lane| explained.contains(lane)),
            "{lanes:?} {explained}"
        );
    }

    // Of a large answer, the page gets the first rows, and the blocks in runs.
    let all = session.query("SELECT * FROM fine");
    let spans = all["footprints"][0]["lanes"][0]["spans"].as_array().unwrap();
    assert_eq!((spans.len(), spans.iter().map(|span| number(&span["trees"])).sum()), (209, 625));
    assert_eq!((all["rows"].as_array().unwrap().len(), number(&all["total"])), (5000, 10_000));
}

#[test]
fn an_answer_under_another_key_has_no_rows_and_an_empty_list_has_no_verdict() {
    let (scene, stranger) = (Scene::published(), Scene::new());
    let token = stranger.sql("CREATE USER nobody").ok().out;
    let publisher = scene.start("serve --data pub");
    let console =
        scene.start(&format!("console --server {} --key {}", publisher.url, stranger.key()));
    let session = console.follow_link();
    assert_fails(&session.query(COUNT), "rejected", "not certified by");
    assert_fails(&session.call("mirrors", json!({}))[0]["problem"], "rejected", "not certified by");

    let list = stranger.start("serve --data pub").sign_in(&token).query("SHOW STREAMS");
    assert_eq!((&list["rows"], &list["verdict"]), (&json!([]), &Json::Null));
}

#[test]
fn a_list_of_streams_is_not_stale_for_being_overtaken_by_other_queries() {
    let (scene, token) = Scene::live("");
    let publisher = scene.start("serve --data pub");
    let console = scene.start(&format!("console --server {} --key {}", publisher.url, scene.key()));
    let (session, producer) =
        (console.follow_link(), sworn_client::Producer::new(&publisher.url, &token).unwrap());
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for second in 0..100 {
                producer.send("sales", &crate::scene::at([second])).unwrap();
                session.query(COUNT);
            }
        });
        while !writer.is_finished() {
            let list = session.query("SHOW STREAMS");
            assert_eq!(list["total"], 1, "{list}");
        }
    });
}

#[test]
fn nothing_is_erased_without_its_confirmation_and_no_field_becomes_sql() {
    let (scene, ..) = Scene::governed();
    let console = scene.start("console --data pub");
    let session = console.follow_link();
    let unconfirmed = session.call("erase", json!({ "subject": "c1", "confirmation": "c2" }));
    assert_fails(&unconfirmed, "invalid", "nothing is erased");
    for text in ["c1'; DROP VIEW research; --", "c1\\'; DROP VIEW research; --"] {
        let erased = session.call("erase", json!({ "subject": text, "confirmation": text }));
        assert!(erased["notice"].as_str().unwrap().contains("0 rows"), "{erased}");
        for field in ["stream", "purpose"] {
            let mut consent = json!({ "stream": "sales", "purpose": "analytics", "subject": "c1", "is_granted": false });
            consent[field] = text.into();
            assert_fails(&session.call("consent", consent), "invalid", "");
        }
        for field in ["until", "retention", "columns"] {
            let mut consent = json!({ "stream": "sales", "purpose": "analytics", "subject": "c1", "is_granted": true });
            consent[field] = text.into();
            assert_fails(&session.call("consent", consent), "invalid", "");
        }
    }
    assert_eq!(scene.query("SELECT count(*) FROM research", "--data pub").rows(), "2");
}
