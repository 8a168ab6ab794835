//! `sworn share`, as far as it goes with no browser. `web/test` opens its links.

use crate::scene::{COUNT, Run, Scene, eventually};

fn share(scene: &Scene, sql: &str, flags: &str) -> Run {
    Run::of(scene.command(&format!("share --key {} {flags}", scene.key())).arg(sql))
}

fn fields(run: &Run, name: &str) -> Vec<String> {
    let fragment = run.out.lines().next().unwrap().split_once('#').unwrap().1;
    let pairs = url::form_urlencoded::parse(fragment.as_bytes());
    pairs.filter(|(own, _)| own == name).map(|(_, value)| value.into_owned()).collect()
}

#[test]
fn a_link_names_the_publishers_page_and_each_query_with_its_heading() {
    let scene = Scene::published();
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    let flags = format!("--server {}", mirror.url);
    let script = format!(
        "\u{feff}-- A note\r\n-- All\r\n{COUNT}; -- of that\r\n{COUNT} WHERE item <> ';\"';\r\n"
    );

    let run = share(&scene, &script, &flags).ok();
    assert!(run.out.starts_with(&format!("{}/share/#", publisher.url)), "{}", run.out);
    assert_eq!(
        fields(&run, "sql"),
        [format!("-- All\r\n{COUNT}"), format!("{COUNT} WHERE item <> ';\"'")]
    );
    assert_eq!(
        [fields(&run, "server"), fields(&run, "key")].concat(),
        [mirror.url.clone(), scene.key()]
    );
    assert!(fields(&run, "token").is_empty() && run.err.contains("only on this machine"));
    assert!(run.out.contains("item &#60;&#62; ';&#34;'\"></sworn-answer>"), "{}", run.out);
    let has_page = option_env!("SWORN_WEB").is_some();
    assert_eq!(run.err.contains("scripts/release"), !has_page, "{}", run.err);

    share(&scene, COUNT, &format!("{flags} --page {}/copy/", mirror.url)).fails(5, "page's host");

    for (sql, flags) in [
        ("SELECT nothing FROM sales", &*flags),
        ("SELECT 1", &flags),
        (";", &flags),
        (COUNT, "--data pub"),
    ] {
        let run = share(&scene, sql, flags);
        assert_eq!((run.code, &*run.out), (2, ""), "{sql}: {}", run.err);
    }
}

#[test]
fn a_private_link_has_a_grant_of_its_own_which_runs_out() {
    let scene = Scene::new();
    scene.ingest("");
    let tokens = scene.sql("CREATE STREAM other (n INTEGER); CREATE USER admin SUPERUSER; CREATE USER lab; GRANT SELECT ON sales TO lab").ok().out;
    let (admin, lab) = tokens.trim().split_once('\n').unwrap();
    let publisher = scene.start("serve --data pub");
    let with = |token: &str| format!("--server {} --token {token}", publisher.url);
    let ask =
        |token: &str, sql| scene.query(sql, &format!("{} --key {}", with(token), scene.key())).code;

    let run = share(&scene, COUNT, &with(admin)).ok();
    let token = &fields(&run, "token")[0];
    assert!(!run.out.contains(admin) && !run.out.contains("sworn-answer"));
    assert!(run.err.contains("can read all of sales") && run.err.contains("DROP USER link_"));
    assert_eq!([ask(token, COUNT), ask(token, "SELECT n FROM other")], [0, 5]);

    let brief = share(&scene, COUNT, &format!("{} --expires 5s", with(admin))).ok();
    eventually(|| ask(&fields(&brief, "token")[0], COUNT) == 5);
    assert_eq!(ask(&fields(&brief, "token")[0], COUNT), 5);

    for flags in [with(lab), with(token), format!("{} --page http://192.0.2.1/", with(admin))] {
        let run = share(&scene, COUNT, &flags);
        assert_eq!((run.code, &*run.out), (5, ""), "{}", run.err);
    }
}

#[test]
fn only_the_routes_that_read_answer_other_origins() {
    let scene = Scene::published();
    let publisher = scene.start("serve --data pub");
    let is_open = |line: &str| {
        let reply =
            publisher.http_with(line, "Origin: https://a.example\r\nContent-Length: 0", b"");
        String::from_utf8_lossy(&reply).contains("access-control-allow-origin: *")
    };
    assert!(
        ["POST /v1/query", "GET /v1/watch", "GET /v1/key", "OPTIONS /v1/tickets"]
            .into_iter()
            .all(is_open)
    );
    assert!(
        !["OPTIONS /v1/sql", "OPTIONS /v1/streams/sales/rows", "GET /metrics", "GET /console/"]
            .into_iter()
            .any(is_open)
    );
}
