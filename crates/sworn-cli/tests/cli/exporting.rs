//! Answers that are printed or saved while their proofs are still being checked.

use std::io::{BufRead, BufReader};

use crate::scene::{Run, Scene, sales};

const ALL: &str = "SELECT * FROM sales";
const ROWS: usize = 150_000;

fn large() -> Scene {
    let scene = Scene::new();
    scene.write("sales.csv", sales(ROWS));
    scene.ingest("--public");
    scene
}

#[test]
fn an_export_in_any_format_loads_as_the_same_rows() {
    let scene = large();
    let server = scene.start("serve --data pub");
    let printed = scene.ask(&server.url, ALL).ok().out;
    assert_eq!(printed.lines().count(), ROWS + 1);
    for name in ["out.csv", "out.jsonl", "out.parquet"] {
        let export = format!("query --server {} --key {} --output {name}", server.url, scene.key());
        let run = Run::of(scene.command(&export).arg(ALL)).ok();
        assert!(run.out.is_empty() && run.err.contains("verified: signed by"), "{run:?}");
        scene.run(&format!("ingest {name} --stream sales --data {name}.copy")).ok();
        assert!(scene.query(ALL, &format!("--data {name}.copy")).ok().out == printed, "{name}");
    }
}

#[test]
fn a_proof_that_is_cut_short_gives_no_verdict_and_no_file() {
    let scene = large();
    let whole = scene.query(ALL, "--data pub --proof p").ok().out;
    let proof = std::fs::read(scene.path("p")).unwrap();
    scene.write("cut", &proof[..proof.len() * 9 / 10]);

    let Run { code, out, err } =
        scene.run(&format!("verify cut --format csv --key {}", scene.key()));
    assert!(
        code == 3 && !err.contains("verified:") && err.contains("only the start of the answer"),
        "{err}"
    );
    assert!(out.lines().count() > 1 && out.len() < whole.len() && whole.starts_with(&out));

    scene.write("out.csv", "as it was");
    let fails_late = "SELECT 1 / (149999 - _seq) FROM sales";
    scene.query(fails_late, "--data pub --output out.csv").fails(2, "division by zero");
    assert_eq!(std::fs::read(scene.path("out.csv")).unwrap(), b"as it was");
}

#[test]
fn a_long_answer_breaks_off_once_its_grant_ends_or_its_rows_have_gone() {
    let (scene, rng) = (Scene::new(), &mut fastrand::Rng::with_seed(1));
    let line = |_| String::from_iter((0..1000).map(|_| rng.alphanumeric()).chain(['\n']));
    scene.write("sales.csv", format!("note\n{}", String::from_iter((0..40_000).map(line))));
    scene.ingest("--header 1");
    let token = scene.sql("CREATE USER lab; ALTER STREAM sales SET (grace = '0 s')").ok().out;
    let server = scene.start("serve --data pub");
    let query =
        format!("query --server {} --key {} --token {token} --format csv", server.url, scene.key());
    for change in [
        "REVOKE SELECT ON sales FROM lab",
        "DELETE FROM sales WHERE _seq = 39999",
        "ALTER STREAM sales SET (retention = '10 rows')",
    ] {
        scene.sql("GRANT SELECT ON sales TO lab").ok();
        let mut reader = scene.command(&query).arg(ALL).spawn().unwrap();
        let mut lines = BufReader::new(reader.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "note");
        scene.sql(change).ok();
        assert!(lines.count() < 30_000 && !reader.wait().unwrap().success(), "{change}");
    }
}
