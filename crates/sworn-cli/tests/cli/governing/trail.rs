//! Openness and compliance.

use serde_json::Value;

use super::disclosing::Deployment;
use crate::scene::{Run, Scene};

fn export(scene: &Scene, flags: &str, kind: &str) -> Vec<Value> {
    let out = scene.run(&format!("subject export {flags}")).ok().out;
    out.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).unwrap().get(kind).cloned())
        .collect()
}

#[test]
fn p09_an_export_has_the_rows_the_consents_and_the_views_of_one_subject() {
    let Deployment { scene, publisher, .. } = &Deployment::new("");
    scene.sell("b 1, a 2, c 3, a 4");
    let root = scene.reader("CREATE USER root SUPERUSER", &publisher.url);
    for flags in ["a --data pub".to_owned(), format!("a {root}")] {
        let rows = export(scene, &flags, "row");
        assert_eq!(
            Vec::from_iter(
                rows.iter()
                    .map(|row| format!("{} {} {}", row["_seq"], row["customer"], row["total"]))
            ),
            [r#"1 "a" 2"#, r#"3 "a" 4"#]
        );
        assert_eq!(export(scene, &flags, "consent")[0]["purpose"], "analytics");
        assert_eq!(
            export(scene, &flags, "view")[0].to_string(),
            r#"{"purpose":"analytics.reporting","rows":[[1,2]],"statistics":false,"view":"research"}"#
        );
    }
    assert!(export(scene, "c --data pub", "view").is_empty());
    scene.run("subject export d --data pub").says("warning: no row has that subject");
    scene
        .run(&format!("subject export a {}", scene.reader("CREATE USER u", &publisher.url)))
        .fails(5, "rule superuser");
    assert!(
        scene
            .run("compare sales.csv --stream sales --data pub --format csv")
            .ok()
            .out
            .contains("kept whole,4\nkept in part,0\nnot kept,0")
    );
}

#[test]
fn p10_the_trail_says_who_read_a_subjects_rows_and_holds_no_value() {
    let deployment @ Deployment { scene, publisher, url, .. } = &Deployment::new("");
    scene.sell("a 1, b 2");
    let reader = |name: &str, url| {
        scene.reader(&format!("CREATE USER {name}; GRANT SELECT ON research TO {name}"), url)
    };
    let (last, far, watcher) =
        (reader("last", &publisher.url), reader("far", url), reader("watcher", &publisher.url));
    for _ in 0..3 {
        scene
            .query("SELECT count(*) FROM research WHERE item <> 'secret' WINDOW SIZE 1", &last)
            .ok();
    }
    scene.query("SELECT * FROM sales WHERE customer = 'secret'", &last).fails(5, "rule grant");
    deployment.wait_for(&far, "1 2");
    Run::of(
        scene
            .command(&format!("watch --from-start --updates 2 {watcher}"))
            .arg("SELECT total FROM research WINDOW SIZE 1, SLIDE EVERY 1"),
    )
    .ok();

    let trail = |columns: &str, who: &str| {
        scene.own(&format!("SELECT {columns} FROM _audit WHERE who = '{who}' GROUP BY action, stream, purpose, statement, outcome ORDER BY action"))
    };
    assert_eq!(
        trail(
            "action, stream, purpose, statement, outcome, min(first_row), max(last_row), sum(requests)",
            "last"
        ),
        "query,research,analytics.reporting,SELECT count(*) FROM research WHERE item <> ? WINDOW SIZE 1,answered,1,1,3 \
         refusal,sales,,SELECT * FROM sales WHERE customer = ?,grant,,,1"
    );
    assert_eq!(
        trail("action, min(first_row), max(last_row), sum(requests) > count(*)", "watcher"),
        "watch,0,1,true"
    );
    assert!(trail("statement", "owner").contains("GRANT CONSENT ON sales FOR 'analytics' FROM ?"));

    let readers = |subject: &str| {
        let reads = export(scene, &format!("{subject} --data pub"), "read");
        let reads = reads.iter().filter(|read| read["who"] != "owner").map(|read| {
            format!("{} {} {}", read["who"], read["action"], read["mirror"]).replace('"', "")
        });
        Vec::from_iter(std::collections::BTreeSet::from_iter(reads)).join(", ")
    };
    let of_a = format!("cdn disclosure {url}, far ticket {url}, watcher watch null");
    assert_eq!(readers("a"), of_a);
    assert!(readers("b").contains("last query"));
    scene.run("subject erase a --data pub").says(&format!("research is copied to {url}"));
    assert_eq!(readers("a"), of_a, "the trail still answers once the rows are gone");

    let whole = scene.own("SELECT * FROM _audit");
    assert!(
        whole.contains("ERASE SUBJECT ?,erased 1 row")
            && !whole.contains("secret")
            && !whole.contains("'a'"),
        "{whole}"
    );
    scene.query("SELECT * FROM _audit", &last).fails(5, "rule grant");
    scene.sql("GRANT SELECT ON _audit TO last").ok();
    assert_eq!(
        scene
            .query("SELECT outcome FROM _audit WHERE stream = '_audit' AND who = 'last'", &last)
            .rows(),
        "grant"
    );
    ["DELETE FROM _audit WHERE true", "DROP STREAM _audit"]
        .into_iter()
        .for_each(|sql| scene.sql(sql).fails(5, "rule audit"));
}
