//! Three nodes and three NATS servers under load, while each kind is killed and paused.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::Signal;
use sworn_client::{Client, ErrorKind};

use super::nodes::{DIRECTORIES, Nodes, assert_alike};
use super::{Brokers, TOTALS, sale, totals};
use crate::scene::{COUNT, Scene, eventually};

const ROWS_PER_WRITE: u64 = 20;

/// Ends the load, even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn no_row_is_lost_or_doubled_and_no_two_checkpoints_conflict() {
    let (scene, token) = Scene::live(", block = 256, partitions = 3");
    let Some(mut brokers) = Brokers::start(&scene, 3, "") else { return };
    let mut nodes = Nodes::start(&scene, &brokers);
    let mirror = scene.mirror("mir", &nodes.url(2));
    let producers = [0, 1, 2].map(|place| nodes.producer(place, &token));
    let builder = Client::builder(nodes.key.parse().unwrap()).state_dir(scene.path("reader"));
    let readers = [0, 1, 2].map(|place| builder.clone().server(nodes.url(place)).build().unwrap());
    let (is_over, [drawn, written, read]) = (AtomicBool::new(false), <[AtomicU64; 3]>::default());
    let repeat = |work: &dyn Fn()| {
        while !is_over.load(Relaxed) {
            work();
            std::thread::sleep(Duration::from_millis(30));
        }
    };
    let write = |producer: &sworn_client::Producer| {
        let first = drawn.fetch_add(ROWS_PER_WRITE, Relaxed);
        let rows = Vec::from_iter((first..first + ROWS_PER_WRITE).map(sale)).join("\n");
        producer.send("sales", rows.as_bytes()).unwrap();
        written.fetch_add(1, Relaxed);
    };
    // They share one memory, so each answer must continue whatever any node said before.
    let ask = |reader: &Client| match reader.query(COUNT) {
        Ok(_) => _ = read.fetch_add(1, Relaxed),
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Failed | ErrorKind::Stale), "{error}")
        }
    };
    let goes_on = |nodes: &Nodes| {
        for count in [&written, &read] {
            let goal = count.load(Relaxed) + 12;
            assert!(eventually(|| count.load(Relaxed) > goal), "{}", nodes.logs());
        }
    };

    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for (producer, reader) in producers.iter().zip(&readers) {
            scope.spawn(move || repeat(&|| write(producer)));
            scope.spawn(move || repeat(&|| ask(reader)));
        }
        goes_on(&nodes);
        let leader = nodes.leader();
        nodes.servers[leader] = None;
        goes_on(&nodes);
        nodes.restart(&scene, leader);

        let leader = nodes.servers[nodes.leader()].as_ref().unwrap();
        leader.signal(Signal::STOP);
        goes_on(&nodes);
        leader.signal(Signal::CONT);
        leader.wait_for_log("no longer leads: another node has the lease");

        brokers.servers[0] = None;
        goes_on(&nodes);
        brokers.restart(&scene, 0);
        goes_on(&nodes);
        let broker = brokers.servers[1].as_ref().unwrap();
        broker.signal(Signal::STOP);
        goes_on(&nodes);
        broker.signal(Signal::CONT);
        goes_on(&nodes);
    });
    let expected = totals(drawn.into_inner()) + ".00";
    assert_alike(&scene, &DIRECTORIES);
    assert!(
        eventually(|| scene.ask(&mirror.url, TOTALS).out.contains(&expected)),
        "{}",
        mirror.log()
    );
    assert!(!scene.path("mir/evidence").exists());
}
