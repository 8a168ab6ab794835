//! Passwords and TLS.

use super::Brokers;
use crate::scene::{Run, Scene};

fn write(scene: &Scene, flags: &str) -> Run {
    let words = format!("watch --data pub --updates 1 --nats-subject out {flags}");
    Run::of(scene.command(&words).arg("SELECT count(*) FROM TUMBLE(sales, _seq, 100)"))
}

#[test]
fn a_password_lets_a_command_in_and_is_never_shown() {
    let scene = Scene::published();
    let users = "authorization { user: till, password: \"s3cret/x\" }";
    let Some(brokers) = Brokers::start(&scene, 1, users) else { return };
    let address = brokers.address(0);
    for (url, code, message) in [
        (format!("nats://till:s3cret%2Fx@{address}"), 0, "verified"),
        (format!("nats://till:s3cret@{address}"), 1, "let no such user in"),
        (format!("nats://{address}"), 1, "let no such user in"),
        (format!("nats://till:s3cret@{}", address.replace("14222", "14223")), 1, "cannot connect"),
        (format!("http://till:s3cret@{address}"), 2, "write a NATS URL as"),
        (format!("tls://till:s3cret%2Fx@{address}"), 1, "cannot connect"),
        (format!("nats://{address} --nats-creds sales.csv"), 2, "sales.csv: "),
    ] {
        let run = write(&scene, &format!("--nats {url}"));
        assert!(run.code == code && run.err.contains(message), "{url}: {run:?}");
        assert!(!run.err.contains("s3cret"), "{run:?}");
    }
}

#[test]
fn both_ends_check_certificates() {
    let scene = Scene::published();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| scene.path(name));
    let tls = format!(
        "tls {{ cert_file: {certificate:?}, key_file: {key:?}, ca_file: {certificate:?}, verify: true }}"
    );
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    scene.write("cert.pem", identity.cert.pem());
    scene.write("key.pem", identity.signing_key.serialize_pem());
    // The certificate names this address, so the server's own port is left to the system.
    let Some(brokers) = Brokers::start(&scene, 1, &format!("{tls}\nlisten: \"127.0.0.1:-1\""))
    else {
        return;
    };
    let log = brokers.servers[0].as_ref().unwrap().log();
    let address = log.split("client connections on ").nth(1).unwrap().lines().next().unwrap();
    let (trusting, showing) = ("--nats-ca cert.pem", "--nats-cert cert.pem --nats-key key.pem");
    write(&scene, &format!("--nats {address} {trusting} {showing}")).ok();
    write(&scene, &format!("--nats {address} {showing}")).fails(1, "certificate");
    write(&scene, &format!("--nats {address} {trusting}")).fails(1, "cannot connect");
    write(&scene, &format!("--nats {address} --nats-ca none.pem")).fails(2, "none.pem: ");
}
