//! Each page in Chromium, with hostile text in the data.

use super::HOSTILE;
use super::tab::Tab;
use crate::scene::Scene;

#[test]
fn streams_and_answers_are_shown_exactly_and_their_proofs_verify() {
    let scene = Scene::published();
    let rows = format!(
        "ts,{HOSTILE},big,exact\n\
         2026-03-01 09:00:00,{HOSTILE},9007199254740993,12345678901234567890.10\n\
         2026-03-01 09:00:01,a\u{202e}b,1,0.01\n"
    );
    scene.write("odd.csv", rows);
    scene.run("ingest odd.csv --stream odd --data pub --public --type big=integer").ok();
    let publisher = scene.start("serve --data pub");
    let (mirror, key) = (scene.mirror("mir", &publisher.url), scene.key());
    ["odd", "sales"].iter().for_each(|name| mirror.wait_for_log(&format!("checked {name}")));
    let console = scene.start(&format!("console --server {} --key {key}", mirror.url));
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };

    tab.shows("tr", "sales 1,000 public");
    assert_eq!(tab.eval("location.href.includes('secret')"), false);
    tab.click("td a", "odd");
    tab.shows("tr", &format!("{HOSTILE} text"));
    tab.click("button", "Newest rows");
    tab.shows("tr", &format!("{HOSTILE} 9007199254740993 12345678901234567890.10"));
    tab.shows("th", HOSTILE);
    tab.shows("td", r"a\u{202e}b");
    tab.shows(".u-legend", HOSTILE);
    tab.assert_sound();

    tab.run(&format!("SELECT \"{HOSTILE}\", sum(big) + 2 FROM odd GROUP BY 1"));
    tab.shows(".bars li", &format!("{HOSTILE} 9,007,199,254,740,995"));
    tab.run(&format!("SELECT \"{HOSTILE}!\" FROM odd"));
    tab.shows(".notice", &format!("no column named \"{HOSTILE}!\""));
    assert_eq!(tab.count(".mark"), 0);

    tab.run(
        "SELECT CASE WHEN _seq > 0 THEN ts END AS at, total * 0.0001 AS small FROM sales LIMIT 2",
    );
    tab.shows("main", "Not drawn: 1 row with no at.");

    let sql = "SELECT sum(total) FROM sales WINDOW SIZE 100";
    tab.run(sql);
    tab.shows(".figure", "4,975.00");
    tab.shows(".verdict", &format!("Verified {} as of", &key[..14]));
    tab.shows(".story", "The server accounted for every row 1,000 rows of sales");
    tab.shows(
        ".account",
        "896 shown not to matter 40 counted from sealed totals 64 sent one by one",
    );
    tab.shows("main", "does not show that what the publisher recorded is true");
    tab.click("summary", "Technical details");
    tab.shows(".footprint", "Spine nodes");
    tab.shows(".footprint", "16 blocks of 64 rows");
    assert!(tab.count(".lane rect.skipped") > 0 && tab.count(".lane rect.summarised") > 0);
    let verified = tab.verify_download("Download the proof");
    assert!(verified.out.contains("4975.00") && verified.err.contains(sql), "{verified:?}");
    // The second proof has a name of its own, so its command does not check the first.
    tab.run("SELECT max(total) FROM sales");
    tab.shows(".figure", "99.25");
    assert!(tab.verify_download("Download the proof").out.contains("99.25"));

    tab.run("SELECT count(*) FROM sales");
    tab.click("label", "Live");
    tab.shows(".figure", "1,000");
    scene.ingest("");
    tab.shows(".figure", "2,000");
    drop(mirror);
    tab.shows(".notice", "cannot be reached");
    assert_eq!(tab.count(".figure, .mark"), 0);
    tab.assert_sound();
}

#[test]
fn a_user_gets_around_by_keyboard_and_on_a_phone_and_the_policy_holds() {
    let (scene, _, lab) = Scene::governed();
    let publisher = scene.start("serve --data pub");
    let Some(mut tab) = Tab::open(&scene, &format!("{}/console/", publisher.url)) else { return };
    tab.fill("input", "wrong");
    tab.press("Enter");
    tab.shows("[role=alert]", "no user has that token");
    tab.fill("input", &lab);
    tab.press("Enter");
    tab.shows("tr", "research 2 private View for analytics");
    assert_eq!(
        tab.eval(&format!(
            "JSON.stringify([sessionStorage, localStorage, document.cookie]).includes('{lab}')"
        )),
        false
    );

    tab.eval("document.querySelector('.skip').focus()");
    for key in ["Enter", "Tab", "Tab", "Tab", "Enter"] {
        tab.press(key);
    }
    tab.shows("dialog", "The publisher, which serves this page");
    assert!(tab.verify_download("Download the proof").out.contains("research"));
    tab.press("Escape");
    tab.until("document.activeElement.matches('.verdict')");

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = tab.eval(background);
    tab.click("[aria-label='Light or dark']", "");
    assert_ne!(tab.eval(background), light);

    assert_eq!(tab.count("nav a[hidden][href='#/privacy']"), 1);
    tab.narrow();
    for (page, text) in [
        ("Query", "Nothing asked yet"),
        ("Audience", "No site's figures"),
        ("Health", "No edge's counts"),
        ("Streams", "research"),
    ] {
        tab.click("nav a", page);
        tab.shows("main", text);
        assert_eq!(tab.count(".notice"), 0, "{page}");
        tab.fits();
    }
    tab.assert_sound();

    // Even a mistake in the page could make no markup, and send nothing to another origin.
    let markup =
        "try { document.createElement('p').innerHTML = '<b>'; 'made' } catch { 'refused' }";
    assert_eq!(tab.eval(markup), "refused");
    let elsewhere = format!("{}/healthz", scene.start("console --data pub").url);
    let leak = format!(
        "new Promise(done => {{ onsecuritypolicyviolation = own => own.effectiveDirective == 'connect-src' && done(own.blockedURI); fetch('{elsewhere}').catch(() => {{}}) }})"
    );
    assert_eq!(tab.eval(&leak), elsewhere);

    tab.click("[aria-label='Sign out']", "");
    tab.shows("h1", "Sign in");
}
