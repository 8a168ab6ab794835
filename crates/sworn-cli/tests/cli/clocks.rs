//! A publisher on a machine whose wall clock is wrong.

use sworn_client::Producer;

use crate::scene::{COUNT, Run, Scene, at, eventually};

/// A scene whose `sales` has these options and ten rows, and a producer's token.
fn scene(options: &str) -> (Scene, String) {
    let (scene, token) = Scene::live(options);
    scene.write("sales.csv", at(0..10));
    scene.ingest("");
    (scene, token)
}

fn set_lead(scene: &Scene, days: i64) {
    scene.set_lead(days * 86_400);
}

#[test]
fn rows_that_expire_by_an_unexplained_time_are_withheld_until_it_is_confirmed() {
    let (scene, _) = scene(", retention = '30 days'");
    let query = || Run::of(scene.skewed("query --format csv --data pub").arg(COUNT));
    set_lead(&scene, 40);
    scene.write("more.csv", at([20]));
    Run::of(&mut scene.skewed("ingest more.csv --stream sales --data pub"))
        .fails(1, "days later than it can account for");
    query().fails(1, "sworn clock --confirm");
    Run::of(&mut scene.skewed("clock --data pub")).fails(1, "put it right");

    set_lead(&scene, 0);
    assert_eq!(query().rows(), "10");
    set_lead(&scene, 40);
    Run::of(&mut scene.skewed("clock --confirm --data pub")).ok();
    assert_eq!(query().rows(), "0");
}

#[test]
fn a_long_gap_across_a_reboot_is_in_doubt_and_a_short_one_is_not() {
    let (scene, _) = scene(", retention = '30 days'");
    let mark = std::fs::read_to_string(scene.path("pub/clock")).unwrap();
    let rebooted = format!("{}\nanother boot\n0\n", mark.lines().next().unwrap());
    let query = |days| {
        scene.write("pub/clock", &rebooted);
        set_lead(&scene, days);
        Run::of(scene.skewed("query --format csv --data pub").arg(COUNT))
    };
    query(4000).fails(1, "closed while the time is in doubt");
    assert_eq!(query(0).rows(), "10");
}

#[test]
fn a_running_server_keeps_its_own_time_through_a_step() {
    let (scene, token) = scene(", retention = '30 days'");
    let server = scene.start_with(&mut scene.skewed("serve --data pub --listen 0"));
    let producer = Producer::new(&server.url, &token).unwrap();
    for (days, count) in [(40, "11"), (-40, "12"), (0, "13")] {
        set_lead(&scene, days);
        producer.send("sales", &at([30])).unwrap();
        assert_eq!(scene.ask(&server.url, COUNT).rows(), count);
        let health = || String::from_utf8(server.http("GET /healthz", b"")).unwrap();
        assert!(eventually(|| health().contains("clock") == (days != 0)), "{}", health());
    }
}

#[test]
fn a_reader_refuses_a_time_from_the_future_and_the_publisher_comes_back_from_it() {
    let (scene, _) = scene("");
    set_lead(&scene, 40);
    scene.write("more.csv", at([20]));
    Run::of(&mut scene.skewed("ingest more.csv --stream sales --data pub")).ok();
    let fast = scene.start_with(&mut scene.skewed("serve --data pub --listen 0"));
    let mirror = scene.mirror("mir", &fast.url);
    scene.ask(&mirror.url, COUNT).fails(4, "which is in the future");
    drop(fast);
    scene.ask(&mirror.url, COUNT).fails(4, "which is in the future");
    drop(mirror);

    let server = scene.start("serve --data pub");
    assert_eq!(scene.ask(&server.url, COUNT).rows(), "11");
    let mirror = scene.mirror("mir", &server.url);
    assert!(eventually(|| scene.ask(&mirror.url, COUNT).out == "count\n11\n"));
}

#[test]
fn no_retention_begins_to_take_rows_by_a_time_that_nobody_confirmed() {
    let (scene, _) = scene("");
    let people = "CREATE STREAM people (who TEXT) WITH (subject = who, purposes = 'study')";
    scene.sql(people).ok();
    scene.write("people.csv", "who\nann\n");
    scene.run("ingest people.csv --stream people --data pub").ok();
    set_lead(&scene, 40);
    let sql = |text: &str| Run::of(scene.skewed("sql --data pub").arg(text));
    let retain = "ALTER STREAM sales SET (retention = '30 days')";
    sql(retain).fails(1, "40 days later");
    sql("CREATE STREAM fresh (n INTEGER) WITH (retention = '1 day')").ok();
    sql("GRANT CONSENT ON people FOR 'study' FROM 'ann' INCLUDING PAST WITH (retention = '30 days')")
        .fails(1, "40 days later");
    sql(retain).fails(1, "40 days later");

    set_lead(&scene, 0);
    sql(retain).ok();
    assert_eq!(scene.query(COUNT, "--data pub").rows(), "10");
    assert_eq!(scene.query("SELECT who FROM people", "--data pub").rows(), "ann");
}

#[test]
fn a_restored_directory_doubts_the_time_too_and_so_does_one_that_lost_the_file() {
    let (scene, _) = scene(", retention = '30 days'");
    scene.sql("CREATE STREAM people (who TEXT) WITH (subject = who)").ok();
    scene.run("backup backup --data pub").ok();
    scene.copy("backup", "restored");
    std::fs::remove_file(scene.path("pub/clock")).unwrap();
    set_lead(&scene, 4000);
    let run = |words: &str| Run::of(&mut scene.skewed(words));
    run("reconcile --data restored --new-origin").fails(1, "sworn clock --confirm");
    run("ingest sales.csv --stream sales --data pub").fails(1, "sworn clock --confirm");
    // A stream that is closed holds up no erasure from another.
    run("subject erase ann --data pub").says("did not search sales");

    set_lead(&scene, 0);
    run("reconcile --data restored --new-origin").ok();
    for dir in ["pub", "restored"] {
        assert_eq!(scene.query(COUNT, &format!("--data {dir}")).rows(), "10");
    }
}
