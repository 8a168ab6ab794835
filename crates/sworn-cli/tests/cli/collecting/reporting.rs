//! Totals stay exact through bad networks, restarts and new versions.

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::web::{Origin, Visitor};
use super::{BY_GENDER, Site, TASKS};
use crate::nats::{Brokers, Nodes};
use crate::scene::{Scene, Server, eventually, own_address};

/// Starts a relay that loses, repeats and delays a tenth each of the datagrams in both ways.
/// Returns its address, and how many it has lost.
fn bad_network(aggregator: &str) -> (String, Arc<AtomicU64>) {
    let (socket, lost) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Arc::<AtomicU64>::default());
    let (address, aggregator, count) =
        (socket.local_addr().unwrap().to_string(), aggregator.parse().unwrap(), Arc::clone(&lost));
    std::thread::spawn(move || {
        let (mut rng, mut buffer, mut edge, mut delayed) =
            (fastrand::Rng::with_seed(1), [0; 4096], aggregator, None);
        while let Ok((length, from)) = socket.recv_from(&mut buffer) {
            edge = if from == aggregator { edge } else { from };
            let datagram =
                (buffer[..length].to_vec(), if from == aggregator { edge } else { aggregator });
            let sent = match rng.u8(..10) {
                0 => (count.fetch_add(1, SeqCst), Vec::new()).1,
                1 => vec![datagram.clone(), datagram],
                2 => Vec::from_iter(delayed.replace(datagram)),
                _ => vec![datagram],
            };
            sent.into_iter().for_each(|(bytes, to)| _ = socket.send_to(&bytes, to));
        }
    });
    (address, lost)
}

/// Has a woman with two items browse all the edges by turns while `meanwhile` runs, and returns
/// the figures that she must come to. Her first request has no cookie.
fn under_load(edges: &[&Server], meanwhile: impl FnOnce()) -> (u64, String) {
    let (is_over, mut visitor) =
        (AtomicBool::new(false), Visitor::with(edges[0], "gender=female, basket=2"));
    let pages = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let turns = edges.iter().cycle().take_while(|_| !is_over.load(SeqCst));
            let browse = |edge: &&Server| {
                assert_eq!(visitor.get(edge, "/"), "consent=?1, basket=2, gender=\"female\"");
                std::thread::sleep(Duration::from_millis(3));
            };
            turns.map(browse).count() as u64
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
        is_over.store(true, SeqCst);
        outcome.unwrap();
        load.join().unwrap()
    });
    (pages + 1, format!("female,{pages},{} ,1,", 2 * pages))
}

#[test]
fn a_new_version_and_new_keys_under_load_miscount_nothing() {
    for mode in ["sealed", "blind"] {
        let file = format!("mode = '{mode}'\nmin_batch = 1\nforward = '200ms'\n{TASKS}");
        let site = Site::new(&file);
        let ((one, _first), (other, _second)) = (site.front(mode), site.front(mode));
        let (requests, figures) = under_load(&[&one, &other], || {
            let wider = file
                .replace("[\"female\"", "[\"unsaid\", \"female\"")
                .replace("AS items", "AS items, max(basket) AS most");
            site.scene.apply(&wider, "--data pub").ok();
            [&one, &other].into_iter().for_each(|edge| edge.reaches("edge_version", 2));
            site.scene.run("app rotate shop --data pub").ok();
            [&one, &other].into_iter().for_each(|edge| edge.reaches("edge_version", 3));
        });
        site.scene.comes_to(BY_GENDER, &figures);
        site.health(
            "requests forged expired out_of_range lost withheld",
            &format!("{requests},0,0,0,0,0"),
        );
    }
}

#[test]
fn keys_rotate_on_their_schedule_and_old_cookies_count_until_they_are_retired() {
    let site = Site::new(&format!("rotate = '1s'\nlifetime = '4s'\n{TASKS}"));
    let edge = site.edge("");
    let (stale, first) = (Visitor::with(&edge, "basket=1"), edge.metric("edge_version"));
    assert!(eventually(|| edge.metric("edge_version") > first));
    let mut returning = stale.clone();
    assert!(returning.get(&edge, "/") == "consent=?1, basket=1" && returning.0 != stale.0);
    assert!(eventually(|| (
        std::thread::sleep(Duration::from_millis(100)),
        stale.clone().get(&edge, "/")
    )
        .1
        .is_empty()));
    site.health("expired forged", "1,0");
}

#[test]
fn lost_repeated_and_reordered_datagrams_and_killed_publishers_change_no_total() {
    let Site { scene, publisher, origin } = Site::new(TASKS);
    let ((relay, lost), token) = (bad_network(publisher.address()), scene.enrol("--data pub"));
    let edge = scene.start(&format!(
        "edge --app shop --origin {} --server {} --token {token} --aggregator {relay}",
        origin.url, publisher.url
    ));
    let (serve, mut publisher) =
        (format!("serve --data pub --listen {}", publisher.address()), Some(publisher));
    let (requests, figures) = under_load(&[&edge], || {
        for round in 1..=8 {
            assert!(eventually(|| lost.load(SeqCst) >= 5 * round));
            drop(publisher.take());
            publisher = Some(scene.start(&serve));
        }
    });
    edge.reaches("edge_unacknowledged", 0);
    scene.comes_to(BY_GENDER, &figures);
    scene.comes_to("SELECT sum(requests), sum(lost) FROM shop_health", &format!("{requests},0"));
}

#[test]
fn an_edge_works_and_restarts_while_the_controller_is_down() {
    let site = Site::new(TASKS);
    let (command, serve) = (
        site.device("edge", &site.origin.url, ""),
        format!("serve --data pub --listen {}", site.publisher.address()),
    );
    let (newcomer, edge) = (site.device("edge", &site.origin.url, ""), site.scene.start(&command));
    let Site { scene, publisher, origin: _origin } = site;
    drop(publisher);
    let mut visitor = Visitor::with(&edge, "gender=male");
    assert!(edge.stop().contains("wait for the next start"));
    let edge = scene.start(&command);
    assert_eq!(visitor.get(&edge, "/"), "consent=?1, gender=\"male\"");
    edge.reaches("edge_unacknowledged", 2);
    drop(edge);
    let (edge, newcomer) = (scene.start(&command), scene.start(&newcomer));
    assert_eq!(
        [visitor.get(&edge, "/"), visitor.get(&newcomer, "/")],
        ["consent=?1, gender=\"male\"", ""]
    );

    let _publisher = scene.start(&serve);
    scene.comes_to(BY_GENDER, "male,2, ,1,");
    scene.comes_to(
        "SELECT device, sum(requests), sum(lost), sum(crashes) FROM shop_health GROUP BY 1",
        "edge-1,3,0,1 edge-2,1,1,0",
    );
}

#[test]
fn another_party_can_be_the_controller_and_an_aggregator_can_stand_alone() {
    let (scene, origin, address) = (Scene::new(), Origin::echo(), own_address());
    let admin = |dir: &str| {
        crate::scene::Run::of(
            scene.command(&format!("sql --data {dir}")).arg("CREATE USER admin SUPERUSER"),
        )
        .ok()
        .out
    };
    let (orders, writes) = (admin("ctl"), admin("pub"));
    let (controller, publisher) =
        (scene.start("serve --data ctl"), scene.start("serve --data pub"));
    let (flags, file) = (
        format!("--server {} --token {orders}", controller.url),
        format!("aggregator = '{address}'\n{TASKS}"),
    );
    scene.apply(&file, &flags).ok();
    let command = format!(
        "aggregator --listen {address} --app shop --controller {} --device-token {} --server {} --token {writes}",
        controller.url,
        scene.enrol(&format!("--role aggregator {flags}")),
        publisher.url
    );
    let edge = scene.start(&format!(
        "edge --app shop --origin {} --server {} --token {}",
        origin.url,
        controller.url,
        scene.enrol(&flags)
    ));
    let mut aggregator = None;
    let (_, figures) = under_load(&[&edge], || {
        for round in 0..6 {
            drop(aggregator.take());
            let aggregator = aggregator.insert(scene.start(&command));
            assert!(eventually(|| aggregator.metric("aggregator_reports_total") > round));
        }
        scene.apply(&file.replace("AS items", "AS items, avg(basket) AS mean"), &flags).ok();
        edge.reaches("edge_version", 2);
        std::thread::sleep(Duration::from_millis(50));
    });
    scene.comes_to(BY_GENDER, &figures);
    scene.comes_to("SELECT max(mean) FROM shop_campaigns", "2");
    scene.query(BY_GENDER, "--data ctl").fails(2, "no stream");
}

#[test]
fn an_aggregator_writes_through_any_node_of_a_cluster_whose_leader_dies() {
    let (scene, origin, address) = (Scene::new(), Origin::echo(), own_address());
    let admin = scene.sql("CREATE USER admin SUPERUSER").ok().out;
    let Some(brokers) = Brokers::start(&scene, 1, "") else { return };
    let mut nodes = Nodes::start(&scene, &brokers);
    let (second, third) = (nodes.url(1), nodes.url(2));
    let flags = format!("--server {second} --token {admin}");
    let file = format!("aggregator = '{address}'\n{TASKS}");
    scene.apply(&file, &flags).ok();
    let _aggregator = scene.start(&format!(
        "aggregator --listen {address} --app shop --controller {third} --device-token {} {flags}",
        scene.enrol(&format!("--role aggregator {flags}")),
    ));
    let edge = scene.start(&format!(
        "edge --app shop --origin {} --server {third} --token {}",
        origin.url,
        scene.enrol(&flags)
    ));
    let (_, figures) = under_load(&[&edge], || {
        let has_begun = "SELECT count(*) > 3 FROM shop_campaigns";
        assert!(eventually(|| scene.query(has_begun, "--data pub").out.contains("true")));
        nodes.servers[0] = None;
        nodes.leader();
        scene.apply(&file.replace("AS items", "AS items, avg(basket) AS mean"), &flags).ok();
        edge.reaches("edge_version", 2);
        nodes.restart(&scene, 0).wait_for_log("following the node");
    });
    scene.comes_to(BY_GENDER, &figures);
    scene.comes_to("SELECT max(mean) FROM shop_campaigns", "2");
}

#[test]
fn an_edge_sends_what_another_with_its_token_left_behind() {
    let site = Site::new(TASKS);
    let command = site.device("edge", &site.origin.url, "");
    let serve = format!("serve --data pub --listen {}", site.publisher.address());
    let (_staying, leaving) = (site.scene.start(&command), site.scene.start(&command));
    drop(site.publisher);
    Visitor::default().get(&leaving, "/");
    leaving.reaches("edge_unacknowledged", 1);
    drop(leaving);
    let _publisher = site.scene.start(&serve);
    site.scene.comes_to("SELECT sum(requests), sum(crashes) FROM shop_health", "1,1");
}
