//! Audits, backups, and a publisher that comes back from one.

use sworn_client::Producer;

use crate::scene::{COUNT, Scene, at, eventually, own_address, sales};
use crate::witnesses::witness;

fn lose_the_disk(scene: &Scene) {
    std::fs::remove_dir_all(scene.path("pub")).unwrap();
    scene.copy("backup", "pub");
}

#[test]
fn a_backup_taken_under_load_is_sound() {
    let (scene, token) = Scene::live(", block = 64, retention = 3000");
    let server = scene.start("serve --data pub");
    let producer = Producer::new(&server.url, &token).unwrap();
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            (0..150).for_each(|_| drop(producer.send("sales", sales(300).as_bytes()).unwrap()))
        });
        for round in (0..).take_while(|&round| round < 3 || !load.is_finished()) {
            scene.run(&format!("backup b{round} --data pub")).ok();
            assert!(scene.run(&format!("check --data b{round}")).ok().out.contains("sound"));
            scene.run("check --data pub").ok();
        }
    });
    scene.run("backup b0 --data pub").fails(2, "holds other files");
}

#[test]
fn a_restored_publisher_signs_nothing_until_a_mirror_has_given_back_the_rest() {
    let (scene, address) = (Scene::published(), own_address());
    scene.run("ingest sales.csv --stream private --data pub").ok();
    scene.run("backup backup --data pub").ok();
    scene.run("key --data pub --rotate").ok();
    scene.ingest("");
    let publisher = scene.start(&format!("serve --data pub --listen {address}"));
    let mirror = scene.mirror("mir", &publisher.url);
    assert_eq!(scene.ask(&mirror.url, COUNT).rows(), "2000");
    drop(publisher);
    lose_the_disk(&scene);

    for command in ["serve --listen 0", "ingest sales.csv --stream new", "key --rotate"] {
        scene.run(&format!("{command} --data pub")).fails(1, "run `sworn reconcile` first");
    }
    assert!(
        eventually(|| scene.query(COUNT, "--data pub --max-age 1s").code == 4),
        "it gives no heartbeat"
    );
    scene
        .run(&format!("reconcile --data pub --mirror {}", mirror.url))
        .fails(1, "sales: took back 1000 rows");
    scene.run("reconcile --data pub --new-origin --stream private").ok();

    let _publisher = scene.start(&format!("serve --data pub --listen {address}"));
    let run =
        scene.ask(&format!("{} --after {}", mirror.url, scene.ingest("--receipt").out), COUNT);
    assert!(
        !run.err.contains("anew")
            && scene.run("check --data pub").ok().out.matches("sound").count() == 3,
        "{run:?}"
    );
    assert_eq!(run.rows(), "3000");
}

#[test]
fn a_witness_that_saw_more_leaves_only_a_new_origin() {
    let scene = Scene::published();
    let (witness, key) = witness(&scene, "w", "");
    let (cosigned, address) =
        (format!("--data pub --witness {key}@{}", witness.url), own_address());
    let serve = || scene.start(&format!("serve {cosigned} --listen {address}"));
    drop(serve());
    scene.run("backup backup --data pub").ok();
    lose_the_disk(&scene);
    scene.run(&format!("reconcile {cosigned}")).ok();

    scene.ingest("");
    let (publisher, mirror) = (serve(), scene.mirror("mir", &format!("http://{address}")));
    assert_eq!(scene.ask(&mirror.url, COUNT).rows(), "2000");
    drop(publisher);
    lose_the_disk(&scene);
    scene
        .run(&format!("reconcile {cosigned}"))
        .fails(1, "it holds 4 entries of the log, and there are only 2 here");
    scene.run("reconcile --data pub --new-origin").ok();
    scene.run("reconcile --data pub --new-origin").fails(2, "--copied");
    scene.run("reconcile --data pub --new-origin --copied").ok();

    let _publisher = serve();
    scene.write("sales.csv", at([1]));
    let run = scene.ask(
        &format!("{} --witness {key} --after {}", mirror.url, scene.ingest("--receipt").out),
        COUNT,
    );
    assert!(run.err.contains("began anew"), "{run:?}");
    assert_eq!(run.rows(), "1001");
}

#[test]
fn check_finds_damage_to_any_byte_of_a_tree() {
    let scene = Scene::new();
    scene.ingest("--layout dmkd --index total --block 200");
    for path in
        ["pub/segments/0000000001.seg", "pub/segments/0000000002.seg"].map(|file| scene.path(file))
    {
        let (bytes, mut rng) = (std::fs::read(&path).unwrap(), fastrand::Rng::with_seed(4));
        // After the header, and before the padding.
        for at in
            (0..25).map(|_| rng.usize(1024..bytes.iter().rposition(|&byte| byte != 0).unwrap()))
        {
            std::fs::write(&path, [&bytes[..at], &[bytes[at] ^ 4], &bytes[at + 1..]].concat())
                .unwrap();
            let run = scene.run("check --data pub");
            assert!(
                run.code == 1 && run.out.contains("sales: the stored data is damaged"),
                "{at}: {run:?}"
            );
        }
        std::fs::write(&path, bytes).unwrap();
    }
    assert_eq!(
        scene.run("check --data pub").ok().out,
        "sales: sound, with 1,000 rows at entry 2 of its log\n"
    );
}
