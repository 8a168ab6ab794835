//! Who gets in to a console, and with what rights.

use std::process::Command;

use serde_json::json;

use super::assert_fails;
use crate::scene::{COUNT, Scene, Server, own_address};

const OPEN_CALLS: [&str; 3] = ["whoami", "streams", "watch"];
const QUERIES: [&str; 2] = ["query", "csv"];
const GOVERNING_CALLS: [&str; 7] =
    ["policy", "subject", "export", "consent", "erase", "devices", "mirrors"];

#[test]
fn only_a_known_host_and_the_pages_own_origin_are_served() {
    let scene = Scene::published();
    let publisher = scene.start("serve --data pub --url https://publisher.example");
    for server in [&publisher, &scene.start("console --data pub")] {
        let own = server.address();
        let page = |host: &str| server.ask("GET /console/", &format!("Host: {host}\r\n"), "").0;
        assert_eq!([own, "localhost:8000", "[::1]:7400"].map(page), [200; 3]);
        assert_eq!(
            ["other.example", "127.0.0.1.other.example", "192.0.2.1", ""].map(page),
            [403; 4]
        );
        assert_eq!(server.ask("GET /console/", "", "").0, 403);

        let call = |host: &str, origin: &str| {
            server.ask("POST /console/api/auth", &format!("Host: {host}\r\n{origin}"), "{}").0
        };
        assert_eq!(call(own, &format!("Origin: http://{own}\r\n")), 200);
        for origin in ["http://other.example", "http://127.0.0.1:1", "null", own] {
            assert_eq!(call(own, &format!("Origin: {origin}\r\n")), 403, "{origin}");
        }
        assert_eq!(call(own, ""), 403);
        assert_eq!(call("other.example", "Origin: http://other.example\r\n"), 403);
        let stated = if server.url == publisher.url { 200 } else { 403 };
        for host in [own, "publisher.example"] {
            assert_eq!(call(host, "Origin: https://publisher.example\r\n"), stated);
        }
    }
}

#[test]
fn every_file_is_in_the_binary_and_comes_with_the_policy() {
    let scene = Scene::published();
    let console = scene.start("console --data pub");
    let assets = concat!(env!("CARGO_MANIFEST_DIR"), "/../sworn-console/src/assets");
    let (mut paths, mut files) = (vec![std::path::PathBuf::from(assets)], 0);
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.to_str().unwrap()[assets.len()..].trim_end_matches("index.html");
        let (_, response) = console.ask(&format!("GET /console{name}"), "Host: localhost\r\n", "");
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        assert!(body == std::fs::read_to_string(&path).unwrap(), "{name}: {head}");
        for wanted in
            ["policy: default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-store"]
        {
            assert!(head.contains(wanted) && !head.contains("unsafe"), "{name}: {head}");
        }
        files += 1;
    }
    assert!(files > 20);
}

#[test]
fn a_mirror_serves_no_console_and_only_the_demo_has_a_switch() {
    let scene = Scene::published();
    let publisher = scene.start("serve --data pub");
    let (mirror, console) =
        (scene.mirror("mir", &publisher.url), scene.start("console --data pub"));
    let status = |server: &Server, line: &str| {
        server.ask(line, "Host: localhost\r\nOrigin: http://localhost\r\n", "{}").0
    };
    let lines = ["GET /console/", "POST /console/api/auth", "POST /console/api/demo"];
    assert_eq!(lines.map(|line| status(&mirror, line)), [404; 3]);
    assert_eq!(lines.map(|line| status(&publisher, line)), [200, 200, 404]);
    assert_eq!(lines.map(|line| status(&console, line)), [200, 200, 404]);
}

#[test]
fn a_loopback_port_is_no_login_and_the_secret_is_in_no_log() {
    let (scene, officer, _) = Scene::governed();
    let script = "exec \"$0\" console --data pub --listen 0 >link";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_sworn")]).current_dir(scene.path("")).env_clear();
    let console = scene.start_with(&mut shell);
    let link = std::fs::read_to_string(scene.path("link")).unwrap();
    let secret = link.trim().split_once("#secret=").unwrap().1;

    for name in [&OPEN_CALLS[..], &QUERIES, &GOVERNING_CALLS].concat() {
        for session in ["", secret, &officer] {
            assert_eq!(console.call(session, name, &json!({ "sql": COUNT })).0, 401, "{name}");
        }
    }
    let anothers = scene.start("console --data pub").link();
    for wrong in ["", &secret[1..], &officer, anothers.split_once('=').unwrap().1] {
        let (_, reply) = console.call("", "login", &json!({ "secret": wrong }));
        assert_fails(&reply, "refused", "not this console's secret");
    }
    let owner = console.sign_in(secret);
    assert_eq!(owner.query(COUNT)["rows"], json!([["4"]]));
    assert_fails(&owner.call("query", json!({ "sql": 1 })), "invalid", "cannot be read");
    assert_fails(&owner.query("DROP STREAM sales"), "invalid", "");
    owner.call("logout", json!({}));
    assert_fails(&owner.query(COUNT), "signed-out", "sign in");
    assert!(!console.log().contains(secret) && !console.log().contains(&owner.id));
}

#[test]
fn a_token_gets_its_users_rights_under_the_same_quotas_and_audit() {
    let (scene, officer, token) = Scene::governed();
    let publisher = scene.start("serve --data pub");
    for (wrong, kind) in [("", "refused"), ("sworn_00", "refused"), ("é\n!", "invalid")] {
        assert_fails(&publisher.call("", "login", &json!({ "secret": wrong })).1, kind, "token");
    }
    let lab = publisher.sign_in(&token);
    assert_eq!(lab.query("SHOW STREAMS")["total"], 1);
    let answer = lab.query("SELECT count(*) FROM research");
    assert_eq!(
        (&answer["rows"], &answer["verdict"]["checked_by"]),
        (&json!([["2"]]), &json!("publisher"))
    );
    for (name, sql) in QUERIES.into_iter().zip([COUNT, "SELECT * FROM _audit"]) {
        let reply = lab.call(name, json!({ "sql": sql, "at_publisher": true }));
        assert!(reply["message"].as_str().unwrap().contains("rule grant"), "{reply}");
    }
    let request = json!({
        "subject": "c2", "confirmation": "c2", "stream": "sales", "purpose": "analytics", "is_granted": true,
    });
    for name in GOVERNING_CALLS {
        assert_fails(&lab.call(name, request.clone()), "refused", "refused by the rule");
    }
    let trail = "SELECT DISTINCT action, stream FROM _audit WHERE who = 'lab' AND stream <> '_audit' ORDER BY 1";
    assert_eq!(
        publisher.sign_in(&officer).query(trail)["rows"],
        json!([["query", "research"], ["refusal", "sales"]])
    );
    assert_eq!(scene.query(COUNT, "--data pub").rows(), "4");

    scene.sql("ALTER USER lab SET (max_queries = 1)").ok();
    let replies = [(); 3].map(|()| lab.query("SELECT count(*) FROM research"));
    assert_fails(&replies[2], "refused", "max_queries");
    scene.sql("DROP USER lab").ok();
    assert_fails(&lab.query("SHOW STREAMS"), "signed-out", "sign in");
    assert!([&token, &officer, &lab.id].iter().all(|secret| !publisher.log().contains(*secret)));
}

#[test]
fn one_users_sessions_do_not_crowd_out_anothers() {
    let (scene, officer, lab) = Scene::governed();
    let publisher = scene.start("serve --data pub");
    let officer = publisher.sign_in(&officer);
    let sessions = [(); 33].map(|()| publisher.sign_in(&lab));
    let names = [&officer, &sessions[0], &sessions[1]]
        .map(|own| own.call("whoami", json!({}))["user"].take());
    assert_eq!(names, [json!("officer"), json!(null), json!("lab")]);
}

#[test]
fn a_reader_of_a_mirror_governs_at_the_publisher_and_the_mirror_sees_no_token() {
    let ((scene, officer, lab), address) = (Scene::governed(), own_address());
    let script = format!(
        "CREATE USER cdn WITH (mirror = 'http://{address}'); GRANT SELECT ON research TO cdn"
    );
    let (cdn, publisher, key) =
        (scene.sql(&script).ok().out, scene.start("serve --data pub"), scene.key());
    let from = &publisher.url;
    let mirror = scene.start(&format!(
        "mirror --data mir --listen {address} --from {from} --key {key} --token {cdn}"
    ));
    mirror.wait_for_log("copied and checked research");

    let console =
        scene.start(&format!("console --server {} --key {key} --token {officer}", mirror.url));
    let session = console.follow_link();
    assert_eq!(session.query("SHOW STREAMS")["total"], 1);
    assert_eq!(session.query("SELECT count(*) FROM research")["rows"], json!([["2"]]));
    assert_eq!(session.call("policy", json!({}))["views"][0]["name"], "research");
    assert_eq!(session.call("subject", json!({ "subject": "o'hara" }))[0]["rows"]["total"], 1);
    assert_eq!(session.call("devices", json!({})), json!([]));
    let refusals = json!({ "sql": "SELECT count(*) FROM _audit WHERE action = 'refusal' AND who = 'officer'", "at_publisher": true });
    assert_eq!(session.call("query", refusals)["rows"], json!([["0"]]));
    // A mirror refuses any request that carries a token.
    assert_eq!(mirror.metric("requests_refused_total"), 0);

    let public = scene.start(&format!("console --server {from} --key {key}"));
    assert_fails(&public.follow_link().call("policy", json!({})), "refused", "superuser's token");
    let granted = scene.start(&format!("console --server {from} --key {key} --token {lab}"));
    let rights = [&console, &granted, &public].map(|console| {
        let identity = console.follow_link().call("whoami", json!({}));
        json!([identity["may_govern"], identity["may_audit"]])
    });
    assert_eq!(json!(rights), json!([[true, true], [false, true], [false, false]]));
}
