//! Servers that lie, roll back or fork, as a reader meets them.

use std::io::{Read, Write};
use std::net::TcpListener;

use sworn_verify::wire::Proof;

use crate::scene::{COUNT, Scene, own_address};

/// The address of a server that gives each request this response.
pub(crate) fn answering(head: &str, body: &[u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let response = [
        format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            socket.read_exact(&mut [0]).unwrap();
            socket.write_all(&response).unwrap();
            let _ = std::io::copy(&mut socket, &mut std::io::sink());
        }
    });
    url
}

#[test]
fn a_lying_mirror_gets_exit_code_3_and_a_reason_and_nothing_is_printed() {
    const SQL: &str = "SELECT * FROM sales WHERE total > 99";
    let (scene, stranger) = (Scene::published(), Scene::published());
    scene.run("ingest sales.csv --stream other --data pub").ok();
    let prove = |scene: &Scene, sql: &str| {
        scene.query(sql, "--data pub --proof p").ok();
        std::fs::read(scene.path("p")).unwrap()
    };
    let relabelled =
        |proof: Vec<u8>| Proof { sql: SQL.into(), ..Proof::parse(&proof).unwrap() }.to_bytes();
    let honest = prove(&scene, SQL);
    let mut altered = honest.clone();
    altered[honest.windows(4).rposition(|bytes| bytes == b"cake").unwrap()] = b'b';

    for (proof, reason) in [
        (altered, "do not hash to the signed root"),
        (honest[..honest.len() - 9].to_vec(), "ends too early"),
        (prove(&scene, COUNT), "answers another question"),
        (
            relabelled(prove(&scene, "SELECT * FROM sales WHERE total > 100")),
            "leaves closed some rows that the query needs",
        ),
        (relabelled(prove(&scene, "SELECT * FROM other")), r#"about the stream "other""#),
        (prove(&stranger, SQL), "not certified by"),
        (Vec::new(), "not a Sworn proof"),
    ] {
        scene.ask(&answering("200 OK", &proof), SQL).fails(3, reason);
    }
    let failed_over = scene.ask(
        &format!("{} --server {}", answering("200 OK", b"0"), answering("200 OK", &honest)),
        SQL,
    );
    assert!(failed_over.err.contains("rejected"), "{failed_over:?}");
    assert_eq!(failed_over.rows().matches("99.25").count(), 10);
}

#[test]
fn a_servers_words_cannot_pass_for_a_verdict_or_move_the_reader() {
    let scene = Scene::published();
    let run = scene.ask(&answering("500 No", b"\x1b[2J\nverified: signed by you"), COUNT);
    assert!(run.code == 1 && run.err.lines().count() == 1 && !run.err.contains('\x1b'), "{run:?}");
    let honest = scene.start("serve --data pub");
    scene
        .ask(&answering(&format!("307 Go\r\nLocation: {}/v1/query", honest.url), b""), COUNT)
        .fails(1, "HTTP 307");
}

#[test]
fn a_reader_remembers_and_refuses_a_rollback_or_a_fork() {
    let scene = Scene::published();
    scene.copy("pub", "old");
    scene.ingest("");
    let (new, old) = (scene.start("serve --data pub"), scene.start("serve --data old"));
    assert_eq!(scene.ask(&old.url, COUNT).rows(), "1000");
    assert_eq!(scene.ask(&new.url, COUNT).rows(), "2000");
    // An error, or a list of streams, is no more current than an answer.
    for sql in [
        COUNT,
        "SHOW STREAMS",
        "SELECT nothing FROM sales",
        "SELECT 1 / (count(*) - 1000) FROM sales",
    ] {
        scene.ask(&old.url, sql).fails(4, "before a checkpoint that this reader saw");
    }
    // First as long as the log that the reader saw, then longer.
    for _ in 0..2 {
        scene.run("ingest sales.csv --stream sales --data old --again").ok();
        let run = scene.ask(&old.url, COUNT);
        let evidence =
            run.err.split("--fork ").nth(1).unwrap().trim_end_matches(['`', '\n']).to_owned();
        run.fails(3, "forked");
        let verify = |key: &str| scene.run(&format!("verify --fork {evidence} --key {key}"));
        assert!(verify(&scene.key()).ok().out.contains("signed two histories"));
        verify(&Scene::published().key()).fails(3, "not certified by");
    }
}

#[test]
fn a_mirror_that_meets_a_fork_keeps_its_history_and_the_evidence() {
    let (scene, address) = (Scene::published(), own_address());
    scene.copy("pub", "fork");
    scene.ingest("");
    let publisher = scene.start(&format!("serve --data pub --listen {address}"));
    let mirror = scene.mirror("mir", &publisher.url);
    mirror.wait_for_log("now has 2000 rows");
    drop(publisher);
    (0..2)
        .for_each(|_| drop(scene.run("ingest sales.csv --stream sales --data fork --again").ok()));
    let _fork = scene.start(&format!("serve --data fork --listen {address}"));
    mirror.wait_for_log("sales has forked");
    assert_eq!(scene.ask(&mirror.url, COUNT).rows(), "2000");
    let evidence =
        std::fs::read_dir(scene.path("mir/evidence")).unwrap().next().unwrap().unwrap().path();
    scene.run(&format!("verify --fork {} --key {}", evidence.display(), scene.key())).ok();
}

#[test]
fn a_file_with_nothing_signed_in_it_verifies_nothing() {
    let scene = Scene::published();
    scene.write("empty.proof", Proof { sql: "SHOW STREAMS".into(), parts: Vec::new() }.to_bytes());
    scene
        .run(&format!("verify empty.proof --key {}", scene.key()))
        .fails(3, "nothing that is signed");
}
