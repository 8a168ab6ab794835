//! `ingest`, `query` and `verify` on a local directory.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};
use sworn_types::format::CURRENT;

use crate::scene::{COUNT, Run, Scene, sales};

#[test]
fn ingest_says_what_it_chose_and_a_second_file_appends() {
    let scene = Scene::new();
    let said = scene.ingest("--index total").err;
    for line in [
        "added 1,000 rows",
        "ts timestamp, item text, total decimal(18,2)",
        "time     ts",
        "roll-ups item",
        "private",
    ] {
        assert!(said.contains(line), "{line}: {said}");
    }
    scene.write(
        "more.jsonl",
        r#"{"total": 0.125, "TS": "2026-03-02T00:00:00.000000001Z", "till": {"id": 7}}"#,
    );
    let said = scene.run("ingest more.jsonl --stream SALES --data pub").ok().err;
    assert!(
        said.contains("ts timestamp(9), total decimal(18,3), till.id integer")
            && said.contains("item (read as null)"),
        "{said}"
    );
    let sql = "SELECT item, count(*), sum(total), max(till.id) FROM sales GROUP BY item";
    assert_eq!(
        scene.query(sql, "--data pub").rows(),
        "cake,500,25125.000, tea,500,24625.000, ,1,0.125,7"
    );
    assert!(scene.query("SHOW STREAMS", "--data pub").rows().starts_with("sales,1001,auto,false,"));
}

#[test]
fn a_column_gains_digits_when_its_stored_values_need_them() {
    let scene = Scene::new();
    scene.write("a.csv", "id,n\n1,9223372036854775807\n");
    scene.write("b.csv", "id,n\n2,0.5\n");
    scene.run("ingest a.csv --stream s --data pub").ok();
    let mut piped = scene.command("ingest - --stream s --data pub");
    assert!(
        Run::of(piped.stdin(File::open(scene.path("b.csv")).unwrap()))
            .ok()
            .err
            .contains("n decimal(38,1)")
    );
    assert_eq!(
        scene.query("SELECT sum(n), count(_arrival) FROM s", "--data pub").rows(),
        "9223372036854775807.5,2"
    );
}

#[test]
fn files_go_in_whole_or_not_at_all() {
    let scene = Scene::new();
    scene.write("bad.csv", sales(5000) + "2026-03-01,tea,12x\n");
    scene
        .run("ingest bad.csv --stream sales --type total=double --data pub")
        .fails(2, r#"bad.csv:5002: column "total": "12x""#);
    assert!(!scene.path("pub").exists());
    scene.ingest("");
    scene.run("ingest sales.csv bad.csv --stream sales --data pub").fails(2, "bad.csv:5002");
    assert_eq!(scene.query(COUNT, "--data pub").rows(), "1000");
}

#[test]
fn bad_usage_has_exit_code_2_and_names_the_cause() {
    let scene = Scene::published();
    scene.write("two.csv", "a,b\n2026-01-01,2026-01-02\n");
    for (words, message) in [
        ("ingest nowhere.csv --stream s --data pub", "nowhere.csv"),
        ("ingest sales.csv --stream ../s --data pub", "cannot name a stream"),
        ("ingest sales.csv --stream s --index cost --data pub", r#"no column named "cost""#),
        ("ingest sales.csv --stream s --layout dmkd --data pub", "exactly one indexed column"),
        ("ingest sales.csv --stream s --block 0 --data pub", "from 1 to 65536"),
        (
            "ingest sales.csv --stream sales --layout tm --data pub",
            "--layout applies only to a new stream",
        ),
        ("ingest two.csv --stream s --data pub", "name the event time with --time"),
        ("ingest sales.csv --stream s --data .", "holds other files"),
        ("key --data elsewhere", "not a Sworn data directory"),
        ("verify sales.csv --key sworn+0", "not a public key"),
    ] {
        scene.run(words).fails(2, message);
    }
    scene
        .query("SELECT cost FROM sales", "--data pub")
        .fails(2, "SELECT cost FROM sales\n         ^^^^");
    scene.query("SELECT 1 / 0 FROM sales", "--data pub").fails(2, "division by zero");
    scene.query("SELECT 1 FROM other", "--data pub").fails(2, r#"no stream named "other""#);
    scene.query(COUNT, "").fails(2, "--data DIR, or --server URL");
    scene.query(COUNT, "--server http://127.0.0.1:1").fails(2, "--server needs --key");
}

#[test]
fn a_saved_proof_is_checked_offline_and_shows_its_question() {
    let scene = Scene::published();
    let key = scene.key();
    scene.query(COUNT, "--data pub --proof count.proof").ok();
    std::fs::remove_dir_all(scene.path("pub")).unwrap();
    let verify = || scene.command(&format!("verify count.proof --format jsonl --key {key}"));

    let run = Run::of(&mut verify()).ok();
    assert_eq!(run.out, "{\"count\":1000}\n");
    assert!(run.err.starts_with("question: SELECT count(*) FROM sales\n"), "{run:?}");
    Run::of(verify().args(["--sql", "select count(*)\nfrom sales;"])).ok();
    Run::of(verify().args(["--sql", "SELECT count(item) FROM sales"])).fails(3, "another question");
    scene.run(&format!("verify sales.csv --key {key}")).fails(3, "not a Sworn proof");
    scene.ingest("");
    scene.run(&format!("verify count.proof --key {}", scene.key())).fails(3, "not certified by");
}

#[test]
fn what_a_later_release_made_asks_for_an_upgrade() {
    let scene = Scene::published();
    let key = scene.key();
    scene.query(COUNT, "--data pub --proof count.proof").ok();
    let mut proof = std::fs::read(scene.path("count.proof")).unwrap();
    proof["sworn proof\n".len()] = CURRENT + 1;
    scene.write("count.proof", proof);
    scene.write("later.fork", [&b"sworn fork\n"[..], &[CURRENT + 1]].concat());
    let catalogue = rusqlite::Connection::open(scene.path("pub/catalogue.sqlite")).unwrap();
    catalogue.pragma_update(None, "user_version", CURRENT + 1).unwrap();
    drop(catalogue);

    for run in [
        scene.run(&format!("verify count.proof --key {key}")),
        scene.run(&format!("verify later.fork --fork --key {key}")),
        scene.query(COUNT, "--data pub"),
        scene.run("check --data pub"),
    ] {
        assert!(!run.err.contains("rejected") && !run.err.contains("damaged"), "{run:?}");
        run.fails(1, "from a later release; upgrade Sworn");
    }
}

#[test]
fn a_later_key_or_journal_asks_for_an_upgrade_and_is_not_called_damaged() {
    let scene = Scene::published();
    let key = std::fs::read_to_string(scene.path("pub/keys/signing-1.key")).unwrap();
    scene.write("pub/keys/signing-1.key", key.replace("key v1", &format!("key v{}", CURRENT + 1)));
    scene.sql("CREATE USER ann").fails(1, "from a later release; upgrade Sworn");
    scene.write("pub/keys/signing-1.key", key);

    scene.run("backup backup --data pub").ok();
    let entry = [CURRENT + 1];
    let sum = hex::encode(&Sha256::digest(entry)[..8]);
    scene.write("later.log", format!("c5{}{sum}\n", hex::encode(entry)));
    let restore = scene.run("reconcile --data backup --new-origin --erasures later.log");
    restore.fails(1, "from a later release; upgrade Sworn");
}

#[test]
fn a_directory_is_its_owners_alone_and_the_environment_can_name_it() {
    let scene = Scene::published();
    for name in ["pub", "pub/catalogue.sqlite", "pub/keys/root.key", "pub/segments/0000000001.seg"]
    {
        assert_eq!(scene.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
    assert_eq!(
        Run::of(scene.command("query --format csv").arg(COUNT).env("SWORN_DATA", "pub")).rows(),
        "1000"
    );
}
