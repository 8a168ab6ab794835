//! A server turns the blocks that format 1 stored in rows into columns.

use std::process::Command;
use std::time::Duration;

use sworn_verify::wire::{Proof, marks};

use crate::scene::{Run, Scene, at, eventually, own_address};

const FIGURES: &str =
    "SELECT item, count(*), sum(total), max(ts) FROM sales WHERE _seq < 5000 GROUP BY 1 ORDER BY 1";

/// Whether any block of a stream is still in rows.
fn is_in_rows(scene: &Scene, stream: &str, target: &str) -> bool {
    scene.query(&format!("SELECT * FROM {stream}"), &format!("{target} --proof p")).ok();
    let proof = Proof::parse(&std::fs::read(scene.path("p")).unwrap()).unwrap();
    proof.parts.iter().any(|part| part.frames().any(|frame| frame[0] == marks::ROWS))
}

#[test]
fn under_kills_with_no_reset_for_a_watcher_and_no_fork_for_a_mirror() {
    let scene = Scene::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/1/pub.tar.gz");
    Run::of(Command::new("tar").args(["-xzf", fixture]).current_dir(scene.path(""))).ok();
    let figures = scene.query(FIGURES, "--data pub").rows();
    assert!(is_in_rows(&scene, "sales", "--data pub") && is_in_rows(&scene, "ticks", "--data pub"));

    scene.sql("GRANT SELECT ON ticks TO PUBLIC").ok();
    let (address, key) = (own_address(), scene.key());
    let serve = || scene.start(&format!("serve --data pub --listen {address}"));
    let mirror = scene.mirror("mir", &format!("http://{address}"));
    let target = format!("--server {} --key {key}", mirror.url);
    let windows = "SELECT count(*), sum(total) FROM sales WINDOW SIZE 2500, SLIDE EVERY 2500";
    let watcher =
        scene.spawn(scene.command("watch --data pub --from-start --format csv").arg(windows));
    watcher.wait_for_log("2500,5000,insert");

    // It starts to convert a second after it is up.
    for extra in [0, 40, 90, 150, 250] {
        let publisher = serve();
        std::thread::sleep(Duration::from_millis(1000 + extra));
        drop(publisher);
        assert_eq!(scene.query(FIGURES, "--data pub").rows(), figures);
    }
    let _publisher = serve();
    for stream in ["sales", "ticks", "orders", "research"] {
        assert!(eventually(|| !is_in_rows(&scene, stream, "--data pub")), "{stream}");
    }
    assert!(eventually(|| scene.query("DESCRIBE ticks", &target).code == 0));
    assert!(eventually(
        || !is_in_rows(&scene, "sales", &target) && !is_in_rows(&scene, "ticks", &target)
    ));
    assert_eq!(scene.query(FIGURES, &target).rows(), figures);

    scene.write("sales.csv", at(0..2500));
    scene.ingest("");
    watcher.wait_for_log("2500,3123750.00,5000,7500,insert");
    assert!(
        !watcher.log().contains("reset") && !watcher.log().contains("correct"),
        "{}",
        watcher.log()
    );
    assert!(!mirror.log().contains("fork"), "{}", mirror.log());
    ["pub", "mir"].iter().for_each(|data| drop(scene.run(&format!("check --data {data}")).ok()));
}
