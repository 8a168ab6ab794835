//! The health page: mirrors by stream, and devices that have gone silent.

use serde_json::json;

use super::card;
use super::tab::Tab;
use crate::scene::{Scene, eventually, own_address};

#[test]
fn a_mirror_has_a_state_for_each_stream_and_a_stopped_edge_is_silent() {
    let ((scene, officer, _), address) = (Scene::governed(), own_address());
    scene.run("ingest sales.csv --stream open --data pub --public").ok();
    scene.run("app apply --preset blog --data pub").ok();
    let script = format!(
        "CREATE USER cdn WITH (mirror = 'http://{address}'); GRANT SELECT ON research TO cdn; \
         GRANT SELECT ON blog_pages TO cdn"
    );
    let (cdn, key) = (scene.sql(&script).ok().out, scene.key());
    let device = scene.run("app enrol blog --data pub").ok().out;
    let publisher = scene.start("serve --data pub");
    let from = &publisher.url;
    let mirror = scene.start(&format!(
        "mirror --data mir --listen {address} --from {from} --key {key} --token {cdn} --stream open,research"
    ));
    let edge =
        scene.start(&format!("edge --app blog --origin {from} --server {from} --token {device}"));

    let user = publisher.sign_in(&officer);
    let holds = |wanted: &[&str]| {
        let probe = user.call("mirrors", json!({}))[0].take();
        let sound =
            probe["streams"].as_array().into_iter().flatten().filter(|it| it["problem"].is_null());
        sound.map(|stream| &stream["name"]).eq(wanted)
    };
    assert!(eventually(|| holds(&["open", "research"])));
    scene.sql("REVOKE SELECT ON open FROM PUBLIC").ok();
    assert!(eventually(|| holds(&["research"])));

    let console = scene.start_with(&mut scene.skewed("console --data pub --listen 0"));
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Health");
    tab.shows(&card("Mirrors"), &format!("{} Answering", mirror.url));
    tab.shows(&card("Mirrors"), "Rows research Current");
    tab.shows(&card("Mirrors"), "blog_pages Granted, but not held");
    tab.shows(&card("Devices"), "edge-1 Up to date");
    assert_eq!(tab.count(".pill.bad"), 0);

    drop(edge);
    scene.set_lead(120);
    tab.shows(&card("Devices"), "edge-1 Silent since");
    tab.shows(&format!("{} .pill.bad", card("Devices")), " UTC");
    tab.shows(&card("Mirrors"), "research Stale");
    tab.assert_sound();
}
