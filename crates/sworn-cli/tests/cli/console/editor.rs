//! The editor: its address, the names that it offers, saved queries, long values and CSV.

use serde_json::json;

use super::tab::Tab;
use super::{HOSTILE, assert_fails};
use crate::scene::{COUNT, Scene};

const SQL: &str = "document.querySelector('textarea').value";

#[test]
fn the_address_holds_a_query_and_a_name_brings_back_a_saved_one() {
    let scene = Scene::published();
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    let first = "SELECT count(*) + 1 FROM sales -- 50% & #1?";
    tab.click("nav a", "Query");
    tab.click("label", "Live");
    tab.run(first);
    tab.shows(".figure", "1,001");
    tab.reload();
    tab.shows(".figure", "1,001");
    scene.ingest("");
    tab.shows(".figure", "2,001");

    tab.click("button", "Save…");
    tab.fill("dialog input", HOSTILE);
    tab.press("Enter");
    tab.fill("textarea", "SELECT unfinished");
    tab.click("nav a", "Streams");
    tab.click("td a", "sales");
    tab.click("button", "Rows per hour");
    tab.shows("th", "window_start");
    tab.eval("history.go(-3)");
    tab.shows(".figure", "2,001");
    tab.gives(SQL, json!("SELECT unfinished"));

    tab.run(COUNT);
    tab.shows(".figure", "2,000");
    tab.eval("history.back()");
    tab.gives(SQL, json!(first));
    tab.eval("history.forward()");
    tab.gives(SQL, json!(COUNT));
    tab.reload();
    tab.click(".saved a", HOSTILE);
    tab.shows(".figure", "2,001");
    assert_eq!(tab.count("input:checked"), 1);
    tab.click(".saved button", "");
    assert_eq!(tab.count(".saved a"), 0);
    tab.click("button", "Undo the deletion");
    tab.shows(".saved a", HOSTILE);
    tab.assert_sound();
}

#[test]
fn names_are_offered_and_mended_and_any_text_stays_text_in_its_place() {
    let (scene, long) = (Scene::published(), format!("{}{HOSTILE}", "long ".repeat(2000)));
    scene.write("notes.csv", format!("=note,Net total,netted\n{long},-1,0\n=1+1,2,0\n@é,3,0\n"));
    scene.run("ingest notes.csv --stream notes --data pub").ok();
    // All of the first write has one key, so that one partition's numbers run far ahead.
    scene.sql("CREATE STREAM parts (who TEXT) WITH (partitions = 2, partition_by = who)").ok();
    for rows in ["old\n".repeat(200), String::from_iter((0..20).map(|n| format!("new{n}\n")))] {
        scene.write("parts.csv", format!("who\n{rows}"));
        scene.run("ingest parts.csv --stream parts --data pub").ok();
    }
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("td a", "parts");
    tab.click("button", "Newest rows");
    let newest = "[...document.querySelectorAll('tbody tr')].slice(0, 20).filter(row => row.innerText.includes('new')).length";
    tab.gives(newest, json!(20));

    tab.fill("textarea", "SELECT * FROM no");
    tab.shows("[role=option]", "notes");
    tab.press("Tab");
    tab.send("Input.insertText", json!({ "text": " ORDER BY ne" }));
    tab.gives("document.querySelectorAll('[role=option]').length", json!(2));
    ["ArrowDown", "ArrowDown", "Tab"].iter().for_each(|key| tab.press(key));
    tab.gives(SQL, json!("SELECT * FROM notes ORDER BY \"Net total\""));
    tab.press("Tab");
    tab.until("document.activeElement.matches('.primary')");
    tab.press("Enter");

    tab.narrow();
    tab.until("document.querySelector('td .cut').offsetWidth < innerWidth");
    tab.fits();
    tab.click("td .cut", "long long");
    assert_eq!(tab.text("dialog pre"), long);
    tab.press("Escape");
    assert_eq!(
        tab.download("Download CSV", "answer.csv"),
        format!("\u{feff}'=note,Net total,netted\n{long},-1,0\n'=1+1,2,0\n'@é,3,0\n")
    );

    tab.run("SELECT count(*) FROM slaes WHERE slaes.item <> 'slaes'");
    tab.shows(
        ".notice",
        "Unknown, or not granted to you No stream that you may read here is named slaes",
    );
    tab.click(".notice button", "sales");
    tab.shows(".figure", "1,000");
    tab.gives(SQL, json!("SELECT count(*) FROM sales WHERE sales.item <> 'slaes'"));
    tab.assert_sound();
}

#[test]
fn a_name_that_is_not_listed_gets_one_answer_and_only_listed_names_near_it() {
    let (scene, _, lab) = Scene::governed();
    scene.run("ingest sales.csv --stream open --data pub --public").ok();
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    mirror.wait_for_log("checked open");
    let console = scene.start(&format!("console --server {} --key {}", mirror.url, scene.key()));
    let (user, reader) = (publisher.sign_in(&lab), console.follow_link());
    for (session, name, near) in [
        (&user, "reserch", json!(["research"])),
        (&user, "sales", json!([])),
        (&user, "sale", json!([])),
        (&reader, "Opne", json!(["open"])),
    ] {
        let reply = session.query(&format!("SELECT * FROM open, {name}"));
        assert_eq!(
            [&reply["kind"], &reply["stream"], &reply["near"]],
            [&json!("unlisted"), &json!(name), &near]
        );
    }
    assert_fails(&user.query("SELECT \"research\" FROM research"), "invalid", "no column");
}

#[test]
fn a_file_has_all_the_rows_that_a_card_has_no_room_for() {
    let scene = Scene::new();
    scene.write("sales.csv", crate::scene::sales(6000));
    scene.ingest("");
    let console = scene.start("console --data pub");
    let session = console.follow_link();
    for sql in ["SELECT * FROM sales", "SELECT * FROM sales WHERE false"] {
        let printed = scene.query(sql, "--data pub").ok().out;
        assert!(session.call("csv", json!({ "sql": sql }))["text"] == printed, "{sql}");
    }
}
