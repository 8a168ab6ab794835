//! Bytes that change on the disk: finding them, living with them, and repairing them.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::types::Value;
use sworn_client::Producer;
use sworn_store::Store;

use crate::forensics::holders;
use crate::scene::{COUNT, Scene, Server, at, eventually, own_address};

const CATALOGUE: &str = "pub/catalogue.sqlite";
const FIRST: &str = "segments/0000000001.seg";
/// No summary answers this, so it reads every block.
const SCAN: &str = "SELECT count(*) FROM sales WHERE total::text || item <> ''";
const GOVERNED: &str = "
    CREATE STREAM people (ts TIMESTAMP, name TEXT, total INTEGER) WITH (subject = 'name', purposes = 'analytics', block = 4);
    CREATE VIEW research WITH (purpose = 'analytics') AS SELECT total FROM people;
    GRANT CONSENT ON people FOR 'analytics' FROM 'ann', 'bo', 'cy';
    CREATE USER lab; GRANT SELECT ON research TO lab";
const PEOPLE: &str = "ts,name,total\n,ann,1\n,bo,2\n,cy,4\n,di,8\n,ann,16\n2026-03-01,bo,32\n";

fn flip(scene: &Scene, file: &str, at: u64, bits: u8) {
    let file = std::fs::File::options().read(true).write(true).open(scene.path(file)).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[byte[0] ^ bits], at).unwrap();
}

/// Flips a bit of the first value that `sql` selects, where the catalogue's file has that.
fn flip_value(scene: &Scene, sql: &str) {
    let value: Vec<u8> = Connection::open(scene.path(CATALOGUE))
        .unwrap()
        .query_row(sql, [], |row| row.get(0))
        .unwrap();
    let bytes = std::fs::read(scene.path(CATALOGUE)).unwrap();
    let at = memchr::memmem::find(&bytes, &value[..value.len().min(16)]).unwrap();
    flip(scene, CATALOGUE, at as u64 + 3, 1);
}

/// A scene with the public `sales`, and `people` with consents, a view, a reader and an erasure.
fn governed() -> Scene {
    let scene = Scene::published();
    scene.sql(GOVERNED).ok();
    scene.write("people.csv", PEOPLE);
    scene.run("ingest people.csv --stream people --time ts --data pub").ok();
    scene.run("subject erase cy --data pub").ok();
    scene
}

fn health(server: &Server) -> String {
    String::from_utf8(server.http("GET /healthz", b"")).unwrap()
}

/// Every row of every table.
fn contents(scene: &Scene) -> Vec<Vec<Value>> {
    let catalogue = Connection::open(scene.path(CATALOGUE)).unwrap();
    let rows = |sql: &str| -> Vec<Vec<Value>> {
        let mut query = catalogue.prepare(sql).unwrap();
        let width = query.column_count();
        let rows = query.query_map([], |row| (0..width).map(|place| row.get(place)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let tables = rows(
        "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('sqlite_sequence', 'digests')",
    );
    let own = tables.iter().flat_map(|table| match &table[0] {
        Value::Text(name) => rows(&format!("SELECT * FROM {name}")),
        other => panic!("{other:?}"),
    });
    own.chain(tables.clone()).collect()
}

#[test]
fn no_flipped_byte_of_the_catalogue_changes_a_row_unnoticed() {
    let scene = governed();
    let (bytes, honest) = (std::fs::read(scene.path(CATALOGUE)).unwrap(), contents(&scene));
    let (mut rng, mut found) = (fastrand::Rng::with_seed(3), 0);
    // The same number from each page, so that the small tables have their share.
    for (page, own) in bytes.chunks(4096).enumerate() {
        let used = Vec::from_iter((0..own.len()).filter(|&at| own[at] != 0));
        for _ in 0..used.len().min(12) {
            let at = (4096 * page + used[rng.usize(..used.len())]) as u64;
            flip(&scene, CATALOGUE, at, 1 << rng.u8(..8));
            match Store::open(&scene.path("pub")).and_then(|store| store.survey(&mut || {})) {
                Ok(damage) if damage.is_empty() => assert!(contents(&scene) == honest, "byte {at}"),
                _ => found += 1,
            }
            for log in ["-wal", "-shm"] {
                let _ = std::fs::remove_file(scene.path(&format!("{CATALOGUE}{log}")));
            }
            scene.write(CATALOGUE, &bytes);
        }
    }
    assert!(found > 300, "{found}");
}

#[test]
fn a_damaged_record_stops_only_its_own_stream_until_a_backup_repairs_it() {
    for sql in [
        "SELECT tag FROM subjects",
        "SELECT record FROM subjects",
        "SELECT policy FROM streams WHERE name = 'people'",
        "SELECT head FROM streams WHERE name = 'people'",
        "SELECT progress FROM views",
        "SELECT tag FROM tombstones",
        "SELECT hash FROM log WHERE stream = (SELECT id FROM streams WHERE name = 'people') ORDER BY place DESC",
    ] {
        let scene = governed();
        scene.run("backup monday --data pub").ok();
        flip_value(&scene, sql);

        let check = scene.run("check --data pub");
        assert!(
            check.code == 1
                && check.out.contains("people: the stored data is damaged: pub/catalogue.sqlite")
                && check.out.contains("sales: sound"),
            "{sql}: {check:?}"
        );
        scene.run("backup tuesday --data pub").fails(1, "pub/catalogue.sqlite");
        assert_eq!(scene.disk("tuesday"), 0);
        scene.write("people.csv", "ts,name,total\n2026-03-02,ann,64\n");
        scene.run("ingest people.csv --stream people --data pub").fails(1, "catalogue.sqlite");
        scene.ingest("");
        scene.sql("DELETE FROM sales WHERE total > 50").ok();
        assert_eq!(scene.query(COUNT, "--data pub").rows(), "1000");

        assert_eq!(scene.run("repair --data pub").code, 1, "{sql}");
        scene.run("repair --data pub --backup monday").ok();
        scene.run("ingest people.csv --stream people --data pub").ok();
        assert_eq!(scene.query("SELECT sum(total) FROM research", "--data pub").rows(), "115");
        scene.run("check --data pub").ok();
    }
}

#[test]
fn a_backup_does_not_repair_a_consent_that_has_been_withdrawn_since() {
    let scene = governed();
    scene.run("backup monday --data pub").ok();
    scene.sql("REVOKE CONSENT ON people FROM 'ann', 'bo'").ok();
    let attach = format!("ATTACH '{}' AS old", scene.path("monday/catalogue.sqlite").display());
    let catalogue = Connection::open(scene.path(CATALOGUE)).unwrap();
    catalogue.execute(&attach, []).unwrap();
    let sql = "UPDATE main.subjects SET due = 1 WHERE record = (SELECT record FROM main.subjects EXCEPT SELECT record FROM old.subjects)";
    assert_eq!(catalogue.execute(sql, []).unwrap(), 1);
    drop(catalogue);
    let repair = scene.run("repair --data pub --backup monday");
    assert!(repair.code == 1 && repair.out.contains("table subjects"), "{repair:?}");
}

#[test]
fn a_digest_that_is_itself_damaged_needs_no_backup() {
    let scene = governed();
    for change in ["sum = (sum | 256) - (sum & 256)", "stream = 77", "name = 'subjectz'"] {
        let sql = format!("UPDATE digests SET {change} WHERE name = 'subjects'");
        assert_eq!(Connection::open(scene.path(CATALOGUE)).unwrap().execute(&sql, []).unwrap(), 1);
        assert_eq!(scene.run("check --data pub").code, 1);
        scene.run("repair --data pub").ok();
        scene.run("check --data pub").ok();
    }
}

#[test]
fn a_damaged_user_is_no_superuser() {
    let scene = Scene::published();
    let token = scene.sql("CREATE USER lab; CREATE STREAM private (n INTEGER)").ok().out;
    Connection::open(scene.path(CATALOGUE))
        .unwrap()
        .execute("UPDATE users SET is_superuser = 1", [])
        .unwrap();
    let server = scene.start("serve --data pub");
    let flags = format!("--server {} --key {} --token {}", server.url, scene.key(), token.trim());
    let run = scene.query("SELECT count(*) FROM private", &flags);
    assert!(run.code != 0 && run.out.is_empty(), "{run:?}");
    assert_eq!(scene.ask(&server.url, COUNT).rows(), "1000");
    assert!(health(&server).ends_with("damaged: catalogue.sqlite\n"));
}

#[test]
fn any_flipped_byte_of_the_journal_is_found_and_repaired_from_a_backup_s() {
    let scene = governed();
    scene.run("backup monday --data pub").ok();
    scene.sql("DROP USER lab").ok();
    let (store, journal) = (Store::open(&scene.path("pub")).unwrap(), "pub/erasures.log");
    let honest = std::fs::read(scene.path(journal)).unwrap();
    for at in 0..honest.len() as u64 {
        flip(&scene, journal, at, 1 << (at % 8));
        let damage = store.survey(&mut || {}).unwrap();
        assert!(damage.len() == 1 && damage[0].file.ends_with("erasures.log"), "{at}: {damage:?}");
        flip(&scene, journal, at, 1 << (at % 8));
    }
    flip(&scene, journal, 20, 1);
    scene.run("backup tuesday --data pub").fails(1, "erasures.log");
    scene.run("repair --data pub").ok();
    assert_eq!(std::fs::read(scene.path(journal)).unwrap(), honest);
}

#[test]
fn damage_to_the_catalogue_s_log_does_not_pass_for_a_torn_write() {
    let (scene, token) = Scene::live("");
    let server = scene.start("serve --data pub");
    (0..3).for_each(|n| {
        drop(Producer::new(&server.url, &token).unwrap().send("sales", &at([n])).unwrap())
    });
    drop(server);
    flip(&scene, "pub/catalogue.sqlite-wal", 1000, 1);
    for command in ["check", "serve --listen 0", "backup monday"] {
        scene
            .run(&format!("{command} --data pub"))
            .fails(1, "catalogue.sqlite or its log has lost commits");
    }
    scene.run("reconcile --data pub --copied --new-origin --trust-backup").ok();
    scene.run("check --data pub").ok();
}

#[test]
fn a_damaged_block_stops_no_other_stream_s_writes_retention_or_purge() {
    const MARKER: &str = "FORGET-ME-NOW";
    let (scene, token) = Scene::live(", block = 8, retention = 40, grace = '1 second'");
    scene.sql("CREATE STREAM brief (ts TIMESTAMP, item TEXT, total INTEGER) WITH (block = 8, retention = 10, grace = '1 second'); GRANT INSERT ON brief TO till").ok();
    scene.write("sales.csv", at(0..40));
    scene.ingest("");
    flip(&scene, &format!("pub/{FIRST}"), 1100, 1);
    let server = scene.start("serve --data pub");
    assert!(eventually(|| health(&server).contains(" 503 ")));
    assert!(health(&server).ends_with(&format!("\r\n\r\ndamaged: {FIRST}\n")));
    server.wait_for_log(&format!("sales: the stored data is damaged: pub/{FIRST}"));

    // To let a row of the damaged block go, the block must be read.
    let producer = Producer::new(&server.url, &token).unwrap().patience(Duration::ZERO);
    let marked = format!("ts,item,total\n{}", format!("2026-03-01,{MARKER},1\n").repeat(16));
    std::thread::scope(|scope| {
        scope.spawn(|| (40..44).for_each(|n| drop(producer.send("sales", &at([n])))));
        producer.send("brief", marked.as_bytes()).unwrap();
        (0..10).for_each(|n| drop(producer.send("brief", &at([n])).unwrap()));
    });
    assert!(eventually(|| scene
        .query("SELECT count(*), min(_seq) FROM brief", "--data pub")
        .rows()
        == "10,16"));
    assert!(eventually(|| holders(&scene.path("pub"), &[MARKER]).is_empty()));
    drop(server);
    scene.sql("DELETE FROM brief WHERE total < 5").ok();
    assert_eq!(scene.query("SELECT count(*) FROM brief", "--data pub").rows(), "5");
}

#[test]
fn erased_rows_leave_a_file_in_which_another_block_is_damaged() {
    const MARKER: &str = "FORGET-ME-NOW";
    let (scene, _) = Scene::live(", block = 8");
    scene.write(
        "sales.csv",
        [at(0..31), format!("2026-03-01 10:00:00,{MARKER},99\n").into()].concat(),
    );
    scene.ingest("");
    scene.run("backup monday --data pub").ok();
    flip(&scene, &format!("pub/{FIRST}"), 1100, 1);
    scene.sql("DELETE FROM sales WHERE total = 99").ok();
    assert_eq!(holders(&scene.path("pub"), &[MARKER]), [""; 0]);

    scene.run("repair --data pub --backup monday").ok();
    assert_eq!(scene.query(SCAN, "--data pub").rows(), "31");
    assert_eq!(holders(&scene.path("pub"), &[MARKER]), [""; 0]);
}

#[test]
fn a_publisher_takes_from_a_copy_only_the_blocks_that_it_signs_now() {
    let scene = Scene::published();
    scene.run("backup monday --data pub").ok();
    scene.sql("DELETE FROM sales WHERE _seq = 0").ok();
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    assert_eq!(scene.ask(&mirror.url, COUNT).rows(), "999");
    drop(publisher);
    let files = std::fs::read_dir(scene.path("pub/segments")).unwrap();
    files.for_each(|file| std::fs::remove_file(file.unwrap().path()).unwrap());
    scene.query(SCAN, "--data pub").fails(1, "pub/segments/");

    let stale = scene.run("repair --data pub --backup monday");
    assert!(stale.code == 1 && stale.err.contains("as they are signed now"), "{stale:?}");
    scene.run(&format!("repair --data pub --mirror {}", mirror.url)).ok();
    assert_eq!(scene.query(SCAN, "--data pub").rows(), "999");
    scene.ingest("");
    scene.run("check --data pub").ok();
}

#[test]
fn the_hints_of_subjects_are_made_again_from_their_blocks() {
    let scene = Scene::new();
    scene.sql(GOVERNED).ok();
    scene.write("people.csv", PEOPLE);
    scene.run("ingest people.csv --stream people --time ts --data pub").ok();
    // A block's hints are stored before it is.
    flip(&scene, &format!("pub/{FIRST}"), 1030, 1);
    assert_eq!(scene.run("subject erase ann --data pub").code, 1);
    scene.run("repair --data pub").ok();
    scene.run("subject erase ann --data pub").ok();
    assert_eq!(scene.query("SELECT sum(total) FROM people", "--data pub").rows(), "46");
}

#[test]
fn a_mirror_fetches_again_what_is_damaged() {
    let (scene, address) = (Scene::published(), own_address());
    let publisher = scene.start(&format!("serve --data pub --listen {address}"));
    let mirror = scene.mirror("mir", &publisher.url);
    assert_eq!(scene.ask(&mirror.url, SCAN).rows(), "1000");
    flip(&scene, &format!("mir/{FIRST}"), 1100, 1);
    mirror.wait_for_log("fetched 1 damaged blocks and covers of sales again");
    assert_eq!(scene.ask(&mirror.url, SCAN).rows(), "1000");
    drop(mirror);

    let catalogue = Connection::open(scene.path("mir/catalogue.sqlite")).unwrap();
    catalogue.execute("UPDATE nodes SET place = 999 WHERE level = 0 AND place = 3", []).unwrap();
    drop(catalogue);
    let mirror = scene.mirror("mir", &publisher.url);
    mirror.wait_for_log("so it is copied afresh");
    assert!(eventually(|| scene.ask(&mirror.url, SCAN).out.ends_with("1000\n")));
    assert!(eventually(|| health(&mirror).ends_with("ok\n")));
    scene.run("check --data mir").ok();
}
