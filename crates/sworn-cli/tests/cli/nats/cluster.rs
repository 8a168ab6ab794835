//! What a cluster's nodes share, what they forget, and what they refuse.

use std::io::{self, Write};
use std::net::TcpListener;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use serde_json::json;
use sworn_store::{Membership, Store};

use super::Brokers;
use super::nodes::{DIRECTORIES, Nodes, assert_alike};
use crate::forensics::holders;
use crate::scene::{COUNT, Run, Scene, at, eventually, sales};

const ORDERS: &str = "CREATE STREAM orders (ts TIMESTAMP, customer TEXT, note TEXT) \
    WITH (subject = 'customer', purposes = 'analytics', block = 64, grace = '1 second')";

const BLOG: &str = "name = 'blog'\nmode = 'sealed'\npurpose = 'analytics'\naudience = 1000\n\
    aggregator = '127.0.0.1:17404'\n[tasks]\nall = 'SELECT count(*) AS views FROM requests'";

fn membership(scene: &Scene, dir: &str) -> Membership {
    Store::open(&scene.path(dir)).unwrap().membership().unwrap().unwrap()
}

/// 200 orders, of which customer `c7` has every tenth, with a note of their own.
fn orders() -> Vec<u8> {
    let note = |n: u32| if n % 10 == 7 { "FORGET-ME" } else { "plain" };
    let lines = (0..200).map(|n| format!("2026-03-01 09:00:00,c{},{}\n", n % 10, note(n)));
    format!("ts,customer,note\n{}", String::from_iter(lines)).into()
}

#[test]
fn all_that_a_leader_wrote_outlasts_its_disk() {
    let scene = Scene::published();
    let admin = scene.sql("CREATE USER admin SUPERUSER").ok().out.trim().to_owned();
    let Some(brokers) = Brokers::start(&scene, 1, "max_payload: 65536") else { return };
    let mut nodes = Nodes::start(&scene, &brokers);
    let (second, third) = (nodes.producer(1, &admin), nodes.producer(2, &admin));
    let script = format!(
        "{ORDERS}; CREATE VIEW research WITH (purpose = 'analytics') AS SELECT ts, note FROM orders; \
         CREATE USER lab; GRANT SELECT ON research TO lab; CREATE STREAM gone (a TEXT); \
         GRANT CONSENT ON orders FOR 'analytics' FROM 'c1', 'c2', 'c7'"
    );
    let lab = Run::of(scene.command(&format!("sql {}", nodes.at(1, &admin))).arg(script)).ok().out;
    third.send_once("orders", "first", &orders()).unwrap();
    second.send("sales", sales(30_000).as_bytes()).unwrap();
    scene.ingest("");
    let apply = |what: &str| scene.run(&format!("app apply {what} {}", nodes.at(2, &admin)));
    apply("--preset blog").fails(2, "a cluster's nodes take no reports");
    scene.write("blog.toml", BLOG);
    apply("blog.toml").ok();
    third.execute("DROP STREAM gone; REVOKE CONSENT ON orders FOR 'analytics' FROM 'c2'").unwrap();
    scene.run(&format!("subject erase c7 {}", nodes.at(1, &admin))).ok();
    assert_eq!(scene.query(COUNT, &nodes.at(2, &admin)).rows(), "32000");

    nodes.servers[0] = None;
    std::fs::remove_dir_all(scene.path("pub")).unwrap();
    nodes.leader();
    assert!(second.send_once("orders", "first", &orders()).unwrap().is_repeat());
    let again = scene.run(&format!("ingest sales.csv --stream sales {}", nodes.at(2, &admin)));
    assert!(again.ok().err.contains("came before"));
    // The erased rows are known again, and the consents still hold.
    third.send("orders", &orders()).unwrap();
    for place in [1, 2] {
        let count = |stream: &str, token: &str| {
            scene
                .query(&format!("SELECT count(*) FROM {stream}"), &nodes.at(place, token.trim()))
                .rows()
        };
        assert_eq!(
            [count("sales", &admin), count("orders", &admin), count("research", &lab)],
            ["32000", "360", "40"]
        );
    }
    assert!(scene.run(&format!("app list {}", nodes.at(1, &admin))).ok().out.contains("blog"));

    // A node is made from one that is running, and takes the lost one's place.
    scene.run("cluster add pub --data third").ok();
    second.send("sales", &at(0..5)).unwrap();
    nodes.restart(&scene, 0);
    assert_alike(&scene, &DIRECTORIES);
    assert_eq!(scene.query(COUNT, &nodes.at(0, &admin)).rows(), "32005");

    // A leader that is stopped seals the reads that it has noted.
    let leader = nodes.leader();
    let server = nodes.servers[leader].as_mut().unwrap();
    server.signal(Signal::TERM);
    assert_eq!(server.end(), 0);
    let reads = "SELECT count(*) > 0 FROM _audit WHERE who = 'lab'";
    assert!(eventually(|| scene.query(reads, "--data pub").rows() == "true"));
}

#[test]
fn an_erasure_reaches_every_disk_and_leaves_no_key_to_the_log_before_it() {
    let scene = Scene::new();
    let admin =
        scene.sql(&format!("{ORDERS}; CREATE USER admin SUPERUSER")).ok().out.trim().to_owned();
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    let (nodes, mut nats) = (Nodes::start(&scene, &brokers), brokers.connect(0));
    let before = membership(&scene, "pub");
    nodes.producer(1, &admin).send("orders", &orders()).unwrap();
    assert_alike(&scene, &DIRECTORIES);
    assert!(!holders(&scene.path("third"), &["FORGET-ME"]).is_empty());
    scene.run("backup copy --data third").ok();
    // It is moved away, and so hears of no erasure.
    std::fs::rename(scene.path("copy"), scene.path("restored")).unwrap();

    scene.run(&format!("subject erase c7 {}", nodes.at(2, &admin))).ok();
    assert_alike(&scene, &DIRECTORIES);
    for dir in DIRECTORIES {
        assert!(eventually(|| holders(&scene.path(dir), &["FORGET-ME"]).is_empty()), "{dir}");
    }
    let restore =
        |flags: &str| scene.run(&format!("reconcile --data restored --new-origin {flags}"));
    restore("").fails(2, "name the newest erasures.log");
    scene.run("cluster add fourth --data second").ok();
    restore("--erasures fourth/erasures.log").ok();
    assert_eq!(scene.query("SELECT count(*) FROM orders", "--data restored").rows(), "180");

    // A message is its number, a version, a mark of 16 bytes, and then what is encrypted.
    let after = membership(&scene, "third");
    let entries = Vec::from_iter((1..=after.position).map(|seq| {
        let reply =
            nats.manage(&format!("STREAM.MSG.GET.SWORN_{}", after.cluster), &json!({ "seq": seq }));
        BASE64_STANDARD.decode(reply["message"]["data"].as_str().unwrap()).unwrap()
    }));
    let opened = |it: &Membership| {
        entries.iter().filter(|entry| it.key.decrypt(&entry[25..]).is_ok()).count()
    };
    assert!(opened(&before) > 0 && opened(&after) == 0);
    assert!(!entries.iter().any(|entry| memchr::memmem::find(entry, b"orders").is_some()));
}

#[test]
fn an_entry_that_is_stored_later_than_it_expects_counts_for_nothing() {
    let (scene, token) = Scene::live("");
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    let (mut nodes, mut nats) = (Nodes::start(&scene, &brokers), brokers.connect(0));
    let (leader, producer) = (nodes.leader(), nodes.producer(0, &token));
    let cluster = membership(&scene, "pub").cluster;
    for round in 0..3 {
        producer.send("sales", &at(2 * round..2 * round + 2)).unwrap();
        assert_alike(&scene, &DIRECTORIES);
        // This is how a write that was sent twice looks, and then the beat of a node that lost.
        for seq in [membership(&scene, "pub").position, 1] {
            let reply =
                nats.manage(&format!("STREAM.MSG.GET.SWORN_{cluster}"), &json!({ "seq": seq }));
            let again = BASE64_STANDARD.decode(reply["message"]["data"].as_str().unwrap()).unwrap();
            nats.store(&format!("sworn.{cluster}.log"), again);
        }
    }
    producer.send("sales", &at(6..7)).unwrap();
    assert_alike(&scene, &DIRECTORIES);
    assert!(!nodes.logs().contains("no longer leads"), "{}", nodes.logs());
    nodes.servers[leader] = None;
    assert_eq!(scene.query(COUNT, &nodes.at(nodes.leader(), &token)).rows(), "7");
}

#[test]
fn no_cluster_forms_on_a_server_that_can_lose_entries() {
    let (scene, _) = Scene::live("");
    scene.run("cluster add second --data pub").ok();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut node in listener.incoming().flatten() {
            std::thread::spawn(move || {
                node.write_all(
                    b"INFO {\"version\":\"2.9.10\",\"max_payload\":1048576}\r\nPONG\r\n",
                )?;
                io::copy(&mut node, &mut io::sink())
            });
        }
    });
    let refuse = |urls: String| {
        scene
            .run(&format!("serve --data pub --listen 127.0.0.1:0 --nats {urls}"))
            .fails(2, "nats-server \"2.9.10\" can lose entries")
    };
    refuse(format!("nats://{address}"));
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    // A node connects to any one of its servers.
    (0..4).for_each(|_| refuse(format!("{},nats://{address}", brokers.urls())));
}

#[test]
fn only_a_leader_writes_and_it_vouches_only_while_the_log_takes_its_word() {
    let (scene, token) = Scene::live("");
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    scene
        .run(&format!("serve --data pub --listen 0 --nats {}", brokers.urls()))
        .fails(2, "in no cluster");
    let alone = scene.start("serve --data pub");
    scene.run("cluster add second --data pub").fails(2, "stop it while the cluster is founded");
    drop(alone);
    let mut nodes = Nodes::start(&scene, &brokers);
    scene.run("ingest sales.csv --stream sales --data second").fails(2, "only its leader writes");
    scene.run("key --rotate --data pub").fails(2, "cannot be rotated");
    scene.run("key --rotate-master --data pub").fails(2, "cannot be rotated");
    scene.run("serve --data second --listen 0").fails(1, "already running");
    nodes.producer(1, &token).send("sales", &at(0..3)).unwrap();

    // No other node could lead meanwhile, but the leader cannot know that.
    let fresh = format!("--server {} --key {} --max-age 3s", nodes.url(0), nodes.key);
    let broker = brokers.servers[0].as_ref().unwrap();
    (nodes.servers[1], nodes.servers[2]) = (None, None);
    broker.signal(Signal::STOP);
    assert!(eventually(|| scene.query(COUNT, &fresh).code == 4));
    broker.signal(Signal::CONT);
    assert!(eventually(|| scene.query(COUNT, &fresh).code == 0));
    scene.query(COUNT, "--data second --max-age 2s").fails(4, "old");

    let hasty = nodes.producer(0, &token).patience(Duration::ZERO);
    let is_refused =
        |error: sworn_client::Error| error.to_string().contains("no other node is following");
    assert!(eventually(|| hasty.send("sales", &at(3..4)).is_err_and(is_refused)));
    scene.sql("DELETE FROM sales WHERE total > 0").ok();
    scene.run("serve --data second --listen 0").fails(2, "this directory is a node of a cluster");
    Run::of(scene.command("sql --data second").arg("CREATE USER x"))
        .fails(2, "only its leader writes");
    nodes.restart(&scene, 1);
    nodes.producer(0, &token).send("sales", &at(4..6)).unwrap();
    assert_eq!(scene.query(COUNT, &nodes.at(1, &token)).rows(), "3");
}

#[test]
fn rows_go_on_while_the_followers_run_and_for_a_time_cannot_read_the_log() {
    let (scene, token) = Scene::live("");
    let user = "no_auth_user: node\n\
        authorization { users: [{ user: node, password: p, permissions: { publish: { deny: none } } }] }";
    let Some(brokers) = Brokers::start(&scene, 1, user) else { return };
    let (mut nodes, file) = (Nodes::start(&scene, &brokers), scene.path("nats-0.conf"));
    let usual = std::fs::read_to_string(&file).unwrap();
    let deny = |subject: &str| {
        std::fs::write(&file, usual.replace("deny: none", &format!("deny: {subject:?}"))).unwrap();
        brokers.servers[0].as_ref().unwrap().signal(Signal::HUP);
    };
    // This is how it looks while the servers have no leader of their own, though the log has one.
    deny("$JS.API.CONSUMER.>");
    (1..3).for_each(|place| nodes.servers[place].as_ref().unwrap().wait_for_log("trying again"));
    std::thread::sleep(Duration::from_secs(10));
    nodes.producer(0, &token).patience(Duration::ZERO).send("sales", &at(0..3)).unwrap();
    assert!(membership(&scene, "second").position < membership(&scene, "pub").position);

    nodes.servers[0] = None;
    deny("none");
    assert_eq!(scene.query(COUNT, &nodes.at(nodes.leader(), &token)).rows(), "3");
}

#[test]
fn a_node_that_missed_writes_which_the_log_dropped_stops_and_never_leads() {
    let (scene, token) = Scene::live("");
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    let (mut nodes, mut nats) = (Nodes::start(&scene, &brokers), brokers.connect(0));
    let name = format!("SWORN_{}", membership(&scene, "pub").cluster);
    let mut config = nats.manage(&format!("STREAM.INFO.{name}"), &json!({}))["config"].take();
    config["max_bytes"] = 200_000.into();
    nats.manage(&format!("STREAM.UPDATE.{name}"), &config);
    nodes.servers[2] = None;
    (0..2).for_each(|place| _ = nodes.restart(&scene, place));
    let (leader, producer) = (nodes.leader(), nodes.producer(0, &token));

    let rng = &mut fastrand::Rng::with_seed(1);
    let noise =
        String::from_iter((0..100_000).map(|_| format!("2026-03-01,{}\n", rng.u32(..9_000_000))));
    let error =
        producer.send("sales", format!("ts,total\n{noise}").as_bytes()).unwrap_err().to_string();
    assert!(error.contains("raise the log's max_bytes"), "{error}");
    let mut sent = 0;
    while nats.manage(&format!("STREAM.INFO.{name}"), &json!({}))["state"]["first_seq"].as_u64()
        <= Some(membership(&scene, "third").position + 100)
    {
        sent = producer.send("sales", sales(500).as_bytes()).unwrap().rows().end;
    }
    assert_eq!(scene.query(COUNT, &nodes.at(leader, &token)).rows(), sent.to_string());
    (nodes.servers[0], nodes.servers[1]) = (None, None);
    nodes.restart(&scene, 2);
    let behind = nodes.servers[2].as_mut().unwrap();
    assert!(
        behind.end() == 1 && behind.log().contains("make its directory again"),
        "{}",
        behind.log()
    );
}

#[test]
fn no_node_leads_a_log_of_its_own_on_other_servers() {
    let (scene, elsewhere) = (Scene::published(), Scene::new());
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    let others = Brokers::start(&elsewhere, 1, "").unwrap();
    drop(Nodes::start(&scene, &brokers));
    for dir in ["pub", "second"] {
        let mut node = scene.start(&format!("serve --data {dir} --nats {}", others.urls()));
        node.wait_for_log("cannot open the JetStream stream SWORN_");
        node.signal(Signal::TERM);
        assert_eq!(node.end(), 0);
    }
    assert!(others.connect(0).manage("STREAM.NAMES", &json!({}))["total"] == 0);
}

#[test]
fn a_node_that_has_a_write_which_the_log_lost_keeps_the_others_from_leading() {
    let (scene, token) = Scene::live("");
    let Some(mut brokers) = Brokers::start(&scene, 1, "") else { return };
    let mut nodes = Nodes::start(&scene, &brokers);
    nodes.servers[2] = None;
    let broker = brokers.servers[0].as_ref().unwrap();
    broker.signal(Signal::STOP);
    scene.copy("nats-0", "synced");
    broker.signal(Signal::CONT);
    nodes.producer(0, &token).send("sales", &at(0..3)).unwrap();

    (nodes.servers[0], nodes.servers[1], brokers.servers[0]) = (None, None, None);
    std::fs::remove_dir_all(scene.path("nats-0")).unwrap();
    scene.copy("synced", "nats-0");
    brokers.restart(&scene, 0);
    for (place, message) in [(0, "keep this directory"), (2, "another node has writes")] {
        nodes.restart(&scene, place);
        let node = nodes.servers[place].as_mut().unwrap();
        assert!(node.end() == 1 && node.log().contains(message), "{}", node.log());
    }
}

#[test]
fn a_leader_whose_beats_the_log_lost_does_not_lead_on_when_the_log_is_as_long_again() {
    let (scene, token) = Scene::live("");
    let Some(mut brokers) = Brokers::start(&scene, 1, "") else { return };
    let nodes = Nodes::start(&scene, &brokers);
    nodes.producer(0, &token).send("sales", &at(0..2)).unwrap();
    let info = format!("STREAM.INFO.SWORN_{}", membership(&scene, "pub").cluster);
    let last = |brokers: &Brokers| {
        brokers.connect(0).manage(&info, &json!({}))["state"]["last_seq"].as_u64().unwrap()
    };
    // Choosing roll-ups is the last write, and a second later the server has put it in its files.
    assert!(eventually(|| scene.query("SHOW ROLLUPS", "--data pub").out.contains("automatic")));
    std::thread::sleep(Duration::from_secs(1));
    let broker = brokers.servers[0].as_ref().unwrap();
    broker.signal(Signal::STOP);
    scene.copy("nats-0", "synced");
    broker.signal(Signal::CONT);
    let synced = last(&brokers);
    assert!(eventually(|| last(&brokers) > synced + 24));
    nodes.servers[0].as_ref().unwrap().signal(Signal::STOP);
    let known = last(&brokers);

    brokers.servers[0] = None;
    std::fs::remove_dir_all(scene.path("nats-0")).unwrap();
    scene.copy("synced", "nats-0");
    brokers.restart(&scene, 0);
    let leads = |place: &usize| {
        nodes.servers[*place].as_ref().unwrap().log().contains("publisher listening")
    };
    assert!(eventually(|| (1..3).any(|place| leads(&place))), "{}", nodes.logs());
    let heir = (1..3).find(leads).unwrap();
    nodes.producer(heir, &token).send("sales", &at(2..5)).unwrap();

    // The old leader tries its number again and again, so it is there when the log comes to that.
    assert!(last(&brokers) < known);
    let old = nodes.servers[0].as_ref().unwrap();
    old.signal(Signal::CONT);
    old.wait_for_log("no longer leads");
    nodes.producer(0, &token).send("sales", &at(5..6)).unwrap();
    assert_alike(&scene, &DIRECTORIES);
    assert_eq!(scene.query(COUNT, &nodes.at(nodes.leader(), &token)).rows(), "6");
}
