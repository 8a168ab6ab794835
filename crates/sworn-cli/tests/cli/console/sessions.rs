//! How a sign-in ends.

use serde_json::json;

use super::assert_fails;
use super::tab::Tab;
use crate::scene::{COUNT, Scene};

const HOUR: i64 = 3600;
const SESSION: &str = "sessionStorage.getItem('sworn.session')";

#[test]
fn signing_out_ends_every_tabs_session_or_says_that_it_has_not() {
    let (scene, officer, _) = Scene::governed();
    let publisher = scene.start("serve --data pub");
    let elsewhere = publisher.sign_in(&officer);
    let Some(mut tab) = Tab::of_user(&scene, &publisher, &officer) else { return };
    let mut sessions = vec![tab.eval(SESSION)];
    let first = tab.add(&format!("{}/console/", publisher.url));
    tab.sign_in(&officer);
    sessions.push(tab.eval(SESSION));
    let statuses = || {
        let status = |id: &str| publisher.call(id, "whoami", &json!({})).0;
        Vec::from_iter(sessions.iter().map(|id| status(id.as_str().unwrap())))
    };

    tab.eval("faults.logout = () => Promise.reject()");
    tab.click("[aria-label='Sign out']", "");
    tab.shows("dialog", "You are still signed in");
    assert_eq!(statuses(), [200, 200]);
    tab.click("dialog button", "Try again");
    tab.shows("h1", "Sign in");
    assert_eq!(statuses(), [401, 401]);
    tab.return_to(first);
    tab.shows("h1", "Sign in");
    assert_eq!(elsewhere.call("whoami", json!({}))["user"], "officer");
    tab.assert_sound();
}

#[test]
fn a_sign_in_ends_after_twelve_hours_and_the_next_returns_to_its_page() {
    let scene = Scene::published();
    let console = scene.start_with(&mut scene.skewed("console --data pub --listen 0"));
    let early = console.follow_link();
    scene.set_lead(11 * HOUR);
    assert_eq!(early.query(COUNT)["rows"], json!([["1000"]]));
    let late = console.follow_link();
    scene.set_lead(12 * HOUR);
    for name in ["query", "watch"] {
        assert_fails(
            &early.call(name, json!({ "sql": COUNT, "seen": {} })),
            "signed-out",
            "sign in",
        );
    }
    assert_eq!(late.query(COUNT)["rows"], json!([["1000"]]));

    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Query");
    tab.run(COUNT);
    tab.shows(".figure", "1,000");
    scene.set_lead(24 * HOUR);
    tab.click("label", "Live");
    tab.shows("h1", "Sign in");
    assert_eq!((tab.count(".figure"), tab.eval("sessionStorage.length")), (0, json!(0)));
    tab.sign_in(&console.link());
    tab.shows(".figure", "1,000");
}
