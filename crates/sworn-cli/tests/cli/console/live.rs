//! Live answers: what they wait on, how they recover, and what a redraw leaves alone.

use serde_json::json;
use sworn_client::Producer;

use super::assert_fails;
use super::tab::Tab;
use crate::scene::{COUNT, Scene, at};

#[test]
fn a_live_answer_waits_on_a_watch_recovers_and_takes_no_click_or_focus() {
    let (scene, token) = Scene::live("");
    let publisher = scene.start("serve --data pub");
    let producer = Producer::new(&publisher.url, &token).unwrap();
    let send = |second| producer.send("sales", &at([second])).unwrap();
    let console = scene.start(&format!("console --server {} --key {}", publisher.url, scene.key()));
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Query");
    tab.click("label", "Live");
    tab.eval("faults.watch = (real) => real().then(async reply => (window.firstWatch = await reply.clone().json(), reply))");
    tab.run(&format!("SELECT count(*), '{}' AS note FROM sales", "x".repeat(100)));
    tab.shows("td", "0");
    // A whole wait goes by with no query.
    tab.until("answered('watch') > 0");
    assert_eq!(
        tab.eval("[answered('query', 'SELECT'), firstWatch]"),
        json!([1, { "changed": [] }])
    );
    send(1);
    tab.shows("td", "1");

    // The pause that follows a failure is short, whatever its kind.
    tab.eval(
        "pauses = []; const wait = setTimeout; setTimeout = (then, delay) => (pauses.push(delay), wait(then, delay)); \
         faults.query = async () => { \
             faults.query = (real) => new Promise(go => window.resume = go).then(real); \
             return Response.json({ kind: 'refused', message: 'just once' }, { status: 403 }) }",
    );
    send(2);
    tab.shows(".notice", "just once Trying again");
    tab.until("window.resume !== undefined && pauses.includes(250)");
    assert_eq!(tab.count("td, .mark"), 0);
    tab.eval("resume()");
    tab.shows("td", "2");

    // A new answer comes between the press and the release.
    let value = tab.locate("td .cut", "xxx");
    tab.mouse("Pressed", &value, 1);
    tab.eval("faults.query = (real) => real().then(reply => reply.json()).then(answer => ({ \
        ok: true, headers: new Headers({ 'Content-Type': 'application/json' }), json: async () => (window.hasCome = true, answer) }))");
    send(3);
    tab.until("window.hasCome");
    tab.mouse("Released", &value, 1);
    tab.shows("dialog", "xxx");
    tab.press("Escape");
    tab.shows("td", "3");

    for (second, control) in [(4, "td .cut"), (5, ".tally button"), (6, "summary"), (7, "textarea")]
    {
        tab.eval(&format!("document.querySelector('{control}').focus()"));
        send(second);
        tab.shows("td", &second.to_string());
        assert_eq!(
            tab.eval(&format!("document.activeElement.matches('{control}')")),
            true,
            "{control}"
        );
    }
    tab.assert_sound();
}

#[test]
fn a_watch_names_the_stream_that_changed_at_any_kind_of_console() {
    let (scene, _) = Scene::live(", partitions = 2");
    let script = "CREATE STREAM quiet (n INTEGER); GRANT SELECT ON quiet TO PUBLIC; \
        CREATE STREAM secret (n INTEGER); CREATE USER few WITH (max_queries = 2, max_watches = 0)";
    let token = scene.sql(script).ok().out;
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    let remote = scene.start(&format!("console --server {} --key {}", mirror.url, scene.key()));
    let local = scene.start("console --data pub");
    let sessions = [publisher.sign_in(&token), remote.follow_link(), local.follow_link()];
    for (second, session) in (0..).zip(&sessions) {
        let mut seen = session.query(COUNT)["sizes"].take();
        seen["quiet"] = session.query("SELECT count(*) FROM quiet")["sizes"]["quiet"].take();
        scene.write("sales.csv", at([second]));
        scene.ingest("");
        let mut changed = json!([]);
        assert!(crate::scene::eventually(|| {
            changed = session.call("watch", json!({ "seen": seen }))["changed"].take();
            changed != json!([])
        }));
        assert_eq!(changed, json!(["sales"]));
    }

    // A private stream and a missing one cannot be told apart, even by a right guess of the size.
    let size = sessions[2].query("SELECT * FROM secret")["sizes"]["secret"].take();
    let reply = sessions[0].call("watch", json!({ "seen": { "secret": size, "missing": 0 } }));
    assert_eq!(reply["changed"], json!(["missing", "secret"]));
    assert_fails(&sessions[1].call("watch", json!({ "seen": { "a\" b": 0 } })), "invalid", "names");
}
