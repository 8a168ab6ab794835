//! `--domain`, against Pebble: an authority, and a name server for it to ask.

use std::process::Command;

use serde_json::json;

use crate::scene::{Run, Scene, eventually, own_address, skip};

#[test]
fn one_command_gets_a_certificate_counts_a_visit_and_renews() {
    if Command::new("pebble").arg("-h").output().is_err() {
        return skip("there is no pebble on the path");
    }
    let (scene, address) = (Scene::new(), own_address());
    let ip = address.split(':').next().unwrap();
    let identity = rcgen::generate_simple_self_signed([ip.to_owned()]).unwrap();
    scene.write("ca.pem", identity.cert.pem());
    scene.write("ca.key", identity.signing_key.serialize_pem());
    let config = json!({ "pebble": {
        "listenAddress": format!("{ip}:14000"), "managementListenAddress": format!("{ip}:15000"),
        "certificate": "ca.pem", "privateKey": "ca.key", "httpPort": 15002, "tlsPort": 15001,
        "certificateValidityPeriod": 30,
    }});
    scene.write("pebble.json", config.to_string());
    let program = |words: &str| {
        let mut words = words.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(scene.path("")).env("PEBBLE_VA_NOSLEEP", "1");
        command.env("PEBBLE_WFE_NONCEREJECT", "0");
        command
    };
    let _names = scene.spawn(&mut program(&format!(
        "pebble-challtestsrv -dns01={ip}:18053 -management={ip}:18055 -defaultIPv4={ip} -defaultIPv6= -http01= -https01= -tlsalpn01="
    )));
    let pebble =
        scene.spawn(&mut program(&format!("pebble -config pebble.json -dnsserver {ip}:18053")));
    let root =
        format!("curl -sf --noproxy * --cacert ca.pem -o root.pem https://{ip}:15000/roots/0");
    assert!(eventually(|| Run::of(&mut program(&root)).code == 0), "{}", pebble.log());

    let command = format!(
        "edge --host shop.example --domain stats.shop.example --listen {ip}:15001 \
        --acme https://{ip}:14000/dir --acme-ca ca.pem --data pub"
    );
    let edge = scene.start(&command);
    edge.wait_for_log("https://stats.shop.example/.sworn/script.js");
    let visit = || {
        Run::of(&mut program(&format!(
            "curl -sSf --noproxy * --cacert root.pem --resolve stats.shop.example:15001:{ip} -A Mozilla/5.0_Firefox/140.0 \
            -d k=view&u=https://shop.example/ https://stats.shop.example:15001/.sworn/beacon"
        )))
    };
    for count in [1, 2] {
        let has_one = || edge.log().matches("got a new certificate").count() == count;
        assert!(eventually(has_one), "{}\n{}", edge.log(), pebble.log());
        visit().ok();
    }
    // It has kept the second, and needs no authority to start again.
    drop(pebble);
    edge.stop();
    let edge = scene.start(&command);
    assert!(eventually(|| visit().code == 0), "{}", edge.log());
    scene.comes_to("SELECT sum(visits) FROM shop_example_pages", "3");
    let mode = std::os::unix::fs::MetadataExt::mode(
        &scene.path("state/sworn/certificates").metadata().unwrap(),
    );
    assert_eq!(mode & 0o077, 0);
}
