//! The privacy page: the policy in force, a subject's consents and receipts, and the audit trail.

use serde_json::{Value as Json, json};

use super::tab::Tab;
use super::{HOSTILE, card};
use crate::scene::{Scene, own_address};

fn look_up(tab: &mut Tab, subject: &str) {
    tab.fill("form.search input", subject);
    tab.press("Enter");
}

#[test]
fn an_officer_signs_in_and_governs_a_subject() {
    let (scene, officer, _) = Scene::governed();
    scene.sql("CREATE STREAM \"view\" (n INTEGER); GRANT SELECT ON \"view\" TO lab").ok();
    let publisher = scene.start("serve --data pub");
    let Some(mut tab) = Tab::of_user(&scene, &publisher, &officer) else { return };
    let in_view = || scene.query("SELECT count(*) FROM research", "--data pub").rows();

    tab.click("nav a", "Privacy");
    tab.shows(&card("Purposes"), "sales billing contract customer");
    tab.shows(&card("Views"), HOSTILE);
    tab.shows(&card("Grants"), "research lab select 2100-01-01");
    tab.shows(&card("Grants"), "view lab select");
    assert_eq!((tab.count(".mark"), tab.count(".unproved")), (0, 5));
    tab.assert_sound();

    tab.click("nav a", "Subjects");
    look_up(&mut tab, "c1");
    tab.shows(&card("Their rows"), HOSTILE);
    tab.shows(&card("Held in"), "research View for analytics 2 rows");
    let exported = tab.download("Export", "subject.jsonl");
    let printed = scene.run("subject export c1 --data pub").ok().out;
    // Each export is one more read for the next to list.
    let held = |text: &str| {
        Vec::from_iter(text.lines().filter(|line| !line.contains("\"read\":")).map(str::to_owned))
    };
    assert_eq!((held(&exported), held(&exported).len()), (held(&printed), 4));

    tab.click("button", "Withdraw");
    tab.shows(&card("Consent"), "analytics Not given");
    assert_eq!(in_view(), "0");
    tab.click("button", "Record…");
    tab.click("label", "earlier rows");
    tab.click("dialog button", "Record consent");
    tab.shows(&card("Consent"), "analytics Given, from row 0");
    assert_eq!(in_view(), "2");

    tab.click("button", "Erase…");
    tab.fill("dialog input", "c2");
    tab.press("Enter");
    assert_eq!((tab.count("dialog button:disabled"), in_view()), (1, "2".into()));
    // The erasure is made, and its reply is lost.
    tab.eval("faults.erase = (real) => real().then(() => Promise.reject())");
    tab.fill("dialog input", "c1");
    tab.press("Enter");
    tab.shows(&card("Held in"), "Erased at");
    assert_eq!(scene.query("SELECT customer FROM sales", "--data pub").rows(), "c2 o'hara");
    tab.shows(&card("Receipts"), "Download the receipt");
    tab.reload();
    look_up(&mut tab, "c1");
    let receipt = tab.verify_download("Download the receipt");
    assert!(receipt.out.contains("2 from sales"), "{receipt:?}");

    look_up(&mut tab, "nobody");
    tab.shows(".empty", "Not found No row, consent or erasure in sales is theirs");
    assert_eq!(tab.count("button.danger, section"), 0);

    tab.click("nav a", "Audit");
    tab.shows("tr", "officer erasure");
    tab.shows("tr", "officer consent sales");
    tab.assert_sound();
}

#[test]
fn the_policy_is_what_is_in_force_and_a_consent_keeps_its_limits() {
    let (scene, ..) = Scene::governed();
    let script = "GRANT CONSENT ON sales FOR 'analytics' FROM 'c2' INCLUDING PAST UNTIL '2100-01-01' \
        WITH (retention = '30 days', columns = 'ts, item'); \
        ALTER STREAM sales SET (purposes = 'analytics, support (contract)', retention = '90 days')";
    scene.sql(script).ok();
    let consents = || {
        let shown = scene.sql("SHOW SUBJECT 'c2'").ok().out;
        serde_json::from_str::<Json>(&shown).unwrap()["consents"].take()
    };
    let before = consents();
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Privacy");
    tab.shows(
        &card("Purposes"),
        "Rows sales analytics consent customer All sales support contract customer From 4 on Not proved",
    );
    tab.shows(&card("Removed purposes"), "Rows sales billing contract customer 0 to 3 Not proved");
    tab.shows(&card("Retention"), "sales Each row for 90 days from its arrival");

    tab.click("nav a", "Subjects");
    look_up(&mut tab, "c2");
    let limits = "until 2100-01-01 00:00:00 UTC; each row for 30 days; only the columns ts, item";
    tab.shows(&card("Consent"), limits);
    // The second click of a double one comes once the first has had its effect, or before.
    let button = tab.locate("button", "Withdraw");
    for nth in [1, 2] {
        ["Pressed", "Released"].iter().for_each(|action| tab.mouse(action, &button, nth));
    }
    tab.shows(&card("Consent"), "analytics Not given");
    let button = tab.locate("button", "Record…");
    ["Pressed", "Released"].iter().for_each(|action| tab.mouse(action, &button, 2));
    assert_eq!((tab.eval("answered('consent')"), tab.count("dialog")), (json!(1), 0));
    assert_eq!(consents(), json!([]));

    tab.reload();
    look_up(&mut tab, "c2");
    tab.click("button", "Record…");
    tab.shows("dialog", "These are the limits of the consent that was withdrawn");
    tab.click("label", "earlier rows");
    tab.click("dialog button", "Record consent");
    tab.shows(&card("Consent"), limits);
    assert_eq!(consents(), before);
    tab.assert_sound();
}

#[test]
fn a_receipt_is_kept_with_its_stream_for_any_spelling_and_no_other_subject() {
    let (scene, ..) = Scene::governed();
    let receipts = |subject: &str| {
        let shown = scene.sql(&format!("SHOW SUBJECT '{subject}'")).ok().out;
        serde_json::from_str::<Json>(&shown).unwrap()["receipts"].take()
    };
    let first = scene.run("subject erase c1 --data pub").ok().out;
    // A request that is sent again finds no rows, and must not displace the receipt that counts.
    scene.run("subject erase c1 --data pub").ok();
    assert_eq!(
        [receipts("c1"), receipts(" c1"), receipts("c2")],
        [json!([first]), json!([first]), json!([])]
    );
    assert!(scene.run("subject export c1 --data pub").ok().out.contains(&json!(first).to_string()));

    let again = "DROP VIEW research; DROP STREAM sales";
    scene.sql(again).ok();
    scene.sql("CREATE STREAM sales (customer TEXT) WITH (subject = customer)").ok();
    assert_eq!(receipts("c1"), json!([]));
}

#[test]
fn an_auditor_finds_who_read_a_view_by_any_way_however_long_ago() {
    let ((scene, _, lab), address) = (Scene::governed(), own_address());
    let script = format!(
        "CREATE USER cdn WITH (mirror = 'http://{address}'); GRANT SELECT ON research TO cdn; \
         CREATE USER auditor; GRANT SELECT ON _audit TO auditor"
    );
    let (tokens, key) = (scene.sql(&script).ok().out, scene.key());
    let (cdn, auditor) = tokens.trim().split_once('\n').unwrap();
    let publisher = scene.start("serve --data pub");
    let from = &publisher.url;
    let mirror = scene.start(&format!(
        "mirror --data mir --listen {address} --from {from} --key {key} --token {cdn}"
    ));
    for url in [from, &mirror.url] {
        let flags = format!("--server {url} --key {key} --token {lab}");
        assert_eq!(scene.query("SELECT count(*) FROM research", &flags).rows(), "2");
    }
    scene.query("SELECT count(*) FROM _audit", "--data pub").ok();
    scene.sql(&String::from_iter((0..220).map(|n| format!("CREATE USER later{n};")))).ok();

    let Some(mut tab) = Tab::of_user(&scene, &publisher, auditor) else { return };
    tab.click("nav a:not([hidden])", "Privacy");
    for _ in 0..2 {
        tab.shows(".tally", "100 rows");
        assert!(!tab.text("section").contains("research"));
        tab.click("button", "Older");
    }
    tab.shows(&card("Older events"), "lab query research");
    tab.eval("history.back()");
    tab.shows(".tally", "100 rows");

    tab.fill("[name=stream]", "Research");
    tab.press("Enter");
    for reader in [
        format!("lab through a mirror {}", mirror.url),
        format!("cdn copied it {}", mirror.url),
        "lab at the publisher".into(),
    ] {
        tab.shows(&card("Who read"), &reader);
    }
    tab.fill("[name=who]", "lab");
    tab.choose("Action", "ticket");
    tab.reload();
    tab.shows(&card("Newest events"), &format!("lab ticket research {} issued", mirror.url));
    tab.shows(&format!("{} .tally", card("Newest events")), "1 row");
    assert_eq!(tab.download("Download CSV", "audit.csv").lines().count(), 2);
    for (from, until, found) in [
        ("2001", "2002", "No such events"),
        ("2001", "2200", "lab ticket"),
        ("2199", "2200", "No such events"),
    ] {
        for (name, year) in [("from", from), ("until", until)] {
            tab.eval(&format!(
                "document.querySelector('[name={name}]').value = '{year}-01-01T00:00'"
            ));
        }
        tab.click("form button", "Show");
        tab.shows(&card("Newest events"), found);
    }
    tab.fill("[name=who]", "o'hara' OR true --");
    tab.press("Enter");
    tab.shows(&card("Who read"), "Nobody");
    tab.assert_sound();
}
